"""A test of a network's scores as a gate. Like a hidden unit it is a view of the model's arrays."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from threshproof.circuit.gates import Gate
from threshproof.circuit.units import Unit, fan_ins, linked

if TYPE_CHECKING:
    from threshproof.model.model import Model


class Lead(NamedTuple):
    """The test `constant + factors·scores >= 0`, or `> 0` if strict, in the last layer's scale."""

    factors: tuple[tuple[int, int], ...]
    """Scores by position, each with its factor."""
    strict: bool
    constant: int = 0

    def bias(self, model: "Model", *, surely: bool) -> int:
        """The constant and the scores' biases, with their rounding against the test or for it."""
        last = model.layers[-1]
        error = sum(abs(factor) * last.rounding[unit] for unit, factor in self.factors)
        biases = model.biases(len(model.layers) - 1)
        exact = self.constant + sum(factor * biases[unit] for unit, factor in self.factors)
        return exact - error if surely else exact + error

    def weights(self, model: "Model") -> Mapping[int, int]:
        """Its weights on the last hidden layer."""
        row = Counter[int]()
        for unit, factor in self.factors:
            row.update({place: factor * w for place, w in model.layers[-1].entries(unit).items()})
        return row


class Contest(Unit):
    """The gate "the lead surely passes", or "may pass"."""

    lead: Lead

    def __init__(self, model: "Model", lead: Lead, surely: bool) -> None:
        vars(self).update(model=model, depth=len(model.layers) - 1, lead=lead, surely=surely)
        vars(self).update(strict=lead.strict, constant=lead.bias(model, surely=surely))

    @cached_property
    def links(self) -> Mapping[Gate, int]:
        units = self.model.hidden(self.depth - 1)
        return linked(self.lead.weights(self.model), units, self.surely)

    @property
    def reads_one_feature(self) -> bool:
        """Whether some unit that it links to does, so that it is worth spelling out."""
        return self.depth == 1 and min(fan_ins(self.model)) <= 1
