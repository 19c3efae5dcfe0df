"""The checks of a row: its class, its reasons, and the fewest changes that alter it."""

from dataclasses import replace
from typing import Any

from threshproof.circuit.circuit import Ball
from threshproof.crosschecker.reasons import MOST_LISTED, ReasonCheck, can_list, suffice
from threshproof.crosschecker.record import SOLVERS, Answer, Record, read_back
from threshproof.model.axes import Box, Point, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.model.model import Model
from threshproof.model.rows import Row, Rows, Sheet
from threshproof.queries.explain import explain
from threshproof.queries.robustness import robustness
from threshproof.results.base import Result, Results, Unanswered
from threshproof.results.changes import Robustness
from threshproof.results.explanations import Explanation
from threshproof.results.wording import shown
from threshproof.solvers.reference.gates import Gates
from threshproof.solvers.reference.questions import Question
from threshproof.solvers.reference.reasons import Reasons


class RowChecks:
    """The search is always handed the user's own container, or one row's slice of it."""

    def __init__(self, record: Record, model: Model, data: Any, budget: Budget) -> None:
        is_stream = hasattr(data, "__next__")
        self._record, self._model, self._data = record, model, list(data) if is_stream else data
        self.rows = Rows(model, self._data)
        self._gates = Gates(model)
        # A table can take another way through the search than its rows do one at a time.
        record.subject = "The rows"
        self._batch = None
        if len(self.rows) > 1:
            self._batch = record.search(
                "a reason for each",
                lambda: explain(model, self._data, time_limit=budget.remaining / 4),
            )

    def check(self, number: int, budget: Budget) -> None:
        record, row = self._record, self.rows[number]
        record.subject = "The row" if row.number is None else f"Row {row.number}"
        default = self._batch[number] if self._batch else None
        if not isinstance(default, Explanation):
            default = self._ask("list the reasons", explain, number, budget.share(5))
        if default is None:
            record.complete = False
            return
        if default.label is None:
            record.unchecked.append(f"{record.subject.lower()}, whose class depends on rounding")
            return
        gates = self._gates if row.model is self._model else Gates(row.model)
        own, full = row.model.class_index(default.label), None
        if can_list(row.model):
            full = self._ask("list the reasons", explain, number, budget.share(5), k=MOST_LISTED)
        reasons = ReasonCheck(record, gates, own, row.point, default, full)
        reasons.run(budget.share(1.3))
        self._distances(number, row, gates, own, reasons, budget)
        asked = "a reason against one flip suffices"
        if local := self._ask(asked, explain, number, budget.share(3), flips=1):
            kept, ball = [read_back(row.model, each) for each in local.reasons], Ball(row.point, 1)
            for engine in SOLVERS:
                escapes, share = reasons.solvers[engine].escapes, budget.share(1.5)
                record.ask(engine, asked, suffice, row.model, escapes, kept, share, ball)

    def _distances(
        self, number: int, row: Row, gates: Gates, own: int, reasons: ReasonCheck, budget: Budget
    ) -> None:
        record, model = self._record, row.model
        asked, share = "the fewest flips", budget.share(2 + model.is_binary)
        if flips := self._ask(asked, robustness, number, share.share(3), engine="greedy"):
            for engine in record.counters(model, asked):
                solver = reasons.solvers[engine]
                record.ask(engine, asked, _flips, solver, row, flips, share.share(1.5))
        asked, share = "the fewest active inputs", budget.share(2)
        if model.is_binary and (
            active := self._ask(asked, explain, number, share.share(3), active=True)
        ):
            for engine in record.counters(model, asked):
                sure, maybe = (
                    reasons.solvers[engine].question(gates.gives(own, surely=surely))
                    for surely in (True, False)
                )
                record.ask(engine, asked, _active, sure, maybe, row, active, share.share(1.5))

    def _ask(self, asked: str, function: Any, number: int, budget: Budget, **options: Any) -> Any:
        """A public function's answer for one row, or None if it has none."""

        def call() -> Result:
            data = self._data if self.rows.single else _one_row(self._data, number)
            found = function(self._model, data, time_limit=budget.remaining, **options)
            answer: Result = found[0] if isinstance(found, Results) else found
            if isinstance(answer, Unanswered):
                raise Stopped(answer.stopped or Limit.TIME)
            if not isinstance(answer, Explanation | Robustness):
                raise InternalError(f"a row that can be read got no answer: {answer}")
            return answer

        return self._record.search(asked, call)


def _one_row(data: Any, number: int) -> Any:
    """A table of one row, in the same kind of container and with the same types."""
    if isinstance(data, Sheet):
        return replace(data, cells=[data.cells[number]], lines=(), faults={})
    if hasattr(data, "iloc"):
        return data.iloc[[number]]
    if hasattr(data, "shape"):
        return (data.tocsr() if hasattr(data, "tocsr") else data)[number : number + 1]
    return [(data if isinstance(data, list | tuple) else list(data))[number]]


def _flips(solver: Reasons, row: Row, claim: Robustness, budget: Budget) -> Answer:
    if claim.witness is not None:
        codes = dict(enumerate(row.point)) | read_back(row.model, claim.witness)
        distance = sum(code != codes[feature] for feature, code in enumerate(row.point))
        if distance != claim.upper or not solver.sure_escapes.admits(codes, budget):
            return f"{claim.witness} is not a change of {claim.upper} that alters the class", False
    if claim.lower is None:
        can_change = solver.escapes.admits({}, budget)
        return "there is a way" if can_change else "there is no way", not can_change
    return _none_nearer(solver.escapes, {}, row.point, claim.lower, budget)


def _active(
    sure: Question, maybe: Question, row: Row, claim: Explanation, budget: Budget
) -> Answer:
    on, off = read_back(row.model, claim.reasons[0]), (0,) * len(row.point)
    box = pinned(off, [feature for feature, code in enumerate(row.point) if not code])
    if on.keys() & box.keys() or not sure.admits(dict(enumerate(off)) | on, budget):
        return f"{claim.reason} does not keep class {shown(claim.label)}", False
    if not claim.shortest:
        return f"{len(on)} suffice", True
    return _none_nearer(maybe, box, off, len(on), budget)


def _none_nearer(goal: Question, box: Box, centre: Point, lower: int, budget: Budget) -> Answer:
    if lower and goal.find(box, budget, Ball(centre, lower - 1)) is not None:
        return f"fewer than {lower}", False
    return f"none below {lower}", True
