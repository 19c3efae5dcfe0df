"""`crosscheck`: the greedy engine and the two solver engines check each other."""

from contextlib import suppress
from random import Random
from typing import Any

from threshproof.model.answers.verdicts import CrossCheck
from threshproof.model.axes import corners
from threshproof.model.budget import Budget, Limit, watcher
from threshproof.model.conditions import Condition
from threshproof.model.errors import InputError
from threshproof.model.model import Model
from threshproof.model.parts import as_python, with_value
from threshproof.model.properties import stated_property
from threshproof.model.rows import Row, Rows
from threshproof.queries.audit import Audit
from threshproof.queries.class_reasons import literals_of
from threshproof.queries.shrinking import FEW_LITERALS

_DEFAULT_SECONDS = 100
_SAMPLED_ROWS = 3
_SHRINK_SECONDS = 20


def crosscheck(
    model: Model,
    rows: Any = None,
    *,
    condition: Condition | str | None = None,
    time_limit: float | None = None,
    **claim: Any,
) -> CrossCheck:
    """Compare the three engines on each class's reasons and count, or on the given rows.

    Where the reasons are too many to list, the solvers confirm the greedy engine's claims one by
    one. A model too large to explain without rows is checked on a few seeded ones. With the
    arguments of `verify`, such as `condition` and `then`, each engine decides that property.
    """
    budget = Budget(time_limit, _DEFAULT_SECONDS)
    if condition is not None or any(value is not None for value in claim.values()):
        audit = Audit()
        audit.property(stated_property(model, condition, claim), budget)
        arguments = {
            "condition": None if condition is None else str(model.condition(condition))
        } | claim
        return _summary(
            audit, model, ", ".join(f"{k}={v!r}" for k, v in arguments.items() if v is not None)
        )
    audit = _audit(model, None if rows is None else list(Rows(model, rows)), budget)
    if audit.culprit is None:
        return _summary(audit, model, "")
    small, row = _shrunk(*audit.culprit, budget.within(_SHRINK_SECONDS))
    return _summary(audit, small, "" if row is None else f"[{row!r}]")


def _summary(audit: Audit, model: Model, arguments: str) -> CrossCheck:
    case = None
    if any(check.agrees is False for check in audit.checks):
        call = f"tp.crosscheck(model, {arguments})" if arguments else "tp.crosscheck(model)"
        case = (
            f"import threshproof as tp\nmodel = {as_python(model)}\nresult = {call}\nprint(result)"
        )
    is_open = any(check.agrees is None for check in audit.checks)
    return CrossCheck(
        model=model,
        checks=audit.checks,
        complete=audit.complete and not is_open,
        unchecked=list(dict.fromkeys(audit.unchecked)),
        case=case,
        stopped=audit.stopped or (Limit.METHOD if is_open else None),
    )


def _audit(model: Model, rows: list[Row] | None, budget: Budget) -> Audit:
    audit, classes = Audit(), range(0)
    if rows is None:
        literals, are_all = literals_of(model)
        is_neuron = model.is_neuron and not model.rules
        if is_neuron or (are_all and len(literals) <= FEW_LITERALS):
            classes, rows = range(len(model.classes)), []
        else:
            rows = _sampled(model)
            audit.unchecked.append(
                f"the reasons of whole classes; {len(rows)} seeded rows stand in"
            )
            audit.complete = False
    total = len(classes) + len(rows)
    if not total:
        raise InputError("there are no rows to check")
    for done, subject in enumerate([*classes, *rows]):
        if isinstance(subject, int):
            audit.whole_class(model, subject, budget.share(total - done))
        else:
            audit.row(subject, budget.share(min(total - done, 20)))
        watcher.get()(done + 1, total)
        if audit.culprit is None and any(check.agrees is False for check in audit.checks):
            own = None if isinstance(subject, int) else subject.model.values(subject.point)
            audit.culprit = (model if isinstance(subject, int) else subject.model, own)
        if budget.spent and done + 1 < total:
            audit.unchecked.append(f"the last {total - done - 1} of {total} rows or classes")
            audit.stopped, audit.complete = budget.spent, False
            break
    return audit


def _sampled(model: Model) -> list[Row]:
    random, rows = Random(0), list[Row]()
    options = [corners(f.axis.cells(f.cuts)) for f in model.features]
    for _ in range(100 * _SAMPLED_ROWS):
        with suppress(InputError):  # it breaks a rule
            row = Rows(model, model.values(tuple(map(random.choice, options))))[0]
            rows.append(Row(row.model, row.point, len(rows)))
        if len(rows) == _SAMPLED_ROWS:
            break
    return rows


def _shrunk(
    model: Model, row: dict[str, Any] | None, budget: Budget
) -> tuple[Model, dict[str, Any] | None]:
    """Give one feature after another a value, for as long as the engines still disagree."""
    for name in sorted(model.names, key=lambda name: model.index(name) in model.used):
        feature = model.features[model.index(name)]
        is_unused = model.index(name) not in model.used
        for value in [row[name]] if row else map(feature.value, corners(feature.axis.domain)):
            with suppress(InputError):  # a rule names the feature
                if budget.spent:
                    return model, row
                smaller = with_value(model, name, value)
                rest = row and {key: row[key] for key in smaller.names}
                rows = None if rest is None else list(Rows(smaller, [rest]))
                if is_unused or _audit(smaller, rows, budget.within(3)).culprit:
                    model, row = smaller, rest
                    break
    return model, row
