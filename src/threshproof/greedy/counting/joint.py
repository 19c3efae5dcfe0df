"""Picks the methods for a few sums: exact where that is cheap, then ever tighter bounds.

The schedule counts work, not time, so it repeats.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from threshproof.core.axes import Axis
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.greedy.counting import clouds
from threshproof.greedy.counting.event import Event
from threshproof.greedy.counting.sum_table import SumTable
from threshproof.greedy.counting.terms import Chances, Cloud, Terms
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal

_SIZES = (2**10, 2**14, 2**17, 2**19, 2**20)
"""The most rectangles in a cloud, at each attempt."""
_ADDITIONS_FOR_A_RECTANGLE = 2**12
"""A table gets so many for each rectangle of its attempt."""
_CHEAP_ADDITIONS, _MOST_ADDITIONS = 2**29, 2**32
_QUICK_RECTANGLES = 2**22
_STALLED = Fraction(19, 20)
"""A method that leaves so much of its last gap is dropped."""
_NARROWING = 3
"""About how many times narrower each attempt makes the bounds."""
_MOST_TERMS = 2000
_MOST_ROUNDED_TERMS = 200
"""With more, what is rounded away adds up to as much as the sums vary."""
_SPELLED_OUT = 256
_FINEST = 2**22


def joint_share(
    event: Event,
    axes: Sequence[Axis],
    marginals: Sequence[Marginal],
    excess: Excess,
    budget: Budget,
    *,
    redrawn: int | None = None,
    is_brief: bool = False,
) -> Bounded:
    """Bounds on the probability of an event.

    With `redrawn`, it is the probability that the event holds, and then fails when that feature is
    drawn again. If it `is_brief`, long attempts are made only when they can hope to be enough.
    """
    found = Bounded(Interval())
    if len(event.features) > (_MOST_ROUNDED_TERMS if is_brief else _MOST_TERMS):
        return found._replace(stopped=Limit.SIZE)
    try:
        budget.check()
        schedule = _Schedule(Terms(event, axes, marginals), redrawn, budget)
        for size in _SIZES:
            is_frugal = is_brief and excess(found.interval) > _NARROWING
            for interval, method in schedule.attempts(size, is_frugal=is_frugal):
                if (interval := found.interval & interval) != found.interval:
                    found = Bounded(interval, method)
                if schedule.is_settled or excess(interval) <= 1:
                    return found
    except Stopped as stop:
        return found._replace(stopped=stop.limit)
    return found._replace(stopped=schedule.limit)


class _Schedule:
    def __init__(self, terms: Terms, redrawn: int | None, budget: Budget) -> None:
        self._terms, self._redrawn, self._budget = terms, redrawn, budget
        self._features = [feature for feature in terms.event.features if feature != redrawn]
        self._gaps = {"table": Fraction(1)}
        """How wide each method that applies left its last bounds."""
        if clouds.applies(terms.event):
            self._gaps["clouds"] = Fraction(1)
        self._stalled: set[str] = set()
        self.is_settled = False

    @property
    def limit(self) -> Limit | None:
        """The limit once every attempt is made, or None if it is the doubts that leave the gap."""
        has_doubts = self._terms.sure != self._terms.maybe
        is_stalled = min(self._gaps, key=self._gaps.__getitem__) in self._stalled
        return None if has_doubts and is_stalled else Limit.SIZE

    def attempts(self, size: int, *, is_frugal: bool) -> Iterator[tuple[Interval, str]]:
        """Bounds by each method that is worth its work. If it `is_frugal`, no long one is."""
        is_quick = size * len(self._features) <= _QUICK_RECTANGLES
        if size == _SIZES[0]:
            yield from self._unrounded(_CHEAP_ADDITIONS)
        elif size == _SIZES[-1] and not is_frugal:
            yield from self._unrounded(_MOST_ADDITIONS)
        if len(self._features) > _MOST_ROUNDED_TERMS:
            return
        best = min(self._gaps.values())
        for method, gap in sorted(self._gaps.items(), key=lambda pair: pair[1]):
            keeps_up = size in _SIZES[:2] or gap <= best * Fraction(3, 2)
            is_worth_it = keeps_up and method not in self._stalled and (is_quick or not is_frugal)
            if method == "table" and is_worth_it:
                table = self._finest_table(size * _ADDITIONS_FOR_A_RECTANGLE)
                chances = table.chances(self._budget, exact=False)
            elif method == "clouds" and (is_worth_it or self._needs_no_merging(size)):
                chances = clouds.meet(self._terms, *self._halves(size), size, self._budget)
            else:
                continue
            interval = self._average(chances)
            if gap * _STALLED < interval.gap and gap < Fraction(1, 2):
                self._stalled.add(method)
            self._gaps[method] = interval.gap
            yield interval, method

    def _unrounded(self, additions: int) -> Iterator[tuple[Interval, str]]:
        """The table with a cell for each value: in whole numbers if it can be, or else floats."""
        table = self._table(_SPELLED_OUT, _FINEST)
        for exact in (True, False):
            if table.is_exact and table.work(exact=exact) <= additions:
                self.is_settled = exact
                yield self._average(table.chances(self._budget, exact=exact)), "table"

    def _needs_no_merging(self, size: int) -> bool:
        return all(math.prod(len(t.mass) for t in half) <= size for half in self._halves(size))

    def _average(self, chances: Chances) -> Interval:
        return _mean(chances if self._redrawn is None else _holding_then_failing(chances))

    def _sliced(self, slices: int) -> list[Cloud]:
        return [self._terms.of(feature, slices, self._budget) for feature in self._features]

    def _last(self, slices: int) -> Cloud:
        if self._redrawn is None:
            return Cloud.origin(len(self._terms.event.sums))
        return self._terms.of(self._redrawn, slices, self._budget)

    def _halves(self, size: int) -> tuple[list[Cloud], list[Cloud]]:
        slices = round(2 * size ** (1 / 3))
        if self._redrawn is None:
            return clouds.halves(self._sliced(slices))
        widest_last = sorted(self._sliced(slices), key=lambda term: np.ptp(term.low, axis=1).sum())
        return widest_last, [self._last(4 * slices)]

    def _table(self, slices: int, side: int) -> SumTable:
        return SumTable(self._terms, self._sliced(slices), self._last(slices), side)

    def _finest_table(self, additions: int) -> SumTable:
        """The table of floats with the most cells for some work."""
        side, table = 16, self._table(4, 16)
        while side < _FINEST and not table.is_exact:
            side += side // 2
            slices = min(2 ** (side.bit_length() - 3), _SPELLED_OUT)
            if (finer := self._table(slices, side)).work(exact=False) > additions:
                break
            table = finer
        if table.work(exact=False) == math.inf:
            raise Stopped(Limit.SIZE)
        return table


def _holding_then_failing(chances: Chances) -> Chances:
    """Bounds on p(1 - p), from those on each case's probability p."""
    certain = chances.certain
    lower, upper = np.clip(chances.lower, 0, certain), np.clip(chances.upper, 0, certain)
    ends = 4 * lower * (certain - lower), 4 * upper * (certain - upper)
    most = np.maximum(*ends)
    most[(2 * lower <= certain) & (certain <= 2 * upper)] = certain**2
    return chances._replace(lower=np.minimum(*ends), upper=most, certain=4 * certain**2)


def _mean(chances: Chances) -> Interval:
    mass, lower, upper, total, certain, error = chances
    sums: list[Any] = [mass @ lower, mass @ upper]
    least, most = (Fraction(each) / (total * certain) for each in sums)
    return Interval(least - error, most + error) & Interval()
