"""Short reasons that hold with a certified probability."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from threshproof.circuit.decisions import Decision
from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import Compiled, Goal
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InputError, located
from threshproof.core.numbers import Number, exact
from threshproof.model.model import Model
from threshproof.queries.choose import solve
from threshproof.queries.measure import Population, class_share, population, within_rules
from threshproof.queries.options import Amount
from threshproof.results.explanations import Explanation
from threshproof.rows.distributions import Interval, Marginal
from threshproof.rows.reader import Row

_FINEST = 200
"""An interval this many times narrower than the allowed risk is not narrowed further."""


@dataclass(frozen=True)
class LikelyRequest:
    """A reason must give its class with the probability `level`, among the `inputs`."""

    inputs: Population
    level: Number

    @staticmethod
    def of(model: Model, precision: Amount, distribution: object) -> "LikelyRequest":
        with located("precision"):
            level = exact(repr(precision) if isinstance(precision, float) else precision)
            if not 0 < level <= 1:
                raise InputError("it must be above 0 and at most 1")
        if not solve(model, model.scope, Goal(0)).tests:
            raise InputError(
                "precision needs a model with no hidden layer and no rule on two features"
            )
        inputs = within_rules(population(model, model.scope, distribution))
        return LikelyRequest(inputs, max(level, exact(precision)))

    def of_row(self, row: Decision, budget: Budget) -> Explanation:
        row, inputs = self._in_one_scope(row)
        if row.winner is None:
            return row.answer(Explanation, reasons=[], kind="likely")
        return _likely(row, row.winner, inputs, self.level, budget)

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


def _likely(
    row: Decision, winner: int, inputs: Population, level: Number, budget: Budget
) -> Explanation:
    """Keep the features that do most for the class, and bisect on how many are needed."""
    model, point, marginals = row.compiled, row.point, inputs.marginals
    leads = [model.lead(winner, rival, surely=True) for rival in model.rivals(winner)]
    order = _most_helpful_first(model, point, leads, marginals)

    def excess(found: Interval) -> float:
        is_decided = found.lower >= level or found.upper < level
        return 0 if is_decided else float(found.gap * _FINEST / max(1 - level, Fraction(1, 10**12)))

    proofs, stopped = {len(order): Interval(Fraction(1), Fraction(1))}, None

    def is_enough(size: int) -> bool:
        budget.check()
        kept = list(marginals)
        for feature in order[:size]:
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
    reasons = [row.scope.values(point, order[:fewest])]
    return row.answer(
        Explanation,
        reasons=reasons,
        kind="likely",
        precision=proofs[fewest],
        measure=inputs.measure,
        stopped=stopped,
    )


def _most_helpful_first(
    model: Compiled, point: Sequence[Number], leads: list[Gate], marginals: list[Marginal]
) -> list[int]:
    """By how far above its mean each term is, as a share of all that its lead has to gain."""
    help_ = dict.fromkeys(model.used, 0.0)
    for gate in leads:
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
    return sorted(help_, key=lambda feature: -help_[feature])
