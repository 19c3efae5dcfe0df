"""`diagram`: a model as a reduced ordered decision diagram."""

from fractions import Fraction
from typing import Literal

from threshproof.model.answers.shares import Share
from threshproof.model.answers.surveys import Diagram
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError, no_such
from threshproof.model.gates import Gate
from threshproof.model.marginals import Interval, population
from threshproof.model.model import Model
from threshproof.model.parts import rounded
from threshproof.model.scope import Scope
from threshproof.queries.verify import diff
from threshproof.search.diagram import reduced_diagram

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
    if not model.is_one_test or Scope.of(model).ranges:
        raise InputError("a diagram needs two classes, no hidden layer and no numeric feature")
    budget, source = Budget(time_limit), model
    model = model.unrounded if decimals is None else rounded(model, decimals, truncate=truncate)
    gate: Gate = model.beats(1, 0, surely=True)
    scores = [
        [int(gate.term(f, code)) for code in axis.codes()] for f, axis in enumerate(model.axes)
    ]
    features = list(range(len(scores)))
    if order == "weight":
        features.sort(key=lambda feature: min(scores[feature]) - max(scores[feature]))
    try:
        nodes, root = reduced_diagram(
            [scores[f] for f in features], gate.strict - gate.constant, max_nodes, budget
        )
    except Stopped as stop:
        size = (
            f"more than {max_nodes:,} nodes"
            if stop.limit == Limit.SIZE
            else f"not finished ({stop.limit})"
        )
        raise Stopped(
            stop.limit, f"the diagram is {size}; round the weights to fewer decimals"
        ) from None
    changed = None
    if decimals is not None:
        same = diff(source, model, time_limit=budget.remaining)
        nothing = Share.of(Interval(Fraction(0), Fraction(0)), population(model).size)
        changed = nothing if same.verdict == "proved" else same.violations
    return Diagram(model=model, order=features, nodes=nodes, root=root, changed=changed)
