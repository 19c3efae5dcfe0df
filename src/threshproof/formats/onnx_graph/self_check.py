"""An import is held to the onnx package's evaluator: every tensor, every unit, and the class.

Each layer is given the evaluator's own activations, so a fault in one unit shows whatever the
others do. Sums are compared in float64, with room for that rounding. The check can only refuse.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from threshproof.formats.onnx_graph.evaluation import batch_height, evaluated
from threshproof.formats.onnx_graph.graph import Graph
from threshproof.formats.onnx_graph.probes import far_rows, near_rows
from threshproof.formats.onnx_graph.tensors import Tensor
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.layers import Layer
from threshproof.model.model import Model
from threshproof.model.numbers import exact

_MOST_ROWS = 1000
_MOST_CELLS = 4_000_000
_MOST_RUNS = 200
_EXACT_TERMS = 200_000
"""The class is worked out exactly, for as many rows as so many multiplications allow."""


class _Sums(NamedTuple):
    """Weighted sums in float64. If there is a `divisor`, the numbers are integers over it."""

    weights: Any
    biases: Any
    divisor: int = 0

    def slack(self, inputs: Any) -> Any:
        sizes = abs(inputs) @ abs(self.weights.T) + abs(self.biases)
        limit = 2**52 / self.divisor if self.divisor else 0
        is_exact = (sizes < limit) & (inputs % 1 == 0).all(axis=1, keepdims=True)
        return np.where(is_exact, 0, (sizes * 2.0**-52 + 2.0**-1022) * (inputs.shape[1] + 4))


def check_import(graph: Graph, known: Mapping[str, Any], model: Model, cutoff: Any) -> None:
    """Raise InputError unless what is `known` of each tensor, and the model, fit the evaluator."""
    constants = {name: value for name, value in known.items() if isinstance(value, np.ndarray)}
    nodes = [node for node in graph.nodes if node.output not in constants]
    graph = graph._replace(constants=constants, nodes=nodes)
    weights, biases, _ = _sums(model.layers[0])
    if model.is_additive and len(biases) > 1:  # the thresholds lie between scores
        weights, biases = np.diff(weights, axis=0), np.diff(biases)
    most = min(batch_height(graph) * _MOST_RUNS or _MOST_ROWS, _MOST_ROWS)
    most = max(2, min(most, _MOST_CELLS // len(model.features)))
    near = near_rows(model, weights, biases, graph.dtype, most)
    parts = [(0, near), *far_rows(model, graph.dtype, most)]
    codes = np.concatenate([rows for _, rows in parts])
    growths = np.concatenate([np.full((len(rows), 1), growth) for growth, rows in parts])
    given = known[graph.input]
    values = evaluated(graph, codes * given.factors.astype(float) + given.offsets.astype(float))
    inputs = [codes]  # of each layer
    for node in nodes:
        x, found = known[node.output], values[node.output][-1]
        if node.operator == "LinearClassifier":  # it may write a single score as two
            x, found = x.scores, found[:, -len(x.scores.factors) :]
        if isinstance(x, Tensor):
            with located(node.place):
                if len(x.layers) == len(inputs):
                    inputs.append(_unit_values(x, found))
                    _check_units(x, inputs[-2], growths, inputs[-1])
                _check_tensor(x, inputs[len(x.layers)], growths, found)
    terms = sum(len(layer) * len(layer.weights[0]) + 2000 for layer in model.layers)
    count = max(4, _EXACT_TERMS // terms)
    for row in range(0, len(near), -(-len(near) // count)):
        theirs = _class(values[graph.output][0][row], cutoff)
        ours = [model.classes[place] for place in model.possible(tuple(map(exact, near[row])))]
        # A Sign that gives 0 by rounding gives none of the classes, which is right for a doubt.
        if theirs not in ours and (theirs in model.classes or len(ours) == 1):
            raise _disagreement(f"the class, {quoted(theirs)} against {quoted(ours[0])}")


def _sums(layer: Layer) -> _Sums:
    """A layer's integers can be too long for a float, so they are scaled to well below 1."""
    weights, biases = np.array(layer.weights, object), np.array(layer.biases, object)
    most = max(abs(weights).max(), *abs(biases), *layer.rounding, layer.scale)
    divisor = 2 ** (most.bit_length() + 32)
    return _Sums((weights / divisor).astype(float), (biases / divisor).astype(float), divisor)


def _unit_values(activation: Tensor, values: Any) -> Any:
    """The units' outputs behind an activation's values: 1/2 for a merged unit whose Sign gave 0."""
    owners = activation.rows.argmax(axis=0)
    earlier = np.arange(len(owners)) - np.searchsorted(owners, owners)
    steps = (values - activation.offsets.astype(float)) / activation.factors.astype(float)
    return np.clip(steps[:, owners] - earlier, 0, 1)


def _check_units(activation: Tensor, inputs: Any, growths: Any, outputs: Any) -> None:
    *earlier, layer = activation.layers
    sums = _sums(layer)
    bands = np.array([bound / sums.divisor for bound in layer.rounding])
    if earlier:  # a merged unit that gave 1/2 counts as either 0 or 1
        bands = bands + inputs % 1 @ abs(sums.weights.T)
    else:
        drift = float(Fraction(activation.drift * layer.scale, sums.divisor))
        bands = np.where(growths > 0, np.maximum(bands, drift) * growths, bands)
    totals, doubt = inputs @ sums.weights.T + sums.biases, bands + sums.slack(inputs)
    surely = np.where(layer.strict, totals > doubt, totals >= doubt)
    possibly = np.where(layer.strict, totals > -doubt, totals >= -doubt)
    for unit in np.flatnonzero(~((surely <= outputs) & (outputs <= possibly)).all(axis=0)):
        raise _disagreement(f"unit {unit}")


def _check_tensor(x: Tensor, inputs: Any, growths: Any, found: Any) -> None:
    if str(found.dtype) != x.dtype:
        raise _disagreement(f"the element type, {found.dtype} against {x.dtype}")
    offsets = x.offsets.astype(float)
    if x.rows is None:
        terms = inputs * x.factors.astype(float)
        ours, slack = terms + offsets, (abs(terms) + abs(offsets)) * 2.0**-50 + 2.0**-1022
    else:
        tops, bottoms = np.array([f.as_integer_ratio() for f in x.factors], object).T[:, :, None]
        sums = _Sums((x.rows * tops / bottoms).astype(float), offsets)
        ours, slack = inputs @ sums.weights.T + offsets, sums.slack(inputs)
    errors = x.bound.errors.astype(float)
    if x.loose:
        errors = np.where(growths > 0, x.loose.errors.astype(float) * growths, errors)
    if found.shape != ours.shape:
        raise _disagreement("the size of a row")
    for row, entry in np.argwhere(~(abs(found - ours) <= errors + slack)):
        raise _disagreement(f"entry {entry}, {found[row, entry]} against {ours[row, entry]}")


def _class(values: Any, cutoff: Any) -> Any:
    """The class that a row of the graph's output stands for."""
    if cutoff is not None:
        return int(exact(values[0]) >= exact(cutoff))
    return int(values.argmax()) if len(values) > 1 else values.tolist()[0]


def _disagreement(subject: str) -> InputError:
    return InputError(f"the onnx package and the import disagree on {subject}")
