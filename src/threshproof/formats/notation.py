"""Numbers as spreadsheets write them: with decimal commas, and with marks between thousands.

Most such numbers can be read in only one way. "1,234" and "1.234" can be read in two, and follow
the numbers around them.
"""

import re
from collections.abc import Iterable

from threshproof.model.numbers import Figure

_SPACES = " \u00a0\u202f'\u2019"
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d+)?"
        rf"|[{mark}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[str, str]:
    """The number in plain digits, for each decimal mark under which the text is one."""
    text = text.replace("\u2212", "-")
    return {
        mark: (text.replace(match[1], "") if match[1] else text).replace(",", ".")
        for mark, number in _NUMBERS.items()
        if (match := number.fullmatch(text))
    }


def marks_in(texts: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    return {mark for found in map(readings, texts) if len(found) == 1 for mark in found}


def figure(text: str, marks: set[str]) -> str:
    """The text, which also knows its number if that is written in another way than ours.

    `marks` are those of the numbers around it. With none, a point is a decimal point.
    """
    found = readings(text)
    if len(set(found.values())) > 1:
        usual = marks or {"."}.intersection(text)
        found = {mark: found[mark] for mark in usual} if len(usual) == 1 else {"": ""}
    digits = next(iter(found.values()), text)
    return text if digits == text else Figure.of(text, digits)
