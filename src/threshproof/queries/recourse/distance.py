"""How far a move goes, and to how many digits."""

import math
from collections.abc import Mapping
from fractions import Fraction

from threshproof.core.axes import Point
from threshproof.core.budget import paced
from threshproof.core.decimals import at_place, place_of
from threshproof.core.numbers import Number
from threshproof.model.features import Feature, Numeric
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.search.listing import Literals

_UNIT_DIGITS = 3
FLOAT_DIGITS = 5
MOVE_DIGITS = 4
_UNBOUNDED = 2**53
"""A range this wide is that of a type, and says nothing of the feature."""


class Metric:
    """The sum, over changed features, of the cost times the move in the feature's `units`.

    A change of category is one unit, and so is leaving a special value.
    """

    def __init__(
        self, model: Model, scales: Mapping[int, Number], costs: Mapping[int, Number]
    ) -> None:
        numbers = ((f, x) for f, x in enumerate(paced(model.features)) if isinstance(x, Numeric))
        self.units = {f: _unit(feature, model) for f, feature in numbers} | dict(scales)
        self.costs = costs
        self._rates = {f: Fraction(costs.get(f, 1), unit) for f, unit in self.units.items()}
        self._places: dict[int, Number] = {}
        self._features = model.features

    def rate(self, index: int, feature: Feature, code: Number) -> Number:
        """The distance of a move by 1 from a code, or of any move if it is not `is_graded`."""
        is_special = isinstance(feature, Numeric) and code in feature.special_codes
        if is_special or index not in self._rates:
            return self.costs.get(index, 1)
        return self._rates[index]

    def distance(self, scope: Scope, point: Point, moves: Literals) -> Number:
        top, bottom = 0, 1  # a Fraction would find its lowest terms at every step
        for index, new in moves.items():
            feature, old = scope.features[index], point[index]
            size, parts = self.rate(index, feature, old).as_integer_ratio()
            if is_graded(feature, old):
                (a, b), (c, d) = old.as_integer_ratio(), new.as_integer_ratio()
                size, parts = size * abs(a * d - b * c), parts * b * d
            common = math.lcm(bottom, parts)
            top, bottom = top * (common // bottom) + size * (common // parts), common
        return top if bottom == 1 else Fraction(top, bottom)

    def last_place(self, index: int, feature: Feature, old: Number, new: Number) -> Number:
        """The power of ten to which a float is written. A short move needs more digits."""
        place = self.coarsest_place(index)
        if old == new or not is_graded(feature, old):
            return place
        return min(place, place_of(max(new - old, old - new), MOVE_DIGITS))

    def coarsest_place(self, index: int) -> Number:
        """The `last_place` of a long move: the fifth digit of the range, or of ten units."""
        if index not in self._places:
            feature, extent = self._features[index], 10 * self.units.get(index, 1)
            if isinstance(feature, Numeric) and feature.low < feature.high:
                extent = min(extent, Fraction(feature.high - feature.low, 2))
            self._places[index] = place_of(extent, FLOAT_DIGITS)
        return self._places[index]


def is_graded(feature: Feature, code: Number) -> bool:
    """Whether one move from a code can be longer than another."""
    return isinstance(feature, Numeric) and code not in feature.special_codes


def origin(feature: Feature, code: Number) -> Number:
    """Where a move from a code starts. From a special number, it is amid the usual ones."""
    if not isinstance(feature, Numeric) or code not in feature.special_codes:
        return code
    return feature.axis.nearest(Fraction(sum(_outer_edges(feature) or _usual_span(feature)), 2))


def _outer_edges(feature: Numeric) -> tuple[Number, Number] | None:
    apart = {edge for code in feature.special for edge in (code, feature.axis.above(code))}
    edges = [e for e in feature.bins if feature.low < e <= feature.high and e not in apart]
    return (edges[0], edges[-1]) if edges else None


def _usual_span(feature: Numeric) -> tuple[Number, Number]:
    """The range, or the outermost edges of its bins if it is that of a whole type."""
    if feature.high - feature.low < _UNBOUNDED:
        return feature.low, feature.high
    return _outer_edges(feature) or (min(max(feature.low, 0), feature.high),) * 2


def _unit(feature: Numeric, model: Model) -> Number:
    """The spread, to a few digits so that the unit that is shown is the one that was used."""
    low, high = _usual_span(feature)
    size = model.spreads.get(feature.name) or high - low or max(low, -low) or 1
    place = place_of(size, _UNIT_DIGITS)
    return at_place(size, place)
