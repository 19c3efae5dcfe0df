"""`inspect`: the shape of a whole model, and what each feature does."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import accumulate, groupby

import numpy as np

from threshproof.circuit.bins import EndlessBinError, bins_of, is_in_doubt
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.lowering import Compiled, Goal, compiled
from threshproof.circuit.problem import Bracket, Problem
from threshproof.core.axes import intersection
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.numbers import Number
from threshproof.greedy.counting.each_item import has_small_table, shares_by_weight
from threshproof.greedy.counting.event import MOST_SUMS
from threshproof.greedy.counting.graph import count_minimal_sets
from threshproof.greedy.prime_implicants import can_sum_to, relevant_span
from threshproof.greedy.threshold import Threshold
from threshproof.model.features import Numeric
from threshproof.model.matrices import Array
from threshproof.model.model import Model
from threshproof.model.rounding import restated
from threshproof.properties.effects import Effect
from threshproof.properties.examples import readable
from threshproof.properties.outcomes import NO_CONDITION
from threshproof.queries.choose import choose, neuron_tests, solve
from threshproof.queries.class_table import ClassTable, class_table, total_mass
from threshproof.queries.explain.reasons import class_reasons
from threshproof.queries.measure import (
    Population,
    class_share,
    class_sides,
    population,
    restricted_to,
    sloped_features,
)
from threshproof.queries.run import limited, run_one
from threshproof.queries.verdicts import decide
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.rows.distributions import (
    Bounded,
    Distribution,
    Interval,
    Marginal,
    Piece,
    within_gap,
)
from threshproof.search.listing import Wanted

_MOST_VALUES = 64
_SLICES = 32
_FEW_FAIR_BITS, _FEW_BITS = 36, 20
"""The shares of a neuron with no more inputs are counted exactly."""
_MOST_LISTED = 20_000
_GRAPH_STEPS = 2**22
_FINE = 1e-5
_WIDE = 0.01
"""Bounds on an influence that are further apart than this do not place it among the others."""
_NEVER = Interval(Fraction(0), Fraction(0))
_DIRECTIONS = {
    (False, False): "none",
    (True, False): "up",
    (False, True): "down",
    (True, True): "both",
}


@limited
def inspect(
    model: Model, *, distribution: Distribution | None = None, time_limit: float | None = None
) -> Inspection:
    """Bounds on the scores, what each feature does, and the number of reasons of each class.

    Probabilities and influences are under `distribution`, as in `bounds`. Whether a feature
    matters, and in which direction, is proved over the whole scope, whatever the distribution.
    A feature whose figures a limit left unfinished has that limit as its own `stopped`, and is
    not ranked.
    """
    return run_one(partial(_inspect, model, distribution), time_limit)


def _inspect(model: Model, distribution: object, budget: Budget) -> Inspection:
    inputs, table = _weighed(model, distribution), None
    model = inputs.model if inputs else model
    with suppress(Stopped):
        if model.rules and choose(compiled(model).allowed, "greedy").find({}, budget) is None:
            raise InputError("no input meets the model's rules, so there is nothing to inspect")
    reasons = [
        _count_reasons(model, c, budget.share(4 * len(model.classes)))
        for c in range(len(model.classes))
    ]
    constant = list(_constant_units(compiled(model), budget.share(4)))
    with suppress(Stopped):
        table = class_table(model, budget.share(2))
    if inputs and table is not None and not table.limit:
        facts = _from_table(inputs, table, budget)
    else:
        facts = _from_search(model, inputs, budget)
    is_settled = all(
        each.direction == "vacuous" or (each.matters is not None and each.direction)
        for each in facts
    )
    stopped = budget.spent or (None if is_settled else (table and table.limit) or Limit.TIME)
    return Inspection(
        model=model,
        scope=model.scope,
        scores=_scores(model),
        features=[_with_readable_bins(model, each) for each in facts],
        reasons=reasons,
        constant_units=constant,
        measure=inputs.measure if inputs else None,
        stopped=stopped or next((each.stopped for each in facts if each.stopped), None),
    )


def _weighed(model: Model, distribution: object) -> Population | None:
    """The inputs within the rules on one feature, or None if they have no probabilities.

    Their model's own scope holds the values of the distribution, so the proofs cover those too.
    """
    try:
        inputs = population(model, model.scope, distribution)
    except EndlessBinError:
        return None
    if inputs.scope.widened:
        model = restated(model, inputs.scope)
        inputs = inputs._replace(model=model, scope=model.scope)
    mass, inputs = restricted_to(inputs, compiled(model).allowed.box)
    if distribution is None:
        return inputs if mass else None
    if not mass:
        raise inputs.nothing_to_count()
    marginals, sloped = list(inputs.marginals), sloped_features(compiled(model))
    for index, axis in enumerate(model.scope.axes):
        if axis.dtype != "int" and index not in sloped:
            marginals[index] = _by_bin(compiled(model), index, marginals[index])
    return inputs._replace(marginals=marginals)


def _by_bin(model: Compiled, index: int, marginal: Marginal) -> Marginal:
    """A float that has no slope, with each bin's mass at the first value that the rules allow."""
    allowed = model.allowed.box.get(index, model.scope.axes[index].domain)
    bins = filter(None, (intersection(each, allowed) for each in bins_of([model], index)))
    starts = sorted((low, spans[0][0]) for spans in bins for low, _ in spans)
    masses: defaultdict[Number, Number] = defaultdict(int)
    for low, _, mass in marginal.pieces:
        masses[starts[bisect_right(starts, low, key=lambda pair: pair[0]) - 1][1]] += mass
    return Marginal.of(masses)


