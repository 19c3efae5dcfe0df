"""The claims of a certificate, with the proofs and witnesses that the checker will want."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from threshproof.model.answers.changes import Recourse, Robustness
from threshproof.model.answers.explanations import AboutRow, Explanation
from threshproof.model.answers.shares import Bounds
from threshproof.model.answers.verdicts import Verdict
from threshproof.model.axes import Box, Point, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.model.features import Numeric
from threshproof.model.gates import Ball, Circuit, Gate
from threshproof.model.model import Model
from threshproof.model.numbers import Number, to_text
from threshproof.model.properties import Effect, Outcome
from threshproof.model.results import Result
from threshproof.queries.changes import Changes, Goal, changed
from threshproof.queries.engines import Replayed
from threshproof.queries.forcing import selection
from threshproof.queries.shrinking import FEW_LITERALS
from threshproof.queries.tighten import tighten
from threshproof.search.duality import minimal_hitting_sets
from threshproof.search.oracle import GreedyOracle

Claim = dict[str, Any]

_MOST_VALUES = 4096


class NoCertificate(Exception):
    """A result has no certificate, for the reason given."""


def claim_of(result: Result, budget: Budget) -> tuple[Model, Claim]:
    """The claim, and the model that it speaks of, whose ranges may have been widened."""
    if isinstance(result, AboutRow) and result.label is None:
        raise NoCertificate("the class depends on rounding")
    if isinstance(result, Explanation):
        return result.model, _reasons(result, budget)
    if isinstance(result, Robustness):
        return result.model, _flips(result, budget)
    if isinstance(result, Recourse):
        return result.model, _recourse(result, budget)
    if isinstance(result, Verdict):
        return result.claim.model, _property(result, budget)
    if isinstance(result, Bounds):
        return result.model, _count(result)
    raise NoCertificate("this kind of result has none")


def _written(model: Model, codes: Mapping[int, Number]) -> dict[str, Any]:
    """Values as a certificate holds them: a number is exact text, as in a saved model."""
    values = model.values(codes, codes)
    return {
        name: to_text(code)
        if isinstance(model.features[f], Numeric) and value is not None
        else value
        for (f, code), (name, value) in zip(codes.items(), values.items(), strict=True)
    }


def _rewritten(model: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    return _written(model, model.codes(values))


def _about(kind: str, result: AboutRow) -> Claim:
    row = (
        {}
        if result.point is None
        else {"row": _written(result.model, dict(enumerate(result.point)))}
    )
    return {"kind": kind, "class": result.label, **row}


class _Prover:
    """Finds proofs that a circuit is empty, naming each gate by a digest of its content."""

    def __init__(self, circuit: Circuit, budget: Budget) -> None:
        self._oracle, self._budget = GreedyOracle(circuit, budget, recording=True), budget
        names: dict[Gate, str] = {}
        for gate in circuit.gates:
            words = [f"s{feature}:{slope:x}" for feature, slope in gate.slopes.items()]
            words += [f"l{names[link]}:{weight:x}" for link, weight in gate.links.items()]
            for feature, (cuts, scores) in gate.tables.items():
                words.append(
                    f"t{feature}:" + ",".join([*map(str, cuts), *(f"{s:x}" for s in scores)])
                )
            text = " ".join([*sorted(words), f"{gate.constant:x}", str(int(gate.strict))])
            names[gate] = hashlib.sha256(text.encode()).hexdigest()[:32]
        self._names = list(names.values())

    def proof(self, box: Box, ball: Ball | None = None) -> list[Any]:
        if self._oracle.find(box, self._budget, ball) is not None:
            raise InternalError("a claim that was proved has a counterexample")
        return [self._step(*step) for step in self._oracle.proof]

    def _step(self, kind: str, *parts: Any) -> list[Any]:
        if kind == "gate":
            return [kind, self._names[parts[0]], parts[1]]
        if kind == "mix":
            return [kind, [[self._names[gate], f"{factor:x}"] for gate, factor in parts[0]]]
        spans = ([list(map(to_text, span)) for span in domain] for domain in parts[1:])
        return [kind, *parts[:1], *spans]


def _reasons(result: Explanation, budget: Budget) -> Claim:
    model, point = result.model, result.point
    if result.kind != "reason" or not result.reasons:
        raise NoCertificate(
            "only plain reasons have one" if result.reasons else "there is no reason"
        )
    own = model.class_index(result.label)
    rival = None if result.rather_than is None else model.class_index(result.rather_than)
    reasons = [model.codes(reason) for reason in result.reasons]
    sizes = [axis.size or _MOST_VALUES for axis in model.axes]
    can_list = point is not None or (not model.rules and max(sizes, default=0) < _MOST_VALUES)
    shortest, complete = (
        result.shortest and can_list and not result.costs,
        result.complete and can_list,
    )
    claim = _about("reasons", result) | {"reasons": [_written(model, reason) for reason in reasons]}
    claim |= {"minimal": result.minimal, "shortest": shortest, "complete": complete}
    claim |= {} if rival is None else {"rather_than": result.rather_than}
    claim |= {} if result.flips is None or not point else {"flips": result.flips}
    escapes = Changes(model, point or (), Goal(own, rival, outright=False), flips=result.flips)
    rivals, longest = escapes.rivals, max(map(len, reasons))
    if model.is_additive and not model.rules and "flips" not in claim:
        if len(rivals) == 1 or not (shortest or complete):
            return claim
        if point and len(reasons) == 1 and len(model.used) > FEW_LITERALS:
            prover = _Prover(selection(model, point, own, rivals, surely=False), budget)
            proof = prover.proof({}, Ball((0,) * len(point), longest - 1))
            return claim | {"complete": False, "selection": proof}
    prover = _Prover(model.circuit(escapes.goal.gate(model, surely=False)), budget)
    ball = Ball(point, result.flips) if point and result.flips is not None else None
    claim["proofs"] = [prover.proof(pinned(reason, reason), ball) for reason in reasons]
    if result.flips is not None and len(model.used) > FEW_LITERALS:
        claim["shortest"] = claim["complete"] = shortest = complete = False
    witnesses = _witnesses(
        escapes, reasons * result.minimal, None if complete else longest * shortest, budget
    )
    moves = ({f: w[f] for f in (changed(point, w) if point else range(len(w)))} for w in witnesses)
    return claim | {"witnesses": [_written(model, each) for each in moves]}


def _witnesses(
    escapes: Changes, reasons: Sequence[Mapping[int, Number]], limit: int | None, budget: Budget
) -> list[Point]:
    """Escapes that show each literal to be needed, and rule out other reasons below `limit`."""
    model, found = escapes.model, dict[Point, None]()

    def escape(codes: Mapping[int, Number]) -> Point | None:
        return escapes.find(pinned(codes, codes), budget, surely=True)

    for reason in reasons:
        for feature in reason:
            if (witness := escape({f: code for f, code in reason.items() if f != feature})) is None:
                raise InternalError("a minimal reason has a feature to spare")
            found[witness] = None
    if limit == 0:
        return list(found)
    literals = list(enumerate(escapes.point)) or [
        (f, c) for f, a in enumerate(model.axes) for c in a.codes()
    ]

    def conflict(chosen: list[int]) -> list[int] | None:
        if limit is not None and len(chosen) >= limit:
            raise Stopped(Limit.METHOD)  # sets come in order of size, so that is all of them
        codes = dict(literals[place] for place in chosen)
        if (witness := escape(codes)) is None:
            return None
        for feature in changed(escapes.point, witness) if escapes.point else ():
            kept = {f: code for f, code in literals if witness[f] == code or f == feature}
            witness = escape(kept) or witness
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
    model, point = result.model, result.point or ()
    prover = _Prover(
        model.circuit(model.avoids(model.class_index(result.label), surely=False)), budget
    )
    proof = prover.proof({}, None if result.lower is None else Ball(point, result.lower - 1))
    witness = result.witness and _rewritten(model, result.witness)
    return _about("flips", result) | {"lower": result.lower, "proof": proof, "witness": witness}


def _recourse(result: Recourse, budget: Budget) -> Claim:
    model, claim = result.model, _about("recourse", result) | {"target": result.target}
    if result.outcome == "found":
        return claim | {"changes": _rewritten(model, result.changes)}
    if result.outcome != "impossible":
        raise NoCertificate(f"the recourse is {result.outcome}")
    target = None if result.target is None else model.class_index(result.target)
    goal = Goal(model.class_index(result.label), target).gate(model, surely=False)
    allowed = {
        model.names[f]: [
            [_written(model, {f: end})[model.names[f]] for end in span] for span in domain
        ]
        for f, domain in result.box.items()
    }
    return claim | {
        "allowed": allowed,
        "proof": _Prover(model.circuit(goal), budget).proof(result.box),
    }


def _property(result: Verdict, budget: Budget) -> Claim:
    stated, model = result.claim, result.claim.model
    if result.verdict not in ("proved", "refuted"):
        raise NoCertificate(f"the verdict is {result.verdict}")
    claim: Claim = {"kind": "property", "condition": stated.condition.to_json()}
    if isinstance(stated, Outcome):
        claim |= {
            "claim": "then" if stated.always else "never",
            "class": model.classes[stated.winner],
        }
    elif isinstance(stated, Effect):
        name = model.names[stated.feature]
        claim |= {"claim": stated.kind, "feature": name, "exact": model.rounds and stated.is_immune}
        claim |= {"other": _rewritten(model, result.other)[name]} if result.other else {}
    else:
        raise NoCertificate("a certificate speaks of one model")
    if result.counterexample is not None:
        return claim | {"counterexample": _rewritten(model, result.counterexample)}
    example = Replayed("greedy", Circuit(model.axes, stated.premise), budget).find({}, budget) or ()
    proof = _Prover(stated.breaches(surely=False), budget).proof({})
    return claim | {"example": _written(model, dict(enumerate(example))), "proof": proof}


def _count(result: Bounds) -> Claim:
    model = result.model
    claim = {"kind": "count", "class": result.label, "given": _rewritten(model, result.given)}
    if result.count is None or not all(axis.size for axis in model.axes):
        raise NoCertificate("only counts over finitely many values have one")
    claim |= {"lower": to_text(result.count.lower), "upper": to_text(result.count.upper)}
    if result.steps is not None:
        order: Any = result.method
        leaves = [step.explanation for step in islice(tighten(model, order=order), result.steps)]
        bits = ["".join(map(str, model.codes(leaf).values())) for leaf in leaves]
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
