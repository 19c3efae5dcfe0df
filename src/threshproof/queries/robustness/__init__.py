"""`robustness`: the fewest changes that alter a class."""

from __future__ import annotations

import math
from functools import partial
from typing import Literal, Unpack, overload

from threshproof.core.errors import InputError, no_such
from threshproof.model.model import Model
from threshproof.queries.batches import each_row
from threshproof.queries.choose import Choice, choose_kernel
from threshproof.queries.options import BatchOptions, check_engine, check_id
from threshproof.queries.robustness.nearest import fewest_flips, least_epsilon
from threshproof.queries.run import limited, run_one
from threshproof.queries.trust import names_its_solver
from threshproof.results.base import Results
from threshproof.results.robustness import Radius, Robustness, RobustnessProfile
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import ManyRows, OneRow, Rows


class _Options(BatchOptions, total=False):
    engine: Choice


@overload
def robustness(
    model: Model, rows: None = None, *, norm: Literal["flips"] = ..., **options: Unpack[_Options]
) -> RobustnessProfile: ...
@overload
def robustness(  # type: ignore[overload-overlap]
    model: Model, rows: OneRow, *, norm: Literal["flips"] = ..., **options: Unpack[_Options]
) -> Robustness: ...
@overload
def robustness(
    model: Model, rows: ManyRows, *, norm: Literal["flips"] = ..., **options: Unpack[_Options]
) -> Results[Robustness]: ...
@overload
def robustness(
    model: Model, rows: object, *, norm: Literal["flips"] = ..., **options: Unpack[_Options]
) -> Robustness | Results[Robustness]: ...
@overload
def robustness(  # type: ignore[overload-overlap]
    model: Model, rows: OneRow, *, norm: Literal["inf"], **options: Unpack[_Options]
) -> Radius: ...
@overload
def robustness(
    model: Model, rows: ManyRows, *, norm: Literal["inf"], **options: Unpack[_Options]
) -> Results[Radius]: ...
@overload
def robustness(
    model: Model, rows: object, *, norm: Literal["inf"], **options: Unpack[_Options]
) -> Radius | Results[Radius]: ...
@limited
@names_its_solver
def robustness(
    model: Model,
    rows: object = None,
    *,
    norm: Literal["flips", "inf"] = "flips",
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> RobustnessProfile | Robustness | Radius | Results[Robustness] | Results[Radius]:
    """The fewest feature changes that alter each row's class, with a change that does so.

    One row gives one answer, and a table gives Results. With no rows, the answer is the
    distribution of that number over all inputs, with its mean and maximum.

    - `norm`: "flips" counts changed features. "inf" bounds instead the least epsilon such that
      moving every number by at most epsilon can alter the class.
    - `engine`: the solver that answers. `time_limit`: seconds for the whole call.
    - `jobs`: the number of worker processes, or -1 for every core.
    - `id`: the column that names each answer's row. By default a DataFrame's index does.
    """
    check_engine(engine, takes_auto=True)
    check_id(id, rows)
    if norm != "flips":
        if norm not in ("inf", math.inf):
            raise no_such("norm", norm, ("flips", "inf"))
        if rows is None:
            raise InputError("the least epsilon is a question about rows, and there are none")
        Neighbourhood.of(model, 0, None)  # refuses a model that has no numbers
        return each_row(Rows(model, rows, id), partial(least_epsilon, engine), time_limit, jobs)
    if rows is None:
        from threshproof.queries.robustness.distribution import flip_distribution

        return run_one(partial(flip_distribution, model), time_limit)
    batch, one = Rows(model, rows, id), partial(fewest_flips, engine)
    if choose_kernel(batch, engine):
        from threshproof.queries.kernels import flips_in_bulk

        return each_row(batch, one, time_limit, jobs, flips_in_bulk)
    return each_row(batch, one, time_limit, jobs)
