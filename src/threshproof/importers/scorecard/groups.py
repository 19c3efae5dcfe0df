"""Groups of categories that a tool joins with commas, although a category may hold one too."""

from collections.abc import Collection, Iterator
from typing import Any

from threshproof.core.errors import InputError, quoted
from threshproof.importers.scorecard.bins import Bin, CardVariable, Member

_LONGEST_RUN = 4
"""The most parts of a category that a row may hold although the data did not."""


def broken_parts(parts: list[str]) -> list[str]:
    """The parts of a label that look like pieces of a category: of "a, b", "(0,5]" or "1,000"."""

    def is_broken(part: str) -> bool:
        is_spaced = part.startswith(" ") and not parts[0].startswith(" ")
        is_open = sum(map(part.count, "([")) != sum(map(part.count, ")]"))
        return is_spaced or is_open or not part or part.startswith("000")

    return list(filter(is_broken, parts)) if len(parts) > 1 else []


def regrouped(variable: CardVariable, held: Collection[Any]) -> CardVariable:
    """The variable with the categories that the data has `held` put together again.

    Data is asked for where a label seems to have been split inside a category.
    """
    separator = variable.separator
    texts = {value for value in held if isinstance(value, str)}
    longest = max((text.count(separator) + 1 for text in texts), default=1)
    bins = []
    aliases: dict[str, Any] = {}
    for bin in variable.bins:
        # A label does not show whether 3 is a number or text, either.
        members = [
            str(m) if isinstance(m, int | float) and str(m) in texts else m for m in bin.members
        ]
        for length in range(min(longest, len(members)), 1, -1):
            for start, text in reversed(list(_runs(members, length, separator))):
                if text in texts and text == _joined(members[start : start + length], separator):
                    members[start : start + length] = [text]
        _check_whole(bin, [m for m in members if m in variable.suspects and m not in texts])
        for length in range(2, _LONGEST_RUN + 1):
            aliases |= {text: members[start] for start, text in _runs(members, length, separator)}
        bins.append(bin._replace(members=members))
    return variable._replace(bins=bins, aliases={**aliases, **variable.aliases})


def _runs(members: list[Member], length: int, separator: str) -> Iterator[tuple[int, str]]:
    """Each run of so many categories that are text: where it starts, and how it prints."""
    for start in range(len(members) - length + 1):
        if text := _joined(members[start : start + length], separator):
            yield start, text


def _joined(members: list[Member], separator: str) -> str:
    texts = [member for member in members if isinstance(member, str)]
    return separator.join(texts) if len(texts) == len(members) else ""


def _check_whole(bin: Bin, pieces: list[Member]) -> None:
    if pieces:
        raise InputError(
            f"in the bin {bin.place}, {quoted(pieces[0])} may be a piece of a category that has "
            "a comma; pass data= (--data ROWS) with a row for each of the bin's categories"
        )
