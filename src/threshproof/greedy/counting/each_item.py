"""How often a threshold test passes with and without each item, from one table of its sums."""

from fractions import Fraction

import numpy as np

from threshproof.core.budget import Budget
from threshproof.greedy.threshold import Threshold

_MOST_ADDITIONS = 2**25
_MOST_SUMS = 2**20


def has_small_table(test: Threshold) -> bool:
    return 0 < test.need <= _MOST_SUMS and test.need * len(test.items) <= _MOST_ADDITIONS


def shares_by_weight(test: Threshold, budget: Budget) -> dict[int, tuple[Fraction, Fraction]]:
    """For an item of each weight, and of 0: the share of sets that pass without it, and with it.

    Let A(t) count all the sets that sum to at most t, and B(t) those that lack an item of weight
    w. Then A(t) = B(t) + B(t - w), so B is an alternating sum of A, and one table serves for all.
    """
    counts, reach = np.zeros(test.need, object), 1
    counts[0] = 1
    for weight in reversed(test.weights):  # the small ones first, while few sums are reached
        budget.check()
        reach = min(reach + weight, test.need)
        counts[weight:reach] = counts[weight:reach] + counts[: max(reach - weight, 0)]
    at_most, sets = np.cumsum(counts), 2 ** len(test.items)
    overall = 1 - Fraction(at_most[-1], sets)
    shares = {0: (overall, overall)}
    for weight in set(test.weights):
        budget.check()
        terms = at_most[::-weight]
        without = 1 - Fraction(2 * (terms[::2].sum() - terms[1::2].sum()), sets)
        shares[weight] = without, 2 * overall - without
    return shares
