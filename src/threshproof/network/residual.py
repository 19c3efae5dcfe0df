"""What is left of a circuit in a region: its open gates, in floats, and sums of their rows."""

from typing import NamedTuple

import numpy as np

from threshproof.circuit.propagation import GateBounds, Region
from threshproof.core.budget import Limit, Stopped
from threshproof.model.matrices import Array

Multipliers = list[tuple[int, int]]
"""Gates with multipliers. A positive one takes the gate's "passes" row, a negative one "fails"."""

MOST_WEIGHTS = 2**26
_MANY_WEIGHTS = 2**20


class Links(NamedTuple):
    """The weights of some of a residual's gates on earlier ones."""

    rows: slice
    inputs: Array
    weights: Array


class Residual:
    """The open gates that bear on the assumptions, each scaled so that its sum spans 1.

    The sums are `offsets + moves @ taken` and their `links` to these same gates, where `taken`
    marks the region's moves. Assumed gates are the `goals`; `wanted[0]` and `wanted[1]` mark the
    gates whose failing, or passing, would help.
    """

    def __init__(
        self, region: Region, bounds: GateBounds, most_weights: int = MOST_WEIGHTS
    ) -> None:
        self.region, self.bounds, stages = region, bounds, region.stages
        free, offsets = ~bounds.on & ~bounds.off, region.spans[:, 0].copy()
        wanted = np.array([bounds.off, bounds.on]) & bounds.open
        moves, links, size = [], [], 0
        for stage in reversed(stages.stages):
            gates = np.flatnonzero(wanted[:, stage.gates].any(axis=0)) + stage.gates.start
            if not len(gates):
                continue
            size += len(gates) * (len(stage.plus) + stage.reads * len(region.origin))
            if size > most_weights:
                raise Stopped(Limit.SIZE)
            if stage.reads:
                moves.append(
                    (gates, region.changes(stage.block, stage.rows[gates - stage.gates.start]))
                )
            for inputs, weights in stage.weights(gates):
                offsets[gates] += weights @ bounds.on[inputs].astype(weights.dtype)
                inputs, weights = inputs[free[inputs]], weights[:, free[inputs]]
                ways = wanted[:, gates].astype(np.float32)
                wanted[:, inputs] |= ways @ (weights > 0) + ways[::-1] @ (weights < 0) > 0
                links.append((gates, inputs, weights))
        self.gates = np.flatnonzero(wanted.any(axis=0))
        self.wanted, self.goals = wanted[:, self.gates], ~free[self.gates]
        self.widths = (bounds.high - bounds.low)[self.gates]
        self.whole = stages.whole[self.gates].astype(int)
        self._offsets, self._links = offsets[self.gates], list[Links]()
        self.raw_moves = np.zeros(
            (len(self.gates), len(region.codes)), np.result_type(np.float32, *(m for _, m in moves))
        )
        """The same as `moves`, before scaling."""
        for gates, changes in moves:
            self.raw_moves[self._rows(gates)] = changes
        for gates, inputs, weights in reversed(links):
            kept = wanted[:, inputs].any(axis=0)
            places = np.searchsorted(self.gates, inputs[kept])
            self._links.append(
                Links(self._rows(gates), places, weights if kept.all() else weights[:, kept])
            )
        self.links = [x._replace(weights=self._scaled(x.weights, x.rows)) for x in self._links]
        ends = bounds.low[self.gates], bounds.high[self.gates], self.whole.astype(stages.dtype)
        self.offsets, self.moves, self.low, self.high, self.unit = map(
            self._scaled, (self._offsets, self.raw_moves, *ends)
        )

    def _rows(self, gates: Array) -> slice:
        return slice(first := int(np.searchsorted(self.gates, gates[0])), first + len(gates))

    def _scaled(self, raw: Array, rows: slice = slice(None)) -> Array:
        is_large = raw.size > _MANY_WEIGHTS and raw.dtype == np.float32
        widths = self.widths[rows].astype(np.float32) if is_large else self.widths[rows]
        return np.asarray((raw.T / widths).T, np.float32 if is_large else float)

    def link_matrix(self) -> Array:
        """The links as one square matrix."""
        links = np.zeros((len(self.gates), len(self.gates)))
        for rows, inputs, weights in self.links:
            links[rows, inputs] += weights
        return links

    @property
    def sway(self) -> Array:
        """How far each move shifts the sums. It is above 0 for any shift, however small."""
        changes = (self.raw_moves != 0).any(axis=0)
        return np.asarray(np.abs(self.moves).sum(axis=0, dtype=float) + 1e-300 * changes)

    def refutes(self, multipliers: Multipliers) -> bool:
        """Whether the given multiples of the gates' rows add up to something impossible.

        For a gate with sum s in [low, high] and output y, "passes" is s - low (1 - y) >= 0, and
        "fails" is (high + e) y - s - e >= 0, where e is 1 if s is whole and otherwise 0. In floats,
        the total must fall short by more than the slacks and its own rounding could explain.
        """
        bounds, region, stages = self.bounds, self.region, self.region.stages
        gates = np.array([gate for gate, _ in multipliers])
        rows = np.searchsorted(self.gates, gates)
        factors = stages.numbers([factor for _, factor in multipliers])
        rises, unit = factors > 0, self.whole[rows].astype(stages.dtype)
        low, high, on, goals = (
            bounds.low[gates],
            bounds.high[gates],
            bounds.on[gates],
            self.goals[rows],
        )
        slopes = factors * np.where(rises, low, -high - unit)
        total = factors @ (self._offsets[rows] + np.where(rises, -low, unit)) + slopes[on].sum()
        outputs, each = np.zeros((2, len(self.gates)), stages.dtype)
        np.add.at(outputs, rows[~goals], slopes[~goals])
        np.add.at(each, rows, factors)
        for own, inputs, weights in self._links:
            outputs[inputs] += each[own] @ weights
        total += region.most(factors @ self.raw_moves[rows]) + np.maximum(outputs, 0).sum()
        if stages.is_exact:
            is_strict = goals & (unit == 0) & (rises == on) & (on == stages.strict[gates])
            return bool(total <= 0 if is_strict.any() else total < 0)
        roundings = (len(region.codes) + len(self.gates) + len(multipliers) + 16) * 2.0**-48
        doubts = 8 * stages.slack[gates] + roundings * (stages.reach[gates] + 1)
        return bool(total + abs(factors) @ doubts < 0)
