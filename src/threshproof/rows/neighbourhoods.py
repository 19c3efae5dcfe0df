"""The inputs near a row: within `epsilon` in every number, within `flips` changes, or both.

A feature takes every value of its type that is at most epsilon from the row's. If an end lies
between two floats, it also takes the float that the end would be rounded to.
A stated range clips the neighbourhood. An inferred range that it leaves grows by epsilon at both
ends, so that the rows of a table share one wider scope. A special value has no distance to others,
so it stays as it is. So does a category, unless there are flips to spend on it.

A neighbourhood can instead leave some features `free` over the whole scope, and keep the others.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from numbers import Integral
from typing import Any, NamedTuple

from threshproof.core.axes import LARGEST, Axis, Ball, Domain, Dtype, Point, pinned
from threshproof.core.budget import paced
from threshproof.core.caches import Recent, per_object
from threshproof.core.decimals import typed
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number, exact, float_below, to_text
from threshproof.core.wording import joined, shown
from threshproof.model.binding import InBox
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.model import Model
from threshproof.model.rounding import about_box
from threshproof.model.scope import Scope
from threshproof.rows.images import flattened

_MOST_REMEMBERED = 1024
_MOST_REACHES = 2


class Near(NamedTuple):
    """A row's neighbourhood, with the scope that holds it and the row in that scope's codes."""

    scope: Scope
    point: Point
    inputs: InBox

    @property
    def is_alone(self) -> bool:
        """Whether it holds nothing but the row."""
        box, ball, axes = self.inputs.box, self.inputs.ball, self.scope.axes
        domains = (box.get(place, axis.domain) for place, axis in enumerate(axes))
        return bool(ball and not ball.radius) or all(d[0][0] == d[-1][1] for d in domains)


@dataclass(frozen=True)
class Neighbourhood:
    """`epsilon` is one number, or pairs of a name and a number; other numbers then stay put."""

    epsilon: Number | tuple[tuple[str, Number], ...] | None
    flips: int | None = None
    fractional: bool = False
    """Whether inferred whole numbers become floats even if epsilon is whole."""
    free: tuple[str, ...] = ()
    """The only features that change, if there is neither an epsilon nor flips."""

    @staticmethod
    def of(model: Model, epsilon: Any, flips: Any, ignores: Any = None) -> "Neighbourhood":
        """From the user's options."""
        if ignores is not None:
            if epsilon is not None or flips is not None:
                raise InputError("ignores cannot be combined with epsilon or flips")
            places = named_features(model.scope, "ignores", ignores)
            return Neighbourhood(None, free=tuple(model.names[place] for place in places))
        if epsilon is None and flips is None:
            raise InputError("around needs epsilon, flips or both, or else ignores")
        if flips is not None and (not isinstance(flips, Integral) or int(flips) < 0):
            raise InputError(f"flips must be a whole number, 0 or more, not {quoted(flips)}")
        if _is_array(epsilon):
            epsilon = _by_feature(model, epsilon)
        if isinstance(epsilon, Mapping) or hasattr(epsilon, "to_dict"):
            for name in dict(epsilon):
                if not is_amount(model.features[model.scope.index(name)]):
                    raise InputError(f"feature {quoted(name)} is no number, so it has no epsilon")
            epsilon = tuple(
                (n, _distance(f"epsilon of {quoted(n)}", e)) for n, e in epsilon.items()
            )
        elif epsilon is not None:
            epsilon = _distance("epsilon", epsilon)
            if not any(map(is_amount, model.features)):
                raise InputError("epsilon is for numbers, and the model has none; use flips")
        return Neighbourhood(epsilon, None if flips is None else int(flips))

    def around(self, model: Model, scope: Scope, point: Point) -> Near:
        """The neighbourhood of a point. Its scope has the bound on the rounding within it."""
        box: dict[int, Domain] = {}
        if self.free:
            box = pinned(point, range(len(point)))
            for name in self.free:
                del box[scope.index(name)]
            scope, words = (
                about_box(model, scope, box),
                f"the input is the row but for {self._names}",
            )
            return Near(scope, point, InBox(scope, box, None, words))
        if self.epsilon is not None:
            wide, moves, grown = _reaches(model).get((self, scope), lambda: self._reach(scope))
            moved = _recoded(scope, wide, point)
            box = {place: move(moved[place]) for place, move in paced(moves.items())}
            if not all(_fits(scope.axes[f], wide.axes[f], box[f]) for f in grown):
                scope, point = wide, moved
            elif point != moved:  # a missing value has its own code in each
                box |= {f: ((code, code),) for f, code in enumerate(point) if code != moved[f]}
            scope = about_box(model, scope, box)
        ball = None if self.flips is None else Ball(point, self.flips)
        return Near(scope, point, InBox(scope, box, ball, f"the input is {self} of the row"))

    def drawn_in(self, scope: Scope, centre: Point, point: Point) -> Point:
        """A point of the neighbourhood, with each rounded end moved to exactly within epsilon."""
        sizes, usual = self._sizes
        codes = list(point)
        for place, feature in enumerate(scope.features if self.epsilon is not None else ()):
            axis, own = feature.axis, centre[place]
            if axis.dtype != "int" and codes[place] != own:
                size = sizes.get(feature.name, usual)
                low, high = axis.ceil(own - size), axis.floor(own + size)
                if axis.has(inner := min(max(codes[place], low), high)):
                    codes[place] = inner
        return tuple(codes)

    @cached_property
    def _names(self) -> str:
        return joined(map(shown, self.free))

    @property
    def _sizes(self) -> tuple[dict[str, Number], Number]:
        """The epsilons by name, and that of the other numbers."""
        if isinstance(self.epsilon, tuple):
            return dict(self.epsilon), 0
        return {}, self.epsilon or 0

    def _reach(self, scope: Scope) -> "_Reach":
        sizes, usual = self._sizes
        wider = {
            place: _grown(feature, size, self.fractional)
            for place, feature in enumerate(paced(scope.features))
            if feature.inferred and (size := sizes.get(feature.name, usual))
        }
        wide, moves = scope.with_features(wider), dict[int, Callable[[Number], Domain]]()
        # Pixels have one type and few values, so each span is worked out once.
        mover = cache(lambda *kind: lru_cache(_MOST_REMEMBERED)(partial(_moves, *kind)))
        for place, feature in enumerate(paced(wide.features)):
            size = sizes.get(feature.name, usual)
            if isinstance(feature, Numeric):
                moves[place] = mover(feature.axis, size, feature.special_codes, feature.missing)
            elif is_amount(feature):
                moves[place] = mover(feature.axis, int(size >= distance(feature, 0, 1)), (), False)
            elif self.flips is None:
                moves[place] = mover(feature.axis, 0, (), False)
        return _Reach(wide, moves, list(wider))

    def to_json(self) -> dict[str, Any]:
        if self.free:
            return {"ignores": list(self.free)}
        size: Any = self.epsilon
        if size is not None:
            size = {n: _shown(e) for n, e in size} if isinstance(size, tuple) else _shown(size)
        return {k: v for k, v in (("epsilon", size), ("flips", self.flips)) if v is not None}

    def __str__(self) -> str:
        """Such as "within 2 and 3 flips", or "when only sex changes"."""
        if self.free:
            return f"when only {self._names} change{'s' * (len(self.free) == 1)}"
        parts = [] if self.flips is None else [f"{self.flips} flip{'s' * (self.flips != 1)}"]
        if isinstance(self.epsilon, tuple):
            sizes = ", ".join(f"{_text(size)} in {name}" for name, size in self.epsilon)
            parts.insert(0, sizes if 0 < len(self.epsilon) <= 5 else "each feature's epsilon")
        elif self.epsilon is not None:
            parts.insert(0, _text(self.epsilon))
        return f"within {' and '.join(parts)}"


