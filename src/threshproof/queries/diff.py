"""`diff`: prove two models equal, or show where they differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from threshproof.circuit.decisions import NO_CLASS, predict
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget, paced
from threshproof.core.errors import InputError, listed, quoted
from threshproof.core.labels import Value
from threshproof.core.wording import plural
from threshproof.model.alignment import aligned
from threshproof.model.model import Model
from threshproof.properties.outcomes import NO_CONDITION, Equality
from threshproof.queries.choose import Choice
from threshproof.queries.measure import Population, population, within_rules
from threshproof.queries.options import check_engine, check_id
from threshproof.queries.run import limited, run_one
from threshproof.queries.trust import names_its_solver
from threshproof.queries.verdicts import decide
from threshproof.queries.violations import counted
from threshproof.results.differences import ComparedRow, Difference, SharedScope
from threshproof.rows.containers import Sheet, has_names, texts_in
from threshproof.rows.distributions import Distribution
from threshproof.rows.reader import ManyRows, OneRow, Rows


@limited
@names_its_solver
def diff(
    first: Model,
    second: Model,
    rows: OneRow | ManyRows | Iterator[OneRow] | None = None,
    *,
    distribution: Distribution | Iterator[OneRow] | None = None,
    id: str | None = None,
    engine: Choice = "auto",
    time_limit: float | None = None,
) -> Difference:
    """Whether two models give every input the same class. If not, where and how often they differ.

    Features and classes match by name. The models are compared over the inputs that both accept,
    and the result's scope says what that leaves out.

    - `rows`: each is also put to both models, and is named by its column `id`.
    - `distribution`: how often they differ is a probability under this, as in `bounds`.
    - `engine`: the solver that answers. `time_limit`: seconds for the whole call.
    """
    for each in (first, second):
        if not isinstance(each, Model):
            raise InputError(f"diff needs two models, not {quoted(each)}")
    if odd := set(first.classes) ^ set(second.classes):
        raise InputError(f"only one of the models has the classes {listed(sorted(odd, key=str))}")
    check_engine(engine, takes_auto=True)
    check_id(id, rows)
    rows = list(rows) if isinstance(rows, Iterator) else rows  # they are read more than once
    distribution = list(distribution) if isinstance(distribution, Iterator) else distribution
    column = _text_column(first, second)
    for data in (rows, distribution) if first.names != second.names else ():
        if column is None or texts_in(data, column) is None:
            _check_named(data)
    return run_one(partial(_diff, first, second, rows, distribution, id, engine), time_limit)


def _diff(
    first: Model,
    second: Model,
    rows: object,
    distribution: object,
    id: str | None,
    engine: Choice,
    budget: Budget,
) -> Difference:
    (one, two, left_out), is_reordered = aligned(first, second), first.names != second.names
    each_row = None if rows is None else _compared(first, second, rows, id)
    inputs, words = (None, "") if distribution is None else _weighed(one, two, distribution)
    scope = inputs.scope if inputs else one.scope  # a distribution's values may widen it
    verdict = decide(
        Equality(one, scope, NO_CONDITION, two, is_reordered), engine, budget.share(1.2)
    )
    if verdict.verdict not in ("proved", "vacuous"):
        verdict = counted(verdict, inputs, budget)
    changed = next((row for row in each_row or () if row.outcome == "changed"), None)
    if changed and verdict.verdict != "refuted":  # the row is beyond the scope, or the search
        example, labels = _values_of(first, second, rows, changed.row), changed[2:4]
        verdict = replace(verdict, verdict="refuted", counterexample=example, labels=labels)
    if not verdict.stopped and any(row.outcome == "undecided" for row in each_row or ()):
        verdict = replace(verdict, stopped=NO_CLASS)
    shared = SharedScope(
        scope.features, one.rules, first.source or second.source, left_out=left_out
    )
    return Difference.of(verdict, scope_of_both=shared, rows=each_row, distribution=words)


# The rows, which each model reads from the user's own container


def _text_column(*models: Model) -> str | None:
    """Where tables hold texts, if both models read them. They must count words in the same way."""
    one, other = (model.source and model.source.vectorizer for model in models)
    if not (one and other):
        return None
    if unlike := [key for key, value in one.settings.items() if other.settings[key] != value]:
        raise InputError(
            f"the models read texts in different ways, by {listed(unlike)}, so their counts "
            "cannot be matched; compare their predict on some texts"
        )
    return one.column


def _check_named(data: Any) -> None:
    """A position would mean one feature to one model, and another to the other."""
    if hasattr(data, "columns"):
        is_named = isinstance(data, Sheet) or list(data.columns) != list(range(len(data.columns)))
    else:
        is_list = isinstance(data, Iterable) and not hasattr(data, "shape")
        is_named = data is None or has_names(data) or (is_list and all(map(has_names, data)))
    if not is_named:
        raise InputError(
            "the models' features differ, or their order does, so rows need named columns: "
            "a DataFrame, dicts, or a table with a header"
        )


def _compared(first: Model, second: Model, data: Any, id: str | None) -> list[ComparedRow]:
    one, other = Rows(first, data, id), Rows(second, data, id)
    errors: list[dict[int, str]] = [{}, {}]
    before, after = predict(one, errors[0]).tolist(), predict(other, errors[1]).tolist()
    found = []
    for number, (old, new) in enumerate(zip(paced(before), after, strict=True)):
        faults = [each.get(number) for each in errors]
        error = faults[0] or faults[1]
        if error and not all(faults):
            error += f" (in the {'first' if faults[0] else 'second'} model)"
        found.append(ComparedRow(number, one.ids[number] if one.ids else None, old, new, error))
    return found


def _values_of(first: Model, second: Model, data: Any, number: int) -> dict[str, Value]:
    """A row's value for each feature of either model."""
    one, other = (Rows(model, data)[number] for model in (first, second))
    values, more = (row.scope.values(row.point) for row in (one, other))
    return values | {name: value for name, value in more.items() if name not in values}


# The distribution


def _weighed(first: Model, second: Model, distribution: Any) -> tuple[Population, str]:
    """The inputs of two aligned models under a distribution, and that in words."""
    fitted = ""
    if not isinstance(distribution, Mapping):
        distribution, fitted = _frequencies(Rows(first, distribution))
    inputs = within_rules(population(first, first.scope, distribution, other=compiled(second)))
    if not fitted:
        return inputs, "the given distribution"
    inputs = inputs._replace(measure=replace(inputs.measure, fitted=fitted, stated=()))
    return inputs, f"independent features with their frequencies in {fitted}"


def _frequencies(rows: Rows) -> tuple[dict[str, Counter[Any]], str]:
    """A row that only one of the models takes cannot show them to differ, so it has no weight."""
    counts, errors = {name: Counter[Any]() for name in rows.model.names}, list[InputError]()
    for number in paced(range(len(rows))):
        try:
            row = rows[number]
        except InputError as error:
            errors.append(error)
            continue
        for feature, code in zip(row.scope.features, row.point, strict=True):
            counts[feature.name][feature.value(code)] += 1
    if len(errors) == len(rows):
        why = f": {errors[0]}" if errors else ""
        raise InputError(f"the distribution has no row that both models take{why}")
    kept = plural(len(rows) - len(errors), "row")
    left = f" (without {len(errors):,} more, such as {errors[0]})" if errors else ""
    return counts, f"{kept}{left}"
