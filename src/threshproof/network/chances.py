"""Bounds on the chance of each class of a network, from those of its neurons.

A first-layer unit is one neuron over independent features, so tail bounds limit its chance of
being on, and of being off. Later units read inputs that depend on each other. But within an event
of probability t, an input whose chance is at most q is on for at most a share q / t of the time.
If a unit's sum falls short even with those shares, its own chance is below t.

Every figure here is an upper bound, and is rounded up.

In the first layer we take the best of Bennett's inequality, Cantelli's and a normal tail. That tail
uses the variance for an even spread, the Kearns-Saul constant for any other, and Hoeffding's for a
table. A class is no likelier than its lead over any one rival. An input that is in doubt counts
both as on and as off.

Each sum of n terms is allowed (n + 16) 2^-48 of its largest size. Scales and chances are raised,
and exponents lowered, by one part in 2^20. A chance that is not 0 is at least 2^-100, so nothing
underflows into a proof. A float feature is the float below an evenly spread real number, so each
sum is also allowed one spacing for each such feature.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from threshproof.circuit.blocks import Block, Thresholds
from threshproof.circuit.network import Network
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget, Limit, Stopped, paced
from threshproof.model.matrices import Array, Dense, Matrix
from threshproof.rows.distributions import Marginal

_ROUNDOFF = 2.0**-48
"""32 roundings for each term of a sum."""
_UP = 1 + 2.0**-20
"""This covers the relative error of a sum of positive terms, and of `exp`, `log` and `sqrt`."""
_TINY = 2.0**-100
"""More than underflow can take from a sum or a scale, and the least chance that is not 0."""
_LEVELS = 2.0 ** -np.r_[np.arange(1, 48) / 4, np.arange(12, 43, 3), 200]
"""The values of t. At the last, any input that can help does, so it is interval propagation."""
_CELLS = 2**22


class UnitChances(NamedTuple):
    """For each unit, bounds on the chance that it may be on, and that it may be off."""

    on: Array
    off: Array

    def shares(self, levels: Array) -> tuple[Array, Array]:
        """Each unit's least and greatest mean output in an event, for each level of probability."""
        on, off = (np.minimum(1, chance[:, None] / levels) for chance in self)
        return 1 - off, on


class Moments(NamedTuple):
    """A feature's code is within `blur` of a variable from `low` to `high` that has this `mean`.

    Its standard deviation is at most `deviation`, and its moment generating function is at most
    that of a normal variable with this `scale`.
    """

    low: float
    high: float
    mean: float
    deviation: float
    scale: float
    blur: float

    @staticmethod
    @lru_cache(2**12)  # the boxes of a search share most of their marginals
    def of(marginal: Marginal, axis: Axis) -> "Moments":
        pieces = marginal.pieces
        low, high = min(piece[0] for piece in pieces), max(piece[1] for piece in pieces)
        width, blur = float(high - low), 0.0
        if axis.dtype != "int" and any(start < stop for start, stop, _ in pieces):
            kind = np.finfo(axis.dtype)  # a code is the float below an evenly spread real number
            blur = float(kind.eps) * max(-float(low), float(high)) + float(kind.tiny)
        if len(pieces) == 1:  # the variance of an even spread is also its squared scale
            after = width + 2 * (axis.dtype == "int")
            scale = math.sqrt(width) * math.sqrt(after / 12)
            middle = (float(low) + float(high)) / 2
            return Moments(float(low), float(high), middle, scale, scale, blur)
        mean = sum((mass * (start + stop) for start, stop, mass in pieces), Fraction()) / 2
        rare = float(min(mean - low, high - mean) / ((high - low) or 1))
        # No value of a piece is further from the mean than one of its ends.
        variance = sum(float(m) * float(max(mean - a, b - mean)) ** 2 for a, b, m in pieces)
        deviation, scale = math.sqrt(variance + _TINY * width**2), width * _scale_of_bit(rare)
        return Moments(float(low), float(high), float(mean), deviation, scale, blur)


def _scale_of_bit(rare: float) -> float:
    """The Kearns-Saul scale of a variable from 0 to 1, whose mean is `rare` from the nearer end."""
    if rare > 0.49:
        return 0.5
    rare = max(rare, _TINY)
    return math.sqrt((1 - 2 * rare) / (2 * math.log((1 - rare) / rare)))


class _Sums(NamedTuple):
    """The first layer's sums, each described as a `Moments` is."""

    low: Array
    high: Array
    mean: Array
    deviation: Array
    scale: Array
    blur: Array
    jumps: Array
    """The most that one feature can take each sum above its mean, and the most below."""