class _Reach(NamedTuple):
    """The scope with the features `grown`, and for each feature where a code can move to."""

    scope: Scope
    moves: dict[int, Callable[[Number], Domain]]
    grown: list[int]


@per_object
def _reaches(model: Model) -> Recent[tuple[Neighbourhood, Scope], _Reach]:
    """Rows that come one by one share the work on their neighbourhoods."""
    return Recent(_MOST_REACHES)


def named_features(scope: Scope, option: str, value: Any) -> list[int]:
    """The features that an option names, in the model's order. Only `ignores` takes several."""
    is_many = option == "ignores" and isinstance(value, Iterable) and not isinstance(value, str)
    names = list(value) if is_many else [value]
    if not names or not all(isinstance(name, str) for name in names):
        several = " or a list of names" * (option == "ignores")
        raise InputError(f"{option} takes a feature's name{several}, not {quoted(value)}")
    return sorted(set(map(scope.index, names)))


def is_amount(feature: Feature) -> bool:
    """Whether a feature's values are numbers. Categories are not, even if numbers name them."""
    if isinstance(feature, Binary):
        return all(type(value) in (int, float) for value in feature.values)
    return isinstance(feature, Numeric)


def distance(feature: Feature, code: Number, other: Number) -> Number:
    """How far apart two codes of an amount are."""
    if isinstance(feature, Binary):
        code, other = exact(feature.value(code)), exact(feature.value(other))
    return code - other if code > other else other - code


