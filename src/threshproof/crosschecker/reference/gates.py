"""A model's stored layers and conditions as gates, one for one, with nothing simplified."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from threshproof.circuit.gates import Gate, Steps
from threshproof.conditions.trees import Among, Compare, Condition, Junction, Not
from threshproof.core.axes import BIT, Domain
from threshproof.core.budget import paced
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model


def every(*gates: Gate) -> Gate:
    return _at_least(len(set(gates)), gates)


def some(*gates: Gate) -> Gate:
    return _at_least(1, gates)


def negation(gate: Gate) -> Gate:
    return Gate(links={gate: -1})


def _at_least(count: int, gates: tuple[Gate, ...]) -> Gate:
    if len(gates) == count == 1:
        return gates[0]
    return Gate(links=dict.fromkeys(gates, 1), constant=-count)


class ModelGates:
    """The gates of one row of a model. `moved` gives some features other axes of the circuit.

    With `surely`, a gate passes only if it does under every rounding; without, if it may under
    some. With `exact`, the rounding bounds are left out.
    """

    def __init__(
        self, model: Model, moved: Mapping[int, int] | None = None, *, exact: bool = False
    ) -> None:
        self.model, self._moved = model, moved or {}
        self._errors = [[0 if exact else e for e in layer.rounding] for layer in model.layers]
        self.rounds = any(map(any, self._errors))
        self._units: dict[tuple[int, int, bool], Gate] = {}

    def beats(self, winner: int, loser: int, *, surely: bool) -> Gate:
        """One class ranks above another. A single score is the second class's, against 0."""
        model = self.model
        signs = {winner: 1, loser: -1}
        if len(model.layers[-1]) == 1:
            signs = {0: signs[1]}
        wins_a_tie = winner < loser if model.ties == "first" else winner > loser
        return self._test(len(model.layers) - 1, signs, not wins_a_tie, surely)

    def gives(self, own: int, *, surely: bool) -> Gate:
        return every(*(self.beats(own, rival, surely=surely) for rival in self._rivals(own)))

    def avoids(self, own: int, *, surely: bool) -> Gate:
        return some(*(self.beats(rival, own, surely=surely) for rival in self._rivals(own)))

    def allowed(self, gate: Gate) -> Gate:
        """The row meets the model's rules, and passes `gate`."""
        return every(gate, *map(self.meets, self.model.rules))

    def meets(self, condition: Condition) -> Gate:
        """The row meets a bound condition."""
        match condition:
            case Junction(word, parts):
                return (every if word == "and" else some)(*map(self.meets, parts))
            case Not(part):
                return negation(self.meets(part))
            case Among(name, values):
                index = self.model.scope.index(name)
                return self.among(index, codes_of(self.model.features[index], values))
            case Compare():
                return self._compared(condition)
        raise InternalError(f"the solvers do not know the condition {condition}")

    def among(self, index: int, codes: Iterable[Number]) -> Gate:
        """A feature has one of some codes."""
        axis, chosen = self.model.scope.axes[index], set(codes)
        cells = axis.cells([*chosen, *map(axis.above, chosen)])
        return self._step(index, cells, [low in chosen for low, _ in cells])

    def _rivals(self, own: int) -> list[int]:
        return [place for place in range(len(self.model.classes)) if place != own]

    def _step(self, index: int, cells: Domain, passes: list[bool]) -> Gate:
        table = _table(cells, list(map(int, passes)))
        return Gate(tables={self._moved.get(index, index): table}, strict=True)

    def _compared(self, condition: Compare) -> Gate:
        model, limit, strict = self.model, condition.limit, condition.strict
        scale = math.lcm(limit.denominator, *(factor.denominator for _, factor in condition.terms))
        slopes, links, present = {}, {}, []
        for operand, factor in condition.terms:
            if isinstance(operand, Condition):
                links[self.meets(operand)] = int(factor * scale)
                continue
            index = model.scope.index(operand)
            slopes[index] = int(factor * scale)
            if missing := codes_of(model.features[index], [None]):
                present.append(negation(self.among(index, missing)))
        slopes = {index: slope for index, slope in slopes.items() if slope}
        test = Gate(
            {self._moved.get(index, index): slope for index, slope in slopes.items()},
            links={link: weight for link, weight in links.items() if weight},
            constant=-int(limit * scale),
            strict=strict,
        )
        if len(slopes) == 1 and not links:  # SAT can decide a step in a float, but not a sum
            [(index, slope)] = slopes.items()
            axis, edge = model.scope.axes[index], Fraction(limit * scale, slope)
            cells = axis.cells([axis.ceil(edge), axis.above(edge)])
            leads = [slope * low + test.constant for low, _ in cells]
            test = self._step(index, cells, [x > 0 if strict else x >= 0 for x in leads])
        return every(test, *present)

    def unit(self, depth: int, unit: int, surely: bool) -> Gate:
        """A hidden unit is on."""
        key = (depth, unit, surely and any(map(any, self._errors[: depth + 1])))
        if key not in self._units:
            strict = self.model.layers[depth].strict[unit]
            self._units[key] = self._test(depth, {unit: 1}, strict, surely)
        return self._units[key]

    def _test(self, depth: int, signs: Mapping[int, int], strict: bool, surely: bool) -> Gate:
        """The test that some sums of a layer, each with a sign, add up to 0 or more."""
        layer = self.model.layers[depth]
        error = sum(self._errors[depth][unit] for unit in signs)
        constant = sum(sign * layer.biases[unit] for unit, sign in signs.items())
        constant += -error if surely else error
        slopes, tables, links = {}, {}, {}
        for index in paced(range(len(layer.weights[0]))):
            weights: list[tuple[int, Any]] = [
                (sign, layer.weights[unit][index]) for unit, sign in signs.items()
            ]
            if depth:
                if weight := sum(sign * each for sign, each in weights):
                    # A unit with a negative weight surely helps when it cannot possibly be on.
                    links[self.unit(depth - 1, index, surely == (weight > 0))] = weight
            elif any(weight for _, weight in weights):
                slope, table = _term(self.model.features[index], weights)
                place = self._moved.get(index, index)
                if slope:
                    slopes[place] = slope
                if len(set(table.scores)) > 1:
                    tables[place] = table
                else:
                    constant += table.scores[0]
        return Gate(slopes, tables, links, constant, strict)


