"""A solver's verdict on a property, or on whether two models differ, from the statement alone."""

from typing import Any

from threshproof.circuit.gates import Gate, Steps
from threshproof.core.axes import corners
from threshproof.core.budget import Budget
from threshproof.crosschecker.reference.enumerator import GateSolver, Literals, prime_implicants
from threshproof.crosschecker.reference.gates import ModelGates, amount, every, negation, some
from threshproof.crosschecker.reference.scopes import model_in
from threshproof.model.features import Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import Outcome
from threshproof.solvers.engines import Engine


class Breaches:
    """The inputs, or pairs of inputs, that break a claim.

    A pair has more axes: `moved` has one for each feature that may differ in its second row.
    """

    def __init__(self, engine: Engine, claim: Outcome | Effect) -> None:
        model = model_in(claim.model, claim.scope)
        self._rounds = model.rounds
        self.moved: dict[int, int] = {}
        if isinstance(claim, Outcome):
            axes, row = model.scope.axes, ModelGates(model)
            premise = row.allowed(row.meets(claim.condition))
            breach = row.avoids if claim.always else row.gives
            breaches = [breach(claim.winner, surely=surely) for surely in (True, False)]
        else:
            features, exact = [claim.feature, *claim.others], _rounds_alike(model, claim)
            axes = (*model.scope.axes, *(model.scope.axes[feature] for feature in features))
            self.moved = dict(zip(features, range(len(model.scope.axes), len(axes)), strict=True))
            row, twin = ModelGates(model, exact=exact), ModelGates(model, self.moved, exact=exact)
            premise = _pairs(claim, row, twin, self.moved)
            apart = [_scored_apart(model, self.moved)] * row.rounds
            apart += _stepped_against(claim, row, twin)
            breaches = [every(_falls(row, twin, surely), *apart) for surely in (True, False)]
        self._cases = GateSolver(engine, axes, premise)
        self._sure, self._maybe = (GateSolver(engine, axes, every(premise, b)) for b in breaches)

    def verdict(self, budget: Budget) -> str:
        """As a Verdict has it. "unknown" means that rounding decides; a limit raises Stopped."""
        if not self._maybe.admits({}, budget):
            return "proved" if self._cases.admits({}, budget) else "vacuous"
        return "refuted" if not self._rounds or self._sure.admits({}, budget) else "unknown"

    def include(self, point: Literals, budget: Budget) -> bool:
        """Whether a point breaks the claim under every rounding."""
        return self._sure.admits(point, budget)


def _pairs(claim: Effect, row: ModelGates, twin: ModelGates, moved: dict[int, int]) -> Gate:
    """Both rows are allowed, and a feature moves in the way that must not lower the class."""
    parts = [each.allowed(each.meets(claim.condition)) for each in (row, twin)]
    ups, downs = (
        [Gate({other: sign, own: -sign}, strict=True) for own, other in moved.items()]
        for sign in (1, -1)
    )
    if claim.kind == "ignores":
        return every(*parts, some(*ups, *downs))
    unordered = row.model.features[claim.feature].special_codes
    parts += [negation(each.among(claim.feature, unordered)) for each in (row, twin) if unordered]
    return every(*parts, *(ups if claim.kind == "increasing" else downs))


def _scored_apart(model: Model, moved: dict[int, int]) -> Gate:
    """The pairs of which the model does not promise that the source scores the second no lower."""
    if not model.rounds_monotonically or list(map(len, model.layers)) != [1]:
        return every()
    changes = []
    for own, other in moved.items():
        feature, weight = model.features[own], model.layers[0].weights[0][own]
        slope = weight.slope if isinstance(weight, Table) else weight
        # A card adds its points in a fixed order, and so does a boosting machine.
        if model.source.adds_tables if model.source else model.cutoff is not None:
            starts = [low for low, _ in feature.axis.cells(feature.cuts)]
            scores = tuple(int(amount(feature, weight, code) - slope * code) for code in starts)
            cuts = tuple(starts[1:])
            sides = {own: Steps(cuts, scores), other: Steps(cuts, tuple(-s for s in scores))}
            changes.append(Gate({own: slope, other: -slope} if slope else {}, sides, strict=True))
            continue
        for sign in (1, -1):
            if slope or not isinstance(feature, Numeric):
                changes.append(Gate({own: sign, other: -sign}, strict=True))
                continue
            for cut in feature.cuts:
                sides = {own: Steps((cut,), (0, sign)), other: Steps((cut,), (0, -sign))}
                changes.append(Gate(tables=sides, strict=True))
    return some(*changes)


