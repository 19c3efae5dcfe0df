"""Networks from weight matrices."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal

import numpy as np

from threshproof.model.alike import renamed
from threshproof.model.errors import InputError, located, no_such, quoted
from threshproof.model.features import Binary, Feature, Floats, Numeric
from threshproof.model.layers import Layer
from threshproof.model.matrices import Convolution, Matrix
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron

Domain = Literal["binary", "sign"] | tuple[float, float]


def stated_features(
    size: int, domain: Domain, names: Iterable[str] | None, dtype: Floats = "float64"
) -> Sequence[Feature]:
    """Inputs that are 0 or 1 ("binary"), -1 or 1 ("sign"), or in the range `(low, high)`.

    A range is of whole numbers if both its ends are ints, and otherwise of floats of `dtype`.
    """
    names = [f"x{index}" for index in range(size)] if names is None else list(names)
    if len(names) != size:
        raise InputError(f"there are {len(names)} names for {size} inputs")
    if isinstance(domain, str):
        if domain not in ("binary", "sign"):
            raise no_such("domain", domain, ("binary", "sign"))
        return [Binary(name, (-1, 1) if domain == "sign" else None) for name in names]
    if not isinstance(domain, tuple | list) or len(domain) != 2:
        raise InputError(f"a domain is 'binary', 'sign' or (low, high), not {quoted(domain)}")
    is_whole = all(isinstance(end, Integral) for end in domain)
    with located("domain"):
        first = Numeric(names[0] if names else "x0", *domain, "int" if is_whole else dtype)
    return [renamed(first, name) for name in names]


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
