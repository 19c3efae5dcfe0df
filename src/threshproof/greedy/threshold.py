"""A threshold test with positive weights, largest first: the form that the greedy rule needs."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from threshproof.circuit.gains import Codes, Gains
from threshproof.core.axes import Point
from threshproof.core.budget import paced
from threshproof.core.numbers import Number
from threshproof.greedy.tree import largest_first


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

    @staticmethod
    def keeping(gains: Gains, point: Codes) -> "Threshold":
        """A set of features passes if the gate must fail while they are held as in `point`."""
        return Threshold.of(gains.at(point), gains.upper, not gains.gate.strict)

    @staticmethod
    def changing(gains: Gains, point: Point) -> "Threshold":
        """A set of features passes if the gate does once they move from `point` to their best."""
        return Threshold.of(gains.at(point), -gains.gate.total(point), gains.gate.strict)

    @staticmethod
    def of_class(gains: Gains) -> "Threshold":
        """Its minimal sets are all the prime implicants of the class where the gate fails."""
        return Threshold.keeping(gains, gains.worst)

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
