"""`diagram`: a model as a reduced ordered decision diagram."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import compress
from typing import Literal, NamedTuple

from threshproof.circuit.diagram import Node, reduced_diagram
from threshproof.circuit.gains import Gains
from threshproof.circuit.lowering import Goal, compiled
from threshproof.circuit.problem import Bracket
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError, no_such
from threshproof.model.derived import rounded
from threshproof.model.model import Model
from threshproof.queries.bounds import bounds
from threshproof.queries.choose import solve
from threshproof.queries.diff import diff
from threshproof.queries.measure import population
from threshproof.queries.run import run_one
from threshproof.results.shares import Count, Share
from threshproof.results.surveys import Diagram
from threshproof.rows.distributions import Interval
from threshproof.search.sides import rounding_limit

MAX_NODES = 1_000_000
_FEW_BITS = 18
"""A step of OxiDD cannot be interrupted, and on more inputs than these it can take minutes."""
_SMALLER = "raise the limit, or ask `bounds` for the counts alone"


def diagram(
    model: Model,
    *,
    order: Literal["weight", "input"] = "weight",
    decimals: int | None = None,
    truncate: bool = False,
    max_nodes: int = MAX_NODES,
    time_limit: float | None = None,
) -> Diagram:
    """The reduced ordered decision diagram of a model over binary or categorical features.

    Features come largest weight first, or in input order. With `decimals` the weights are first
    rounded, or truncated, and the result bounds the share of inputs whose class that changes. It
    raises Stopped at the time limit, or when the diagram would pass `max_nodes`. The diagrams of
    a network's units count towards that too.
    """
    if order not in ("weight", "input"):
        raise no_such("order", order, ("weight", "input"))
    ranges = model.scope.ranges.values()
    if any(ends != (0, 1) or type(ends[0]) is float for ends in ranges):
        raise InputError("a diagram needs binary or categorical features, with no numeric one")
    return run_one(partial(_diagram, model, order, decimals, truncate, max_nodes), time_limit)


class _Built(NamedTuple):
    nodes: list[Node]
    root: int
    class_counts: list[Count]
    stopped: Limit | None


def _diagram(
    source: Model, order: str, decimals: int | None, truncate: bool, max_nodes: int, budget: Budget
) -> Diagram:
    model = source if decimals is None else rounded(source, decimals, truncate=truncate)
    features, test = list(range(len(model.features))), _one_test(model)
    try:
        if order == "weight":
            features.sort(key=_spreads(model, budget).__getitem__, reverse=True)
        build = partial(
            partial(_of_a_test, test) if test else _composed, model, features, max_nodes
        )
        if test or sum(math.log2(axis.size or 1) for axis in model.scope.axes) <= _FEW_BITS:
            built = build(budget)
        else:
            from threshproof.queries.workers import in_a_process

            built = in_a_process(build, budget)
    except Stopped as stop:
        size = f"not finished ({stop.limit})"
        if stop.limit == Limit.SIZE:
            size = f"more than {max_nodes:,} nodes" + " with its parts" * (not test)
        advice = "round the weights to fewer decimals" if model.is_additive else _SMALLER
        raise Stopped(stop.limit, f"the diagram is {size}; {advice}") from None
    changed = None
    if decimals is not None:
        same = diff(source, model, time_limit=budget.remaining)
        most = Fraction(same.verdict != "proved")
        inputs = population(model, model.scope)
        unknown = replace(Share.of(Interval(upper=most), inputs.size), measure=inputs.measure)
        changed = same.violations or unknown
    return Diagram(
        model=model, scope=model.scope, order=features, changed=changed, **built._asdict()
    )


def _one_test(model: Model) -> Bracket[Gains] | None:
    """The test that gives the second of two classes, if it is one sum."""
    if len(model.classes) > 2:
        return None
    return solve(model, model.scope, Goal(0, 1), is_ruled=False).one_test


def _spreads(model: Model, budget: Budget) -> list[int]:
    """How far each feature can move the one test, or all the sums of the first layer."""
    axes, test = model.scope.axes, _one_test(model)
    spreads, sums = [0] * len(axes), map(compiled(model).sums[0].gate, range(len(model.layers[0])))
    for gate in [test.sure.gate] if test else sums:
        budget.check()
        for feature in gate.features:
            terms = [int(gate.term(feature, code)) for code in axes[feature].codes()]
            spreads[feature] += max(terms) - min(terms)
    return spreads


def _of_a_test(
    test: Bracket[Gains], model: Model, order: list[int], most: int, budget: Budget
) -> _Built:
    def build(gains: Gains) -> tuple[list[Node], int]:
        gate = gains.gate
        scores = [[int(gate.term(f, code)) for code in gains.axes[f].codes()] for f in order]
        return reduced_diagram(scores, gate.strict - gate.constant, most, budget)

    diagrams, size, stopped = test.map(build), population(model, model.scope).size or 0, None
    lower, upper = (_count(model, order, *diagrams.side(surely)) for surely in (True, False))
    counts = [Count(size - upper, size - lower), Count(lower, upper)]
    if model.rules:
        shares = bounds(model, gap=0, samples=0, time_limit=budget.remaining / 2)
        counts, stopped = [share.count or Count(0, size) for share in shares], shares[1].stopped
    stopped = rounding_limit(diagrams.sure, diagrams.possible) or stopped
    return _Built(*diagrams.sure, counts, stopped)


def _composed(model: Model, order: list[int], most: int, budget: Budget) -> _Built:
    from threshproof.network.diagram import Composer

    classes, marginals = range(len(model.classes)), population(model, model.scope).marginals
    sure, possible = (
        [compiled(model).gives(c, surely=surely) for c in classes] for surely in (True, False)
    )
    counted = [
        set(filter(m.has, a.codes())) for m, a in zip(marginals, model.scope.axes, strict=True)
    ]
    try:
        composer = Composer(compiled(model), order, most, budget)
        if composer.covers(sure):  # no input is left for another class to be possible at
            possible = sure
        stopped = rounding_limit(sure, possible)
        leaves = [*sure, None] if stopped and len(classes) > 2 else [None, *sure[1:]]
        nodes, root = composer.diagram(leaves)
        count = composer.counter(counted)
        pairs = zip(sure, possible, strict=True)
        counts = [Count(count(lower), count(upper)) for lower, upper in pairs]
    except MemoryError:
        raise Stopped(Limit.SIZE) from None
    return _Built(nodes, root, counts, stopped)


def _count(model: Model, order: list[int], nodes: list[Node], root: int) -> int:
    inputs, shares = population(model, model.scope), [Fraction(0), Fraction(1)]
    weighed = [list(map(inputs.marginals[f].has, model.scope.axes[f].codes())) for f in order]
    for depth, children in nodes:
        below = [shares[child] for child in compress(children, weighed[depth])]
        shares.append(sum(below, Fraction()) / len(below))
    return int(shares[root] * (inputs.size or 0))
