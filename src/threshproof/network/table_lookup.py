"""The greedy engine on a problem with few inputs: it tries them all, once.

Sets of inputs are the bits of one integer, so a later question is a few "and"s.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from threshproof.circuit.problem import Problem
from threshproof.circuit.truth_table import PassingTable, as_bits
from threshproof.core.axes import Axis, Ball, Box, Domain, Point, contains
from threshproof.core.budget import Budget, Stopped
from threshproof.core.caches import Recent
from threshproof.model.matrices import Array
from threshproof.search.listing import Listing, Literals, Wanted, take
from threshproof.search.solver import Finder, OfClass, Solver

_MOST_REMEMBERED = 512


class TableLookup(Solver):
    name = "greedy"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._sides = Recent[tuple[int, Domain], int](_MOST_REMEMBERED)

    @property
    def _table(self) -> PassingTable:
        return (self.problem.whole or self.problem).truth_table

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        budget.check()
        points = self._table.bits(budget)
        for feature, domain in box.items():
            points &= self._side(feature, domain)
        if ball and points:
            near = [points] * (min(ball.radius, len(ball.centre)) + 1)  # within each radius, so far
            for feature, code in enumerate(ball.centre):
                same = self._side(feature, ((code, code),))
                near = [own & same | less for own, less in zip(near, [0, *near], strict=False)]
            points = near[-1] if near else 0
        return self._table.point(points.bit_length() - 1) if points else None

    def _side(self, feature: int, domain: Domain) -> int:
        """The points at which a feature is in a domain."""

        def build() -> int:
            table = self._table
            flags = [contains(domain, code) for code in table.codes[feature]]
            period = np.repeat(flags, table.steps[feature])
            return as_bits(np.tile(period, table.size // len(period)))

        return self._sides.get((feature, domain), build)

    @cached_property
    def _read_axes(self) -> list[Axis]:
        """The problem's axes, with a single code for each feature that is not read."""
        axes = [Axis(((axis.domain[0][0],) * 2,), axis.dtype) for axis in self.problem.axes]
        for feature in self.problem.features:
            axes[feature] = self.problem.axes[feature]
        return axes

    @cached_property
    def _read_table(self) -> PassingTable:
        return PassingTable(self.problem.circuit, self._read_axes)

    def has_same_points(self, other: Solver, budget: Budget) -> bool:
        if not isinstance(other, TableLookup) or self._read_axes != other._read_axes:
            return False
        return np.array_equal(self._read_table.values(budget), other._read_table.values(budget))

    def implicants(self, of: OfClass, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        """The prime implicants, from a table of all the cubes over the features that are read."""
        axes, table, allowed = self._read_axes, self._read_table, of.allowed.problem
        free = [feature for feature, codes in enumerate(table.codes) if len(codes) > 1]
        try:
            barred = table.values(budget)
            real = None if allowed.is_box else PassingTable(allowed.circuit, axes).values(budget)
        except Stopped as stop:
            return Listing(stopped=stop.limit)

        def sets() -> Iterator[Literals]:
            for cube in prime_cubes(barred, real, [wanted.price([f]) for f in free], budget):
                yield {free[place]: table.codes[free[place]][at] for place, at in cube.items()}

        return take(sets(), wanted.k, budget)


_CHUNK = 2**20


def prime_cubes(
    barred: Array, real: Array | None, costs: Sequence[int], budget: Budget
) -> Iterator[dict[int, int]]:
    """The largest cubes that hold no `barred` point and some `real` one, cheapest first.

    Each table has an axis for each input. A cube is given as the values that it fixes.
    """
    sizes, is_barred = barred.shape, _meets(barred, budget)
    steps = [math.prod(size + 1 for size in sizes[axis + 1 :]) for axis in range(len(sizes))]
    is_wanted = ~is_barred if real is None else _meets(real, budget) & ~is_barred
    parts = []
    for first in range(0, len(is_wanted), _CHUNK):
        budget.check()
        cubes = first + np.flatnonzero(is_wanted[first : first + _CHUNK])
        for size, step in zip(sizes[::-1], steps[::-1], strict=True):
            to_free = size - cubes // step % (size + 1)
            cubes = cubes[(to_free == 0) | is_barred[cubes + to_free * step]]
        parts.append(cubes)
    cubes = np.concatenate(parts)
    prices = np.zeros(len(cubes), np.int64 if sum(costs) < 2**63 else object)
    for size, step, cost in zip(sizes, steps, costs, strict=True):
        prices[cubes // step % (size + 1) < size] += cost
    for cube in map(int, cubes[np.argsort(prices, kind="stable")]):
        digits = (cube // step % (size + 1) for size, step in zip(sizes, steps, strict=True))
        yield {axis: digit for axis, digit in enumerate(digits) if digit < sizes[axis]}


def _meets(points: Array, budget: Budget) -> Array:
    """For each cube, whether it holds one of the points."""
    points = points.copy(order="C")
    for axis in reversed(range(points.ndim)):  # so that the large tables have long runs
        budget.check()
        points = np.concatenate([points, points.any(axis, keepdims=True)], axis)
    return points.ravel()
