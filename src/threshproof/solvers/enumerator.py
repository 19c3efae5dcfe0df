"""A solver library's engine on one threshold test, which lists reasons as a formula's solutions."""

from collections.abc import Callable

from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT, Ball, Box, Point
from threshproof.core.budget import Budget
from threshproof.search.listing import Listing, Literals, Wanted, take
from threshproof.search.solver import Finder, OfClass, Solver
from threshproof.solvers.blocking import BlockingSolver
from threshproof.solvers.listing.cubes import Implicants


class Enumerator(Solver):
    def __init__(self, problem: Problem, make: Callable[[Problem], BlockingSolver]) -> None:
        super().__init__(problem)
        self._make, self._solver = make, make(problem)
        self.name = self._solver.name

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        return self._solver.search(box, budget, ball)

    def reasons(self, point: Point, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        if wanted.costs or self.problem.ball:
            return super().reasons(point, wanted, finder, budget)
        [test] = self.problem.gains
        worst = tuple(test.best.get(feature, code) for feature, code in enumerate(point))
        helpful = {f: code for f, code in enumerate(point) if code != worst[f]}
        implicants = Implicants(self._make, test.gate.opposite(), helpful, worst)
        found = ({f: point[f] for f in each} for each in implicants.search(wanted.k, budget))
        stopped = take(found, None, budget).stopped
        ordered = sorted(sorted(implicants.found), key=len)
        sets: list[Literals] = [{f: point[f] for f in each} for each in ordered[: wanted.k]]
        is_complete = implicants.are_all and len(sets) == len(ordered)
        return Listing(sets, True, not stopped, is_complete, stopped)

    def implicants(self, of: OfClass, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        [test] = self.problem.gains
        if wanted.costs or any(test.axes[feature] != BIT for feature in test.best):
            return super().implicants(of, wanted, finder, budget)
        # The reasons of the point that is furthest from passing are all the prime implicants.
        return self.reasons(test.worst, wanted, finder, budget)
