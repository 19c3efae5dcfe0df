"""Users' rows as points in a model's codes: one by one, or a block at a time as an array."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from threshproof.core.axes import Point
from threshproof.core.budget import paced
from threshproof.core.errors import InputError, quoted
from threshproof.core.labels import Value, plain
from threshproof.core.wording import Id, row_name
from threshproof.model.binding import broken_rule
from threshproof.model.features import Binary, Numeric
from threshproof.model.model import Model
from threshproof.model.scope import Scope, holds
from threshproof.model.source import Source, column_type
from threshproof.rows.containers import Sheet, as_table
from threshproof.rows.table import RowTable, is_sparse

if TYPE_CHECKING:
    import numpy as np

    from threshproof.rows.codes import Codes


_FEW_ROWS = 20
_FEW_CELLS = 1000
_BLOCK_CELLS = 2**18


class _Series(Protocol):
    def to_frame(self) -> object: ...


class _Frame(Protocol):
    def itertuples(self) -> object: ...


class _SparseMatrix(Protocol):
    def tocsr(self) -> object: ...


OneRow: TypeAlias = (
    "Mapping[str, Any] | Sequence[Value] | Row | _Series | np.ndarray[tuple[int], Any]"
)
"""One input: a dict or a Series by feature name, or a list or a vector in the features' order.

