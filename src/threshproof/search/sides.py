"""The one place where the two sides of rounding are compared.

A claim that no point exists must hold of the points that are *possible* under some rounding. A
witness must be *sure*: a point under every rounding. Where the two give different answers, the
sound part is kept and the limit is "rounding". An engine never says that: it says only whether it
finished, and this file draws the conclusion.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from threshproof.circuit.gains import Gains
from threshproof.circuit.problem import Bracket
from threshproof.core.axes import Box, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal, within_gap
from threshproof.search.bisection import Nearest
from threshproof.search.listing import Listing, Literals, Wanted
from threshproof.search.shares import Shares
from threshproof.search.solver import OfClass, Solver


def rounding_limit(sure: object, possible: object) -> Limit | None:
    """The limit on an answer that is finished, from what it is on each side."""
    return None if sure == possible else Limit.ROUNDING


def judged(found: Bounded, excess: Excess) -> Bounded:
    """Bounds that are too wide, though no limit stopped their method, are so through rounding."""
    if found.stopped or excess(found.interval) <= 1:
        return found
    return found._replace(stopped=Limit.ROUNDING)


def judged_shares(found: Shares, gap: float) -> Shares:
    """As `judged`. A limit that a method met is of no account if the bounds are tight enough."""
    return found._replace(stopped=None if found.gap <= gap else found.stopped or Limit.ROUNDING)


def across_sides(count: Callable[[bool, Budget], Bounded], rounds: bool, budget: Budget) -> Bounded:
    """Bounds from the probability of the sure points to that of the possible ones.

    `count` is told whether to bound the sure side.
    """
    if not rounds:
        return count(False, budget)
    sure, possible = count(True, budget.share(2)), count(False, budget)
    interval = Interval(sure.interval.lower, possible.interval.upper)
    return Bounded(interval, sure.method, sure.stopped or possible.stopped)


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
        """A point whose class rests on its own smaller rounding may have none."""
        listing = self._listed(
            lambda solver: solver.reasons(point, wanted, self, budget),
            lambda solver, sets: solver.are_minimal(sets, budget),
            wanted,
            budget,
            surely=False,
        )
        return listing if listing.sets else listing.unproved(listing.stopped or Limit.ROUNDING)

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
            is_clear = not self.doubted or (wanted.k == 1 and listing.rests_on_witnesses)
            return listing if is_clear else doubted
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
        """Bounds on the probability under any rounding."""
        if (doubts := self.doubts) is not None:
            return judged(self.solvers.sure.mass(marginals, doubts, excess, budget), excess)

        def count(surely: bool, turn: Budget) -> Bounded:
            solver = self.solvers.side(surely)
            return solver.mass(marginals, [0] * len(solver.tests), excess, turn)

        return judged(across_sides(count, self.solvers.rounds, budget), excess)

    @property
    def counts_sums(self) -> bool:
        return self.solvers.possible.counts_sums and self.solvers.sure.counts_sums

    def leaving(
        self, feature: int, marginals: Sequence[Marginal], excess: Excess, budget: Budget
    ) -> Bounded:
        """The chance that a point stops being one when a feature is redrawn, under any rounding."""
        if (doubts := self.doubts) is None:
            return Bounded(Interval(), stopped=Limit.ROUNDING)
        return judged(self.solvers.sure.leaving(feature, marginals, doubts, excess, budget), excess)


def class_by_class(
    others: Sequence[Sides],
    marginals: Sequence[Marginal],
    known: Shares,
    gap: float,
    budget: Budget,
) -> Shares:
    """A counter that asks about each class in turn. `others` has the inputs that lack each."""
    asked = others[:1] if len(others) == 2 else others
    found = [
        sides.mass(marginals, within_gap(gap), budget.share(len(asked) - done))
        for done, sides in enumerate(asked)
    ]
    intervals = [each.interval.complement() for each in found]
    intervals += [Interval()] * (len(others) - len(asked))
    stopped = next((each.stopped for each in found if each.stopped), None)
    return known.tightened(intervals, found[0].method, stopped)


def _comparable(sets: Sequence[Literals], *, with_codes: bool) -> set[frozenset[object]]:
    return {frozenset(each.items() if with_codes else each) for each in sets}
