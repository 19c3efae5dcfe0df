"""A circuit whose gates have chances of passing, which move smoothly with the inputs.

Each input has a mean and a spread. Means and variances go through the stages as if gates were
independent. All is in plain floats, so it guides a search and proves nothing.
"""

import numpy as np

from threshproof.circuit.propagation import GateBounds, Region
from threshproof.circuit.stages import Stage, Stages
from threshproof.model.matrices import Array, Convolution, Dense, Matrix, Sparse

_SHARPNESS = 6
"""How nearly a pool takes the best of its inputs alone."""
_MOST_REACH = 2.0**480


def applies(stages: Stages) -> bool:
    """Whether there are hidden units, and the squares of all sums fit in floats.

    The sums need not be exact or of any one size, since each counts in its own deviations.
    """
    return bool(stages.hidden) and bool(stages.reach.max() < _MOST_REACH)


class Smoothed:
    """A point is the share of each of the region's moves that is made, from 0 to 1.

    Hidden units that the `bounds` decide are not computed, and their sums are given as 0.
    """

    def __init__(self, region: Region, bounds: GateBounds | None = None) -> None:
        self.region, self.stages = region, region.stages
        stages = self.stages
        # Rounding is left out: each unit is computed once, midway between its two thresholds.
        self.own, self.constants = np.arange(len(stages.whole)), stages.constants + stages.whole / 2
        for sure, maybe in stages.hidden:
            self.own[maybe] = sure
            self.constants[sure] = (self.constants[sure] + self.constants[maybe]) / 2
        self.hidden = max((side.max() + 1 for pair in stages.hidden for side in pair), default=0)
        self.twins = np.flatnonzero(self.own != np.arange(len(self.own)))
        """The gates "possibly on" that differ from their units' gates "surely on"."""
        self.is_on, is_open = np.zeros(len(self.own), bool), np.ones(len(self.own), bool)
        if bounds is not None:
            self.is_on, is_open = bounds.on, bounds.open.copy()
            sure, maybe = self.own[self.twins], self.twins
            is_open[sure] |= is_open[maybe] | (bounds.on[sure] != bounds.on[maybe])
            is_open[self.hidden :] = True
        self.parts = [
            _Part(stage, self, is_open)
            for stage in stages.stages
            if self.own[stage.gates.start] == stage.gates.start
        ]
        self.lengths = region.targets - region.origin[region.owners]

    def real(self, codes: Array) -> Array:
        """The open gates' sums at a real point."""
        sums, outputs = np.zeros(len(self.own)), self.is_on.astype(np.float32)
        for part in self.parts:
            own = part.constants + part.linked(outputs)
            if part.stage.reads:
                own += part.stage.block.sums(codes[:, None])[:, 0][part.rows]
            sums[part.gates], outputs[part.gates] = own, own >= 0
        sums[self.twins] = sums[self.own[self.twins]]
        return sums

    def forward(self, shares: Array, spread: float | Array) -> tuple[Array, Array]:
        """The open gates' mean sums and their deviations.

        `spread` is the deviation of a share: one for all the moves, or one for each.
        """
        sums, deviations = np.zeros(len(self.own)), np.ones(len(self.own))
        chances, doubts = self.is_on.astype(np.float32), np.zeros(len(sums), np.float32)
        for part in self.parts:
            if part.pool:
                inputs = part.pool.inputs
                mean = part.pool.forward(sums[inputs] / deviations[inputs])
                deviation = np.ones(len(mean))
            else:
                mean = part.constants + part.linked(chances)
                variance = part.least_variance + part.variance(doubts)
                if part.stage.reads:
                    read, noise = self._read(part, shares, spread)
                    mean, variance = mean + read, variance + noise
                deviation = np.sqrt(variance)
            chance = _normal_cdf(mean / deviation)
            sums[part.gates], deviations[part.gates] = mean, deviation
            chances[part.gates], doubts[part.gates] = chance, chance * (1 - chance)
        twins, own = self.twins, self.own[self.twins]
        sums[twins], deviations[twins] = sums[own], deviations[own]
        return sums, deviations

    def _read(self, part: "_Part", shares: Array, spread: float | Array) -> tuple[Array, Array]:
        """The mean and variance of what a block reads from the features."""
        region, block = self.region, part.stage.block
        mean, variance = np.zeros((2, len(part.rows)))
        owners, size = region.owners, len(region.origin)
        spreads = np.full(len(shares), spread**2)
        spreads *= min(1, (region.radius + 1) / len(shares)) if region.is_ball_binding else 1
        if block.slopes is not None:
            codes = region.origin + np.bincount(owners, shares * self.lengths, size)
            noise = np.bincount(owners, spreads * self.lengths**2, size)
            mean += block.slopes.apply(codes[:, None])[:, 0][part.rows]
            variance += part.squares["slopes"].apply(noise)
        if block.scores is not None:
            old, new, size = *self._cells(part.stage), block.scores.shape[1]
            starts = block.cells(tabled := np.array(list(block.cuts)), region.origin[tabled])
            marks = np.bincount(starts, minlength=size) + np.bincount(new, shares, size)
            noise = np.bincount(old, spreads, size) + np.bincount(new, spreads, size)
            marks = marks - np.bincount(old, shares, size)
            mean += block.scores.apply(marks[:, None])[:, 0][part.rows]
            variance += part.squares["scores"].apply(noise)
        return mean, variance

    def _cells(self, stage: Stage) -> tuple[Array, Array]:
        """The cell of a block's tables that each move leaves, and the one that it enters."""
        owners, cells = self.region.owners, stage.block.cells
        return cells(owners, self.region.origin[owners]), cells(owners, self.region.targets)

    def backward(self, pulls: Array, sums: Array, deviations: Array, width: float = 1) -> Array:
        """How the shares raise the sums that `pulls` weighs, with the variances held still.

        Each gate's slope is spread over `width` times its deviation.
        """
        gradient, on_outputs = np.zeros(len(self.lengths)), np.zeros(len(sums))
        pulls = pulls.copy()
        pulls[self.own[self.twins]] += pulls[self.twins]
        for part in reversed(self.parts):
            gates, stage, block = part.gates, part.stage, part.stage.block
            deviation = deviations[gates]
            slopes = _normal_density(sums[gates] / (width * deviation)) / deviation
            own = pulls[gates] + slopes * on_outputs[gates]
            if not (size := np.abs(own).max(initial=0)):
                continue
            if part.pool:
                inputs = part.pool.inputs
                pulls[inputs] += part.pool.backward(own) / deviations[inputs]
                continue
            pull = np.zeros((len(block.units), 1), block.dtype)
            own /= size  # a block may be in float32, which is slow on its tiniest numbers
            pull[:, 0][part.rows] = np.where(abs(own) > 1e-20, own, 0)
            if block.links is not None:
                back = block.links.back(pull)[:, 0].astype(float)
                np.add.at(on_outputs, part.inputs, size * back)
            if block.slopes is not None:
                gradient += size * block.slopes.back(pull)[self.region.owners, 0] * self.lengths
            if block.scores is not None:
                (old, new), back = self._cells(stage), block.scores.back(pull)[:, 0]
                gradient += size * (back[new] - back[old])
        return gradient


