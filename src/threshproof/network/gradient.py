"""Gradient search for a point of a box, on a smoothed circuit. What it proposes is replayed.

Adam climbs the goals' sums while the inputs' spread shrinks, and the real circuit is tried at each
step.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from threshproof.circuit.propagation import GateBounds, Region
from threshproof.core.axes import Point
from threshproof.core.numbers import exact
from threshproof.model.matrices import Array
from threshproof.network.smoothed import Smoothed

_FIRST_STEPS = 30
_FIRST_WAYS = 3
FIRST_ROUND = _FIRST_STEPS * _FIRST_WAYS
_MOST_STEPS = 2430
_STRIDE = 0.3
"""Adam's step, as a share of an input's range."""
_SPREADS = 0.55, 0.1
"""An input's deviation at the first step and the last, as a share of its range."""
_WIDTH = 2.0
"""Going back, each gate's slope is spread over this many deviations. The search moves a sum much
further than chance would, so a gate that seems settled may still be worth turning."""
_MOST_NUDGES = 12
_MARGIN = 0.01
"""Points keep up to this share of the range from its ends, where sums would often tie."""


def climb(region: Region, bounds: GateBounds) -> Iterator[Point | None]:
    """Endless steps, each with a point if that seems to pass the circuit.

    Where the output can be met in several ways, such as by any of a class's rivals, attempts take
    the likeliest few in turn. Then they take one more, and three times the steps.
    """
    search = _Search(region, bounds)
    for turn in count():
        for rank in range(_FIRST_WAYS + turn):
            steps = min(_FIRST_STEPS * 3**turn, _MOST_STEPS)
            yield from search.attempt(rank, steps, np.random.default_rng([turn, rank]))


class _Search:
    """A point is the share of each of the region's moves that is made, from 0 to 1."""

    def __init__(self, region: Region, bounds: GateBounds) -> None:
        self.region, self.bounds, self.stages = region, bounds, region.stages
        stages, axes, owners = self.stages, self.stages.axes, region.owners
        self.smooth = Smoothed(region, bounds)
        self.lengths = self.smooth.lengths
        self.slides = np.array(
            [len(stages.cells(f, region.domain(f))) == 1 for f in owners.tolist()], bool
        )
        """The moves that can stop on the way."""
        kinds = np.array([axis.dtype for axis in axes])[owners]
        self.is_whole, self.is_short = kinds == "int", kinds == "float32"

    def attempt(self, rank: int, steps: int, random: np.random.Generator) -> Iterator[Point | None]:
        region, size = self.region, len(self.lengths)
        margins = _MARGIN * random.random(size)
        shares, (speed, power) = self._allowed(np.full(size, 0.5)), np.zeros((2, size))
        goals: dict[int, bool] = {}
        for step, spread in enumerate(np.geomspace(*_SPREADS, steps), 1):
            inner = shares.clip(margins, 1 - margins)
            real = self.smooth.real(self._codes(inner))
            if real[self.stages.output] >= 0:
                codes = self._clear_of_rounding(inner)
                if self.stages.outputs(codes[:, None])[1][0]:
                    moved = zip(region.owners.tolist(), codes[region.owners].tolist(), strict=True)
                    yield region.point({feature: exact(code) for feature, code in moved})
            yield None
            sums, deviations = self.smooth.forward(shares, spread)
            goals = goals or dict(self._goals(self.stages.output, True, sums / deviations, rank))
            places, signs = list(goals), np.where(list(goals.values()), 1, -1)
            pulls = np.zeros(len(sums))
            pulls[places] = signs * (0.02 + (signs * real[places] < 0)) / deviations[places]
            gradient = self.smooth.backward(pulls, sums, deviations, _WIDTH)
            gradient /= np.abs(gradient).max(initial=0) + 1e-300
            speed += 0.1 * (gradient - speed)
            power += 0.001 * (gradient**2 - power)
            stride = speed / (1 - 0.9**step) / (np.sqrt(power / (1 - 0.999**step)) + 1e-9)
            shares = self._allowed(shares + _STRIDE * stride)

    def _clear_of_rounding(self, shares: Array) -> Array:
        """A point nearby, nudged until no first-layer sum is within its rounding of 0.

        A few units in doubt there can leave most of a deep network in doubt.
        """
        (sure, maybe), block = self.stages.hidden[0], self.stages.stages[0].block
        constants = self.smooth.constants[sure]
        bands = self.stages.constants[maybe] - constants
        for _ in range(_MOST_NUDGES):
            codes = self._codes(shares)
            sums = block.sums(codes[:, None])[:, 0] + constants
            if block.slopes is None or not (is_near := abs(sums) < bands).any():
                break
            pull = is_near * (np.copysign(3 * bands, sums) - sums) / self._squared_norms
            nudges = block.slopes.back(pull[:, None])[self.region.owners, 0] / self.lengths
            shares = (shares + nudges * self.slides).clip(0, 1)
        return codes

    @cached_property
    def _squared_norms(self) -> Array:
        """Of the first layer's rows."""
        slopes: Any = self.stages.stages[0].block.slopes
        ones = np.ones((slopes.shape[1], 1))
        return np.asarray(slopes.mapped(np.square).apply(ones)[:, 0] + 1e-200)

    def _goals(
        self, gate: int, value: bool, z_scores: Array, rank: int
    ) -> Iterator[tuple[int, bool]]:
        """Sums to push, through the logic above them. An "or" takes its input of that `rank`."""
        stages, bounds = self.stages, self.bounds
        inputs, weights = stages.row(gate)
        is_logic = gate in stages.loose and not stages.loose[gate].features
        if not is_logic or (inputs < self.smooth.hidden).any() or (abs(weights) != 1).any():
            yield gate, value
            return
        inputs, weights = inputs[bounds.open[inputs]], weights[bounds.open[inputs]]
        wanted = (weights > 0) == value
        order = np.roll(np.argsort(np.where(wanted, -1, 1) * z_scores[inputs]), -rank)
        total = bounds.low[gate] if value else bounds.high[gate]
        for place in order:
            if (total >= 0) == value:
                return
            total += abs(weights[place]) * (1 if value else -1)
            yield from self._goals(int(inputs[place]), bool(wanted[place]), z_scores, rank)

    def _allowed(self, shares: Array) -> Array:
        """The nearby shares that make one move of a feature, and no more than the ball allows."""
        region, shares = self.region, shares.clip(0, 1)
        shares /= np.maximum(np.bincount(region.owners, shares), 1)[region.owners]
        if region.is_ball_binding:
            low, high, paid = 0.0, 1.0, shares[region.cost]
            for _ in range(16):
                middle = (low + high) / 2
                is_over = np.maximum(paid - middle, 0).sum() > region.radius
                low, high = (middle, high) if is_over else (low, middle)
            shares[region.cost] = np.maximum(paid - high, 0)
        return shares

    def _codes(self, shares: Array) -> Array:
        """A real point near the shares."""
        region, made = self.region, np.where(self.slides, shares, shares > 0.5)
        if region.is_ball_binding:
            paid = np.flatnonzero(region.cost)
            made[paid[np.argsort(-shares[paid])[region.radius :]]] = 0
        starts = region.origin[region.owners]
        ends = np.where(made == 1, region.targets, starts + made * self.lengths)
        ends = np.where(self.is_whole, ends.round(), ends)
        ends[self.is_short] = ends[self.is_short].astype(np.float32)
        codes = region.origin.copy()
        codes[region.owners[made > 0]] = ends[made > 0]
        return codes
