"""One run. It reads its task as JSON, and writes a JSON line for each result as it comes."""

import faulthandler
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.numbers import exact
from threshproof.experiments.comparison.counters import COUNTERS
from threshproof.experiments.comparison.runs import Task
from threshproof.formats.document import read_json
from threshproof.queries.workers import end_with

Work = Callable[[Budget], str]
"""The part of a run that is timed. It says how it ended."""


def _counting(task: Task, tell: Callable[..., None]) -> Work:
    method, neuron = COUNTERS[task.method], read_json(task.model)
    import_module(method.module)
    allowed = int(exact(task.gap) * 2 ** len(neuron.features))

    def work(budget: Budget) -> str:
        due = 0.0
        for lower, upper in method.run(neuron, task.gap, budget):
            is_done, spent = upper - lower <= allowed, task.seconds - budget.remaining
            if is_done or spent >= due:
                tell(lower=hex(lower), upper=hex(upper))
                due = spent * 1.05
            if is_done:
                return "done"
        return "gave up"

    return work


def _verifying(task: Task) -> Work:
    from threshproof.experiments.comparison.verifiers import VERIFIERS, claim_of

    # The default may call on any engine.
    for method in VERIFIERS.values() if task.method == "default" else [VERIFIERS[task.method]]:
        if method.is_installed:
            import_module(method.module)
    try:
        return partial(VERIFIERS[task.method].run, claim_of(task.model, task.question))
    except InputError as error:
        end = f"error: {error}"
        return lambda _: end


def main() -> None:
    end_with(os.getppid())
    task = Task(**json.load(sys.stdin))
    out = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # some tools print as they please

    def tell(**message: Any) -> None:
        print(
            json.dumps({"seconds": time.perf_counter() - started, **message}), file=out, flush=True
        )

    work = _verifying(task) if task.question else _counting(task, tell)
    # In case the parent is gone, and some tool keeps the watching thread from running.
    faulthandler.dump_traceback_later(task.seconds + 10, exit=True)
    started = time.perf_counter()
    tell()
    try:
        end = work(Budget(task.seconds, watch_memory=False))
    except Stopped as stop:
        end = str(stop.limit) if stop.limit in (Limit.TIME, Limit.ROUNDING) else "gave up"
    tell(end=end)
    os._exit(0)  # freeing a large diagram or tree would only waste time


if __name__ == "__main__":
    main()