class _Part:
    """The gates of a stage that the box leaves open. In a small box they are few."""

    def __init__(self, stage: Stage, smooth: Smoothed, is_open: Array) -> None:
        stages, block, places = smooth.stages, stage.block, np.flatnonzero(is_open[stage.gates])
        self.stage, self.gates, self.rows = stage, stage.gates.start + places, stage.rows[places]
        self.inputs, self.constants = smooth.own[stage.plus], smooth.constants[self.gates]
        blur = 2.0**-50 * stages.reach[self.gates] + 1e-100
        self.least_variance = 1e-3 * stages.whole[self.gates] + blur**2
        self.links = block.links
        self.pool: _Pool | None = None
        is_hidden = stage.gates.stop <= smooth.hidden
        if (
            is_hidden
            and self.links is not None
            and _Pool.fits(stage, stages.constants[stage.gates])
        ):
            self.links = self.links.sparse(self.rows)
            is_or = stages.constants[self.gates] == -1
            self.pool = _Pool(self.links, self.inputs, is_open, is_or)
        matrices = {"slopes": block.slopes, "scores": block.scores, "links": block.links}
        self.squares = {
            name: _Squares(matrix, self.rows)
            for name, matrix in matrices.items()
            if matrix is not None and not self.pool
        }

    def linked(self, outputs: Array) -> Array:
        """What the links add, given all the gates' outputs."""
        if self.links is None:
            return np.zeros(len(self.rows))
        sums = self.links.apply(outputs[self.inputs][:, None])[:, 0]
        return sums if self.pool else sums[self.rows]

    def variance(self, doubts: Array) -> Array:
        """The variance of that, given the outputs' variances."""
        if self.links is None:
            return np.zeros(len(self.rows))
        return self.squares["links"].apply(doubts[self.inputs])


