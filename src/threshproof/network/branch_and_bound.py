"""Branch and bound on any circuit: tighten bounds, look for a witness, then split."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import GateBounds, Region, forced, is_doubtful, propagate
from threshproof.circuit.stages import Stages
from threshproof.core.axes import Ball, Box, Domain, Point
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InternalError
from threshproof.greedy.counting.event import Event, passing
from threshproof.greedy.counting.joint import joint_share
from threshproof.model.matrices import Array
from threshproof.network import importance, local_search, relaxation
from threshproof.network.attack import Enumeration, Root, slides
from threshproof.network.corners import Corners
from threshproof.network.patterns import Patterns
from threshproof.network.relaxation import Solution
from threshproof.network.residual import MOST_WEIGHTS, Multipliers, Residual
from threshproof.rows.distributions import Bounded, Excess, Marginal
from threshproof.search.solver import FEW_LITERALS, Solver

ProofStep = list[Any]
"""One node of a proof, in preorder. The two kinds of split are followed by their two subtrees.

["bounds"]                           propagation finds a contradiction
["mix", [(gate, multiplier), ...]]    these rows add up to one
["gate", gate, value]                 the gate has this value, or the other
["feature", feature, first, second]   the feature is in the first domain, or the second
"""

_FIRST_EFFORT = 256
_SHORT_WALK = 30
_FEW_MOVES = 6
_FEW_FEATURES = 16
_FEW_POINTS = 2**12
_STEPS_FOR_A_NODE = 5
_MOST_WEIGHTS_IN_A_BOX = 2**22
"""Past this there is no relaxation to branch by, and the time is better spent on the gradient."""


class _Node(NamedTuple):
    region: Region
    assumed: dict[int, bool]
    chosen: dict[int, bool] | None
    """The gate values that were branched on, until the first branch on a feature."""
    split: tuple[int, Domain] | None = None
    """A narrowing still to be applied, so that a waiting node shares its parent's arrays."""


class _Frontier(NamedTuple):
    """Cases that together cover every passing point, and that were all refuted in one region."""

    box: Box
    ball: Ball | None
    cases: list[dict[int, bool]]


