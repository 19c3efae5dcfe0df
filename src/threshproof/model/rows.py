"""Users' rows, from any container, matched to a model's features."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from threshproof.circuit.circuit import Circuit
from threshproof.model.axes import Point
from threshproof.model.budget import Limit, paced
from threshproof.model.errors import InputError, listed, located, quoted
from threshproof.model.features import Numeric
from threshproof.model.images import flattened
from threshproof.model.labels import loose
from threshproof.model.model import Model
from threshproof.model.source import Source, column_type
from threshproof.model.widening import holds, in_float32, widened

_FEW_ROWS = 20

A = TypeVar("A")


@dataclass(frozen=True)
class Sheet:
    """Rows of cells under a header, as read from the file `source`; `lines` numbers them there."""

    columns: Sequence[Any]
    cells: Sequence[Sequence[Any]]
    source: str = ""
    lines: Sequence[int] = ()
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a row cannot be used, by its position."""


@dataclass(frozen=True)
class Row:
    """One input. Its `model` has a scope widened, where need be, to hold it."""

    model: Model
    point: Point
    number: int | None = None
    is_unsure: bool = False
    """Whether its dtypes, which are not those of the import, may move a cell to another bin."""

    @cached_property
    def winner(self) -> int | None:
        """The position of the row's class, or None if that depends on rounding."""
        possible = self.model.possible(self.point)
        return possible[0] if len(possible) == 1 and not self.is_unsure else None

    def answer(self, kind: Callable[..., A], /, **fields: Any) -> A:
        """An answer of some kind about this row."""
        label = None if self.winner is None else self.model.classes[self.winner]
        fields.setdefault("stopped", Limit.ROUNDING if self.winner is None else None)
        return kind(label=label, row=self.number, model=self.model, point=self.point, **fields)


