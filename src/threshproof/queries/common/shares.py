"""The probability of a class of an additive model, from its contests with each other class."""

from collections.abc import Sequence
from fractions import Fraction

from threshproof.circuit.gates import Gate
from threshproof.model.budget import Budget, Stopped
from threshproof.model.marginals import Interval, Marginal
from threshproof.model.model import Model
from threshproof.search.neuron.counting.narrowing import Bounded, Excess, bound_share
from threshproof.search.neuron.counting.tally import tally_of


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
    sure, maybe = (model.beats(winner, loser, surely=surely) for surely in (True, False))
    return gate_share(model, sure, marginals, excess, budget, maybe.constant - sure.constant)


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
