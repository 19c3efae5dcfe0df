"""Many named properties in one run."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from threshproof.conditions.properties import NamedProperty
from threshproof.formats.files import PathLike, write
from threshproof.model.budget import DEFAULT_ROW_SECONDS, Budget, watcher
from threshproof.queries.common.batches import fan_out
from threshproof.queries.common.limits import limited
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.results.base import Results
from threshproof.results.verdicts import Verdict


@limited
def verify_all(
    suite: Sequence[NamedProperty],
    *,
    junit: PathLike | None = None,
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Results[Verdict]:
    """A verdict for each property of a suite from `load_suite`. A time-out spares the others.

    Each has its own limit, or 10 seconds, and at most an even share of `time_limit`.
    `junit` is a file for the verdicts as JUnit XML, in which only a proof passes.
    """
    deadline = time.time() + Budget(time_limit, float("inf")).remaining
    turns = [(entry, len(suite) - done) for done, entry in enumerate(suite)]
    timed: list[tuple[Verdict, float]] = []

    def record() -> None:
        if junit is not None:
            from threshproof.formats.junit import as_junit

            write(junit, as_junit(suite, timed))

    record()  # if the run is killed, an earlier run's passes must not be left in the file
    try:
        for each in fan_out(partial(_decide, engine, deadline, max(jobs, 1)), turns, jobs):
            timed.append(each)
            watcher.get()(len(timed), len(suite))
    finally:
        record()
    return Results([verdict for verdict, _ in timed])


def _decide(
    engine: Choice, deadline: float, workers: int, turn: tuple[NamedProperty, int]
) -> tuple[Verdict, float]:
    """A verdict, and the seconds that it took."""
    (name, claim, seconds), left = turn
    whole, start = Budget(max(0.0, deadline - time.time())), time.monotonic()
    share = whole.within(max(whole.remaining * workers / left, 0.05))
    verdict = decide(claim, engine, share.within(seconds or DEFAULT_ROW_SECONDS))
    return replace(verdict, name=name), time.monotonic() - start
