"""The fewest flips in a deep network, whose intervals are too loose for bisection to get far."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Point, changed
from threshproof.core.budget import Budget, Stopped
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.network.exhaustive import ExhaustiveSearch
from threshproof.search.bisection import Nearest
from threshproof.search.solver import Solver

_BRIEF_SECONDS = 2


class FlipByFlip(BranchAndBound):
    """A brief search finds a witness, and then each radius is ruled out in turn, from below.

    The `helpers` make solvers, which soon rule out the radii that are too small but seldom find a
    witness. After them, every input within the radius is tried.
    """

    def __init__(self, problem: Problem, helpers: Sequence[Callable[[Problem], Solver]]) -> None:
        super().__init__(problem)
        self._helpers = helpers

    def nearest(self, centre: Point, budget: Budget, known: Nearest | None = None) -> Nearest:
        found = super().nearest(centre, budget.share(4).within(_BRIEF_SECONDS), known)
        if not found.stopped:
            return found
        for make in self._helpers:
            found = self._upwards(
                make, centre, found, lambda: budget.share(5).within(_BRIEF_SECONDS)
            )
        found = self._upwards(ExhaustiveSearch, centre, found, lambda: budget.share(1.3))
        return super().nearest(centre, budget, found)

    def _upwards(
        self,
        make: Callable[[Problem], Solver],
        centre: Point,
        known: Nearest,
        turn: Callable[[], Budget],
    ) -> Nearest:
        lower, witness, _ = known
        most = self.problem.ball.radius if self.problem.ball else len(centre)
        with suppress(Stopped):
            while lower < (len(changed(centre, witness)) if witness else most):
                found = make(self.problem.within({}, Ball(centre, lower))).find({}, turn())
                lower, witness = (lower + 1, witness) if found is None else (lower, found)
        return Nearest(lower, witness)
