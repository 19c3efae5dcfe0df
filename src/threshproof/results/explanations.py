"""Answers about why a row has its class."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from threshproof.core.axes import Point
from threshproof.core.decimals import between
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.core.numbers import float_below
from threshproof.core.wording import (
    abridged,
    as_json,
    cut,
    joined,
    opening,
    outward,
    plural,
    row_name,
    shown,
    span,
    stated,
)
from threshproof.results.base import Drawable, Results, Scoped, Status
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
    from threshproof.pictures import Kept, ReasonTable

_FEW_PIXELS = 12
"""A reason on an image is printed in full if it has no more values."""
_REASONS_DRAWN, _FEATURES_DRAWN = 4, 25
_IMAGES_DRAWN, ROWS_DRAWN = 24, 6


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
        own = set(self)
        self.others = [value for value in every if value not in own]

    def __str__(self) -> str:
        if 0 < 2 * len(self.others) < len(self):
            return f"anything but {joined(map(shown, self.others), 'or')}"
        return joined(map(shown, self), "or")

    @property
    def abridged(self) -> str:
        """The same, or the first of the categories if that would be long."""
        text = str(self)
        return text if abridged(text) == text else joined(cut(map(shown, self)), "or")


Widened = dict[str, Range | Categories]


def in_words(extents: Widened, *, whole: bool = False) -> str:
    texts = {
        name: x.abridged if isinstance(x, Categories) and not whole else str(x)
        for name, x in extents.items()
    }
    parts = [f"{shown(name)} is {text}" for name, text in texts.items()]
    if len(parts) <= 2:
        return joined(parts)
    return "; ".join(parts if whole else cut(parts))  # commas would be lost among the values' own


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
    return stated(moves, "becomes", whole=True) if moves else ""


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

    def _cells(self) -> list[Record]:
        if self.label is None:
            return [{"row": self.row, "class": "depends on rounding"}]
        return super()._cells()

    def _text(self, head: str, lines: list[str]) -> str:
        if self.label is None:
            return opening(self.row, "the class depends on how the deployed model rounds.", self.id)
        first = opening(self.row, f"class {shown(self.label)}{head}", self.id)
        return "\n  ".join([first, *lines, *self._notes()])


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(AboutRow, Drawable):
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
        """A matplotlib figure of the row and its first reasons, as an image or as a table.

        `image` is the width and height, for a model that does not know its input's shape.
        """
        return Results([self]).plot(image=image)

    def _image(self, size: Sequence[int] | None = None) -> Image | None:
        if size is not None and self.point is None:
            raise InputError("an image needs a row, and these reasons are about a whole class")
        return None if self.point is None else Image.of(self.model, size)

    def _most_drawn(self, image: Sequence[int] | None = None) -> int:
        return _IMAGES_DRAWN if self._image(image) else ROWS_DRAWN

    @classmethod
    def _draw(
        cls, answers: Sequence[Self], image: Sequence[int] | None = None
    ) -> tuple["Figure", list[str]]:
        from threshproof import pictures

        has_more = any(len(why.reasons) > _REASONS_DRAWN for why in answers)
        notes = [f"Only the first {_REASONS_DRAWN} reasons are drawn."] * has_more
        if not (shape := answers[0]._image(image)):
            return pictures.reason_tables([why._drawn_table() for why in answers]), notes
        lines = []
        for why in answers:
            label = "" if why.row is None else f"row {row_name(why.row, why.id)}"[:24]
            title = "no certain class" if why.label is None else f"class {shown(why.label)}"[:24]
            reasons = [why.drawn(shape, p) for p in range(len(why.reasons))[:_REASONS_DRAWN]]
            lines.append(pictures.Shaded(label, title, list(map(float, why.point or ())), reasons))
        ends = pictures.black_and_white(answers[0].model.features)
        return pictures.reasons(lines, shape, *ends), notes

    def _drawn_table(self) -> "ReasonTable":
        """A line for each feature, those of the first reasons on top, and a column for each."""
        from threshproof.pictures import ReasonTable

        reasons = self.reasons[:_REASONS_DRAWN]
        asked: Sequence[dict[str, Any]] = self.widened or reasons
        names = list(dict.fromkeys(name for reason in reasons for name in reason))
        if len(self.scope.names) <= _FEATURES_DRAWN:
            names = list(dict.fromkeys([*names, *self.scope.names]))
        names = names[:_FEATURES_DRAWN]
        labels = list(map(shown, names))
        if self.point is not None:
            row = self.scope.values(self.point, map(self.scope.index, names))
            labels = [stated({name: row[name]}) for name in names]
        columns = []
        for place, reason in enumerate(reasons):
            if self.kind == "why-not":
                cells = {name: f"to {shown(x)}" for name, x in self.witnesses[place].items()}
            else:
                cells = {name: shown(x) for name, x in asked[place].items()}
            more = len(reason.keys() - set(names))
            columns.append([*map(cells.get, names), f"{more:,} more" if more else None])
        rest = len(self.scope.names) - len(names)
        labels += [plural(rest, "other feature")] * bool(rest)
        title = self._text(*Explanation._sentences(self)).split("\n")[0]
        return ReasonTable(title, labels, columns, self._standing if reasons else "")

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
        what = "the class" if self.rather_than is None else f"it over {shown(self.rather_than)}"
        verbs = {"why-not": "can alter the class", "active": "are enough to leave on"}
        near = self.neighbourhood or (
            self.flips is not None and f"within {plural(self.flips, 'flip')}"
        )
        return verbs.get(self.kind, f"force {what}") + f"\n{near}" * bool(near)

    @property
    def _meaning(self) -> str:
        if self.precision:
            return "A reason gives the class with at least that precision."
        caption = self._caption.replace("\n", " ").replace("it over", "the class over", 1)
        return f"The features of each {self._heading} {caption}."

    @property
    def _heading(self) -> str:
        return {"why-not": "why-not", "active": "active set"}.get(self.kind, "reason")

    def _cells(self) -> list[Record]:
        if self.label is None:
            return super()._cells()
        first = {"row": self.row, "class": self.label, **self._own_cells}
        if not self.reasons:
            nothing = "there is none" if self.complete else "none was found"
            return [first | {self._heading: nothing, "stopped": self.stopped}]
        is_list = len(self.reasons) > 1 and bool(self._proved)
        how = f"estimated, with confidence {self.confidence}" if self.confidence else "certified"
        last = {
            "precision": self.precision and f"{self.least_precision} ({how})",
            "proved": f"of all {len(self.reasons):,}: " * is_list + ", ".join(self._proved),
            "stopped": self.stopped,
        }
        lines = [
            {self._heading: self._summary(place), "size": len(reason)}
            for place, reason in enumerate(self.reasons)
        ]
        again = {"row": self.row, "class": self.label}
        return [first | lines[0] | last, *(again | line for line in lines[1:])]

    @property
    def _own_cells(self) -> Record:
        return {}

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
            # The reasons of a full list may differ only in their last features.
            return self.sentence(place, whole=self.complete and len(self.reasons) > 1)
        spots = [divmod(image.pixel_of(self.scope.index(name)), image.width) for name in reason]
        lines, columns = (span(min(each), max(each)) for each in zip(*spots, strict=True))
        state = " are as in the image" if self.kind in ("reason", "likely") else ""
        return f"{self.size_in_words(place, image)}{state}, in rows {lines} and columns {columns}"

    def sentence(self, place: int = 0, *, whole: bool = True) -> str:
        """One of the reasons in words. Unless it is wanted `whole`, a long one is cut."""
        reason = self.reasons[place]
        if self.kind == "why-not":
            names = list(map(shown, reason))
            change = stated(self.witnesses[place], "becomes", whole=whole)
            return f"{joined(names if whole else cut(names))}, as when {change}"
        if not reason:
            return "no input" if self.kind == "active" else "no feature needs a particular value"
        if self.widened:
            return in_words(self.widened[place], whole=whole)
        return stated(reason, whole=whole)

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
        return head, [*lines, self._standing]

    @property
    def _proved(self) -> list[str]:
        claims = {
            "minimal": self.minimal,
            "cheapest" if self.costs else "shortest": self.shortest,
            "all that there are" if len(self.reasons) > 1 else "the only one": self.complete,
        }
        return [claim for claim, holds in claims.items() if holds]

    @property
    def _standing(self) -> str:
        """Such as "(2 features; proved minimal and shortest)"."""
        proved = self._proved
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
        return f"({size}; {verdict})"


@dataclass(frozen=True, kw_only=True, repr=False)
class Relevance(AboutRow):
    """Which features are in every reason of a row, in some, or in none."""

    every: list[str] = field(default_factory=list)
    some: list[str] = field(default_factory=list)
    none: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    _json = row_fields("every", "some", "none", "unknown")
    _meaning = "A feature is in every reason of its row, in some, or in none."

    def __str__(self) -> str:
        groups = {
            "In every reason": self.every,
            "In some reasons": self.some,
            "In no reason": self.none,
            "Not settled": self.unknown,
        }
        return self._text(
            ".", [f"{k}: {', '.join(cut(map(shown, v)))}." for k, v in groups.items() if v]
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
