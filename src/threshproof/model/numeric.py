"""A feature that is a number. features.py explains what all features share."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

from threshproof.core.axes import LARGEST, Axis, Dtype
from threshproof.core.decimals import between, decimal, typed
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import TRUTH_TEXT, Value, is_blank, plain, squeezed
from threshproof.core.numbers import Number, Numberlike, exact
from threshproof.model.special import HasSpecialValues

Floats: TypeAlias = Literal["float32", "float64"]

ENDLESS = 10**308
"""A range that passes this has all the floats on that side."""


@dataclass(frozen=True, init=False)
class Numeric(HasSpecialValues):
    """A feature that holds a number of type `dtype` from `low` to `high`. That is also its code.

    Each of `bins` is the first value of a bin after the lowest. With `missing` the value may be
    left out, which has a code of its own below all others. `special` codes may lie outside the
    range. If the range and type are `inferred` from data, a condition widens them as a row does.
    `wider` says that the weights and bins of a whole number hold for all floats of that type.
    The source takes no ordinary number beyond the two `limits`, of which either may be None.
    """

    name: str
    low: Number
    high: Number
    dtype: Dtype
    bins: tuple[Number, ...]
    missing: bool
    special: tuple[Number, ...]
    absent: tuple[Number | None, ...]
    inferred: bool
    wider: Floats | None
    limits: tuple[Number | None, ...]
    unlisted: tuple[str, ...]
    """The names of the lowest special codes."""
    aliases: Mapping[str, Value] = field(hash=False)

    def __init__(
        self,
        name: str,
        low: Numberlike | Number,
        high: Numberlike | Number,
        dtype: Dtype = "float64",
        bins: Iterable[Numberlike | Number] = (),
        missing: bool = False,
        *,
        special: Iterable[Numberlike | Number] = (),
        absent: Iterable[Numberlike | Number | None] = (),
        inferred: bool = False,
        wider: Floats | None = None,
        limits: Iterable[Numberlike | Number | None] = (),
        unlisted: Iterable[str] = (),
        aliases: Mapping[str, Value] | None = None,
    ) -> None:
        with located(f"feature {quoted(name)}"):
            if dtype not in ("int", *LARGEST):
                raise InputError(f"dtype is int, float32 or float64, not {quoted(dtype)}")
            if wider is not None and (wider not in LARGEST or dtype != "int"):
                raise InputError("wider is float32 or float64, for a feature of whole numbers")
            ends = _typed(low, dtype), _typed(high, dtype)
            starts = tuple(_typed(start, wider or dtype) for start in bins)
            if ends[0] > ends[1]:
                raise InputError(f"its range from {low} to {high} is empty")
            if starts and any(a >= b for a, b in pairwise(starts)):
                raise InputError("its bins do not start in rising order")
            unmet = {None if plain(value) is None else _typed(value, dtype) for value in absent}
            vars(self).update(
                name=name,
                low=ends[0],
                high=ends[1],
                dtype=dtype,
                bins=starts,
                missing=bool(missing),
                special=tuple(sorted({_typed(code, dtype) for code in special})),
                absent=tuple(sorted(unmet, key=lambda code: (code is not None, code))),
                inferred=bool(inferred),
                wider=wider,
                limits=tuple(end if end is None else _typed(end, wider or dtype) for end in limits),
                unlisted=tuple(unlisted),
                aliases=dict(aliases or {}),
            )
            if len(self.limits) not in (0, 2):
                raise InputError("its limits are a least and a greatest number")
            if self.unlisted[len(self.special) :] or {*map(type, self.unlisted)} - {str}:
                raise InputError("unlisted must have a name for each of its lowest special codes")
            for end in ends if self.limits else ():
                self._check_limits(end)
            self._check_absent()

    def _spellings(self) -> Mapping[str, Any]:
        return {**dict(zip(self.unlisted, self.special, strict=False)), **self.aliases}

    def clipped(self, number: Number) -> Number:
        """The nearest number within the limits."""
        least, most = self.limits or (None, None)
        number = number if least is None else max(number, least)
        return number if most is None else min(number, most)

    def _check_limits(self, number: Number) -> None:
        if self.clipped(number) != number and number not in self.special:
            side = "below the lowest" if number < self.clipped(number) else "above the highest"
            raise InputError(f"{decimal(float(number))} is {side} bin, so it has no points")

    @property
    def _least(self) -> Number:
        return min((self.low, *self.bins[:1], *self.special[:1]))

    @cached_property
    def missing_code(self) -> Number:
        """The code of a missing value: below the range, every special code and every bin."""
        return Axis((), self.dtype).floor(math.floor(self._least) - 1)

    @cached_property
    def size(self) -> Number:
        """The largest magnitude in the range, or 1 if that is more. Rounding grows with it."""
        return max(1, -self.low, self.high)

    @cached_property
    def axis(self) -> Axis:  # type: ignore[override]  # it is never assigned
        apart = ((code, code) for code in self.special_codes if not self.low <= code <= self.high)
        return Axis(tuple(sorted([*apart, (self.low, self.high)])), self.dtype)

    @property
    def cuts(self) -> tuple[Number, ...]:
        """The codes at which a table of scores moves to its next entry. Missing comes first."""
        return (self._least, *self.bins) if self.missing else self.bins

    @property
    def special_codes(self) -> tuple[Number, ...]:
        return (self.missing_code, *self.special) if self.missing else self.special

    @property
    def options(self) -> dict[str, Any]:
        """The constructor's keywords that do not have their defaults."""
        return {f.name: value for f in fields(self)[6:] if (value := getattr(self, f.name))}

    def read(self, cell: Any, *, is_text: bool = False) -> Number | None:
        """A cell as the source holds it, in or out of the range and type, or None if missing."""
        value = plain(cell)
        is_label = isinstance(value, str) or type(value).__name__ == "Interval"  # as pd.cut gives
        if is_label and (self.aliases or self.unlisted):
            value = self.by_spelling.get(squeezed(str(value)), value)
        if is_blank(value):
            if not self.missing:
                raise InputError("the value is missing, and the model has no rule for that")
            return None
        if isinstance(value, str):
            value = TRUTH_TEXT.get(value.strip().casefold(), value)
        is_wider = self.wider and not isinstance(exact(value), int)
        number = _typed(value, self.wider if self.wider and is_wider else self.dtype)
        if self.limits:
            self._check_limits(number)
        return number

    def has(self, number: Number) -> bool:
        is_typed = self.dtype != "int" or isinstance(number, int)
        return (is_typed and self.low <= number <= self.high) or number in self.special

    def code(self, value: Any) -> Number:
        number = self.read(value)
        if number is None:
            return self.missing_code
        if not self.has(number):
            _typed(number, self.dtype)
            ends = (typed(end, self.dtype) for end in (self.low, self.high))
            raise InputError(f"{quoted(value)} is outside the range, which is {between(*ends)}")
        return number

    def value(self, code: Number) -> Value:
        if self.missing and code == self.missing_code:
            return None
        if self.unlisted and code in self.special[: len(self.unlisted)]:
            return self.unlisted[self.special.index(code)]
        return typed(code, self.dtype)

    cell = value

    @property
    def examples(self) -> list[Value]:
        """A value for each entry of a table of scores, in or out of the range and type."""
        dtype = self.wider or self.dtype
        starts = [Axis((), dtype).below(self.bins[0]), *self.bins] if self.bins else [self.low]
        kind = int if dtype == "int" else float
        return [*([None] if self.missing else []), *map(kind, starts)]


def _typed(value: Any, dtype: Dtype) -> Number:
    """A float column holds the nearest float, as the deployed model would see it."""
    number = exact(value)
    if dtype == "int":
        if not isinstance(number, int):
            raise InputError(f"{quoted(value)} is not a whole number")
        return number
    top, bottom = number.numerator, number.denominator
    if dtype == "float64" and isinstance(value, float):
        return number
    if abs(top) < 2 ** (24 if dtype == "float32" else 53) and 2**126 % bottom == 0:
        return number  # it is such a float already
    if max(number, -number) > LARGEST[dtype]:
        raise InputError(f"{quoted(value)} is too large for {dtype}")
    return Axis((), dtype).nearest(number)


def renamed(feature: Numeric, name: str) -> Numeric:
    """A copy under another name. It shares the other's axis, which is costly to work out."""
    copy = object.__new__(Numeric)
    vars(copy).update(vars(feature), name=name, axis=feature.axis)
    return copy
