"""A model's scope, widened for one answer to hold the values that a row or condition names.

A range grows. A whole number or a bit becomes a float of its `wider` type. An open list of
categories gains the new one at its end, special and absent, with the scores of its `unseen`
stand-in. A condition that compares such a list's numbers closes it, since the stand-in cannot
speak for unseen numbers on both sides of a limit.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeVar

from threshproof.conditions.trees import Among, Compare, Condition, atoms
from threshproof.model.axes import Axis
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.labels import plain
from threshproof.model.layers import Layer, Table, rescaled
from threshproof.model.model import Model
from threshproof.model.numbers import Number, to_text

M = TypeVar("M", bound=Model)

_MOST_KEPT = 200
_TO_FLOAT32 = 2**30
"""The ratio of the two unit roundoffs, doubled because the bound grows faster than they do."""


def holds(feature: Feature, value: Any) -> bool:
    """Whether a value that `feature.read` gave is among the feature's own."""
    if isinstance(feature, Numeric):
        return value is None or feature.has(value)
    return value in feature


def admitting(feature: Feature, values: Iterable[Any]) -> Feature:
    """The feature with room for some values that its `read` gave."""
    new = list(dict.fromkeys(value for value in values if not holds(feature, value)))
    if not new:
        return feature
    if isinstance(feature, Binary):
        feature = feature.numeric
    if isinstance(feature, Categorical):
        more: Any = {"special": (*feature.special, *new), "absent": (*feature.absent, *new)}
        return Categorical(feature.name, (*feature.values, *new), **feature.options | more)
    low, high = min(feature.low, *new), max(feature.high, *new)
    if feature.wider and not all(isinstance(number, int) for number in new):
        axis = Axis((), feature.wider)
        low, high = axis.floor(low), axis.ceil(high)
        return replace(feature, low=low, high=high, dtype=feature.wider, wider=None)
    return replace(feature, low=low, high=high)


def widened(model: M, values: Mapping[int, Iterable[Any]]) -> M:
    """The model with room for some values, by feature index, that the features' `read` gave."""
    return with_features(model, {i: admitting(model.features[i], v) for i, v in values.items()})


def with_features(model: M, wider: Mapping[int, Feature]) -> M:
    """The model over widened features, with a rounding bound that covers them.

    The bound is linear in the largest magnitudes of the features, each taken as at least 1. With
    no source, nothing is computed from a number that acts only through its bins.
    """
    wider = {index: new for index, new in wider.items() if new is not model.features[index]}
    if not wider:
        return model
    kept: dict[object, M] = model.memo("widened", dict)  # a table repeats its unseen categories
    key = tuple(wider.items())
    if (wide := kept.get(key)) is None:
        if len(kept) > _MOST_KEPT:
            kept.clear()
        wide = kept[key] = _with_features(model, wider)
    return wide


def _with_features(model: M, wider: Mapping[int, Feature]) -> M:
    features, first, growths = list(model.features), model.layers[0], list[Number]()
    for index, new in wider.items():
        old, features[index] = features[index], new
        if isinstance(new, Numeric):
            if model.source or model.drift or not _is_binned(first, index):
                growths.append(Fraction(_size(new), _size(old)))
        elif isinstance(old, Categorical) and (added := len(new.values) - len(old.values)):
            rows = (_padded(row, index, old.code(old.unseen), added) for row in first.weights)
            first = first.varied(weights=tuple(rows))
    model = model.varied(features=tuple(features), layers=(first, *model.layers[1:]))
    if not growths:
        return model
    growth = max(growths)
    source = model.source and replace(model.source, reach=math.ceil(model.source.reach * growth))
    if source and source.overflows:
        name = max((f for f in wider.values() if isinstance(f, Numeric)), key=_size).name
        raise InputError(f"{quoted(name)} is so large that the model's arithmetic may overflow")
    return _rounding_more(model, growth).varied(source=source)


def _is_binned(layer: Layer, index: int) -> bool:
    weights = (row[index] for row in layer.weights)
    return layer.matrix is None and not any(w.slope if isinstance(w, Table) else w for w in weights)


def _size(feature: Feature) -> Number:
    return feature.size if isinstance(feature, Numeric) else 1


def _padded(row: tuple[Any, ...], index: int, code: int, times: int) -> tuple[Any, ...]:
    if not isinstance(weight := row[index], Table):
        return row
    table = Table((*weight.scores, *[weight.scores[code]] * times))
    return (*row[:index], table, *row[index + 1 :])


