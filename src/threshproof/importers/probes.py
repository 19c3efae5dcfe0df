"""The inputs on which a wrong import would show, for each importer's self-check.

An additive model's error in one feature shows in its score whatever the others are, so it is
enough to try each feature's `probe_values`.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from threshproof.core.axes import LARGEST
from threshproof.core.numbers import Number
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.model import Model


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
