"""One question asked of many rows: bad rows, time shares, progress and parallel work."""

import math
import time
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypedDict, TypeVar

from threshproof.circuit.oracle import Engine
from threshproof.model.budget import (
    Budget,
    Limit,
    Overdue,
    Stopped,
    cut_off_after,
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
_TASKS_PER_ROUND = 2
_PRINT_SECONDS = 4e-5
"""The time that is set aside for printing each answer, and again for each 40 features."""


class RowOptions(TypedDict, total=False):
    """The keywords of every question about rows."""

    engine: Engine
    time_limit: float | None
    jobs: int
    id: str | None


def fan_out(work: Callable[[T], U], items: Iterable[T], jobs: int) -> Iterator[U]:
    """`work` on each item, in order: here, or on `jobs` workers of joblib's active back end."""
    if jobs == 0:
        raise InputError("jobs must be 1 or more, or -1 for every core")
    if jobs == 1:
        return map(work, items)
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    from threshproof.queries.common.workers import tied_to_this_process

    back_end, _ = get_active_backend()
    tied = tied_to_this_process(getattr(back_end, "backend_kwargs", {}))
    if not back_end.supports_return_generator:
        return _in_rounds(work, iter(items), Parallel(jobs, **tied))
    # A time limit drops the tasks that are left, as it should.
    warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning, "joblib")
    results: Iterable[U] = Parallel(jobs, return_as="generator", **tied)(map(delayed(work), items))
    return iter(results)


def _in_rounds(work: Callable[[T], U], items: Iterator[T], parallel: Any) -> Iterator[U]:
    """A few items at a time, for a back end such as multiprocessing that returns only whole lists.

    The caller can then still stop early. That back end cannot pickle a closure by itself either.
    """
    from joblib import delayed, effective_n_jobs, wrap_non_picklable_objects

    task = delayed(wrap_non_picklable_objects(work, keep_wrapper=False))
    size = effective_n_jobs(parallel.n_jobs) * _TASKS_PER_ROUND
    with parallel:
        while some := list(islice(items, size)):
            yield from parallel(map(task, some))


class Part(NamedTuple):
    """Some rows in a run that were answered together, but for those at the places `left`."""

    size: int
    left: Sequence[int]
    answer: Callable[[int], Result]


InBulk = Callable[[Rows, Budget], Iterable[Part]]


def suits_gains(rows: Rows) -> bool:
    """Whether to rank the rows' gains on arrays, which a few rows of two classes can do without.

    With more classes a search may find another answer that is as good, so even one row comes here.
    """
    model = rows.model
    is_additive = model.is_additive and bool(model.features) and not model.rules
    return is_additive and (rows.is_large or len(model.classes) > 2 or rows.bits is not None)


def each_row(
    rows: Rows,
    answer: Callable[[Row, Budget], Result],
    time_limit: float | None,
    jobs: int,
    in_bulk: InBulk | None = None,
) -> Any:
    """The answer for a single row, or the Results of a batch.

    `in_bulk` goes first, and `answer` is asked about the rows that it leaves. Each answer gets
    its row's id here, so neither needs to know of it.
    """
    ids = rows.ids

    def named(found: Any, number: int) -> Any:
        if ids is None:
            return found
        is_list = isinstance(found, list)
        return [named(each, number) for each in found] if is_list else found.with_id(ids[number])

    if rows.single:
        budget = Budget(time_limit)
        for part in in_bulk(rows, budget) if in_bulk else ():
            if not part.left:
                return named(part.answer(0), 0)
        return named(answer(rows[0], budget), 0)
    whole, limit = Budget(time_limit, default=math.inf), Limit.TIME
    parts: list[Part] = []
    starts, left, results = [0], list[int](), dict[int, Result]()
    try:
        for part in in_bulk(rows, whole) if in_bulk else ():
            left += [starts[-1] + place for place in part.left]
            parts.append(part)
            starts.append(starts[-1] + part.size)
            watcher.get()(starts[-1] - len(left), len(rows))
            if starts[-1] < len(rows):
                whole.check()
        left += range(starts[-1], len(rows))
        seconds = None if time_limit is None else whole.remaining
        for number, result in zip(left, _spread(rows, left, answer, seconds, jobs), strict=True):
            results[number] = result
            watcher.get()(len(rows) - len(left) + len(results), len(rows))
    except Stopped as stop:
        limit = stop.limit
    except KeyboardInterrupt as stop:
        if not isinstance(stop, Overdue) and not interrupted.is_set():
            raise
        limit = getattr(stop, "limit", Limit.INTERRUPT)  # a worker hears a terminal's Ctrl-C too
    unsettled = set(left)

    def item(number: int) -> Result:
        if number in results:
            return results[number]
        if number in unsettled or number >= starts[-1]:
            return Unanswered(row=number, stopped=limit)
        place = bisect_right(starts, number) - 1
        return parts[place].answer(number - starts[place])

    return Results(OnDemand(lambda n: named(item(n), n), len(rows)), is_by_row=True, ids=ids)


def _spread(
    rows: Rows,
    numbers: Sequence[int],
    answer: Callable[[Row, Budget], Result],
    seconds: float | None,
    jobs: int,
) -> Iterator[Result]:
    """Some rows' answers, from `jobs` workers. Stopped is raised once the time is up."""
    allowed = math.inf if seconds is None else seconds
    printing = len(rows) * (_PRINT_SECONDS + len(rows.model.features) * _PRINT_SECONDS / 40)
    deadline = time.time() + max(allowed - printing, allowed * 0.7)
    work = partial(_answers, answer, None if seconds is None else deadline)
    answers: Iterable[Result] = work(rows, numbers, 1)
    if jobs != 1:
        from joblib import effective_n_jobs

        workers, total = effective_n_jobs(jobs or 1), len(numbers)
        size = min(total // (workers * _CHUNKS_PER_JOB) + 1, _MOST_IN_A_CHUNK)
        chunks = ((numbers[first : first + size], total - first) for first in range(0, total, size))
        tasks = ((rows.part(c), c, min(1, workers * size / rest)) for c, rest in chunks)

        def on_a_worker(task: tuple[Rows, Sequence[int], float]) -> list[Result]:
            with cut_off_after(deadline - time.time()):  # a worker prepares the model anew
                return list(work(*task))

        answers = chain.from_iterable(fan_out(on_a_worker, tasks, jobs))
    for result in answers:
        yield result
        if isinstance(result, Unanswered) and (interrupted.is_set() or time.time() >= deadline):
            raise Stopped(result.stopped or Limit.TIME)


def _answers(
    answer: Callable[[Row, Budget], Result],
    deadline: float | None,
    rows: Rows,
    numbers: Sequence[int],
    share: float,
) -> Iterator[Result]:
    """Some rows' answers, within a share of the time that is left by the wall clock."""
    seconds = None if deadline is None else max(0.0, deadline - time.time()) * share
    for number, budget in zip(numbers, row_budgets(seconds, len(numbers)), strict=True):
        row = None
        try:
            budget.check()
            row = rows[number]
            yield answer(row, budget)
        except InputError as error:  # one from reading the row has its place already
            yield BadRow(row=number, error=f"{rows.place(number)}: {error}" if row else str(error))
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
