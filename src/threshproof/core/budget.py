"""Limits on time and memory. Every loop that can run long calls `Budget.check`."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice
from typing import Protocol, TypeVar

from threshproof.core.errors import InputError, ThreshproofError

DEFAULT_SECONDS = 30.0
"""The time limit of a question when the user gives none."""
DEFAULT_ROW_SECONDS = 10.0
"""The same for each row of a batch, which then has no limit as a whole."""
MAX_MEMORY_GROWTH = 2 * 2**30

_GRACE_SECONDS = 0.2
_STRIDE = 20_000

T = TypeVar("T")

interrupted = threading.Event()
"""Set by the command line on Ctrl-C, so that the work ends as it would at a time limit."""


class Limit(StrEnum):
    """Why an answer is partial."""

    TIME = "time limit"
    MEMORY = "memory limit"
    SIZE = "size limit"
    INTERRUPT = "interrupted"
    ROUNDING = "rounding"
    METHOD = "method limit"
    SOLVER = "solver failure"


class Stopped(ThreshproofError):
    """A limit was reached. Queries catch this and return what is sound so far, if anything is."""

    def __init__(self, limit: Limit, message: str = "") -> None:
        super().__init__(limit, message)
        self.limit = limit

    def __str__(self) -> str:
        return self.args[1] or f"stopped: {self.limit}"


class Overdue(KeyboardInterrupt):
    """Raised by the command line, at any point, in work that has not stopped by itself."""

    def __init__(self, limit: Limit) -> None:
        super().__init__(f"stopped: {limit}")
        self.limit = limit


class Watcher(Protocol):
    def __call__(self, done: int, total: int, step: str = "") -> None:
        """Hear how many items of how many are done, and what the next step is if it has a name."""


def _ignore(done: int, total: int, step: str = "") -> None:
    pass


watcher: ContextVar[Watcher] = ContextVar("watcher", default=_ignore)


@dataclass
class _CutOff:
    deadline: float
    work: int = 0


_cut_off: ContextVar[_CutOff | None] = ContextVar("cut_off", default=None)


@contextmanager
def cut_off_after(seconds: float | None) -> Iterator[bool]:
    """Within this, work that has no Budget stops soon after the limit that the user gave.

    One question may ask others, and only the outermost limit counts. Yields whether this is it.
    """
    outer = _cut_off.get()
    deadline = math.inf if seconds is None else time.monotonic() + seconds + _GRACE_SECONDS
    token = _cut_off.set(outer or _CutOff(deadline))
    try:
        yield outer is None
    finally:
        _cut_off.reset(token)


def tick(work: int) -> None:
    """Count so many weights as handled. A small model never has enough to be cut off."""
    if cut_off := _cut_off.get():
        cut_off.work += work
        if cut_off.work >= _STRIDE:
            cut_off.work = 0
            if time.monotonic() >= cut_off.deadline:
                raise Stopped(Limit.TIME)


def paced(items: Collection[T], work: int = 1) -> Iterable[T]:
    """The items, with a `tick` for each. One takes about as long as `work` weights."""
    if len(items) * work <= _STRIDE:
        tick(len(items) * work)
        return items
    stream, length = iter(items), max(1, _STRIDE // work)

    def stride(_: int) -> Iterator[T]:
        tick(_STRIDE)
        return islice(stream, length)

    return chain.from_iterable(map(stride, range(0, len(items), length)))


class Budget:
    """A deadline, with a watch on memory and on Ctrl-C. It ends early once `until` holds."""

    def __init__(
        self,
        seconds: float | None = None,
        default: float = DEFAULT_SECONDS,
        *,
        watch_memory: bool = True,
        until: Callable[[], bool] | None = None,
    ) -> None:
        if seconds is not None and not seconds >= 0:
            raise InputError(f"the time limit must be 0 or more seconds, not {seconds}")
        now = time.monotonic()
        self._deadline = now + (default if seconds is None else seconds)
        self._next_look = now + 0.1 if watch_memory else math.inf
        self._memory: int | None = None
        self._until = until

    @property
    def remaining(self) -> float:
        """The seconds that are left, possibly infinite."""
        return max(0.0, self._deadline - time.monotonic())

    @property
    def spent(self) -> Limit | None:
        """The limit that has been reached, if any."""
        try:
            self.check()
        except Stopped as stop:
            return stop.limit
        return None

    def within(self, seconds: float) -> "Budget":
        """A budget for one step, which ends after `seconds` or with this one."""
        return Budget(min(seconds, self.remaining), until=self._until)

    def share(self, parts: float) -> "Budget":
        """A budget for one of `parts` steps that are still to come."""
        return Budget(self.remaining / parts, until=self._until)

    def check(self) -> None:
        """Raise Stopped if a limit is reached. Cheap enough to call every few microseconds."""
        now = time.monotonic()
        if interrupted.is_set():
            raise Stopped(Limit.INTERRUPT)
        if now >= self._deadline or (self._until and self._until()):
            raise Stopped(Limit.TIME)
        if now >= self._next_look:
            import psutil

            self._next_look = now + 0.05
            used = psutil.Process().memory_info().rss
            self._memory = self._memory or used
            if used - self._memory > MAX_MEMORY_GROWTH:
                raise Stopped(Limit.MEMORY)
