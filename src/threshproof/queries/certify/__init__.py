"""`certify` and `check`: evidence that can be verified without trusting the engines."""

import json
from collections.abc import Sequence
from typing import Any

from threshproof.checker.claims import Checker, digest
from threshproof.checker.context import TooLarge
from threshproof.checker.gates import Rejected
from threshproof.checker.shapes import VERSION, Malformed
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InputError, InternalError, quoted
from threshproof.core.numbers import to_text
from threshproof.model.document import to_document
from threshproof.model.features import Categorical, Numeric
from threshproof.model.model import Model
from threshproof.model.rounding import error_bounds
from threshproof.model.scope import Scope
from threshproof.properties.outcomes import Equality, Property
from threshproof.results.base import Result, Scoped
from threshproof.results.verdicts import Checked, Verdict
from threshproof.results.vnnlib import SpecVerdict

_CHECK_SECONDS = 300


def certify(
    model: Model, results: Result | Sequence[Result], *, time_limit: float | None = None
) -> dict[str, Any]:
    """A certificate, as JSON data, for answers about `model`.

    Its "claims" have been through the checker already. Under "uncertified" it lists each result
    that has no claim, and as "partial" each part of a result that its claim leaves out.
    """
    from threshproof.queries.certify.evidence import NoCertificate, claim_of, left_out

    saved, results = to_document(model), [results] if isinstance(results, Result) else results
    head = {"format": "threshproof-certificate", "version": VERSION, "model": digest(saved)}
    budget, claims, gaps = Budget(time_limit, _CHECK_SECONDS), [], list[dict[str, Any]]()
    checker, scopes = Checker(saved, budget.check), _scopes(model, results)
    parts = [(place, *part) for place, result in enumerate(results) for part in _parts(result)]
    for done, (place, name, part) in enumerate(parts):
        try:
            budget.check()
            claim = claim_of(part, budget.share(min(len(parts) - done, 3)))
            claims.append(_confirmed(checker, claim | scopes[place]))
        except (NoCertificate, TooLarge, Stopped) as cause:
            gaps.append({"result": place, "why": f"{name}{cause}"})
        else:
            whys = (f"{name}the claim leaves out {gap}" for gap in left_out(part, claim))
            gaps += [{"result": place, "why": why, "partial": True} for why in whys]
    return head | {"claims": claims, "uncertified": gaps}


def _parts(result: Result) -> list[tuple[str, Result]]:
    """What gets a claim of its own, with the words that place it. Each box of a union does."""
    if isinstance(result, SpecVerdict) and result.boxes:
        return [(f"box {number}: ", box) for number, box in enumerate(result.boxes, 1)]
    return [("", result)]


def _confirmed(checker: Checker, claim: dict[str, Any]) -> Any:
    written = json.loads(json.dumps(claim))
    try:
        checker.confirm(written)
    except TooLarge:
        raise
    except (Rejected, Malformed) as objection:
        raise InternalError(
            f"the checker rejects a claim that was just made: {objection}"
        ) from None
    return written


def _scopes(model: Model, results: Sequence[Result]) -> list[dict[str, Any]]:
    """For each result, how the scope was widened for it. Rows of a table often share a scope."""
    known: dict[Scope, dict[str, Any]] = {}
    scopes: list[dict[str, Any]] = []
    same = {id(model)}
    for place, result in enumerate(results):
        if not isinstance(result, Result):
            raise InputError(f"result {place} is not an answer to a question: {quoted(result)}")
        about = result.claim if isinstance(result, Verdict) else result
        # A comparison of two models has no claim, and is about both with their features aligned.
        if isinstance(about, Equality) or not isinstance(about, Property | Scoped):
            scopes.append({})
            continue
        if id(about.model) not in same and not _is_same(about.model, model):
            raise InputError(f"result {place} is about another model")
        same.add(id(about.model))
        if about.scope not in known:
            known[about.scope] = _widening(model, about.scope)
        scopes.append(known[about.scope])
    return scopes


def _is_same(own: Model, model: Model) -> bool:
    """Python finds True equal to 1, and the checker does not."""
    if own.varied(name="") != model.varied(name=""):
        return False
    lists = ([m.classes, *(getattr(f, "values", ()) for f in m.features)] for m in (own, model))
    pairs = (pair for both in zip(*lists, strict=True) for pair in zip(*both, strict=False))
    return all((type(a) is bool) == (type(b) is bool) for a, b in pairs)


def _widening(model: Model, scope: Scope) -> dict[str, Any]:
    """What was widened for one answer, and the rounding bound that goes with it."""
    parts: dict[str, Any] = {"ranges": {}, "types": {}, "added": {}, "closed": []}
    for index in scope.widened:
        old, new = model.features[index], scope.features[index]
        if isinstance(new, Numeric):
            parts["ranges"][new.name] = [to_text(new.low), to_text(new.high)]
            if new.dtype != old.axis.dtype:
                parts["types"][new.name] = new.dtype
        elif isinstance(old, Categorical):
            if added := list(new.values[len(old.values) :]):
                parts["added"][new.name] = added
            if new.unseen != old.unseen:
                parts["closed"].append(new.name)
    parts = {key: part for key, part in parts.items() if part}
    if not (parts or scope.in_float32):
        return {}
    rounding = list(map(to_text, error_bounds(model, scope.varied(error_cap=None))))
    return {"scope": {"ranges": {}, "rounding": rounding} | parts}


def check(model: Model, certificate: Any, *, time_limit: float | None = None) -> Checked:
    """Verify a certificate, given as JSON data, with the standard library's arithmetic alone."""
    budget = Budget(time_limit, _CHECK_SECONDS, watch_memory=False)
    checker = Checker(to_document(model), budget.check)
    claims, gaps, ending = list[str](), list[str](), dict[str, Any]()
    try:
        verified, gaps = checker.read(certificate)
        claims.extend(verified)
    except Rejected as objection:
        ending = {"objection": str(objection)}
    except Stopped as stop:
        ending = {"stopped": stop.limit}
    except Malformed as error:
        raise InputError(f"not a certificate: {error}") from None
    return Checked(
        accepted=not ending, claims=claims, uncertified=gaps, scope=checker.scope, **ending
    )
