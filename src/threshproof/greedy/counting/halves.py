"""Meet in the middle: list the sums of each half of the terms, and count the pairs that fit."""

from bisect import bisect_right
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from threshproof.core.budget import Budget
from threshproof.greedy.counting.tally import Tally
from threshproof.rows.distributions import Interval

MAX_HALF = 2**22
_MAX_DOUBTFUL = 200_000


def split(tally: Tally) -> tuple[list[list[int]], list[list[int]]] | None:
    """The terms as lists of equally likely scores in two halves, or None if a half is too large."""
    halves: tuple[list[list[int]], list[list[int]]] = ([], [])
    sizes = [1, 1]
    for term in sorted(tally.terms, key=lambda term: -term.mass):
        side = sizes[1] < sizes[0]
        sizes[side] *= term.mass
        if sizes[side] > MAX_HALF or term.mass > 2**16:
            return None
        runs = ((range(run.start, run.end + 1, run.step or 1), run.mass) for run in term.runs)
        halves[side].append(
            [score for scores, mass in runs for score in scores for _ in range(mass)]
        )
    return halves


def meet(
    halves: tuple[list[list[int]], list[list[int]]], tally: Tally, budget: Budget
) -> tuple[Interval, bool]:
    """The tally's answer, and whether it is exact: it is unless very many sums tie in 62 bits.

    Each score is cut to those bits and loses less than 1. Sums close enough to the limit for that
    to matter are worked out again in full.
    """
    shift = max(0, tally.top.bit_length() - 62)
    loss = len(tally.terms) if shift else 0
    left, right = (_sums(half, shift) for half in halves)
    budget.check()
    falling, rising = np.sort(left)[::-1], np.sort(right)

    def pairs_within(limit: int) -> tuple[int, int]:
        budget.check()
        cut = min(max(limit, -1), tally.top) >> shift
        room = cut - falling
        fitting = np.searchsorted(rising, room, "right")
        most = int(fitting.sum())
        close = (fitting > 0) & (rising[fitting - 1] > room - loss)
        if not close.any():
            return most, most
        budget.check()
        starts = np.searchsorted(rising, room[close] - loss, "right")
        doubtful = int((fitting[close] - starts).sum())
        if doubtful > _MAX_DOUBTFUL:
            return most - doubtful, most
        near = np.concatenate([rising[a:b] for a, b in zip(starts, fitting[close], strict=True)])
        rows = np.flatnonzero(_among(left, falling[close]))
        columns = np.flatnonzero(_among(right, near))
        counted = np.searchsorted(np.sort(right[columns]), cut - left[rows], "right").sum()
        full = sorted(_full_sums(halves[1], columns))
        found = sum(bisect_right(full, limit - total) for total in _full_sums(halves[0], rows))
        return (most - int(counted) + found,) * 2

    sure = pairs_within(tally.sure)
    maybe = sure if tally.maybe == tally.sure else pairs_within(tally.maybe)
    found = Interval(Fraction(sure[0], tally.mass), Fraction(maybe[1], tally.mass))
    return found, sure[0] == sure[1] and maybe[0] == maybe[1]


def _sums(half: list[list[int]], shift: int) -> NDArray[np.int64]:
    sums = np.zeros(1, np.int64)
    for scores in half:
        sums = np.add.outer(np.array([score >> shift for score in scores], np.int64), sums).ravel()
    return sums


def _among(values: NDArray[np.int64], wanted: NDArray[np.int64]) -> Any:
    wanted = np.unique(wanted)
    return wanted[np.searchsorted(wanted, values) % len(wanted)] == values


def _full_sums(half: list[list[int]], places: NDArray[np.intp]) -> list[int]:
    """The exact sums at some places of the array that `_sums` makes."""
    sums = np.zeros(len(places), object)
    for scores in half:
        places, digits = np.divmod(places, len(scores))
        sums += np.array(scores, object)[digits]
    return list(sums)
