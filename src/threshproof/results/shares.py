"""Answers about how many inputs there are of some kind."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof.model.axes import Point
from threshproof.model.labels import Value
from threshproof.model.marginals import Interval, Measure
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.numbers import float_above, float_below, to_text
from threshproof.results.base import Scoped
from threshproof.results.measures import measure_json, measure_words
from threshproof.results.wording import (
    opening,
    shown,
    span,
)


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
        count = self.count and {
            "lower": to_text(self.count.lower),
            "upper": to_text(self.count.upper),
        }
        measure = {"measure": measure_json(self.measure)} if self.measure else {}
        return {"count": count, "probability": interval_json(self.probability), **measure}

    def __str__(self) -> str:
        counted = f"{span(*self.count)} input{'s' * (self.count != (1, 1))}, " if self.count else ""
        text = f"{counted}probability {span(*self.probability)}"
        if self.measure and not self.measure.is_plain:
            return f"{text}, taking {measure_words(self.measure)}"
        return text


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

    @property
    def exact(self) -> bool:
        return self.probability.gap == 0

    def _facts(self) -> dict[str, Any]:
        optional = {
            "row": self.row,
            "flips": self.flips,
            **(self.neighbourhood.to_json() if self.neighbourhood else {}),
            "steps": self.steps,
            "sampled_estimate": self.estimate and self.estimate._asdict(),
            "ranges": self.scope.ranges or None,
        }
        return (
            {"class": self.label, **Share(self.probability, self.count).to_json()}
            | {"exact": self.exact, "method": self.method, "stopped": self.stopped}
            | {key: value for key, value in optional.items() if value is not None}
        )

    def _records(self) -> list[dict[str, Any]]:
        entry = self._facts()
        ends = {
            f"{k} {end}": x for k in ("count", "probability") for end, x in (entry[k] or {}).items()
        }
        estimate = entry.get("sampled_estimate", {})
        return [
            {
                "row": self.row,
                "class": self.label,
                **ends,
                **{f"sampled estimate {key}": value for key, value in estimate.items()},
                "exact": self.exact,
                "stopped": self.stopped,
            }
        ]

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
