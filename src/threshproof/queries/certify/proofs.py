"""Proofs that no input passes a circuit, in the form that the checker follows."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from threshproof.checker.gates import Gates, Sum
from threshproof.checker.regions import Region
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.problem import Problem
from threshproof.circuit.simplify import confine, required
from threshproof.core.axes import Ball, Box, overlap
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.numbers import to_text
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.queries.certify.clauses import proof_by_clauses

_BRIEF_SECONDS = 0.1
"""The search has so long before a solver is asked for clauses. Most proofs need less."""


class Contradicted(InternalError):
    """Some input goes against the result that a claim was to be made of."""


class Prover:
    """Finds proofs that a circuit is empty, naming each gate as the checker does."""

    def __init__(self, circuit: Circuit, budget: Budget, *, ball: bool = False) -> None:
        """With `ball`, the circuit may state one, and the proofs are then given no other."""
        circuit = circuit.expanded
        narrow = confine(circuit.axes, circuit.output, ball=ball)
        self._box, self._ball, self._budget = narrow.box, narrow.ball, budget
        self._circuit = circuit = narrow.circuit if self._box or self._ball else circuit
        axes = circuit.axes
        self._gates = Gates([axis.dtype for axis in axes], [list(axis.domain) for axis in axes])
        self._names: dict[Gate, str] = {}
        for gate in circuit.expanded.gates:
            links = {self._names[link]: weight for link, weight in gate.links.items()}
            total = Sum(dict(gate.slopes), dict(gate.tables), links, gate.constant)
            self._names[gate] = self._gates.gate(total, gate.strict)
        self._output = self._names[circuit.expanded.output]
        self._first: list[Any] = []
        if circuit is narrow.circuit:
            kept = [(self._names[gate], value) for gate, value in required(circuit)]
            near = [list(map(to_text, self._ball.centre)), self._ball.radius] if self._ball else []
            self._first = [["narrow", kept, *near]]
            facts = (name if value else self._gates.negation(name) for name, value in kept)
            self._output = self._gates.at_least(facts)

    def proof(self, box: Box, ball: Ball | None = None, share: float = 1) -> list[Any]:
        """A proof for a box and a ball, found in one `share` of the time that is left."""
        if not all((box := overlap(box, self._box)).values()):
            return self._first
        ball, budget = ball or self._ball, self._budget.share(share)
        with suppress(Stopped):
            return self._first + self._by_search(box, ball, budget.within(_BRIEF_SECONDS))
        with suppress(Stopped):
            if steps := self._by_clauses(box, ball, budget):
                return self._first + steps
        return self._first + self._by_search(box, ball, budget)

    def _by_clauses(self, box: Box, ball: Ball | None, budget: Budget) -> list[Any]:
        domains = [list(box.get(f, whole)) for f, whole in enumerate(self._gates.domains)]
        region = Region(domains, ball.centre, ball.radius) if ball else Region(domains)
        step = proof_by_clauses(self._gates, self._output, region, budget)
        return [step] if step else []

    @cached_property
    def _solver(self) -> BranchAndBound:
        return BranchAndBound(Problem(self._circuit), recording=True)

    def _by_search(self, box: Box, ball: Ball | None, budget: Budget) -> list[Any]:
        budget.check()
        if self._solver.find(box, budget, ball) is not None:
            raise Contradicted("a claim that was proved has a counterexample")
        return [self._step(*step) for step in self._solver.proof]

    def _name(self, number: int) -> str:
        return self._names[self._solver.stages.loose[number]]

    def _step(self, kind: str, *parts: Any) -> list[Any]:
        if kind == "gate":
            return [kind, self._name(parts[0]), parts[1]]
        if kind == "mix":
            return [kind, [[self._name(gate), f"{factor:x}"] for gate, factor in parts[0]]]
        spans = ([list(map(to_text, span)) for span in domain] for domain in parts[1:])
        return [kind, *parts[:1], *spans]
