"""Each row's class under two models, which each read the user's own container."""

from collections.abc import Iterable
from typing import Any

from threshproof.model.budget import paced
from threshproof.model.containers import Sheet, has_names
from threshproof.model.errors import InputError
from threshproof.model.labels import Value
from threshproof.model.model import Model
from threshproof.model.rows import LenientRows, Rows
from threshproof.results.differences import ComparedRow


def check_named(data: Any) -> None:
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


def compared(first: Model, second: Model, data: Any, id: str | None) -> list[ComparedRow]:
    one, other = LenientRows(first, data, id), LenientRows(second, data, id)
    labels = zip(paced(one.classes().tolist()), other.classes().tolist(), strict=True)
    found = []
    for number, (old, new) in enumerate(labels):
        faults = [batch.errors.get(number) for batch in (one, other)]
        error = faults[0] or faults[1]
        if error and not all(faults):
            error += f" (in the {'first' if faults[0] else 'second'} model)"
        found.append(ComparedRow(number, one.ids[number] if one.ids else None, old, new, error))
    return found


def values_of(first: Model, second: Model, data: Any, number: int) -> dict[str, Value]:
    """A row's value for each feature of either model."""
    one, other = (Rows(model, data)[number] for model in (first, second))
    values, more = (row.model.values(row.point) for row in (one, other))
    return values | {name: value for name, value in more.items() if name not in values}
