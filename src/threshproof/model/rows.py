"""Users' rows, from any container, matched to a model's features."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from threshproof.circuit.circuit import Circuit
from threshproof.model.axes import Point
from threshproof.model.budget import Limit, paced
from threshproof.model.errors import InputError, listed, located, quoted
from threshproof.model.features import Numeric
from threshproof.model.images import flattened
from threshproof.model.labels import Value, loose
from threshproof.model.model import Model
from threshproof.model.source import Source, column_type
from threshproof.model.widening import holds, in_float32, widened

if TYPE_CHECKING:
    import numpy as np

    from threshproof.model.codes import Codes

_FEW_ROWS = 20
_FEW_CELLS = 1000
_BLOCK_CELLS = 2**18

A = TypeVar("A")


class _Series(Protocol):
    def to_frame(self) -> object: ...


class _Frame(Protocol):
    def itertuples(self) -> object: ...


class _SparseMatrix(Protocol):
    def tocsr(self) -> object: ...


OneRow: TypeAlias = (
    "Mapping[str, Any] | Sequence[Value] | Row | _Series | np.ndarray[tuple[int], Any]"
)
ManyRows: TypeAlias = (
    "Sequence[OneRow] | _Frame | _SparseMatrix | Sheet | np.ndarray[tuple[int, int], Any]"
)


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
        self._is_text = isinstance(data, Sheet)
        self._foreign: Source | None = None
        """The model's source, if some cells may be unsure because of their dtypes."""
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
            if model.source and model.source.dense_only and _is_sparse(matrix):
                raise InputError(
                    "the model's RobustScaler skips its centring on sparse rows; pass dense ones"
                )
            self._cells = matrix.tocsr() if _is_sparse(matrix) else self._unmasked(matrix)
            dtypes = [self._cells.dtype] * len(model.features)
        elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
            items = [flattened(model, x) if hasattr(x, "reshape") else x for x in data]
            items = [list(x) if isinstance(x, Iterator) else x for x in items]  # to be read twice
            nested = any(isinstance(x, Iterable) and not isinstance(x, str) for x in items)
            self.single = not nested and bool(items or not model.features)
            self._cells = [items] if self.single else items
        else:
            raise InputError(f"{quoted(data)} is not a row or a table of rows")
        if model.source and model.source.columns and dtypes:
            self._allow_for(model.source, dtypes)
        self.is_large = len(self) * len(model.features) > _FEW_CELLS
        """Whether it pays to work on arrays, for which numpy must be imported."""
        self.starts = range(0, len(self), _BLOCK_CELLS // (len(model.features) + 1) + 1)
        """The first row of each block that `codes` reads."""
        self._block: tuple[int, Codes] | None = None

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
        self._foreign = source if source.unsure else None
        if "float32" in map(str.lower, names.values()):
            self.model = in_float32(self.model)

    def __len__(self) -> int:
        return int(self._cells.shape[0]) if hasattr(self._cells, "shape") else len(self._cells)

    def __getitem__(self, number: int) -> Row:
        """Row `number`, counted from 0. A bad one raises InputError with its row and column."""
        try:
            return self._row(number)
        except InputError as error:
            if self.single:
                raise
            sheet = self._sheet
            line = f" ({sheet.source}, line {sheet.lines[number]})" if sheet.lines else ""
            raise InputError(f"row {number}{line}: {error}") from None

    def _row(self, number: int) -> Row:
        if number in self._sheet.faults:
            raise InputError(self._sheet.faults[number])
        if isinstance(self._cells, list | dict) and isinstance(row := self._cells[number], Row):
            return row
        places: Sequence[int] = range(len(self.model.features))
        point: Point = (0,) * len(places)
        if self.is_large:
            from threshproof.model.codes import point_of

            place = range(len(self))[number] % self.starts.step
            codes, marks = self.codes(range(len(self))[number] - place)
            point, places = point_of(codes[place]), marks[place].nonzero()[0].tolist()
        row = self.holding(number, point, self.values(number, places))
        model, source = row.model, self._foreign
        for rule in model.rules if model.rules and not model.ruled.holds(row.point) else ():
            if not Circuit(model.axes, rule.gate(model)).holds(row.point):
                raise InputError(f"it breaks the model's rule: {rule}")
        if source and places:
            cells, names = self._ordered(self._cells[number]), self.model.names
            return replace(row, is_unsure=any(source.is_unsure(names[i], cells[i]) for i in places))
        return row

    def values(self, number: int, places: Sequence[int]) -> dict[int, Any]:
        """Some of a row's cells, as their features read them."""
        features, values = self.model.features, {}
        cells = self._ordered(self._cells[number]) if places or not features else ()
        for index in paced(places):
            try:
                values[index] = features[index].read(cells[index], is_text=self._is_text)
            except InputError as error:
                raise InputError(f"column {quoted(features[index].name)}: {error}") from None
        return values

    def holding(self, number: int, point: Point, values: Mapping[int, Any]) -> Row:
        """The row that is `point` but for some `values`, on a model that is wide enough."""
        model = self.model
        if values:
            odd = {i: [value] for i, value in values.items() if not holds(model.features[i], value)}
            model, codes = widened(model, odd), list(point)
            for index, value in values.items():
                feature = model.features[index]
                is_code = isinstance(feature, Numeric) and value is not None
                codes[index] = value if is_code else feature.code(value)
            point = tuple(codes)
        return Row(model, point, None if self.single else number)

    def codes(self, start: int) -> "Codes":
        """The block of rows from one of `starts`. Their rules are not checked."""
        if self._block is None or self._block[0] != start:
            import numpy as np

            from threshproof.model.codes import ODD, Reader

            numbers, width = range(len(self))[start:][: self.starts.step], len(self.model.features)
            dtype, unread = getattr(self._cells, "dtype", None), set(numbers)
            if dtype is not None and dtype.kind in "biufO" and dtype.itemsize <= 8:
                cells = self._cells[start : numbers.stop]
                cells = cells.toarray() if _is_sparse(cells) else cells
                unread = {number for number in numbers if number in self._sheet.faults}
            else:
                cells = np.full((len(numbers), width), None)
                for number in (number for number in numbers if number not in self._sheet.faults):
                    with suppress(InputError):
                        line = self._ordered(self._cells[number])
                        cells[number - start] = np.fromiter(line, object, width)
                        unread.remove(number)
            reader = self.model.memo("reader", lambda: Reader(self.model))
            block = reader.read(cells, self._is_text, self._foreign)
            block.marks[[number - start for number in unread]] = ODD
            self._block = start, block
        return self._block[1]

    def classes(self) -> Any:
        """An array of each row's class, with None where rounding decides it."""
        import numpy as np

        from threshproof.model.codes import winners

        if self.is_large:
            found = winners(self)
        else:
            found = np.array([-1 if row.winner is None else row.winner for row in self], int)
        classes = self.model.classes
        is_plain = (found >= 0).all() and len(set(map(type, classes))) == 1
        return (np.array(classes) if is_plain else np.array([*classes, None], object))[found]

    def part(self, numbers: Sequence[int]) -> "Rows":
        """A copy to send to a worker, in which only some rows can be read, by the same numbers."""
        part, sheet = Rows(self.model, []), self._sheet
        part.single, part._cells = (
            False,
            {n: self._cells[n] for n in numbers if n not in sheet.faults},
        )
        part._is_text, part._foreign = self._is_text, self._foreign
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
        if not (kind in "biuf" or is_text) or self._sheet.faults or self._foreign:
            return None
        if not self.model.takes_bits or self.model.rules:
            return None
        from threshproof.model.codes import as_bits

        return as_bits(cells, is_text)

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