def _with_readable_bins(model: Model, facts: FeatureFacts) -> FeatureFacts:
    name, pairs = facts.name, facts.marginals
    return facts._replace(
        marginals=pairs and [(readable(compiled(model), {name: v})[name], p) for v, p in pairs]
    )


def _scores(model: Model) -> list[Interval]:
    last = model.layers[-1]
    return [
        Interval(Fraction(low - error, last.scale), Fraction(high + error, last.scale))
        for (low, high), error in zip(compiled(model).score_spans, last.rounding, strict=True)
    ]


def _count_reasons(model: Model, winner: int, budget: Budget) -> int | None:
    used = compiled(model).used
    if tests := neuron_tests(model, winner):
        with suppress(Stopped):
            test, least = tests.possible, tests.sure.need
            if not can_sum_to(test.weights, least, test.need, budget):  # rounding never counts
                return count_minimal_sets(test, _GRAPH_STEPS, budget)
    elif len(used) <= 12 and all(model.scope.axes[f].size for f in used):
        listing = class_reasons(model, winner, "greedy", Wanted(_MOST_LISTED), budget)
        return len(listing.sets) if listing.complete else None
    return None


def _constant_units(model: Compiled, budget: Budget) -> Iterator[tuple[int, int, int]]:
    left = sum(map(len, model.layers[:-1]))
    for depth, sums in enumerate(model.sums[:-1]):
        for unit, (surely, maybe) in enumerate(sums.units):
            share, left = budget.share(max(1, left / 4)), left - 1
            for output, other in ((0, maybe), (1, ~surely)):
                with suppress(Stopped):
                    share.check()
                    problem = Problem(Circuit(model.scope.axes, all_of([other, model.rules])))
                    if choose(problem, "greedy").find({}, share) is None:
                        yield depth, unit, output


