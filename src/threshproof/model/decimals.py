"""Floats as a person writes them: the shortest decimal that reads back as the same value."""

import struct
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

from threshproof.model.axes import LARGEST, Axis, Dtype
from threshproof.model.numbers import Number

_SINGLE = Axis((), "float32")


class Float32(float):
    """A float32's exact value. Only `str` differs: "0.1", where `repr` and JSON are exact."""

    __slots__ = ()

    def __str__(self) -> str:
        for digits in range(1, 10):
            text = f"{self:.{digits}g}"
            with suppress(OverflowError):  # a reader may round it at once, or by way of a float64
                [rounded] = struct.unpack("f", struct.pack("f", float(text)))
                if rounded == self and _SINGLE.nearest(Fraction(text)) == self:
                    return repr(float(text))
        return repr(self)


def typed(code: Number, dtype: Dtype) -> int | float:
    """A number of some type as a value that remembers the type."""
    return int(code) if dtype == "int" else Float32(code) if dtype == "float32" else float(code)


def decimal(value: float) -> str:
    """Such as "3", "0.00001" or "1e+20"."""
    text = str(value).removesuffix(".0")
    return f"{Decimal(text):f}" if text.endswith(("e-05", "e-06")) else text


def _end(value: float, *, is_low: bool) -> tuple[str, bool] | None:
    """A range's end, or the next float outside it if that is shorter; and whether it is outside.

    None if the value is the last of its type.
    """
    if not isinstance(value, float):
        return str(value), False
    axis = _SINGLE if isinstance(value, Float32) else Axis((), "float64")
    if value == LARGEST[axis.dtype] * (-1 if is_low else 1):
        return None
    outside = (axis.below if is_low else axis.above)(Fraction(value))
    own, other = decimal(value), decimal(typed(outside, axis.dtype))
    return (other, True) if len(other) < len(own) else (own, False)


def between(low: float | None, high: float | None) -> str:
    """All the numbers of a type from `low` to `high`, such as "from 10.5 to below 19.5"."""
    if low is not None and low == high:
        return decimal(low)
    first = None if low is None else _end(low, is_low=True)
    last = None if high is None else _end(high, is_low=False)
    if first and last:
        return f"from {'above ' * first[1]}{first[0]} to {'below ' * last[1]}{last[0]}"
    if first:
        return f"above {first[0]}" if first[1] else f"{first[0]} or more"
    if last:
        return f"below {last[0]}" if last[1] else f"{last[0]} or less"
    return "any number"
