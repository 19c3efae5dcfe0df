"""Prime implicants of a threshold test, listed by a solver with no knowledge of the greedy order.

The first solver offers a passing input that no known reason covers. Its helpful literals are
blocked, and it is asked for a passing input with only some of them, until there is none. The last
set is prime, and the second solver, which holds the test's negation, confirms that it suffices. As
the test is unate, each prime implicant has an input that it alone covers (its own literals, and
every other feature at its worst), so none is missed.
"""

from collections.abc import Callable, Iterator

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT, Axis, Ball, Box, Point, pinned
from threshproof.core.budget import Budget
from threshproof.core.errors import InternalError
from threshproof.search.listing import Listing, Literals, Wanted, take
from threshproof.search.solver import Finder, OfClass, Solver
from threshproof.solvers.blocking import BlockingSolver


class Implicants:
    """The minimal sets of `helpful` literals that leave the `failing` solver no point.

    In `passing`, each feature has just two codes: its helpful one and its code in `worst`.
    """

    def __init__(
        self, passing: BlockingSolver, failing: Solver, helpful: Literals, worst: Point
    ) -> None:
        self._passing, self._failing, self._helpful, self._worst = passing, failing, helpful, worst
        self.found: list[list[int]] = []
        self.are_all = False
        """Whether every prime implicant has been found."""

    def next(self, budget: Budget, most: int | None = None) -> list[int] | None:
        """A new prime implicant with at most `most` literals, or None if there is none.

        After a limit, what was found stands, but the search cannot go on.
        """
        ball = None if most is None else Ball(self._worst, most)
        point = self._passing.search({}, budget, ball)
        if point is None:
            self.are_all = most is None or most >= len(self._helpful)
            return None
        while point is not None:
            kept = [feature for feature, code in self._helpful.items() if point[feature] == code]
            self._passing.block(box := pinned(self._helpful, kept), budget)
            others = pinned(self._worst, (f for f in self._helpful if f not in box))
            point = self._passing.search(others, budget, ball)
        if self._failing.find(box, budget) is not None:
            raise InternalError("a solver gave a reason that does not force the class")
        self.found.append(kept)
        return kept

    def search(self, count: int | None, budget: Budget) -> Iterator[list[int]]:
        """Find implicants until the `count` shortest are among `found`, or all of them are."""
        while True:
            sizes = sorted(map(len, self.found)) if count else []
            most = sizes[count - 1] - 1 if count and len(sizes) >= count else None
            if most == -1 or (found := self.next(budget, most)) is None:
                return
            yield found


class Enumerator(Solver):
    """A solver library's engine on a problem that is one threshold test."""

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
        axes = list(self.problem.circuit.axes)
        for feature, axis in enumerate(axes):
            if feature not in helpful or axis is not BIT:
                codes = sorted({point[feature], worst[feature]})
                axes[feature] = Axis(tuple((code, code) for code in codes), axis.dtype)
        passing = self._make(Problem(Circuit(axes, test.gate.opposite())))
        implicants = Implicants(passing, self, helpful, worst)
        found = ({f: point[f] for f in each} for each in implicants.search(wanted.k, budget))
        stopped = take(found, None, budget).stopped
        ordered = sorted(implicants.found, key=lambda each: (len(each), each))
        sets: list[Literals] = [{f: point[f] for f in each} for each in ordered[: wanted.k]]
        is_complete = implicants.are_all and len(sets) == len(ordered)
        return Listing(sets, True, not stopped, is_complete, stopped)

    def implicants(self, of: OfClass, wanted: Wanted, finder: Finder, budget: Budget) -> Listing:
        [test] = self.problem.gains
        if wanted.costs or any(test.axes[feature] != BIT for feature in test.best):
            return super().implicants(of, wanted, finder, budget)
        # The reasons of the point that is furthest from passing are all the prime implicants.
        return self.reasons(test.worst, wanted, finder, budget)
