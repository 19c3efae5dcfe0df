"""The one place where the two sides of rounding are compared.

A claim that no point exists must hold of the points that are *possible* under some rounding. A
witness must be *sure*: a point under every rounding. Where the two give different answers, the
sound part is kept and the limit is "rounding".
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from threshproof.circuit.gains import Gains
from threshproof.circuit.problem import Bracket
from threshproof.core.axes import Box, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal
from threshproof.search.bisection import Nearest
from threshproof.search.listing import Listing, Literals, Wanted
from threshproof.search.solver import OfClass, Solver


class Sides:
    """A solver for each side of a problem. `is_sure` replays a point on the model itself."""

    def __init__(self, solvers: Bracket[Solver], is_sure: Callable[[Point], bool]) -> None:
        self.solvers, self.is_sure = solvers, is_sure
        self.doubted = False
        """Whether some answer so far has depended on rounding."""
        self._is_sure_last = False

    @property
    def answered_by(self) -> Solver:
        """The solver that gave the last answer about a point."""
        return self.solvers.side(self._is_sure_last)

    # Points

    def find(self, box: Box, budget: Budget) -> Point | None:
        """A sure point of a box; or if there is none, a possible one."""
        possible, sure = self._points(box, budget)
        return possible if sure is None else sure

    def find_sure(self, box: Box, budget: Budget) -> Point | None:
        return self._points(box, budget)[1]

    def decide(self, box: Box, budget: Budget) -> Point | None:
        """A sure point, or None if no point is even possible. Otherwise this raises Stopped."""
        possible, sure = self._points(box, budget)
        if sure is None and possible is not None:
            raise Stopped(Limit.ROUNDING)
        return sure

    def _points(self, box: Box, budget: Budget) -> tuple[Point | None, Point | None]:
        self._is_sure_last = False
        possible = self.solvers.possible.find(box, budget)
        if possible is None or not self.solvers.rounds or self.is_sure(possible):
            return possible, possible
        self._is_sure_last = True
        sure = self.solvers.sure.find(box, budget)
        self.doubted |= sure is None
        return possible, sure

    def nearest(self, centre: Point, budget: Budget) -> Nearest:
        """A bound that no possible point is below, and the nearest sure point."""
        lower, witness, _ = found = self.solvers.possible.nearest(centre, budget)
        if witness is None or not self.solvers.rounds or self.is_sure(witness):
            return found
        far = self.solvers.sure.nearest(centre, budget, Nearest(lower))
        is_apart = far.lower > lower or far.witness is None
        stopped = far.stopped or (Limit.ROUNDING if is_apart else None)
        return Nearest(lower, far.witness, stopped)

    # Lists of minimal sets

    def reasons(self, point: Point, wanted: Wanted, budget: Budget) -> Listing:
        return self._listed(
            lambda solver: solver.reasons(point, wanted, self, budget),
            lambda solver, sets: solver.are_minimal(sets, budget),
            wanted,
            budget,
            surely=False,
        )

    def implicants(self, of: OfClass, wanted: Wanted, budget: Budget) -> Listing:
        return self._listed(
            lambda solver: solver.implicants(of, wanted, self, budget),
            lambda solver, sets: solver.are_minimal(sets, budget),
            wanted,
            budget,
            surely=False,
        )

    def changes(self, point: Point, wanted: Wanted, budget: Budget) -> Listing:
        return self._listed(
            lambda solver: solver.changes(point, wanted, self, budget),
            lambda solver, sets: solver.are_least(point, sets, budget),
            wanted,
            budget,
            surely=True,
        )

    def _listed(
        self,
        ask: Callable[[Solver], Listing],
        are_minimal: Callable[[Solver, Sequence[Literals]], bool],
        wanted: Wanted,
        budget: Budget,
        *,
        surely: bool,
    ) -> Listing:
        """The sets of the side on which they are sound, with the flags that hold on both sides.

        A list that rests on `find` alone has met both sides already. Any other is made twice.
        """
        listing = ask(self.solvers.side(surely))
        doubted = listing.unproved(listing.stopped or Limit.ROUNDING)
        if not self.solvers.rounds or listing.by_search:
            return doubted if self.doubted else listing
        other = self.solvers.side(not surely)
        with suppress(Stopped):
            if self.solvers.side(surely).has_same_points(other, budget):
                return listing

        def stay_minimal() -> bool:
            with suppress(Stopped):
                return listing.minimal and are_minimal(other, listing.sets)
            return False

        if listing.stopped not in (None, Limit.METHOD):  # there is no time to make a second list
            return replace(doubted, minimal=stay_minimal())
        second = ask(other)
        if second.stopped not in (None, Limit.METHOD):
            return listing.unproved(second.stopped)
        sets, others = (_comparable(each.sets, with_codes=not surely) for each in (listing, second))
        if sets != others:  # the two may have chosen differently among sets that are as good
            prices = ([wanted.price(s) for s in each.sets] for each in (listing, second))
            is_tie = not listing.complete and sorted(next(prices)) == sorted(next(prices))
            if not (is_tie and stay_minimal()):
                return doubted
        return replace(
            listing,
            shortest=listing.shortest and second.shortest,
            complete=listing.complete and second.complete,
        )

    # Threshold tests

    @property
    def tests(self) -> Sequence[Gains]:
        """The tests of which any one may pass, if the solvers read their weights."""
        return self.solvers.possible.tests

    @property
    def one_test(self) -> Bracket[Gains] | None:
        """The table of gains of each side, if the solvers read the problem as one test."""
        sides = self.solvers.possible, self.solvers.sure
        is_one = all(len(solver.tests) == 1 for solver in sides)
        return self.solvers.map(lambda solver: solver.tests[0]) if is_one else None

    @property
    def doubts(self) -> list[int] | None:
        """How much more each test's sum may be than it surely is. None if its terms differ too."""
        sure, possible = self.solvers.sure.tests, self.solvers.possible.tests
        if len(sure) != len(possible) or (self.solvers.rounds and not sure):
            return None
        gates = [(a.gate, b.gate) for a, b in zip(sure, possible, strict=True)]
        if any(a is not b and (a.slopes, a.tables) != (b.slopes, b.tables) for a, b in gates):
            return None
        return [b.constant - a.constant for a, b in gates]

    def mass(self, marginals: Sequence[Marginal], excess: Excess, budget: Budget) -> Bounded:
        """Bounds from the probability of the sure points to that of the possible ones."""
        if (doubts := self.doubts) is not None:
            return self.solvers.sure.mass(marginals, doubts, excess, budget)
        sure, possible = (
            solver.mass(marginals, [0] * len(solver.tests), excess, budget.share(parts))
            for solver, parts in ((self.solvers.sure, 2), (self.solvers.possible, 1))
        )
        interval = Interval(sure.interval.lower, possible.interval.upper)
        stopped = sure.stopped or possible.stopped or (Limit.ROUNDING if excess(interval) else None)
        return Bounded(interval, sure.method, stopped)

    @property
    def counts_sums(self) -> bool:
        return self.solvers.possible.counts_sums and self.solvers.sure.counts_sums

    def leaving(
        self, feature: int, marginals: Sequence[Marginal], excess: Excess, budget: Budget
    ) -> Bounded:
        """The chance that a point stops being one when a feature is redrawn, under any rounding."""
        if (doubts := self.doubts) is None:
            return Bounded(Interval(), stopped=Limit.ROUNDING)
        return self.solvers.sure.leaving(feature, marginals, doubts, excess, budget)


def _comparable(sets: Sequence[Literals], *, with_codes: bool) -> set[frozenset[object]]:
    return {frozenset(each.items() if with_codes else each) for each in sets}
