"""Short reasons that hold with a probability: a certified one where counting can give that."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InputError, located
from threshproof.core.numbers import Number, exact
from threshproof.model.model import Model
from threshproof.queries.choose import solve
from threshproof.queries.explain.completions import Completions
from threshproof.queries.explain.reasons import ReasonRequest
from threshproof.queries.explain.sampled import Search, can_test
from threshproof.queries.measure import Population, class_share, population, within_rules
from threshproof.queries.options import Amount
from threshproof.results.explanations import Explanation
from threshproof.rows.distributions import Interval, Marginal
from threshproof.rows.images import pixels
from threshproof.rows.reader import Row
from threshproof.rows.sampling import Sampler

_FINEST = 200
"""An interval this many times narrower than the allowed risk is not narrowed further."""
_CONFIDENCE = 0.999999
_CERTAIN = Interval(Fraction(1), Fraction(1))

Groups = Sequence[Sequence[int]]
"""Sets of features that are kept or left together."""


@dataclass(frozen=True)
class LikelyRequest:
    """A reason must give its class with the probability `level`, among the `inputs`."""

    inputs: Population
    level: Number
    confidence: float
    """That of an estimate."""

    @staticmethod
    def of(
        model: Model, precision: Amount, distribution: object, confidence: "Amount | None"
    ) -> "LikelyRequest":
        with located("precision"):
            level = exact(repr(precision) if isinstance(precision, float) else precision)
            if not 0 < level <= 1:
                raise InputError("it must be above 0 and at most 1")
        with located("confidence"):
            sureness = exact(_CONFIDENCE if confidence is None else confidence)
            if not (0 < sureness < 1 and float(sureness) < 1):
                raise InputError("it must be above 0 and below 1")
        inputs = within_rules(population(model, model.scope, distribution))
        return LikelyRequest(inputs, max(level, exact(precision)), float(sureness))

    def of_row(self, row: Decision, budget: Budget) -> Explanation:
        row, inputs = self._in_one_scope(row)
        if row.winner is None:
            return row.answer(Explanation, reasons=[], kind="likely")
        used = set(row.compiled.used)
        groups = [group for group in pixels(row.model) if used.intersection(group)]
        helps = _helpfulness(row, row.winner, inputs.marginals)
        groups.sort(key=lambda group: -sum(helps.get(feature, 0) for feature in group))
        if self._is_counted:
            return _counted(row, row.winner, inputs, groups, self.level, budget)
        return self._searched(row, row.winner, inputs, groups, budget)

    @cached_property
    def _is_counted(self) -> bool:
        """Whether the classes are decided by a few sums, whose distributions can be bounded."""
        model = self.inputs.model
        is_plain = self.inputs.compiled.allowed.is_box
        return is_plain and bool(solve(model, model.scope, Goal(0)).tests)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.inputs.marginals, self.inputs.scope.axes)

    def _searched(
        self, row: Decision, winner: int, inputs: Population, groups: Groups, budget: Budget
    ) -> Explanation:
        is_usual = inputs is self.inputs
        sampler = self._sampler if is_usual else Sampler(inputs.marginals, inputs.scope.axes)
        completions, risk = Completions(inputs, sampler, row.point, winner), 1 - self.confidence
        about: dict[str, Any] = {"kind": "likely", "measure": inputs.measure}
        if not (can_test(self.level, risk) or completions.are_few([])):
            certain = ReasonRequest().of_row(row, budget)
            about |= dict.fromkeys(("minimal", "shortest", "complete"), False)
            return replace(certain, precision=_CERTAIN, needed=None, **about)
        search = None
        try:
            budget.check()
            search = Search(row, completions, groups, self.level, risk)
            search.run(budget)
        except Stopped as stop:
            about["stopped"] = stop.limit
        found = search.best if search else None
        kept, precision, samples = found or (_features(groups), _CERTAIN, None)
        return row.answer(
            Explanation,
            reasons=[row.scope.values(row.point, kept)],
            precision=precision,
            confidence=None if samples is None else self.confidence,
            samples=samples,
            **about,
        )

    def _in_one_scope(self, row: Decision) -> tuple[Decision, Population]:
        """The row and the inputs in a scope that holds both."""
        inputs = self.inputs
        if inputs.scope == row.scope:
            return row, inputs
        scope = inputs.scope.for_float32() if row.scope.in_float32 else inputs.scope
        values = (f.value(code) for f, code in zip(row.scope.features, row.point, strict=True))
        scope, codes = scope.admit_named({n: [v] for n, v in zip(scope.names, values, strict=True)})
        point = tuple(code for [code] in codes.values())
        both = Decision.of(row.model, Row(scope, point, row.number, row.winner is None))
        pairs = zip(inputs.marginals, inputs.scope.features, scope.features, strict=True)
        marginals = [marginal.recoded(old, new) for marginal, old, new in pairs]
        if inputs.measure.has_uniform:
            # The answer prints the wider ranges, so a uniform feature must be spread over them.
            for index, wider in enumerate(within_rules(population(row.model, scope)).marginals):
                if scope.names[index] not in inputs.measure.stated:
                    marginals[index] = wider
        return both, inputs._replace(scope=scope, marginals=marginals)


def _features(groups: Groups) -> list[int]:
    return [feature for group in groups for feature in group]


def _counted(
    row: Decision, winner: int, inputs: Population, order: Groups, level: Number, budget: Budget
) -> Explanation:
    """Bisect on how many of the groups are needed, which come in `order` of their help."""
    point, marginals = row.point, inputs.marginals

    def excess(found: Interval) -> float:
        is_decided = found.lower >= level or found.upper < level
        return 0 if is_decided else float(found.gap * _FINEST / max(1 - level, Fraction(1, 10**12)))

    proofs, stopped = {len(order): _CERTAIN}, None

    def is_enough(size: int) -> bool:
        budget.check()
        kept = list(marginals)
        for feature in _features(order[:size]):
            kept[feature] = Marginal.of({point[feature]: 1})
        found = class_share(inputs._replace(marginals=kept), winner, excess, budget).interval
        if found.lower >= level:
            proofs[size] = found
        return size in proofs

    try:
        bisect_left(range(len(order)), True, key=is_enough)
    except Stopped as stop:
        stopped = stop.limit
    fewest = min(proofs)
    reasons = [row.scope.values(point, _features(order[:fewest]))]
    return row.answer(
        Explanation,
        reasons=reasons,
        kind="likely",
        precision=proofs[fewest],
        measure=inputs.measure,
        stopped=stopped,
    )


def _helpfulness(row: Decision, winner: int, marginals: list[Marginal]) -> dict[int, float]:
    """How far above its mean each term is, as a share of all that its lead has to gain.

    A lead that reads only hidden units has no terms.
    """
    model, point = row.compiled, row.point
    leads = [model.lead(winner, rival, surely=True) for rival in model.rivals(winner)]
    help_ = defaultdict[int, float](float)
    for gate in (lead for lead in leads if lead.features):
        gains: dict[int, Any] = {}
        for feature in gate.features:
            table = gate.tables.get(feature)
            pieces = marginals[feature].split(
                model.scope.axes[feature], table.cuts if table else ()
            )
            mean = (
                sum(m * (gate.term(feature, a) + gate.term(feature, b)) for a, b, m in pieces) / 2
            )
            gains[feature] = gate.term(feature, point[feature]) - mean
        total = (
            max(gate.total(point), 0) + max((abs(gain) for gain in gains.values()), default=0) or 1
        )
        for feature, gain in gains.items():
            help_[feature] += float(gain / total)
    return help_
