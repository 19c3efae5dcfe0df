"""`certify` and `check`: evidence that can be verified without trusting the engines."""

import json
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from threshproof.checker.claims import VERSION, Checker, digest
from threshproof.checker.context import TooLarge
from threshproof.checker.gates import Rejected
from threshproof.checker.shapes import Malformed
from threshproof.conditions.properties import Equality
from threshproof.model.budget import Budget, Stopped
from threshproof.model.document import to_document
from threshproof.model.errors import InputError, InternalError, quoted
from threshproof.model.features import Categorical, Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import to_text
from threshproof.model.widening import is_widening
from threshproof.results.base import Result
from threshproof.results.verdicts import Checked, Verdict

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
    for place, (result, scope) in enumerate(zip(results, scopes, strict=True)):
        try:
            budget.check()
            claim = claim_of(result, budget.share(min(len(results) - place, 3)))
            claims.append(_confirmed(checker, claim | scope))
        except (NoCertificate, TooLarge, Stopped) as cause:
            gaps.append({"result": place, "why": str(cause)})
        else:
            whys = (f"the claim leaves out {part}" for part in left_out(result, claim))
            gaps += [{"result": place, "why": why, "partial": True} for why in whys]
    return head | {"claims": claims, "uncertified": gaps}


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
    """For each result, how the model was widened for it. Rows of a table often share a model."""
    known: dict[int, dict[str, Any]] = {}
    scopes = []
    for place, result in enumerate(results):
        if not isinstance(result, Result):
            raise InputError(f"result {place} is not an answer to a question: {quoted(result)}")
        about = result.claim if isinstance(result, Verdict) else result
        # A comparison of two models has no claim, and is about both with their features aligned.
        own = model if isinstance(about, Equality) else getattr(about, "model", model)
        if id(own) not in known:
            if not is_widening(own, model) or _mixes_truths(own, model):
                raise InputError(f"result {place} is about another model")
            known[id(own)] = _scope(model, own)
        scopes.append(known[id(own)])
    return scopes


def _mixes_truths(own: Model, model: Model) -> bool:
    """Whether one has True where the other has 1. Python finds them equal; the checker does not."""
    lists = ([m.classes, *(getattr(f, "values", ()) for f in m.features)] for m in (own, model))
    pairs = (pair for both in zip(*lists, strict=True) for pair in zip(*both, strict=False))
    return own is not model and any((type(a) is bool) != (type(b) is bool) for a, b in pairs)


def _scope(model: Model, own: Model) -> dict[str, Any]:
    """What was widened for one answer, and the rounding bound that goes with it."""
    parts: dict[str, Any] = {"ranges": {}, "types": {}, "added": {}, "closed": []}
    for old, new in zip(model.features, own.features, strict=True):
        if isinstance(new, Numeric) and new != old:
            parts["ranges"][new.name] = [to_text(new.low), to_text(new.high)]
            if new.dtype != old.axis.dtype:
                parts["types"][new.name] = new.dtype
        elif isinstance(new, Categorical) and isinstance(old, Categorical):
            if added := list(new.values[len(old.values) :]):
                parts["added"][new.name] = added
            if new.unseen != old.unseen:
                parts["closed"].append(new.name)
    first, parts = own.layers[0], {key: part for key, part in parts.items() if part}
    if not parts and first.rounding == model.layers[0].rounding:
        return {}
    rounding = [to_text(Fraction(bound, first.scale)) for bound in first.rounding]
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
