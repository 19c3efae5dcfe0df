"""`diff`: prove two models equal, or show where they differ."""

from threshproof.conditions.properties import ALWAYS, Equality
from threshproof.model.alignment import aligned
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, listed
from threshproof.model.model import Model
from threshproof.queries.common.limits import limited
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.queries.common.violations import counted
from threshproof.results.verdicts import Verdict


@limited
def diff(
    first: Model,
    second: Model,
    *,
    engine: Choice = "auto",
    time_limit: float | None = None,
) -> Verdict:
    """Whether two models give every input the same class. If not, where and how often not.

    Features and classes match by name, and a numeric feature varies over both models' ranges.
    """
    if odd := set(first.classes) ^ set(second.classes):
        raise InputError(f"only one of the models has the classes {listed(sorted(odd, key=str))}")
    budget, (one, other) = Budget(time_limit), aligned(first, second)
    verdict = decide(Equality(one, ALWAYS, other), engine, budget.share(1.2))
    return verdict if verdict.verdict in ("proved", "vacuous") else counted(verdict, budget)
