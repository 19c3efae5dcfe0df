"""The smallest model: one threshold test over binary inputs."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

from threshproof.conditions.trees import Among, identifier
from threshproof.core.decimals import decimal
from threshproof.core.errors import InputError, located
from threshproof.core.numbers import Number, exact, float_below, to_text
from threshproof.core.wording import cut, plural, shown
from threshproof.model.derived import score_of, with_value
from threshproof.model.features import Binary, Feature, unnamed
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

    def __repr__(self) -> str:
        """The inequality, without the inputs whose weight is 0, and whatever it does not show."""
        numbers = [*self.weights, self.threshold]
        are_floats = all(float_below(number) == number for number in numbers)
        write = _as_float if are_floats else to_text
        terms = [
            f"{'-' if weight < 0 else '+'} "
            + f"{write(abs(weight))}*" * (abs(weight) != 1)
            + _input(feature)
            for feature, weight in zip(self.features, self.weights, strict=True)
            if weight
        ]
        if (kept := cut(terms, where=".weights")) != terms:
            kept[-1] = f"+ ... [{kept[-1]}]"
        total = " ".join(kept) or "+ 0"
        total = total[2:] if total.startswith("+") else f"-{total[2:]}"
        failing, passing = map(shown, self.classes)
        notes = {
            f"class {passing} if so, otherwise {failing}": self.classes != (0, 1),
            "each number is a float64": are_floats
            and any(Fraction(write(number)) != number for number in numbers),
            "up to rounding": any(self.layers[0].rounding),
            f"with {plural(len(self.rules), 'rule')}": self.rules,
        }
        said = "; ".join(note for note, applies in notes.items() if applies)
        test = f"{total} {'>' if self.strict else '>='} {write(self.threshold)}"
        return f"{test}  ({said})" if said else test


def _as_float(number: Number) -> str:
    is_short = number.denominator == 1 and abs(number.numerator) < 10**30
    return to_text(number) if is_short else decimal(float(number))


def _input(feature: Feature) -> str:
    """What a weight multiplies: the feature if it is 0 or 1, and otherwise a test of it."""
    if (feature.value(0), feature.value(1)) == (0, 1):
        return shown(identifier(feature.name))
    return f"({shown(Among(feature.name, (feature.value(1),)))})"


def as_neuron(model: Model) -> Model:
    """`model` as a Neuron if it is one, so that it has a neuron's attributes."""
    if not (model.is_additive and len(model.layers[0]) == 1 and model.scope.is_binary):
        return model
    neuron = object.__new__(Neuron)
    vars(neuron).update(vars(model))
    return neuron
