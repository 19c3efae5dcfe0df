"""Reasons of any model, from nothing but a way to find counterexamples.

A set of literals is sufficient exactly when it hits every conflict, which is the set of literals
that some counterexample breaks. The conflicts are found as they are needed.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from threshproof.core.budget import Budget

Conflict = Callable[[list[int]], list[int] | None]
"""Given some literals: None if they suffice, else others of which every sufficient set has one."""


def minimal_hitting_sets(
    size: int,
    conflict: Conflict,
    budget: Budget,
    costs: Sequence[int] | None = None,
    owners: Sequence[int] | None = None,
) -> Iterator[list[int]]:
    """The minimal sufficient sets of the literals 0 to `size` - 1: cheapest, then shortest, first.

    Two literals with the same owner, such as two values of a feature, are never in one set.
    """
    conflicts: list[int] = []  # each a bit set of literals
    hits = [0] * size  # for each literal, the bit set of conflicts that it is in
    holders = [0] * size  # for each literal, the bit set of yielded sets that hold it
    siblings: dict[int, int] = {}
    for literal, owner in enumerate(owners or ()):
        siblings[owner] = siblings.get(owner, 0) | 1 << literal
    yielded, arrival = 0, count(0, -1)
    heap: list[tuple[int, int, int, list[int], int]] = [(0, 0, 0, [], 0)]
    while heap:
        budget.check()
        cost, length, _, chosen, barred = heapq.heappop(heap)
        missed = (1 << len(conflicts)) - 1
        for literal in chosen:
            missed &= ~hits[literal]
        if not missed:
            contained = (1 << yielded) - 1
            for literal in set(range(size)).difference(chosen) if yielded else ():
                contained &= ~holders[literal]
            if contained:
                continue
            if (found := conflict(chosen)) is None:
                for literal in chosen:
                    holders[literal] |= 1 << yielded
                yielded += 1
                yield chosen
                continue
            missed = 1 << len(conflicts)
            conflicts.append(sum(1 << literal for literal in found))
            for literal in found:
                hits[literal] |= missed
        open_ = min((conflicts[c] & ~barred for c in _bits(missed, 32)), key=int.bit_count)
        for literal in _bits(open_, size):
            price = cost + (costs[literal] if costs else 0)
            bars = barred | (siblings[owners[literal]] if owners else 0)
            heapq.heappush(heap, (price, length + 1, next(arrival), [*chosen, literal], bars))
            barred |= 1 << literal


def _bits(number: int, most: int) -> Iterator[int]:
    while number and (most := most - 1) >= 0:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest


def by_duality(
    features: Sequence[int],
    probe: Callable[[list[int]], list[int] | None],
    costs: Sequence[int] | None,
    budget: Budget,
) -> Iterator[list[int]]:
    """The minimal sets of features that are enough, cheapest first.

    `probe` gives None for a set that is enough, and otherwise features of which one must be added.
    """
    places = {feature: place for place, feature in enumerate(features)}

    def conflict(chosen: list[int]) -> list[int] | None:
        lacking = probe([features[place] for place in chosen])
        if lacking is None:
            return None
        for feature in list(lacking):
            if feature in lacking:
                fewer = probe([f for f in features if f == feature or f not in lacking])
                lacking = lacking if fewer is None else fewer
        return [places[feature] for feature in lacking]

    prices = costs and [costs[feature] for feature in features]
    for chosen in minimal_hitting_sets(len(features), conflict, budget, prices):
        yield sorted(features[place] for place in chosen)
