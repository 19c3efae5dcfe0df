"""Answers about the inputs near a row."""

from dataclasses import dataclass
from typing import Any

from threshproof.model.axes import Point
from threshproof.model.labels import Value
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.numbers import Number, float_above, float_below
from threshproof.results.base import Unanswered
from threshproof.results.explanations import AboutRow, Values
from threshproof.results.verdicts import Verdict
from threshproof.results.wording import as_json, opening, outward, plural, shown, span, stated

_MOST_SHOWN = 20


def _changes(moves: Values) -> str:
    if len(moves) <= _MOST_SHOWN:
        return stated(moves, "becomes")
    return f"{plural(len(moves), 'feature')} change (see the JSON)"


@dataclass(frozen=True, kw_only=True, repr=False)
class RowVerdict(Verdict):
    """Whether a row keeps its class `label` throughout a neighbourhood.

    `counterexample` has the features that change, and `example` the whole input. `label` is None
    when the row's own class depends on how the deployed model rounds.
    """

    label: Value
    point: Point
    neighbourhood: Neighbourhood
    row: int | None = None
    is_alone: bool = False
    """Whether the neighbourhood holds nothing but the row."""

    @property
    def example(self) -> Values | None:
        moves = self.counterexample
        return None if moves is None else self.model.values(self.point) | moves

    def _facts(self) -> dict[str, Any]:
        return {
            **({} if self.row is None else {"row": self.row}),
            "class": self.label,
            "verdict": self.verdict,
            "counterexample": as_json(self.counterexample),
            **({"classes": list(self.labels)} if self.labels else {}),
            **self.neighbourhood.to_json(),
            "engine": self.engine,
            "stopped": self.stopped,
        }

    def _records(self) -> list[dict[str, Any]]:
        moves = stated(self.counterexample, "becomes") if self.counterexample else ""
        record = {"row": self.row, "class": self.label, "verdict": self.verdict}
        record |= self.neighbourhood.to_json()
        return [record | {"counterexample": moves, "stopped": self.stopped}]

    def __str__(self) -> str:
        if self.label is None:
            return opening(self.row, "the class depends on how the deployed model rounds.", self.id)
        notes = ["No other input of the features' types is that near."] * self.is_alone
        if self.counterexample is not None:
            other = "another class" if self.labels[0] is None else f"class {shown(self.labels[0])}"
            notes.append(f"It has {other} when {_changes(self.counterexample)}.")
        verb = {"proved": "holds", "refuted": "can change"}.get(self.verdict, "may or may not hold")
        head = f"{self.verdict}: class {shown(self.label)} {verb} {self.neighbourhood}."
        return "\n  ".join([opening(self.row, head, self.id), *notes, *self._notes()])


@dataclass(frozen=True, kw_only=True, repr=False)
class Unreached(Unanswered):
    """Stands in a batch of verdicts for a row that a limit left no time to read."""

    verdict = "unknown"

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"verdict": self.verdict}


@dataclass(frozen=True, kw_only=True, repr=False)
class Radius(AboutRow):
    """Exact bounds on the least epsilon within which a row's class can be altered.

    The class holds within every epsilon below `lower`. `witness` lists changes of at most `upper`
    that alter it. `upper` is None if none is known, and `lower` is None too if there is none.
    """

    lower: Number | None
    upper: Number | None = None
    witness: Values | None = None

    @property
    def _ends(self) -> dict[str, float | None]:
        ends = ("lower", self.lower, float_below), ("upper", self.upper, float_above)
        return {k: x if x is None or isinstance(x, int) else rounded(x) for k, x, rounded in ends}

    def _facts(self) -> dict[str, Any]:
        return self._json(epsilon=self._ends, witness=as_json(self.witness))

    def _records(self) -> list[dict[str, Any]]:
        witness = stated(self.witness, "becomes") if self.witness else ""
        ends = {f"epsilon {end}": size for end, size in self._ends.items()}
        record = {"row": self.row, "class": self.label, **ends}
        return [record | {"witness": witness, "stopped": self.stopped}]

    def __str__(self) -> str:
        if self.lower is None:
            return self._text(" cannot be changed by moving numbers.", [])
        if self.upper is None or self.witness is None:
            least = outward(self.lower, up=False)
            return self._text(f" takes an epsilon of at least {least} to alter.", [])
        amount = span(self.lower, self.upper)
        amount = f"exactly {amount}" if self.lower == self.upper and amount[0] != "a" else amount
        example = f"For example, {_changes(self.witness)}."
        return self._text(f" takes an epsilon of {amount} to alter.", [example])
