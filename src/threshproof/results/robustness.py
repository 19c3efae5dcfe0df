"""Answers about what it takes to change a class: by flips, or within a distance of a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from threshproof.core.axes import Point
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, float_above, float_below
from threshproof.core.wording import Id, as_json, opening, outward, plural, shown, span, stated
from threshproof.results.base import BadRow, Result, Results, Status, Unanswered
from threshproof.results.explanations import AboutRow, Values, moves_text, row_columns, row_fields
from threshproof.results.fields import (
    CLASS,
    ROW_IF_ANY,
    Field,
    Fields,
    Lines,
    Record,
    Spread,
    is_empty,
    is_none,
    or_none,
)
from threshproof.results.shares import Count, Counted, Share, interval_json
from threshproof.results.verdicts import Verdict
from threshproof.rows.distributions import Interval
from threshproof.rows.neighbourhoods import Neighbourhood


@dataclass(frozen=True, kw_only=True, repr=False)
class Robustness(AboutRow):
    """Bounds on the fewest features whose change alters a row's class.

    `witness` lists the changes of `upper` features that do. `upper` is None if none is known, and
    `lower` is None too if there is none.
    """

    lower: int | None
    upper: int | None = None
    witness: Values | None = None

    _json = row_fields(Field("flips", "_ends"), Field("witness", form=as_json))
    _columns = row_columns(Spread("_ends", prefix="flips"), Field("witness", form=moves_text))

    @property
    def _ends(self) -> dict[str, int | None]:
        return {"lower": self.lower, "upper": self.upper}

    @property
    def _meaning(self) -> str:
        if self.lower is None:
            return "The class cannot be changed."
        return "Flips are the fewest changes that alter the class."

    def __str__(self) -> str:
        if self.lower is None:
            return self._text(" cannot be changed.", [])
        if self.upper is None or self.witness is None:
            return self._text(f" takes at least {plural(self.lower, 'change')} to alter.", [])
        amount = "exactly " if self.lower == self.upper else f"{self.lower} to "
        example = f"For example, {stated(self.witness, 'becomes')}."
        return self._text(f" takes {amount}{plural(self.upper, 'change')} to alter.", [example])


@dataclass(frozen=True, kw_only=True, repr=False)
class RobustnessProfile(Counted):
    """The distribution, over all inputs, of the fewest feature changes that alter the class.

    `shares[k - 1]` is the share of inputs that take exactly `k`. All is empty for a constant model.
    """

    shares: list[Share]
    mean: Interval | None
    maximum: Count | None

    _json = Fields(
        Field("distribution", "_distribution"),
        Field("mean", form=or_none(interval_json)),
        Field("maximum", form=or_none(Count._asdict)),
        "stopped",
    )
    _columns = Fields(Lines("_distribution"))

    @property
    def _distribution(self) -> list[Record]:
        return [{"flips": flips, **share.to_json()} for flips, share in enumerate(self.shares, 1)]

    def __str__(self) -> str:
        if self.mean is None or self.maximum is None:
            return "\n  ".join(["The class is the same for every input.", *self._notes()])
        lines = [
            f"Changes needed to alter the class: "
            f"mean {span(*self.mean)}, maximum {span(*self.maximum)}."
        ]
        shares = list(enumerate(self.shares, 1))
        common = [(k, share) for k, share in shares if share.probability.lower > 1e-6 or k <= 10]
        lines += [f"{flips:>4}: {share}" for flips, share in common]
        lines += [f"{len(shares) - len(common)} rarer or less certain lines are in the JSON."] * (
            len(common) < len(shares)
        )
        return "\n  ".join(lines + self._notes())


_MOST_SHOWN = 20
_TRUE_LABEL = Field("label", "true_label", unless=is_none)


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
    true_label: Value = None
    """The row's true class, if labels were given."""

    _json = Fields(
        ROW_IF_ANY,
        CLASS,
        _TRUE_LABEL,
        "verdict",
        Field("counterexample", form=as_json),
        Field("classes", "labels", form=list, unless=is_empty),
        Spread("neighbourhood", form=Neighbourhood.to_json),
        "engine",
        "stopped",
    )
    _columns = row_columns(
        _TRUE_LABEL,
        "verdict",
        Spread("neighbourhood", form=Neighbourhood.to_json),
        Field("counterexample", form=moves_text),
    )

    @property
    def example(self) -> Values | None:
        moves = self.counterexample
        return None if moves is None else self.scope.values(self.point) | moves

    @property
    def status(self) -> Status:
        """A row that has nothing to be compared with is not bad input."""
        return Status.ANSWERED if self.verdict == "vacuous" else super().status

    @property
    def _meaning(self) -> str:
        return f"A verdict says whether the row's class holds {self.neighbourhood}."

    def _cells(self) -> list[Record]:
        [line] = self._table()
        line = {key: line[key] for key in line if key not in self.neighbourhood.to_json()}
        moves = self.counterexample
        return [line | {"counterexample": _changes(moves) if moves else None}]

    def __str__(self) -> str:
        if self.label is None:
            return opening(self.row, "the class depends on how the deployed model rounds.", self.id)
        if self.verdict == "vacuous":
            head = f"vacuous: no other input is allowed {self.neighbourhood}."
            return "\n  ".join([opening(self.row, head, self.id), *self._notes()])
        notes = ["No other input of the features' types is that near."] * self.is_alone
        if self.true_label not in (None, self.label):
            notes.insert(0, f"That class is wrong: its label is {shown(self.true_label)}.")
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

    _json = Fields(*Unanswered._json, "verdict")


