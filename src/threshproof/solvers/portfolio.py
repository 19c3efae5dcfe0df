"""Several solvers in turn, each for a share of the time.

During a solver library's turn, the greedy search goes on beside it.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Box, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.search.bisection import Nearest
from threshproof.search.solver import Solver
from threshproof.solvers.waiting import meanwhile


class Turn(NamedTuple):
    """A solver works for so many seconds at most, and for one of so many parts of what is left."""

    solver: Solver
    seconds: float = math.inf
    parts: float = 1


class _Settled(Exception):
    """The search has its answer, a point or None, while a solver is still at work."""


class Portfolio(Solver):
    """Its `name` is that of the solver that gave the last answer."""

    def __init__(self, problem: Problem, greedy: Solver, turns: Sequence[Turn]) -> None:
        super().__init__(problem)
        self.name, self._greedy, self._turns = greedy.name, greedy, turns

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        def beside(turn: Budget, is_done: Callable[[], bool]) -> None:
            with suppress(Stopped):  # the search keeps its progress from one turn to the next
                raise _Settled(
                    self._greedy.search(box, Budget(turn.remaining, until=is_done), ball)
                )

        limit = Limit.TIME
        for solver, seconds, parts in self._turns:
            turn = budget.share(parts).within(seconds)
            try:
                turn.check()
                with meanwhile(partial(beside, turn)):
                    point = solver.search(box, turn, ball)
            except _Settled as settled:
                solver, point = self._greedy, settled.args[0]
            except Stopped as stop:
                limit = stop.limit
                continue
            self.name = solver.name
            return point
        raise Stopped(budget.spent or limit)

    def nearest(self, centre: Point, budget: Budget, known: Nearest | None = None) -> Nearest:
        return self._greedy.nearest(centre, budget, known)
