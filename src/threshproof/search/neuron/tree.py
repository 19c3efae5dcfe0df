"""The search tree of a neuron: set inputs until the test is trivial.

The leaves are disjoint, so each one that passes raises the lower bound on the count, and each one
that fails cuts the upper bound.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Literal, NamedTuple, TypeAlias

from threshproof.search.neuron.threshold import Threshold

Order: TypeAlias = Literal["best-first", "depth-first", "input"]
ORDERS: tuple[Order, ...] = ("best-first", "depth-first", "input")


class Leaf(NamedTuple):
    """The first `depth` items are set: bit `i` of `taken` says whether the `i`th is in the set.

    The outcome would be the same if the need were up to `margin` less in its favour.
    """

    depth: int
    taken: int
    passes: bool
    margin: int


def leaves(test: Threshold, order: Order) -> tuple[list[int], Iterator[Leaf]]:
    """The items in the order in which they are set, and the tree's leaves, lazily."""
    pairs = list(zip(test.items, test.weights, strict=True))
    if order == "input":
        pairs.sort()
    walk = _best_first(test) if order == "best-first" else _depth_first(pairs, test.need)
    return [item for item, _ in pairs], walk


def _leaf(depth: int, taken: int, need: int, left: int) -> Leaf:
    return Leaf(depth, taken, need <= 0, max(-need, need - left - 1))


def _best_first(test: Threshold) -> Iterator[Leaf]:
    """The shallowest leaves first: a node's key is the depth of the nearest leaf below it."""
    heap: list[tuple[int, int, int, int, int]] = []
    arrival = count(0, -1)  # the newest node wins a tie, so each leaf is reached in one dive

    def push(depth: int, need: int, taken: int) -> None:
        spare = test.total - test.prefix[depth] - need
        ways = (test.fewest(need, depth), test.fewest(spare + 1, depth))
        nearest = depth + min(way for way in ways if way is not None)
        heapq.heappush(heap, (nearest, next(arrival), depth, need, taken))

    push(0, test.need, 0)
    while heap:
        nearest, _, depth, need, taken = heapq.heappop(heap)
        if nearest == depth:
            yield _leaf(depth, taken, need, test.total - test.prefix[depth])
        else:
            push(depth + 1, need, taken)
            push(depth + 1, need - test.weights[depth], taken | 1 << depth)


def _depth_first(pairs: list[tuple[int, int]], need: int) -> Iterator[Leaf]:
    stack = [(0, need, sum(weight for _, weight in pairs), 0)]
    while stack:
        depth, need, left, taken = stack.pop()
        if need <= 0 or need > left:
            yield _leaf(depth, taken, need, left)
        else:
            weight = pairs[depth][1]
            stack.append((depth + 1, need, left - weight, taken))
            stack.append((depth + 1, need - weight, left - weight, taken | 1 << depth))
