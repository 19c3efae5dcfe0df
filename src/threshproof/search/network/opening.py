"""What the greedy engine tries on a large network before it branches: gradients, then tables."""

from collections.abc import Iterator
from itertools import islice

from threshproof.circuit.regions import Region
from threshproof.model.axes import Point
from threshproof.model.budget import Budget
from threshproof.search.network import gradient, leads
from threshproof.search.network.propagation import propagate

_FEW_UNITS = 64
"""Branching soon decides a network with no more units in a layer, so tables are not tried."""
_FEW_SLIDES = 32
"""A box with more numbers to vary gets the gradient search."""
_STEPS_BEFORE_TABLES = 20


class Opening:
    """It settles the region if it finds a `point` or shows that it `is_empty`.

    Otherwise `climb` takes the gradient search further, if the region suits one.
    """

    def __init__(self, region: Region, budget: Budget) -> None:
        self.region, self.is_empty = region, False
        self.point: Point | None = None
        self.steps: Iterator[Point | None] | None = None
        stages, axes = region.stages, region.stages.circuit.axes
        if not stages.rails:
            return
        slides = sum(axes[f].size != 2 for f in region.owners[region.firsts].tolist())
        is_deep = len(stages.rails) > 1 and len(stages.rails[-2][0]) > _FEW_UNITS
        if slides <= _FEW_SLIDES and not is_deep:
            return
        if not (bounds := propagate(region, {})) or bounds.off[stages.output]:
            self.is_empty = True
            return
        if slides > _FEW_SLIDES and stages.reach.max() < 2**50:
            self.steps = gradient.climb(region, bounds)
        if self.climb(_STEPS_BEFORE_TABLES, budget) is None:
            self.is_empty = is_deep and leads.refute(region, bounds, budget) is not None
            self.climb(0 if self.is_empty else gradient.FIRST_ROUND, budget)

    def climb(self, steps: int | None, budget: Budget) -> Point | None:
        """A point that passes its replay, after so many more steps or at any time."""
        region = self.region
        for point in islice(self.steps or (), steps):
            if point is not None and region.stages.circuit.holds(point, region.box, region.ball):
                self.point = point
                break
            budget.check()
        return self.point
