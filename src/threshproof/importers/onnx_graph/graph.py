"""The part of an ONNX file that leads to its first output: read, checked for form, and run.

Nodes are run with the onnx package's reference evaluator.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator

from threshproof.core.errors import InputError, located, quoted
from threshproof.importers.onnx_graph.elementwise import linearly_quantised, quantised
from threshproof.importers.onnx_graph.support import (
    DOMAINS,
    LINEAR_QUANTISERS,
    ML,
    MOST_WEIGHTS,
    OPERATORS,
    OPSETS,
    QONNX,
    element_type,
    geometry,
    settings,
)
from threshproof.model.features import Floats
from threshproof.model.matrices import Array

_MOST_INPUTS = MOST_WEIGHTS // 10

_OPSETS = {"": 18, ML: 1}
"""What is modelled means the same in every opset, and the evaluator is wrong in some old ones."""
_NOT_USED = ("spatial", "saturate", "round_mode", "post_transform")


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    """An optional input that is left out has no name."""
    output: str
    attributes: dict[str, Any]
    place: str
    """How a message names the node."""


class Graph(NamedTuple):
    """Nodes in the order of evaluation, and the inputs' type, `batch` and shapes as in Tensor."""

    inputs: dict[str, tuple[int, ...]]
    dtype: Floats
    batch: int | None
    constants: dict[str, Any]
    nodes: list[Node]
    output: str


