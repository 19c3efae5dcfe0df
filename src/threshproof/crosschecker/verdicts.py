"""The checks of verdicts: `verify` on a property, and `diff` on variations of a model."""

import math
from collections.abc import Iterator
from typing import Any

from threshproof.conditions.trees import Stated
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.wording import shown
from threshproof.crosschecker.counts import covered_count
from threshproof.crosschecker.record import SOLVERS, Answer, Record, read_back, used
from threshproof.crosschecker.reference.verdicts import Breaches, Differences
from threshproof.model.layers import Layer
from threshproof.model.model import Model
from threshproof.properties.claims import stated_property
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import Outcome
from threshproof.queries.diff import diff
from threshproof.queries.verify import verify
from threshproof.results.differences import Difference
from threshproof.results.verdicts import Verdict
from threshproof.solvers.engines import Engine

_FEW_INPUTS = 256


class PropertyCheck:
    def __init__(
        self,
        record: Record,
        model: Model,
        condition: Stated | None,
        options: dict[str, Any],
    ) -> None:
        self._record, self._model = record, model
        self._options = {"condition": condition, **options}
        claim = stated_property(model, condition, options)
        if not isinstance(claim, Outcome | Effect):
            raise InternalError(f"the solvers do not know the property {claim}")
        self.claim = claim
        self._theirs: Verdict | None = None
        self._verdicts = set[str]()

    def run(self, budget: Budget) -> None:
        record = self._record
        record.subject = str(self.claim)
        record.ask("greedy", "the verdict", self._by_search, budget.share(3))
        for left, engine in zip((2, 1), SOLVERS, strict=True):
            record.ask(engine, "the verdict", self._by_solver, engine, budget.share(left))

    def _by_search(self, budget: Budget) -> Answer:
        found = verify(
            self._model, **self._options, count=False, engine="greedy", time_limit=budget.remaining
        )
        if found.stopped and found.stopped != Limit.ROUNDING:
            raise Stopped(found.stopped)
        self._theirs = found
        return found.verdict, True

    def _by_solver(self, engine: Engine, budget: Budget) -> Answer:
        breaches, theirs, scope = Breaches(engine, self.claim), self._theirs, self.claim.scope
        found = breaches.verdict(budget)
        self._verdicts.add(found)
        if theirs is not None and theirs.counterexample is not None:
            codes = read_back(scope, theirs.counterexample)
            if theirs.other is not None:
                second, moved = read_back(scope, theirs.other), breaches.moved
                codes |= {axis: second[feature] for feature, axis in moved.items()}
                if any(second[f] != codes[f] for f in second.keys() - moved.keys()):
                    return f"{found}; the search's two rows differ in another feature", False
            if not breaches.include(codes, budget):
                return f"{found}; the search's counterexample is not one", False
        # The search does not look for a pair whose classes are each in doubt but do not overlap.
        has_many = len(self._model.classes) > 2
        is_weaker = found == "refuted" and has_many and isinstance(self.claim, Effect)
        agrees = theirs is None or theirs.verdict in (found, "unknown" if is_weaker else found)
        return found, agrees and len(self._verdicts) == 1


def check_differences(record: Record, model: Model, rows: list[Any], budget: Budget) -> None:
    """Unless the inputs are few, `diff` is given some `rows` as a distribution, to count less."""
    is_few = math.prod(axis.size or math.inf for axis in model.scope.axes[:64]) <= _FEW_INPUTS
    if not (is_few or rows):
        record.unchecked.append("diff, since no seeded row meets the rules")
        return
    record.kind, distribution = "diff", None if is_few else rows
    # Clauses cannot hold two sums of floats that pull against each other.
    engines = SOLVERS if all(axis.size for axis in model.scope.axes) else SOLVERS[1:]
    for words, other in _variations(model, is_few):
        record.subject, share = f"The model, against itself {words}", budget.share(1.5)
        claim = _by_search(record, model, other, distribution, share.share(3))
        for engine in () if claim is None else engines:
            arguments = engine, model, other, claim, is_few, share.share(1.5)
            record.ask(engine, "the difference", _judged, *arguments)


def _variations(model: Model, is_few: bool) -> Iterator[tuple[str, Model]]:
    """Each has its features in reverse order, which `diff` must match by name."""
    for place in used(model)[:1]:
        yield f"with no weight for {shown(model.names[place])}", _varied(model, place, 0)
    if is_few:  # only a tie tells these two apart, and in a large model that is a hard search
        yield "with the first score just lower", _varied(model, None, 1)


def _varied(model: Model, dropped: int | None, loss: int) -> Model:
    layers = []
    for depth, layer in enumerate(model.layers):
        rows, biases = [list(row) for row in layer.weights], list(layer.biases)
        if depth == 0:
            rows = [[0 if f == dropped else w for f, w in enumerate(row)][::-1] for row in rows]
        if depth == len(model.layers) - 1:
            biases[0] -= loss
        layers.append(Layer(rows, biases, strict=layer.strict, rounding=layer.rounding))
    return Model(model.features[::-1], layers, classes=model.classes, ties=model.ties)


def _by_search(
    record: Record, model: Model, other: Model, distribution: Any, budget: Budget
) -> Difference | None:
    options = {"distribution": distribution, "engine": "greedy", "time_limit": budget.remaining}
    return record.search("the difference", lambda: diff(model, other, **options))


def _judged(
    engine: Engine, model: Model, other: Model, claim: Difference, is_few: bool, budget: Budget
) -> Answer:
    if claim.verdict == "unknown" and claim.stopped != Limit.ROUNDING:
        raise Stopped(claim.stopped or Limit.METHOD)
    differences = Differences(engine, model, other)
    if claim.verdict == "unknown":
        is_refuted = differences.sure.admits({}, budget)
        return "they differ, for any rounding" if is_refuted else "not refuted", not is_refuted
    if claim.counterexample is None:
        may_differ = differences.maybe.admits({}, budget)
        return "they may differ" if may_differ else "there is none", not may_differ
    if not differences.sure.admits(read_back(model.scope, claim.counterexample), budget):
        return "the search's counterexample is not one", False
    count = claim.violations and claim.violations.count
    if not (is_few and count):
        return "they differ", True
    found = covered_count(model, differences.cubes(budget))
    if not count.lower <= found <= count.upper:
        return f"they differ on {found}, but the search has {count.lower} to {count.upper}", False
    return f"they differ on {found}", True
