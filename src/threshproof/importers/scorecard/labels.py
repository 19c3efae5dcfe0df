"""What a bin's label says: an interval, or a list as Python, numpy or pandas prints one."""

import ast
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import BRACKETS, IntervalLabel, Value, half_line
from threshproof.core.numbers import exact
from threshproof.formats.tables import figure, marks_in, readings

_INFINITY = re.compile(r"([-+\u2212]?) ?(?:inf|infinity|\u221e)", re.IGNORECASE)

JOIN = "%,%"
"""What scorecardpy puts between the parts of a label."""

_PANDAS = re.compile(r"(?:<\w+>\s*)?(\[.*?\])\s*(?:Length: \d+|Categories \().*", re.DOTALL)
_UNESCAPED = re.compile(r"\[\s*'((?:(?!\.\.\.[,\]]).)*)'\]", re.DOTALL)
_LIST = re.compile(r"(?:array\(|Index\()?\[\s*(.*?)\](?:(?:,\s*dtype=.*)?\))?", re.DOTALL)
_ITEM = re.compile(
    r"(?:np\.\w+\(|np\.)?"
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|True|False|\.\.\.|-?\d+(?:\.\d*)?(?:e[-+]\d+)?)"""
    r"[_)]?(?:\s*,\s*|\s+|\Z)"
)
_ROUNDED = re.compile(r"-?\d+\.\d{7}[1-9](?:e.*)?")
_INSTEAD = "pass the fitted Scorecard, or its table as a DataFrame, or write the bin as ['a', 'b']"
_UNREADABLE = f"its categories cannot be read back from their printed form; {_INSTEAD}"


def as_list(label: str) -> list[Value] | None:
    """The items of a printed list. One that was cut short, or cannot be read back, is refused."""
    if not (wrapped := _PANDAS.fullmatch(label)):
        return _literals(label)
    # pandas 3 puts text between quotes and escapes little, so a backslash could be either.
    if "\\" not in wrapped[1]:
        if (items := _literals(wrapped[1])) is not None:
            return items
        if raw := _UNESCAPED.fullmatch(wrapped[1]):
            return list(re.split(r"',\s+'", raw[1]))
    raise InputError(_UNREADABLE)


def _literals(text: str) -> list[Value] | None:
    """Python's literals in brackets, with commas between them or, as numpy has it, without."""
    if not (match := _LIST.fullmatch(text)):
        return None
    items, place = [], 0
    while item := _ITEM.match(match[1], place):
        items.append(item[1])
        place = item.end()
    if place < len(match[1]):
        return None
    if "..." in items:
        raise InputError(f"its list was cut short with '...' when it was printed; {_INSTEAD}")
    if "," not in text and any(map(_ROUNDED.fullmatch, items)):  # numpy keeps eight decimals
        raise InputError(_UNREADABLE)
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return list(map(ast.literal_eval, items))
    return None


def amounts(texts: Iterable[str], marks: set[str]) -> dict[str, IntervalLabel | float]:
    """Those of a feature's labels that are intervals or numbers, if any is in brackets.

    `marks` are the decimal marks of the card's points. They settle a comma that the labels leave
    open. A point stays a decimal point, as a tool wrote it, unless a semicolon parts the ends.
    """
    texts = list(texts)
    ways = {text: found for text in texts if (found := _ways(text))}
    if not ways:
        return {}
    for text in texts:
        if (half := half_line(text)) and (found := _ways("{}{};{}{}".format(*half))):
            ways[text] = found
    seen = Counter(end for found in ways.values() for end in {e for way in found for e in way[1:3]})
    chosen = {text: _shared_most(text, found, seen) for text, found in ways.items()}
    numbers = [text for text in texts if readings(text)]
    own = marks_in([*numbers, *(end for way in chosen.values() for end in way[1:3])])
    is_local = any(";" in text for text in chosen)

    def number(text: str) -> float:
        if infinity := _INFINITY.fullmatch(text):
            return math.inf if infinity[1] in ("", "+") else -math.inf
        return to_float(figure(str(text), own or (marks if is_local or "," in text else set())))

    read: dict[str, IntervalLabel | float] = {text: number(text) for text in numbers}
    for text, (opening, low, high, closing) in chosen.items():
        with located(f"the bin {quoted(text)}"):
            read[text] = IntervalLabel.of(opening, number(low), number(high), closing)
    return read


def lower_end(label: str) -> str:
    """The lower end of an interval, as its label writes it. Of two ways to read it, the shorter."""
    return min((low for _, low, _, _ in _ways(label)), key=len, default="")


def is_printed(text: str) -> bool:
    """Whether a cell that is not text may print as this."""
    return text in ("True", "False") or text.lstrip("-")[:1].isdigit()


def to_float(value: object) -> float:
    try:
        return float(exact(value))
    except OverflowError:
        raise InputError(f"{quoted(value)} is too large for float64") from None


def _ways(text: str) -> list[tuple[str, str, str, str]]:
    """Each way to read a label as a bracket, two ends and a bracket."""
    match = BRACKETS.fullmatch(text) if len(text) < 200 else None
    if not match:
        return []
    inside = match[2]
    marks = re.finditer(";" if ";" in inside else ",", inside)
    pairs = ((inside[: mark.start()].strip(), inside[mark.end() :].strip()) for mark in marks)
    return [
        (match[1], low, high, match[3])
        for low, high in pairs
        if all(readings(end) or _INFINITY.fullmatch(end) for end in (low, high))
    ]


def _shared_most(
    text: str, ways: list[tuple[str, str, str, str]], seen: Counter[str]
) -> tuple[str, str, str, str]:
    """Of the ways to read "[1,5,3)", the one whose ends are those of its neighbours."""
    shared = [(seen[low] > 1) + (seen[high] > 1) for _, low, high, _ in ways]
    if shared.count(max(shared)) > 1:
        raise InputError(f"the bin {quoted(text)} needs a semicolon between its ends")
    return ways[shared.index(max(shared))]
