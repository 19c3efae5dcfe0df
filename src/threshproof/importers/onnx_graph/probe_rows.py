"""The rows on which a wrong import of a network would show.

A hidden unit shows an error only beside its threshold, and only outside its rounding bound: within
that, either state is right. So rows are placed just clear of the bound, on both sides.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from threshproof.importers.probes import can_grow
from threshproof.model.features import Numeric
from threshproof.model.matrices import Array, Matrix
from threshproof.model.model import Model

_SEEDED = 8
_GROWTHS = (1, 3, 2**20)
_MOST_UNITS = 300
_LEAST_CROSSING_ROWS = 4
_CLEARANCE = 1.5
"""How many rounding bounds a row keeps from a threshold. The check's own sums round as well."""


class Thresholds(NamedTuple):
    """The tests `matrix @ row + biases >= 0`, each in doubt within its `rounding`."""

    matrix: Matrix
    biases: Array
    rounding: Array


class Ranges(NamedTuple):
    """Each input's least and greatest code and whether it is whole, and the graph's type."""

    low: Array
    high: Array
    is_whole: Array
    dtype: str

    @staticmethod
    def of(model: Model, dtype: str) -> "Ranges":
        ends = [(f.low, f.high) if isinstance(f, Numeric) else (0, 1) for f in model.features]
        low, high = np.array(ends, float).T
        is_whole = np.array([getattr(f, "dtype", "int") == "int" for f in model.features])
        return Ranges(low, high, is_whole, dtype)

    def take(self, places: Array) -> "Ranges":
        return Ranges(self.low[places], self.high[places], self.is_whole[places], self.dtype)

    def typed(self, rows: Array) -> Array:
        """The nearest rows within the ranges and types."""
        floats = rows.clip(self.low, self.high).astype(self.dtype).astype(float)
        return np.where(self.is_whole, np.rint(rows).clip(self.low, self.high), floats)

    def seeded(self, count: int, random: np.random.Generator) -> Array:
        return np.asarray(self.low + (self.high - self.low) * random.random((count, len(self.low))))


def near_rows(ranges: Ranges, thresholds: Thresholds, most: int) -> Array:
    """About `most` rows of codes within the features' ranges and types.

    They are seeded rows, the ends of the ranges, each feature alone at its top, and rows at and
    beside the thresholds.
    """
    random = np.random.default_rng(0)
    low, high = ranges.low, ranges.high
    seeded = ranges.seeded(max(1, min(_SEEDED, most - 2 - _LEAST_CROSSING_ROWS)), random)
    tops = random.permutation(len(low))[: most // 4]
    lone = np.where(np.arange(len(low)) == tops[:, None], high, low)
    crossing = _crossing_rows(ranges, thresholds, max(most * 3 // 4, _LEAST_CROSSING_ROWS), random)
    return ranges.typed(np.vstack((seeded, low, high, lone, crossing)))


def far_rows(model: Model, ranges: Ranges, most: int) -> Iterator[tuple[int, Array]]:
    """Rows of floats beyond the types and ranges, each batch with the factor that it is beyond."""
    random = np.random.default_rng(0)
    sizes = np.maximum(1, np.maximum(-ranges.low, ranges.high))
    for growth in _GROWTHS:
        if model.worst_error and can_grow(model, growth):
            shares = random.uniform(-1, 1, (min(_SEEDED // 2, most // 8) + 1, len(sizes)))
            shares[0] = np.sign(shares[0])
            yield growth, (shares * sizes * growth).astype(ranges.dtype).astype(float)


def _crossing_rows(
    ranges: Ranges, thresholds: Thresholds, most: int, random: np.random.Generator
) -> Array:
    """Rows beside as many thresholds as fit. Units that read different inputs share a row."""
    matrix, biases, rounding = thresholds
    # Each channel of a convolution gets a turn before any gets a second.
    channels = np.arange(len(matrix)).reshape(matrix.values[..., 0].size, -1)
    units = random.permuted(random.permutation(channels), axis=1).T.ravel()[:_MOST_UNITS]
    aims = [(unit, side) for unit in units for side in ((-1, 1) if rounding[unit] else (-1, 0, 1))]
    rows = ranges.seeded(min(len(aims), most), random)
    is_taken = np.zeros(rows.shape, bool)
    for turn, (unit, side) in enumerate(aims):
        places, weights = matrix.row(unit)
        row = turn % len(rows)
        if len(places) and not is_taken[row, places].any():
            bias = float(biases[unit] - side * _CLEARANCE * rounding[unit])
            rows[row, places] = _crossing(weights, bias, side, ranges.take(places), random)
            is_taken[row, places] = True
    return rows


def _crossing(
    weights: Array, bias: float, side: int, ranges: Ranges, random: np.random.Generator
) -> Array:
    """Inputs whose sum is just below 0, nearest to it, or just above it, for `side` -1, 0 or 1.

    They go, one by one, from the sum's least corner towards its greatest.
    """
    row = np.where(weights > 0, ranges.low, ranges.high)
    end = np.where(weights > 0, ranges.high, ranges.low)
    order = random.permutation(len(row))
    totals = weights @ row + bias + np.cumsum((weights * (end - row))[order])
    done = min(int(totals.searchsorted(0, "right" if side > 0 else "left")), len(row) - 1)
    row[order[:done]] = end[order[:done]]
    last = order[done]
    row[last] -= (weights @ row + bias) / weights[last]
    row = ranges.typed(row)
    if side * (weights @ row + bias) <= 0:
        gap = 1 if ranges.is_whole[last] else abs(np.spacing(row[last].astype(ranges.dtype)))
        row[last] += side * np.sign(weights[last]) * gap
    return row
