"""A reason inflated: the ranges and categories around its values that still force the class."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from functools import partial

from threshproof.core.axes import Box, Domain, pinned
from threshproof.core.budget import Budget, Stopped
from threshproof.core.decimals import place_of, typed
from threshproof.core.numbers import Number
from threshproof.model.features import Feature, Numeric
from threshproof.model.scope import Scope
from threshproof.results.explanations import Categories, Range, Widened
from threshproof.search.bisection import last_good
from threshproof.search.listing import Literals
from threshproof.search.sides import Sides

_FLOAT_DIGITS = 5


def inflated(sides: Sides, scope: Scope, reason: Literals, budget: Budget) -> dict[int, Domain]:
    """Values around a reason's that together still force the class. Earlier features go first."""
    box, solver = pinned(reason, reason), sides.solvers.possible
    tests = solver.tests
    # The most that each test's sum can be in the box.
    rooms = [test.upper - sum(map(test.gain, reason, reason.values())) for test in tests]

    def rooms_with(index: int, domain: Domain) -> list[Number]:
        """The same if a feature of the reason had another domain. Empty if that holds no input."""
        codes = [test.best_in(index, domain) for test in tests]
        return [
            room + test.gain(index, reason[index]) - test.gain(index, code)
            for test, room, code in zip(tests, rooms, codes, strict=True)
            if code is not None
        ]

    def is_safe(index: int, low: Number, high: Number) -> bool:
        budget.check()
        if not tests:
            return solver.find(box | {index: ((low, high),)}, budget) is None
        totals = rooms_with(index, ((low, high),))
        return not any(test.gate.passes(total) for test, total in zip(tests, totals, strict=False))

    with suppress(Stopped):  # what has been widened so far is sound
        for index, code in reason.items():
            box[index] = _widest(scope.features[index], code, partial(is_safe, index))
            rooms = rooms_with(index, box[index]) or rooms
    return box


def _widest(feature: Feature, code: Number, is_safe: Callable[[Number, Number], bool]) -> Domain:
    if not isinstance(feature, Numeric):
        return tuple((c, c) for c in feature.axis.codes() if c == code or is_safe(c, c))
    if not feature.low <= code <= feature.high:  # a special value stands alone
        return ((code, code),)
    low = _furthest(feature, code, feature.low, lambda end: is_safe(end, code))
    high = _furthest(feature, code, feature.high, lambda end: is_safe(code, end))
    gap = feature.axis.domain[: feature.missing]
    return (*(span for span in gap if is_safe(*span)), (low, high))


def _furthest(
    feature: Numeric, code: Number, end: Number, holds: Callable[[Number], bool]
) -> Number:
    """For floats, a bin's edge or a round decimal about 1e-5 of the range from the truth."""
    axis = feature.axis
    if code == end or holds(end):
        return end
    if axis.dtype == "int":
        return last_good(axis, code, end, holds, lambda good: 1)
    step = place_of(Fraction(feature.high - feature.low, 2), _FLOAT_DIGITS)
    edges = [edge for cut in feature.cuts for edge in (cut, axis.below(cut))]
    return last_good(axis, code, end, holds, lambda good: step, edges)


def in_values(scope: Scope, box: Box, order: Iterable[int]) -> Widened:
    """A box in the user's names and values."""
    return {scope.names[f]: _extent(scope.features[f], box[f]) for f in order}


def _extent(feature: Feature, domain: Domain) -> Range | Categories:
    low, high = domain[-1]
    if not isinstance(feature, Numeric) or not isinstance(feature.value(low), int | float):
        every = () if isinstance(feature, Numeric) else feature.values
        return Categories((feature.value(code) for code, _ in domain), every)
    # "29 or less" would take in a code such as -999, so an end with a code beyond it is stated.
    codes = feature.special[len(feature.unlisted) :]
    is_least = feature.low == low < high and not any(code < low for code in codes)
    is_greatest = low < high == feature.high and not any(code > high for code in codes)
    first = None if is_least else typed(low, feature.dtype)
    last = None if is_greatest else typed(high, feature.dtype)
    return Range(first, last, len(domain) > 1)