class Examined(NamedTuple):
    classes: Array
    """For each class, a bound on the chance that some rounding gives it."""
    sway: Array
    """How much each feature moves the first-layer units that are still open."""


class ChanceBounds:
    """Bounds for a network with hidden layers: under some marginals, or with a few replaced."""

    def __init__(self, network: Network, marginals: Sequence[Marginal]) -> None:
        self._layers, self._axes = network.scores.layers, network.scope.axes
        if not all(np.isfinite(layer.block.slack).all() for layer in self._layers):
            raise Stopped(Limit.METHOD)
        first, self._marginals = self._layers[0].block, marginals
        self._links = [_in_doubles(layer.block.links) for layer in self._layers[1:]]
        self._slopes = _in_doubles(first.slopes)
        self._table = np.zeros((len(first.units), 0))
        if first.scores is not None:
            self._table = first.scores.rows(np.arange(len(first.units))).astype(float)
        if self._slopes is not None:
            self._sizes, self._squares = map(self._slopes.mapped, (np.abs, np.square))
            self._spreads = np.array(list(map(Moments.of, paced(marginals, 10), self._axes)))

    def examine(self, narrowed: dict[int, Marginal], budget: Budget) -> Examined:
        """The bounds when some features have these marginals instead."""
        first, *later, last = self._layers
        with np.errstate(over="ignore", under="ignore"):
            sums, scales, tabled = self._first_sums(narrowed)
            chances = _of_neurons(first, sums)
            # Only the choice of a split rests on the sway, so it needs no error bound.
            pull = np.minimum(*chances) / (sums.scale + _TINY) ** 2
            sway = np.zeros(len(self._axes))
            if self._slopes is not None:
                sway += np.minimum(self._squares.back(pull[:, None])[:, 0], 2.0**200) * scales**2
            for feature, scale in tabled.items():
                sway[feature] += pull @ scale**2
        for layer, links in zip(later, self._links, strict=False):
            chances = _of_layer(layer, links, chances, budget)
        return Examined(_of_classes(last, self._links[-1], chances, budget), sway)

    def _first_sums(self, narrowed: dict[int, Marginal]) -> tuple[_Sums, Array, dict[int, Array]]:
        """The sums, with each feature's scale and the scales of its table's terms."""
        low, high, mean, deviation, scale, blur, jumps = np.zeros((7, len(self._table)))
        scales, tabled = np.zeros(len(self._axes)), {}
        if self._slopes is not None:
            spreads = self._spreads.copy()
            if narrowed:
                spreads[list(narrowed)] = [Moments.of(narrowed[f], self._axes[f]) for f in narrowed]
            lows, highs, means, deviations, scales, blurs = spreads.T
            low, high = (end[:, 0] for end in self._slopes.bound(lows[:, None], highs[:, None]))
            mean = self._slopes.apply(means[:, None])[:, 0]
            deviation, scale = np.sqrt(self._squares.apply(np.c_[deviations, scales] ** 2)).T
            jumps = self._jumps(lows, highs, means)
            blur = self._sizes.apply(blurs[:, None])[:, 0]
        for feature, scores, masses in self._cells(narrowed):
            least, most = scores.min(axis=1), scores.max(axis=1)
            low, high, mean = low + least, high + most, mean + scores @ masses
            tabled[feature] = (most - least) / 2  # Hoeffding's lemma
        # A slope and a table may read the same feature. Scales add, whatever the dependence.
        extra = np.sqrt(sum(each**2 for each in tabled.values()))
        jumps = jumps + np.full((2, len(low)), 2 * np.max(list(tabled.values()), axis=0, initial=0))
        return _Sums(low, high, mean, deviation + extra, scale + extra, blur, jumps), scales, tabled

    def _jumps(self, lows: Array, highs: Array, means: Array) -> Array:
        """The most that one slope's term can be above its mean, and the most below."""
        error = _ROUNDOFF * np.maximum(highs, -lows)
        rises, falls = highs - means + error, lows - means - error
        if not isinstance(self._slopes, Dense):
            return np.asarray(self._sizes.values.max(initial=0) * np.maximum(rises, -falls).max())
        up, down = self._slopes.values * rises, self._slopes.values * falls
        return np.array([np.maximum(up.max(1), down.max(1)), -np.minimum(up.min(1), down.min(1))])

    def _cells(self, narrowed: dict[int, Marginal]) -> Iterator[tuple[int, Array, Array]]:
        """Each feature with a table, the scores of the cells that can occur, and their masses."""
        block, start = self._layers[0].block, 0
        for feature, cuts in block.cuts.items() if block.scores is not None else ():
            masses: dict[int, Fraction] = {}
            marginal = narrowed.get(feature, self._marginals[feature])
            for code, _, mass in marginal.split(self._axes[feature], cuts):
                cell = start + bisect_right(cuts, code)
                masses[cell] = masses.get(cell, 0) + mass
            yield feature, self._table[:, list(masses)], np.array(list(masses.values()), float)
            start += len(cuts) + 1


