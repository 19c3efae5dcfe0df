"""A condition that is a box and a ball, which an engine takes as they are."""

from dataclasses import dataclass
from typing import Any

from threshproof.circuit.circuit import Ball, RegionGate
from threshproof.circuit.gates import Gate
from threshproof.conditions.trees import Among, Compare, Condition, Junction, Space
from threshproof.model.axes import Box, Span
from threshproof.model.features import Feature, Numeric


@dataclass(frozen=True, eq=False)
class InBox(Condition):
    """The points of `box` and `ball`, of which there is at least one, in the codes of `space`.

    It reads as `words`. Only certificates and encodings need it spelt out, test by test.
    """

    space: Space
    box: Box
    ball: Ball | None
    words: str

    def bound(self, space: Space) -> Condition:
        features = self.space.features
        parts: list[Condition] = [
            Junction("or", tuple(_between(features[place], span) for span in domain))
            for place, domain in self.box.items()
        ]
        if self.ball:
            pairs = zip(features, self.ball.centre, strict=True)
            moved = tuple((~_between(feature, (code, code)), -1) for feature, code in pairs)
            parts.append(Compare(moved, -self.ball.radius, strict=False))
        return Junction("and", tuple(parts)).bound(space)

    def gate(self, space: Space) -> Gate:
        return RegionGate(self.box, self.ball, lambda: self.bound(space).gate(space))

    def to_json(self) -> list[Any]:
        return self.bound(self.space).to_json()

    def __str__(self) -> str:
        return self.words


def _between(feature: Feature, span: Span) -> Condition:
    low, high = span
    if isinstance(feature, Numeric) and feature.value(low) is not None:
        ends = (1, low), (-1, -high)
        return Junction("and", tuple(Compare(((feature.name, w),), end, False) for w, end in ends))
    codes = [low] if low == high else range(int(low), int(high) + 1)
    return Among(feature.name, tuple(map(feature.value, codes)))
