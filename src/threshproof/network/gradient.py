"""Gradient search for a point of a box, on a smoothed circuit. What it proposes is replayed.

Each input has a mean inside the box and a spread. Means and variances go through the stages as if
gates were independent, so each gate has a chance of passing that moves smoothly with the means.
Adam climbs the goals' sums while the spread shrinks, and the real circuit is tried at each step.
"""

from collections.abc import Iterator
from functools import cache
from itertools import count

import numpy as np

from threshproof.circuit.propagation import Bounds, Region
from threshproof.circuit.stages import Stage, Stages
from threshproof.core.axes import Point
from threshproof.core.numbers import exact
from threshproof.model.matrices import Array, Matrix

_FIRST_STEPS = 30
_FIRST_WAYS = 3
FIRST_ROUND = _FIRST_STEPS * _FIRST_WAYS
_MOST_STEPS = 2430
_STRIDE = 0.3
"""Adam's step, as a share of an input's range."""
_SPREADS = 0.55, 0.1
"""An input's deviation at the first step and the last, as a share of its range."""
_MOST_NUDGES = 12
_SHARPNESS = 6
"""How nearly a pool takes the best of its inputs alone."""
_MARGIN = 0.01
"""Points keep up to this share of the range from its ends, where sums would often tie."""


def applies(stages: Stages) -> bool:
    """Whether the sums are small enough for floats to follow."""
    return bool(stages.hidden) and bool(stages.reach.max() < 2**50)


def climb(region: Region, bounds: Bounds) -> Iterator[Point | None]:
    """Endless steps, each with a point if that seems to pass the circuit.

    Where the output can be met in several ways, such as by any of a class's rivals, attempts take
    the likeliest few in turn. Then they take one more, and three times the steps.
    """
    smooth = Smoothed(region, bounds)
    for turn in count():
        for rank in range(_FIRST_WAYS + turn):
            steps = min(_FIRST_STEPS * 3**turn, _MOST_STEPS)
            yield from smooth.attempt(rank, steps, np.random.default_rng([turn, rank]))


