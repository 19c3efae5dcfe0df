"""What the greedy engine tries on a large network before it branches: gradients, then tables."""

from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import Region
from threshproof.core.axes import Ball, Box, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.network import gradient, smoothed, table_bound
from threshproof.search.solver import Solver

_FEW_UNITS = 64
"""Branching soon decides a network with no more units in a layer, so tables are not tried."""
_FEW_SLIDES = 32
"""A box with more numbers to vary gets the gradient search."""
_STEPS_BEFORE_TABLES = 20
_ENUMERATION_STEPS = 4
"""For each node of the branching, which then gets about a tenth of the time."""
_STEPS_BEFORE_A_SOLVER = 3, 10
_OPEN_GATES_PER_STEP = 100
"""A solver is quick on few open gates, so those get fewer steps, within the two numbers above."""


class Enumeration(Protocol):
    """A complete search that works on many inputs, or many cases, in each step."""

    @property
    def is_empty(self) -> bool:
        """Whether it has ended, and found no point."""

    def step(self, budget: Budget) -> Point | None: ...


def slides(region: Region) -> int:
    """How many of the features that vary in a region are more than bits."""
    axes = region.stages.axes
    return sum(axes[feature].size != 2 for feature in region.owners[region.firsts].tolist())


class Root:
    """The work on a whole region. It settles that if it finds a `point` or shows it `is_empty`.

    Otherwise `climb` takes the gradient search further, if the region suits one, and `enumerate`
    does so for the enumeration.
    """

    def __init__(
        self, problem: Problem, budget: Budget, enumeration: Enumeration | None = None
    ) -> None:
        self.problem, self.region, self.is_empty = problem, problem.region, False
        self._enumeration = enumeration
        self.point: Point | None = None
        self.steps: Iterator[Point | None] | None = None
        region, stages = self.region, self.region.stages
        if not stages.hidden or self.enumerate(budget):
            return
        is_smooth = slides(region) > _FEW_SLIDES
        is_deep = len(stages.hidden) > 1 and len(stages.hidden[-2][0]) > _FEW_UNITS
        if not is_smooth and not is_deep:
            return
        if (bounds := problem.bounds) is None:
            self.is_empty = True
            return
        if is_smooth and smoothed.applies(stages):
            self.steps = gradient.climb(region, bounds)
        if self.climb(_STEPS_BEFORE_TABLES, budget) is None:
            self.is_empty = is_deep and table_bound.refute(region, bounds, budget) is not None
            self.climb(0 if self.is_empty or enumeration else gradient.FIRST_ROUND, budget)

    def enumerate(self, budget: Budget) -> bool:
        """Take some steps of the enumeration, and return whether they settle the region."""
        for _ in range(_ENUMERATION_STEPS):
            if not self._enumeration or self.is_empty or self.point is not None:
                break
            self.point, self.is_empty = self._enumeration.step(budget), self._enumeration.is_empty
        return self.is_empty or self.point is not None

    def climb(self, steps: int | None, budget: Budget) -> Point | None:
        """A point that passes its replay, after so many more steps or at any time."""
        proposed = islice(self.steps or (), steps)
        self.point = self.point or _first_real(proposed, self.problem.circuit, self.region, budget)
        return self.point


class BriefAttack(Solver):
    """Intervals and a few steps of gradient search, which settle what is easy before a solver."""

    name = "greedy"

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        part = self.problem.part(box, ball)
        if part.bounds is None:
            return None
        if not ball and smoothed.applies(part.region.stages):
            least, most = _STEPS_BEFORE_A_SOLVER
            steps = min(max(int(part.bounds.open.sum()) // _OPEN_GATES_PER_STEP, least), most)
            proposed = islice(gradient.climb(part.region, part.bounds), steps)
            if point := _first_real(proposed, part.circuit, part.region, budget):
                return point
        raise Stopped(Limit.METHOD)


def _first_real(
    proposed: Iterator[Point | None], circuit: Circuit, region: Region, budget: Budget
) -> Point | None:
    for point in proposed:
        if point is not None and circuit.holds(point, region.box, region.ball):
            return point
        budget.check()
    return None
