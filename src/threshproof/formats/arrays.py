"""Networks from weight matrices."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal

from threshproof.model.errors import InputError, located, no_such, quoted
from threshproof.model.features import Binary, Feature, Floats, Numeric, unnamed
from threshproof.model.layers import Layer
from threshproof.model.model import Model
from threshproof.model.neuron import narrowed

Domain = Literal["binary", "sign"] | tuple[float, float]


def stated_features(
    size: int, domain: Domain, names: Iterable[str] | None, dtype: Floats = "float64"
) -> Sequence[Feature]:
    """Inputs that are 0 or 1 ("binary"), -1 or 1 ("sign"), or in the range `(low, high)`.

    A range is of whole numbers if both its ends are ints, and otherwise of floats of `dtype`.
    """
    names = [feature.name for feature in unnamed(size)] if names is None else list(names)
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
        return [Numeric(name, *domain, "int" if is_whole else dtype) for name in names]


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
    output is a cut-off at 0 or more; of several, the first largest wins.
    """
    if activation not in ("step", "sign"):
        raise no_such("activation", activation, ("step", "sign"))
    if len(weights) != len(biases) or not len(weights):
        raise InputError(f"there are {len(weights)} weight matrices and {len(biases)} bias vectors")
    import numpy as np

    layers = []
    for depth, (matrix, offsets) in enumerate(zip(weights, biases, strict=True)):
        with located(f"layer {depth}"):
            if np.ndim(np.asarray(matrix, object)) != 2:
                raise InputError("the weights must be a matrix of inputs by units")
            layer = Layer(np.asarray(matrix, object).T, np.ravel(np.asarray(offsets, object)))
        kind = activation if depth else domain
        if isinstance(kind, str) and kind == "sign":  # -1 or 1 is twice a bit, less 1
            rows: Any = layer.weights
            layer = Layer(
                [[Fraction(2 * w, layer.scale) for w in row] for row in rows],
                [
                    Fraction(b - sum(r), layer.scale)
                    for b, r in zip(layer.biases, rows, strict=True)
                ],
            )
        layers.append(layer)
    features = stated_features(len(layers[0].weights[0]), domain, names)
    return narrowed(Model(features, layers, classes=classes))
