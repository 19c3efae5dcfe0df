"""`diagram`: a model as a reduced ordered decision diagram."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import compress
from typing import Literal, NamedTuple

from threshproof.model.budget import Budget, Limit, Stopped, cut_off_after
from threshproof.model.derived import rounded
from threshproof.model.errors import InputError, no_such
from threshproof.model.marginals import Interval, population
from threshproof.model.model import Model
from threshproof.queries.bounds import bounds
from threshproof.queries.diff import diff
from threshproof.results.scope import Scope
from threshproof.results.shares import Count, Share
from threshproof.results.surveys import Diagram
from threshproof.search.neuron.diagram import Node, reduced_diagram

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
    ranges = Scope.of(model).ranges.values()
    if any(ends != (0, 1) or type(ends[0]) is float for ends in ranges):
        raise InputError("a diagram needs binary or categorical features, with no numeric one")
    with cut_off_after(time_limit):
        return _diagram(model, order, decimals, truncate, max_nodes, Budget(time_limit))


class _Built(NamedTuple):
    nodes: list[Node]
    root: int
    class_counts: list[Count]
    stopped: Limit | None


def _diagram(
    source: Model, order: str, decimals: int | None, truncate: bool, max_nodes: int, budget: Budget
) -> Diagram:
    model = source if decimals is None else rounded(source, decimals, truncate=truncate)
    features = list(range(len(model.axes)))
    try:
        if order == "weight":
            features.sort(key=_spreads(model, budget).__getitem__, reverse=True)
        build = partial(_of_a_test if model.is_one_test else _composed, model, features, max_nodes)
        if model.is_one_test or sum(math.log2(axis.size or 1) for axis in model.axes) <= _FEW_BITS:
            built = build(budget)
        else:
            from threshproof.queries.common.apart import apart

            built = apart(build, budget)
    except Stopped as stop:
        size = f"not finished ({stop.limit})"
        if stop.limit == Limit.SIZE:
            size = f"more than {max_nodes:,} nodes" + " with its parts" * (not model.is_one_test)
        advice = "round the weights to fewer decimals" if model.is_additive else _SMALLER
        raise Stopped(stop.limit, f"the diagram is {size}; {advice}") from None
    changed = None
    if decimals is not None:
        same = diff(source, model, time_limit=budget.remaining)
        most = Fraction(same.verdict != "proved")
        inputs = population(model)
        unknown = replace(Share.of(Interval(upper=most), inputs.size), measure=inputs.measure)
        changed = same.violations or unknown
    return Diagram(model=model, order=features, changed=changed, **built._asdict())


def _spreads(model: Model, budget: Budget) -> list[int]:
    """How far each feature can move the one test, or all the sums of the first layer."""
    spreads = [0] * len(model.axes)
    sums = map(model.first_sum, range(len(model.layers[0])))
    for gate in [model.beats(1, 0, surely=True)] if model.is_one_test else sums:
        budget.check()
        for feature in gate.features:
            terms = [int(gate.term(feature, code)) for code in model.axes[feature].codes()]
            spreads[feature] += max(terms) - min(terms)
    return spreads


def _of_a_test(model: Model, order: list[int], most: int, budget: Budget) -> _Built:
    gates = [model.beats(1, 0, surely=surely) for surely in model.sides]
    scores = [[int(gates[0].term(f, code)) for code in model.axes[f].codes()] for f in order]
    sides = [reduced_diagram(scores, g.strict - g.constant, most, budget) for g in gates]
    size, stopped = population(model).size or 0, None
    if model.rules:
        shares = bounds(model, gap=0, time_limit=budget.remaining / 2)
        counts, stopped = [share.count or Count(0, size) for share in shares], shares[1].stopped
    else:
        lower, upper = (_count(model, order, *sides[end]) for end in (0, -1))
        counts = [Count(size - upper, size - lower), Count(lower, upper)]
    return _Built(*sides[0], counts, stopped if sides[0] == sides[-1] else Limit.ROUNDING)


def _composed(model: Model, order: list[int], most: int, budget: Budget) -> _Built:
    from threshproof.search.network.diagram import Composer

    classes, marginals = range(len(model.classes)), population(model).marginals
    sure, possible = ([model.gives(c, surely=surely) for c in classes] for surely in (True, False))
    counted = [set(filter(m.has, a.codes())) for m, a in zip(marginals, model.axes, strict=True)]
    try:
        composer = Composer(model, order, most, budget)
        is_sure = composer.covers(sure)
        leaves = [None, *sure[1:]] if is_sure or len(classes) == 2 else [*sure, None]
        nodes, root = composer.diagram(leaves)
        count = composer.counter(counted)
        pairs = zip(sure, sure if is_sure else possible, strict=True)
        counts = [Count(count(lower), count(upper)) for lower, upper in pairs]
    except MemoryError:
        raise Stopped(Limit.SIZE) from None
    return _Built(nodes, root, counts, None if is_sure else Limit.ROUNDING)


def _count(model: Model, order: list[int], nodes: list[Node], root: int) -> int:
    inputs, shares = population(model), [Fraction(0), Fraction(1)]
    weighed = [list(map(inputs.marginals[f].has, model.axes[f].codes())) for f in order]
    for depth, children in nodes:
        below = [shares[child] for child in compress(children, weighed[depth])]
        shares.append(sum(below, Fraction()) / len(below))
    return int(shares[root] * (inputs.size or 0))
