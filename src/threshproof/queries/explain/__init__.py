"""`explain`: why a row, or a whole class, gets its decision."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Unpack, overload

from threshproof.circuit.decisions import Decision
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError
from threshproof.model.model import Model
from threshproof.queries.batches import InBulk, each_row
from threshproof.queries.choose import choose_kernel
from threshproof.queries.explain.active import ActiveRequest, check_can_be_off
from threshproof.queries.explain.reasons import ReasonRequest, check_combination
from threshproof.queries.options import (
    Amount,
    Amounts,
    BatchOptions,
    Epsilon,
    Label,
    check_count,
    check_engine,
    check_id,
    given,
    whole_costs,
)
from threshproof.queries.run import limited, run_all
from threshproof.queries.trust import names_its_solver
from threshproof.results.base import Results
from threshproof.results.explanations import Explanation
from threshproof.results.factors import Ranked
from threshproof.rows.distributions import Distribution
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import ManyRows, OneRow, Rows
from threshproof.search.listing import Wanted
from threshproof.solvers.engines import Engine


class _Options(BatchOptions, total=False):
    engine: Engine
    k: int | None
    why_not: bool
    rather_than: Label
    costs: Amounts | None
    widen: bool
    flips: int | None
    epsilon: Epsilon | None
    precision: Amount | None
    confidence: Amount | None
    distribution: Distribution | None
    active: bool


@overload
def explain(
    model: Model, rows: None = None, **options: Unpack[_Options]
) -> Results[Explanation]: ...
@overload
def explain(model: Model, rows: OneRow, **options: Unpack[_Options]) -> Explanation: ...  # type: ignore[overload-overlap]
@overload
def explain(model: Model, rows: ManyRows, **options: Unpack[_Options]) -> Results[Explanation]: ...
@overload
def explain(model: Model, rows: OneRow, *, top: int, **options: Unpack[_Options]) -> Ranked: ...  # type: ignore[overload-overlap]
@overload
def explain(
    model: Model, rows: ManyRows, *, top: int, **options: Unpack[_Options]
) -> Results[Ranked]: ...
@overload
def explain(
    model: Model, rows: object, *, top: int | None = None, **options: Unpack[_Options]
) -> Explanation | Results[Explanation]: ...
@limited
@names_its_solver
def explain(
    model: Model,
    rows: object = None,
    *,
    k: int | None = 1,
    why_not: bool = False,
    rather_than: Label = None,
    costs: Amounts | None = None,
    widen: bool = False,
    flips: int | None = None,
    epsilon: Epsilon | None = None,
    precision: Amount | None = None,
    confidence: Amount | None = None,
    distribution: Distribution | None = None,
    active: bool = False,
    top: int | None = None,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Explanation | Results[Explanation] | Results[Ranked]:
    """The shortest reasons for a class. A reason is a set of feature values that force the class.

    One row gives an Explanation, and a table gives Results with one for each row. With no rows,
    there is one for each class, and its reasons are the class's prime implicants.

    - `k`: how many reasons to list, or None for all.
    - `costs`: a cost for each feature, by name. The cheapest reasons then come first.
    - `engine`: the solver that answers. `time_limit`: seconds for the whole call.
    - `jobs`: the number of worker processes, or -1 for every core.
    - `id`: the column that names each answer's row. By default a DataFrame's index does.

    These ask something else of a row:

    - `why_not`: the sets of features whose change can alter the class.
    - `rather_than`: why the class outranks this one other class.
    - `widen`: also the ranges and sets of categories that still force the class.
    - `flips`: reasons that withstand changes to at most this many other features.
    - `epsilon`: reasons that withstand moves of the other numbers by at most this, as in `verify`.
    - `precision`: a small set that gives the class with at least this probability, under
      `distribution` (as in `bounds`). That is certified where counting can do it. Otherwise it is
      an estimate from samples, with the `confidence` that is asked for, or 0.999999.
    - `active`: the fewest of the row's inputs that keep the class with the rest off, or at 0. Of a
      text, these are the words that keep its class when the others are removed.
    - `top`: also this many features that cost the row the most points against their best ordinary
      values, and whether they alone force its class. Best is for the class `rather_than`, which is
      by default the second of two.
    """
    check_engine(engine)
    check_count("k", k, 1)
    check_count("top", top, 1)
    check_id(id, rows)
    asked = given(why_not=why_not, widen=widen, active=active, costs=bool(costs), k=k != 1)
    asked += given(flips=flips, precision=precision, epsilon=epsilon, top=top)
    asked += given(rather_than=rather_than is not None, engine=engine != "greedy")
    check_combination(set(asked), rows is not None)
    if distribution is not None and precision is None:
        raise InputError("a distribution is used only with precision")
    if confidence is not None and precision is None:
        raise InputError("a confidence is used only with precision")
    rival = wanted = None if rather_than is None else model.class_index(rather_than)
    if top and len(model.classes) == 2:  # it only says which way is best
        rival = None
    near = None if epsilon is None and flips is None else Neighbourhood.of(model, epsilon, flips)
    prices, cost_scale = whole_costs(model, costs)
    request = ReasonRequest(Wanted(k, prices), cost_scale, engine, why_not, rival, widen, near)
    if rows is None:
        tasks = [partial(request.of_class, model, place) for place in range(len(model.classes))]
        return Results(run_all(tasks, time_limit))
    batch = Rows(model, rows, id)
    in_bulk: InBulk | None = None
    answer: Callable[[Decision, Budget], Explanation] = request.of_row
    if precision is not None:
        from threshproof.queries.explain.probabilistic import LikelyRequest

        answer = LikelyRequest.of(model, precision, distribution, confidence).of_row
    elif active:
        check_can_be_off(model)
        fewest = ActiveRequest(request.wanted, engine)
        answer = fewest.of_row
        in_bulk = fewest.in_bulk if batch.is_sparse and choose_kernel(batch, engine) else None
    elif request == ReasonRequest() and (kernel := choose_kernel(batch)):
        from threshproof.queries.kernels import reasons_in_bulk

        in_bulk = partial(reasons_in_bulk, kernel)
    if top:
        from threshproof.queries.explain.factors import Ranking

        ranking = Ranking.of(model, top, wanted, engine)
        answer = partial(ranking.of_row, request.of_any_row)
        in_bulk = in_bulk and partial(ranking.in_bulk, in_bulk)
    return each_row(batch, answer, time_limit, jobs, in_bulk)
