"""A certificate, claim by claim. Every check returns its claim in words, as it was verified."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .changes import check_epsilon, check_flips, check_recourse
from .context import Claim
from .counts import check_count
from .gates import Rejected, require
from .model import Model
from .properties import check_property
from .reasons import check_reasons
from .shapes import CERTIFICATE, CLAIM, MODEL, VERSION, Malformed, fit
from .widening import widened

_CHECKS = {
    "reasons": check_reasons,
    "flips": check_flips,
    "epsilon": check_epsilon,
    "recourse": check_recourse,
    "property": check_property,
    "count": check_count,
}


def digest(saved: dict[str, Any], version: int = VERSION) -> str:
    """What ties a certificate of that version to a model, whichever version the file has."""
    document = saved | {"version": version}
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def _within_limits() -> Iterator[None]:
    try:
        yield
    except (RecursionError, ValueError):
        raise Malformed("a number is too large, or a condition is nested too deeply") from None


class Checker:
    """Checks claims about one saved model. `tick` is called often, and may raise."""

    def __init__(self, saved: Any, tick: Callable[[], None] = lambda: None) -> None:
        with _within_limits():
            fit(saved, MODEL, "model")
            try:
                self._model, self._tick = Model(saved), tick
            except Rejected as fault:
                raise Malformed(f"the model is not well formed: {fault}") from None
            self.scope = f"Scope: {self._model.scope()}."

    def read(self, certificate: Any) -> tuple[Iterator[str], list[str]]:
        """The claims, each given once it is checked, and what the writer says it left out."""
        with _within_limits():
            fit(certificate, CERTIFICATE, "certificate")
            saved = self._model.saved
            if certificate["version"] == 1:
                saved = saved | {"layers": [layer.spelled_out() for layer in self._model.layers]}
            own = digest(saved, certificate["version"])
        require(certificate["model"] == own, "the certificate is for another model")
        gaps = [
            f"{'part of ' * gap.get('partial', False)}result {gap['result']}; "
            f"the writer's unverified note is {gap['why']!r}"
            for gap in certificate["uncertified"]
        ]
        return self._claims(certificate), gaps

    def _claims(self, certificate: dict[str, Any]) -> Iterator[str]:
        require(certificate["claims"], "the certificate makes no claim")
        for claim in certificate["claims"]:
            yield self._verified(claim, certificate["version"])

    def confirm(self, claim: Any) -> None:
        """Check one claim that is to go in a certificate."""
        fit(claim, CLAIM, "claim")
        self._verified(claim, VERSION)

    def _verified(self, claim: dict[str, Any], version: int) -> str:
        model, note = self._model, ""
        with _within_limits():
            if "scope" in claim:
                model, wider = widened(model, claim["scope"])
                note = f"; for this claim {'; '.join(wider)}" * bool(wider)
            return _CHECKS[claim["kind"]](Claim(model, claim, version, self._tick)) + note
