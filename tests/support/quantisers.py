"""QONNX's operators written out in standard ones, from their published definition."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROUNDINGS = {b"ROUND": "Round", b"HALF_EVEN": "Round", b"CEIL": "Ceil", b"FLOOR": "Floor"}


def spelled_out(proto):
    """A copy that onnxruntime can run. The scales, zero points and bit widths must be stored."""
    if not any(node.op_type.endswith("Quant") for node in proto.graph.node):
        return proto
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    graph = copy.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    version = next(opset.version for opset in proto.opset_import if not opset.domain)
    nodes = []
    for node in graph.node:
        if node.op_type.endswith("Quant"):
            nodes += _definition(node, [numpy_helper.to_array(stored[n]) for n in node.input[1:]])
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    for opset in copy.opset_import:
        opset.version = opset.version if opset.domain else max(version, 11)
    return copy


def _definition(node, constants):
    nodes, dtype = [], constants[0].dtype

    def apply(operator, *arguments, **attributes):
        names = [
            given
            if isinstance(given, str)
            else apply("Constant", value=numpy_helper.from_array(np.asarray(given, dtype)))
            for given in arguments
        ]
        name = f"{node.output[0]}/{len(nodes)}"
        nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def bipolar(x):
        return apply("Where", apply("Less", x, 0), -1, 1)

    x, scale = node.input[:2]
    if node.op_type == "BipolarQuant":
        whole = bipolar(x)
    else:
        options = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        bits, narrow = int(constants[2].item()), options["narrow"]
        moved = apply("Add", apply("Div", x, scale), node.input[2])
        low, high = 0, 2**bits - 1 - narrow
        if options["signed"]:
            low, high = narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1
        if bits == 1 and options["signed"]:
            whole = bipolar(moved)
        else:
            clipped = apply("Min", apply("Max", moved, low), high)
            whole = apply(ROUNDINGS[options.get("rounding_mode", b"ROUND")], clipped)
        whole = apply("Sub", whole, node.input[2])
    return [*nodes, helper.make_node("Mul", [whole, scale], node.output)]