@contextmanager
def decoding(place: str = "") -> Iterator[None]:
    """Turn the errors that a damaged file causes, such as a missing part, into InputError."""
    invalid = f"{place}: " * bool(place) + "it is not a valid ONNX file"
    try:
        yield
    except InputError:
        raise
    except onnx.checker.ValidationError as error:
        raise InputError(f"{invalid} ({str(error).splitlines()[0]})") from None
    except (
        DecodeError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        raise InputError(f"{invalid} ({error!r:.80})") from None


def read_graph(proto: Any, folder: Path | None) -> Graph:
    """The graph, with any weights from other files in `folder` put into `proto`."""
    graph = proto.graph
    tensors = [*graph.initializer, *(a.t for n in graph.node for a in n.attribute if a.t.dims)]
    if sum(abs(math.prod(tensor.dims)) for tensor in tensors) > MOST_WEIGHTS:
        raise InputError(f"it has more than the limit of {MOST_WEIGHTS:,} weights")
    stored = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [entry for entry in graph.input if entry.name not in stored]
    if not inputs or not graph.output:
        raise InputError("it has no input or no output")
    names = [entry.name for entry in (*inputs, *graph.initializer)]
    names += [name for node in graph.node for name in node.output if name]
    if len(set(names)) < len(names):
        raise InputError("it is not a valid ONNX file (two of its tensors have the same name)")
    wanted, needed = {graph.output[0].name}, []
    for entry in reversed(graph.node):
        if wanted.intersection(entry.output):
            wanted.update(filter(None, entry.input))
            needed.append(entry)
    constants = {name: _array(name, stored[name], folder) for name in stored if name in wanted}
    nodes = []
    for entry in reversed(needed):
        nodes += _nodes(entry, proto, wanted, constants, folder)
    dtypes, batches, shapes = zip(*map(_input, inputs), strict=True)
    if len({*dtypes}) > 1 or len({*batches}) > 1 or sum(map(math.prod, shapes)) > _MOST_INPUTS:
        raise InputError("its inputs must have one element type and number of rows, and be small")
    given = {entry.name: shape for entry, shape in zip(inputs, shapes, strict=True)}
    return Graph(given, dtypes[0], batches[0], constants, nodes, graph.output[0].name)


def _input(entry: Any) -> tuple[Floats, int | None, tuple[int, ...]]:
    kind = entry.type.tensor_type
    sizes = tuple(dim.dim_value for dim in kind.shape.dim)
    batch, shape = (max(0, sizes[0]), sizes[1:]) if len(sizes) > 1 else (None, sizes)
    if not shape or min(shape) < 1 or math.prod(shape) * (batch or 1) > _MOST_INPUTS:
        raise InputError("its input must have a fixed, moderate size for each row")
    with located("its input"):
        dtype = element_type(kind.elem_type)
        if dtype not in ("float32", "float64"):
            raise InputError(f"the element type {dtype} is not supported, only float32 or float64")
    return "float32" if dtype == "float32" else "float64", batch, shape


def _nodes(
    entry: Any, proto: Any, wanted: set[str], constants: dict[str, Any], folder: Path | None
) -> list[Node]:
    """An entry in the terms of the newest opset. What it holds is added to the `constants`."""

    def named(array: Any) -> str:
        constants[name := f"\0{len(constants)}"] = array
        return name

    operator, domain = entry.op_type, _domain(entry)
    place = f"operator {operator}" + (f" ({quoted(entry.name)})" if entry.name else "")
    with located(place), decoding():
        if operator not in OPERATORS:
            raise InputError("it is not supported")
        if domain != OPERATORS[operator].domain:
            raise InputError(f"it is not supported in the domain {quoted(entry.domain)}")
        if any((_domain(f), f.name) == (domain, operator) for f in proto.functions):
            raise InputError("the file's own definition of it is not supported")
        given = {a.name: onnx.helper.get_attribute_value(a) for a in entry.attribute}
        moved = [given.pop(name, None) for name in OPERATORS[operator].moved]
        version = None if domain == QONNX else _version(proto, domain)
        is_logistic = given.get("post_transform") == b"LOGISTIC" and len(given["intercepts"]) > 1
        others = wanted & set(entry.output[1:])
        if len(entry.output) > OPERATORS[operator].outputs or (others and not is_logistic):
            raise InputError("an output other than its first is not supported")
        attributes = settings(operator, given)
        for held in (a.t for a in entry.attribute if a.name == "value" and a.name in attributes):
            attributes["value"] = _array(entry.output[0], held, folder)
        if version:
            _check_schema(entry, domain, version)
        if operator == "Constant":
            ((key, value),) = attributes.items()
            dtype = None if key == "value" else np.float32 if "float" in key else np.int64
            constants[entry.output[0]] = np.asarray(value, dtype)
            return []
        inputs = list(entry.input)
        if moved.count(None) < len(moved):
            for value in moved:
                dtype = np.float32 if isinstance(value, float) else np.int64
                inputs.append("" if value is None else named(np.array(value, dtype)))
        while inputs and not inputs[-1]:
            inputs.pop()
        nodes = [Node(operator, inputs, entry.output[0], attributes, place)]
        if others:  # the probabilities of a LinearClassifier
            biases, name = np.float32(attributes["intercepts"]), entry.output[1]
            weights = np.reshape(np.float32(attributes["coefficients"]), (np.size(biases), -1))
            arguments = [f"\0rows {name}", named(weights), named(biases)]
            nodes += [
                Node("Cast", inputs, arguments[0], {"to": 1}, place),
                Node("Gemm", arguments, f"\0sums {name}", settings("Gemm", {"transB": 1}), place),
                Node("Sigmoid", [f"\0sums {name}"], name, {}, place),
            ]
        return nodes


def _version(proto: Any, domain: str) -> int:
    versions: set[int] = {o.version for o in proto.opset_import if _domain(o) == domain}
    if len(versions) != 1:
        raise InputError(f"the file must name one opset for it, and names {len(versions)}")
    if (version := versions.pop()) not in (known := OPSETS[domain]):
        raise InputError(f"opset {version} is not supported, only {known[0]} to {known[-1]}")
    return version


def _check_schema(entry: Any, domain: str, version: int) -> None:
    """The number of inputs, and the attributes and their types, must be those of the opset."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {domain: version}
    node = onnx.NodeProto()
    node.CopyFrom(entry)
    node.domain = domain
    onnx.checker.check_node(node, context)


def _domain(entry: Any) -> str:
    return DOMAINS.get(entry.domain, str(entry.domain))


def _array(name: str, tensor: Any, folder: Path | None) -> Any:
    with located(f"constant {quoted(name)}"):
        dtype = element_type(tensor.data_type)
        if tensor.data_location == tensor.EXTERNAL:
            size = math.prod(tensor.dims) * np.dtype(dtype).itemsize
            tensor.raw_data = _beside({e.key: e.value for e in tensor.external_data}, size, folder)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
    return onnx.numpy_helper.to_array(tensor)


def _beside(fields: dict[str, str], size: int, folder: Path | None) -> bytes:
    """A tensor's bytes from another file, which must be a plain file in the graph's own folder."""
    name = fields["location"]
    if folder is None:
        raise InputError(f"it is in the file {quoted(name)}; give the path of the graph")
    try:
        path = folder / name
        if Path(name).parent != Path() or path.is_symlink():
            raise InputError(f"its file {quoted(name)} must lie beside the graph, and be no link")
        if not path.is_file():
            raise InputError(f"its file {quoted(name)} is not beside the graph")
        with open(path, "rb") as file:
            file.seek(int(fields.get("offset", 0)))
            data = file.read(max(size, 0))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot read {quoted(name)}: {getattr(error, 'strerror', error)}"
        ) from None
    if not len(data) == size == int(fields.get("length", size)):
        raise InputError(f"its file {quoted(name)} does not hold its {size:,} bytes")
    return data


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
        if node.operator in LINEAR_QUANTISERS:
            return [linearly_quantised(node.operator, attributes["axis"], *given)]
        if node.operator == "MaxPool":
            return [reduce(np.maximum, _taps(given[0], attributes, -np.inf))]
        if node.operator == "AveragePool":
            counted = _taps(np.ones_like(given[0]), attributes, attributes["count_include_pad"])
            return [sum(_taps(given[0], attributes, 0)) / sum(counted)]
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


def _taps(x: Array, attributes: dict[str, Any], padding: float) -> list[Array]:
    """What each tap of a pool's window sees. The evaluator's pools take a second for each image."""
    taps = attributes["kernel_shape"]
    strides, gaps, pads = geometry(x.shape[2:], taps, attributes).values()
    sides = [(0, 0), (0, 0), *zip(pads, pads[len(taps) :], strict=False)]
    x = np.pad(x, sides, constant_values=padding)
    cuts: Any = (
        [slice(tap * gap, side - (count - 1 - tap) * gap, stride) for tap in range(count)]
        for side, count, stride, gap in zip(x.shape[2:], taps, strides, gaps, strict=True)
    )
    return [x[..., *cut] for cut in product(*cuts)]
