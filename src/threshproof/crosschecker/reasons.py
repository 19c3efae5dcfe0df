"""The reasons that `explain` gave, against the solvers' lists or else claim by claim."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from threshproof.core.axes import Ball, Domain, Point, contains
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.wording import plural, shown
from threshproof.crosschecker.record import SOLVERS, Answer, AskedRow, Record, read_back, used
from threshproof.crosschecker.reference.enumerator import GateSolver, Literals, Reasons
from threshproof.crosschecker.reference.gates import ModelGates, codes_of
from threshproof.model.features import Feature, Numeric
from threshproof.model.model import Model
from threshproof.queries.explain import explain
from threshproof.results.explanations import Categories, Explanation, Range
from threshproof.solvers.engines import Engine

MOST_LISTED = 5000
_CLAIMED = 3
_FEW_FEATURES = 16


def can_list(model: Model) -> bool:
    """Whether it is worth asking the search for more than one reason."""
    return model.is_one_test or len(used(model)) <= _FEW_FEATURES


class ReasonCheck:
    """`default` is what `explain` gives with no options, and `full` with `k=MOST_LISTED`."""

    def __init__(
        self,
        record: Record,
        gates: ModelGates,
        own: int,
        point: Point | None,
        default: Explanation,
        full: Explanation | None,
    ) -> None:
        self._record, self._model, self._point = record, gates.model, point
        self._default, self._full = default, full or default
        # Rounding takes away the claim to be complete, but every reason that clears it is listed.
        is_short = len(self._full.reasons) < (MOST_LISTED if full else 1)
        self._is_whole = self._full.complete or (is_short and self._full.stopped == Limit.ROUNDING)
        self.solvers = {engine: Reasons(engine, gates, own, point) for engine in SOLVERS}
        self.lists: dict[Engine, list[Literals]] = {}
        """The reasons of each solver that found them all."""

    def run(self, budget: Budget) -> None:
        record = self._record
        record.kind = "reasons"
        if not record.ask("greedy", "list the reasons", self._listed_by_search):
            record.complete = False
            return
        for left, engine in zip((3, 1.3), SOLVERS, strict=True) if self._is_whole else ():
            record.ask(engine, "list the reasons", self._listed_by, engine, budget.share(left))
        if len(self.lists) < len(SOLVERS):
            record.complete = False
            if not self._is_whole:
                record.unchecked.append("the full lists of reasons, which are too long")
            self._confirm(budget)

    def _listed_by_search(self) -> Answer:
        full = self._full
        if not full.reasons and not self._is_whole:
            raise Stopped(full.stopped or Limit.METHOD)
        sizes = list(map(len, full.reasons))
        if full.shortest and sizes != sorted(sizes):
            return "the shortest do not come first", False
        for reason in self._claims if self._point is not None else ():
            if any(code != (self._point or ())[feature] for feature, code in reason.items()):
                return f"{self._named(reason)} is not true of the row", False
        return "the first " * (not self._is_whole) + plural(len(sizes), "reason"), True

    def _listed_by(self, engine: Engine, budget: Budget) -> Answer:
        solver, default = self.solvers[engine], self._default
        reasons = solver.listed(budget)
        found = {frozenset(reason.items()) for reason in reasons}
        theirs = {frozenset(reason.items()) for reason in _first(self._full, MOST_LISTED)}
        counted = plural(len(found), "reason")
        if odd := found ^ theirs:
            first = dict(min(odd, key=lambda each: (len(each), sorted(each))))
            answer = f"{counted}; only one engine has {self._named(first)}", False
        elif len(theirs) < len(self._full.reasons):
            answer = f"{counted}; the search lists one twice", False
        elif fault := _fault(default, reasons):
            answer = f"{counted}; the default answer, {default.reason}, {fault}", False
        else:
            answer = f"the same {counted}", True
            # Under rounding, "minimal" says more than that no part of a reason is one.
            if self._model.rounds and (minimal := self._minimal_claims):
                needed = self._needed(solver.sure_counterexamples, minimal, budget)
                answer = answer if needed[1] else needed
        self.lists[engine] = reasons
        return answer

    @cached_property
    def _claims(self) -> list[Literals]:
        """The default answer's reason, and the next ones of the list."""
        default = _first(self._default)
        return [*default, *(r for r in _first(self._full) if r not in default)][:_CLAIMED]

    @cached_property
    def _minimal_claims(self) -> list[Literals]:
        called = [r for each in (self._default, self._full) if each.minimal for r in _first(each)]
        return [reason for reason in self._claims if reason in called]

    def _confirm(self, budget: Budget) -> None:
        record, claims, answers = self._record, self._claims, (self._default, self._full)
        if not claims:
            return
        first = "the first reason"
        if len(claims) > 1:
            first = f"each of the first {len(claims)} reasons"
        is_rounded = all(each.minimal or each.stopped == Limit.ROUNDING for each in answers)
        for left, (engine, solver) in zip((3, 1.4), self.solvers.items(), strict=True):
            share, asked = budget.share(left), f"{first} needs all its features"
            record.ask(engine, f"{first} forces the class", self._force, solver, share)
            if is_rounded and len(self._minimal_claims) < len(claims):
                record.ask(engine, asked, self._needed, solver.counterexamples, claims, share)
            elif minimal := self._minimal_claims:
                record.ask(engine, asked, self._needed, solver.sure_counterexamples, minimal, share)
        is_unate = self.solvers["smt"].is_unate
        sizes = [
            len(each.reasons[0])
            for each in answers
            if each.reasons and (each.shortest or (is_unate and each.stopped == Limit.ROUNDING))
        ]
        if sizes and is_unate:
            for engine, solver in self.solvers.items():
                record.ask(engine, "no reason is shorter", _shortest, solver, max(sizes), budget)
        elif sizes:
            record.unchecked.append("that no reason is shorter")

    def _force(self, solver: Reasons, budget: Budget) -> Answer:
        for reason in self._claims if self._model.rules else ():
            if not solver.inputs.admits(reason, budget):
                return f"no: no allowed input meets {self._named(reason)}", False
        return suffice(self._model, solver.counterexamples, self._claims, budget)

    def _needed(
        self, counterexamples: GateSolver, reasons: Sequence[Literals], budget: Budget
    ) -> Answer:
        for reason in reasons:
            if (feature := counterexamples.needless(reason, budget)) is not None:
                name = shown(self._model.names[feature])
                return f"no: {name} is not surely needed in {self._named(reason)}", False
        return f"yes, all {sum(map(len, reasons)):,}", True

    def _named(self, reason: Literals) -> Mapping[str, object]:
        return self._model.scope.values(reason, sorted(reason))


