"""Convolution on a grid: round each score to a cell, and move the limit by all that was rounded."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from threshproof.core.budget import Budget
from threshproof.greedy.counting.tally import Run, Tally
from threshproof.rows.distributions import Interval

_RESCALE = 2**400


def exact_cost(tally: Tally) -> int:
    """About how many additions of Python integers `convolve` needs with a cell of 1."""
    cost = reach = 0
    for term in reversed(tally.terms):
        reach = min(reach + term.top, tally.maybe + 1)
        cost += reach * sum(2 * run.length.bit_length() - 1 for run in term.runs)
    return cost


def convolve(tally: Tally, cell: int, budget: Budget, *, exact: bool = False) -> Interval:
    """Bounds from the distribution of the sum in cells of the given width, up to the limit.

    With `exact` the cells hold Python integers. Otherwise they hold floats, and as nothing is ever
    subtracted, each rounding costs at most 2^-53 of the result; an underflow costs under 2^-1000.
    """
    # Each rounding moves a sum by half a cell at most, so nothing that counts falls off the end.
    margins = [max(run.length for run in term.runs).bit_length() + 1 for term in tally.terms]
    size = max(0, tally.maybe) // cell + sum(margins) + 1
    masses: NDArray[Any] = np.ones(1, object if exact else float)
    total = Fraction(1)  # what the cells would sum to if none fell off the end
    low = high = roundings = 0
    # The small terms go first, while the array is short.
    for term, margin in zip(reversed(tally.terms), reversed(margins), strict=True):
        runs = [run for run in term.runs if run.start <= tally.maybe]
        reach = max((run.end for run in runs), default=0) // cell + margin
        result = np.zeros(min(size, len(masses) + reach), masses.dtype)
        heaviest = 1 if exact else max(run.mass for run in term.runs)
        residues, used = [], 1
        for run in runs:
            budget.check()
            spread, least, most = _spread(masses, run, cell, size, budget)
            offset, residue = _nearest(run.start, cell)
            if run.mass != heaviest:
                spread = spread * (run.mass if exact else run.mass / heaviest)
            used = max(used, _add(result, spread, offset))
            residues += [residue + least, residue + most]
            roundings += 2 * run.length.bit_length() + 2
        low, high = low + min(residues, default=0), high + max(residues, default=0)
        masses, total = result[:used], total * Fraction(term.mass, heaviest)
        if not exact and total > _RESCALE:
            masses, total = masses / float(_RESCALE), total / _RESCALE

    def up_to(limit: int) -> Fraction:
        return Fraction(masses[: max(0, limit // cell + 1)].sum()) / total

    error = Fraction(0 if exact else roundings + len(masses), 2**52)
    tiny = Fraction(not exact, 2**1000)
    upper = up_to(tally.maybe - low) * (1 + error) + tiny
    return Interval(up_to(tally.sure - high) * (1 - error) - tiny, upper) & Interval()


def _nearest(score: int, cell: int) -> tuple[int, int]:
    cells = (2 * score + cell) // (2 * cell)
    return cells, score - cells * cell


def _add(target: NDArray[Any], source: NDArray[Any], offset: int) -> int:
    """Add `source`, moved along by `offset`, as far as it fits. Returns where it ends."""
    width = min(len(source), len(target) - offset)
    if width <= 0:
        return 0
    target[offset : offset + width] += source[:width]
    return offset + width


def _spread(
    masses: NDArray[Any], run: Run, cell: int, size: int, budget: Budget
) -> tuple[NDArray[Any], int, int]:
    """The sum of `masses` moved by each step of a run, by doubling, and its residue's range."""
    spread, done, least, most = masses, 1, 0, 0
    for digit in f"{run.length:b}"[1:]:
        for source, gained in [(spread, done), (masses, 1)][: 1 + int(digit)]:
            budget.check()
            offset, residue = _nearest(done * run.step, cell)
            grown = np.zeros(min(size, max(len(spread), offset + len(source))), masses.dtype)
            grown[: len(spread)] = spread
            _add(grown, source, offset)
            least, most = least + min(0, residue), most + max(0, residue)
            spread, done = grown, done + gained
    return spread, least, most
