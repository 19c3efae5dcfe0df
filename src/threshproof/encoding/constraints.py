"""Pseudo-Boolean constraints in one normal form: positive weights, and at least a degree."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from threshproof.core.numbers import Number

Terms = Iterable[tuple[int, Number]]
"""Literals with weights. A literal is a variable's number, negated for its complement."""


class Constraint(NamedTuple):
    """The weights of the true literals sum to `degree` or more. A degree of 0 always holds."""

    weights: Mapping[int, int]
    degree: int

    @staticmethod
    def of(terms: Terms, degree: Number, strict: bool = False) -> "Constraint":
        """Normalise `sum of terms >= degree`, or `>`, with no loss at any size."""
        signed: dict[int, Number] = {}
        for literal, weight in terms:
            if literal < 0:  # w (1 - x)
                literal, weight, degree = -literal, -weight, degree - weight
            signed[literal] = signed.get(literal, 0) + weight
        # Fractions come only from float codes, so every denominator divides the largest.
        scale = max(number.denominator for number in (degree, *signed.values()))
        least = int((degree - sum(w for w in signed.values() if w < 0)) * scale) + strict
        weights = {(v if w > 0 else -v): abs(int(w * scale)) for v, w in signed.items() if w}
        return Constraint(weights, max(least, 0))

    def reduced(self) -> "Constraint":
        """The same in lowest terms, where a literal that is enough alone has just the degree.

        It comes out as a clause, perhaps empty, unless the lighter literals can reach the degree.
        """
        weights, degree = self
        light = [weight for weight in weights.values() if weight < degree]
        if sum(light) < degree or not degree:
            return Constraint({x: 1 for x, w in weights.items() if w >= degree}, min(degree, 1))
        unit = math.gcd(*light)
        least = -(-degree // unit)
        return Constraint(
            {x: w // unit if w < degree else least for x, w in weights.items()}, least
        )

    def negated(self) -> "Constraint":
        degree = sum(self.weights.values()) - self.degree + 1
        return Constraint({-literal: w for literal, w in self.weights.items()}, max(degree, 0))

    def guarded(self, guard: int) -> "Constraint":
        """The constraint that binds only when `guard`, a literal that it does not have, is true."""
        return (
            Constraint({**self.weights, -guard: self.degree}, self.degree) if self.degree else self
        )

    @property
    def is_clause(self) -> bool:
        return all(weight >= self.degree for weight in self.weights.values())


@dataclass
class System:
    """Constraints over the variables 1 to `size`."""

    size: int = 0
    constraints: list[Constraint] = field(default_factory=list)

    def variable(self) -> int:
        self.size += 1
        return self.size

    def clause(self, literals: Iterable[int]) -> None:
        self.constraints.append(Constraint.of(((literal, 1) for literal in literals), 1))

    def define(self, constraint: Constraint, values: Collection[bool] = (True, False)) -> int:
        """A new variable for whether the constraint holds. It is right when it has such a value."""
        flag = self.variable()
        if True in values:
            self.constraints.append(constraint.guarded(flag))
        if False in values:
            self.constraints.append(constraint.negated().guarded(-flag))
        return flag
