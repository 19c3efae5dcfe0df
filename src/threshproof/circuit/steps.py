"""A scorecard in which some points are in doubt, such as those next to a rounded edge.

Each of its hidden units reads one feature, and is a step in that feature's points. A unit is in
doubt wherever the step may or may not have been taken, so every engine treats that as rounding.
With `rounds_monotonically`, such a card promises that raising an ordinary value turns no unit off,
and that its total falls only if some feature's points do.
"""

from functools import cached_property
from typing import Any

from threshproof.circuit.gates import Gate, Steps, combined
from threshproof.circuit.layers import Margin, sum_over
from threshproof.circuit.network import Network
from threshproof.core.numbers import Number
from threshproof.model.layers import Table


class CardSteps:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._gates: dict[tuple[int, bool], Gate] = {}
        self._tests: dict[tuple[Margin, bool], Gate] = {}

    @cached_property
    def by_feature(self) -> dict[int | None, dict[int, int]]:
        """The units that read each feature, with their points. Under None are those of none."""
        first, last = self._network.layers
        steps: dict[int | None, dict[int, int]] = {}
        for unit, points in last.entries(0).items():
            steps.setdefault(next(iter(first.entries(unit)), None), {})[unit] = points
        return steps

    def added_up(self, margin: Margin, *, surely: bool) -> Gate:
        """The gate for a test of the score, with each feature's steps added up into one table.

        A search over the units themselves would have to branch on each.
        """
        key = margin, surely and self._network.rounds
        if key not in self._tests:
            self._tests[key] = self._added_up(margin, surely)
        return self._tests[key]

    def _added_up(self, margin: Margin, surely: bool) -> Gate:
        network, [(_, factor)] = self._network, margin.factors
        first = network.layers[0]

        def added(unit: int, points: int, score: int) -> int:
            error = first.rounding[unit]
            total = (
                score + first.biases[unit] + (-error if (factor * points > 0) == surely else error)
            )
            return factor * points * (total > 0 if first.strict[unit] else total >= 0)

        row, bias = {}, margin.bias(network.sums[-1], surely=surely)
        for feature, steps in self.by_feature.items():
            if feature is None:
                bias += sum(added(unit, points, 0) for unit, points in steps.items())
                continue
            tables: dict[int, Any] = {unit: first.weights[unit][feature] for unit in steps}
            parts = ([added(u, steps[u], score) for score in t.scores] for u, t in tables.items())
            row[feature] = Table(tuple(map(sum, zip(*parts, strict=True))))
        total = sum_over(network.scope.features, row, bias, strict=False)
        return combined([(1, total)], strict=margin.strict)

    def points(self, feature: int | None, code: Number = 0) -> tuple[int, int]:
        """The least and the most points that a feature's code may have, in the last scale."""

        def is_on(unit: Gate) -> bool:
            return unit.passes(unit.constant + (0 if feature is None else unit.term(feature, code)))

        least = most = 0
        for unit, points in self.by_feature.get(feature, {}).items():
            added = [points * is_on(gate) for gate in self._network.sums[0].units[unit]]
            least, most = least + min(added), most + max(added)
        return least, most

    def is_in_doubt(self, feature: int, code: Number) -> bool:
        """Whether the card leaves open what a feature's code scores."""
        least, most = self.points(feature, code)
        return least < most

    def gate(self, sign: int, *, is_most: bool) -> Gate:
        """A gate whose terms are the least that the points times `sign` can be, or the most."""
        if (sign, is_most) not in self._gates:
            tables = {}
            for index, feature in enumerate(self._network.scope.features):
                starts = [low for low, _ in feature.axis.cells(feature.cuts)]
                ends = ([sign * end for end in self.points(index, start)] for start in starts)
                tables[index] = Steps(tuple(starts[1:]), tuple(map(max if is_most else min, ends)))
            self._gates[sign, is_most] = Gate(tables=tables)
        return self._gates[sign, is_most]
