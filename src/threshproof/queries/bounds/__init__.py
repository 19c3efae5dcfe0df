"""`bounds`: how many inputs have each class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from threshproof.circuit.circuit import Ball
from threshproof.circuit.simplify import intersection
from threshproof.model.axes import Domain
from threshproof.model.budget import Budget, Limit
from threshproof.model.errors import InputError
from threshproof.model.features import Feature, counted
from threshproof.model.marginals import Interval, Population, population, uniform
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import Row, Rows
from threshproof.queries.bounds.counts import Aim, Counts, box_by_box, class_counts
from threshproof.queries.bounds.estimates import estimates
from threshproof.queries.common.batches import each_row
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import check_count
from threshproof.queries.common.methods import rules
from threshproof.queries.common.shares import allowed_inputs, within_rules
from threshproof.queries.tighten import tighten
from threshproof.results.base import Results
from threshproof.results.shares import Bounds, Estimate, Share
from threshproof.search.neuron.tree import Order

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

    The features are independent, and uniform unless `distribution` is a table of rows to fit, or a
    dict from names to {value: probability}. `given` fixes some, and leaves the others as they are.
    `around` counts instead the inputs within `flips` changes, or `epsilon`, of each of some rows.
    `samples` adds a sampled confidence interval, which is not a bound. With `tree`, an order of
    `tighten`, a neuron is bounded by at most `steps` leaves of its search tree alone.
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
        return Results(_by_tree(model, tree, steps, Aim(gap, None, samples), Budget(time_limit)))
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
    sampled = _sampled(inputs, ball, aim.samples, budget)
    count = class_counts if rules(inputs.model).is_box else box_by_box
    return _bounds(inputs, count(inputs, ball, aim, budget), sampled)


class _Sampled(NamedTuple):
    """An estimate for each class, and the limit that left them fewer samples than were asked."""

    estimates: Sequence[Estimate | None]
    stopped: Limit | None = None


def _sampled(inputs: Population, ball: Ball | None, samples: int, budget: Budget) -> _Sampled:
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
            measure=inputs.measure,
        )
        for label, share, estimate in parts
    ]


def _by_tree(neuron: Model, order: Order, steps: int, aim: Aim, budget: Budget) -> list[Bounds]:
    leaves, gap = tighten(neuron, order=order), aim.gap or 0
    inputs = population(neuron)
    sampled = _sampled(inputs, None, aim.samples, budget)
    size = 2 ** len(neuron.features)
    lower, upper, taken, stopped = 0, size, 0, Limit.ROUNDING
    for taken, (lower, upper, *_) in enumerate(leaves, 1):
        if taken == steps or upper - lower <= Fraction(gap) * size or budget.spent:
            stopped = budget.spent or Limit.SIZE
            break
    found = Interval(Fraction(lower, size), Fraction(upper, size))
    shares = [Share.of(side, size) for side in (found.complement(), found)]
    counts = Counts(shares, size, order, stopped if found.gap > gap else None)
    return [replace(answer, steps=taken) for answer in _bounds(inputs, counts, sampled)]


def _around(near: Neighbourhood, aim: Aim, row: Row, budget: Budget) -> Any:
    row, box = near.boxed(row)
    model, flips = row.model, near.flips
    if flips is not None and any(axis.size is None for axis in model.axes):
        raise InputError("the inputs around a row cannot be counted when a feature is a float")

    def domain(feature: Feature) -> Domain:
        spans = box.get(model.index(feature.name))
        return intersection(spans, counted(feature)) or spans if spans else counted(feature)

    inputs = population(model, rules=rules(model), domain=domain, is_near=True)
    for index, (feature, code) in enumerate(zip(model.features, row.point, strict=True)):
        if flips is not None and not inputs.marginals[index].has(code):
            spans = tuple(sorted([*domain(feature), (code, code)]))  # the row shows that it occurs
            inputs.marginals[index] = uniform(feature, spans)[0]
    ball = None if flips is None else Ball(row.point, flips)
    answers = _answers(within_rules(inputs), ball, aim, budget)
    about: dict[str, Any] = {"row": row.number or 0, "flips": flips, "point": row.point}
    about["neighbourhood"] = None if near.epsilon is None else near
    return [replace(answer, **about) for answer in answers]
