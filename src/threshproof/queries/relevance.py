"""`relevance`: which features are in every reason of a row, in some, or in none."""

from functools import partial
from typing import Any, Unpack, overload

from threshproof.circuit.oracle import Engine
from threshproof.model.budget import Budget, Limit
from threshproof.model.model import Model
from threshproof.model.rows import ManyRows, OneRow, Row, Rows
from threshproof.queries.common.batches import RowOptions, each_row
from threshproof.queries.common.changes import Changes, Goal
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.explain.of_row import single_tests
from threshproof.results.base import Results
from threshproof.results.explanations import Relevance
from threshproof.search.neuron.reasons import relevant_span


@overload
def relevance(  # type: ignore[overload-overlap]
    model: Model, rows: OneRow, **options: Unpack[RowOptions]
) -> Relevance: ...
@overload
def relevance(
    model: Model, rows: ManyRows, **options: Unpack[RowOptions]
) -> Results[Relevance]: ...
@overload
def relevance(
    model: Model, rows: object, **options: Unpack[RowOptions]
) -> Relevance | Results[Relevance]: ...
@limited
def relevance(
    model: Model,
    rows: Any,
    *,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Any:
    """For each row, the features that are in every one of its reasons, in some, and in none."""
    check_engine(engine)
    return each_row(Rows(model, rows, id), partial(_relevance, engine), time_limit, jobs)


def _relevance(engine: Engine, row: Row, budget: Budget) -> Relevance:
    model = row.model
    if row.winner is None:
        return row.answer(Relevance, unknown=list(model.names))
    escapes, stopped = Changes(model, row.point, Goal(row.winner), engine), None
    if tests := single_tests(escapes):
        test, doubt = tests[0], tests[0].need - tests[-1].need
        weights = dict(zip(test.items, test.weights, strict=True))
        every = {f for f, weight in weights.items() if test.total - weight < test.need - doubt}
        spare = {f for f, weight in weights.items() if test.total - weight >= test.need}
        low, high = relevant_span(test, budget, doubt)
        some, maybe = spare.intersection(test.items[:low]), set(test.items[:high])
        stopped = budget.spent or (Limit.ROUNDING if doubt else Limit.SIZE)
    else:  # a feature is in every reason if it is a why-not alone, and in some if it is in any
        listing = escapes.listing(None, None, budget)
        sets = listing.sets if listing.minimal else []
        every = {feature for each in sets if len(each) == 1 for feature in each}
        some = {feature for each in sets if len(each) > 1 for feature in each}
        maybe, stopped = every | some if listing.complete else set(model.used), listing.stopped
    groups = {"every": every, "some": some, "unknown": maybe - every - some}
    groups["none"] = set(range(len(model.names))) - maybe - every
    names = {
        key: [model.names[feature] for feature in sorted(group)] for key, group in groups.items()
    }
    return row.answer(Relevance, stopped=stopped if names["unknown"] else None, **names)
