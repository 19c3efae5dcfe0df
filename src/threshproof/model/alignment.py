"""Two models over one list of features, so that they can be asked about the same input."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

from threshproof.conditions.trees import Among, Compare, Condition, Junction, Not, Operand
from threshproof.core.axes import LARGEST, Axis, Dtype
from threshproof.core.budget import paced
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, exact
from threshproof.core.wording import shown
from threshproof.model.derived import rebuilt, score_of
from threshproof.model.features import ENDLESS, Binary, Categorical, Feature, Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.rounding import restated

_TYPES: tuple[Dtype, ...] = ("int", "float32", "float64")
_WHOLE = {"float32": 2**24, "float64": 2**53}
"""A float type holds every whole number up to this."""

Reading = tuple[Any, ...]
"""What one cell is to each of the two models."""


class Shared(NamedTuple):
    """`left_out` has in words what just one model takes. A list has `readings` for its values."""

    feature: Feature
    left_out: Sequence[str] = ()
    readings: Sequence[Reading] = ()


def shared(first: Feature, second: Feature) -> Shared:
    if first == second:
        return Shared(first)
    with located(f"feature {quoted(first.name)}"):
        one, other = as_number(first), as_number(second)
        found = _numbers(one, other) if one and other else _categories(first, second)
        if found is None:
            raise InputError("no value suits both models; give it the same type and units in each")
    return found


def as_number(feature: Feature) -> Numeric | None:
    if isinstance(feature, Binary) and feature.wider:
        return feature.numeric
    return feature if isinstance(feature, Numeric) else None


def _numbers(*pair: Numeric) -> Shared | None:
    """An inferred range, or a whole number with a `wider` type, grows to meet the other."""
    widest = min((f.wider or f.dtype for f in pair), key=_TYPES.index)
    dtype = "int" if all(f.dtype == "int" for f in pair) else widest
    wider = pair[0].wider if dtype == "int" and pair[0].wider == pair[1].wider else None
    axis, missing = Axis((), dtype), all(f.missing for f in pair)
    limits = [_tightest(pair, side) for side in (0, 1)]
    low, high = -_end(pair, -1, dtype, limits[0]), _end(pair, 1, dtype, limits[1])
    if missing and dtype != "int":  # its code is the float below the range
        low = max(low, axis.above(-LARGEST[dtype]))
    if low > high:
        return None
    # A stand-in for unlisted codes is no number. It matches by name, and keeps the first's code.
    names = {
        code: name
        for code, name in zip(pair[0].special, pair[0].unlisted, strict=False)
        if name in pair[1].unlisted and _is_of(code, dtype) and not low <= code <= high
    }
    codes = sorted({code for f in pair for code in f.special[len(f.unlisted) :]})
    special = [*names, *(c for c in codes if _is_of(c, dtype) and all(_takes(f, c) for f in pair))]
    absent: list[Number | None] = [None] * (missing and all(None in f.absent for f in pair))
    for code in special:
        own = (f.code(names[code]) if code in names else code for f in pair)
        absent += [code] * all(
            c in f.absent or not f.has(c) for f, c in zip(pair, own, strict=True)
        )
    # A value of the type reaches a bin's start just when it reaches that rounded up to the type.
    edges, most = Axis((), wider or dtype), LARGEST[wider or dtype] if widest != "int" else ENDLESS
    bins = sorted({edges.ceil(start) for f in pair for start in f.bins if -most < start <= most})
    least, greatest = limits
    ends = [least and edges.ceil(least), greatest and edges.floor(greatest)]
    marks: Any = {"special": special, "absent": absent, "wider": wider}
    marks |= {"inferred": all(f.inferred for f in pair), "limits": ends * (ends != [None, None])}
    marks |= {"unlisted": list(names.values())}
    common = Numeric(pair[0].name, low, high, dtype, bins, missing, **marks)
    finer = "fractions" if dtype == "int" else "numbers that float32 cannot hold"
    lost = {
        f"below {shown(common.value(low))}": min(f.low for f in pair) < low and low > -ENDLESS,
        f"above {shown(common.value(high))}": max(f.high for f in pair) > high,
        finer: any(_TYPES.index(f.dtype) > _TYPES.index(dtype) for f in pair),
        "missing": not missing and any(f.missing for f in pair),
    }
    left = [words for words, is_lost in lost.items() if is_lost]
    kept = set(map(common.value, special))
    left += [shown(value) for f in pair for value in map(f.value, f.special) if value not in kept]
    return Shared(common, list(dict.fromkeys(left)))


def _tightest(pair: Sequence[Numeric], side: int) -> Number | None:
    limits = [end for f in pair if f.limits and (end := f.limits[side]) is not None]
    return (min if side else max)(limits, default=None)


def _end(pair: Sequence[Numeric], way: int, dtype: Dtype, limit: Number | None) -> Number:
    """How far the range goes one way: the nearer stated end, or else the farther inferred one."""
    ends = [(f.high if way > 0 else -f.low, f.inferred) for f in pair]
    stated = [end for end, is_inferred in ends if not is_inferred and end < ENDLESS]
    inferred = [end for end, is_inferred in ends if is_inferred]
    caps = [max(inferred)] if inferred and not stated else stated or [end for end, _ in ends]
    caps += [] if limit is None else [way * limit]
    if dtype == "int":  # a model of floats would round a larger whole number
        caps += [_WHOLE[f.dtype] for f in pair if f.dtype != "int"]
    return Axis((), dtype).floor(min(caps if dtype == "int" else [*caps, LARGEST[dtype]]))


def _is_of(code: Number, dtype: Dtype) -> bool:
    is_finite = dtype == "int" or max(code, -code) <= LARGEST[dtype]
    return is_finite and Axis((), dtype).floor(code) == code


def _takes(feature: Numeric, code: Number) -> bool:
    """Whether a number is within a feature's range, or one that may be widened to hold it."""
    stand_ins = feature.special[: len(feature.unlisted)]
    if code in stand_ins or not _is_of(code, feature.wider or feature.dtype):
        return False
    is_open = feature.inferred and feature.clipped(code) == code
    return code in feature.special or feature.low <= code <= feature.high or is_open


