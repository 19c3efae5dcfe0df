"""Named features, and the translation between users' values and the engines' codes.

A *special* value is one that is allowed but is no amount or choice: the missing value, the stand-in
for unseen categories, or a code such as -999. Proofs cover them, recourse never proposes them, and
they have no place in a feature's order. Those that are `absent` from the data weigh nothing.
`unlisted` names special values that stand for codes which the source has and did not list, so an
answer assumes that no other value is such a code.

`aliases` gives the value that some text stands for in a row, such as the name of a card's bin.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Literal, TypeAlias

from threshproof.model.axes import BIT, LARGEST, Axis, Domain, Dtype
from threshproof.model.decimals import between, decimal, typed
from threshproof.model.errors import InputError, listed, located, no_such, quoted
from threshproof.model.intervals import as_interval
from threshproof.model.labels import TRUTH_TEXT, Labels, Value, is_blank, loose, plain, squeezed
from threshproof.model.numbers import Number, Numberlike, exact

Floats: TypeAlias = Literal["float32", "float64"]

ENDLESS = 10**308
"""A range that passes this has all the floats on that side."""

_ZERO_ONE = Labels((0, 1))
_BLANKS = ("None", "NaN", "NA")


class Categorical:
    """A feature that takes exactly one of `values`. Its code is the value's position.

    `unseen` is the value that stands for all those that are not listed. `blanks` gives the values
    that the cells "None", "NaN" and "NA" are to an imported model, where that is not "missing".
    """

    special: tuple[Value, ...] = ()
    absent: tuple[Value, ...] = ()
    unseen: Value = None
    blanks: Mapping[str, Value] = {}
    unlisted: tuple[Value, ...] = ()
    aliases: Mapping[str, Value] = {}
    inferred: bool = False
    wider: Floats | None = None

    def __init__(
        self,
        name: str,
        values: Iterable[Any],
        *,
        special: Iterable[Any] = (),
        absent: Iterable[Any] = (),
        unseen: Any = None,
        blanks: Mapping[str, Any] | None = None,
        unlisted: Iterable[Any] = (),
        aliases: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = name
        with located(f"feature {quoted(name)}"):
            self._labels = Labels(values)
            if not self.values:
                raise InputError("it has no values")
            self.axis = Axis(((0, len(self.values) - 1),))
            self.special, self.absent, self.unlisted = (
                tuple(map(self.value, sorted(set(map(self.code, each)))))
                for each in (special, absent, unlisted)
            )
            self.unseen = None if unseen is None else self.value(self.code(unseen))
            self.blanks = {kind: self.value(self.code(v)) for kind, v in (blanks or {}).items()}
            for kind in self.blanks.keys() - _BLANKS:
                raise no_such("kind of blank", kind, _BLANKS)
            self.aliases = {text: self.value(self.code(v)) for text, v in (aliases or {}).items()}
            _check_absent(self)

    @property
    def values(self) -> tuple[Value, ...]:
        return self._labels.values

    @property
    def cuts(self) -> tuple[Number, ...]:
        """The codes at which a table of scores moves to its next entry."""
        return tuple(range(1, len(self.values)))

    @property
    def examples(self) -> list[Value]:
        """A value for each entry of a table of scores."""
        return list(self.values)

    @property
    def special_codes(self) -> tuple[Number, ...]:
        marked = {None, self.unseen, *self.special, *self.blanks.values()}
        return tuple(code for code, value in enumerate(self.values) if value in marked)

    @property
    def options(self) -> dict[str, Any]:
        """The constructor's keywords that do not have their defaults."""
        keys = ("special", "absent", "unseen", "blanks", "unlisted", "aliases")
        given = {key: getattr(self, key) for key in keys}
        return {key: value for key, value in given.items() if value not in ((), None, {})}

    def __contains__(self, value: Value) -> bool:
        return value in self._labels

    def code(self, value: Any) -> int:
        """The position of a value. An alias will do only for the missing one, which it names."""
        is_alias = self.aliases and isinstance(value, str) and value not in self._labels
        return self._labels.find(None if is_alias and self._meant(value) is None else value)

    def _meant(self, value: Any) -> Any:
        """What a value stands for if it is an alias, or else itself."""
        if self.unseen is None:
            return _by_spelling(self).get(squeezed(str(value)), value)
        return self.aliases.get(str(value), value)

    def value(self, code: Number) -> Value:
        return self._labels.values[int(code)]

    def read(self, cell: Any, *, is_text: bool = False) -> Any:
        """The value that a cell is to the model's source. It may be new to an open list.

        Spelling is forgiven only where the source would reject the cell. Text from a file or a
        command has no type, so it is read as pandas would read it.
        """
        value = plain(cell)
        if value is not None and isinstance(value, Value) and value in self._labels:
            return value
        if self.aliases and value is not None and (meant := self._meant(value)) is not value:
            return meant
        if is_text and isinstance(value, str) and (self.unseen is not None or self.blanks):
            cell = self._from_text(value)
            value = plain(cell)
        if value is None:
            kind = "None" if cell is None else "NA" if type(cell).__name__ == "NAType" else "NaN"
            return self.blanks[kind] if kind in self.blanks else self.value(self.code(None))
        if self.unseen is None:
            try:
                return self.value(self.code(value))
            except InputError:
                if len(found := self._around(value)) != 1:
                    raise
                return found[0]
        is_plain = isinstance(value, Value) and value not in (math.inf, -math.inf)
        return value if is_plain else self.unseen

    def _around(self, cell: Any) -> list[Value]:
        """The values that are intervals, such as "[3, 5)", and hold the number in a cell."""
        with suppress(InputError, OverflowError):
            number = float(exact(cell))
            return [v for v in self.values if (span := as_interval(v)) and span.has(number)]
        return []

    def _from_text(self, text: str) -> Any:
        words = [value for value in self.values if isinstance(value, str)]
        for word in (word for word in words if word.strip() == text.strip()):
            return word
        if is_blank(text):
            return math.nan
        if len(words) + (None in self._labels) < len(self.values):
            with suppress(InputError, OverflowError):
                number = TRUTH_TEXT[loose(text)] if loose(text) in TRUTH_TEXT else exact(text)
                return number if isinstance(number, int) else float(number)
        return text

    def cell(self, code: Number) -> Any:
        """The value as its source must be given it: NaN, say, where None means something else."""
        value = self._labels.values[int(code)]
        if not self.blanks or (value is not None and value == self.unseen):
            return value
        kind = next((kind for kind in _BLANKS if self.blanks.get(kind) == value), None)
        if kind == "NA":
            import pandas as pd

            return pd.NA
        return {"None": None, "NaN": math.nan}[kind] if kind else value

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is type(self)
            and (self.name, self.values, self.options) == (other.name, other.values, other.options)
        )

    def __hash__(self) -> int:
        return hash((self.name, self.values))

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"{type(self).__name__}({self.name!r}, {list(self.values)}{options})"


