"""Values, lists and numbers as they read in a sentence."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from itertools import accumulate
from math import isfinite
from typing import Any, TypeAlias

from threshproof.core.budget import Limit
from threshproof.core.decimals import decimal, spoken
from threshproof.core.labels import Value, plain

Id: TypeAlias = Any
"""Whatever a user's table holds: text, a number, a date, a tuple. A blank is the empty text."""

_FEW = 10
_WHOLE_CHARACTERS, _KEPT_CHARACTERS = 800, 240
"""A list or text that is longer than the first is cut to about the second."""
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


def cut(parts: Iterable[str], most: int | None = None, where: str = "the JSON") -> list[str]:
    """A list for a sentence. If it is long, or has more than `most` parts, it keeps its start.

    A last part then says how many more there are, and `where`.
    """
    every = list(parts)
    ends = list(accumulate(len(part) + 2 for part in every))
    kept = len(every)
    if ends and ends[-1] > _WHOLE_CHARACTERS:
        kept = max(1, sum(end <= _KEPT_CHARACTERS for end in ends))
    kept = min(kept, most or kept)
    if kept == len(every):
        return every
    return [*every[:kept], f"{len(every) - kept:,} more in {where}"]


def abridged(text: str, where: str = "the JSON") -> str:
    """A text that is not a list, such as a condition. A long one keeps its first words."""
    if len(text) <= _WHOLE_CHARACTERS:
        return text
    start = text[:_KEPT_CHARACTERS].rsplit(" ", 1)[0]
    return f"{start} ... [cut; the rest is in {where}]"


def stated(values: Mapping[str, Any], verb: str = "is", *, whole: bool = False) -> str:
    """Such as "age is 41 and job is clerk". A longer list is written more tightly.

    A very long one is cut, unless it is wanted `whole`, as for a table.
    """
    is_tight = len(values) > _FEW
    link = "=" if is_tight else f" {verb} "
    parts = [
        shown(name) + link + (spoken(x) if isinstance(x, float) and isfinite(x) else shown(x))
        for name, x in values.items()
    ]
    kept = parts if whole else cut(parts)
    return ", ".join(parts) if is_tight and kept == parts else joined(kept)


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
