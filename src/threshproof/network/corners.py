"""Classifying every corner of a box, where those are few and stand for all of its points.

A reason for a dense network frees a few dozen bits at most. The sweep classifies millions of inputs
in the time that branching takes for a few hundred.
"""

import math
from fractions import Fraction

import numpy as np

from threshproof.circuit.network import Network
from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import GateBounds, Region
from threshproof.core.axes import Point, corners
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.network.exhaustive import Sweep
from threshproof.rows.distributions import Marginal

_MOST_BITS = 30
_MOST_WEIGHTS = 2**18
"""With more, one step would keep the other searches waiting for seconds."""
_CERTAIN = Fraction(1)


class Corners:
    """The sweep of a problem that asks only for another class, a `step` at a time."""

    def __init__(self, problem: Problem, sweep: Sweep) -> None:
        self._problem, self._sweep, self.is_empty = problem, sweep, False

    @staticmethod
    def of(problem: Problem, bounds: GateBounds, budget: Budget) -> "Corners | None":
        """None unless the box suits a sweep."""
        network, region = problem.circuit.network, problem.region
        if network is None or problem.circuit.hidden_weights > _MOST_WEIGHTS:
            return None
        if (moving := _moving(network, region, bounds)) is None:
            return None
        marginals = [Marginal(((code, code, _CERTAIN),)) for code in region.point({})]
        for feature in moving:
            marginals[feature] = Marginal.of(dict.fromkeys(corners(region.domain(feature)), 1))
        try:
            return Corners(problem, Sweep(network, marginals, None, budget))
        except Stopped as stop:
            if stop.limit != Limit.SIZE:
                raise
        return None

    def step(self, budget: Budget) -> Point | None:
        """A point of the problem, if one has been met. With none at the end, the box `is_empty`."""
        problem, sweep = self._problem, self._sweep
        next(sweep.run(budget), None)
        others = (point for winner, point in sweep.examples.items() if winner != problem.leaves)
        point = next(others, None) or next(filter(problem.holds, sweep.doubtful.values()), None)
        self.is_empty = point is None and sweep.is_done
        return point


def _moving(network: Network, region: Region, bounds: GateBounds) -> list[int] | None:
    """The features that matter, if they are few and their corners give all that the box can."""
    features = region.owners[region.firsts].tolist()
    if all(_has_only_corners(region, feature) for feature in features):
        bits = sum(math.log2(len(corners(region.domain(feature)))) for feature in features)
        if bits <= _MOST_BITS:
            return list(features)
    return _switches(network, region, bounds)


def _has_only_corners(region: Region, feature: int) -> bool:
    step = region.stages.axes[feature].dtype == "int"
    return all(high - low <= step for low, high in region.domain(feature))


def _switches(network: Network, region: Region, bounds: GateBounds) -> list[int] | None:
    """The features that move the open first-layer units, if each has one such unit to itself.

    The unit then takes every value that it can at the ends of the feature's range. Between them it
    may be in doubt, so the model must be `two_valued`.
    """
    block, (on, maybe) = network.sums[0].block(), region.stages.states(bounds.on, bounds.off)[0]
    units = np.flatnonzero(maybe & ~on)
    if len(units) > _MOST_BITS or block.scores is not None or block.slopes is None:
        return None
    if not network.is_two_valued or max(network.sums[0].fan_ins) > 1:
        return None
    readers = (block.slopes.rows(units) != 0).sum(axis=0)
    return np.flatnonzero(readers).tolist() if readers.max() <= 1 else None
