"""Runs every verifier on every question, checks that no verdicts conflict, and writes them up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from threshproof.display import pictures
from threshproof.display.page import Picture, Section
from threshproof.display.tables import as_text
from threshproof.experiments.comparison import runs
from threshproof.experiments.comparison.store import Race, entrants
from threshproof.experiments.comparison.verifiers import VERIFIERS, Problem
from threshproof.experiments.folder import publish
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError
from threshproof.results.base import Status, Written

_HOLDS = {"proved": True, "vacuous": True, "refuted": False}
_TIMING = "Each run had a process of its own. Imports and the reading of files are not timed."


def race_verifiers(
    path: Path,
    problems: Sequence[Problem],
    methods: Sequence[str],
    seconds: float | None,
    megabytes: int,
    jobs: int,
    budget: Budget,
) -> Written:
    names = entrants(methods, VERIFIERS)
    if not problems:
        raise InputError("there is no row to compare on")
    tasks = [
        (x.name, runs.Task(x.model, name, 0, seconds or x.seconds, megabytes, used, x.question))
        for x in problems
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
        {"question": each[0]["question"]} | {x["method"]: _cell(x) for x in each}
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


def _cell(record: dict[str, Any]) -> str:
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
