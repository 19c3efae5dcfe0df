"""`recourse`: the smallest allowed change that gives a class."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Unpack, get_args, overload

from threshproof.core.errors import no_such
from threshproof.core.numbers import exact
from threshproof.model.model import Model
from threshproof.queries.batches import each_row
from threshproof.queries.options import (
    Amounts,
    BatchOptions,
    Label,
    check_count,
    check_engine,
    whole_costs,
)
from threshproof.queries.recourse.alternatives import recourse_of
from threshproof.queries.recourse.distance import Metric
from threshproof.queries.recourse.problem import (
    By,
    Request,
    recent_requests,
    sizes_by_index,
)
from threshproof.queries.run import limited
from threshproof.queries.trust import names_its_solver
from threshproof.results.base import Results
from threshproof.results.recourse import Recourse
from threshproof.rows.reader import ManyRows, OneRow, Rows
from threshproof.solvers.engines import Engine


class _Options(BatchOptions, total=False):
    engine: Engine
    label: Label
    frozen: Iterable[str]
    increase_only: Iterable[str]
    decrease_only: Iterable[str]
    steps: Amounts | None
    by: By
    costs: Amounts | None
    scales: Amounts | None
    k: int


@overload
def recourse(model: Model, rows: OneRow, **options: Unpack[_Options]) -> Recourse: ...  # type: ignore[overload-overlap]
@overload
def recourse(model: Model, rows: ManyRows, **options: Unpack[_Options]) -> Results[Recourse]: ...
@overload
def recourse(
    model: Model, rows: object, **options: Unpack[_Options]
) -> Recourse | Results[Recourse]: ...
@limited
@names_its_solver
def recourse(
    model: Model,
    rows: object,
    *,
    label: Label = None,
    frozen: Iterable[str] = (),
    increase_only: Iterable[str] = (),
    decrease_only: Iterable[str] = (),
    steps: Amounts | None = None,
    by: By = "count",
    costs: Amounts | None = None,
    scales: Amounts | None = None,
    k: int = 1,
    id: str | None = None,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Recourse | Results[Recourse]:
    """The smallest change that gives each row a class, or a proof that there is none.

    One row gives a Recourse, and a table gives Results. No value is changed to a special one.

    - `label`: the class wanted. By default it is the second of two, or any other of more.
    - `frozen`, `increase_only`, `decrease_only`: features that cannot move, or move one way only.
      Categories rise in the order in which the model lists them.
    - `steps`: the most that each of some numbers may move, by name.
    - `by`: "count" moves the fewest features, or the cheapest under `costs`. "distance" has the
      least sum of cost times move, in units of `scales` or else of each feature's spread.
    - `k`: how many alternatives to give. Each is the best change that does not move all the
      features of an earlier one.
    - `engine`: the solver that answers. `time_limit`: seconds for the whole call.
    - `jobs`: the number of worker processes, or -1 for every core.
    - `id`: the column that names each answer's row. By default a DataFrame's index does.
    """
    check_engine(engine)
    if by not in get_args(By):
        raise no_such("measure", by, get_args(By))
    check_count("k", 0 if k is None else k, 1)
    target = (1 if len(model.classes) == 2 else None) if label is None else model.class_index(label)
    still, rising, falling = (
        frozenset(map(model.scope.index, [names] if isinstance(names, str) else names))
        for names in (frozen, increase_only, decrease_only)
    )
    prices, _ = whole_costs(model, costs)
    weights = {model.scope.index(name): exact(cost) for name, cost in (costs or {}).items()}
    most, units = sizes_by_index(model, steps, "step"), sizes_by_index(model, scales, "scale")
    plain = target, by, int(k), still | rising, still | falling
    key = (*plain, engine, *(tuple(each.items()) for each in (most, weights, units)))

    def build() -> Request:
        return Request(*plain, most, prices, Metric(model, units, weights), engine)

    request = recent_requests(model).get(key, build)
    return each_row(Rows(model, rows, id), partial(recourse_of, request), time_limit, jobs)
