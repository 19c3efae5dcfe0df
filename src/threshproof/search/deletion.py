"""One reason by deletion: free features for as long as no point of the problem appears."""

from collections.abc import Callable, Sequence

from threshproof.core.axes import Box, Point, changed, pinned
from threshproof.core.budget import Budget, Limit, Stopped

_PATIENCE = 2
"""After this many features have had to wait, attempts get longer."""


class Deletion:
    """What is `kept` is a sound reason at every moment, and is minimal once `run` returns.

    `also_needed` is given a point that is just short of being a counterexample, and some features.
    It returns those whose change alone makes it one.
    """

    def __init__(
        self,
        find: Callable[[Box, Budget], Point | None],
        point: Point,
        features: Sequence[int],
        also_needed: Callable[[Point, list[int], Budget], list[int]],
    ) -> None:
        self._find, self._point, self._also_needed = find, point, also_needed
        self.kept = set(features)
        self._open = list(features)
        """The kept features that have not been shown to be needed."""

    def run(self, order: Sequence[int], seconds: float, budget: Budget) -> None:
        """Features go in growing groups. Those that take over `seconds` wait for a longer turn."""
        self._open, size = list(order), len(order)
        while self._open:
            waiting: list[int] = []
            while len(waiting) < _PATIENCE:
                if not (queue := [f for f in self._open if f not in waiting]):
                    break
                budget.check()
                size = max(1, min(size, len(queue)))
                try:
                    is_freed = self._try(set(queue[:size]), seconds, budget)
                except Stopped as stop:
                    if stop.limit != Limit.TIME:
                        raise
                    if size == 1:
                        waiting.append(queue[0])
                    is_freed = False
                size = size * 2 if is_freed else size // 2
            seconds *= 3

    def _try(self, group: set[int], seconds: float, budget: Budget) -> bool:
        point = self._point
        found = self._find(pinned(point, sorted(self.kept - group)), budget.within(seconds))
        if found is None:
            self.kept -= group
            self._settle(group)
            return True
        blamed = group.intersection(changed(point, found))
        if len(blamed) == 1:
            self._settle(blamed)
        near = tuple(point[f] if f in group else code for f, code in enumerate(found))
        self._settle(set(self._also_needed(near, self._open, budget)))
        return False

    def _settle(self, features: set[int]) -> None:
        self._open = [feature for feature in self._open if feature not in features]
