"""Influences and marginals, counted from the weights of one sum or of a few."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate, groupby

from threshproof.circuit.bins import is_in_doubt
from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget, Limit
from threshproof.core.numbers import Number
from threshproof.greedy.counting.each_item import shares_by_weight
from threshproof.greedy.threshold import Threshold
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.queries.measure import Population, class_share, class_sides, sloped_features
from threshproof.results.surveys import FeatureFacts
from threshproof.rows.distributions import (
    Bounded,
    Interval,
    Marginal,
    Piece,
    normalized,
    within_gap,
)

MOST_VALUES = 64
_SLICES = 32
_FEW_FAIR_BITS, _FEW_BITS = 36, 20
"""The shares of a neuron with no more inputs are counted exactly."""
_FINE = 1e-5
_WIDE = 0.01
"""Bounds on an influence that are further apart than this do not place it among the others."""
NEVER = Interval(Fraction(0), Fraction(0))


def with_neuron_shares(
    model: Model, test: Threshold, facts: list[FeatureFacts], budget: Budget
) -> list[FeatureFacts]:
    """Exact figures for all the inputs at once, where each is as often 0 as 1."""
    shares, against = shares_by_weight(test, budget), compiled(model).weights(1).best
    weights = dict(zip(test.items, test.weights, strict=True))
    for index, feature in enumerate(model.features):
        low, high = shares[weights.get(index, 0)]
        by_code = (high, low) if index in weights and against[index] else (low, high)
        marginals = [(feature.value(code), Interval(p, p)) for code, p in enumerate(by_code)]
        influence = Interval(high - low, high - low)
        facts[index] = facts[index]._replace(marginals=marginals, influence=influence)
    return facts


def with_influences(
    inputs: Population, facts: list[FeatureFacts], budget: Budget
) -> list[FeatureFacts]:
    """A change of class enters just one class, so the chances of entering each add up."""
    model, classes = inputs.model, len(inputs.model.classes)
    sides = [class_sides(model, inputs.scope, c) for c in range(classes if classes > 2 else 1)]
    features = [f for f in compiled(model).used if facts[f].direction != "vacuous"]
    left = len(features) * len(sides)
    for index in features:
        if budget.spent:
            facts[index] = facts[index]._replace(stopped=budget.spent)
            continue
        times = _other_value(inputs, index) * (2 if classes == 2 else 1)
        excess, found = within_gap(float(_WIDE / times / len(sides))), []
        for each in sides:
            found.append(each.leaving(index, inputs.marginals, excess, budget.share(left)))
            left -= 1
        least = sum((each.interval.lower for each in found), Fraction())
        most = sum((each.interval.upper for each in found), Fraction())
        influence = Interval(least * times, most * times) & Interval()
        if facts[index].matters is False:
            influence = NEVER
        stopped = _unfinished(found, 0, influence) if influence.gap > _WIDE else None
        facts[index] = facts[index]._replace(influence=influence, stopped=stopped)
    return facts


def with_marginals(
    inputs: Population, facts: list[FeatureFacts], budget: Budget
) -> list[FeatureFacts]:
    """Those of the features with the fewest values come first, for as long as there is time."""
    features, sloped = inputs.scope.features, sloped_features(inputs.compiled)
    sizes = [own.size(each.axis) for own, each in zip(inputs.marginals, features, strict=True)]
    for size, index in sorted((size, index) for index, size in enumerate(sizes)):
        has_no_bins = index in sloped and features[index].axis.dtype != "int"
        if size > MOST_VALUES or has_no_bins or facts[index].direction == "vacuous":
            continue
        marginals, found = list(inputs.marginals), []
        for code in inputs.marginals[index].atoms():
            marginals[index] = Marginal.of({code: 1})
            share = class_share(inputs._replace(marginals=marginals), 1, within_gap(_WIDE), budget)
            if budget.spent:
                return facts
            found.append((features[index].value(code), share.interval))
        facts[index] = facts[index]._replace(marginals=found)
    return facts


def with_shares(
    inputs: Population, facts: list[FeatureFacts], budget: Budget
) -> list[FeatureFacts]:
    """With one score, the better value passes wherever the worse does, so shares just subtract."""
    model, lead = inputs.model, inputs.compiled.lead(1, 0, surely=True)
    is_few = len(compiled(model).used) <= (_FEW_FAIR_BITS if inputs.size else _FEW_BITS)
    gap = 1e-3 if not model.scope.is_binary else 0 if is_few else _FINE
    excess = within_gap(gap)
    overall = class_share(inputs, 1, excess, budget.share(4))
    for index in sorted(range(len(facts)), key=lambda feature: -abs(lead.slopes.get(feature, 0))):
        feature, size = model.features[index], inputs.marginals[index].size(model.scope.axes[index])
        if facts[index].direction == "vacuous":
            continue
        if budget.spent:
            facts[index] = facts[index]._replace(stopped=budget.spent)
            continue
        bands = _bands(inputs.marginals[index], model, lead, index)
        masses, found = [sum(piece[2] for piece in band) for band in bands], list[Bounded]()
        for band, mass in zip(bands, masses, strict=True):
            if facts[index].matters is False:
                found.append(overall)
            elif size == 2 and found and masses[0] == mass:  # the two average to the overall one
                both, first = overall.interval, found[0].interval
                second = Interval(2 * both.lower - first.upper, 2 * both.upper - first.lower)
                found.append(overall._replace(interval=second & Interval()))
            else:
                marginals = list(inputs.marginals)
                _, marginals[index] = normalized(band)
                found.append(
                    class_share(inputs._replace(marginals=marginals), 1, excess, budget.share(8))
                )
        shares = [each.interval for each in found]
        least, most = _mean_difference(masses, shares)
        values = None
        if len(bands) == size and (feature.axis.dtype == "int" or index not in lead.slopes):
            values = [(feature.value(b[0][0]), s) for b, s in zip(bands, shares, strict=True)]
        mixed = {
            b[0][0]: m
            for b, m in zip(bands, masses, strict=True)
            if len(b) > 1 or b[0][0] < b[0][1]
        }
        if index in lead.slopes:  # both draws may fall in the one band that the threshold cuts
            most += max(mixed.values(), default=0) ** 2
        for low, mass in mixed.items():  # or on both sides of an edge that is in doubt
            most += mass**2 if is_in_doubt(inputs.compiled, index, low) else 0
        again = _other_value(inputs, index)
        influence = facts[index].influence or Interval(least * again, most * again) & Interval()
        facts[index] = facts[index]._replace(
            marginals=values, influence=influence, stopped=_unfinished(found, gap, influence)
        )
    return facts


def _mean_difference(masses: Sequence[Number], shares: list[Interval]) -> Interval:
    """Bounds on how far apart the shares of two drawn bands are, on average."""

    def mean_lead(firsts: list[Fraction], seconds: list[Fraction]) -> Fraction:
        """The mean of max(first - second, 0) over two draws."""
        rising = sorted(zip(seconds, masses, strict=True))
        below: list[Number] = [0, *accumulate(mass for _, mass in rising)]
        sums: list[Number] = [0, *accumulate(second * mass for second, mass in rising)]
        total = Fraction(0)
        for first, mass in zip(firsts, masses, strict=True):
            place = bisect_left(rising, (first, 0))
            total += mass * (first * below[place] - sums[place])
        return total

    least = 2 * mean_lead([each.lower for each in shares], [each.upper for each in shares])
    middles = [(each.lower + each.upper) / 2 for each in shares]
    slack = sum(mass * (1 - mass) * each.gap for mass, each in zip(masses, shares, strict=True))
    return Interval(least, 2 * mean_lead(middles, middles) + slack)


def _other_value(inputs: Population, index: int) -> Fraction:
    """The factor from a chance for any two draws of a feature to that for two that differ."""
    marginal = inputs.marginals[index]
    if not 1 < marginal.size(inputs.scope.axes[index]) < math.inf:
        return Fraction(1)
    same = sum((mass**2 / (high - low + 1) for low, high, mass in marginal.pieces), Fraction())
    return 1 / (1 - same)


def _unfinished(shares: list[Bounded], gap: float, influence: Interval) -> Limit | None:
    """The limit that kept a feature's figures wide. A little doubt from rounding is no limit."""
    limits = [each.stopped for each in shares if each.interval.gap > max(gap, _FINE)]
    for limit in limits:
        if limit and (limit != Limit.ROUNDING or influence.gap > _WIDE):
            return limit
    return Limit.METHOD if influence.gap > _WIDE else None


