"""The distribution, over all inputs, of the fewest changes that alter the class."""

from fractions import Fraction
from itertools import pairwise

import numpy as np

from threshproof.circuit.lowering import compiled
from threshproof.circuit.problem import Bracket
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.greedy.counting.narrowing import bound_share
from threshproof.greedy.counting.tally import Run, Tally, Term
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.queries.choose import neuron_tests
from threshproof.queries.class_table import MAX_INPUTS, ClassTable, class_table
from threshproof.queries.measure import population, within_rules
from threshproof.results.robustness import RobustnessProfile
from threshproof.results.shares import Count, Share
from threshproof.rows.distributions import Interval, within_gap
from threshproof.search.sides import judged

_GAP = 1e-5


def flip_distribution(model: Model, budget: Budget) -> RobustnessProfile:
    """Both methods bound, for each k, the share of inputs that withstand any k changes."""
    if not compiled(model).allowed.is_box:
        raise InputError("the distribution is for a model with no rule on two features; give rows")
    inputs = within_rules(population(model, model.scope))
    used, tests = compiled(model).used, [neuron_tests(model, c) for c in range(len(model.classes))]
    if tests[0] and tests[1]:
        safe, maximum, stopped = _of_neuron([tests[0], tests[1]], len(used), budget)
    else:
        try:
            table = class_table(model, budget)
            if table is None:
                raise InputError(
                    f"the distribution needs a neuron, or at most {MAX_INPUTS:,} inputs; give rows"
                )
            safe, maximum, stopped = _of_table(table, len(model.classes), budget)
        except Stopped as stop:
            safe, maximum = [Interval()] * (len(used) + 1), Count(0, len(used))
            stopped = stop.limit
    if maximum is None:
        return RobustnessProfile(model=model, scope=model.scope, shares=[], mean=None, maximum=None)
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
        model=model,
        scope=model.scope,
        shares=shares,
        mean=mean,
        maximum=maximum,
        stopped=stopped,
        measure=inputs.measure,
    )


_Profile = tuple[list[Interval], Count | None, Limit | None]


def _of_table(inputs: ClassTable, classes: int, budget: Budget) -> _Profile:
    """The distance to another class is found one axis at a time, as Hamming distance allows."""
    table = inputs.classes
    far = table.ndim + 1
    least, most = np.zeros(table.shape, np.int8), np.full(table.shape, far, np.int8)
    for winner in range(classes):
        for bound, others in ((least, table != winner), (most, (table != winner) & (table >= 0))):
            distance = np.where(others & inputs.allowed, 0, far).astype(np.int8)
            for axis in range(table.ndim):
                budget.check()
                distance = np.minimum(distance, distance.min(axis=axis, keepdims=True) + 1)
            np.copyto(bound, distance, where=table == winner)
    if least[inputs.allowed].min() == far:
        return [], None, None
    least, most = least[inputs.counted], most[inputs.counted]
    safe = [
        Interval(*(Fraction(int((x > k).sum()), x.size) for x in (least, most))) for k in range(far)
    ]
    maximum = Count(int(least.max()), int(most.max()))
    return safe, maximum, inputs.limit


def _of_neuron(classes: list[Bracket[Threshold]], size: int, budget: Budget) -> _Profile:
    """An adversary flips the k heaviest helpful inputs. If the last of them is at position p, the
    input is safe exactly when the inputs after p pass alone, and C(p, k - 1) patterns lead there.
    """
    lower, upper, stopped = [0] * (size + 1), [0] * (size + 1), None
    sides = [(tests.possible, tests.sure) for tests in classes]
    if any(sure.need <= 0 for sure, _ in sides):
        return [], None, None
    depths = [
        max(min(size, test.fewest(test.dual().need) or size * (test.need <= 0)) for test in tests)
        for tests in zip(*sides, strict=True)
    ]
    try:
        for sure, maybe in sides:
            stopped = _add_safe(sure, maybe, size, lower, upper, budget) or stopped
    except Stopped as stop:  # what has been added is a lower bound; the rest is unknown
        upper, stopped = [2**size] * (size + 1), stop.limit
    safe = [
        Interval(Fraction(a, 2**size), Fraction(b, 2**size)) & Interval()
        for a, b in zip(lower[: depths[1] + 1], upper, strict=False)
    ]
    if not classes[0].rounds:
        safe[0] = Interval(Fraction(1), Fraction(1))
    return safe, Count(*depths), stopped


def _add_safe(
    sure: Threshold, maybe: Threshold, size: int, lower: list[int], upper: list[int], budget: Budget
) -> Limit | None:
    """Add, for each k, bounds on the inputs of one class that withstand k changes."""
    terms, stopped = tuple(Term((Run(0, 1), Run(weight, 1))) for weight in sure.weights), None
    excess = within_gap(0 if size <= 44 else _GAP)
    ways = [1]  # for each k: C(start - 1, k - 1)
    for start in range(size + 1):
        budget.check()
        left = sure.total - sure.prefix[start]
        if left < maybe.need:
            break
        tally = Tally(terms[start:], left - sure.need, left - maybe.need)
        found = judged(bound_share(tally, excess, budget), excess)
        stopped = stopped or found.stopped
        low, high = Share.of(found.interval, 2 ** (size - start)).count or (0, 0)
        for k, patterns in enumerate(ways):
            lower[k] += patterns * low
            upper[k] += patterns * high
        ways = [a + b for a, b in zip([*ways, 0], [0, *ways], strict=True)] if start else [0, 1]
    return stopped
