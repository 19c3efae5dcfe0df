"""Each class's Bounds: among some inputs, around a row, or from a neuron's search tree."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof.circuit.decisions import Decision
from threshproof.conditions.parser import parsed
from threshproof.conditions.trees import Stated
from threshproof.core.axes import Ball, Domain, intersection
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.greedy.tree import Order
from threshproof.model.features import Feature
from threshproof.model.model import Model
from threshproof.queries.bounds.counts import DEFAULT_GAP, Aim, Counts, class_counts
from threshproof.queries.bounds.estimates import estimates
from threshproof.queries.choose import choose
from threshproof.queries.measure import Population, population, within_rules
from threshproof.queries.tighten import tighten
from threshproof.results.shares import Bounds, Estimate, Share
from threshproof.rows.distributions import Interval, uniform
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.search.shares import Shares
from threshproof.search.sides import judged_shares

_UNASKED_SAMPLES, _UNASKED_SECONDS = 10_000, 2
_EXAMPLE_SECONDS = 2


def of_population(
    model: Model, distribution: object, given: Stated, aim: Aim, budget: Budget
) -> list[Bounds]:
    """Values that are `given` replace their features' marginals. A condition acts as a rule."""
    if isinstance(given, Mapping):
        inputs = within_rules(population(model, model.scope, distribution, given))
        answers = class_bounds(inputs, None, aim, budget)
        return [replace(answer, given=dict(given)) for answer in answers]
    inputs = within_rules(population(model, model.scope, distribution, condition=parsed(given)))
    with suppress(Stopped):  # splitting boxes of floats would never show that nothing meets it
        allowed, turn = inputs.compiled.allowed, budget.share(4).within(_EXAMPLE_SECONDS)
        if not allowed.is_box and choose(allowed, "auto").find({}, turn) is None:
            raise inputs.nothing_to_count()
    scope = inputs.scope.varied(conditions=model.rules)
    return [replace(answer, scope=scope) for answer in class_bounds(inputs, None, aim, budget)]


def class_bounds(inputs: Population, ball: Ball | None, aim: Aim, budget: Budget) -> list[Bounds]:
    """If no number of samples is given, a little time is kept for an estimate of wide bounds."""
    sampled = _sampled(inputs, ball, aim.samples, budget)
    kept = min(budget.remaining / 10, _UNASKED_SECONDS) if aim.samples is None else 0
    counts = class_counts(inputs, ball, aim, budget.within(max(0, budget.remaining - kept)))
    gap = DEFAULT_GAP if aim.gap is None else aim.gap
    if aim.samples is None and any(share.probability.gap > gap for share in counts.shares):
        with suppress(Stopped):  # the bounds stand without it
            found = estimates(inputs, ball, _UNASKED_SAMPLES, budget.within(_UNASKED_SECONDS))
            sampled = _Sampled(found)
    return _bounds(inputs, counts, sampled)


class _Sampled(NamedTuple):
    """An estimate for each class, and the limit that left them fewer samples than were asked."""

    estimates: Sequence[Estimate | None]
    stopped: Limit | None = None


def _sampled(
    inputs: Population, ball: Ball | None, samples: int | None, budget: Budget
) -> _Sampled:
    """This comes before the counting, which can use up any amount of time."""
    if not samples:
        return _Sampled([None] * len(inputs.model.classes))
    turn = budget.share(2)
    found = estimates(inputs, ball, samples, turn)
    return _Sampled(found, (turn.spent or Limit.SIZE) if found[0].samples < samples else None)


def _bounds(inputs: Population, counts: Counts, sampled: _Sampled) -> list[Bounds]:
    parts = zip(inputs.model.classes, counts.shares, sampled.estimates, strict=True)
    return [
        Bounds(
            label=label,
            probability=share.probability,
            count=share.count,
            estimate=estimate,
            method=counts.method,
            stopped=counts.stopped or sampled.stopped,
            model=inputs.model,
            scope=inputs.scope,
            measure=inputs.measure,
        )
        for label, share, estimate in parts
    ]


def by_tree(neuron: Model, order: Order, steps: int, aim: Aim, budget: Budget) -> list[Bounds]:
    leaves, gap = tighten(neuron, order=order), aim.gap or 0
    inputs = population(neuron, neuron.scope)
    sampled = _sampled(inputs, None, aim.samples, budget)
    size = 2 ** len(neuron.features)
    lower, upper, taken, stopped = 0, size, 0, None
    for taken, (lower, upper, *_) in enumerate(leaves, 1):
        if taken == steps or upper - lower <= Fraction(gap) * size or budget.spent:
            stopped = budget.spent or Limit.SIZE
            break
    found = Interval(Fraction(lower, size), Fraction(upper, size))
    shares = [Share.of(side, size) for side in (found.complement(), found)]
    stopped = judged_shares(Shares([found], order, stopped), gap).stopped
    counts = Counts(shares, size, order, stopped)
    return [replace(answer, steps=taken) for answer in _bounds(inputs, counts, sampled)]


def around_row(near: Neighbourhood, aim: Aim, row: Decision, budget: Budget) -> list[Bounds]:
    row, box, ball = row.near(near)
    scope, flips = row.scope, near.flips
    if flips is not None and any(axis.size is None for axis in scope.axes):
        raise InputError("the inputs around a row cannot be counted when a feature is a float")

    def domain(feature: Feature) -> Domain:
        spans = box.get(scope.index(feature.name))
        return intersection(spans, feature.counted) or spans if spans else feature.counted

    inputs = population(row.model, scope, domain=domain, is_near=True)
    for index, (feature, code) in enumerate(zip(scope.features, row.point, strict=True)):
        if flips is not None and not inputs.marginals[index].has(code):
            spans = tuple(sorted([*domain(feature), (code, code)]))  # the row shows that it occurs
            inputs.marginals[index] = uniform(feature, spans)[0]
    answers = class_bounds(within_rules(inputs), ball, aim, budget)
    about: dict[str, Any] = {"row": row.number or 0, "flips": flips, "point": row.point}
    about["neighbourhood"] = None if near.epsilon is None else near
    return [replace(answer, **about) for answer in answers]
