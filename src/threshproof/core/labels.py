"""Users' values and labels, a card's intervals among them, and how a table may spell them."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

from threshproof.core.errors import InputError, listed, quoted
from threshproof.core.numbers import Figure, exact

Value: TypeAlias = str | int | float | bool | None
"""A feature's value or a class label. None is the missing value."""

MISSING_TEXT = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "none", "null"})
TRUTH_TEXT = {"true": 1, "false": 0}


def plain(value: Any) -> Any:
    """`value` as a built-in object: numpy scalars unwrapped, NaN and pandas' NA as None."""
    if hasattr(value, "dtype") and getattr(value, "ndim", None) == 0:
        value = value.item()
    if (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType":
        return None
    return value


def is_blank(value: Any) -> bool:
    """Whether a plain value is missing, or is text that a table writes for that."""
    return value is None or (isinstance(value, str) and value.strip().casefold() in MISSING_TEXT)


def loose(text: str) -> str:
    """Text without its letter case, its spacing, or its choice among equivalent characters."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def squeezed(text: str) -> str:
    """The loose form of text, with no spaces at all."""
    return loose(text).replace(" ", "")


class Labels:
    """Distinct values that can be looked up however a table spells them."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values: tuple[Value, ...] = tuple(map(plain, values))
        for value in self.values:
            if not isinstance(value, Value) or value in (math.inf, -math.inf):
                raise InputError(
                    f"{quoted(value)} is not text, a finite number or a truth value; "
                    "make it text, as astype(str) does"
                )
        self._places = {value: place for place, value in enumerate(self.values)}
        if len(self._places) < len(self.values):
            raise InputError(f"a value appears twice among {listed(self.values)}")

    def __contains__(self, value: Value) -> bool:
        return value in self._places and self.values[self._places[value]] == value

    def find(self, value: Any) -> int:
        """The position of `value`. An exact match wins; then spelling and case are forgiven."""
        value = plain(value)
        with suppress(KeyError, TypeError):
            return self._places[value]
        places = self._spellings.get(_spelling(value), [])
        if not places and is_blank(value):
            places = self._spellings.get("", [])
        if len(places) == 1:
            if type(value) is str and len(self._places) < 1000 + 2 * len(self.values):
                self._places[value] = places[0]  # a table repeats its spellings
            return places[0]
        if places:
            raise InputError(f"{quoted(value)} could be {listed(self.values[p] for p in places)}")
        shown = "a missing value" if _spelling(value) == "" else quoted(value)
        raise InputError(f"{shown} is not one of {listed(self.values)}")

    @cached_property
    def _spellings(self) -> dict[object, list[int]]:
        spellings: dict[object, list[int]] = {}
        for place, value in enumerate(self.values):
            spellings.setdefault(_spelling(value), []).append(place)
        return spellings


def _spelling(value: object) -> object:
    text = "" if value is None else loose(str(value))
    number = value if isinstance(value, Figure) else text
    with suppress(InputError):
        return TRUTH_TEXT[text] if text in TRUTH_TEXT else exact(number)
    return text


BRACKETS = re.compile(r"([\[(\]])(.+)([\])\[])")
MOST = sys.float_info.max

_HALF_LINE = re.compile(r"([<>]=?|[\u2264\u2265])\s*(.+)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class IntervalLabel(NamedTuple):
    """The floats from `first` to `last`, both included.

    An end is the float nearest to its decimal, as a cell is, so a cell that is written as the end
    is written falls on the side that the bracket says.
    """

    first: float
    last: float

    @staticmethod
    def of(opening: str, low: float, high: float, closing: str) -> "IntervalLabel":
        first = low if opening == "[" else math.nextafter(low, math.inf)
        last = high if closing == "]" else math.nextafter(high, -math.inf)
        return IntervalLabel(max(first, -MOST), min(last, MOST))

    def has(self, number: float) -> bool:
        return self.first <= number <= self.last

    def __str__(self) -> str:
        below, above = math.nextafter(self.first, -math.inf), math.nextafter(self.last, math.inf)
        low = min(f"[{self.first}", f"({below}", key=len)
        return f"{low}, {min(f'{self.last}]', f'{above})', key=len)}"


def half_line(label: str) -> tuple[str, str, str, str] | None:
    """A label such as "< 3" as a bracket, two ends and a bracket."""
    if not (match := _HALF_LINE.fullmatch(label)):
        return None
    sign, end = match.groups()
    if sign[0] in "<\u2264":
        return "(", "-inf", end, ")" if sign == "<" else "]"
    return "(" if sign == ">" else "[", end, "inf", ")"


@lru_cache(maxsize=1024)
def as_interval(label: object) -> IntervalLabel | None:
    """The interval that a label is, if its ends are plain numbers: "[3, 5)" or "< 3".

    In "< 1.500" nothing says that the point is a decimal one, so it is none.
    """
    if isinstance(label, str) and (half := half_line(label)):
        is_plain = not any(map(_THOUSANDS.fullmatch, half))
        return as_interval("{}{},{}{}".format(*half)) if is_plain else None
    if isinstance(label, str) and (match := BRACKETS.fullmatch(label)):
        try:
            low, high = map(float, match[2].split(","))
        except ValueError:
            return None
        return IntervalLabel.of(match[1], low, high, match[3])
    return None
