"""The inputs that a question speaks of, worked out from the features' stated facts alone.

These are a row's neighbourhood, the changes that recourse may propose, and the uniform measure.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, Steps
from threshproof.core.axes import LARGEST, Axis, Box, Domain, Point, Span
from threshproof.core.decimals import is_endless, typed
from threshproof.core.numbers import Number, exact
from threshproof.crosschecker.reference.gates import ModelGates, codes_of, every
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model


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


def masses(gates: ModelGates, place: int, most: int) -> dict[Number, Fraction] | None:
    """A code for each cell, with its mass before the rules are applied.

    None if there are over `most` cells, or if the feature is a float that is not worked out here.
    """
    feature = gates.model.features[place]
    domain = feature.axis.without(codes_of(feature, feature.absent))
    found: dict[Number, Fraction] | None = None
    if isinstance(feature, Numeric) and feature.dtype != "int":
        found = _by_bin(gates, place, feature, domain)
    elif (feature.axis.size or 0) <= most:
        codes = (code for low, high in domain for code in range(int(low), int(high) + 1))
        found = dict.fromkeys(codes, Fraction(1))
    return found if found and len(found) <= most else None


def _by_bin(
    gates: ModelGates, place: int, feature: Numeric, domain: Domain
) -> dict[Number, Fraction] | None:
    """Each bin has mass 1, evenly over its width. What rules leave of an endless bin has it all."""
    model, axis = gates.model, feature.axis
    weights = [row[place] for row in model.layers[0].weights]
    rules = [Circuit(model.scope.axes, gates.meets(rule), reduce=False) for rule in model.rules]
    rules = [rule for rule in rules if place in _features(rule)]
    if (
        any(weight.slope if isinstance(weight, Table) else weight for weight in weights)
        or any(place in gate.slopes for rule in rules for gate in rule.gates)
        or any(feature.low <= code <= feature.high for code in feature.special)
        or (len(model.layers) > 1 and model.cutoff is not None)  # a rounded edge is no bin
    ):
        return None
    cuts = {cut for rule in rules for cut in rule.cuts().get(place, ())}
    is_alone = all(_features(rule) == {place} for rule in rules)
    ruled = Circuit(model.scope.axes, every(*(rule.output for rule in rules)), reduce=False)
    anywhere = [each.domain[0][0] for each in model.scope.axes]

    def is_allowed(code: Number) -> bool:
        return ruled.holds([*anywhere[:place], code, *anywhere[place + 1 :]])

    def width(span: Span) -> Number:
        return axis.above(span[1]) - span[0]

    found = {}
    for whole in axis.cells(feature.cuts, domain):
        cells = axis.cells(cuts, (whole,))
        has_no_end = is_endless(typed(max(-whole[0], whole[1]), feature.dtype))
        if len(cells) == 1:
            found[whole[0]] = Fraction(1)
        elif has_no_end and is_alone:
            left = [low for low, _ in cells if is_allowed(low)]
            found |= dict.fromkeys(left[:1], Fraction(1))
        elif has_no_end or whole[1] == feature.high:  # the last float of a range has no width
            return None
        else:
            found |= {cell[0]: Fraction(width(cell), width(whole)) for cell in cells}
    return found


def _features(circuit: Circuit) -> set[int]:
    return {feature for gate in circuit.gates for feature in gate.features}
