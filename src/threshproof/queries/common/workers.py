"""Makes a worker process end with the process that it works for, however that one ends."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import psutil

_SECONDS_BETWEEN_LOOKS = 0.2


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
