"""The features of an additive import.

Each has the values that the user states or the data suggests, and all others that the source takes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from threshproof.core.axes import Axis, Dtype
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import exact
from threshproof.importers.additive.columns import SINGLE
from threshproof.importers.additive.cuts import find_cuts
from threshproof.importers.additive.probing import BLANKS, Inputs
from threshproof.importers.features import Stated, absent_values, as_number, check_names, feature_in
from threshproof.importers.sample import Sample
from threshproof.model.features import Binary, Categorical, Feature, Numeric

_MOST_UNUSED_CATEGORIES = 200


def features_of(inputs: Inputs, stated: Stated) -> dict[int, Feature]:
    """The features by column. An unused column of free text or dates is left out."""
    names = inputs.sample.names
    named = {*stated.features, *stated.ranges, *stated.special}
    check_names(sorted(named.difference(names), key=str), names, "column")
    return {
        index: _feature(inputs, index, name, stated)
        for index, name in enumerate(names)
        if index in inputs.used or name in named or _is_modest(inputs.sample, index)
    }


def _is_modest(sample: Sample, index: int) -> bool:
    """Whether a column holds numbers, or text with few enough values to be categories."""
    if sample.kind(index):
        return True
    words = pd.Series(sample.column(index), dtype=object).dropna()
    is_text = pd.api.types.infer_dtype(words) in ("string", "empty")
    return is_text and words.nunique() <= _MOST_UNUSED_CATEGORIES


def _feature(inputs: Inputs, index: int, name: str, stated: Stated) -> Feature:
    given, ends = stated.features.get(name), stated.ranges.get(name)
    is_number, codes = _is_number(inputs, index), stated.special.get(name, [])
    if is_number and not given and not ends and stated.domain:
        given = feature_in(stated.domain, name, inputs.sample.floats(index))
    if codes:
        with located(f"special: {quoted(name)}"):
            codes = [inputs.held(index, as_number(code) if is_number else code) for code in codes]
    is_other = isinstance(given, Binary) and given.values != (0, 1)
    if is_number and isinstance(given, Numeric | Binary | None) and not is_other:
        return numeric(inputs, index, given, ends, codes)
    if isinstance(given, Numeric) or ends:
        raise InputError(
            f"{quoted(name)} is categorical, so it has no range; list its values with Categorical"
        )
    return categorical(inputs, index, given, codes)


def _is_number(inputs: Inputs, index: int) -> bool:
    """Whether a column holds amounts, as opposed to text or to numbers that only label categories.

    One that is both encoded and measured is a number unless the encoder rejects unseen values,
    since those would not be all alike.
    """
    known = inputs.trace.categories.get(index)
    if known is None or not inputs.sample.kind(index):
        return bool(inputs.sample.kind(index))
    is_open = index in inputs.measured and index not in inputs.trace.closed
    return is_open and inputs.takes(index, inputs.unlisted(index, known))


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
        absent=absent_values(special, held, missing=missing),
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
    """The numeric features that steps bin. A bin starts at each cut, and each point has one."""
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


def categorical(
    inputs: Inputs, index: int, given: Categorical | None, codes: Sequence[Any]
) -> Categorical:
    """The feature of a column, with the user's own values first and the special `codes`."""
    sample, trace, accepts = inputs.sample, inputs.trace, inputs.probe.accepts
    name, held, markers = sample.names[index], sample.values(index), inputs.markers(index)
    stated = given.values if given else ()
    known = [inputs.spelt(index, value) for value in trace.categories.get(index, ())]
    found = [value for value in dict.fromkeys([*known, *held, *markers]) if value is not None]
    if order := sample.order(index):
        found.sort(key=lambda value: order.get(value, len(order)))
    unseen = inputs.unlisted(index, [*stated, *found, *codes])
    if index in inputs.measured or not inputs.takes(index, unseen):
        # Only a closed list can be as short as the user likes: a stand-in speaks for all the rest.
        unseen, found = None, [] if given else found
    sure = {*held, *stated, *codes}
    if not accepts({index: [value for value in found if value not in sure]}):
        found = [value for value in found if value in sure or accepts({index: [value]})]
    missing = inputs.can_miss(index, is_number=False, must=None in stated)
    odd = [*[None] * missing, *[unseen] * (unseen is not None)]
    values = list(dict.fromkeys([*stated, *found, *codes, *odd]))
    invented = [value for value in trace.invented.get(index, ()) if value not in sure]
    marked = {*markers, *codes, *invented, *((*given.special, given.unseen) if given else ())}
    special = [value for value in values if value in marked and value is not None]
    if not special and not odd and isinstance(given, Binary):
        return Binary(name, values)
    if not special and not odd and not given and set(values) == {0, 1}:
        return Binary(name, (False, True) if sample.kind(index) == "b" else None)
    stand_ins = [] if unseen is None else [unseen]
    absent = absent_values([*special, *stand_ins], held, missing=missing)
    aliases = _marker_copies(inputs, index, values) if unseen is None else {}
    return Categorical(name, values, special=special, absent=absent, unseen=unseen, aliases=aliases)


def _marker_copies(inputs: Inputs, index: int, values: Sequence[Any]) -> dict[str, Any]:
    """Aliases for a closed list's markers: the value of each in the other float type.

    An imputer compares in its column's dtype, so it replaces those cells too.
    """
    aliases, is_single = {}, inputs.sample.floats(index) == "float32"
    for marker in inputs.trace.markers.get(index, ()):
        if isinstance(marker, float) and (held := inputs.held(index, marker)) in values:
            copy = marker if is_single else float(SINGLE.nearest(exact(marker)))
            if copy not in values and (is_single or not inputs.probe.accepts({index: [copy]})):
                aliases[repr(copy)] = held
    return aliases


def with_blanks(inputs: Inputs, features: Mapping[int, Feature]) -> dict[int, Feature]:
    """New features for the categorical columns whose source tells None, NaN and pd.NA apart.

    A blank that is scored as neither missing nor unseen becomes a category, such as "<None>".
    """
    lists, kinds, cells = {}, {}, {}
    for index, blank in () if inputs.sample.is_sparse else inputs.blank.items():
        if isinstance(feature := features[index], Categorical) and index in inputs.used:
            lists[index] = feature
            others = [kind for kind, cell in BLANKS.items() if cell is not blank]
            kinds[index] = [kind for kind in others if inputs.takes(index, BLANKS[kind])]
            stand_in = blank if feature.unseen is None else feature.unseen
            cells[index] = [blank, stand_in, *map(BLANKS.get, kinds[index])]
    changed: dict[int, Feature] = {}
    read = inputs.read({index: cells[index] for index in cells if kinds[index]})
    for index, (missing, unseen, *rows) in read.items():
        feature = lists[index]
        blanks = {
            kind: feature.unseen if (row == unseen).all() else f"<{kind}>"
            for kind, row in zip(kinds[index], rows, strict=True)
            if (row != missing).any()
        }
        held = {blanks[kind] for kind in inputs.held_blanks(index) if kind in blanks}
        new = [value for value in blanks.values() if value != feature.unseen]
        changed[index] = Categorical(
            feature.name,
            [*feature.values, *new],
            special=feature.special,
            absent=[value for value in (*feature.absent, *new) if value not in held],
            unseen=feature.unseen,
            blanks=blanks,
            aliases=feature.aliases,
        )
    return changed
