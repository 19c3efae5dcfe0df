"""The parts of a graph that do not depend on its input, worked out as a runtime would."""

import math
from typing import Any

import numpy as np

from threshproof.formats.onnx_graph.bounds import limits
from threshproof.formats.onnx_graph.chains import Chain
from threshproof.formats.onnx_graph.decisions import Probabilities
from threshproof.formats.onnx_graph.evaluation import runner
from threshproof.formats.onnx_graph.graph import Node
from threshproof.formats.onnx_graph.support import FLOATS, ML, MOST_WEIGHTS, OPERATORS, type_of
from threshproof.formats.onnx_graph.tensors import Tensor
from threshproof.model.errors import InputError
from threshproof.model.matrices import Array

MOVES = ("Identity", "Flatten", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Gather")
_APPROXIMATE = ("Pow", "Sqrt", "Reciprocal", "Tanh", "ReduceMean")
_COPIES = (*MOVES, "Concat", "Expand", "Neg", "Abs")
_RELATIVE = (*_COPIES, "Cast", "Mul", "Div", "Sqrt", "Reciprocal")
_SUMS = ("MatMul", "Gemm", "Conv", "BatchNormalization")
_NOT_FOLDED = (*_SUMS, "MaxPool", "Sigmoid", "Softmax", "LogSoftmax")


class Constants:
    """Most operators have one right result. `slack` has the share by which the others may be off.

    A free number of rows is taken to be 1, and what is `counted` from it may only shape a tensor.
    """

    def __init__(self, values: dict[str, Array]) -> None:
        self.values = dict(values)
        self.slack: dict[str, float] = {}
        self.counted: set[str] = set()
        self._room = 8 * MOST_WEIGHTS

    def measure(self, node: Node, value: Any) -> None:
        """The node takes the Shape of a computed tensor."""
        x = value.scores if isinstance(value, Probabilities) else value
        if not isinstance(x, Chain | Tensor):
            raise InputError("it is not supported on this input")
        full = np.array(x.shape if x.batch is None else (x.batch or 1, *x.shape), np.int64)
        self.values[node.output] = full[node.attributes["start"] : node.attributes.get("end")]
        self.counted |= {node.output} if x.batch == 0 else set()

    def fold(self, node: Node, fused: float) -> None:
        """`fused` is the share by which the result is off if it becomes part of another node."""
        operator, given = node.operator, [self.values.get(name) for name in node.inputs]
        if operator in _NOT_FOLDED or OPERATORS[operator].domain == ML:
            raise InputError("it is not supported on constants alone")
        self._room -= (size := _size(node, given))
        if size > MOST_WEIGHTS or self._room < 0:
            raise InputError(f"it makes more than the limit of {MOST_WEIGHTS:,} weights")
        result = self.values[node.output] = runner(node)(given)[0]
        if self.counted.intersection(node.inputs) and operator != "ConstantOfShape":
            self.counted.add(node.output)
        shares = [self.slack.get(name, 0) for name in node.inputs]
        excess = fused + _excess(node, given, result, is_near=any(shares))
        if (type_of(result) in FLOATS and operator in _APPROXIMATE) or any(shares) or excess:
            self.slack[node.output] = _slack(operator, given, shares, result, excess)


def _size(node: Node, given: list[Any]) -> int:
    """A bound on the size of the result."""
    arrays = [array for array in given if array is not None]
    match node.operator:
        case "ConstantOfShape":
            return abs(math.prod(given[0].tolist()))
        case "Expand":
            return math.prod(np.broadcast_shapes(given[0].shape, given[1].tolist()))
        case "Gather":
            return int(
                given[0].size // (given[0].shape[node.attributes["axis"]] or 1) * given[1].size
            )
        case operator if operator in (*MOVES, "Concat", "ReduceMean"):
            return sum(array.size for array in arrays)
    return math.prod(np.broadcast_shapes(*(array.shape for array in arrays)))


def _excess(node: Node, given: list[Any], result: Array, *, is_near: bool) -> float:
    """The share by which a float16 result is off if a runtime keeps it in float32, as they do.

    If the arguments are only near the runtime's, it may also round them to another float16.
    """
    if type_of(result) != "float16" or node.operator in (*_COPIES, "ConstantOfShape"):
        return 0
    if node.operator == "Cast":
        full = given[0].astype(float)
    else:
        wide = [x.astype(float) if x is not None and type_of(x) == "float16" else x for x in given]
        full = runner(node)(wide)[0]
    unit, tiny, _ = limits("float16")
    sizes, lost = abs(result.astype(float)), np.where(full == result, 0, abs(full - result))
    if is_near:
        lost = np.where(full, 2 * unit * np.maximum(sizes, tiny), 0)
    return float(np.where(lost, lost / sizes, 0).max(initial=0))


def _slack(
    operator: str, given: list[Any], shares: list[float], result: Array, excess: float
) -> float:
    if operator == "Sign":
        return 0
    share = math.inf
    if type_of(result) in FLOATS:
        own = 4 * limits(type_of(result))[0]
        if type_of(result) == "float16" and operator not in _APPROXIMATE:
            own = 4 * limits("float32")[0]  # the excess has the rest
        if operator == "ReduceMean" and (given[0] >= 0).all():
            share = shares[0] + own * (given[0].size / result.size / 2 + 1)
        elif operator in ("Add", "Sub"):
            sizes = (abs(x.astype(np.result_type(x, np.float32))) for x in given)
            error = sum(share * size for share, size in zip(shares, sizes, strict=True))
            share = float(np.where(error, error / abs(result), 0).max()) + own
        elif operator in _RELATIVE or (operator in ("Pow", "Tanh") and not any(shares)):
            share = sum(shares) + own * (8 if operator == "Tanh" else 1)
    if not (share := share + excess) < 2**-8:
        raise InputError("runtimes may differ too much on the constant that it gives")
    return share * (1 + 2**-6)
