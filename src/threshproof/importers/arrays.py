"""Networks from weight matrices."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from threshproof.core.errors import InputError, located, no_such
from threshproof.importers.features import Domain, stated_features
from threshproof.model.layers import Layer
from threshproof.model.matrices import Convolution, Matrix
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron


def from_arrays(
    weights: Sequence[Any],
    biases: Sequence[Any],
    *,
    activation: Literal["step", "sign"],
    domain: Domain,
    names: Iterable[str] | None = None,
    classes: Iterable[Any] | None = None,
) -> Model:
    """The network whose layers compute `x @ weights[i] + biases[i]`, in exact arithmetic.

    A hidden unit gives 1 when its sum is 0 or more, and otherwise 0 ("step") or -1 ("sign"). One
    output is a cut-off at 0 or more; of several, the first largest wins. A matrix may be sparse, or
    a `Convolution`, which takes a bias for each unit or for each channel.
    """
    if activation not in ("step", "sign"):
        raise no_such("activation", activation, ("step", "sign"))
    if len(weights) != len(biases) or not len(weights):
        raise InputError(f"there are {len(weights)} weight matrices and {len(biases)} bias vectors")
    layers = []
    for depth, (matrix, offsets) in enumerate(zip(weights, biases, strict=True)):
        with located(f"layer {depth}"):
            is_shaped = hasattr(matrix, "tocsr") or isinstance(matrix, np.ndarray | Convolution)
            matrix = matrix if is_shaped else np.asarray(matrix, object)
            if len(matrix.shape) != 2:
                raise InputError("the weights must be a matrix of inputs by units")
            offsets = np.ravel(np.asarray(offsets, object))
            if isinstance(matrix, Convolution) and len(offsets) == matrix.image[0]:
                offsets = np.repeat(offsets, len(matrix) // len(offsets))
            layer = Layer(matrix if isinstance(matrix, Convolution) else matrix.T, offsets)
        kind = activation if depth else domain
        layers.append(_over_signs(layer) if isinstance(kind, str) and kind == "sign" else layer)
    features = stated_features(layers[0].width, domain, names)
    return as_neuron(Model(features, layers, classes=classes))


def _over_signs(layer: Layer) -> Layer:
    """The layer over bits, where its inputs are -1 or 1: twice a bit, less 1."""
    rows: Any = layer.weights
    if isinstance(rows, Matrix):
        totals, rows = rows.totals(), rows.mapped(lambda values: values, 2)
    else:
        totals = [Fraction(sum(row), layer.scale) for row in rows]
        rows = [[Fraction(2 * weight, layer.scale) for weight in row] for row in rows]
    pairs = zip(layer.biases, totals, strict=True)
    return Layer(rows, [Fraction(bias, layer.scale) - total for bias, total in pairs])
