"""`diagram`: a model as a reduced ordered decision diagram."""

from fractions import Fraction
from itertools import compress
from typing import Literal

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


def diagram(
    model: Model,
    *,
    order: Literal["weight", "input"] = "weight",
    decimals: int | None = None,
    truncate: bool = False,
    max_nodes: int = MAX_NODES,
    time_limit: float | None = None,
) -> Diagram:
    """The reduced ordered decision diagram of two classes over binary or categorical features.

    Features come largest weight first, or in input order. With `decimals` the weights are first
    rounded, or truncated, and the result bounds the share of inputs whose class that changes. It
    raises Stopped when the diagram would pass `max_nodes` or the time limit.
    """
    if order not in ("weight", "input"):
        raise no_such("order", order, ("weight", "input"))
    ranges = Scope.of(model).ranges.values()
    if not model.is_one_test or any(ends != (0, 1) or type(ends[0]) is float for ends in ranges):
        raise InputError("a diagram needs two classes, no hidden layer and no numeric feature")
    with cut_off_after(time_limit):
        return _diagram(model, order, decimals, truncate, max_nodes, Budget(time_limit))


def _diagram(
    source: Model, order: str, decimals: int | None, truncate: bool, max_nodes: int, budget: Budget
) -> Diagram:
    model = source if decimals is None else rounded(source, decimals, truncate=truncate)
    gates = [model.beats(1, 0, surely=surely) for surely in model.sides]
    scores = [
        [int(gates[0].term(f, code)) for code in axis.codes()] for f, axis in enumerate(model.axes)
    ]
    features = list(range(len(scores)))
    if order == "weight":
        features.sort(key=lambda feature: min(scores[feature]) - max(scores[feature]))
    try:
        sides = [
            reduced_diagram([scores[f] for f in features], g.strict - g.constant, max_nodes, budget)
            for g in gates
        ]
    except Stopped as stop:
        size = (
            f"more than {max_nodes:,} nodes"
            if stop.limit == Limit.SIZE
            else f"not finished ({stop.limit})"
        )
        raise Stopped(
            stop.limit, f"the diagram is {size}; round the weights to fewer decimals"
        ) from None
    is_sure = sides[0] == sides[-1]
    if model.rules:
        ruled = bounds(model, gap=0, time_limit=budget.remaining / 2)[1]
        counts, stopped = ruled.count or Count(0, population(model).size or 0), ruled.stopped
    else:
        counts, stopped = Count(*(_count(model, features, *sides[end]) for end in (0, -1))), None
    changed = None
    if decimals is not None:
        same = diff(source, model, time_limit=budget.remaining)
        most = Fraction(same.verdict != "proved")
        changed = same.violations or Share.of(Interval(upper=most), population(model).size)
    return Diagram(
        model=model,
        order=features,
        nodes=sides[0][0],
        root=sides[0][1],
        counts=counts,
        changed=changed,
        stopped=stopped if is_sure else Limit.ROUNDING,
    )


def _count(model: Model, order: list[int], nodes: list[Node], root: int) -> int:
    inputs, shares = population(model), [Fraction(0), Fraction(1)]
    weighed = [list(map(inputs.marginals[f].has, model.axes[f].codes())) for f in order]
    for depth, children in nodes:
        below = [shares[child] for child in compress(children, weighed[depth])]
        shares.append(sum(below, Fraction()) / len(below))
    return int(shares[root] * (inputs.size or 0))
