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

from threshproof.circuit.gates import Gate, Steps
from threshproof.circuit.simplify import span
from threshproof.model.axes import Axis
from threshproof.model.budget import Budget
from threshproof.model.marginals import Interval, Marginal, Piece
from threshproof.model.matrices import Array

_SIZES = (2**10, 2**14, 2**17, 2**20)
_BITS = 50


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

    Each of the two tests is a gate that surely passes, and last the same with a kinder constant.
    """
    gates = [test[0] for test in tests]
    features = sorted({feature for gate in gates for feature in gate.features})
    units = [_unit(gate, axes) for gate in gates]
    (sure, maybe), (other_sure, other_maybe) = (
        (_need(test[0], unit), _need(test[-1], unit))
        for test, unit in zip(tests, units, strict=True)
    )
    found = Interval()
    for size in _SIZES:
        slices = round(size ** (1 / 3) / 2)
        terms = [_term(gates, units, f, axes[f], marginals[f], slices) for f in features]
        halves: tuple[list[_Cloud], list[_Cloud]] = ([], [])
        sizes = [0.0, 0.0]
        for term in sorted(terms, key=lambda term: -len(term.mass)):
            halves[side := sizes[1] < sizes[0]].append(term)
            sizes[side] += math.log2(len(term.mass))
        # Merging 8 times less narrows the bounds about 3 times. The largest size takes seconds.
        if size == _SIZES[-1] and found.gap > 3 * gap and max(sizes) > math.log2(size):
            return
        left, right = (_summed(half, size, budget) for half in halves)

        def mass(test: int, end: int, need: int, miss: int, a=left, b=right) -> Fraction:  # type: ignore[no-untyped-def]
            """That one end of a test's sum reaches `need`, and the other's other end is short."""
            xs, ys = (a[end][test], b[end][test]), (a[1 - end][1 - test], b[1 - end][1 - test])
            return Fraction(
                a.mass @ _beyond(xs[1], ys[1], b.mass, need - xs[0], miss - ys[0], budget)
            )

        # No mass is above 1, and each has been through fewer roundings than this counts.
        error = Fraction((len(terms) + 100) * max(size, len(left.mass), len(right.mass)), 2**50)
        lower = mass(0, 0, sure, other_maybe) + mass(1, 0, other_sure, maybe)
        upper = mass(0, 1, maybe, other_sure) + mass(1, 1, other_maybe, sure)
        yield (found := found & Interval(lower - error, upper + error))
        if found.gap <= gap:
            return


def _unit(gate: Gate, axes: Sequence[Axis]) -> Fraction:
    """A power of two in which every partial sum fits a machine integer."""
    terms = (Gate({f: gate.slopes.get(f, 0)}, _table(gate, f)) for f in gate.features)
    reach = sum(max(-low, high) for low, high in (span(term, axes, {}) for term in terms))
    return Fraction(2) ** (math.ceil(reach).bit_length() - _BITS)


def _table(gate: Gate, feature: int) -> dict[int, Steps]:
    return {feature: gate.tables[feature]} if feature in gate.tables else {}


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
    cloud, cells = _Cloud(*np.zeros((2, 2, 1), np.int64), np.ones(1)), 8 * math.sqrt(size)  # type: ignore[call-arg]
    for term in terms:
        most, whole = max(size // len(term.mass), 4), cloud
        while len(cloud.mass) > most:
            budget.check()
            cloud = _merged(whole, int(cells))
            cells *= min(max(math.sqrt(most / len(cloud.mass)) * 0.9, 0.5), 2)
        low, high = ((a[:, :, None] + b[:, None]).reshape(2, -1) for a, b in zip(cloud[:2], term))  # noqa: B905
        cloud = _Cloud(low, high, np.outer(cloud.mass, term.mass).ravel())
    return cloud


def _merged(cloud: _Cloud, cells: int) -> _Cloud:
    """The cloud with one rectangle for each cell of a square grid."""
    middles = cloud.low + cloud.high
    middles -= middles.min(axis=1, keepdims=True)
    x, y = middles // (middles.max(axis=1, keepdims=True) // max(cells, 1) + 1)
    order = np.argsort(keys := x * (cells + 1) + y, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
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
