"""The inputs within epsilon of a row, worked out from the features' stated facts alone."""

from dataclasses import replace

from threshproof.model.axes import LARGEST, Axis, Box, Domain, Point
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact


def is_number(feature: Feature) -> bool:
    if isinstance(feature, Binary):
        return all(type(value) in (int, float) for value in feature.values)
    return isinstance(feature, Numeric)


def within(model: Model, point: Point, epsilon: Number, spare: int = 0) -> tuple[Model, Box]:
    """The model with room for the neighbourhood, and its box. The rounding bounds stay as given.

    A range of floats ends at the float nearest to its exact end, or `spare` floats further out.
    """
    features, box = [], {}
    for place, (feature, code) in enumerate(zip(model.features, point, strict=True)):
        if isinstance(feature, Binary) and feature.inferred:
            feature = feature.numeric
        domain: Domain = ((code, code),)
        if isinstance(feature, Numeric):
            if code not in feature.special_codes:
                feature, domain = _moved(feature, code, epsilon, spare)
        elif is_number(feature):
            off, on = map(exact, feature.values)
            domain = feature.axis.domain if max(on - off, off - on) <= epsilon else domain
        features.append(feature)
        box[place] = domain
    return model.varied(features=tuple(features)), box


def _moved(feature: Numeric, code: Number, epsilon: Number, spare: int) -> tuple[Numeric, Domain]:
    if feature.inferred and feature.wider and epsilon.denominator > 1:
        feature = replace(feature, dtype=feature.wider, wider=None)
    axis = Axis((), feature.dtype)
    if feature.dtype == "int":
        low, high = axis.ceil(code - epsilon), axis.floor(code + epsilon)
    else:
        reach = epsilon + spare * axis.spacing(max(code, -code) + epsilon)
        largest = LARGEST[feature.dtype]
        low = axis.nearest(max(code - reach, -largest))
        high = axis.nearest(min(code + reach, largest))
    if feature.inferred:
        least = min(feature.low, axis.ceil(feature.clipped(low)))
        most = max(feature.high, axis.floor(feature.clipped(high)))
        feature = replace(feature, low=least, high=most)
    numbers = feature.axis.domain[feature.missing :]
    spans = ((max(low, first), min(high, last)) for first, last in numbers)
    return feature, tuple((first, last) for first, last in spans if first <= last)
