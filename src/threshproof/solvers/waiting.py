"""A solver's long call, made on another thread so that this one can hear Ctrl-C and stop it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from threshproof.model.budget import Budget

_POLL_SECONDS = 0.02

T = TypeVar("T")


def watched(solve: Callable[[], T], stop: Callable[[], object], budget: Budget) -> T:
    """What `solve` returns. At a limit the solver is stopped, and its answer is dropped."""
    with ThreadPoolExecutor(1) as worker:
        answer = worker.submit(solve)
        try:
            while not wait([answer], _POLL_SECONDS).done:
                budget.check()
            return answer.result()
        finally:
            while not answer.done():  # a solver that has not yet started misses the request
                stop()
                wait([answer], _POLL_SECONDS)
