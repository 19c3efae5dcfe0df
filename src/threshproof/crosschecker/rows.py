"""The checks of a row, in turn. Those of the fewest changes that alter its class are here."""

from dataclasses import replace
from functools import partial
from typing import Any

from threshproof.core.axes import Ball, Box, Point, pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.wording import shown
from threshproof.crosschecker.counts import check_slice
from threshproof.crosschecker.neighbourhoods import check_epsilons, check_flips
from threshproof.crosschecker.reasons import (
    MOST_LISTED,
    ReasonCheck,
    can_list,
    check_widened,
    suffice,
)
from threshproof.crosschecker.record import (
    SOLVERS,
    Answer,
    AskedRow,
    Record,
    is_small,
    read_back,
)
from threshproof.crosschecker.recourse import check_recourse
from threshproof.crosschecker.reference.enumerator import GateSolver, Reasons
from threshproof.crosschecker.reference.gates import ModelGates
from threshproof.crosschecker.reference.scopes import model_in
from threshproof.model.model import Model
from threshproof.queries.explain import explain
from threshproof.queries.robustness import robustness
from threshproof.results.base import Result, Results, Unanswered
from threshproof.results.explanations import AboutRow, Explanation
from threshproof.results.robustness import Robustness, RowVerdict
from threshproof.rows.containers import Sheet
from threshproof.rows.reader import Row, Rows
from threshproof.solvers.engines import Engine


class RowChecks:
    """The search is always handed the user's own container, or one row's slice of it."""

    def __init__(self, record: Record, model: Model, data: Any, budget: Budget) -> None:
        is_stream = hasattr(data, "__next__")
        self._record, self._model, self._data = record, model, list(data) if is_stream else data
        self.rows = Rows(model, self._data)
        self._gates, self._has_slice = ModelGates(model), False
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
        ask = partial(self._ask, number)
        default = self._batch[number] if self._batch else None
        if not isinstance(default, Explanation):
            default = ask("list the reasons", explain, budget.share(5))
        if default is None:
            record.complete = False
            return
        if default.label is None:
            record.unchecked.append(f"{record.subject.lower()}, whose class depends on rounding")
            return
        model = record.search("the row's scope", partial(model_in, self._model, row.scope))
        if model is None:
            return
        gates = self._gates if model is self._model else ModelGates(model)
        own, full = model.class_index(default.label), None
        if self._is_near_a_tie(row, gates, own, budget):
            return
        if can_list(model):
            full = ask("list the reasons", explain, budget.share(5), k=MOST_LISTED)
        reasons = ReasonCheck(record, gates, own, row.point, default, full)
        reasons.run(budget.share(1.3))
        asked = AskedRow(record, gates, row.point, own, reasons.solvers, ask)
        fewest, counters = _check_fewest_flips(asked, budget.share(2 + row.scope.is_binary))
        _check_fewest_active(asked, budget.share(2))
        record.kind = "neighbourhoods"
        _check_local_reason(asked, budget.share(1.5))
        check_flips(asked, fewest if counters == list(SOLVERS) else None, budget.share(2))
        check_epsilons(asked, budget.share(2))
        if len(model.layers) > 1 and not is_small(model):
            record.unchecked.append(
                "widened reasons, recourse and probabilities, since the network is large"
            )
            return
        record.kind = "widened reasons"
        check_widened(asked, budget.share(2))
        record.kind = "recourse"
        check_recourse(asked, counters, budget.share(1.3))
        if not self._has_slice:  # one row is enough, since it only says where the slice lies
            self._has_slice, record.kind = True, "probabilities"
            check_slice(asked, budget)

    def _is_near_a_tie(self, row: Row, gates: ModelGates, own: int, budget: Budget) -> bool:
        """Whether the row has a class only by a smaller bound on rounding that holds for itself.

        Its reasons speak of other inputs too, so then the class is all that can be checked.
        """
        source, record = self._model.source, self._record
        codes = dict(enumerate(row.point))
        if not (source and (source.whole or source.sparse)):
            return False
        if not Reasons("smt", gates, own).counterexamples.admits(codes, budget):
            return False
        model = model_in(self._model, row.scope, pinned(codes, codes))
        counterexamples = Reasons("smt", ModelGates(model), own).counterexamples
        record.kind = "classes"
        record.ask(
            "smt", "the row forces the class", suffice, model, counterexamples, [codes], budget
        )
        record.unchecked.append(f"the reasons of {record.subject.lower()}, which is near a tie")
        return True

    def _ask(self, number: int, asked: str, function: Any, budget: Budget, **options: Any) -> Any:
        """A public function's answer for one row, or None if it has none."""

        def call() -> Result:
            data = self._data if self.rows.single else _one_row(self._data, number)
            found = function(self._model, data, time_limit=budget.remaining, **options)
            answer: Result = found[0] if isinstance(found, Results) else found
            if isinstance(answer, Unanswered):
                raise Stopped(answer.stopped or Limit.TIME)
            if not isinstance(answer, AboutRow | RowVerdict):
                raise InternalError(f"a row that can be read got no answer: {answer}")
            return answer

        return self._record.search(asked, call)


