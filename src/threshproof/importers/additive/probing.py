"""Runs the real source on chosen cells, in the dtypes of the user's own data.

That shows what it makes of each value, and which missing or unseen values it takes.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from threshproof.core.errors import InputError, quoted
from threshproof.importers.additive.columns import Column, Route, Trace, dense, point_edge
from threshproof.importers.features import unseen_value
from threshproof.importers.sample import Sample, numpy_type
from threshproof.model.features import Categorical, Feature

Cells = Mapping[int, Sequence[Any]]
"""Values to try, by column. None, NaN and pd.NA each mean themselves."""

REJECTIONS = (ValueError, TypeError, IndexError, OverflowError)
_MOST_CELLS = 500_000_000

BLANKS = {"NaN": math.nan, "None": None, "NA": pd.NA}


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
    """Runs a source on tables shaped like `sample`. `scores` gives its scores for a table."""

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


class Inputs:
    """What is known of a source's input columns, and which cells it accepts in each.

    `route` takes a table to the `columns` that the classifier reads.
    """

    def __init__(self, probe: Probe, trace: Trace, route: Route, columns: list[Column]) -> None:
        self.probe, self.sample, self.trace = probe, probe.sample, trace
        self._route, self._columns = route, columns
        self.used = {column.source for column in columns}
        self.measured = trace.measured | {c.source for c in columns if not c.is_step}
        self.fragile = fragile_columns(probe.sample, trace)
        self.blank: dict[int, Any] = {}
        """The cell that is the missing value, for each column that can have one."""
        self._ends: dict[int, set[Hashable]] = defaultdict(set)
        for column in columns if trace.paths else ():
            self._ends[column.source].add((column.is_step, column.holes))
        self._taken: dict[tuple[Any, ...], bool] = {}

    def read(self, cells: Cells) -> dict[int, Any]:
        """What the classifier gets from each of some cells."""
        return self.probe.read(self._route, self._columns, cells)

    def cells(self, index: int, values: Sequence[Any], feature: Feature) -> list[Any]:
        """Some of a feature's values as the estimator must be given them."""
        named: dict[Any, Any] = {None: self.blank.get(index)}
        if isinstance(feature, Categorical):
            named |= {v: BLANKS[kind] for kind, v in feature.blanks.items() if v != feature.unseen}
        return [named.get(value, value) for value in values]

    def takes(self, index: int, value: Any) -> bool:
        """Whether the estimator takes a blank or an unlisted value. Like columns are asked once."""
        path, sample = self.trace.paths.get(index), self.sample
        way = (*path, frozenset(self._ends[index]), sample.kind(index)) if path else ()
        key = way, sample.dtypes[index], type(value)
        if key not in self._taken:
            self._taken[key] = self.probe.accepts({index: [value]})
        return self._taken[key]

    def held_blanks(self, index: int) -> list[str]:
        """The kinds of blank in a column. To scikit-learn, one among numbers is NaN."""
        column = self.sample.column(index)
        types = set(map(type, column[pd.isna(column)]))
        if numpy_type(self.sample.dtypes[index]).kind in "biuf":
            return ["NaN"] * bool(types)
        kinds = {{type(None): "None", type(pd.NA): "NA"}.get(kind, "NaN") for kind in types}
        return [kind for kind in BLANKS if kind in kinds]

    def can_miss(self, index: int, *, is_number: bool, must: bool) -> bool:
        """Whether the estimator takes a blank. The data's own kind is then the missing value."""
        if is_number and self.sample.dtypes[index].kind in "biuf":
            kinds = ["NaN"]
        else:
            natural = (kind for kind, cell in BLANKS.items() if self.probe.holds[index](cell))
            kinds = [*self.held_blanks(index), *natural, *BLANKS]
        for kind in kinds:
            if self.takes(index, BLANKS[kind]):
                self.blank[index] = BLANKS[kind]
                return True
        if must:
            name = self.sample.names[index]
            raise InputError(
                f"the estimator rejects a missing value of {quoted(name)}; "
                "state the feature without one, or add a SimpleImputer"
            )
        return False

    def markers(self, index: int) -> list[Any]:
        """The values that an imputer replaces, as the column would hold them."""
        return [self.held(index, marker) for marker in self.trace.markers.get(index, ())]

    def held(self, index: int, value: Any) -> Any:
        """A value as a column would hold it."""
        if isinstance(value, float) and self.sample.floats(index) == "float32":
            return float(np.float32(value))
        return self.spelt(index, value)

    def spelt(self, index: int, value: Any) -> Any:
        """The same value in the column's own type, where that has it."""
        kind = self.sample.kind(index)
        if kind in ("b", "i") and isinstance(value, int | float) and value % 1 == 0:
            return bool(value) if kind == "b" and value in (0, 1) else int(value)
        return value

    def unlisted(self, index: int, values: Sequence[Any]) -> Any:
        """A whole number or a text, to suit the column, that is not among `values`."""
        return unseen_value(set(values), is_number=bool(self.sample.kind(index)))


def fragile_columns(sample: Sample, trace: Trace) -> set[int]:
    """The columns of short integers that cannot take a float without moving a cut.

    Beside float32 columns they are computed in float32. With a float in one of them, they and
    those columns are all computed in float64.
    """
    sensitive = trace.unsure | trace.unsure_holes
    sensitive |= {i for i, edges in trace.edges.items() if any(edge.doubt for edge in edges)}
    for index, markers in trace.markers.items():
        if any(point_edge(m).doubt for m in markers if not isinstance(m, str)):
            sensitive.add(index)
    fragile: set[int] = set()
    for group, is_join in trace.groups:
        if sensitive.isdisjoint(group):
            continue
        dtypes = {index: numpy_type(sample.dtypes[index]) for index in group}
        if np.dtype("float32") in {*dtypes.values(), *(trace.dtypes if is_join else ())}:
            fragile.update(i for i, own in dtypes.items() if own.kind in "biu" and own.itemsize < 4)
    return fragile


def inputs_of(
    sample: Sample,
    scores: Route,
    columns: list[Column],
    categories: Mapping[int, Sequence[Any]],
    route: Route = lambda table: table,
) -> Inputs:
    """The inputs of a source that looks some up in `categories`, and measures the others it uses.

    `route` takes a table to `columns`, for an importer that reads them.
    """
    trace = Trace()
    trace.categories = {index: list(values) for index, values in categories.items()}
    trace.measured = {column.source for column in columns} - categories.keys()
    for index in range(len(sample.names)):  # what one column takes says nothing of another
        trace.paths[index].append(index if index in categories else index in trace.measured)
    return Inputs(Probe(sample, scores), trace, route, columns)
