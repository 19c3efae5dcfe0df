"""The claims of a certificate, with the proofs and witnesses that the checker will want."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

from threshproof.checker.features import Feature as CheckedFeature
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.lowering import Compiled, Goal, compiled, lower, reaches
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Box, Point, changed, moved, pinned
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number, to_text
from threshproof.model.document import feature_document
from threshproof.model.features import Feature, Numeric
from threshproof.model.scope import Scope
from threshproof.network.several_tests import selection
from threshproof.properties.effects import Effect
from threshproof.properties.outcomes import Outcome, Property
from threshproof.queries.certify.proofs import Contradicted, Prover
from threshproof.queries.certify.tables import proof_by_tables
from threshproof.queries.choose import choose, choose_evidence, solve
from threshproof.queries.tighten import tighten
from threshproof.results.base import Result
from threshproof.results.explanations import AboutRow, Explanation, Range, Widened
from threshproof.results.factors import Ranked
from threshproof.results.recourse import Recourse
from threshproof.results.robustness import Radius, Robustness
from threshproof.results.shares import Bounds
from threshproof.results.verdicts import Verdict
from threshproof.results.vnnlib import SpecVerdict
from threshproof.search.hitting_sets import minimal_hitting_sets
from threshproof.search.sides import Sides
from threshproof.search.solver import FEW_LITERALS

Claim = dict[str, Any]

_MOST_VALUES = 4096
_OWN_ROUNDING = "it rests on the smaller rounding of the inputs asked about, which is not checked"
_SHORTFALLS = (1, Fraction(1023, 1024), Fraction(15, 16), Fraction(1, 2))
"""The parts of a bound on epsilon that are tried in turn: it may be slow to prove, or rest on the
smaller rounding of a narrower scope."""


class NoCertificate(Exception):
    """A result has no certificate, for the reason given."""


def claim_of(result: Result, budget: Budget) -> Claim:
    """The claim, about the result's own model, whose scope may have been widened."""
    about = result.claim if isinstance(result, Verdict) else result
    is_capped = isinstance(about, Property | AboutRow) and about.scope.error_cap is not None
    if is_capped and isinstance(result, AboutRow):  # the checker has the rounding of all inputs
        result = replace(result, scope=result.scope.varied(error_cap=None))
    try:
        return _claim(result, budget)
    except Contradicted:
        if is_capped:
            raise NoCertificate(_OWN_ROUNDING) from None
        raise


def _claim(result: Result, budget: Budget) -> Claim:
    if isinstance(result, AboutRow) and result.label is None:
        raise NoCertificate("the class depends on rounding")
    if isinstance(result, AboutRow) and result.point is not None:
        possible = compiled(result.model, result.scope).possible(result.point)
        if len(possible) > 1:
            raise NoCertificate(_OWN_ROUNDING)
    if isinstance(result, Bounds) and result.neighbourhood:
        raise NoCertificate("a count within an epsilon has none")
    if isinstance(result, Bounds) and result.measure and result.measure.condition:
        raise NoCertificate("a count under a condition has none")
    if isinstance(result, Explanation):
        claim = _reasons(result, budget)
        return claim | _examples(result, budget) | _widened(result, budget)
    if isinstance(result, Robustness):
        return _flips(result, budget)
    if isinstance(result, Radius):
        return _epsilon(result, budget)
    if isinstance(result, Recourse):
        return _recourse(result, budget)
    if isinstance(result, SpecVerdict):
        if (about_class := result.about_class) is None:
            raise NoCertificate("a spec has one only where it comes down to the class")
        return _property(about_class, budget, untied=True)
    if isinstance(result, Verdict):
        return _property(result, budget)
    if isinstance(result, Bounds):
        return _count(result)
    raise NoCertificate("this kind of result has none")


def left_out(result: Result, claim: Claim) -> list[str]:
    """What a result says that its claim does not."""
    parts: dict[str, object] = {}
    if isinstance(result, Explanation):
        best = "cheapest" if result.costs else "shortest"
        parts[f"that the reasons are the {best}"] = result.shortest and not claim["shortest"]
        parts["that there are no other reasons"] = result.complete and not claim["complete"]
        parts["the widened ranges"] = result.widened and "widened" not in claim
    if isinstance(result, Radius):
        is_less = result.lower is not None and claim["lower"] != to_text(result.lower)
        parts["the last part of the lower bound"] = is_less
        parts["the witness"] = result.witness and not claim["witness"]
    parts["the factors, and whether they force the class"] = isinstance(result, Ranked)
    if isinstance(result, Recourse) and result.outcome == "found":
        parts["that the change is the smallest"] = result.smallest
        parts["the distance, and the bound on it"] = result.by == "distance"
        parts["what is said of other alternatives"] = result.k > 1
    if isinstance(result, SpecVerdict):
        parts["that no other output ties with the class's"] = (
            result.verdict == "proved" and not claim.get("untied")
        )
    if isinstance(result, Verdict):
        parts["that rounding cannot break the property"] = claim.get("exact")
        parts["how many inputs break the property"] = result.violations
    return [part for part, is_dropped in parts.items() if is_dropped]


