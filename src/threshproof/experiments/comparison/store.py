"""A race's runs, each kept in a file as it ends so that the race can resume."""

import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from threshproof.display.tables import as_csv
from threshproof.experiments.comparison import runs
from threshproof.experiments.comparison.methods import Method
from threshproof.formats.files import make_folder, write
from threshproof.model.budget import Budget, Limit, Overdue, Stopped, watcher
from threshproof.model.errors import InputError, no_such
from threshproof.queries.common.batches import fan_out
from threshproof.results.base import Status, Written

Run = dict[str, Any]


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
    done: dict[runs.Task, Run]
    total: int
    resumed: int
    stopped: Limit | None

    @staticmethod
    def run(path: Path, tasks: Iterable[runs.Task], jobs: int, budget: Budget) -> "Race":
        store = make_folder(path / "runs")
        files = {task: store / f"{task.key}.json" for task in tasks}
        done = {task: run for task, file in files.items() if (run := _stored(file))}
        waiting = [task for task in files if task not in done]
        stopped, resumed = None, len(done)
        try:
            for task, run in zip(waiting, fan_out(runs.run, waiting, jobs), strict=True):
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


def _stored(file: Path) -> Run | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        run: Run = json.loads(file.read_bytes())
        return None if run["end"] == "failed" else run
    return None
