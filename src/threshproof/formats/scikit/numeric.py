"""A number: its range and type, its special values, and the bins that the steps put it in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from threshproof.formats.scikit.cuts import find_cuts
from threshproof.formats.scikit.inputs import Inputs
from threshproof.model.axes import Axis, Dtype
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.numbers import exact


def numeric(
    inputs: Inputs,
    index: int,
    given: Numeric | Binary | None,
    ends: tuple[Any, Any] | None,
    codes: Sequence[Any],
) -> Feature:
    """The feature of a column, from what the user has `given`, its `ends` and special `codes`.

    A float has the type of its column whatever is stated, since that is what the estimator sees.
    """
    sample, name, floats = inputs.sample, inputs.sample.names[index], inputs.sample.floats(index)
    markers = [marker for marker in inputs.markers(index) if not isinstance(marker, str)]
    found = given or sample.feature(index, [*markers, *codes])
    missing = inputs.can_miss(index, is_number=True, must=getattr(given, "missing", False))
    # From 2^53, a cut between floats is not one between whole numbers.
    is_huge = any(not -(2**53) < edge.place < 2**53 for edge in inputs.trace.edges.get(index, ()))
    wider = None if index in inputs.fragile or is_huge else floats
    is_plain = not (missing or markers or codes or ends)
    if is_plain and not given and wider:
        return found
    if is_plain and isinstance(found, Binary):
        return Binary(name, _truths(found), wider=wider)
    number = found.numeric if isinstance(found, Binary) else found
    assert isinstance(number, Numeric)
    low, high = ends or (number.low, number.high)
    is_whole = number.dtype == "int" and not (isinstance(low, float) or isinstance(high, float))
    if not is_whole and index in inputs.fragile:
        raise InputError(
            f"floats in {quoted(name)} would change how the float32 columns beside it are "
            "computed; give it a float dtype in the data"
        )
    special = [*number.special, *codes, *(m for m in markers if not is_whole or m % 1 == 0)]
    held = sample.values(index) if special else [None] * len(missing * inputs.held_blanks(index))
    return Numeric(
        name,
        low,
        high,
        "int" if is_whole else floats,
        number.bins,
        missing,
        special=special,
        absent=[value for value in (*special, *[None] * missing) if value not in held],
        inferred=not given and not ends,
        wider=wider if is_whole else None,
    )


def points_of(inputs: Inputs, features: Mapping[int, Feature]) -> dict[int, list[Any]]:
    """The numbers that have scores of their own: imputers' markers and encoders' categories."""
    trace, points = inputs.trace, {}
    for index in sorted({*trace.markers, *trace.categories}.intersection(features)):
        values = [*inputs.markers(index), *trace.categories.get(index, ())]
        numbers = [value for value in values if isinstance(value, int | float)]
        if numbers and _type(features[index]):
            points[index] = numbers
    return points


def with_bins(
    inputs: Inputs, features: Mapping[int, Feature], points: Mapping[int, Sequence[Any]]
) -> dict[int, Feature]:
    """The numbers that steps cut, with a bin from each cut and one for each of `points`."""
    cut = sorted({*inputs.trace.edges, *points}.intersection(features))
    types = {index: dtype for index in cut if (dtype := _type(features[index]))}
    cuts = find_cuts(inputs.probe, inputs.trace, types, points)
    binned: dict[int, Feature] = {}
    for index, dtype in types.items():
        feature, axis, starts = features[index], Axis((), dtype), cuts.get(index, set())
        for point in map(exact, points.get(index, ())):
            starts |= {point, axis.above(point)} if axis.floor(point) == point else set()
        if isinstance(feature, Numeric):
            binned[index] = replace(feature, bins=tuple(sorted({*starts, *feature.bins})))
        elif starts:
            binned[index] = Binary(
                feature.name, _truths(feature), **feature.options, bins=sorted(starts)
            )
    # An encoder may reject the bins between 0 and 1, which were empty. Then those are all it has.
    bits = {index: list(map(float, f.cuts)) for index, f in binned.items() if type(f) is Binary}
    if not inputs.probe.accepts(bits):
        for index in (i for i in bits if not inputs.probe.accepts({i: bits[i]})):
            binned[index] = Binary(binned[index].name, _truths(binned[index]))
    return binned


def _type(feature: Feature) -> Dtype | None:
    """The type over whose values a feature's bins hold. A list of categories has none."""
    return feature.wider or (feature.dtype if isinstance(feature, Numeric) else None)


def _truths(feature: Any) -> tuple[bool, bool] | None:
    return (False, True) if feature.values[0] is False else None