def _value(feature: Feature, code: Number) -> Any:
    """A value as a certificate holds it: a number is exact text, as in a saved model."""
    value = feature.value(code)
    return to_text(code) if isinstance(feature, Numeric) and value is not None else value


def _written(scope: Scope, codes: Mapping[int, Number]) -> dict[str, Any]:
    return {scope.names[f]: _value(scope.features[f], code) for f, code in codes.items()}


def _spans(scope: Scope, box: Box) -> dict[str, Any]:
    return {
        scope.names[f]: [[_value(scope.features[f], end) for end in span] for span in domain]
        for f, domain in box.items()
    }


def _example(cases: Problem, budget: Budget) -> Point:
    """A point that shows a claim not to be vacuous."""
    if (point := choose(cases, "greedy").find({}, budget)) is None:
        raise InternalError("a claim that was made is about no input")
    return point


def _codes(scope: Scope, cells: Mapping[str, Any]) -> dict[int, Number]:
    """The codes of a result's values, which are spelt as the model's source takes them."""
    codes = {}
    for name, cell in cells.items():
        feature = scope.features[index := scope.index(name)]
        codes[index] = feature.code(feature.read(cell))
    return codes


def _rewritten(scope: Scope, values: Mapping[str, Any]) -> dict[str, Any]:
    return _written(scope, _codes(scope, values))


def _prover(model: Compiled, goal: Goal, budget: Budget) -> Prover:
    """Proofs that no input may meet a goal, over the gates that the checker builds."""
    return Prover(model.circuit(goal.gate(model, partial(model.beats, surely=False))), budget)


def _about(kind: str, result: AboutRow) -> Claim:
    row = (
        {}
        if result.point is None
        else {"row": _written(result.scope, dict(enumerate(result.point)))}
    )
    return {"kind": kind, "class": result.label, **row}


def _reasons(result: Explanation, budget: Budget) -> Claim:
    model, scope, point = result.model, result.scope, result.point
    network = compiled(model, scope)
    if result.kind != "reason" or not result.reasons:
        raise NoCertificate(
            "only plain reasons have one" if result.reasons else "there is no reason"
        )
    own = model.class_index(result.label)
    rival = None if result.rather_than is None else model.class_index(result.rather_than)
    reasons = [_codes(scope, reason) for reason in result.reasons]
    sizes = [axis.size or _MOST_VALUES for axis in scope.axes]
    can_list = point is not None or (not model.rules and max(sizes, default=0) < _MOST_VALUES)
    shortest, complete = (
        result.shortest and can_list and not result.costs,
        result.complete and can_list,
    )
    claim = _about("reasons", result) | {"reasons": [_written(scope, reason) for reason in reasons]}
    claim |= {"minimal": result.minimal, "shortest": shortest, "complete": complete}
    claim |= {} if rival is None else {"rather_than": result.rather_than}
    claim |= {} if result.flips is None or not point else {"flips": result.flips}
    goal, longest = Goal(own, rival, outright=False), max(map(len, reasons))
    ball = Ball(point, result.flips) if point and result.flips is not None else None
    box = _box_around(result)
    claim |= {"within": _spans(scope, box)} if box else {}
    evidence = choose_evidence(model, scope)
    if evidence == "weights" and network.allowed.is_box and "flips" not in claim and not box:
        if rival is not None or len(model.classes) == 2 or not (shortest or complete):
            return claim
        if point and len(reasons) == 1 and len(network.used) > FEW_LITERALS:
            prover = Prover(selection(lower(model, scope, goal).sure.gains, point), budget)
            proof = prover.proof({}, Ball((0,) * len(point), longest - 1))
            return claim | {"complete": False, "selection": proof}
    prover = _prover(network, goal, budget)
    claim["proofs"] = [prover.proof({**box, **pinned(reason, reason)}, ball) for reason in reasons]
    if (ball or box or evidence == "terms") and len(network.used) > FEW_LITERALS:
        claim["shortest"] = claim["complete"] = shortest = complete = False
    sides = solve(model, scope, goal, "auto" if box else "greedy", box or None, ball)
    limit = None if complete else longest * shortest
    witnesses = _witnesses(sides, point or (), reasons if result.minimal else [], limit, budget)
    moves = ({f: w[f] for f in (changed(point, w) if point else range(len(w)))} for w in witnesses)
    return claim | {"witnesses": [_written(scope, each) for each in moves]}


