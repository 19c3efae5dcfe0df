"""What the SAT and CP-SAT engines share: a circuit's questions as pseudo-Boolean constraints."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection
from typing import Protocol

from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Box, Point, pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number
from threshproof.encoding.constraints import System
from threshproof.encoding.pseudo_boolean import Encoding, box_cuts
from threshproof.solvers.blocking import BlockingSolver


class Backend(Protocol):
    """A solver that holds a system of constraints."""

    def add_clause(self, literals: list[int]) -> None: ...

    def solve(self, assumptions: list[int], budget: Budget) -> Collection[int] | None:
        """A solution's true variables, perhaps among others' negations. None if there is none."""


class EncodedSolver(BlockingSolver):
    """The circuit is encoded again only for another ball, or for a box that cuts a cell in two."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._circuit = problem.circuit
        self._cuts: dict[int, set[Number]] = defaultdict(set)
        self._blocked: list[Box] = []
        self._built: tuple[Encoding, Backend] | None = None
        self._ball: Ball | None = None

    @abstractmethod
    def backend(self, system: System, budget: Budget) -> Backend: ...

    def block(self, box: Box, budget: Budget) -> None:
        self._split(box)
        self._blocked.append(box)
        if self._built:
            encoding, backend = self._built
            backend.add_clause(encoding.outside(box))

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        budget.check()
        self._split(box)
        if ball != self._ball:
            self._split(pinned(ball.centre, range(len(ball.centre))) if ball else {})
            self._ball, self._built = ball, None
        encoding, backend = self._built = self._built or self._build(budget)
        true = backend.solve([-literal for literal in encoding.outside(box)], budget)
        if true is None and encoding.inexact:
            raise Stopped(Limit.METHOD)
        return None if true is None else encoding.point(true)

    def _split(self, box: Box) -> None:
        for feature, cut in box_cuts(self._circuit, box):
            if cut not in self._cuts[feature]:
                self._cuts[feature].add(cut)
                self._built = None

    def _build(self, budget: Budget) -> tuple[Encoding, Backend]:
        encoding = Encoding(self._circuit, budget, self._cuts)
        if self._ball:
            encoding.system.constraints.append(encoding.near(self._ball))
        for box in self._blocked:
            encoding.system.clause(encoding.outside(box))
        return encoding, self.backend(encoding.system, budget)