def _is_array(epsilon: object) -> bool:
    is_numpy_like = bool(getattr(epsilon, "shape", ())) and not hasattr(epsilon, "to_dict")
    return is_numpy_like or isinstance(epsilon, list | tuple)


def _by_feature(model: Model, epsilon: Any) -> Any:
    """An array of epsilons by name, or as one number if they are all the same."""
    import numpy as np

    array = np.asanyarray(epsilon, None if hasattr(epsilon, "shape") else object)
    size, sizes = len(model.features), None
    with suppress(InputError):  # the message below speaks of epsilon, and not of rows
        sizes = flattened(model, array, size)
    if sizes is None or sizes.shape not in ((size,), (1, size)):
        own = model.source.shape if model.source and model.source.shape else (size,)
        raise InputError(f"epsilon has shape {array.shape}, and the model's input has shape {own}")
    pairs = zip(model.features, sizes.reshape(-1).tolist(), strict=True)
    named = {f.name: e for f, e in pairs if is_amount(f) or e != 0}
    amounts = [_distance(f"epsilon of {quoted(name)}", e) for name, e in paced(named.items())]
    is_uniform = len(set(amounts)) == 1 and all(map(is_amount, model.features))
    return amounts[0] if is_uniform else named


def _distance(name: str, value: Any) -> Number:
    with located(name):
        if (size := exact(value)) < 0:
            raise InputError(f"it must be 0 or more, not {quoted(value)}")
    return size


def _grown(feature: Feature, size: Number, fractional: bool) -> Feature:
    number = feature.numeric if isinstance(feature, Binary) else feature
    assert isinstance(number, Numeric)  # only numbers are inferred
    types: dict[str, Any] = {}
    if number.wider and (fractional or size.denominator > 1):
        types = {"dtype": number.wider, "wider": None}
    axis = Axis((), types.get("dtype", number.dtype))
    low = min(axis.floor(number.low), axis.ceil(number.clipped(-_end(axis, -number.low, size))))
    high = max(axis.ceil(number.high), axis.floor(number.clipped(_end(axis, number.high, size))))
    if not types and (low, high) == (number.low, number.high):
        return feature
    return replace(number, low=low, high=high, **types)


def _end(axis: Axis, code: Number, size: Number) -> Number:
    """The highest code that is within `size` of `code`.

    For floats this covers the sum as a runtime rounds it, and the sum of the printed decimals.
    So 0.8 is within 0.1 of 0.7, although the two floats are a little further apart.
    """
    if axis.dtype == "int":
        return axis.floor(code + size)
    largest = LARGEST[axis.dtype]
    if size >= largest:
        return largest
    start = max(code, _as_printed(code, axis.dtype))
    step = max(size, axis.nearest(size), _as_printed(size, "float64"))
    return min(axis.nearest(start + step), largest)


def _as_printed(number: Number, dtype: Dtype) -> Number:
    if isinstance(number, int) and abs(number) < 2**24:
        return number
    return exact(str(typed(number, dtype)))


def _moves(axis: Axis, size: Number, special: Point, missing: bool, code: Number) -> Domain:
    if not size or code in special:
        return ((code, code),)
    low, high = -_end(axis, -code, size), _end(axis, code, size)
    spans = ((max(low, first), min(high, last)) for first, last in axis.domain[missing:])
    return tuple(span for span in spans if span[0] <= span[1])


def _recoded(scope: Scope, wide: Scope, point: Point) -> Point:
    """The code of a missing value lies below the range, so it moves when that grows."""
    if wide is scope or not scope.has_missing:
        return point
    return tuple(
        new.code(None) if isinstance(old, Numeric) and old.value(code) is None else code
        for old, new, code in zip(scope.features, wide.features, point, strict=True)
    )


def _fits(axis: Axis, wide: Axis, domain: Domain) -> bool:
    """Whether some codes of the wider axis all lie on the narrower one, and mean the same there."""
    return domain[0][0] == domain[-1][1] or (
        axis.dtype == wide.dtype
        and all(any(a <= low and high <= b for a, b in axis.domain) for low, high in domain)
    )


def _shown(size: Number) -> float:
    return size if isinstance(size, int) else float(size)


def _text(size: Number) -> str:
    text = to_text(size)
    if "/" in text and 255 % size.denominator == 0:  # grey levels, as they were written
        return f"{size * 255}/255"
    return repr(float(size)) if len(text) > 17 and float_below(size) == size else text
