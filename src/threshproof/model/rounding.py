"""The bound on a model's rounding within a scope, and its layers as that scope needs them.

Only the first layer reads the features, so only its bound depends on the scope. That bound is
linear in the largest magnitudes of the features, each taken as at least 1.
"""

import math
from dataclasses import replace
from fractions import Fraction

from threshproof.core.axes import Box
from threshproof.core.numbers import Number
from threshproof.model.features import Categorical
from threshproof.model.layers import Layer, Table, rescaled
from threshproof.model.model import Model
from threshproof.model.scope import Scope

_TO_FLOAT32 = 2**30
"""The ratio of the two unit roundoffs, doubled because the bound grows faster than they do."""


def error_bounds(model: Model, scope: Scope) -> list[Fraction]:
    """How far each first-layer sum of the deployed model can be from the exact one."""
    scale, bounds = _scaled_bounds(model, scope)
    return [Fraction(bound, scale) for bound in bounds]


def layers_in(model: Model, scope: Scope) -> tuple[Layer, ...]:
    """The layers with the scope's bound on rounding, and a score for each of its categories."""
    if scope.base is None:
        return model.layers
    first, *later = model.layers
    scale, bounds = _scaled_bounds(model, scope)
    first = _finer(_with_new_categories(first, scope), scale // first.scale)
    layers = (first.varied(rounding=bounds), *later)
    if scope.is_exact:
        return tuple(layer.varied(rounding=(0,) * len(layer)) for layer in layers)
    return layers


def restated(model: Model, scope: Scope) -> Model:
    """A new model whose own scope is a wider one. This is for making models, not for questions."""
    growth = _growth(model, scope) or 1
    if (source := model.source) and scope.widened:
        source = replace(source, sparse=())
    source = source and replace(source, reach=math.ceil(source.reach * growth))
    return model.varied(
        features=scope.features,
        layers=layers_in(model, scope),
        worst_error=model.worst_error * math.ceil(growth),
        source=source,
    )


def _scaled_bounds(model: Model, scope: Scope) -> tuple[int, tuple[int, ...]]:
    """A scale, and the first layer's bounds as whole numbers over it."""
    first = model.layers[0]
    times, bounds = 1, first.rounding
    if (growth := _growth(model, scope)) is not None:
        if model.worst_error:  # the scale must be fine enough to hold the bound
            times = 1 << (16 // (model.worst_error * first.scale)).bit_length()
        least = model.worst_error * first.scale
        bounds = tuple(math.ceil(max(bound, least) * times * growth) for bound in bounds)
    if scope.error_cap is not None:
        bounds = tuple(min(bound, scope.error_cap * times) for bound in bounds)
    return first.scale * times, bounds


def _growth(model: Model, scope: Scope) -> Number | None:
    """How many times the bound grows. None if no number that is computed with was widened."""
    is_imported = model.source or model.worst_error
    growths = [
        growth
        for index, growth in scope.growths.items()
        if is_imported or not _is_binned(model.layers[0], index)
    ]
    if scope.in_float32:
        return max(growths, default=1) * _TO_FLOAT32
    return max(growths, default=None)


def _is_binned(layer: Layer, index: int) -> bool:
    weights = (row[index] for row in layer.weights)
    slopes = (weight.slope if isinstance(weight, Table) else weight for weight in weights)
    return layer.matrix is None and not any(slopes)


def _with_new_categories(layer: Layer, scope: Scope) -> Layer:
    """A category that a row or condition added scores as the stand-in for unseen ones does."""
    for index in scope.widened:
        old, new = (scope.base or scope).features[index], scope.features[index]
        if not (isinstance(old, Categorical) and isinstance(new, Categorical)):
            continue
        if added := len(new.values) - len(old.values):
            stand_in = old.code(old.unseen)
            rows = (_padded(row, index, stand_in, added) for row in layer.weights)
            layer = layer.varied(weights=tuple(rows))
    return layer


def _padded(
    row: tuple[int | Table, ...], index: int, code: int, times: int
) -> tuple[int | Table, ...]:
    if not isinstance(weight := row[index], Table):
        return row
    table = Table((*weight.scores, *[weight.scores[code]] * times))
    return (*row[:index], table, *row[index + 1 :])


def _finer(layer: Layer, times: int) -> Layer:
    """The same layer over a larger scale."""
    if times == 1:
        return layer
    if layer.matrix is None:
        weights: object = tuple(tuple(rescaled(w, 1, times) for w in row) for row in layer.weights)
    else:
        weights = layer.matrix.mapped(lambda values: values, layer.matrix.factor * times)
    biases = tuple(bias * times for bias in layer.biases)
    return layer.varied(weights=weights, biases=biases, scale=layer.scale * times)


def about_box(model: Model, scope: Scope, box: Box) -> Scope:
    """The scope with the smaller bound that holds for the inputs of a box, if there is one."""
    if not (model.source and (model.source.whole or model.source.sparse)):
        return scope
    size: Number = 0
    is_whole, nonzero = True, 0
    for feature, axis in enumerate(scope.axes):
        domain = box.get(feature, axis.domain)
        nonzero += domain != ((0, 0),)
        for low, high in domain:
            is_whole &= axis.dtype == "int" or (low == high and low.denominator == 1)
            size = max(size, -low, high)
    return about_inputs(model, scope, nonzero, size if is_whole else None)


def about_inputs(model: Model, scope: Scope, nonzero: int, whole_up_to: Number | None) -> Scope:
    """The same for inputs with so many entries that are not 0, which may all be whole numbers."""
    source, first = model.source, model.layers[0]
    if not source or scope.in_float32 or len(model.features) != math.prod(source.shape):
        return scope
    bounds = [bound for count, bound in source.sparse if nonzero <= count and not scope.widened]
    if source.whole and whole_up_to is not None and whole_up_to <= source.whole[0]:
        bounds.append(source.whole[1])
    if not bounds:
        return scope
    return scope.varied(error_cap=math.ceil(min(bounds) * first.scale))
