"""How far feature values can move: a reason widened, and a change kept small."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

from threshproof.model.answers.explanations import Categories, Range, Widened
from threshproof.model.axes import Box, Domain, Point, pinned
from threshproof.model.budget import Budget, Stopped
from threshproof.model.features import Feature, Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.queries.changes import Changes, changed
from threshproof.queries.listings import Literals

_FLOAT_DIGITS = 5


def _width(feature: Feature) -> Number:
    return feature.high - feature.low if isinstance(feature, Numeric) else len(feature.values) - 1


def last_good(
    feature: Feature, good: Number, far: Number, holds: Callable[[Number], bool]
) -> Number:
    """The code nearest `far` up to which `holds` stays true, going from `good`.

    For floats it is a bin's edge, or a round decimal about 1e-5 of the range from the true end.
    """
    if good == far or holds(far):
        return far
    axis, step = feature.axis, Fraction(1)
    if axis.dtype != "int":
        half = Fraction(_width(feature), 2)
        digits = math.floor(math.log10(half.numerator) - math.log10(half.denominator) + 1e-9)
        step = Fraction(10) ** (digits + 1 - _FLOAT_DIGITS)
    edges = [edge for cut in feature.cuts for edge in (cut, axis.below(cut))] if step != 1 else []
    while True:
        middle = axis.nearest(round(Fraction(good + far, 2) / step) * step)
        inside = [code for code in (middle, *edges) if min(good, far) < code < max(good, far)]
        if not inside:
            return good
        good, far = (inside[0], far) if holds(inside[0]) else (good, inside[0])


def widened(escapes: Changes, reason: Literals, budget: Budget) -> dict[int, Domain]:
    """Values around a reason's that together still force the class. Earlier features go first."""
    box, features = pinned(reason, reason), escapes.model.features

    def is_safe(index: int, low: Number, high: Number) -> bool:
        oracle = escapes.oracle(budget, surely=False)
        return oracle.find(box | {index: ((low, high),)}, budget) is None

    def widen(index: int, feature: Feature, code: Number) -> Domain:
        if not isinstance(feature, Numeric):
            return tuple((c, c) for c in feature.axis.codes() if c == code or is_safe(index, c, c))
        if not feature.low <= code <= feature.high:  # a special value stands alone
            return box[index]
        low = last_good(feature, code, feature.low, lambda end: is_safe(index, end, code))
        high = last_good(feature, code, feature.high, lambda end: is_safe(index, code, end))
        gap = feature.axis.domain[: feature.missing]
        return (*(span for span in gap if is_safe(index, *span)), (low, high))

    with suppress(Stopped):  # what has been widened so far is sound
        for index, code in reason.items():
            box[index] = widen(index, features[index], code)
    return box


def extents(model: Model, box: Box) -> Widened:
    """A box in the user's names and values."""
    return {model.names[f]: _extent(model.features[f], domain) for f, domain in box.items()}


def _extent(feature: Feature, domain: Domain) -> Range | Categories:
    low, high = domain[-1]
    if not isinstance(feature, Numeric) or feature.value(low) is None:
        every = () if isinstance(feature, Numeric) else feature.values
        return Categories((feature.value(code) for code, _ in domain), every)
    first = None if feature.low == low < high else feature.value(low)
    last = None if low < high == feature.high else feature.value(high)
    return Range(first, last, len(domain) > 1)


def tightened(changes: Changes, witness: Point, budget: Budget) -> Point:
    """A witness that moves the same features less: first all in step, then each on its own."""
    point, axes = changes.point, changes.model.axes
    moved = changed(point, witness)
    allowed = {f: changes.box.get(f, axes[f].domain) for f in moved}
    graded = [
        f
        for f in moved
        if axes[f].size != 2 and point[f] not in changes.model.features[f].special_codes
    ]
    best = witness

    def reaches(limits: dict[int, tuple[Number, Number]]) -> bool:
        nonlocal best
        box = dict(changes.keeping_all_but(moved))
        for feature, (low, high) in limits.items():
            spans = ((max(a, low), min(b, high)) for a, b in allowed[feature])
            box[feature] = tuple((a, b) for a, b in spans if a <= b)
        found = changes.oracle(budget, surely=True).find({**changes.box, **box}, budget)
        best = found or best
        return found is not None

    def around(feature: int, share: Fraction) -> tuple[Number, Number]:
        axis = axes[feature]
        reach = share * _width(changes.model.features[feature])
        return axis.ceil(point[feature] - reach), axis.floor(point[feature] + reach)

    def between(feature: int, code: Number) -> tuple[Number, Number]:
        return min(code, point[feature]), max(code, point[feature])

    with suppress(Stopped):  # the best so far is a real witness
        low, high = Fraction(0), Fraction(1)
        for _ in range(10 if graded else 0):
            middle = (low + high) / 2
            low, high = (
                (low, middle) if reaches({f: around(f, middle) for f in graded}) else (middle, high)
            )
        for feature in graded:
            limits = {f: between(f, best[f]) for f in graded}

            def holds(
                code: Number,
                feature: int = feature,
                limits: dict[int, tuple[Number, Number]] = limits,
            ) -> bool:
                return reaches(limits | {feature: between(feature, code)})

            last_good(changes.model.features[feature], best[feature], point[feature], holds)
    return best
