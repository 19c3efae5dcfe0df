"""The true classes of some rows."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from threshproof.core.errors import InputError, quoted
from threshproof.core.labels import Labels, Value
from threshproof.rows.containers import as_table
from threshproof.rows.reader import Rows


def true_classes(rows: Rows, data: object, labels: Any) -> list[Value]:
    """`labels` has a class for each row, in their order, or names a column of their `data`."""
    classes = Labels(rows.model.classes)
    if isinstance(labels, str) and not (rows.single and labels in classes):
        labels = as_table(rows.model, data, labels, "labels").ids
    cells = _cells(labels)
    if len(cells) != len(rows):
        raise InputError(f"there are {len(cells):,} labels for {len(rows):,} rows")
    found = []
    for number, cell in enumerate(cells):
        try:
            found.append(classes.values[classes.find(cell)])
        except InputError as error:
            raise InputError(f"the label of {rows.place(number)}: {error}") from None
    return found


def _cells(labels: Any) -> list[Any]:
    if isinstance(labels, Mapping | Set):
        raise InputError(f"labels must be in the rows' order, and {quoted(labels)} has none")
    if hasattr(labels, "shape"):
        import numpy as np

        if tuple(labels.shape[1:]) not in ((), (1,)):
            raise InputError(f"the labels have shape {labels.shape}; give one class for each row")
        return list(np.asanyarray(labels).reshape(-1).tolist())
    return (
        list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    )
