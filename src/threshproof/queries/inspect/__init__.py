"""`inspect`: the shape of a whole model, and what each feature does."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial

from threshproof.circuit.bins import EndlessBinError, bins_of
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import all_of
from threshproof.circuit.lowering import Compiled, compiled
from threshproof.circuit.problem import Problem
from threshproof.core.axes import intersection
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.numbers import Number
from threshproof.greedy.counting.graph import count_minimal_sets
from threshproof.greedy.prime_implicants import can_sum_to
from threshproof.model.model import Model
from threshproof.model.rounding import restated
from threshproof.properties.examples import readable
from threshproof.queries.choose import choose, neuron_tests
from threshproof.queries.class_table import class_table
from threshproof.queries.explain.reasons import class_reasons
from threshproof.queries.inspect.by_search import from_search
from threshproof.queries.inspect.by_table import from_table
from threshproof.queries.measure import Population, population, restricted_to, sloped_features
from threshproof.queries.run import limited, run_one
from threshproof.results.surveys import FeatureFacts, Inspection
from threshproof.rows.distributions import Distribution, Interval, Marginal
from threshproof.search.listing import Wanted

_MOST_LISTED = 20_000
_GRAPH_STEPS = 2**22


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
        facts = from_table(inputs, table, budget)
    else:
        facts = from_search(model, inputs, budget)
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
