"""Running nodes with the onnx package's evaluator, and keeping what each gives."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from threshproof.formats.onnx_graph.elementwise import quantised
from threshproof.formats.onnx_graph.graph import Graph, Node
from threshproof.formats.onnx_graph.support import ML, OPERATORS, QONNX
from threshproof.formats.onnx_graph.windows import geometry
from threshproof.model.errors import InputError, located
from threshproof.model.matrices import Array

_OPSETS = {"": 18, ML: 1}
"""What is modelled means the same in every opset, and the evaluator is wrong in some old ones."""
_NOT_USED = ("spatial", "saturate", "round_mode", "post_transform")


def batch_height(graph: Graph) -> int:
    """How many rows the graph must be given at once, or 0 for any number."""
    shapes = [graph.constants[n.inputs[1]] for n in graph.nodes if n.operator == "Reshape"]
    is_single = graph.batch is None or any(np.all(shape.ravel()[:1] > 0) for shape in shapes)
    return graph.batch or int(is_single)


def evaluated(graph: Graph, rows: Array) -> dict[str, list[Array]]:
    """The outputs of each node under its first one's name, as flat rows."""
    height = batch_height(graph) or len(rows)
    batches = np.resize(rows, (-(-len(rows) // height), height, rows.shape[1])).astype(graph.dtype)
    ends = np.cumsum([math.prod(shape) for shape in graph.inputs.values()])
    values: dict[str, list[Any]] = {}
    for (name, shape), part in zip(graph.inputs.items(), np.split(batches, ends, 2), strict=False):
        full = shape if graph.batch is None else (height, *shape)
        values[name] = [[batch.reshape(full)] for batch in part]
    for node in graph.nodes:
        with located(node.place):
            run = runner(node)
            values[node.output] = [
                run(
                    [
                        values[n][i][0] if n in values else graph.constants.get(n)
                        for n in node.inputs
                    ]
                )
                for i in range(len(batches))
            ]
    return {
        name: [
            np.reshape(output, (len(batches) * height, -1))[: len(rows)]
            for output in zip(*runs, strict=True)
        ]
        for name, runs in values.items()
    }


def runner(node: Node) -> Callable[[list[Any]], list[Array]]:
    """The function from a node's inputs to its outputs."""
    evaluators: list[ReferenceEvaluator] = []

    def outputs(given: list[Any]) -> Any:
        attributes = {k: v for k, v in node.attributes.items() if k not in _NOT_USED}
        if OPERATORS[node.operator].domain == QONNX:
            return [quantised(node.operator, attributes, *given)]
        if node.operator == "MaxPool":
            return [_max_pool(given[0], attributes)]
        if node.operator == "LogSoftmax":  # the evaluator's underflows
            leads = given[0] - given[0].max(axis=-1, keepdims=True)
            return [leads - np.log(np.exp(leads).sum(axis=-1, keepdims=True))]
        if node.operator == "Conv":
            attributes |= geometry(given[0].shape[2:], given[1].shape[2:], attributes)
            del attributes["auto_pad"]
        if node.operator in ("Scaler", "LinearClassifier"):  # the evaluator omits their cast
            given = [given[0].astype(np.float32)]
        if node.operator == "LinearClassifier":
            given = [np.atleast_2d(given[0])]
        names = [name and f"input{place}" for place, name in enumerate(node.inputs)]
        if not evaluators:
            evaluators.append(_evaluator(node.operator, names, attributes))
        return evaluators[0].run(None, dict(zip(names, given, strict=True)))

    def run(given: list[Any]) -> list[Array]:
        try:
            return list(map(np.asarray, outputs(given)))
        except Exception as error:  # it raises whatever numpy does
            cause = f"{error.__cause__ or error!r:.120}"
            raise InputError(f"the onnx package cannot run it ({cause})") from None

    return run


def _evaluator(name: str, inputs: list[str], attributes: dict[str, Any]) -> ReferenceEvaluator:
    operator = OPERATORS[name]
    if name == "ConstantOfShape" and attributes:
        attributes = {"value": onnx.numpy_helper.from_array(attributes["value"])}
    attributes = {key: value for key, value in attributes.items() if value != []}
    outputs = [f"output{place}" for place in range(operator.outputs)]
    proto = onnx.helper.make_node(name, inputs, outputs, domain=operator.domain, **attributes)
    return ReferenceEvaluator(proto, opsets=_OPSETS)


def _max_pool(x: Array, attributes: dict[str, Any]) -> Array:
    """The evaluator's own takes a second for each image."""
    taps = attributes["kernel_shape"]
    strides, gaps, pads = geometry(x.shape[2:], taps, attributes).values()
    sides = [(0, 0), (0, 0), *zip(pads, pads[len(taps) :], strict=False)]
    x = np.pad(x, sides, constant_values=-np.inf)
    cuts: Any = (
        [slice(tap * gap, side - (count - 1 - tap) * gap, stride) for tap in range(count)]
        for side, count, stride, gap in zip(x.shape[2:], taps, strides, gaps, strict=True)
    )
    return reduce(np.maximum, (x[..., *cut] for cut in product(*cuts)))
