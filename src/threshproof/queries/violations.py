"""Bounds on how many inputs break a property."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from threshproof.circuit.bins import EndlessBinError
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import combined
from threshproof.circuit.lowering import Goal, compiled
from threshproof.circuit.problem import Bracket, Problem
from threshproof.circuit.simplify import confine, span
from threshproof.core.budget import Budget, Limit, Stopped, cut_off_after
from threshproof.greedy.counting.event import event_of
from threshproof.greedy.counting.joint import joint_share
from threshproof.greedy.counting.narrowing import gate_share
from threshproof.properties.outcomes import Equality, Property
from threshproof.queries.choose import choose_splitter, solve
from threshproof.queries.measure import Population, population, restricted_to
from threshproof.results.shares import Share
from threshproof.results.verdicts import Verdict
from threshproof.rows.distributions import Bounded, Interval, within_gap
from threshproof.search.sides import Sides, across_sides

_GAP = 1e-3
_FEW_BOXES, _MOST_BOXES = 128, 300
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
    claim, model = verdict.claim, verdict.claim.compiled
    axes = claim.scope.axes
    gates = Bracket(lambda surely: claim.breach(surely=surely), claim.rounds)
    if len(claim.cases.box) > _MOST_RANGES:
        return None
    if not (inputs := given or _all_inputs(claim, Circuit(axes, gates.possible, model))):
        return None
    found = Interval()
    if isinstance(claim, Equality) and (planes := _planes(claim)):
        mass, allowed = restricted_to(inputs, model.allowed.box)
        if mass:
            found = _scaled(_between(claim, planes, allowed, budget.within(_PLANE_SECONDS)), mass)
    budget = budget.within(_BOX_SECONDS)
    if found.gap > _GAP or 0 < (inputs.size or 0) <= _FEW_INPUTS:

        def share(surely: bool, turn: Budget) -> Bounded:
            return Bounded(_share(confine(axes, gates.side(surely), model), inputs, boxes, turn))

        found &= across_sides(share, claim.rounds, budget).interval
    example = claim.scope.codes(verdict.counterexample or {}).items()
    if inputs.size and example and all(inputs.marginals[f].has(code) for f, code in example):
        found &= Interval(Fraction(1, inputs.size))
    if found.gap >= 0.99 and not given:
        return None
    # As in `bounds`, a probability is a share of the inputs that meet the rules.
    whole = Share.of(found, inputs.size)
    low, high = whole.probability
    least, most = _share(model.allowed, inputs, boxes, Budget(_BOX_SECONDS / 4))
    among = Interval(low / most if most else low, high / least if least else Fraction(1))
    return Share(among & Interval(), whole.count, inputs.measure)


def _all_inputs(claim: Property, breach: Circuit) -> Population | None:
    """As in `bounds`. None if the condition splits a bin that has no end."""
    other = compiled(claim.other, claim.other_scope) if isinstance(claim, Equality) else None
    try:
        return population(claim.model, claim.scope, condition=breach, other=other)
    except EndlessBinError:
        return None


def _scaled(interval: Interval, mass: Fraction) -> Interval:
    return Interval(interval.lower * mass, interval.upper * mass)


def _share(problem: Problem, inputs: Population, boxes: int, budget: Budget) -> Interval:
    mass, inside = restricted_to(inputs, problem.box)
    if not mass or problem.is_box:
        return Interval(mass, mass)
    solver = choose_splitter(problem, inputs.model, boxes)
    return _scaled(solver.mass(inside.marginals, [], within_gap(_GAP), budget).interval, mass)


def _planes(claim: Equality) -> list[Sides] | None:
    """Each model's inputs of the first one's second class, if each is one test."""
    if len(claim.model.classes) > 2:
        return None
    winner = claim.other.classes.index(claim.model.classes[1])
    planes = [
        solve(claim.model, claim.scope, Goal(0, 1)),
        solve(claim.other, claim.other_scope, Goal(1 - winner, winner)),
    ]
    return planes if all(each.one_test and each.doubts is not None for each in planes) else None


def _between(claim: Equality, planes: list[Sides], inputs: Population, budget: Budget) -> Interval:
    """The share of the inputs on which two models disagree, where each is one test."""
    axes, marginals, found = claim.scope.axes, inputs.marginals, Interval()
    gates = [each.solvers.map(lambda solver: solver.tests[0].gate) for each in planes]
    doubts = [each.gap(lambda gate: gate.constant) for each in gates]
    if event := event_of([each.sure for each in gates], doubts, lambda values: sum(values) == 1):
        turn = budget.share(1.3)
        found = joint_share(event, axes, marginals, within_gap(_GAP), turn, is_brief=True).interval
    if found.gap <= _GAP:
        return found
    # They differ at least by their classes' shares, and only where the first is close.
    excess = within_gap(1e-5 if claim.scope.is_binary else _GAP)
    one, other = (each.mass(marginals, excess, budget.share(4)).interval for each in planes)
    scales = [
        x.layers[-1].scale for x in (compiled(claim.other, claim.other_scope), claim.compiled)
    ]
    lead = combined([(scales[0], gates[0].sure)])
    least, most = span(combined([(1, lead), (-scales[1], gates[1].sure)]), axes, {})
    doubt = sum(scale * each for scale, each in zip(scales, doubts, strict=True))
    edges = min(least, 0) // 1 - doubt, max(most, 0) // 1 + doubt + 1
    near, past = (
        gate_share(gate, 0, axes, marginals, excess, budget.share(2)).interval
        for gate in (combined([(1, lead)], constant=-edge) for edge in edges)
    )
    apart = max(one.lower - other.upper, other.lower - one.upper)
    return found & Interval(apart, near.upper - past.lower)
