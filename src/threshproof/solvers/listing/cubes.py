"""A test's prime implicants, listed by a solver.

Each solution is blocked by a clause, and those clauses slow the solver down. So a formula with many
solutions is split on a literal into two cubes, and the solver starts afresh in each. The heaviest
literals are split first, which keeps the cubes' formulas small. Any order gives the same list.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT, Ball
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number, to_integers
from threshproof.encoding.terms import term_at
from threshproof.solvers.blocking import BlockingSolver
from threshproof.solvers.engines import engine_class
from threshproof.solvers.listing import blocked
from threshproof.solvers.listing.formula import Chosen, Formula, Lister

_FEW_LITERALS = 16
"""No library finds a formula too large if it has no more."""


class Implicants:
    """The minimal sets of `helpful` codes that pass a gate when the rest are at their `worst`."""

    def __init__(
        self,
        make: Callable[[Problem], BlockingSolver],
        gate: Gate,
        helpful: Mapping[int, Number],
        worst: Sequence[Number],
    ) -> None:
        least = gate.constant + sum(term_at(gate, f, worst[f]) for f in gate.features)
        gains = [term_at(gate, f, c) - term_at(gate, f, worst[f]) for f, c in helpful.items()]
        (start, *scaled), _ = to_integers([least, *gains], limited=False)
        need = max(0, gate.strict - start)
        weights = {f: min(w, need) for f, w in zip(helpful, scaled, strict=True) if w and need}
        self._features = sorted(weights, key=weights.__getitem__, reverse=True)
        ordered = [weights[feature] for feature in self._features]
        self._formula = Formula(ordered, need, need + max(ordered, default=1), len(ordered))
        test = Gate(dict(enumerate(ordered)), constant=-need)
        self._passing = make(Problem(Circuit([BIT] * len(ordered), test, reduce=False)))
        self._lister = _lister(self._passing.name) or blocked.lister(make)
        self._widest = len(ordered)
        """A formula with more literals than this is split before the solver sees it."""
        self.found: list[list[int]] = []
        """The features of each prime implicant so far."""
        self.are_all = False
        """Whether every prime implicant has been found."""

    def search(self, count: int | None, budget: Budget) -> Iterator[list[int]]:
        """Find implicants until the `count` shortest are among `found`, or all of them are."""
        size = most = len(self._features)
        batch = min(self._lister.batch, count or self._lister.batch)
        cubes: list[tuple[list[int], Formula]] = [([], self._formula)]
        while cubes:
            budget.check()
            fixed, formula = cubes.pop()
            formula = formula._replace(most=most - len(fixed))
            if formula.is_out_of_range:
                continue
            free = self._features[size - len(formula.weights) :]
            solutions, stop = self._solutions(formula, batch, budget)
            new = [sorted(fixed + [free[place] for place in chosen]) for chosen in solutions]
            self.found += new
            yield from new
            if stop and (stop.limit != Limit.SIZE or len(free) <= self._widest):
                raise stop
            if new and count and len(self.found) >= count:
                most = heapq.nsmallest(count, map(len, self.found))[-1] - 1
                # The cubes of a wide test are too many to refute in turn.
                if self._widest < size and not self._can_pass(most, budget):
                    return
            if not free or (len(solutions) < batch and not stop):
                continue
            formula = formula._replace(known=[*formula.known, *solutions])
            if stop or batch == self._lister.batch:
                cubes.append((fixed, formula.without_first()))
                cubes.append(([*fixed, free[0]], formula.with_first()))
            else:
                cubes.append((fixed, formula))
        self.are_all = most == size

    def _can_pass(self, most: int, budget: Budget) -> bool:
        """Whether some `most` literals pass the test, as a prime implicant of that size would."""
        ball = Ball((0,) * len(self._features), most)
        return most >= 0 and self._passing.find({}, budget, ball) is not None

    def _solutions(
        self, formula: Formula, count: int, budget: Budget
    ) -> tuple[list[Chosen], Stopped | None]:
        """Up to `count` solutions, each replayed, and the limit that cut them short, if any."""
        if len(formula.weights) > self._widest:
            return [], Stopped(Limit.SIZE)
        solutions, stop = list[Chosen](), None
        try:
            self._lister.extend(solutions, formula, count, budget)
        except Stopped as error:
            stop = error
            if stop.limit == Limit.SIZE:
                self._widest = min(self._widest, _FEW_LITERALS)
        if len(solutions) == self._lister.batch:  # other cubes of this width are likely as full
            self._widest = max(len(formula.weights) - 1, 0)
        if not all(map(formula.holds, solutions)):
            raise InternalError("a solver gave a set that is not a prime implicant")
        if len({*formula.known, *solutions}) < len(formula.known) + len(solutions):
            raise InternalError("a solver gave a prime implicant twice")
        return solutions, stop


def _lister(engine: str) -> Lister | None:
    """A library's own way to list solutions. Each is imported only when it is asked for."""
    if engine == "sat":
        from threshproof.solvers.listing import sat

        return sat.LISTER
    if engine == "smt":
        from threshproof.solvers.listing import smt

        return smt.LISTER
    if engine == "cp-sat":
        engine_class("cp-sat")  # if OR-Tools cannot be loaded, this says why
        from threshproof.solvers.listing import cpsat

        return cpsat.LISTER
    return None
