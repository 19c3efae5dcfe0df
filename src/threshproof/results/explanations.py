"""Answers about why a row has its class."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from threshproof.core.axes import Point
from threshproof.core.decimals import between
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.core.numbers import float_below
from threshproof.core.wording import (
    as_json,
    joined,
    opening,
    outward,
    plural,
    row_name,
    shown,
    span,
    stated,
)
from threshproof.results.base import Scoped, Status
from threshproof.results.fields import (
    CLASS,
    RANGES_IF_ANY,
    ROW_IF_ANY,
    Field,
    Fields,
    Lines,
    Record,
    Spread,
    each,
    is_empty,
    is_none,
)
from threshproof.results.shares import interval_json
from threshproof.rows.distributions import Interval
from threshproof.rows.images import Image, input_shape
from threshproof.rows.neighbourhoods import Neighbourhood

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from threshproof.model.matrices import Array
    from threshproof.pictures import Kept

_FEW_PIXELS = 12
"""A reason on an image is printed in full if it has no more values."""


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


Values = dict[str, Value]

REASON_COLUMNS = Fields(Lines("_reason_lines"), "minimal", "shortest", "complete")


def row_fields(*own: str | Field) -> Fields:
    """The JSON of an answer about a row, around the fields that are its own."""
    return Fields(ROW_IF_ANY, CLASS, *own, "stopped", RANGES_IF_ANY)


def row_columns(*own: str | Field | Lines) -> Fields:
    """The same for its table."""
    return Fields("row", CLASS, *own, "stopped")


def moves_text(moves: Values | None) -> str:
    """Some features' new values, as a table's cell."""
    return stated(moves, "becomes") if moves else ""


@dataclass(frozen=True, kw_only=True, repr=False)
class AboutRow(Scoped):
    """An answer about one row, or about a whole class if `point` is None.

    `label` is None when the row's class depends on how the deployed model rounds.
    """

    label: Value
    row: int | None = None
    point: Point | None = None

    @property
    def ranges(self) -> dict[str, tuple[Value, Value]]:
        """The ranges within which numeric features were allowed to vary."""
        return self.scope.ranges

    @property
    def _trusts_its_engine(self) -> bool:
        return self.label is not None

    def _text(self, head: str, lines: list[str]) -> str:
        if self.label is None:
            return opening(self.row, "the class depends on how the deployed model rounds.", self.id)
        first = opening(self.row, f"class {shown(self.label)}{head}", self.id)
        return "\n  ".join([first, *lines, *self._notes()])


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(AboutRow):
    """Reasons, shortest or cheapest first, or sets of features of another `kind`.

    A reason lists its weightiest feature first.

    A "why-not" is a set whose change can alter the class; `witnesses` has such a change for each.
    A "likely" reason gives the class with at least the probability `precision`. An "active" set is
    the fewest inputs to leave on, with the rest switched off, that keep the class.

    `minimal`: none has a feature to spare. `shortest`: no other is shorter, or under costs cheaper,
    than one listed. `complete`: there are no others. False means that it is not known to be so.
    """

    reasons: list[Values]
    minimal: bool = False
    shortest: bool = False
    complete: bool = False
    needed: int | None = None
    """How many of a certain reason's features are known to be needed, unless it is minimal."""
    kind: Literal["reason", "why-not", "likely", "active"] = "reason"
    witnesses: list[Values] = field(default_factory=list)
    widened: list[Widened] = field(default_factory=list)
    rather_than: Value = None
    flips: int | None = None
    neighbourhood: Neighbourhood | None = None
    """The inputs that were considered, if an epsilon was given."""
    precision: Interval | None = None
    confidence: float | None = None
    """None unless `precision` is an estimate, which is wrong with a chance of 1 less this."""
    samples: int | None = None
    """The number of drawn inputs behind an estimate."""
    costs: list[float] = field(default_factory=list)

    _json = row_fields(
        "kind",
        Field("reasons", form=each(as_json)),
        "minimal",
        "shortest",
        "complete",
        Field("needed", unless=is_none),
        Field("witnesses", form=each(as_json), unless=is_empty),
        Field("widened", form=each(extents_json), unless=is_empty),
        Field("rather_than", unless=is_none),
        Field("flips", unless=is_none),
        Spread("neighbourhood", form=Neighbourhood.to_json),
        Field("precision", form=interval_json, unless=is_none),
        Field("confidence", unless=is_none),
        Field("samples", unless=is_none),
        Field("costs", unless=is_empty),
    )
    _columns = row_columns(
        *REASON_COLUMNS,
        Field("estimated precision", "_estimate", unless=is_none),
        Field("confidence", unless=is_none),
    )

    @property
    def _estimate(self) -> float | None:
        return float_below(self.precision.lower) if self.precision and self.confidence else None

    @property
    def reason(self) -> Values | None:
        """The first reason, if there is one."""
        return self.reasons[0] if self.reasons else None

    @property
    def least_precision(self) -> str:
        """The lower end of `precision`, rounded down two digits after its leading nines."""
        lower = self.precision.lower if self.precision else Fraction(1)
        nines = math.floor(-math.log10(max(float(1 - lower), 1e-5))) if lower < 1 else 0
        return outward(lower, up=False, digits=nines + 2)

    @property
    def mask(self) -> "Array | None":
        """The features of the first reason, as flags in the shape of the model's input."""
        import numpy as np

        if self.reason is None:
            return None
        flags = np.array([name in self.reason for name in self.scope.names], bool)
        return flags.reshape(input_shape(self.model))

    def plot(self, image: tuple[int, int] | None = None) -> "Figure":
        """A matplotlib figure of the row and its first reasons.

        `image` is the width and height, for a model that does not know its input's shape.
        """
        return figure([self], image)

    def drawn(self, image: Image, place: int = 0) -> "Kept":
        """One reason, under a title that says what is claimed of it."""
        from threshproof.pictures import Kept

        features = list(map(self.scope.index, self.reasons[place]))
        return Kept(f"{self.size_in_words(place, image)}\n{self._caption}", features)

    @property
    def _caption(self) -> str:
        """A few words on what a reason does, which tell an estimate from a proof."""
        if self.precision:
            least = f"probability \u2265 {self.least_precision}"
            return f"{least}\n({'an estimate, not a proof' if self.confidence else 'certified'})"
        if self.kind != "reason":
            return "can alter the class" if self.kind == "why-not" else "are enough to leave on"
        what = (
            "the class" if self.rather_than is None else f"it over {shown(self.rather_than)}"[:24]
        )
        near = self.neighbourhood or (self.flips is not None and f"within {self.flips} flips")
        return f"force {what}" + f"\n{near}"[:32] * bool(near)

    def size_in_words(self, place: int = 0, image: Image | None = None) -> str:
        """Such as "43 of the 900 pixels", for a reason on an image."""
        image = image or Image.of(self.model)
        if image is None:
            return plural(len(self.reasons[place]), "feature")
        kept = {image.pixel_of(self.scope.index(name)) for name in self.reasons[place]}
        return f"{len(kept):,} of the {image.width * image.height:,} pixels"

    def _summary(self, place: int) -> str:
        """A reason in words, or where it lies if it is many pixels of an image."""
        reason = self.reasons[place]
        image = Image.of(self.model) if len(reason) > _FEW_PIXELS and self.point else None
        if image is None or self.widened:
            return self.sentence(place)
        spots = [divmod(image.pixel_of(self.scope.index(name)), image.width) for name in reason]
        lines, columns = (span(min(each), max(each)) for each in zip(*spots, strict=True))
        state = " are as in the image" if self.kind in ("reason", "likely") else ""
        return f"{self.size_in_words(place, image)}{state}, in rows {lines} and columns {columns}"

    def sentence(self, place: int = 0) -> str:
        """One of the reasons in words, in full."""
        reason = self.reasons[place]
        if self.kind == "why-not":
            return (
                f"{joined(map(shown, reason))}, as when {stated(self.witnesses[place], 'becomes')}"
            )
        if not reason:
            return "no input" if self.kind == "active" else "no feature needs a particular value"
        return in_words(self.widened[place]) if self.widened else stated(reason)

    @property
    def _reason_lines(self) -> list[Record]:
        if not self.reasons:
            return [{"reason": "", "size": 0}]
        places = enumerate(self.reasons)
        return [{"reason": self.sentence(place), "size": len(reason)} for place, reason in places]

    def __str__(self) -> str:
        return self._text(*self._sentences())

    def _sentences(self) -> tuple[str, list[str]]:
        """What follows the class in the first line, and the other lines."""
        head = "" if self.rather_than is None else f" rather than {shown(self.rather_than)}"
        near = f" {self.neighbourhood} of the row" if self.neighbourhood else ""
        if not self.reasons:
            nothing = f"cannot be changed{near}" if self.kind == "why-not" else "is never given"
            return f"{head} {nothing}." if self.complete else f"{head}: nothing was found.", []
        others = f"whatever the other features are{near}"
        if self.flips is not None and not near:
            others = f"even if up to {plural(self.flips, 'other feature')} change"
        if self.confidence:
            head += f" has an estimated probability of {self.least_precision} or more when"
        elif self.precision:
            head += f" has probability {outward(self.precision.lower, up=False)} or more when"
        else:
            heads = {
                "why-not": f" can be altered{near} by changing",
                "active": " is kept with only these on:",
            }
            head += heads.get(self.kind, f", {others}, {'because' if self.point else 'when'}")
        many = len(self.reasons) > 1
        lines = [f"{f'{p + 1}. ' * many}{self._summary(p)}" for p in range(len(self.reasons))]
        claims = {
            "minimal": self.minimal,
            "cheapest" if self.costs else "shortest": self.shortest,
            "all that there are" if many else "the only one": self.complete,
        }
        proved = [claim for claim, holds in claims.items() if holds]
        sizes = sorted({len(self.reasons[0]), len(self.reasons[-1])})
        size = " to ".join([*map(str, sizes[:-1]), plural(sizes[-1], "feature")])
        verdict = f"proved {joined(proved)}" if proved else "not proved minimal"
        if self.needed:
            verdict = f"{self.needed} known to be needed; {verdict}"
        if self.confidence:
            verdict = (
                f"an estimate from {self.samples:,} samples with confidence {self.confidence}, "
                "not a proof"
            )
        return head, [*lines, f"({size}; {verdict})"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Relevance(AboutRow):
    """Which features are in every reason of a row, in some, or in none."""

    every: list[str] = field(default_factory=list)
    some: list[str] = field(default_factory=list)
    none: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    _json = row_fields("every", "some", "none", "unknown")

    def __str__(self) -> str:
        groups = {
            "In every reason": self.every,
            "In some reasons": self.some,
            "In no reason": self.none,
            "Not settled": self.unknown,
        }
        return self._text(
            ".", [f"{k}: {', '.join(map(shown, v))}." for k, v in groups.items() if v]
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Coverage(Scoped):
    """Reasons with their classes, and how many rows of a data set each one covers."""

    reasons: list[Values]
    widened: list[Widened]
    labels: list[Value]
    covered: list[int]
    """For each reason, the rows that match it."""
    together: list[int]
    """For each reason, the rows that match it or an earlier one."""
    rows: int
    vacuous: bool = False
    """Whether the reason that was given is met by no input that the rules allow."""

    _json = Fields("rows", "share", Field("results", "_results"), "vacuous", "stopped")
    _columns = Fields(Lines("_results"))

    @property
    def status(self) -> Status:
        return Status.BAD_INPUT if self.vacuous else super().status

    @property
    def share(self) -> float:
        """The share of the rows that some reason covers."""
        return self.together[-1] / self.rows if self.together else 0.0

    @property
    def _results(self) -> list[Record]:
        keys = ("class", "reason", "covered", "together", "widened")
        columns: list[Any] = [self.labels, map(as_json, self.reasons), self.covered, self.together]
        columns += [list(map(extents_json, self.widened))] if self.widened else []
        return [dict(zip(keys, line, strict=False)) for line in zip(*columns, strict=True)]

    def __str__(self) -> str:
        lines = [
            f"{plural(len(self.reasons), 'reason')}, "
            f"covering {self.share:.1%} of {plural(self.rows, 'row')}"
        ]
        texts = list(map(in_words, self.widened)) or list(map(stated, self.reasons))
        for label, text, covered in zip(self.labels, texts, self.covered, strict=True):
            outcome = "not settled" if self.stopped else "no one class"
            outcome = "vacuous: no input meets the rules" if self.vacuous else outcome
            outcome = outcome if label is None else f"class {shown(label)}"
            lines.append(f"{covered / self.rows:6.1%}  {outcome} when {text}")
        return "\n  ".join(lines + self._notes())


_MOST_DRAWN = 4


def figure(answers: Sequence[Explanation], size: Sequence[int] | None = None) -> "Figure":
    """A line for each answer: its row, and its first reasons."""
    from threshproof import pictures

    image = Image.of(answers[0].model, size)
    if image is None:
        raise InputError(
            "the model's input is not known to be an image; plot(image=(width, height)) draws it"
        )
    lines = []
    for why in answers:
        if why.point is None:
            raise InputError("a picture needs a row, and these reasons are about a whole class")
        label = "" if why.row is None else f"row {row_name(why.row, why.id)}"[:24]
        title = "no certain class" if why.label is None else f"class {shown(why.label)}"[:24]
        reasons = [why.drawn(image, place) for place in range(len(why.reasons))[:_MOST_DRAWN]]
        lines.append(pictures.Shaded(label, title, list(map(float, why.point)), reasons))
    return pictures.reasons(lines, image, *pictures.black_and_white(answers[0].model.features))
