"""One run. It reads its task as JSON, and writes a JSON line for each result as it comes."""

import faulthandler
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.numbers import exact
from threshproof.experiments.comparison import enumerators
from threshproof.experiments.comparison.counters import COUNTERS
from threshproof.experiments.comparison.runs import Task
from threshproof.formats.document import read_json
from threshproof.queries.workers import end_with

Work = Callable[[Budget], str | Callable[[], dict[str, Any]]]
"""The part of a run that is timed. It says how it ended, or gives a function for its answer."""
_MOST_CHARACTERS = 300
_NAMED_LIMITS = (Limit.TIME, Limit.ROUNDING)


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


def _verifying(task: Task, tell: Callable[..., None]) -> Work:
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


def _listing(task: Task, tell: Callable[..., None]) -> Work:
    model = read_json(task.model)
    own = enumerators.unpacked(task.function) if task.function else None
    if not own:
        import_module(enumerators.ENUMERATORS[task.method].module)

    def work(budget: Budget) -> Callable[[], dict[str, Any]]:
        lists = []
        for label in model.classes:
            if own:
                found = own(label)
            else:
                found = enumerators.ENUMERATORS[task.method].run(model, label, budget)
            lists.append(enumerators.reasons_in(found))
        keys = partial(enumerators.as_keys, model)
        return lambda: {"reasons": list(map(keys, model.classes, lists))}

    return work


def _encoding(task: Task, tell: Callable[..., None]) -> Work:
    from threshproof.experiments.comparison.encoders import ENCODERS

    model = read_json(task.model)

    def work(budget: Budget) -> str:
        ENCODERS[task.method].run(model, task.question, tell, budget)
        return "done"

    return work


_WORK = {"counts": _counting, "verdicts": _verifying, "reasons": _listing, "encodings": _encoding}


def _ending(task: Task, error: BaseException) -> str:
    """How a run ends that raised this. A fault of our own is left to fail the run."""
    if isinstance(error, Stopped):
        is_named = error.limit == Limit.SIZE and task.kind in ("reasons", "encodings")
        return str(error.limit) if is_named or error.limit in _NAMED_LIMITS else "gave up"
    if isinstance(error, InputError) and task.kind != "counts":
        return f"error: {error}"
    if not task.function:
        raise error
    words = " ".join("".join(traceback.format_exception_only(error)).split())
    return f"error: {words[:_MOST_CHARACTERS]}"


def main() -> None:
    end_with(os.getppid())
    task = Task(**json.load(sys.stdin))
    out = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # some tools print as they please

    started: float | None = None
    stopped: float | None = None

    def tell(**message: Any) -> None:
        seconds = 0 if started is None else (stopped or time.perf_counter()) - started
        print(json.dumps({"seconds": seconds, **message}), file=out, flush=True)

    try:
        work = _WORK[task.kind](task, tell)
        # In case the parent is gone, and some tool keeps the watching thread from running.
        faulthandler.dump_traceback_later(task.seconds + 10, exit=True)
        started = time.perf_counter()
        tell()
        end = work(Budget(task.seconds, watch_memory=False))
        if callable(end):
            stopped = time.perf_counter()
            faulthandler.cancel_dump_traceback_later()
            tell(end="failed")  # which stands only if the answer never comes
            tell(end="done", answer=end())
        else:
            tell(end=end)
    except BaseException as error:  # the user's function may even call sys.exit
        tell(end=_ending(task, error))
    os._exit(0)  # freeing a large diagram or tree would only waste time


if __name__ == "__main__":
    main()
