"""The inputs on which a wrong import would show, for each importer's self-check.

An additive model's error in one feature shows in its score whatever the others are, so it is
enough to try each feature's `probe_values`. A hidden unit shows an error only beside its
threshold, so a network needs whole rows that reach those.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from threshproof.core.axes import LARGEST
from threshproof.core.numbers import Number
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.matrices import Matrix
from threshproof.model.model import Model

Ranges = tuple[Any, Any, Any]
"""Each feature's least and greatest code, and whether it is whole."""

_SEEDED = 8
_GROWTHS = (1, 3, 2**20)


def size_of(feature: Feature) -> float:
    """The largest magnitude in a feature's range, and at least 1."""
    return float(feature.size) if isinstance(feature, Numeric) else 1


def can_grow(model: Model, growth: int) -> bool:
    """Whether the source is safe from overflow on inputs so many times beyond the ranges."""
    source = model.source
    return source is not None and 2 * source.reach * growth <= LARGEST[source.dtype]


def _ends(feature: Feature) -> tuple[Number, Number]:
    return (feature.low, feature.high) if isinstance(feature, Numeric) else (0, 1)


def probe_values(feature: Feature, growth: int | None = None) -> list[Any]:
    """Every category; or a number's ends, its special values, and those around each cut.

    With a `growth`, there are also values of either sign so many times beyond its range.
    """
    if isinstance(feature, Categorical) and not feature.wider:
        another = [f"{feature.unseen} too"] if isinstance(feature.unseen, str) else []
        return [*feature.values, *another]
    dtype = feature.dtype if isinstance(feature, Numeric) else feature.axis.dtype
    is_whole = dtype == "int"
    kind: Callable[[Any], Any] = int if is_whole else float
    values = list(map(kind, _ends(feature)))
    if growth is not None:
        far = kind(size_of(feature)) * growth
        if not is_whole or far < 2**53:
            values += [far, -far]
    if isinstance(feature, Numeric):
        values += [*map(kind, feature.special), *[None] * feature.missing]
    bins = getattr(feature, "bins", ())
    if is_whole:
        values += [math.ceil(cut) + step for cut in bins for step in (-1, 0, 1)]
    if bins and (feature.wider or not is_whole):
        cuts = np.array(list(map(float, bins)), feature.wider or feature.axis.dtype)
        middles = [a / 2 + b / 2 for a, b in pairwise(cuts)]
        for near in (cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf), middles):
            values += map(float, near)
    return values + [0.5] * bool(feature.wider)


def ranges_of(model: Model) -> Ranges:
    low, high = np.array(list(map(_ends, model.features)), float).T
    return low, high, np.array([getattr(f, "dtype", "int") == "int" for f in model.features])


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
    """Rows of floats beyond the types and ranges, each batch with the factor that it is beyond."""
    random = np.random.default_rng(0)
    low, high, _ = ranges
    sizes = np.maximum(1, np.maximum(-low, high))
    for growth in _GROWTHS:
        if model.worst_error and can_grow(model, growth):
            shares = random.uniform(-1, 1, (min(_SEEDED // 2, most // 8) + 1, len(sizes)))
            shares[0] = np.sign(shares[0])
            yield growth, (shares * sizes * growth).astype(dtype).astype(float)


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
