"""Runs every method on every neuron, checks that the answers fit together, and writes them up."""

import json
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threshproof.display import pictures
from threshproof.display.page import Picture, Section
from threshproof.display.pictures import Panel
from threshproof.display.tables import as_csv, as_text
from threshproof.experiments.comparison import runs, subjects
from threshproof.experiments.comparison.methods import METHODS
from threshproof.experiments.comparison.subjects import Subject
from threshproof.experiments.folder import publish
from threshproof.formats.document import write_json
from threshproof.formats.files import PathLike, make_folder, write
from threshproof.model.budget import Budget, Overdue, Stopped, watcher
from threshproof.model.errors import InputError, no_such
from threshproof.model.model import Model
from threshproof.model.numbers import float_above, float_below
from threshproof.queries.common.batches import fan_out
from threshproof.results.base import Status, Written

Run = dict[str, Any]


def compare(
    path: PathLike,
    models: Mapping[str, Model] | None = None,
    *,
    digits: Sequence[int] | None = None,
    families: Sequence[str] = (),
    sizes: Sequence[int] = (16, 32),
    seed: int = 0,
    methods: Sequence[str] = (),
    gap: float = 1e-6,
    run_seconds: float = 2,
    run_megabytes: int = 2000,
    jobs: int = 1,
    time_limit: float | None = None,
) -> Written:
    """Race the methods to a probability `gap`. Finished runs are kept, so a second call resumes."""
    budget = Budget(time_limit, float("inf"))
    if not (0 <= gap <= 1 and 0 < run_seconds < 1e6 and run_megabytes > 0):
        raise InputError("the gap must be from 0 to 1, and a run's limits must be positive")
    for name in methods:
        if name not in METHODS:
            raise no_such("method", name, METHODS)
        if not METHODS[name].is_installed:
            raise InputError(
                f"the method {name} needs a package: pip install {METHODS[name].package}"
            )
    chosen = [subjects.from_file(*item) for item in (models or {}).items()]
    chosen += subjects.from_digits(digits) if digits else []
    families = families or (() if chosen else subjects.FAMILIES)
    chosen += [
        subjects.from_family(family, size, seed)
        for family in families
        for size in sorted(set(sizes))
    ]
    names = list(dict.fromkeys(methods)) or [
        name for name, method in METHODS.items() if method.is_installed
    ]
    tasks = {
        (subject, name): runs.Task(text, name, gap, run_seconds, run_megabytes, _versions(name))
        for subject, text in enumerate(write_json(each.neuron) for each in chosen)
        for name in names
    }
    store = make_folder(Path(path) / "runs")
    done = {task.key: run for task in tasks.values() if (run := _stored(store, task))}
    waiting = [task for task in dict.fromkeys(tasks.values()) if task.key not in done]
    stopped, resumed = None, len(done)
    try:
        for task, run in zip(waiting, fan_out(runs.run, waiting, jobs), strict=True):
            done[task.key] = run
            write(store / f"{task.key}.json", json.dumps(run))
            watcher.get()(len(done), resumed + len(waiting))
            budget.check()
    except (Stopped, Overdue) as stop:
        stopped = stop.limit if len(done) < resumed + len(waiting) else None
    finished = [
        (chosen[s], task, done[task.key]) for (s, _), task in tasks.items() if task.key in done
    ]
    records = [_record(*item) for item in finished]
    write(table := Path(path) / "results.csv", as_csv(records))
    clashes = _inconsistent(finished)
    verdict = (
        f"INCONSISTENT answers on: {', '.join(clashes)}."
        if clashes
        else "All certain answers are consistent."
    )
    facts = {"consistent": not clashes, "resumed": resumed, "results": records}
    status = Status.REFUTED if clashes else Status.ANSWERED
    if stopped:
        about = f"{len(records)} of {len(tasks)} runs are done; the same command resumes. {verdict}"
        return Written(files=[str(table)], about=about, facts=facts, parts=status, stopped=stopped)
    summary = [
        {"method": name} | {s.name: _cell(r, s, t) for s, t, r in finished if t.method == name}
        for name in names
    ]
    quality = [subjects.quality(subject, seed) for subject in chosen]
    timing = (
        f"Time to a probability gap of {gap:g}, or the gap that was left after {run_seconds:g} s."
    )
    failing = "How often a set of features, of the size of our reason, fails to force the class."
    sections = [
        Section("Counting", [timing, verdict], _pictures(finished, gap), summary),
        Section("Explanations", [failing], table=quality),
    ]
    files = publish(
        Path(path),
        "Comparison of methods",
        "Each run had a process of its own; imports are not timed.",
        sections,
    )
    about = "\n".join([timing, as_text(summary), verdict, "", failing, as_text(quality)])
    return Written(
        files=[str(table), *files], about=about, facts=facts | {"quality": quality}, parts=status
    )


