"""The greedy engine on an "or" of threshold tests, such as that any rival outranks a class."""

from collections.abc import Sequence
from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gains import Gains
from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT, Point, changed
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import to_integers
from threshproof.greedy.counting.event import Event, event_of
from threshproof.greedy.counting.joint import joint_share
from threshproof.greedy.counting.narrowing import gate_share
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal, within_gap
from threshproof.search.bisection import Nearest
from threshproof.search.listing import Listing, Wanted
from threshproof.search.solver import Finder

_GAP_OF_EACH = 1e-4


class SeveralTests(BranchAndBound):
    @property
    def tests(self) -> Sequence[Gains]:
        return self.problem.gains

    def reasons(self, point: Point, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        """A shortest reason is the passing `selection` that is nearest to the empty one."""
        if wanted != Wanted() or self.problem.ball:
            return super().reasons(point, wanted, finder, budget)
        try:
            kept = self._freed_in_turn(point, budget)
        except Stopped as stop:
            return Listing().unproved(stop.limit)
        nothing = (0,) * len(point)
        start = Nearest(0, tuple(int(feature in kept) for feature in range(len(point))))
        chooser = BranchAndBound(Problem(selection(self.tests, point)))
        _, best, stopped = chooser.nearest(nothing, budget, start)
        fewest = changed(nothing, best or nothing)
        is_minimal = not stopped or len(fewest) == len(kept)
        reason = {feature: point[feature] for feature in fewest}
        return Listing([reason], is_minimal, not stopped, not reason, stopped)

    def _freed_in_turn(self, point: Point, budget: Budget) -> set[int]:
        """A minimal reason: each feature is freed if every test still fails without it."""
        totals, kept = [test.gate.total(point) for test in self.tests], set()
        for feature in self.least_important_first(point, budget):
            budget.check()
            gains = (test.gain(feature, point[feature]) for test in self.tests)
            freed = [total + gain for total, gain in zip(totals, gains, strict=True)]
            if any(test.gate.passes(total) for test, total in zip(self.tests, freed, strict=True)):
                kept.add(feature)
            else:
                totals = freed
        return kept

    def mass(
        self, marginals: Sequence[Marginal], doubts: Sequence[int], excess: Excess, budget: Budget
    ) -> Bounded:
        """A few tests are counted together. Each on its own does better far out in a tail."""
        if (event := self._event(doubts)) is None:
            apart = self._by_each_test(marginals, doubts, budget)
            return Bounded(apart, "each test", Limit.METHOD if excess(apart) > 1 else None)
        axes, apart = (
            self.problem.circuit.axes,
            self._by_each_test(marginals, doubts, budget.share(2)),
        )
        found = joint_share(event, axes, marginals, lambda joint: excess(joint & apart), budget)
        return found._replace(interval=found.interval & apart)

    def _event(self, doubts: Sequence[int]) -> Event | None:
        return None if self.problem.ball else event_of(self.problem.tests, doubts, any)

    def _by_each_test(
        self, marginals: Sequence[Marginal], doubts: Sequence[int], budget: Budget
    ) -> Interval:
        """What follows from the probability of each test on its own."""
        axes, shares = self.problem.circuit.axes, []
        for done, (test, doubt) in enumerate(zip(self.problem.tests, doubts, strict=True)):
            turn = budget.share(len(doubts) - done)
            found = gate_share(test, doubt, axes, marginals, within_gap(_GAP_OF_EACH), turn)
            shares.append(found.interval)
        upper = min(Fraction(1), sum((share.upper for share in shares), Fraction()))
        return Interval(max(share.lower for share in shares), upper)


def selection(tests: Sequence[Gains], point: Point) -> Circuit:
    """The sets of a point's features that keep every test from passing, with a bit for each."""
    gates = []
    for test in tests:
        gains = {feature: gain for feature, gain in test.at(point).items() if gain}
        (upper, *whole), _ = to_integers([test.upper, *gains.values()], limited=False)
        slopes = dict(zip(gains, whole, strict=True))
        gates.append(Gate(slopes, constant=-upper, strict=not test.gate.strict))
    return Circuit([BIT] * len(point), all_of(gates))
