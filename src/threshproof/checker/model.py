"""A saved model as threshold gates."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from .conditions import Conditions
from .features import Feature, position, scope_of
from .gates import Gates, Sum, add, over, require
from .layers import Layer
from .wording import plural

_RULES_SHOWN = 300  # characters


class Model:
    """A saved model's gates. The features `moved` are read from more axes: a second row.

    With `surely` a gate passes only if it does under every rounding that the model allows.
    """

    def __init__(
        self, saved: dict[str, Any], gates: Gates | None = None, moved: Sequence[int] = ()
    ) -> None:
        self.saved, self.classes = saved, saved["classes"]
        self.features = features = [Feature(feature) for feature in saved["features"]]
        self._places = {feature.name: place for place, feature in enumerate(features)}
        self.layers = self._layers()
        self.axis = list(range(len(features)))
        for axis, place in enumerate(moved, len(features)):
            self.axis[place] = axis
        self.gates = gates or Gates([f.kind for f in features], [f.domain for f in features])
        self.first_sum = cache(self._first_sum)
        if isinstance(saved["layers"][0]["weights"], list):  # each weight must suit its feature
            list(map(self.first_sum, range(len(self.layers[0]))))
        self.hidden, self.beats = cache(self._hidden), cache(self._beats)
        self.condition = Conditions(self.gates, features, self.axis, self.index).read
        self.rules = [self.condition(rule) for rule in saved["rules"]]

    def _layers(self) -> list[Layer]:
        saved, width, layers = self.saved["layers"], len(self.features), list[Layer]()
        require(len(self._places) == width, "two features have one name")
        require(saved and not any(saved[-1]["strict"]), "its last layer must hold scores")
        for fields in saved:
            tables = (layer := Layer(fields, width)).tables
            fits = not (layers and tables) and all(table["scores"] for table in tables)
            require(fits, "it has a wrong table")
            layers, width = [*layers, layer], len(layer)
        require(
            len(set(self.classes)) == len(self.classes) == max(width, 2), "it has wrong classes"
        )
        return layers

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

    def _first_sum(self, unit: int) -> Sum:
        return self._sum(self.layers[0].row(unit), self.layers[0].bias(unit))

    def _sum(self, row: dict[int, Any], bias: int) -> Sum:
        slopes, tables = {}, {}
        for place, weight in row.items():
            slope, scores = weight if isinstance(weight, tuple) else (weight, [])
            axis, feature = self.axis[place], self.features[place]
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

    @cached_property
    def rounds(self) -> bool:
        return any(layer.rounding(unit) for layer in self.layers for unit in range(len(layer)))

    @property
    def _is_promised(self) -> bool:
        return bool(self.saved["rounds_monotonically"]) and list(map(len, self.layers)) == [1]

    @property
    def adds_points(self) -> bool:
        """Whether it is a card that rounds, whose total falls only if some feature's points do."""
        is_card = self.saved.get("source", {"adds_tables": "cutoff" in self.saved}).get(
            "adds_tables"
        )
        return bool(is_card) and self._is_promised and self.rounds

    @cached_property
    def _is_stepped(self) -> bool:
        """Whether it is a card whose hidden units each read one feature, through a table."""
        first, *later = self.layers
        if "cutoff" not in self.saved or list(map(len, later)) != [1]:
            return False
        rows = (list(first.row(unit).values()) for unit in range(len(first)))
        return all(
            len(row) <= 1 and all(isinstance(w, tuple) and not w[0] for w in row) for row in rows
        )

    @property
    def has_steps(self) -> bool:
        """Whether such a card promises that no higher value turns a unit off."""
        return bool(self.saved["rounds_monotonically"]) and self._is_stepped

    def _added_up(self, factors: dict[int, int], surely: bool) -> Sum:
        """The `lead` of such a card, with the units of each feature added up into one table."""
        first, tables = self.layers[0], dict[int, list[int]]()
        row, bias, error = self.combined(1, factors)
        for unit, points in row.items():
            doubt = -first.rounding(unit) if (points > 0) == surely else first.rounding(unit)
            least = first.field("strict", unit) - first.bias(unit) - doubt
            bias += points * (not first.row(unit) and least <= 0)
            for place, (_, scores) in first.row(unit).items():
                sums = zip(tables.get(place, [0] * len(scores)), scores, strict=True)
                tables[place] = [total + points * (score >= least) for total, score in sums]
        weights = {place: (0, scores) for place, scores in tables.items()}
        return self._sum(weights, bias - error if surely else bias + error)

    def is_binned(self, place: int) -> bool:
        """Whether a number acts only through its bins. If the model rounds, it must promise so."""
        sums = map(self.first_sum, range(len(self.layers[0])))
        is_sloped = any(self.axis[place] in total.slopes for total in sums)
        is_steady = self._is_promised or not self.rounds
        return self.features[place].is_numeric and not is_sloped and is_steady

    def combined(self, depth: int, factors: dict[int, int]) -> tuple[dict[int, int], int, int]:
        """The weights, bias and rounding bound of a combination of a later layer's sums."""
        layer, row = self.layers[depth], dict[int, int]()
        for unit, factor in factors.items():
            for place, weight in layer.row(unit).items():
                row[place] = row.get(place, 0) + factor * weight
        bias = sum(factor * layer.bias(unit) for unit, factor in factors.items())
        return row, bias, sum(map(layer.rounding, factors))

    def lead(self, depth: int, factors: dict[int, int], surely: bool) -> Sum:
        """A combination of one layer's sums, with each doubt settled against it if `surely`."""
        sign = -1 if surely else 1
        if not depth:
            error = sign * sum(map(self.layers[0].rounding, factors))
            return add([(factor, self.first_sum(unit)) for unit, factor in factors.items()], error)
        row, bias, error = self.combined(depth, factors)
        weights = sorted(pair for pair in row.items() if pair[1])
        links = ((self.hidden(depth - 1, u, (w > 0) == surely), w) for u, w in weights)
        return over(links, bias + sign * error)

    def _hidden(self, depth: int, unit: int, surely: bool) -> str:
        strict = self.layers[depth].field("strict", unit)
        return self.gates.gate(self.lead(depth, {unit: 1}, surely), strict)

    def margin(self, winner: int, loser: int) -> tuple[dict[int, int], bool]:
        """The factors of the scores in the winner's lead, and whether a tie loses."""
        factors = {0: winner - loser} if len(self.layers[-1]) == 1 else {winner: 1, loser: -1}
        return factors, (winner > loser) == (self.saved["ties"] == "first")

    def _beats(self, winner: int, loser: int, surely: bool) -> str:
        factors, strict = self.margin(winner, loser)
        if self._is_stepped:
            return self.gates.gate(self._added_up(factors, surely), strict)
        return self.gates.gate(self.lead(len(self.layers) - 1, factors, surely), strict)

    def rivals(self, winner: int) -> list[int]:
        return [rival for rival in range(len(self.classes)) if rival != winner]

    def gives(self, winner: int, surely: bool) -> str:
        return self.gates.at_least(self.beats(winner, c, surely) for c in self.rivals(winner))

    def outranked(self, loser: int, rivals: list[int], surely: bool) -> str:
        return self.gates.at_least((self.beats(rival, loser, surely) for rival in rivals), 1)

    def allowed(self) -> str:
        return self.gates.at_least(gate for gate, _ in self.rules)
