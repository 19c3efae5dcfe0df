"""The search tree of a neuron, and the bounds that tighten as it grows.

The test is "the weights of the inputs that are on reach `need`", with every weight positive. Set
the inputs one at a time, largest weight first, until the test is trivial: the need is met, or the
weights that are left cannot meet it. The leaves of that tree are disjoint, so each one that passes
raises the lower bound on the count of passing inputs, and each one that fails cuts the upper bound.
"""

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import accumulate, count
from typing import Literal, NamedTuple, TypeAlias

Order: TypeAlias = Literal["best-first", "depth-first", "input"]
ORDERS: tuple[Order, ...] = ("best-first", "depth-first", "input")

_Node: TypeAlias = tuple[int, int, int]
"""How many inputs are set, a bit for each that says whether it is on, and the need that is left."""


class Leaf(NamedTuple):
    """The first `depth` inputs are set, and bit `i` of `taken` says whether the `i`th is on.

    `lower` and `upper` bound the count of passing inputs, given this leaf and those before it.
    """

    depth: int
    taken: int
    passes: bool
    lower: int
    upper: int


def largest_first(weights: Mapping[int, int]) -> list[int]:
    """The inputs by falling weight. Ties keep their order."""
    return sorted(weights, key=weights.__getitem__, reverse=True)


def search(
    weights: Mapping[int, int], need: int, size: int, order: Order, doubt: int = 0
) -> tuple[list[int], Iterator[Leaf]]:
    """The inputs in the order in which they are set, and the tree's leaves, lazily.

    The neuron has `size` inputs, of which those with no weight are never set. A leaf is left out
    if an error of `doubt` in the sum could turn it.
    """
    inputs = sorted(weights) if order == "input" else largest_first(weights)
    sums = list(accumulate((weights[i] for i in inputs), initial=0))
    walk = _best_first if order == "best-first" else _depth_first

    def leaves() -> Iterator[Leaf]:
        lower, upper = 0, 2**size
        for depth, taken, short in walk(sums, need):
            below = 1 << (size - depth)
            if short + doubt <= 0:
                lower += below
                yield Leaf(depth, taken, True, lower, upper)
            elif short - doubt > sums[-1] - sums[depth]:
                upper -= below
                yield Leaf(depth, taken, False, lower, upper)

    return inputs, leaves()


def _children(sums: list[int], depth: int, taken: int, need: int) -> tuple[_Node, _Node]:
    """The next input off, and on. `sums[i]` is the sum of the first `i` weights."""
    weight = sums[depth + 1] - sums[depth]
    return (depth + 1, taken, need), (depth + 1, taken | 1 << depth, need - weight)


def _depth_first(sums: list[int], need: int) -> Iterator[_Node]:
    stack = [(0, 0, need)]
    while stack:
        depth, _, need = node = stack.pop()
        if need <= 0 or need > sums[-1] - sums[depth]:
            yield node
        else:
            stack += _children(sums, *node)


def _best_first(sums: list[int], need: int) -> Iterator[_Node]:
    """The shallowest leaves first, since they hold the most inputs."""
    heap: list[tuple[int, int, _Node]] = []
    arrival = count(0, -1)  # the newest node wins a tie, so each leaf is reached in one dive

    def push(node: _Node) -> None:
        # The weights fall, so the nearest leaf has the next inputs all on, or all off.
        depth, _, need = node
        passing = bisect_left(sums, sums[depth] + need, depth)
        failing = bisect_left(sums, sums[-1] - need + 1, depth)
        heapq.heappush(heap, (min(passing, failing), next(arrival), node))

    push((0, 0, need))
    while heap:
        nearest, _, node = heapq.heappop(heap)
        if nearest == node[0]:
            yield node
        else:
            for child in _children(sums, *node):
                push(child)
