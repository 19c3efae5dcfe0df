"""Rows that hold dummy columns, read as rows of the features that those were grouped into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from threshproof.model.containers import Sheet, Table, as_table, has_names, in_order
from threshproof.model.dummies import Dummy, source_columns, value_of
from threshproof.model.errors import InputError, listed, located, quoted
from threshproof.model.features import Binary, Categorical
from threshproof.model.model import Model
from threshproof.model.source import column_type

_BIT = Binary("bit")


def with_groups_read(model: Model, data: Any) -> Table:
    """`as_table`, with each group read from its dummies if the rows have them all."""
    if not model.dummies:
        return as_table(model, data)
    data = list(data) if isinstance(data, Iterator) else data
    if not (dummies := _held(model, data)):
        return as_table(model, data)
    columns = source_columns(model.names, dummies)
    layout = model.varied(features=tuple(map(Binary, columns)))  # only its names are read
    table, faults, rows = as_table(layout, data), {}, []
    places = {column: place for place, column in enumerate(columns)}
    groups: dict[str, list[Dummy]] = {}
    for dummy in dummies:
        groups.setdefault(dummy.feature, []).append(dummy)

    @lru_cache(maxsize=4096)
    def read(name: str, *cells: Any) -> Any:
        feature, bits = model.features[model.index(name)], []
        assert isinstance(feature, Categorical)
        for dummy, cell in zip(groups[name], cells, strict=True):
            with located(f"column {quoted(dummy.column)}"):
                bits.append(_BIT.code(cell))
        return feature.cell(feature.code(value_of(feature, groups[name], bits)))

    for number in range(
        table.cells.shape[0] if hasattr(table.cells, "shape") else len(table.cells)
    ):
        row = None if number in table.sheet.faults else table.cells[number]
        values = dict(row.items()) if row is not None and has_names(row) else {}
        try:
            cells = in_order(layout, row)
            for name in model.names:
                if name in groups:
                    values[name] = read(name, *(cells[places[d.column]] for d in groups[name]))
                else:
                    values[name] = cells[places[name]]
        except (InputError, TypeError) as error:  # the second is for a cell that has no hash
            faults[number] = str(error)
        rows.append(values if has_names(row) else list(values.values()))
    dtypes = []
    if table.dtypes:  # any that follow the features' own mark the rows as unlike the import's
        own = dict(zip(columns, table.dtypes, strict=True))
        dtypes = [own.get(name, object) for name in model.names]
        dtypes += [own[d.column] for d in dummies if column_type(own[d.column]) != d.dtype]
    sheet = replace(table.sheet, faults=faults | dict(table.sheet.faults))
    return Table(rows, table.single, dtypes, sheet)


def _held(model: Model, data: Any) -> Sequence[Dummy]:
    """The dummies of the groups to be read from them. Unnamed columns are known by their number."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], Iterable):
        data = data if isinstance(data[0], str) else data[0]
    if isinstance(data, Sheet) or hasattr(data, "columns") or has_names(data):
        labels = list(data.keys() if has_names(data) and hasattr(data, "keys") else data.columns)
        if labels != list(range(len(labels))):
            return _named(model, set(map(str, labels)))
        width = len(labels)
    else:
        width = len(data) if isinstance(data, list | tuple) else getattr(data, "shape", (0,))[-1]
    return model.dummies if width == len(source_columns(model.names, model.dummies)) else ()


def _named(model: Model, labels: set[str]) -> Sequence[Dummy]:
    lacking = {dummy.feature for dummy in model.dummies if dummy.column not in labels}
    for name in sorted(lacking - labels):
        own = [dummy.column for dummy in model.dummies if dummy.feature == name]
        if labels.intersection(own):
            absent = listed(column for column in own if column not in labels)
            raise InputError(
                f"the rows have no column {quoted(name)}, and lack its dummies {absent}"
            )
    return [dummy for dummy in model.dummies if dummy.feature not in lacking]
