"""Answers about how many inputs there are of some kind."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from threshproof.core.axes import Point
from threshproof.core.errors import InputError, quoted
from threshproof.core.labels import Value
from threshproof.core.numbers import float_above, float_below, to_text
from threshproof.core.wording import opening, plural, row_name, shown, span
from threshproof.model.model import Model
from threshproof.results.base import Drawable, Scoped
from threshproof.results.fields import (
    CLASS,
    RANGES_IF_ANY,
    ROW_IF_ANY,
    Field,
    Fields,
    Record,
    Spread,
    is_none,
    or_none,
)
from threshproof.rows.distributions import Interval, Measure
from threshproof.rows.neighbourhoods import Neighbourhood

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 50
_MOST_STEPS, _MOST_NODES = 10_000, 500_000


class Count(NamedTuple):
    lower: int
    upper: int


@dataclass(frozen=True)
class Share:
    """Certain bounds on a probability, and on a count where all inputs are equally likely.

    It has a `measure` unless it is part of an answer that names one for all of its shares.
    """

    probability: Interval
    count: Count | None = None
    measure: Measure | None = field(default=None, compare=False)

    @staticmethod
    def of(probability: Interval, size: int | None) -> "Share":
        if size is None:
            return Share(probability)
        count = Count(math.ceil(probability.lower * size), math.floor(probability.upper * size))
        return Share(Interval(Fraction(count.lower, size), Fraction(count.upper, size)), count)

    def to_json(self) -> dict[str, Any]:
        count = self.count and count_json(self.count)
        measure = {"measure": self.measure.to_json()} if self.measure else {}
        return {"count": count, "probability": interval_json(self.probability), **measure}

    def __str__(self) -> str:
        counted = f"{span(*self.count)} input{'s' * (self.count != (1, 1))}, " if self.count else ""
        text = f"{counted}probability {span(*self.probability)}"
        if self.measure and not self.measure.is_plain:
            return f"{text}, taking {self.measure.words}"
        return text


def count_json(count: Count) -> dict[str, str]:
    return {"lower": to_text(count.lower), "upper": to_text(count.upper)}


def interval_json(interval: Interval) -> dict[str, float]:
    return {"lower": float_below(interval.lower), "upper": float_above(interval.upper)}


class Estimate(NamedTuple):
    """A sampled confidence interval. It is not a bound: it misses with chance 1 - `confidence`."""

    low: float
    high: float
    samples: int
    confidence: float

    def __str__(self) -> str:
        return (
            f"{self.low:.4g} to {self.high:.4g} "
            f"with {self.confidence:.0%} confidence, from {self.samples:,} inputs"
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Counted(Scoped):
    """An answer that gives a count beside each probability, where there is one."""

    @property
    def about_measure(self) -> str:
        return "" if self.measure and self.measure.is_plain else super().about_measure


@dataclass(frozen=True, kw_only=True, repr=False)
class Bounds(Counted, Drawable):
    """How many of the inputs, or of those within `flips` of a row, have a class."""

    label: Value
    probability: Interval
    count: Count | None
    method: str
    estimate: Estimate | None = None
    row: int | None = None
    flips: int | None = None
    neighbourhood: Neighbourhood | None = None
    """The inputs around the row that were counted, if an epsilon was given."""
    point: Point | None = None
    given: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    """The leaves behind the bounds, if they come from the search tree alone."""

    _json = Fields(
        CLASS,
        Field("count", form=or_none(count_json)),
        Field("probability", form=interval_json),
        "exact",
        "method",
        "stopped",
        ROW_IF_ANY,
        Field("flips", unless=is_none),
        Spread("neighbourhood", form=Neighbourhood.to_json),
        Field("steps", unless=is_none),
        Field("sampled_estimate", "estimate", form=Estimate._asdict, unless=is_none),
        RANGES_IF_ANY,
    )
    _columns = Fields(
        "row",
        CLASS,
        Spread("count", form=count_json, prefix="count"),
        Spread("probability", form=interval_json, prefix="probability"),
        Spread("estimate", form=Estimate._asdict, prefix="sampled estimate"),
        "exact",
        "stopped",
    )

    @property
    def exact(self) -> bool:
        return self.probability.gap == 0

    @property
    def _near(self) -> str:
        near = "" if self.flips is None else f" within {plural(self.flips, 'flip')}"
        return f" {self.neighbourhood}" if self.neighbourhood else near

    @property
    def _meaning(self) -> str:
        return f"These are the inputs{self._near} of the row." if self._near else ""

    def _cells(self) -> list[Record]:
        line = {
            "row": self.row,
            "class": self.label,
            "inputs": self.count and span(*self.count),
            "probability": span(*self.probability),
            "bounds": "exact" if self.exact else "certified",
            "sampled estimate, not a bound": self._sampled and str(self._sampled),
            "stopped": self.stopped,
        }
        return [line]

    @property
    def _sampled(self) -> Estimate | None:
        return self.estimate if self.estimate and self.estimate.samples else None

    def _most_drawn(self) -> int:
        classes = len(self.model.classes)
        return _MOST_BARS // classes * classes or _MOST_BARS

    @classmethod
    def _draw(cls, answers: Sequence[Self]) -> tuple["Figure", list[str]]:
        from threshproof.pictures import Bar, BarChart, bar_charts

        bars, has_rows = [], len({answer.row for answer in answers}) > 1
        for x in answers:
            label = f"row {row_name(x.row, x.id)}, " * has_rows + f"class {shown(x.label)}"
            low, high = map(float, x.probability)
            estimate = x._sampled[:2] if x._sampled else None
            bars.append(Bar(label, low, high, span(*x.probability, digits=4), estimate))
        chart = BarChart(f"How often each class is given{answers[0]._near}", "probability", bars)
        levels = {f"{x._sampled.confidence:.0%}" for x in answers if x._sampled}
        return bar_charts([chart]), [f"An estimate has {level} confidence." for level in levels]

    def __str__(self) -> str:
        near = self._near
        how = "exact" if self.exact else "certified"
        share = Share(self.probability, self.count)
        lines = [opening(self.row, f"class {shown(self.label)}{near}: {share} ({how}).", self.id)]
        if self.estimate and not self.estimate.samples:
            lines.append("No sampled estimate: no allowed input was drawn before the limit.")
        elif self.estimate:
            lines.append(f"Sampled estimate, not a bound: {self._sampled}.")
        return "\n  ".join(lines + self._notes())


class Step(NamedTuple):
    """One leaf of the search tree, and the bounds on the number of passing inputs that it leaves.

    Every input that matches `explanation` has the class `label`. `reason` is the part of the
    explanation that worked towards that class.
    """

    lower: int
    upper: int
    label: Value
    explanation: dict[str, Value]
    reason: dict[str, Value]


class Steps(Iterator[Step]):
    """The leaves of a neuron's search tree, each found when it is asked for.

    `counts` starts the same search afresh, and gives just the bounds after each leaf.
    """

    def __init__(
        self, neuron: Model, steps: Iterator[Step], counts: Callable[[], Iterator[Count]]
    ) -> None:
        self._neuron, self._steps, self._counts = neuron, steps, counts

    def __next__(self) -> Step:
        return next(self._steps)

    def __repr__(self) -> str:
        return "<The steps of a search tree: iterate over them, or plot() their bounds>"

    def plot(self, steps: int | None = None) -> "Figure":
        """A matplotlib figure of the bounds after each of the first `steps` leaves.

        It starts from the first leaf, and uses up none of this iterator's. By default it takes
        10,000 leaves, or fewer of a neuron with many inputs, whose leaves are deep.
        """
        from threshproof.pictures import Panel, line_charts, with_notes

        inputs = len(self._neuron.features)
        if steps is None:
            steps = max(1, min(_MOST_STEPS, _MOST_NODES // max(1, inputs)))
        if not isinstance(steps, int) or steps < 1:
            raise InputError(f"steps must be a whole number, 1 or more, not {quoted(steps)}")
        size = 2**inputs
        counts = list(islice(self._counts(), steps))
        leaves = range(1, len(counts) + 1)
        series = [
            ("upper bound", leaves, [[count.upper / size for count in counts]]),
            ("lower bound", leaves, [[count.lower / size for count in counts]]),
        ]
        last = span(Fraction(counts[-1].lower, size), Fraction(counts[-1].upper, size), digits=4)
        title = f"After {plural(len(counts), 'step')}, the share is {last}"
        share = f"share of the inputs with class {shown(self._neuron.classes[1])}"
        panel = Panel(title, "steps", share, series, log_x=len(counts) > 30)
        return with_notes(line_charts([panel]), [self._neuron.scope.sentence])