def _rounding_more(model: M, growth: Number) -> M:
    first = model.layers[0]
    if model.drift:  # a bound is a whole number over the scale, which must be fine enough for it
        first = _finer(first, 1 << (16 // (model.drift * first.scale)).bit_length())
    least = model.drift * first.scale
    rounding = tuple(math.ceil(max(bound, least) * growth) for bound in first.rounding)
    layers = (first.varied(rounding=rounding), *model.layers[1:])
    return model.varied(layers=layers, drift=model.drift * math.ceil(growth))


def _finer(layer: Layer, times: int) -> Layer:
    """The same layer over a larger scale."""
    if times == 1:
        return layer
    return layer.varied(
        weights=tuple(tuple(rescaled(w, 1, times) for w in row) for row in layer.weights)
        if layer.matrix is None
        else layer.matrix.mapped(lambda values: values, layer.matrix.factor * times),
        biases=tuple(bias * times for bias in layer.biases),
        rounding=tuple(bound * times for bound in layer.rounding),
        scale=layer.scale * times,
    )


def in_float32(model: M) -> M:
    """The model with a rounding bound for rows that make its source compute in float32."""
    if model.source is None or model.source.dtype == "float32":
        return model
    source = replace(model.source, dtype="float32")
    if source.overflows:
        raise InputError("the model's source may overflow on float32 rows; convert them to float64")
    return model.memo("float32", lambda: _rounding_more(model, _TO_FLOAT32).varied(source=source))


def given_values(model: M, values: Mapping[str, Iterable[Any]]) -> tuple[M, dict[int, list[Any]]]:
    """The model with room for values that a user gives by name, and their codes by feature."""
    read: dict[int, list[Any]] = {}
    for name, cells in values.items():
        feature = model.features[index := model.index(name)]
        with located(f"feature {quoted(name)}"):
            read[index] = [_named(feature, cell) for cell in cells]
    model = widened(model, read)
    return model, {i: list(map(model.features[i].code, each)) for i, each in read.items()}


def _named(feature: Feature, value: Any) -> Any:
    """A value as a condition or an option names it, where None is always the missing one."""
    if isinstance(feature, Categorical) and plain(value) is None:
        return feature.value(feature.code(None))
    return feature.read(to_text(value) if isinstance(value, Fraction) else value, is_text=True)


def for_condition(model: M, condition: Condition) -> M:
    """The model with its inferred ranges and types, and its open lists, widened for a condition."""
    named: dict[int, list[Any]] = {}
    for name, values in _mentions(model, condition):
        feature = model.features[index := model.index(name)]
        if feature.inferred or getattr(feature, "unseen", None) is not None:
            for value in values:
                with suppress(InputError):  # binding the condition says what is wrong, if anything
                    named.setdefault(index, []).append(_named(feature, value))
    return closed_for(widened(model, named), condition)


def closed_for(model: M, condition: Condition) -> M:
    """The model without the stand-ins of the lists whose numbers a condition compares."""
    terms = (term for atom in atoms(condition) if isinstance(atom, Compare) for term in atom.terms)
    closed: dict[int, Feature] = {}
    for index in sorted({model.index(name) for name, _ in terms if isinstance(name, str)}):
        if isinstance(old := model.features[index], Categorical) and old.unseen is not None:
            options: Any = old.options | {"unseen": None, "special": (*old.special, old.unseen)}
            closed[index] = Categorical(old.name, old.values, **options)
    return with_features(model, closed)


def _mentions(model: Model, condition: Condition) -> Iterator[tuple[str, Iterable[Any]]]:
    """The values that tests of one feature name. `x > 9` beyond the range names the next too."""
    for atom in atoms(condition):
        if isinstance(atom, Among):
            yield atom.name, atom.values
            continue
        match atom.terms:
            case [(str(name), factor)] if factor:
                feature, limit = model.features[model.index(name)], Fraction(atom.limit, factor)
                if not feature.inferred:
                    continue
                number = feature.numeric if isinstance(feature, Binary) else feature
                with suppress(InputError):
                    edge: Any = number.read(limit)
                    yield name, [edge]
                    axis, ends = admitting(number, [edge]).axis, number.axis.domain
                    if atom.strict and (edge > ends[-1][1] if factor > 0 else edge < ends[0][0]):
                        yield name, [axis.above(edge) if factor > 0 else axis.below(edge)]


def is_widening(wide: Model, model: Model) -> bool:
    """Whether `wide` is `model` but for a widened scope and a larger rounding bound."""
    if wide is model:
        return True
    pairs = list(zip(model.features, wide.features, strict=False))
    if wide.names != model.names or not all(_covers(new, old) for old, new in pairs):
        return False
    try:
        own = with_features(model, {i: new for i, (old, new) in enumerate(pairs) if old != new})
    except InputError:
        return False
    scale = math.lcm(wide.layers[0].scale, own.layers[0].scale)
    first, mine = (_finer(x.layers[0], scale // x.layers[0].scale) for x in (wide, own))
    own, least = own.varied(layers=(mine, *own.layers[1:])), mine.rounding
    if len(least) != len(first) or any(a < b for a, b in zip(first.rounding, least, strict=True)):
        return False
    layers = (first.varied(rounding=least), *wide.layers[1:])
    return own == wide.varied(layers=layers, drift=own.drift, source=own.source, name=own.name)


def _covers(new: Feature, old: Feature) -> bool:
    if new == old:
        return True
    if isinstance(new, Numeric) and (isinstance(old, Numeric) or old.wider):
        number = old.numeric if isinstance(old, Binary) else old
        if isinstance(number, Numeric) and new.low <= number.low <= number.high <= new.high:
            types: Any = {"dtype": number.wider, "wider": None} if new.dtype == number.wider else {}
            return new == replace(number, low=new.low, high=new.high, **types)
    return (
        type(new) is type(old) is Categorical
        and isinstance(new, Categorical)
        and isinstance(old, Categorical)
        and old.unseen is not None
        and new.values[: len(old.values)] == old.values
    )
