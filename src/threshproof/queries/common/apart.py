"""Work that cannot be interrupted, done in a process that can be ended."""

import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, wait
from typing import TypeVar

from joblib.externals.loky import ProcessPoolExecutor

from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.queries.common.workers import tied_to_this_process

T = TypeVar("T")


def apart(work: Callable[[Budget], T], budget: Budget) -> T:
    """What the work returns, or Stopped as soon as the budget is spent."""
    pool = ProcessPoolExecutor(1, **tied_to_this_process({}))
    try:
        future = pool.submit(_run, work, budget.remaining)
        while not wait([future], 0.02).done:
            budget.check()
        result: T = future.result()
    except BrokenExecutor:  # the system ended it, or it ran out of stack
        raise Stopped(Limit.MEMORY) from None
    finally:
        pool.shutdown(kill_workers=True)
    return result


def _run(work: Callable[[Budget], T], seconds: float) -> T:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    return work(Budget(seconds))
