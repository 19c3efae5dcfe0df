"""Intervals as a card's labels write them, such as "[3, 5.5)"."""

import math
import re
import sys
from functools import lru_cache
from typing import NamedTuple

BRACKETS = re.compile(r"([\[(\]])(.+)([\])\[])")
MOST = sys.float_info.max

_HALF_LINE = re.compile(r"([<>]=?|[\u2264\u2265])\s*(.+)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Interval(NamedTuple):
    """The floats from `first` to `last`, both included.

    An end is the float nearest to its decimal, as a cell is, so a cell that is written as the end
    is written falls on the side that the bracket says.
    """

    first: float
    last: float

    @staticmethod
    def of(opening: str, low: float, high: float, closing: str) -> "Interval":
        first = low if opening == "[" else math.nextafter(low, math.inf)
        last = high if closing == "]" else math.nextafter(high, -math.inf)
        return Interval(max(first, -MOST), min(last, MOST))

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
def as_interval(label: object) -> Interval | None:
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
        return Interval.of(match[1], low, high, match[3])
    return None
