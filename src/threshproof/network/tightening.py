"""Tightens the bounds of `chances` by splitting the box that leaves the most in doubt."""

import heapq
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from threshproof.circuit.network import Network
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.network.chances import ChanceBounds
from threshproof.rows.distributions import Interval, Marginal, Piece, normalized
from threshproof.search.shares import Shares

_ONE = 2**80
"""Probabilities are added up as whole numbers of 1 / _ONE, each rounded up."""
_MOST_HELD = 2**21
"""The open boxes hold this many numbers at most, which is about 100 MB."""


class _Box(NamedTuple):
    mass: Fraction
    narrowed: dict[int, Marginal]
    feature: int | None
    """The feature to split next, if any still matters."""
    chances: list[int]
    """For each class, a bound on the mass that may have it. Then the same for lacking it."""

    @property
    def size(self) -> int:
        """About how many numbers it holds."""
        return 20 + len(self.narrowed) + len(self.chances)


class Tightening:
    """`bounds` is sound at every moment. It starts from the neurons' bounds on the whole box."""

    def __init__(self, network: Network, marginals: Sequence[Marginal], budget: Budget) -> None:
        self._axes, self.marginals = network.scope.axes, marginals
        self._chances, self._classes = ChanceBounds(network, marginals), len(network.classes)
        self._open: list[tuple[int, int, _Box]] = []
        self._arrival, self._held, self.splits = count(), 0, 0
        self._limit = Limit.METHOD
        """Why the gap is not met, if no box is left to split."""
        self._totals = [0] * 2 * self._classes
        self._add(self._examined(Fraction(1), {}, budget))
        self._best = self._totals

    def bounds(self) -> list[Interval]:
        """Bounds on the share of each class."""
        shares = [Fraction(total, _ONE) for total in self._best]
        pairs = zip(shares, shares[self._classes :], strict=False)
        return [Interval(1 - lacking, having) for having, lacking in pairs]

    def run(self, gap: float, budget: Budget, splits: float = math.inf) -> None:
        """Split until every class is known within the gap, or so many splits have been made.

        Raises Stopped if time runs out first, or no box is left to split.
        """
        while self.splits < splits and self._gap(self._best, _ONE) > gap * _ONE:
            if not self._open:
                raise Stopped(self._limit)
            self._split(budget)
            if self._held > _MOST_HELD:
                self._close_half()

    def _close_half(self) -> None:
        """Give up the boxes with least in doubt. Their bounds stay in the totals."""
        self._open = sorted(self._open)[: len(self._open) // 2]  # a sorted list is a heap
        self._held, self._limit = sum(box.size for _, _, box in self._open), Limit.SIZE

    def _gap(self, chances: list[int], whole: int) -> int:
        return max(map(sum, zip(chances, chances[self._classes :], strict=False))) - whole

    def _split(self, budget: Budget) -> None:
        budget.check()
        box = self._open[0][2]  # it stays open until both halves are known
        assert box.feature is not None
        marginal = box.narrowed.get(box.feature, self.marginals[box.feature])
        halves = [
            self._examined(box.mass * share, box.narrowed | {box.feature: half}, budget)
            for share, half in _halves(marginal, self._axes[box.feature])
        ]
        heapq.heappop(self._open)
        self.splits += 1
        self._held -= box.size
        if halves:
            self._totals = [a - b for a, b in zip(self._totals, box.chances, strict=True)]
            for half in halves:
                self._add(half)
            self._best = list(map(min, self._best, self._totals))

    def _examined(self, mass: Fraction, narrowed: dict[int, Marginal], budget: Budget) -> _Box:
        classes, sway = self._chances.examine(narrowed, budget)
        having = [math.ceil(chance * _ONE) for chance in classes.tolist()]
        total = sum(having)
        lacking = [min(total - own, _ONE) for own in having]
        chances = [-(-x * mass.numerator // mass.denominator) for x in (*having, *lacking)]
        return _Box(mass, narrowed, int(sway.argmax()) if sway.any() else None, chances)

    def _add(self, box: _Box) -> None:
        self._totals = [a + b for a, b in zip(self._totals, box.chances, strict=True)]
        doubt = self._gap(box.chances, math.ceil(box.mass * _ONE))
        if doubt > 0 and box.feature is not None:
            heapq.heappush(self._open, (-doubt, next(self._arrival), box))
            self._held += box.size


class ByNeurons(BranchAndBound):
    """Branch and bound on a network, which bounds the classes from its neurons' own bounds."""

    _boxes: Tightening | None = None

    def shares(
        self, marginals: Sequence[Marginal], known: Shares, gap: float, budget: Budget
    ) -> Shares:
        network, stopped = self.circuit.network, None
        if network is None or self.problem.ball:  # the features of a ball are not independent
            return super().shares(marginals, known, gap, budget)
        if known.gap <= gap:
            return known
        boxes = self._boxes if self._boxes and self._boxes.marginals is marginals else None
        try:
            boxes = self._boxes = boxes or Tightening(network, marginals, budget)
            boxes.run(gap, budget)
        except Stopped as stop:
            stopped = stop.limit
        if boxes is None:
            return known._replace(stopped=stopped)
        return known.tightened(boxes.bounds(), "neurons", stopped)


def _halves(marginal: Marginal, axis: Axis) -> Iterator[tuple[Fraction, Marginal]]:
    """Two parts of a distribution with their probabilities, or none if it has only one code.

    The halves of a span of floats share an end, which has no mass in the lower one. That keeps each
    half exactly an even spread.
    """
    pieces: Sequence[Piece] = marginal.pieces
    if len(pieces) == 1:
        [(low, high, _)] = pieces
        step = int(axis.dtype == "int")
        cut = axis.floor(Fraction(low + high + step, 2))
        if cut <= low:
            return
        share = Fraction(cut - low, high + step - low)
        pieces = (low, cut - step, share), (cut, high, 1 - share)
    middle = len(pieces) // 2
    yield normalized(pieces[:middle])
    yield normalized(pieces[middle:])
