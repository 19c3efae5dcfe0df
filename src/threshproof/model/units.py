"""One unit of a layer: as a gate over the features or over hidden units, and as a span of sums."""

from collections.abc import Sequence
from typing import Any

from threshproof.model.budget import paced
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.gates import Gate, Steps
from threshproof.model.layers import Table


def check_weight(feature: Feature, weight: int | Table) -> None:
    numeric = isinstance(feature, Numeric) or feature.wider
    if isinstance(weight, Table):
        if len(weight.scores) == len(feature.cuts) + 1 and (numeric or not weight.slope):
            return
    elif numeric or isinstance(feature, Binary) or not weight:
        return
    slope = "" if numeric else " and no slope"
    raise InputError(
        f"feature {quoted(feature.name)} needs a table of {len(feature.cuts) + 1} scores{slope}"
    )


def first_unit(
    features: Sequence[Feature], row: Sequence[int | Table], bias: int, strict: bool
) -> Gate:
    slopes, tables = {}, {}
    for index, (feature, weight) in enumerate(zip(features, paced(row), strict=True)):
        if not weight:
            continue
        slope, scores = (
            (weight.slope, list(weight.scores)) if isinstance(weight, Table) else (weight, [])
        )
        if isinstance(feature, Numeric):
            if feature.missing:  # the slope must not act on the code that stands for "missing"
                scores = scores or [0] * (len(feature.cuts) + 1)
                scores[0] -= slope * int(feature.missing_code)
        elif feature.wider and scores:  # the bins that 0 and 1 fall in
            off, on = map(Steps(feature.cuts, tuple(scores)).at, (0, 1))
            bias, slope, scores = bias + off, slope + on - off, []
        elif len(scores) == 2:  # two categories are one bit
            bias, slope, scores = bias + scores[0], scores[1] - scores[0], []
        if slope:
            slopes[index] = slope
        if any(scores):
            tables[index] = Steps(feature.cuts, tuple(scores))
    return Gate(slopes, tables, constant=bias, strict=strict)


def sum_span(row: Sequence[Any], bias: int, states: Sequence[tuple[bool, bool]]) -> tuple[int, int]:
    low = high = bias
    for weight, (surely, possibly) in zip(paced(row), states, strict=True):
        low += weight * (surely if weight > 0 else possibly)
        high += weight * (possibly if weight > 0 else surely)
    return low, high


def linked_unit(
    row: Sequence[Any],
    bias: int,
    error: int,
    strict: bool,
    units: Sequence[tuple[Gate, Gate]],
    surely: bool,
) -> Gate:
    """A unit over hidden units, with each doubt settled against it if `surely`, else for it."""
    links = {rails[(w > 0) != surely]: w for w, rails in zip(paced(row), units, strict=True) if w}
    return Gate(links=links, constant=bias - error if surely else bias + error, strict=strict)
