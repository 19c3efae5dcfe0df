"""Bounds on one class's lead over another in a region, read from a network's layers."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from .gates import Number, add, number, require
from .model import Model
from .regions import Region, extremes

_MOST_INPUTS = 16

State = tuple[bool, bool]  # whether a unit is surely on, and whether it may be
Pattern = tuple[tuple[int, ...], list[State]]  # values of a table's inputs, and its units' states


class Leads:
    """`states` has each hidden layer's units, by intervals and under every rounding."""

    def __init__(self, model: Model, region: Region, tick: Callable[[], None]) -> None:
        self.model, self.region, self.tick = model, region, tick
        self.states: list[list[State]] = []
        for depth, layer in enumerate(model.layers[:-1]):
            self.states.append([self._state(depth, u, *self._span(u)) for u in range(len(layer))])

    def _span(self, unit: int) -> tuple[Number, Number]:
        self.tick()
        if not self.states:
            return extremes(self.model.gates, self.model.first_sum.__wrapped__(unit), self.region)
        layer = self.model.layers[len(self.states)]
        return _between(layer.row(unit), layer.bias(unit), self.states[-1])

    def _state(self, depth: int, unit: int, low: Number, high: Number) -> State:
        layer = self.model.layers[depth]
        error, strict = layer.rounding(unit), layer.field("strict", unit)
        return _passes(low - error, strict), _passes(high + error, strict)

    def surely_beats(self, winner: int, loser: int) -> bool:
        factors, strict = self.model.margin(winner, loser)
        row, bias, error = self.model.combined(len(self.states), factors)
        return _passes(_between(row, bias, self.states[-1])[0] - error, strict)

    def check_behind(self, own: int, proofs: list[dict[str, Any]], untied: bool) -> None:
        """No rival ever outranks `own`; and if `untied`, none has the same score either."""
        rivals = [rival for proof in proofs for rival, _ in proof["shifts"]]
        require(sorted(rivals) == self.model.rivals(own), "the tables do not cover the rivals")
        for proof in proofs:
            tables, listed = proof["tables"], [u for _, units in proof["tables"] for u in units]
            require(len(set(listed)) == len(listed), "a unit is in two tables")
            conflicts = list(map(self._conflict, proof["conflicts"]))
            patterns = [list(self._patterns(ins, units, conflicts)) for ins, units in tables]
            for rival, shifts in proof["shifts"]:
                factors, strict = self.model.margin(rival, own)
                row, bias, error = self.model.combined(len(self.states), factors)
                step = math.gcd(*row.values()) or 1  # every real sum is a multiple
                most = self._most(row, tables, patterns, shifts) // step * step
                is_behind = not _passes(most + bias + error, strict and not untied)
                require(is_behind, "the tables leave a rival able to win")

    def _conflict(self, values: list[tuple[int, bool]]) -> dict[int, bool]:
        """Values of first-layer units whose inequalities add up to one that the region fails."""
        self.tick()
        layer, conflict = self.model.layers[0], dict(values)
        fits = len(self.states) == 2 and all(0 <= unit < len(layer) for unit in conflict)
        require(fits, "a conflict does not fit the model")
        sums = [(1 if on else -1, self.model.first_sum(unit)) for unit, on in conflict.items()]
        total = add(sums, sum(map(layer.rounding, conflict)))
        require(extremes(self.model.gates, total, self.region)[1] < 0, "a conflict can occur")
        return conflict

    def _patterns(
        self, inputs: list[int], units: list[int], conflicts: list[dict[int, bool]]
    ) -> Iterator[Pattern]:
        """The states of some units of the last hidden layer, for all values of some before it."""
        depth = len(self.states) - 1
        layer = self.model.layers[depth]
        fits = depth and len(set(inputs)) == len(inputs) <= _MOST_INPUTS
        fits = fits and all(0 <= unit < layer.width for unit in inputs)
        require(fits and all(0 <= u < len(layer) for u in units), "a table does not fit the model")
        saved, hidden = self.model.saved, self.model.saved["layers"][:-1]
        is_exact = not any(number(text) for layer in hidden for text in set(layer["rounding"]))
        source = saved.get("source", {"two_valued": not number(saved["drift"])})
        require(is_exact or source.get("two_valued"), "a unit in doubt may be neither on nor off")
        barred = [each for each in conflicts if each.keys() <= set(inputs)]
        rows = [layer.row(unit) for unit in units]
        weights = [[row.pop(unit, 0) for unit in inputs] for row in rows]
        rests = [
            _between(row, layer.bias(unit), self.states[-2])
            for unit, row in zip(units, rows, strict=True)
        ]
        for values in product((0, 1), repeat=len(inputs)):
            self.tick()
            if not any(
                each.items() <= dict(zip(inputs, values, strict=True)).items() for each in barred
            ):
                sums = (_dot(own, values) for own in weights)
                parts = zip(units, rests, sums, strict=True)
                yield values, [self._state(depth, u, a + s, b + s) for u, (a, b), s in parts]

    def _most(
        self, row: dict[int, int], tables: Any, patterns: list[list[Pattern]], shifts: Any
    ) -> Number:
        """Each table gains its shifts where its inputs are on, and each input loses them again."""
        require(len(shifts) == len(tables), "the shifts do not fit the tables")
        row, owed, total = dict(row), dict[int, Number](), list[Number]()
        for (inputs, units), listed, texts in zip(tables, patterns, shifts, strict=True):
            self.tick()
            require(len(texts) == len(inputs), "the shifts do not fit the tables")
            own = [number(text) * self.model.layers[-1].scale for text in texts]
            weights = dict(enumerate(row.pop(unit, 0) for unit in units))
            scores = (_between(weights, 0, states)[1] + _dot(own, on) for on, states in listed)
            total.append(max(scores, default=0))  # with no pattern, the region has no point
            for unit, shift in zip(inputs, own, strict=True):
                owed[unit] = owed.get(unit, 0) - shift
        total += [max(shift, 0) for shift in owed.values()]
        return sum(total) + _between(row, 0, self.states[-1])[1]


def _between(row: dict[int, int], bias: int, states: list[State]) -> tuple[int, int]:
    low = high = bias
    for unit, weight in row.items():
        on, maybe = states[unit]
        if on:
            low, high = low + weight, high + weight
        elif maybe:
            low, high = low + min(weight, 0), high + max(weight, 0)
    return low, high


def _dot(weights: list[Any], values: tuple[int, ...]) -> Number:
    return sum(weight for weight, on in zip(weights, values, strict=True) if on)


def _passes(total: Number, strict: bool) -> bool:
    return total > 0 if strict else total >= 0