class _Squares:
    """Some rows of a matrix's squared weights. Weights of one size, such as +1 and -1, leave all
    the units or channels alike, and then only the first is computed.
    """

    def __init__(self, matrix: Matrix, rows: Array) -> None:
        squares = matrix.mapped(np.square)
        if isinstance(squares, Dense) and (squares.values == squares.values[0]).all():
            squares = Dense(squares.values[:1].copy())
        elif isinstance(squares, Convolution) and squares.options["groups"] == 1:
            is_alike = (squares.kernel == squares.kernel[0]).all()
            squares = squares.first_channel() if is_alike else squares
        self.matrix, self.rows = squares, rows % len(squares)

    def apply(self, variances: Array) -> Array:
        return np.asarray(self.matrix.apply(variances[:, None])[:, 0][self.rows])


class _Pool:
    """A layer of "or"s and "and"s. Their inputs are far from independent, as a rule, so each takes
    a soft maximum, or minimum, of its open inputs' z-scores.
    """

    def __init__(self, links: Sparse, inputs: Array, is_open: Array, is_or: Array) -> None:
        gates = np.repeat(np.arange(len(links)), np.diff(links.starts))
        read = inputs[links.columns]
        self.gates, self.signs = gates[is_open[read]], np.where(is_or, 1, -1)
        self.inputs, self.places = np.unique(read[is_open[read]], return_inverse=True)

    @staticmethod
    def fits(stage: Stage, constants: Array) -> bool:
        links = stage.block.links
        if links is None or links.values.min(initial=0) < 0 or links.values.max(initial=0) != 1:
            return False
        counts = links.apply(np.ones((links.shape[1], 1)))[:, 0]
        is_logic = (constants == -1) | (constants == -counts)
        return bool((stage.block.whole & (counts > 0) & is_logic).all())

    def forward(self, z_scores: Array) -> Array:
        z_scores = z_scores.clip(-9, 9)[self.places]
        self.powers = np.exp(_SHARPNESS * z_scores * self.signs[self.gates])
        self.totals = np.bincount(self.gates, self.powers, len(self.signs)) + 1e-30
        return np.asarray(self.signs * np.log(self.totals) / _SHARPNESS)

    def backward(self, pull: Array) -> Array:
        shares = (pull / self.totals)[self.gates] * self.powers
        return np.bincount(self.places, shares, len(self.inputs))


def _normal_density(z: Array) -> Array:
    return np.asarray(0.4 * np.exp(-np.square(z.clip(-12.5, 12.5).astype(np.float32)) / 2))


def _normal_cdf(z: Array) -> Array:
    """Within 0.001."""
    z = z.clip(-8, 8).astype(np.float32)
    return np.asarray(0.5 + 0.5 * np.tanh(z * (0.7979 + 0.0357 * z * z)))
