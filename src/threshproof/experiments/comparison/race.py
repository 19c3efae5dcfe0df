"""Runs every method on every subject, checks that the answers fit together, and writes them up."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError
from threshproof.core.numbers import float_above, float_below
from threshproof.display import pictures
from threshproof.display.page import Picture, Section, publish
from threshproof.display.pictures import Panel
from threshproof.display.tables import as_text
from threshproof.experiments.comparison import neurons
from threshproof.experiments.comparison.counters import COUNTERS
from threshproof.experiments.comparison.neurons import Subject
from threshproof.experiments.comparison.runs import Log, Race, Task, entrants
from threshproof.experiments.comparison.verifiers import (
    VERIFIERS,
    Challenge,
    from_instances,
    from_rows,
)
from threshproof.formats.document import write_json
from threshproof.formats.files import PathLike
from threshproof.model.model import Model
from threshproof.queries.options import Epsilon
from threshproof.results.base import Status, Written
from threshproof.rows.reader import ManyRows, OneRow

_HOLDS = {"proved": True, "vacuous": True, "refuted": False}
_TIMING = "Each run had a process of its own. Imports and the reading of files are not timed."


def compare(
    path: PathLike,
    models: Mapping[str, Model] | None = None,
    *,
    digits: Sequence[int] | None = None,
    families: Sequence[str] = (),
    sizes: Sequence[int] = (16, 32),
    seed: int = 0,
    instances: PathLike | None = None,
    around: "OneRow | ManyRows | None" = None,
    epsilon: "Epsilon | None" = None,
    flips: int | None = None,
    methods: Sequence[str] = (),
    gap: float = 1e-6,
    run_seconds: float | None = None,
    run_megabytes: int = 2000,
    jobs: int = 1,
    time_limit: float | None = None,
) -> Written:
    """Race counting methods to a probability `gap`, or race verifiers.

    Verifiers get VNN-COMP's list of `instances`, or the rows to look `around` in the one model.
    Finished runs are kept, so a second call resumes.
    """
    budget = Budget(time_limit, float("inf"))
    if not (0 <= gap <= 1 and (run_seconds is None or 0 < run_seconds < 1e6) and run_megabytes > 0):
        raise InputError("the gap must be from 0 to 1, and a run's limits must be positive")
    if around is None and (epsilon is not None or flips is not None):
        raise InputError("epsilon and flips need the rows to look around")
    if instances is not None or around is not None:
        if digits or families:
            raise InputError("digits and families are for counting, not for a race of verifiers")
        if instances is not None and around is None and not models:
            challenges = list(from_instances(instances))
        elif instances is None and models and len(models) == 1:
            [model] = models.values()
            challenges = list(from_rows(model, around, epsilon, flips))
        else:
            raise InputError("give one model with rows to look around, or instances with no model")
        return _race_verifiers(
            Path(path), challenges, methods, run_seconds, run_megabytes, jobs, budget
        )
    names, run_seconds = entrants(methods, COUNTERS), run_seconds or 2
    chosen = [neurons.from_file(*item) for item in (models or {}).items()]
    chosen += neurons.from_digits(digits) if digits else []
    families = families or (() if chosen else neurons.FAMILIES)
    chosen += [
        neurons.from_family(family, size, seed)
        for family in families
        for size in sorted(set(sizes))
    ]
    tasks = [
        (subject, Task(text, name, gap, run_seconds, run_megabytes, versions))
        for subject, text in ((each, write_json(each.neuron)) for each in chosen)
        for name, versions in names.items()
    ]
    race = Race.run(Path(path), (task for _, task in tasks), jobs, budget)
    finished = [(subject, task, race.done[task]) for subject, task in tasks if task in race.done]
    table = race.tabled([_record(*item) for item in finished], _inconsistent(finished))
    if race.stopped:
        return table
    summary = [
        {"method": name} | {s.name: _cell(r, s, t) for s, t, r in finished if t.method == name}
        for name in names
    ]
    quality = [neurons.quality(subject, seed) for subject in chosen]
    timing = (
        f"Time to a probability gap of {gap:g}, or the gap that was left after {run_seconds:g} s."
    )
    failing = "How often a set of features, of the size of our reason, fails to force the class."
    sections = [
        Section("Counting", [timing, table.about], _pictures(finished, gap), summary),
        Section("Explanations", [failing], table=quality),
    ]
    files = publish(
        Path(path),
        "Comparison of methods",
        "Each run had a process of its own; imports are not timed.",
        sections,
    )
    about = "\n".join([timing, as_text(summary), table.about, "", failing, as_text(quality)])
    facts = table.facts | {"quality": quality}
    return replace(table, files=[*table.files, *files], about=about, facts=facts)


def _shares(subject: Subject, run: Log) -> list[tuple[float, Fraction, Fraction]]:
    total = 2 ** len(subject.neuron.features)
    return [
        (t, Fraction(int(a, 16), total), Fraction(int(b, 16), total)) for t, a, b in run["trace"]
    ]


def _last(subject: Subject, run: Log) -> tuple[Fraction, Fraction]:
    return ([(0.0, Fraction(0), Fraction(1)), *_shares(subject, run)])[-1][1:]


def _record(subject: Subject, task: Task, run: Log) -> dict[str, Any]:
    lower, upper = _last(subject, run)
    about = {"model": subject.name, "inputs": len(subject.neuron.features), "seed": subject.seed}
    costs = {key: run[key] for key in ("end", "seconds", "megabytes")}
    answer = {
        "lower": float_below(lower),
        "upper": float_above(upper),
        "certain": COUNTERS[task.method].is_certain,
    }
    limits = {"gap": task.gap, "run seconds": task.seconds, "run megabytes": task.megabytes}
    return about | {"method": task.method} | costs | answer | limits | {"versions": task.versions}


def _inconsistent(finished: Sequence[tuple[Subject, Task, Log]]) -> list[str]:
    """The models on which two certain methods' bounds do not meet."""
    known: dict[str, tuple[Fraction, Fraction]] = {}
    for subject, task, run in finished:
        if COUNTERS[task.method].is_certain:
            (lower, upper), (low, high) = (
                _last(subject, run),
                known.get(subject.name, (Fraction(0), Fraction(1))),
            )
            known[subject.name] = max(lower, low), min(upper, high)
    return [name for name, (lower, upper) in known.items() if lower > upper]


