"""Proofs that no input passes a circuit, in the form that the checker follows."""

import hashlib
from typing import Any

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.problem import Problem
from threshproof.circuit.simplify import confine, required
from threshproof.core.axes import Ball, Box, overlap
from threshproof.core.budget import Budget
from threshproof.core.errors import InternalError
from threshproof.core.numbers import to_text
from threshproof.network.branch_and_bound import BranchAndBound


class Prover:
    """Finds proofs that a circuit is empty, naming each gate by a digest of its content."""

    def __init__(self, circuit: Circuit, budget: Budget, *, ball: bool = False) -> None:
        """With `ball`, the circuit may state one, and the proofs are then given no other."""
        circuit = circuit.expanded
        narrow = confine(circuit.axes, circuit.output, ball=ball)
        self._box, self._ball = narrow.box, narrow.ball
        circuit = narrow.circuit if self._box or self._ball else circuit
        self._solver, self._budget = BranchAndBound(Problem(circuit), recording=True), budget
        names: dict[Gate, str] = {}
        for gate in self._solver.circuit.gates:
            words = [f"s{feature}:{slope:x}" for feature, slope in gate.slopes.items()]
            words += [f"l{names[link]}:{weight:x}" for link, weight in gate.links.items()]
            for feature, (cuts, scores) in gate.tables.items():
                words.append(
                    f"t{feature}:" + ",".join([*map(str, cuts), *(f"{s:x}" for s in scores)])
                )
            text = " ".join([*sorted(words), f"{gate.constant:x}", str(int(gate.strict))])
            names[gate] = hashlib.sha256(text.encode()).hexdigest()[:32]
        self._names = {number: names[gate] for number, gate in self._solver.stages.loose.items()}
        self._first: list[Any] = []
        if circuit is narrow.circuit:
            kept = [[names[gate], value] for gate, value in required(circuit)]
            near = [list(map(to_text, self._ball.centre)), self._ball.radius] if self._ball else []
            self._first = [["narrow", kept, *near]]

    def proof(self, box: Box, ball: Ball | None = None) -> list[Any]:
        if not all((box := overlap(box, self._box)).values()):
            return self._first
        if self._solver.find(box, self._budget, ball or self._ball) is not None:
            raise InternalError("a claim that was proved has a counterexample")
        return self._first + [self._step(*step) for step in self._solver.proof]

    def _step(self, kind: str, *parts: Any) -> list[Any]:
        if kind == "gate":
            return [kind, self._names[parts[0]], parts[1]]
        if kind == "mix":
            return [kind, [[self._names[gate], f"{factor:x}"] for gate, factor in parts[0]]]
        spans = ([list(map(to_text, span)) for span in domain] for domain in parts[1:])
        return [kind, *parts[:1], *spans]