class Rows:
    """A batch whose rows are read on demand, so that a bad one does not stop the others.

    It is made from a dict, list, Series or 1-D array (`single` is then true), or from a DataFrame,
    a Sheet, a dense or sparse matrix, or a list of rows. Named columns match in any order, and
    columns that the model does not have are ignored.
    """

    def __init__(self, model: Model, data: Any) -> None:
        self.model = model
        self.single = False
        self._sheet = data if isinstance(data, Sheet) else Sheet((), ())
        self._cells: Any
        self._is_text, self._is_foreign = isinstance(data, Sheet), False
        dtypes: Sequence[Any] = ()
        if isinstance(data, Row):
            self.single, self._cells = True, [data]
        elif isinstance(data, Sheet):
            places = self._match(data.columns)
            self._cells = _Picked(data.cells, places)
        elif hasattr(data, "columns"):
            frame = data if hasattr(data, "iloc") else data.to_pandas()
            frame = frame.iloc[:, self._match(list(frame.columns))]
            self._cells, dtypes = _cells_of(frame), list(frame.dtypes)
        elif isinstance(data, Mapping) or hasattr(data, "to_dict"):
            self.single, self._cells = True, [data]
            if getattr(getattr(data, "dtype", None), "kind", "O") != "O":
                dtypes = [data.dtype] * len(model.features)
        elif hasattr(data, "shape"):
            data = flattened(model, data)
            self.single = len(data.shape) == 1
            matrix = data.reshape(1, -1) if self.single else data
            if matrix.shape[1:] != (len(model.features),):
                raise InputError(
                    f"the rows have shape {data.shape}, for {len(model.features)} features"
                )
            self._cells = matrix.tocsr() if _is_sparse(matrix) else self._unmasked(matrix)
            dtypes = [self._cells.dtype] * len(model.features)
        elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
            items = [flattened(model, x) if hasattr(x, "reshape") else x for x in data]
            nested = any(isinstance(x, Iterable) and not isinstance(x, str) for x in items)
            self.single = not nested and bool(items or not model.features)
            self._cells = [items] if self.single else items
        else:
            raise InputError(f"{quoted(data)} is not a row or a table of rows")
        if model.source and model.source.columns and dtypes:
            self._allow_for(model.source, dtypes)

    def _unmasked(self, matrix: Any) -> Any:
        """A plain array. Libraries differ on what a masked cell means, so its row is refused."""
        import numpy as np

        mask = np.ma.getmask(matrix)
        faults = {
            number: f"column {quoted(self.model.names[mask[number].argmax()])}: the cell is masked"
            for number in (np.flatnonzero(mask.any(axis=1)).tolist() if mask.ndim else ())
        }
        self._sheet = replace(self._sheet, faults=faults)
        return np.asarray(matrix)

    def _allow_for(self, source: Source, dtypes: Sequence[Any]) -> None:
        """The source computes differently on rows whose dtypes are not those of the import."""
        names = {dtype: column_type(dtype) for dtype in set(dtypes)}
        if tuple(map(names.__getitem__, dtypes)) == source.columns:
            return
        if "float16" in names.values():
            raise InputError("the model's rounding is not known for float16 rows; convert them")
        self._is_foreign = bool(source.unsure)
        if "float32" in map(str.lower, names.values()):
            self.model = in_float32(self.model)

    def __len__(self) -> int:
        return int(self._cells.shape[0]) if hasattr(self._cells, "shape") else len(self._cells)

    def __getitem__(self, number: int) -> Row:
        """Row `number`, counted from 0. A bad one raises InputError with its row and column."""
        try:
            if number in self._sheet.faults:
                raise InputError(self._sheet.faults[number])
            if isinstance(row := self._cells[number], Row):
                return row
            cells = self._ordered(row)
            model, point = self._read(cells)
        except InputError as error:
            if self.single:
                raise
            sheet = self._sheet
            line = f" ({sheet.source}, line {sheet.lines[number]})" if sheet.lines else ""
            raise InputError(f"row {number}{line}: {error}") from None
        source = model.source if self._is_foreign else None
        is_unsure = source is not None and any(map(source.is_unsure, model.names, cells))
        return Row(model, point, None if self.single else number, is_unsure)

    def classes(self) -> Any:
        """An array of each row's class, with None where rounding decides it."""
        import numpy as np

        winners, classes = [row.winner for row in self], self.model.classes
        is_plain = None not in winners and len(set(map(type, classes))) == 1
        labels = np.array(classes) if is_plain else np.array([*classes, None], object)
        return labels[[-1 if winner is None else winner for winner in winners]]

    def part(self, numbers: range) -> "Rows":
        """A copy to send to a worker, in which only some rows can be read, by the same numbers."""
        part, sheet = Rows(self.model, []), self._sheet
        part.single, part._cells = (
            False,
            {n: self._cells[n] for n in numbers if n not in sheet.faults},
        )
        part._is_text, part._is_foreign = self._is_text, self._is_foreign
        lines: Any = {number: sheet.lines[number] for number in numbers if sheet.lines}
        part._sheet = replace(sheet, cells=(), lines=lines)
        return part

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def bits(self) -> Any:
        """The rows as uint8 codes, dense or sparse, if all are 0 or 1 for 0/1 features."""
        cells = self._cells
        kind = getattr(getattr(cells, "dtype", None), "kind", "O")
        is_text = len(self._sheet.cells) > _FEW_ROWS
        if not (kind in "biuf" or is_text) or self._sheet.faults or self._is_foreign:
            return None
        if not self.model.takes_bits or self.model.rules:
            return None
        import numpy as np

        if is_text:
            lines = [cells[number] for number in range(len(cells))]
            if not all({"0", "1"}.issuperset(line) for line in lines):
                return None
            digits = np.frombuffer("".join(map("".join, lines)).encode(), np.uint8)
            return digits.reshape(len(lines), -1) - ord("0")
        if _is_sparse(cells):
            cells = cells.copy()
            cells.sum_duplicates()
            return cells.astype(np.uint8) if np.isin(cells.data, (0, 1)).all() else None
        if cells.dtype in (np.uint8, np.bool_):
            return cells.view(np.uint8) if cells.max(initial=0) <= 1 else None
        bits = np.empty(cells.shape, np.bool_)
        for start in range(0, len(cells), step := 2**16 // (cells.shape[1] + 1) + 1):
            block = cells[start : start + step]  # small enough to be read twice from the cache
            ones = np.equal(block, 1, out=bits[start : start + step])
            if np.count_nonzero(ones) + np.count_nonzero(block == 0) < block.size:
                return None
        return bits.view(np.uint8)

    def dense_bits(self, start: int, stop: int) -> Any:
        block = self.bits[start:stop]
        return block.toarray() if _is_sparse(block) else block

    def _match(self, columns: Sequence[Any]) -> list[int]:
        names = self.model.names
        if list(columns) == list(range(len(names))) and not set(names) & set(map(str, columns)):
            return list(range(len(names)))  # pandas numbers the columns of a bare array
        with located(self._sheet.source or "the rows"):
            return match_columns(names, columns)

    def _ordered(self, row: Any) -> Sequence[Any]:
        if isinstance(row, Mapping) or hasattr(row, "to_dict"):
            columns, cells = list(row.keys()), [cell for _, cell in row.items()]
            return [cells[place] for place in self._match(columns)]
        if _is_sparse(row):
            row = row.toarray().ravel()
        if isinstance(row, str) or not isinstance(row, Iterable):
            raise InputError(f"{quoted(row)} is not a row")
        cells = row.tolist() if hasattr(row, "tolist") else list(row)
        if len(cells) != len(self.model.features):
            raise InputError(f"it has {len(cells)} values for {len(self.model.features)} features")
        return cells

    def _read(self, cells: Sequence[Any]) -> tuple[Model, Point]:
        model, is_text = self.model, self._is_text
        values: list[Any] = []
        try:
            for feature, cell in zip(paced(model.features), cells, strict=True):
                values.append(feature.read(cell, is_text=is_text))
        except InputError as error:
            raise InputError(f"column {quoted(model.names[len(values)])}: {error}") from None
        pairs = enumerate(zip(model.features, values, strict=True))
        model = widened(model, {i: [value] for i, (f, value) in pairs if not holds(f, value)})
        point = tuple(
            value if isinstance(feature, Numeric) and value is not None else feature.code(value)
            for feature, value in zip(model.features, values, strict=True)
        )
        for rule in model.rules if model.rules and not model.ruled.holds(point) else ():
            if not Circuit(model.axes, rule.gate(model)).holds(point):
                raise InputError(f"it breaks the model's rule: {rule}")
        return model, point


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


def _is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))
