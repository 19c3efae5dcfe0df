"""Bounds on every gate of a circuit within a region of the inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from threshproof.circuit.regions import Region
from threshproof.circuit.stages import Stages
from threshproof.model.matrices import Array


class Bounds(NamedTuple):
    """Bounds on each gate's sum and output, given a region and the outputs that are assumed."""

    low: Array
    high: Array
    on: Array
    off: Array
    open: Array
    """The gates that the bounds on their sums do not decide, assumed or not."""


def propagate(
    region: Region, assumed: dict[int, bool], failing: Sequence[int] = ()
) -> Bounds | None:
    """Bounds, stage by stage. None means that no point of the region meets the assumptions.

    The gates `failing` are known to fail throughout the region.
    """
    if region.radius < 0:
        return None
    slack = region.stages.slack[:, None]
    low, high = region.spans[:, 1:2] - slack, region.spans[:, 2:] + slack
    low[list(failing)] = high[list(failing)] = -np.inf
    on, maybe = np.zeros(low.shape, bool), np.ones(low.shape, bool)
    on[list(assumed), 0] = maybe[list(assumed), 0] = list(assumed.values())
    undecided = region.stages.forward(low, high, on, maybe)
    if (on & ~maybe).any():
        return None
    return Bounds(low[:, 0], high[:, 0], on[:, 0], ~maybe[:, 0], undecided[:, 0])


def is_doubtful(stages: Stages, bounds: Bounds) -> bool:
    """Whether the slack alone may be what keeps a gate open, or lets an assumption stand."""
    if stages.is_exact or not len(gates := np.flatnonzero(bounds.open & (stages.slack > 0))):
        return False
    low, high, slack = bounds.low[gates], bounds.high[gates], stages.slack[gates]
    room = np.where(bounds.on[gates], high, np.where(bounds.off[gates], -low, np.inf))
    return bool(((high - low <= 1e4 * slack) | (room <= 4 * slack)).any())


def forced(stages: Stages, bounds: Bounds) -> Iterator[tuple[int, bool]]:
    """The free gates whose other value would break an assumption, each with the value it needs."""
    free = ~bounds.on & ~bounds.off
    for goal in np.flatnonzero(bounds.open & ~free).tolist():
        inputs, weights = stages.row(goal)
        if not len(inputs):
            continue
        if bounds.on[goal]:
            needed = ~stages.passes(bounds.high[goal] - abs(weights), goal)
        else:
            needed = stages.passes(bounds.low[goal] + abs(weights), goal)
        needed &= free[inputs]
        for gate, weight in zip(inputs[needed], weights[needed], strict=True):
            yield int(gate), bool((weight > 0) == bounds.on[goal])
