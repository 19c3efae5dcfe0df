"""The operators, opsets, attributes, windows and element types that are modelled.

All else is refused.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from threshproof.core.errors import InputError, listed, quoted
from threshproof.model.matrices import Array, Convolution

MOST_WEIGHTS = 20_000_000

FLOATS = ("float32", "float64", "float16")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = (*FLOATS, *INTEGERS)
BYTES = ("int8", "uint8")
LINEAR_QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
ALL = (*NUMBERS, "bool", "string")

ELEMENT_TYPES = {
    1: "float32",
    11: "float64",
    10: "float16",
    9: "bool",
    8: "string",
    3: "int8",
    5: "int16",
    6: "int32",
    7: "int64",
    2: "uint8",
    4: "uint16",
    12: "uint32",
    13: "uint64",
}
"""By ONNX's numbers for them."""

ML = "ai.onnx.ml"
QONNX = "qonnx.custom_op.general"
DOMAINS = {"ai.onnx": "", "finn.custom_op.general": QONNX, "onnx.brevitas": QONNX}
"""Other names for a domain."""
OPSETS = {"": range(7, 30), ML: range(1, 6)}
"""Before opset 7 broadcasting had other rules, and a newer opset may change any operator."""
_ML_TYPES = ("float32", "float64", "int32", "int64")
_TRANSFORMS = (b"NONE", b"LOGISTIC", b"SOFTMAX", b"SOFTMAX_ZERO", b"PROBIT")
ROUNDINGS: dict[bytes, Any] = {b"ROUND": np.rint, b"HALF_EVEN": np.rint, b"CEIL": np.ceil}
ROUNDINGS |= {b"FLOOR": np.floor, b"DOWN": np.trunc, b"ROUND_TO_ZERO": np.trunc}
ROUNDINGS |= {
    b"UP": lambda x: np.copysign(np.ceil(abs(x)), x),
    b"HALF_UP": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    b"HALF_DOWN": lambda x: np.copysign(np.ceil(abs(x) - 0.5), x),
}
_VALUES = ("value", "value_float", "value_floats", "value_int", "value_ints")


class Attribute(NamedTuple):
    """The value of an attribute that is left out, and those that it may have: None for any."""

    default: Any = None
    values: Sequence[Any] | None = None


class Operator(NamedTuple):
    """The element types of an operator's computed inputs, if it takes any, and its attributes."""

    types: Sequence[str]
    attributes: Mapping[str, Attribute] = {}
    domain: str = ""
    outputs: int = 1
    moved: Sequence[str] = ()
    """The attributes of older opsets that are now its inputs after the first."""


_ANY, _OFF, _FLAG = Attribute(), Attribute(0, (0,)), Attribute(0, (0, 1))

_WINDOW = {
    "auto_pad": Attribute(b"NOTSET", (b"NOTSET", b"VALID", b"SAME_UPPER", b"SAME_LOWER")),
    **dict.fromkeys(("dilations", "kernel_shape", "pads", "strides"), _ANY),
}
_QUANT = {
    **dict.fromkeys(("signed", "narrow"), Attribute(None, (0, 1))),
    "rounding_mode": Attribute(b"ROUND", tuple(ROUNDINGS)),
}
_LINEAR = {"axis": Attribute(1), "block_size": _OFF, "output_dtype": _OFF}

