"""A model at one point, exactly. Every witness is replayed here.

In a large layer, floats settle every unit that is clear of its slack. The others, and all the units
of a small layer, are added up in Python integers.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from threshproof.circuit.contests import Contest, Lead
from threshproof.circuit.units import Unit
from threshproof.model.budget import tick
from threshproof.model.numbers import Number

if TYPE_CHECKING:
    from threshproof.model.model import Model

State = tuple[list[bool], list[bool]]
"""For each unit of a layer, whether it is surely on, and whether it may be."""

_FEW_WEIGHTS = 400
_CONTEST_WORK = 10


def hidden_states(model: "Model", point: Sequence[Number]) -> list[State]:
    states: list[State] = []
    for depth, layer in enumerate(model.layers[:-1]):
        on, maybe, unsettled = [False] * len(layer), [False] * len(layer), range(len(layer))
        if len(layer) * layer.width > _FEW_WEIGHTS:
            on, maybe, unsettled = _by_floats(model, depth, point, states)  # type: ignore[assignment]
        for unit in unsettled:
            if depth:
                low, high = _span(layer.entries(unit), layer.biases[unit], states[-1])
            else:
                low = high = model.first_sum(unit).total(point)
            error, strict = layer.rounding[unit], layer.strict[unit]
            on[unit] = low > error if strict else low >= error
            maybe[unit] = high > -error if strict else high >= -error
        states.append((on, maybe))
    return states


def _by_floats(
    model: "Model", depth: int, point: Sequence[Number], states: list[State]
) -> tuple[list[bool], list[bool], list[int]]:
    import numpy as np

    from threshproof.circuit.blocks import floats

    block, sure, loose = model.network.layers[depth]
    if depth and block.links is not None:
        low, high = block.links.bound(*(np.array(flags)[:, None] for flags in states[-1]))
    else:
        low = high = block.sums(floats(point)[:, None])
    on, maybe = low[:, 0] >= sure, high[:, 0] >= loose
    unsettled = ~on & maybe & (block.slack > 0)
    return on.tolist(), maybe.tolist(), np.flatnonzero(unsettled).tolist()


def _span(row: Mapping[int, int], bias: int, state: State) -> tuple[Number, Number]:
    tick(len(row))
    on, maybe = state
    low = bias + sum(w for unit, w in row.items() if (on if w > 0 else maybe)[unit])
    return low, bias + sum(w for unit, w in row.items() if (maybe if w > 0 else on)[unit])


class Evaluation:
    """The model at one point: its hidden units' `states`, and the tests of its scores."""

    def __init__(self, model: "Model", point: Sequence[Number]) -> None:
        self.model, self.point = model, point
        last: list[tuple[object, list[State]]] = model.memo("last point", lambda: [(None, [])])
        known, self.states = last[0]  # a witness is asked about several times over
        if known is not point or not isinstance(point, tuple):
            self.states = hidden_states(model, point)
            last[0] = point, self.states

    @cached_property
    def _scores(self) -> tuple[Sequence[Number], Sequence[Sequence[int]]]:
        """The scores less their biases; and for each unit in doubt, its weight in each."""
        model, last = self.model, self.model.layers[-1]
        if model.is_additive:
            return [gate.total(self.point) - gate.constant for gate in model.sums], ()
        on, maybe = self.states[-1]
        doubtful = [unit for unit, flag in enumerate(maybe) if flag and not on[unit]]
        if last.matrix and last.matrix.values.dtype.kind == "i" and last.matrix.values.itemsize < 8:
            import numpy as np

            rows, factor = last.matrix.rows(np.arange(len(last))), last.matrix.factor
            sums = rows.sum(axis=1, dtype=np.int64, where=np.array(on)).astype(object)
            return sums * factor, rows[:, doubtful].T.astype(object) * factor
        entries = model.memo("scores", lambda: [last.entries(unit) for unit in range(len(last))])
        scores = [sum(w for unit, w in row.items() if on[unit]) for row in entries]
        return scores, [[row.get(unit, 0) for row in entries] for unit in doubtful]

    @property
    def scores(self) -> list[Number] | None:
        """The exact scores, or None if they depend on a unit that rounding may switch."""
        (sums, doubts), depth = self._scores, len(self.model.layers) - 1
        pairs, scale = zip(sums, self.model.biases(depth), strict=True), self.model.layers[-1].scale
        return None if len(doubts) else [Fraction(total + bias, scale) for total, bias in pairs]

    def passes(self, lead: Lead, *, surely: bool) -> bool:
        tick(_CONTEST_WORK)  # a thousand classes can have half a million contests
        scores, doubts = self._scores
        total, *swings = (sum(f * each[u] for u, f in lead.factors) for each in (scores, *doubts))
        total += sum(swing for swing in swings if (swing > 0) != surely)
        total += lead.bias(self.model, surely=surely)
        return total > 0 if lead.strict else total >= 0

    def can_beat(self, winner: int, loser: int) -> bool:
        """Whether one class may rank above another."""
        return self.passes(self.model.contest(winner, loser), surely=False)

    def output(self, unit: Unit) -> bool:
        if isinstance(unit, Contest):
            return self.passes(unit.lead, surely=unit.surely)
        return self.states[unit.depth][not unit.surely][unit.place]
