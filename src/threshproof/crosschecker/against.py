"""`crosscheck(against=)`: whether the user's lists are exactly each class's prime implicants.

A reason that the search also lists has been found twice. A solver judges any other, and confirms
one that the user lacks, so no fault is reported on the search's word alone.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from threshproof.core.axes import pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.wording import as_json, plural, shown
from threshproof.crosschecker.own_lists import Against, Codes, lists_of
from threshproof.crosschecker.record import Answer, Record, read_back
from threshproof.crosschecker.reference.enumerator import Reasons
from threshproof.crosschecker.reference.gates import ModelGates
from threshproof.crosschecker.shrinking import Case
from threshproof.model.model import Model
from threshproof.queries.explain import explain
from threshproof.results.explanations import Explanation
from threshproof.results.verdicts import Fault, ListCheck

_SHRINK_SECONDS = 20


def check_against(model: Model, against: Against, budget: Budget) -> ListCheck:
    record, fault = Record(), None
    try:
        fault = _first_fault(record, model, lists_of(model, against, budget), budget)
    except Stopped as stop:
        record.stopped = stop.limit
    shrunk, program = None, None
    if fault and callable(against):
        with suppress(Stopped):
            shrunk, program = _shrunk(fault, against, budget.within(_SHRINK_SECONDS))
    return ListCheck(
        model=model,
        scope=model.scope,
        checks=record.checks,
        complete=record.covered == len(model.classes),
        unchecked=[],
        case=program,
        subjects="classes",
        covered=record.covered,
        total=len(model.classes),
        compared=["reasons"] * bool(record.covered),
        stopped=record.stopped,
        fault=fault,
        shrunk=shrunk,
    )


def _first_fault(
    record: Record, model: Model, lists: Sequence[list[Codes]], budget: Budget
) -> Fault | None:
    # One more than the user has is enough to show that one is missing.
    known = explain(model, k=max(map(len, lists)) + 1, time_limit=budget.remaining / 2)
    judges = [_Judge(model, own, known[own]) for own in range(len(lists))]
    for own, (judge, reasons) in enumerate(zip(judges, lists, strict=True)):
        record.subject = f"Class {shown(model.classes[own])}"
        asked, share = f"your {plural(len(reasons), 'reason')}", budget.share(len(lists) - own)
        record.covered += record.ask("greedy", asked, judge.run, reasons, share) is not None
    return next((judge.fault for judge in judges if judge.fault), None)


class _Judge:
    """One class. `known` is the search's list, which may be partial."""

    def __init__(self, model: Model, own: int, known: Explanation) -> None:
        self._model, self._own, self._known = model, own, known
        self.fault: Fault | None = None

    @cached_property
    def _solver(self) -> Reasons:
        return Reasons("smt", ModelGates(self._model), self._own)

    def run(self, reasons: Sequence[Codes], budget: Budget) -> Answer:
        known = self._known
        primes = [read_back(known.scope, reason) for reason in known.reasons if known.minimal]
        given = set(map(_key, reasons))
        absent = next((prime for prime in primes if _key(prime) not in given), None)
        try:
            self.fault = self._first_wrong(reasons, primes, budget.share(1.2))
        except Stopped:
            if absent is None:
                raise
        if absent is not None and not self.fault:
            if self._flaw(absent, None, budget):
                raise InternalError("the search lists a reason that the solver rejects")
            self.fault = self._fault("missing", absent, None)
        if self.fault:
            return str(self.fault), False
        if not (known.complete and (known.minimal or not known.reasons)):
            raise Stopped(known.stopped or Limit.METHOD)
        if len(reasons) != len(primes):
            raise InternalError("the search lacks a reason that the solver confirms")
        return "exactly the prime implicants", True

    def _first_wrong(
        self, reasons: Sequence[Codes], primes: Sequence[Codes], budget: Budget
    ) -> Fault | None:
        """A reason that cannot be judged does not hide a later one that is surely wrong."""
        right, seen, doubt = set(map(_key, primes)), set(), None
        for place, reason in enumerate(reasons):
            budget.check()
            if (key := _key(reason)) in seen:
                return self._fault("repeated", reason, place)
            seen.add(key)
            try:
                if key not in right and (fault := self._flaw(reason, place, budget)):
                    return fault
            except Stopped as stop:
                doubt = stop
        if doubt:
            raise doubt
        return None

    def _flaw(self, reason: Codes, place: int | None, budget: Budget) -> Fault | None:
        """What keeps a set of values from being a prime implicant, by the solver."""
        solver, model = self._solver, self._model
        if (point := solver.sure_counterexamples.find(pinned(reason, reason), budget)) is not None:
            return self._fault("insufficient", reason, place, witness=model.scope.values(point))
        if (
            solver.counterexamples is not solver.sure_counterexamples
            and solver.counterexamples.admits(reason, budget)
        ):
            raise Stopped(Limit.ROUNDING)
        if model.rules and not solver.inputs.admits(reason, budget):
            return self._fault("vacuous", reason, place)
        if (feature := solver.counterexamples.needless(reason, budget)) is not None:
            return self._fault("not minimal", reason, place, spare=model.names[feature])
        return None

    def _fault(self, kind: Any, reason: Codes, place: int | None, **evidence: Any) -> Fault:
        model = self._model
        values = model.scope.values(reason, reason)
        return Fault(kind, model.classes[self._own], values, place, model, **evidence)


def _key(reason: Codes) -> frozenset[object]:
    return frozenset(reason.items())


def _shrunk(
    fault: Fault, method: Callable[[Any, Any], Any], budget: Budget
) -> tuple[Fault | None, str | None]:
    """The same kind of fault on a smaller model, and a program that shows it."""
    smallest: list[tuple[Fault, list[list[Codes]]]] = []

    def fails(case: Case, budget: Budget) -> bool:
        try:
            lists = lists_of(case.model, method, budget)
        except Exception:  # a method need not take every model, such as one with no inputs
            return False
        found = _first_fault(Record(), case.model, lists, budget)
        if found is None or found.kind != fault.kind:
            return False
        smallest[:] = [(found, lists)]
        return True

    with suppress(Stopped):
        Case(fault.model).shrunk(fails, budget.share(2))
        if not smallest:  # the fault may need a feature that the model does not read
            Case(fault.model).shrunk(fails, budget, tries_unread=True)
    if not smallest:
        return None, None
    [(found, lists)] = smallest
    model = found.model
    given = {
        label: [as_json(model.scope.values(reason, reason)) for reason in reasons]
        for label, reasons in zip(model.classes, lists, strict=True)
    }
    return found, Case(model).program({"against": given})
