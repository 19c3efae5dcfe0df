"""Assertions for pytest. A failure shows the counterexample, and only a proof passes."""

from typing import Any

from threshproof.conditions.trees import Stated
from threshproof.crosschecker.run import crosscheck
from threshproof.model.model import Model
from threshproof.queries.diff import diff
from threshproof.queries.verify import verify
from threshproof.results.verdicts import Verdict

__all__ = ["assert_engines_agree", "assert_equivalent", "assert_proved", "assert_refuted"]


def _expect(found: Verdict, verdict: str) -> Verdict:
    __tracebackhide__ = True
    if found.verdict != verdict:
        raise AssertionError(f"expected {verdict}. {found}")
    return found


def assert_proved(model: Model, condition: Stated | None = None, **claim: Any) -> None:
    """Takes the arguments of `verify`. Unknown and vacuous verdicts fail too."""
    __tracebackhide__ = True
    _expect(verify(model, condition, **claim), "proved")


def assert_refuted(model: Model, condition: Stated | None = None, **claim: Any) -> Verdict:
    """Takes the arguments of `verify`, and returns the verdict with its counterexample."""
    __tracebackhide__ = True
    return _expect(verify(model, condition, **claim), "refuted")


def assert_equivalent(first: Model, second: Model, **options: Any) -> None:
    """Takes the arguments of `diff`."""
    __tracebackhide__ = True
    _expect(diff(first, second, **options), "proved")


def assert_engines_agree(model: Model, rows: Any = None, **options: Any) -> None:
    """Takes the arguments of `crosscheck`. A question that a solver leaves open fails too."""
    __tracebackhide__ = True
    result = crosscheck(model, rows, **options)
    if result.status:
        raise AssertionError(str(result))
