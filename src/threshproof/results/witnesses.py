"""Values to show in place of the ends of bins, such as 1.8e308, where the engines leave them."""

from threshproof.conditions.examples import shortened
from threshproof.model.features import Numeric
from threshproof.model.labels import Value
from threshproof.model.model import Model
from threshproof.model.numbers import exact


def readable(model: Model, values: dict[str, Value]) -> dict[str, Value]:
    """The values with shorter floats, which neither the model nor its rules tell from these."""
    floats = (model.index(name) for name, value in values.items() if isinstance(value, float))
    places = () if model.layers[0].matrix else floats  # a matrix has no bins
    codes = {
        place: exact(values[feature.name])
        for place in places
        if isinstance(feature := model.features[place], Numeric) and feature.bins
    }
    if not codes:
        return values
    point = tuple(codes.get(place, 0) for place in range(len(model.features)))
    return values | model.values(shortened(point, [model], model.allowed), codes)
