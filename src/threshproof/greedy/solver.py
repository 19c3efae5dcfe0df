"""The greedy engine on one threshold test: every answer comes from sorting its table of gains."""

from collections.abc import Iterator, Sequence

from threshproof.circuit.gains import Gains
from threshproof.core.axes import BIT, Ball, Box, Point, contains, moved
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.greedy.prime_implicants import (
    cheapest,
    minimal_choices,
    minimal_sets,
    shortest_within,
)
from threshproof.greedy.threshold import Threshold
from threshproof.rows.distributions import Bounded, Excess, Marginal
from threshproof.search.bisection import Nearest
from threshproof.search.candidates import Candidates, over_candidates
from threshproof.search.listing import Listing, Literals, Wanted, take
from threshproof.search.solver import Finder, OfClass, Solver


class ThresholdSolver(Solver):
    """For a problem that is a single gate over the features."""

    name = "greedy"

    @property
    def tests(self) -> Sequence[Gains]:
        return self.problem.gains

    @property
    def _gains(self) -> Gains:
        return self.problem.gains[0]

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        """The best point of the region. If that does not pass, none does."""
        budget.check()
        gate, axes, best = self._gains.gate, self.problem.circuit.axes, dict(self._gains.best)
        for feature in best.keys() & box.keys():
            if box[feature] is not self.problem.box.get(feature):
                best[feature] = gate.extremes(feature, axes[feature], box[feature])[1]
        domains = (box.get(feature, axis.domain) for feature, axis in enumerate(axes))
        point = [best.get(feature, domain[-1][0]) for feature, domain in enumerate(domains)]
        if ball:
            kept = [
                feature
                for feature, code in enumerate(ball.centre)
                if feature not in box or contains(box[feature], code)
            ]
            if (spare := ball.radius - (len(point) - len(kept))) < 0:
                return None
            gains = {f: gate.term(f, point[f]) - gate.term(f, ball.centre[f]) for f in kept}
            for feature in set(kept).difference(Threshold.of(gains, 0).items[:spare]):
                point[feature] = ball.centre[feature]
        return tuple(point) if gate.passes(gate.total(point)) else None

    def mass(
        self, marginals: Sequence[Marginal], doubts: Sequence[int], excess: Excess, budget: Budget
    ) -> Bounded:
        from threshproof.greedy.counting.narrowing import gate_share

        axes = self.problem.circuit.axes
        return gate_share(self.problem.tests[0], doubts[0], axes, marginals, excess, budget)

    def leaving(
        self,
        feature: int,
        marginals: Sequence[Marginal],
        doubts: Sequence[int],
        excess: Excess,
        budget: Budget,
    ) -> Bounded:
        from threshproof.greedy.counting.event import event_of
        from threshproof.greedy.counting.joint import joint_share

        event, axes = event_of(self.problem.tests, doubts, all), self.problem.circuit.axes
        assert event  # one test has one sum
        return joint_share(event, axes, marginals, excess, budget, redrawn=feature)

    # Reasons

    def reasons(self, point: Point, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        ball = self.problem.ball
        if ball and wanted == Wanted():
            kept = sorted(shortest_within(Threshold.keeping(self._gains, point), ball.radius))
            return Listing([{feature: point[feature] for feature in kept}], complete=not kept)
        if ball or (wanted.costs and wanted.k != 1):
            return super().reasons(point, wanted, finder, budget)
        return _listed(Threshold.keeping(self._gains, point), point, wanted, budget)

    def implicants(self, of: OfClass, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        gains = self._gains
        is_bits = all(gains.axes[feature] == BIT for feature in gains.best)
        if is_bits and (not wanted.costs or wanted.k == 1):
            # The reasons of the point that is furthest from passing are all the prime implicants.
            return self.reasons(gains.worst, wanted, finder, budget)
        if wanted.costs:
            return super().implicants(of, wanted, finder, budget)

        def sets(candidates: Candidates) -> Iterator[Literals]:
            worth = {}
            for feature, code in candidates.literals:
                budget.check()
                worth[feature, code] = gains.gain(feature, code)
            for choice in minimal_choices(worth, gains.upper, not gains.gate.strict, budget):
                yield dict(sorted(choice))

        def search(candidates: Candidates) -> Listing:
            return take(sets(candidates), wanted.k, budget)

        return over_candidates(self.problem, wanted, search, budget)

    def are_minimal(self, reasons: Sequence[Literals], budget: Budget) -> bool:
        if self.problem.ball:
            return super().are_minimal(reasons, budget)
        gains, known = self._gains, dict[tuple[int, Number], Number]()
        for literal in {literal for reason in reasons for literal in reason.items()}:
            known[literal] = gains.gain(*literal)
        worths = ([known[literal] for literal in reason.items()] for reason in reasons if reason)
        return all(gains.gate.passes(gains.upper - sum(each) + min(each)) for each in worths)

    # Changes

    def _starts_inside(self, point: Point) -> bool:
        return all(contains(domain, point[f]) for f, domain in self.problem.box.items())

    def nearest(self, centre: Point, budget: Budget, known: Nearest | None = None) -> Nearest:
        if not self._starts_inside(centre):
            return super().nearest(centre, budget, known)
        test, ball = Threshold.changing(self._gains, centre), self.problem.ball
        most = ball.radius if ball else len(centre)
        fewest = test.fewest(test.need)
        if fewest is None or fewest > most:
            return Nearest(most + 1)
        moves = {feature: self._gains.best[feature] for feature in test.items[:fewest]}
        return Nearest(fewest, moved(centre, moves))

    def changes(self, point: Point, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        ball = self.problem.ball
        if not self._starts_inside(point) or (wanted.costs and (wanted.k != 1 or ball)):
            return super().changes(point, wanted, finder, budget)
        test, most = Threshold.changing(self._gains, point), ball and ball.radius
        return _listed(test, self._gains.best, wanted, budget, most)

    def are_least(self, point: Point, changes: Sequence[Literals], budget: Budget) -> bool:
        gate, gains = self._gains.gate, self._gains.at(point)
        total = gate.total(point)
        worths = ([gains.get(feature, 0) for feature in change] for change in changes if change)
        return not any(gate.passes(total + sum(each) - min(each)) for each in worths)


def _listed(
    test: Threshold,
    codes: Literals | Point,
    wanted: Wanted,
    budget: Budget,
    most: int | None = None,
) -> Listing:
    """The minimal sets of a test, up to the size `most`, each with its features' `codes`."""

    def sets() -> Iterator[Literals]:
        for items in _cheapest(test, wanted.costs, budget) if wanted.costs else minimal_sets(test):
            if most is not None and len(items) > most:
                return
            yield {item: codes[item] for item in sorted(items)}

    return take(sets(), wanted.k, budget, peek=not wanted.costs)


def _cheapest(test: Threshold, costs: Sequence[int], budget: Budget) -> Iterator[list[int]]:
    if (found := cheapest(test, costs, budget)) is not None:
        yield found