def _in_doubles(matrix: Matrix | None) -> Matrix | None:
    return None if matrix is None else matrix.mapped(lambda v: v.astype(float, copy=False))


def _error(block: Block) -> Array:
    """How far a sum that is computed here can be out. Its inputs are not whole numbers."""
    parts = block.slopes, block.scores, block.links
    terms = 16 + sum(part.shape[1] for part in parts if part is not None)
    return np.asarray(terms * _ROUNDOFF * block.reach + _TINY)


def _of_neurons(layer: Thresholds, sums: _Sums) -> UnitChances:
    block, sure, maybe = layer
    error, unsure = _error(block), sure - block.whole
    deviation, scale, jumps = (x * _UP + _TINY for x in (sums.deviation, sums.scale, sums.jumps))

    def tail(distance: Array, jump: Array, is_out_of_reach: Array) -> Array:
        distance = np.maximum(distance - sums.blur * _UP - error, 0)
        exponent = np.maximum((distance / scale) ** 2 / 2, _bennett(distance, deviation, jump))
        cantelli = 1 / (1 + (distance / deviation) ** 2)
        chance = np.minimum(np.exp(-exponent / _UP), cantelli) * _UP
        return np.where(is_out_of_reach, 0, chance.clip(_TINY, 1))

    return UnitChances(
        on=tail(maybe - sums.mean, jumps[0], sums.high + error < maybe),
        off=tail(sums.mean - unsure, jumps[1], sums.low - error > unsure),
    )


def _bennett(distance: Array, deviation: Array, jump: Array) -> Array:
    """The exponent of Bennett's inequality, which is the better one when changes are rare."""
    ratio = (distance / deviation) * (jump / deviation)
    held = ratio.clip(1e-3, 1 / _TINY)  # the rate rises with it, and below this its terms cancel
    rate = (1 + 1 / held) * np.log1p(held) - 1
    return np.where(ratio < 1e-3, 0, distance / jump * rate)


def _of_layer(
    layer: Thresholds, links: Matrix | None, below: UnitChances, budget: Budget
) -> UnitChances:
    block, sure, maybe = layer
    error, unsure = _error(block), sure - block.whole
    on, off = np.ones((2, len(sure)))
    step = _CELLS // max(len(sure), links.cells if links else 0) + 1
    for start in range(0, len(_LEVELS), step):
        budget.check()
        levels = _LEVELS[start : start + step]
        low = high = np.zeros((len(sure), len(levels)))
        if links is not None:
            low, high = links.bound(*below.shares(levels))
        on = np.minimum(on, _least_level(high < (maybe - error)[:, None], levels))
        off = np.minimum(off, _least_level(low > (unsure + error)[:, None], levels))
    return UnitChances(on, off)


def _of_classes(
    layer: Thresholds, links: Matrix | None, below: UnitChances, budget: Budget
) -> Array:
    """A class is no likelier than its lead over any one rival."""
    block, sure, maybe = layer
    classes, error = len(sure), 2 * _error(block).max()
    weights = (
        np.zeros((classes, len(below.on))) if links is None else links.rows(np.arange(classes))
    )
    low, high = below.shares(_LEVELS)
    chances, step = np.ones(classes), _CELLS // (weights.size + classes * len(_LEVELS)) + 1
    for start in range(0, classes, step):
        budget.check()
        own = slice(start, start + step)
        gains, needed = weights[own, None] - weights, sure - maybe[own, None]
        leads = np.maximum(gains, 0) @ high + np.minimum(gains, 0) @ low
        needed = np.ceil(needed) if block.whole.all() else needed
        chances[own] = _least_level((leads + error < needed[:, :, None]).any(axis=1), _LEVELS)
    return chances


def _least_level(falls_short: Array, levels: Array) -> Array:
    """For each row, the least probability that its event is shown not to reach."""
    bounds = np.where(levels == _LEVELS[-1], 0, levels)
    return np.asarray(np.where(falls_short, bounds, 1).min(axis=1))
