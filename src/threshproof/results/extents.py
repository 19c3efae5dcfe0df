"""The ranges and sets of categories of a widened reason."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from threshproof.model.decimals import between
from threshproof.model.labels import Value
from threshproof.results.wording import joined, shown, stated


class Range(NamedTuple):
    """Numbers from `low` to `high`. None means that the scope has no number beyond that end."""

    low: float | None
    high: float | None
    missing: bool = False

    def __str__(self) -> str:
        return between(self.low, self.high) + " (or missing)" * self.missing


class Categories(list[Value]):
    """Some of a feature's categories. It prints as the `others` where they are far fewer."""

    def __init__(self, values: Iterable[Value], every: Iterable[Value] = ()) -> None:
        super().__init__(values)
        self.others = [value for value in every if value not in self]

    def __str__(self) -> str:
        if 0 < 2 * len(self.others) < len(self):
            return f"anything but {joined(map(shown, self.others), 'or')}"
        return joined(map(shown, self), "or")


Widened = dict[str, Range | Categories]


def in_words(extents: Widened) -> str:
    if len(extents) > 2:  # commas and "and" would be lost among the values' own
        return "; ".join(f"{shown(name)} is {text}" for name, text in extents.items())
    return stated(extents)


def extents_json(extents: Widened) -> dict[str, Any]:
    return {name: x._asdict() if isinstance(x, Range) else x for name, x in extents.items()}
