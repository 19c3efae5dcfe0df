"""The changes that recourse may propose, and their distance from a row."""

from collections.abc import Mapping
from fractions import Fraction

from threshproof.circuit.gates import Gate, Steps
from threshproof.model.axes import Box, Point
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import Number


def allowed_moves(model: Model, point: Point, ways: Mapping[int, int]) -> Box:
    """No feature takes a new special value. Those in `ways` may only rise (1) or only fall (-1)."""
    box = {}
    for place, (feature, code) in enumerate(zip(model.features, point, strict=True)):
        domain = feature.axis.without(set(feature.special_codes) - {code})
        if place in ways and code in feature.special_codes:
            domain = ((code, code),)
        elif ways.get(place) == 1:
            domain = tuple((max(low, code), high) for low, high in domain if high >= code)
        elif ways.get(place) == -1:
            domain = tuple((low, min(high, code)) for low, high in domain if low <= code)
        box[place] = domain
    return box


def nearer_than(model: Model, point: Point, ways: Mapping[int, int], limit: Number) -> Gate:
    """The moves add up to less than `limit`, where any change of category counts as 1.

    Each number must have one of the `ways`, so that the sum is linear.
    """
    slopes, tables, room = {}, {}, Fraction(limit)
    numbers = [place for place, each in enumerate(model.features) if isinstance(each, Numeric)]
    room += sum(ways[place] * point[place] for place in numbers)
    for place, feature in enumerate(model.features):
        if isinstance(feature, Numeric):
            slopes[place] = -ways[place] * room.denominator
        else:
            codes = range(len(feature.values))
            costs = tuple(-room.denominator * (code != point[place]) for code in codes)
            tables[place] = Steps(tuple(codes[1:]), costs)
    return Gate(slopes, tables, constant=room.numerator, strict=True)
