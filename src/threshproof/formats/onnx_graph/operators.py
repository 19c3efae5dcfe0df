"""What each supported ONNX operator does to a tensor or a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.formats.onnx_graph.activations import stepped
from threshproof.formats.onnx_graph.bounds import Bound
from threshproof.formats.onnx_graph.support import (
    ELEMENT_TYPES,
    FLOATS,
    NUMBERS,
    OPERATORS,
    type_of,
    whole_range,
)
from threshproof.formats.onnx_graph.tensors import Tensor, concatenated
from threshproof.formats.rounding import grain
from threshproof.model.errors import InputError, listed, quoted
from threshproof.model.numbers import exact

_COMPARISONS = {
    "Greater": (1, True),
    "GreaterOrEqual": (1, False),
    "Less": (-1, True),
    "LessOrEqual": (-1, False),
}
_BROADCASTING = ("Add", "Sub", "Mul", "Where", *_COMPARISONS)


@dataclass(frozen=True)
class Probabilities:
    """The Softmax of `scores`. Only the place of the largest is modelled."""

    scores: Tensor
    dtype: str


@dataclass(frozen=True)
class Label:
    """The one of `classes` with the largest of `scores`. A single score competes against 0."""

    scores: Tensor
    classes: Sequence[Any]
    dtype: str
    last: bool = False

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            raise InputError("the largest of a single score is not a decision")
        if len(set(self.classes)) < len(self.classes):
            raise InputError(f"a class appears twice among {listed(self.classes)}")


def apply(operator: str, arguments: list[Any], attributes: dict[str, Any]) -> Any:
    """An operator's first output. Each argument is a constant or an earlier operator's output."""
    _check_types(operator, arguments)
    result: Any
    match operator, arguments:
        case "Identity", [value]:
            return value
        case _, [Label(), *_] | [_, Label()]:
            return _on_label(operator, arguments, attributes)
        case "Cast", [Probabilities(x, _)] if (dtype := ELEMENT_TYPES[attributes["to"]]) in FLOATS:
            return Probabilities(x.bounded(lambda bound: bound.blurred(dtype)), dtype)
        case "Cast", [Probabilities()]:
            name = ELEMENT_TYPES[attributes["to"]]
            raise InputError(f"a cast of probabilities to {name} is not supported")
        case "Flatten" | "Reshape", [Probabilities(x, dtype), *rest]:
            return Probabilities(_on_tensor(operator, [x, *rest], attributes), dtype)
        case "ArgMax", [(Tensor() as x) | Probabilities(x, _)]:
            _check_axis(x, attributes["axis"])
            return Label(x, range(len(x.factors)), "int64", bool(attributes["select_last_index"]))
        case "Softmax", [Tensor() as x]:
            _check_axis(x, attributes["axis"])
            return Probabilities(x.bounded(lambda bound: bound.blurred(x.dtype)), x.dtype)
        case "LinearClassifier", [Tensor() as x]:
            return _classified(x.cast("float32"), attributes)
    result = _on_tensor(operator, arguments, attributes)
    result.check_fits()
    ranks = [value.ndim for value in arguments if isinstance(value, np.ndarray)]
    if operator in _BROADCASTING and max(ranks) > result.rank:  # a constant adds the axis of rows
        return replace(result, batch=1)
    return result


def _check_types(operator: str, arguments: list[Any]) -> None:
    for value in arguments:
        if not isinstance(value, np.ndarray) and value.dtype not in OPERATORS[operator].types:
            raise InputError(f"the element type {value.dtype} is not supported")
    alike = (
        arguments[1:] if operator in ("Where", "Reshape", "ArrayFeatureExtractor") else arguments
    )
    if len(types := dict.fromkeys(map(type_of, alike))) > 1:
        raise InputError(f"its inputs have different element types: {', '.join(types)}")


def _check_axis(x: Tensor, axis: int) -> None:
    if len(x.shape) != 1 or axis not in (-1, x.rank - 1):
        raise InputError(f"axis={axis} is not supported here, only the last axis of flat rows")


def _unsupported() -> InputError:
    return InputError("it is not supported on these inputs")


def _on_tensor(operator: str, arguments: list[Any], attributes: dict[str, Any]) -> Tensor:
    if operator == "Concat" and all(isinstance(value, Tensor) for value in arguments):
        for value in arguments:
            _check_axis(value, attributes["axis"])
        return concatenated(arguments)
    is_swapped = isinstance(arguments[0], np.ndarray) and len(arguments) == 2
    x, *constants = arguments[::-1] if is_swapped and operator in _BROADCASTING else arguments
    if not isinstance(x, Tensor) or not all(isinstance(c, np.ndarray) for c in constants):
        raise _unsupported()
    match operator, constants:
        case "Cast", []:
            return x.cast(ELEMENT_TYPES[attributes["to"]])
        case "Flatten", []:
            axis, full = attributes["axis"], _full_shape(x)
            return _reshaped(x, [math.prod(full[:axis]), math.prod(full[axis:])], f"axis={axis}")
        case "Reshape", [shape] if shape.ndim == 1:
            kept = () if attributes["allowzero"] else _full_shape(x)
            sizes = [
                kept[i] if not n and i < len(kept) else n for i, n in enumerate(shape.tolist())
            ]
            return _reshaped(x, sizes, f"the shape {shape.tolist()}")
        case "Add", [c]:
            return x.plus(x.spread(c))
        case "Sub", [c]:
            return x.mapped(-1, 0).plus(x.spread(c)) if is_swapped else x.plus(-x.spread(c))
        case "Mul", [c]:
            return x.times(x.spread(c))
        case "Scaler", [] if len(x.shape) == 1:
            moved = x.cast("float32").plus(-x.spread(attributes["offset"]))
            return moved.times(x.spread(attributes["scale"]))
        case "MatMul", [matrix]:
            return x.matmul(matrix, foldable=True)
        case "Gemm", [matrix, *biases] if x.rank == 2:
            alpha, beta = attributes["alpha"], exact(attributes["beta"])
            y = x.matmul(matrix.T if attributes["transB"] else matrix, foldable=alpha != 1)
            y = y if alpha == 1 else y.times(y.spread(alpha))
            return y.plus(y.spread(biases[0]) * beta, abs(beta) != 1) if biases else y
        case "BatchNormalization", _ if x.batch is not None:
            scale, shift, mean, variance = (
                x.spread(c.reshape(-1, *[1] * (len(x.shape) - 1))) for c in constants
            )
            return x.normalised(scale, shift, mean, variance + exact(attributes["epsilon"]))
        case "Sign", []:
            return stepped(x, (False, True), -1, 1, x.dtype)
        case _, [c] if operator in _COMPARISONS:
            sign, strict = _COMPARISONS[operator]
            sign = -sign if is_swapped else sign
            return stepped(x.mapped(sign, -sign * x.spread(c)), (strict,), 0, 1, "bool")
        case "Where", [on, off]:
            return _selected(x, x.spread(on), x.spread(off), type_of(on))
    raise _unsupported()


def _full_shape(x: Tensor) -> tuple[int, ...]:
    """The shape of a batch, taken to be of one row where its length is free."""
    return x.shape if x.batch is None else (x.batch or 1, *x.shape)


def _reshaped(x: Tensor, sizes: list[int], cause: str) -> Tensor:
    try:
        first, *shape = np.broadcast_to(0, _full_shape(x)).reshape(sizes).shape
    except ValueError:
        first, shape = 0, []
    if first != (x.batch or 1) or not shape:
        raise InputError(f"{cause} does not keep the rows apart")
    return replace(x, batch=1 if x.batch is None else x.batch, shape=tuple(shape))


def _selected(x: Tensor, on: Any, off: Any, dtype: str) -> Tensor:
    """Where copies one of two constants, so it never rounds, and it takes their type."""
    if dtype not in (*NUMBERS, "bool"):
        raise InputError(f"the element type {dtype} is not supported")
    sizes = np.maximum(abs(on), abs(off))
    bound = Bound(dtype, sizes, sizes * 0, grain([*on, *off]), max(sizes))
    return replace(x.mapped(on - off, off), bound=bound)


def _classified(x: Tensor, attributes: dict[str, Any]) -> Label:
    texts = [text.decode() for text in attributes.get("classlabels_strings", [])]
    numbers = attributes.get("classlabels_ints", [])
    weights, biases = np.array(attributes["coefficients"]), attributes.get("intercepts", [])
    if not biases or len(weights) != len(biases) * len(x.factors):
        raise InputError("its coefficients and intercepts do not fit its input")
    if (texts and numbers) or len(texts or numbers) != max(2, len(biases)):
        raise InputError("its class labels do not fit its intercepts")
    y = x.matmul(weights.reshape(len(biases), -1).T, foldable=False)
    return Label(y.plus(y.spread(biases)), texts or numbers, "string" if texts else "int64")


def _on_label(operator: str, arguments: list[Any], attributes: dict[str, Any]) -> Label:
    match operator, arguments:
        case ("Flatten", [Label() as label]) | ("Reshape", [Label() as label, np.ndarray()]):
            return label  # one label for each row, in the same order whatever the shape
        case "Cast", [Label() as label]:
            dtype = ELEMENT_TYPES[attributes["to"]]
            classes = [_recast(value, label.dtype, dtype) for value in label.classes]
            return replace(label, classes=classes, dtype=dtype)
        case "ArrayFeatureExtractor", [np.ndarray(ndim=1) as table, Label() as label]:
            if not all(0 <= place < len(table) for place in label.classes):
                raise InputError(f"its {len(table)} classes are too few")
            return replace(label, classes=table[list(label.classes)].tolist(), dtype=type_of(table))
    raise _unsupported()


def _recast(value: Any, old: str, new: str) -> Any:
    """A class under a cast, which must not change what it is."""
    if old == new:
        return value
    if new == "string" and type(value) is int:
        return str(value)
    if "string" not in (old, new):
        low, high = whole_range(new)
        if value % 1 == 0 and low <= value <= high:
            return value if new in FLOATS else int(value)
        if new in FLOATS and abs(value) <= high and np.array(value).astype(new).item() == value:
            return value
    raise InputError(f"a cast from {old} to {new} could change the class {quoted(value)}")
