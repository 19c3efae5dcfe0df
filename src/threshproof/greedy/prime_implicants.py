"""The greedy search for prime implicants: a test's minimal passing sets, largest weight first."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, count

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number
from threshproof.greedy.threshold import Threshold

MAX_STATES = 2_000_000


def minimal_sets(test: Threshold) -> Iterator[list[int]]:
    """Every passing set with no item to spare, shortest first, each after a few heap steps.

    Such a set is fixed by the positions that it skips: take the others in order until the test
    passes. Skipping more, or something heavier, never shortens the set. So each set has two
    successors that are no shorter: it also skips its own last item, or it moves its last skip one
    place up. Every set has one predecessor, and a heap yields them in order of size.
    """
    weights, items = test.weights, test.items
    heap: list[tuple[int, int, int, tuple[int, ...]]] = []
    arrival = count()

    def push(need: int, skipped: tuple[int, ...]) -> None:
        stop = test.fewest(need)
        if stop is not None:
            heapq.heappush(heap, (stop - len(skipped), next(arrival), need, skipped))

    push(test.need, ())
    while heap:
        size, _, need, skipped = heapq.heappop(heap)
        stop = size + len(skipped)
        chosen = list(items[:stop])
        for position in reversed(skipped):
            del chosen[position]
        yield chosen
        if size:
            push(need + weights[stop - 1], (*skipped, stop - 1))
        if skipped and skipped[-1] - 1 > (skipped[-2] if len(skipped) > 1 else -1):
            last = skipped[-1]
            push(need - weights[last] + weights[last - 1], (*skipped[:-1], last - 1))


def shortest_within(test: Threshold, flips: int) -> list[int]:
    """The fewest items to keep so that the test passes whichever `flips` of the others are lost."""
    size, slack = len(test.weights), test.total - test.need
    losses = (test.prefix[min(size, kept + flips)] - test.prefix[kept] for kept in range(size + 1))
    return list(test.items[: next(kept for kept, loss in enumerate(losses) if loss <= slack)])


def cheapest(test: Threshold, costs: Sequence[int], budget: Budget) -> list[int] | None:
    """A minimal passing set of the least cost, and of the fewest items among those.

    Only sets that no cheaper one outweighs are extended.
    """
    if test.need <= 0 or test.total < test.need:
        return next(minimal_sets(test), None)
    front = [(0, 0, 0)]  # cost, minus the weight so far, and the positions taken as bits
    for position, (item, weight) in enumerate(zip(test.items, test.weights, strict=True)):
        price = costs[item] * (len(test.items) + 1) + 1
        grown = [(c + price, max(w - weight, -test.need), s | 1 << position) for c, w, s in front]
        kept: list[tuple[int, int, int]] = []
        for state in heapq.merge(front, grown):
            budget.check()
            can_pass = test.total - test.prefix[position + 1] - state[1] >= test.need
            if can_pass and (not kept or state[1] < kept[-1][1]):
                kept.append(state)
        front = kept
    return [item for position, item in enumerate(test.items) if front[-1][2] >> position & 1]


def can_sum_to(weights: Sequence[int], least: int, beyond: int, budget: Budget) -> bool:
    """Whether some of the positive weights sum to `least` or more, but under `beyond`."""
    prefix = list(accumulate(weights, initial=0))
    stack, seen = [(0, 0)] * (least < beyond), set[tuple[int, int]]()
    while stack:
        budget.check()
        start, total = state = stack.pop()
        if least <= total < beyond:
            return True
        if total < least <= total + prefix[-1] - prefix[start] and state not in seen:
            if len(seen) > MAX_STATES:
                raise Stopped(Limit.SIZE)
            seen.add(state)
            stack += [(start + 1, total), (start + 1, total + weights[start])]
    return False


def relevant_span(test: Threshold, budget: Budget, doubt: int = 0) -> tuple[int, int]:
    """How many items surely matter, and how many may, if the need can be up to `doubt` lower.

    Those that matter are the heaviest, so their number is found by bisection.
    """

    def span(fails: int, passes: int) -> tuple[int, int]:
        low, high = 0, len(test.items)
        with suppress(Stopped):
            while low < high:
                position = high - 1 if high == len(test.items) else (low + high) // 2
                others = [*test.weights[:position], *test.weights[position + 1 :]]
                swings = can_sum_to(others, passes - test.weights[position], fails, budget)
                low, high = (position + 1, high) if swings else (low, position)
        return low, high

    low, high = span(test.need - doubt, test.need)
    return low, span(test.need, test.need - doubt)[1] if doubt and low < len(test.items) else high


def minimal_choices(
    gains: Mapping[tuple[int, Number], Number], need: Number, strict: bool, budget: Budget
) -> Iterator[list[tuple[int, Number]]]:
    """The minimal passing sets of (feature, code) pairs with one pair a feature, shortest first.

    A node's key is exact: its size once the best pair of each unused feature has been added, in
    order, until the test passes.
    """
    pairs = list(gains)
    test = Threshold.of(dict(enumerate(gains.values())), need, strict)
    heap: list[tuple[int, int, int, list[int]]] = []
    arrival = count()

    def push(chosen: list[int], start: int) -> None:
        budget.check()
        floor, left = len(chosen), test.need - sum(test.weights[p] for p in chosen)
        used = {pairs[test.items[position]][0] for position in chosen}
        for position in range(start, len(test.items)):
            feature = pairs[test.items[position]][0]
            if left > 0 and feature not in used:
                used.add(feature)
                chosen.append(position)
                left -= test.weights[position]
        if left <= 0:
            heapq.heappush(heap, (len(chosen), next(arrival), floor, chosen))

    push([], 0)
    while heap:
        _, _, floor, chosen = heapq.heappop(heap)
        yield [pairs[test.items[position]] for position in chosen]
        for place in reversed(range(floor, len(chosen))):
            push(chosen[:place], chosen[place] + 1)