def _cell(run: Log, subject: Subject, task: Task) -> str:
    lower, upper = _last(subject, run)
    if run["end"] == "done":
        return f"{run['seconds']:.3f} s" + " (estimate)" * (not COUNTERS[task.method].is_certain)
    return f"gap {float(upper - lower):.1e}" if upper - lower < 0.99 else str(run["end"])


def _pictures(finished: Sequence[tuple[Subject, Task, Log]], gap: float) -> list[Picture]:
    floor = max(gap, 1e-15) / 10
    gaps: dict[str, list[Any]] = {}
    costs: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for subject, task, run in finished:
        trace = _shares(subject, run) if COUNTERS[task.method].is_certain else []
        widths = [max(float(upper - lower), floor) for _, lower, upper in trace]
        gaps.setdefault(subject.name, []).append((task.method, [t for t, *_ in trace], [widths]))
        points = costs.setdefault(subject.family or "other models", {}).setdefault(task.method, [])
        points += [(len(compiled(subject.neuron).used), run["seconds"])] * (run["end"] == "done")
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


def _race_verifiers(
    path: Path,
    challenges: Sequence[Challenge],
    methods: Sequence[str],
    seconds: float | None,
    megabytes: int,
    jobs: int,
    budget: Budget,
) -> Written:
    names = entrants(methods, VERIFIERS)
    if not challenges:
        raise InputError("there is no row to compare on")
    tasks = [
        (x.name, Task(x.model, name, 0, seconds or x.seconds, megabytes, used, x.question))
        for x in challenges
        for name, used in names.items()
    ]
    race = Race.run(path, (task for _, task in tasks), jobs, budget)
    records: list[dict[str, Any]] = [
        {"question": name, "method": task.method}
        | {key: race.done[task][key] for key in ("end", "seconds", "megabytes")}
        | {"run seconds": task.seconds, "run megabytes": megabytes, "versions": task.versions}
        for name, task in tasks
        if task in race.done
    ]
    answers = dict.fromkeys((x["question"], _HOLDS.get(x["end"])) for x in records)
    table = race.tabled(records, [q for q, holds in answers if holds and (q, False) in answers])
    if race.stopped:
        return table
    own = {name: [x for x in records if x["method"] == name] for name in names}
    summary = [{"method": name} | _totals(each) for name, each in own.items()]
    errors = list(dict.fromkeys(x["end"] for x in records if x["end"].startswith("error")))
    ends = [
        {"question": each[0]["question"]} | {x["method"]: _verdict_cell(x) for x in each}
        for each in zip(*own.values(), strict=True)
    ]
    sections = [
        Section("Verifying", [table.about, *errors], _cactus(own), summary),
        Section("Each question", [], table=ends),
    ]
    return replace(
        table,
        files=[*table.files, *publish(path, "Comparison of verifiers", _TIMING, sections)],
        about="\n".join([as_text(summary), *errors, table.about]),
        facts=table.facts | {"summary": summary},
        parts=Status.BAD_INPUT if errors and table.facts["consistent"] else table.parts,
    )


def _totals(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The seconds include those of the runs that decided nothing."""
    ends = Counter(_HOLDS.get(record["end"]) for record in records)
    failed = sum(record["end"].startswith(("failed", "error")) for record in records)
    counts = {"proved": ends[True], "refuted": ends[False], "unknown": ends[None] - failed}
    return counts | {"failed": failed, "seconds": round(sum(x["seconds"] for x in records), 3)}


def _verdict_cell(record: dict[str, Any]) -> str:
    end = record["end"].partition(":")[0]
    return f"{end}, {record['seconds']:.3f} s" if end in _HOLDS else str(end)


def _cactus(own: dict[str, list[dict[str, Any]]]) -> list[Picture]:
    times = {
        name: sorted(record["seconds"] for record in records if record["end"] in _HOLDS)
        for name, records in own.items()
    }
    if not any(times.values()):
        return []
    series = [(name, range(1, len(each) + 1), [each]) for name, each in times.items()]
    panel = pictures.Panel(
        "", "questions decided", "seconds for each", series, False, True, "lines"
    )
    caption = "How many questions each verifier decides within a time. Lower and longer is better."
    return [Picture("cactus", caption, pictures.charts([panel]))]
