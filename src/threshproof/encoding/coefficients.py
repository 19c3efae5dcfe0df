"""Smaller whole weights for a linear test, with just the same solutions."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

_MOST_SUMS = 2**15


def smallest(terms: Mapping[int, int], degree: int) -> tuple[Mapping[int, int], int]:
    """The new weight for each old one, and the new degree, of the test "the sum reaches `degree`".

    `terms` says how many times each positive weight can be taken. Some sums pass, and some fail.
    """
    return _smallest(tuple(sorted(terms.items())), degree)


@lru_cache(1024)
def _smallest(terms: tuple[tuple[int, int], ...], degree: int) -> tuple[Mapping[int, int], int]:
    # A weight that passes alone need be no more than the degree. Nor need one that cannot be
    # spared be more than what can.
    weights = {old: min(old, degree) for old, _ in terms}
    spare = sum(weights[old] * times for old, times in terms) - degree
    clipped = Counter[int]()
    for old, times in terms:
        excess = max(0, weights[old] - spare - 1)
        weights[old] -= excess
        degree -= excess * times
        clipped[weights[old]] += times
    scaled, degree = _scaled(clipped, degree)
    return {old: scaled[weight] for old, weight in weights.items()}, degree


def _scaled(terms: Mapping[int, int], degree: int) -> tuple[dict[int, int], int]:
    """The weights rounded to the coarsest scale tried that keeps failing and passing sums apart."""
    unit, largest, top = math.gcd(*terms), max(terms), 1
    below, above = _nearest_sums(terms, degree)
    while top < largest // unit:
        new = {w: (2 * w * top + largest) // (2 * largest) for w in terms}
        # largest * (new sum) is top * (old sum), plus some part of each of these errors.
        errors = [(new[w] * largest - w * top) * times for w, times in terms.items()]
        most_failing = (top * below + sum(e for e in errors if e > 0)) // largest
        if most_failing * largest < top * above + sum(e for e in errors if e < 0):
            return new, most_failing + 1
        top += 1 + top * len(terms) // (64 + len(terms))
    return {w: w // unit for w in terms}, -(-degree // unit)


def _nearest_sums(terms: Mapping[int, int], degree: int) -> tuple[int, int]:
    """Two numbers with no sum between them: one below the degree, and one that reaches it.

    They are sums themselves if few enough exist to meet in the middle. So it is after a batch
    normalisation, where the weights are long and few of them differ.
    """
    halves = [{0}, {0}]
    for weight, times in terms.items():
        halves.sort(key=len)
        if len(halves[0]) * (times + 1) > _MOST_SUMS:
            return degree - 1, degree
        halves[0] = {total + weight * n for total in halves[0] for n in range(times + 1)}
    below, above, others = 0, sum(map(max, halves)), sorted(halves[1])
    for total in halves[0]:
        place = bisect_left(others, degree - total)
        if place:
            below = max(below, total + others[place - 1])
        if place < len(others):
            above = min(above, total + others[place])
    return below, above
