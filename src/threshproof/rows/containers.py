"""The containers in which users hold rows, each turned into a RowTable of a model's features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any, NamedTuple

from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.labels import loose
from threshproof.model.dummies import Dummy, source_columns
from threshproof.model.model import Model
from threshproof.model.vectorizer import Vectorizer
from threshproof.rows.images import flattened
from threshproof.rows.table import RowTable, is_sparse
from threshproof.rows.texts import counted, is_text


@dataclass(frozen=True)
class Sheet:
    """Rows of cells under a header, as read from the file `source`; `lines` numbers them there."""

    columns: Sequence[Any]
    cells: Sequence[Sequence[Any]]
    source: str = ""
    lines: Sequence[int] = ()
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a row cannot be used, by its position."""


def as_table(model: Model, data: object, id: str | None = None, option: str = "id") -> RowTable:
    """The user's rows, with a cell for each feature. `id` names the column that identifies a row.

    A grouped feature is read from its dummy columns if the rows have them all.
    Errors about the column `id` name the `option` that gave it.
    """
    container = _container(model, data)
    dummies = _dummies_among(model, container.columns()) if model.dummies else ()
    if dummies:
        table = container.table(source_columns(model.names, dummies)).grouped(model, dummies)
    else:
        table = container.table(model.names)
    if model.source and model.source.scores_text and not table.is_text:
        table = table.without_words(model)
    if id is None:
        index = container.index()
        return table if index is None else replace(table, ids=index)
    with located(f"{table.source or 'the rows'}: {option}"):
        return replace(table, ids=container.ids(str(id), table))


def _container(model: Model, data: Any) -> "_Container":
    if vectorizer := model.source and model.source.vectorizer:
        data = list(data) if isinstance(data, Iterator) else data
        if texts := texts_in(data, vectorizer.column):
            return _Counted(model, vectorizer, texts)
        if hasattr(data, "columns") and len(data.columns) < len(model.features):
            raise InputError(
                f"the model looks for texts in the column {quoted(vectorizer.column)}, and there "
                f"are {listed(data.columns)}; pass the column of texts by itself"
            )
    if isinstance(data, Sheet):
        return _Text(data)
    if hasattr(data, "columns"):
        return _Frame(data)
    if has_names(data):
        return _NamedRow(data)
    if hasattr(data, "shape"):
        return _Array(model, data)
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        raise InputError(f"{quoted(data)} is not a row or a table of rows")
    return _List(model, data)


class _Container(ABC):
    """One kind of thing that holds rows."""

    @abstractmethod
    def columns(self) -> Sequence[Any]:
        """The columns' labels. Columns that have no names are numbered from 0."""

    @abstractmethod
    def table(self, names: Sequence[str]) -> RowTable:
        """The rows with just these columns."""

    def index(self) -> Any:
        """The labels that the container itself gives its rows, if they are not their positions."""
        return None

    def ids(self, name: str, table: RowTable) -> Any:
        """Each row's cell in a column. A row without one gets a blank, unless they all lack it."""
        ids, errors = [], []
        for number in range(len(table)):
            try:
                cells = self._by_name(table, number)
                [place] = match_columns([name], list(cells))
                ids.append(list(cells.values())[place])
            except InputError as error:
                ids.append("")
                errors.append(error)
        if errors and len(errors) == len(ids):
            raise errors[0]
        return ids

    def _named_row(self, number: int) -> Any:
        """A row that names its own cells, as a dict does, or None."""
        return None

    def _by_name(self, table: RowTable, number: int) -> dict[Any, Any]:
        if (row := self._named_row(number)) is None:
            return dict(zip(table.names, table.row(number), strict=True))
        cells = dict(row.items())
        if table.is_grouped:  # the row itself does not name the features that its dummies mark
            with suppress(InputError):
                cells.update(zip(table.names, table.row(number), strict=True))
        return cells