def codes_of(feature: Feature, values: Iterable[Any]) -> list[Number]:
    """The codes of those of `values` that the feature takes."""
    if not isinstance(feature, Numeric):
        return [feature.values.index(value) for value in values if value in feature.values]
    numbers = [Fraction(value) for value in values if value is not None]
    codes: list[Number] = [feature.missing_code] * (feature.missing and None in values)
    return codes + [x for x in numbers if feature.axis.has(x) and feature.value(x) is not None]


def _table(cells: Domain, scores: list[int]) -> Steps:
    return Steps(tuple(low for low, _ in cells[1:]), tuple(scores))


def _term(feature: Feature, weights: list[tuple[int, Any]]) -> tuple[int, Steps]:
    """What some signed weights add for a feature, as a slope and a score for each cell."""

    def total(code: Number) -> Number:
        return sum(sign * amount(feature, weight, code) for sign, weight in weights)

    if feature.axis == BIT:
        return int(total(1) - total(0)), Steps((), (int(total(0)),))
    slope = sum(sign * (w.slope if isinstance(w, Table) else w) for sign, w in weights)
    cuts = feature.bins if isinstance(feature, Numeric) else range(len(feature.values))
    cells = feature.axis.cells(cuts)
    return slope, _table(cells, [int(total(low) - slope * low) for low, _ in cells])


def amount(feature: Feature, weight: Any, code: Number) -> Number:
    """What one stored weight adds for a code. See `Table`."""
    scores, slope = weight if isinstance(weight, Table) else ((), weight)
    if isinstance(feature, Binary) and feature.wider:
        entry = bisect_right(feature.bins, code)
    elif not isinstance(feature, Numeric):
        entry = int(code)
    elif feature.value(code) is None:
        entry, slope = 0, 0
    else:
        entry = feature.missing + bisect_right(feature.bins, code)
    total: Number = slope * code + (scores[entry] if scores else 0)
    return total
