"""Values, lists and numbers as they read in a sentence."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from math import isfinite
from typing import Any, TypeAlias

from threshproof.core.budget import Limit
from threshproof.core.decimals import decimal, spoken
from threshproof.core.labels import Value, plain

Id: TypeAlias = Any
"""Whatever a user's table holds: text, a number, a date, a tuple. A blank is the empty text."""

_FEW = 10
_PLAIN = (int, str)
_LIMITS = {
    Limit.TIME: "Stopped at the time limit.",
    Limit.MEMORY: "Stopped at the memory limit.",
    Limit.SIZE: "Stopped at the size limit.",
    Limit.INTERRUPT: "Interrupted.",
    Limit.ROUNDING: "The rest depends on how the deployed model rounds.",
    Limit.METHOD: "This engine's method goes no further.",
    Limit.SOLVER: "The external solver gave no answer that can be used.",
}


def shown(value: Any) -> str:
    """A name or value, with any control character spelt out, and a float as short as can be."""
    if isinstance(value, float) and isfinite(value):
        return decimal(value)
    text = "missing" if plain(value) is None else str(value)
    return text if text.isprintable() and text and text == text.strip() else repr(value)


def joined(parts: Iterable[str], word: str = "and") -> str:
    *rest, last = list(parts) or ["nothing"]
    return f"{', '.join(rest)} {word} {last}" if rest else last


def stated(values: Mapping[str, Any], verb: str = "is") -> str:
    """Such as "age is 41 and job is clerk". A long list is written more tightly."""
    pairs = (
        (shown(name), spoken(x) if isinstance(x, float) and isfinite(x) else shown(x))
        for name, x in values.items()
    )
    if len(values) > _FEW:
        return ", ".join(map("=".join, pairs))
    return joined(map(f" {verb} ".join, pairs))


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def opening(row: int | None, text: str, id: Id = None) -> str:
    """The start of a sentence about a row, which goes by its id if it has one."""
    if row is None and id is None:
        return text[0].upper() + text[1:]
    return f"Row {row_name(row, id)}: {text}"


def limit_note(limit: Limit | None) -> list[str]:
    return [_LIMITS[limit]] if limit else []


def as_json(values: Mapping[str, Any] | None) -> dict[str, Value] | None:
    """Features' values with null for the missing one, whatever its source calls that."""
    if values is None or not any(type(value) not in _PLAIN for value in values.values()):
        return values  # type: ignore[return-value]
    return {name: plain(value) for name, value in values.items()}


def id_json(id: Id) -> Any:
    """An id that JSON has no type for, such as a date, is its text."""
    if isinstance(id, tuple):
        return list(map(id_json, id))
    return id if isinstance(id, str | int) or (isinstance(id, float) and isfinite(id)) else str(id)


def outward(value: Fraction | int, *, up: bool, digits: int = 7) -> str:
    """A bound to a few digits, rounded so that it is still a bound."""
    context = Context(digits, ROUND_CEILING if up else ROUND_FLOOR, Emin=-(10**8), Emax=10**8)
    short = context.divide(Decimal(value.numerator), Decimal(value.denominator))
    short = short.normalize(context)
    return f"{short:f}" if -5 < short.adjusted() < digits else f"{short:e}"


def span(lower: Fraction | int, upper: Fraction | int, digits: int = 7) -> str:
    """Such as "4", "1,000 to 1,024" or "0.003336 to 0.003338"."""
    if isinstance(lower, int) and isinstance(upper, int) and upper < 10**18:
        return f"{lower:,}" if lower == upper else f"{lower:,} to {upper:,}"
    low, high = outward(lower, up=False, digits=digits), outward(upper, up=True, digits=digits)
    if lower == upper:
        nearest = min(low, high, key=lambda text: abs(Fraction(text) - lower))
        return low if low == high else f"about {nearest}"
    return f"{low} to {high}"


def row_name(number: int | None, id: Id) -> str:
    """What follows "row" in a sentence: the id if there is one, and otherwise the position."""
    if id is None:
        return str(number)
    if id == "":
        return "with no id" + f" (position {number})" * (number is not None)
    if isinstance(id, tuple):
        return f"({', '.join(row_name(None, part) if part != '' else '' for part in id)})"
    text = str(id)
    return text if text.isprintable() and text == text.strip() else repr(text)
