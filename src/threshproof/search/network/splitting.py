"""Bounds on the probability that any circuit passes, by splitting the likeliest open box."""

import heapq
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, count, product
from operator import getitem

import numpy as np

from threshproof.circuit.blocks import floats
from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.regions import Region
from threshproof.circuit.stages import Stages
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.marginals import Interval, Marginal, Piece
from threshproof.search.network.propagation import is_doubtful, propagate
from threshproof.search.network.residual import Residual
from threshproof.search.neuron.counting.narrowing import bound_share
from threshproof.search.neuron.counting.tally import tally_of

_FEW_POINTS = 2**14
_CELLS = 2**21

_Split = tuple[int, list[list[Piece]]]


def share_passing(
    circuit: Circuit, marginals: Sequence[Marginal], gap: float, boxes: int, budget: Budget
) -> Interval:
    """What is certain after looking at so many boxes, or when the budget ends."""
    passing, doubt = Fraction(0), Fraction(0)
    heap: list[tuple[Fraction, int, dict[int, Marginal]]] = [(Fraction(-1), 0, {})]
    arrival = count(1)
    try:
        stages = Stages.of(circuit, budget)
        while heap and (boxes := boxes - 1) >= 0:
            budget.check()
            mass, parted = -heap[0][0], heap[0][2]
            here = [parted.get(feature, whole) for feature, whole in enumerate(marginals)]
            found = _examine(stages, here, gap, budget)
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
    stages: Stages, marginals: list[Marginal], gap: float, budget: Budget
) -> Interval | _Split:
    """The circuit's probability in a box, or a feature and how to split it."""
    circuit, output = stages.circuit, stages.output
    region = _region(stages, marginals, None)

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
        math.prod(min(marginals[f].size(circuit.axes[f]), 2**30) for f in stages.features)
        <= _FEW_POINTS
    ):
        return _enumerated(stages, marginals)
    residual = Residual(region, bounds)
    gates = [(place, stages.loose.get(place)) for place in residual.gates.tolist()]
    readers = [(place, gate) for place, gate in gates if gate is None or gate.features]
    if split := _by_atom(residual, marginals):
        return split
    if len(readers) == 1 and (gate := readers[0][1]) and not gate.links:
        off, on = (outcome({readers[0][0]: value}) for value in (False, True))
        tally = tally_of(gate, 0, circuit.axes, marginals, budget)
        known = bound_share(tally, lambda found: float(found.gap) / gap, budget).interval
        lows = [p * on.lower + (1 - p) * off.lower for p in known]
        return Interval(min(lows), max(p * on.upper + (1 - p) * off.upper for p in known))
    return _in_half(residual, marginals) or Interval()


def decided_boxes(
    circuit: Circuit, marginals: Sequence[Marginal], ball: Ball | None, budget: Budget
) -> Iterator[tuple[Fraction, list[Marginal], bool]]:
    """Disjoint boxes, likeliest first, each with its probability and whether the circuit passes.

    With a ball, that is true only of the part within it. Boxes outside it are left out.
    """
    stages, arrival = Stages.of(circuit, budget), count(1)
    output = stages.output
    heap: list[tuple[Fraction, int, dict[int, Marginal]]] = [(Fraction(-1), 0, {})]
    while heap:
        budget.check()
        mass, _, parted = heapq.heappop(heap)
        here = [parted.get(feature, whole) for feature, whole in enumerate(marginals)]
        region = _region(stages, here, ball)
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


def _region(stages: Stages, marginals: Sequence[Marginal], ball: Ball | None) -> Region:
    box = {f: tuple(piece[:2] for piece in marginals[f].pieces) for f in stages.features}
    region = Region.of(stages, box, ball)
    bounds = propagate(region, {})
    return region.exactly() if bounds and is_doubtful(stages, bounds) else region


def _parts(groups: list[list[Piece]]) -> Iterator[tuple[Fraction, Marginal]]:
    for pieces in groups:
        share = sum((piece[2] for piece in pieces), Fraction())
        yield share, Marginal(tuple((low, high, mass / share) for low, high, mass in pieces))


def _by_atom(residual: Residual, marginals: Sequence[Marginal]) -> _Split | None:
    """The split that decides an open test of one feature."""
    stages = residual.region.stages
    for gate in filter(None, map(stages.loose.get, residual.gates.tolist())):
        if len(gate.features) == 1 and not gate.links and gate.tables:
            [(feature, table)] = gate.tables.items()
            groups: dict[int, list[Piece]] = {}
            for piece in marginals[feature].split(stages.circuit.axes[feature], table.cuts):
                groups.setdefault(table.at(piece[0]), []).append(piece)
            if len(groups) > 1:
                return feature, list(groups.values())
    return None


def _in_half(residual: Residual, marginals: Sequence[Marginal]) -> _Split | None:
    """The feature that sways the open gates most, split in the middle."""
    region = residual.region
    if not len(region.owners):
        return None
    feature = int(region.owners[residual.sway.argmax()])
    axis, pieces = region.stages.circuit.axes[feature], list(marginals[feature].pieces)
    if len(pieces) == 1:
        middle = axis.above(Fraction(pieces[0][0] + pieces[0][1], 2))
        pieces = list(marginals[feature].split(axis, [middle]))
    half = len(pieces) // 2
    return (feature, [pieces[:half], pieces[half:]]) if half else None


def _enumerated(stages: Stages, marginals: list[Marginal]) -> Interval:
    atoms = {feature: marginals[feature].atoms() for feature in stages.features}
    start = [marginal.pieces[0][0] for marginal in marginals]
    free = {feature: each for feature, each in atoms.items() if len(each) > 1}
    points = list(product(*free.values()))
    passing = total = 0
    for first in range(0, len(points), step := _CELLS // (len(start) + len(stages.constants)) + 1):
        part = points[first : first + step]
        codes = np.repeat(floats(start)[:, None], len(part), axis=1)
        codes[list(free)] = floats(chain.from_iterable(part)).reshape(len(part), -1).T
        for own, sure, maybe in zip(part, *stages.outputs(codes), strict=True):
            mass, moved = math.prod(map(getitem, free.values(), own)), zip(free, own, strict=True)
            if maybe and not sure:
                sure = stages.circuit.holds(tuple((dict(enumerate(start)) | dict(moved)).values()))
            passing, total = passing + mass * bool(sure), total + mass
    return Interval(Fraction(passing, total), Fraction(passing, total))
