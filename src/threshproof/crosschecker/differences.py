"""The check of `diff`, between a model and variations of it."""

import math
from collections.abc import Iterator
from typing import Any

from threshproof.circuit.oracle import Engine
from threshproof.crosschecker.counts import covered_count
from threshproof.crosschecker.record import SOLVERS, Answer, Record, read_back
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.layers import Layer
from threshproof.model.model import Model
from threshproof.queries.diff import diff
from threshproof.results.differences import Difference
from threshproof.results.wording import shown
from threshproof.solvers.reference.differences import Differences

_FEW_INPUTS = 256


def check_differences(record: Record, model: Model, rows: list[Any], budget: Budget) -> None:
    """Unless the inputs are few, `diff` is given some `rows` as a distribution, to count less."""
    is_few = math.prod(axis.size or math.inf for axis in model.axes[:64]) <= _FEW_INPUTS
    if not (is_few or rows):
        record.unchecked.append("diff, since no seeded row meets the rules")
        return
    record.kind, distribution = "diff", None if is_few else rows
    # Clauses cannot hold two sums of floats that pull against each other.
    engines = SOLVERS if all(axis.size for axis in model.axes) else SOLVERS[1:]
    for words, other in _variations(model, is_few):
        record.subject, share = f"The model, against itself {words}", budget.share(1.5)
        claim = _by_search(record, model, other, distribution, share.share(3))
        for engine in () if claim is None else engines:
            arguments = engine, model, other, claim, is_few, share.share(1.5)
            record.ask(engine, "the difference", _judged, *arguments)


def _variations(model: Model, is_few: bool) -> Iterator[tuple[str, Model]]:
    """Each has its features in reverse order, which `diff` must match by name."""
    for place in list(model.used)[:1]:
        yield f"with no weight for {shown(model.names[place])}", _varied(model, place, 0)
    if is_few:  # only a tie tells these two apart, and in a large model that is a hard search
        yield "with the first score just lower", _varied(model, None, 1)


def _varied(model: Model, dropped: int | None, loss: int) -> Model:
    layers = []
    for depth, layer in enumerate(model.layers):
        rows, biases = [list(row) for row in layer.weights], list(layer.biases)
        if depth == 0:
            rows = [[0 if f == dropped else w for f, w in enumerate(row)][::-1] for row in rows]
        if depth == len(model.layers) - 1:
            biases[0] -= loss
        layers.append(Layer(rows, biases, strict=layer.strict, rounding=layer.rounding))
    return Model(model.features[::-1], layers, classes=model.classes, ties=model.ties)


def _by_search(
    record: Record, model: Model, other: Model, distribution: Any, budget: Budget
) -> Difference | None:
    options = {"distribution": distribution, "engine": "greedy", "time_limit": budget.remaining}
    return record.search("the difference", lambda: diff(model, other, **options))


def _judged(
    engine: Engine, model: Model, other: Model, claim: Difference, is_few: bool, budget: Budget
) -> Answer:
    if claim.verdict == "unknown" and claim.stopped != Limit.ROUNDING:
        raise Stopped(claim.stopped or Limit.METHOD)
    differences = Differences(engine, model, other)
    if claim.verdict == "unknown":
        is_refuted = differences.sure.admits({}, budget)
        return "they differ, for any rounding" if is_refuted else "not refuted", not is_refuted
    if claim.counterexample is None:
        may_differ = differences.maybe.admits({}, budget)
        return "they may differ" if may_differ else "there is none", not may_differ
    if not differences.sure.admits(read_back(model, claim.counterexample), budget):
        return "the search's counterexample is not one", False
    count = claim.violations and claim.violations.count
    if not (is_few and count):
        return "they differ", True
    found = covered_count(model, differences.cubes(budget))
    if not count.lower <= found <= count.upper:
        return f"they differ on {found}, but the search has {count.lower} to {count.upper}", False
    return f"they differ on {found}", True
