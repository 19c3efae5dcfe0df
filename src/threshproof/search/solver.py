"""What every engine is: a solver for one problem, with one required method.

A problem's points are the counterexamples to a decision. So a *reason* is a set of literals that
leaves it no point, and a *change* is a set of features whose moves reach one. The algorithms here
need nothing but `search`, and a solver that knows a quicker way overrides them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from threshproof.circuit.gains import Gains
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Box, Point, changed, overlap, pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal
from threshproof.search.bisection import FewestFlips, Nearest
from threshproof.search.candidates import Candidates, over_candidates
from threshproof.search.deletion import Deletion
from threshproof.search.hitting_sets import by_duality, minimal_hitting_sets
from threshproof.search.listing import Group, Listing, Literals, Wanted, take
from threshproof.search.shares import Shares
from threshproof.search.splitting import ALL, NONE, Split, halved, likeliest_first, support

FEW_LITERALS = 25
"""With no more than these, a network's reason is made a shortest one without being asked."""


class Finder(Protocol):
    """Finds points for the general algorithms. `Sides` does so on both sides of rounding."""

    is_sure: Callable[[Point], bool]

    def find(self, box: Box, budget: Budget) -> Point | None:
        """A point that may be one of the problem's."""

    def find_sure(self, box: Box, budget: Budget) -> Point | None:
        """A point that is one under every rounding."""

    def nearest(self, centre: Point, budget: Budget) -> Nearest: ...


class OfClass(NamedTuple):
    """What the reasons of a whole class need besides its counterexamples."""

    example: Callable[[Budget], Point | None]
    """An input of the class, if it has any."""
    allowed: "Solver"
    """The inputs that meet the rules."""