class _Text(_Container):
    """The text of a file."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    def columns(self) -> Sequence[Any]:
        return self._sheet.columns

    def table(self, names: Sequence[str]) -> RowTable:
        sheet = self._sheet
        cells = _PickedRows(sheet.cells, _places(names, sheet.columns, sheet.source))
        return RowTable(
            names, cells, is_text=True, source=sheet.source, lines=sheet.lines, faults=sheet.faults
        )

    def ids(self, name: str, table: RowTable) -> Any:
        [place] = match_columns([name], self._sheet.columns)
        return [cells[place] if place < len(cells) else "" for cells in self._sheet.cells]


class _Frame(_Container):
    """A DataFrame of any library."""

    def __init__(self, frame: Any) -> None:
        self._frame, self._has_index = as_pandas(frame), hasattr(frame, "iloc")

    def columns(self) -> Sequence[Any]:
        return list(self._frame.columns)

    def table(self, names: Sequence[str]) -> RowTable:
        frame = self._frame.iloc[:, _places(names, self.columns())]
        return RowTable(names, _cells_of(frame), dtypes=list(frame.dtypes))

    def index(self) -> Any:
        import pandas as pd

        index = self._frame.index
        return index if self._has_index and not index.equals(pd.RangeIndex(len(index))) else None

    def ids(self, name: str, table: RowTable) -> Any:
        frame = self._frame
        levels = [loose(str(level)) for level in frame.index.names]
        if loose(name) in levels and loose(name) not in map(loose, map(str, frame.columns)):
            return frame.index.get_level_values(levels.index(loose(name)))
        [place] = match_columns([name], self.columns())
        return frame.iloc[:, place].copy()


class _NamedRow(_Container):
    """One row, as a dict or a Series."""

    def __init__(self, row: Any) -> None:
        self._row = row

    def columns(self) -> Sequence[Any]:
        return _columns_of(self._row)

    def table(self, names: Sequence[str]) -> RowTable:
        dtype = getattr(self._row, "dtype", None)
        dtypes = [dtype] * len(names) if getattr(dtype, "kind", "O") != "O" else []
        return RowTable(names, _MatchedRows([self._row], names), single=True, dtypes=dtypes)

    def index(self) -> Any:
        """A Series that is named by a number may be any frame's row, so that is no id."""
        name = self._row.name if hasattr(self._row, "iloc") else None
        return None if name is None or isinstance(name, Number) else [name]

    def _named_row(self, number: int) -> Any:
        return self._row


class _Array(_Container):
    """A dense or sparse array, of one row or of many. A row may have the shape of an image."""

    def __init__(self, model: Model, array: Any) -> None:
        self._model, self._array = model, array

    def columns(self) -> Sequence[Any]:
        return _columns_of(self._array)

    def table(self, names: Sequence[str]) -> RowTable:
        import numpy as np

        array, source = flattened(self._model, self._array, len(names)), self._model.source
        single = len(array.shape) == 1
        matrix = array.reshape(1, -1) if single else array
        if matrix.shape[1:] != (len(names),):
            raise InputError(f"the rows have shape {array.shape}, for {len(names)} features")
        if is_sparse(matrix):
            if source and source.dense_only:
                raise InputError(
                    "the model's RobustScaler skips its centring on sparse rows; pass dense ones"
                )
            return RowTable(names, matrix.tocsr(), single, [matrix.dtype] * len(names))
        # Libraries differ on what a masked cell means, so its row is refused.
        mask, cells = np.ma.getmask(matrix), np.asarray(matrix)
        faults = {
            number: f"column {quoted(names[mask[number].argmax()])}: the cell is masked"
            for number in (np.flatnonzero(mask.any(axis=1)).tolist() if mask.ndim else ())
        }
        return RowTable(names, cells, single, [cells.dtype] * len(names), faults=faults)


class _List(_Container):
    """The cells of one row, or rows that may each be of a different kind."""

    def __init__(self, model: Model, data: Iterable[Any]) -> None:
        items = [list(x) if isinstance(x, Iterator) else x for x in data]  # to be read twice
        is_nested = any(map(_is_collection, items))
        self._single = not is_nested and bool(items or not model.features)
        self._model, self._items = model, items

    def columns(self) -> Sequence[Any]:
        """The first row speaks for them all."""
        items = self._items
        return _columns_of(items[0] if items and _is_collection(items[0]) else items)

    def table(self, names: Sequence[str]) -> RowTable:
        model, size = self._model, len(names)
        items = [flattened(model, x, size) if hasattr(x, "reshape") else x for x in self._items]
        return RowTable(
            names, _MatchedRows([items] if self._single else items, names), self._single
        )

    def _named_row(self, number: int) -> Any:
        return None if self._single or not has_names(self._items[number]) else self._items[number]


class Texts(NamedTuple):
    """Texts as the user gave them. `table` has the other columns, if they came in one."""

    cells: Sequence[Any]
    single: bool = False
    table: _Container | None = None
    sheet: Sheet = Sheet((), ())


def texts_in(data: Any, column: str) -> Texts | None:
    """The texts in a string, a list, a Series, or the `column` of a table or of named rows.

    None if there is no text, as in rows of counts.
    """
    if isinstance(data, Sheet):
        if loose(column) not in map(loose, data.columns):
            return None
        table: _Container = _Text(data)
        return Texts(table.ids(column, RowTable((), ())), table=table, sheet=data)
    if hasattr(data, "columns"):
        frame, labels = _Frame(data), [loose(str(label)) for label in data.columns]
        if loose(column) not in labels and len(labels) != 1:
            return None
        name = column if len(labels) > 1 else str(frame.columns()[0])
        found = Texts(frame.ids(name, RowTable((), ())).tolist(), table=frame)
    elif is_text(data):
        found = Texts([data], single=True)
    elif has_names(data) and is_text(data.get(column)):
        found = Texts([data[column]], single=True, table=_NamedRow(data))
    elif isinstance(data, Mapping) or not _is_flat(data):
        return None
    else:
        items: Any = data
        cells = [item.get(column) if has_names(item) else item for item in items]
        table = _Frame(items.to_frame()) if hasattr(data, "iloc") else _NamedRows(list(items))
        found = Texts(cells, table=table)
    return found if any(map(is_text, found.cells)) else None


