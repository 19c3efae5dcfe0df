"""Runs the real estimator on chosen inputs, in the dtypes of the user's own data."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from threshproof.formats.columns import Sample, numpy_type
from threshproof.formats.scikit.affine import Column, Route, dense
from threshproof.model.errors import InputError, quoted

Cells = Mapping[int, Sequence[Any]]
"""Values to try, by column. None, NaN and pd.NA each mean themselves."""

REJECTIONS = (ValueError, TypeError, IndexError, OverflowError)
_MOST_CELLS = 500_000_000


class Trial(NamedTuple):
    """A table that is like the data's first row, but for some cells in the rows after that one.

    `rows` gives, for each changed column, the position of a value among those asked for by row.
    """

    table: Any
    rows: dict[int, dict[int, int]]


def run(route: Route, table: Any) -> Any:
    """What the estimator makes of a table. It gets a copy, since steps may work in place."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return route(table.copy())


def rejection(error: Exception) -> InputError:
    return InputError(
        f"the estimator rejects values in its scope: {error}; state only values that it takes, "
        'or give its encoders handle_unknown="ignore"'
    )


class Probe:
    """`scores` takes a table all the way to the classifier's scores."""

    def __init__(self, sample: Sample, scores: Route) -> None:
        self.sample, self.scores = sample, scores
        self.dtypes: set[Any] = set()
        """The types in which columns have come out."""
        first = sample.data.iloc[:1].astype(object) if sample.is_frame else sample.data[[0]]
        self.usual: list[Any] = np.asarray(first.toarray() if sample.is_sparse else first)[
            0
        ].tolist()
        tests = {id(dtype): dtype for dtype in sample.dtypes}
        tests = {key: _holder(dtype) for key, dtype in tests.items()}
        self.holds: list[Callable[[Any], bool]] = [tests[id(dtype)] for dtype in sample.dtypes]
        """For each column, whether its own dtype holds a value."""

    def accepts(self, cells: Cells) -> bool:
        """Whether the estimator scores all of these values."""
        try:
            return all(np.isfinite(run(self.scores, t.table)).all() for t in self.trials([cells]))
        except REJECTIONS:
            return False

    def read(self, route: Route, columns: Sequence[Column], cells: Cells) -> dict[int, Any]:
        """For each feature, a row for each value: its own `columns` at the end of `route`."""
        owned = defaultdict(list)
        for place, column in enumerate(columns):
            owned[column.source].append(place)
        for index, values in cells.items():
            if len(values) * len(columns) > _MOST_CELLS:
                name = quoted(self.sample.names[index])
                raise InputError(
                    f"{name} has too many values to import: {len(values):,}; "
                    "merge its rare ones first"
                )
        found = {index: np.empty((len(cells[index]), len(owned[index]))) for index in cells}
        for table, rows in self.trials([cells]):
            try:
                matrix = dense(run(route, table))
                self.dtypes.add(matrix.dtype)
                matrix = np.asarray(matrix, float)
            except REJECTIONS as error:
                raise rejection(error) from None
            if matrix.shape[1] != len(columns):
                raise InputError(
                    "its steps make other columns than their fitted attributes say; fit it again"
                )
            for index, places in rows.items():
                found[index][list(places.values())] = matrix[:, owned[index]][list(places)]
        return found

    def trials(self, groups: Sequence[Cells]) -> Iterator[Trial]:
        """Tables with all the cells. The columns of a group change in the same rows.

        A column's dtype can change how its neighbours are computed. So the values that their
        columns hold go in one table, in the data's own dtypes, and others in one for each type.
        """
        tables: dict[type | None, tuple[list[list[Any]], dict[int, dict[int, int]]]] = {}
        for group in groups:
            starts = {kind: len(lines) for kind, (lines, _) in tables.items()}
            for index, values in group.items():
                holds = self.holds[index]
                for place, value in enumerate(values):
                    kind = None if holds(value) else type(value)
                    if kind not in tables:
                        tables[kind] = [self.usual], defaultdict(dict)
                    lines, rows = tables[kind]
                    own = rows[index]
                    row = starts.get(kind, 1) + len(own)
                    if row == len(lines):
                        lines.append(self.usual.copy())
                    lines[row][index], own[row] = value, place
        for kind, (lines, rows) in tables.items():
            yield Trial(self._table(lines, kind, rows), rows)

    def _table(self, lines: list[list[Any]], kind: type | None, changed: Mapping[int, Any]) -> Any:
        sample, data = self.sample, self.sample.data
        if not sample.is_frame:
            dtype = _promoted(data.dtype, kind) if kind else data.dtype
            matrix = np.array(lines, str if dtype.kind == "U" else dtype)
            return type(data)(matrix).tocsr() if sample.is_sparse else matrix
        columns = {}
        for index, (cells, dtype) in enumerate(
            zip(zip(*lines, strict=True), sample.dtypes, strict=True)
        ):
            if kind and index in changed:
                dtype = _promoted(dtype, float if kind is int and pd.isna(cells[0]) else kind)
                if numpy_type(sample.dtypes[index]).kind in "biuf" and cells[0] is pd.NA:
                    cells = tuple(math.nan if cell is pd.NA else cell for cell in cells)
            elif numpy_type(dtype).kind == "b":
                cells = tuple(bool(cell) if isinstance(cell, int) else cell for cell in cells)
            columns[index] = pd.Series(list(cells), dtype=dtype)
        return pd.DataFrame(columns, copy=False).set_axis(data.columns, axis=1)


def _promoted(dtype: Any, kind: type) -> "np.dtype[Any]":
    """The dtype that pandas would give a column for a value that its own cannot hold."""
    own = numpy_type(dtype).kind
    if own not in "biuf" or kind not in (int, float):
        return np.dtype(object)
    is_whole = kind is int and own != "f" and not _is_nullable(dtype)
    return np.dtype(np.int64 if is_whole else np.float64)


def _is_nullable(dtype: Any) -> bool:
    """scikit-learn reads the numbers of such a column as float64, with NaN in the gaps."""
    return getattr(dtype, "na_value", None) is pd.NA


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and value != value


def _holder(dtype: Any) -> Callable[[Any], bool]:
    """The test whether a column of this dtype holds a value. A float is never an integer."""
    if isinstance(dtype, pd.CategoricalDtype):
        known, is_inner = set(dtype.categories), _holder(dtype.categories.dtype)
        return lambda v: _is_nan(v) or (v in known and is_inner(v))
    if isinstance(dtype, pd.StringDtype):
        return lambda v: isinstance(v, str) or type(v) is type(dtype.na_value)
    own = numpy_type(dtype)
    if own.kind in "biu":
        low, high = (0, 1) if own.kind == "b" else (np.iinfo(own).min, np.iinfo(own).max)
        has_gaps = _is_nullable(dtype)
        return lambda v: low <= v <= high if isinstance(v, int) else has_gaps and _is_nan(v)
    if own == np.float32:
        return lambda v: isinstance(v, int | float) and _is_single(v)
    if own.kind == "f":
        return lambda v: isinstance(v, int | float)
    return lambda v: own.kind != "U" or isinstance(v, str)


def _is_single(value: float) -> bool:
    return value != value or (abs(value) < 2.0**128 and float(np.float32(value)) == value)
