"""Short reasons that hold with a certified probability."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from threshproof.circuit.gates import Gate
from threshproof.model.budget import Budget, Stopped
from threshproof.model.errors import InputError, located
from threshproof.model.marginals import Interval, Marginal, Population
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact
from threshproof.model.rows import Row, Rows
from threshproof.model.widening import in_float32
from threshproof.queries.common.methods import contest, is_separable
from threshproof.queries.common.shares import allowed_inputs, class_share
from threshproof.results.explanations import Explanation

_FINEST = 200
"""An interval this many times narrower than the allowed risk is not narrowed further."""


def probabilistic_reasons(
    model: Model, precision: Any, distribution: Any
) -> Callable[[Row, Budget], Explanation]:
    with located("precision"):
        level = exact(repr(precision) if isinstance(precision, float) else precision)
        if not 0 < level <= 1:
            raise InputError("it must be above 0 and at most 1")
    if not is_separable(model):
        raise InputError("precision needs a model with no hidden layer and no rule on two features")
    return partial(_likely, allowed_inputs(model, distribution), max(level, exact(precision)))


def _likely(inputs: Population, level: Number, given: Row, budget: Budget) -> Explanation:
    """Keep the features that do most for the class, and bisect on how many are needed."""
    row = given
    if inputs.model.features != given.model.features:  # the distribution or the row widened it
        is_short = given.model.source and given.model.source.dtype == "float32"
        base = in_float32(inputs.model) if is_short else inputs.model
        own = Rows(base, given.model.values(given.point))[0]
        row = replace(given, model=own.model, point=own.point)
    model, point, winner = row.model, row.point, row.winner
    if winner is None:
        return row.answer(Explanation, reasons=[], kind="likely")
    marginals = [
        m.recoded(old, new)
        for m, old, new in zip(inputs.marginals, inputs.model.features, model.features, strict=True)
    ]
    if model.features != inputs.model.features and inputs.measure.has_uniform:
        # The answer prints the wider ranges, so a uniform feature must be spread over them.
        for index, wider in enumerate(allowed_inputs(model).marginals):
            if model.names[index] not in inputs.measure.stated:
                marginals[index] = wider
    leads = [contest(model, winner, c)[0] for c in model.rivals(winner)]
    order = _most_helpful_first(model, point, leads, marginals)

    def excess(found: Interval) -> float:
        is_decided = found.lower >= level or found.upper < level
        return 0 if is_decided else float(found.gap * _FINEST / max(1 - level, Fraction(1, 10**12)))

    low, high, proof, stopped = 0, len(order), Interval(Fraction(1), Fraction(1)), None
    try:
        while low < high:
            budget.check()
            size = (low + high) // 2
            kept = list(marginals)
            for feature in order[:size]:
                kept[feature] = Marginal.of({point[feature]: 1})
            found = class_share(model, winner, kept, excess, budget).interval
            if found.lower >= level:
                high, proof = size, found
            else:
                low = size + 1
    except Stopped as stop:
        stopped = stop.limit
    reasons = [model.values(point, order[:high])]
    return row.answer(
        Explanation,
        reasons=reasons,
        kind="likely",
        precision=proof,
        measure=inputs.measure,
        stopped=stopped,
    )


def _most_helpful_first(
    model: Model, point: Sequence[Number], leads: list[Gate], marginals: list[Marginal]
) -> list[int]:
    """By how far above its mean each term is, as a share of all that its lead has to gain."""
    help_ = dict.fromkeys(model.used, 0.0)
    for gate in leads:
        gains: dict[int, Any] = {}
        for feature in gate.features:
            table = gate.tables.get(feature)
            pieces = marginals[feature].split(model.axes[feature], table.cuts if table else ())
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
