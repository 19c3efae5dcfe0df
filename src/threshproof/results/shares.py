"""Answers about how many inputs there are of some kind."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof.core.axes import Point
from threshproof.core.labels import Value
from threshproof.core.numbers import float_above, float_below, to_text
from threshproof.core.wording import opening, shown, span
from threshproof.results.base import Scoped
from threshproof.results.fields import (
    CLASS,
    RANGES_IF_ANY,
    ROW_IF_ANY,
    Field,
    Fields,
    Spread,
    is_none,
    or_none,
)
from threshproof.rows.distributions import Interval, Measure
from threshproof.rows.neighbourhoods import Neighbourhood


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Counted(Scoped):
    """An answer that gives a count beside each probability, where there is one."""

    @property
    def about_measure(self) -> str:
        return "" if self.measure and self.measure.is_plain else super().about_measure


@dataclass(frozen=True, kw_only=True, repr=False)
class Bounds(Counted):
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

    def __str__(self) -> str:
        near = "" if self.flips is None else f" within {self.flips} flips"
        near = f" {self.neighbourhood}" if self.neighbourhood else near
        how = "exact" if self.exact else "certified"
        share = Share(self.probability, self.count)
        lines = [opening(self.row, f"class {shown(self.label)}{near}: {share} ({how}).", self.id)]
        if self.estimate and not self.estimate.samples:
            lines.append("No sampled estimate: no allowed input was drawn before the limit.")
        elif self.estimate:
            low, high, samples, confidence = self.estimate
            lines.append(
                f"Sampled estimate, not a bound: {low:.4g} to {high:.4g} "
                f"with {confidence:.0%} confidence, from {samples:,} inputs."
            )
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
