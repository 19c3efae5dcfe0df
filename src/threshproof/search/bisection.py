"""Closing in on a boundary: how far a number can move, and how near the nearest solution is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from threshproof.core.axes import Axis, Ball, Point, changed
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number

Size = TypeVar("Size", int, Number)

_FIRST_SLICE = 0.5


def last_good(
    axis: Axis,
    good: Number,
    bad: Number,
    holds: Callable[[Number], bool],
    step: Callable[[Number], Number],
    edges: Sequence[Number] = (),
) -> Number:
    """The code nearest `bad` at which `holds` is still true, as it is at `good`.

    It is one of the `edges`, or a multiple of the `step` that goes with the best code so far.
    """
    while True:
        place = step(good)
        middle = axis.nearest(round(Fraction(good + bad, 2) / place) * place)
        inside = (code for code in (middle, *edges) if min(good, bad) < code < max(good, bad))
        if (code := next(inside, None)) is None:
            return good
        good, bad = (code, bad) if holds(code) else (good, code)


class Bisection(ABC, Generic[Size]):
    """A search for the least size of neighbourhood that holds a solution.

    Sizes near the answer are the hard ones. So each turn gives its attempts a short slice of time,
    and goes on below and above those that were left undecided. The next turn has longer slices.
    """

    @property
    @abstractmethod
    def is_settled(self) -> bool: ...

    @abstractmethod
    def is_open(self, size: Size) -> bool:
        """Whether the bounds so far leave a size undecided."""

    @abstractmethod
    def next_size(self, undecided: dict[Size, Limit]) -> Size | None:
        """The size to try, or None if this turn has no more."""

    @abstractmethod
    def attempt(self, size: Size, budget: Budget) -> None:
        """Move one of the bounds past a size, or raise Stopped."""

    def is_last(self, size: Size) -> bool:
        """Whether no other size is open, so that this one may have all the time."""
        return False

    def run(self, budget: Budget) -> None:
        for turn in count():
            undecided: dict[Size, Limit] = {}
            while (size := self.next_size(undecided)) is not None:
                budget.check()
                seconds = budget.remaining if self.is_last(size) else _FIRST_SLICE * 3**turn
                try:
                    self.attempt(size, budget.within(seconds))
                except Stopped as stop:
                    undecided[size] = stop.limit
                undecided = {size: why for size, why in undecided.items() if self.is_open(size)}
            if self.is_settled:
                return
            if Limit.TIME not in undecided.values():
                raise Stopped(next(iter(undecided.values()), Limit.METHOD))


class Nearest(NamedTuple):
    """No point is nearer than `lower`. With no `witness` and no limit, there is no point at all."""

    lower: int = 0
    witness: Point | None = None
    stopped: Limit | None = None


class FewestFlips(Bisection[int]):
    """The point that differs from `centre` in the fewest features, and in `most` at most."""

    def __init__(
        self, find: Callable[[Ball, Budget], Point | None], centre: Point, most: int, known: Nearest
    ) -> None:
        self._find, self._centre = find, centre
        self.lower, self.witness = known.lower, known.witness
        self.upper = most + 1 if self.witness is None else len(changed(centre, self.witness))

    @property
    def is_settled(self) -> bool:
        return self.lower >= self.upper

    def is_open(self, size: int) -> bool:
        return self.lower <= size < self.upper

    def is_last(self, size: int) -> bool:
        return self.upper - self.lower == 1

    def next_size(self, undecided: Collection[int]) -> int | None:
        low, high = self.lower, min([self.upper, *undecided])
        if low < high:
            return min((low + high - 1) // 2, 2 * low + 1)
        low, high = max([low, *(radius + 1 for radius in undecided)]), self.upper
        return min((low + high) // 2, 2 * low + 1, high - 1) if low < high else None

    def attempt(self, size: int, budget: Budget) -> None:
        found = self._find(Ball(self._centre, size), budget)
        if found is None:
            self.lower = size + 1
        else:
            self.witness, self.upper = found, len(changed(self._centre, found))

    def nearest(self, budget: Budget) -> Nearest:
        try:
            self.run(budget)
        except Stopped as stop:
            return Nearest(self.lower, self.witness, stop.limit)
        return Nearest(self.lower, self.witness)
