"""Counterexamples that can be read. Engines give the ends of bins, such as 1.8e308 or 10.49999."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import ROUND_DOWN, ROUND_UP, Context
from fractions import Fraction
from itertools import islice

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import Compiled
from threshproof.circuit.network import Network
from threshproof.core.axes import Axis, Point, contains
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Feature, Numeric

_MOST_DIGITS = 6
_MOST_PLACES = 17
MOST_READ = 16
"""Tidying a number takes many evaluations, and nobody reads an example with more to tidy."""


def shortened(row: Point, models: Sequence[Network], premise: Gate) -> Point:
    """A row with shorter numbers, which neither the models nor the premise tell from `row`."""
    if any(model.layers[0].matrix for model in models):  # its inputs have slopes, and are many
        return row
    scope, short = models[0].scope, list(row)
    sums = [gate for each in models for gate in each.sums[0].gates]
    conditions = Circuit(scope.axes, premise)
    sloped = {f for gate in (*sums, *conditions.gates) for f in gate.slopes}
    cuts = conditions.cuts()
    for f, (feature, code) in enumerate(zip(scope.features, row, strict=True)):
        if isinstance(feature, Numeric) and f not in sloped and not _is_short(code, feature.axis):
            for low, high in feature.axis.cells(
                [*feature.cuts, *cuts.get(f, ())], feature.ordinary
            ):
                if low <= code <= high:
                    short[f] = _shortest(low, high, feature.axis, code)
    return tuple(short)


def rounded(point: Point, features: Mapping[int, Feature], holds: Callable[[Point], bool]) -> Point:
    """The point with the long floats of some places cut to as few digits as it `holds` with."""
    floats = ((f, x) for f, x in features.items() if x.axis.dtype != "int")
    long = ((f, x) for f, x in floats if not _is_short(point[f], x.axis))
    few = list(islice(long, MOST_READ + 1))
    for f, feature in few if len(few) <= MOST_READ else ():
        trials = ((*point[:f], code, *point[f + 1 :]) for code in _roundings(point[f], feature))
        point = next(filter(holds, trials), point)
    return point


def _roundings(code: Number, feature: Feature) -> Iterator[Number]:
    """Shorter ordinary values on either side of an ordinary one."""
    domain = feature.ordinary
    for digits in range(2, _MOST_DIGITS + 1) if contains(domain, code) else ():
        for way in (ROUND_DOWN, ROUND_UP):
            short = Fraction(Context(digits, way).create_decimal(float(code)))
            if contains(domain, short) and contains(domain, near := feature.axis.nearest(short)):
                yield near


def _is_short(code: Number, axis: Axis) -> bool:
    is_small = max(code, -code) < 10 ** (2 * _MOST_DIGITS)
    return is_small and axis.nearest(Fraction(f"{float(code):.{_MOST_DIGITS}g}")) == code


def _shortest(low: Number, high: Number, axis: Axis, otherwise: Number) -> Number:
    """A number with few decimal places, at the smaller end of a span, or 0 if both are huge."""
    end, inward = (low, math.ceil) if low + high >= 0 else (high, math.floor)
    if low <= 0 <= high and max(end, -end) >= 10 ** (2 * _MOST_DIGITS):
        return 0
    if _is_short(end, axis):
        return end
    for places in range(_MOST_PLACES):
        if low <= (near := axis.nearest(Fraction(inward(end * 10**places), 10**places))) <= high:
            return near
    return otherwise


def readable(model: Compiled, values: dict[str, Value]) -> dict[str, Value]:
    """The values with shorter floats, which neither the model nor its rules tell from these."""
    floats = (model.scope.index(name) for name, value in values.items() if isinstance(value, float))
    places = () if model.layers[0].matrix else floats  # a matrix has no bins
    codes = {
        place: exact(values[feature.name])
        for place in places
        if isinstance(feature := model.scope.features[place], Numeric) and feature.bins
    }
    if not codes:
        return values
    point = tuple(codes.get(place, 0) for place in range(len(model.scope.features)))
    return values | model.scope.values(shortened(point, [model], model.rules), codes)
