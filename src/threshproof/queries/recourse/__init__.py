"""`recourse`: the smallest allowed change that gives a class."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Unpack, get_args, overload

from threshproof.circuit.oracle import Engine
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, located, no_such, quoted
from threshproof.model.features import Categorical
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact
from threshproof.model.rows import ManyRows, OneRow, Row, Rows
from threshproof.queries.common.batches import RowOptions, each_row
from threshproof.queries.common.changes import Goal
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import Literals, check_count, whole_costs
from threshproof.queries.recourse.alternatives import alternatives, best
from threshproof.queries.recourse.decimals import in_decimals
from threshproof.queries.recourse.distance import Metric, is_graded
from threshproof.queries.recourse.problem import By, Problem, Request
from threshproof.results.base import Results
from threshproof.results.recourse import Change, Recourse

_MOST_KEPT = 4


class _Options(RowOptions, total=False):
    label: Any
    frozen: Iterable[str]
    increase_only: Iterable[str]
    decrease_only: Iterable[str]
    steps: Mapping[str, Any] | None
    by: By
    costs: Mapping[str, Any] | None
    scales: Mapping[str, Any] | None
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
def recourse(
    model: Model,
    rows: Any,
    *,
    label: Any = None,
    frozen: Iterable[str] = (),
    increase_only: Iterable[str] = (),
    decrease_only: Iterable[str] = (),
    steps: Mapping[str, Any] | None = None,
    by: By = "count",
    costs: Mapping[str, Any] | None = None,
    scales: Mapping[str, Any] | None = None,
    k: int = 1,
    id: str | None = None,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Any:
    """The smallest change that gives each row the class `label`, or a proof that there is none.

    `label` defaults to the second of two classes, and to any other of more. By "count", the
    smallest change moves the fewest features, or the cheapest under `costs`. By "distance", it has
    the least sum of cost times move, in units of `scales` or else of each feature's spread.

    A number moves by at most its entry in `steps`. Categories rise in the order in which the model
    lists them. No value becomes a special one. Each of `k` alternatives is the best change that
    does not move all the features of an earlier one.
    """
    check_engine(engine)
    if by not in get_args(By):
        raise no_such("measure", by, get_args(By))
    check_count("k", 0 if k is None else k, 1)
    target = (1 if len(model.classes) == 2 else None) if label is None else model.class_index(label)
    still, rising, falling = (
        frozenset(map(model.index, [names] if isinstance(names, str) else names))
        for names in (frozen, increase_only, decrease_only)
    )
    prices, _ = whole_costs(model, costs)
    weights = {model.index(name): exact(cost) for name, cost in (costs or {}).items()}
    most, units = _sizes(model, steps, "step"), _sizes(model, scales, "scale")
    plain = target, by, int(k), still | rising, still | falling
    key = (*plain, engine, *(tuple(each.items()) for each in (most, weights, units)))
    kept: dict[object, Request] = model.memo("recourse", dict)  # for rows that come one by one
    if (request := kept.get(key)) is None:  # another thread may clear it at any moment
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        request = kept[key] = Request(*plain, most, prices, Metric(model, units, weights), engine)
    return each_row(Rows(model, rows, id), partial(_recourse, request), time_limit, jobs)


def _sizes(model: Model, given: Mapping[str, Any] | None, noun: str) -> dict[int, Number]:
    """The steps or scales of some numbers, by feature index."""
    sizes = {}
    for name, value in ({} if given is None else given).items():
        with located(f"the {noun} of {quoted(name)}"):
            feature = model.features[index := model.index(name)]
            if isinstance(feature, Categorical) and feature.values != (0, 1):
                raise InputError("a category has none; freeze it, or give it a cost")
            sizes[index] = exact(value)
            if sizes[index] < 0 or (noun == "scale" and not sizes[index]):
                raise InputError("it is negative" if sizes[index] else "it is 0")
    return sizes


def _recourse(request: Request, row: Row, budget: Budget) -> Recourse:
    model, own, target = row.model, row.winner, request.target
    fields: dict[str, Any] = {
        "target": None if target is None else model.classes[target],
        "by": request.by,
        "k": request.k,
        "steps": {model.names[f]: step for f, step in request.steps.items()},
    }
    if own is None or own == target:
        return row.answer(Recourse, outcome="unknown" if own is None else "unneeded", **fields)
    problem = Problem(request, model, row.point, Goal(own, target))
    found = best(problem, budget)
    stopped = problem.doubt(found)
    if found.moves is None:
        outcome = "unknown" if stopped else "impossible"
        return row.answer(Recourse, outcome=outcome, box=problem.box(), stopped=stopped, **fields)
    changes, smallest = [_change(problem, found.moves)], not stopped
    for moves, doubt in alternatives(problem, found.moves, budget) if request.k > 1 else ():
        stopped = stopped or doubt
        if moves is not None:
            changes = _with(changes, _change(problem, moves), request.by)
        if len(changes) == request.k:
            break
    fields |= {"changes": changes[0].changes, "alternatives": changes}
    fields["lower"] = found.lower if request.by == "distance" else None
    return row.answer(Recourse, outcome="found", smallest=smallest, stopped=stopped, **fields)


def _with(changes: list[Change], new: Change, by: By) -> list[Change]:
    """The list with its next change, which rounding may have put ahead of some that were level."""
    place = sum(by == "count" or each.distance <= new.distance for each in changes)
    later = (each for each in changes[place:] if not new.changes.keys() <= each.changes.keys())
    return [*changes[:place], new, *later]


def _change(problem: Problem, moves: Literals) -> Change:
    model, point, units = problem.model, problem.point, problem.request.metric.units
    moves, ends = in_decimals(problem, dict(sorted(moves.items())))
    return Change(
        model.values(moves, moves),
        problem.distance(moves),
        {
            model.names[f]: units.get(f, 1)
            for f in moves
            if is_graded(model.features[f], point[f]) or (f in units and model.axes[f].size == 2)
        },
        model.values(ends, ends),
    )
