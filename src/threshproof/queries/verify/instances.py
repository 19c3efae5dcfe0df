"""VNN-COMP's list of instances: each in its own time, with a table from which a run resumes."""

import csv
import hashlib
import io
import json
import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threshproof.core.budget import Budget, Limit, Stopped, watcher
from threshproof.core.errors import InputError, located
from threshproof.display.tables import as_csv
from threshproof.formats.files import PathLike, make_folder, parse_json, read_text, write
from threshproof.formats.vnnlib import Instance, inputs_in, read_instances
from threshproof.queries.choose import Choice
from threshproof.queries.run import Timing, run
from threshproof.queries.trust import attributed
from threshproof.queries.verify.vnnlib import verify_spec
from threshproof.results.base import Results
from threshproof.results.vnnlib import InstanceVerdict, vnncomp_word


def verify_instances(
    path: PathLike, output: PathLike | None, engine: Choice, time_limit: float | None, jobs: int
) -> Results[InstanceVerdict]:
    whole = Budget(time_limit, math.inf)
    instances, table = read_instances(path), None if output is None else _Table(Path(output))
    digests = [_digest(instance, engine) for instance in instances]
    waiting = [
        InstanceVerdict(network=x.network, spec=x.spec, verdict="unknown") for x in instances
    ]
    results = [
        attributed(earlier, engine)
        if table and (earlier := table.earlier(place, digests[place], blank))
        else blank
        for place, blank in enumerate(waiting)
    ]
    left = [place for place, result in enumerate(results) if not result.digest]
    tasks = [partial(_run, engine, instances[p], digests[p], waiting[p]) for p in left]

    def note(done: list[tuple[InstanceVerdict, str] | Limit]) -> None:
        place, outcome = left[len(done) - 1], done[-1]
        if not isinstance(outcome, Limit):
            results[place], text = outcome
            if table:
                table.write(results, (place, text))
            watcher.get()(len(results) - len(left) + len(done), len(results), str(results[place]))

    if table:
        table.write(results)
    timing = Timing(None if time_limit is None else whole.remaining, is_shared=False)
    limit = run(tasks, timing, jobs, note).limit
    pairs = zip(results, waiting, strict=True)
    return Results([replace(x, stopped=limit) if x is blank else x for x, blank in pairs])


def _run(
    engine: Choice, instance: Instance, digest: str, blank: InstanceVerdict, whole: Budget
) -> tuple[InstanceVerdict, str]:
    """An instance's verdict and result file. One that was cut short gets no digest."""
    started, is_cut = time.time(), whole.remaining < instance.seconds
    budget = whole.within(instance.seconds)
    facts: dict[str, Any]
    try:
        budget.check()
        network, spec = instance.paths
        found = verify_spec(network, spec, engine, budget)
        text = found.to_vnncomp()
        facts = {"verdict": found.verdict, "stopped": found.stopped}
        facts["counterexample"] = inputs_in(text) or None
    except Stopped as stop:
        facts, text = {"stopped": stop.limit}, f"{vnncomp_word('unknown', stop.limit)}\n"
    except InputError as error:
        facts, text = {"verdict": "error", "stopped": None, "error": str(error)}, "error\n"
    is_short = facts["stopped"] == Limit.TIME and is_cut
    is_final = not (is_short or facts["stopped"] == Limit.INTERRUPT or "error" in facts)
    seconds = round(time.time() - started, 2)
    verdict = replace(blank, seconds=seconds, digest=digest * is_final, **facts)
    return attributed(verdict, engine), text


def _digest(instance: Instance, engine: Choice) -> str:
    """A verdict is kept only by the release that gave it, since a later one may mend it."""
    digest = hashlib.sha256(f"{version('threshproof')} {instance.seconds} {engine}".encode())
    for path in instance.paths:
        with suppress(OSError), open(path, "rb") as file:  # running the instance says what is wrong
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


class _Table:
    """The table, and beside it a folder with each instance's result file, numbered from 1."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_json = path, path.suffix.lower() == ".json"
        self._records: list[dict[str, Any]] = []
        if path.is_file() and path.stat().st_size:
            with located(path):
                self._records = self._read(read_text(path))
        self._folder = make_folder(f"{path}.results")

    def _read(self, text: str) -> list[dict[str, Any]]:
        records: Any = None
        with suppress(InputError, csv.Error, LookupError, TypeError):
            lines = csv.DictReader(io.StringIO(text, newline=""))
            records = parse_json(text, exactly=False)["results"] if self._is_json else list(lines)
        if not records or not all(isinstance(x, dict) and "digest" in x for x in records):
            raise InputError("it is not a table of instances to resume; remove it, or name another")
        return list(records)

    def _file(self, place: int) -> Path:
        return self._folder / f"{place + 1}.txt"

    def earlier(self, place: int, digest: str, blank: InstanceVerdict) -> InstanceVerdict | None:
        """What an earlier run found, if it had the same files and time, and its result is there."""
        with suppress(InputError, LookupError, ValueError, TypeError):
            record = self._records[place]
            verdict, stopped = record["verdict"], Limit(x) if (x := record["stopped"]) else None
            word, _, rest = read_text(self._file(place)).partition("\n")
            if record["digest"] == digest and word == vnncomp_word(verdict, stopped):
                inputs: Any = inputs_in(rest) or None
                facts: Any = {"stopped": stopped, "counterexample": inputs, "digest": digest}
                return replace(blank, verdict=verdict, seconds=float(record["seconds"]), **facts)
        return None

    def write(self, results: list[InstanceVerdict], news: tuple[int, str] | None = None) -> None:
        if news:
            write(self._file(news[0]), news[1])
        records = Results(results).records()
        text = json.dumps({"results": records}) + "\n" if self._is_json else as_csv(records)
        write(self._path, text)