class Binary(Categorical):
    """A feature that is off or on: 0 or 1 unless `values` names the two states, as in (-1, 1).

    With `wider` it is the 0/1 part of a Numeric feature, and takes weights as that one does.
    """

    bins: tuple[Number, ...] = ()

    def __init__(
        self,
        name: str,
        values: Sequence[Any] | None = None,
        *,
        inferred: bool = False,
        wider: Floats | None = None,
        bins: Iterable[Numberlike | Number] = (),
    ) -> None:
        if values is None:  # the common case shares its parts: a model may have a million
            self.name, self._labels, self.axis = name, _ZERO_ONE, BIT
        else:
            super().__init__(name, values)
            if len(self.values) != 2:
                raise InputError(f"binary feature {quoted(name)} has {len(self.values)} values")
        if inferred or wider or bins != ():
            if wider not in LARGEST or self.values != (0, 1):
                raise InputError(f"feature {quoted(name)} needs a wider type, and the values 0, 1")
            self.inferred, self.wider = bool(inferred), wider
            if bins != ():
                self.bins = Numeric(name, 0, 1, "int", bins, wider=wider).bins

    @property
    def numeric(self) -> "Numeric":
        """The same feature as a number."""
        return Numeric(self.name, 0, 1, "int", self.bins, inferred=self.inferred, wider=self.wider)

    @property
    def cuts(self) -> tuple[Number, ...]:
        return self.bins if self.wider else (1,)

    @property
    def examples(self) -> list[Value]:
        return self.numeric.examples if self.wider else list(self.values)

    @property
    def options(self) -> dict[str, Any]:
        given = {"inferred": self.inferred, "wider": self.wider, "bins": self.bins}
        return {key: value for key, value in given.items() if value}

    def read(self, cell: Any, *, is_text: bool = False) -> Any:
        try:
            return self.value(self.code(cell))
        except InputError:
            if not self.wider:
                raise
        return self.numeric.read(cell)


@dataclass(frozen=True, init=False)
class Numeric:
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
            _check_absent(self)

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
    def axis(self) -> Axis:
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
        if isinstance(value, str) and (self.aliases or self.unlisted):
            value = _by_spelling(self).get(squeezed(value), value)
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


Feature: TypeAlias = Categorical | Numeric


def ordinary(feature: Feature) -> Domain:
    """The codes that are not special."""
    return feature.axis.without(feature.special_codes)


def counted(feature: Feature) -> Domain:
    """The codes that have weight in counts."""
    if not feature.absent:
        return feature.axis.domain
    return feature.axis.without(map(feature.code, feature.absent))


def _by_spelling(feature: Feature) -> dict[str, Any]:
    """A feature's aliases under their forgiven spellings. It is kept with the feature."""
    if "_spelt" not in vars(feature):
        named = zip(map(str, feature.unlisted), feature.special, strict=False)
        pairs = (*(named if isinstance(feature, Numeric) else ()), *feature.aliases.items())
        vars(feature)["_spelt"] = {squeezed(text): value for text, value in pairs}
    spelt: dict[str, Any] = vars(feature)["_spelt"]
    return spelt


def _check_absent(feature: Feature) -> None:
    if not feature.absent:
        return
    if odd := [v for v in feature.absent if feature.code(v) not in feature.special_codes]:
        raise InputError(f"only special values can be absent, not {listed(odd)}")
    if not counted(feature):
        raise InputError("all of its values are absent")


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


@lru_cache(maxsize=8)
def unnamed(count: int) -> tuple[Binary, ...]:
    """Binary features x0, x1, ..."""
    return tuple(Binary(f"x{index}") for index in range(count))
