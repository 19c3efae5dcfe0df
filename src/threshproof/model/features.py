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
from functools import lru_cache
from typing import Any, TypeAlias

from threshproof.core.axes import BIT, LARGEST, Axis
from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.labels import (
    TRUTH_TEXT,
    Labels,
    Value,
    as_interval,
    is_blank,
    loose,
    plain,
    squeezed,
)
from threshproof.core.numbers import Number, Numberlike, exact
from threshproof.model.numeric import ENDLESS, Floats, Numeric
from threshproof.model.special import HasSpecialValues

__all__ = [
    "ENDLESS",
    "Binary",
    "Categorical",
    "Feature",
    "Floats",
    "Numeric",
    "unnamed",
]

_ZERO_ONE = Labels((0, 1))
_BLANKS = ("None", "NaN", "NA")


class Categorical(HasSpecialValues):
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
            self._check_absent()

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
            return self.by_spelling.get(squeezed(str(value)), value)
        is_number = isinstance(value, float | bool)  # 1.0 and True are spelt as 1 is
        return self.aliases.get(
            repr(value + 0.0).removesuffix(".0") if is_number else str(value), value
        )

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


Feature: TypeAlias = Categorical | Numeric


@lru_cache(maxsize=8)
def unnamed(count: int) -> tuple[Binary, ...]:
    """Binary features x0, x1, ..."""
    return tuple(Binary(f"x{index}") for index in range(count))
