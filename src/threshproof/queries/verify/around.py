"""Whether each of some rows keeps its class throughout a neighbourhood."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from threshproof.circuit.decisions import NO_CLASS, Decision
from threshproof.circuit.lowering import Goal, exact_class, reaches, replayed
from threshproof.core.axes import Point, changed, moved, pinned
from threshproof.core.budget import Budget, Limit, Overdue, Stopped, paced
from threshproof.core.labels import Value
from threshproof.core.numbers import Number
from threshproof.model.binding import InBox, broken_rule
from threshproof.properties.examples import readable, rounded
from threshproof.properties.outcomes import Outcome
from threshproof.queries.batches import Part, each_row
from threshproof.queries.choose import Choice, choose
from threshproof.queries.run import Timing, run
from threshproof.queries.verdicts import decide
from threshproof.results.base import OnDemand, Result, Unanswered
from threshproof.results.explanations import Values
from threshproof.results.robustness import RowVerdict, RowVerdicts, Unreached
from threshproof.results.verdicts import Verdict
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import Rows

_FIRST_PARTS = 5
"""A row first gets one of so many parts of its share, so that the hard ones get what is left."""
_USEFUL_SECONDS = 0.25
_ANSWER_WORK = 10
"""Building an answer takes about as long as handling so many weights."""


@dataclass(frozen=True)
class AroundRequest:
    neighbourhood: Neighbourhood
    engine: Choice

    def of_rows(
        self, batch: Rows, labels: Sequence[Value] | None, time_limit: float | None, jobs: int
    ) -> RowVerdict | RowVerdicts:
        budget = Budget(time_limit, math.inf)
        is_shared = time_limit is not None and len(batch) > 1
        first = partial(self._of_row, _FIRST_PARTS if is_shared else 1)
        answers = each_row(batch, first, time_limit, jobs, self._in_bulk)
        if isinstance(answers, RowVerdict):
            return replace(answers, true_label=labels[0]) if labels else answers
        results: Sequence[Result] = answers
        with suppress(Stopped, Overdue):  # the answers so far stand
            if is_shared:
                results = kept = list(paced(results, _ANSWER_WORK))
                while self._retry(kept, budget.share(1.02), jobs):
                    pass

        def item(place: int) -> Result:
            found: Result = results[place]
            if isinstance(found, Unanswered):
                return Unreached(row=found.row, id=found.id, stopped=found.stopped)
            if labels and isinstance(found, RowVerdict):
                return replace(found, true_label=labels[place])
            return found

        lazily: Any = OnDemand(item, len(batch))
        return RowVerdicts(lazily, batch.ids, has_labels=labels is not None)

    def _in_bulk(self, rows: Rows, budget: Budget) -> Iterable[Part]:
        if not self.neighbourhood.free or self.engine not in ("auto", "greedy"):
            return ()
        from threshproof.queries.verify.alternatives import by_trying

        return by_trying(self.neighbourhood.free, self._of_trial, rows, budget)

    def _of_trial(
        self, row: Decision, change: dict[int, Number] | None, is_alone: bool
    ) -> RowVerdict:
        """The answer for a row on which every change of the free features was tried."""
        if change is None:
            verdict = "vacuous" if is_alone else "proved"
            return self._answer(row, verdict=verdict, engine="greedy")
        witness = replayed(row.compiled, Goal(row.winner or 0), row.point, change)
        return _refuted_by(self._answer(row, verdict="refuted", engine="greedy"), witness)

    def _of_row(self, parts: int, row: Decision, budget: Budget) -> RowVerdict:
        unknown = self._answer(row, verdict="unknown", stopped=NO_CLASS)
        if row.winner is None:
            return unknown
        return self._decided(unknown, budget.within(max(budget.remaining / parts, _USEFUL_SECONDS)))

    def _answer(self, row: Decision, **facts: Any) -> RowVerdict:
        model = row.model
        near = self.neighbourhood.around(model, row.scope, row.point)
        own = exact_class(model, row.scope, row.point) if row.winner is None else row.winner
        return RowVerdict(
            claim=Outcome(model, near.scope, near.inputs, own, always=True),
            label=None if row.winner is None else model.classes[own],
            point=near.point,
            neighbourhood=self.neighbourhood,
            row=row.number,
            is_alone=not self.neighbourhood.free and near.is_alone,
            **facts,
        )

    def _decided(self, unknown: RowVerdict, budget: Budget) -> RowVerdict:
        found = _settled(unknown, decide(unknown.claim, self.engine, budget))
        if not self.neighbourhood.free or found.verdict == "unknown":
            return found
        if found.verdict == "refuted":
            return _refuted_by(found, _plainest(found, self.engine, budget))
        try:
            return found if _has_others(found, budget) else replace(found, verdict="vacuous")
        except Stopped as stop:
            return replace(unknown, stopped=stop.limit)

    def _retry(self, results: list[Result], budget: Budget, jobs: int) -> bool:
        """Share the time that is left among the rows that ran out. True if any was settled."""
        late = {
            place: result
            for place, result in enumerate(results)
            if isinstance(result, RowVerdict) and result.stopped == Limit.TIME
        }
        if not late or budget.spent or budget.remaining < _USEFUL_SECONDS:
            return False
        tasks = [partial(self._decided, unknown) for unknown in late.values()]
        verdicts = run(tasks, Timing(budget.remaining), jobs).done
        for place, verdict in zip(late, verdicts, strict=False):
            if isinstance(verdict, RowVerdict):
                results[place] = verdict
        return any(isinstance(x, RowVerdict) and x.verdict != "unknown" for x in verdicts)


def _settled(unknown: RowVerdict, found: Verdict) -> RowVerdict:
    scope, moves = unknown.scope, None
    if found.counterexample is not None:
        before, after = scope.values(unknown.point), _within_epsilon(unknown, found.counterexample)
        pairs = after.items()  # NaN is missing, and differs even from itself
        moves = {name: value for name, value in pairs if repr(value) != repr(before[name])}
    facts = {key: getattr(found, key) for key in ("verdict", "stopped", "engine", "labels")}
    return replace(unknown, counterexample=moves, **facts)


def _has_others(asked: RowVerdict, budget: Budget) -> bool:
    """Whether the rules allow any change to the row's free features."""
    scope, point, free = asked.scope, asked.point, _free(asked)
    kept = pinned(point, (f for f in range(len(point)) if f not in free))
    for feature in free:
        others = {feature: scope.axes[feature].without([point[feature]])}
        part = asked.claim.compiled.allowed.within(kept | others)
        if all(part.box.values()) and choose(part, "greedy").find({}, budget) is not None:
            return True
    return False