OPERATORS = {
    "Constant": Operator((), dict.fromkeys(_VALUES, _ANY)),
    "ConstantOfShape": Operator((), {"value": _ANY}),
    **dict.fromkeys(("Abs", "Equal", "Expand", "Pow", "Reciprocal", "Sqrt"), Operator(())),
    "ReduceMean": Operator(
        FLOATS, {"keepdims": Attribute(1, (0, 1)), "noop_with_empty_axes": _OFF}, moved=["axes"]
    ),
    "Shape": Operator(ALL, {"start": Attribute(0), "end": _ANY}),
    "Identity": Operator(ALL),
    # `saturate` and `round_mode` act only on types of 8 bits and fewer, which `to` cannot name.
    "Cast": Operator(
        ALL, {"to": Attribute(None, tuple(ELEMENT_TYPES)), "saturate": _ANY, "round_mode": _ANY}
    ),
    "Flatten": Operator(ALL, {"axis": Attribute(1)}),
    "Reshape": Operator(ALL, {"allowzero": _FLAG}),
    "Transpose": Operator(ALL, {"perm": _ANY}),
    **dict.fromkeys(("Squeeze", "Unsqueeze"), Operator(ALL, moved=["axes"])),
    "Slice": Operator(ALL, moved=["starts", "ends", "axes"]),
    "Gather": Operator(ALL, {"axis": Attribute(0)}),
    "Concat": Operator((*NUMBERS, "bool"), {"axis": _ANY}),
    **dict.fromkeys(("Add", "Sub", "Mul", "MatMul", "Sign", "Neg"), Operator(NUMBERS)),
    **dict.fromkeys(("Div", "Min", "Max", "Relu", "PRelu", "Sigmoid", "Tanh"), Operator(FLOATS)),
    **dict.fromkeys(("Round", "Floor", "Ceil"), Operator(FLOATS)),
    "LeakyRelu": Operator(FLOATS, {"alpha": Attribute(float(np.float32(0.01)))}),
    "Clip": Operator((*FLOATS, *BYTES), moved=["min", "max"]),
    "QuantizeLinear": Operator(("float32",), _LINEAR | {"saturate": _ANY, "precision": _OFF}),
    "DequantizeLinear": Operator(BYTES, _LINEAR),
    "BipolarQuant": Operator(FLOATS, {}, QONNX),
    **dict.fromkeys(("Quant", "IntQuant"), Operator(FLOATS, _QUANT, QONNX)),
    "MultiThreshold": Operator(
        ("float32", "float64"),
        {
            "out_dtype": _ANY,  # a note for FINN's compiler, which changes no value
            "out_scale": Attribute(1.0),
            "out_bias": Attribute(0.0),
            "data_layout": Attribute(b"NCHW", (b"NCHW", b"NHWC", b"NC")),
        },
        QONNX,
    ),
    "Conv": Operator(FLOATS, _WINDOW | {"group": Attribute(1)}),
    "AveragePool": Operator(
        FLOATS,
        _WINDOW
        | {"ceil_mode": _FLAG, "count_include_pad": _FLAG}
        | {"dilations": Attribute(None, ([1], [1, 1]))},
    ),
    "GlobalAveragePool": Operator(FLOATS),
    "Pad": Operator(
        FLOATS,
        {"mode": Attribute(b"constant", (b"constant", b"edge", b"reflect"))},
        moved=["pads", "value"],
    ),
    "MaxPool": Operator(FLOATS, _WINDOW | {"ceil_mode": _FLAG, "storage_order": _OFF}),
    **dict.fromkeys(("Greater", "GreaterOrEqual", "Less", "LessOrEqual"), Operator(NUMBERS)),
    **dict.fromkeys(("Where", "Not"), Operator(("bool",))),
    "Gemm": Operator(
        FLOATS, {"alpha": Attribute(1.0), "beta": Attribute(1.0), "transA": _OFF, "transB": _FLAG}
    ),
    "BatchNormalization": Operator(
        FLOATS,
        {
            "epsilon": Attribute(float(np.float32(1e-5))),
            "momentum": _ANY,  # used only in training
            "spatial": Attribute(None, (1,)),
            "training_mode": _OFF,
        },
    ),
    # The default axis was 1 before opset 13. For the flat rows that are modelled, that is the last.
    **dict.fromkeys(("Softmax", "LogSoftmax"), Operator(FLOATS, {"axis": Attribute(-1)})),
    "ArgMax": Operator(
        NUMBERS,
        {"axis": Attribute(0), "keepdims": Attribute(1, (0, 1)), "select_last_index": _FLAG},
    ),
    "Scaler": Operator(_ML_TYPES, {"offset": Attribute([0.0]), "scale": Attribute([1.0])}, ML),
    "ArrayFeatureExtractor": Operator(("int64",), {}, ML),
    # The label comes from the raw scores. `post_transform` shapes only the second output.
    "LinearClassifier": Operator(
        _ML_TYPES,
        {
            "classlabels_ints": _ANY,
            "classlabels_strings": _ANY,
            "coefficients": _ANY,
            "intercepts": _ANY,
            "multi_class": _FLAG,
            "post_transform": Attribute(b"NONE", _TRANSFORMS),
        },
        ML,
        outputs=2,
    ),
}