def _is_flat(data: Any) -> bool:
    return isinstance(data, Iterable) and not is_sparse(data) and getattr(data, "ndim", 1) == 1


class _NamedRows(_Container):
    """A list of texts, or of dicts that hold them, as the source of their ids."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._rows = rows

    def columns(self) -> Sequence[Any]:
        return ()

    def table(self, names: Sequence[str]) -> RowTable:
        return RowTable(names, _MatchedRows(self._rows, names))

    def _named_row(self, number: int) -> Any:
        return self._rows[number] if has_names(self._rows[number]) else {}


class _Counted(_Container):
    """Texts, as the counts of a model's terms."""

    def __init__(self, model: Model, vectorizer: Vectorizer, texts: Texts) -> None:
        self._model, self._vectorizer, self._texts = model, vectorizer, texts

    def columns(self) -> Sequence[Any]:
        model = self._model
        return source_columns(model.names, model.dummies) if model.dummies else model.names

    def table(self, names: Sequence[str]) -> RowTable:
        """It has no dtypes, since the source makes its own, as it did at the import."""
        texts, sheet = self._texts, self._texts.sheet
        counts, faults = counted(self._vectorizer, names, texts.cells)
        faults |= sheet.faults
        return RowTable(
            names, counts, texts.single, source=sheet.source, lines=sheet.lines, faults=faults
        )

    def index(self) -> Any:
        return self._texts.table.index() if self._texts.table else None

    def ids(self, name: str, table: RowTable) -> Any:
        return (self._texts.table or _NamedRows(self._texts.cells)).ids(name, table)


@dataclass(frozen=True)
class _PickedRows:
    """Some columns of a list of rows that all have the same columns."""

    rows: Sequence[Sequence[Any]]
    places: Sequence[int]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> list[Any]:
        row = self.rows[number]
        return [row[place] for place in self.places]


@dataclass(frozen=True)
class _MatchedRows:
    """Rows of any kind, each matched to the columns `names` when it is read."""

    rows: Sequence[Any]
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> list[Any]:
        row = self.rows[number]
        if has_names(row):
            cells = [cell for _, cell in row.items()]
            return [cells[place] for place in _places(self.names, list(row.keys()))]
        if is_sparse(row):
            row = row.toarray().ravel()
        if not _is_collection(row):
            raise InputError(f"{quoted(row)} is not a row")
        cells = list(row.tolist() if hasattr(row, "tolist") else row)
        if len(cells) != len(self.names):
            raise InputError(f"it has {len(cells)} values for {len(self.names)} features")
        return cells


def has_names(row: object) -> bool:
    """Whether a row is a dict or a Series."""
    return isinstance(row, Mapping) or hasattr(row, "to_dict")


def _is_collection(item: object) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str)


def _columns_of(row: Any) -> Sequence[Any]:
    if has_names(row):
        return list(row.keys())
    shape = (len(row),) if isinstance(row, list | tuple) else getattr(row, "shape", ())
    return range(shape[-1] if shape else 0)


def _dummies_among(model: Model, columns: Sequence[Any]) -> Sequence[Dummy]:
    """The dummies of the groups that have them all. Unnamed columns go by how many there are."""
    if list(columns) == list(range(len(columns))):
        is_ungrouped = len(columns) == len(source_columns(model.names, model.dummies))
        return model.dummies if is_ungrouped else ()
    labels = set(map(str, columns))
    lacking = {dummy.feature for dummy in model.dummies if dummy.column not in labels}
    for name in sorted(lacking - labels):
        own = [dummy.column for dummy in model.dummies if dummy.feature == name]
        if labels.intersection(own):
            absent = listed(column for column in own if column not in labels)
            raise InputError(
                f"the rows have no column {quoted(name)}, and lack its dummies {absent}"
            )
    return [dummy for dummy in model.dummies if dummy.feature not in lacking]


def _places(names: Sequence[str], columns: Sequence[Any], source: str = "") -> list[int]:
    """`match_columns`, but columns that pandas has numbered are taken in their order."""
    if list(columns) == list(range(len(names))) and not set(names) & set(map(str, columns)):
        return list(range(len(names)))
    with located(source or "the rows"):
        return match_columns(names, columns)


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
