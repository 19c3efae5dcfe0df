"""`crosscheck`: the two solver engines check the greedy engine's public answers."""

from contextlib import suppress
from random import Random
from typing import Any

from threshproof.conditions.trees import Stated
from threshproof.core.axes import corners
from threshproof.core.budget import Budget, Limit, Stopped, watcher
from threshproof.core.errors import InputError
from threshproof.crosschecker.against import check_against
from threshproof.crosschecker.classes import ClassChecks, has_listable_classes
from threshproof.crosschecker.own_lists import Against
from threshproof.crosschecker.record import Record, is_small
from threshproof.crosschecker.rows import RowChecks
from threshproof.crosschecker.shrinking import Case
from threshproof.crosschecker.verdicts import PropertyCheck, check_differences
from threshproof.model.model import Model
from threshproof.queries.run import limited
from threshproof.results.verdicts import CrossCheck
from threshproof.rows.reader import ManyRows, OneRow, Rows

_DEFAULT_SECONDS = 100
_SAMPLED_ROWS = 3
_SHRINK_SECONDS = 20


@limited
def crosscheck(
    model: Model,
    rows: "OneRow | ManyRows | None" = None,
    *,
    against: Against | None = None,
    condition: Stated | None = None,
    time_limit: float | None = None,
    **claim: Any,
) -> CrossCheck:
    """Compare the three engines on each class's reasons and count, or on the given rows.

    Of a row they also compare the fewest flips, neighbourhoods, a widened reason and recourse, and
    of a small model its `diff` with variations of it.

    Where the reasons are too many to list, the solvers confirm the greedy engine's claims one by
    one. A model too large to explain without rows is checked on a few seeded ones. With the
    arguments of `verify`, such as `condition` and `then`, each engine decides that property.

    `against` judges your own method instead, and names the first fault in its lists. It is a
    function `f(model, label)` that gives a class's reasons as dicts, a dict from each class to its
    list, or a file of `explain`'s JSON. `agree` is true only of exactly the prime implicants.
    """
    budget, record = Budget(time_limit, _DEFAULT_SECONDS), Record()
    if against is not None:
        for name, value in {"rows": rows, "condition": condition, **claim}.items():
            if value is not None:
                raise InputError(f"against cannot be combined with {name}")
        return check_against(model, against, budget)
    scope, program = model.scope, None
    if condition is not None or any(value is not None for value in claim.values()):
        check = PropertyCheck(record, model, condition, claim)
        record.kind = "the verdict"
        check.run(budget)
        scope = check.claim.scope
        if record.disagrees:
            stated = {"condition": None if condition is None else str(check.claim.condition)}
            program = Case(model).program(stated | claim)
    elif case := _check(record, model, rows, budget):
        with suppress(Stopped):
            case = case.shrunk(_disagrees, budget.within(_SHRINK_SECONDS))
        program = case.program()
    is_open = any(check.agrees is None for check in record.checks)
    return CrossCheck(
        model=model,
        scope=scope,
        checks=record.checks,
        complete=record.complete and not is_open,
        unchecked=list(dict.fromkeys(record.unchecked)),
        case=program,
        subjects=record.subjects,
        covered=record.covered,
        total=record.total,
        compared=list(dict.fromkeys(record.compared)),
        stopped=record.stopped or (Limit.METHOD if is_open else None),
    )


def _check(record: Record, model: Model, rows: Any, budget: Budget) -> Case | None:
    """Check each class or row in turn. Returns the first on which the engines disagree."""
    record.subjects = "classes" if rows is None else "rows"
    if rows is None and not has_listable_classes(model):
        rows, record.complete, record.subjects = _sampled(model), False, "seeded rows"
        record.unchecked.append(f"the reasons of whole classes; {len(rows)} seeded rows stand in")
    checks: ClassChecks | RowChecks
    if rows is None:
        checks, total = ClassChecks(record, model, budget), len(model.classes)
    else:
        checks = RowChecks(record, model, rows, budget)
        total = len(checks.rows)
    if not total:
        raise InputError("there are no rows to check")
    case, record.total = None, total
    for done in range(total):
        answered = len(record.compared)
        try:
            checks.check(done, budget.share(min(total - done, 20)))
        except Stopped as stop:  # a large model can use up the time in being prepared
            record.stopped, record.complete = stop.limit, False
        record.covered += len(record.compared) > answered
        watcher.get()(done + 1, total)
        if case is None and record.disagrees:
            case = Case.of_row(checks.rows, done) if isinstance(checks, RowChecks) else Case(model)
        if budget.spent and done + 1 < total:
            record.unchecked.append(f"the last {total - done - 1} of {total} rows or classes")
            record.stopped, record.complete = budget.spent, False
            break
    if case is not None:
        return case
    if not is_small(model) or budget.spent:
        cause = "time ran out" if budget.spent else "the model is large"
        record.unchecked.append(f"diff, since {cause}")
        return None
    try:
        check_differences(record, model, _sampled(model)[:1], budget)
    except Stopped as stop:
        record.stopped, record.complete = stop.limit, False
    return Case(model) if record.disagrees else None


def _disagrees(case: Case, budget: Budget) -> bool:
    return _check(Record(), case.model, case.rows, budget) is not None


def _sampled(model: Model) -> list[dict[str, Any]]:
    random, rows = Random(0), list[dict[str, Any]]()
    options = [corners(f.axis.cells(f.cuts)) for f in model.features]
    for _ in range(100 * _SAMPLED_ROWS):
        with suppress(InputError):  # it breaks a rule
            row = model.scope.values(tuple(map(random.choice, options)))
            Rows(model, row)[0]
            rows.append(row)
        if len(rows) == _SAMPLED_ROWS:
            break
    return rows