def _box_around(result: Explanation) -> Box:
    """The inputs within a result's epsilon, with the ends that a runtime would round to."""
    if result.neighbourhood is None or result.point is None:
        return {}
    near = result.neighbourhood.around(result.model, result.scope, result.point)
    if near.scope.axes != result.scope.axes:  # its ranges already hold the neighbourhood
        raise InternalError("a reason's scope does not hold its neighbourhood")
    return near.inputs.box


def _examples(result: Explanation, budget: Budget) -> Claim:
    """For each of a class's reasons, an input that meets it and the rules."""
    scope = result.scope
    if result.point is not None or not scope.conditions:
        return {}
    allowed, reasons = (
        compiled(result.model, scope).allowed,
        (_codes(scope, r) for r in result.reasons),
    )
    points = dict.fromkeys(_example(allowed.within(pinned(each, each)), budget) for each in reasons)
    return {"examples": [_written(scope, dict(enumerate(point))) for point in points]}


def _widened(result: Explanation, budget: Budget) -> Claim:
    """For each widened reason, its box with a proof that every input in it has the class."""
    if not result.widened or result.neighbourhood:
        return {}
    model, scope, own = result.model, result.scope, result.model.class_index(result.label)
    rival = None if result.rather_than is None else model.class_index(result.rather_than)
    prover = _prover(compiled(model, scope), Goal(own, rival, outright=False), budget)
    boxes = (_box(scope, x) for x in result.widened)
    ball = Ball(result.point, result.flips) if result.point and result.flips is not None else None
    return {"widened": [{"box": _spans(scope, x), "proof": prover.proof(x, ball)} for x in boxes]}


def _box(scope: Scope, extents: Widened) -> Box:
    """The codes that a widened reason names. They are read back from what the user is shown."""
    box = {}
    for name, extent in extents.items():
        feature = scope.features[index := scope.index(name)]
        spans, values = [], list[Any](extent)
        if isinstance(extent, Range) and isinstance(feature, Numeric):
            low = feature.low if extent.low is None else feature.code(extent.low)
            high = feature.high if extent.high is None else feature.code(extent.high)
            spans, values = [(low, high)], [None] * extent.missing
        box[index] = tuple(sorted([*spans, *((code, code) for code in map(feature.code, values))]))
    return box


def _witnesses(
    sides: Sides,
    point: Point,
    reasons: Sequence[Mapping[int, Number]],
    limit: int | None,
    budget: Budget,
) -> list[Point]:
    """Points that show each literal to be needed, and rule out other reasons below `limit`."""
    axes, found = sides.solvers.possible.problem.circuit.axes, dict[Point, None]()

    def counterexample(codes: Mapping[int, Number]) -> Point | None:
        return sides.find_sure(pinned(codes, codes), budget)

    for reason in reasons:
        for feature in reason:
            rest = {f: code for f, code in reason.items() if f != feature}
            if (witness := counterexample(rest)) is None:
                raise Contradicted("a minimal reason has a feature to spare")
            found[witness] = None
    if limit == 0:
        return list(found)
    literals = list(enumerate(point)) or [(f, c) for f, a in enumerate(axes) for c in a.codes()]

    def conflict(chosen: list[int]) -> list[int] | None:
        if limit is not None and len(chosen) >= limit:
            raise Stopped(Limit.METHOD)  # sets come in order of size, so that is all of them
        codes = dict(literals[place] for place in chosen)
        if (witness := counterexample(codes)) is None:
            return None
        for feature in changed(point, witness) if point else ():
            kept = {f: code for f, code in literals if witness[f] == code or f == feature}
            witness = counterexample(kept) or witness
        found[witness] = None
        return [place for place, (f, code) in enumerate(literals) if witness[f] != code]

    try:
        for _ in minimal_hitting_sets(
            len(literals), conflict, budget, None, [f for f, _ in literals]
        ):
            pass
    except Stopped as stop:
        if stop.limit != Limit.METHOD:
            raise
    return list(found)


def _flips(result: Robustness, budget: Budget) -> Claim:
    model, scope, point = result.model, result.scope, result.point or ()
    prover = _prover(compiled(model, scope), Goal(model.class_index(result.label)), budget)
    proof = prover.proof({}, None if result.lower is None else Ball(point, result.lower - 1))
    witness = result.witness and _rewritten(scope, result.witness)
    return _about("flips", result) | {"lower": result.lower, "proof": proof, "witness": witness}


