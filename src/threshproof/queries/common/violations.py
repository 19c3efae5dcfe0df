"""Bounds on how many inputs break a property."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import combined
from threshproof.circuit.simplify import Question, confine, span
from threshproof.conditions.properties import Equality, Property
from threshproof.model.bins import EndlessBinError
from threshproof.model.budget import Budget, Limit, Stopped, cut_off_after
from threshproof.model.marginals import Interval, Population, population
from threshproof.queries.common.methods import contest, one_test, rules
from threshproof.queries.common.shares import class_share, gate_share, restricted, within_gap
from threshproof.results.shares import Share
from threshproof.results.verdicts import Verdict
from threshproof.search.network.splitting import share_passing
from threshproof.search.neuron.counting.joint import disagreement

_GAP = 1e-3
_FEW_BOXES, _MOST_BOXES = 128, 300
_MOST_WORK = 2**20
"""Boxes times weights. It ends the count before the clock does, so that the bounds repeat."""
_MOST_RANGES = 1000
_FEW_INPUTS = 2**14
_BOX_SECONDS = 1
_PLANE_SECONDS = 10


def counted_later(verdict: Verdict, budget: Budget) -> Verdict:
    """The verdict at once. Reading its `violations` then takes what is now left of the budget."""
    seconds = min(budget.remaining, 2 * _BOX_SECONDS)
    return replace(verdict, counting=partial(_count, verdict, None, _FEW_BOXES, seconds))


def counted(verdict: Verdict, inputs: Population | None, budget: Budget) -> Verdict:
    """The verdict with its violations among `inputs`, or all, and what kept those bounds apart."""
    share = _count(verdict, inputs, _MOST_BOXES, budget.remaining)
    limit = (budget.spent or Limit.SIZE) if not share or share.probability.gap > _GAP else None
    return replace(verdict, counting=share, stopped=verdict.stopped or limit)


def _count(verdict: Verdict, inputs: Population | None, boxes: int, seconds: float) -> Share | None:
    """None if there is nothing of use in time."""
    with suppress(Stopped), cut_off_after(seconds):
        return _violations(verdict, inputs, boxes, Budget(seconds))
    return None


def _violations(
    verdict: Verdict, given: Population | None, boxes: int, budget: Budget
) -> Share | None:
    claim, model = verdict.claim, verdict.claim.model
    gates = [claim.breach(surely=surely) for surely in (True, False)[: 1 + claim.rounds]]
    if len(claim.cases.box) > _MOST_RANGES:
        return None
    if not (inputs := given or _all_inputs(claim, Circuit(model.axes, gates[-1], model))):
        return None
    found = Interval()
    if isinstance(claim, Equality) and one_test(model, 0) and one_test(claim.other, 0):
        mass, allowed = restricted(inputs, rules(model).box)
        if mass:
            found = _scaled(_between_planes(claim, allowed, budget.within(_PLANE_SECONDS)), mass)
    budget = budget.within(_BOX_SECONDS)
    if found.gap > _GAP or 0 < (inputs.size or 0) <= _FEW_INPUTS:
        sides = [
            _share(confine(model.axes, gate, model), inputs, boxes, budget.share(len(gates) - done))
            for done, gate in enumerate(gates)
        ]
        found &= Interval(sides[0].lower, sides[-1].upper)
    example = model.codes(verdict.counterexample or {}).items()
    if inputs.size and example and all(inputs.marginals[f].has(code) for f, code in example):
        found &= Interval(Fraction(1, inputs.size))
    if found.gap >= 0.99 and not given:
        return None
    # As in `bounds`, a probability is a share of the inputs that meet the rules.
    (low, high), count = (share := Share.of(found, inputs.size)).probability, share.count
    least, most = _share(rules(model), inputs, boxes, Budget(_BOX_SECONDS / 4))
    among = Interval(low / most if most else low, high / least if least else Fraction(1))
    return Share(among & Interval(), count, inputs.measure)


def _all_inputs(claim: Property, breach: Circuit) -> Population | None:
    """As in `bounds`. None if the condition splits a bin that has no end."""
    model, other = claim.model, claim.other if isinstance(claim, Equality) else None
    try:
        return population(model, rules=rules(model), condition=breach, other=other)
    except EndlessBinError:
        return None


def _scaled(interval: Interval, mass: Fraction) -> Interval:
    return Interval(interval.lower * mass, interval.upper * mass)


def _share(question: Question, inputs: Population, boxes: int, budget: Budget) -> Interval:
    mass, inside = restricted(inputs, question.box)
    if not mass or question.is_box:
        return Interval(mass, mass)
    weights = sum(len(layer) * layer.width for layer in inputs.model.layers[:-1])
    boxes = min(boxes, _MOST_WORK // (weights + 100 * len(inputs.marginals) + 1) + 1)
    return _scaled(share_passing(question.circuit, inside.marginals, _GAP, boxes, budget), mass)


def _between_planes(claim: Equality, inputs: Population, budget: Budget) -> Interval:
    """The share of the inputs on which two models disagree, where each is one test."""
    first, second = claim.model, claim.other
    winner, found = second.classes.index(first.classes[1]), Interval()
    tests = contest(first, 1, 0), contest(second, winner, 1 - winner)
    with suppress(Stopped):
        for found in disagreement(tests, first.axes, inputs.marginals, _GAP, budget.share(1.3)):  # noqa: B007
            pass
    if found.gap <= _GAP:
        return found
    # They differ at least by their classes' shares, and only where the first is close.
    excess = within_gap(1e-5 if first.is_binary else _GAP)
    one, other = (
        class_share(model, place, inputs.marginals, excess, budget.share(4)).interval
        for model, place in ((first, 1), (second, winner))
    )
    scales = second.layers[-1].scale, first.layers[-1].scale
    lead = combined([(scales[0], tests[0][0])])
    least, most = span(combined([(1, lead), (-scales[1], tests[1][0])]), first.axes, {})
    doubt = sum(s * (t[-1].constant - t[0].constant) for s, t in zip(scales, tests, strict=True))
    edges = min(least, 0) // 1 - doubt, max(most, 0) // 1 + doubt + 1
    near, past = (
        gate_share(first, gate, inputs.marginals, excess, budget.share(2)).interval
        for gate in (combined([(1, lead)], constant=-edge) for edge in edges)
    )
    apart = max(one.lower - other.upper, other.lower - one.upper)
    return found & Interval(apart, near.upper - past.lower)
