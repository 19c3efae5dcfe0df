"""Monotone functions of one entry. Each gives a value, and how far a runtime's can be from it.

The first argument is in float64, and the second names the type that the runtime computes in.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.bounds import adds_exactly, are_shifts
from threshproof.importers.onnx_graph.support import BYTES, FLOATS, ROUNDINGS, whole_range
from threshproof.importers.rounding import FLOAT_TYPES
from threshproof.model.matrices import Array

Result = tuple[Array, Any]


def _slop(size: Array, dtype: str, roundings: int) -> Array:
    unit, tiny, _ = FLOAT_TYPES[dtype]
    return size * (roundings * unit) + tiny


def _arithmetic(value: Array, is_exact: Any, dtype: str) -> Result:
    """An inexact result may be rounded, fused with the next, or got through a reciprocal."""
    if dtype not in FLOATS:
        return value, 0
    is_exact = is_exact & (value.astype(dtype) == value)
    return value, np.where(is_exact, 0, _slop(abs(value), dtype, 4))


def _is_short(values: Array) -> Array:
    return np.asarray(values.astype(np.float32) == values)


def _sum(x: Array, dtype: str, shift: Array) -> Result:
    return _arithmetic(x + shift, adds_exactly(x, shift), dtype)


def add(x: Array, dtype: str, shift: Array) -> Result:
    """A sum has one right result, unless it is in float16, which runtimes compute in float32."""
    if dtype in ("float32", "float64"):
        return (x + shift).astype(dtype).astype(float), 0
    return _sum(x, dtype, shift)


def take_from(x: Array, dtype: str, value: Array) -> Result:
    return add(-x, dtype, value)


def multiply(x: Array, dtype: str, factor: Array) -> Result:
    value = x * factor
    is_exact = are_shifts(x) | are_shifts(factor) | (_is_short(x) & _is_short(factor))
    is_normal = (abs(value) >= FLOAT_TYPES["float64"].tiny) | (x == 0) | (factor == 0)
    return _arithmetic(value, is_exact & is_normal, dtype)


def divide(x: Array, dtype: str, divisor: Array) -> Result:
    value = x / divisor
    is_normal = abs(value) >= FLOAT_TYPES["float64"].tiny
    return _arithmetic(value, (x == 0) | (are_shifts(divisor) & is_normal), dtype)


def cast(x: Array, dtype: str) -> Result:
    if dtype in FLOATS:
        slop = _arithmetic(x, True, dtype)[1]  # a runtime rounds to the nearest, or drops the cast
        return x, np.minimum(slop, abs(x - x.astype(dtype))) if dtype == "float32" else slop
    return np.ceil(x) if dtype == "bool" else np.trunc(x), 0


def normalise(x: Array, dtype: str, *constants: Array) -> Result:
    scale, shift, mean, variance = constants
    roots = np.sqrt(variance)
    factor = scale / roots
    moved, first = _sum(x, dtype, -mean)
    scaled, second = multiply(moved, dtype, factor)
    value, third = _sum(scaled, dtype, shift)
    # A runtime may also work out one factor and one constant, and apply those.
    (near, fourth), (far, fifth) = multiply(x, dtype, factor), multiply(mean, dtype, factor)
    slips = first + second + third + fourth + fifth + _sum(shift, dtype, -far)[1]
    is_exact = (scale == 0) | (are_shifts(roots) & are_shifts(variance) & (slips == 0))
    underflow = (abs(x) + abs(mean) + 1 / roots) * FLOAT_TYPES[dtype].tiny
    slop = _slop(abs(near) + abs(far) + abs(shift), dtype, 12) + underflow
    return value, np.where(is_exact, 0, slop)


def blur(x: Array, dtype: str, share: Array, amount: Array) -> Result:
    return x, abs(x) * share + amount


def clip(x: Array, dtype: str, low: Array, high: Array) -> Result:
    return np.minimum(np.maximum(x, low), high), 0


def leak(x: Array, dtype: str, slope: Array) -> Result:
    value, slop = multiply(np.minimum(x, 0), dtype, slope)
    return value + np.maximum(x, 0), slop


def compare(x: Array, dtype: str, limit: Array, way: Array, strict: Array) -> Result:
    return np.where(strict, x * way > limit * way, x * way >= limit * way).astype(float), 0


def select(x: Array, dtype: str, on: Array, off: Array) -> Result:
    return np.where(x > 0.5, on, off), 0


def sigmoid(x: Array, dtype: str) -> Result:
    """Runtimes use approximations, which are taken to be good to 16 roundings of 1."""
    return 1 / (1 + np.exp(-x)), 16 * FLOAT_TYPES[dtype].unit


def tanh(x: Array, dtype: str) -> Result:
    return (value := np.tanh(x)), np.where(x, _slop(abs(value), dtype, 32), 0)


def to_byte(x: Array, dtype: str, zero: Array) -> Result:
    """What QuantizeLinear does after it has divided by its scale."""
    return (np.rint(x) + zero).clip(*whole_range(dtype)), 0


def linear_grid(scale: Array, zero: Array | None = None) -> tuple[Array, Array]:
    """The scale and zero point of QuantizeLinear or DequantizeLinear, if they are modelled."""
    zero = np.zeros(scale.shape, np.uint8) if zero is None else zero
    if scale.dtype != np.float32 or not ((scale >= 2.0**-60) & (scale <= 2.0**20)).all():
        raise InputError("its scale must be a float32 from 2^-60 to 2^20")
    if scale.ndim > 1 or zero.size != scale.size or str(zero.dtype) not in (*BYTES, "int32"):
        raise InputError("it needs a zero point of int8 or uint8 for each scale")
    return scale, zero


def linearly_quantised(operator: str, axis: int, x: Array, *constants: Array) -> Array:
    """QuantizeLinear or DequantizeLinear. The evaluator's own wraps around on large values."""
    scale, zero = linear_grid(*constants)
    shape = [-1, *[1] * (x.ndim - 1 - axis % x.ndim)] if scale.size > 1 else []
    scale, zero = scale.reshape(shape), zero.reshape(shape)
    if operator == "QuantizeLinear":
        return to_byte(x / scale, str(zero.dtype), zero)[0].astype(zero.dtype)
    return np.asarray((x.astype(np.int64) - zero).astype(np.float32) * scale)


