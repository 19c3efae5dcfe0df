"""Two models over one list of features, so that they can be asked about the same input."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from threshproof.conditions.trees import Among, Compare, Condition, Junction, Not, Operand
from threshproof.model.axes import Axis
from threshproof.model.budget import paced
from threshproof.model.derived import rebuilt, score_of
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.labels import Value
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact
from threshproof.model.shared import Shared, as_number, shared
from threshproof.model.widening import with_features

_VALUE_WORK = 50
"""Restating a score or a rule takes about as long as handling so many weights."""


class Aligned(NamedTuple):
    """`left_out` has, by feature and in words, the values that are not compared."""

    first: Model
    second: Model
    left_out: dict[str, Sequence[str]]


class _Recoding(NamedTuple):
    """A feature of one model as both share it. For a list, `own` is each value to that model."""

    new: Feature
    own: Mapping[Value, Any]


def aligned(first: Model, second: Model) -> Aligned:
    """Each model over the inputs that both accept, with the features and the rules of both."""
    names = {*first.names, *second.names}
    for dummy in (d for d in (*first.dummies, *second.dummies) if d.column in names):
        raise InputError(f"only one model has {quoted(dummy.feature)} grouped; group it in both")
    common = {feature.name: Shared(feature) for feature in first.features}
    for feature in paced(second.features, _VALUE_WORK):
        known = common.get(feature.name)
        common[feature.name] = shared(known.feature, feature) if known else Shared(feature)
    sides = [
        (model, {name: _recoding(each, side) for name, each in common.items()})
        for side, model in enumerate((first, second))
    ]
    rules = [
        _restated(rule, recodings)
        for model, recodings in sides
        for rule in paced(model.rules, _VALUE_WORK)
    ]
    one, other = (_over(model, recodings, dict.fromkeys(rules)) for model, recodings in sides)
    return Aligned(one, other, {name: x.left_out for name, x in common.items() if x.left_out})


def _recoding(common: Shared, side: int) -> _Recoding:
    values = common.feature.values if isinstance(common.feature, Categorical) else ()
    pairs = zip(values, common.readings, strict=False)
    return _Recoding(common.feature, {value: reading[side] for value, reading in pairs})


def _restated(rule: Condition, recodings: Mapping[str, _Recoding]) -> Condition:
    """A model's rule in the shared features' values. It holds of the same cells."""
    match rule:
        case Junction(word, parts):
            return Junction(word, tuple(_restated(part, recodings) for part in parts))
        case Not(part):
            return Not(_restated(part, recodings))
        case Among(name, values) if own := recodings[name].own:
            return Among(name, tuple(value for value in own if own[value] in values))
        case Compare():
            return _compared(rule, recodings)
    return rule


def _compared(rule: Compare, recodings: Mapping[str, _Recoding]) -> Condition:
    terms: list[tuple[Operand, Number]] = []
    present, limit = list[Condition](), rule.limit
    for operand, factor in rule.terms:
        if isinstance(operand, Condition):
            terms.append((_restated(operand, recodings), factor))
        elif own := recodings[operand].own:  # a number that has become a list
            numbers = {value: exact(x) for value, x in own.items() if x is not None}
            terms += [(Among(operand, (value,)), factor * x) for value, x in numbers.items()]
            present.append(Among(operand, tuple(numbers)))
        else:
            terms.append((operand, factor))
            if len(rule.terms) == 1 and factor in (1, -1):  # binding would take the nearest float
                axis = recodings[operand].new.axis
                limit = axis.floor(limit) if rule.strict else axis.ceil(limit)
    return Junction("and", (*present, Compare(tuple(terms), limit, rule.strict)))


def _over(model: Model, recodings: Mapping[str, _Recoding], rules: Any) -> Model:
    features = tuple(new for new, _ in recodings.values())
    if features == model.features and not any(own for _, own in recodings.values()):
        return model.replace(rules=rules)
    wider = {place: _holding(old, recodings[old.name]) for place, old in enumerate(model.features)}
    model = with_features(model, wider)
    first, rows = model.layers[0], []
    for row in paced(first.weights, len(features)):
        weights = dict(zip(model.names, zip(row, model.features, strict=True), strict=True))
        rows.append([_moved(*weights[n], x) if n in weights else 0 for n, x in recodings.items()])
    layers = [rebuilt(first, rows, first.biases), *model.layers[1:]]
    source = model.source and replace(model.source, columns=(), unsure=(), whole=())
    return model.replace(features=features, layers=layers, rules=rules, source=source)


def _holding(old: Feature, recoding: _Recoding) -> Feature:
    """The feature widened for the shared values, so that the rounding bound covers them."""
    number, (new, own) = as_number(old), recoding
    if number is None or (old == new and not own):
        return old
    values = list(own.values())
    if isinstance(new, Numeric):
        values = [new.low, new.high, *new.special[len(new.unlisted) :]]
    beyond = [value for value in values if value is not None and not number.has(value)]
    is_float = new.axis.dtype != "int" or not all(isinstance(value, int) for value in beyond)
    if number.wider and is_float:
        number = replace(number, dtype=number.wider, wider=None)
    elif not beyond:
        return old
    return replace(number, low=min([number.low, *beyond]), high=max([number.high, *beyond]))


def _moved(weight: int | Table, old: Feature, recoding: _Recoding) -> int | Table:
    new, own = recoding
    if own and weight:
        return Table([score_of(old, weight, value) for value in paced(own.values(), _VALUE_WORK)])
    if old == new or not isinstance(weight, Table) or not isinstance(new, Numeric):
        return weight
    axis = Axis((), new.wider or new.dtype)
    starts = [axis.below(new.bins[0]), *new.bins] if new.bins else [new.low]
    values = [*[None] * new.missing, *starts]
    scores = [score_of(old, weight, value, sloped=False) for value in paced(values, _VALUE_WORK)]
    for code, name in zip(new.special, new.unlisted, strict=False):  # its old code may be another
        scores[bisect_right(new.cuts, code)] = score_of(old, weight, name) - weight.slope * code
    return Table(scores, weight.slope)
