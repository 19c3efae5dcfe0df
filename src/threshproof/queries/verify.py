"""`verify`: prove a property for every input, or refute it with one."""

from typing import Any

from threshproof.conditions.properties import Effect, stated_property
from threshproof.conditions.trees import Condition
from threshproof.model.budget import Budget
from threshproof.model.model import Model
from threshproof.queries.common.limits import limited
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.queries.common.violations import counted
from threshproof.results.verdicts import Verdict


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
    return counted(verdict, budget) if is_counted else verdict