class Smoothed:
    """A point is the share of each of the region's moves that is made, from 0 to 1."""

    def __init__(self, region: Region, bounds: Bounds) -> None:
        self.region, self.bounds, self.stages = region, bounds, region.stages
        stages, axes, owners = self.stages, self.stages.axes, region.owners
        # Rounding is left out: each unit is computed once, midway between its two thresholds.
        self.own, self.constants = np.arange(len(stages.whole)), stages.constants + stages.whole / 2
        for sure, maybe in stages.hidden:
            self.own[maybe] = sure
            self.constants[sure] = (self.constants[sure] + self.constants[maybe]) / 2
        self.parts = [s for s in stages.stages if self.own[s.gates.start] == s.gates.start]
        self.hidden = max((side.max() + 1 for pair in stages.hidden for side in pair), default=0)
        self.squares = cache(lambda block, part: getattr(block, part).mapped(np.square))
        self.pools = {
            stage.gates.start: pool
            for stage in self.parts
            if stage.gates.stop <= self.hidden
            and (pool := _Pool.of(stage, stages.constants[stage.gates]))
        }
        self.lengths = region.targets - region.origin[owners]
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
            sums, deviations, real = self._forward(shares, spread, self._codes(inner))
            if real[self.stages.output] >= 0:
                codes = self._clear_of_rounding(inner)
                if self.stages.outputs(codes[:, None])[1][0]:
                    moved = zip(region.owners.tolist(), codes[region.owners].tolist(), strict=True)
                    yield region.point({feature: exact(code) for feature, code in moved})
            yield None
            goals = goals or dict(self._goals(self.stages.output, True, sums / deviations, rank))
            places, signs = list(goals), np.where(list(goals.values()), 1, -1)
            pulls = np.zeros(len(sums))
            pulls[places] = signs * (0.02 + (signs * real[places] < 0)) / deviations[places]
            gradient = self._backward(pulls, sums, deviations)
            gradient /= np.abs(gradient).max(initial=0) + 1e-300
            speed += 0.1 * (gradient - speed)
            power += 0.001 * (gradient**2 - power)
            stride = speed / (1 - 0.9**step) / (np.sqrt(power / (1 - 0.999**step)) + 1e-9)
            shares = self._allowed(shares + _STRIDE * stride)

    def _clear_of_rounding(self, shares: Array) -> Array:
        """A point nearby, nudged until no first-layer sum is within its rounding of 0.

        A few units in doubt there can leave most of a deep network in doubt.
        """
        (sure, maybe), block = self.stages.hidden[0], self.parts[0].block
        bands = self.stages.constants[maybe] - self.constants[sure]
        for _ in range(_MOST_NUDGES):
            codes = self._codes(shares)
            sums = block.sums(codes[:, None])[:, 0] + self.constants[sure]
            if block.slopes is None or not (is_near := abs(sums) < bands).any():
                break
            sizes = self.squares(block, "slopes").apply(np.ones((len(codes), 1)))[:, 0] + 1e-30
            pull = is_near * (np.copysign(3 * bands, sums) - sums) / sizes
            nudges = block.slopes.back(pull[:, None])[self.region.owners, 0] / self.lengths
            shares = (shares + nudges * self.slides).clip(0, 1)
        return codes

    def _goals(
        self, gate: int, value: bool, z_scores: Array, rank: int
    ) -> Iterator[tuple[int, bool]]:
        """Sums to push, through the logic above them. An "or" takes its input of that `rank`."""
        stages, bounds = self.stages, self.bounds
        inputs, weights = stages.row(gate)
        is_logic = gate in stages.loose and not stages.loose[gate].features
        if not is_logic or (inputs < self.hidden).any() or (abs(weights) != 1).any():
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

    def _forward(self, shares: Array, spread: float, codes: Array) -> tuple[Array, Array, Array]:
        """Each gate's mean sum and its deviation, and its sum at the real point `codes`."""
        sums, variances = np.repeat(self.constants[:, None], 2, axis=1), np.zeros(len(self.own))
        outputs, doubts = np.zeros(sums.shape, np.float32), np.zeros((len(sums), 1), np.float32)
        for stage in self.parts:
            gates, links = stage.gates, stage.block.links
            if stage.reads:
                mean, variance = self._read(stage, shares, spread)
                sums[gates] += stage.picked(np.hstack((mean, stage.block.sums(codes[:, None]))))
                variances[gates] += stage.picked(variance)[:, 0]
            if links is not None:
                inputs = self.own[stage.plus]
                sums[gates] += stage.picked(links.apply(outputs[inputs]))
                variances[gates] += stage.picked(
                    self.squares(stage.block, "links").apply(doubts[inputs])
                )[:, 0]
            variances[gates] += 1e-3 * self.stages.whole[gates] + 1e-30
            if pool := self.pools.get(gates.start):
                z_scores = sums[inputs, 0] / np.sqrt(variances[inputs])
                sums[gates, 0], variances[gates] = pool.forward(z_scores), 1
            chance = _normal_cdf(sums[gates, 0] / np.sqrt(variances[gates]))
            outputs[gates, 0], outputs[gates, 1] = chance, sums[gates, 1] >= 0
            doubts[gates, 0] = chance * (1 - chance)
        return sums[self.own, 0], np.sqrt(variances[self.own]), sums[self.own, 1]

    def _read(self, stage: Stage, shares: Array, spread: float) -> tuple[Array, Array]:
        """The mean and variance of what a block reads from the features."""
        region, block = self.region, stage.block
        mean, variance = np.zeros((2, len(block.units), 1))
        owners, size = region.owners, len(region.origin)
        spreads = np.full(len(shares), spread**2)
        spreads *= min(1, (region.radius + 1) / len(shares)) if region.is_ball_binding else 1
        if block.slopes is not None:
            codes = region.origin + np.bincount(owners, shares * self.lengths, size)
            noise = np.bincount(owners, spreads * self.lengths**2, size)
            mean += block.slopes.apply(codes[:, None])
            variance += self.squares(block, "slopes").apply(noise[:, None])
        if block.scores is not None:
            old, new, size = *self._cells(stage), block.scores.shape[1]
            starts = block.cells(tabled := np.array(list(block.cuts)), region.origin[tabled])
            marks = np.bincount(starts, minlength=size) + np.bincount(new, shares, size)
            noise = np.bincount(old, spreads, size) + np.bincount(new, spreads, size)
            mean += block.scores.apply((marks - np.bincount(old, shares, size))[:, None])
            variance += self.squares(block, "scores").apply(noise[:, None])
        return mean, variance

    def _cells(self, stage: Stage) -> tuple[Array, Array]:
        """The cell of a block's tables that each move leaves, and the one that it enters."""
        owners, cells = self.region.owners, stage.block.cells
        return cells(owners, self.region.origin[owners]), cells(owners, self.region.targets)

    def _backward(self, pulls: Array, sums: Array, deviations: Array) -> Array:
        """How the shares raise the sums that `pulls` weighs, with the variances held still."""
        gradient, on_outputs = np.zeros(len(self.lengths)), np.zeros(len(sums))
        pulls = np.bincount(self.own, pulls, len(sums))
        for stage in reversed(self.parts):
            gates, block = stage.gates, stage.block
            slopes = np.exp(-((sums[gates] / deviations[gates]) ** 2) / 2) / deviations[gates]
            pull = np.zeros((len(block.units), 1))
            pull[stage.rows, 0] = pulls[gates] + 0.4 * slopes * on_outputs[gates]
            if not (size := np.abs(pull).max()):
                continue
            pull /= size  # a block may be in float32
            if pool := self.pools.get(gates.start):
                inputs = self.own[stage.plus]
                pulls[inputs] += size * pool.backward(pull) / deviations[inputs]
            elif block.links is not None:
                back = block.links.back(pull)[:, 0]
                on_outputs += size * np.bincount(self.own[stage.plus], back, len(sums))
            if block.slopes is not None:
                gradient += size * block.slopes.back(pull)[self.region.owners, 0] * self.lengths
            if block.scores is not None:
                (old, new), back = self._cells(stage), block.scores.back(pull)[:, 0]
                gradient += size * (back[new] - back[old])
        return gradient


