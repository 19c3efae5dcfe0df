"""The distribution, over all inputs, of the fewest changes that alter the class."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from threshproof.model.answers.changes import RobustnessProfile
from threshproof.model.answers.shares import Count, Share
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError
from threshproof.model.marginals import Interval, Population, population
from threshproof.model.model import Model
from threshproof.queries.shares import within_gap
from threshproof.search.batched import atoms_of, classify
from threshproof.search.counting.narrowing import narrowed
from threshproof.search.counting.tally import Run, Tally, Term
from threshproof.search.threshold import Additive

MAX_GRID = 2**22
_GAP = 1e-5


def class_grid(inputs: Population, budget: Budget) -> Any:
    """The class of every input, with an axis for each used feature, or None if they are too many.

    It is -1 where rounding decides the class.
    """
    model = inputs.model
    sizes = [inputs.marginals[f].size(model.axes[f]) for f in model.used]
    if len(sizes) > 60 or math.prod(sizes) > MAX_GRID:
        return None
    atoms = atoms_of(
        model, [m if f in model.used else m.first() for f, m in enumerate(inputs.marginals)]
    )
    shape = [len(atoms[feature]) for feature in model.used]
    codes, total = tuple(map(tuple, atoms)), math.prod(shape)
    classes = np.empty(total, np.int32)
    for first in range(0, total, step := 2**22 // (len(atoms) + 1) + 1):
        numbers = np.arange(first, min(total, first + step))
        picks = np.zeros((len(atoms), len(numbers)), int)
        picks[model.used] = np.unravel_index(numbers, shape) if shape else 0
        classes[numbers] = classify(model, codes, picks, budget)
    return classes.reshape(shape)


def profile(model: Model, budget: Budget) -> RobustnessProfile:
    """Both methods bound, for each k, the share of inputs that withstand any k changes."""
    if model.rules:
        raise InputError("the distribution over all inputs is for a model with no rule; give rows")
    inputs = population(model)
    if model.is_neuron:
        safe, maximum, stopped = _of_neuron(model, budget)
    else:
        try:
            grid = class_grid(inputs, budget)
            if grid is None:
                raise InputError(
                    f"the distribution needs a neuron, or at most {MAX_GRID:,} inputs; give rows"
                )
            safe, maximum, stopped = _of_grid(grid, len(model.classes), budget)
        except Stopped as stop:
            safe, maximum, stopped = (
                [Interval()] * (len(model.used) + 1),
                Count(0, len(model.used)),
                stop.limit,
            )
    if maximum is None:
        return RobustnessProfile(model=model, shares=[], mean=None, maximum=None)
    safe = [*safe[: maximum.upper], Interval(Fraction(0), Fraction(0))]
    shares = [
        Share.of(
            Interval(before.lower - after.upper, before.upper - after.lower) & Interval(),
            inputs.size,
        )
        for before, after in pairwise(safe)
    ]
    mean = Interval(
        sum((x.lower for x in safe), Fraction()), sum((x.upper for x in safe), Fraction())
    )
    return RobustnessProfile(
        model=model, shares=shares, mean=mean, maximum=maximum, stopped=stopped
    )


_Profile = tuple[list[Interval], Count | None, Limit | None]


def _of_grid(grid: Any, classes: int, budget: Budget) -> _Profile:
    """The distance to another class is found one axis at a time, as Hamming distance allows."""
    far = grid.ndim + 1
    least, most = np.zeros(grid.shape, np.int8), np.full(grid.shape, far, np.int8)
    for winner in range(classes):
        for bound, others in ((least, grid != winner), (most, (grid != winner) & (grid >= 0))):
            distance = np.where(others, 0, far).astype(np.int8)
            for axis in range(grid.ndim):
                budget.check()
                distance = np.minimum(distance, distance.min(axis=axis, keepdims=True) + 1)
            np.copyto(bound, distance, where=grid == winner)
    if least.min() == far:
        return [], None, None
    safe = [
        Interval(*(Fraction(int((x > k).sum()), grid.size) for x in (least, most)))
        for k in range(far)
    ]
    maximum = Count(int(least.max()), int(most.max()))
    return safe, maximum, Limit.ROUNDING if (grid < 0).any() else None


def _of_neuron(model: Model, budget: Budget) -> _Profile:
    """An adversary flips the k heaviest helpful inputs. If the last of them is at position p, the
    input is safe exactly when the inputs after p pass alone, and C(p, k - 1) patterns lead there.
    """
    size = len(model.used)
    lower, upper, stopped = [0] * (size + 1), [0] * (size + 1), None
    depths: list[list[int]] = [[], []]
    for winner in (0, 1):
        sure, maybe = (
            Additive.lead(model, winner, 1 - winner, surely=s).whole for s in (True, False)
        )
        if sure.need <= 0:
            return [], None, None
        for depth, test in zip(depths, (sure, maybe), strict=True):
            depth.append(min(size, test.fewest(test.dual().need) or size * (test.need <= 0)))
        terms = tuple(Term((Run(0, 1), Run(weight, 1))) for weight in sure.weights)
        ways = [1]  # for each k: C(start - 1, k - 1)
        for start in range(size + 1):
            left = sure.total - sure.prefix[start]
            if left < maybe.need:
                break
            tally = Tally(terms[start:], left - sure.need, left - maybe.need)
            found = narrowed(tally, within_gap(0 if size <= 44 else _GAP), budget)
            stopped = stopped or (
                found.stopped if found.interval.gap > _GAP or size <= 44 else None
            )
            low, high = Share.of(found.interval, 2 ** (size - start)).count or (0, 0)
            for k, patterns in enumerate(ways):
                lower[k] += patterns * low
                upper[k] += patterns * high
            ways = (
                [0, 1]
                if not start
                else [a + b for a, b in zip([*ways, 0], [0, *ways], strict=True)]
            )
    safe = [
        Interval(Fraction(a, 2**size), Fraction(b, 2**size)) & Interval()
        for a, b in zip(lower, upper, strict=True)
    ]
    if not model.rounds:
        safe[0] = Interval(Fraction(1), Fraction(1))
    return safe, Count(max(depths[0]), max(depths[1])), stopped
