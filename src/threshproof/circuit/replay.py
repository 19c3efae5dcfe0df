"""A model at one point, exactly. Every witness is replayed here.

In a large layer, floats settle every unit that is clear of its slack. The others, and all the units
of a small layer, are added up in Python integers.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from threshproof.circuit.layers import Margin, MarginGate, Sums, Unit
from threshproof.core.budget import tick
from threshproof.core.numbers import Number

State = tuple[list[bool], list[bool]]
"""For each unit of a layer, whether it is surely on, and whether it may be."""

_FEW_WEIGHTS = 400
_MARGIN_WORK = 10


class Replay:
    """The hidden units' `states` at a point, and the tests of the scores there."""

    def __init__(self, layers: Sequence[Sums], point: Sequence[Number]) -> None:
        self.point, self._last = point, layers[-1]
        self.states: list[State] = []
        for sums in layers[:-1]:
            self.states.append(self._state(sums))

    def _state(self, sums: Sums) -> State:
        layer = sums.layer
        on, maybe = [False] * len(layer), [False] * len(layer)
        unsettled: Sequence[int] = range(len(layer))
        totals: dict[int, int] = {}
        if sums.lookups:
            for feature, cuts, units, table in sums.lookups:
                span = bisect_right(cuts, self.point[feature])
                totals.update(zip(units, table[span], strict=True))
        elif len(layer) * layer.width > _FEW_WEIGHTS:
            on, maybe, unsettled = self._by_floats(sums)
        for unit in unsettled:
            if sums.below:
                low, high = _span(layer.entries(unit), layer.biases[unit], self.states[-1])
            else:
                low = high = totals[unit] if totals else sums.gate(unit).total(self.point)
            error, strict = layer.rounding[unit], layer.strict[unit]
            on[unit] = low > error if strict else low >= error
            maybe[unit] = high > -error if strict else high >= -error
        return on, maybe

    def _by_floats(self, sums: Sums) -> tuple[list[bool], list[bool], list[int]]:
        import numpy as np

        from threshproof.model.matrices import floats

        block, sure, loose = sums.thresholds
        if sums.below and block.links is not None:
            low, high = block.links.bound(*(np.array(flags)[:, None] for flags in self.states[-1]))
        else:
            low = high = block.sums(floats(self.point)[:, None])
        on, maybe = low[:, 0] >= sure, high[:, 0] >= loose
        unsettled = ~on & maybe & (block.slack > 0)
        return on.tolist(), maybe.tolist(), np.flatnonzero(unsettled).tolist()

    @cached_property
    def _scores(self) -> tuple[Sequence[Number], Sequence[Sequence[int]]]:
        """The scores less their biases; and for each unit in doubt, its weight in each."""
        last, matrix = self._last, self._last.layer.matrix
        if not last.below:
            return [gate.total(self.point) - gate.constant for gate in last.gates], ()
        on, maybe = self.states[-1]
        doubtful = [unit for unit, flag in enumerate(maybe) if flag and not on[unit]]
        if matrix and matrix.values.dtype.kind == "i" and matrix.values.itemsize < 8:
            import numpy as np

            rows = matrix.rows(np.arange(len(matrix)))
            sums = rows.sum(axis=1, dtype=np.int64, where=np.array(on)).astype(object)
            return sums * matrix.factor, rows[:, doubtful].T.astype(object) * matrix.factor
        scores = [sum(w for unit, w in row.items() if on[unit]) for row in last.entries]
        return scores, [[row.get(unit, 0) for row in last.entries] for unit in doubtful]

    @property
    def scores(self) -> list[Number] | None:
        """The exact scores, or None if they depend on a unit that rounding may switch."""
        sums, doubts = self._scores
        if len(doubts):
            return None
        pairs = zip(sums, self._last.biases, strict=True)
        return [Fraction(total + bias, self._last.layer.scale) for total, bias in pairs]

    def passes(self, margin: Margin, *, surely: bool) -> bool:
        tick(_MARGIN_WORK)  # a thousand classes can have half a million margins
        scores, doubts = self._scores
        total, *swings = (sum(f * each[u] for u, f in margin.factors) for each in (scores, *doubts))
        total += sum(swing for swing in swings if (swing > 0) != surely)
        total += margin.bias(self._last, surely=surely)
        return total > 0 if margin.strict else total >= 0

    def output(self, unit: Unit) -> bool:
        if isinstance(unit, MarginGate):
            return self.passes(unit.margin, surely=unit.surely)
        return self.states[unit.depth][not unit.surely][unit.place]


def _span(row: Mapping[int, int], bias: int, state: State) -> tuple[Number, Number]:
    tick(len(row))
    on, maybe = state
    low = bias + sum(w for unit, w in row.items() if (on if w > 0 else maybe)[unit])
    return low, bias + sum(w for unit, w in row.items() if (maybe if w > 0 else on)[unit])
