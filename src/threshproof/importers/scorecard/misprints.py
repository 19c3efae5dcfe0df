"""How far a printed edge, or a total of printed points, can be from the real one."""

import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from threshproof.core.axes import Axis
from threshproof.core.numbers import Number, exact, float_above
from threshproof.importers.scorecard.bins import Stretch
from threshproof.importers.scorecard.labels import to_float

_FULL_DIGITS = 16
"""Among floats that are printed in full, some have at least so many digits."""


def stretch_around(edge: float, printed: str) -> Stretch:
    """The floats that the real edge may be: within half a unit of the last `printed` digit."""
    decimals = re.search(r"[.,](\d*)$", printed)
    places = len(decimals[1]) if decimals else 0
    half, axis = Fraction(1, 2 * 10**places), Axis((), "float64")
    middle = round(Fraction(edge), places)
    # In a very large number the digits are finer than the floats, and the edge is what it reads as.
    least, most = float(axis.ceil(middle - half)), float(axis.floor(middle + half))
    return Stretch(min(least, edge), max(most, edge))


class Misprint(NamedTuple):
    """The most that a total of printed points is off, and whether they were cut short."""

    error: Number = 0
    is_rounded: bool = False


def misprint_of(tables: Collection[Sequence[Number]]) -> Misprint:
    """How far a total of these printed points can be from the total of the real ones.

    optbinning's points are whole, or have all a float's digits, until someone rounds them.
    Zeros at the end may have been dropped, so the longest of them show how many digits were kept,
    whether that was a number of decimals or of significant digits.
    """
    if all(points.denominator == 1 for table in tables for points in table):
        return Misprint()
    shown = {p: Decimal(repr(to_float(p))).normalize() for table in tables for p in table}
    digits = max(len(number.as_tuple().digits) for number in shown.values())
    finest = min(int(number.as_tuple().exponent) for number in shown.values())

    def error(points: Number) -> Number:
        place = max(finest, shown[points].adjusted() + 1 - digits)
        return Fraction(10) ** place / 2 + exact(math.ulp(points))

    total = sum(max(map(error, table)) for table in tables)
    return Misprint(exact(float_above(total)), digits < _FULL_DIGITS)