def _free(asked: RowVerdict) -> list[int]:
    return list(map(asked.scope.index, asked.neighbourhood.free))


def _plainest(found: RowVerdict, engine: Choice, budget: Budget) -> Point:
    """A counterexample with no change to spare, and if possible none to a special value."""
    scope, claim, row = found.scope, found.claim, found.point
    features, goal = scope.features, Goal(found.model.class_index(found.label))
    point = moved(row, scope.codes(found.counterexample or {}))
    if any(point[f] in features[f].special_codes for f in changed(row, point)):
        box = pinned(row, range(len(row)))
        for f in _free(found):
            own = box[f] * (row[f] in features[f].special_codes)
            box[f] = tuple(sorted(features[f].ordinary + own))
        plain = replace(claim, condition=InBox(scope, box, None, "its values are ordinary"))
        if example := decide(plain, engine, budget.within(1)).counterexample:
            point = moved(row, scope.codes(example))
    holds = partial(reaches, claim.compiled, goal)
    with suppress(Stopped):  # the counterexample stands as it is
        for f in changed(row, point):
            budget.check()
            point = nearer if holds(nearer := moved(point, {f: row[f]})) else point
        point = rounded(point, {f: features[f] for f in changed(row, point)}, holds)
    return point


def _refuted_by(asked: RowVerdict, witness: Point) -> RowVerdict:
    network = asked.claim.compiled
    moves = readable(network, asked.scope.values(witness, changed(asked.point, witness)))
    first, *others = network.possible(witness)
    return replace(asked, counterexample=moves, labels=[None if others else network.classes[first]])


def _within_epsilon(asked: RowVerdict, counterexample: Values) -> Values:
    """The counterexample with no rounded end, unless its class depends on one."""
    scope, model = asked.scope, asked.claim.compiled
    if all(axis.dtype == "int" for axis in scope.axes):
        return counterexample
    point = tuple(scope.codes(counterexample).values())
    inner = asked.neighbourhood.drawn_in(scope, asked.point, point)
    if inner == point or broken_rule(scope, inner) is not None:
        return counterexample
    return scope.values(inner) if model.possible(inner) == model.possible(point) else counterexample
