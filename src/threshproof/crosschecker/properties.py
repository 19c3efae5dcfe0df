"""The check of a property: the verdict of `verify`, and each solver's own."""

from typing import Any

from threshproof.circuit.oracle import Engine
from threshproof.conditions.claims import stated_property
from threshproof.conditions.effects import Effect
from threshproof.conditions.properties import Outcome
from threshproof.conditions.trees import Condition
from threshproof.crosschecker.record import SOLVERS, Answer, Record, read_back
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.model.model import Model
from threshproof.queries.verify import verify
from threshproof.results.verdicts import Verdict
from threshproof.solvers.reference.properties import Breaches


class PropertyCheck:
    def __init__(
        self,
        record: Record,
        model: Model,
        condition: Condition | str | None,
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
        breaches, theirs, model = Breaches(engine, self.claim), self._theirs, self.claim.model
        found = breaches.verdict(budget)
        self._verdicts.add(found)
        if theirs is not None and theirs.counterexample is not None:
            codes = read_back(model, theirs.counterexample)
            if theirs.other is not None:
                second, moved = read_back(model, theirs.other), breaches.moved
                codes |= {axis: second[feature] for feature, axis in moved.items()}
                if any(second[f] != codes[f] for f in second.keys() - moved.keys()):
                    return f"{found}; the search's two rows differ in another feature", False
            if not breaches.include(codes, budget):
                return f"{found}; the search's counterexample is not one", False
        # The search does not look for a pair whose classes are each in doubt but do not overlap.
        is_weaker = found == "refuted" and len(model.classes) > 2 and isinstance(self.claim, Effect)
        agrees = theirs is None or theirs.verdict in (found, "unknown" if is_weaker else found)
        return found, agrees and len(self._verdicts) == 1
