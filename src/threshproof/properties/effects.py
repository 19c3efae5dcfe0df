"""Properties of pairs of rows: that the class ignores some features, or moves one way with one."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import (
    NEVER,
    Gate,
    Steps,
    all_of,
    any_of,
    combined,
    renumbering,
    within,
)
from threshproof.circuit.lowering import Compiled, compiled, without_rounding
from threshproof.circuit.problem import Problem
from threshproof.circuit.simplify import can_pass_in_order, cancelled, confine, simplify, span
from threshproof.circuit.steps import CardSteps
from threshproof.core.axes import Axis, Point, intersection
from threshproof.core.budget import paced
from threshproof.core.wording import joined, shown
from threshproof.model.features import Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.properties.outcomes import Property


def _term(gate: Gate, feature: int) -> Gate:
    """The part of a gate's sum that one feature adds."""
    tables = {feature: gate.tables[feature]} if feature in gate.tables else {}
    return Gate({feature: gate.slopes.get(feature, 0)}, tables)


def _is_promised(model: Model) -> bool:
    return model.rounds_monotonically and model.is_additive and len(model.layers[0]) == 1


@dataclass(frozen=True)
class Effect(Property):
    """How the class can move between two rows that differ in one feature, or in some of several.

    Classes and categories are ordered as the model lists them, and special values have no place in
    that order. The circuit has one more axis for each feature, for its value in the second row.
    """

    feature: int
    kind: Literal["ignores", "increasing", "decreasing"]
    others: tuple[int, ...] = ()
    """The features that are ignored together with the first."""

    @cached_property
    def twins(self) -> dict[int, int]:
        """For each feature that may differ, its axis in the second row."""
        features = (self.feature, *self.others)
        return {feature: axis for axis, feature in enumerate(features, len(self.scope.axes))}

    @cached_property
    def is_immune(self) -> bool:
        """Whether rounding cannot break the claim where exact arithmetic keeps it."""
        weights: list[Any] = [row[f] for row in self.compiled.layers[0].weights for f in self.twins]
        if not any(weights):
            return True
        own, weight = self.scope.features[self.feature], weights[0]
        if isinstance(weight, Table):
            steps = Steps(own.cuts, tuple(weight.scores))
            scores = {steps.at(low) for low, _ in own.axis.cells(own.cuts, own.ordinary)}
            weight = weight.slope if len(scores) == 1 else 0
        agrees = self.kind == ("increasing" if weight > 0 else "decreasing")
        return self.model.rounds_monotonically and weight != 0 and agrees

    @property
    def _exact(self) -> Compiled:
        return compiled(self.model, without_rounding(self.model, self.scope))

    @property
    def _judged(self) -> Compiled:
        return self._exact if self.is_immune else self.compiled

    @property
    def _adds_points(self) -> bool:
        """Whether the model is a card that rounds, whose total falls only if some points do."""
        model = self.model
        is_card = model.source.adds_tables if model.source else model.cutoff is not None
        return is_card and _is_promised(model) and self._judged.rounds

    def _is_binned(self, feature: int) -> bool:
        """Whether a number acts only through its bins, in the source's arithmetic too."""
        model = self._judged
        weights = (row[feature] for row in model.layers[0].weights)
        return (
            isinstance(self.scope.features[feature], Numeric)
            and (_is_promised(self.model) or not model.rounds)
            and not any(w.slope if isinstance(w, Table) else w for w in weights)
        )

    @property
    def assumed(self) -> Scope:
        if self.kind == "ignores":
            return self.scope
        return self.scope.varied(ordered=self.scope.features[self.feature])

    @property
    def axes(self) -> Sequence[Axis]:
        return (*self.scope.axes, *(self.scope.axes[feature] for feature in self.twins))

    @property
    def cases(self) -> Problem:
        return simplify(self.axes, self._pairs(renumbering(self.twins)))

    @cached_property
    def cancels(self) -> bool:
        """Whether the features' own terms prove the claim, since the two rows share all others.

        A class can fall only if it beats a lower one in the first row, and loses in the second.
        """
        model = self._exact if self._adds_points else self._judged
        own, twins = self.feature, self.twins
        if model.has_hidden_layers:
            return not any(row[f] for row in model.layers[0].weights for f in twins)
        # The checker narrows by gates in lowest terms, and must find the same box.
        premise = Circuit(self.scope.axes, self.premise).output
        box, second = dict(confine(self.scope.axes, premise).box), renumbering(twins)
        falls = (
            cancelled(model.beats(c, d, surely=False), second(model.beats(d, c, surely=False)))
            for d, c in combinations(range(len(model.classes)), 2)
        )
        if self.kind == "ignores":
            box |= {twin: box[feature] for feature, twin in twins.items() if feature in box}
            return not any(fall.passes(span(fall, self.axes, box)[1]) for fall in falls)
        axis, cuts = self.scope.axes[own], self.scope.features[own].cuts
        domain = intersection(self.scope.features[own].ordinary, box.get(own, axis.domain))
        if self._is_binned(own):  # one value speaks for each bin
            bins = {bisect_right(cuts, low): (low, low) for low, _ in axis.cells(cuts, domain)}
            domain = tuple(bins.values())
        order = (own, twins[own]) if self.kind == "increasing" else (twins[own], own)
        return not any(can_pass_in_order(fall, *order, axis, domain) for fall in falls)

    def breach(self, *, surely: bool) -> Gate:
        if self.cancels:
            return NEVER
        model, second = self._judged, renumbering(self.twins)
        gives = [model.gives(winner, surely=surely) for winner in range(len(model.classes))]
        drops = ([gives[high], any_of(map(second, gives[:high]))] for high in range(1, len(gives)))
        falls = [any_of(map(all_of, drops))]
        if self._adds_points:
            terms = (_term(model.sums[0].gate(0), feature) for feature in self.twins)
            falls.append(any_of(combined([(1, t), (-1, second(t))], strict=True) for t in terms))
        if self.kind != "ignores" and self.model.rounds_monotonically and model.steps:
            falls.append(self._steps_against(model, model.steps, second))
        return self._pairs(second, *falls)

    def _steps_against(
        self, model: Compiled, steps: CardSteps, second: Callable[[Gate], Gate]
    ) -> Gate:
        """The pairs between whose rows a card may take a step that goes against the claim.

        The higher value has taken every step that the lower has, so it is enough to count them.
        """
        is_rising, links = self.kind == "increasing", dict[Gate, int]()
        for unit, points in steps.by_feature.get(self.feature, {}).items():
            if (points < 0) == is_rising:
                sure, maybe = model.sums[0].units[unit]
                higher, lower = (second(maybe), sure) if is_rising else (maybe, second(sure))
                links |= {higher: 1, lower: -1}
        return Gate(links=links, strict=True)

    def _pairs(self, second: Callable[[Gate], Gate], *falls: Gate) -> Gate:
        """The pairs that are compared, or those of them in which the class `falls`.

        `second` moves a gate to the second row. Within one bin, the class cannot fall.
        """
        premise, own, moves = self.premise, self.scope.features[self.feature], []
        ways = (1, -1) if self.kind == "ignores" else (1 if self.kind == "increasing" else -1,)
        for feature, twin in self.twins.items():
            place = Gate({feature: 1})
            if falls and self._is_binned(feature):
                cuts = self.scope.features[feature].cuts
                place = Gate(tables={feature: Steps(cuts, tuple(range(len(cuts) + 1)))})
            there = renumbering({feature: twin})(place)
            moves += [combined([(-way, place), (way, there)], strict=True) for way in ways]
        if self.kind != "ignores" and own.special_codes:
            unordered = within(self.feature, own.axis, tuple((c, c) for c in own.special_codes))
            premise = all_of([premise, ~unordered])
        return all_of([premise, second(premise), any_of(moves), *falls])

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        """The second row keeps no change that the class falls without."""
        first = self._outcome(self.compiled, point[: len(self.scope.axes)])
        moved = tuple(point[self.twins.get(f, f)] for f in range(len(first[0])))
        second = self._outcome(self.compiled, moved)
        premise = Circuit(self.scope.axes, self.premise)
        for f in paced(self.twins if self.others else ()):
            nearer = self._outcome(
                self.compiled, (*second[0][:f], first[0][f], *second[0][f + 1 :])
            )
            if self.is_broken([first[1], nearer[1]]) and premise.holds(nearer[0]):
                second = nearer
        return [first, second]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        first, second = ([self.model.classes.index(label) for label in each] for each in outcomes)
        return min(first) > max(second)

    def __str__(self) -> str:
        name = joined(shown(self.model.names[feature]) for feature in self.twins)
        claims = {
            "ignores": f"{name} together never change" if self.others else f"{name} never changes",
            "increasing": f"more {name} never lowers",
            "decreasing": f"more {name} never raises",
        }
        return self._saying(f"{claims[self.kind]} the class")