def _check_fewest_flips(row: AskedRow, budget: Budget) -> tuple[Robustness | None, list[Engine]]:
    """Also returns the solvers that answered. The others are spared more such counting."""
    record, counters = row.record, []
    record.kind = asked = "the fewest flips"
    flips: Robustness | None = row.ask(asked, robustness, budget.share(3), engine="greedy")
    for engine in record.counters(row.model, asked) if flips else ():
        share = budget.share(1.5)
        if record.ask(engine, asked, _flips, row.solvers[engine], row, flips, share) is not None:
            counters.append(engine)
    return flips, counters


def _check_fewest_active(row: AskedRow, budget: Budget) -> None:
    record, model = row.record, row.model
    record.kind = asked = "the fewest active inputs"
    if model.scope.is_binary and (active := row.ask(asked, explain, budget.share(3), active=True)):
        for engine in record.counters(model, asked):
            sure, maybe = (
                row.solvers[engine].question(row.gates.gives(row.own, surely=surely))
                for surely in (True, False)
            )
            record.ask(engine, asked, _active, sure, maybe, row, active, budget.share(1.5))


def _check_local_reason(row: AskedRow, budget: Budget) -> None:
    asked = "a reason against one flip suffices"
    if local := row.ask(asked, explain, budget.share(3), flips=1):
        kept, ball = [read_back(row.scope, each) for each in local.reasons], Ball(row.point, 1)
        for engine, solver in row.solvers.items():
            share = budget.share(1.5)
            row.record.ask(
                engine, asked, suffice, row.model, solver.counterexamples, kept, share, ball
            )


def _one_row(data: Any, number: int) -> Any:
    """A table of one row, in the same kind of container and with the same types."""
    if isinstance(data, Sheet):
        return replace(data, cells=[data.cells[number]], lines=(), faults={})
    if hasattr(data, "iloc"):
        return data.iloc[[number]]
    if hasattr(data, "shape"):
        return (data.tocsr() if hasattr(data, "tocsr") else data)[number : number + 1]
    return [(data if isinstance(data, list | tuple) else list(data))[number]]


def _flips(solver: Reasons, row: AskedRow, claim: Robustness, budget: Budget) -> Answer:
    if claim.witness is not None:
        codes = dict(enumerate(row.point)) | read_back(row.scope, claim.witness)
        distance = sum(code != codes[feature] for feature, code in enumerate(row.point))
        if distance != claim.upper or not solver.sure_counterexamples.admits(codes, budget):
            return f"{claim.witness} is not a change of {claim.upper} that alters the class", False
    if claim.lower is None:
        can_change = solver.counterexamples.admits({}, budget)
        return "there is a way" if can_change else "there is no way", not can_change
    return _none_nearer(solver.counterexamples, {}, row.point, claim.lower, budget)


def _active(
    sure: GateSolver, maybe: GateSolver, row: AskedRow, claim: Explanation, budget: Budget
) -> Answer:
    on, off = read_back(row.scope, claim.reasons[0]), (0,) * len(row.point)
    box = pinned(off, [feature for feature, code in enumerate(row.point) if not code])
    if on.keys() & box.keys() or not sure.admits(dict(enumerate(off)) | on, budget):
        return f"{claim.reason} does not keep class {shown(claim.label)}", False
    if not claim.shortest:
        return f"{len(on)} suffice", True
    return _none_nearer(maybe, box, off, len(on), budget)


def _none_nearer(goal: GateSolver, box: Box, centre: Point, lower: int, budget: Budget) -> Answer:
    if lower and goal.find(box, budget, Ball(centre, lower - 1)) is not None:
        return f"fewer than {lower}", False
    return f"none below {lower}", True
