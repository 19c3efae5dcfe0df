"""Two models over one list of features, so that they can be asked about the same input."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from threshproof.model.derived import rebuilt, score_of
from threshproof.model.errors import InputError, listed, quoted
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.labels import Value
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.widening import with_features


def aligned(first: Model, second: Model) -> tuple[Model, Model]:
    """The features cover both models' ranges, types and categories, and all the rules apply.

    A special value that only one model takes is left out, if that model's data did not hold it.
    """
    if odd := set(first.names) ^ set(second.names):
        raise InputError(f"only one of the models has the features {listed(sorted(odd))}")
    features = [_common(f, second.features[second.index(f.name)]) for f in first.features]
    rules = tuple(dict.fromkeys((*first.rules, *second.rules)))
    return _over(first, features, rules), _over(second, features, rules)


def _common(first: Feature, second: Feature) -> Feature:
    if first == second:
        return first
    one, other = map(_as_number, (first, second))
    common: Feature | None = None
    if isinstance(first, Categorical) and isinstance(second, Categorical):
        common = _common_list(first, second)
    elif one and other:
        common = _common_number(one, other)
    if common is None:
        raise InputError(f"the feature {quoted(first.name)} takes other values in each model")
    return common


def _as_number(feature: Feature) -> Numeric | None:
    if isinstance(feature, Binary) and feature.wider:
        return feature.numeric
    return feature if isinstance(feature, Numeric) else None


def _common_number(*pair: Numeric) -> Numeric | None:
    dtype, missing = min(f.dtype for f in pair), all(f.missing for f in pair)  # floats sort first
    if any(dtype not in (f.dtype, f.wider) for f in pair):
        return None
    if not missing and any(f.missing and None not in f.absent for f in pair):
        return None
    special = {code for f in pair for code in f.special}
    absent = [
        code
        for code in (*special, *[None] * missing)
        if all(code in f.absent or (code is not None and not f.has(code)) for f in pair)
    ]
    bins = sorted({math.ceil(b) if dtype == "int" else b for f in pair for b in f.bins})
    low, high = min(f.low for f in pair), max(f.high for f in pair)
    return Numeric(pair[0].name, low, high, dtype, bins, missing, special=special, absent=absent)


def _common_list(*pair: Categorical) -> Categorical | None:
    values, special, absent = [], [], []
    for value in dict.fromkeys(value for f in pair for value in f.values):
        is_absent = all(value in f.absent or value not in f.values for f in pair)
        if all(_own(f, value) for f in pair):
            values.append(value)
            special += [value] * any(f.code(*_own(f, value)) in f.special_codes for f in pair)
            absent += [value] * is_absent
        elif not is_absent:
            return None
    first, second = pair
    if isinstance(first, Binary) and len(values) == 2:
        return Binary(first.name, first.values)
    new = (v for v in values if all(_own(f, v) == [f.unseen] != [None] for f in pair))
    blanks = {k: v for k, v in first.blanks.items() if v in values and second.blanks.get(k) == v}
    marks: Any = {"special": special, "absent": absent, "unseen": next(new, None), "blanks": blanks}
    return Categorical(first.name, values, **marks)


def _own(feature: Categorical, value: Value) -> list[Value]:
    """Which of the feature's values this one is to its model, if it takes it."""
    if value in feature.values:
        return [value]
    if value is None:
        with suppress(InputError):
            return [feature.read(math.nan)]
    return [] if value is None or feature.unseen is None else [feature.unseen]


def _over(model: Model, features: Sequence[Feature], rules: Any) -> Model:
    if tuple(features) == model.features:
        return model.replace(rules=rules)
    places = [model.index(feature.name) for feature in features]
    wider: dict[int, Feature] = {}
    for place, new in zip(places, features, strict=True):
        if isinstance(new, Numeric) and (old := _as_number(model.features[place])):
            low, high = (end(new.low, new.high, *new.special) for end in (min, max))
            if new.dtype != old.dtype or not old.low <= low <= high <= old.high:
                kept = old.wider if new.dtype == "int" else None
                wider[place] = replace(old, low=low, high=high, dtype=new.dtype, wider=kept)
    model = with_features(model, wider)
    first = model.layers[0]
    rows = [
        [_moved(row[p], model.features[p], new) for p, new in zip(places, features, strict=True)]
        for row in first.weights
    ]
    layers = [rebuilt(first, rows, first.biases), *model.layers[1:]]
    source = model.source and replace(model.source, columns=(), unsure=())
    return model.replace(features=features, layers=layers, rules=rules, source=source)


def _moved(weight: int | Table, old: Feature, new: Feature) -> int | Table:
    if old == new or not weight:
        return weight
    if isinstance(old, Categorical) and isinstance(new, Categorical):
        return Table([score_of(old, weight, *_own(old, value)) for value in new.values])
    if not isinstance(weight, Table):
        return weight
    return Table([score_of(old, weight, v, sloped=False) for v in new.examples], weight.slope)
