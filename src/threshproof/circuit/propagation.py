"""Interval propagation: bounds on every sum and gate of a circuit, within a region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.blocks import Block
from threshproof.circuit.stages import Stages
from threshproof.core.axes import Ball, Box, Domain, Point, contains
from threshproof.core.budget import tick
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array

_CHUNK = 2**21


@dataclass(frozen=True)
class Region:
    """The points of a box and a ball, as a starting point and moves of one feature each.

    Move `m` gives the feature `owners[m]` the code `codes[m]`. A feature's moves are adjacent, and
    a point makes at most one of them. It makes at most `radius` of the moves that `cost`. `origin`
    and `targets` are the starting point and the codes as the blocks take them.
    """

    stages: Stages
    box: dict[int, Domain]
    ball: Ball | None
    radius: int
    start: dict[int, Number]
    origin: Array
    owners: Array
    codes: list[Number]
    targets: Array
    cost: Array

    @staticmethod
    def of(stages: Stages, box: Box, ball: Ball | None) -> "Region":
        axes, features, centre = stages.axes, stages.features, ball and ball.centre
        found = [
            stages.choices(f, box.get(f) or axes[f].domain, centre[f] if centre else None)
            for f in features
        ]
        tick(len(found))
        away = [f for f, domain in box.items() if not contains(domain, centre[f])] if centre else []
        owners = np.repeat(np.array(features, np.intp), [len(each.codes) - 1 for each in found])
        origin = np.zeros(len(axes), stages.dtype)
        origin[features] = [each.numbers[0] for each in found]
        return Region(
            stages,
            dict(box),
            ball,
            ball.radius - len(away) if ball else 0,
            {feature: each.codes[0] for feature, each in zip(features, found, strict=True)},
            origin,
            owners,
            [code for each in found for code in each.codes[1:]],
            np.array([number for each in found for number in each.numbers[1:]], stages.dtype),
            ~np.isin(owners, away) if ball else np.zeros(len(owners), bool),
        )

    def exactly(self) -> "Region":
        return Region.of(self.stages.exact, self.box, self.ball)

    def domain(self, feature: int) -> Domain:
        return self.box.get(feature, self.stages.axes[feature].domain)

    def within(self, feature: int, domain: Domain) -> "Region":
        """The part of the region in which a feature lies in `domain`."""
        centre = self.ball.centre[feature] if self.ball else None
        (start, *codes), (number, *numbers) = self.stages.choices(feature, domain, centre)
        first, last = np.searchsorted(self.owners, [feature, feature + 1])
        origin = self.origin.copy()
        origin[feature] = number

        def spliced(old: Array, middle: Any) -> Array:
            return np.concatenate((old[:first], np.array(middle, old.dtype), old[last:]))

        return replace(
            self,
            box=self.box | {feature: domain},
            radius=self.radius - (self.start[feature] == centre != start),
            start=self.start | {feature: start},
            origin=origin,
            owners=spliced(self.owners, [feature] * len(codes)),
            codes=self.codes[:first] + codes + self.codes[last:],
            targets=spliced(self.targets, numbers),
            cost=spliced(self.cost, [start == centre] * len(codes)),
        )

    def point(self, moved: dict[int, Number]) -> Point:
        """The starting point with some features moved."""
        codes = self.start | moved
        return tuple(
            codes[feature] if feature in codes else self._any_code(feature)
            for feature in range(len(self.origin))
        )

    def _any_code(self, feature: int) -> Number:
        domain = self.domain(feature)
        if self.ball and contains(domain, self.ball.centre[feature]):
            return self.ball.centre[feature]
        return domain[-1][0]

    def blend(self, feature: int, taken: Array) -> Number:
        """A feature's code when moves are made in part."""
        start, moves = self.start[feature], np.flatnonzero(self.owners == feature)
        return start + sum(Fraction(taken[m]) * (self.codes[m] - start) for m in moves)

    def may_pass(self, taken: Array) -> Array:
        """For each column of flags for the moves, whether the circuit may pass after them."""
        codes, (moves, cases) = np.repeat(self.origin[:, None], taken.shape[1], 1), taken.nonzero()
        codes[self.owners[moves], cases] = self.targets[moves]
        return self.stages.outputs(codes)[1]

    def changes(self, block: Block, rows: Array) -> Array:
        """What each move adds to some rows of a block."""
        return block.changes(rows, self.owners, self.origin[self.owners], self.targets)

    @cached_property
    def firsts(self) -> Array:
        """The first move of each feature that has one."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @cached_property
    def is_ball_binding(self) -> bool:
        return bool(self.cost[self.firsts].sum() > self.radius)

    def most(self, gains: Array) -> Any:
        """The largest total that a point can reach, of gains with a last axis for the moves."""
        if len(self.firsts) < gains.shape[-1]:
            gains = np.maximum.reduceat(gains, self.firsts, axis=-1)
        best, cost = np.maximum(gains, 0), self.cost[self.firsts]
        if not self.is_ball_binding:
            return best.sum(axis=-1)
        free, paid = (0, best) if cost.all() else (best[..., ~cost].sum(axis=-1), best[..., cost])
        paid.partition(-max(self.radius, 1), axis=-1)
        return free + paid[..., paid.shape[-1] - self.radius :].sum(axis=-1)

    @cached_property
    def spans(self) -> Array:
        """Each gate's sum without its links: at the start, at its least and at its greatest."""
        stages, known = self.stages, dict[Block, Array]()
        spans = np.repeat(stages.constants[:, None], 3, axis=1)
        for stage in (stage for stage in stages.stages if stage.reads):
            if stage.block not in known:
                known[stage.block] = self._spans(stage.block)
            spans[stage.gates] += stage.picked(known[stage.block])
        return spans

    def _spans(self, block: Block) -> Array:
        spans = np.repeat(block.sums(self.origin[:, None]), 3, axis=1)
        if block.slopes is not None and block.scores is None and not self.is_ball_binding:
            low, high = self.origin.copy(), self.origin.copy()
            np.minimum.at(low, self.owners, self.targets)
            np.maximum.at(high, self.owners, self.targets)
            spans[:, 1:] = np.hstack(block.slopes.bound(low[:, None], high[:, None]))
            return spans
        for rows in np.array_split(
            np.arange(len(spans)), len(spans) * len(self.origin) // _CHUNK + 1
        ):
            tick(len(rows) * len(self.owners) // 100)
            changes = self.changes(block, rows)
            spans[rows, 1] -= self.most(-changes)
            spans[rows, 2] += self.most(changes)
        return spans


class GateBounds(NamedTuple):
    """Bounds on each gate's sum and output, given a region and the outputs that are assumed."""

    low: Array
    high: Array
    on: Array
    off: Array
    open: Array
    """The gates that the bounds on their sums do not decide, assumed or not."""


def propagate(
    region: Region, assumed: dict[int, bool], failing: Sequence[int] = ()
) -> GateBounds | None:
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
    return GateBounds(low[:, 0], high[:, 0], on[:, 0], ~maybe[:, 0], undecided[:, 0])


def is_doubtful(stages: Stages, bounds: GateBounds) -> bool:
    """Whether the slack alone may be what keeps a gate open, or lets an assumption stand."""
    if stages.is_exact or not len(gates := np.flatnonzero(bounds.open & (stages.slack > 0))):
        return False
    low, high, slack = bounds.low[gates], bounds.high[gates], stages.slack[gates]
    room = np.where(bounds.on[gates], high, np.where(bounds.off[gates], -low, np.inf))
    return bool(((high - low <= 1e4 * slack) | (room <= 4 * slack)).any())


def forced(stages: Stages, bounds: GateBounds) -> Iterator[tuple[int, bool]]:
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
