"""The part of an ONNX file that leads to its first output, read and checked for form."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError

from threshproof.formats.onnx_graph.support import (
    OPERATORS,
    OPSETS,
    element_type,
    settings,
)
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Floats

MOST_WEIGHTS = 20_000_000


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]
    place: str
    """How a message names the node."""


class Graph(NamedTuple):
    """Nodes in the order of evaluation, and the input's type, `batch` and `shape` as in Tensor."""

    input: str
    dtype: Floats
    batch: int | None
    shape: tuple[int, ...]
    constants: dict[str, Any]
    nodes: list[Node]
    output: str


@contextmanager
def decoding() -> Iterator[None]:
    """A damaged file has parts of the wrong type or size, or none where one is needed."""
    try:
        yield
    except InputError:
        raise
    except onnx.checker.ValidationError as error:
        raise InputError(f"it is not a valid ONNX file ({str(error).splitlines()[0]})") from None
    except (DecodeError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"it is not a valid ONNX file ({error!r:.80})") from None


def read_graph(proto: Any) -> Graph:
    graph = proto.graph
    if sum(math.prod(tensor.dims) for tensor in graph.initializer) > MOST_WEIGHTS:
        raise InputError(f"it has more than the limit of {MOST_WEIGHTS:,} weights")
    stored = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [entry for entry in graph.input if entry.name not in stored]
    if len(inputs) != 1 or not graph.output:
        raise InputError(f"it has {len(inputs)} inputs; one tensor of rows is supported")
    names = [inputs[0].name, *(tensor.name for tensor in graph.initializer)]
    names += [name for node in graph.node for name in node.output if name]
    if len(set(names)) < len(names):
        raise InputError("it is not a valid ONNX file (two of its tensors have the same name)")
    wanted, needed = {graph.output[0].name}, []
    for entry in reversed(graph.node):
        if wanted.intersection(entry.output):
            wanted.update(filter(None, entry.input))
            needed.append(entry)
    nodes = [_node(entry, proto, wanted) for entry in reversed(needed)]
    stored |= {n.output: n.attributes["value"] for n in nodes if n.operator == "Constant"}
    constants = {name: _array(name, tensor) for name, tensor in stored.items() if name in wanted}
    nodes = [node for node in nodes if node.operator != "Constant"]
    return Graph(inputs[0].name, *_input(inputs[0]), constants, nodes, graph.output[0].name)


def _input(entry: Any) -> tuple[Floats, int | None, tuple[int, ...]]:
    kind = entry.type.tensor_type
    sizes = tuple(dim.dim_value for dim in kind.shape.dim)
    batch, shape = (max(0, sizes[0]), sizes[1:]) if len(sizes) > 1 else (None, sizes)
    if not shape or min(shape) < 1 or math.prod(shape) * (batch or 1) > MOST_WEIGHTS // 10:
        raise InputError("its input must have a fixed, moderate size for each row")
    with located("its input"):
        dtype = element_type(kind.elem_type)
        if dtype not in ("float32", "float64"):
            raise InputError(f"the element type {dtype} is not supported, only float32 or float64")
    return "float32" if dtype == "float32" else "float64", batch, shape


def _node(entry: Any, proto: Any, wanted: set[str]) -> Node:
    operator, domain = entry.op_type, _domain(entry)
    place = f"operator {operator}" + (f" ({quoted(entry.name)})" if entry.name else "")
    with located(place), decoding():
        if operator not in OPERATORS:
            raise InputError("it is not supported")
        if domain != OPERATORS[operator].domain:
            raise InputError(f"it is not supported in the domain {quoted(entry.domain)}")
        if any((_domain(f), f.name) == (domain, operator) for f in proto.functions):
            raise InputError("the file's own definition of it is not supported")
        versions = {opset.version for opset in proto.opset_import if _domain(opset) == domain}
        if len(versions) != 1:
            raise InputError(f"the file must name one opset for it, and names {len(versions)}")
        if (version := versions.pop()) not in (known := OPSETS[domain]):
            raise InputError(f"opset {version} is not supported, only {known[0]} to {known[-1]}")
        if len(entry.output) > OPERATORS[operator].outputs or wanted & set(entry.output[1:]):
            raise InputError("an output other than its first is not supported")
        given = {a.name: onnx.helper.get_attribute_value(a) for a in entry.attribute}
        attributes = settings(operator, given)
        _check_schema(entry, domain, version)
    inputs = list(entry.input)
    while inputs and not inputs[-1]:  # an optional input that is left out
        inputs.pop()
    return Node(operator, inputs, entry.output[0], attributes, place)


def _check_schema(entry: Any, domain: str, version: int) -> None:
    """The number of inputs, and the attributes and their types, must be those of the opset."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {domain: version}
    node = onnx.NodeProto()
    node.CopyFrom(entry)
    node.domain = domain
    onnx.checker.check_node(node, context)


def _domain(entry: Any) -> str:
    return "" if entry.domain == "ai.onnx" else str(entry.domain)


def _array(name: str, tensor: Any) -> Any:
    if tensor.data_location == tensor.EXTERNAL:
        raise InputError("its weights are in other files; save it as one file")
    with located(f"constant {quoted(name)}"):
        element_type(tensor.data_type)
    return onnx.numpy_helper.to_array(tensor)
