"""Exact numbers: a float means its binary value, and decimal text means that decimal."""

import math
import numbers
import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn, TypeAlias

from threshproof.core.errors import InputError, quoted

Number: TypeAlias = int | Fraction
Numberlike: TypeAlias = int | float | Fraction | Decimal | str

# Every float64 written out in full fits these, and the integers still convert to text.
MAX_EXPONENT = 1200
MAX_DIGITS = 2500
MAX_BITS = 8192

_DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE]([+-]?\d+))?", re.ASCII)
_RATIO = re.compile(r"[+-]?\d+/0*[1-9]\d*", re.ASCII)


class Figure(str):
    """A cell such as "1.234,5". To a category or an id it is that text; as a number it is `digits`.

    Those are empty if the cell could be either of two numbers.
    """

    digits: str

    @staticmethod
    def of(text: str, digits: str) -> "Figure":
        figure = Figure(text)
        figure.digits = digits
        return figure


def ratio(value: Any) -> tuple[int, int]:
    """The numerator and denominator of `value`, in lowest terms."""
    if isinstance(value, str | Decimal):
        if isinstance(value, Figure):
            value = value.digits or _refuse_ambiguous(value)
        value = _parse(str(value).strip())
    try:
        top, bottom = value.as_integer_ratio()
    except (ValueError, OverflowError):
        raise InputError(f"{value} is not a finite number") from None
    except AttributeError:
        if not isinstance(value, numbers.Integral) and getattr(value, "dtype", None) != "bool":
            raise InputError(f"{quoted(value)} is not a number") from None
        top, bottom = int(value), 1
    if top.bit_length() > MAX_BITS or bottom.bit_length() > MAX_BITS:
        raise InputError(f"a number needs more than {MAX_BITS} bits")
    return top, bottom


def _refuse_ambiguous(text: str) -> NoReturn:
    whole, part = re.sub("[.,]", "", text), re.sub("[.,]", ".", text)
    raise InputError(
        f"{quoted(text)} could be {whole} or {part}, and its table does not settle which; "
        f"write {whole} or {part}0"
    )


def _parse(text: str) -> Decimal | Fraction:
    if len(text) > MAX_DIGITS:
        raise InputError(f"{quoted(text)} has more than {MAX_DIGITS} digits")
    if match := _DECIMAL.fullmatch(text):
        if abs(int(match[1] or 0)) > MAX_EXPONENT:
            raise InputError(f"{quoted(text)} has an exponent beyond ±{MAX_EXPONENT}")
        return Decimal(text)
    if _RATIO.fullmatch(text):
        return Fraction(text)
    if _DECIMAL.fullmatch(text.replace(",", "")):
        raise InputError(f"{quoted(text)} has a comma; write numbers as in 1234.5")
    raise InputError(f"{quoted(text)} is not a finite number")


def exact(value: Any) -> Number:
    """The exact value of an int, float, Decimal, Fraction, numpy scalar or decimal text."""
    top, bottom = ratio(value)
    return top if bottom == 1 else Fraction(top, bottom)


def to_integers(values: Iterable[Any], *, limited: bool = True) -> tuple[list[int], int]:
    """The values times their least common denominator, and that denominator.

    Users' numbers are `limited` in size. Those worked out from them are not.
    """
    ratios = [ratio(value) if limited else value.as_integer_ratio() for value in values]
    scale = 1
    for bottom in {bottom for _, bottom in ratios}:
        scale = math.lcm(scale, bottom)
        if limited and scale.bit_length() > MAX_BITS:
            raise InputError(f"the numbers' common denominator needs more than {MAX_BITS} bits")
    return [top * (scale // bottom) for top, bottom in ratios], scale


def to_text(value: Number) -> str:
    """Text that means exactly `value`: a decimal where a short one exists, otherwise `a/b`."""
    top, bottom = value.numerator, value.denominator
    if bottom == 1:
        return str(Decimal(top))  # str(int) refuses more than 4,300 digits, and counts have more
    twos = (bottom & -bottom).bit_length() - 1
    fives = round(math.log(bottom >> twos, 5))
    places = max(twos, fives)
    if bottom != 5**fives << twos or places > MAX_EXPONENT:
        return f"{top}/{bottom}"
    digits = str(abs(top) * 10**places // bottom).rjust(places + 1, "0")
    return f"{'-' * (top < 0)}{digits[:-places]}.{digits[-places:]}"


def float_below(value: Number) -> float:
    """The largest float that is at most `value`."""
    try:
        nearest = float(value)
    except OverflowError:
        nearest = math.inf if value > 0 else -math.inf
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)


def float_above(value: Number) -> float:
    """The smallest float that is at least `value`."""
    return 0.0 - float_below(-value)