class _Pool:
    """A layer of "or"s and "and"s. Their inputs are far from independent, as a rule, so each takes
    a soft maximum, or minimum, of its inputs' z-scores.
    """

    def __init__(self, links: Matrix, is_or: Array) -> None:
        self.links, self.sides = links, np.column_stack((is_or, ~is_or))

    @staticmethod
    def of(stage: Stage, constants: Array) -> "_Pool | None":
        links = stage.block.links
        if links is None or links.values.min(initial=0) < 0 or links.values.max(initial=0) != 1:
            return None
        counts = links.apply(np.ones((links.shape[1], 1)))[:, 0]
        is_pool = stage.block.whole & (counts > 0) & ((constants == -1) | (constants == -counts))
        return _Pool(links, constants == -1) if is_pool.all() else None

    def forward(self, z_scores: Array) -> Array:
        self.powers = np.exp(_SHARPNESS * z_scores.clip(-9, 9)[:, None] * [1, -1])
        self.totals = self.links.apply(self.powers)[self.sides]
        return np.asarray(np.where(self.sides[:, 0], 1, -1) * np.log(self.totals) / _SHARPNESS)

    def backward(self, pull: Array) -> Array:
        shares = self.links.back(pull / self.totals[:, None] * self.sides)
        return np.asarray((shares * self.powers).sum(axis=1))


def _normal_cdf(z: Array) -> Array:
    """Within 0.001."""
    z = z.clip(-8, 8).astype(np.float32)
    return np.asarray(0.5 + 0.5 * np.tanh(z * (0.7979 + 0.0357 * z * z)))
