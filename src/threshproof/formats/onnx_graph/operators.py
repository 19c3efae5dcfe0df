"""What each supported ONNX operator does to a computed value."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from threshproof.formats.onnx_graph import elementwise as each
from threshproof.formats.onnx_graph import windows
from threshproof.formats.onnx_graph.chains import Chain
from threshproof.formats.onnx_graph.constants import MOVES
from threshproof.formats.onnx_graph.decisions import (
    Label,
    Pair,
    Probabilities,
    classified,
    on_label,
)
from threshproof.formats.onnx_graph.evaluation import runner
from threshproof.formats.onnx_graph.graph import Node
from threshproof.formats.onnx_graph.links import (
    Mixture,
    blurred,
    finite,
    linked,
    mixed,
    settled_by,
    spread,
    unsupported,
)
from threshproof.formats.onnx_graph.support import ELEMENT_TYPES, FLOATS, OPERATORS, type_of
from threshproof.formats.onnx_graph.tensors import Tensor, check_cells, concatenated
from threshproof.model.errors import InputError, located
from threshproof.model.matrices import Array, Dense

_SUMS = ("MatMul", "Gemm", "Conv")
_READERS = (*_SUMS, "Concat", "Softmax", "LogSoftmax", "ArgMax", "LinearClassifier")
"""These need their inputs to be affine in some layer."""


def apply(node: Node, arguments: list[Any], slack: float) -> Any:
    """A node's first output. Each argument is a constant or an earlier node's output.

    The constants may be off by the share `slack`.
    """
    with located(node.place):
        _check_inputs(node.operator, arguments)
        if (result := _unsettled(node, arguments)) is not None:
            return result
    if node.operator in _READERS:  # an activation that is no staircase is the node to blame
        arguments = [x.tensor if isinstance(x, Chain) else x for x in arguments]
    with located(node.place):
        result = _applied(node, arguments)
        if not slack:
            return result
        if node.operator in ("Add", "Sub"):
            constant = next(c for c in arguments if isinstance(c, np.ndarray))
            return blurred(result, node.place, 0, slack * float(abs(constant).max()))
        if node.operator not in ("Mul", "Div", *_SUMS):
            raise InputError("its constant comes from operators on which runtimes differ")
        return blurred(result, node.place, 2 * slack, 0)


def _check_inputs(operator: str, arguments: list[Any]) -> None:
    for value in (x for x in arguments if not isinstance(x, np.ndarray | None)):
        if not OPERATORS[operator].types:
            raise InputError("it is supported only on constants")
        if value.dtype not in OPERATORS[operator].types:
            raise InputError(f"the element type {value.dtype} is not supported")
        if isinstance(value, Mixture) and operator not in ("Add", "Sub", "Identity"):
            raise InputError(
                "it reads a sum of computed tensors, which is supported only where all but one "
                "cancel, as in x + (sign(x) - x)"
            )
    if operator not in (*MOVES, "ArrayFeatureExtractor"):
        alike = [x for x in arguments[operator == "Where" :] if x is not None]
        if len(types := dict.fromkeys(map(type_of, alike))) > 1:
            raise InputError(f"its inputs have different element types: {', '.join(types)}")


def _unsettled(node: Node, arguments: list[Any]) -> Any:
    """The result, if the node can pass on a chain that need not be a staircase."""
    match node.operator, arguments:
        case "Identity" | "Concat", [value]:
            return value
        case "Concat", [Chain(shape=(1,)) as a, Chain(shape=(1,)) as b] if a.base is b.base:
            if _is_probability(b) and a.ways[0] * b.ways[0] < 0:
                _check_axis(a, node.attributes["axis"])
                return None if a.pool else Pair(a, b)
        case "ArgMax", [Pair() as pair]:
            _check_axis(pair.first, node.attributes["axis"])
            return pair.label(bool(node.attributes["select_last_index"]))
        case "ArgMax", [Chain(squashed=Chain())]:
            raise InputError(
                "a Sigmoid gives large scores equal outputs, and the first of those then wins; "
                "export the graph without it"
            )
    return None


def _is_probability(x: Chain) -> bool:
    """Whether a chain ends in a Sigmoid and arithmetic, and so not in steps."""
    arithmetic = (each.add, each.take_from, each.multiply, each.divide, each.cast, each.blur)
    others = [link.function for link in x.links if link.function not in arithmetic]
    return others[-1:] == [each.sigmoid]


def _applied(node: Node, arguments: list[Any]) -> Any:
    operator, attributes = node.operator, node.attributes
    are_constant = all(isinstance(c, np.ndarray | None) for c in arguments[1:])
    match operator, arguments:
        case _, [Label(), *_] | [_, Label()]:
            return on_label(operator, arguments, attributes)
        case "Cast", [Probabilities() as x]:
            if (dtype := ELEMENT_TYPES[attributes["to"]]) not in FLOATS:
                raise InputError(f"a cast of probabilities to {dtype} is not supported")
            return x.held_in(dtype)
        case "Flatten" | "Reshape", [Probabilities(scores) as x, *rest] if are_constant:
            return replace(x, scores=scores.take(*_moved(node, scores, rest)))
        case "ArgMax", [(Tensor() as x) | Probabilities(x)]:
            _check_axis(x, attributes["axis"])
            return Label(x, range(len(x)), "int64", bool(attributes["select_last_index"]))
        case "Softmax" | "LogSoftmax", [Tensor() as x]:
            _check_axis(x, attributes["axis"])
            return Probabilities(x, x.dtype, operator).held_in(x.dtype)
        case "LinearClassifier", [Tensor() as x]:
            return classified(x, attributes)
        case "Concat", _ if all(isinstance(value, Tensor) for value in arguments):
            for value in arguments:
                _check_axis(value, attributes["axis"])
            check_cells(10, sum(map(len, arguments)))
            return Chain.of(concatenated(arguments))
        case _, [Tensor() as x, weights, *biases] if operator in _SUMS and are_constant:
            return Chain.of(_summed(node, x, finite(weights).astype(float), biases))
        case "MaxPool", [Chain() as x] if x.batch is not None:
            pool = windows.pool(x.shape, attributes)
            shape = (x.shape[0], *pool.image[4 - len(x.shape) :])
            return settled_by(x.pooled(pool, shape), node.place)
        case _, [Chain() as x, *rest] if operator in MOVES and are_constant:
            moved = x.take(*_moved(node, x, rest))
            return replace(moved, squashed=x.squashed and _applied(node, [x.squashed, *rest]))
        case "Add" | "Sub", [Chain() | Mixture(), Chain() | Mixture()]:
            return mixed(node, arguments)
    return linked(node, arguments)


def _check_axis(x: Tensor | Chain, axis: int) -> None:
    if len(x.shape) != 1 or axis not in (-1, int(x.batch is not None)):
        raise InputError(f"axis={axis} is not supported here, only the last axis of flat rows")


def _summed(node: Node, x: Tensor, weights: Array, biases: list[Array]) -> Tensor:
    attributes = node.attributes
    if node.operator == "Conv" and x.batch is not None:
        y = x.product(windows.convolution(weights, x.shape, attributes))
        y = replace(y, shape=(y.shape[0], *y.shape[4 - len(x.shape) :]))
        shifts = [spread(c.reshape(-1, *[1] * (len(y.shape) - 1)), y.shape) for c in biases]
        return y.plus(finite(shifts[0])) if shifts else y
    if node.operator != "MatMul" and x.batch is None:
        raise unsupported()
    rows = weights if attributes.get("transB") else weights.T
    if len(x.shape) != 1 or rows.shape[1:] != x.shape or not rows.size:
        raise InputError(f"a matrix of shape {rows.T.shape} does not fit {x.shape}")
    alpha, beta = finite(np.array([[attributes.get(key, 1.0)] for key in ("alpha", "beta")]))
    y = x.product(Dense(rows), foldable=node.operator == "MatMul" or alpha[0] != 1)
    y = y if alpha == 1 else y.times(alpha)
    if biases:
        return y.plus(finite(spread(biases[0], y.shape)) * beta, scaled=abs(beta[0]) != 1)
    return y


def _moved(node: Node, x: Tensor | Chain, constants: list[Any]) -> tuple[Array, int | None]:
    """Where an operator on shapes takes each entry of a row from, and the new `batch`.

    A free number of rows is 1 to Reshape, whose constant may say so, and otherwise several.
    """
    is_reshape = node.operator in ("Flatten", "Reshape")
    height, size = x.batch or (1 if is_reshape or x.batch is None else 3), math.prod(x.shape)
    entries = np.arange(height * size).reshape(x.shape if x.batch is None else (height, *x.shape))
    cause = f"axis={node.attributes['axis']}" if node.operator == "Flatten" else "it"
    if node.operator == "Reshape":
        cause = f"the shape {constants[0].tolist()}"
    if node.operator == "Gather":
        check_cells(entries.size // entries.shape[node.attributes["axis"]], constants[0].size)
    try:
        moved = runner(node)([entries, *constants])[0]
    except InputError:
        raise InputError(f"{cause} does not fit rows of the shape {x.shape}") from None
    is_apart = moved.ndim > 1 and len(moved) == height and moved.size and moved[0].max() < size
    if not is_apart or any((row != moved[0] + i * size).any() for i, row in enumerate(moved)):
        raise InputError(f"{cause} does not keep the rows apart")
    return moved[0], 1 if x.batch is None else x.batch
