"""A property's verdict, with its counterexample replayed on the model."""

from contextlib import suppress

from threshproof.circuit.problem import Bracket, Problem
from threshproof.core.axes import Point, overlap
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InternalError
from threshproof.model.binding import InBox
from threshproof.properties.effects import Effect
from threshproof.properties.examples import rounded
from threshproof.properties.outcomes import Property
from threshproof.queries.choose import Choice, choose
from threshproof.results.verdicts import Verdict
from threshproof.search.sides import Sides

_BRIEF_SECONDS = 2


def decide(claim: Property, engine: Choice, budget: Budget) -> Verdict:
    """Whether a property holds: lower it, choose a solver, and replay what that finds."""
    problems = claim.lower()
    sides = Sides(problems.map(lambda problem: choose(problem, engine)), claim.is_broken_at)
    try:
        if (point := _clear_breach(claim, sides, budget.share(3))) is not None:
            used = sides.solvers.sure.name
        else:
            point, used = sides.decide({}, budget), sides.answered_by.name
        if point is None:
            cases = claim.cases
            is_real = cases.is_box or choose(cases, engine).find({}, budget) is not None
            return Verdict(verdict="proved" if is_real else "vacuous", claim=claim, engine=used)
        point = _presentable(claim, problems, point, engine, budget)
        rows, labels = zip(*claim.outcomes(point), strict=True)
    except Stopped as stop:
        return Verdict(verdict="unknown", claim=claim, stopped=stop.limit)
    if not claim.is_broken(list(labels)):
        raise InternalError(f"the {used} engine's counterexample does not break the property")
    return Verdict(
        verdict="refuted",
        claim=claim,
        engine=used,
        counterexample=claim.scope.values(rows[0]),
        other=claim.scope.values(rows[1]) if isinstance(claim, Effect) else None,
        labels=[each[0] if len(each) == 1 else None for each in labels],
    )


def _clear_breach(claim: Property, sides: Sides, budget: Budget) -> Point | None:
    """A pair of rows that surely breaks the claim, if one is soon found.

    Two values with the same score might round apart, but only at a tie. Ties are hard to find or
    rule out, so they must not hold up the search among the other values.
    """
    if isinstance(claim, Effect) and claim.rounds:
        with suppress(Stopped):
            return sides.solvers.sure.find({}, budget.within(_BRIEF_SECONDS))
    return None


def _presentable(
    claim: Property, problems: Bracket[Problem], point: Point, engine: Choice, budget: Budget
) -> Point:
    """A breach that looks more like a real row: with no special values, and with short floats."""
    if isinstance(claim.condition, InBox):  # its values are the row's own, or near them
        return point
    twins = claim.twins if isinstance(claim, Effect) else {}
    features = dict(enumerate(claim.scope.features))
    features |= {axis: features[feature] for feature, axis in twins.items()}
    if any(point[place] in feature.special_codes for place, feature in features.items()):
        with suppress(Stopped):
            sure = problems.sure
            plain = overlap(sure.box, {place: each.ordinary for place, each in features.items()})
            inner = {place: domain for place, domain in plain.items() if domain}
            point = choose(sure.within(inner), engine).find({}, budget.within(1)) or point
    if not claim.model.layers[0].matrix:  # the floats of a matrix are too many to read
        with suppress(Stopped):
            point = rounded(point, features, lambda other: problems.sure.holds(other))
    return point
