"""Many named properties in one run."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from threshproof.conditions.properties import NamedProperty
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
    engine: Choice = "auto",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Results[Verdict]:
    """A verdict for each property of a suite from `load_suite`. A time-out spares the others.

    Each has its own limit, or 10 seconds, and at most an even share of `time_limit`.
    """
    deadline = time.time() + Budget(time_limit, float("inf")).remaining
    turns = [(entry, len(suite) - done) for done, entry in enumerate(suite)]
    verdicts = []
    for verdict in fan_out(partial(_decide, engine, deadline, max(jobs, 1)), turns, jobs):
        verdicts.append(verdict)
        watcher.get()(len(verdicts), len(suite))
    return Results(verdicts)


def _decide(
    engine: Choice, deadline: float, workers: int, turn: tuple[NamedProperty, int]
) -> Verdict:
    (name, claim, seconds), left = turn
    whole = Budget(max(0.0, deadline - time.time()))
    share = whole.within(max(whole.remaining * workers / left, 0.05))
    return replace(decide(claim, engine, share.within(seconds or DEFAULT_ROW_SECONDS)), name=name)
