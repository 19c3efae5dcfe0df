"""The changes that give a row another class."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from threshproof.core.axes import Box
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, float_below
from threshproof.core.wording import cut, joined, outward, shown, span
from threshproof.results.explanations import AboutRow, Values, row_columns, row_fields
from threshproof.results.fields import (
    Field,
    Lines,
    Record,
    Spread,
    is_empty,
    is_none,
)

_DIGITS = 4


def _plain(number: Number) -> int | float:
    is_whole = number.denominator == 1 and number < 2**53
    return int(number) if is_whole else float(min(number, int(sys.float_info.max)))


def _plain_each(sizes: Mapping[str, Number]) -> dict[str, int | float]:
    return {name: _plain(size) for name, size in sizes.items()}


def _sizes(sizes: Mapping[str, Number], form: str, *, whole: bool = True) -> str:
    parts = [form.format(name=shown(name), size=_plain(size)) for name, size in sizes.items()]
    return joined(parts if whole else cut(parts)) if parts else ""


class Change(NamedTuple):
    """New values for some features, and their `distance` from the row in the numbers' `units`.

    A value that only has to be past some edge, however narrowly, has that in `open_ends`.
    """

    changes: Values
    distance: Number
    units: dict[str, Number]
    open_ends: Values


@dataclass(frozen=True, kw_only=True, repr=False)
class Recourse(AboutRow):
    """The best change, `by` count or distance, that gives a row the class `target`.

    A `target` of None means any other class. `smallest` says that no change is better: by distance,
    not by more than the last digits of its floats, which are at most 1% of the distance. `lower` is
    the exact bound. There are up to `k` `alternatives`, of which `changes` is the first. Unless the
    search was `stopped`, they are proved to be the best in order, and if fewer than `k`, to be all.
    """

    outcome: Literal["found", "impossible", "unknown", "unneeded"]
    changes: Values = field(default_factory=dict)
    target: Value = None
    smallest: bool = False
    alternatives: Sequence[Change] = ()
    lower: Number | None = None
    by: Literal["count", "distance"] = "count"
    k: int = 1
    steps: Mapping[str, Number] = field(default_factory=dict)
    box: Box = field(default_factory=dict)
    """Where no change was found, the values that the features were allowed."""

    _json = row_fields(
        Field("status", "outcome"),
        Spread("_best"),
        "target",
        "smallest",
        Spread("_bound"),
        Field("alternatives", "_listed", unless=is_none),
        Field("steps", form=_plain_each, unless=is_empty),
    )
    _columns = row_columns(
        Field("status", "outcome"),
        Lines("_change_lines"),
        Field("steps", form=partial(_sizes, form="{name} by {size}"), unless=is_empty),
    )

    @property
    def distance(self) -> Number | None:
        return self.alternatives[0].distance if self.alternatives else None

    @property
    def units(self) -> dict[str, Number]:
        """The unit of each number that an alternative moves. Any other change is one unit."""
        return {name: unit for each in self.alternatives for name, unit in each.units.items()}

    @property
    def _best(self) -> Record:
        return self._entry(self.alternatives[0]) if self.alternatives else {"changes": {}}

    @property
    def _bound(self) -> Record | None:
        if self.lower is None:
            return None
        return {"lower": float_below(self.lower), "units": _plain_each(self.units)}

    @property
    def _listed(self) -> list[Record] | None:
        """The alternatives, if several were asked for."""
        return list(map(self._entry, self.alternatives)) if self.k > 1 else None

    def _entry(self, change: Change) -> Record:
        entry: Record = {"changes": change.changes}
        entry |= {"open_ends": change.open_ends} if change.open_ends else {}
        return entry | ({"distance": _plain(change.distance)} if self.by == "distance" else {})

    def _moves(self, change: Change) -> list[str]:
        return [self._move(*move, change.open_ends) for move in change.changes.items()]

    def _move(self, name: str, value: Any, open_ends: Values) -> str:
        feature = self.scope.features[index := self.scope.index(name)]
        old, new = shown(feature.cell((self.point or ())[index])), shown(open_ends.get(name, value))
        if name in open_ends:
            new = f"just {'above' if value > open_ends[name] else 'below'} {new}"
        return f"{shown(name)} from {old} to {new}"

    @property
    def _change_lines(self) -> list[Record]:
        lines = []
        for place, change in enumerate(self.alternatives or [None], 1):
            line: Record = {"alternative": change and place} if self.k > 1 else {}
            line["changes"] = joined(self._moves(change)) if change else ""
            if self.by == "distance":
                line["distance"] = change and _plain(change.distance)
                line["units"] = _sizes(change.units, "{size} of {name}") if change else ""
            lines.append(line)
        return lines

    def _advice(self, change: Change) -> str:
        moves = joined(cut(self._moves(change)))
        if self.by == "count":
            return f"change {moves}."
        distance = span(change.distance, change.distance, _DIGITS)
        return f"change {moves} (distance {distance})."

    def _remarks(self) -> list[str]:
        lines = [f"Or {self._advice(change)}" for change in self.alternatives[1:]]
        if len(self.alternatives) < self.k and not self.stopped:
            lines.append("Any other change moves all the features of one of these (proved).")
        lines += ["A smaller change may exist."] * (not self.smallest)
        if self.lower and self.lower != self.distance:
            least = outward(self.lower, up=False, digits=_DIGITS)
            lines.append(f"No change has a distance below {least}.")
        if self.by == "distance" and (units := self.units):
            sizes = _sizes(units, "{size} of {name}", whole=False)
            lines.append(f"One unit of distance is {sizes}.")
        return lines

    @property
    def _goal(self) -> str:
        return "another class" if self.target is None else f"class {shown(self.target)}"

    @property
    def _meaning(self) -> str:
        return f"The changes are those that give {self._goal}."

    def _cells(self) -> list[Record]:
        smallest = self.smallest if self.outcome == "found" else None
        return [line | {"proved smallest": smallest} for line in super()._cells()]

    def __str__(self) -> str:
        goal = self._goal
        if self.outcome == "unneeded":
            return self._text(" already; no change is needed.", []).split("\n")[0]
        if self.outcome == "found":
            return self._text(
                f". For {goal}, {self._advice(self.alternatives[0])}", self._remarks()
            )
        moving = _sizes(self.steps, "{name} by at most {size}", whole=False)
        change = f"allowed change{f' that moves {moving}' if self.steps else ''} gives {goal}"
        if self.outcome == "impossible":
            return self._text(f". No {change} (proved).", [])
        return self._text(f". It is not known whether any {change}.", [])
