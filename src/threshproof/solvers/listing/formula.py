"""The formula whose solutions are the prime implicants of a threshold test.

Let s be the sum of the positive weights of the chosen literals. They force the test when s reaches
`need`. None of them is spare when s < need + w for each chosen weight w.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from threshproof.core.budget import Budget

Chosen: TypeAlias = tuple[int, ...]
"""The places of the chosen literals, in rising order."""


class Formula(NamedTuple):
    """`need <= s < below`, and a chosen weight w implies `s < need + w`.

    At most `most` literals are chosen, and none of the `known` solutions is given again.
    """

    weights: Sequence[int]
    need: int
    below: int
    most: int
    known: Sequence[Chosen] = ()

    def holds(self, chosen: Chosen) -> bool:
        """Whether it is a solution, known or not. This replays a solver's answer."""
        weights = [self.weights[place] for place in chosen]
        total = sum(weights)
        if not self.need <= total < self.below or len(chosen) > self.most:
            return False
        return not chosen or total < self.need + min(weights)

    @property
    def is_out_of_range(self) -> bool:
        """Whether no sum from 0 to that of all the weights could do."""
        least = max(self.need, 0)
        return self.most < 0 or least >= self.below or least > sum(self.weights)

    def with_first(self) -> "Formula":
        """The formula of the other literals, once the first is chosen."""
        weight = self.weights[0]
        below = min(self.below, self.need + weight)
        known = [_shifted(each[1:]) for each in self.known if each[:1] == (0,)]
        return Formula(self.weights[1:], self.need - weight, below - weight, self.most - 1, known)

    def without_first(self) -> "Formula":
        """The formula of the other literals, once the first is left out."""
        known = [_shifted(each) for each in self.known if each[:1] != (0,)]
        return Formula(self.weights[1:], self.need, self.below, self.most, known)


def _shifted(chosen: Chosen) -> Chosen:
    return tuple([place - 1 for place in chosen])


class Lister(NamedTuple):
    """A library's way to list solutions.

    `extend(found, formula, count, budget)` fills an empty list until it has `count` solutions or
    there are no more. At a limit it raises Stopped, and what is in the list stands. No solution
    contains another, so the clause "not all of these" rules out just one.
    """

    extend: Callable[[list[Chosen], Formula, int, Budget], None]
    batch: int
    """After so many solutions, it is quicker to split the formula and start afresh."""
