"""Bounds on the probability that any circuit passes, by splitting the likeliest open box."""

import heapq
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count

import numpy as np

from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.gates import Ball, Circuit
from threshproof.model.marginals import Interval, Marginal, Piece
from threshproof.search.counting.narrowing import narrowed
from threshproof.search.counting.tally import tally_of
from threshproof.search.propagation import Matrices, Region, propagate
from threshproof.search.relaxation import Residual

_FEW_POINTS = 2**14

_Split = tuple[int, list[list[Piece]]]


def share_passing(
    circuit: Circuit, marginals: Sequence[Marginal], gap: float, boxes: int, budget: Budget
) -> Interval:
    """What is certain after looking at so many boxes, or when the budget ends."""
    passing, doubt = Fraction(0), Fraction(0)
    heap: list[tuple[Fraction, int, dict[int, Marginal]]] = [(Fraction(-1), 0, {})]
    arrival = count(1)
    try:
        matrices = Matrices(circuit, budget)
        while heap and (boxes := boxes - 1) >= 0:
            budget.check()
            mass, parted = -heap[0][0], heap[0][2]
            here = [parted.get(feature, whole) for feature, whole in enumerate(marginals)]
            found = _examine(matrices, here, gap, budget)
            heapq.heappop(heap)
            if isinstance(found, Interval):
                passing, doubt = passing + mass * found.lower, doubt + mass * found.gap
                continue
            feature, parts = found
            for share, part in _parts(parts):
                heapq.heappush(heap, (-mass * share, next(arrival), parted | {feature: part}))
    except Stopped:
        pass
    return Interval(passing, passing + doubt - sum(entry[0] for entry in heap))


def _examine(
    matrices: Matrices, marginals: list[Marginal], gap: float, budget: Budget
) -> Interval | _Split:
    """The circuit's probability in a box, or a feature and how to split it."""
    circuit, output = matrices.circuit, len(matrices.circuit.gates) - 1
    region = _region(matrices, marginals, None)

    def outcome(assumed: dict[int, bool]) -> Interval:
        bounds = propagate(region, assumed)
        return (
            Interval(Fraction(int(bounds.on[output])), Fraction(int(~bounds.off[output])))
            if bounds
            else Interval()
        )

    bounds = propagate(region, {output: True})
    if bounds is None or not bounds.open[output]:
        return outcome({})
    if (
        math.prod(min(marginals[f].size(circuit.axes[f]), 2**30) for f in matrices.features)
        <= _FEW_POINTS
    ):
        return _enumerated(matrices, marginals)
    residual = Residual(region, bounds)
    readers = [int(gate) for gate in residual.gates if matrices.is_reader[gate]]
    if split := _by_atom(residual, marginals):
        return split
    if len(readers) == 1 and not circuit.gates[readers[0]].links:
        off, on = (outcome({readers[0]: value}) for value in (False, True))
        tally = tally_of(circuit.gates[readers[0]], 0, circuit.axes, marginals, budget)
        known = narrowed(tally, lambda found: float(found.gap) / gap, budget).interval
        lows = [p * on.lower + (1 - p) * off.lower for p in known]
        return Interval(min(lows), max(p * on.upper + (1 - p) * off.upper for p in known))
    return _in_half(residual, marginals) or Interval()


def decided_boxes(
    circuit: Circuit, marginals: Sequence[Marginal], ball: Ball | None, budget: Budget
) -> Iterator[tuple[Fraction, list[Marginal], bool]]:
    """Disjoint boxes, likeliest first, each with its probability and whether the circuit passes.

    With a ball, that is true only of the part within it. Boxes outside it are left out.
    """
    matrices, output, arrival = Matrices(circuit, budget), len(circuit.gates) - 1, count(1)
    heap: list[tuple[Fraction, int, dict[int, Marginal]]] = [(Fraction(-1), 0, {})]
    while heap:
        budget.check()
        mass, _, parted = heapq.heappop(heap)
        here = [parted.get(feature, whole) for feature, whole in enumerate(marginals)]
        region = _region(matrices, here, ball)
        bounds = propagate(region, {output: True})
        if bounds is None or not bounds.open[output]:
            yield from [(-mass, here, bounds is not None)] * (region.radius >= 0)
            continue
        residual = Residual(region, bounds)
        split = _by_atom(residual, here) or _in_half(residual, here)
        if split is None:
            raise Stopped(Limit.METHOD)
        for share, part in _parts(split[1]):
            heapq.heappush(heap, (mass * share, next(arrival), parted | {split[0]: part}))


def _region(matrices: Matrices, marginals: Sequence[Marginal], ball: Ball | None) -> Region:
    box = {f: tuple(piece[:2] for piece in marginals[f].pieces) for f in matrices.features}
    return Region.of(matrices, box, ball)


def _parts(groups: list[list[Piece]]) -> Iterator[tuple[Fraction, Marginal]]:
    for pieces in groups:
        share = sum((piece[2] for piece in pieces), Fraction())
        yield share, Marginal(tuple((low, high, mass / share) for low, high, mass in pieces))


def _by_atom(residual: Residual, marginals: Sequence[Marginal]) -> _Split | None:
    """The split that decides an open test of one feature."""
    circuit = residual.region.matrices.circuit
    for gate in (circuit.gates[place] for place in residual.gates):
        if len(gate.features) == 1 and not gate.links and gate.tables:
            [(feature, table)] = gate.tables.items()
            groups: dict[int, list[Piece]] = {}
            for piece in marginals[feature].split(circuit.axes[feature], table.cuts):
                groups.setdefault(table.at(piece[0]), []).append(piece)
            if len(groups) > 1:
                return feature, list(groups.values())
    return None


def _in_half(residual: Residual, marginals: Sequence[Marginal]) -> _Split | None:
    """The feature that sways the open gates most, split in the middle."""
    region = residual.region
    feature = int(region.owners[residual.sway.argmax()])
    axis, pieces = region.matrices.circuit.axes[feature], list(marginals[feature].pieces)
    if len(pieces) == 1:
        middle = axis.above(Fraction(pieces[0][0] + pieces[0][1], 2))
        pieces = list(marginals[feature].split(axis, [middle]))
    half = len(pieces) // 2
    return (feature, [pieces[:half], pieces[half:]]) if half else None


def _enumerated(matrices: Matrices, marginals: list[Marginal]) -> Interval:
    sums = np.zeros((len(matrices.readers), 1), matrices.dtype)
    masses = np.ones(1, object)
    for feature in matrices.features:
        atoms = marginals[feature].atoms()
        sums = np.hstack([sums + matrices.terms(feature, code)[:, None] for code in atoms])
        masses = np.concatenate([masses * mass for mass in atoms.values()])
    share = Fraction(masses[matrices.outputs(sums)].sum(), masses.sum())
    return Interval(share, share)
