"""`bounds`: how many inputs have each class."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from random import Random
from typing import Any

import numpy as np

from threshproof.circuit.blocks import floats
from threshproof.circuit.circuit import Ball
from threshproof.circuit.simplify import intersection
from threshproof.model.axes import Domain
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError
from threshproof.model.features import Feature, counted
from threshproof.model.marginals import Interval, Population, population, uniform
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import Row, Rows
from threshproof.queries.bounds.counts import Aim, Counts, box_by_box, class_counts
from threshproof.queries.common.batches import each_row
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import check_count
from threshproof.queries.common.methods import rules
from threshproof.queries.common.shares import allowed_inputs, within_rules
from threshproof.queries.tighten import tighten
from threshproof.results.base import Results
from threshproof.results.shares import Bounds, Estimate, Share
from threshproof.search.network.enumeration import Sweep
from threshproof.search.neuron.tree import Order

_CONFIDENCE = 0.99
_MOST_SAMPLES = 10**7


@limited
def bounds(
    model: Model,
    *,
    gap: float | None = None,
    ratio: float | None = None,
    given: Mapping[str, Any] | None = None,
    distribution: Any = None,
    around: Any = None,
    flips: int | None = None,
    epsilon: Any = None,
    samples: int = 0,
    tree: Order | None = None,
    steps: int = 10_000,
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Results[Bounds]:
    """Certain bounds on the count and probability of each class, exact where that is cheap.

    Only inputs that meet the model's rules count, and a probability is a share of those.

    They tighten until the probability is known within `gap` (by default 1e-3) and, for two classes,
    the rarer one's bounds are within `ratio` (by default 1.01, if a few seconds reach it).

    `given` fixes features. `distribution` makes the features independent but not uniform: a table
    of rows to fit, or a dict from names to {value: probability}. `around` counts instead the inputs
    within `flips` changes, or `epsilon`, of each of some rows. Where bounds stay wide, `samples`
    adds a sampled confidence interval, which is not a bound. With `tree`, an order of `tighten`, a
    neuron is bounded by at most `steps` leaves of its search tree alone.
    """
    check_count("flips", flips, 0)
    check_count("samples", samples, 0)
    if not 0 <= (gap or 0) <= 1 or not 1 <= (1 if ratio is None else ratio) < 1e300:
        raise InputError("gap must be from 0 to 1, and ratio 1 or more")
    if samples > _MOST_SAMPLES:
        raise InputError(f"samples is limited to {_MOST_SAMPLES:,}")
    if (around is None) != (flips is None and epsilon is None):
        raise InputError("around and flips go together, or around and epsilon")
    if id is not None and around is None:
        raise InputError("id names a column of the rows, and there are none")
    if tree is not None:
        if given or distribution is not None or around is not None:
            raise InputError("tree cannot be combined with given, around or a distribution")
        check_count("steps", steps, 1)
        return Results(_by_tree(model, tree, steps, gap or 0, Budget(time_limit)))
    if around is not None:
        if distribution is not None or given:
            raise InputError("around cannot be combined with given or a distribution")
        near = Neighbourhood.of(model, epsilon, flips)
        answers = each_row(
            Rows(model, around, id),
            partial(_around, near, Aim(gap, None, samples)),
            time_limit,
            jobs,
        )
        nested = [answers] if isinstance(answers, list) else answers
        return Results(
            [item for each in nested for item in (each if isinstance(each, list) else [each])]
        )
    budget = Budget(time_limit)
    inputs = allowed_inputs(model, distribution, given)
    answers = _answers(inputs, None, Aim(gap, ratio, samples), budget)
    return Results([replace(answer, given=dict(given or {})) for answer in answers])


def _answers(inputs: Population, ball: Ball | None, aim: Aim, budget: Budget) -> list[Bounds]:
    model, estimates = inputs.model, list[Estimate]()
    if not rules(model).is_box:
        counts = box_by_box(inputs, ball, aim, budget)
    else:
        counts, sweep = class_counts(inputs, ball, aim, budget.share(1.3 if aim.samples else 1))
        if aim.samples and sweep and counts.stopped:
            estimates = _estimates(model, sweep, aim.samples, budget)
    answers = _bounds(model, counts)
    return [replace(a, estimate=e) for a, e in zip(answers, estimates, strict=False)] or answers


def _bounds(model: Model, counts: Counts) -> list[Bounds]:
    return [
        Bounds(
            label=label, **vars(share), method=counts.method, stopped=counts.stopped, model=model
        )
        for label, share in zip(model.classes, counts.shares, strict=True)
    ]


def _by_tree(neuron: Model, order: Order, steps: int, gap: float, budget: Budget) -> list[Bounds]:
    size = 2 ** len(neuron.features)
    lower, upper, taken, stopped = 0, size, 0, Limit.ROUNDING
    for taken, (lower, upper, *_) in enumerate(tighten(neuron, order=order), 1):
        if taken == steps or upper - lower <= Fraction(gap) * size or budget.spent:
            stopped = budget.spent or Limit.SIZE
            break
    found = Interval(Fraction(lower, size), Fraction(upper, size))
    shares = [Share.of(side, size) for side in (found.complement(), found)]
    counts = Counts(shares, size, order, stopped if found.gap > gap else None)
    return [replace(answer, steps=taken) for answer in _bounds(neuron, counts)]


def _around(near: Neighbourhood, aim: Aim, row: Row, budget: Budget) -> Any:
    row, box = near.boxed(row)
    model, flips = row.model, near.flips
    if flips is not None and any(axis.size is None for axis in model.axes):
        raise InputError("the inputs around a row cannot be counted when a feature is a float")

    def domain(feature: Feature) -> Domain:
        spans = box.get(model.index(feature.name))
        return intersection(spans, counted(feature)) or spans if spans else counted(feature)

    inputs = population(model, apart=model.ruled, domain=domain)
    for index, (feature, code) in enumerate(zip(model.features, row.point, strict=True)):
        if flips is not None and not inputs.marginals[index].has(code):
            spans = tuple(sorted([*domain(feature), (code, code)]))  # the row shows that it occurs
            inputs.marginals[index] = uniform(feature, False, spans)[0]
    ball = None if flips is None else Ball(row.point, flips)
    answers = _answers(within_rules(inputs), ball, aim, budget)
    about: dict[str, Any] = {"row": row.number or 0, "flips": flips, "point": row.point}
    about["neighbourhood"] = None if near.epsilon is None else near
    return [replace(answer, **about) for answer in answers]


def _estimates(model: Model, sweep: Sweep, samples: int, budget: Budget) -> list[Estimate]:
    """Clopper-Pearson intervals. A draw whose class depends on rounding counts against each end."""
    from scipy.special import betaincinv

    random, classes = Random(0), np.zeros(0, int)
    try:
        while len(classes) < samples:
            points = [sweep.moves.sample(random) for _ in range(min(200, samples - len(classes)))]
            codes, turn = (
                np.array(list(map(floats, points))).T,
                budget if len(classes) else Budget(),
            )
            classes = np.append(classes, model.network.classify(codes, points.__getitem__, turn))
    except Stopped:
        pass
    drawn, tail, estimates = len(classes), (1 - _CONFIDENCE) / 2, []
    for place in range(len(model.classes) if drawn else 0):
        least, most = int((classes == place).sum()), int(np.isin(classes, (place, -1)).sum())
        low = float(betaincinv(least, drawn - least + 1, tail)) if least else 0.0
        high = float(betaincinv(most + 1, drawn - most, 1 - tail)) if most < drawn else 1.0
        estimates.append(Estimate(low, high, drawn, _CONFIDENCE))
    return estimates
