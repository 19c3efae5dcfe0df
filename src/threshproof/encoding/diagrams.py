"""A constraint as the clauses of its reduced decision diagram (Abío et al. 2012).

Unit propagation on them finds every literal that the constraint forces. The diagram's size depends
on how many sums differ in their outcome, and not on the width of the weights.
"""

from bisect import bisect_right
from itertools import accumulate

from threshproof.encoding.constraints import Constraint
from threshproof.model.budget import Budget

_TRUE, _FALSE = -1, -2
_Span = tuple[int, int, int]
"""The least and the greatest need that a node stands for, and the node."""


def diagram_clauses(
    constraint: Constraint, first: int, most: int, budget: Budget
) -> tuple[list[tuple[int, ...]], int] | None:
    """The clauses and how many variables they add from `first` on, or None if over `most`.

    The constraint must be able both to hold and to fail. A node's variable implies that the
    literals from its level on make up its need.
    """
    terms = sorted(constraint.weights.items(), key=lambda term: -term[1])
    rest = list(accumulate((weight for _, weight in reversed(terms)), initial=0))[::-1]
    far = rest[0] + 1
    levels = [[(-far, 0, _TRUE), (total + 1, far, _FALSE)] for total in rest]
    starts = [[low for low, _, _ in level] for level in levels]

    def known(level: int, need: int) -> _Span | None:
        span = levels[level][bisect_right(starts[level], need) - 1]
        return span if need <= span[1] else None

    clauses: list[tuple[int, ...]] = []
    stack, node = [(0, constraint.degree)], first - 1
    while stack:
        level, need = stack[-1]
        literal, weight = terms[level]
        if not (on := known(level + 1, need - weight)):
            stack.append((level + 1, need - weight))
            continue
        if not (off := known(level + 1, need)):
            stack.append((level + 1, need))
            continue
        stack.pop()
        if (own := on[2]) != off[2]:
            own = node = node + 1
            if node - first >= most:
                return None
            if not node % 1024:
                budget.check()
            # Weights are positive, so what is enough without the literal is enough with it.
            if on[2] != _TRUE:
                clauses.append((-own, on[2]))
            clauses.append((-own, literal) if off[2] == _FALSE else (-own, literal, off[2]))
        low, high = max(off[0], on[0] + weight), min(off[1], on[1] + weight)
        place = bisect_right(starts[level], low)
        starts[level].insert(place, low)
        levels[level].insert(place, (low, high, own))
    return [*clauses, (own,)], node - first + 1
