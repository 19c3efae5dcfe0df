"""The smallest model: one threshold test over binary inputs."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

from threshproof.core.errors import InputError, located
from threshproof.core.numbers import Number, exact
from threshproof.model.derived import score_of, with_value
from threshproof.model.features import Binary, unnamed
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model


class Neuron(Model):
    """The test `weights·x >= threshold` over 0/1 inputs, or `>` if `strict`. Passing is class 1."""

    def __init__(
        self,
        weights: Iterable[Any],
        threshold: Any,
        *,
        strict: bool = False,
        names: Iterable[str] | None = None,
        classes: Iterable[Any] = (0, 1),
        name: str = "",
    ) -> None:
        with located("threshold"):
            bias = -exact(threshold)
        with located("weights"):
            is_array = getattr(weights, "ndim", 0) == 1 and hasattr(weights, "reshape")
            layer = Layer(weights.reshape(1, -1) if is_array else [weights], [bias])  # type: ignore[attr-defined]
        features = unnamed(layer.width) if names is None else map(Binary, names)
        ties = "first" if strict else "last"
        super().__init__(features, [layer], classes=classes, ties=ties, name=name)  # type: ignore[arg-type]

    @cached_property
    def _terms(self) -> list[tuple[Number, Number]]:
        """What each input adds when it is off, and when it is on, in the layer's scale."""
        return [
            (score_of(f, weight, f.value(0)), score_of(f, weight, f.value(1)))
            if isinstance(weight, Table)
            else (0, weight)
            for f, weight in zip(self.features, self.layers[0].weights[0], strict=True)
        ]

    @cached_property
    def weights(self) -> tuple[Fraction, ...]:
        return tuple(Fraction(on - off, self.layers[0].scale) for off, on in self._terms)

    @property
    def threshold(self) -> Fraction:
        layer = self.layers[0]
        return Fraction(-layer.biases[0] - sum(off for off, _ in self._terms), layer.scale)

    @property
    def strict(self) -> bool:
        return self.ties == "first"

    @property
    def lower(self) -> Fraction:
        """The least that the weighted sum can be."""
        return sum((weight for weight in self.weights if weight < 0), Fraction())

    @property
    def upper(self) -> Fraction:
        """The most that the weighted sum can be."""
        return sum((weight for weight in self.weights if weight > 0), Fraction())

    @property
    def trivially_true(self) -> bool:
        """Whether every input passes, whatever the rounding."""
        return self._always(1, self.lower - self.threshold)

    @property
    def trivially_false(self) -> bool:
        """Whether every input fails, whatever the rounding."""
        return self._always(0, self.threshold - self.upper)

    def _always(self, outcome: int, lead: Fraction) -> bool:
        layer = self.layers[0]
        margin = lead * layer.scale - layer.rounding[0]
        wins_a_tie = self.strict == (outcome == 0)
        return margin >= 0 if wins_a_tie else margin > 0

    def set(self, feature: str | int, value: Any) -> "Neuron":
        """The smaller test that is left once an input, given by name or position, has a value."""
        if isinstance(feature, int):
            if not 0 <= feature < len(self.features):
                raise InputError(f"no input {feature}; there are {len(self.features)}")
            feature = self.names[feature]
        return with_value(self, feature, value)


def as_neuron(model: Model) -> Model:
    """`model` as a Neuron if it is one, so that it has a neuron's attributes."""
    if not (model.is_additive and len(model.layers[0]) == 1 and model.scope.is_binary):
        return model
    neuron = object.__new__(Neuron)
    vars(neuron).update(vars(model))
    return neuron
