"""Running a graph with the onnx package's evaluator, and keeping what each node gives."""

from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from threshproof.formats.onnx_graph.graph import Graph, Node
from threshproof.formats.onnx_graph.support import ML, OPERATORS
from threshproof.model.errors import InputError

_OPSETS = {"": 15, ML: 1}
"""What is modelled means the same in every opset, and the evaluator is wrong in some old ones."""
_NOT_USED = ("spatial", "saturate", "round_mode", "post_transform")


def batch_height(graph: Graph) -> int:
    """How many rows the graph must be given at once, or 0 for any number."""
    shapes = [graph.constants[n.inputs[1]] for n in graph.nodes if n.operator == "Reshape"]
    is_single = graph.batch is None or any(np.all(shape.ravel()[:1] > 0) for shape in shapes)
    return graph.batch or int(is_single)


def evaluated(graph: Graph, rows: Any) -> dict[str, list[Any]]:
    """The input, and the outputs of each node under its first one's name, as flat rows."""
    height = batch_height(graph) or len(rows)
    shape = graph.shape if graph.batch is None else (height, *graph.shape)
    batches = np.resize(rows, (-(-len(rows) // height), *shape)).astype(graph.dtype)
    values: dict[str, list[Any]] = {graph.input: [[batch] for batch in batches]}
    for node in graph.nodes:
        try:
            evaluator = _evaluator(node)
            values[node.output] = [
                evaluator.run(None, _feeds(graph, node, values, run)) for run in range(len(batches))
            ]
        except Exception as error:  # it raises whatever numpy does
            cause = f"{error.__cause__ or error!r:.120}"
            raise InputError(f"{node.place}: the onnx package cannot run it ({cause})") from None
    return {
        name: [
            np.reshape(output, (len(batches) * height, -1))[: len(rows)]
            for output in zip(*runs, strict=True)
        ]
        for name, runs in values.items()
    }


def _evaluator(node: Node) -> ReferenceEvaluator:
    operator = OPERATORS[node.operator]
    attributes = {k: v for k, v in node.attributes.items() if k not in _NOT_USED and v != []}
    proto = onnx.helper.make_node(
        node.operator,
        [f"input{place}" for place in range(len(node.inputs))],
        [f"output{place}" for place in range(operator.outputs)],
        domain=operator.domain,
        **attributes,
    )
    return ReferenceEvaluator(proto, opsets=_OPSETS)


def _feeds(graph: Graph, node: Node, values: dict[str, Any], run: int) -> dict[str, Any]:
    given = [
        np.asarray(values[name][run][0]) if name in values else graph.constants[name]
        for name in node.inputs
    ]
    if node.operator in ("Scaler", "LinearClassifier"):  # the evaluator omits their cast
        given = [given[0].astype(np.float32)]
    if node.operator == "LinearClassifier":
        given = [np.atleast_2d(given[0])]
    return {f"input{place}": value for place, value in enumerate(given)}
