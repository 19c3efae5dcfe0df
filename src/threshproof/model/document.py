"""A model as JSON data. It is what a .json file holds, and what a certificate is tied to."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from fractions import Fraction
from functools import cache
from typing import Any

from threshproof.core.numbers import to_text
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model
from threshproof.model.source import Source

FORMAT = "threshproof-model"
VERSION = 3
_MOST_SPELLED_OUT = 400
"""A dense array with so few weights is written as rows that a person can read."""


def to_document(model: Model) -> dict[str, Any]:
    optional = {
        "source": model.source and _source_document(model.source),
        "cutoff": None if model.cutoff is None else to_text(model.cutoff),
        "spreads": {name: to_text(size) for name, size in model.spreads.items()},
        "dummies": list(map(list, model.dummies)),
    }
    return {
        "format": FORMAT,
        "version": VERSION,
        "name": model.name,
        "classes": list(model.classes),
        "ties": model.ties,
        "features": [feature_document(feature) for feature in model.features],
        "layers": [_layer_document(layer) for layer in model.layers],
        "rules": [rule.to_json() for rule in model.rules],
        "drift": to_text(model.worst_error),
        "rounds_monotonically": model.rounds_monotonically,
    } | {key: value for key, value in optional.items() if value}


def _source_document(source: Source) -> dict[str, Any]:
    known: dict[str, Any] = {
        "digest": source.digest,
        "shape": list(source.shape),
        "outputs": source.outputs,
    }
    known |= {"dense_only": source.dense_only, "whole": _texts(source.whole)}
    known |= {"two_valued": source.two_valued, "adds_tables": source.adds_tables}
    known |= {"scores_text": source.scores_text}
    known |= {"sparse": [[count, to_text(bound)] for count, bound in source.sparse]}
    if source.vectorizer:
        settings = asdict(source.vectorizer).items()
        known["vectorizer"] = {key: list(x) if isinstance(x, tuple) else x for key, x in settings}
    return {
        "dtype": source.dtype,
        "reach": to_text(source.reach),
        "columns": list(source.columns),
        "unsure": [[name, *_texts(ends)] for name, *ends in source.unsure],
    } | {key: value for key, value in known.items() if value}


def _texts(numbers: Iterable[Any]) -> list[Any]:
    return [to_text(number) if isinstance(number, int | Fraction) else number for number in numbers]


def feature_document(feature: Feature) -> dict[str, Any]:
    options = feature.options
    for key in (key for key, value in options.items() if isinstance(value, tuple)):
        options[key] = (list if type(feature) is Categorical else _texts)(options[key])
    if not isinstance(feature, Numeric):
        kind = "binary" if isinstance(feature, Binary) else "categorical"
        return {"name": feature.name, "type": kind, "values": list(feature.values)} | options
    return {
        "name": feature.name,
        "type": feature.dtype,
        "low": to_text(feature.low),
        "high": to_text(feature.high),
        "bins": [to_text(start) for start in feature.bins],
        "missing": feature.missing,
    } | options


def _layer_document(layer: Layer) -> dict[str, Any]:
    def text(stored: int | Table) -> Any:
        weight = layer.unscaled(stored)
        if isinstance(weight, Table):
            return {"scores": list(map(to_text, weight.scores)), "slope": to_text(weight.slope)}
        return to_text(weight)

    matrix, run = layer.matrix, 1
    weights: Any = None
    if matrix is not None:
        from threshproof.model.matrices import Convolution, Dense
        from threshproof.model.packing import packed

        if not isinstance(matrix, Dense) or matrix.values.size > _MOST_SPELLED_OUT:
            weights = packed(matrix, layer.scale)
        run = len(layer) // matrix.image[0] if isinstance(matrix, Convolution) else 1

    def by_channel(values: Sequence[Any]) -> list[Any]:
        """One entry for each channel, if all of its units have the same."""
        firsts = values[::run]
        is_shared = all(
            values[u * run : (u + 1) * run].count(v) == run for u, v in enumerate(firsts)
        )
        return list(firsts if is_shared else values)

    number = cache(text)
    return {
        "weights": weights or [list(map(text, row)) for row in layer.weights],
        "biases": list(map(number, by_channel(layer.biases))),
        "strict": by_channel(layer.strict),
        "rounding": list(map(number, by_channel(layer.rounding))),
    }
