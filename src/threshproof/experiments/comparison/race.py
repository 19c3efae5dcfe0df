"""Runs every method on every subject, checks that the answers fit together, and writes them up."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

from threshproof import pictures
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError, no_such
from threshproof.core.numbers import float_above, float_below
from threshproof.display.page import Picture, Section, publish
from threshproof.display.tables import as_text
from threshproof.experiments.comparison import neurons
from threshproof.experiments.comparison.counters import COUNTERS
from threshproof.experiments.comparison.encoding_race import race_encodings
from threshproof.experiments.comparison.enumerator_race import race_enumerators
from threshproof.experiments.comparison.enumerators import Enumerator
from threshproof.experiments.comparison.neurons import Subject
from threshproof.experiments.comparison.runs import TIMING, Kind, Limits, Log, Race, Task, entrants
from threshproof.experiments.comparison.verifiers import (
    VERIFIERS,
    Challenge,
    from_instances,
    from_rows,
)
from threshproof.formats.document import write_json
from threshproof.formats.files import PathLike
from threshproof.model.model import Model
from threshproof.pictures import Panel
from threshproof.queries.options import Epsilon
from threshproof.results.base import Status, Written
from threshproof.rows.reader import ManyRows, OneRow

_HOLDS = {"proved": True, "vacuous": True, "refuted": False}


def compare(
    path: PathLike,
    models: Mapping[str, Model] | None = None,
    *,
    task: Kind | None = None,
    digits: Sequence[int] | None = None,
    families: Sequence[str] = (),
    sizes: Sequence[int] | None = None,
    seed: int = 0,
    instances: PathLike | None = None,
    around: "OneRow | ManyRows | None" = None,
    epsilon: "Epsilon | None" = None,
    flips: int | None = None,
    methods: Sequence[str | Enumerator] = (),
    gap: float = 1e-6,
    run_seconds: float | None = None,
    run_megabytes: int = 2000,
    jobs: int = 1,
    time_limit: float | None = None,
) -> Written:
    """Race methods on the same questions, check that their answers agree, and write a report.

    `task` is what they do. By default it is "verdicts" if there are rows or instances, and
    otherwise "counts".

    - "counts": count a neuron's passing inputs, to a probability `gap`.
    - "verdicts": verify VNN-COMP's list of `instances`, or the one model `around` some rows.
    - "reasons": list every reason of every class. A method may be your own `f(model, label)`.
    - "encodings": write a CNF and solve it, for a class or `around` some rows.

    Finished runs are kept, so a second call resumes. Your own functions always run again.
    """
    budget, folder = Budget(time_limit, float("inf")), Path(path)
    has_questions = instances is not None or around is not None
    task = ("verdicts" if has_questions else "counts") if task is None else task
    if task not in get_args(Kind):
        raise no_such("task", task, get_args(Kind))
    if not (0 <= gap <= 1 and (run_seconds is None or 0 < run_seconds < 1e6) and run_megabytes > 0):
        raise InputError("the gap must be from 0 to 1, and a run's limits must be positive")
    if around is None and (epsilon is not None or flips is not None):
        raise InputError("epsilon and flips need the rows to look around")
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        raise InputError("methods must be a list")
    if models is not None and not isinstance(models, Mapping):
        raise InputError('models must be a dict from names to models, such as {"mine": model}')
    models, methods = models or {}, list(methods)
    limits = Limits(run_seconds or (2 if task == "counts" else 10), run_megabytes, jobs, budget)
    if has_questions or task == "verdicts":
        if task in ("counts", "reasons") or (task == "encodings" and instances is not None):
            given = "rows" if instances is None else "instances"
            raise InputError(f"a race of {task} takes no {given}")
        if digits or families:
            raise InputError("digits and families do not go with rows or instances")
        challenges = _challenges(models, instances, around, epsilon, flips)
        if task == "encodings":
            return race_encodings(folder, challenges, methods, limits)
        return _race_verifiers(folder, challenges, methods, run_seconds, limits)
    read = neurons.from_file if task == "counts" else neurons.as_given
    chosen = [read(*item) for item in models.items()]
    chosen += neurons.from_digits(digits) if digits else []
    if sizes is None:
        sizes = (12, 16) if task == "reasons" else (16, 32)
    for family in families or (() if chosen else neurons.FAMILIES):
        chosen += [neurons.from_family(family, size, seed) for size in sorted(set(sizes))]
    if not chosen:
        raise InputError("there is no model to compare on")
    if task == "reasons":
        return race_enumerators(folder, chosen, methods, limits)
    if task == "encodings":
        classes = [Challenge(x.name, write_json(x.model), "", limits.seconds) for x in chosen]
        return race_encodings(folder, classes, methods, limits)
    return _race_counters(folder, chosen, methods, gap, seed, limits)


def _challenges(
    models: Mapping[str, Model],
    instances: PathLike | None,
    around: "OneRow | ManyRows | None",
    epsilon: "Epsilon | None",
    flips: int | None,
) -> list[Challenge]:
    if instances is not None and around is None and not models:
        challenges = list(from_instances(instances))
    elif instances is None and around is not None and len(models) == 1:
        [model] = models.values()
        challenges = list(from_rows(model, around, epsilon, flips))
    else:
        raise InputError("give one model with rows to look around, or instances with no model")
    if not challenges:
        raise InputError("there is no row to compare on")
    return challenges


def _race_counters(
    path: Path,
    chosen: Sequence[Subject],
    methods: Sequence[object],
    gap: float,
    seed: int,
    limits: Limits,
) -> Written:
    names = entrants(methods, COUNTERS)
    tasks = [
        (subject, Task(text, name, gap, limits.seconds, limits.megabytes, versions))
        for subject, text in ((each, write_json(each.model)) for each in chosen)
        for name, versions in names.items()
    ]
    race = Race.run(path, (task for _, task in tasks), limits.jobs, limits.budget)
    finished = [(subject, task, race.done[task]) for subject, task in tasks if task in race.done]
    table = race.tabled([_record(*item) for item in finished], _inconsistent(finished))
    if race.stopped:
        return table
    summary = [
        {"method": name} | {s.name: _cell(r, s, t) for s, t, r in finished if t.method == name}
        for name in names
    ]
    quality = [neurons.quality(subject, seed) for subject in chosen]
    timing = f"Time to a probability gap of {gap:g}, or the gap that was left"
    timing += f" after {limits.seconds:g} s."
    failing = "How often a set of features, of the size of our reason, fails to force the class."
    sections = [
        Section("Counting", [timing, table.about], _pictures(finished, gap), summary),
        Section("Explanations", [failing], table=quality),
    ]
    files = publish(
        path,
        "Comparison of methods",
        "Each run had a process of its own; imports are not timed.",
        sections,
    )
    about = "\n".join([timing, as_text(summary), table.about, "", failing, as_text(quality)])
    facts = table.facts | {"quality": quality}
    return replace(table, files=[*table.files, *files], about=about, facts=facts)


def _shares(subject: Subject, run: Log) -> list[tuple[float, Fraction, Fraction]]:
    total = 2 ** len(subject.model.features)
    return [
        (t, Fraction(int(a, 16), total), Fraction(int(b, 16), total)) for t, a, b in run["trace"]
    ]


def _last(subject: Subject, run: Log) -> tuple[Fraction, Fraction]:
    return ([(0.0, Fraction(0), Fraction(1)), *_shares(subject, run)])[-1][1:]


def _record(subject: Subject, task: Task, run: Log) -> dict[str, Any]:
    lower, upper = _last(subject, run)
    about = {"model": subject.name, "inputs": len(subject.model.features), "seed": subject.seed}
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
        points += [(len(compiled(subject.model).used), run["seconds"])] * (run["end"] == "done")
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
    methods: Sequence[object],
    seconds: float | None,
    limits: Limits,
) -> Written:
    names = entrants(methods, VERIFIERS)
    tasks: list[tuple[str, Task]] = []
    for each in challenges:
        timed = limits._replace(seconds=seconds or each.seconds)
        for name, versions in names.items():
            task = timed.task("verdicts", each.model, name, versions, each.question)
            tasks.append((each.name, task))
    race = Race.run(path, (task for _, task in tasks), limits.jobs, limits.budget)
    records: list[dict[str, Any]] = [
        {"question": name, "method": task.method} | race.costs(task)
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
        files=[*table.files, *publish(path, "Comparison of verifiers", TIMING, sections)],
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
