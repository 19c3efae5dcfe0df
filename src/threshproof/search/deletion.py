"""One reason by deletion: free features for as long as no point of the problem appears."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count

from threshproof.core.axes import Box, Point, changed, pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.search.listing import Group

_PATIENCE = 2
"""After this many groups have had to wait, attempts get longer."""
_FULL_EFFORT = 2**12
"""An attempt with less effort also ends after that part of the time that is left."""


class Deletion:
    """What is `kept` is a sound reason at every moment. Once `run` returns, no group can be spared.

    `is_sure` tells whether a point that was found is one under every rounding. `also_needed` is
    given a point that is just short of being a counterexample, and some features. It returns those
    whose change alone surely makes it one.
    """

    def __init__(
        self,
        find: Callable[[Box, Budget], Point | None],
        is_sure: Callable[[Point], bool],
        point: Point,
        groups: Sequence[Group],
        also_needed: Callable[[Point, list[int], Budget], list[int]],
    ) -> None:
        self._find, self._is_sure, self._also_needed = find, is_sure, also_needed
        self._point, self._groups = point, groups
        self.kept = _features(groups)
        self.needed: set[int] = set()
        """The features that a counterexample shows cannot be freed, now or later."""
        self._open = list(groups)
        """The kept groups that have not been shown to be needed."""

    def start_without(self, groups: Iterable[Group]) -> None:
        """Start from the reason that lacks just these groups, which the caller has proved."""
        self.kept = _features(self._groups) - _features(groups)

    def run(self, order: Sequence[int], effort: float, budget: Budget) -> None:
        """Groups go in growing batches. Those that take over `effort` wait for a longer turn.

        A group takes the place in the `order` of its last feature.
        """
        places = {feature: place for place, feature in enumerate(order)}
        self._open = [group for group in self._groups if group[0] in self.kept]
        self._open.sort(key=lambda group: max(places[feature] for feature in group))
        size = len(self._open) if len(self._open) == len(self._groups) else 1
        while self._open:
            waiting: list[Group] = []
            while len(waiting) < _PATIENCE:
                if not (queue := [group for group in self._open if group not in waiting]):
                    break
                budget.check()
                size = max(1, min(size, len(queue)))
                try:
                    is_freed = self._try(queue[:size], effort, budget)
                except Stopped as stop:
                    if stop.limit != Limit.TIME:
                        raise
                    if size == 1:
                        waiting.append(queue[0])
                    is_freed = False
                size = size * 2 if is_freed else size // 2
            self._probe(effort, budget)
            effort *= 3

    def is_minimal(self, budget: Budget) -> bool:
        """After `run`, whether no single feature can be spared. A needed group may have one."""
        shared = _features(group for group in self._groups if len(group) > 1)
        for feature in sorted(shared & self.kept):
            budget.check()
            if feature not in self.needed and self._counterexample({feature}, budget) is None:
                return False
        return True

    def _try(self, batch: list[Group], effort: float, budget: Budget) -> bool:
        if self._is_needed(batch, _turn(effort, budget), budget):
            return False
        self.kept -= _features(batch)
        self._settle(_features(batch))
        return True

    def _probe(self, effort: float, budget: Budget) -> None:
        """While the first groups are hard to free, the last are often soon shown to be needed."""
        try:
            while self._open and self._is_needed(self._open[-1:], _turn(effort, budget), budget):
                pass
        except Stopped as stop:
            if stop.limit != Limit.TIME:
                raise

    def _is_needed(self, batch: list[Group], turn: Budget, budget: Budget) -> bool:
        """Whether a counterexample appears once a batch is free. What that shows is noted."""
        point, features = self._point, _features(batch)
        if (found := self._counterexample(features, turn)) is None:
            return False
        moved = set(changed(point, found))
        # If rounding leaves even the point itself in doubt, a counterexample may move nothing.
        blamed = [group for group in batch if not moved.isdisjoint(group)] or batch
        if len(blamed) == 1:
            self._settle(set(blamed[0]))
        near = tuple(point[f] if f in features else code for f, code in enumerate(found))
        self.needed.update(self._also_needed(near, list(chain(*self._open)), budget))
        self._settle(self.needed)
        return True

    def _counterexample(self, features: set[int], budget: Budget) -> Point | None:
        """One with these features free too. If it moves just one of them, that one is needed."""
        found = self._find(pinned(self._point, sorted(self.kept - features)), budget)
        if found is not None:
            blamed = features.intersection(changed(self._point, found))
            if len(blamed) == 1 and self._is_sure(found):
                self.needed |= blamed
        return found

    def _settle(self, features: set[int]) -> None:
        self._open = [group for group in self._open if features.isdisjoint(group)]


def _turn(effort: float, budget: Budget) -> Budget:
    """A budget for one attempt. Effort counts its checks, so that a busy machine gets as far."""
    if effort == math.inf:
        return budget
    checks = count()
    return Budget(
        budget.remaining * min(1, effort / _FULL_EFFORT), until=lambda: next(checks) > effort
    )


def _features(groups: Iterable[Group]) -> set[int]:
    return set(chain.from_iterable(groups))
