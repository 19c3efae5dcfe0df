"""What cost a row the most points, as an adverse-action notice gives it."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import NamedTuple

from threshproof.circuit.lowering import compiled
from threshproof.core.axes import LARGEST
from threshproof.core.budget import Limit
from threshproof.core.decimals import decimal
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, to_text
from threshproof.core.wording import plural, shown, stated
from threshproof.results.explanations import REASON_COLUMNS, Explanation, row_columns
from threshproof.results.fields import (
    Field,
    Fields,
    Record,
    Spread,
    each,
)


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

    def _sentences(self) -> tuple[str, list[str]]:
        head, label, cutoff = ".", f"class {shown(self.label)}", self.model.cutoff
        if self.total is not None and cutoff is not None:
            total = points(self.total, apart_from=cutoff)
            head = f", with {total} points against a cut-off of {in_full(cutoff)}."
        is_wanted = self.label == self.wanted
        because, reasons = super()._sentences()
        if is_wanted and len(self.model.classes) > 2:
            return because, reasons
        reasons = [f"It has {label}{because}", *(f"  {line}" for line in reasons)]
        best = f"best value for class {shown(self.wanted)}"
        if not self.factors and self.sufficient is None and self.stopped == Limit.ROUNDING:
            return head, ["The points that it loses depend on rounding.", *reasons]
        if not self.factors:
            return head, [f"No feature loses points against its {best}.", *reasons]
        lines = [f"Points lost against each feature's {best}:"]
        for place, (name, lost) in enumerate(self.factors, 1):
            value = self.scope.values(self.point or (), [self.scope.index(name)])
            lines.append(f"  {place}. {stated(value)}: {points(lost)}")
        if is_wanted:  # nobody asks whether what a row lost is why it won
            return head, [*lines, *reasons]
        label += "" if self.rather_than is None else f" rather than {shown(self.rather_than)}"
        is_one = len(self.factors) == 1
        these = "this factor" if is_one else f"these {plural(len(self.factors), 'factor')} together"
        verdicts = {
            True: f"Proved: {these} force{'s' * is_one} {label}, whatever the other features are.",
            False: f"{these.capitalize()} do{'es' * is_one} not force {label}.",
            None: f"It is not known whether {these} force{'s' * is_one} {label}.",
        }
        return head, [*lines, verdicts[self.sufficient], *reasons]


def as_float(amount: Number) -> float:
    return float(max(-LARGEST["float64"], min(amount, LARGEST["float64"])))


def in_full(amount: Number) -> str:
    return decimal(float(amount)) if as_float(amount) == amount else to_text(amount)


def points(amount: Number | float, apart_from: Number = 0) -> str:
    """To two decimals and three digits, or more if need be to stay on its side of `apart_from`."""
    exact = Fraction(amount)
    if exact == apart_from:
        return in_full(exact)
    for places in count(2):
        units = round(exact * 10**places)
        is_apart = (units - apart_from * 10**places) * (exact - apart_from) > 0
        if is_apart and (abs(units) >= 100 or not exact):
            break
    return f"{Decimal(f'{units}e-{places}'):f}".rstrip("0").rstrip(".")
