"""A matrix as JSON data: its structure, and its numbers packed into text.

A convolution, a sparse matrix, or a dense array of more than 400 weights is saved with these keys:

kind, shape     "dense" or "sparse", with the numbers of units and inputs; "shared", with the
                numbers of sums and inputs; or "convolution", with the kernel's shape
data, bits      the numbers in base64, row by row, with so many bits each and the lowest bits first.
                At 32 or 64 bits they are IEEE floats
values          at 1, 2, 4 or 8 bits, the list that the numbers index. Floats must hold these
factor          a whole number that multiplies every weight, if it is not 1
steps           shared: how many units in a row have each sum's weights
counts, columns sparse: how many weights each unit has, and their inputs, rising within each unit
image, stride, padding, dilation, groups, order
                as for a Convolution, whose `shape` is `image` here

Beside such an array, `biases`, `strict` and `rounding` may have fewer entries than there are units,
if their number divides that of the units. Each entry then stands for a run, such as a channel.
"""

import base64
import math
from typing import Any

import numpy as np

from threshproof.core.errors import InputError, no_such, quoted
from threshproof.core.numbers import exact, float_above, to_text
from threshproof.model.matrices import MOST_UNITS, Array, Convolution, Dense, Matrix, Sparse
from threshproof.model.shared_rows import SharedRows

MOST_NUMBERS = 2**27
_CODES = (1, 2, 4, 8)
_NUMBERS = {"shape": list, "bits": int, "data": str, "kind": str}
FIELDS: dict[str, dict[str, type]] = {
    "dense": _NUMBERS,
    "shared": _NUMBERS | {"steps": int},
    "sparse": _NUMBERS | {"counts": list, "columns": list},
    "convolution": _NUMBERS
    | dict.fromkeys(("image", "stride", "padding", "dilation"), list)
    | {"groups": int, "order": object},
}
"""What each kind must have, beside the optional "values" and "factor"."""


def packed(matrix: Matrix, scale: int) -> dict[str, Any]:
    """The matrix of a layer with this scale."""
    fields: dict[str, Any] = {"kind": "dense", "shape": matrix.shape}
    if isinstance(matrix, Sparse):
        fields |= {"kind": "sparse", "counts": np.diff(matrix.starts), "columns": matrix.columns}
    if isinstance(matrix, SharedRows):
        fields = {"kind": "shared", "shape": matrix.values.shape, "steps": matrix.steps}
    if isinstance(matrix, Convolution):
        fields |= matrix.options | {"image": matrix.options["shape"]}
        fields |= {"kind": "convolution", "shape": matrix.kernel.shape}
    fields = {key: np.asarray(value).tolist() for key, value in fields.items()}
    if matrix.factor != scale:
        fields["factor"] = to_text(matrix.factor // scale)
    numbers = matrix.values.ravel()
    if len(values := np.unique(numbers)) > 256:
        bits = 32 if np.array_equal(numbers.astype(np.float32).astype(float), numbers) else 64
        data = (numbers.astype(f"<f{bits // 8}") + 0).tobytes()  # adding 0 turns -0 into 0
    else:
        fields["values"] = [to_text(exact(value)) for value in values.tolist()]
        bits = next(bits for bits in _CODES if len(values) <= 2**bits)
        codes = np.searchsorted(values, numbers).astype(np.uint8)[:, None]
        digits = np.unpackbits(codes, axis=1, count=bits, bitorder="little")
        data = np.packbits(digits, bitorder="little").tobytes()
    return fields | {"bits": bits, "data": base64.b64encode(data).decode()}


def unpacked(fields: dict[str, Any]) -> Matrix:
    """The matrix of some data that has the `FIELDS` of its kind."""
    kind, shape = fields["kind"], _whole(fields, "shape", 1, MOST_NUMBERS).tolist()
    if len(shape) != (4 if kind == "convolution" else 2) or shape[0] > MOST_UNITS:
        raise InputError(f"{quoted(shape)} is no shape for {kind} weights")
    matrix: Matrix
    if kind == "sparse":
        counts = _whole(fields, "counts", 0, shape[1])
        columns = _whole(fields, "columns", 0, shape[1] - 1)
        if len(counts) != shape[0] or counts.sum() != len(columns):
            raise InputError("counts must say for each unit how many of the columns it has")
        starts = np.cumsum([0, *counts])
        if not np.isin(np.flatnonzero(np.diff(columns) <= 0) + 1, starts).all():
            raise InputError("each unit's columns must be in rising order")
        matrix = Sparse(_numbers(fields, len(columns)), columns, starts, shape[1])
    elif kind == "shared":
        if not 1 <= fields["steps"] * shape[0] <= MOST_UNITS:
            raise InputError(f"steps must make from 1 to {MOST_UNITS:,} units")
        matrix = SharedRows(_numbers(fields, math.prod(shape)).reshape(shape), fields["steps"])
    elif kind == "dense":
        matrix = Dense(_numbers(fields, math.prod(shape)).reshape(shape))
    else:
        options = {key: fields[key] for key in ("stride", "padding", "dilation", "groups", "order")}
        if not isinstance(options["order"], str):
            options["order"] = _whole(fields, "order", 0, MOST_UNITS)
        kernel = _numbers(fields, math.prod(shape)).reshape(shape)
        matrix = Convolution(kernel, fields["image"], **options)
    if not isinstance(factor := exact(fields.get("factor", 1)), int) or factor < 1:
        raise InputError(f"factor must be a whole number above 0, not {quoted(factor)}")
    return matrix.mapped(np.asarray, factor)


def _whole(fields: dict[str, Any], key: str, low: int, high: int) -> Array:
    items = fields[key]
    if not isinstance(items, list) or not all(type(n) is int and low <= n <= high for n in items):
        raise InputError(f"{key} must list whole numbers from {low} to {high:,}")
    return np.array(items, np.intp)


def _numbers(fields: dict[str, Any], count: int) -> Array:
    bits, widths = fields["bits"], _CODES if "values" in fields else (32, 64)
    if bits not in widths:
        raise no_such("number of bits", bits, widths)
    if count > MOST_NUMBERS:
        raise InputError(f"there are more than the limit of {MOST_NUMBERS:,} weights")
    try:
        data = base64.b64decode(fields["data"], validate=True)
    except ValueError:
        raise InputError("data is not in base64") from None
    if len(data) != (size := -(-count * bits // 8)):
        raise InputError(f"data has {len(data):,} bytes, and {count:,} weights take {size:,}")
    if "values" not in fields:
        return np.frombuffer(data, f"<f{bits // 8}")
    values = list(map(exact, fields["values"]))
    if (floats := list(map(float_above, values))) != values:
        raise InputError("values must be numbers that a float holds exactly")
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    codes = (np.frombuffer(data, np.uint8)[:, None] >> shifts & 2**bits - 1).ravel()[:count]
    if count and codes.max() >= len(values):
        raise InputError(f"data names more than the {len(values)} values")
    is_small = all(isinstance(value, int) and abs(value) < 128 for value in values)
    return np.asarray(np.array(floats, np.int8 if is_small else float)[codes])
