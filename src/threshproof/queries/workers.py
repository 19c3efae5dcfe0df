"""Work in other processes, which end with the one that they work for, however that one ends."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import psutil
from joblib import Parallel, delayed, effective_n_jobs, parallel_config, wrap_non_picklable_objects
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import get_active_backend

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.queries.options import check_jobs

T = TypeVar("T")
U = TypeVar("U")

_SECONDS_BETWEEN_LOOKS = 0.2
_TASKS_PER_ROUND = 2


def tied_to_this_process(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for a pool of processes. An initializer in the user's `options` still runs."""
    own = options.get("initializer"), *options.get("initargs", ())
    return {"initializer": _start, "initargs": (os.getpid(), *own)}


def _start(parent: int, initializer: Callable[..., object] | None, *arguments: Any) -> None:
    end_with(parent)
    if initializer:
        initializer(*arguments)


def end_with(parent: int) -> None:
    """Call this first in a worker. A parent that is killed has no chance to end its workers."""
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _watch(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)


def fan_out(work: Callable[[T], U], items: Iterable[T], jobs: int) -> Iterator[U]:
    """`work` on each item, in order: here, or on `jobs` workers of joblib's active back end."""
    check_jobs(jobs)
    if jobs == 1:
        return map(work, items)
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
    task = delayed(wrap_non_picklable_objects(work, keep_wrapper=False))
    size = effective_n_jobs(parallel.n_jobs) * _TASKS_PER_ROUND
    with parallel:
        while some := list(islice(items, size)):
            yield from parallel(map(task, some))


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send the work of `fan_out` to a Dask cluster."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client, parallel_config(backend="dask"):
        yield


def in_a_process(work: Callable[[Budget], T], budget: Budget) -> T:
    """What work that cannot be interrupted returns, or Stopped as soon as the budget is spent."""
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
