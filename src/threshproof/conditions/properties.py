"""Properties of a model, each as the circuit whose points would break it."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, Literal, NamedTuple

from threshproof.circuit.gates import Gate, Steps, all_of, any_of, renumbering, within
from threshproof.circuit.simplify import (
    NEVER,
    Question,
    can_pass_in_order,
    cancelled,
    confine,
    intersection,
    simplify,
)
from threshproof.conditions.parser import parsed
from threshproof.conditions.trees import Condition, Junction
from threshproof.model.axes import Axis, Point
from threshproof.model.errors import InputError, no_such, quoted
from threshproof.model.features import ordinary
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.widening import for_condition
from threshproof.results.scope import Scope
from threshproof.results.wording import shown

ALWAYS = Junction("and", ())
CLAIMS = ("then", "never", "ignores", "increasing", "decreasing")


@dataclass(frozen=True)
class Property(ABC):
    """A claim about the inputs of `model` that meet its rules and `condition`."""

    model: Model
    condition: Condition

    @cached_property
    def premise(self) -> Gate:
        return all_of([self.model.allowed, self.condition.gate(self.model)])

    @property
    def cases(self) -> Question:
        """The points that the claim speaks of. With none, it is vacuous."""
        return simplify(self.axes, self.premise)

    @property
    def scope(self) -> Scope:
        return Scope.of(self.model)

    @abstractmethod
    def breach(self, *, surely: bool) -> Gate:
        """The points that break the claim under every rounding, or that may under some."""

    @property
    def axes(self) -> Sequence[Axis]:
        return self.model.axes

    def breaches(self, *, surely: bool) -> Question:
        return simplify(self.axes, self.breach(surely=surely))

    @abstractmethod
    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        """The rows that a point of the circuit stands for, each with its possible class labels."""

    @abstractmethod
    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        """Whether these possible classes break the claim, whichever of them are given."""

    @property
    def rounds(self) -> bool:
        return self.model.rounds

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "premise"}

    def _outcome(self, model: Model, row: Point) -> tuple[Point, list[Any]]:
        return row, [model.classes[place] for place in model.possible(row)]

    def _saying(self, claim: str) -> str:
        return claim if self.condition == ALWAYS else f"if {self.condition}, {claim}"


@dataclass(frozen=True)
class Outcome(Property):
    """The class is always the one at position `winner`, or is never it."""

    winner: int
    always: bool

    def breach(self, *, surely: bool) -> Gate:
        breach = self.model.avoids if self.always else self.model.gives
        return all_of([self.premise, breach(self.winner, surely=surely)])

    def breaches(self, *, surely: bool) -> Question:
        return simplify(self.axes, self.breach(surely=surely), self.model)

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        return [self._outcome(self.model, point)]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        label = self.model.classes[self.winner]
        return label not in outcomes[0] if self.always else outcomes[0] == [label]

    def __str__(self) -> str:
        label = shown(self.model.classes[self.winner])
        return self._saying(f"the class is {'always' if self.always else 'never'} {label}")


@dataclass(frozen=True)
class Effect(Property):
    """How the class can move between two rows that differ in one feature.

    Classes and categories are ordered as the model lists them, and special values have no place in
    that order. The circuit has one more axis, for the feature's value in the second row.
    """

    feature: int
    kind: Literal["ignores", "increasing", "decreasing"]

    @property
    def is_immune(self) -> bool:
        """Whether rounding cannot break the claim where exact arithmetic keeps it."""
        weights: list[Any] = [row[self.feature] for row in self.model.layers[0].weights]
        if not any(weights):
            return True
        own, weight = self.model.features[self.feature], weights[0]
        if isinstance(weight, Table):
            steps = Steps(own.cuts, tuple(weight.scores))
            bins = {
                bisect_right(own.cuts, low): steps.at(low)
                for low, _ in own.axis.cells(own.cuts, ordinary(own))
            }
            if not weight.slope:  # a bin rounds one way, and each step must clear the rounding
                way = {"increasing": 1, "decreasing": -1}.get(self.kind, 0)
                doubt, rises = 2 * sum(self.model.layers[0].rounding), pairwise(bins.values())
                is_clear = way != 0 and all(way * (b - a) > doubt for a, b in rises)
                return (
                    self.model.rounds_monotonically
                    and self.model.is_one_test
                    and len(weights) == 1
                    and is_clear
                )
            weight = weight.slope if len({*bins.values()}) == 1 else 0
        agrees = self.kind == ("increasing" if weight > 0 else "decreasing")
        return self.model.rounds_monotonically and weight != 0 and agrees

    @property
    def scope(self) -> Scope:
        return Scope.of(self.model, None if self.kind == "ignores" else self.feature)

    @property
    def axes(self) -> Sequence[Axis]:
        return (*self.model.axes, self.model.axes[self.feature])

    @property
    def cases(self) -> Question:
        return simplify(self.axes, self._pairs(lambda _: []))

    @cached_property
    def cancels(self) -> bool:
        """Whether the feature's own terms prove the claim, since the two rows share all others.

        A class can fall only if it beats a lower one in the first row, and loses in the second.
        """
        model, own = self.model.unrounded if self.is_immune else self.model, self.feature
        if not model.is_additive:
            return not any(row[own] for row in model.layers[0].weights)
        axis, twin = model.axes[own], len(model.axes)
        domain = axis.domain if self.kind == "ignores" else ordinary(model.features[own])
        if (narrow := confine(model.axes, self.premise).box.get(own)) is not None:
            domain = intersection(domain, narrow)
        orders = {"increasing": [(own, twin)], "decreasing": [(twin, own)]}
        second = renumbering({own: twin})
        falls = (
            cancelled(model.beats(c, d, surely=False), second(model.beats(d, c, surely=False)))
            for d, c in combinations(range(len(model.classes)), 2)
        )
        return not any(
            can_pass_in_order(fall, *order, axis, domain)
            for fall in falls
            for order in orders.get(self.kind, [(own, twin), (twin, own)])
        )

    def breach(self, *, surely: bool) -> Gate:
        if self.cancels:
            return NEVER
        model = self.model.unrounded if self.is_immune else self.model
        gives = [model.gives(winner, surely=surely) for winner in range(len(model.classes))]

        def falls(second: Callable[[Gate], Gate]) -> list[Gate]:
            drops = (
                [gives[high], any_of(map(second, gives[:high]))] for high in range(1, len(gives))
            )
            return [any_of(map(all_of, drops))]

        return self._pairs(falls)

    def _pairs(self, also: Callable[[Callable[[Gate], Gate]], list[Gate]]) -> Gate:
        """The pairs that are compared. `also` is given a way to move a gate to the second row."""
        axes, feature, twin = self.model.axes, self.feature, len(self.model.axes)
        second = renumbering({feature: twin})
        rise, drop = (Gate({feature: -way, twin: way}, strict=True) for way in (1, -1))
        premise, order = self.premise, any_of([rise, drop])
        if self.kind != "ignores":
            order = rise if self.kind == "increasing" else drop
            if special := self.model.features[feature].special_codes:
                unordered = within(feature, axes[feature], tuple((c, c) for c in special))
                premise = all_of([premise, ~unordered])
        return all_of([premise, second(premise), order, *also(second)])

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        second = (*point[: self.feature], point[-1], *point[self.feature + 1 : -1])
        return [self._outcome(self.model, row) for row in (point[:-1], second)]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        first, second = ([self.model.classes.index(label) for label in each] for each in outcomes)
        return min(first) > max(second)

    def __str__(self) -> str:
        name = shown(self.model.names[self.feature])
        claims = {
            "increasing": f"more {name} never lowers",
            "decreasing": f"more {name} never raises",
        }
        return self._saying(claims.get(self.kind, f"{name} never changes") + " the class")


@dataclass(frozen=True)
class Equality(Property):
    """Two models over the same features give the same label."""

    other: Model

    @property
    def rounds(self) -> bool:
        return self.model.rounds or self.other.rounds

    def breach(self, *, surely: bool) -> Gate:
        first, second = self.model, self.other
        if first.replace(name="") == second.replace(name=""):  # one source rounds as itself does
            first = second = first.unrounded
        cases = []
        for place, label in enumerate(first.classes):
            other = second.classes.index(label)
            gates = [first.gives(place, surely=surely), second.avoids(other, surely=surely)]
            if first.is_one_test and second.is_one_test:
                scales = second.layers[0].scale, first.layers[0].scale
                rest = cancelled(gates[0], gates[1], scales)
                gates += [rest] * (2 * len(rest.features) <= len(gates[0].features))
            cases.append(all_of(gates))
        return all_of([self.premise, any_of(cases)])

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        return [self._outcome(model, point) for model in (self.model, self.other)]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        return not set(outcomes[0]) & set(outcomes[1])

    def __str__(self) -> str:
        return self._saying("the two models give the same class")


class NamedProperty(NamedTuple):
    """One entry of a suite."""

    name: str
    claim: Property
    time_limit: float | None


def stated_property(
    model: Model, condition: Condition | str | None, claims: dict[str, Any]
) -> Property:
    """The property for exactly one of: then, never, ignores, increasing, decreasing."""
    for kind in set(claims).difference(CLAIMS):
        raise no_such("option", kind, CLAIMS)
    given = [(kind, value) for kind, value in claims.items() if value is not None]
    if len(given) != 1:
        raise InputError(f"state exactly one of {', '.join(CLAIMS)}")
    [(kind, value)] = given
    stated = ALWAYS if condition is None else parsed(condition)
    model = for_condition(model, stated)
    bound = stated.bound(model)
    if kind in ("then", "never"):
        return Outcome(model, bound, model.class_index(value), kind == "then")
    if not isinstance(value, str):
        raise InputError(f"{kind} takes a feature's name, not {quoted(value)}")
    return Effect(model, bound, model.index(value), kind)  # type: ignore[arg-type]
