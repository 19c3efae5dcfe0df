"""Numbers and lists in words. Users' text always goes through `repr`, so it cannot forge a line."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from .gates import LARGEST, Number, above, nearest

FEW = 8
_MOST_SHOWN = 600  # characters
_OPENING = 4
_ENDLESS = 10**308


def short(value: Number, kind: str = "int") -> str:
    """Text that means exactly `value`. For a float of that kind, the shortest that rounds to it."""
    if kind != "int" and max(value, -value) <= LARGEST[kind]:
        texts = (f"{float(value):.{digits}g}" for digits in range(1, 18))
        for text in texts:
            if nearest(Fraction(text), kind) == value:
                return repr(float(text)).removesuffix(".0")
    top, bottom = Decimal(value.numerator), Decimal(value.denominator)
    if bottom == 1:
        return str(top)
    if Fraction(decimal := top / bottom) == value and len(str(decimal)) <= 20:
        return f"{decimal:f}"
    if max(value, -value) <= LARGEST["float64"] and nearest(value, "float64") == value:
        return f"float64({float(value)!r})"
    return f"{top}/{bottom}"


def span(low: Number, high: Number, kind: str) -> str:
    """Such as "from 10.5 to below 19.5". Past 1e308 there are no more floats to speak of."""

    def end(code: Number, outside: Number, word: str) -> str:
        own, other = short(code, kind), short(outside, kind)
        return f"{word} {other}" if kind != "int" and len(other) < len(own) else own

    first = "-inf" if low < -_ENDLESS else end(low, -above(-low, kind), "above")
    return f"from {first} to {'inf' if high > _ENDLESS else end(high, above(high, kind), 'below')}"


def joined(texts: Iterable[str], word: str = "and") -> str:
    *most, last = list(texts) or ["nothing"]
    return f"{', '.join(most)} {word} {last}" if most else last


def few(texts: Iterable[str], word: str = "and") -> str:
    """A list that gives only its start and its length if it is long."""
    every = list(texts)
    return joined(every if len(every) <= FEW else [*every[:3], f"{len(every) - 3} more"], word)


def abridged(texts: Iterable[str], rest: str = "{} more in the certificate") -> list[str]:
    """The start of a list that is too long to read, such as the bounds of an image's pixels."""
    every = list(texts)
    is_long = len(every) > FEW and sum(map(len, every)) > _MOST_SHOWN
    return [*every[:_OPENING], rest.format(len(every) - _OPENING)] if is_long else every


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
