"""The one form that users' rows take, whatever container they came in."""

import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import Value
from threshproof.model.dummies import Dummy, value_of
from threshproof.model.features import Binary, Categorical, Numeric
from threshproof.model.model import Model
from threshproof.model.source import column_type

_BIT = Binary("bit")


@dataclass(frozen=True)
class RowTable:
    """Rows by number, each with one cell for each of the columns `names`, in that order."""

    names: Sequence[str]
    cells: Any
    """A dense or sparse matrix, or lists by number. A list may be made only when it is read."""
    single: bool = False
    """Whether the user gave one row, and not a batch."""
    dtypes: Sequence[Any] = ()
    """The columns' dtypes, if the container had any."""
    is_text: bool = False
    """Whether the cells are the text of a file."""
    source: str = ""
    lines: Sequence[int] | Mapping[int, int] = ()
    """Each row's line in the file `source`."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a row cannot be used, by its number, where that is known before it is read."""
    ids: Any = None
    """The cells that identify the rows, or None if only their positions do."""

    def __len__(self) -> int:
        return int(self.cells.shape[0]) if hasattr(self.cells, "shape") else len(self.cells)

    @property
    def dtype(self) -> Any:
        """The dtype of the matrix, or None if the cells are not in one."""
        return getattr(self.cells, "dtype", None)

    @property
    def is_grouped(self) -> bool:
        """Whether some features are read from their dummy columns."""
        return isinstance(self.cells, _GroupedRows)

    def row(self, number: int) -> list[Any]:
        """A row's cells. It raises InputError if the row does not fit the columns."""
        cells = self.cells[number]
        if isinstance(cells, list):
            return cells
        if is_sparse(cells):
            cells = cells.toarray().ravel()
        return list(cells.tolist())

    def part(self, numbers: Sequence[int]) -> "RowTable":
        """A copy that has only some of the rows, under the same numbers, and has no ids."""
        cells, faults = {}, {}
        for number in numbers:
            if number in self.faults:
                faults[number] = self.faults[number]
                continue
            try:
                cells[number] = self.cells[number]
            except InputError as error:
                faults[number] = str(error)
        lines = {number: self.lines[number] for number in numbers} if self.lines else {}
        return replace(self, cells=cells, single=False, lines=lines, faults=faults, ids=None)

    def grouped(self, model: Model, dummies: Sequence[Dummy]) -> "RowTable":
        """A table that has dummy columns, as one of the features that they were grouped into."""
        dtypes = []
        if self.dtypes:  # any that follow the features' own mark the rows as unlike the import's
            own = dict(zip(self.names, self.dtypes, strict=True))
            dtypes = [own.get(name, object) for name in model.names]
            dtypes += [own[d.column] for d in dummies if column_type(own[d.column]) != d.dtype]
        cells = _GroupedRows(self, model, dummies)
        return replace(self, names=model.names, cells=cells, dtypes=dtypes)

    def without_words(self, model: Model) -> "RowTable":
        """The table, where a row is faulty if it has text such as "?" or "True" for a number."""
        if self.dtype is not None and self.dtype.kind not in "OUT":
            return self
        faults = {}
        numeric = [place for place, f in enumerate(model.features) if isinstance(f, Numeric)]
        for number in range(len(self)):
            with suppress(InputError):  # such a row is refused when it is read
                cells = self.row(number)
                for place in (place for place in numeric if _is_word(cells[place])):
                    faults[number] = (
                        f"column {quoted(self.names[place])}: the model gives text such as "
                        f"{quoted(cells[place])} a score of its own; write NaN or a number"
                    )
        return replace(self, faults=faults | dict(self.faults))


class _GroupedRows:
    """A table's rows, with each group of dummies replaced by the value that it marks."""

    def __init__(self, table: RowTable, model: Model, dummies: Sequence[Dummy]) -> None:
        self._table, self._features = table, model.features
        self._places = {name: place for place, name in enumerate(table.names)}
        self._groups: dict[str, list[Dummy]] = {}
        for dummy in dummies:
            self._groups.setdefault(dummy.feature, []).append(dummy)
        self._known: dict[tuple[Any, ...], Value] = {}

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, number: int) -> list[Any]:
        cells, row = self._table.row(number), []
        for feature in self._features:
            if isinstance(feature, Categorical) and feature.name in self._groups:
                marks = [cells[self._places[d.column]] for d in self._groups[feature.name]]
                row.append(self._value(feature, marks))
            else:
                row.append(cells[self._places[feature.name]])
        return row

    def _value(self, feature: Categorical, marks: Sequence[Any]) -> Value:
        key = (feature.name, *marks)
        try:
            if key in self._known:
                return self._known[key]
        except TypeError as error:  # a cell that has no hash
            raise InputError(str(error)) from None
        dummies, bits = self._groups[feature.name], []
        for dummy, mark in zip(dummies, marks, strict=True):
            with located(f"column {quoted(dummy.column)}"):
                bits.append(_BIT.code(mark))
        self._known[key] = feature.cell(feature.code(value_of(feature, dummies, bits)))
        return self._known[key]


def _is_word(cell: object) -> bool:
    if not isinstance(cell, str):
        return False
    try:
        return math.isnan(float(cell))
    except ValueError:
        return True


def is_sparse(data: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))