def _epsilon(result: Radius, budget: Budget) -> Claim:
    model, scope, point = result.model, result.scope, result.point or ()
    if result.lower == 0:
        raise NoCertificate("the lower bound is 0")
    network, goal = compiled(model, scope), Goal(model.class_index(result.label))
    is_sure = result.witness and reaches(network, goal, moved(point, _codes(scope, result.witness)))
    witness = _rewritten(scope, result.witness) if result.witness and is_sure else None
    claim, prover = _about("epsilon", result) | {"witness": witness}, _prover(network, goal, budget)
    features = [CheckedFeature(feature_document(feature)) for feature in scope.features]
    bounds = [None] if result.lower is None else [result.lower * x for x in _SHORTFALLS]
    tried, why = None, _OWN_ROUNDING
    for bound in bounds:
        box = {f: tuple(each.nearer_than(point[f], bound)) for f, each in enumerate(features)}
        if box == tried:
            continue
        try:
            proof = prover.proof(tried := box, share=1 if bound == bounds[-1] else 1.5)
        except Contradicted:
            why = _OWN_ROUNDING
        except Stopped as stop:
            why = str(stop)
            budget.check()
        else:
            return claim | {"lower": bound and to_text(bound), "proof": proof}
    raise NoCertificate(why)


def _recourse(result: Recourse, budget: Budget) -> Claim:
    model, scope = result.model, result.scope
    claim = _about("recourse", result) | {"target": result.target}
    if result.outcome == "found":
        return claim | {"changes": _rewritten(scope, result.changes)}
    if result.outcome != "impossible":
        raise NoCertificate(f"the recourse is {result.outcome}")
    target = None if result.target is None else model.class_index(result.target)
    goal = Goal(model.class_index(result.label), target)
    proof = _prover(compiled(model, scope), goal, budget).proof(result.box)
    return claim | {"allowed": _spans(scope, result.box), "proof": proof}


def _property(result: Verdict, budget: Budget, *, untied: bool = False) -> Claim:
    if result.verdict not in ("proved", "refuted"):
        raise NoCertificate(f"the verdict is {result.verdict}")
    stated = _as_checked(result)
    model, scope = stated.model, stated.scope
    claim: Claim = {"kind": "property", "condition": stated.condition.to_json()}
    if isinstance(stated, Outcome):
        claim |= {
            "claim": "then" if stated.always else "never",
            "class": model.classes[stated.winner],
        }
    elif isinstance(stated, Effect):
        is_exact = result.verdict == "proved" and stated.rounds and stated.is_immune
        claim |= {"claim": stated.kind, "exact": is_exact}
        claim |= _second_row(stated, _codes(scope, result.other)) if result.other else {}
    else:
        raise NoCertificate("a certificate speaks of one model")
    if result.example is not None:
        return claim | {"counterexample": _rewritten(scope, result.example)}
    example = dict(enumerate(_example(stated.cases, budget)))
    if isinstance(stated, Effect):
        claim |= _second_row(stated, {f: example.pop(twin) for f, twin in stated.twins.items()})
    claim["example"] = _written(scope, example)
    has_units = choose_evidence(model, scope) != "weights"
    if has_units and (tables := proof_by_tables(stated, untied, budget)):
        return claim | tables
    proof: list[Any] = [["cancel"]]
    if not (isinstance(stated, Effect) and stated.cancels):
        breaches = Circuit(stated.axes, stated.breach(surely=False))
        proof = Prover(breaches, budget, ball=True).proof({})
    return claim | {"proof": proof}


def _as_checked(result: Verdict) -> Property:
    """The claim under the bound on rounding for all inputs, which is the one that is checked."""
    if result.claim.scope.error_cap is None:
        return result.claim
    claim = replace(result.claim, scope=result.claim.scope.varied(error_cap=None))
    example = result.example
    if example is not None and not claim.is_broken_at(tuple(_codes(claim.scope, example).values())):
        raise NoCertificate(_OWN_ROUNDING)
    return claim


def _second_row(stated: Effect, codes: Mapping[int, Number]) -> Claim:
    values = _written(stated.scope, {feature: codes[feature] for feature in stated.twins})
    if stated.others:
        return {"features": list(values), "other": list(values.values())}
    [(name, value)] = values.items()
    return {"feature": name, "other": value}


def _count(result: Bounds) -> Claim:
    model, scope = result.model, result.scope
    claim = {"kind": "count", "class": result.label, "given": _rewritten(scope, result.given)}
    if result.count is None or not all(axis.size for axis in scope.axes):
        raise NoCertificate("only counts over finitely many values have one")
    if not compiled(model, scope).allowed.is_box:
        raise NoCertificate("a count under a rule on two features has none")
    claim |= {"lower": to_text(result.count.lower), "upper": to_text(result.count.upper)}
    if result.steps is not None:
        order: Any = result.method
        leaves = [step.explanation for step in islice(tighten(model, order=order), result.steps)]
        bits = ["".join(map(str, scope.codes(leaf).values())) for leaf in leaves]
        return claim | {"order": max(map(list, leaves), key=len, default=[]), "leaves": bits}
    if (
        not (result.exact or result.method == "graph")
        or result.flips is not None
        or not model.is_one_test
    ):
        raise NoCertificate(
            "only tree bounds, and exact counts of two classes with no hidden layer, have one"
        )
    return claim
