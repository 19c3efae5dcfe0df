"""A solver's verdict on a property, from the property's statement alone."""

from itertools import pairwise
from typing import Any

from threshproof.circuit.gates import Gate
from threshproof.circuit.oracle import Engine
from threshproof.conditions.properties import Effect, Outcome
from threshproof.model.axes import corners
from threshproof.model.budget import Budget
from threshproof.model.features import ordinary
from threshproof.model.layers import Table
from threshproof.solvers.reference.gates import Gates, amount, every, negation, some
from threshproof.solvers.reference.questions import Literals, Question


class Breaches:
    """The inputs, or pairs of inputs, that break a claim.

    A pair has one more axis, for the feature's value in its second row.
    """

    def __init__(self, engine: Engine, claim: Outcome | Effect) -> None:
        model, self._rounds = claim.model, claim.model.rounds
        if isinstance(claim, Outcome):
            axes, row = model.axes, Gates(model)
            premise = row.allowed(row.meets(claim.condition))
            breach = row.avoids if claim.always else row.gives
            breaches = [breach(claim.winner, surely=surely) for surely in (True, False)]
        else:
            axes, exact = (*model.axes, model.axes[claim.feature]), _rounds_alike(claim)
            row = Gates(model, exact=exact)
            twin = Gates(model, {claim.feature: len(model.axes)}, exact=exact)
            premise = _pairs(claim, row, twin)
            breaches = [_falls(row, twin, surely) for surely in (True, False)]
        self._cases = Question(engine, axes, premise)
        self._sure, self._maybe = (Question(engine, axes, every(premise, b)) for b in breaches)

    def verdict(self, budget: Budget) -> str:
        """As a Verdict has it. "unknown" means that rounding decides; a limit raises Stopped."""
        if not self._maybe.admits({}, budget):
            return "proved" if self._cases.admits({}, budget) else "vacuous"
        return "refuted" if not self._rounds or self._sure.admits({}, budget) else "unknown"

    def include(self, point: Literals, budget: Budget) -> bool:
        """Whether a point breaks the claim under every rounding."""
        return self._sure.admits(point, budget)


def _pairs(claim: Effect, row: Gates, twin: Gates) -> Gate:
    """Both rows are allowed, and the feature moves in the way that must not lower the class."""
    feature, other = claim.feature, len(claim.model.axes)
    parts = [each.allowed(each.meets(claim.condition)) for each in (row, twin)]
    up, down = (Gate({other: sign, feature: -sign}, strict=True) for sign in (1, -1))
    if claim.kind == "ignores":
        return every(*parts, some(up, down))
    unordered = claim.model.features[feature].special_codes
    parts += [negation(each.among(feature, unordered)) for each in (row, twin) if unordered]
    return every(*parts, up if claim.kind == "increasing" else down)


def _falls(row: Gates, twin: Gates, surely: bool) -> Gate:
    """For some level, the first row's class is at it or above, and the second row's is below."""
    places = range(len(row.model.classes))

    def among(gates: Gates, inside: range) -> Gate:
        if surely:
            return every(*(gates.avoids(c, surely=True) for c in places if c not in inside))
        return some(*(gates.gives(c, surely=False) for c in inside))

    return some(*(every(among(row, places[at:]), among(twin, places[:at])) for at in places[1:]))


def _rounds_alike(claim: Effect) -> bool:
    """Whether the model promises that rounding cannot turn the feature's effect round."""
    weights: list[Any] = [row[claim.feature] for row in claim.model.layers[0].weights]
    if not any(weights):
        return True
    feature, weight = claim.model.features[claim.feature], weights[0]
    slope = weight.slope if isinstance(weight, Table) else weight
    ends = corners(feature.axis.cells(feature.cuts, ordinary(feature)))
    if not slope and claim.kind != "ignores" and len(weights) == len(claim.model.layers) == 1:
        bins = {sum(cut <= code for cut in feature.cuts): code for code in ends}
        scores = [amount(feature, weight, code) for code in bins.values()]
        rising = scores if claim.kind == "increasing" else scores[::-1]
        [error] = claim.model.layers[0].rounding
        is_clear = all(low + error < high - error for low, high in pairwise(rising))
        return claim.model.rounds_monotonically and is_clear
    has_steps = len({amount(feature, weight, code) - slope * code for code in ends}) != 1
    rise = {"increasing": slope, "decreasing": -slope, "ignores": 0}[claim.kind]
    return claim.model.rounds_monotonically and rise > 0 and not has_steps
