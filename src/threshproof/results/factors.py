"""What cost a row the most points, as an adverse-action notice gives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, Self

from threshproof.circuit.lowering import compiled
from threshproof.core.axes import LARGEST
from threshproof.core.budget import Limit
from threshproof.core.decimals import decimal
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, to_text
from threshproof.core.wording import cut, plural, shown, stated
from threshproof.results.explanations import REASON_COLUMNS, ROWS_DRAWN, Explanation, row_columns
from threshproof.results.fields import (
    Field,
    Fields,
    Record,
    Spread,
    each,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FACTORS_DRAWN = 25


class Factor(NamedTuple):
    """How many more points a feature would give at its best ordinary value."""

    feature: str
    points_lost: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Ranked(Explanation):
    """Reasons, with the `top` features that cost the row most points towards the class `wanted`.

    `sufficient` says whether the row's values of those `factors` force its class by themselves. It
    is None if a limit or rounding leaves that open. Of more than two classes, a row that has the
    wanted one has no single rival to count points against, so it has neither.
    """

    top: int
    wanted: Value
    factors: list[Factor]
    sufficient: bool | None

    _json = Fields(
        *Explanation._json,
        Spread("_card"),
        "wanted",
        Field("factors", form=each(Factor._asdict)),
        "sufficient",
    )
    _columns = row_columns(Spread("_card"), Spread("_factor_cells"), "sufficient", *REASON_COLUMNS)

    @cached_property
    def total(self) -> Number | None:
        """The row's exact points, if the model is a scorecard and none of them is in doubt."""
        model = self.model
        if model.cutoff is None or self.point is None or self.label is None:
            return None
        scores = compiled(model, self.scope).at(self.point).scores
        return None if scores is None else scores[0] + model.cutoff

    @property
    def _card(self) -> dict[str, float | None]:
        if self.model.cutoff is None:
            return {}
        total = None if self.total is None else as_float(self.total)
        return {"total": total, "cutoff": as_float(self.model.cutoff)}

    @property
    def _factor_cells(self) -> Record:
        columns: Record = {}
        for place in range(min(self.top, len(self.scope.features))):
            name, lost = self.factors[place] if place < len(self.factors) else (None, None)
            columns |= {f"factor {place + 1}": name, f"points lost {place + 1}": lost}
        return columns

    @property
    def _own_cells(self) -> Record:
        total = self._points if self.total is not None else None
        cells: Record = {"points": total}
        factors = [f"{self._value(name)}: {points(lost)}" for name, lost in self.factors]
        cells[f"points lost for class {shown(self.wanted)}"] = "; ".join(cut(factors))
        return cells | {"these force the class": self.sufficient if self._is_judged else None}

    @property
    def _points(self) -> str:
        return points(self.total or 0, apart_from=self.model.cutoff or 0)

    @property
    def _is_judged(self) -> bool:
        """Nobody asks whether what a row lost is why it won."""
        return bool(self.factors) and self.label != self.wanted

    def _value(self, name: str) -> str:
        return stated(self.scope.values(self.point or (), [self.scope.index(name)]))

    @classmethod
    def _draw(
        cls, answers: Sequence[Self], image: Sequence[int] | None = None
    ) -> tuple["Figure", list[str]]:
        """The factors, or the reasons if an `image` is asked for or no row has a factor."""
        from threshproof.pictures import Bar, BarChart, bar_charts

        if image or not any(answer.factors for answer in answers):
            return super()._draw(answers, image)
        charts = []
        for x in answers:
            factors = x.factors[:_FACTORS_DRAWN]
            bars = [Bar(x._value(name), lost, lost, points(lost)) for name, lost in factors]
            title = [x._text(x._head, []).split("\n")[0], *x._verdict]
            if len(factors) < len(x.factors):
                title.append(f"The first {len(factors)} are drawn.")
            charts.append(BarChart(" ".join(title), f"points lost against the {x._best}", bars))
        return bar_charts(charts), []

    def _most_drawn(self, image: Sequence[int] | None = None) -> int:
        return super()._most_drawn(image) if image else ROWS_DRAWN

    @property
    def _head(self) -> str:
        if self.total is None or self.model.cutoff is None:
            return "."
        return f", with {self._points} points against a cut-off of {in_full(self.model.cutoff)}."

    @property
    def _best(self) -> str:
        return f"best value for class {shown(self.wanted)}"

    @property
    def _verdict(self) -> list[str]:
        """Whether the factors force the class."""
        if not self._is_judged:
            return []
        label = f"class {shown(self.label)}"
        label += "" if self.rather_than is None else f" rather than {shown(self.rather_than)}"
        is_one = len(self.factors) == 1
        these = "this factor" if is_one else f"these {plural(len(self.factors), 'factor')} together"
        verdicts = {
            True: f"Proved: {these} force{'s' * is_one} {label}, whatever the other features are.",
            False: f"{these.capitalize()} do{'es' * is_one} not force {label}.",
            None: f"It is not known whether {these} force{'s' * is_one} {label}.",
        }
        return [verdicts[self.sufficient]]

    def _sentences(self) -> tuple[str, list[str]]:
        because, reasons = super()._sentences()
        if self.label == self.wanted and len(self.model.classes) > 2:
            return because, reasons
        reasons = [f"It has class {shown(self.label)}{because}", *(f"  {x}" for x in reasons)]
        if not self.factors and self.sufficient is None and self.stopped == Limit.ROUNDING:
            return self._head, ["The points that it loses depend on rounding.", *reasons]
        if not self.factors:
            return self._head, [f"No feature loses points against its {self._best}.", *reasons]
        lines = [f"Points lost against each feature's {self._best}:"]
        for place, (name, lost) in enumerate(self.factors, 1):
            lines.append(f"  {place}. {self._value(name)}: {points(lost)}")
        return self._head, [*lines, *self._verdict, *reasons]


def as_float(amount: Number) -> float:
    return float(max(-LARGEST["float64"], min(amount, LARGEST["float64"])))


def in_full(amount: Number) -> str:
    return decimal(float(amount)) if as_float(amount) == amount else to_text(amount)


def points(amount: Number | float, apart_from: Number = 0) -> str:
    """To two decimals and three digits, or more if need be to stay on its side of `apart_from`."""
    exact = Fraction(amount)
    if exact == apart_from:
        return in_full(exact)
    is_above = exact > apart_from
    for places in count(2):
        units, edge = round(exact * 10**places), apart_from * 10**places
        is_apart = units > edge if is_above else units < edge
        if is_apart and (abs(units) >= 100 or not exact):
            break
    return f"{Decimal(f'{units}e-{places}'):f}".rstrip("0").rstrip(".")