@dataclass
class Totals:
    """How many of a batch's rows have each verdict. A row that was never added is unknown.

    With labels, `correct` rows surely have their true class, and `certified` ones are proved too.
    """

    rows: int
    has_labels: bool
    proved: int = 0
    refuted: int = 0
    vacuous: int = 0
    bad: int = 0
    correct: int = 0
    certified: int = 0

    def add(self, answers: Iterable[Result]) -> None:
        for answer in answers:
            self.bad += isinstance(answer, BadRow)
            if isinstance(answer, RowVerdict) and answer.label is not None:
                is_correct = answer.label == answer.true_label
                self.proved += answer.verdict == "proved"
                self.vacuous += answer.verdict == "vacuous"
                self.refuted += answer.verdict == "refuted"
                self.correct += is_correct
                self.certified += is_correct and answer.verdict in ("proved", "vacuous")

    @property
    def unknown(self) -> int:
        return self.rows - self.proved - self.refuted - self.vacuous - self.bad

    def share(self, count: int) -> float | None:
        return count / self.rows if self.has_labels and self.rows else None

    def to_json(self) -> Record:
        facts: Record = {
            "totals": {k: getattr(self, k) for k in ("rows", "proved", "refuted", "unknown", "bad")}
        }
        if self.vacuous:
            facts["totals"]["vacuous"] = self.vacuous
        if self.has_labels:
            facts["accuracy"] = self.share(self.correct)
            facts["certified_accuracy"] = self.share(self.certified)
        return facts

    def __str__(self) -> str:
        verdicts = f"{self.proved:,} proved, {self.refuted:,} refuted, {self.unknown:,} unknown"
        verdicts += f", {self.vacuous:,} vacuous" * bool(self.vacuous)
        unread = f", {self.bad:,} not read" * bool(self.bad)
        text = f"{plural(self.rows, 'row')}: {verdicts}{unread}."
        if not (self.has_labels and self.rows):
            return text
        correct, certified = map(self._percent, (self.correct, self.certified))
        return f"{text}\nAccuracy {correct}, certified accuracy {certified}."

    def _percent(self, count: int) -> str:
        """Rounded down, so that 100% means every row."""
        return f"{count * 10_000 // self.rows / 100:g}% ({count:,} of {self.rows:,})"


class RowVerdicts(Results[RowVerdict]):
    """The verdicts on a batch of rows, which end with their `totals`."""

    def __init__(
        self, items: Sequence[RowVerdict], ids: Sequence[Id] | None, *, has_labels: bool
    ) -> None:
        super().__init__(items, is_by_row=True, ids=ids)
        self.has_labels = has_labels

    @cached_property
    def totals(self) -> Totals:
        totals = Totals(len(self), self.has_labels)
        totals.add(self)
        return totals

    @property
    def accuracy(self) -> float | None:
        """The share of all rows that are known to have their true class. None without labels."""
        return self.totals.share(self.totals.correct)

    @property
    def certified_accuracy(self) -> float | None:
        """The share of all rows that have their true class, and are proved to keep it."""
        return self.totals.share(self.totals.certified)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | self.totals.to_json()

    @property
    def _ending(self) -> list[str]:
        return str(self.totals).split("\n")


@dataclass(frozen=True, kw_only=True, repr=False)
class Radius(AboutRow):
    """Exact bounds on the least epsilon within which a row's class can be altered.

    The class holds within every epsilon below `lower`. `witness` lists changes of at most `upper`
    that alter it. `upper` is None if none is known, and `lower` is None too if there is none.
    """

    lower: Number | None
    upper: Number | None = None
    witness: Values | None = None

    _json = row_fields(Field("epsilon", "_ends"), Field("witness", form=as_json))
    _columns = row_columns(Spread("_ends", prefix="epsilon"), Field("witness", form=moves_text))

    @property
    def _ends(self) -> dict[str, float | None]:
        ends = ("lower", self.lower, float_below), ("upper", self.upper, float_above)
        return {k: x if x is None or isinstance(x, int) else rounded(x) for k, x, rounded in ends}

    @property
    def _meaning(self) -> str:
        if self.lower is None:
            return "The class cannot be changed by moving numbers."
        return "Epsilon is the least move of the numbers that alters the class."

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
