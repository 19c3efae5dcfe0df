"""The probability of a class of an additive model, from its contests with each other class."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from threshproof.circuit.gates import Gate
from threshproof.model.axes import Box, contains
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError
from threshproof.model.marginals import Interval, Marginal, Population, population
from threshproof.model.model import Model
from threshproof.queries.common.methods import contest, has_sums, rules
from threshproof.search.neuron.counting.narrowing import Bounded, Excess, bound_share
from threshproof.search.neuron.counting.tally import tally_of

NOTHING_TO_COUNT = (
    "no input meets the model's rules, or none that has any weight, so there is nothing to count"
)


def restricted(inputs: Population, box: Box) -> tuple[Fraction, Population]:
    """The probability of a box, and the inputs within it. With none, they are left as they are."""
    mass, marginals = Fraction(1), list(inputs.marginals)
    for feature, domain in box.items():
        axis = inputs.model.axes[feature]
        cuts = [end for low, high in domain for end in (low, axis.above(high))]
        pieces = [p for p in marginals[feature].split(axis, cuts) if contains(domain, p[0])]
        if not (share := sum(piece[2] for piece in pieces)):
            return Fraction(0), inputs
        marginals[feature] = Marginal(tuple((low, high, m / share) for low, high, m in pieces))
        mass *= share
    return mass, inputs._replace(marginals=marginals, size=inputs.size and int(inputs.size * mass))


def allowed_inputs(model: Model, distribution: Any = None, given: Any = None) -> Population:
    """The inputs that a count speaks of, narrowed by the rules on one feature."""
    return within_rules(population(model, distribution, given, rules=rules(model)))


def within_rules(inputs: Population) -> Population:
    mass, inside = restricted(inputs, rules(inputs.model).box)
    if not mass:
        raise InputError(NOTHING_TO_COUNT)
    return inside


def gate_share(
    model: Model,
    gate: Gate,
    marginals: Sequence[Marginal],
    excess: Excess,
    budget: Budget,
    doubt: int = 0,
) -> Bounded:
    try:
        return bound_share(tally_of(gate, doubt, model.axes, marginals, budget), excess, budget)
    except Stopped as stop:
        return Bounded(Interval(), stopped=stop.limit)


def contest_share(
    model: Model,
    winner: int,
    loser: int,
    marginals: Sequence[Marginal],
    excess: Excess,
    budget: Budget,
) -> Bounded:
    sides = contest(model, winner, loser)
    if not has_sums(model):  # the terms too depend on rounding, so each side is counted by itself
        sure = gate_share(model, sides[0], marginals, excess, budget.share(2))
        maybe = gate_share(model, sides[-1], marginals, excess, budget)
        interval = Interval(sure.interval.lower, maybe.interval.upper)
        stopped = sure.stopped or maybe.stopped or (Limit.ROUNDING if excess(interval) else None)
        return sure._replace(interval=interval, stopped=stopped)
    doubt = sides[-1].constant - sides[0].constant
    return gate_share(model, sides[0], marginals, excess, budget, doubt)


def class_share(
    model: Model, winner: int, marginals: Sequence[Marginal], excess: Excess, budget: Budget
) -> Bounded:
    """With more than two classes this is only what follows from each contest on its own."""
    rivals = model.rivals(winner)
    if len(rivals) == 1:
        return contest_share(model, winner, rivals[0], marginals, excess, budget)
    contests = [
        contest_share(
            model, winner, rival, marginals, within_gap(1e-4), budget.share(len(rivals) - done)
        )
        for done, rival in enumerate(rivals)
    ]
    lower = Fraction(max(0, 1 - sum(1 - found.interval.lower for found in contests)))
    return Bounded(Interval(lower, min(found.interval.upper for found in contests)), "contests")


def within_gap(gap: float, ratio: float | None = None) -> Excess:
    """Content with a width of `gap`, and with a `ratio` between the bounds of the rarer outcome."""

    def excess(found: Interval) -> float:
        allowed = Fraction(gap)
        if ratio is not None:
            allowed = min(allowed, min(found.lower, 1 - found.upper) * Fraction(ratio - 1))
        if found.gap <= allowed:
            return 0
        return float(min(found.gap / allowed, Fraction(10**9))) + 1e-9 if allowed else 30.0

    return excess
