"""Which features of a point a reason is likely to need, from the first sums that read them."""

from itertools import compress, islice

import numpy as np

from threshproof.circuit.blocks import Block
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Point, corners, moved
from threshproof.core.budget import Budget
from threshproof.core.errors import InternalError
from threshproof.model.matrices import floats

_MOST_PUSHES = 2**26
"""Units times values, about a second's work. A sample of a larger layer orders the features."""
_CHUNK = 2**21


def least_important_first(problem: Problem, point: Point, budget: Budget) -> list[int]:
    """By how far each feature can push the first sums towards their thresholds."""
    circuit, features = problem.circuit, problem.features
    if circuit.network and circuit.units:
        first = circuit.network.sums[0]
        block = first.block()
        offsets = block.offsets(first.biases, first.layer.strict)
    else:
        gates = problem.tests or [gate for gate in circuit.gates if len(gate.features) > 1]
        if not gates:
            return features
        block = Block.of_gates(gates, circuit.axes)
        offsets = block.offsets((g.constant for g in gates), (g.strict for g in gates))
    ends = [corners(circuit.axes[f].cells(block.cuts.get(f, ()))) for f in features]
    if not ends:
        return []
    owners, here = np.repeat(features, list(map(len, ends))), floats(point)
    totals = block.sums(here[:, None]) + offsets[:, None]
    targets, harm = floats(code for each in ends for code in each), np.zeros(len(ends))
    units = np.arange(len(totals))
    if len(units) > (most := _MOST_PUSHES // len(owners) + 1):
        units = np.random.default_rng(0).choice(units, most, replace=False)
    for rows in np.array_split(units, len(units) * len(owners) // _CHUNK + 1):
        budget.check()
        towards = np.where(totals[rows] < 0, 1, -1)
        pushes = block.changes(rows, owners, here[owners], targets) * towards
        pushes = np.maximum.reduceat(pushes, np.searchsorted(owners, features), axis=1)
        room = abs(totals[rows]) + pushes.max(axis=1, keepdims=True)
        harm += (pushes / np.where(room > 0, room, 1)).sum(axis=0)
    return [features[place] for place in np.argsort(harm, kind="stable")]


def tipping(problem: Problem, near: Point, features: list[int], budget: Budget) -> list[int]:
    """Those of some features whose move alone, to an end of its range, alters a point's class.

    A counterexample with its blamed features put back is close to being one. So it often shows
    hundreds of other features to be needed.
    """
    network, own = problem.circuit.network, problem.leaves
    if network is None or own is None:
        return []
    ends = ((f, code) for f in features for code in corners(problem.axes[f].domain))
    others = (move for move in ends if move[1] != near[move[0]])
    if not (moves := list(islice(others, _CHUNK // network.scores.width))):
        return []
    owners, targets = zip(*moves, strict=True)
    codes = np.repeat(floats(near)[:, None], len(moves), axis=1)
    codes[owners, np.arange(len(moves))] = floats(targets)
    sums = network.sums[0].block().sums(codes)
    tips = ~network.scores.possible(sums, sums)[0][own]
    needed = dict(compress(moves, tips))
    for feature, code in needed.items():
        budget.check()
        if own in network.possible(moved(near, {feature: code})):
            raise InternalError("a change that was found does not alter the class as it should")
    return list(needed)