def suffice(
    model: Model,
    counterexamples: GateSolver,
    reasons: Sequence[Literals],
    budget: Budget,
    ball: Ball | None = None,
) -> Answer:
    for reason in reasons:
        if counterexamples.admits(reason, budget, ball):
            return f"no: {model.scope.values(reason, reason)} does not", False
    return "yes", True


def _first(answer: Explanation, count: int = _CLAIMED) -> list[Literals]:
    return [read_back(answer.scope, reason) for reason in answer.reasons[:count]]


def _fault(default: Explanation, reasons: Sequence[Literals]) -> str:
    """What is false in an answer of at most one reason, given them all."""
    if default.complete and len(default.reasons) < len(reasons):
        return "is not all"
    for reason in _first(default):
        if not any(each.items() <= reason.items() for each in reasons):
            return "does not force the class"
        if default.minimal and reason not in reasons:
            return "has a feature to spare"
        if default.shortest and len(reason) > min(map(len, reasons)):
            return "is not a shortest reason"
    return ""


def _shortest(solver: Reasons, size: int, budget: Budget) -> Answer:
    if solver.has_shorter(size, budget):
        return f"no: one has fewer than {size} features", False
    return f"yes, none has fewer than {size}", True


def check_widened(row: AskedRow, budget: Budget) -> None:
    asked = "a widened reason forces the class"
    if claim := row.ask(asked, explain, budget.share(3), widen=True):
        for engine, solver in row.solvers.items():
            row.record.ask(engine, asked, _forces, row, solver, claim, budget.share(1.5))


def _forces(row: AskedRow, solver: Reasons, claim: Explanation, budget: Budget) -> Answer:
    if not claim.widened:
        raise Stopped(claim.stopped or Limit.METHOD)
    model, box = row.model, {}
    for name, extent in claim.widened[0].items():
        place = model.scope.index(name)
        box[place] = _codes(model.features[place], extent)
    if not all(contains(domain, row.point[place]) for place, domain in box.items()):
        return f"no: the row does not meet {claim.sentence()}", False
    if solver.counterexamples.find(box, budget) is not None:
        return f"no: {claim.sentence()} does not", False
    return "yes", True


def _codes(feature: Feature, extent: Range | Categories) -> Domain:
    """An open end takes in every number of the scope on that side, special codes included."""
    if not isinstance(extent, Range):
        codes = [feature.code(value) for value in extent]
        return tuple((code, code) for code in sorted(codes))
    assert isinstance(feature, Numeric)
    missing = codes_of(feature, [None])
    numbers = feature.axis.without([*missing, *feature.special[: len(feature.unlisted)]])
    low = numbers[0][0] if extent.low is None else feature.code(extent.low)
    high = numbers[-1][1] if extent.high is None else feature.code(extent.high)
    spans = [(code, code) for code in missing if extent.missing]
    spans += [(max(low, first), min(high, last)) for first, last in numbers]
    return tuple((first, last) for first, last in spans if first <= last)
