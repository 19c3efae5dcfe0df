"""The one reduction: a question about an additive score becomes a test with positive weights.

Give each feature the weight "its term in this row, less its worst term". A set of features, kept
as they are, then forces a gate exactly when its weights reach some need.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from threshproof.circuit.gates import Gate
from threshproof.model.axes import BIT, Axis, Box, Point
from threshproof.model.budget import paced
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.search.neuron.tree import largest_first


@dataclass(frozen=True)
class Threshold:
    """A set of `items` passes when its `weights`, positive and falling, sum to `need` or more."""

    items: Sequence[int]
    weights: Sequence[int]
    need: int

    @staticmethod
    def of(gains: Mapping[int, Number], need: Number, strict: bool = False) -> "Threshold":
        """The test `sum of gains >= need`, or `>`. Items that gain nothing are left out."""
        scale = math.lcm(need.denominator, *{gain.denominator for gain in gains.values()})
        whole = {
            item: gain.numerator * (scale // gain.denominator)
            for item, gain in paced(gains.items())
            if gain > 0
        }
        items = largest_first(whole)
        return Threshold(items, [whole[item] for item in items], int(need * scale) + strict)

    @cached_property
    def prefix(self) -> list[int]:
        """`prefix[i]` is the sum of the `i` largest weights."""
        return list(accumulate(self.weights, initial=0))

    @property
    def total(self) -> int:
        return self.prefix[-1]

    def fewest(self, need: int, start: int = 0) -> int | None:
        """How few of the items from `start` on reach `need`, or None if all of them fall short."""
        stop = bisect_left(self.prefix, self.prefix[start] + need, start)
        return stop - start if stop < len(self.prefix) else None

    def dual(self) -> "Threshold":
        """The test that a set passes when the other items fail this one."""
        return Threshold(self.items, self.weights, self.total - self.need + 1)


class Additive:
    """A gate over features alone, with the codes that are worst and best for it within a box."""

    def __init__(self, gate: Gate, axes: Sequence[Axis], box: Box | None = None) -> None:
        self.gate, self.axes = gate, axes
        self.worst: dict[int, Number] = {}
        self.best: dict[int, Number] = {}
        self._least: dict[int, Number] = {}
        for feature in paced(gate.features):
            axis, domain = axes[feature], box.get(feature) if box else None
            if axis is BIT and domain is None and feature not in gate.tables:
                slope = gate.slopes[feature]
                worst, best, least = (0, 1, 0) if slope > 0 else (1, 0, slope)
                self.worst[feature], self.best[feature], self._least[feature] = worst, best, least
            else:
                self.worst[feature], self.best[feature] = gate.extremes(feature, axis, domain)
                self._least[feature] = gate.term(feature, self.worst[feature])
        self.lower: Number = gate.constant + sum(self._least.values())

    def gain(self, feature: int, code: Number) -> Number:
        return self.gate.term(feature, code) - self._least[feature]

    def gains(self, point: Point | Mapping[int, Number]) -> dict[int, Number]:
        return {feature: self.gain(feature, point[feature]) for feature in paced(self._least)}

    def keeping(self, point: Point | Mapping[int, Number]) -> Threshold:
        """The test that the sets of features pass which, kept as in `point`, force the gate."""
        return Threshold.of(self.gains(point), -self.lower, self.gate.strict)

    def changing(self, point: Point) -> Threshold:
        """The test that the sets pass which, moved from `point` to their best, pass the gate."""
        term = self.gate.term
        gains = {f: term(f, code) - term(f, point[f]) for f, code in paced(self.best.items())}
        return Threshold.of(gains, -self.gate.total(point), self.gate.strict)

    @staticmethod
    def of(model: Model, gate: Gate) -> "Additive":
        """The same for each row of a batch, so it is kept with the model that owns the gate."""
        return model.memo(("additive", gate), lambda: Additive(gate, model.axes))

    @staticmethod
    def lead(model: Model, winner: int, loser: int, *, surely: bool) -> "Additive":
        """The gate "one class ranks above another" of a model with no hidden layer."""
        return Additive.of(model, model.beats(winner, loser, surely=surely))

    @cached_property
    def whole(self) -> Threshold:
        """The test for the best row, whose reasons are all those of a neuron."""
        return self.keeping(self.best)

    @property
    def upper(self) -> Number:
        return self.lower + sum(self.gains(self.best).values())
