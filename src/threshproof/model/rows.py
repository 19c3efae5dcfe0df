"""Users' rows, from any container, matched to a model's features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from threshproof.circuit.circuit import Circuit
from threshproof.model.axes import Point
from threshproof.model.budget import Limit, paced
from threshproof.model.containers import (
    Sheet,
    Table,
    in_order,
    is_sparse,
    match_columns,
    without_words,
)
from threshproof.model.dummy_rows import with_groups_read
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Numeric
from threshproof.model.ids import Id, as_id, find_ids, row_name
from threshproof.model.labels import Value
from threshproof.model.model import Model
from threshproof.model.source import Source, column_type
from threshproof.model.widening import holds, in_float32, widened

if TYPE_CHECKING:
    import numpy as np

    from threshproof.model.codes import Codes

__all__ = ["ManyRows", "OneRow", "Row", "Rows", "Sheet", "match_columns"]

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
    columns that the model does not have are ignored. `id` names the column that identifies a row.
    """

    def __init__(self, model: Model, data: Any, id: str | None = None) -> None:
        table = Table([data], True) if isinstance(data, Row) else with_groups_read(model, data)
        if model.source and model.source.scores_text and not isinstance(data, Sheet):
            table = without_words(model, table)
        self.model = model
        self._cells, self.single, dtypes, self._sheet = table
        self._ids = find_ids(model, data, table, id)
        self._is_text = isinstance(data, Sheet)
        self._foreign: Source | None = None
        """The model's source, if some cells may be unsure because of their dtypes."""
        if model.source and model.source.columns and dtypes:
            self._allow_for(model.source, dtypes)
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
            raise InputError(f"{self.place(number)}: {error}") from None

    @cached_property
    def ids(self) -> Sequence[Id] | None:
        """Each row's id: its cell in the column `id`, or else its label in a DataFrame's index.

        None if there is neither, or if the index is just the rows' positions.
        """
        return None if self._ids is None else list(map(as_id, self._ids))

    def place(self, number: int) -> str:
        """A row as an error names it, such as "row A-1042 (rows.csv, line 7)"."""
        sheet, name = self._sheet, row_name(number, self.ids[number] if self.ids else None)
        line = f" ({sheet.source}, line {sheet.lines[number]})" if sheet.lines else ""
        return f"row {name}{line}"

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
            cells, names = in_order(self.model, self._cells[number]), self.model.names
            return replace(row, is_unsure=any(source.is_unsure(names[i], cells[i]) for i in places))
        return row

    def values(self, number: int, places: Sequence[int]) -> dict[int, Any]:
        """Some of a row's cells, as their features read them."""
        features, values = self.model.features, {}
        cells = in_order(self.model, self._cells[number]) if places or not features else ()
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
                cells = cells.toarray() if is_sparse(cells) else cells
                unread = {number for number in numbers if number in self._sheet.faults}
            else:
                cells = np.full((len(numbers), width), None)
                for number in (number for number in numbers if number not in self._sheet.faults):
                    with suppress(InputError):
                        line = in_order(self.model, self._cells[number])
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
        ids: Any = self.ids and {number: self.ids[number] for number in numbers}
        part._sheet, part.ids = replace(sheet, cells=(), lines=lines), ids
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
        return block.toarray() if is_sparse(block) else block


class LenientRows(Rows):
    """A batch in which a bad row is noted in `errors`, and stands as one whose class is unsure."""

    def __init__(self, model: Model, data: Any, id: str | None) -> None:
        super().__init__(model, data, id)
        self.errors: dict[int, str] = {}

    def __getitem__(self, number: int) -> Row:
        try:
            return super().__getitem__(number)
        except InputError as error:
            if self.single:
                raise
            self.errors[number] = str(error)
            return Row(self.model, tuple(a.domain[0][0] for a in self.model.axes), is_unsure=True)
