"""How far a card's total can be off: by rounding, and by steps that are in doubt.

circuit/steps.py describes the shape of the layers that such steps make.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from threshproof.core.numbers import Number, exact, float_above
from threshproof.importers.rounding import error_bound, grain, is_exact
from threshproof.importers.scorecard.bins import CardVariable, NumberLine, Stretch
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.layers import Layer, Table

_OFF, _UNSURE, _ON = -2, 0, 2
_BOUND = 1
"""A rounding bound under which a sum of 0 is in doubt, and the other two are not."""


class PointsStep(NamedTuple):
    """Points that a feature adds or not, by the `states` of the entries of its table."""

    states: list[int]
    points: Number

    @property
    def is_unsure(self) -> bool:
        return _UNSURE in self.states


def steps_of(feature: Feature, table: Sequence[Number], variable: CardVariable) -> list[PointsStep]:
    """The steps whose points add up to a feature's `table`, with the doubts of its `variable`."""
    if isinstance(feature, Numeric):
        return list(_of_numbers(feature, table, NumberLine(variable)))
    return list(_of_categories(feature, table, variable))


def _of_numbers(
    feature: Numeric, table: Sequence[Number], line: NumberLine
) -> Iterator[PointsStep]:
    starts = [*[None] * feature.missing, -math.inf, *map(float, feature.bins)]

    def state(start: float | None, edge: Stretch) -> int:
        if start is None or start in feature.special or start < edge.least:
            return _OFF
        return _UNSURE if start < edge.most else _ON

    before: Number = 0
    for place, edge in enumerate([Stretch(-math.inf, -math.inf), *line.edges]):
        points = line.spans[place][1].points
        if points != before or not place:
            yield PointsStep([state(start, edge) for start in starts], points - before)
        before = points
    for entry, start in enumerate(starts):
        if start is None:
            yield from _of_special(entry, table, line.variable.blank_others)
        elif start in feature.special:
            yield from _of_special(entry, table, line.overlooked(start))


def _of_categories(
    feature: Categorical, table: Sequence[Number], variable: CardVariable
) -> Iterator[PointsStep]:
    special = feature.special_codes
    others = {feature.unseen: variable.unseen_others, None: variable.blank_others}
    before: Number | None = None
    for entry, points in enumerate(table):
        if entry in special:
            yield from _of_special(entry, table, others.get(feature.value(entry), ()))
        elif points != before:
            states = [_OFF if e < entry or e in special else _ON for e in range(len(table))]
            yield PointsStep(states, points - (before or 0))
            before = points


def _of_special(
    entry: int, table: Sequence[Number], others: Sequence[Number]
) -> Iterator[PointsStep]:
    """A special value surely has the least of its possible points, and may have the most."""
    possible = [table[entry], *others]
    for state, points in ((_ON, min(possible)), (_UNSURE, max(possible) - min(possible))):
        if points:
            yield PointsStep([state if e == entry else _OFF for e in range(len(table))], points)


def layers_of(steps: Sequence[list[PointsStep]], bias: Number, rounding: Number) -> list[Layer]:
    """A hidden unit for each step of each feature, and the score that adds up their points."""
    units = [(index, step) for index, own in enumerate(steps) for step in own]
    weights = [
        [Table(step.states) if place == index else 0 for place in range(len(steps))]
        for index, step in units
    ]
    bounds = [_BOUND if step.is_unsure else 0 for _, step in units]
    return [
        Layer(weights, [0] * len(units), rounding=bounds),
        Layer([[step.points for _, step in units]], [bias], rounding=[rounding]),
    ]


def rounding_of(tables: Iterable[Sequence[Number]], base: Number, cutoff: Number) -> Number:
    """How far `score(row) - cutoff` can be from the exact one: a float sum, and a float cut-off."""
    tables = [*tables, [base]]
    size = sum(max(max(table), -min(table)) for table in tables)
    step = grain(points for table in tables for points in table)
    error = 0 if is_exact(size, step, "float64") else error_bound(size, len(tables), "float64")
    return error + exact(float_above(abs(cutoff - Fraction(float(cutoff)))))
