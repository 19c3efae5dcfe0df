"""The answer of `diff`: where two models differ, among all inputs and among some rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from threshproof.core.budget import Limit
from threshproof.core.labels import Value
from threshproof.core.wording import Id, cut, id_json, joined, plural, row_name, shown
from threshproof.model.scope import Scope
from threshproof.results.base import Status, worst
from threshproof.results.fields import (
    Field,
    Fields,
    Record,
    is_empty,
    is_none,
)
from threshproof.results.verdicts import Verdict

if TYPE_CHECKING:
    import pandas as pd

_FEW = 10
_FEW_ERRORS = 3


def _few(texts: Sequence[str]) -> str:
    return joined(cut(texts, _FEW))


@dataclass(frozen=True, repr=False)
class SharedScope(Scope):
    """The inputs that two models both accept. `left_out` has the rest, by feature and in words."""

    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)

    def to_json(self) -> dict[str, Any]:
        left = {name: list(words) for name, words in self.left_out.items()}
        return super().to_json() | ({"left_out": left} if left else {})

    @cached_property
    def sentence(self) -> str:
        alike: dict[str, list[str]] = {}
        for name, words in self.left_out.items():
            alike.setdefault(_few(words), []).append(shown(name))
        parts = [f"for {_few(names)}, {words}" for words, names in alike.items()]
        left = f"It leaves out what the models do not share: {'; '.join(cut(parts, _FEW))}."
        return " ".join(filter(None, [super().sentence, left * bool(parts)]))


class ComparedRow(NamedTuple):
    """A row's class under each model. None: rounding decides it, or there is an `error`."""

    row: int
    id: Id
    first: Value
    second: Value
    error: str | None = None

    @property
    def outcome(self) -> str:
        if self.error or self.first is None or self.second is None:
            return "bad" if self.error else "undecided"
        return "same" if self.first == self.second else "changed"

    def record(self, *, as_json: bool = False) -> dict[str, Any]:
        named = {} if self.id is None else {"id": id_json(self.id) if as_json else self.id}
        classes = {"outcome": self.outcome, "from": self.first, "to": self.second}
        return {"row": self.row, **named, **classes, "error": self.error}


@dataclass(frozen=True, kw_only=True, repr=False)
class Difference(Verdict):
    """A verdict on whether two models are equal, with each of the `rows` that were given.

    `violations` bounds the share on which they differ, under the distribution if one was given.
    """

    scope_of_both: SharedScope = field(compare=False)
    rows: Sequence[ComparedRow] | None = None
    distribution: str = ""
    """In words, where it is not the uniform one."""

    _json = Fields(
        *Verdict._json,
        Field("distribution", unless=is_empty),
        Field("rows", "_rows_json", unless=is_none),
    )

    @staticmethod
    def of(verdict: Verdict, **more: Any) -> "Difference":
        known = {f.name: getattr(verdict, f.name) for f in fields(Verdict) if f.init}
        return Difference(**known | more)

    def __post_init__(self) -> None:
        vars(self).update(model=self.claim.model, scope=self.scope_of_both)

    @property
    def changed(self) -> list[ComparedRow]:
        """The rows to which the two models give different classes."""
        return self._with("changed")

    @property
    def swaps(self) -> dict[tuple[Value, Value], int]:
        """How many rows have each pair of classes, the first model's and the second's."""
        counts, classes = Counter(row[2:4] for row in self.rows or ()), self.model.classes
        return {(a, b): counts[a, b] for a in classes for b in classes if counts[a, b]}

    def _with(self, outcome: str) -> list[ComparedRow]:
        return [row for row in self.rows or () if row.outcome == outcome]

    @property
    def status(self) -> Status:
        faults = {"bad": Status.BAD_INPUT, "undecided": Status.STOPPED}
        return worst([super().status, *(faults[kind] for kind in faults if self._with(kind))])

    @property
    def _rows_json(self) -> Record | None:
        if self.rows is None:
            return None
        swaps = [{"from": a, "to": b, "rows": count} for (a, b), count in self.swaps.items()]
        named = {
            outcome: [row.record(as_json=True) for row in self._with(outcome)]
            for outcome in ("changed", "undecided", "bad")
        }
        return {"total": len(self.rows), "swaps": swaps, **named}

    def _table(self) -> list[Record]:
        return super()._table() if self.rows is None else [row.record() for row in self.rows]

    def to_frame(self) -> "pd.DataFrame":
        """A pandas DataFrame with a line for each row."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def _count(self) -> list[str]:
        if self.violations and self.verdict == "unknown":
            if not self.violations.probability.upper:
                return ["It may be broken, but only by values that have no weight in counts."]
            return [f"It may be broken by {self.violations}."]
        return super()._count()

    def _notes(self) -> list[str]:
        return [*self._about_rows(), *super()._notes()]

    def _about_rows(self) -> list[str]:
        if self.rows is None:
            return []

        def names(rows: Sequence[ComparedRow]) -> str:
            return f"row{'s' * (len(rows) > 1)} {_few([row_name(*row[:2]) for row in rows])}"

        changed, undecided, bad = map(self._with, ("changed", "undecided", "bad"))
        lines = [f"The class changes for {len(changed):,} of {plural(len(self.rows), 'row')}:"]
        for (first, second), count in self.swaps.items():
            if first == second:
                lines.append(f"  {shown(first)} in both: {count:,}")
            else:
                which = names([row for row in changed if row[2:4] == (first, second)])
                lines.append(f"  {shown(first)} to {shown(second)}: {count:,} ({which})")
        for rows, why in ((undecided, f"decided by {Limit.ROUNDING}"), (bad, "not read")):
            lines += [f"  {why}: {len(rows):,} ({names(rows)})"] if rows else []
        return lines + [f"    {row.error}" for row in bad[:_FEW_ERRORS]]