def _from_table(inputs: Population, table: ClassTable, budget: Budget) -> list[FeatureFacts]:
    model, used = inputs.model, inputs.compiled.used
    atoms = (inputs.marginals[index].atoms() for index in used)
    masses = [[own.get(c, 0) for c in codes] for own, codes in zip(atoms, table.codes, strict=True)]
    overall = _last_class_share(model, table.classes, table.allowed, masses)
    if overall is None and (inputs.measure.fitted or inputs.measure.stated):
        raise inputs.nothing_to_count()
    facts = []
    for index, (feature, own) in enumerate(zip(model.features, inputs.marginals, strict=True)):
        if index not in used:
            codes = own.atoms() if own.size(feature.axis) <= _MOST_VALUES else {}
            same = overall and [(feature.value(code), overall) for code in codes]
            facts.append(FeatureFacts(feature.name, False, "none", same or None, _NEVER))
            continue
        found = _effect_in_table(model, table, index)
        if found.direction != "vacuous":
            found = found._replace(stopped=budget.spent)
            found = found if found.stopped else _weighed_in_table(model, table, masses, found)
        facts.append(found)
    return facts


def _along(model: Model, table: ClassTable, index: int) -> tuple[int, Array, Array]:
    """A feature's axis, and the classes and the allowed inputs with that axis first."""
    axis = compiled(model).used.index(index)
    return axis, np.moveaxis(table.classes, axis, 0), np.moveaxis(table.allowed, axis, 0)


def _effect_in_table(model: Model, table: ClassTable, index: int) -> FeatureFacts:
    feature, (axis, classes, allowed) = model.features[index], _along(model, table, index)
    if model.rules and allowed.sum(axis=0).max() < 2:
        return FeatureFacts(feature.name, None, "vacuous")
    ordered = ~np.isin(np.array(table.codes[axis], object), np.array(feature.special_codes, object))
    highs, lows = np.where(allowed, classes, -1), np.where(allowed, classes, len(model.classes))
    rises = (highs[ordered] > np.minimum.accumulate(lows[ordered])).any()
    falls = (lows[ordered] < np.maximum.accumulate(highs[ordered])).any()
    matters = bool((highs.max(axis=0) > lows.min(axis=0)).any())
    return FeatureFacts(feature.name, matters, _DIRECTIONS[bool(rises), bool(falls)])


def _weighed_in_table(
    model: Model, table: ClassTable, masses: list[list[int]], facts: FeatureFacts
) -> FeatureFacts:
    """The influence is over two draws of the feature that differ, with one of all the others."""
    index = model.scope.index(facts.name)
    axis, classes, allowed = _along(model, table, index)
    others = [*masses[:axis], *masses[axis + 1 :]]
    own = np.array(masses[axis], np.int64 if sum(masses[axis]) < 2**31 else object)

    def both_in(inputs: Array) -> int:
        return total_mass(np.asarray(np.tensordot(own, inputs, 1) ** 2, own.dtype), others)

    pairs, same = both_in(allowed), total_mass(np.tensordot(own**2, allowed, 1), others)
    alike = sum(both_in(allowed & (classes == c)) for c in range(len(model.classes)))
    influence = Fraction(pairs - alike, pairs - same or 1)
    marginals = None
    if len(classes) <= _MOST_VALUES:
        shares = map(partial(_last_class_share, model, masses=others), classes, allowed)
        found = zip(table.codes[axis], own, shares, strict=True)
        marginals = [(model.features[index].value(c), p) for c, mass, p in found if mass and p]
    return facts._replace(marginals=marginals, influence=Interval(influence, influence))


def _last_class_share(
    model: Model, classes: Array, allowed: Array, masses: list[list[int]]
) -> Interval | None:
    """None if no allowed input has any weight."""
    if not (whole := total_mass(allowed, masses)):
        return None
    share = Fraction(total_mass(allowed & (classes == len(model.classes) - 1), masses), whole)
    return Interval(share, share)


