"""Bounds on how many inputs break a property."""

from dataclasses import replace
from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import combined
from threshproof.conditions.properties import Equality
from threshproof.model.budget import Budget, Stopped
from threshproof.model.marginals import Interval, Population, population
from threshproof.queries.common.shares import class_share, gate_share, within_gap
from threshproof.results.shares import Share
from threshproof.results.verdicts import Verdict
from threshproof.search.network.splitting import share_passing
from threshproof.search.neuron.threshold import Additive

_COUNT_BOXES = 300
_COUNT_SECONDS = 5
_COUNT_GAP = 1e-3


def counted(verdict: Verdict, budget: Budget) -> Verdict:
    """The verdict with bounds on the inputs that break the claim, if any are of use in time."""
    try:
        return _with_violations(verdict, budget)
    except Stopped:
        return verdict


def _with_violations(verdict: Verdict, budget: Budget) -> Verdict:
    claim, budget = verdict.claim, budget.within(_COUNT_SECONDS)
    circuits = [
        Circuit(claim.axes, claim.breach(surely=surely), claim.model)
        for surely in (True, False)[: 1 + claim.rounds]
    ]
    inputs = population(claim.model, apart=circuits[-1])
    found = Interval()
    if isinstance(claim, Equality):
        found = _between_planes(claim, inputs, budget.share(2))
    sides = [
        share_passing(
            circuit,
            inputs.marginals,
            _COUNT_GAP,
            _COUNT_BOXES,
            budget.share(len(circuits) + 1 - done),
        )
        for done, circuit in enumerate(circuits)
    ]
    found &= Interval(sides[0].lower, sides[-1].upper)
    example = claim.model.codes(verdict.counterexample or {}).items()
    if inputs.size and example and all(inputs.marginals[f].has(code) for f, code in example):
        found &= Interval(Fraction(1, inputs.size))
    if found.gap >= 0.99:
        return verdict
    share = Share.of(found, inputs.size)
    if claim.model.rules:  # as in `bounds`, a probability is a share of the allowed inputs
        least, most = share_passing(
            claim.model.ruled, inputs.marginals, _COUNT_GAP, _COUNT_BOXES, budget
        )
        low, high = share.probability
        among = Interval(low / most if most else low, high / least if least else Fraction(1))
        share = Share(among & Interval(), share.count)
    return replace(verdict, violations=share)


def _between_planes(claim: Equality, inputs: Population, budget: Budget) -> Interval:
    """Two cut-offs differ at least by their classes' shares, and only where the first is close."""
    first, second = claim.model, claim.other
    if not (first.is_one_test and second.is_one_test) or first.rules:
        return Interval()
    excess, winner = (
        within_gap(1e-5 if first.is_binary else _COUNT_GAP),
        second.classes.index(first.classes[1]),
    )
    one, other = (
        class_share(model, place, inputs.marginals, excess, budget.share(4)).interval
        for model, place in ((first, 1), (second, winner))
    )
    scales = first.layers[0].scale, second.layers[0].scale
    lead = combined([(scales[1], first.unrounded.beats(1, 0, surely=True))])
    apart = Additive(
        combined(
            [(1, lead), (-scales[0], second.unrounded.beats(winner, 1 - winner, surely=True))]
        ),
        first.axes,
    )
    doubt = sum(first.layers[0].rounding) * scales[1] + sum(second.layers[0].rounding) * scales[0]
    near, past = (
        gate_share(
            first,
            combined([(1, lead)], constant=-int(edge)),
            inputs.marginals,
            excess,
            budget.share(2),
        ).interval
        for edge in (min(apart.lower, 0) // 1 - doubt, max(apart.upper, 0) // 1 + doubt + 1)
    )
    return (
        Interval(max(one.lower - other.upper, other.lower - one.upper), near.upper - past.lower)
        & Interval()
    )
