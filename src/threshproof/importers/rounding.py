"""What floating-point arithmetic can lose. Every importer bounds its source's error with these.

The formulas take exact numbers or numpy's floats alike. An additive model has a few sums, which are
bounded exactly. A network has millions, which onnx_graph/bounds.py bounds in arrays.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from threshproof.core.errors import InputError
from threshproof.core.numbers import Number, exact, float_above

if TYPE_CHECKING:
    from threshproof.model.matrices import Array


class FloatType(NamedTuple):
    """The limits of a floating-point type. Each is a power of two."""

    unit: float
    """The unit roundoff: one operation is off by at most this share of its result."""
    tiny: float
    """The least normal number."""
    huge: float
    """A size that is safely finite."""


FLOAT_TYPES = {
    "float16": FloatType(2.0**-11, 2.0**-14, 2.0**15),
    "float32": FloatType(2.0**-24, 2.0**-126, 2.0**127),
    "float64": FloatType(2.0**-53, 2.0**-1022, 2.0**1023),
}


def unit_roundoff(dtype: str) -> Fraction:
    return Fraction(FLOAT_TYPES[dtype].unit)


def sum_error(size: Any, roundings: Any, longest: Any, unit: Any, tiny: Any, extra: Any = 0) -> Any:
    """The classic n u / (1 - n u) of `size`, the total of the terms' magnitudes, plus underflow.

    It holds in any order of addition. A term is rounded `roundings` times, and none more than
    `longest`, which must be below 1 / (2 u). Each rounding is charged an `extra` share.
    """
    return size * (roundings * (unit + extra) / (1 - longest * unit)) + longest * tiny


def error_bound(size: Number, roundings: int, dtype: str) -> Number:
    """`sum_error` in exact arithmetic, rounded up to a short number."""
    unit, tiny, huge = map(Fraction, FLOAT_TYPES[dtype])
    if roundings * unit >= Fraction(1, 2) or size >= huge:
        raise InputError("its sums are too long or too large for its floating-point type")
    bound = float_above(sum_error(size, roundings, roundings, unit, tiny))
    share, twos = math.frexp(bound)
    return exact(math.ldexp(math.ceil(share * 256) / 256, twos))


def grain(values: Iterable[Number]) -> Fraction | None:
    """The largest power of two that divides all the values; None if one is not a float."""
    tops, bottom = 0, 1
    for value in values:
        if value.denominator & (value.denominator - 1):
            return None
        if value.denominator > bottom:
            tops, bottom = tops * (value.denominator // bottom), value.denominator
        tops |= abs(value.numerator) * (bottom // value.denominator)
    return Fraction(tops & -tops or 2**64, bottom)


def grains(values: "Array") -> "Array":
    """For each float, the largest power of two that divides it. For 0 that is infinite."""
    import numpy as np  # a printed scorecard is imported without it

    shares, powers = np.frexp(values)
    digits = np.ldexp(shares, 53).astype(np.int64)
    return np.where(digits, np.ldexp((digits & -digits).astype(float), powers - 53), np.inf)


def is_exact(size: Number | float, step: Fraction | float | None, dtype: str) -> bool:
    """Whether multiples of `step` up to `size` are all floats, so that adding them never rounds."""
    unit, tiny, _ = FLOAT_TYPES[dtype]
    return step is not None and step >= tiny and size <= step * int(1 / unit)
