"""Intervals as a card's labels write them, such as "[3, 5.5)"."""

import math
import re
import sys
from functools import lru_cache
from typing import NamedTuple

BRACKETS = re.compile(r"([\[(\]])(.+)([\])\[])")
MOST = sys.float_info.max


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


@lru_cache(maxsize=1024)
def as_interval(label: object) -> Interval | None:
    """The interval that a label is, if it has plain numbers with a comma between them."""
    if isinstance(label, str) and (match := BRACKETS.fullmatch(label)):
        try:
            low, high = map(float, match[2].split(","))
        except ValueError:
            return None
        return Interval.of(match[1], low, high, match[3])
    return None
