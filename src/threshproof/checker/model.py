"""A saved model as threshold gates."""

import math
from bisect import bisect_right
from functools import cache
from typing import Any

from .conditions import Conditions
from .features import Feature, position, scope_of
from .gates import Gates, Sum, add, number, over, require
from .wording import plural

_RULES_SHOWN = 300  # characters


class Model:
    """A saved model's gates. With `moved`, that feature is read from one more axis: a second row.

    With `surely` a gate passes only if it does under every rounding that the model allows.
    """

    def __init__(self, saved: dict[str, Any], gates: Gates | None = None, moved: int = -1) -> None:
        self.saved, self.classes = saved, saved["classes"]
        self.features = features = [Feature(feature) for feature in saved["features"]]
        self._places = {feature.name: place for place, feature in enumerate(features)}
        self._check_sizes()
        self.axis = [len(features) if f == moved else f for f in range(len(features))]
        self.gates = gates or Gates([f.kind for f in features], [f.domain for f in features])
        self.layers = [self._layer(depth, layer) for depth, layer in enumerate(saved["layers"])]
        self.hidden, self.beats = cache(self._hidden), cache(self._beats)
        self.condition = Conditions(self.gates, features, self.axis, self.index).read
        self.rules = [self.condition(rule) for rule in saved["rules"]]

    def _check_sizes(self) -> None:
        layers, width = self.saved["layers"], len(self.features)
        require(len(self._places) == width, "two features have one name")
        require(layers and not any(layers[-1]["strict"]), "its last layer must hold scores")
        for layer in layers:
            require(all(len(row) == width for row in layer["weights"]), "a unit has wrong inputs")
            width = len(layer["weights"])
            require(width and set(map(len, layer.values())) == {width}, "a layer is ragged")
            require(min(map(number, layer["rounding"])) >= 0, "a rounding bound is negative")
        require(
            len(set(self.classes)) == len(self.classes) == max(width, 2), "it has wrong classes"
        )

    def index(self, name: str) -> int:
        require(name in self._places, f"the model has no feature {name!r:.60}")
        return self._places[name]

    def label(self, label: Any) -> int:
        return position(self.classes, label, f"the model has no class {label!r:.60}")

    def scope(self) -> str:
        parts = scope_of(self.features) or ["there is one input"]
        rules = " and ".join(f"({text})" for _, text in self.rules)
        if len(rules) > _RULES_SHOWN:
            rules = f"the model's {plural(len(self.rules), 'rule')}"
        return "; ".join(parts + [f"only inputs that meet {rules} exist"] * bool(rules))

    def _layer(self, depth: int, layer: dict[str, Any]) -> list[tuple[Any, int, int]]:
        """Each unit in integers: its weights (in the first layer, its Sum), bias and rounding."""
        tables = [w for row in layer["weights"] for w in row if isinstance(w, dict)]
        require(not (depth and tables) and all(w["scores"] for w in tables), "it has a wrong table")
        rows = [
            [w if isinstance(w, dict) else {"slope": w, "scores": []} for w in row]
            for row in layer["weights"]
        ]
        texts = {text for row in rows for w in row for text in (w["slope"], *w["scores"])}
        exact = {text: number(text) for text in {*texts, *layer["biases"], *layer["rounding"]}}
        scale = math.lcm(*{value.denominator for value in exact.values()})
        whole = {text: int(value * scale) for text, value in exact.items()}
        units: list[tuple[Any, int, int]] = []
        for row, bias, error in zip(rows, layer["biases"], layer["rounding"], strict=True):
            weights = [(whole[w["slope"]], [whole[s] for s in w["scores"]]) for w in row]
            unit = [slope for slope, _ in weights] if depth else self._sum(weights, whole[bias])
            units.append((unit, whole[bias], whole[error]))
        return units

    def _sum(self, weights: list[tuple[int, list[int]]], bias: int) -> Sum:
        slopes, tables = {}, {}
        for axis, feature, (slope, scores) in zip(self.axis, self.features, weights, strict=True):
            cuts = feature.cuts
            may_slope = feature.has_slope or (feature.saved["type"] == "binary" and not scores)
            fits = len(scores) in (0, len(cuts) + 1) and (may_slope or not slope)
            require(fits, "a weight does not suit its feature")
            if feature.gap is not None:  # the slope must not act on the code for "missing"
                scores = scores or [0] * (len(cuts) + 1)
                scores[0] -= slope * int(feature.gap)
            elif scores and not feature.is_numeric and feature.high == 1:  # two values are one bit
                off, on = (scores[bisect_right(cuts, bit)] for bit in (0, 1))
                bias, slope, scores = bias + off, slope + on - off, []
            slopes[axis] = slope
            tables.update({axis: (tuple(cuts), tuple(scores))} if scores else {})
        return add([(1, Sum(slopes, tables, {}, bias))])

    def lead(self, depth: int, factors: dict[int, int], surely: bool) -> Sum:
        """A combination of one layer's sums, with each doubt settled against it if `surely`."""
        units = [(factor, *self.layers[depth][unit]) for unit, factor in factors.items()]
        error = sum(error for *_, error in units) * (-1 if surely else 1)
        if not depth:
            return add([(factor, total) for factor, total, _, _ in units], error)
        row = map(
            sum, zip(*([factor * w for w in row] for factor, row, _, _ in units), strict=True)
        )
        links = [(self.hidden(depth - 1, u, (w > 0) == surely), w) for u, w in enumerate(row) if w]
        return over(links, error + sum(factor * bias for factor, _, bias, _ in units))

    def _hidden(self, depth: int, unit: int, surely: bool) -> str:
        strict = self.saved["layers"][depth]["strict"][unit]
        return self.gates.gate(self.lead(depth, {unit: 1}, surely), strict)

    def _beats(self, winner: int, loser: int, surely: bool) -> str:
        factors = {0: winner - loser} if len(self.layers[-1]) == 1 else {winner: 1, loser: -1}
        strict = (winner > loser) == (self.saved["ties"] == "first")
        return self.gates.gate(self.lead(len(self.layers) - 1, factors, surely), strict)

    def rivals(self, winner: int) -> list[int]:
        return [rival for rival in range(len(self.classes)) if rival != winner]

    def gives(self, winner: int, surely: bool) -> str:
        return self.gates.at_least(self.beats(winner, c, surely) for c in self.rivals(winner))

    def outranked(self, loser: int, rivals: list[int], surely: bool) -> str:
        return self.gates.at_least((self.beats(rival, loser, surely) for rival in rivals), 1)

    def allowed(self) -> str:
        return self.gates.at_least(gate for gate, _ in self.rules)
