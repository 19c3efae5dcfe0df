"""The SAT engine: CaDiCaL, with python-sat's propagator for the pseudo-Boolean constraints.

That propagator works in Python integers, so it is exact at any size, which python-sat's clausal
encodings are not. It needs positive weights, which the normal form gives.
"""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pysat.engines import BooleanEngine
from pysat.solvers import Cadical195

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.encoding.boolean import Encoding, box_cuts
from threshproof.encoding.constraints import Constraint
from threshproof.model.axes import Box, Point, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.numbers import Number

_SLICE_CONFLICTS = 2000


class _Constraints(BooleanEngine):  # type: ignore[misc]
    """CaDiCaL cannot be interrupted, and it ignores its conflict budget while conflicts come from
    here. So at a limit these constraints give way, it finishes quickly, and its answer is dropped.
    """

    def __init__(self, budget: Budget) -> None:
        super().__init__(adaptive=False)
        self.budget = budget
        self.limit: Limit | None = None
        self._calls = 0

    def propagate(self) -> Any:
        self._calls += 1
        if not self._calls % 16:
            self.limit = self.limit or self.budget.spent
        return [] if self.limit else super().propagate()

    def check_model(self, model: list[int]) -> Any:
        return self.limit is not None or super().check_model(model)


class SatOracle:
    """An Oracle that can also be told to `block` boxes for good."""

    def __init__(self, circuit: Circuit, budget: Budget) -> None:
        self._circuit = circuit
        self._cuts: dict[int, set[Number]] = defaultdict(set)
        self._blocked: list[Box] = []
        self._encoding: Encoding | None = None
        self._ball: Ball | None = None
        # On the main thread python-sat answers Ctrl-C by jumping out of the propagator.
        self._worker = ThreadPoolExecutor(1)

    def block(self, box: Box) -> None:
        self._split(box)
        self._blocked.append(box)
        if self._encoding:
            self._solver.add_clause(self._encoding.outside(box))

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        self._split(box)
        if ball != self._ball:
            self._split(pinned(ball.centre, range(len(ball.centre))) if ball else {})
            self._ball, self._encoding = ball, None
        encoding = self._encoding or self._build(budget)
        assumptions = [-literal for literal in encoding.outside(box)]
        self._engine.budget = budget
        while True:
            budget.check()
            self._solver.conf_budget(_SLICE_CONFLICTS)
            try:
                satisfiable = self._worker.submit(self._solver.solve_limited, assumptions).result()
            except KeyboardInterrupt:
                self._engine.limit, self._encoding = Limit.INTERRUPT, None
                raise
            if self._engine.limit:
                self._encoding = None
                raise Stopped(self._engine.limit)
            if satisfiable is True:
                return encoding.point({x for x in self._solver.get_model() if x > 0})
            if satisfiable is False:  # None means that the slice was used up
                if encoding.inexact:
                    raise Stopped(Limit.METHOD)
                return None

    def _split(self, box: Box) -> None:
        for feature, cut in box_cuts(self._circuit, box):
            if cut not in self._cuts[feature]:
                self._cuts[feature].add(cut)
                self._encoding = None

    def _build(self, budget: Budget) -> Encoding:
        encoding = Encoding(self._circuit, budget, self._cuts)
        constraints = encoding.system.constraints + (
            [encoding.near(self._ball)] if self._ball else []
        )
        self._solver = Cadical195()
        self._engine = engine = _Constraints(budget)
        self._solver.connect_propagator(engine)
        engine.setup_observe(self._solver)
        natives: list[Constraint] = []
        for constraint in (constraint for constraint in constraints if constraint.degree):
            budget.check()
            if sum(constraint.weights.values()) < constraint.degree:
                self._solver.add_clause([])
            elif constraint.is_clause:
                self._solver.add_clause(list(constraint.weights))
            else:
                natives.append(constraint)
        for weights, degree in natives:
            budget.check()
            lost = {-literal: weight for literal, weight in weights.items()}
            engine.add_constraint(("linear", [list(lost), sum(lost.values()) - degree, lost]))
        for box in self._blocked:
            self._solver.add_clause(encoding.outside(box))
        self._encoding = encoding
        return encoding
