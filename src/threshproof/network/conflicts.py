"""Values of two or three first-layer units that no point of a box gives them together.

Each value is an inequality over the features. If the sum of some cannot hold in the box, they
conflict. That is common among units that read the same inputs and are only barely open.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from threshproof.circuit.blocks import Thresholds
from threshproof.circuit.propagation import Region
from threshproof.core.budget import Budget
from threshproof.model.matrices import Array

Conflict = tuple[tuple[int, bool], ...]
"""Units in rising order, each with a value."""

_MOST_WEIGHTS = 2**23
_MOST_PAIRS = 5000


def conflicts(
    layer: Thresholds, region: Region, units: list[int], budget: Budget
) -> list[Conflict]:
    """Some conflicts among open `units`. Only a layer of plain weights in one scale has any."""
    block = layer.block
    if block.scores is not None or len(set(block.units)) > 1:
        return []
    if len(units) * len(region.codes) > _MOST_WEIGHTS:
        return []
    rows = np.array(units, int)
    moves = region.changes(block, rows).astype(float)
    starts = block.sums(region.origin[:, None])[rows, 0]
    # Off, then on: each needs `constant + gains·moves >= 0`. A feature's moves are taken to add up,
    # which only allows more. The slack again covers the sums here.
    gains = np.vstack((-moves, moves))
    constants = np.concatenate(
        (layer.sure[rows] - starts, starts - layer.maybe[rows] + block.whole[rows])
    )
    constants += np.tile(4 * block.slack[rows] + 2.0**-40 * block.reach[rows], 2)
    found = _Sums(gains, constants).impossible(budget)
    return [tuple(sorted((units[i % len(units)], i >= len(units)) for i in each)) for each in found]


class _Sums:
    def __init__(self, gains: Array, constants: Array) -> None:
        self.columns, self.gains = np.ascontiguousarray(gains.T), gains
        self.rooms = constants + np.maximum(gains, 0).sum(axis=1)
        """How far each inequality can be above 0."""

    def losses(self, rows: list[int]) -> tuple[float, Array]:
        """The room that some rows have together, and how much adding each other row costs them."""
        total = self.gains[rows].sum(axis=0)
        room = self.rooms[rows].sum() - (
            np.maximum(self.gains[rows], 0).sum() - total.clip(0).sum()
        )
        [places] = total.nonzero()
        own, others = total[places, None], self.columns[places]
        losses = (np.minimum(abs(own), abs(others)) * ((own > 0) != (others > 0))).sum(axis=0)
        losses[rows] = losses[np.subtract(rows, len(losses) // 2)] = -np.inf  # the same units
        return room, losses

    def impossible(self, budget: Budget) -> Iterator[tuple[int, ...]]:
        """Every such pair; and triples that hold no such pair, but one that is a third as bad."""
        clashes, near = np.zeros((len(self.rooms),) * 2, bool), list[list[int]]()
        for first in range(len(self.rooms)):
            budget.check()
            room, losses = self.losses([first])
            clashes[first] = losses > room + self.rooms
            is_near = ~clashes[first] & (3 * losses > room + self.rooms)
            near += [[first, second] for second in np.flatnonzero(is_near[:first]).tolist()]
        yield from map(tuple, np.argwhere(np.triu(clashes)).tolist())
        triples = set[tuple[int, ...]]()
        for pair in islice(near, _MOST_PAIRS):
            budget.check()
            room, losses = self.losses(pair)
            thirds = np.flatnonzero((losses > room + self.rooms) & ~clashes[pair].any(axis=0))
            triples.update(tuple(sorted((*pair, third))) for third in thirds.tolist())
        yield from sorted(triples)
