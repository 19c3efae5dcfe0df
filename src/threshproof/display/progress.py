"""Progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from threshproof.core.budget import watcher


@contextmanager
def progress() -> Iterator[None]:
    """Within this context, long work reports each named step at once, or a count now and then."""
    is_terminal = sys.stderr.isatty()
    erase, pause = ("\r\033[K", 0.2) if is_terminal else ("", 2.0)
    due, is_named = time.monotonic() + pause, False

    def show(done: int, total: int, step: str = "") -> None:
        nonlocal due, is_named
        is_named |= bool(step)  # counts inside a named step would only confuse
        if step or (not is_named and time.monotonic() >= due):
            due = time.monotonic() + pause
            ending = "" if is_terminal and not step else "\n"
            print(f"{erase}[{done:,}/{total:,}] {step}", end=ending, file=sys.stderr, flush=True)

    token = watcher.set(show)
    try:
        yield
    finally:
        watcher.reset(token)
        print(erase, end="", file=sys.stderr)
