"""How far along a feature's range something stays true."""

import math
from collections.abc import Callable
from fractions import Fraction

from threshproof.model.features import Feature, Numeric
from threshproof.model.numbers import Number

_FLOAT_DIGITS = 5


def width(feature: Feature) -> Number:
    return feature.high - feature.low if isinstance(feature, Numeric) else len(feature.values) - 1


def last_good(
    feature: Feature, good: Number, far: Number, holds: Callable[[Number], bool]
) -> Number:
    """The code nearest `far` up to which `holds` stays true, going from `good`.

    For floats it is a bin's edge, or a round decimal about 1e-5 of the range from the true end.
    """
    if good == far or holds(far):
        return far
    axis, step = feature.axis, Fraction(1)
    if axis.dtype != "int":
        half = Fraction(width(feature), 2)
        digits = math.floor(math.log10(half.numerator) - math.log10(half.denominator) + 1e-9)
        step = Fraction(10) ** (digits + 1 - _FLOAT_DIGITS)
    edges = [edge for cut in feature.cuts for edge in (cut, axis.below(cut))] if step != 1 else []
    while True:
        middle = axis.nearest(round(Fraction(good + far, 2) / step) * step)
        inside = [code for code in (middle, *edges) if min(good, far) < code < max(good, far)]
        if not inside:
            return good
        good, far = (inside[0], far) if holds(inside[0]) else (good, inside[0])
