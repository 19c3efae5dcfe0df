"""A reason inflated: the ranges and categories around its values that still force the class."""

from collections.abc import Iterable
from contextlib import suppress

from threshproof.circuit.simplify import intersection
from threshproof.model.axes import Box, Domain, pinned
from threshproof.model.budget import Budget, Stopped
from threshproof.model.decimals import typed
from threshproof.model.features import Feature, Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.queries.common.bisection import last_good
from threshproof.queries.common.changes import Changes
from threshproof.queries.common.listings import Literals
from threshproof.queries.common.methods import leads
from threshproof.results.extents import Categories, Range, Widened
from threshproof.search.neuron.threshold import Additive


class _Sum:
    """The most that a rival's lead can be in a box, where each feature adds a term of its own."""

    def __init__(self, lead: Additive, box: Box) -> None:
        self._lead, self._most, self._losses = lead, lead.upper, dict[int, Number]()
        for feature, domain in box.items():
            self.narrow(feature, domain)

    def _with(self, feature: int, domain: Domain) -> Number:
        """The same, if one feature had another domain. That must hold a code that exists."""
        lead = self._lead
        if feature not in lead.best:
            return self._most
        axis, term = lead.axes[feature], lead.gate.term
        _, best = lead.gate.extremes(feature, axis, intersection(domain, axis.domain))
        loss = term(feature, lead.best[feature]) - term(feature, best)
        return self._most + self._losses.get(feature, 0) - loss

    def narrow(self, feature: int, domain: Domain) -> None:
        most = self._with(feature, domain)
        self._losses[feature] = self._losses.get(feature, 0) + self._most - most
        self._most = most

    def passes_with(self, feature: int, domain: Domain) -> bool:
        exists = intersection(domain, self._lead.axes[feature].domain)
        return bool(exists) and self._lead.gate.passes(self._with(feature, domain))


def widened(escapes: Changes, reason: Literals, budget: Budget) -> dict[int, Domain]:
    """Values around a reason's that together still force the class. Earlier features go first."""
    box, features = pinned(reason, reason), escapes.model.features

    rivals = escapes.rivals if escapes.engine == "greedy" else []
    contests = (leads(escapes.model, rival, escapes.goal.own) for rival in rivals)
    sums = [_Sum(sides[-1], box) for sides in contests if sides]

    def is_safe(index: int, low: Number, high: Number) -> bool:
        if sums:
            budget.check()
            return not any(each.passes_with(index, ((low, high),)) for each in sums)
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
            for each in sums:
                each.narrow(index, box[index])
    return box


def in_values(model: Model, box: Box, order: Iterable[int]) -> Widened:
    """A box in the user's names and values."""
    return {model.names[f]: _extent(model.features[f], box[f]) for f in order}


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
