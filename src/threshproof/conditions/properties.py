"""Properties of a model, each as the circuit whose points would break it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from threshproof.circuit.gates import Gate, all_of, any_of
from threshproof.circuit.simplify import (
    Question,
    cancelled,
    simplify,
)
from threshproof.conditions.boxes import InBox
from threshproof.conditions.examples import shortened
from threshproof.conditions.trees import Condition, Junction
from threshproof.model.axes import Axis, Point
from threshproof.model.model import Model
from threshproof.model.steps import has_steps
from threshproof.results.scope import Scope
from threshproof.results.wording import shown

ALWAYS = Junction("and", ())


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
        """Rows that break the claim if the point does, each with its possible class labels."""

    @abstractmethod
    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        """Whether these possible classes break the claim, whichever of them are given."""

    @property
    def rounds(self) -> bool:
        return any(model.rounds for model in self._models)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "premise"}

    def _outcome(self, model: Model, row: Point) -> tuple[Point, list[Any]]:
        if not isinstance(self.condition, InBox):
            row = shortened(row, self._models, self.premise)
        return row, [model.classes[place] for place in model.possible(row)]

    @property
    def _models(self) -> list[Model]:
        return [self.model]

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
class Equality(Property):
    """Two models over the same features give the same label."""

    other: Model
    is_reordered: bool = False
    """Whether the sources had other features or another order, and so add in another order."""

    @property
    def _models(self) -> list[Model]:
        return [self.model, self.other]

    def breach(self, *, surely: bool) -> Gate:
        first, second = self.model, self.other
        # Two cards can print the same edges and have different ones.
        may_be_one = not self.is_reordered and (first is second or not has_steps(first))
        if may_be_one and first.replace(name="") == second.replace(name=""):
            first = second = first.unrounded  # one source rounds as itself does
        pairs = [(place, second.classes.index(label)) for place, label in enumerate(first.classes)]
        if surely and self.rounds and len(pairs) > 2:  # both may be in doubt, among other classes
            apart = (
                [first.avoids(a, surely=True), second.avoids(b, surely=True)] for a, b in pairs
            )
            return all_of([self.premise, *map(any_of, apart)])
        cases = []
        for place, other in pairs:
            gates = [first.gives(place, surely=surely), second.avoids(other, surely=surely)]
            if first.is_one_test and second.is_one_test:
                scales = second.layers[0].scale, first.layers[0].scale
                rest = cancelled(gates[0], gates[1], scales)
                gates += [rest] * (2 * len(rest.features) <= len(gates[0].features))
            cases.append(all_of(gates))
        return all_of([self.premise, any_of(cases)])

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        return [self._outcome(model, point) for model in self._models]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        return not set(outcomes[0]) & set(outcomes[1])

    def __str__(self) -> str:
        return self._saying("the two models give the same class")


class NamedProperty(NamedTuple):
    """One entry of a suite."""

    name: str
    claim: Property
    time_limit: float | None
