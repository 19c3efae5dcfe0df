"""The containers in which users hold rows, and their columns matched to a model's features."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from threshproof.model.errors import InputError, listed, located, quoted
from threshproof.model.features import Numeric
from threshproof.model.images import flattened
from threshproof.model.labels import loose
from threshproof.model.model import Model


@dataclass(frozen=True)
class Sheet:
    """Rows of cells under a header, as read from the file `source`; `lines` numbers them there."""

    columns: Sequence[Any]
    cells: Sequence[Sequence[Any]]
    source: str = ""
    lines: Sequence[int] = ()
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a row cannot be used, by its position."""


_NO_SHEET = Sheet((), ())


class Table(NamedTuple):
    """A container as rows by number. `sheet` says where they come from and which are faulty."""

    cells: Any
    single: bool = False
    dtypes: Sequence[Any] = ()
    sheet: Sheet = _NO_SHEET


def as_table(model: Model, data: Any) -> Table:
    if isinstance(data, Sheet):
        return Table(_Picked(data.cells, _match(model, data.columns, data.source)), sheet=data)
    if hasattr(data, "columns"):
        frame = as_pandas(data)
        frame = frame.iloc[:, _match(model, list(frame.columns))]
        return Table(_cells_of(frame), dtypes=list(frame.dtypes))
    if has_names(data):
        is_typed = getattr(getattr(data, "dtype", None), "kind", "O") != "O"
        return Table([data], True, [data.dtype] * len(model.features) if is_typed else ())
    if hasattr(data, "shape"):
        return _of_array(model, flattened(model, data))
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        raise InputError(f"{quoted(data)} is not a row or a table of rows")
    items = [flattened(model, x) if hasattr(x, "reshape") else x for x in data]
    items = [list(x) if isinstance(x, Iterator) else x for x in items]  # to be read twice
    nested = any(isinstance(x, Iterable) and not isinstance(x, str) for x in items)
    single = not nested and bool(items or not model.features)
    return Table([items] if single else items, single)


def _of_array(model: Model, data: Any) -> Table:
    """Libraries differ on what a masked cell means, so its row is refused."""
    import numpy as np

    single, width = len(data.shape) == 1, len(model.features)
    matrix = data.reshape(1, -1) if single else data
    if matrix.shape[1:] != (width,):
        raise InputError(f"the rows have shape {data.shape}, for {width} features")
    if is_sparse(matrix):
        if model.source and model.source.dense_only:
            raise InputError(
                "the model's RobustScaler skips its centring on sparse rows; pass dense ones"
            )
        return Table(matrix.tocsr(), single, [matrix.dtype] * width)
    mask, cells = np.ma.getmask(matrix), np.asarray(matrix)
    faults = {
        number: f"column {quoted(model.names[mask[number].argmax()])}: the cell is masked"
        for number in (np.flatnonzero(mask.any(axis=1)).tolist() if mask.ndim else ())
    }
    return Table(cells, single, [cells.dtype] * width, Sheet((), (), faults=faults))


def without_words(model: Model, table: Table) -> Table:
    """The table, where a row is faulty if it has text such as "?" or "True" for a number."""
    if getattr(getattr(table.cells, "dtype", None), "kind", "O") not in "OUT":
        return table
    faults = {}
    numeric = [place for place, f in enumerate(model.features) if isinstance(f, Numeric)]
    for number, row in enumerate(table.cells):
        with suppress(InputError):  # such a row is refused when it is read
            cells = in_order(model, row)
            for place in (p for p in numeric if isinstance(cells[p], str) and _is_word(cells[p])):
                faults[number] = (
                    f"column {quoted(model.names[place])}: the model gives text such as "
                    f"{quoted(cells[place])} a score of its own; write NaN or a number"
                )
    return table._replace(sheet=replace(table.sheet, faults=faults | dict(table.sheet.faults)))


def _is_word(text: str) -> bool:
    try:
        return math.isnan(float(text))
    except ValueError:
        return True


def as_pandas(frame: Any) -> Any:
    """A frame of any library as a pandas one."""
    if hasattr(frame, "iloc"):
        return frame
    if hasattr(frame, "get_columns"):  # polars, whose own conversion needs pyarrow
        import pandas as pd

        return pd.DataFrame({column.name: _of_polars(column) for column in frame.get_columns()})
    if hasattr(frame, "to_pandas") and not type(frame).__module__.startswith("polars."):
        return frame.to_pandas()
    raise InputError(f"a {type(frame).__name__} is not a table of rows; pass a DataFrame")


def _of_polars(column: Any) -> Any:
    """A polars column as scikit-learn sees it: a null is NaN among numbers, and otherwise None."""
    import pandas as pd

    cells = column.to_numpy()
    if type(column.dtype).__name__ == "Enum" and not column.null_count():
        return pd.Categorical(cells, column.dtype.categories.to_list(), ordered=True)
    return pd.Series(cells, dtype=cells.dtype)


def has_names(row: Any) -> bool:
    """Whether a row is a dict or a Series."""
    return isinstance(row, Mapping) or hasattr(row, "to_dict")


def in_order(model: Model, row: Any) -> Sequence[Any]:
    """One of a Table's rows as a cell for each feature."""
    if has_names(row):
        columns, cells = list(row.keys()), [cell for _, cell in row.items()]
        return [cells[place] for place in _match(model, columns)]
    if is_sparse(row):
        row = row.toarray().ravel()
    if isinstance(row, str) or not isinstance(row, Iterable):
        raise InputError(f"{quoted(row)} is not a row")
    cells = row.tolist() if hasattr(row, "tolist") else list(row)
    if len(cells) != len(model.features):
        raise InputError(f"it has {len(cells)} values for {len(model.features)} features")
    return cells


def _match(model: Model, columns: Sequence[Any], source: str = "") -> list[int]:
    names = model.names
    if list(columns) == list(range(len(names))) and not set(names) & set(map(str, columns)):
        return list(range(len(names)))  # pandas numbers the columns of a bare array
    with located(source or "the rows"):
        return match_columns(names, columns)


@dataclass(frozen=True)
class _Picked:
    """Some columns of a list of rows."""

    rows: Sequence[Sequence[Any]]
    places: Sequence[int]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> list[Any]:
        row = self.rows[number]
        return [row[place] for place in self.places]


def match_columns(names: Sequence[str], columns: Sequence[Any]) -> list[int]:
    """The position among `columns` of each name: spelt exactly, or else in any case."""
    exactly: dict[str, list[int]] = {}
    loosely: dict[str, list[int]] = {}
    known = set(names)
    for place, column in enumerate(map(str, columns)):
        exactly.setdefault(column, []).append(place)
        if column not in known:
            loosely.setdefault(loose(column), []).append(place)
    found = [exactly.get(name) or loosely.pop(loose(name), []) for name in names]
    if absent := [name for name, places in zip(names, found, strict=True) if not places]:
        raise InputError(f"no column for {listed(absent)}; there are {listed(columns)}")
    if twice := [name for name, places in zip(names, found, strict=True) if len(places) > 1]:
        raise InputError(f"more than one column is named {listed(twice)}")
    return [places[0] for places in found]


def _cells_of(frame: Any) -> Any:
    """A DataFrame's cells, unrounded. As to scikit-learn, a gap in a column of numbers is NaN."""
    import numpy as np

    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype):
        return frame.to_numpy()
    cells = np.empty(frame.shape, object)
    for place, (_, column) in enumerate(frame.items()):
        cells[:, place] = column.astype(object)
        if column.dtype.kind in "biuf":
            cells[column.isna().to_numpy(), place] = np.nan
    return cells


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))
