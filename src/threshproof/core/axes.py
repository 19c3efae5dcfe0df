"""The engines' view of a feature: a finite, ordered set of numeric codes.

Floats are finite in number too, so every interval is closed and every split makes progress.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from threshproof.core.budget import paced
from threshproof.core.numbers import Number

Dtype: TypeAlias = Literal["int", "float32", "float64"]
Span: TypeAlias = tuple[Number, Number]
"""The codes from the first to the second, both included."""
Domain: TypeAlias = tuple[Span, ...]
"""Disjoint spans in rising order."""
Box: TypeAlias = Mapping[int, Domain]
"""Bounded domains by feature index. A feature that is not listed is free."""
Point: TypeAlias = tuple[Number, ...]
"""One code for each feature."""

LARGEST: dict[str | None, int] = {"float32": 2**128 - 2**104, "float64": 2**1024 - 2**971}
# Significant bits, and the exponent of the smallest positive value.
_FLOATS = {"float32": (24, -149), "float64": (53, -1074)}
_FINITE = 2**1023
_CUT_WORK = 40
"""Finding the float below a cut takes as long as handling so many weights."""


@dataclass(frozen=True, slots=True)
class Axis:
    """The codes that one feature can take: every value of `dtype` within `domain`."""

    domain: Domain
    dtype: Dtype = "int"

    def spacing(self, value: Number) -> Number:
        """The distance between neighbouring values of the type, on the far side of `value`."""
        if self.dtype == "int":
            return 1
        bits, least = _FLOATS[self.dtype]
        top, bottom = abs(value.numerator), value.denominator
        size = top.bit_length() - bottom.bit_length()
        size += top << max(-size, 0) >= bottom << max(size, 0)
        return _power_of_two(max(size - bits, least) if top else least)

    def _is_typed(self, value: Number) -> bool:
        """Whether `value` is one of the type's, which most are, and is quick to see."""
        top, bottom = value.as_integer_ratio()
        if self.dtype == "int":
            return bottom == 1
        bits, least = _FLOATS[self.dtype]
        is_short = top.bit_length() <= bits or (top // (top & -top)).bit_length() <= bits
        return is_short and bottom.bit_count() == 1 and bottom.bit_length() <= 1 - least

    def floor(self, value: Number) -> Number:
        """The largest value of the type that is at most `value`."""
        if self._is_typed(value):
            return _plain(value)
        step = self.spacing(value)
        return _plain(value // step * step)

    def ceil(self, value: Number) -> Number:
        """The smallest value of the type that is at least `value`."""
        return -self.floor(-value)

    def nearest(self, value: Number) -> Number:
        """`value` rounded to the type, ties to even."""
        if self._is_typed(value):
            return _plain(value)
        step = self.spacing(value)
        return _plain(round(Fraction(value) / step) * step)

    def below(self, value: Number) -> Number:
        """The largest value of the type that is less than `value`."""
        if self.dtype == "int":
            return math.ceil(value) - 1
        if not self._is_typed(value):
            return self.floor(value)
        if self.dtype == "float64" and -_FINITE < value < _FINITE:
            return _plain(Fraction(math.nextafter(value, -math.inf)))
        return self.floor(value - Fraction(self.spacing(value), 4))

    def above(self, value: Number) -> Number:
        """The smallest value of the type that is greater than `value`."""
        return -self.below(-value)

    def has(self, code: Number) -> bool:
        if type(code) is int and self.dtype == "int" and len(self.domain) == 1:
            return self.domain[0][0] <= code <= self.domain[0][1]
        return contains(self.domain, code) and self._is_typed(code)

    def cells(self, cuts: Iterable[Number], domain: Domain | None = None) -> Domain:
        """`domain`, or the whole axis, split so that each cut starts a new span."""
        starts = sorted(set(cuts))
        cells = []
        for low, high in self.domain if domain is None else domain:
            inside = starts[bisect_right(starts, low) : bisect_right(starts, high)]
            for cut in paced(inside, _CUT_WORK):
                if cut > low:
                    cells.append((low, self.below(cut)))
                    low = self.ceil(cut)
            cells.append((low, high))
        return tuple(cells)

    def without(self, codes: Iterable[Number]) -> Domain:
        """The domain less some of its codes."""
        gone = set(codes)
        cells = self.cells([*gone, *map(self.above, gone)]) if gone else self.domain
        return tuple(cell for cell in cells if cell[0] not in gone)

    @property
    def size(self) -> int | None:
        """The number of codes, or None for floats, which are not counted."""
        if self.dtype != "int":
            return None
        return sum(int(high - low) + 1 for low, high in self.domain)

    def codes(self) -> Iterator[int]:
        """Every code of an integer axis."""
        for low, high in self.domain:
            yield from range(int(low), int(high) + 1)


BIT = Axis(((0, 1),))


def _plain(value: Number) -> Number:
    return value.numerator if value.denominator == 1 else value


def corners(domain: Domain) -> list[Number]:
    """The ends of the spans. A function that is linear on each span has its extremes among them."""
    return list(dict.fromkeys(end for span in domain for end in span))


def contains(domain: Domain, code: Number) -> bool:
    return any(low <= code <= high for low, high in domain)


def pinned(
    point: Sequence[Number] | Mapping[int, Number], kept: Iterable[int]
) -> dict[int, Domain]:
    """The box in which the features `kept` have their codes in `point`."""
    return {index: ((point[index], point[index]),) for index in kept}


def intersection(first: Domain, second: Domain) -> Domain:
    many = paced(first, len(second)) if len(second) > 1 else first
    spans = ((max(a, c), min(b, d)) for a, b in many for c, d in second)
    return tuple((low, high) for low, high in spans if low <= high)


def overlap(first: Box, second: Box) -> dict[int, Domain]:
    """The box that two share. If they share nothing, one of its domains is empty."""
    both = {f: intersection(first[f], second[f]) for f in first.keys() & second.keys()}
    return {**first, **second, **both}


class Ball(NamedTuple):
    """The points that differ from `centre` in at most `radius` features."""

    centre: Point
    radius: int

    def holds(self, point: Sequence[Number]) -> bool:
        return sum(a != b for a, b in zip(self.centre, point, strict=True)) <= self.radius


def changed(point: Sequence[Number], other: Sequence[Number]) -> list[int]:
    """The features in which two points differ."""
    return [feature for feature, code in enumerate(other) if code != point[feature]]


def moved(point: Point, moves: Mapping[int, Number]) -> Point:
    """A point with some features at other codes."""
    return tuple(map(moves.get, range(len(point)), point))


@cache
def _power_of_two(exponent: int) -> Fraction:
    return Fraction(2) ** exponent
