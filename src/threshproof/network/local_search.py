"""Local search for a point that meets a residual's goals. What it proposes is replayed exactly.

The gradient search does not replace it. `wander` moves many walkers at once, on the open gates
alone, and needs no hidden layer. With the gradient search in its place, the fewest flips of a
784-2048-2048-2048-10 network took 4.2 s of CPU time and not 0.25 s.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from threshproof.core.axes import BIT, Point
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array
from threshproof.network.residual import Residual

_WALKERS = 24
_MOST_TRIED = 6
_TOLERANCE = 1e-12


def best_moves(residual: Residual, scores: Array) -> NDArray[np.bool_]:
    """For each column of `scores`, the moves of the region's point with the highest total."""
    region = residual.region
    taken = scores > 0
    if len(region.firsts) < len(scores):
        best = np.maximum.reduceat(scores, region.firsts)
        taken &= scores == np.repeat(best, np.diff(region.firsts, append=len(scores)), axis=0)
    if region.cost.sum() > region.radius:
        paid = np.where(taken & region.cost[:, None], scores, 0)
        beyond = np.argpartition(-paid, region.radius, axis=0)[region.radius :]
        dropped = np.zeros_like(taken)
        np.put_along_axis(dropped, beyond, True, axis=0)
        taken &= ~(dropped & region.cost[:, None])
    return taken


def passing_point(residual: Residual, taken: NDArray[np.bool_]) -> Iterator[Point]:
    """The point that makes these moves, if the whole circuit may pass there."""
    region = residual.region
    if region.may_pass(taken[:, None])[0]:
        yield region.point({int(region.owners[m]): region.codes[m] for m in np.flatnonzero(taken)})


def greedy_point(residual: Residual) -> Iterator[Point]:
    """The corner that is best for all the goals together. For a single goal, none is better."""
    must_fail, must_pass = residual.wanted & residual.goals
    signs = must_pass.astype(int) - must_fail
    if len(signs) == 1:  # rank the exact gains, since floats could hide a small one
        gains = signs[0] * residual.raw_moves[0]
        scores = np.where(gains > 0, np.argsort(np.argsort(gains, kind="stable")) + 1.0, -1)
    else:
        scores = signs @ residual.moves
    return passing_point(residual, best_moves(residual, scores[:, None])[:, 0])


def roundings(residual: Residual, taken: Array) -> Iterator[Point]:
    """Real points near a fractional one: its partial moves made or not, or made part of the way."""
    region, made = residual.region, taken > 0.5
    partial = np.flatnonzero((taken > 1e-9) & (taken < 1 - 1e-9))
    tried = partial[np.argsort(np.abs(taken[partial] - 0.5))[:_MOST_TRIED]]
    options = np.repeat(made[:, None], 2 ** len(tried), axis=1)
    options[tried] ^= (np.arange(options.shape[1]) >> np.arange(len(tried))[:, None] & 1) == 1
    passes = region.may_pass(options)
    if region.cost.any():
        passes &= options[region.cost].sum(axis=0) <= region.radius
    for column in np.flatnonzero(passes)[:2]:
        yield from passing_point(residual, options[:, column])
    inner: dict[int, Number] = {}
    for feature in set(region.owners[partial].tolist()):
        axis = region.stages.axes[feature]
        if axis is not BIT:
            code = axis.nearest(region.blend(feature, taken))
            cells = region.stages.cells(feature, region.domain(feature))
            inner |= {feature: code} if any(low < code < high for low, high in cells) else {}
    if inner:
        yield region.point(
            {int(region.owners[m]): region.codes[m] for m in np.flatnonzero(made)} | inner
        )


def wander(residual: Residual, rounds: int, seed: int, budget: Budget) -> Iterator[Point]:
    """Points that seem to meet the goals.

    Each walker keeps a score for each move and stands on the best-scoring point. The scores follow
    the gradient of the unmet goals, with each step function replaced by a ramp of that walker's
    own softness, so they settle on moves that help from many nearby points.
    """
    random = np.random.default_rng(seed)
    moves, links = residual.moves.astype(np.float32), residual.links
    signs = np.where(residual.goals, 2.0 * residual.wanted[1] - 1, 0)[:, None]
    offsets = (residual.offsets + residual.unit / 2)[:, None]
    variances = (
        np.einsum("gm,gm->g", moves, moves).astype(float) * _reach(residual) / moves.shape[1]
    )
    for rows, _, weights in links:
        variances[rows] += np.einsum("gi,gi->g", weights, weights)
    spread = np.sqrt(variances)
    softness = (spread[:, None] + 1e-30) * 2 ** random.uniform(-3.5, 0, _WALKERS)
    memory = 1 - 2 ** random.uniform(-5, -1.5, _WALKERS).astype(np.float32)
    is_flat = not any(len(part.inputs) for part in links)
    scores = random.standard_normal((moves.shape[1], _WALKERS), np.float32)
    noise = random.standard_normal((moves.shape[1] + 256, _WALKERS), np.float32)
    noise *= 2 ** random.uniform(-4, 0, _WALKERS).astype(np.float32)
    pressure = np.ones((len(signs), _WALKERS))
    for _ in range(rounds):
        budget.check()
        taken = best_moves(residual, scores)
        sums = offsets + residual.moves @ taken.astype(residual.moves.dtype)
        for rows, inputs, weights in links:
            sums[rows] += weights @ (sums[inputs] > 0).astype(weights.dtype)
        unmet = signs * sums < -_TOLERANCE
        for walker in np.flatnonzero(~unmet.any(axis=0))[:2]:
            yield from passing_point(residual, taken[:, walker])
        if is_flat and len(signs) > 1:
            yield from _one_step(residual, taken, signs, sums)
        pressure = 0.9 * pressure + unmet
        pull = signs * pressure * (unmet + 0.1) / softness
        ramps = 1 / (softness * (1 + (sums / softness) ** 2) ** 1.5)
        for rows, inputs, weights in reversed(links):
            pull[inputs] += weights.T @ pull[rows].astype(weights.dtype) * ramps[inputs]
        pull /= np.abs(pull).max(axis=0) + 1e-300
        gradient = moves.T @ pull.astype(np.float32)
        gradient /= np.sqrt((gradient**2).mean(axis=0)) + 1e-30
        shift = random.integers(256)
        scores = memory * scores + gradient + noise[shift : shift + len(scores)]


def _reach(residual: Residual) -> int:
    region = residual.region
    return len(region.firsts) - max(0, int(region.cost[region.firsts].sum()) - region.radius)


def _one_step(
    residual: Residual, taken: NDArray[np.bool_], signs: Array, sums: Array
) -> Iterator[Point]:
    """Try each single move from the best walker. This finds points between two close planes."""
    walker = int(np.minimum(signs * sums, 0).sum(axis=0).argmax())
    here = taken[:, walker]
    after = signs * (sums[:, walker, None] + residual.moves * np.where(here, -1, 1))
    for move in np.flatnonzero((after > -_TOLERANCE).all(axis=0))[:2]:
        yield from passing_point(residual, here ^ (np.arange(len(here)) == move))
