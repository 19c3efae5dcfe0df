"""Bounds on the probability that two additive tests disagree.

Each half of the features gives a cloud of rectangles in the plane of the two sums, each with a
probability. A cloud that grows too large is merged on a grid, and a merged rectangle holds all of
its parts. The halves then meet in the middle. With no merging or slicing, that is an exact count.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from threshproof.circuit.gates import Gate
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget
from threshproof.model.matrices import Array
from threshproof.rows.distributions import Interval, Marginal, Piece

_SIZES = (2**10, 2**14, 2**17, 2**20)
"""The most rectangles in a cloud, at each attempt."""
_FEWEST = 4
_QUICK_WORK = 2**22
_MOST_FEATURES = 200
_BITS = 50
_LEVELS = 20


class _Cloud(NamedTuple):
    """`low` and `high` have a row for each of the two sums, in whole units, rounded outward."""

    low: Array
    high: Array
    mass: Array


def disagreement(
    tests: Sequence[Sequence[Gate]],
    axes: Sequence[Axis],
    marginals: Sequence[Marginal],
    gap: float,
    budget: Budget,
) -> Iterator[Interval]:
    """Ever tighter bounds, while they can hope to come within `gap`.

    Each of the two tests is two gates that differ in their constants: surely, and possibly.
    """
    gates = [test[0] for test in tests]
    features = sorted({feature for gate in gates for feature in gate.features})
    if len(features) > _MOST_FEATURES:
        return
    units = [_unit(gate, axes) for gate in gates]
    sure, maybe = ([*map(_need, (test[end] for test in tests), units)] for end in (0, -1))
    found = Interval()
    for size in _SIZES:
        slices = round(2 * size ** (1 / 3))
        terms = [_term(gates, units, f, axes[f], marginals[f], slices) for f in features]
        halves: tuple[list[_Cloud], list[_Cloud]] = ([], [])
        bits = [0.0, 0.0]
        for term in sorted(terms, key=lambda term: -len(term.mass)):
            halves[side := bits[1] < bits[0]].append(term)
            bits[side] += math.log2(len(term.mass))
        # Each size narrows the bounds about 3 times, unless it holds the halves with no merging.
        if size * len(terms) > _QUICK_WORK and found.gap > 3 * gap and max(bits) > math.log2(size):
            return
        left, right = (_summed(half, size, budget) for half in halves)
        lower = upper = Fraction(0)
        for own, other in ((0, 1), (1, 0)):  # one test passes, and the other fails
            x, y = (left.low[own], right.low[own]), (left.high[other], right.high[other])
            masses = _beyond(x[1], y[1], right.mass, sure[own] - x[0], maybe[other] - y[0], budget)
            lower += Fraction(float(left.mass @ masses))
            x, y = (left.high[own], right.high[own]), (left.low[other], right.low[other])
            masses = _beyond(x[1], y[1], right.mass, maybe[own] - x[0], sure[other] - y[0], budget)
            upper += Fraction(float(left.mass @ masses))
        # No mass is above 1, and each has been through fewer roundings than this counts.
        longest = max([size, *(_FEWEST * len(term.mass) for term in terms)])
        error = Fraction((len(terms) + 100) * longest, 2**50)
        yield (found := found & Interval(lower - error, upper + error))
        if found.gap <= gap:
            return


def _unit(gate: Gate, axes: Sequence[Axis]) -> Fraction:
    """A power of two in which every partial sum fits a machine integer."""
    ends = ([gate.term(f, code) for code in gate.extremes(f, axes[f])] for f in gate.features)
    reach = sum(max(-least, most) for least, most in ends)
    return Fraction(2) ** (math.ceil(reach).bit_length() - _BITS)


def _need(gate: Gate, unit: Fraction) -> int:
    """The fewest units at which the gate passes."""
    need = -gate.constant // unit + 1 if gate.strict else -(gate.constant // unit)
    return min(max(need, -(2 ** (_BITS + 5))), 2 ** (_BITS + 5))


def _term(
    gates: list[Gate], units: list[Fraction], f: int, axis: Axis, marginal: Marginal, slices: int
) -> _Cloud:
    cuts = [cut for gate in gates if f in gate.tables for cut in gate.tables[f].cuts]
    pieces: list[Piece] = list(marginal.split(axis, cuts))
    if any(f in gate.slopes for gate in gates):
        for low, high, share in pieces:
            parts, width = math.ceil(share * slices), high - low + (axis.dtype == "int")
            cuts += [low + Fraction(width * part, parts) for part in range(1, parts)]
        pieces = list(marginal.split(axis, cuts))
    ends = [
        [sorted(gate.term(f, code) / unit for code in piece[:2]) for piece in pieces]
        for gate, unit in zip(gates, units, strict=True)
    ]
    return _Cloud(
        np.array([[math.floor(low) for low, _ in row] for row in ends], np.int64),
        np.array([[math.ceil(high) for _, high in row] for row in ends], np.int64),
        np.array([float(share) for *_, share in pieces]),
    )


def _summed(terms: list[_Cloud], size: int, budget: Budget) -> _Cloud:
    origin = np.zeros((2, 1), np.int64)
    cloud = _Cloud(origin, origin, np.ones(1))
    for term in terms:
        budget.check()
        if len(cloud.mass) > (most := max(size // len(term.mass), _FEWEST)):
            cloud = _merged(cloud, most)
        pairs = (cloud.low, term.low), (cloud.high, term.high)
        low, high = ((a[:, :, None] + b[:, None]).reshape(2, -1) for a, b in pairs)
        cloud = _Cloud(low, high, np.outer(cloud.mass, term.mass).ravel())
    return cloud


def _merged(cloud: _Cloud, most: int) -> _Cloud:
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
    return _Cloud(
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
