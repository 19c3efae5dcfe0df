"""Fuzz cases in which every engine answers one question about a random model.

Brute force judges the answers, and the checker verifies the certificate.
"""

from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from tests.support.excuses import gave_up
from tests.support.truth import is_true
from threshproof.solvers.engines import ENGINES, has_cp_sat


def reasons(model, point, data):
    flips, why_not = data.draw(st.sampled_from([None, None, 1, 2])), data.draw(st.booleans())
    if why_not and model.rounds:
        return flips_needed(model, point, data)
    truth = set((brute.why_nots if why_not else brute.reasons)(model, point, flips))

    def ask(engine):
        result = tp.explain(
            model, model.scope.values(point), k=None, flips=flips, why_not=why_not, engine=engine
        )
        return result, set(brute.positions(model, result.reasons)), truth

    return ask


def flips_needed(model, point, data):
    own = brute.possible(model, point)
    others = [p for p in brute.allowed(model) if brute.possible(model, p) != own]

    def ask(engine):
        result = tp.robustness(model, model.scope.values(point), engine=engine)
        return result, result.lower, min((brute.distance(point, p) for p in others), default=None)

    return ask


def verdict(model, point, data):
    condition = brute.bound(
        model, data.draw(strategies.conditions(model)) if model.features else "True"
    )
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    inputs = (p for p in brute.allowed(model) if brute.holds(condition, model.scope.values(p)))
    outcomes = [brute.possible(model, p) for p in inputs]
    truth = "proved" if outcomes else "vacuous"
    if any(classes != [winner] for classes in outcomes):
        truth = "refuted" if any(winner not in classes for classes in outcomes) else "unknown"

    def ask(engine):
        result = tp.verify(model, condition, then=winner, engine=engine, count=False)
        return result, result.verdict, truth

    return ask


def ignored(model, point, data):
    if not model.features:
        return verdict(model, point, data)
    free = data.draw(st.sets(st.sampled_from(model.names), min_size=1, max_size=2))
    kept = [f for f, name in enumerate(model.names) if name not in free]
    near = (p for p in brute.allowed(model) if p != point and all(p[f] == point[f] for f in kept))
    [own], outcomes = brute.possible(model, point), [brute.possible(model, p) for p in near]
    truth = "proved" if outcomes else "vacuous"
    if any(classes != [own] for classes in outcomes):
        truth = "refuted" if any(own not in classes for classes in outcomes) else "unknown"

    def ask(engine):
        result = tp.verify(model, ignores=free, around=model.scope.values(point), engine=engine)
        return result, result.verdict, truth

    return ask


def class_reasons(model, point, data):
    if not all(axis.size for axis in model.scope.axes) or len(brute.points(model)) > 64:
        return verdict(model, point, data)
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    truth = brute.class_reasons(model, winner)

    def ask(engine):
        result = tp.explain(model, k=None, engine=engine)[winner]
        return (
            result,
            {frozenset(model.scope.codes(each).items()) for each in result.reasons},
            truth,
        )

    return ask


def case(data):
    kinds, rounding = ("binary", "categorical", "int", "float", "special"), data.draw(st.booleans())
    model = data.draw(strategies.any_models(kinds=kinds, rounding=rounding), label="model")
    point = data.draw(strategies.points(model), label="point")
    is_clear = len(brute.possible(model, point)) == 1
    questions = [reasons, flips_needed] * (2 * is_clear) + [verdict, verdict, class_reasons]
    questions += [ignored] * is_clear
    ask = data.draw(st.sampled_from(questions))(model, point, data)
    excuses = set()
    for engine in ["cp-sat"] * has_cp_sat() + list(reversed(ENGINES)):
        result, found, truth = ask(engine)
        if found != truth:
            conditions = [result.claim.condition] if hasattr(result, "claim") else []
            assert result.stopped == "method limit", engine
            excuses |= gave_up(engine, result, *conditions)
    certificate = tp.certify(model, result)
    assert all(is_true(model, claim) for claim in certificate["claims"])
    if certificate["claims"]:
        assert tp.check(model, certificate)
    elif not result.stopped and getattr(result, "verdict", None) != "vacuous":
        excuses.add("no certificate")
    if all(axis.size for axis in model.scope.axes):
        inputs, given = brute.counted(model), None
        if model.features and data.draw(st.booleans()):
            given = data.draw(strategies.conditions(model), label="given")
            bound = brute.bound(model, given)
            inputs = [other for other in inputs if brute.holds(bound, brute.values(model, other))]
        outcomes = [brute.possible(model, other) for other in inputs]
        counts = [
            (outcomes.count([c]), sum(c in o for o in outcomes)) for c in range(len(model.classes))
        ]
        assert not outcomes or [each.count for each in tp.bounds(model, given=given)] == counts
    return excuses
