"""The start of a network's reason: the features that interval propagation alone can free.

Features go in batches, those first that cost the bounds least. The costs are a guess, and only
choose what to try. Each batch is proved by `propagate`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import GateBounds, Region, propagate
from threshproof.circuit.stages import Stage
from threshproof.core.axes import Ball, Point
from threshproof.core.budget import Budget
from threshproof.model.matrices import Array
from threshproof.search.listing import Group


class _Horizon(NamedTuple):
    """How near to its threshold a gate's bound is at risk, in parts of two of the gate's sizes."""

    weights: float
    interval: float


_FIRST, _SECOND = _Horizon(0.3, 0.3), _Horizon(0.1, 0)
"""The first suits convolutions and the second dense layers, by a few features in a hundred."""
_BATCHES = 16
"""A batch has at most this part of what is free already, so that the costs stay fresh."""
_FEW_GROUPS = 1024
"""Those beyond this count as free for that purpose, or a large image would take too long."""
_PATIENCE = 12


class Intervals:
    """Frees whole `groups` of a point's features. The point must be the centre of any ball."""

    def __init__(self, problem: Problem, point: Point, groups: Sequence[Group]) -> None:
        self._stages, self._groups = problem.circuit.stages, groups
        ball = problem.ball or Ball(point, len(point))
        self._region = region = Region.of(self._stages, problem.box, ball)
        self._starts_at_point = all(code == point[f] for f, code in region.start.items())
        places = np.full(len(point), len(groups))
        for place, group in enumerate(groups):
            places[list(group)] = place
        self._places = places[region.owners]
        """The group of each move."""
        self._lengths = region.targets - region.origin[region.owners]
        with np.errstate(all="ignore"):
            self._sizes = np.concatenate(list(map(self._size, self._stages.stages)))

    def freed(self, budget: Budget) -> Iterator[list[Group]]:
        """Ever longer lists of groups that can be free together. No other can join the last."""
        best = nothing = np.zeros(len(self._groups), bool)
        if not self._starts_at_point or self._proof(nothing) is None:
            return
        if self._proof(~nothing) is not None:
            yield list(self._groups)
            return
        for best in self._grown(nothing, _FIRST, _PATIENCE, budget):
            yield list(compress(self._groups, best))
        for free in self._grown(nothing, _SECOND, _PATIENCE, budget):
            if free.sum() > best.sum():
                best = free
                yield list(compress(self._groups, best))
        for free in self._grown(best, _FIRST, len(best), budget):
            yield list(compress(self._groups, free))

    def _grown(
        self, free: Array, horizon: _Horizon, patience: int, budget: Budget
    ) -> Iterator[Array]:
        """Larger and larger sets, until `patience` groups in a row could not join."""
        bounds, untried = self._proof(free), ~free
        beyond = max(0, len(free) - _FEW_GROUPS)
        size = beyond // _BATCHES + 1
        while bounds is not None:
            with np.errstate(all="ignore"):
                order = np.argsort(self._costs(bounds, horizon), kind="stable")
            queue, bounds, failures = order[untried[order]], None, 0
            while bounds is None and len(queue) and failures < patience:
                budget.check()
                wider = free.copy()
                wider[queue[:size]] = True
                if (bounds := self._proof(wider)) is not None:
                    free, untried = wider, untried & ~wider
                    size = min(2 * size, (beyond + int(free.sum())) // _BATCHES + 1)
                    yield free
                elif size > 1:
                    size //= 2
                else:  # bounds only widen, so it will never join
                    untried[queue[0]], queue, failures = False, queue[1:], failures + 1

    def _proof(self, free: Array) -> GateBounds | None:
        """The bounds with some groups free, if they show that the circuit fails."""
        region, moves = self._region, np.append(free, True)[self._places]
        part = replace(
            region,
            owners=region.owners[moves],
            codes=list(compress(region.codes, moves.tolist())),
            targets=region.targets[moves],
            cost=region.cost[moves],
        )
        bounds = propagate(part, {})
        return bounds if bounds is not None and bounds.off[self._stages.output] else None

    def _size(self, stage: Stage) -> Array:
        """The length of each gate's weights, with a feature's taken over its range."""
        block, region = stage.block, self._region
        squares = np.zeros((len(block.units), 1))
        if block.slopes is not None:
            ranges = np.bincount(region.owners, abs(self._lengths), len(region.origin))
            squares += block.slopes.mapped(np.square).apply(ranges[:, None] ** 2)
        for part in (block.scores, block.links):
            if part is not None:
                squares += part.mapped(np.square).apply(np.ones((part.shape[1], 1)))
        return np.sqrt(stage.picked(squares)[:, 0]) + 1e-30

    def _costs(self, bounds: GateBounds, horizon: _Horizon) -> Array:
        """How much each group endangers the gates that are still decided.

        What it would cost to lose a gate is passed back from the output. A gate passes on more of
        that the nearer its bound is to its threshold.
        """
        stages, region = self._stages, self._region
        scales = horizon.weights * self._sizes + horizon.interval * (bounds.high - bounds.low)
        room = np.where(bounds.on, bounds.low + stages.whole, -bounds.high)
        risks = np.where(bounds.open, 0, scales / (scales + room) ** 2)
        if_not_on, if_not_off = np.zeros((2, len(risks)))
        if_not_off[stages.output], costs = 1, np.zeros(len(self._lengths))
        for stage in reversed(stages.stages):
            gates, block = stage.gates, stage.block
            pulls = np.zeros((len(block.units), 2))
            pulls[stage.rows, 0] = (if_not_on * bounds.on)[gates] * risks[gates]
            pulls[stage.rows, 1] = (if_not_off * bounds.off)[gates] * risks[gates]
            if not (most := pulls.max()):
                continue
            pulls /= most  # a block may be in float32
            pulls[pulls < 1e-15] = 0
            if block.links is not None:
                plus, minus = (most * abs(part.back(pulls)) for part in block.links.signed)
                if_not_on[stage.plus] += plus[:, 0]
                if_not_off[stage.plus] += plus[:, 1]
                if_not_off[stage.minus] += minus[:, 0]
                if_not_on[stage.minus] += minus[:, 1]
            if block.slopes is not None:
                plus, minus = (most * abs(part.back(pulls)) for part in block.slopes.signed)
                falls, rises = (plus + minus[:, ::-1])[region.owners].T
                costs += np.where(self._lengths > 0, rises, falls) * abs(self._lengths)
            if block.scores is not None:
                cells = most * block.scores.back(pulls[:, 1:] - pulls[:, :1])[:, 0]
                old = block.cells(region.owners, region.origin[region.owners])
                costs += abs(cells[block.cells(region.owners, region.targets)] - cells[old])
        return np.bincount(self._places, costs, len(self._groups) + 1)[:-1]
