"""`robustness`: the fewest changes that alter a class."""

from functools import partial
from typing import Any, Literal, Unpack, overload

from threshproof.model.budget import Budget
from threshproof.model.errors import InputError
from threshproof.model.model import Model
from threshproof.model.rows import ManyRows, OneRow, Row, Rows
from threshproof.queries.common.batches import RowOptions, each_row, suits_gains
from threshproof.queries.common.changes import Changes, Goal, changed
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.common.portfolio import Choice
from threshproof.results.around import Radius
from threshproof.results.base import Results
from threshproof.results.changes import Robustness, RobustnessProfile


@overload
def robustness(
    model: Model, rows: None = None, *, norm: Literal["flips"] = ..., **options: Unpack[RowOptions]
) -> RobustnessProfile: ...
@overload
def robustness(  # type: ignore[overload-overlap]
    model: Model, rows: OneRow, *, norm: Literal["flips"] = ..., **options: Unpack[RowOptions]
) -> Robustness: ...
@overload
def robustness(
    model: Model, rows: ManyRows, *, norm: Literal["flips"] = ..., **options: Unpack[RowOptions]
) -> Results[Robustness]: ...
@overload
def robustness(
    model: Model, rows: object, *, norm: Literal["flips"] = ..., **options: Unpack[RowOptions]
) -> Robustness | Results[Robustness]: ...
@overload
def robustness(  # type: ignore[overload-overlap]
    model: Model, rows: OneRow, *, norm: Literal["inf"], **options: Unpack[RowOptions]
) -> Radius: ...
@overload
def robustness(
    model: Model, rows: ManyRows, *, norm: Literal["inf"], **options: Unpack[RowOptions]
) -> Results[Radius]: ...
@overload
def robustness(
    model: Model, rows: object, *, norm: Literal["inf"], **options: Unpack[RowOptions]
) -> Radius | Results[Radius]: ...
@limited
def robustness(
    model: Model,
    rows: Any = None,
    *,
    norm: Literal["flips", "inf"] = "flips",
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Any:
    """The fewest feature changes that alter each row's class, with a witness.

    With no rows: the distribution of that number over all inputs, with its mean and maximum.
    With `norm="inf"`: bounds on the least epsilon within which each row's class can be altered.
    """
    if engine != "auto":
        check_engine(engine)
    if id is not None and rows is None:
        raise InputError("id names a column of the rows, and there are none")
    if norm != "flips":
        from threshproof.queries.robustness.radius import radius_question

        answer = radius_question(model, rows, norm, engine)
        return each_row(Rows(model, rows, id), answer, time_limit, jobs)
    if rows is None:
        from threshproof.queries.robustness.distribution import flip_distribution

        return flip_distribution(model, Budget(time_limit))
    batch, one = Rows(model, rows, id), partial(_fewest_flips, engine)
    if engine in ("auto", "greedy") and suits_gains(batch):
        from threshproof.queries.robustness.arrays import flips_in_bulk

        return each_row(batch, one, time_limit, jobs, flips_in_bulk)
    return each_row(batch, one, time_limit, jobs)


def _fewest_flips(engine: Choice, row: Row, budget: Budget) -> Robustness:
    if row.winner is None:
        return row.answer(Robustness, lower=0)
    first = "greedy" if engine == "auto" else engine
    changes = Changes(row.model, row.point, Goal(row.winner), first, helped=engine == "auto")
    lower, witness, stopped = changes.fewest(budget)
    if witness is None:
        return row.answer(Robustness, lower=max(lower, 1) if stopped else None, stopped=stopped)
    moves = row.model.values(witness, changed(row.point, witness))
    return row.answer(
        Robustness, lower=max(lower, 1), upper=len(moves), witness=moves, stopped=stopped
    )
