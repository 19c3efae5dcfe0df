"""A proof that all of the inputs have one class, which settles every share at once."""

from contextlib import suppress
from fractions import Fraction

from threshproof.circuit.lowering import Goal
from threshproof.core.axes import Ball, Box, intersection
from threshproof.core.budget import Budget, Stopped
from threshproof.queries.bounds.estimates import sampled_classes
from threshproof.queries.choose import BRIEF_SECONDS, solve
from threshproof.queries.measure import Population
from threshproof.rows.distributions import Interval
from threshproof.search.shares import Shares

_TRIAL_SAMPLES = 64


def by_proof(
    inputs: Population, ball: Ball | None, known: Shares, gap: float, budget: Budget
) -> Shares:
    """The proof as a counter. If the bounds are tight enough without it, it gets just a moment."""
    turn = budget if known.gap > gap else budget.within(BRIEF_SECONDS)
    if proved := proved_shares(inputs, ball, turn, is_ruled=False):
        return Shares(proved, "proof")
    return known._replace(stopped=turn.spent or known.stopped)


def proved_shares(
    inputs: Population, ball: Ball | None, budget: Budget, *, is_ruled: bool
) -> list[Interval] | None:
    """Each class's share, if the solvers of `verify` show that no rounding gives a second class.

    Samples only pick the class to try, and save the search when they already show two.
    """
    met = set(sampled_classes(inputs, ball, _TRIAL_SAMPLES, budget.share(4)))
    if len(met) != 1 or (own := met.pop()) < 0:
        return None
    with suppress(Stopped):
        model, box = inputs.model, _box(inputs)
        sides = solve(model, inputs.scope, Goal(own), "auto", box, ball, is_ruled=is_ruled)
        if sides.solvers.possible.find({}, budget) is None:
            shares = (Fraction(place == own) for place in range(len(model.classes)))
            return [Interval(share, share) for share in shares]
    return None


def _box(inputs: Population) -> Box:
    """A box that holds every input that has any weight."""
    box = {}
    for feature, axis in enumerate(inputs.scope.axes):
        lows, highs, _ = zip(*inputs.marginals[feature].pieces, strict=True)
        if (domain := intersection(axis.domain, ((min(lows), max(highs)),))) != axis.domain:
            box[feature] = domain
    return box
