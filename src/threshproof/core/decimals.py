"""Floats as a person writes them: the shortest decimal that reads back as the same value."""

import math
import struct
from decimal import Decimal
from fractions import Fraction

from threshproof.core.axes import LARGEST, Axis, Dtype
from threshproof.core.numbers import Number

_SINGLE = Axis((), "float32")
_ROUND_DIGITS = {"float32": 4, "float64": 12}
"""So few that a float's neighbour is seldom that short by chance."""


class Float32(float):
    """A float32's exact value. Only `str` differs: "0.1", where `repr` and JSON are exact."""

    __slots__ = ()

    def __str__(self) -> str:
        for digits in range(6 if abs(self) > 1e-37 else 1, 10):  # six show any shorter one too
            text = f"{self:.{digits}g}"
            # A reader may round it by way of a float64, or at once.
            if _single(float(text)) == self and _SINGLE.nearest(Fraction(text)) == self:
                return repr(float(text))
        return repr(self)


def _single(value: float) -> Float32:
    largest = LARGEST["float32"]
    return Float32(*struct.unpack("f", struct.pack("f", max(-largest, min(value, largest)))))


def typed(code: Number, dtype: Dtype) -> int | float:
    """A number of some type as a value that remembers the type."""
    return int(code) if dtype == "int" else Float32(code) if dtype == "float32" else float(code)


def _dtype(value: float) -> Dtype:
    return "float32" if isinstance(value, Float32) else "float64"


def _next(value: float, *, up: bool) -> float:
    if isinstance(value, Float32):
        return Float32((_SINGLE.above if up else _SINGLE.below)(Fraction(value)))
    return math.nextafter(value, math.inf if up else -math.inf)


def is_endless(value: float) -> bool:
    """Whether a float is the last of its type, give or take a few that stand for special values."""
    return abs(value) > 0.99999 * LARGEST[_dtype(value)]


def decimal(value: float) -> str:
    """Such as "3", "0.00001" or "1e+20"."""
    text = str(value).removesuffix(".0")
    return f"{Decimal(text):f}" if text.endswith(("e-05", "e-06")) else text


def spoken(value: float) -> str:
    """The same, but "just below 6.5" for the float that is next to a round number."""
    dtype = _dtype(value)
    edge = 0.0 if abs(value) < 2e-45 else float(f"{value:.{_ROUND_DIGITS[dtype]}g}")
    edge = _single(edge) if dtype == "float32" else edge
    is_near = edge != value and (not edge or math.isclose(edge, value, rel_tol=2**-22))
    if is_near and _next(value, up=edge > value) == edge:
        return f"just {'below' if edge > value else 'above'} {decimal(edge)}"
    return decimal(value)


def _end(value: float | None, *, is_low: bool) -> tuple[str, bool] | None:
    """A range's end, or the next float outside it if that is shorter; and whether it is outside."""
    if not isinstance(value, float):
        return None if value is None else (str(value), False)
    if is_endless(value):
        return None if (value < 0) == is_low else (decimal(value), False)
    own, other = decimal(value), decimal(_next(value, up=not is_low))
    return (other, True) if len(other) < len(own) else (own, False)


def between(low: float | None, high: float | None) -> str:
    """All the numbers of a type from `low` to `high`, such as "from 10.5 to below 19.5"."""
    if low is not None and low == high:
        return spoken(low) if isinstance(low, float) else str(low)
    first, last = _end(low, is_low=True), _end(high, is_low=False)
    if first and last:
        return f"from {'above ' * first[1]}{first[0]} to {'below ' * last[1]}{last[0]}"
    if first:
        return f"above {first[0]}" if first[1] else f"{first[0]} or more"
    if last:
        return f"below {last[0]}" if last[1] else f"{last[0]} or less"
    return "any number"


def place_of(size: Number, digits: int) -> Number:
    """The power of ten of the last of so many leading digits."""
    power = (
        math.floor(math.log10(size.numerator) - math.log10(size.denominator) + 1e-9) + 1 - digits
    )
    return int(10**power) if power >= 0 else Fraction(1, 10**-power)


def at_place(number: Number, place: Number) -> Number:
    """The nearest decimal whose last digit is at `place`, a power of ten."""
    return round(Fraction(number, place)) * place


def as_written(number: Number, dtype: Dtype) -> Number:
    """The shortest decimal that reads as a float. Any other number is itself."""
    is_float = max(number, -number) <= LARGEST[dtype] and typed(number, dtype) == number
    return Fraction(str(typed(number, dtype))) if is_float else number


def next_short(axis: Axis, code: Number, direction: int, place: Number) -> Number:
    """The first float from `code`, going up (1) or down (-1), whose last digit is at `place`."""
    decimal = at_place(code, place)
    if (axis.nearest(decimal) - code) * direction < 0:
        decimal += direction * place
    return axis.nearest(decimal)
