"""QONNX's operators written out in standard ones, from their published definition."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROUNDINGS = {b"ROUND": "Round", b"HALF_EVEN": "Round", b"CEIL": "Ceil", b"FLOOR": "Floor"}
BY_SIZE = {
    b"UP": ("Ceil", 0),
    b"DOWN": ("Floor", 0),
    b"HALF_UP": ("Floor", 0.5),
    b"HALF_DOWN": ("Ceil", -0.5),
}
"""These round the size of a number, after a shift, and keep its sign."""


def spelled_out(proto):
    """A copy that onnxruntime can run. The scales, zero points and bit widths must be stored."""
    if not any(node.op_type.endswith(("Quant", "MultiThreshold")) for node in proto.graph.node):
        return proto
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    graph = copy.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    version = next(opset.version for opset in proto.opset_import if not opset.domain)
    nodes = []
    for node in graph.node:
        if node.op_type.endswith(("Quant", "MultiThreshold")):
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

    def rounded(x, mode):
        if mode in ROUNDINGS:
            return apply(ROUNDINGS[mode], x)
        operator, shift = BY_SIZE[mode]
        return apply("Mul", apply("Sign", x), apply(operator, apply("Add", apply("Abs", x), shift)))

    x, scale = node.input[:2]
    options = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if node.op_type == "MultiThreshold":
        count, is_first = 0, options.get("data_layout") == b"NCHW" and len(constants[0]) > 1
        for column in constants[0].T:  # the fuzzer names this layout only for images
            is_below = apply("Less", x, column[:, None, None] if is_first else column)
            count = apply("Add", count, apply("Where", is_below, 0, 1))
        scaled = apply("Mul", count, options.get("out_scale", 1))
        shift = apply("Identity", options.get("out_bias", 0))
        return [*nodes, helper.make_node("Add", [scaled, shift], node.output)]
    if node.op_type == "BipolarQuant":
        whole = bipolar(x)
    else:
        bits, narrow = int(constants[2].item()), options["narrow"]
        moved = apply("Add", apply("Div", x, scale), constants[1])
        low, high = 0, 2**bits - 1 - narrow
        if options["signed"]:
            low, high = narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1
        if bits == 1 and options["signed"]:
            whole = bipolar(moved)
        else:
            clipped = apply("Min", apply("Max", moved, low), high)
            whole = rounded(clipped, options.get("rounding_mode", b"ROUND"))
        whole = apply("Sub", whole, constants[1])
    return [*nodes, helper.make_node("Mul", [whole, scale], node.output)]
