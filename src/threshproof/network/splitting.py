"""Bounds on the probability that any circuit passes, by interval propagation on split boxes."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import Region, is_doubtful, propagate
from threshproof.circuit.stages import Stages
from threshproof.circuit.truth_table import PassingTable
from threshproof.core.axes import Ball
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.greedy.counting.narrowing import gate_share
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.network.residual import Residual
from threshproof.rows.distributions import Bounded, Excess, Interval, Marginal, Piece
from threshproof.search.splitting import (
    ALL,
    NONE,
    BoxShare,
    Split,
    halved,
    likeliest_first,
    support,
)

_FEW_POINTS = 2**14

_Settle = Callable[[Residual, list[Marginal]], Interval | None]


def split_boxes(
    circuit: Circuit,
    marginals: Sequence[Marginal],
    ball: Ball | None,
    budget: Budget,
    settle: _Settle = lambda residual, marginals: None,
    most: float = math.inf,
) -> Iterator[BoxShare]:
    """Disjoint boxes, likeliest first, until `most` have been looked at.

    A box is split until intervals decide it, or `settle` gives its share, or it cannot be split.
    With a ball, a share is of the part within it, and boxes outside it are left out.
    """
    stages = circuit.stages

    def examine(box: list[Marginal]) -> Interval | Split | None:
        region = _region(stages, box, ball)
        if region.radius < 0:
            return None
        bounds = propagate(region, {stages.output: True})
        if bounds is None or not bounds.open[stages.output]:
            return NONE if bounds is None else ALL
        residual = Residual(region, bounds)
        if (share := settle(residual, box)) is not None:
            return share
        return _by_atom(residual, box) or _in_half(residual, box) or Interval()

    return likeliest_first(marginals, examine, budget, most)


class IntervalSplitting(BranchAndBound):
    """Branch and bound on any circuit, whose `mass` is what is certain after so many `boxes`."""

    def __init__(self, problem: Problem, boxes: int) -> None:
        super().__init__(problem)
        self._boxes = boxes

    def mass(
        self, marginals: Sequence[Marginal], doubts: Sequence[int], excess: Excess, budget: Budget
    ) -> Bounded:
        circuit, found = self.circuit, Interval()

        def settle(residual: Residual, here: list[Marginal]) -> Interval | None:
            sizes = (min(here[f].size(circuit.axes[f]), 2**30) for f in circuit.stages.features)
            if math.prod(sizes) <= _FEW_POINTS:
                return _enumerated(circuit, here, budget)
            if _by_atom(residual, here):
                return None
            return _of_one_sum(residual, here, excess, budget)

        try:
            for leaf in split_boxes(circuit, marginals, None, budget, settle, self._boxes):
                found = leaf.taken_into(found)
        except Stopped as stop:
            return Bounded(found, "boxes", stop.limit)
        return Bounded(found, "boxes", Limit.SIZE if excess(found) > 1 else None)


def _enumerated(circuit: Circuit, marginals: list[Marginal], budget: Budget) -> Interval:
    read = set(circuit.stages.features)
    atoms = [(m if f in read else m.first()).atoms() for f, m in enumerate(marginals)]
    masses = np.ones((), object)
    for own in (own for own in atoms if len(own) > 1):
        masses = np.multiply.outer(masses, np.array(list(own.values()), object))
    passes = PassingTable(circuit, list(map(list, atoms))).values(budget)
    share = Fraction(int(np.sum(masses[passes])), int(np.sum(masses)))
    return Interval(share, share)


def _of_one_sum(
    residual: Residual, marginals: list[Marginal], excess: Excess, budget: Budget
) -> Interval | None:
    """The share of a box in which just one open gate reads the features, by counting that one."""
    region = residual.region
    stages = region.stages
    gates = [(place, stages.loose.get(place)) for place in residual.gates.tolist()]
    readers = [(place, gate) for place, gate in gates if gate is None or gate.features]
    if len(readers) != 1:
        return None
    [(place, gate)] = readers
    if gate is None or gate.links:
        return None

    def outcome(value: bool) -> Interval:
        if (bounds := propagate(region, {place: value})) is None:
            return Interval()
        on, off = bool(bounds.on[stages.output]), bool(bounds.off[stages.output])
        return Interval(Fraction(on), Fraction(not off))

    off, on = outcome(False), outcome(True)
    known = gate_share(gate, 0, stages.axes, marginals, excess, budget)
    return Interval(
        min(p * on.lower + (1 - p) * off.lower for p in known.interval),
        max(p * on.upper + (1 - p) * off.upper for p in known.interval),
    )


def _region(stages: Stages, marginals: Sequence[Marginal], ball: Ball | None) -> Region:
    box = {f: support(marginals[f]) for f in stages.features}
    region = Region.of(stages, box, ball)
    bounds = propagate(region, {})
    return region.exactly() if bounds and is_doubtful(stages, bounds) else region


def _by_atom(residual: Residual, marginals: Sequence[Marginal]) -> Split | None:
    """The split that decides an open test of one feature."""
    stages = residual.region.stages
    for gate in filter(None, map(stages.loose.get, residual.gates.tolist())):
        if len(gate.features) == 1 and not gate.links and gate.tables:
            [(feature, table)] = gate.tables.items()
            groups: dict[int, list[Piece]] = {}
            for piece in marginals[feature].split(stages.axes[feature], table.cuts):
                groups.setdefault(table.at(piece[0]), []).append(piece)
            if len(groups) > 1:
                return Split(feature, list(groups.values()))
    return None


def _in_half(residual: Residual, marginals: Sequence[Marginal]) -> Split | None:
    """The feature that sways the open gates most, split in the middle."""
    region = residual.region
    if not len(region.owners):
        return None
    feature = int(region.owners[residual.sway.argmax()])
    return halved(feature, marginals[feature], region.stages.axes[feature])
