"""What users call their rows: a column of ids, or a DataFrame's index."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, TypeAlias

from threshproof.model.containers import Sheet, Table, as_pandas, has_names, in_order, match_columns
from threshproof.model.errors import InputError, located
from threshproof.model.labels import loose, plain
from threshproof.model.model import Model

Id: TypeAlias = Any
"""Whatever a user's table holds: text, a number, a date, a tuple. A blank is the empty text."""


def find_ids(model: Model, data: Any, table: Table, column: str | None) -> Any:
    """The cells that identify the rows of `data`, in order, or None if only their positions do."""
    if column is None:
        return _index(data)
    name = str(column)
    with located(f"{table.sheet.source or 'the rows'}: id"):
        if isinstance(data, Sheet):
            [place] = match_columns([name], data.columns)
            return (cells[place] if place < len(cells) else "" for cells in data.cells)
        if hasattr(data, "columns"):
            return _column(as_pandas(data), name)
        ids, errors = [], []
        for row in table.cells:  # a row without one is blank, unless they all are
            try:
                cells = dict(row.items() if has_names(row) else _by_feature(model, row))
                ids.append(list(cells.values())[match_columns([name], list(cells))[0]])
            except InputError as error:
                ids.append("")
                errors.append(error)
        if errors and len(errors) == len(ids):
            raise errors[0]
        return ids


def _by_feature(model: Model, row: Any) -> Iterable[tuple[str, Any]]:
    return zip(model.names, in_order(model, row), strict=True)


def _column(frame: Any, name: str) -> Any:
    levels = [loose(str(level)) for level in frame.index.names]
    if loose(name) in levels and loose(name) not in map(loose, map(str, frame.columns)):
        return frame.index.get_level_values(levels.index(loose(name)))
    return frame.iloc[:, match_columns([name], list(frame.columns))[0]].copy()


def _index(data: Any) -> Any:
    if not hasattr(data, "iloc"):
        return None
    if not hasattr(data, "columns"):  # a Series that is named by a number may be any frame's row
        return None if data.name is None or isinstance(data.name, Number) else [data.name]
    import pandas as pd

    return None if data.index.equals(pd.RangeIndex(len(data))) else data.index


def as_id(cell: Any) -> Id:
    """A cell as an id that still equals it, so that it finds its row in the user's table."""
    if type(cell) in (str, int):
        return cell
    if isinstance(cell, tuple):
        return tuple(map(as_id, cell))
    is_time = getattr(getattr(cell, "dtype", None), "kind", "") in ("m", "M")
    value = cell if is_time else plain(cell)
    if value is None or str(value) == "NaT":
        return ""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def row_name(number: int | None, id: Id) -> str:
    """What follows "row" in a sentence: the id if there is one, and otherwise the position."""
    if id is None:
        return str(number)
    if id == "":
        return "with no id" + f" (position {number})" * (number is not None)
    if isinstance(id, tuple):
        return f"({', '.join(row_name(None, part) if part != '' else '' for part in id)})"
    text = str(id)
    return text if text.isprintable() and text == text.strip() else repr(text)
