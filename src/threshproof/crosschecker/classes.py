"""The checks of a whole class: its reasons, its count, and the features that matter to it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.wording import shown, span
from threshproof.crosschecker.counts import MOST_COUNTED, covered_count
from threshproof.crosschecker.reasons import MOST_LISTED, ReasonCheck
from threshproof.crosschecker.record import Answer, Record, used
from threshproof.crosschecker.reference.enumerator import Literals, Reasons
from threshproof.crosschecker.reference.gates import ModelGates
from threshproof.greedy.counting.narrowing import bound_share
from threshproof.greedy.counting.tally import tally_of
from threshproof.model.model import Model
from threshproof.model.rounding import restated
from threshproof.queries.bounds import bounds
from threshproof.queries.explain import explain
from threshproof.queries.measure import population
from threshproof.queries.relevance import relevance
from threshproof.results.explanations import Relevance
from threshproof.rows.distributions import within_gap

_FEW_LITERALS = 25
_OVERLAP_GAP = 2e-3
_OVERLAP_SECONDS = 5


def has_listable_classes(model: Model) -> bool:
    """Whether the solvers can be asked about whole classes, with no row."""
    literals = sum(model.scope.axes[feature].size or math.inf for feature in used(model))
    return (model.is_neuron and not model.rules) or literals <= _FEW_LITERALS


class ClassChecks:
    def __init__(self, record: Record, model: Model, budget: Budget) -> None:
        self._record, self._model, self._gates = record, model, ModelGates(model)
        self._budget = budget
        record.subject = "The classes"
        seconds = budget.remaining / 5
        self._answers = record.search(
            "list the reasons",
            lambda: [explain(model, k=k, time_limit=seconds) for k in (1, MOST_LISTED)],
        )

    def check(self, own: int, budget: Budget) -> None:
        record, model = self._record, self._model
        if self._answers is None:
            record.complete = False
            return
        record.subject = f"Class {shown(model.classes[own])}"
        default, full = (answers[own] for answers in self._answers)
        reasons = ReasonCheck(record, self._gates, own, None, default, full)
        reasons.run(budget.share(1.1))
        is_last_of_a_neuron = model.is_neuron and not model.rules and own == 1
        size = math.prod(model.scope.axes[feature].size or math.inf for feature in used(model)[:64])
        record.kind = "counts and probabilities"
        if reasons.lists and size <= MOST_COUNTED and all(axis.size for axis in model.scope.axes):
            for engine, found in reasons.lists.items():
                solver = reasons.solvers[engine]
                record.ask(engine, "the count of inputs", self._count, solver, own, found, budget)
        else:
            record.unchecked.append("the counts, by a solver")
            if is_last_of_a_neuron:
                asked = "the probability, by the grid and by the default method"
                record.ask("greedy", asked, _overlap, model, budget)
        record.kind = "relevance"
        for engine, found in reasons.lists.items() if is_last_of_a_neuron else ():
            if found:
                record.ask(engine, "the features that matter", _matter, model, found, budget)

    @cached_property
    def _bounds(self) -> Any:
        """None if the rules allow only values that have no weight."""
        with suppress(InputError):
            return bounds(self._model, gap=0, samples=0, time_limit=self._budget.remaining / 2)
        return None

    def _count(
        self, solver: Reasons, own: int, reasons: Sequence[Literals], budget: Budget
    ) -> Answer:
        """The allowed inputs that a solver's reasons cover are those that surely have the class.

        Of two classes, the other may have all the rest. With more, each has its own upper count.
        """
        model, allowing = self._model, solver.allowing(budget)
        lower, total = covered_count(model, reasons, allowing), covered_count(model, allowing)
        if not total or self._bounds is None:
            return f"{total:,} inputs have weight", not total and self._bounds is None
        other, upper = own, lower
        if len(model.classes) == 2:
            other, upper = 1 - own, total - lower
        elif self._gates.rounds:
            upper = covered_count(model, solver.permitting(budget), allowing)
        for place, end, count in ((own, "lower", lower), (other, "upper", upper)):
            share = self._bounds[place]
            if share.stopped not in (None, Limit.ROUNDING):
                raise Stopped(share.stopped)
            found = getattr(share.count, end), getattr(share.probability, end)
            if found != (count, Fraction(count, total)):
                ours = f"class {shown(share.label)} has the {end} count {count:,} of {total:,}"
                theirs = f"{span(*share.count)}, with probability {span(*share.probability)}"
                return f"{ours}, but the search has {theirs}", False
        return f"{lower:,} of {total:,}", True


def _matter(neuron: Model, reasons: Sequence[Literals], budget: Budget) -> Answer:
    """A neuron's reasons agree on each feature, so one row has them all."""
    codes = {feature: code for reason in reasons for feature, code in reason.items()}
    row = neuron.scope.values([codes.get(feature, 0) for feature in range(len(neuron.features))])
    claim: Relevance = relevance(neuron, row, time_limit=budget.remaining)
    if claim.stopped not in (None, Limit.ROUNDING):
        raise Stopped(claim.stopped)
    seen = {neuron.names[feature] for feature in codes}
    always = {neuron.names[f] for f in codes if all(f in reason for reason in reasons)}
    is_within = always.issuperset(claim.every) and (seen - always).issuperset(claim.some)
    return str(len(seen)), is_within and seen.isdisjoint(claim.none)


def _overlap(model: Model, budget: Budget) -> Answer:
    """Two of the search's own methods, where the solvers cannot count."""
    exact = restated(model, model.scope.varied(is_exact=True))
    test = ModelGates(exact).beats(1, 0, surely=True)
    marginals = population(exact, exact.scope).marginals
    tally = tally_of(test, 0, exact.scope.axes, marginals, budget)
    grid = bound_share(tally, within_gap(_OVERLAP_GAP), budget.within(_OVERLAP_SECONDS), "grid")
    seconds = min(budget.remaining, _OVERLAP_SECONDS)
    default = bounds(exact, gap=_OVERLAP_GAP, samples=0, time_limit=seconds)[1]
    if limit := grid.stopped or default.stopped:  # wide bounds would overlap whatever was true
        raise Stopped(limit)
    text = f"{span(*grid.interval)}, and {span(*default.probability)}"
    return text, (grid.interval & default.probability).gap >= 0
