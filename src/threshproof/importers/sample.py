"""A sample of data, as importers see it: named columns, and the features that they suggest."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import MISSING_TEXT, TRUTH_TEXT, plain
from threshproof.core.numbers import Figure, exact
from threshproof.formats.tables import read_table
from threshproof.model.features import Binary, Categorical, Feature, Floats, Numeric
from threshproof.rows.containers import as_pandas, match_columns

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean")


def read_frame(
    path: str | PathLike[str], names: Sequence[str] | None, text: Collection[int] = ()
) -> pd.DataFrame:
    """A table file with its columns in the order of `names`, and the dtypes that pandas gives.

    The columns at the positions in `text` hold no numbers, whatever they look like.
    """
    sheet = read_table(path, names, [n for i, n in enumerate(names or ()) if i not in text])
    with located(path):
        for number, fault in sheet.faults.items():
            raise InputError(f"line {sheet.lines[number]}: {fault}")
        names = [name for name in sheet.columns if name] if names is None else names
        columns = {}
        for index, place in enumerate(match_columns(names, sheet.columns)):
            cells = [row[place] for row in sheet.cells]
            with located(f"column {quoted(names[index])}"):
                columns[names[index]] = _as_text(cells) if index in text else _parsed(cells)
    return pd.DataFrame(columns)


def _parsed(cells: list[str]) -> "pd.Series[Any]":
    digits = [cell.digits or "0" if isinstance(cell, Figure) else cell for cell in cells]
    words = ["nan" if cell.casefold() in MISSING_TEXT else cell.casefold() for cell in digits]
    for dtype in (np.int64, float):
        try:
            numbers = np.array(words, dtype)
        except (ValueError, OverflowError):
            continue
        for cell in (cell for cell in cells if isinstance(cell, Figure)):
            exact(cell)  # refuses one that could be either of two numbers
        return pd.Series(numbers)
    if {*TRUTH_TEXT, "nan"}.issuperset(words):
        return pd.Series([np.nan if word == "nan" else bool(TRUTH_TEXT[word]) for word in words])
    return _as_text(cells)


def _as_text(cells: list[str]) -> "pd.Series[Any]":
    return pd.Series([str(cell) or np.nan for cell in cells], dtype=object)


def numpy_type(dtype: Any) -> "np.dtype[Any]":
    """The numpy dtype behind a nullable, sparse or categorical one, or else object."""
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    dtype = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


class Sample:
    """A DataFrame, an array, a sparse matrix or a table file, read by column.

    `wider` is the float type of every number, for a source that converts its input to one. `text`
    has the positions of the columns that are text in a file, even if they look like numbers.
    With `is_counts`, it holds whole numbers even where its dtype is a float.
    """

    def __init__(
        self,
        data: Any,
        names: Sequence[str] | None,
        width: int,
        *,
        wider: Floats | None = None,
        text: Collection[int] = (),
        is_counts: bool = False,
    ) -> None:
        if isinstance(data, str | PathLike):
            data = read_frame(data, names, text)
        elif hasattr(data, "to_pandas"):
            data = as_pandas(data)
        self.is_frame = isinstance(data, pd.DataFrame)
        if self.is_frame and names is not None and list(data.columns) != list(names):
            data = data.iloc[:, match_columns(names, list(data.columns))].set_axis(names, axis=1)
        self.is_sparse = sparse.issparse(data)
        if self.is_sparse and data.ndim == 2:
            data = data.tocsc(copy=True)
            data.sum_duplicates()
        elif isinstance(data, list | tuple):  # numpy would turn the numbers beside text into text
            data = np.array(data, object)
            if pd.api.types.infer_dtype(data.ravel(), skipna=False) in _NUMBERS:
                data = np.array(data.tolist())
        self.data: Any = data if self.is_frame or self.is_sparse else np.asarray(data)
        if self.data.ndim != 2 or self.data.shape[1] != width or not self.data.shape[0]:
            raise InputError(f"its shape is {self.data.shape}; the model takes rows of {width}")
        if self.is_frame and list(data.columns) != list(range(width)):
            names = list(map(str, data.columns))
        self.names = [f"x{index}" for index in range(width)] if names is None else list(names)
        self.dtypes: list[Any] = list(data.dtypes) if self.is_frame else [self.data.dtype] * width
        self._wider, self._is_counts = wider, is_counts

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def column(self, index: int) -> Any:
        """A column as a numpy array. One of pandas' own dtypes gives objects, blanks and all."""
        if self.is_frame:
            is_numpy = isinstance(self.dtypes[index], np.dtype)
            column = self.data.iloc[:, index]
            return (column if is_numpy else column.astype(object)).to_numpy()
        if not self.is_sparse:
            return self.data[:, index]
        cells, own = np.zeros(len(self), self.data.dtype), slice(*self.data.indptr[index:][:2])
        cells[self.data.indices[own]] = self.data.data[own]
        return cells

    def values(self, index: int) -> list[Any]:
        """A column's distinct values in order, with None last if any is missing."""
        column = self.column(index)
        blank = pd.isna(column)
        found = list(map(plain, pd.unique(column[~blank].astype(object))))
        order = self.order(index)
        found.sort(key=lambda value: (order.get(value, 0), isinstance(value, str), value))
        return found + [None] * bool(blank.any())

    def order(self, index: int) -> dict[Any, int]:
        """The rank of each category, if the column is an ordered Categorical."""
        dtype = self.dtypes[index]
        ranked = dtype.categories if getattr(dtype, "ordered", False) else ()
        return {plain(value): rank for rank, value in enumerate(ranked)}

    def floats(self, index: int) -> Floats:
        """The float type that holds a column's numbers, or would if they were not whole."""
        dtype = self.dtypes[index]
        is_single = (dtype if self._is_matrix else numpy_type(dtype)).char == "f"
        return self._wider or ("float32" if is_single else "float64")

    def kind(self, index: int) -> str:
        """numpy's letter for the type of a column's numbers: b, i or f. It is empty for others."""
        kind = (self.dtypes[index] if self._is_matrix else numpy_type(self.dtypes[index])).kind
        if kind == "O":
            column = self.column(index)
            found = pd.api.types.infer_dtype(column[~pd.isna(column)])
            kind = dict(zip(_NUMBERS, "iffb", strict=True)).get(found, "O")
        return kind.replace("u", "i") if kind in "biuf" else ""

    def feature(self, index: int, special: Sequence[Any] = ()) -> Feature:
        """The feature that a column suggests, with the codes in `special` left out of its range.

        It is binary if it holds just 0 and 1, else a number of the column's type, or categorical.
        """
        name, kind, wider = self.names[index], self.kind(index), self.floats(index)
        low, high, is_bits, missing = self._span(index, special) if special else self._spans[index]
        if not kind:
            return Categorical(name, self.values(index))
        if math.isinf(low) or math.isinf(high):
            raise InputError(f"column {quoted(name)} holds an infinite value")
        if is_bits and (low < high or kind == "b" or self._is_all_bits):
            if missing:
                return Numeric(name, 0, 1, "int", missing=True, inferred=True, wider=wider)
            values = (False, True) if kind == "b" and not self._is_matrix else None
            return Binary(name, values, inferred=True, wider=wider)
        if kind == "f" and not self._is_counts:
            return Numeric(name, low, high, wider, missing=missing, inferred=True)
        return Numeric(name, low, high, "int", missing=missing, inferred=True, wider=wider)

    def spreads(self, features: Mapping[int, Feature]) -> dict[str, str]:
        """The mean distance of each number's ordinary values from their median, to three digits.

        A few huge values, such as windfalls, inflate it far less than a standard deviation.
        """
        found = {}
        for index, feature in features.items():
            if isinstance(feature, Numeric) and self.kind(index) and not self.is_sparse:
                column = self.column(index)
                numbers = column[~pd.isna(column)].astype(float)
                numbers = numbers[~np.isin(numbers, np.array(feature.special, float))]
                with np.errstate(all="ignore"):
                    size = np.abs(numbers - np.median(numbers)).mean() if numbers.size else 0
                    if 0 < size < math.inf:
                        found[feature.name] = f"{size:.3g}"
        return found

    @cached_property
    def _is_matrix(self) -> bool:
        return not self.is_frame and self.data.dtype.kind in "biuf"

    @cached_property
    def _is_all_bits(self) -> bool:
        return all(is_bits for _, _, is_bits, _ in self._spans)

    @cached_property
    def _spans(self) -> list[tuple[Any, Any, bool, bool]]:
        """`_span` for every column, found at once for those of a matrix with nothing missing."""
        data, width = self.data, len(self.names)
        if not self._is_matrix:
            return [self._span(index) for index in range(width)]
        lows, highs = data.min(axis=0), data.max(axis=0)
        if self.is_sparse:
            lows, highs, odd = lows.toarray().ravel(), highs.toarray().ravel(), data.copy()
            odd.data = (odd.data != 0) & (odd.data != 1)
        else:
            odd = (data != 0) & (data != 1)
        bits = np.ravel(odd.sum(axis=0)) == 0
        spans = list(
            zip(lows.tolist(), highs.tolist(), bits.tolist(), [False] * width, strict=True)
        )
        for index in np.flatnonzero(np.isnan(lows)).tolist():
            spans[index] = self._span(index)
        return spans

    def _span(self, index: int, special: Sequence[Any] = ()) -> tuple[Any, Any, bool, bool]:
        """A column's least and greatest numbers, whether all are 0 or 1, and if any is missing."""
        if not self.kind(index):
            return 0, 0, False, False
        column = self.column(index)
        blank = pd.isna(column)
        numbers = column[~blank]
        if special:
            codes = np.array(special, self.floats(index) if self.kind(index) == "f" else object)
            numbers = numbers[~np.isin(numbers, codes)]
        low, high = (plain(numbers.min()), plain(numbers.max())) if len(numbers) else (0, 0)
        return low, high, bool(((numbers == 0) | (numbers == 1)).all()), bool(blank.any())
