"""How a runtime rewrites a graph before it runs it: constant folding and operator fusion.

The fusions are those of onnxruntime that change more than the order of a MatMul's sum.
"""

import math
from typing import Any

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.bounds import are_shifts
from threshproof.importers.onnx_graph.chains import Chain
from threshproof.importers.onnx_graph.decisions import Probabilities
from threshproof.importers.onnx_graph.elementwise import may_promote, promotion_error
from threshproof.importers.onnx_graph.graph import Graph, Node, runner
from threshproof.importers.onnx_graph.support import (
    FLOATS,
    LINEAR_QUANTISERS,
    ML,
    MOST_WEIGHTS,
    OPERATORS,
    QONNX,
    type_of,
)
from threshproof.importers.onnx_graph.tensors import Tensor
from threshproof.importers.rounding import FLOAT_TYPES
from threshproof.model.matrices import Array

MOVES = ("Identity", "Flatten", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Gather")
MEANS = ("AveragePool", "GlobalAveragePool", "ReduceMean")
_APPROXIMATE = ("Pow", "Sqrt", "Reciprocal", "Tanh", "ReduceMean")
_COPIES = (*MOVES, "Concat", "Expand", "Neg", "Abs")
_RELATIVE = (*_COPIES, "Cast", "Mul", "Div", "Sqrt", "Reciprocal", "DequantizeLinear")
_SUMS = ("MatMul", "Gemm", "Conv", "BatchNormalization")
_POOLS = ("MaxPool", "AveragePool", "GlobalAveragePool")
_NOT_FOLDED = (*_SUMS, *_POOLS, "Pad", "MultiThreshold", "Sigmoid", "Softmax", "LogSoftmax")

_SCALES = ("Mul", "Div")
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_MOST_POWER = 120
"""A product of scales within 2 to this power, up or down, is a normal float32."""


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
        operator = node.operator
        given: list[Any] = [self.values.get(name) for name in node.inputs]
        if operator in _NOT_FOLDED or OPERATORS[operator].domain == ML:
            raise InputError("it is not supported on constants alone")
        self._room -= (size := _size(node, given))
        if size > MOST_WEIGHTS or self._room < 0:
            raise InputError(f"it makes more than the limit of {MOST_WEIGHTS:,} weights")
        result = self.values[node.output] = runner(node)(given)[0]
        if OPERATORS[operator].domain == QONNX:
            _check_quantised(node, given)
        if self.counted.intersection(node.inputs) and operator != "ConstantOfShape":
            self.counted.add(node.output)
        shares = [self.slack.get(name, 0) for name in node.inputs]
        excess = fused + _excess(node, given, result, is_near=any(shares))
        if operator == "DequantizeLinear" and not are_shifts(given[1]).all():
            excess += 4 * FLOAT_TYPES["float32"].unit  # an integer kernel scales the whole sum
        if (type_of(result) in FLOATS and operator in _APPROXIMATE) or any(shares) or excess:
            self.slack[node.output] = _slack(operator, given, shares, result, excess)


def _check_quantised(node: Node, given: list[Any]) -> None:
    if (dtype := type_of(given[0])) not in FLOATS:
        raise InputError(f"the element type {dtype} is not supported")
    is_promoted = may_promote(dtype, given[1:])
    if is_promoted and promotion_error(node.operator, node.attributes, *given).any():
        raise InputError(f"versions of numpy differ on it; store its parameters as {dtype}")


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
        case operator if operator in (*MOVES, *LINEAR_QUANTISERS, "Concat", "ReduceMean"):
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
    unit, tiny, _ = FLOAT_TYPES["float16"]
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
        own = 4 * FLOAT_TYPES[type_of(result)].unit
        if type_of(result) == "float16" and operator not in _APPROXIMATE:
            own = 4 * FLOAT_TYPES["float32"].unit  # the excess has the rest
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


class Fusions:
    """A runtime first drops nodes that do nothing, so these patterns reach across any that may."""

    def __init__(self, graph: Graph) -> None:
        self._stored, self.makers = graph.constants, {node.output: node for node in graph.nodes}
        self.readers: dict[str, list[Node]] = {}
        for node in graph.nodes:
            for name in self._operands(node):
                self.readers.setdefault(name, []).append(node)
        self._counts: dict[str, int] = {}
        """For each scale beside a MatMul, how many scales may be multiplied into one with it."""
        for product in (node for node in graph.nodes if node.operator == "MatMul"):
            near = self.reached(product, _SCALES) + self.reached(product, _SCALES, onward=True)
            scales = [node.output for node in near if node.operator in _SCALES]
            self._counts |= {name: max(len(scales), self._counts.get(name, 0)) for name in scales}

    def slack(self, node: Node, arguments: list[Any]) -> float:
        """The share by which a float64 scale is off, as versions 1.26 to 1.31 make it a float32."""
        if not (count := self._counts.get(node.output)):
            return 0
        given = arguments[node.operator == "Div" :]
        scalars = [x for x in given if isinstance(x, np.ndarray) and x.size == 1]
        share = 0.0
        for scale in (x.ravel() for x in scalars if type_of(x) == "float64" and x.any()):
            if not abs(np.log2(abs(scale))) * count <= _MOST_POWER:
                raise InputError(
                    f"onnxruntime may apply the scale {scale[0]:g} beside a MatMul in float32, "
                    "where it could overflow or vanish; multiply it into the weights"
                )
            is_kept = count == 1 and node.operator == "Mul" and scale.astype(np.float32) == scale
            if not (is_kept or are_shifts(scale)):
                # It is cast, perhaps inverted, and multiplied.
                share = 4 * FLOAT_TYPES["float32"].unit
        return share

    def check_padding(self, node: Node) -> None:
        """Refuse a constant Pad before a max-pool: a runtime may merge them and ignore it."""
        if node.operator == "MaxPool" and any(
            each.operator == "Pad" and each.attributes["mode"] == b"constant"
            for each in self.reached(node, ("Pad",))
        ):
            raise InputError(
                "a Pad with a constant before a max-pool is not supported, since onnxruntime "
                "may merge the two and ignore the constant"
            )

    def check_order(self, node: Node, arguments: list[Any]) -> None:
        """Refuse a BatchNormalization of a MatMul whose outputs have been reordered.

        Up to version 1.31, onnxruntime folds channel i into column i, wherever that has gone.
        """
        if node.operator != "BatchNormalization" or not isinstance(x := arguments[0], Chain):
            return
        between = self.reached(node, ())
        sources = (self.makers.get(name) for each in between for name in self._operands(each))
        if (
            any(source and source.operator == "MatMul" for source in sources)
            and any(each.operator == "Transpose" for each in between)
            and np.size(arguments[1]) == len(x.base)
            and (x.base.index != np.arange(len(x.base))).any()
        ):
            raise InputError(
                "a MatMul, then a Transpose that reorders its outputs, then a BatchNormalization "
                "is not supported, since onnxruntime up to 1.31 computes it wrongly; "
                "reorder the columns of the weights instead"
            )

    def _operands(self, node: Node) -> list[str]:
        """The inputs that hold values, and not shapes or places."""
        return node.inputs[:1] if node.operator in (*MOVES, "BatchNormalization") else node.inputs

    def may_vanish(self, node: Node) -> bool:
        if node.operator == "Add" and any(map(self._is_quantised_bias, node.inputs)):
            return False
        if node.operator in _NEUTRAL:
            stored = [self._stored[name] for name in node.inputs if name in self._stored]
            return not stored or any(np.all(x == _NEUTRAL[node.operator]) for x in stored)
        if node.operator == "Concat":
            return len(node.inputs) == 1
        return node.operator in (*MOVES, "Cast", "Expand")

    def _is_quantised_bias(self, name: str) -> bool:
        """Whether it is a DequantizeLinear of stored codes. A runtime does not fold those."""
        maker = self.makers.get(name)
        if maker is None or maker.operator != "DequantizeLinear":
            return False
        return maker.inputs[0] in self._stored

    def reached(self, start: Node, others: tuple[str, ...], *, onward: bool = False) -> list[Node]:
        """The run of nodes before `start`, or after it, that may vanish or are among `others`."""
        found, stack = dict[str, Node](), [start]
        while stack:
            node = stack.pop()
            makers = [self.makers[name] for name in self._operands(node) if name in self.makers]
            for each in self.readers.get(node.output, []) if onward else makers:
                if each.output not in found and (each.operator in others or self.may_vanish(each)):
                    found[each.output] = each
                    stack.append(each)
        return list(found.values())
