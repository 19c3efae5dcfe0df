"""A list of minimal sets of features, with what is known of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number

MAX_LITERALS = 2_000_000
"""A list stops growing once its sets have this many features in all."""
_PRINT_SECONDS = 2e-6
"""The time that is set aside for naming and printing each of those features."""

Literals = Mapping[int, Number]
"""Some features' codes."""
Group = tuple[int, ...]
"""Features that a reason keeps or frees together, such as a pixel's channels."""


class Wanted(NamedTuple):
    """The first `k` sets, or all. The shortest come first, or with `costs` the cheapest."""

    k: int | None = 1
    costs: Sequence[int] | None = None
    groups: Sequence[Group] = ()
    """With these, just one reason is wanted, of whole groups. It need not be a shortest one."""

    def price(self, features: Iterable[int]) -> int:
        return sum(self.costs[feature] if self.costs else 1 for feature in features)


@dataclass
class Listing:
    """Sets of features. See `Explanation` for the three flags."""

    sets: list[Literals] = field(default_factory=list)
    minimal: bool = True
    shortest: bool = True
    complete: bool = False
    stopped: Limit | None = None
    by_search: bool = False
    """Whether all of this rests on searches for points, and on no look at the weights."""
    needed: int | None = None
    """How many of the one reason's features are known to be needed, if that was counted."""

    @property
    def rests_on_witnesses(self) -> bool:
        """Whether it claims just that one reason is minimal, and has shown each feature needed."""
        is_modest = len(self.sets) == 1 and not (self.shortest or self.complete)
        return is_modest and self.needed == len(self.sets[0])

    def unproved(self, stopped: Limit | None) -> "Listing":
        """The same sets, which are sound, with nothing more claimed of them."""
        return Listing(self.sets, False, False, False, stopped, needed=self.needed)

    def replaced_by(self, ordered: "Listing") -> "Listing":
        """The list in order, unless that search stopped before it found a set."""
        return ordered if ordered.sets else replace(self, stopped=ordered.stopped)


def take(sets: Iterable[Literals], k: int | None, budget: Budget, *, peek: bool = True) -> Listing:
    """The first `k` sets, or all. With `peek`, one more is sought to see if that is all."""
    listing, literals = Listing(), 0
    try:
        for found in sets:
            if len(listing.sets) == k:
                return listing
            if listing.sets:  # a first answer is worth having even if it comes late
                budget.check()
                if literals > MAX_LITERALS:
                    raise Stopped(Limit.SIZE)
                if literals * _PRINT_SECONDS > budget.remaining:
                    raise Stopped(Limit.TIME)
            listing.sets.append(found)
            literals += len(found) + 1
            if len(listing.sets) == k and not peek:
                return listing
        listing.complete = True
    except Stopped as stop:
        listing.stopped = stop.limit
    return listing