def _from_search(model: Model, inputs: Population | None, budget: Budget) -> list[FeatureFacts]:
    tests = neuron_tests(model, 1)
    known = _neuron_effects(model, tests, budget.share(4)) if tests else {}
    facts = [FeatureFacts(name, False, "none", None, _NEVER) for name in model.names]
    has_one_score = len(model.classes) == 2 and bool(solve(model, model.scope, Goal(1)).one_test)
    has_sums = _has_few_sums(model)
    searches = budget.share(2 if has_one_score or has_sums else 1)
    used = compiled(model).used
    for done, index in enumerate(used):
        parts = max(1, (len(used) - done) / 4)
        effect = known.get(index) or _effect(model, index, searches.share(parts))
        facts[index] = FeatureFacts(model.names[index], *effect)
    is_plain = inputs and inputs.size and not model.rules and not compiled(model).rounds
    if tests and is_plain and has_small_table(tests.sure):
        with suppress(Stopped):
            return _with_neuron_shares(model, tests.sure, facts, budget)
    if inputs and has_one_score:
        slopes = inputs.compiled.lead(1, 0, surely=True).slopes
        if all(len(inputs.marginals[index].pieces) <= _MOST_VALUES for index in slopes):
            return _with_shares(inputs, facts, budget)
        # Each share is slow when a distribution lists so many values, so the ranking goes first.
        return _with_marginals(inputs, _with_influences(inputs, facts, budget), budget)
    return _with_influences(inputs, facts, budget) if inputs and has_sums else facts


def _with_neuron_shares(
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


def _has_few_sums(model: Model) -> bool:
    """Whether each class turns on so few sums that influences can be counted from the weights."""
    if len(model.classes) - 1 > MOST_SUMS or not compiled(model).allowed.is_box:
        return False
    sides = class_sides(model, model.scope, 0)
    return sides.counts_sums and sides.doubts is not None


def _with_influences(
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
            influence = _NEVER
        stopped = _unfinished(found, 0, influence) if influence.gap > _WIDE else None
        facts[index] = facts[index]._replace(influence=influence, stopped=stopped)
    return facts


def _with_marginals(
    inputs: Population, facts: list[FeatureFacts], budget: Budget
) -> list[FeatureFacts]:
    """Those of the features with the fewest values come first, for as long as there is time."""
    features, sloped = inputs.scope.features, sloped_features(inputs.compiled)
    sizes = [own.size(each.axis) for own, each in zip(inputs.marginals, features, strict=True)]
    for size, index in sorted((size, index) for index, size in enumerate(sizes)):
        has_no_bins = index in sloped and features[index].axis.dtype != "int"
        if size > _MOST_VALUES or has_no_bins or facts[index].direction == "vacuous":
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


def _with_shares(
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
                marginals[index] = Marginal(tuple((low, high, m / mass) for low, high, m in band))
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
        *(marginal.atoms() if size <= _MOST_VALUES else ()),
    ]
    cells = list(marginal.split(axis, cuts))
    if len(cells) == size > _MOST_VALUES and isinstance(feature, Numeric):  # it has no slope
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


def _neuron_effects(
    model: Model, tests: Bracket[Threshold], budget: Budget
) -> dict[int, tuple[bool | None, str | None]]:
    """An input matters if it can carry the sum from a sure failure to a sure pass."""
    test, against = tests.possible, compiled(model).weights(1).best
    low, high = relevant_span(test, budget, tests.gap(lambda each: each.need))
    effects: dict[int, tuple[bool | None, str | None]] = dict.fromkeys(test.items, (False, "none"))
    effects |= dict.fromkeys(test.items[:high], (None, None))
    return effects | {f: (True, "down" if against[f] else "up") for f in test.items[:low]}


def _effect(model: Model, index: int, budget: Budget) -> tuple[bool | None, str | None]:
    verdicts = []
    for kind in ("decreasing", "increasing", "ignores"):
        if budget.spent or (kind == "ignores" and "refuted" in verdicts):
            break
        claim = Effect(model, model.scope, NO_CONDITION, index, kind)
        verdicts.append(decide(claim, "greedy", budget.share(2)).verdict)
    if model.rules and verdicts[2:] == ["vacuous"]:
        return None, "vacuous"
    is_idle = verdicts[2:] in (["proved"], ["vacuous"])
    matters = True if "refuted" in verdicts else False if is_idle else None
    if len(verdicts) < 2 or "unknown" in verdicts[:2]:
        return matters, None
    return matters, _DIRECTIONS[verdicts[0] == "refuted", verdicts[1] == "refuted"]
