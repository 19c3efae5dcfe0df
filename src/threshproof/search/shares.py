"""Bounds on the probabilities of all the classes at once, which several methods tighten in turn."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from threshproof.core.budget import Budget, Limit
from threshproof.rows.distributions import Interval


class Shares(NamedTuple):
    """An interval for each class, the method that last tightened one, and the last limit met."""

    intervals: list[Interval]
    method: str = ""
    stopped: Limit | None = None

    @property
    def gap(self) -> Fraction:
        return max(interval.gap for interval in self.intervals)

    def tightened(
        self, intervals: Sequence[Interval], method: str, stopped: Limit | None = None
    ) -> "Shares":
        both = adding_to_one([a & b for a, b in zip(self.intervals, intervals, strict=True)])
        is_news = both != self.intervals or not self.method
        return Shares(both, method if is_news else self.method, stopped)


Counter: TypeAlias = Callable[[Shares, float, Budget], Shares]
"""It tightens what is known until the gap is within the given one, or it can do no more."""


def adding_to_one(intervals: list[Interval]) -> list[Interval]:
    """Each class has what the others leave."""
    low, high = sum(each.lower for each in intervals), sum(each.upper for each in intervals)
    return [each & Interval(1 - high + each.upper, 1 - low + each.lower) for each in intervals]
