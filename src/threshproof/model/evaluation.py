"""A model at one point, exactly. Every witness is replayed here.

In a large layer, floats settle every unit that is clear of its slack. The others, and all the units
of a small layer, are added up in Python integers.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from threshproof.model.axes import Point
from threshproof.model.budget import tick
from threshproof.model.numbers import Number

if TYPE_CHECKING:
    from threshproof.model.model import Model

State = tuple[list[bool], list[bool]]
"""For each unit of a layer, whether it is surely on, and whether it may be."""

_FEW_WEIGHTS = 400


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


def contests(model: "Model", point: Point) -> Callable[[int, int], bool]:
    """A function that says whether one class may rank above another at the point."""
    last = model.layers[-1]
    doubts: list[Sequence[Number]] = []  # for each unit in doubt, its weight in each score
    if model.is_additive:
        scores: Sequence[Number] = [gate.total(point) for gate in model.sums]
    else:
        on, maybe = hidden_states(model, point)[-1]
        rows = model.memo("scores", lambda: [last.entries(unit) for unit in range(len(last))])
        pairs = zip(rows, last.biases, strict=True)
        scores = [bias + sum(w for unit, w in row.items() if on[unit]) for row, bias in pairs]
        open_ = (unit for unit, flag in enumerate(maybe) if flag and not on[unit])
        doubts = [[row.get(unit, 0) for row in rows] for unit in open_]

    def can_beat(winner: int, loser: int) -> bool:
        factors, error, strict = model.contest(winner, loser)
        lead, *swings = (sum(f * each[u] for u, f in factors.items()) for each in (scores, *doubts))
        lead += sum(swing for swing in swings if swing > 0)
        return lead > -error if strict else lead >= -error

    return can_beat
