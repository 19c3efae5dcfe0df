"""The table of gains, which reduces every question about one sum to a test with positive weights.

A feature's *gain* at a code is the most that it can add to the sum by moving from there. A change
passes the gate exactly when the gains of the features that move make up the shortfall. Features
that are held still keep the gate from passing exactly when their gains use up its `upper` bound.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from threshproof.circuit.gates import Gate
from threshproof.core.axes import BIT, Axis, Box, Domain, intersection
from threshproof.core.budget import paced
from threshproof.core.numbers import Number

Codes = Sequence[Number] | Mapping[int, Number]

_FLOAT_BITS = 1074
"""Any float is a whole number once it is shifted by this, and whole numbers are quick to sort."""


class Gains:
    """A gate over features alone, with the code that is `best` for it in each feature's domain."""

    def __init__(self, gate: Gate, axes: Sequence[Axis], box: Box) -> None:
        self.gate, self.axes, self.box = gate, axes, box
        self.best: dict[int, Number] = {}
        self._most: dict[int, Number] = {}
        for feature in paced(gate.features):
            axis, domain = axes[feature], box.get(feature)
            if axis is BIT and domain is None and feature not in gate.tables:
                slope = gate.slopes[feature]
                self.best[feature], self._most[feature] = (1, slope) if slope > 0 else (0, 0)
            else:
                self.best[feature] = gate.extremes(feature, axis, domain)[1]
                self._most[feature] = gate.term(feature, self.best[feature])
        self.upper: Number = gate.constant + sum(self._most.values())
        """The most that the sum can be."""

    def domain(self, feature: int) -> Domain:
        return self.box.get(feature, self.axes[feature].domain)

    @cached_property
    def worst(self) -> tuple[Number, ...]:
        """The point at which the sum is least."""
        point = [self.domain(feature)[0][0] for feature in range(len(self.axes))]
        for feature, best in paced(self.best.items()):
            axis = self.axes[feature]
            if axis is BIT and feature not in self.box:
                point[feature] = 1 - best
            else:
                point[feature] = self.gate.extremes(feature, axis, self.box.get(feature))[0]
        return tuple(point)

    def gain(self, feature: int, code: Number) -> Number:
        return self._most.get(feature, 0) - self.gate.term(feature, code)

    def at(self, point: Codes) -> dict[int, Number]:
        """The gain of each feature that the gate reads."""
        term = self.gate.term
        return {f: most - term(f, point[f]) for f, most in paced(self._most.items())}

    def best_in(self, feature: int, domain: Domain) -> Number | None:
        """The code with the least gain among some, or None if the feature can take none of them."""
        inside = intersection(domain, self.domain(feature))
        return self.gate.extremes(feature, self.axes[feature], inside)[1] if inside else None

    def largest_first(self, point: Codes, features: Iterable[int]) -> list[int]:
        """Some features by falling gain. Of equals, the first feature comes first."""
        slopes, tables, gains = self.gate.slopes, self.gate.tables, dict[int, int]()
        for feature in sorted(features):
            score = _shifted(tables[feature].at(point[feature])) if feature in tables else 0
            term = score + slopes.get(feature, 0) * _shifted(point[feature])
            gains[feature] = max(0, _shifted(self._most.get(feature, 0)) - term)
        return sorted(gains, key=gains.__getitem__, reverse=True)


def _shifted(number: Number) -> int:
    top, bottom = number.as_integer_ratio()
    return top << _FLOAT_BITS + 1 - bottom.bit_length()
