"""A property's verdict, with its counterexample replayed on the model."""

from contextlib import suppress
from functools import cache

from threshproof.circuit.oracle import Engine
from threshproof.circuit.simplify import Question, overlap
from threshproof.conditions.boxes import InBox
from threshproof.conditions.effects import Effect
from threshproof.conditions.examples import rounded
from threshproof.conditions.properties import Outcome, Property
from threshproof.model.axes import Point
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.model.features import Feature, ordinary
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.portfolio import Choice, find
from threshproof.results.verdicts import Verdict

__all__ = ["Choice", "decide", "find"]

_BRIEF_SECONDS = 2
_MOST_SWEPT_UNITS = 512


def _clear_breach(claim: Property, engine: Choice, budget: Budget) -> tuple[Point | None, Engine]:
    """A pair of rows that surely breaks the claim, if one is soon found.

    Two values with the same score might round apart, but only at a tie. Ties are hard to find or
    rule out, so they must not hold up the search among the other values.
    """
    if isinstance(claim, Effect) and claim.rounds:
        with suppress(Stopped):
            return find(claim.breaches(surely=True), engine, budget.within(_BRIEF_SECONDS))
    return None, "greedy"


def _any_breach(claim: Property, engine: Choice, budget: Budget) -> tuple[Point | None, Engine]:
    """A point that may break the claim. Bounds are loose in a deep network, so if the claim is
    about few enough flips of a row, they are all tried."""
    model, near = claim.model, claim.condition
    is_plain = engine == "auto" and len(model.layers) > 2 and model.is_binary and not model.rules
    is_small = sum(map(len, model.layers)) <= _MOST_SWEPT_UNITS
    ball = near.ball if is_plain and is_small and isinstance(near, InBox) and not near.box else None
    if ball and isinstance(claim, Outcome) and claim.always:
        from threshproof.search.network.enumeration import counterexample_within

        with suppress(Stopped):
            return counterexample_within(model, ball, claim.winner, budget.share(3)), "greedy"
    return find(claim.breaches(surely=False), engine, budget)


def _ordinary_breach(claim: Property, point: Point, engine: Choice, budget: Budget) -> Point | None:
    """A breach that looks more like a real row, if `point` has special values and one is near."""
    if isinstance(claim.condition, InBox):  # its special values are the row's own
        return None
    features = _features(claim)
    if not any(point[place] in f.special_codes for place, f in features.items()):
        return None
    with suppress(Stopped):
        circuit, box, ball = claim.breaches(surely=True)
        plain = overlap(box, {place: ordinary(f) for place, f in features.items()})
        inner = {**box, **{place: domain for place, domain in plain.items() if domain}}
        return find(Question(circuit, inner, ball), engine, budget.within(1))[0]
    return None


def _readable(claim: Property, point: Point) -> Point:
    """The same breach with shorter floats. Near a row, or in a matrix, they are not for reading."""
    if isinstance(claim.condition, InBox) or claim.model.layers[0].matrix:
        return point
    breach = cache(lambda: claim.breaches(surely=True))
    with suppress(Stopped):
        return rounded(point, _features(claim), lambda x: breach().circuit.holds(x, *breach()[1:]))
    return point


def _features(claim: Property) -> dict[int, Feature]:
    """The feature on each of the claim's axes."""
    features, twins = claim.model.features, claim.twins if isinstance(claim, Effect) else {}
    return dict(enumerate(features)) | {axis: features[f] for f, axis in twins.items()}


def decide(claim: Property, engine: Choice, budget: Budget) -> Verdict:
    if engine != "auto":
        check_engine(engine)
    model = claim.model
    try:
        point, used = _clear_breach(claim, engine, budget.share(3))
        if point is None:
            point, used = _any_breach(claim, engine, budget)
        if point is None:
            is_real = (cases := claim.cases).is_box or find(cases, engine, budget)[0] is not None
            return Verdict(verdict="proved" if is_real else "vacuous", claim=claim, engine=used)
        if claim.rounds and not claim.is_broken([labels for _, labels in claim.outcomes(point)]):
            point, used = find(claim.breaches(surely=True), engine, budget)
            if point is None:
                raise Stopped(Limit.ROUNDING)
        point = _ordinary_breach(claim, point, engine, budget) or point
        rows, labels = zip(*claim.outcomes(_readable(claim, point)), strict=True)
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
