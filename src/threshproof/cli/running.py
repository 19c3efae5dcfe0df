"""Runs one command: its clock, Ctrl-C, progress, output and exit status."""

import _thread
import json
import math
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from threshproof.cli import commands
from threshproof.cli.call import Call
from threshproof.cli.picture import picture_writer
from threshproof.cli.printing import complain, show
from threshproof.core.budget import Budget, Limit, Overdue, Stopped, interrupted
from threshproof.core.errors import InputError
from threshproof.display.progress import progress
from threshproof.results.base import Status

_GRACE_SECONDS = 0.5
_CLOSED_PIPE = 141  # what a shell reports for a command that a closed pipe ends


def run(options: Namespace) -> int:
    try:
        status = _answer(options)
        sys.stdout.flush()
    except InputError as error:
        return complain(f"error: {error}", Status.BAD_INPUT)
    except OSError as error:  # reading and writing files raise InputError, so this is the output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _CLOSED_PIPE
        return complain(f"error: cannot write the result: {error}", Status.BAD_INPUT)
    except KeyboardInterrupt:
        return complain("interrupted", Status.STOPPED)
    except Exception:
        return complain(
            f"{traceback.format_exc()}internal error; no answer is given", Status.INTERNAL_ERROR
        )
    return status


def _answer(options: Namespace) -> Status:
    call = Call(options, Budget(options.time_limit))
    deadline = time.monotonic() + (math.inf if options.time_limit is None else options.time_limit)
    try:
        with ExitStack() as stack:
            stack.enter_context(_watched(options.time_limit))
            stack.enter_context(progress())
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = _notice
            if getattr(options, "cluster", None):
                from threshproof.queries.workers import on_cluster

                stack.enter_context(on_cluster(options.cluster))
                options.jobs = -1 if options.jobs == 1 else options.jobs
            draw = picture_writer(call)
            result = getattr(commands, options.command)(call)
            notes = _certified(call, result)
    except (Stopped, Overdue, MemoryError) as stop:
        limit = getattr(stop, "limit", Limit.MEMORY)
        if options.json:
            verdict: dict[str, Any] = (
                {"verdict": "unknown"} if options.command in ("verify", "diff") else {"results": []}
            )
            print(json.dumps(verdict | {"complete": False, "stopped": limit}))
        return complain(str(stop) or f"stopped: {limit}", Status.STOPPED)
    status = show(options, result, notes, deadline + _GRACE_SECONDS / 2)
    if draw:
        _notice(draw(result))
    return status


def _notice(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"threshproof: {message}", file=sys.stderr)


def _certified(call: Call, result: commands.Answer) -> dict[str, Any]:
    """An answer stands even if a limit ends the work on its certificate."""
    try:
        return commands.write_certificate(call, result)
    except (Stopped, Overdue, MemoryError) as stop:
        why = f"stopped: {getattr(stop, 'limit', Limit.MEMORY)}"
        complain(f"no certificate: {why}", Status.STOPPED)
        return {"certificate": None, "uncertified": [{"result": 0, "why": why}]}


@contextmanager
def _watched(seconds: float | None) -> Iterator[None]:
    """Make Ctrl-C end the work as a time limit does.

    Work that notices neither soon, such as reading a huge file, is abandoned by raising Overdue.
    """
    timers: list[threading.Timer] = []

    def abandon_after(delay: float) -> None:
        timers.append(threading.Timer(min(delay, threading.TIMEOUT_MAX), _thread.interrupt_main))
        timers[-1].daemon = True
        timers[-1].start()

    def on_signal(*_: Any) -> None:
        if interrupted.is_set() or time.monotonic() >= end:
            raise Overdue(Limit.INTERRUPT if interrupted.is_set() else Limit.TIME)
        interrupted.set()
        abandon_after(_GRACE_SECONDS)

    end = time.monotonic() + (float("inf") if seconds is None else seconds)
    previous = signal.signal(signal.SIGINT, on_signal)
    if seconds is not None:
        abandon_after(seconds + _GRACE_SECONDS)
    try:
        yield
    finally:
        for timer in timers:
            timer.cancel()
        signal.signal(signal.SIGINT, previous)
        interrupted.clear()