def _versions(method: str) -> str:
    packages = ("threshproof", METHODS[method].package)
    return ", ".join(
        [f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in packages)]
    )


def _stored(store: Path, task: runs.Task) -> Run | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        run: Run = json.loads((store / f"{task.key}.json").read_bytes())
        return None if run["end"] == "failed" else run
    return None


def _shares(subject: Subject, run: Run) -> list[tuple[float, Fraction, Fraction]]:
    total = 2 ** len(subject.neuron.features)
    return [
        (t, Fraction(int(a, 16), total), Fraction(int(b, 16), total)) for t, a, b in run["trace"]
    ]


def _last(subject: Subject, run: Run) -> tuple[Fraction, Fraction]:
    return ([(0.0, Fraction(0), Fraction(1)), *_shares(subject, run)])[-1][1:]


def _record(subject: Subject, task: runs.Task, run: Run) -> dict[str, Any]:
    lower, upper = _last(subject, run)
    about = {"model": subject.name, "inputs": len(subject.neuron.features), "seed": subject.seed}
    costs = {key: run[key] for key in ("end", "seconds", "megabytes")}
    answer = {
        "lower": float_below(lower),
        "upper": float_above(upper),
        "certain": METHODS[task.method].is_certain,
    }
    limits = {"gap": task.gap, "run seconds": task.seconds, "run megabytes": task.megabytes}
    return about | {"method": task.method} | costs | answer | limits | {"versions": task.versions}


def _inconsistent(finished: Sequence[tuple[Subject, runs.Task, Run]]) -> list[str]:
    """The models on which two certain methods' bounds do not meet."""
    known: dict[str, tuple[Fraction, Fraction]] = {}
    for subject, task, run in finished:
        if METHODS[task.method].is_certain:
            (lower, upper), (low, high) = (
                _last(subject, run),
                known.get(subject.name, (Fraction(0), Fraction(1))),
            )
            known[subject.name] = max(lower, low), min(upper, high)
    return [name for name, (lower, upper) in known.items() if lower > upper]


def _cell(run: Run, subject: Subject, task: runs.Task) -> str:
    lower, upper = _last(subject, run)
    if run["end"] == "done":
        return f"{run['seconds']:.3f} s" + " (estimate)" * (not METHODS[task.method].is_certain)
    return f"gap {float(upper - lower):.1e}" if upper - lower < 0.99 else str(run["end"])


def _pictures(finished: Sequence[tuple[Subject, runs.Task, Run]], gap: float) -> list[Picture]:
    floor = max(gap, 1e-15) / 10
    gaps: dict[str, list[Any]] = {}
    costs: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for subject, task, run in finished:
        trace = _shares(subject, run) if METHODS[task.method].is_certain else []
        widths = [max(float(upper - lower), floor) for _, lower, upper in trace]
        gaps.setdefault(subject.name, []).append((task.method, [t for t, *_ in trace], [widths]))
        points = costs.setdefault(subject.family or "other models", {}).setdefault(task.method, [])
        points += [(len(subject.neuron.used), run["seconds"])] * (run["end"] == "done")
    by_time = [
        Panel(name, "seconds", "gap", series, log_y=True)
        for name, series in gaps.items()
        if any(s[1] for s in series)
    ]
    by_size = [
        Panel(
            family,
            "non-zero weights",
            "seconds",
            [(m, [n for n, _ in sorted(p)], [[t for _, t in sorted(p)]]) for m, p in each.items()],
            False,
            True,
            "lines",
        )
        for family, each in costs.items()
        if any(each.values())
    ]
    charts = {
        "gap-time": (f"The gap against time. An exact answer is drawn at {floor:g}.", by_time[:24]),
        "cost-size": ("Time to reach the gap, for the runs that did.", by_size),
    }
    return [
        Picture(name, caption, pictures.charts(panels, 2 if len(panels) in (4, 8) else 3))
        for name, (caption, panels) in charts.items()
        if panels
    ]
