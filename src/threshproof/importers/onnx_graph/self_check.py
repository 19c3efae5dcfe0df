"""An import is held to the onnx package's evaluator: every sum, every activation, and the class.

Each tensor must lie within the bounds that the layers before it give, so a fault in one unit shows
even where the class hides it. Sums are compared in float64, with room for that rounding. The check
can only refuse.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from threshproof.circuit.lowering import compiled
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import exact
from threshproof.importers.onnx_graph.bounds import OWN
from threshproof.importers.onnx_graph.chains import Chain
from threshproof.importers.onnx_graph.decisions import Label
from threshproof.importers.onnx_graph.graph import Graph, batch_height, evaluated
from threshproof.importers.onnx_graph.probe_rows import Ranges, Thresholds, far_rows, near_rows
from threshproof.importers.onnx_graph.tensors import Tensor, Units
from threshproof.model.matrices import Array, Dense, Matrix
from threshproof.model.model import Model

_MOST_ROWS = 1000
_MOST_CELLS = 1_000_000
_MOST_RUNS = 300
_EXACT_TERMS = 200_000
"""The class is worked out exactly, for as many rows as so many multiplications allow."""

Span = tuple[Array, Array]


def check_import(
    graph: Graph, given: Tensor, known: Mapping[str, Any], label: Label, model: Model, cutoff: Any
) -> None:
    """Raise InputError unless what is `known` of each tensor, and the model, fit the evaluator."""
    cells = sum(math.prod(x.shape) for x in known.values() if isinstance(x, Chain))
    cells = max(cells, sum(map(len, model.layers)) // 8)  # an entry can have 255 steps
    most = min(batch_height(graph) * _MOST_RUNS or _MOST_ROWS, _MOST_ROWS)
    most, ranges = max(1, min(most, _MOST_CELLS // cells)), Ranges.of(model, graph.dtype)
    near = near_rows(ranges, _thresholds(label), most)
    parts = [(0, near), *far_rows(model, ranges, most)]
    codes = np.concatenate([rows for _, rows in parts])
    growths = np.concatenate([np.full(len(rows), growth) for growth, rows in parts])
    values = evaluated(graph, codes * given.factors + given.offsets)
    spans: dict[Units | None, Span] = {None: (codes.T, codes.T)}
    sums: dict[int, Span] = {}  # by the matrix, which the tensors between two sums share
    for node in graph.nodes:
        x, found = known[node.output], values[node.output][-1]
        if node.operator == "LinearClassifier":  # it may write a single score as two
            x, found = x.scores, found[:, -len(x.scores) :]
        elif isinstance(x, Chain):  # a chain becomes a tensor only if something reads it
            x = x.tensor if x.is_affine else vars(x).get("tensor")
        if isinstance(x, Tensor):
            for before, units in zip((None, *x.layers), x.layers, strict=False):
                if units not in spans:
                    widened = (0, 0 * growths) if before else (x.origin.loose_error, growths)
                    own = _sums(units.matrix, spans[before], of_units=bool(before))
                    spans[units] = _states(units, spans[before], own, *widened)
            inputs = spans[x.layers[-1] if x.layers else None]
            if x.matrix is not None:
                if id(x.matrix) not in sums:
                    sums[id(x.matrix)] = _sums(x.matrix, inputs, of_units=bool(x.layers))
                x, inputs = replace(x, matrix=None), sums[id(x.matrix)]
            with located(node.place):
                _check_tensor(x, inputs, growths, found.T)
    terms = sum(len(layer) * layer.width + 2000 for layer in model.layers)
    count = 0 if terms > 100 * _EXACT_TERMS else max(4, _EXACT_TERMS // terms)
    for row in range(0, len(near), -(-len(near) // count)) if count else ():
        theirs = _class(values[graph.output][0][row], cutoff)
        possible = compiled(model).possible(tuple(map(exact, near[row])))
        ours = [model.classes[place] for place in possible]
        # A Sign that gives 0 by rounding gives none of the classes, which is right for a doubt.
        if theirs not in ours and (theirs in model.classes or len(ours) == 1):
            raise _disagreement(f"the class, {quoted(theirs)} against {quoted(ours[0])}")


def _thresholds(label: Label) -> Thresholds:
    """The first sums whose signs matter. With no hidden layer they lie between the scores."""
    x, errors = label.scores, label.scores.bound.errors
    if x.layers:
        return Thresholds(x.layers[0].matrix, x.layers[0].biases, x.layers[0].rounding)
    if len(x) == 1:
        cutoff = float(max(min(label.cutoff, 2**1000), -(2**1000)))
        return Thresholds(Dense(x.rows()), x.offsets - cutoff, errors)
    leads = Dense(np.diff(x.rows(), axis=0))
    return Thresholds(leads, np.diff(x.offsets), errors[1:] + errors[:-1])


def _sums(matrix: Matrix, inputs: Span, *, of_units: bool) -> Span:
    """The least and greatest sums, by cases. Only a case with a unit in doubt needs two sums."""
    (low, high), values = inputs, matrix.values
    if not of_units:
        return matrix.bound(low, high)
    if (values == np.rint(values)).all() and abs(values).sum(axis=-1).max() < 2**23:
        matrix = matrix.mapped(lambda each: each.astype(np.float32))  # as exact, and quicker
    centres = matrix.apply(((low + high) / 2).astype(matrix.values.dtype)).astype(float)
    radii, doubtful = np.zeros(centres.shape), (low != high).any(axis=0)
    if doubtful.any():
        halves = ((high - low)[:, doubtful] / 2).astype(matrix.values.dtype)
        radii[:, doubtful] = matrix.mapped(np.abs).apply(halves)
    return centres - radii, centres + radii


def _states(units: Units, inputs: Span, sums: Span, loose_error: float, growths: Array) -> Span:
    """Which units are surely on and which may be, by cases."""
    low, high = sums
    bands = np.where(growths, np.maximum(units.rounding, loose_error)[:, None] * growths, 0)
    bands = np.maximum(bands, units.rounding[:, None])
    rows = units.matrix.values.reshape(-1, units.matrix.values.shape[-1])
    sizes = np.repeat(abs(rows).sum(axis=1), len(low) // len(rows))[:, None]
    sizes = sizes * abs(inputs[1]).max(axis=0)
    is_whole = (rows == np.rint(rows)).all() & (inputs[1] % 1 == 0).all(axis=0) & (sizes < 2**53)
    is_exact = is_whole | (rows.shape[1] == 1)
    bands += np.where(is_exact, 0, sizes * 2.0**-52 * (rows.shape[1] + 4))
    low, high, strict = low + units.biases[:, None], high + units.biases[:, None], units.strict
    surely = np.where(strict[:, None], low > bands, low >= bands).astype(float)
    return surely, np.where(strict[:, None], high > -bands, high >= -bands).astype(float)


def _check_tensor(x: Tensor, inputs: Span, growths: Array, found: Array) -> None:
    if str(found.dtype) != x.dtype:
        raise _disagreement(f"the element type, {found.dtype} against {x.dtype}")
    low, high = x.span(*inputs)
    if found.shape != low.shape:
        raise _disagreement("the size of a row")
    bound = x.bound
    room = (bound.errors + 3 * OWN * (bound.terms + 2) * bound.sizes)[:, None]
    if x.loose:
        loose = x.loose.errors + 3 * OWN * (x.loose.terms + 2) * x.loose.sizes
        room = np.where(growths, loose[:, None] * growths, room)
    for entry, row in np.argwhere(~((low - room <= found) & (found <= high + room))):
        raise _disagreement(f"entry {entry}, {found[entry, row]} against {low[entry, row]}")


def _class(values: Any, cutoff: Any) -> Any:
    """The class that a row of the graph's output stands for."""
    if cutoff is not None:
        return int(exact(values[0]) >= exact(cutoff))
    return int(values.argmax()) if len(values) > 1 else values.tolist()[0]


def _disagreement(subject: str) -> InputError:
    return InputError(f"the onnx package and the import disagree on {subject}")
