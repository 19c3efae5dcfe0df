"""Every prime implicant of a truth table with few inputs, from a table of all its cubes.

A cube gives each input one of its values or leaves it free. Its number has one digit for each
input, and the largest digit means "free".
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from threshproof.model.budget import Budget
from threshproof.model.matrices import Array

_CHUNK = 2**20


def prime_implicants(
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