def _stepped_against(claim: Effect, row: ModelGates, twin: ModelGates) -> list[Gate]:
    """A card with a hidden layer promises that no higher value turns a unit off.

    So its total falls only if the higher value turns on a unit whose points go against the claim.
    """
    model, is_rising = row.model, claim.kind == "increasing"
    first, *later = model.layers
    is_card = model.rounds_monotonically and model.cutoff is not None
    if claim.kind == "ignores" or not is_card or list(map(len, later)) != [1]:
        return []
    if any(sum(map(bool, weights)) > 1 for weights in first.weights):
        return []
    lower, higher = (row, twin) if is_rising else (twin, row)
    points: Any = later[0].weights[0]
    turned = [
        every(higher.unit(0, unit, False), negation(lower.unit(0, unit, True)))
        for unit, weights in enumerate(first.weights)
        if weights[claim.feature] and points[unit] and (points[unit] < 0) == is_rising
    ]
    return [some(*turned)]


def _falls(row: ModelGates, twin: ModelGates, surely: bool) -> Gate:
    """For some level, the first row's class is at it or above, and the second row's is below."""
    places = range(len(row.model.classes))

    def among(gates: ModelGates, inside: range) -> Gate:
        if surely:
            return every(*(gates.avoids(c, surely=True) for c in places if c not in inside))
        return some(*(gates.gives(c, surely=False) for c in inside))

    return some(*(every(among(row, places[at:]), among(twin, places[:at])) for at in places[1:]))


def _rounds_alike(model: Model, claim: Effect) -> bool:
    """Whether the model promises that rounding cannot turn the feature's effect round."""
    rows = model.layers[0].weights
    weights: list[Any] = [row[f] for row in rows for f in (claim.feature, *claim.others)]
    if not any(weights):
        return True
    feature, weight = model.features[claim.feature], weights[0]
    slope = weight.slope if isinstance(weight, Table) else weight
    ends = corners(feature.axis.cells(feature.cuts, feature.ordinary))
    has_steps = len({amount(feature, weight, code) - slope * code for code in ends}) != 1
    rise = {"increasing": slope, "decreasing": -slope, "ignores": 0}[claim.kind]
    return model.rounds_monotonically and rise > 0 and not has_steps


class Differences:
    """The models have the same classes and the same features, in any order, and the first's rules.

    `sure` is about the inputs on which they differ under every rounding, and `maybe` under some.
    """

    def __init__(self, engine: Engine, first: Model, second: Model) -> None:
        one = ModelGates(first)
        other = ModelGates(second, dict(enumerate(map(first.scope.index, second.names))))
        places = range(len(first.classes))

        def is_not_shared(own: int) -> Gate:
            return some(one.avoids(own, surely=True), other.avoids(own, surely=True))

        def may_part(own: int) -> Gate:
            return every(one.gives(own, surely=False), other.avoids(own, surely=False))

        self.sure = GateSolver(
            engine, first.scope.axes, one.allowed(every(*map(is_not_shared, places)))
        )
        self.maybe = GateSolver(engine, first.scope.axes, one.allowed(some(*map(may_part, places))))

    def cubes(self, budget: Budget) -> list[Literals]:
        """The minimal sets of literals that make the models differ under every rounding."""
        circuit = self.sure.circuit
        rest = GateSolver(self.sure.engine, circuit.axes, negation(circuit.output))
        return list(prime_implicants(rest, None, budget))
