"""A race's runs. Each has a process of its own, which is held to limits of time and memory.

A run's log is kept in a file as it ends, so that the race can resume.
"""

import hashlib
import importlib.util
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import psutil

from threshproof.core.budget import Budget, Limit, Overdue, Stopped, interrupted, watcher
from threshproof.core.errors import InputError, no_such
from threshproof.display.tables import as_csv
from threshproof.formats.files import make_folder, write
from threshproof.queries.workers import fan_out
from threshproof.results.base import Status, Written

_START_SECONDS = 120

R = TypeVar("R")
Log = dict[str, Any]
"""How a run ended, its time and peak memory, and its bounds as (seconds, lower, upper)."""


class Method(NamedTuple, Generic[R]):
    run: Callable[..., R]
    """A counter takes a neuron, a gap and a budget. A verifier takes a claim and a budget."""
    module: str = "numpy"
    """What it needs. This is imported before the clock starts."""
    package: str = "numpy"
    is_certain: bool = True

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None


class Task(NamedTuple):
    model: str
    method: str
    gap: float
    seconds: float
    megabytes: int
    versions: str
    question: str = ""
    """For a verifier. Without one, the task is to count."""

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:20]


def run_task(task: Task) -> Log:
    """Start the task's process, and wait until it ends or reaches a limit."""
    command = [sys.executable, "-m", "threshproof.experiments.comparison.worker"]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as told:
        given.write(json.dumps(task._asdict()).encode())
        given.seek(0)
        with subprocess.Popen(
            command, stdin=given, stdout=told, stderr=subprocess.DEVNULL, start_new_session=True
        ) as child:
            try:
                end, peak = _watch(child, told, task)
            finally:
                child.kill()
        told.seek(0)
        messages = [json.loads(line) for line in told if line.endswith(b"\n")]
    timely = [message for message in messages if message["seconds"] <= task.seconds]
    end = (
        timely[-1]["end"]
        if timely and "end" in timely[-1]
        else "time limit"
        if timely != messages
        else end
    )
    seconds = task.seconds if end == "time limit" or not timely else timely[-1]["seconds"]
    trace = [[m["seconds"], m["lower"], m["upper"]] for m in timely if "lower" in m]
    return {"end": end, "seconds": seconds, "megabytes": round(peak / 2**20), "trace": trace}


def _watch(child: "subprocess.Popen[bytes]", told: Any, task: Task) -> tuple[str, int]:
    """The clock starts at the child's first message, once its imports are done."""
    peak, deadline, has_started = 0, time.monotonic() + _START_SECONDS, False
    while child.poll() is None:
        if interrupted.is_set():
            raise Stopped(Limit.INTERRUPT)
        if not has_started and os.fstat(told.fileno()).st_size:
            deadline, has_started = time.monotonic() + task.seconds + 0.05, True
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(child.pid).memory_info().rss)
        if peak > task.megabytes * 2**20:
            return "memory limit", peak
        if time.monotonic() > deadline:
            return "time limit", peak
        time.sleep(0.01)
    return "failed", peak


def entrants(wanted: Sequence[str], known: Mapping[str, Method[Any]]) -> dict[str, str]:
    """The methods to run, by default all that are installed, with the versions that each uses."""
    for name in wanted:
        if name not in known:
            raise no_such("method", name, known)
        if not known[name].is_installed:
            raise InputError(
                f"the method {name} needs a package: pip install {known[name].package}"
            )
    common = f"Python {platform.python_version()}, threshproof {version('threshproof')}"
    return {
        name: f"{common}, {known[name].package} {version(known[name].package)}"
        for name in wanted or known
        if known[name].is_installed
    }


class Race(NamedTuple):
    path: Path
    done: dict[Task, Log]
    total: int
    resumed: int
    stopped: Limit | None

    @staticmethod
    def run(path: Path, tasks: Iterable[Task], jobs: int, budget: Budget) -> "Race":
        store = make_folder(path / "runs")
        files = {task: store / f"{task.key}.json" for task in tasks}
        done = {task: run for task, file in files.items() if (run := _stored(file))}
        waiting = [task for task in files if task not in done]
        stopped, resumed = None, len(done)
        try:
            for task, run in zip(waiting, fan_out(run_task, waiting, jobs), strict=True):
                done[task] = run
                write(files[task], json.dumps(run))
                watcher.get()(len(done), len(files))
                budget.check()
        except (Stopped, Overdue) as stop:
            stopped = stop.limit if len(done) < len(files) else None
        return Race(path, done, len(files), resumed, stopped)

    def tabled(self, records: list[dict[str, Any]], clashes: Sequence[str]) -> Written:
        """Write the table of runs, and say on which subjects the answers contradict each other."""
        write(table := self.path / "results.csv", as_csv(records))
        about = "All certain answers are consistent."
        if clashes:
            about = f"INCONSISTENT answers on: {', '.join(clashes)}."
        if self.stopped:
            progress = f"{len(self.done)} of {self.total} runs are done"
            about = f"{progress}; the same command resumes. {about}"
        return Written(
            files=[str(table)],
            about=about,
            facts={"consistent": not clashes, "resumed": self.resumed, "results": records},
            parts=Status.REFUTED if clashes else Status.ANSWERED,
            stopped=self.stopped,
        )


def _stored(file: Path) -> Log | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        run: Log = json.loads(file.read_bytes())
        return None if run["end"] == "failed" else run
    return None