def settings(operator: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """An operator's attributes with the defaults filled in, if all are modelled."""
    attributes = OPERATORS[operator].attributes
    for name, value in given.items():
        if name not in attributes:
            raise InputError(f"the attribute {quoted(name)} is not supported")
        if name == "to":
            element_type(value)
        if (values := attributes[name].values) is not None and value not in values:
            raise InputError(f"{name}={quoted(value)} is not supported, only {listed(values)}")
    defaults = {name: a.default for name, a in attributes.items() if a.default is not None}
    return defaults | dict(given)


def element_type(number: int) -> str:
    """The name of the element type that has this number in a file."""
    if number not in ELEMENT_TYPES:
        from onnx import TensorProto

        name = TensorProto.DataType.Name(number).lower()
        raise InputError(f"the element type {name} is not supported")
    return ELEMENT_TYPES[number]


def type_of(value: Any) -> str:
    """The element type of a constant, or of anything computed."""
    return "string" if value.dtype == np.dtype(object) else str(value.dtype)


def check_fits(low: float, high: float, dtype: str) -> None:
    """Refuse integers that would wrap around in `dtype`, or pass the import's limit of 2^48."""
    least, most = (-(2**15), 2**15) if dtype == "float16" else whole_range(dtype)
    if low < least or high > most:
        raise InputError(f"its values, from {low + 0:.15g} to {high:.15g}, do not all fit {dtype}")
    if max(-low, high) > 2**48:
        raise InputError("integers are supported only up to 2^48")


def whole_range(dtype: str) -> tuple[int, int]:
    """The span in which a type holds every whole number."""
    if dtype in FLOATS:
        most = 2 ** (int(np.finfo(dtype).nmant) + 1)
        return -most, most
    return (0, 1) if dtype == "bool" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def geometry(sides: tuple[int, ...], taps: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """The strides, dilations and pads that the attributes come to."""
    count, mode = len(sides), attributes["auto_pad"]
    if count not in (1, 2):
        raise InputError("only images with one or two axes after the channels are supported")
    strides, gaps = (attributes.get(key, [1] * count) for key in ("strides", "dilations"))
    pads = list(attributes.get("pads", [0] * 2 * count))
    lengths = {len(taps), len(strides), len(gaps), len(pads) / 2}
    if lengths != {count} or min(*taps, *strides) < 1 or (mode != b"NOTSET" and any(pads)):
        raise InputError("its kernel, strides, dilations and pads do not fit its input")
    if list(taps) != attributes.get("kernel_shape", list(taps)):
        raise InputError("its kernel_shape is not that of its weights")
    for axis, (side, stride) in enumerate(zip(sides, strides, strict=True)):
        reach = (taps[axis] - 1) * gaps[axis] + 1
        if mode.startswith(b"SAME"):
            total = (side - 1) // stride * stride + reach - side
            if total < -1 or gaps[axis] > 1:
                raise InputError("runtimes differ on auto_pad with these strides and dilations")
            pads[axis] = (max(total, 0) + (mode == b"SAME_LOWER")) // 2
            pads[axis + count] = max(total, 0) - pads[axis]
        if attributes.get("ceil_mode"):
            padded = side + sum(pads[axis::count])
            more = (reach - padded) % stride
            if mode != b"NOTSET" or padded + more - reach >= pads[axis] + side:
                raise InputError("runtimes differ on ceil_mode with this padding")
            pads[axis + count] += more
    return {"strides": strides, "dilations": gaps, "pads": pads}


def convolution(kernel: Array, shape: tuple[int, ...], attributes: dict[str, Any]) -> Convolution:
    """The convolution with a node's attributes. One axis is read as an image of height 1."""
    strides, gaps, pads = geometry(shape[1:], kernel.shape[2:], attributes).values()
    if len(shape) == 2:
        kernel, shape = kernel[:, :, None], (shape[0], 1, shape[1])
        strides, gaps, pads = [1, *strides], [1, *gaps], [0, pads[0], 0, pads[1]]
    groups = attributes.get("group", shape[0])
    return Convolution(kernel, shape, stride=strides, padding=pads, dilation=gaps, groups=groups)


def pool_windows(shape: tuple[int, ...], attributes: dict[str, Any]) -> Convolution:
    """Ones over each window of each channel."""
    ones = np.broadcast_to(1.0, (shape[0], 1, *attributes["kernel_shape"]))
    windows = convolution(ones, shape, attributes)
    if not windows.apply(np.ones((windows.shape[1], 1))).all():
        raise InputError("one of its windows holds only padding")
    return windows
