"""The values of a feature that two models both accept, as one feature."""

from collections.abc import Sequence
from itertools import chain, count
from typing import Any, NamedTuple

from threshproof.model.axes import LARGEST, Axis, Dtype
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import ENDLESS, Binary, Categorical, Feature, Numeric
from threshproof.model.labels import Value
from threshproof.model.numbers import Number
from threshproof.results.wording import shown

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
