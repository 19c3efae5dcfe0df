"""`verify` and `diff`: prove a property for every input, or refute it with one."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal

from threshproof.model.alignment import aligned
from threshproof.model.answers.shares import Share
from threshproof.model.answers.verdicts import Verdict
from threshproof.model.axes import Point
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.circuits import Circuit
from threshproof.model.conditions import Condition
from threshproof.model.errors import InputError, InternalError, listed
from threshproof.model.gates import combined
from threshproof.model.marginals import Interval, Population, population
from threshproof.model.model import Model
from threshproof.model.oracle import Engine
from threshproof.model.properties import ALWAYS, Effect, Equality, Property, stated_property
from threshproof.queries.engines import Replayed, check_engine
from threshproof.queries.limits import limited
from threshproof.queries.shares import class_share, gate_share, within_gap
from threshproof.search.regions import share_passing
from threshproof.search.threshold import Additive

Choice = Engine | Literal["auto"]

# With no engine named, each takes a turn: so many seconds at most, and such a part of what is left.
_TURNS: tuple[tuple[Engine, float, float], ...] = (
    ("greedy", 2, 3),
    ("smt", 4, 3),
    ("greedy", float("inf"), 2),
    ("sat", float("inf"), 2),
    ("smt", float("inf"), 1),
)
_COUNT_BOXES = 300
_COUNT_SECONDS = 5
_COUNT_GAP = 1e-3


@limited
def verify(
    model: Model,
    condition: Condition | str | None = None,
    *,
    then: Any = None,
    never: Any = None,
    ignores: str | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    count: bool = True,
    engine: Choice = "auto",
    time_limit: float | None = None,
) -> Verdict:
    """Whether, for all inputs that meet `condition`, one of these holds:

    - `then`: the class is this one. `never`: it is not.
    - `ignores`: this feature alone never changes the class.
    - `increasing`, `decreasing`: more of this feature never lowers, or never raises, the class.

    With `count`, a refuted claim about the class comes with bounds on how many inputs break it.
    """
    claims = {
        "then": then,
        "never": never,
        "ignores": ignores,
        "increasing": increasing,
        "decreasing": decreasing,
    }
    budget = Budget(time_limit)
    verdict = decide(stated_property(model, condition, claims), engine, budget)
    is_counted = count and verdict.verdict == "refuted" and not isinstance(verdict.claim, Effect)
    return _counted(verdict, budget) if is_counted else verdict


@limited
def diff(
    first: Model,
    second: Model,
    *,
    engine: Choice = "auto",
    time_limit: float | None = None,
) -> Verdict:
    """Whether two models give every input the same class. If not, where and how often not.

    Features and classes match by name, and a numeric feature varies over both models' ranges.
    """
    if odd := set(first.classes) ^ set(second.classes):
        raise InputError(f"only one of the models has the classes {listed(sorted(odd, key=str))}")
    budget, (one, other) = Budget(time_limit), aligned(first, second)
    verdict = decide(Equality(one, ALWAYS, other), engine, budget.share(1.2))
    return verdict if verdict.verdict in ("proved", "vacuous") else _counted(verdict, budget)


def find(circuit: Circuit, engine: Choice, budget: Budget) -> tuple[Point | None, Engine]:
    """A point of the circuit or None, and the engine that settled it."""
    turns = _TURNS if engine == "auto" else ((engine, float("inf"), 1),)
    limit = Limit.TIME
    for name, seconds, parts in turns:
        turn = budget.share(parts).within(seconds)
        try:
            turn.check()
            return Replayed(name, circuit, turn).find({}, turn), name
        except Stopped as stop:
            limit = stop.limit
    raise Stopped(budget.spent or limit)


def decide(claim: Property, engine: Choice, budget: Budget) -> Verdict:
    if engine != "auto":
        check_engine(engine)
    model = claim.model
    try:
        point, used = find(claim.breaches(surely=False), engine, budget)
        if point is None:
            cases = claim.cases  # an empty "and" needs no search
            is_real = (
                not (cases.output.features or cases.output.links) and not cases.output.constant
            )
            is_real = is_real or find(cases, engine, budget)[0] is not None
            return Verdict(verdict="proved" if is_real else "vacuous", claim=claim, engine=used)
        if claim.rounds and not claim.is_broken([labels for _, labels in claim.outcomes(point)]):
            point, used = find(claim.breaches(surely=True), engine, budget)
            if point is None:
                raise Stopped(Limit.ROUNDING)
        rows, labels = zip(*claim.outcomes(point), strict=True)
    except Stopped as stop:
        return Verdict(verdict="unknown", claim=claim, stopped=stop.limit)
    if not claim.is_broken(list(labels)):
        raise InternalError(f"the {used} engine's counterexample does not break the property")
    return Verdict(
        verdict="refuted",
        claim=claim,
        engine=used,
        counterexample=model.values(rows[0]),
        other=model.values(rows[1]) if isinstance(claim, Effect) else None,
        labels=[each[0] if len(each) == 1 else None for each in labels],
    )


def _counted(verdict: Verdict, budget: Budget) -> Verdict:
    """The verdict with bounds on the inputs that break the claim, if any are of use in time."""
    try:
        return _with_violations(verdict, budget)
    except Stopped:
        return verdict


def _with_violations(verdict: Verdict, budget: Budget) -> Verdict:
    claim, budget = verdict.claim, budget.within(_COUNT_SECONDS)
    circuits = [claim.breaches(surely=surely) for surely in (True, False)[: 1 + claim.rounds]]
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
