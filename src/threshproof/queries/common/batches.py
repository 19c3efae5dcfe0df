"""One question asked of many rows: bad rows, time shares, progress and parallel work."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from threshproof.model.budget import (
    Budget,
    Limit,
    Overdue,
    Stopped,
    interrupted,
    row_budgets,
    watcher,
)
from threshproof.model.errors import InputError
from threshproof.model.rows import Row, Rows
from threshproof.results.base import BadRow, OnDemand, Result, Results, Unanswered

T = TypeVar("T")
U = TypeVar("U")

_CHUNKS_PER_JOB = 8
_MOST_IN_A_CHUNK = 200
_PRINT_SECONDS = 4e-5
"""The time that is set aside for printing each answer, and again for each 40 features."""


def fan_out(work: Callable[[T], U], items: Iterable[T], jobs: int) -> Iterator[U]:
    """`work` on each item, in order: here, or on `jobs` workers of joblib's active back end."""
    if jobs == 0:
        raise InputError("jobs must be 1 or more, or -1 for every core")
    if jobs == 1:
        return map(work, items)
    from joblib import Parallel, delayed

    results: Iterable[U] = Parallel(jobs, return_as="generator")(map(delayed(work), items))
    return iter(results)


def each_row(
    rows: Rows, answer: Callable[[Row, Budget], Result], time_limit: float | None, jobs: int
) -> Any:
    """The answer for a single row, or the Results of a batch."""
    if rows.single:
        budget = Budget(time_limit)
        return answer(rows[0], budget)
    allowed = Budget(time_limit, default=math.inf).remaining
    printing = len(rows) * (_PRINT_SECONDS + len(rows.model.features) * _PRINT_SECONDS / 40)
    deadline = time.time() + max(allowed - printing, allowed * 0.7)

    work = partial(_answers, answer, None if time_limit is None else deadline)
    answers: Iterable[Result] = work(rows, range(len(rows)), 1)
    if jobs != 1:
        from joblib import effective_n_jobs

        workers = effective_n_jobs(jobs or 1)
        size = min(len(rows) // (workers * _CHUNKS_PER_JOB) + 1, _MOST_IN_A_CHUNK)
        chunks = [range(len(rows))[start : start + size] for start in range(0, len(rows), size)]
        tasks = ((rows.part(c), c, min(1, workers * size / (len(rows) - c.start))) for c in chunks)
        answers = chain.from_iterable(fan_out(lambda task: list(work(*task)), tasks, jobs))
    results: list[Result] = []
    limit = Limit.TIME
    try:
        for result in answers:
            results.append(result)
            watcher.get()(len(results), len(rows))
            if isinstance(result, Unanswered) and (interrupted.is_set() or time.time() >= deadline):
                limit = result.stopped or limit
                break
    except KeyboardInterrupt as stop:
        if not isinstance(stop, Overdue) and not interrupted.is_set():
            raise
        limit = getattr(stop, "limit", Limit.INTERRUPT)  # a worker hears a terminal's Ctrl-C too

    def item(number: int) -> Result:
        return results[number] if number < len(results) else Unanswered(row=number, stopped=limit)

    return Results(OnDemand(item, len(rows)), is_by_row=True)


def _answers(
    answer: Callable[[Row, Budget], Result],
    deadline: float | None,
    rows: Rows,
    numbers: range,
    share: float,
) -> Iterator[Result]:
    """Some rows' answers, within a share of the time that is left by the wall clock."""
    seconds = None if deadline is None else max(0.0, deadline - time.time()) * share
    for number, budget in zip(numbers, row_budgets(seconds, len(numbers)), strict=True):
        try:
            budget.check()
            yield answer(rows[number], budget)
        except InputError as error:
            yield BadRow(row=number, error=str(error))
        except Stopped as stop:
            yield Unanswered(row=number, stopped=stop.limit)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send the work of `fan_out` to a Dask cluster."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'dask[distributed]'") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client, parallel_config(backend="dask"):
        yield
