"""What each feature adds to the sums of an event, in machine integers that are rounded outward."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from threshproof.circuit.gates import Gate
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget
from threshproof.greedy.counting.event import Cutoff, Event
from threshproof.model.matrices import Array
from threshproof.rows.distributions import Marginal, Piece

_BITS = 50


class Cloud(NamedTuple):
    """Boxes of the sums' values, each with a mass. `low` and `high` have a row for each sum."""

    low: Array
    high: Array
    mass: Array

    @staticmethod
    def origin(sums: int) -> "Cloud":
        """The term that adds nothing."""
        zeros = np.zeros((sums, 1), np.int64)
        return Cloud(zeros, zeros, np.array([Fraction(1)]))

    def in_floats(self) -> "Cloud":
        return self._replace(mass=self.mass.astype(float))


class Chances(NamedTuple):
    """Cases of some of the features, with bounds on the event's probability in each.

    They are whole numbers or floats. A mass is out of `total`, and a bound out of `certain`. An
    average over the cases, of anything that changes no faster than a bound, is within `error`.
    """

    mass: Array
    lower: Array
    upper: Array
    total: int = 1
    certain: int = 1
    error: Fraction = Fraction(0)


class Terms:
    """An event's terms and cutoffs. Each sum has a unit in which it fits a machine integer."""

    def __init__(self, event: Event, axes: Sequence[Axis], marginals: Sequence[Marginal]) -> None:
        self.event, self._axes, self._marginals = event, axes, marginals
        self._units = [_unit(gate, axes) for gate in event.sums]
        self._terms: dict[tuple[int, int], Cloud] = {}
        self.sure = [_need(test.sure, self._units[test.place]) for test in event.tests]
        """For each test, the fewest units at which it surely passes."""
        self.maybe = [_need(test.maybe, self._units[test.place]) for test in event.tests]

    def of(self, feature: int, slices: int, budget: Budget) -> Cloud:
        """A feature's term, with exact masses. A range with a slope is cut into `slices`."""
        budget.check()
        gates, axis, marginal = self.event.sums, self._axes[feature], self._marginals[feature]
        has_slope = any(feature in gate.slopes for gate in gates)
        slices *= has_slope and any(low < high for low, high, _ in marginal.pieces)
        if (feature, slices) not in self._terms:
            cuts = [cut for g in gates if feature in g.tables for cut in g.tables[feature].cuts]
            for low, high, share in list(marginal.split(axis, cuts)):
                parts, width = math.ceil(share * slices), high - low + (axis.dtype == "int")
                parts = min(parts, int(width)) if axis.dtype == "int" else parts
                cuts += [low + Fraction(width * part, parts) for part in range(1, parts)]
            self._terms[feature, slices] = self._cloud(feature, list(marginal.split(axis, cuts)))
        return self._terms[feature, slices]

    def _cloud(self, feature: int, pieces: list[Piece]) -> Cloud:
        ends = [
            [sorted(gate.term(feature, code) / unit for code in piece[:2]) for piece in pieces]
            for gate, unit in zip(self.event.sums, self._units, strict=True)
        ]
        return Cloud(
            np.array([[math.floor(low) for low, _ in row] for row in ends], np.int64),
            np.array([[math.ceil(high) for _, high in row] for row in ends], np.int64),
            np.array([share for *_, share in pieces], object),
        )


def _unit(gate: Gate, axes: Sequence[Axis]) -> Fraction:
    """A power of two in which every partial sum fits a machine integer."""
    ends = ([gate.term(f, code) for code in gate.extremes(f, axes[f])] for f in gate.features)
    reach = sum(max(-least, most) for least, most in ends)
    return Fraction(2) ** (math.ceil(reach).bit_length() - _BITS)


def _need(cutoff: Cutoff, unit: Fraction) -> int:
    """The fewest units that pass."""
    need = cutoff.value // unit + 1 if cutoff.strict else -(-cutoff.value // unit)
    return min(max(need, -(2 ** (_BITS + 5))), 2 ** (_BITS + 5))
