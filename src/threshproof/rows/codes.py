"""The shortcut for large batches: many rows at once, as an array of codes.

Numbers are compared with their features' ranges as one array. Any other cell is given to its
feature's own `read`, once for each distinct value, so it means what it does in a single row.
"""

import math
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from threshproof.core.axes import Point
from threshproof.core.budget import paced, tick
from threshproof.core.caches import per_object
from threshproof.core.errors import InputError
from threshproof.core.numbers import Number
from threshproof.model.features import Binary
from threshproof.model.matrices import Array, floats
from threshproof.model.numeric import Numeric
from threshproof.model.scope import Scope, holds
from threshproof.model.source import Source
from threshproof.rows.table import RowTable, is_sparse

OUT_OF_SCOPE, NO_CODE = 1, 2
EXACT_LIMIT = 2**53
"""From here on, a float may not be the whole number that it was made from."""


class Codes(NamedTuple):
    """The codes of some rows, by rows and features, with a mark for each that is not in scope.

    A cell that is OUT_OF_SCOPE widens its feature. Its code is its number, or the stand-in for
    unseen categories. One that is NO_CODE has no code: it is bad, unsure, or too long for a float.
    """

    cells: Array
    marks: Array


def point_of(codes: Array) -> Point:
    """One row of `Codes.cells` in exact numbers."""
    whole = codes.astype(np.int64)
    point: list[Number] = whole.tolist()
    for place in (whole != codes).nonzero()[0].tolist():
        point[place] = Fraction(codes.item(place))
    return tuple(point)


def as_bits(cells: Any, is_text: bool) -> Any:
    """Lines of text, or a dense or sparse matrix, as uint8; or None unless all is 0 or 1."""
    if is_text:
        lines = [cells[number] for number in range(len(cells))]
        if not all({"0", "1"}.issuperset(line) for line in lines):
            return None
        digits = np.frombuffer("".join(map("".join, lines)).encode(), np.uint8)
        return digits.reshape(len(lines), -1) - ord("0")
    if not isinstance(cells, np.ndarray):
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


class Reader:
    """The ranges and types of a model's numbers, as arrays. Other features have empty ranges."""

    def __init__(self, scope: Scope) -> None:
        self._features = scope.features
        kinds: list[tuple[Any, ...]] = [
            (f.low, f.high, f.dtype == "int", f.wider or f.dtype, not (f.special or f.limits))
            if isinstance(f, Numeric)
            else (0, 1, True, f.wider, bool(f.wider))
            if isinstance(f, Binary) and f.values == (0, 1)
            else (1, 0, True, None, False)
            for f in paced(scope.features)
        ]
        lows, highs, whole, types, can_grow = ([kind[i] for kind in kinds] for i in range(5))
        self._low, self._high = floats(lows), floats(highs)
        self._is_whole, self._can_grow = np.array(whole, bool), np.array(can_grow, bool)
        self._is_single = np.array([each == "float32" for each in types], bool)
        self._can_float = self._is_single | np.array([each == "float64" for each in types], bool)

    def block(self, table: RowTable, numbers: range, foreign: Source | None) -> Codes:
        """The codes of a run of rows. Every cell of a row that cannot be read is NO_CODE.

        `foreign` is the model's source, if the cells' dtypes are not those of the import.
        """
        unread = {number for number in numbers if number in table.faults}
        if table.dtype is not None and table.dtype.kind in "biufO" and table.dtype.itemsize <= 8:
            cells = table.cells[numbers.start : numbers.stop]
            cells = cells.toarray() if is_sparse(cells) else cells
        else:
            width = len(self._features)
            cells = np.full((len(numbers), width), None)
            for number in (number for number in numbers if number not in table.faults):
                try:
                    cells[number - numbers.start] = np.fromiter(table.row(number), object, width)
                except InputError:
                    unread.add(number)
        codes = self._read(cells, table.is_text, foreign)
        codes.marks[[number - numbers.start for number in unread]] = NO_CODE
        return codes

    def _read(self, cells: Array, is_text: bool, foreign: Source | None) -> Codes:
        tick(cells.size)
        codes = self._numbers(cells)
        is_short = np.abs(codes) < EXACT_LIMIT
        if self._is_single.any():
            is_rounded = self._is_single & is_short & ~(self._is_whole & (codes == np.rint(codes)))
            codes[is_rounded] = codes[is_rounded].astype(np.float32)
        is_whole = codes == np.rint(codes)
        inside = (self._low <= codes) & (codes <= self._high) & (is_whole | ~self._is_whole)
        rest = ~(is_short & (inside | (self._can_grow & (is_whole | self._can_float))))
        if foreign:
            rest |= np.array([f.name in foreign.spans for f in self._features], bool)
        marks = (~inside).view(np.uint8)
        if rest.any():
            one = partial(self._one, is_text, foreign)
            asked = np.nonzero(rest)[1].tolist(), cells[rest].tolist()
            try:  # equal cells of unlike types, such as 1 and Decimal(1), need not read alike
                found = np.fromiter(map(lru_cache(None, typed=True)(one), *asked), complex)
            except TypeError:  # a cell that has no hash
                found = np.fromiter(map(one, *asked), complex)
            codes[rest], marks[rest] = found.real, found.imag
        return Codes(codes, marks)

    def _numbers(self, cells: Array) -> Array:
        """The cells as floats, with NaN for all but the plain numbers."""
        if cells.dtype != object:
            return cells.astype(float, order="C")
        numbers, columns = np.full(cells.shape, math.nan), self._low <= self._high
        part = cells[:, columns]
        kinds = map({int, float, bool}.__contains__, map(type, part.ravel().tolist()))
        part[~np.fromiter(kinds, bool).reshape(part.shape)] = math.nan
        with suppress(OverflowError):
            numbers[:, columns] = part.astype(float)
        return numbers

    def _one(self, is_text: bool, foreign: Source | None, index: int, cell: Any) -> complex:
        """A cell's code, with its mark as the imaginary part."""
        feature = self._features[index]
        tick(1)
        try:
            value: Any = feature.read(cell, is_text=is_text)
        except InputError:
            return NO_CODE * 1j
        if isinstance(feature, Numeric):
            code = feature.missing_code if value is None else value
        elif value in feature:
            code = feature.code(value)
        else:
            code = value if feature.wider else feature.code(feature.unseen)
        if not -EXACT_LIMIT < code < EXACT_LIMIT or (
            foreign and foreign.is_unsure(feature.name, cell)
        ):
            return NO_CODE * 1j
        return complex(code, 0 if holds(feature, value) else OUT_OF_SCOPE)


reader_of = per_object(Reader)