class Solver(ABC):
    """Making one costs nothing. It prepares itself when first asked, and may learn as it goes."""

    name: str
    """The engine that a result names."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        """A point of the box and the ball at which the problem's circuit passes.

        None is a proof that there is no such point. At a limit this raises Stopped. The box is not
        empty, and lies within the problem's own.
        """

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        """A point of the problem within a box. One that fails its replay never gets out.

        A `ball` takes the place of the problem's own, and must lie within it.
        """
        own = self.problem
        box = overlap(own.box, box) if box and own.box else box or own.box
        if not all(box.values()):
            return None
        ball = ball or own.ball
        point = self.search(box, budget, ball)
        if point is not None and not own.circuit.holds(point, box, ball):
            raise InternalError(f"the {self.name} engine gave a witness that fails its replay")
        return point

    @property
    def tests(self) -> Sequence[Gains]:
        """The threshold tests of which any one must pass, if this solver reads their weights."""
        return ()

    @property
    def is_quick(self) -> bool:
        """Whether a search costs so little that a great many can be afforded."""
        return not self.problem.circuit.units

    @property
    def finds_shortest(self) -> bool:
        """Whether a reason is made a shortest one without being asked."""
        return self.is_quick or len(self.problem.features) <= FEW_LITERALS

    def has_same_points(self, other: "Solver", budget: Budget) -> bool:
        """Whether it is soon seen that another solver's problem has just the same points."""
        return False

    def nearest(self, centre: Point, budget: Budget, known: Nearest | None = None) -> Nearest:
        """The point that differs from `centre` in the fewest features."""
        most = self.problem.ball.radius if self.problem.ball else len(centre)

        def within(ball: Ball, budget: Budget) -> Point | None:
            return self.find({}, budget, ball)

        return FewestFlips(within, centre, most, known or Nearest()).nearest(budget)

    def mass(
        self, marginals: Sequence[Marginal], doubts: Sequence[int], excess: Excess, budget: Budget
    ) -> Bounded:
        """Bounds on the problem's probability, under marginals that lie within its box.

        The upper one also holds if each of the `tests` passes when it is its `doubts` short.
        Here boxes are split until each has no point, or is one point. So this suits few inputs.
        """
        axes = self.problem.circuit.axes
        features = range(len(axes)) if self.problem.ball else self.problem.features
        if any(doubts) or any(marginals[f].size(axes[f]) == math.inf for f in features):
            return Bounded(Interval(), stopped=Limit.METHOD)

        def examine(box: list[Marginal]) -> Interval | Split:
            if self.find({f: support(box[f]) for f in features}, budget) is None:
                return NONE
            splits = (halved(f, box[f], axes[f]) for f in features)
            return next(filter(None, splits), ALL)

        found = Interval()
        try:
            for leaf in likeliest_first(marginals, examine, budget):
                found = leaf.taken_into(found)
                if excess(found) <= 1:
                    break
        except Stopped as stop:
            return Bounded(found, "boxes", stop.limit)
        return Bounded(found, "boxes")

    def shares(
        self, marginals: Sequence[Marginal], known: Shares, gap: float, budget: Budget
    ) -> Shares:
        """Tighten the bounds on every class of the problem's network, under any rounding.

        Asked again about the same marginals, a solver may go on from where it stopped.
        """
        return known._replace(stopped=Limit.METHOD)

    @property
    def counts_sums(self) -> bool:
        """Whether `mass` works from the weights of a few sums, and so suits many inputs."""
        return bool(self.tests)

    def leaving(
        self,
        feature: int,
        marginals: Sequence[Marginal],
        doubts: Sequence[int],
        excess: Excess,
        budget: Budget,
    ) -> Bounded:
        """As `mass`, for the points that leave the problem when one feature is drawn again."""
        return Bounded(Interval(), stopped=Limit.METHOD)

    # The reasons of a point

    def reasons(self, point: Point, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        """The minimal sets of the point's literals that leave the problem no point."""
        features = self.problem.features
        wants_more = not wanted.groups and (self.finds_shortest or wanted != Wanted())
        turn = budget.share(1.5) if wants_more else budget
        listing = self._one_reason(point, finder, turn, wanted.groups)

        def lacking(kept: list[int]) -> list[int] | None:
            found = finder.find(pinned(point, kept), budget)
            return None if found is None else [f for f in features if found[f] != point[f]]

        if not listing.sets[0]:
            listing.shortest = listing.complete = True
        elif wants_more:
            found = by_duality(features, lacking, wanted.costs, budget)
            sets = ({feature: point[feature] for feature in kept} for kept in found)
            listing = listing.replaced_by(take(sets, wanted.k, budget, peek=False))
        return replace(listing, by_search=True)

    def _one_reason(
        self, point: Point, finder: Finder, budget: Budget, together: Sequence[Group] = ()
    ) -> Listing:
        """A large network's reason starts from intervals, which need no search.

        What they free first may be a poor choice. So if that reason can shrink no further and time
        is left, deletion starts again without them, and the shorter reason is kept.
        """
        attempt = partial(self._by_deletion, point, finder, budget, together)
        first = attempt(from_intervals=not self.finds_shortest)
        if self.finds_shortest or first.stopped or not first.sets[0]:
            return first
        return min(first, attempt(from_intervals=False), key=lambda each: len(each.sets[0]))

    def _by_deletion(
        self,
        point: Point,
        finder: Finder,
        budget: Budget,
        together: Sequence[Group],
        *,
        from_intervals: bool,
    ) -> Listing:
        problem, read = self.problem, set(self.problem.features)
        parts = (tuple(f for f in group if f in read) for group in together)
        groups = list(filter(None, parts)) or [(feature,) for feature in problem.features]
        work = Deletion(finder.find, finder.is_sure, point, groups, self.also_needed)
        is_minimal, stopped = False, None
        try:
            if from_intervals:
                from threshproof.search.intervals import Intervals

                for freed in Intervals(problem, point, groups).freed(budget):
                    work.start_without(freed)
            work.run(self.least_important_first(point, budget), self.first_effort, budget)
            is_minimal = work.is_minimal(budget)
        except Stopped as stop:
            stopped = stop.limit
        kept = {feature: point[feature] for feature in sorted(work.kept)}
        return Listing([kept], is_minimal, False, False, stopped, needed=len(work.needed))

    def least_important_first(self, point: Point, budget: Budget) -> Sequence[int]:
        """The order in which deletion tries to free the features."""
        return self.problem.features

    @property
    def first_effort(self) -> float:
        """How many checks of its budget each of deletion's attempts may make at first."""
        return math.inf

    def also_needed(self, near: Point, features: list[int], budget: Budget) -> list[int]:
        """Those of some features that are soon seen to take `near` into the problem alone."""
        return []

    def is_needed(self, feature: int, reason: Literals, budget: Budget) -> bool:
        """Whether the problem has a point once one of a reason's features is freed."""
        return self.find(pinned(reason, set(reason) - {feature}), budget) is not None

    def are_minimal(self, reasons: Sequence[Literals], budget: Budget) -> bool:
        return all(self.is_needed(f, reason, budget) for reason in reasons for f in reason)

    # The changes from a point

    def changes(self, point: Point, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        """The minimal sets of features to move, each with codes that reach the problem."""
        _, witness, stopped = finder.nearest(point, budget)
        if witness is None:
            return Listing(complete=not stopped, stopped=stopped, by_search=True)
        is_best = not stopped and not wanted.costs
        listing = Listing([_moves(point, witness)], not stopped, is_best, False, stopped)
        if wanted != Wanted():
            sets = self._minimal_changes(point, wanted, finder, budget)
            listing = listing.replaced_by(take(sets, wanted.k, budget, peek=False))
        return replace(listing, by_search=True)

    def _minimal_changes(
        self, point: Point, wanted: Wanted, finder: Finder, budget: Budget
    ) -> Iterator[Literals]:
        features, last = self.problem.features, point

        def lacking(freed: list[int]) -> list[int] | None:
            nonlocal last
            found = finder.find_sure(_all_but(point, freed), budget)
            last = found or last
            return [f for f in features if f not in freed] if found is None else None

        for _ in by_duality(features, lacking, wanted.costs, budget):
            yield _moves(point, last)

    def are_least(self, point: Point, changes: Sequence[Literals], budget: Budget) -> bool:
        """Whether no change reaches the problem without any one of its features."""
        fewer = (set(change) - {feature} for change in changes for feature in change)
        return all(self.find(_all_but(point, freed), budget) is None for freed in fewer)

    # The reasons of a whole class

    def implicants(self, of: OfClass, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        """The prime implicants of the problem's negation that some allowed input meets."""

        def search(candidates: Candidates) -> Listing:
            return self._by_hitting_sets(candidates, of, wanted, finder, budget)

        return replace(over_candidates(self.problem, wanted, search, budget), by_search=True)

    def _by_hitting_sets(
        self, candidates: Candidates, of: OfClass, wanted: Wanted, finder: Finder, budget: Budget
    ) -> Listing:
        """One reason from any input of the class, and then the list in order, as time allows."""
        try:
            example = of.example(budget)
        except Stopped as stop:
            return Listing().unproved(stop.limit)
        if example is None:
            return Listing(complete=True)
        literals = candidates.literals
        wants_more = wanted != Wanted() or len(literals) <= FEW_LITERALS
        listing = self._one_reason(example, finder, budget.share(1.5) if wants_more else budget)

        def conflict(chosen: list[int]) -> list[int] | None:
            codes = dict(literals[place] for place in chosen)
            if (found := finder.find(pinned(codes, codes), budget)) is None:
                return None
            return [place for place, (f, code) in enumerate(literals) if found[f] != code]

        def sets() -> Iterator[Literals]:
            owners = [feature for feature, _ in literals]
            prices = wanted.costs and [wanted.costs[feature] for feature in owners]
            for chosen in minimal_hitting_sets(len(literals), conflict, budget, prices, owners):
                codes = dict(sorted(literals[place] for place in chosen))
                if of.allowed.problem.is_box or of.allowed.find(pinned(codes, codes), budget):
                    yield codes

        if wants_more:
            return listing.replaced_by(take(sets(), wanted.k, budget, peek=False))
        return listing


def _moves(point: Point, witness: Point) -> Literals:
    return {feature: witness[feature] for feature in changed(point, witness)}


def _all_but(point: Point, freed: Sequence[int] | set[int]) -> Box:
    return pinned(point, sorted(set(range(len(point))).difference(freed)))
