"""How far a card's real edges and totals can be from those that we hold."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from threshproof.formats.rounding import FLOAT64, error_bound, grain, is_exact
from threshproof.formats.scorecard.bins import Stretch
from threshproof.formats.scorecard.labels import to_float
from threshproof.model.axes import Axis
from threshproof.model.numbers import Number, exact, float_above

_FULL_DIGITS = 16
"""Among floats that are printed in full, some have at least so many digits."""


def stretch_around(edge: float, printed: str) -> Stretch:
    """The real edge is a float within half a unit of the last digit that is `printed`."""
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
    """optbinning's points are whole, or have all a float's digits, until someone rounds them.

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


def rounding_of(tables: Iterable[Sequence[Number]], base: Number, cutoff: Number) -> Number:
    """How far `score(row) - cutoff` can be from the exact one: a float sum, and a float cut-off."""
    tables = [*tables, [base]]
    size = sum(max(max(table), -min(table)) for table in tables)
    step = grain(points for table in tables for points in table)
    error = 0 if is_exact(size, step, FLOAT64) else error_bound(size, len(tables), FLOAT64)
    return error + exact(float_above(abs(cutoff - Fraction(float(cutoff)))))
