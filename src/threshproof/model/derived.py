"""Models made from other models: with an input set, cut off at a hidden unit, or rounded."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeVar

from threshproof.core.errors import InputError
from threshproof.core.numbers import to_text
from threshproof.model.document import feature_document
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model
from threshproof.model.source import Source

M = TypeVar("M", bound=Model)


def rebuilt(layer: Layer, rows: Sequence[Sequence[Any]], biases: Sequence[Any]) -> Layer:
    """A layer like `layer`, from other numbers over its scale."""
    return Layer(
        [map(layer.unscaled, row) for row in rows],
        map(layer.unscaled, biases),
        strict=layer.strict,
        rounding=map(layer.unscaled, layer.rounding),
    )


def with_value(model: M, name: str, value: Any) -> M:
    """The model over the other features, once one has a value."""
    [(index, code)] = model.scope.codes({name: value}).items()
    first = model.layers[0]
    rows = [row[:index] + row[index + 1 :] for row in first.weights]
    biases = [
        bias + score_of(model.features[index], row[index], model.features[index].value(code))
        for row, bias in zip(first.weights, first.biases, strict=True)
    ]
    features = model.features[:index] + model.features[index + 1 :]
    source = model.source and replace(
        model.source, columns=model.source.columns[:index] + model.source.columns[index + 1 :]
    )
    layers = [rebuilt(first, rows, biases), *model.layers[1:]]
    return model.replace(features=features, layers=layers, source=source)


def score_of(feature: Feature, weight: int | Table, value: Any, *, sloped: bool = True) -> Any:
    """What a weight adds for a value, with or without a numeric feature's slope."""
    scores, slope = weight if isinstance(weight, Table) else ([0] * (len(feature.cuts) + 1), weight)
    if isinstance(feature, Binary) and feature.wider:
        feature = feature.numeric
    if not isinstance(feature, Numeric):
        return scores[feature.code(value)] + slope * feature.code(value)
    if value is None:
        return scores[0]
    number = feature.code(value) if value in feature.unlisted else Fraction(value)
    return scores[feature.missing + bisect_right(feature.bins, number)] + slope * number * sloped


def hidden_unit(model: Model, layer: int, unit: int) -> Model:
    """The model whose class is the output, 0 or 1, of a hidden unit. Both are counted from 0."""
    sizes = [len(hidden) for hidden in model.layers[:-1]]
    if not (0 <= layer < len(sizes) and 0 <= unit < sizes[layer]):
        raise InputError(f"no unit {unit} in hidden layer {layer}; the hidden sizes are {sizes}")
    source = model.layers[layer]
    bias, error = (source.unscaled(part[unit]) for part in (source.biases, source.rounding))
    score = Layer([map(source.unscaled, source.weights[unit])], [bias], rounding=[error])
    ties: Any = "first" if source.strict[unit] else "last"
    layers = [*model.layers[:layer], score]
    kept: dict[str, Any] = {
        "rules": model.rules,
        "worst_error": model.worst_error,
        "source": model.source,
    }
    kept["dummies"] = model.dummies
    return Model(model.features, layers, ties=ties, **kept)


def rounded(model: M, decimals: int, *, truncate: bool = False) -> M:
    """The model with every weight and bias rounded, or cut towards 0, to so many decimals.

    It is a new, exact model. `diff` bounds the share of inputs on which the two differ.
    """
    if abs(decimals) > 300:
        raise InputError(f"{decimals} decimals is beyond the limit of 300")
    if model.has_steps:
        raise InputError(
            "this card has points in doubt; to round them, import it with exact_edges=True "
            "(--exact-edges), or from the fitted Scorecard"
        )
    step = Fraction(10) ** -decimals

    def short(weight: Any) -> Any:
        if isinstance(weight, Table):
            return Table(list(map(short, weight.scores)), short(weight.slope))
        return (math.trunc if truncate else round)(weight / step) * step

    layers = [
        Layer(
            [[short(layer.unscaled(weight)) for weight in row] for row in layer.weights],
            [short(layer.unscaled(bias)) for bias in layer.biases],
            strict=layer.strict,
        )
        for layer in model.layers
    ]
    # Its scope is still a choice, and it reads texts as before.
    source = model.source and Source("float64", 0, vectorizer=model.source.vectorizer)
    return model.replace(layers=layers, worst_error=0, rounds_monotonically=False, source=source)


def as_python(model: Model) -> str:
    """An expression that builds the model, with the package imported as `tp`."""
    features = ", ".join(map(_feature_source, model.features))
    layers = ", ".join(map(_layer_source, model.layers))
    return (
        f"tp.Model([{features}], [{layers}], classes={list(model.classes)}, "
        f"ties={model.ties!r}, rules={list(map(str, model.rules))}, "
        f"rounds_monotonically={model.rounds_monotonically})"
    )


def _feature_source(feature: Feature) -> str:
    document = feature_document(feature)
    options = "".join(f", {key}={document[key]!r}" for key in feature.options)
    if not isinstance(feature, Numeric):
        return f"tp.{type(feature).__name__}({feature.name!r}, {list(feature.values)}{options})"
    low, high, *bins = map(to_text, (feature.low, feature.high, *feature.bins))
    given = map(repr, (feature.name, low, high, feature.dtype, bins, feature.missing))
    return f"tp.Numeric({', '.join(given)}{options})"


def _layer_source(layer: Layer) -> str:
    """The stored integers, since a layer's common denominator changes no decision."""
    weights = repr(tuple(layer.weights)).replace("Table(", "tp.Table(")
    return f"tp.Layer({weights}, {layer.biases}, strict={layer.strict}, rounding={layer.rounding})"
