"""`inspect`: the shape of a whole model, and what each feature does."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import permutations
from typing import Any, Literal

import numpy as np

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.simplify import span
from threshproof.conditions.effects import Effect
from threshproof.conditions.properties import ALWAYS
from threshproof.model.bins import EndlessBinError, is_in_doubt
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError
from threshproof.model.marginals import Interval, Marginal, Piece, Population, population
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.model.steps import has_steps
from threshproof.queries.common.engines import Replayed
from threshproof.queries.common.grids import Grid, class_grid
from threshproof.queries.common.limits import limited
from threshproof.queries.common.methods import contest, is_separable, neuron, rules
from threshproof.queries.common.shares import class_share, restricted, within_gap
from threshproof.queries.common.verdicts import decide
from threshproof.queries.explain.of_class import class_reasons
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.results.witnesses import readable
from threshproof.search.neuron.counting.graph import count_minimal_sets
from threshproof.search.neuron.counting.narrowing import Bounded
from threshproof.search.neuron.reasons import can_sum_to, relevant_span
from threshproof.search.neuron.threshold import Additive

_MOST_VALUES = 64
_SLICES = 32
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
def inspect(model: Model, *, time_limit: float | None = None) -> Inspection:
    """Bounds on the scores, what each feature does, and the number of reasons of each class.

    Probabilities are as in `bounds` with no distribution. A feature whose figures a limit left
    unfinished has that limit as its own `stopped`, and is not ranked.
    """
    budget, grid = Budget(time_limit), None
    with suppress(Stopped):
        if model.rules and Replayed("greedy", model.ruled, budget).find({}, budget) is None:
            raise InputError("no input meets the model's rules, so there is nothing to inspect")
    reasons = [
        _count_reasons(model, c, budget.share(4 * len(model.classes)))
        for c in range(len(model.classes))
    ]
    constant = list(_constant_units(model, budget.share(4)))
    with suppress(Stopped):
        grid = class_grid(model, budget.share(2))
    inputs = _weighed(model)
    if inputs and grid is not None and (grid.classes >= 0)[grid.allowed].all():
        facts = [_from_grid(inputs, grid, index) for index in range(len(model.features))]
    else:
        facts = _from_search(model, inputs, budget)
    is_settled = all(
        each.direction == "vacuous" or (each.matters is not None and each.direction)
        for each in facts
    )
    stopped = budget.spent or (
        None if is_settled else Limit.ROUNDING if grid is not None else Limit.TIME
    )
    return Inspection(
        model=model,
        scores=_scores(model),
        features=[_with_readable_bins(model, each) for each in facts],
        reasons=reasons,
        constant_units=constant,
        measure=inputs.measure if inputs else None,
        stopped=stopped or next((each.stopped for each in facts if each.stopped), None),
    )


def _weighed(model: Model) -> Population | None:
    """The inputs within the rules on one feature, or None if they have no probabilities."""
    try:
        mass, inputs = restricted(population(model, rules=rules(model)), rules(model).box)
    except EndlessBinError:
        return None
    return inputs if mass else None


def _with_readable_bins(model: Model, facts: FeatureFacts) -> FeatureFacts:
    name, pairs = facts.name, facts.marginals
    return facts._replace(
        marginals=pairs and [(readable(model, {name: v})[name], p) for v, p in pairs]
    )


def _scores(model: Model) -> list[Interval]:
    last: Any = model.layers[-1]
    if model.is_additive:
        spans = [span(unit, model.axes, {}) for unit in model.sums]
    else:
        pairs = zip(last.weights, last.biases, strict=True)
        spans = [
            (b + sum(w for w in row if w < 0), b + sum(w for w in row if w > 0)) for row, b in pairs
        ]
    return [
        Interval(Fraction(low - error, last.scale), Fraction(high + error, last.scale))
        for (low, high), error in zip(spans, last.rounding, strict=True)
    ]


def _count_reasons(model: Model, winner: int, budget: Budget) -> int | None:
    if sides := neuron(model, winner):
        with suppress(Stopped):
            sure, maybe = sides[0].whole, sides[-1].whole
            if not can_sum_to(sure.weights, maybe.need, sure.need, budget):  # rounding never counts
                return count_minimal_sets(sure, _GRAPH_STEPS, budget)
    elif len(model.used) <= 12 and all(model.axes[f].size for f in model.used):
        listing = class_reasons(model, winner, "greedy", _MOST_LISTED, None, budget)
        return len(listing.sets) if listing.complete else None
    return None


def _constant_units(model: Model, budget: Budget) -> Iterator[tuple[int, int, int]]:
    left = sum(map(len, model.layers[:-1]))
    for depth in range(len(model.layers) - 1):
        for unit, (surely, maybe) in enumerate(model.hidden(depth)):
            share, left = budget.share(max(1, left / 4)), left - 1
            for output, other in ((0, maybe), (1, ~surely)):
                with suppress(Stopped):
                    share.check()
                    if (
                        Replayed(
                            "greedy", Circuit(model.axes, all_of([other, model.allowed])), share
                        ).find({}, share)
                        is None
                    ):
                        yield depth, unit, output


def _from_grid(inputs: Population, grid: Grid, index: int) -> FeatureFacts:
    model = inputs.model
    feature, last = model.features[index], len(model.classes) - 1
    if index not in model.used:
        given = grid.classes[grid.counted]
        share = Fraction(int((given == last).sum()), given.size or 1)
        even = inputs.marginals[index]
        codes = even.atoms() if even.size(feature.axis) <= _MOST_VALUES and given.size else {}
        same = [(feature.value(code), Interval(share, share)) for code in codes]
        return FeatureFacts(feature.name, False, "none", same or None, _NEVER)
    axis = model.used.index(index)
    classes, allowed, weighed = (
        np.moveaxis(x, axis, 0) for x in (grid.classes, grid.allowed, grid.counted)
    )
    if model.rules and allowed.sum(axis=0).max() < 2:
        return FeatureFacts(feature.name, None, "vacuous")
    ordered = ~np.isin(np.array(grid.codes[axis], object), np.array(feature.special_codes, object))
    highs, lows = np.where(allowed, classes, -1), np.where(allowed, classes, last + 1)
    rises = (highs[ordered] > np.minimum.accumulate(lows[ordered])).any()
    falls = (lows[ordered] < np.maximum.accumulate(highs[ordered])).any()
    values = weighed.sum(axis=0)
    pairs = int((values * (values - 1)).sum())
    alike = sum(int((((classes == c) & weighed).sum(axis=0) ** 2).sum()) for c in range(last + 1))
    influence = 1 - Fraction(alike - int(values.sum()), pairs) if pairs else Fraction(0)
    marginals = [
        (feature.value(code), Interval(*[Fraction(int((own[mask] == last).sum()), size)] * 2))
        for code, own, mask in zip(
            grid.codes[axis][: _MOST_VALUES + 1], classes, weighed, strict=False
        )
        if (size := int(mask.sum()))
    ]
    return FeatureFacts(
        feature.name,
        bool((highs.max(axis=0) > lows.min(axis=0)).any()),
        _DIRECTIONS[bool(rises), bool(falls)],
        marginals if len(classes) <= _MOST_VALUES else None,
        Interval(influence, influence),
    )


def _from_search(model: Model, inputs: Population | None, budget: Budget) -> list[FeatureFacts]:
    known = _neuron_effects(sides, budget.share(4)) if (sides := neuron(model, 1)) else {}
    facts = [FeatureFacts(name, False, "none", None, _NEVER) for name in model.names]
    has_one_score = len(model.classes) == 2 and is_separable(model)
    searches = budget.share(2 if has_one_score else 1)
    for done, index in enumerate(model.used):
        effect = known.get(index) or _effect(
            model, index, searches.share(max(1, (len(model.used) - done) / 4))
        )
        facts[index] = FeatureFacts(model.names[index], *effect)
    return _with_shares(inputs, facts, budget) if inputs and has_one_score else facts


def _with_shares(
    inputs: Population, facts: list[FeatureFacts], budget: Budget
) -> list[FeatureFacts]:
    """With one score, the better value passes wherever the worse does, so shares just subtract."""
    model, lead = inputs.model, contest(inputs.model, 1, 0)[0]
    gap = 1e-3 if not model.is_binary else _FINE if len(model.used) > 36 else 0
    excess = within_gap(gap)
    overall = class_share(model, 1, inputs.marginals, excess, budget.share(4))
    for index in sorted(range(len(facts)), key=lambda feature: -abs(lead.slopes.get(feature, 0))):
        feature, size = model.features[index], inputs.marginals[index].size(model.axes[index])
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
                found.append(class_share(model, 1, marginals, excess, budget.share(8)))
        shares = [each.interval for each in found]
        pairs = list(permutations(zip(masses, shares, strict=True), 2))
        least = sum(
            p * q * max(a.lower - b.upper, b.lower - a.upper, Fraction(0))
            for (p, a), (q, b) in pairs
        )
        most: Number = sum(
            p * q * max(a.upper - b.lower, b.upper - a.lower) for (p, a), (q, b) in pairs
        )
        values = None
        if len(bands) == size:
            values = [(feature.value(b[0][0]), s) for b, s in zip(bands, shares, strict=True)]
        elif index in lead.slopes:  # both draws may fall in the one band that the threshold cuts
            most += max(masses) ** 2
        for (low, high, mass), *_ in bands:  # or on both sides of an edge that is in doubt
            most += mass**2 if low < high and is_in_doubt(model, index, low) else 0
        again = 1 / (1 - _repeats(inputs.marginals[index])) if 1 < size < math.inf else Fraction(1)
        influence = facts[index].influence or Interval(least * again, most * again) & Interval()
        facts[index] = facts[index]._replace(
            marginals=values, influence=influence, stopped=_unfinished(found, gap, influence)
        )
    return facts


def _repeats(marginal: Marginal) -> Fraction:
    """The chance that two draws, from finitely many codes, are the same."""
    return sum((mass**2 / (high - low + 1) for low, high, mass in marginal.pieces), Fraction())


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
        *(feature if has_steps(model) else lead.tables.get(index, feature)).cuts,
        *(marginal.atoms() if size <= _MOST_VALUES else ()),
    ]
    cells = list(marginal.split(axis, cuts))
    if len(cells) == size or has_steps(model):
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
    sides: list[Additive], budget: Budget
) -> dict[int, tuple[bool | None, str | None]]:
    """An input matters if it can carry the sum from a sure failure to a sure pass."""
    lead, doubt = sides[0], sides[-1].gate.constant - sides[0].gate.constant
    low, high = relevant_span(lead.whole, budget, doubt)
    return {
        feature: (True, "up" if lead.best[feature] else "down")
        if place < low
        else (False, "none")
        if place >= high
        else (None, None)
        for place, feature in enumerate(lead.whole.items)
    }


def _effect(model: Model, index: int, budget: Budget) -> tuple[bool | None, str | None]:
    verdicts = []
    kinds: tuple[Literal["decreasing", "increasing", "ignores"], ...] = (
        "decreasing",
        "increasing",
        "ignores",
    )
    for kind in kinds:
        if budget.spent or (kind == "ignores" and "refuted" in verdicts):
            break
        verdicts.append(
            decide(Effect(model, ALWAYS, index, kind), "greedy", budget.share(2)).verdict
        )
    if model.rules and verdicts[2:] == ["vacuous"]:
        return None, "vacuous"
    is_idle = verdicts[2:] in (["proved"], ["vacuous"])
    matters = True if "refuted" in verdicts else False if is_idle else None
    if len(verdicts) < 2 or "unknown" in verdicts[:2]:
        return matters, None
    return matters, _DIRECTIONS[verdicts[0] == "refuted", verdicts[1] == "refuted"]
