"""Two tests at once, by meeting in the middle.

Each half of the features gives a cloud of rectangles in the plane of the two sums, each with a
probability. A cloud that grows too large is merged on a grid, and a merged rectangle holds all of
its parts. The grid follows the mass, so this suits two sums that are nearly the same.
"""

import math
from fractions import Fraction

import numpy as np

from threshproof.core.budget import Budget
from threshproof.greedy.counting.event import Event
from threshproof.greedy.counting.terms import Chances, Cloud, Terms
from threshproof.model.matrices import Array

_FEWEST = 4
_LEVELS = 20


def applies(event: Event) -> bool:
    return len(event.sums) == len(event.tests) == 2


def halves(clouds: list[Cloud]) -> tuple[list[Cloud], list[Cloud]]:
    """The terms in two groups with about as many combinations."""
    first, second = list[Cloud](), list[Cloud]()
    lead = 0.0
    for cloud in sorted(clouds, key=lambda cloud: -len(cloud.mass)):
        (second if lead > 0 else first).append(cloud)
        lead += math.log2(len(cloud.mass)) * (-1 if lead > 0 else 1)
    return first, second


def meet(
    terms: Terms, first: list[Cloud], second: list[Cloud], size: int, budget: Budget
) -> Chances:
    """The cases are the rectangles of the first half. A cloud has at most about `size`."""
    left, right = _summed(first, size, budget), _summed(second, size, budget)
    truth = terms.event.truth
    is_opposite = truth.sum() > 2  # one quadrant has a shorter edge than three
    lower, upper = np.zeros(len(left.mass)), np.zeros(len(left.mass))
    for quadrant in np.argwhere(truth != is_opposite).tolist():
        lower += _within(terms, quadrant, left, right, budget, surely=True)
        upper += _within(terms, quadrant, left, right, budget, surely=False)
    if is_opposite:
        lower, upper = 1 - upper, 1 - lower
    # No mass is above 1, and each has been through fewer roundings than this counts.
    every = [*first, *second]
    longest = max([size, *(_FEWEST * len(term.mass) for term in every)])
    return Chances(left.mass, lower, upper, error=Fraction((len(every) + 100) * longest, 2**50))


def _within(
    terms: Terms, quadrant: list[int], left: Cloud, right: Cloud, budget: Budget, *, surely: bool
) -> Array:
    """For each rectangle on the left, the mass on the right that puts it in a quadrant."""
    points, needs = [], []
    for test, passes in enumerate(quadrant):
        if passes == surely:
            own, need = right.low[test], terms.sure[test] - left.low[test]
        else:
            own, need = right.high[test], terms.maybe[test] - left.high[test]
        is_reversed = passes == test  # `_beyond` wants the first high, and the second low
        points.append(-own if is_reversed else own)
        needs.append(1 - need if is_reversed else need)
    return _beyond(points[0], points[1], right.mass, needs[0], needs[1], budget)


def _summed(terms: list[Cloud], size: int, budget: Budget) -> Cloud:
    cloud = Cloud.origin(2).in_floats()
    for term in map(Cloud.in_floats, terms):
        budget.check()
        if len(cloud.mass) > (most := max(size // len(term.mass), _FEWEST)):
            cloud = _merged(cloud, most)
        pairs = (cloud.low, term.low), (cloud.high, term.high)
        low, high = ((a[:, :, None] + b[:, None]).reshape(2, -1) for a, b in pairs)
        cloud = Cloud(low, high, np.outer(cloud.mass, term.mass).ravel())
    return cloud


def _merged(cloud: Cloud, most: int) -> Cloud:
    """The cloud with one rectangle for each leaf of a quadtree, which is fine where the mass is.

    In Z-order a node is a run of rectangles. The nodes of most mass times width are parted.
    """
    middles = cloud.low + cloud.high
    middles -= middles.min(axis=1, keepdims=True)
    cells = middles // (middles.max(axis=1, keepdims=True) // 2**_LEVELS + 1)
    for shift in (16, 8, 4, 2, 1):  # a 0 goes between each two bits
        cells = (cells | cells << shift) & (2**64 - 1) // (2**shift + 1)
    order = np.argsort(keys := 2 * cells[0] + cells[1], kind="stable")
    keys, before = keys[order], np.append(0, np.cumsum(cloud.mass[order]))
    edges = np.flatnonzero(np.diff(keys)) + 1
    heights = np.frexp(keys[edges] ^ keys[edges - 1])[1].astype(np.int64)
    first, after = (np.searchsorted(keys, (keys[edges] >> heights) + n << heights) for n in (0, 1))
    worth = (before[after] - before[first]) * np.sqrt(2.0**heights)
    starts = np.append(0, np.sort(edges[np.argsort(-worth, kind="stable")[: most - 1]]))
    return Cloud(
        np.minimum.reduceat(cloud.low[:, order], starts, axis=1),
        np.maximum.reduceat(cloud.high[:, order], starts, axis=1),
        np.add.reduceat(cloud.mass[order], starts),
    )


def _beyond(x: Array, y: Array, mass: Array, least: Array, short: Array, budget: Budget) -> Array:
    """For each pair of limits, the mass of the points with `x >= least` and `y < short`.

    This is a wavelet matrix. In order of x, the points that count are a range. They are parted by
    each bit of their rank in y in turn, and the range follows the limit's own bits.
    """
    order, levels = np.argsort(x), np.unique(y)
    ranks, mass = np.searchsorted(levels, y[order]), mass[order]
    limits, total = np.searchsorted(levels, short), np.zeros(len(least))
    ends = np.array([np.searchsorted(x[order], least), np.full(len(least), len(x))])
    for bit in reversed(range(len(levels).bit_length())):
        budget.check()
        is_low, is_above = (ranks >> bit & 1) == 0, (limits >> bit & 1) == 1
        lows, below = (np.append(0, np.cumsum(part)) for part in (is_low, mass * is_low))
        total += (below[ends[1]] - below[ends[0]]) * is_above
        ends = np.where(is_above, lows[-1] + ends - lows[ends], lows[ends])
        order = np.append(np.flatnonzero(is_low), np.flatnonzero(~is_low))
        ranks, mass = ranks[order], mass[order]
    return total
