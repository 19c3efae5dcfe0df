"""The race of encodings: the size of each CNF, and the times to write it and to solve it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from threshproof import pictures
from threshproof.display.page import Picture, Section
from threshproof.experiments.comparison.encoders import ENCODERS, MOST_SOLUTIONS
from threshproof.experiments.comparison.runs import Limits, Race, entrants
from threshproof.experiments.comparison.verifiers import Challenge
from threshproof.results.base import Written

_FORMATS = {
    "variables": ",",
    "clauses": ",",
    "encode seconds": ".3f",
    "solve seconds": ".3f",
    "solutions": ",",
}
_DRAWN = ("clauses", "encode seconds", "solve seconds")


def race_encodings(
    path: Path, challenges: Sequence[Challenge], methods: Sequence[object], limits: Limits
) -> Written:
    """A challenge with no question stands for the inputs of its model's last class."""
    names = entrants(methods, ENCODERS)
    tasks = [
        (each.name, limits.task("encodings", each.model, name, versions, each.question))
        for each in challenges
        for name, versions in names.items()
    ]
    race = Race.run(path, (task for _, task in tasks), limits.jobs, limits.budget)
    records: list[dict[str, Any]] = [
        {"model": name, "method": task.method}
        | {key: race.done[task]["answer"].get(key) for key in _FORMATS}
        | race.costs(task)
        for name, task in tasks
        if task in race.done
    ]
    counts: dict[str, set[int]] = {}
    for record in records:
        if record["solutions"] is not None:
            counts.setdefault(record["model"], set()).add(record["solutions"])
    table = race.tabled(records, [name for name, found in counts.items() if len(found) > 1])
    if race.stopped:
        return table
    goal = f"list up to {MOST_SOLUTIONS:,} inputs of the last class"
    if challenges[0].question:
        goal = "find an input of another class near the row, or prove that there is none"
    lead = f"Each CNF's size, the time to write it, and CaDiCaL's time to {goal}."
    panels = {
        key: {name: [_bar(x, key) for x in records if x["method"] == name] for name in names}
        for key in _DRAWN
    }
    picture = Picture("encodings", lead, pictures.bars([x.name for x in challenges], panels))
    section = Section("Encodings", [lead], [picture], list(map(_cells, records)))
    return race.reported(table, "Comparison of encodings", section)


def _bar(record: dict[str, Any], key: str) -> float | str:
    return str(record["end"]).partition(":")[0] if record[key] is None else float(record[key])


def _cells(record: dict[str, Any]) -> dict[str, Any]:
    figures = {
        key: "-" if record[key] is None else format(record[key], form)
        for key, form in _FORMATS.items()
    }
    about = {"model": record["model"], "method": record["method"]}
    return about | figures | {"end": record["end"].partition(":")[0]}
