"""`from_onnx`: follows a graph from its input to its first output, and checks what it made."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from threshproof.core.axes import LARGEST
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import exact
from threshproof.formats.files import PathLike, read_bytes
from threshproof.importers.features import Domain, stated_features
from threshproof.importers.onnx_graph.activations import check_cancelling
from threshproof.importers.onnx_graph.bounds import OWN, Bound
from threshproof.importers.onnx_graph.chains import Chain
from threshproof.importers.onnx_graph.decisions import Label, decision
from threshproof.importers.onnx_graph.tensors import Subset, Tensor
from threshproof.model.features import Binary, Feature, Floats, Numeric
from threshproof.model.layers import Layer
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron
from threshproof.model.source import Source, digest_of

if TYPE_CHECKING:
    from threshproof.importers.onnx_graph.graph import Graph

_MOST_ENTRIES = 2**24
_SPARSE_PARTS = (2, 3, 4, 6, 8)
"""Inputs with at most one entry in so many not 0 get a rounding bound of their own."""
_LEAST_NONZERO = 16


def from_onnx(
    source: PathLike | Any,
    *,
    domain: Domain | None = None,
    data: Any = None,
    cutoff: Any = None,
    names: Iterable[str] | None = None,
) -> Model:
    """The model of an ONNX file, plain or .gz, or of a ModelProto.

    It has a bound on a runtime's rounding. Its features are the entries of the flattened input, and
    its `source` says what shape that has and what the graph's outputs are.

    The file does not say what its inputs can be. State a `domain`: "binary" for 0 and 1, "sign"
    for -1 and 1, or `(low, high)`, which is of whole numbers if both are ints. Or give `data` to
    infer each input's range and type from. A graph that ends in a single score needs the `cutoff`
    that it must reach for class 1.
    """
    try:
        import onnx
    except ImportError:
        raise InputError("reading ONNX files needs the onnx package: pip install onnx") from None
    from threshproof.importers.onnx_graph.graph import decoding, read_graph
    from threshproof.importers.onnx_graph.operators import RESIDUAL, ChainSum
    from threshproof.importers.onnx_graph.self_check import check_import

    is_proto = isinstance(source, onnx.ModelProto)
    with located("the ONNX model" if is_proto else source), np.errstate(all="ignore"):
        with decoding():
            proto: Any = source if is_proto else onnx.load_model_from_string(read_bytes(source))
            graph = read_graph(proto, None if is_proto else Path(source).parent)
            digest = digest_of(proto.graph.SerializeToString())
        shapes = list(graph.inputs.values())
        size = sum(map(math.prod, shapes))
        if names is None and size == len(shapes) > 1:  # each input is one column
            names = list(graph.inputs)
        if isinstance(data, np.ndarray) and data.shape[1:] == shapes[0]:
            data = data.reshape(len(data), -1)
        features = _features(size, graph.dtype, domain, data, names)
        given = _input(graph, features)
        graph, known = _followed(graph, given)
        if isinstance(known.get(graph.output), ChainSum):
            raise InputError(RESIDUAL)
        label = decision(known.get(graph.output), cutoff)
        model = _model(features, given, label, digest, shapes[0] if len(shapes) == 1 else (size,))
        check_import(graph, given, known, label, model, cutoff)
        return as_neuron(model)


def _followed(graph: "Graph", given: Tensor) -> tuple["Graph", dict[str, Any]]:
    """The graph with its constants worked out, and what each other node gives."""
    from threshproof.importers.onnx_graph.graph import decoding
    from threshproof.importers.onnx_graph.integer_kernels import IntegerKernels
    from threshproof.importers.onnx_graph.operators import apply, blurred
    from threshproof.importers.onnx_graph.rewrites import Constants, Fusions

    known: dict[str, Any] = {}
    constants, nodes, start, entries = Constants(graph.constants), [], 0, 0
    fusions = Fusions(graph)
    kernels = IntegerKernels(fusions, constants.values, known)
    for name, shape in graph.inputs.items():
        places = np.arange(start, start := start + math.prod(shape))
        known[name] = Chain.of(given.take(places.reshape(shape), graph.batch))
    for node in graph.nodes:
        with located(node.place), decoding():
            arguments = [(known.get(n) or constants.values[n]) if n else None for n in node.inputs]
            fusions.check_order(node, arguments)
            fusions.check_padding(node)
            fused = fusions.slack(node, arguments)
            if not known.keys() & node.inputs:
                kernels.check_constant(node)
                constants.fold(node, fused)
                continue
            if node.operator == "Shape":
                constants.measure(node, known[node.inputs[0]])
                continue
            if constants.counted.intersection(node.inputs) and node.operator != "Reshape":
                raise InputError("it depends on the number of rows")
        with decoding(node.place):
            slack = fused + sum(constants.slack.get(name, 0) for name in node.inputs)
            known[node.output] = apply(node, arguments, slack)
        with located(node.place), decoding():
            if (error := kernels.error(node)) is not None:
                known[node.output] = blurred(known[node.output], node.place, 0, error)
        nodes.append(node)
        entries += math.prod(getattr(known[node.output], "shape", ()))
        if entries > _MOST_ENTRIES:
            raise InputError(f"its tensors have more than the limit of {_MOST_ENTRIES:,} entries")
    return graph._replace(constants=constants.values, nodes=nodes), known


def _features(
    size: int, dtype: Floats, domain: Domain | None, data: Any, names: Iterable[str] | None
) -> Sequence[Feature]:
    if (domain is None) == (data is None):
        raise InputError(
            "say what its inputs can be: give a domain (binary, sign or a range), or data"
        )
    if domain is not None:
        return stated_features(size, domain, names, dtype)
    from threshproof.importers.sample import Sample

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
    count, zeros = len(features), np.zeros(len(features))
    numbers = [feature for feature in features if isinstance(feature, Numeric)]
    ends = [max(1, -f.low, f.high) if isinstance(f, Numeric) else 1 for f in features]
    whole = [feature.dtype == "int" for feature in numbers]
    with located("its input"):
        if max(ends) > LARGEST[graph.dtype]:
            raise InputError(f"its values could overflow {graph.dtype}")
        sizes, is_double = np.array(ends, float), graph.dtype == "float64"
        given = Bound(graph.dtype, sizes, zeros, zeros, 0, sizes.max(), is_double=is_double)
        # A whole number that is too long for the input's type is rounded on the way in.
        loose, on_whole = given.rounded(1), replace(given, step=1).rounded(1)
    bound, is_alike = on_whole, len(numbers) == count and (sizes == sizes[0]).all()
    if not all(whole):
        is_short = all(f.dtype != "int" or max(-f.low, f.high) <= 2**24 for f in numbers)
        bound = given if is_short else loose
    narrower: dict[Subset, Bound] = {"whole": on_whole} if is_alike and not any(whole) else {}
    if len(numbers) == count and not all(whole):  # only a number's code 0 is surely the value 0
        for nonzero in (count // parts for parts in _SPARSE_PARTS):
            if nonzero >= _LEAST_NONZERO:
                narrower[nonzero] = replace(bound, nonzero=nonzero)
    is_sign = isinstance(features[0], Binary) and features[0].values == (-1, 1)
    return Tensor(
        graph.batch,
        (count,),
        count,
        np.arange(count)[None],
        np.full((1, count), 1.0 + is_sign),
        zeros - is_sign,
        bound,
        loose if numbers or features[0].wider else None,
        narrower,
        is_whole=all(whole),
    )


def _model(
    features: Sequence[Feature], given: Tensor, label: Label, digest: str, shape: Sequence[int]
) -> Model:
    # Taking the factors into the weights is the import's last rounding.
    x = label.scores.bounded(
        lambda b: replace(b, errors=b.errors + np.where(b.errors > 0, OWN * b.sizes, 0))
    )
    check_cancelling(x, np.ones(len(x), bool), x.bound.errors)
    biases = [exact(offset) - label.cutoff for offset in x.offsets]
    loose_error, reach, is_double, growth, narrower, two_valued = x.origin
    dtype: Floats = "float64" if is_double else "float32"
    # Widening stops where the reach would overflow, so that also keeps it within `growth`.
    reach = max(reach, LARGEST[dtype] / 2 / growth)
    first = x.layers[0].rounding if x.layers else x.bound.errors
    bounds = {subset: bound for subset, bound in narrower.items() if bound < first.max() / 2}
    whole = (given.bound.sizes[0], bounds.pop("whole")) if "whole" in bounds else ()
    return Model(
        features,
        [*(units.layer for units in x.layers), Layer(x.rows(), biases, rounding=x.bound.errors)],
        classes=label.classes,
        ties="last" if label.last else "first",
        worst_error=loose_error,
        source=Source(
            dtype,
            reach,
            digest=digest,
            shape=shape,
            outputs=label.outputs,
            whole=whole,
            sparse=[(count, bound) for count, bound in bounds.items() if bound],
            two_valued=two_valued and len(x.layers) > 1,
        ),
    )