def count_reached(x: Array, dtype: str, *thresholds: Array) -> Result:
    return sum((x >= threshold for threshold in thresholds), np.zeros(x.shape)), 0


def threshold_columns(thresholds: Array, rank: int, layout: bytes) -> list[Array]:
    """MultiThreshold's first threshold of each channel, its second, and so on.

    Each is shaped to broadcast over an input that has `rank` axes.
    """
    if thresholds.ndim != 2 or not thresholds.size:
        raise InputError("its thresholds must be a matrix with a row for each channel")
    if len(thresholds) > 1 and rank != 2 and (rank != 4 or layout == b"NC"):
        raise InputError("versions of QONNX differ on which axis of this input has the channels")
    sides = [1, 1] if rank == 4 and layout == b"NCHW" else []
    return [column.reshape(-1, *sides) for column in thresholds.T]


def quantised(operator: str, attributes: dict[str, Any], x: Array, *constants: Array) -> Array:
    """QONNX's operators as they are published, in the type of `x`."""
    one = x.dtype.type(1)
    if operator == "MultiThreshold":
        columns = threshold_columns(constants[0], x.ndim, attributes["data_layout"])
        count = count_reached(x.astype(float), "float64", *columns)[0]
        return np.asarray(count * attributes["out_scale"] + attributes["out_bias"], x.dtype)
    constants = tuple(constant.astype(x.dtype) for constant in constants)
    if operator == "BipolarQuant":
        (scale,) = constants
        return np.asarray(np.where(x >= 0, one, -one) * scale)
    scale, zero, bits = constants
    signed, narrow = attributes["signed"], attributes["narrow"]
    count = 2 ** (bits - signed)
    low, high = (narrow - count, count - 1) if signed else (0, count - 1 - narrow)
    moved = x / scale + zero
    whole = ROUNDINGS[attributes["rounding_mode"]](np.clip(moved, low, high))
    whole = np.where((bits == 1) & bool(signed), np.where(moved >= 0, one, -one), whole)
    return np.asarray((whole - zero) * scale, x.dtype)


def may_promote(dtype: str, constants: Sequence[Any]) -> bool:
    """Whether Quant's scale or zero point has another type, so that numpy may use float64."""
    return any(constant.dtype != dtype for constant in constants[:2])


def promotion_error(operator: str, attributes: dict[str, Any], x: Array, *rest: Array) -> Array:
    """How far `quantised` moves if it is computed in float64."""
    wide = quantised(operator, attributes, x.astype(float), *rest).astype(x.dtype)
    return np.asarray(abs(wide.astype(float) - quantised(operator, attributes, x, *rest)))
