"""`relevance`: which features are in every reason of a row, in some, or in none."""

from __future__ import annotations

from functools import partial
from typing import Unpack, overload

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal
from threshproof.core.budget import Budget, Limit
from threshproof.greedy.prime_implicants import relevant_span
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.queries.batches import each_row
from threshproof.queries.choose import solve
from threshproof.queries.options import BatchOptions, check_engine
from threshproof.queries.run import limited
from threshproof.queries.trust import names_its_solver
from threshproof.results.base import Results
from threshproof.results.explanations import Relevance
from threshproof.rows.reader import ManyRows, OneRow, Rows
from threshproof.search.listing import Wanted
from threshproof.search.sides import rounding_limit
from threshproof.solvers.engines import Engine


class _Options(BatchOptions, total=False):
    engine: Engine


@overload
def relevance(  # type: ignore[overload-overlap]
    model: Model, rows: OneRow, **options: Unpack[_Options]
) -> Relevance: ...
@overload
def relevance(model: Model, rows: ManyRows, **options: Unpack[_Options]) -> Results[Relevance]: ...
@overload
def relevance(
    model: Model, rows: object, **options: Unpack[_Options]
) -> Relevance | Results[Relevance]: ...
@limited
@names_its_solver
def relevance(
    model: Model,
    rows: object,
    *,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Relevance | Results[Relevance]:
    """For each row, the features that are in every one of its reasons, in some, and in none.

    One row gives a Relevance, and a table gives Results. If a limit is reached, the features that
    could not be placed are listed as unknown.

    - `engine`: the solver that answers. `time_limit`: seconds for the whole call.
    - `jobs`: the number of worker processes, or -1 for every core.
    - `id`: the column that names each answer's row. By default a DataFrame's index does.
    """
    check_engine(engine)
    return each_row(Rows(model, rows, id), partial(_relevance, engine), time_limit, jobs)


def _relevance(engine: Engine, row: Decision, budget: Budget) -> Relevance:
    model = row.model
    if row.winner is None:
        return row.answer(Relevance, unknown=list(model.names))
    sides, stopped = solve(model, row.scope, Goal(row.winner), engine), None
    if (gains := sides.one_test) and sides.doubts is not None:
        tests = gains.map(lambda each: Threshold.keeping(each, row.point))
        test, doubt = tests.possible, tests.gap(lambda each: each.need)
        weights = dict(zip(test.items, test.weights, strict=True))
        every = {f for f, weight in weights.items() if test.total - weight < test.need - doubt}
        spare = {f for f, weight in weights.items() if test.total - weight >= test.need}
        low, high = relevant_span(test, budget, doubt)
        some, maybe = spare.intersection(test.items[:low]), set(test.items[:high])
        stopped = budget.spent or rounding_limit(tests.sure.need, test.need) or Limit.SIZE
    else:  # a feature is in every reason if it is a why-not alone, and in some if it is in any
        listing = sides.changes(row.point, Wanted(None), budget)
        sets = listing.sets if listing.minimal else []
        every = {feature for each in sets if len(each) == 1 for feature in each}
        some = {feature for each in sets if len(each) > 1 for feature in each}
        maybe = every | some if listing.complete else set(row.compiled.used)
        stopped = listing.stopped
    groups = {"every": every, "some": some, "unknown": maybe - every - some}
    groups["none"] = set(range(len(model.names))) - maybe - every
    names = {
        key: [model.names[feature] for feature in sorted(group)] for key, group in groups.items()
    }
    return row.answer(Relevance, stopped=stopped if names["unknown"] else None, **names)