A text model also takes a string, and a list or Series of them as a batch.
"""
ManyRows: TypeAlias = (
    "Sequence[OneRow] | _Frame | _SparseMatrix | Sheet | np.ndarray[tuple[int, int], Any]"
)
"""A batch: a list of rows, a DataFrame, or a dense or sparse matrix."""


@dataclass(frozen=True)
class Row:
    """One input, in the codes of a scope that has been widened, where need be, to hold it."""

    scope: Scope
    point: Point
    number: int | None = None
    is_unsure: bool = False
    """Whether its dtypes, which are not those of the import, may move a cell to another bin."""


class Rows:
    """A batch whose rows are read on demand, so that a bad one does not stop the others.

    It is made from a dict, list, Series or 1-D array (`single` is then true), or from a DataFrame,
    a Sheet, a dense or sparse matrix, or a list of rows. Named columns match in any order, and
    columns that the model does not have are ignored. `id` names the column that identifies a row.
    """

    def __init__(self, model: Model, data: object, id: str | None = None) -> None:
        self._given = data if isinstance(data, Row) else None
        if self._given:  # it has been read already, and has no cells to read again
            self._table = RowTable(model.names, [None], single=True, faults={0: "it has no cells"})
        else:
            self._table = as_table(model, data, id)
        self.model, self.scope, self.single = model, model.scope, self._table.single
        self._foreign: Source | None = None
        """The model's source, if some cells may be unsure because of their dtypes."""
        if model.source and model.source.columns and self._table.dtypes:
            self._allow_for(model.source, self._table.dtypes)
        self.is_large = len(self) * len(model.features) > _FEW_CELLS
        """Whether it pays to work on arrays, for which numpy must be imported."""
        self.starts = range(0, len(self), _BLOCK_CELLS // (len(model.features) + 1) + 1)
        """The first row of each block that `codes` reads."""
        self._block: tuple[int, Codes] | None = None

    def _allow_for(self, source: Source, dtypes: Sequence[Any]) -> None:
        """The source computes differently on rows whose dtypes are not those of the import."""
        names = {dtype: column_type(dtype) for dtype in set(dtypes)}
        if tuple(map(names.__getitem__, dtypes)) == source.columns:
            return
        if "float16" in names.values():
            raise InputError("the model's rounding is not known for float16 rows; convert them")
        self._foreign = source if source.unsure else None
        if "float32" in map(str.lower, names.values()):
            self.scope = self.scope.for_float32()

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, number: int) -> Row:
        """Row `number`, counted from 0. A bad one raises InputError with its row and column."""
        try:
            return self._row(number)
        except InputError as error:
            if self.single:
                raise
            raise InputError(f"{self.place(number)}: {error}") from None

    @cached_property
    def ids(self) -> Sequence[Id] | None:
        """Each row's id: its cell in the column `id`, or else its label in a DataFrame's index.

        None if there is neither, or if the index is just the rows' positions.
        """
        return None if self._table.ids is None else list(map(_as_id, self._table.ids))

    def place(self, number: int) -> str:
        """A row as an error names it, such as "row A-1042 (rows.csv, line 7)"."""
        table, name = self._table, row_name(number, self.ids[number] if self.ids else None)
        line = f" ({table.source}, line {table.lines[number]})" if table.lines else ""
        return f"row {name}{line}"

    def _row(self, number: int) -> Row:
        if self._given:
            return self._given
        if number in self._table.faults:
            raise InputError(self._table.faults[number])
        places: Sequence[int] = range(len(self.model.features))
        point: Point = (0,) * len(places)
        if self.is_large:
            from threshproof.rows.codes import point_of

            place = range(len(self))[number] % self.starts.step
            codes, marks = self.codes(range(len(self))[number] - place)
            point, places = point_of(codes[place]), marks[place].nonzero()[0].tolist()
        row = self.holding(number, point, self.values(number, places))
        if (rule := broken_rule(row.scope, row.point)) is not None:
            raise InputError(f"it breaks the model's rule: {rule}")
        if (source := self._foreign) and places:
            cells, names = self._table.row(number), self.model.names
            return replace(row, is_unsure=any(source.is_unsure(names[i], cells[i]) for i in places))
        return row

    def values(self, number: int, places: Sequence[int]) -> dict[int, Any]:
        """Some of a row's cells, as their features read them."""
        cells = self._table.row(number) if places or not self.scope.features else ()
        return self._read(cells, places)

    def _read(self, cells: Any, places: Sequence[int]) -> dict[int, Any]:
        features, values = self.scope.features, {}
        for index in paced(places):
            try:
                values[index] = features[index].read(cells[index], is_text=self._table.is_text)
            except InputError as error:
                raise InputError(f"column {quoted(features[index].name)}: {error}") from None
        return values

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the rows are a sparse matrix, in which a cell that is left out has the code 0."""
        if not is_sparse(self._table.cells) or self._foreign:
            return False
        return all(
            f.has(0) if isinstance(f, Numeric) else isinstance(f, Binary) and f.values == (0, 1)
            for f in self.scope.features
        )

    def nonzero(self, number: int) -> dict[int, Any]:
        """The values that are not 0 in a row of a batch that `is_sparse`."""
        if number in self._table.faults:
            raise InputError(self._table.faults[number])
        matrix = self._table.cells
        own = slice(*matrix.indptr[number : number + 2])
        cells = dict(zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True))
        if len(cells) < own.stop - own.start:  # entries for one cell add up
            cells = dict(enumerate(self._table.row(number)))
        return self._read(cells, sorted(index for index, cell in cells.items() if cell))

    def scope_for(self, values: Mapping[int, Any]) -> Scope:
        """A scope that is wide enough for some values."""
        features = self.scope.features
        return self.scope.admit({i: [x] for i, x in values.items() if not holds(features[i], x)})

    def holding(self, number: int, point: Point, values: Mapping[int, Any]) -> Row:
        """The row that is `point` but for some `values`, in a scope that is wide enough."""
        scope = self.scope
        if values:
            scope, codes = self.scope_for(values), list(point)
            for index, value in values.items():
                feature = scope.features[index]
                is_code = isinstance(feature, Numeric) and value is not None
                codes[index] = value if is_code else feature.code(value)
            point = tuple(codes)
        return Row(scope, point, None if self.single else number)

    def codes(self, start: int) -> "Codes":
        """The block of rows from one of `starts`. Their rules are not checked."""
        if self._block is None or self._block[0] != start:
            from threshproof.rows.codes import reader_of

            reader = reader_of(self.scope if self.scope.widened else self.model.scope)
            numbers = range(len(self))[start:][: self.starts.step]
            self._block = start, reader.block(self._table, numbers, self._foreign)
        return self._block[1]

    def within(self, scope: Scope) -> "Rows":
        """The same rows in the codes of a wider scope."""
        wider = copy(self)
        wider.scope, wider._block = scope, None
        return wider

    def part(self, numbers: Sequence[int]) -> "Rows":
        """A copy to send to a worker, in which only some rows can be read, by the same numbers."""
        part = copy(self)
        part._table, part._block, part.is_large = self._table.part(numbers), None, False
        ids: Any = self.ids and {number: self.ids[number] for number in numbers}
        part.single, part.ids, part.bits = False, ids, None
        return part

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def bits(self) -> Any:
        """The rows as uint8 codes, dense or sparse, if all are 0 or 1 for 0/1 features."""
        table = self._table
        is_numeric = table.dtype is not None and table.dtype.kind in "biuf"
        is_long_text = table.is_text and len(table) > _FEW_ROWS
        if not (is_numeric or is_long_text) or table.faults or self._foreign:
            return None
        if not self.scope.takes_bits or self.model.rules:
            return None
        from threshproof.rows.codes import as_bits

        return as_bits(table.cells, table.is_text)

    def dense_bits(self, start: int, stop: int) -> Any:
        block = self.bits[start:stop]
        return block.toarray() if is_sparse(block) else block


def _as_id(cell: Any) -> Id:
    """A cell as an id that still equals it, so that it finds its row in the user's table."""
    if type(cell) in (str, int):
        return cell
    if isinstance(cell, tuple):
        return tuple(map(_as_id, cell))
    is_time = getattr(getattr(cell, "dtype", None), "kind", "") in ("m", "M")
    value = cell if is_time else plain(cell)
    if value is None or str(value) == "NaT":
        return ""
    return int(value) if isinstance(value, float) and value.is_integer() else value
