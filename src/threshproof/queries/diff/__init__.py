"""`diff`: prove two models equal, or show where they differ."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from threshproof.conditions.properties import ALWAYS, Equality
from threshproof.model.alignment import aligned
from threshproof.model.budget import Budget, Limit
from threshproof.model.errors import InputError, listed, quoted
from threshproof.model.model import Model
from threshproof.model.widening import with_features
from threshproof.queries.common.limits import limited
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.queries.common.violations import counted
from threshproof.queries.diff.distribution import weighed
from threshproof.queries.diff.rows import check_named, compared, values_of
from threshproof.results.differences import Difference, SharedScope


@limited
def diff(
    first: Model,
    second: Model,
    rows: Any = None,
    *,
    distribution: Any = None,
    id: str | None = None,
    engine: Choice = "auto",
    time_limit: float | None = None,
) -> Difference:
    """Whether two models give every input the same class. If not, where and how often not.

    Features and classes match by name. The models are compared over the inputs that both accept,
    and the scope says what that leaves out. Each of `rows` is put to both, and goes by its `id`.
    How often they differ is a probability under `distribution`, which is as for `bounds`.
    """
    for each in (each for each in (first, second) if not isinstance(each, Model)):
        raise InputError(f"diff needs two models, not {quoted(each)}")
    if odd := set(first.classes) ^ set(second.classes):
        raise InputError(f"only one of the models has the classes {listed(sorted(odd, key=str))}")
    if id is not None and rows is None:
        raise InputError("id names a column of the rows, and there are none")
    rows, distribution = (list(x) if isinstance(x, Iterator) else x for x in (rows, distribution))
    if is_reordered := first.names != second.names:
        check_named(rows)
        check_named(distribution)
    budget, (one, two, left_out) = Budget(time_limit), aligned(first, second)
    each_row = None if rows is None else compared(first, second, rows, id)
    inputs, words = (None, "") if distribution is None else weighed(one, two, distribution)
    if inputs:  # its values may have widened the scope
        one = inputs.model
        wider = {f: new for f, new in enumerate(one.features) if new != two.features[f]}
        two = with_features(two, wider)
    verdict = decide(Equality(one, ALWAYS, two, is_reordered), engine, budget.share(1.2))
    if verdict.verdict not in ("proved", "vacuous"):
        verdict = counted(verdict, inputs, budget)
    changed = next((row for row in each_row or () if row.outcome == "changed"), None)
    if changed and verdict.verdict != "refuted":  # the row is beyond the scope, or the search
        example, labels = values_of(first, second, rows, changed.row), changed[2:4]
        verdict = replace(verdict, verdict="refuted", counterexample=example, labels=labels)
    if not verdict.stopped and any(row.outcome == "undecided" for row in each_row or ()):
        verdict = replace(verdict, stopped=Limit.ROUNDING)
    scope = SharedScope(
        one.features, one.rules, bool(first.source or second.source), left_out=left_out
    )
    return Difference.of(verdict, scope_of_both=scope, rows=each_row, distribution=words)
