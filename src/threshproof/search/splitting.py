"""Splitting a distribution into disjoint boxes, likeliest first, to bound a probability."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple, TypeAlias

from threshproof.core.axes import Axis, Domain
from threshproof.core.budget import Budget
from threshproof.rows.distributions import Interval, Marginal, Piece, normalized

NONE, ALL = Interval(Fraction(0), Fraction(0)), Interval(Fraction(1), Fraction(1))


class Split(NamedTuple):
    """A feature's pieces in some groups, each of which makes a smaller box."""

    feature: int
    groups: list[list[Piece]]


class BoxShare(NamedTuple):
    """A box with its probability, and bounds on the share of it in which the circuit passes."""

    mass: Fraction
    marginals: list[Marginal]
    passing: Interval

    def taken_into(self, known: Interval) -> Interval:
        """Bounds on the whole probability, from those that knew nothing of this box."""
        failing = 1 - self.passing.upper
        return Interval(
            known.lower + self.mass * self.passing.lower, known.upper - self.mass * failing
        )


Examine: TypeAlias = Callable[[list[Marginal]], Interval | Split | None]
"""It gives bounds on the share of a box that passes, or a way to split it, or None to drop it."""


def likeliest_first(
    marginals: Sequence[Marginal], examine: Examine, budget: Budget, most: float = math.inf
) -> Iterator[BoxShare]:
    """The boxes that are split no further, until `most` boxes have been examined."""
    arrival, examined = count(1), 0
    heap: list[tuple[Fraction, int, dict[int, Marginal]]] = [(Fraction(-1), 0, {})]
    while heap and examined < most:
        budget.check()
        priority, _, narrowed = heapq.heappop(heap)
        box = [narrowed.get(feature, whole) for feature, whole in enumerate(marginals)]
        found = examine(box)
        examined += 1
        if isinstance(found, Interval):
            yield BoxShare(-priority, box, found)
        elif found is not None:
            for pieces in found.groups:
                share, part = normalized(pieces)
                entry = priority * share, next(arrival), narrowed | {found.feature: part}
                heapq.heappush(heap, entry)


def halved(feature: int, marginal: Marginal, axis: Axis) -> Split | None:
    """A feature split in the middle, or None if all of its probability is on one code."""
    pieces = list(marginal.pieces)
    if len(pieces) == 1:
        [(low, high, _)] = pieces
        pieces = list(marginal.split(axis, [axis.above(Fraction(low + high, 2))]))
    half = len(pieces) // 2
    return Split(feature, [pieces[:half], pieces[half:]]) if half else None


def support(marginal: Marginal) -> Domain:
    """The codes that can occur."""
    return tuple((low, high) for low, high, _ in marginal.pieces)
