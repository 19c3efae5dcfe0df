"""Prime implicants of a unate test, found with two solvers and no look at the weights.

The first solver offers a passing input that no known reason covers. Its helpful literals are
blocked, and it is asked for a passing input with only some of them, until there is none. The last
set is prime, and the second solver, which holds the test's negation, confirms that it suffices. As
the test is unate, each prime implicant has an input that it alone covers (its own literals, and
every other feature at its worst), so none is missed.
"""

from collections.abc import Iterator, Mapping
from typing import Protocol

from threshproof.circuit.circuit import Ball
from threshproof.circuit.oracle import Oracle
from threshproof.model.axes import Box, Point, pinned
from threshproof.model.budget import Budget
from threshproof.model.errors import InternalError
from threshproof.model.numbers import Number


class Blocking(Oracle, Protocol):
    def block(self, box: Box) -> None:
        """Rule out the points of a box in every later answer."""


class Implicants:
    """The minimal sets of `helpful` literals that leave the `failing` oracle no point.

    In `passing`, each feature has just two codes: its helpful one and its code in `worst`.
    """

    def __init__(
        self, passing: Blocking, failing: Oracle, helpful: Mapping[int, Number], worst: Point
    ) -> None:
        self._passing, self._failing, self._helpful, self._worst = passing, failing, helpful, worst
        self.found: list[list[int]] = []
        self.none_below = 0
        """Every prime implicant with fewer literals than this has been found."""

    def next(self, budget: Budget, most: int | None = None) -> list[int] | None:
        """A new prime implicant with at most `most` literals, or None if there is none.

        After a limit, what was found stands, but the search cannot go on.
        """
        ball = None if most is None else Ball(self._worst, most)
        point = self._passing.find({}, budget, ball)
        if point is None:
            self.none_below = max(
                self.none_below, (len(self._helpful) if most is None else most) + 1
            )
            return None
        while point is not None:
            kept = [feature for feature, code in self._helpful.items() if point[feature] == code]
            self._passing.block(box := pinned(self._helpful, kept))
            others = pinned(self._worst, (f for f in self._helpful if f not in box))
            point = self._passing.find(others, budget, ball)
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
