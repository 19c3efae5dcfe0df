"""Many named properties in one run."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from threshproof.core.budget import DEFAULT_ROW_SECONDS, Budget, Limit, watcher
from threshproof.formats.files import PathLike, write
from threshproof.properties.outcomes import NamedProperty
from threshproof.queries.choose import Choice
from threshproof.queries.options import check_engine
from threshproof.queries.run import Timing, limited, run
from threshproof.queries.trust import attributed
from threshproof.queries.verdicts import decide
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

    - `junit`: a file for the verdicts as JUnit XML, in which only a proof passes.
    - `time_limit`: seconds for the whole call. Each property has its own limit, or 10 seconds, and
      at most an even share of this.
    - `engine`: the solver that answers.
    - `jobs`: the number of worker processes, or -1 for every core.
    """
    timed: list[tuple[Verdict, float]] = []

    def record() -> None:
        if junit is not None:
            from threshproof.formats.junit import as_junit

            write(junit, as_junit(suite, timed))

    def note(outcome: tuple[Verdict, float] | Limit) -> None:
        if isinstance(outcome, Limit):
            name, claim, _ = suite[len(timed)]
            outcome = Verdict(verdict="unknown", claim=claim, stopped=outcome, name=name), 0
        timed.append(outcome)
        watcher.get()(len(timed), len(suite))

    record()  # if the run is killed, an earlier run's passes must not be left in the file
    try:
        check_engine(engine, takes_auto=True)
        tasks = [partial(_decide, engine, entry) for entry in suite]
        _, limit = run(tasks, Timing(time_limit), jobs, lambda done: note(done[-1]))
        while len(timed) < len(suite):
            note(limit)
    finally:
        record()
    return Results([verdict for verdict, _ in timed])


def _decide(engine: Choice, entry: NamedProperty, budget: Budget) -> tuple[Verdict, float]:
    """A verdict, and the seconds that it took."""
    (name, claim, seconds), start = entry, time.monotonic()
    verdict = decide(claim, engine, budget.within(seconds or DEFAULT_ROW_SECONDS))
    return attributed(replace(verdict, name=name), engine), time.monotonic() - start
