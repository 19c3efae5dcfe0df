"""The nodes that onnxruntime merges with a MatMul, where that changes more than a sum's order."""

from typing import Any

import numpy as np

from threshproof.formats.onnx_graph.bounds import are_shifts, limits
from threshproof.formats.onnx_graph.chains import Chain
from threshproof.formats.onnx_graph.constants import MOVES
from threshproof.formats.onnx_graph.graph import Graph, Node
from threshproof.formats.onnx_graph.support import type_of
from threshproof.model.errors import InputError

_SCALES = ("Mul", "Div")
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_MOST_POWER = 120
"""A product of scales within 2 to this power, up or down, is a normal float32."""


class Fusions:
    """A runtime first drops nodes that do nothing, so these patterns reach across any that may."""

    def __init__(self, graph: Graph) -> None:
        self._stored, self._makers = graph.constants, {node.output: node for node in graph.nodes}
        self._readers: dict[str, list[Node]] = {}
        for node in graph.nodes:
            for name in self._operands(node):
                self._readers.setdefault(name, []).append(node)
        self._counts: dict[str, int] = {}
        """For each scale beside a MatMul, how many scales may be multiplied into one with it."""
        for product in (node for node in graph.nodes if node.operator == "MatMul"):
            near = self._reached(product, _SCALES) + self._reached(product, _SCALES, onward=True)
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
                share = 4 * limits("float32")[0]  # it is cast, perhaps inverted, and multiplied
        return share

    def check_order(self, node: Node, arguments: list[Any]) -> None:
        """Up to version 1.31, channel i is folded into column i, wherever that column has gone."""
        if node.operator != "BatchNormalization" or not isinstance(x := arguments[0], Chain):
            return
        between = self._reached(node, ())
        sources = (self._makers.get(name) for each in between for name in self._operands(each))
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

    def _may_vanish(self, node: Node) -> bool:
        if node.operator in _NEUTRAL:
            stored = [self._stored[name] for name in node.inputs if name in self._stored]
            return not stored or any(np.all(x == _NEUTRAL[node.operator]) for x in stored)
        if node.operator == "Concat":
            return len(node.inputs) == 1
        return node.operator in (*MOVES, "Cast", "Expand")

    def _reached(self, start: Node, others: tuple[str, ...], *, onward: bool = False) -> list[Node]:
        """The run of nodes before `start`, or after it, that may vanish or are among `others`."""
        found, stack = dict[str, Node](), [start]
        while stack:
            node = stack.pop()
            makers = [self._makers[name] for name in self._operands(node) if name in self._makers]
            for each in self._readers.get(node.output, []) if onward else makers:
                if each.output not in found and (each.operator in others or self._may_vanish(each)):
                    found[each.output] = each
                    stack.append(each)
        return list(found.values())
