"""Many ranges, and a limit on changes from a row, as one condition that is quick at any size."""

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from threshproof.circuit.circuit import Ball, RegionGate
from threshproof.circuit.gates import Gate
from threshproof.circuit.simplify import intersection
from threshproof.conditions.sums import col, count
from threshproof.conditions.trees import Among, Condition, Junction, Space, amount
from threshproof.model.axes import Axis, Domain
from threshproof.model.budget import paced
from threshproof.model.errors import InputError, listed, quoted
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.numbers import Number, exact
from threshproof.results.wording import plural

_FEW = 10


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Within(Junction):
    """Each feature of `ranges` is from its low end to its high one, and at most `flips` features
    differ from `row`, which has a value for every feature.

    It means just what its `parts` do. Those are comparisons, and are made only for a certificate,
    the cross-check, or a place in a condition where the region is not simply required.
    """

    ranges: Mapping[str, tuple[Any, Any]]
    row: Mapping[str, Any] | None
    flips: int
    space: Space | None

    def __init__(
        self,
        ranges: Mapping[str, tuple[Any, Any]] | None = None,
        row: Mapping[str, Any] | None = None,
        flips: int = 0,
        space: Space | None = None,
    ) -> None:
        vars(self).update(word="and", ranges=ranges or {}, row=row, flips=flips, space=space)

    @cached_property  # type: ignore[misc]
    def parts(self) -> tuple[Condition, ...]:
        parts = []
        for name, (low, high) in paced(self.ranges.items()):
            parts += [col(name) >= low, col(name) <= high]
        if self.row is not None:
            changes = (col(name) != value for name, value in self.row.items())
            parts.append(count(*changes) <= self.flips)
        return tuple(part.bound(self.space) if self.space else part for part in paced(parts))

    @property
    def mentions(self) -> Iterable[Condition]:
        values = ((name, (value,)) for name, value in (self.row or {}).items())
        return (Among(*named) for named in (*self.ranges.items(), *values))

    def bound(self, space: Space) -> Condition:
        named = [*map(space.index, self.ranges)], {*map(space.index, self.row or ())}
        for feature in map(space.features.__getitem__, named[0]):
            if not isinstance(feature, Numeric | Binary):
                raise InputError(f"feature {quoted(feature.name)} has categories, not a range")
        if self.row is not None and len(named[1]) < len(space.features):
            lacking = [f.name for place, f in enumerate(space.features) if place not in named[1]]
            raise InputError(f"the row has no value for {listed(lacking)}")
        return Within(self.ranges, self.row, self.flips, space)

    def gate(self, space: Space) -> Gate:
        features, box, ball = space.features, {}, None
        for name, (low, high) in paced(self.ranges.items()):
            index = space.index(name)
            box[index] = _codes(features[index], low, high)
        if self.row is not None:
            ball = Ball(tuple(f.code(self.row[f.name]) for f in paced(features)), self.flips)
        return RegionGate(box, ball, lambda: Junction.gate(self, space))

    def __str__(self) -> str:
        if len(self.ranges) + len(self.row or ()) <= _FEW:
            return super().__str__()
        ranges = [f"{plural(len(self.ranges), 'range')} of features hold"] * bool(self.ranges)
        flips = [f"the input is within {plural(self.flips, 'flip')} of the row"] * bool(self.row)
        return " and ".join(ranges + flips)

    def __repr__(self) -> str:
        return f"<Within: {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Within) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash((len(self.ranges), self.flips))


def _codes(feature: Feature, low: Any, high: Any) -> Domain:
    """The codes that pass both comparisons. Their limits are rounded as a float feature is."""
    if not isinstance(feature, Numeric):
        passing = (
            code
            for code, value in enumerate(feature.values)
            if value is not None and exact(low) <= amount(feature.name, value) <= exact(high)
        )
        return tuple((code, code) for code in passing)
    axis = feature.axis
    if axis.dtype == "int":
        ends: tuple[Number, Number] = math.ceil(exact(low)), math.floor(exact(high))
    else:
        ends = _nearest(axis, low), _nearest(axis, high)
    return intersection(axis.domain[feature.missing :], (ends,))


def _nearest(axis: Axis, value: Any) -> Number:
    """As `axis.nearest`, but the machine rounds what is a float already."""
    if not isinstance(value, float) or not abs(value) < 2.0**127:
        return axis.nearest(exact(value))
    if axis.dtype == "float32":
        [value] = struct.unpack("f", struct.pack("f", value))
    return int(value) if value.is_integer() else Fraction(*value.as_integer_ratio())
