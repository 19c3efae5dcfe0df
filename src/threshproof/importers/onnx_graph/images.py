"""Average pools, means and padding. Each is affine, so it becomes part of the next sum."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.support import geometry, pool_windows
from threshproof.importers.onnx_graph.tensors import Padding, Tensor, check_cells
from threshproof.model.matrices import Array, Convolution


def average_pooled(x: Tensor, attributes: dict[str, Any]) -> Tensor:
    windows, taps = pool_windows(x.shape, attributes), attributes["kernel_shape"]
    counts = windows.apply(np.ones((len(x), 1)))[:, 0]
    without_ceil = geometry(x.shape[1:], taps, attributes | {"ceil_mode": 0})
    if attributes["count_include_pad"]:
        counts = np.full(len(windows), float(math.prod(taps)))
    if geometry(x.shape[1:], taps, attributes) != without_ceil:
        raise InputError("runtimes differ on the mean of a window that ceil_mode adds")
    shape = (x.shape[0], *windows.image[4 - len(x.shape) :])
    return replace(x.product(windows).over(counts), shape=shape)


def mean(x: Tensor, axes: Array, *, keepdims: bool) -> Tensor:
    """The mean along some axes, which are numbered as in the graph."""
    gone = _row_axes(x, axes)
    if not gone or min(gone) < 0:
        raise InputError("it does not keep the rows apart")
    kept = [axis for axis in range(len(x.shape)) if axis not in gone]
    count = math.prod(x.shape[axis] for axis in gone)
    places = np.arange(len(x)).reshape(x.shape).transpose(kept + sorted(gone))
    lines = x.take(places.reshape(-1, 1, count), x.batch)
    ones = np.ones((lines.shape[0], 1, 1, count))
    sums = lines.product(Convolution(ones, lines.shape, groups=len(ones)))
    shape = [1 if axis in gone else side for axis, side in enumerate(x.shape)]
    shape = shape if keepdims else [shape[axis] for axis in kept]
    return replace(sums.over(np.array([float(count)])), shape=tuple(shape))


def padded(x: Tensor, mode: bytes, pads: Array, value: Any = None, axes: Any = None) -> Tensor:
    widths = np.zeros((len(x.shape) + 1, 2), int)
    chosen = _row_axes(x, np.arange(len(widths)) if axes is None else axes)
    if pads.shape != (2 * len(chosen),) or pads.min() < 0:
        raise InputError("it needs two pads for each axis, and none may be negative")
    widths[np.add(chosen, 1)] = pads.reshape(2, -1).T
    if widths[0].any():
        raise InputError("it does not keep the rows apart")
    widths, entries = widths[1:], np.arange(len(x)).reshape(x.shape)
    sides = zip(x.shape, widths.tolist(), strict=True)
    check_cells(10, math.prod(side + sum(both) for side, both in sides))
    if mode != b"constant":
        if (widths.max(axis=1) >= x.shape).any():
            raise InputError(f"with mode={mode.decode()}, a pad must be shorter than its axis")
        return x.take(np.pad(entries, widths, mode.decode()), x.batch)  # type: ignore[call-overload]
    fill = 0.0 if value is None else float(value.item())
    if not math.isfinite(fill):
        raise InputError(f"{fill} is not a finite number")
    places = np.pad(entries, widths, constant_values=-1)
    is_kept = places.ravel() >= 0
    y = x.take(np.maximum(places, 0), x.batch).times(is_kept * 1.0).plus(~is_kept * fill)
    y = replace(y, reads=None if y.reads is None else y.reads & is_kept[:, None])
    return replace(y, padding=Padding(x, widths[1:])) if not widths[0].any() else y


def _row_axes(x: Tensor, axes: Array) -> list[int]:
    """Axes of the graph's tensor as axes of a row. The axis that counts the rows is -1."""
    rank = len(x.shape) + 1
    found = [axis % rank - 1 for axis in axes.tolist() if -rank <= axis < rank]
    if len(set(found)) < len(axes):
        raise InputError(f"the axes {axes.tolist()} do not fit rows of the shape {x.shape}")
    return found