def _bands(marginal: Marginal, model: Model, lead: Gate, index: int) -> list[list[Piece]]:
    """A feature's values one by one, or if they are many, in bands whose terms do not overlap.

    Slices of the range alone would not do, since a slope can take two bins over the same terms.
    """
    feature = model.features[index]
    axis, size, term = feature.axis, marginal.size(feature.axis), partial(lead.term, index)
    cuts = [
        *(feature if compiled(model).steps else lead.tables.get(index, feature)).cuts,
        *(marginal.atoms() if size <= MOST_VALUES else ()),
    ]
    cells = list(marginal.split(axis, cuts))
    if len(cells) == size > MOST_VALUES and isinstance(feature, Numeric):  # it has no slope
        bins = groupby(cells, lambda cell: bisect_right(feature.cuts, cell[0]))
        return [list(band) for _, band in bins]
    if len(cells) == size or compiled(model).steps:
        return [[cell] for cell in cells]
    spans = [sorted((term(low), term(high))) for low, high, _ in cells]
    levels = _levels(spans)
    for (low, _, _), (least, most) in zip(cells, spans, strict=True):
        inside = levels[bisect_right(levels, least) : bisect_left(levels, most)]
        cuts += [low + Fraction(level - term(low), lead.slopes[index]) for level in inside]
    bands = defaultdict(list)
    for low, high, mass in marginal.split(axis, cuts):
        bands[bisect_right(levels, min(term(low), term(high)))].append((low, high, mass))
    return list(bands.values())


def _levels(spans: list[list[Number]]) -> list[Number]:
    """Where each span starts, and even steps through all that the spans cover, in order."""
    covered: list[list[Number]] = []
    for least, most in sorted(spans):
        if covered and least <= covered[-1][1]:
            covered[-1][1] = max(covered[-1][1], most)
        else:
            covered.append([least, most])
    step = Fraction(sum(most - least for least, most in covered), _SLICES) or Fraction(1)
    steps = (a + step * k for a, b in covered for k in range(math.ceil((b - a) / step)))
    return sorted({*steps, *(least for least, _ in spans)})
