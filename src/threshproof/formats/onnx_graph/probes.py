"""Rows on which a wrong import would show."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from threshproof.model.axes import LARGEST
from threshproof.model.features import Numeric
from threshproof.model.matrices import Matrix
from threshproof.model.model import Model

Ranges = tuple[Any, Any, Any]
"""Each feature's least and greatest code, and whether it is whole."""

_SEEDED = 8
_GROWTHS = (1, 3, 2**20)


def near_rows(ranges: Ranges, weights: Matrix, biases: Any, dtype: str, most: int) -> Any:
    """Codes within the features' ranges and types, and no more rows than `most`.

    They are the ends of the ranges, seeded rows, each feature alone at its top, and rows at and
    beside the thresholds `weights @ row + biases == 0`.
    """
    random = np.random.default_rng(0)
    low, high, is_whole = ranges

    def typed(rows: Any) -> Any:
        floats = np.clip(rows, low, high).astype(dtype).astype(float)
        return np.where(is_whole, np.clip(np.round(rows), low, high), floats)

    def lone_features() -> Iterator[Any]:
        for index in random.permutation(len(low))[: most // 4]:
            yield np.where(np.arange(len(low)) == index, high, low)

    def crossings() -> Iterator[Any]:
        for unit in random.permutation(len(weights))[: most // 4]:
            row, index = _crossing(weights.rows(unit[None])[0], biases[unit], low, high, random)
            row = typed(row)
            gap = 1 if is_whole[index] else abs(np.spacing(row[index].astype(dtype)))
            for move in (0, -gap, gap):
                yield np.where(np.arange(len(low)) == index, row + move, row)

    seeded = low + (high - low) * random.random((min(_SEEDED, most), len(low)))
    return typed(
        np.array([seeded[0], low, high, *seeded[1:], *lone_features(), *crossings()][:most])
    )


def far_rows(model: Model, ranges: Ranges, dtype: str, most: int) -> Iterator[tuple[int, Any]]:
    """Floats of either sign, beyond the types and ranges, and by how much the ranges must grow."""
    random = np.random.default_rng(0)
    low, high, _ = ranges
    sizes = np.maximum(1, np.maximum(-low, high))
    for growth in _GROWTHS:
        source = model.source
        if model.drift and source and 2 * source.reach * growth <= LARGEST[source.dtype]:
            shares = random.uniform(-1, 1, (min(_SEEDED // 2, most // 8) + 1, len(sizes)))
            shares[0] = np.sign(shares[0])
            yield growth, (shares * sizes * growth).astype(dtype).astype(float)


def ranges_of(model: Model) -> Ranges:
    ends = [(f.low, f.high) if isinstance(f, Numeric) else (0, 1) for f in model.features]
    low, high = np.array(ends, float).T
    return low, high, np.array([getattr(f, "dtype", "int") == "int" for f in model.features])


def _crossing(weights: Any, bias: float, low: Any, high: Any, random: Any) -> tuple[Any, int]:
    """Where the sum meets 0 as the features go, one by one, from its least corner to its greatest.

    The second result is the feature that was then on its way.
    """
    row, end = np.where(weights > 0, low, high), np.where(weights > 0, high, low)
    order = random.permutation(len(row))
    totals = weights @ row + bias + np.cumsum((weights * (end - row))[order])
    done = min(int(np.searchsorted(totals, 0)), len(row) - 1)
    row[order[:done]] = end[order[:done]]
    if weights[index := int(order[done])]:
        row[index] -= (weights @ row + bias) / weights[index]
    return row, index