class BranchAndBound(Solver):
    """It leaves the steps of its last proof in `proof` when `recording`.

    It works in floats, and takes a node again in exact numbers where their slack may matter.
    Explaining asks about one box after another, each a little larger. So the search starts from the
    leaves of the last refutation, and first from the one that last held a witness.
    """

    name = "greedy"

    def __init__(self, problem: Problem, *, recording: bool = False) -> None:
        super().__init__(problem)
        self.circuit, self.recording = problem.circuit, recording
        self.proof: list[ProofStep] = []
        self._frontier: _Frontier | None = None
        self._root: Root | None = None
        """Kept so that the gradient search goes on, if the same region is asked again."""

    @property
    def stages(self) -> Stages:
        return self.circuit.stages

    @cached_property
    def _atoms(self) -> Array:
        """The gates that test one feature."""
        atoms = np.zeros(len(self.stages.constants), bool)
        for place, gate in self.stages.loose.items():
            atoms[place] = len(gate.tables) + len(gate.slopes) == 1 and not gate.links
        return atoms

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        budget.check()
        self.proof, walks, known = [], _Walks(), self._frontier
        cases = [{self.stages.output: True}]
        if known and not self.recording and ball == known.ball and box.items() <= known.box.items():
            cases = known.cases
        root, refuted = self._root, list[dict[int, bool]]()
        if root is None or (root.region.box, root.region.ball) != (box, ball):
            self._root, part = None, self.problem.part(box, ball)
            root = self._root = Root(part, budget, self._enumeration(part, budget))
        if root.is_empty or root.point is not None:
            return root.point
        for place, case in enumerate(cases):
            point = self._search(root, case, refuted, walks, budget)
            if point is not None:
                cases.insert(0, cases.pop(place))
                return point
            if root.is_empty:
                return None
        self._frontier = _Frontier(dict(box), ball, refuted)
        return None

    def _enumeration(self, part: Problem, budget: Budget) -> Enumeration | None:
        """A search in bulk to go on beside the branching, if one fits. It leaves no proof."""
        if self.recording or part.ball or part.leaves is None or not self.stages.hidden:
            return None
        if len(part.features) <= _FEW_FEATURES or (bounds := part.bounds) is None:
            return None
        if corners := Corners.of(part, bounds, budget):
            return corners
        # Patterns are refuted over real numbers, which says too little about bits.
        if Patterns.fits(self.stages) and slides(part.region) > _FEW_FEATURES:
            return self._patterns.turned_to(part, ~bounds.off)
        return None

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.problem)

    # Help for the search for a reason

    @property
    def _is_large(self) -> bool:
        return len(self.problem.features) > FEW_LITERALS

    @property
    def first_effort(self) -> float:
        return _FIRST_EFFORT if self._is_large and self.circuit.units else math.inf

    def least_important_first(self, point: Point, budget: Budget) -> Sequence[int]:
        return importance.least_important_first(self.problem, point, budget)

    def also_needed(self, near: Point, features: list[int], budget: Budget) -> list[int]:
        return importance.tipping(self.problem, near, features, budget) if self._is_large else []

    # Counting

    @property
    def counts_sums(self) -> bool:
        return bool(self.tests) or self._event([]) is not None

    def mass(
        self, marginals: Sequence[Marginal], doubts: Sequence[int], excess: Excess, budget: Budget
    ) -> Bounded:
        """Splitting boxes is exact at any size of weight, so it is left to do for a few points."""
        axes = self.problem.circuit.axes
        sizes = (min(marginals[f].size(axes[f]), _FEW_POINTS + 1) for f in self.problem.features)
        is_few = not any(doubts) and math.prod(sizes) <= _FEW_POINTS
        if is_few or (event := self._event(doubts)) is None:
            return super().mass(marginals, doubts, excess, budget)
        return joint_share(event, axes, marginals, excess, budget)

    def leaving(
        self,
        feature: int,
        marginals: Sequence[Marginal],
        doubts: Sequence[int],
        excess: Excess,
        budget: Budget,
    ) -> Bounded:
        if (event := self._event(doubts)) is None:
            return super().leaving(feature, marginals, doubts, excess, budget)
        axes = self.problem.circuit.axes
        return joint_share(event, axes, marginals, excess, budget, redrawn=feature)

    def _event(self, doubts: Sequence[int]) -> Event | None:
        """The problem as an event of a few sums, if it is one."""
        return None if self.problem.ball else passing(self.problem.circuit)

    # Branching

    def _search(
        self,
        root: Root,
        case: dict[int, bool],
        refuted: list[dict[int, bool]],
        walks: "_Walks",
        budget: Budget,
    ) -> Point | None:
        whole = root.region
        stack = [_Node(whole, dict(case), case)]
        while stack:
            budget.check()
            if root.enumerate(budget):
                return root.point
            region, assumed, chosen, split = stack.pop()
            region = region.within(*split) if split else region
            step: Any = ["bounds"]
            bounds = self._settle(region, assumed)
            if bounds and is_doubtful(region.stages, bounds):
                bounds = self._settle(region := region.exactly(), assumed)
            if bounds:
                try:
                    most = _MOST_WEIGHTS_IN_A_BOX if root.steps else MOST_WEIGHTS
                    residual = Residual(region, bounds, most)
                except Stopped:
                    if not root.steps:
                        raise
                    return root.climb(None, budget)
                if (point := root.climb(_STEPS_FOR_A_NODE, budget)) is not None:
                    return point
                found, step = self._examine(residual, walks, budget), self._plain_split(residual)
                while not isinstance(step, list):
                    if step is not None and self.circuit.holds(step, whole.box, whole.ball):
                        return tuple(step)
                    step = next(found)
            kind, *parts = step
            if kind == "exactly":
                if region.stages.is_exact:
                    raise InternalError("the search and the replay disagree about a point")
                stack.append(_Node(region.exactly(), assumed, chosen))
                continue
            self._record(step)
            if kind == "gate":
                for choice in ({parts[0]: not parts[1]}, {parts[0]: parts[1]}):
                    stack.append(_Node(region, assumed | choice, chosen and chosen | choice))
                continue
            refuted += [chosen] if chosen else []
            if kind == "feature":
                stack += [_Node(region, dict(assumed), None, (parts[0], d)) for d in parts[:0:-1]]
        return None

    def _record(self, *steps: ProofStep) -> None:
        if self.recording:
            self.proof += steps

    def _settle(self, region: Region, assumed: dict[int, bool]) -> GateBounds | None:
        """Propagate, and add to `assumed` what it forces, until nothing changes."""
        while (bounds := propagate(region, assumed)) is not None:
            needed = dict(forced(region.stages, bounds))
            if not needed:
                return bounds
            for gate, value in needed.items():
                self._record(["gate", gate, not value], ["bounds"])
            assumed |= needed
        return None

    def _plain_split(self, residual: Residual) -> ProofStep | None:
        """A split that logic alone calls for: on a test of one feature, or a branch of an "or"."""
        region, gates = residual.region, residual.gates
        atoms = self._atoms[gates]
        for row in np.flatnonzero(atoms & residual.goals):
            if step := self._atom_split(region, gates[row], bool(residual.wanted[1, row])):
                return step
        bounds = residual.bounds
        for row in np.flatnonzero(residual.goals & ~atoms):
            goal, passes = int(gates[row]), bool(residual.wanted[1, row])
            inputs, weights = region.stages.row(goal)
            is_free = ~bounds.on[inputs] & ~bounds.off[inputs]
            inputs, weights = np.searchsorted(gates, inputs[is_free]), weights[is_free]
            sums = bounds.low[goal] + abs(weights) if passes else bounds.high[goal] - abs(weights)
            if len(inputs) and (region.stages.passes(sums, goal) == passes).all():
                values = (weights > 0) == passes
                chance = np.where(values, residual.high[inputs], -residual.low[inputs])
                return ["gate", int(gates[inputs[chance.argmax()]]), bool(values[chance.argmax()])]
        for row in np.flatnonzero(atoms & ~residual.goals):
            if self.stages.loose[gates[row]].tables:
                return ["gate", int(gates[row]), bool(residual.wanted[1, row])]
        return None

    def _atom_split(self, region: Region, place: int, passes: bool) -> ProofStep | None:
        gate = self.stages.loose[place]
        [feature] = gate.features
        cells = self.stages.cells(feature, region.domain(feature))
        good = [
            any(gate.passes(gate.constant + gate.term(feature, end)) == passes for end in cell)
            for cell in cells
        ]
        if all(good):
            return None
        halves = (
            tuple(c for c, g in zip(cells, good, strict=True) if g == side)
            for side in (False, True)
        )
        return ["feature", feature, *halves]

    def _examine(
        self, residual: Residual, walks: "_Walks", budget: Budget
    ) -> Iterator[Point | ProofStep]:
        """Points worth trying, and last the step to take if none of them passes."""
        region, solution = residual.region, None
        yield from local_search.greedy_point(residual)
        if len(region.codes) > _FEW_MOVES or not self._is_finite(region):
            solution = relaxation.solve(residual, budget)
        if solution is not None and solution.margin < 1e-9:
            for multipliers in relaxation.farkas_multipliers(residual, solution.duals):
                if residual.refutes(multipliers):
                    yield [
                        "mix",
                        _over_own_sums(multipliers, region.stages)
                        if self.recording
                        else multipliers,
                    ]
            if not region.stages.is_exact and not residual.whole.all():  # a tie, or nearly one
                yield ["exactly"]
        if solution is not None and solution.margin > -1e-9:
            yield from local_search.roundings(residual, solution.taken)
        if len(region.codes) > _FEW_MOVES and (rounds := walks.earned(len(residual.gates))):
            yield from local_search.wander(residual, rounds, walks.taken, budget)
        yield self._split(residual, solution)

    def _is_finite(self, region: Region) -> bool:
        """Whether the region's corners are all of its points."""
        return all(
            high - low <= (self.circuit.axes[feature].dtype == "int")
            for feature in set(region.owners.tolist())
            for low, high in self.stages.cells(feature, region.domain(feature))
        )

    def _split(self, residual: Residual, solution: Solution | None) -> ProofStep:
        """Branch on the gate that the relaxation leans on most, and failing that on a feature."""
        region = residual.region
        if solution is not None and not residual.goals.all():
            links = residual.link_matrix()
            sums = residual.offsets + residual.moves @ solution.taken + links @ solution.outputs
            untruth = np.abs(solution.outputs - (sums >= 0)) * ~residual.goals
            leaning = solution.duals.sum(axis=0) @ np.abs(links) + 1e-9
            if untruth.max() > 1e-6:
                row = int((untruth * leaning).argmax())
                return ["gate", int(residual.gates[row]), bool(solution.outputs[row] > 0.5)]
        if not (sway := residual.sway).any():  # only what floats cannot see is left
            return ["exactly"]
        taken = np.zeros(len(sway)) if solution is None else solution.taken
        move = int((sway * (np.minimum(taken, 1 - taken) + 1e-6)).argmax())
        feature = int(region.owners[move])
        axis, domain = self.circuit.axes[feature], region.domain(feature)
        cells = self.stages.cells(feature, domain)
        if len(cells) == 1:
            [(low, high)] = cells
            between = region.blend(feature, taken)
            near_end = min(between - low, high - between) * 16 < high - low
            middle = axis.floor(Fraction(low + high, 2) if near_end else between)
            cells = ((low, middle), (axis.above(middle), high))
        first, second = cells[: len(cells) // 2], cells[len(cells) // 2 :]
        if region.blend(feature, taken) * 2 > first[-1][1] + second[0][0]:
            first, second = second, first
        return ["feature", feature, first, second]


def _over_own_sums(multipliers: Multipliers, stages: Stages) -> Multipliers:
    """The multipliers for the gates as the checker has them, before they were divided down."""
    common = math.lcm(*(stages.unit(gate) for gate, _ in multipliers))
    return [(gate, factor * common // stages.unit(gate)) for gate, factor in multipliers]


class _Walks:
    """Rations the local search to about a third of the work, in walks of varying length."""

    def __init__(self) -> None:
        self.taken, self._credit = 0, float(_SHORT_WALK)

    def earned(self, gates: int) -> int:
        """The rounds to walk at a node with so many open gates, whose relaxation sets the pace."""
        self._credit += 1 + gates / 4
        rounds = _SHORT_WALK * min(16, (self.taken + 1) & ~self.taken)
        if self._credit < rounds:
            return 0
        self.taken, self._credit = self.taken + 1, self._credit - rounds
        return rounds
