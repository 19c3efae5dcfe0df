"""Whether each of some rows keeps its class throughout a neighbourhood."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from threshproof.conditions.properties import NamedProperty, Outcome
from threshproof.model.budget import Budget, Limit, Overdue, Stopped, paced
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import Row, Rows
from threshproof.queries.common.batches import each_row
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.queries.verify_all import verify_all
from threshproof.results.around import RowVerdict, Unreached
from threshproof.results.base import OnDemand, Result, Results, Unanswered
from threshproof.results.explanations import Values
from threshproof.results.verdicts import Verdict

_FIRST_PARTS = 5
"""A row first gets one of so many parts of its share, so that the hard ones get what is left."""
_USEFUL_SECONDS = 0.25
_ANSWER_WORK = 10
"""Building an answer takes about as long as handling so many weights."""


def verify_around(
    batch: Rows,
    neighbourhood: Neighbourhood,
    engine: Choice,
    time_limit: float | None,
    jobs: int,
) -> RowVerdict | Results[RowVerdict]:
    budget = Budget(time_limit, math.inf)
    is_shared = time_limit is not None and len(batch) > 1
    first = partial(_keeps, neighbourhood, engine, _FIRST_PARTS if is_shared else 1)
    answers = each_row(batch, first, time_limit, jobs)
    if isinstance(answers, RowVerdict):
        return answers
    results: Any = answers
    with suppress(Stopped, Overdue):  # the answers so far stand
        if is_shared:
            results = list(paced(answers, _ANSWER_WORK))
            while _retry(results, engine, budget.share(1.02), jobs):
                pass

    def item(place: int) -> Result:
        found: Result = results[place]
        if isinstance(found, Unanswered):
            return Unreached(row=found.row, id=found.id, stopped=found.stopped)
        return found

    lazily: Any = OnDemand(item, len(batch))
    return Results(lazily, is_by_row=True, ids=batch.ids)


def _keeps(
    neighbourhood: Neighbourhood, engine: Choice, parts: int, row: Row, budget: Budget
) -> RowVerdict:
    near = neighbourhood.around(row.model, row.point)
    own = row.model.decide(row.point) if row.winner is None else row.winner
    unknown = RowVerdict(
        verdict="unknown",
        stopped=Limit.ROUNDING,
        claim=Outcome(near.model, near.inputs, own, always=True),
        label=None if row.winner is None else row.model.classes[own],
        point=near.point,
        neighbourhood=neighbourhood,
        row=row.number,
        is_alone=near.is_alone,
    )
    if row.winner is None:
        return unknown
    turn = budget.within(max(budget.remaining / parts, _USEFUL_SECONDS))
    return _settled(unknown, decide(unknown.claim, engine, turn))


def _settled(unknown: RowVerdict, found: Verdict) -> RowVerdict:
    model, moves = unknown.model, None
    if found.counterexample is not None:
        before, after = model.values(unknown.point), _within_epsilon(unknown, found.counterexample)
        pairs = after.items()  # NaN is missing, and differs even from itself
        moves = {name: value for name, value in pairs if repr(value) != repr(before[name])}
    facts = {key: getattr(found, key) for key in ("verdict", "stopped", "engine", "labels")}
    return replace(unknown, counterexample=moves, **facts)


def _within_epsilon(asked: RowVerdict, counterexample: Values) -> Values:
    """The counterexample with no rounded end, unless its class depends on one."""
    model = asked.model
    if all(axis.dtype == "int" for axis in model.axes):
        return counterexample
    point = tuple(model.codes(counterexample).values())
    inner = asked.neighbourhood.drawn_in(model, asked.point, point)
    if inner == point or not model.ruled.holds(inner):
        return counterexample
    return model.values(inner) if model.possible(inner) == model.possible(point) else counterexample


def _retry(results: list[Any], engine: Choice, budget: Budget, jobs: int) -> bool:
    """Share the time that is left among the rows that ran out. Returns whether any was settled."""
    late = [
        place
        for place, result in enumerate(results)
        if isinstance(result, RowVerdict) and result.stopped == Limit.TIME
    ]
    if not late or budget.spent or budget.remaining < _USEFUL_SECONDS:
        return False
    suite = [NamedProperty("", results[place].claim, math.inf) for place in late]
    verdicts = verify_all(suite, engine=engine, time_limit=budget.remaining, jobs=jobs)
    for place, verdict in zip(late, verdicts, strict=True):
        results[place] = _settled(results[place], verdict)
    return any(verdict.verdict != "unknown" for verdict in verdicts)
