"""A quick lower bound on the size of a constraint's diagram, to refuse one without building it."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from threshproof.core.budget import Budget
from threshproof.encoding.constraints import Constraint

_SUMS_PER_NODE = (4, 32)
"""The efforts to try in turn. A sum costs far less than building a node."""
_BITS = 61


def surely_exceeds(constraint: Constraint, most: int, budget: Budget) -> bool:
    """True only if the reduced diagram, largest weight first, has more than `most` nodes."""
    size = len(constraint.weights)
    if min(size * constraint.degree, 4 << size // 2) <= most:
        return False
    samples = (max(2, sums * most // size) for sums in _SUMS_PER_NODE)
    return any(fewest_nodes(constraint, sample, budget) > most for sample in samples)


def fewest_nodes(constraint: Constraint, sample: int, budget: Budget) -> int:
    """A lower bound on the diagram's nodes, from up to `sample` sums at each depth.

    At one depth, two needs are different nodes if a sum of the later weights meets just one of
    them. So any sample of the needs and of those sums gives a lower bound.
    """
    weights = sorted(constraint.weights.values(), reverse=True)
    shift = max(0, sum(weights).bit_length() - _BITS)
    weights, degree = [weight >> shift for weight in weights], constraint.degree >> shift
    error = len(weights) + 1 if shift else 0  # each number lost less than 1 in the shift
    later = list(_subset_sums(weights[::-1], sample, budget))
    nodes = 0
    for earlier in _subset_sums(weights[:-1], sample, budget):
        needs, sums = degree - earlier[::-1], later.pop()
        surely_short = np.searchsorted(sums, needs - error)
        perhaps_short = np.searchsorted(sums, needs + error) if error else surely_short
        steps = int(np.count_nonzero(perhaps_short[:-1] < surely_short[1:]))
        nodes += max(0, steps - 1)  # of steps + 1 functions, two may be the constants
    return nodes


def _subset_sums(weights: Sequence[int], most: int, budget: Budget) -> Iterator[NDArray[np.int64]]:
    """For each prefix of the weights, from the empty one: up to `most` of its sums, in order."""
    sums = np.zeros(1, np.int64)
    yield sums
    for turn, weight in enumerate(weights):
        budget.check()
        sums = np.sort(np.concatenate((sums, sums + weight)), kind="stable")
        sums = sums[np.diff(sums, prepend=-1) > 0]
        if len(sums) > most:  # the start alternates, so that the sample does not drift
            sums = sums[turn % 2 :: 2].copy()
        yield sums
