"""A proof that all of the inputs have one class, which settles every share at once."""

from contextlib import suppress
from fractions import Fraction

from threshproof.circuit.lowering import Goal
from threshproof.core.axes import Ball, Box, intersection
from threshproof.core.budget import Budget, Stopped
from threshproof.queries.bounds.estimates import sampled_classes
from threshproof.queries.choose import solve
from threshproof.queries.measure import Population
from threshproof.rows.distributions import Interval

_TRIAL_SAMPLES = 64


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
