"""The one scheduler: tasks share a time limit, here or on workers, and report their progress."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from itertools import chain
from typing import Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar, cast

from threshproof.core.budget import Budget, Limit, Overdue, Stopped, cut_off_after, interrupted
from threshproof.queries.options import check_jobs
from threshproof.results.base import Unanswered

P = ParamSpec("P")
R = TypeVar("R")

Task: TypeAlias = Callable[[Budget], R]

_CHUNKS_PER_JOB = 8
_MOST_IN_A_CHUNK = 200
_LEAST_SECONDS = 0.05
"""A task's share is never less, since less would be of no use."""


class Timing(NamedTuple):
    """`seconds` is for all the tasks together. With no such limit, `each` is for one of them.

    If the time `is_shared`, a task gets an even share of what is left. Otherwise it may use it all.
    """

    seconds: float | None
    each: float = math.inf
    is_shared: bool = True


class Outcomes(NamedTuple, Generic[R]):
    """What the first tasks returned, or the limits that stopped them; and what ended the run."""

    done: list[R | Limit]
    limit: Limit


def run(
    tasks: Sequence[Task[R]],
    timing: Timing,
    jobs: int,
    on_done: Callable[[list[R | Limit]], object] = lambda done: None,
) -> Outcomes[R]:
    """Do the tasks in order, until they or the time run out or the user interrupts.

    A slice of `tasks` is what a worker is sent. `on_done` is told of the outcomes after each.
    """
    check_jobs(jobs)
    deadline = time.time() + Budget(timing.seconds, math.inf).remaining
    done: list[R | Limit] = []
    with _ending() as ending:
        for outcome in _spread(tasks, timing, deadline, jobs):
            done.append(outcome)
            on_done(done)
            if isinstance(outcome, Limit) and (interrupted.is_set() or time.time() >= deadline):
                raise Stopped(outcome)
    return Outcomes(done, ending[0])


def run_all(tasks: Sequence[Task[R]], time_limit: float | None) -> list[R]:
    """As `run`, here, for a few tasks that each give a partial answer however late it is."""
    whole = Budget(time_limit)
    with cut_off_after(time_limit):
        turns = _with_budgets(tasks, Timing(whole.remaining), whole)
        return [task(budget) for task, budget in turns]


def run_one(task: Task[R], time_limit: float | None) -> R:
    [answer] = run_all([task], time_limit)
    return answer


@contextmanager
def _ending() -> Iterator[list[Limit]]:
    """Catches whatever ends a run early, and gives the limit that it stands for."""
    ending = [Limit.TIME]
    try:
        yield ending
    except (Stopped, Overdue) as stop:
        ending[0] = stop.limit
    except KeyboardInterrupt:
        if not interrupted.is_set():
            raise
        ending[0] = Limit.INTERRUPT  # a worker hears a terminal's Ctrl-C too


def _spread(
    tasks: Sequence[Task[R]], timing: Timing, deadline: float, jobs: int
) -> Iterable[R | Limit]:
    if jobs == 1:
        return _in_turn(tasks, timing, deadline, 1)
    from joblib import effective_n_jobs

    from threshproof.queries.workers import fan_out

    workers, total = effective_n_jobs(jobs), len(tasks)
    size = min(
        total // (workers * _CHUNKS_PER_JOB) + 1, _MOST_IN_A_CHUNK if timing.is_shared else 1
    )
    chunks = (
        (tasks[first : first + size], min(1, workers * size / (total - first)))
        for first in range(0, total, size)
    )
    return chain.from_iterable(fan_out(partial(_on_a_worker, timing, deadline), chunks, jobs))


def _on_a_worker(
    timing: Timing, deadline: float, chunk: tuple[Sequence[Task[R]], float]
) -> list[R | Limit]:
    with cut_off_after(deadline - time.time()):  # a worker may have to compile the model
        return list(_in_turn(chunk[0], timing, deadline, chunk[1]))


def _in_turn(
    tasks: Sequence[Task[R]], timing: Timing, deadline: float, share: float
) -> Iterator[R | Limit]:
    """Some tasks' outcomes, within a share of the time that is left by the wall clock."""
    seconds = max(0.0, deadline - time.time()) * (share if timing.is_shared else 1)
    for task, budget in _with_budgets(tasks, timing, Budget(seconds)):
        try:
            budget.check()
            yield task(budget)
        except Stopped as stop:
            yield stop.limit


def _with_budgets(
    tasks: Sequence[Task[R]], timing: Timing, whole: Budget
) -> Iterator[tuple[Task[R], Budget]]:
    """Each task with its part of the `whole`, which is reckoned when its turn comes."""
    for done, task in enumerate(tasks):
        if timing.seconds is None:
            yield task, Budget(timing.each)
        else:
            parts = len(tasks) - done if timing.is_shared else 1
            yield task, whole.within(max(whole.remaining / parts, _LEAST_SECONDS))


def limited(question: Callable[P, R]) -> Callable[P, R]:
    """Makes a question's `time_limit` cover all of its work, the compiling of a large model too.

    A question that the limit stops before anything is known gives an Unanswered result.
    """

    @wraps(question)
    def ask(*arguments: P.args, **options: P.kwargs) -> R:
        with cut_off_after(cast(float | None, options.get("time_limit"))) as is_outermost:
            try:
                return question(*arguments, **options)
            except Stopped as stop:
                if not is_outermost:
                    raise
                return cast(R, Unanswered(stopped=stop.limit))

    return ask
