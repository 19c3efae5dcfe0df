"""A scorecard in which some points are in doubt, such as those next to a rounded edge.

Each of its hidden units reads one feature, and is a step in that feature's points. A unit is in
doubt wherever the step may or may not have been taken, so every engine treats that as rounding.
With `rounds_monotonically`, such a card promises that raising an ordinary value turns no unit off,
and that its total falls only if some feature's points do.
"""

from dataclasses import replace
from typing import Any

from threshproof.circuit.contests import Lead
from threshproof.circuit.gates import Gate, Steps, combined
from threshproof.circuit.units import first_unit
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.numbers import Number


def has_steps(model: Model) -> bool:
    """Whether the model is such a card."""

    def build() -> bool:
        first, *later = model.layers
        if model.cutoff is None or list(map(len, later)) != [1]:
            return False
        rows = (list(first.entries(unit).values()) for unit in range(len(first)))
        return all(len(row) <= 1 and all(map(_is_table, row)) for row in rows)

    return model.memo("has steps", build)


def _is_table(weight: int | Table) -> bool:
    return isinstance(weight, Table) and not weight.slope


def steps_by_feature(model: Model) -> dict[int | None, dict[int, int]]:
    """The units that read each feature, with their points. Under None are those that read none."""

    def build() -> dict[int | None, dict[int, int]]:
        steps: dict[int | None, dict[int, int]] = {}
        for unit, points in model.layers[1].entries(0).items():
            steps.setdefault(next(iter(model.layers[0].entries(unit)), None), {})[unit] = points
        return steps

    return model.memo("steps", build)


def added_up(model: Model, lead: Lead, *, surely: bool) -> Gate:
    """The gate for a test of the score, with each feature's steps added up into one table.

    A search over the units themselves would have to branch on each.
    """
    first, [(_, factor)] = model.layers[0], lead.factors

    def added(unit: int, points: int, score: int) -> int:
        error = first.rounding[unit]
        total = score + first.biases[unit] + (-error if (factor * points > 0) == surely else error)
        return factor * points * (total > 0 if first.strict[unit] else total >= 0)

    def build() -> Gate:
        row, bias = {}, lead.bias(model, surely=surely)
        for feature, steps in steps_by_feature(model).items():
            if feature is None:
                bias += sum(added(unit, points, 0) for unit, points in steps.items())
                continue
            tables: dict[int, Any] = {unit: first.weights[unit][feature] for unit in steps}
            parts = ([added(u, steps[u], score) for score in t.scores] for u, t in tables.items())
            row[feature] = Table(tuple(map(sum, zip(*parts, strict=True))))
        total = combined([(1, first_unit(model.features, row, bias, strict=False))])
        return replace(total, strict=lead.strict)

    return model.memo(("added up", lead, surely and model.rounds), build)


def points_of(model: Model, feature: int | None, code: Number = 0) -> tuple[int, int]:
    """The least and the most points that a feature's code may have, in the last layer's scale."""

    def is_on(unit: Gate) -> bool:
        return unit.passes(unit.constant + (0 if feature is None else unit.term(feature, code)))

    least = most = 0
    for unit, points in steps_by_feature(model).get(feature, {}).items():
        added = [points * is_on(gate) for gate in model.hidden(0)[unit]]
        least, most = least + min(added), most + max(added)
    return least, most


def points_gate(model: Model, sign: int, *, is_most: bool) -> Gate:
    """A gate whose terms are the least that each feature's points times `sign` are, or the most."""

    def table(index: int) -> Steps:
        feature = model.features[index]
        starts = [low for low, _ in feature.axis.cells(feature.cuts)]
        ends = ([sign * end for end in points_of(model, index, start)] for start in starts)
        return Steps(tuple(starts[1:]), tuple(map(max if is_most else min, ends)))

    def build() -> Gate:
        return Gate(tables={index: table(index) for index in range(len(model.features))})

    return model.memo(("points", sign, is_most), build)
