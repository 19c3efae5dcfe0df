"""A race's runs. Each has a process of its own, which is held to limits of time and memory.

A run's log is kept in a file as it ends, so that the race can resume.
"""

import hashlib
import importlib.util
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import psutil

from threshproof.core.budget import Budget, Limit, Overdue, Stopped, interrupted, watcher
from threshproof.core.errors import InputError, no_such
from threshproof.display.page import Section, publish
from threshproof.display.tables import as_csv, as_text
from threshproof.formats.files import make_folder, write
from threshproof.queries.workers import fan_out
from threshproof.results.base import Status, Written

Kind: TypeAlias = Literal["counts", "verdicts", "reasons", "encodings"]

TIMING = "Each run had a process of its own. Imports and the reading of files are not timed."
_UNTIMED_SECONDS = 120
"""What a run may take before its clock starts, and again to hand in its answer."""

R = TypeVar("R")
Log = dict[str, Any]
"""How a run ended, its time and peak memory, its answer, and bounds as (seconds, lower, upper)."""


class Method(NamedTuple, Generic[R]):
    run: Callable[..., R]
    """What it takes depends on the kind of race; the last argument is a budget."""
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
    """What is asked of the model, in JSON, if it is about a row or a file."""
    kind: Kind = "counts"
    function: str = ""
    """The user's own method, packed. Its code may change unseen, so its runs are never resumed."""

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:20]


class Limits(NamedTuple):
    """Those of each run, and of the whole race."""

    seconds: float
    megabytes: int
    jobs: int
    budget: Budget

    def task(self, kind: Kind, model: str, method: str, versions: str, question: str = "") -> Task:
        return Task(model, method, 0, self.seconds, self.megabytes, versions, question, kind)


def run_task(task: Task) -> Log:
    """Start the task's process, and wait until it ends or reaches a limit."""
    command = [sys.executable, "-m", "threshproof.experiments.comparison.worker"]
    # The child appends, so that reading what it has told so far cannot move where it writes.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile("a+b") as told:
        given.write(json.dumps(task._asdict()).encode())
        given.seek(0)
        with subprocess.Popen(
            command, stdin=given, stdout=told, stderr=subprocess.DEVNULL, start_new_session=True
        ) as child:
            try:
                end, peak = _watch(child, told, task)
            finally:
                _kill(child)
        messages = _messages(told)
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
    answer = {key: value for m in timely for key, value in m.get("answer", {}).items()}
    costs = {"end": end, "seconds": seconds, "megabytes": round(peak / 2**20)}
    return costs | {"trace": trace, "answer": answer}


def _messages(told: Any) -> list[dict[str, Any]]:
    told.seek(0)
    return [json.loads(line) for line in told if line.endswith(b"\n")]


def _kill(child: "subprocess.Popen[bytes]") -> None:
    """End a run, and the programs that a user's method has started in its process group."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()


def _watch(child: "subprocess.Popen[bytes]", told: Any, task: Task) -> tuple[str, int]:
    """The clock starts at the child's first message, once its imports are done. It stops when
    the child says how the work ended."""
    peak, deadline, has_started = 0, time.monotonic() + _UNTIMED_SECONDS, False
    has_ended = False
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
            if has_ended or not any("end" in message for message in _messages(told)):
                return "time limit", peak
            deadline, has_ended = time.monotonic() + _UNTIMED_SECONDS, True
        time.sleep(0.01)
    return "failed", peak


def entrants(wanted: Sequence[object], known: Mapping[str, Method[Any]]) -> dict[str, str]:
    """The methods to run, by default all that are installed, with the versions that each uses."""
    for name in wanted:
        if callable(name):
            raise InputError('a function can be a method only with task="reasons"')
        if not isinstance(name, str) or name not in known:
            raise no_such("method", name, known)
        if not known[name].is_installed:
            raise InputError(
                f"the method {name} needs a package: pip install {known[name].package}"
            )
    common = f"Python {platform.python_version()}, threshproof {version('threshproof')}"
    return {
        name: f"{common}, {known[name].package} {version(known[name].package)}"
        for name in map(str, wanted or known)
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
                if not task.function:
                    write(files[task], json.dumps(run))
                watcher.get()(len(done), len(files))
                budget.check()
        except (Stopped, Overdue) as stop:
            stopped = stop.limit if len(done) < len(files) else None
        return Race(path, done, len(files), resumed, stopped)

    def costs(self, task: Task) -> dict[str, Any]:
        """The last columns of a run's record."""
        spent = {key: self.done[task][key] for key in ("end", "seconds", "megabytes")}
        limits = {"run seconds": task.seconds, "run megabytes": task.megabytes}
        return spent | limits | {"versions": task.versions}

    def reported(
        self, table: Written, title: str, section: Section, notes: Sequence[str] = ()
    ) -> Written:
        """The `tabled` result with its report, which also says which runs went wrong."""
        errors = [
            f"On {run['model']}, {run['method']} "
            + ("crashed." if run["end"] == "failed" else f"ended with an {run['end']}")
            for run in table.facts["results"]
            if run["end"].startswith(("error", "failed"))
        ]
        closing = [*errors, *notes, table.about]
        page = section._replace(paragraphs=[*section.paragraphs, *closing])
        return replace(
            table,
            files=[*table.files, *publish(self.path, title, TIMING, [page])],
            about="\n".join([*section.paragraphs, as_text(section.table), *closing]),
            parts=Status.BAD_INPUT if errors and table.facts["consistent"] else table.parts,
        )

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