def _categories(*pair: Feature) -> Shared | None:
    """A value for each category of either list, for an unseen one, and for each way to be blank."""
    lists = [f for f in pair if isinstance(f, Categorical) and not f.wider]
    stand_ins = [{None, f.unseen, *f.blanks.values()} for f in lists]
    listed = [v for f, own in zip(lists, stand_ins, strict=True) for v in f.values if v not in own]
    unlisted = {value for f in lists for value in f.unlisted}
    readings: dict[Value, Reading] = {}
    left = ["other numbers"] * (len(lists) == 1)
    for value in dict.fromkeys(listed):
        own = [found for f in pair for found in _read(f, value, is_code=value in unlisted)]
        if len(own) == 2:
            readings[value] = tuple(own)
        else:
            left.append(shown(value))
    unseen, new = None, tuple(f.unseen for f in lists if f.unseen is not None)
    if len(new) == 2:
        spares = (f"<unseen {n}>" if isinstance(new[0], str) else n for n in count())
        unseen = next(value for value in chain(new, spares) if value not in listed)
        readings[unseen] = new
    left += ["unseen categories"] * (len(new) == 1)
    blanks: dict[str, Value] = {}
    for kind in ("NaN", "None", "NA"):
        both = tuple(found for f in pair for found in _blank(f, kind))
        if both == (None, None):
            readings[None] = both
        elif len(both) == 2:
            blanks[kind] = unseen if both == new else f"<{kind}>"
            readings[blanks[kind]] = both
        elif both:
            left.append("missing")
    if not readings:
        return None
    special = [v for v in readings if any(v in f.special for f in pair)]
    odd = [v for v in readings if v in special or v not in listed]
    absent = [
        v
        for v in odd
        if all(_is_absent(f, v, own) for f, own in zip(pair, readings[v], strict=True))
    ]
    marks = {"special": special, "absent": absent * (len(absent) < len(readings)), "blanks": blanks}
    marks |= {"unlisted": [value for value in readings if value in unlisted]}
    is_bit = len(readings) == 2 and not odd and any(isinstance(f, Binary) for f in pair)
    options: Any = marks | {"unseen": unseen}
    name = pair[0].name
    common = Binary(name, list(readings)) if is_bit else Categorical(name, readings, **options)
    return Shared(common, list(dict.fromkeys(left)), list(readings.values()))


def _read(feature: Feature, value: Value, *, is_code: bool) -> list[Any]:
    """Which of a feature's values a category is, if it takes it."""
    number = as_number(feature)
    try:
        if number:
            own = None if isinstance(value, str) else number.read(value)
            return [own] if own is not None and _takes(number, own) else []
        own = feature.read(value)
    except InputError:
        return []
    listing: Any = feature
    return [own] if own in listing else [listing.unseen] * (not is_code)


def _blank(feature: Feature, kind: str) -> list[Value]:
    if isinstance(feature, Numeric):
        return [None] * feature.missing
    return [feature.blanks[kind]] if kind in feature.blanks else [None] * (None in feature)


def _is_absent(feature: Feature, value: Value, own: Any) -> bool:
    """Whether the model's data did not hold a value, which is `own` to the model."""
    unseen = None if isinstance(feature, Numeric) else feature.unseen
    return own in feature.absent or (unseen is not None and own == unseen != value)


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
    model = restated(model, model.scope.with_features(wider))
    first, rows = model.layers[0], []
    for row in paced(first.weights, len(features)):
        weights = dict(zip(model.names, zip(row, model.features, strict=True), strict=True))
        rows.append([_moved(*weights[n], x) if n in weights else 0 for n, x in recodings.items()])
    layers = [rebuilt(first, rows, first.biases), *model.layers[1:]]
    source = model.source and replace(model.source, columns=(), unsure=(), whole=(), sparse=())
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
