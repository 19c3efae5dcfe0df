"""Weights as arrays with their structure: dense, sparse, or a convolution."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from threshproof.core.budget import tick
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number, exact

Array: TypeAlias = NDArray[Any]

_CHUNK = 2**20
MOST_UNITS = 2**22
_MOST_TAPS = 2**25

HUGE = 2**400
"""Weights and codes are clipped here, so that nothing overflows. Past it, the slack is infinite."""


def floats(codes: Iterable[Number]) -> Array:
    """Codes as the arrays of sums take them."""
    exact = list(codes)
    try:
        return np.array(exact, float).clip(-float(HUGE), float(HUGE))
    except OverflowError:
        return np.array([min(max(code, -HUGE), HUGE) for code in exact], float)


class Matrix(Sequence[tuple[int, ...]]):
    """A row for each unit and a column for each input. The weights are `values` times `factor`.

    In a Layer they are whole numbers, and reading the matrix as a sequence gives its rows in Python
    integers. The other methods work on `values` alone, and take a column for each case.
    """

    shape: tuple[int, int]
    values: Array
    factor: int = 1

    @abstractmethod
    def apply(self, inputs: Array) -> Array:
        """The product with inputs by cases."""

    @abstractmethod
    def back(self, outputs: Array) -> Array:
        """The transpose's product with units by cases."""

    @abstractmethod
    def rows(self, units: Array) -> Array:
        """Some rows, dense."""

    def row(self, unit: int) -> tuple[Array, Array]:
        """The inputs that one unit reads, in rising order, and its values for them."""
        row = self.rows(np.array([unit]))[0]
        return (places := np.flatnonzero(row)), row[places]

    def sparse(self, units: Array) -> "Sparse":
        """Some rows, as a matrix of their own."""
        return Sparse.of_rows(self.rows(units), np.arange(self.shape[1]), self.shape[1])

    @property
    def layout(self) -> tuple[Any, ...]:
        """Arrays that say where the values go. With the values, they define the matrix."""
        return (self.values.shape,)

    @property
    def cells(self) -> int:
        """How many numbers it keeps in memory."""
        return int(self.values.size)

    def mapped(self, change: Callable[[Array], Array], factor: int | None = None) -> Self:
        """The same structure with other values. `change` must keep 0 as 0."""
        other = copy(self)
        other.values, other.factor = change(self.values), factor or self.factor
        vars(other).pop("signed", None)
        return other

    @cached_property
    def signed(self) -> tuple[Self, Self]:
        """The positive part and the negative part."""
        return self.mapped(lambda v: np.maximum(v, 0)), self.mapped(lambda v: np.minimum(v, 0))

    def bound(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The least and greatest products with inputs from `low` to `high`."""
        if low is high or np.array_equal(low, high):
            return (sums := self.apply(low)), sums
        plus, minus = self.signed
        ends = plus.apply(np.hstack((low, high))) + minus.apply(np.hstack((high, low)))
        return ends[:, : low.shape[1]], ends[:, low.shape[1] :]

    def inputs(self) -> list[int]:
        """The inputs that some unit reads."""
        reads = self.mapped(lambda values: (values != 0).astype(np.float32))
        return list(np.flatnonzero(reads.back(np.ones((len(self), 1), np.float32))).tolist())

    # Exact values

    def entries(self, unit: int) -> dict[int, int]:
        """One row's weights that are not 0, by input."""
        places, row = self.row(unit)
        tick(len(places))
        if row.dtype.kind != "f":
            weights = (value * self.factor for value in row.tolist())
        else:
            ratios = map(float.as_integer_ratio, row.tolist())
            weights = (top * self.factor // bottom for top, bottom in ratios)
        return dict(zip(places.tolist(), weights, strict=True))

    def __getitem__(self, unit: Any) -> Any:
        row = [0] * self.shape[1]
        for place, weight in self.entries(range(len(self))[unit]).items():
            row[place] = weight
        return tuple(row)

    def grain(self) -> Fraction:
        """The largest power of two, 1 at most, of which every weight is a multiple."""
        twos, flat = 0, self.values.ravel()
        for start in range(0, len(flat) if flat.dtype.kind == "f" else 0, _CHUNK):
            shares, powers = np.frexp(flat[start : start + _CHUNK].astype(float))
            digits = np.ldexp(shares, 53).astype(np.int64)
            places = 54 - powers - np.frexp(digits & -digits)[1]
            twos = max(twos, int(places[digits != 0].max(initial=0)))
        return Fraction(1, Fraction(self.factor, 1 << twos).denominator)

    def totals(self) -> list[Number]:
        """The exact sum of each row's values, in slices of bits that floats add without loss."""
        totals: list[Number] = [0] * len(self)
        rest, ones = self.mapped(lambda v: v.astype(float)), np.ones((self.shape[1], 1))
        while largest := float(np.abs(rest.values).max(initial=0)):
            twos = max(math.frexp(largest)[1] + self.shape[1].bit_length() - 52, -1074)
            digits = np.trunc(np.ldexp(rest.values, -twos))
            sums = rest.mapped(lambda _: digits).apply(ones)[:, 0]  # noqa: B023
            step = exact(math.ldexp(1, twos))
            totals = [exact(t + int(s) * step) for t, s in zip(totals, sums, strict=True)]
            rest.values -= np.ldexp(digits, twos, out=digits)
        return totals

    def __len__(self) -> int:
        return self.shape[0]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        if not isinstance(other, Matrix):
            return len(self) == len(other) and all(map(tuple.__eq__, self, other))
        if self is other or self.shape != other.shape:
            return self is other
        is_alike = type(self) is type(other) and self.factor == other.factor
        mine, theirs = (*self.layout, self.values), (*other.layout, other.values)
        if is_alike and all(map(np.array_equal, mine, theirs)):
            return True
        return all(self.entries(unit) == other.entries(unit) for unit in range(len(self)))

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} units over {self.shape[1]} inputs>"


class Dense(Matrix):
    def __init__(self, values: Array) -> None:
        self.values, self.shape = values, (values.shape[0], values.shape[1])

    def apply(self, inputs: Array) -> Array:
        return np.asarray(self.values @ inputs.astype(self.values.dtype, copy=False))

    def back(self, outputs: Array) -> Array:
        return np.asarray(self.values.T @ outputs.astype(self.values.dtype, copy=False))

    def rows(self, units: Array) -> Array:
        return self.values.take(units, axis=0)


class Sparse(Matrix):
    """Row `u` has `values[starts[u]:starts[u + 1]]` at those places of `columns`."""

    def __init__(self, values: Array, columns: Array, starts: Array, width: int) -> None:
        self.values, self.columns, self.starts = values, columns, starts
        self.shape = len(starts) - 1, width
        self._owners = np.repeat(np.arange(len(self)), np.diff(starts))

    @staticmethod
    def of_rows(values: Array, columns: Array, width: int) -> "Sparse":
        """Rows of one length, less their zeros and what lies beyond the width."""
        kept = (values != 0) & (columns < width)
        starts = np.append(0, kept.sum(axis=1).cumsum())
        return Sparse(values[kept], np.broadcast_to(columns, kept.shape)[kept], starts, width)

    def apply(self, inputs: Array) -> Array:
        return _gathered(self._owners, self.values[:, None] * inputs[self.columns], len(self))

    def back(self, outputs: Array) -> Array:
        return _gathered(self.columns, self.values[:, None] * outputs[self._owners], self.shape[1])

    def sparse(self, units: Array) -> "Sparse":
        lengths = self.starts[units + 1] - self.starts[units]
        starts = np.append(0, lengths.cumsum())
        places = np.arange(starts[-1]) + np.repeat(self.starts[units] - starts[:-1], lengths)
        return Sparse(self.values[places], self.columns[places], starts, self.shape[1])

    def rows(self, units: Array) -> Array:
        some = self.sparse(units)
        rows = np.zeros(some.shape, self.values.dtype)
        rows[some._owners, some.columns] = some.values
        return rows

    def row(self, unit: int) -> tuple[Array, Array]:
        own = slice(self.starts[unit], self.starts[unit + 1])
        return _sorted(self.columns[own], self.values[own], self.shape[1])

    @property
    def layout(self) -> tuple[Any, ...]:
        return self.starts, self.columns


class Convolution(Matrix):
    """A kernel of channels out, channels in, height and width, slid over an image.

    `shape` is the image's channels, height and width. `padding` adds zeros: one number, one for
    each of height and width, or above, left, below and right. The inputs come in the `order` "CHW"
    or "HWC", or `order` lists the input at each place of a "CHW" image. The units are in "CHW".
    """

    def __init__(
        self,
        kernel: Any,
        shape: Sequence[int],
        *,
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        order: str | Sequence[int] | Array = "CHW",
    ) -> None:
        kernel = np.asarray(kernel)
        shape, (groups,) = _sizes("shape", shape, 1, 3), _sizes("groups", groups, 1, 1)
        strides, gaps = _sizes("stride", stride, 1, 2, 1), _sizes("dilation", dilation, 1, 2, 1)
        pads = _sizes("padding", padding, 0, 4, 2, 1)
        if kernel.ndim != 4 or not kernel.size or kernel.shape[1] * groups != shape[0]:
            raise InputError(f"a kernel of shape {kernel.shape} does not fit the image {shape}")
        if len(kernel) % groups:
            raise InputError(f"{len(kernel)} channels do not make {groups} equal groups")
        reach = [(kernel.shape[2 + axis] - 1) * gaps[axis] + 1 for axis in (0, 1)]
        padded = [shape[1 + axis] + sum(pads[axis::2]) for axis in (0, 1)]
        height, width = ((padded[axis] - reach[axis]) // strides[axis] + 1 for axis in (0, 1))
        if min(height, width) < 1:
            raise InputError(f"a kernel of shape {kernel.shape} is larger than the image {shape}")
        self.image = len(kernel), height, width
        """The channels, height and width of the units."""
        self.shape = math.prod(self.image), math.prod(shape)
        taps = groups * kernel[0].size * height * width
        if max(len(self), shape[0] * math.prod(padded)) > MOST_UNITS or taps > _MOST_TAPS:
            raise InputError(
                f"a convolution has at most {MOST_UNITS:,} inputs and units, and its windows "
                f"at most {_MOST_TAPS:,} entries"
            )
        order, image = _ordered(order, shape)
        self.options: dict[str, Any] = {"shape": shape, "stride": strides, "padding": pads}
        """The constructor's other arguments."""
        self.options |= {"dilation": gaps, "groups": groups, "order": order}
        self._padded = np.pad(image, [(0, 0), pads[::2], pads[1::2]], constant_values=image.size)
        """The input at each place of the padded image."""
        self._taps = kernel.shape[1:]
        self._windows = self._under_taps(self._padded).reshape(groups, -1, height * width)
        """The input under each tap, by group, tap and place. Padding is one past the last input."""
        self.values = kernel.reshape(groups, len(kernel) // groups, -1)
        # A tap that only ever sees padding is no weight, so it must not count in a layer's scale.
        if (unused := self._windows.min(axis=2) == self.shape[1]).any():
            self.values = np.where(unused[:, None], np.zeros_like(kernel, shape=1), self.values)

    def _under_taps(self, padded: Array) -> Array:
        """A view of a padded image by channel, the tap's row and column, and the window's."""
        channel, row, column, *cases = padded.strides
        (down, across), (gap_down, gap_across) = self.options["stride"], self.options["dilation"]
        shape = len(padded), *self._taps[1:], *self.image[1:], *padded.shape[3:]
        steps = channel, row * gap_down, column * gap_across, row * down, column * across, *cases
        return np.lib.stride_tricks.as_strided(padded, shape, steps)

    @property
    def cells(self) -> int:
        return int(self.values.size + self._windows.size + self._padded.size)

    @property
    def kernel(self) -> Array:
        return self.values.reshape(-1, *self._taps)

    def first_channel(self) -> Self:
        """The units of the first channel alone. There must be just one group."""
        other = self.mapped(lambda values: values[:, :1])
        other.image = 1, *self.image[1:]
        other.shape = math.prod(other.image), self.shape[1]
        return other

    @property
    def layout(self) -> tuple[Any, ...]:
        return self.kernel.shape, *self.options.values()

    def row(self, unit: int) -> tuple[Array, Array]:
        channel, place = divmod(unit, self._windows.shape[2])
        group, channel = divmod(channel, self.values.shape[1])
        return _sorted(self._windows[group, :, place], self.values[group, channel], self.shape[1])

    def apply(self, inputs: Array) -> Array:
        padded = np.zeros((len(inputs) + 1, inputs.shape[1]), self.values.dtype)
        padded[:-1] = inputs
        patches = self._under_taps(padded.take(self._padded, axis=0))
        patches = patches.reshape(*self._windows.shape[:2], -1)
        return np.asarray(self.values @ patches).reshape(len(self), -1)

    def back(self, outputs: Array) -> Array:
        pulls = outputs.astype(self.values.dtype, copy=False).reshape(*self.values.shape[:2], -1)
        padded = np.zeros((*self._padded.shape, outputs.shape[1]), self.values.dtype)
        under = self._under_taps(padded)
        patches = (self.values.transpose(0, 2, 1) @ pulls).reshape(under.shape)
        for row, column in np.ndindex(self._taps[1:]):
            under[:, row, column] += patches[:, row, column]
        inputs = np.zeros((self.shape[1] + 1, outputs.shape[1]), self.values.dtype)
        inputs[self._padded] = padded
        return inputs[:-1]

    def sparse(self, units: Array) -> Sparse:
        groups, channels, places = np.unravel_index(
            units, (*self.values.shape[:2], self._windows.shape[2])
        )
        values, columns = self.values[groups, channels], self._windows[groups, :, places]
        return Sparse.of_rows(values, columns, self.shape[1])

    def rows(self, units: Array) -> Array:
        groups, channels, places = np.unravel_index(
            units, (*self.values.shape[:2], self._windows.shape[2])
        )
        rows = np.zeros((len(units), self.shape[1] + 1), self.values.dtype)
        lines = np.arange(len(units))[:, None]
        rows[lines, self._windows[groups, :, places]] = self.values[groups, channels]
        return rows[:, :-1]


def _sizes(name: str, given: Any, least: int, *lengths: int) -> tuple[int, ...]:
    """Whole numbers, of one of the `lengths`, repeated to fill the first."""
    sizes = tuple(given) if isinstance(given, Sequence | np.ndarray) else (given,)
    are_whole = all(isinstance(size, int | np.integer) for size in sizes)
    if len(sizes) not in lengths or not are_whole or not least <= min(sizes) <= max(sizes) < 2**31:
        count = " or ".join(map(str, sorted(lengths)))
        raise InputError(f"{name} takes {count} whole numbers from {least}, not {quoted(given)}")
    return tuple(map(int, sizes)) * (lengths[0] // len(sizes))


def _ordered(order: Any, shape: tuple[int, ...]) -> tuple[str | Array, Array]:
    """An order of inputs, by its name if it has one, and the input at each place of the image."""
    inputs = np.arange(math.prod(shape))
    named = {"CHW": inputs, "HWC": inputs.reshape(-1, shape[0]).T.ravel()}
    listed = np.asarray(named.get(order, ()) if isinstance(order, str) else order).ravel()
    if listed.dtype.kind not in "iu" or not np.array_equal(np.sort(listed), inputs):
        raise InputError(f"order is 'CHW', 'HWC' or a list of all {len(inputs):,} inputs")
    listed = listed.astype(np.intp)
    names = (name for name, places in named.items() if np.array_equal(places, listed))
    return next(names, listed), listed.reshape(shape)


def _sorted(places: Array, values: Array, width: int) -> tuple[Array, Array]:
    """A row without its zeros and its padding, in the order of the inputs."""
    kept = np.flatnonzero((values != 0) & (places < width))
    kept = kept[np.argsort(places[kept])]
    return places[kept], values[kept]


def _gathered(targets: Array, terms: Array, size: int) -> Array:
    """For each target, the sum of its rows of `terms`."""
    sums = np.zeros((terms.shape[1], size), terms.dtype)
    for case, column in zip(sums, terms.T, strict=True):
        np.add.at(case, targets, column)
    return sums.T


def as_matrix(weights: Any) -> Matrix | None:
    """A private copy of an array or sparse matrix of numbers that floats hold exactly."""
    matrix: Matrix
    if isinstance(weights, Matrix):
        matrix = weights
    elif hasattr(weights, "tocsr"):
        rows = weights.tocsr(copy=True)
        rows.sum_duplicates()
        matrix = Sparse(rows.data, rows.indices, rows.indptr, rows.shape[1])
    elif isinstance(weights, np.ndarray) and weights.ndim == 2:
        matrix = Dense(np.asarray(weights))
    else:
        return None
    values = matrix.values
    if values.dtype.kind in "biuf" and values.itemsize <= 8:
        if not np.isfinite(values).all():
            raise InputError(f"{values[~np.isfinite(values)][0]} is not a finite number")
        size = max(-int(values.min(initial=0)), int(values.max(initial=0)))
        if size < 2**53 and (values.dtype.kind != "f" or (values == np.trunc(values)).all()):
            return matrix.mapped(lambda v: v.astype(np.min_scalar_type(-size - 1), order="C"))
        if values.dtype.kind == "f":
            return matrix.mapped(lambda v: v.astype(np.result_type(v, np.float32), order="C"))
    if not isinstance(matrix, Dense):
        raise InputError("sparse and shared weights must be floats, or whole numbers below 2^53")
    return None
