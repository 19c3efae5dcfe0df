"""`from_onnx`: follows a graph from its input to its first output, and checks what it made."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from threshproof.formats.arrays import Domain, stated_features
from threshproof.formats.files import PathLike, read_bytes
from threshproof.formats.onnx_graph.activations import check_cancelling
from threshproof.formats.onnx_graph.bounds import Bound
from threshproof.formats.onnx_graph.operators import Label, Probabilities, apply
from threshproof.formats.onnx_graph.tensors import Tensor
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Binary, Feature, Floats, Numeric
from threshproof.model.layers import Layer
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron
from threshproof.model.numbers import exact, float_above
from threshproof.model.source import Source, digest_of

if TYPE_CHECKING:
    from threshproof.formats.onnx_graph.graph import Graph


def from_onnx(
    source: PathLike | Any,
    *,
    domain: Domain | None = None,
    data: Any = None,
    cutoff: Any = None,
    names: Iterable[str] | None = None,
) -> Model:
    """The model of an ONNX file or ModelProto, with a bound on a runtime's rounding.

    The file does not say what its inputs can be. State a `domain`: "binary" for 0 and 1, "sign"
    for -1 and 1, or `(low, high)`, which is of whole numbers if both are ints. Or give `data` to
    infer each input's range and type from. A graph that ends in a single score needs the `cutoff`
    that it must reach for class 1.
    """
    try:
        import onnx
    except ImportError:
        raise InputError("reading ONNX files needs the onnx package: pip install onnx") from None
    from threshproof.formats.onnx_graph.graph import decoding, read_graph
    from threshproof.formats.onnx_graph.self_check import check_import

    is_proto = isinstance(source, onnx.ModelProto)
    with located("the ONNX model" if is_proto else source):
        with decoding():
            proto: Any = source if is_proto else onnx.load_model_from_string(read_bytes(source))
            graph, digest = read_graph(proto), digest_of(proto.graph.SerializeToString())
        features = _features(math.prod(graph.shape), graph.dtype, domain, data, names)
        known: dict[str, Any] = graph.constants | {graph.input: _input(graph, features)}
        for node in graph.nodes:
            with located(node.place), decoding():
                arguments = [known[name] for name in node.inputs]
                known[node.output] = apply(node.operator, arguments, node.attributes)
        tensors = [value for value in known.values() if isinstance(value, Tensor)]
        label = _decision(known.get(graph.output), cutoff)
        model = _model(features, label, replace(_source(tensors), digest=digest))
        check_import(graph, known, model, cutoff)
        return as_neuron(model)


def _features(
    size: int, dtype: Floats, domain: Domain | None, data: Any, names: Iterable[str] | None
) -> Sequence[Feature]:
    if (domain is None) == (data is None):
        raise InputError(
            "say what its inputs can be: give a domain (binary, sign or a range), or data"
        )
    if domain is not None:
        return stated_features(size, domain, names, dtype)
    from threshproof.formats.columns import Sample

    with located("data"):
        sample = Sample(data, None if names is None else list(names), size, wider=dtype)
        if len(sample.names) != size:
            raise InputError(f"there are {len(sample.names)} names for {size} inputs")
        features = [sample.feature(index) for index in range(size)]
        for feature in features:
            if feature.special_codes or not isinstance(feature, Binary | Numeric):
                raise InputError(f"column {quoted(feature.name)} must hold a number in every row")
    return features


def _input(graph: "Graph", features: Sequence[Feature]) -> Tensor:
    count = len(features)
    numbers = [feature for feature in features if isinstance(feature, Numeric)]
    sizes = [max(1, -f.low, f.high) if isinstance(f, Numeric) else 1 for f in features]
    given = Bound(graph.dtype, np.array(sizes, object), np.zeros(count, object), None, max(sizes))
    whole = [feature.dtype == "int" for feature in numbers]
    with located("its input"):
        # A whole number that is too long for the input's type is rounded on the way in.
        loose, bound = given.rounded(1), replace(given, step=Fraction(1)).rounded(1)
    if not all(whole):
        is_short = all(f.dtype != "int" or max(-f.low, f.high) <= 2**24 for f in numbers)
        bound = given if is_short else loose
    is_sign = isinstance(features[0], Binary) and features[0].values == (-1, 1)
    return Tensor(
        graph.batch,
        graph.shape,
        np.full(count, 1 + is_sign, object),
        np.full(count, -is_sign, object),
        bound,
        loose if numbers or features[0].wider else None,
        is_whole=all(whole),
    )


def _decision(output: Any, cutoff: Any) -> Label:
    if not isinstance(output, Tensor | Probabilities | Label):
        raise InputError("its first output must be scores or a class")
    x = output if isinstance(output, Tensor) else output.scores
    is_single = output is x and len(x.factors) == 1
    if cutoff is not None:
        if not is_single:
            raise InputError("a cut-off applies only to a graph that ends in a single score")
        return Label(x.mapped(1, -exact(cutoff)), (0, 1), "int64", last=True)
    if is_single:
        return _ending_in_a_step(x)
    return output if isinstance(output, Label) else Label(x, range(len(x.factors)), "int64")


def _ending_in_a_step(x: Tensor) -> Label:
    """The classes are the values of the last activation: two, or three where Sign can give 0."""
    is_step = x.layers and len(x.layers[-1]) <= 2 and (x.rows == 1).all() and x.factors[0]
    if not (is_step and x.bound.is_whole and x.bound.sizes[0] <= 1):
        raise InputError("it ends in a single score; give the cut-off that class 1 must reach")
    *hidden, last = x.layers
    classes = [int(x.offsets[0] + x.factors[0] * steps) for steps in range(len(last) + 1)]
    if len(last) == 2:
        rows, offsets = np.array([[0, 0], [2, 2], [4, 4]], object), np.array([0, -1, -4], object)
        bound = replace(x.bound, errors=offsets * 0)
        scores = replace(x, rows=rows, factors=offsets * 0 + 1, offsets=offsets, bound=bound)
        return Label(scores, classes, x.dtype)
    unit = np.array([Fraction(1, last.scale)], object)
    score = replace(
        x,
        layers=tuple(hidden),
        rows=np.array(last.weights, object),
        reads=None,
        factors=unit,
        offsets=unit * last.biases[0],
        bound=replace(x.bound, errors=unit * last.rounding[0]),
    )
    return Label(score, classes, x.dtype, last=not last.strict[0])


def _source(tensors: Sequence[Tensor]) -> Source:
    """Only what comes before the first activation grows with the inputs."""
    bounds = [x.loose or x.bound for x in tensors if not x.layers]
    is_double = all(bound.dtype == "float64" for bound in bounds)
    reach = max(bound.reach for bound in bounds)
    return Source("float64" if is_double else "float32", float_above(reach))


def _model(features: Sequence[Feature], label: Label, source: Source) -> Model:
    x = label.scores
    scores = Layer(x.matrix * x.factors[:, None], x.offsets, rounding=x.bound.errors)
    check_cancelling(x, scores)
    return Model(
        features,
        [*x.layers, scores],
        classes=label.classes,
        ties="last" if label.last else "first",
        drift=float_above(max(x.loose.errors)) if x.loose else x.drift,
        source=source,
    )
