"""A solver's long call, made on another thread so that this one can hear Ctrl-C, and do other work.

The solvers let go of Python's lock, so the two threads have a core each.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from threshproof.core.budget import Budget

_POLL_SECONDS = 0.02
_POLLS_ALONE = 25
"""A solver has half a second to itself, so that a quick answer is the same each time."""
_PATIENCE_ON_ONE_CORE = 4
"""There it has so many times as long, since other work halves its speed."""

T = TypeVar("T")
Work: TypeAlias = Callable[[Callable[[], bool]], None]
"""It is given a test of whether the solver has finished. It stops the solver by raising."""

_work: ContextVar[Work | None] = ContextVar("work", default=None)


@contextmanager
def meanwhile(work: Work | None) -> Iterator[None]:
    """Within this, a wait for a solver is spent on `work`."""
    token = _work.set(work)
    try:
        yield
    finally:
        _work.reset(token)


def watched(solve: Callable[[], T], stop: Callable[[], object], budget: Budget) -> T:
    """What `solve` returns. At a limit the solver is stopped, and its answer is dropped."""
    from concurrent.futures import ThreadPoolExecutor, wait

    with ThreadPoolExecutor(1) as worker:
        answer, polls = worker.submit(solve), 0
        alone = _POLLS_ALONE * (_PATIENCE_ON_ONE_CORE if _cores() == 1 else 1)
        try:
            while not wait([answer], _POLL_SECONDS).done:
                budget.check()
                if (polls := polls + 1) == alone and (work := _work.get()):
                    work(answer.done)
            return answer.result()
        finally:
            while not answer.done():  # a solver that has not yet started misses the request
                stop()
                wait([answer], _POLL_SECONDS)


def _cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
