"""The race of enumerators: each lists every reason of every class, and the lists must agree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from threshproof import pictures
from threshproof.core.errors import InputError
from threshproof.core.wording import shown
from threshproof.display.page import Picture, Section
from threshproof.experiments.comparison.enumerators import ENUMERATORS, Enumerator, from_key, packed
from threshproof.experiments.comparison.neurons import Subject
from threshproof.experiments.comparison.runs import Limits, Log, Race, Task, entrants
from threshproof.formats.document import write_json
from threshproof.model.features import Categorical
from threshproof.model.model import Model
from threshproof.results.base import Written

_LEAD = "Time to list every reason of every class."


def race_enumerators(
    path: Path, subjects: Sequence[Subject], methods: Sequence[str | Enumerator], limits: Limits
) -> Written:
    built_in = [method for method in methods if not callable(method)]
    versions = entrants(built_in, ENUMERATORS) if built_in or not methods else {}
    named = _named(methods or list(versions))
    tasks: dict[tuple[str, str], Task] = {}
    for subject in subjects:
        _check_features(subject)
        text = write_json(subject.model)
        for name, method in named.items():
            task = limits.task("reasons", text, name, versions.get(name, ""))
            if callable(method):
                task = task._replace(function=packed(name, method, subject.model))
            tasks[subject.name, name] = task
    race = Race.run(path, tasks.values(), limits.jobs, limits.budget)
    runs = {key: race.done[task] for key, task in tasks.items() if task in race.done}
    records = [
        {"model": model, "method": method, "reasons": _count(run)}
        | race.costs(tasks[model, method])
        for (model, method), run in runs.items()
    ]
    notes, clashes = [], []
    for subject in subjects:
        # A built-in method comes first, so that the others are held against it.
        lists = {
            name: runs[subject.name, name]["answer"]["reasons"]
            for name in sorted(named, key=lambda name: name not in ENUMERATORS)
            if runs.get((subject.name, name), {}).get("end") == "done"
        }
        faults = list(_faults(subject.model, lists))
        notes += [f"On {subject.name}, {fault}." for fault in faults]
        clashes += [subject.name] * bool(faults)
        if len(lists) < 2:
            notes.append(f"On {subject.name}, no two methods finished, so no lists were compared.")
    table = race.tabled(records, clashes)
    if race.stopped:
        return table
    summary = [
        {"model": subject.name, "method": name} | _cells(runs[subject.name, name])
        for subject in subjects
        for name in named
    ]
    bars = {name: [_bar(runs[subject.name, name]) for subject in subjects] for name in named}
    png = pictures.bars([subject.name for subject in subjects], {"seconds": bars})
    section = Section("Listing reasons", [_LEAD], [Picture("reasons-time", _LEAD, png)], summary)
    return race.reported(table, "Comparison of enumerators", section, notes)


def _named(methods: Sequence[str | Enumerator]) -> dict[str, str | Enumerator]:
    """A function goes by its own name, with a number if that is taken."""
    named: dict[str, str | Enumerator] = {}
    for method in methods:
        if isinstance(method, str):
            named[method] = method
            continue
        plain = getattr(method, "func", method)  # of a partial
        name = stem = getattr(plain, "__name__", type(plain).__name__).strip("<>")
        number = 1
        while name in named or name in ENUMERATORS:
            number += 1
            name = f"{stem} {number}"
        named[name] = method
    return named


def _check_features(subject: Subject) -> None:
    for feature in subject.model.features:
        if not isinstance(feature, Categorical):
            raise InputError(
                f"{subject.name}: a race of enumerators takes binary and categorical features, "
                f"and {shown(feature.name)} is a number"
            )


def _count(run: Log) -> int | None:
    return sum(map(len, run["answer"]["reasons"])) if run["end"] == "done" else None


def _cells(run: Log) -> dict[str, Any]:
    if run["end"] != "done":
        return {"reasons": "-", "time": run["end"].partition(":")[0]}
    return {"reasons": f"{_count(run):,}", "time": f"{run['seconds']:.3f} s"}


def _bar(run: Log) -> float | str:
    return float(run["seconds"]) if run["end"] == "done" else str(run["end"]).partition(":")[0]


def _faults(model: Model, lists: Mapping[str, Sequence[Sequence[str]]]) -> Iterator[str]:
    """For each method and class, the shortest reason that is repeated, extra or missing."""
    first = next(iter(lists), "")
    for name, classes in lists.items():
        for label, own, theirs in zip(model.classes, classes, lists[first], strict=True):
            repeated = {key for key, times in Counter(own).items() if times > 1}
            for keys, sentence in (
                (repeated, "{name} repeats {reason} for class {label}"),
                ({*own} - {*theirs}, "{name} lists {reason} for class {label}; {first} does not"),
                ({*theirs} - {*own}, "{name} lacks {reason} for class {label}; {first} lists it"),
            ):
                if keys:
                    reason = from_key(model, min(keys, key=lambda key: (key.count("="), key)))
                    yield sentence.format(name=name, reason=reason, label=shown(label), first=first)
