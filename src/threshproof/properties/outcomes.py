"""Properties of a model, each as the circuit whose points would break it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

from threshproof.circuit.conditions import gate_of
from threshproof.circuit.gates import Gate, all_of, any_of
from threshproof.circuit.lowering import Compiled, compiled, without_rounding
from threshproof.circuit.network import Network
from threshproof.circuit.problem import Bracket, Problem
from threshproof.circuit.simplify import cancelled, simplify
from threshproof.conditions.trees import Condition, Junction
from threshproof.core.axes import Axis, Point
from threshproof.core.wording import shown
from threshproof.model.binding import InBox
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.properties.examples import shortened

NO_CONDITION = Junction("and", ())


@dataclass(frozen=True)
class Property(ABC):
    """A claim about the inputs of a model, within a scope, that meet the rules and `condition`."""

    model: Model
    scope: Scope
    condition: Condition

    @property
    def compiled(self) -> Compiled:
        return compiled(self.model, self.scope)

    @property
    def assumed(self) -> Scope:
        """The scope as the answer states it."""
        return self.scope

    @property
    def axes(self) -> Sequence[Axis]:
        return self.scope.axes

    @cached_property
    def premise(self) -> Gate:
        return all_of([self.compiled.rules, gate_of(self.condition, self.scope)])

    @property
    def cases(self) -> Problem:
        """The points that the claim speaks of. With none, it is vacuous."""
        return simplify(self.axes, self.premise)

    @abstractmethod
    def breach(self, *, surely: bool) -> Gate:
        """The points that break the claim under every rounding, or that may under some."""

    def lower(self) -> Bracket[Problem]:
        """The claim's counterexamples, as a problem for a solver."""
        return Bracket(self._breaches, self.rounds)

    def _breaches(self, surely: bool) -> Problem:
        return simplify(self.axes, self.breach(surely=surely))

    @abstractmethod
    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        """Rows that break the claim if the point does, each with its possible class labels."""

    @abstractmethod
    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        """Whether these possible classes break the claim, whichever of them are given."""

    def is_broken_at(self, point: Point) -> bool:
        """Whether the models themselves surely break the claim at a point."""
        return self.is_broken([labels for _, labels in self.outcomes(point)])

    @property
    def rounds(self) -> bool:
        return any(network.rounds for network in self._networks)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _outcome(self, network: Network, row: Point) -> tuple[Point, list[Any]]:
        if not isinstance(self.condition, InBox):
            row = shortened(row, self._networks, self.premise)
        return row, [network.classes[place] for place in network.possible(row)]

    @property
    def _networks(self) -> list[Compiled]:
        return [self.compiled]

    def _saying(self, claim: str) -> str:
        return claim if self.condition == NO_CONDITION else f"if {self.condition}, {claim}"


@dataclass(frozen=True)
class Outcome(Property):
    """The class is always the one at position `winner`, or is never it."""

    winner: int
    always: bool

    def breach(self, *, surely: bool) -> Gate:
        breach = self.compiled.avoids if self.always else self.compiled.gives
        return all_of([self.premise, breach(self.winner, surely=surely)])

    def _breaches(self, surely: bool) -> Problem:
        problem = simplify(self.axes, self.breach(surely=surely), self.compiled)
        if self.always and isinstance(self.condition, InBox) and not self.scope.conditions:
            return replace(problem, leaves=self.winner)
        return problem

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        return [self._outcome(self.compiled, point)]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        label = self.model.classes[self.winner]
        return label not in outcomes[0] if self.always else outcomes[0] == [label]

    def __str__(self) -> str:
        label = shown(self.model.classes[self.winner])
        return self._saying(f"the class is {'always' if self.always else 'never'} {label}")


@dataclass(frozen=True)
class Equality(Property):
    """Two models over the same features give the same label."""

    other: Model
    is_reordered: bool = False
    """Whether the sources had other features or another order, and so add in another order."""

    @cached_property
    def other_scope(self) -> Scope:
        """The other model's scope, widened as the first's is."""
        return self.other.scope.with_features(
            {f: self.scope.features[f] for f in self.scope.widened}
        )

    @property
    def _networks(self) -> list[Compiled]:
        return [self.compiled, compiled(self.other, self.other_scope)]

    def breach(self, *, surely: bool) -> Gate:
        first, second = self._networks
        # Two cards can print the same edges and have different ones.
        may_be_one = not self.is_reordered and (self.model is self.other or not first.steps)
        if may_be_one and self.model.varied(name="") == self.other.varied(name=""):
            # One source rounds as itself does.
            first = second = compiled(self.model, without_rounding(self.model, self.scope))
        pairs = [(place, second.classes.index(label)) for place, label in enumerate(first.classes)]
        if surely and self.rounds and len(pairs) > 2:  # both may be in doubt, among other classes
            apart = (
                [first.avoids(a, surely=True), second.avoids(b, surely=True)] for a, b in pairs
            )
            return all_of([self.premise, *map(any_of, apart)])
        cases = []
        for place, other in pairs:
            gates = [first.gives(place, surely=surely), second.avoids(other, surely=surely)]
            if self.model.is_one_test and self.other.is_one_test:
                scales = second.layers[0].scale, first.layers[0].scale
                rest = cancelled(gates[0], gates[1], scales)
                if 2 * len(rest.features) <= len(gates[0].features):
                    gates.append(rest)
            cases.append(all_of(gates))
        return all_of([self.premise, any_of(cases)])

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        return [self._outcome(network, point) for network in self._networks]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        return not set(outcomes[0]) & set(outcomes[1])

    def __str__(self) -> str:
        return self._saying("the two models give the same class")


class NamedProperty(NamedTuple):
    """One entry of a suite."""

    name: str
    claim: Property
    time_limit: float | None
