"""The reduced ordered decision diagram of a threshold test.

At one depth, the needs that give the same function form an interval. A node remembers its interval,
so a need that falls inside a known one is merged without being explored.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from operator import add

from threshproof.core.budget import Budget, Limit, Stopped

Node = tuple[int, tuple[int, ...]]
"""A depth, and the child for each value. Node 0 is false, 1 is true, and others follow."""


def reduced_diagram(
    scores: Sequence[Sequence[int]], need: int, most: int, budget: Budget
) -> tuple[list[Node], int]:
    """The nodes, children first, and the root of "a score from each list reaches `need`"."""
    least = list(accumulate((min(each) for each in reversed(scores)), initial=0))[::-1]
    greatest = list(accumulate((max(each) for each in reversed(scores)), initial=0))[::-1]
    far = abs(need) + sum(max(map(abs, each)) for each in scores) * 2 + 1  # stands for infinity
    # At each depth, the known intervals in order, and their starts for bisection.
    levels = [
        [(-far, low, 1), (high + 1, far, 0)] for low, high in zip(least, greatest, strict=True)
    ]
    starts = [[interval[0] for interval in level] for level in levels]
    nodes: list[Node] = []
    stack: list[tuple[int, list[tuple[int, int, int]]]] = []  # each depth's need, and its children
    while True:
        depth = len(stack)
        known = levels[depth][bisect_right(starts[depth], need) - 1]
        if need > known[1]:
            budget.check()
            stack.append((need, []))
        while stack and need <= known[1]:
            depth, (need, children) = len(stack) - 1, stack[-1]
            children.append(known)
            if len(children) < len(scores[depth]):
                break
            lows, highs, below = zip(*stack.pop()[1], strict=True)
            if len(set(below)) > 1:
                nodes.append((depth, below))
            if len(nodes) > most:
                raise Stopped(Limit.SIZE)
            low, high = max(map(add, lows, scores[depth])), min(map(add, highs, scores[depth]))
            known = low, high, len(nodes) + 1 if len(set(below)) > 1 else below[0]
            place = bisect_right(starts[depth], low)
            starts[depth].insert(place, low)
            levels[depth].insert(place, known)
        if not stack:
            return nodes, known[2]
        need = stack[-1][0] - scores[len(stack) - 1][len(stack[-1][1])]
