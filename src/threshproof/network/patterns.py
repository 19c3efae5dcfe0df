"""Branching on a narrow network's hidden units, a thousand cases at a time.

With one hidden layer, a rival class wins when enough units take the values that favour it. A *case*
demands some of those values. Each is an inequality over the features, and the case is refuted by
multipliers under which their sum cannot hold in the box. The cases cover every winning pattern
whatever the box is. So they are kept with their multipliers, which mostly refute them in the next
box too.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.layers import MarginGate
from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import Region
from threshproof.circuit.stages import Stages
from threshproof.core.axes import Point
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array
from threshproof.network import relaxation

_MOST_UNITS = 48
_MOST_WEIGHTS = 2**18
_MOST_CASES = 2**19
"""For one rival. They take about 100 MB."""
_BATCH = 1024
_TINY = 1e-200
"""More than underflow can lose."""
_MOST_LEARNT = 256
_ROUNDS = (0.0, 1.0), (0.0, 0.5), (0.8, 0.3), (0.9, 0.2)
"""The least `strength` that is still worth improving, and the share of a Newton step to take."""
_INNER_STEPS = 10
_HARDNESS = 3
"""Literals that add much, or are hard to meet, come first. This weighs the second."""


class _Cases(NamedTuple):
    """Each demands some of a rival's literals, and has given up the others before its `start`."""

    demanded: Array
    start: Array
    spare: Array
    """How much more of the rival's score it can give up."""
    multipliers: Array
    strength: Array
    """How far the box would have to grow to escape the multipliers. Above 1 they refute."""

    def picked(self, which: Any) -> "_Cases":
        return _Cases(*(part[which] for part in self))

    def borrow(self, others: Array) -> Array:
        """Take other multipliers where they use only what is demanded, and return those cases."""
        fits = ~self.demanded @ (others > 0).T.astype(np.float32) == 0
        [takers] = np.nonzero(fits.any(axis=1))
        if len(takers):
            self.multipliers[takers] = others[fits[takers].argmax(axis=1)]
        return np.asarray(fits.any(axis=1))

    @staticmethod
    def joined(batches: "list[_Cases]") -> "_Cases":
        return _Cases(*map(np.concatenate, zip(*batches, strict=True)))


class _Inequalities:
    """For some literals, `constants + slopes @ u >= 0`, where u in [-1, 1] spans a region.

    The constants are raised by more than the slack, and than floats can lose here.
    """

    def __init__(self, region: Region, gates: Array, signs: Array) -> None:
        stages, self._region = region.stages, region
        low, high = region.origin.copy(), region.origin.copy()
        np.minimum.at(low, region.owners, region.targets)
        np.maximum.at(high, region.owners, region.targets)
        first, self._features = stages.stages[0].block, np.flatnonzero(low < high)
        matrix: Any = first.slopes
        rows = np.concatenate([stage.rows for stage in stages.stages if stage.block is first])
        weights = matrix.rows(rows[gates]).astype(float) * signs[:, None]
        constants = signs * stages.constants[gates] - (signs < 0) * stages.whole[gates]
        roundings = (len(low) + len(gates) + 16) * 2.0**-48
        doubts = 8 * stages.slack[gates] + roundings * (stages.reach[gates] + abs(constants) + 1)
        slopes = (weights * (high - low) / 2)[:, self._features]
        sizes = abs(slopes).sum(axis=1) + doubts
        self.constants = (constants + weights @ ((low + high) / 2) + doubts) / sizes
        self.slopes = slopes / sizes[:, None]
        # The range of a sum of rows is a 1-norm, whose square is near to this quadratic form.
        weighted = self.slopes / np.sqrt(abs(self.slopes).sum(axis=0) + 1e-30)
        weighted /= np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-30
        self._form = weighted @ weighted.T

    def refute(self, multipliers: Array) -> Array:
        """For each row of multipliers, none negative, whether its sum holds nowhere."""
        ranges = abs(multipliers @ self.slopes).sum(axis=1)
        return np.asarray(-(multipliers @ self.constants) > ranges + _TINY)

    def improve(self, cases: _Cases) -> Array:
        """Better the cases' multipliers in place, and return which cases they refute.

        They minimise half the square of their sum's range plus its constant, by Newton steps.
        """
        refuted, active = np.zeros(len(cases.start), bool), np.arange(len(cases.start))
        for hope, share in (*_ROUNDS, (np.inf, 0)):
            multipliers = cases.multipliers[active].astype(float)
            sums = multipliers @ self.slopes
            ranges, needs = abs(sums).sum(axis=1), -(multipliers @ self.constants)
            refuted[active] = needs > ranges + _TINY
            cases.strength[active] = strength = (needs / (ranges + 1e-30)).clip(0, 1e6)
            going = ~refuted[active] & (strength >= hope)
            if not len(active := active[going]):
                break
            multipliers, strength = multipliers[going], strength[going, None]
            multipliers *= strength / (ranges[going, None] + 1e-30)
            gradient = strength * (np.sign(sums[going]) @ self.slopes.T) + self.constants
            aim = self._newton(multipliers, gradient, cases.demanded[active])
            cases.multipliers[active] = (1 - share) * multipliers + share * aim
        return refuted

    def _newton(self, multipliers: Array, gradient: Array, demanded: Array) -> Array:
        """Projected descent with momentum on the quadratic form. None becomes negative."""
        linear = gradient - multipliers @ self._form
        strides = demanded / np.maximum(demanded @ abs(self._form), 1)
        ahead = multipliers
        for step in range(_INNER_STEPS):
            new = np.maximum(ahead - strides * (ahead @ self._form + linear), 0)
            multipliers, ahead = new, new + step / (step + 3) * (new - multipliers)
        return np.asarray(multipliers.clip(0, 1e6))

    def solve(self, demanded: Array, budget: Budget) -> tuple[Array, Array]:
        """The u that meets some rows best, and a row of multipliers; or 0s if HiGHS gives up."""
        slopes, multipliers = self.slopes[demanded], np.zeros((1, len(demanded)))
        table = np.column_stack((-2 * slopes, np.ones(len(slopes))))
        (rows, columns), limits = table.nonzero(), self.constants[demanded] - slopes.sum(axis=1)
        lengths, values = np.bincount(rows, minlength=len(table)), table[rows, columns]
        found = relaxation.maximise_last(table.shape[1], lengths, columns, values, limits, budget)
        if found is None:
            return np.zeros(slopes.shape[1]), multipliers
        multipliers[0, demanded] = np.maximum(found[1], 0)
        return 2 * found[0][:-1] - 1, multipliers

    def point(self, place: Array) -> Point:
        """An input near some u."""
        region, codes = self._region, dict[int, Number]()
        for feature, u in zip(self._features.tolist(), place.tolist(), strict=True):
            low, high = region.domain(feature)[0][0], region.domain(feature)[-1][1]
            if abs(u) < 1 - 1e-9:
                between = low + (high - low) * Fraction((u + 1) / 2)
                codes[feature] = region.stages.axes[feature].nearest(between)
            else:
                codes[feature] = high if u > 0 else low
        return region.point(codes)


class _Rival:
    """The cases of one margin. Its literals are the values of hidden gates that add to it."""

    def __init__(self, region: Region, margin: int) -> None:
        stages = region.stages
        gates, weights = stages.row(margin)
        signs, gains = np.sign(weights).astype(float), abs(weights).astype(float)
        hardness = -_Inequalities(region, gates, signs).constants
        order = np.argsort(-gains * np.exp(_HARDNESS * hardness.clip(-1, 1)), kind="stable")
        self._gates, self._signs, self._gains = gates[order], signs[order], gains[order]
        self._need = gains @ (signs < 0) - stages.constants[margin] - 8 * stages.slack[margin]
        spare = np.array([gains.sum() - self._need])
        multipliers = np.zeros((1, len(gains)), np.float32)
        root = _Cases(self._gains[None] > spare, np.zeros(1, int), spare, multipliers, np.zeros(1))
        self.waiting, self._refuted = [root] if spare[0] >= 0 else [], list[_Cases]()
        self._rows: _Inequalities | None = None
        self._learnt = np.zeros((0, len(gains)))
        """The multipliers that linear programmes gave last. Each tends to refute many cases."""
        self.is_stuck = False
        """Whether floats cannot settle some case in this box, or the cases are too many."""

    def restart(self) -> None:
        """Put every case in doubt again. Those that were nearest to a point will come first."""
        if self._refuted:
            cases = _Cases.joined(self.waiting + self._refuted)
            order = np.argsort(-cases.strength, kind="stable")
            parts = np.array_split(order, len(order) // _BATCH + 1)
            self.waiting, self._refuted = list(map(cases.picked, parts)), []
        self._rows, self.is_stuck = None, False

    def step(self, problem: Problem, budget: Budget) -> Point | None:
        """Refute or split a batch of cases. If this is cut short, they are all still waiting."""
        rows = self._rows = self._rows or _Inequalities(problem.region, self._gates, self._signs)
        cases = self.waiting[-1]
        cases.borrow(self._learnt[rows.refute(self._learnt)])
        refuted, wins = rows.improve(cases), cases.demanded @ self._gains >= self._need
        while len(winning := np.flatnonzero(wins & ~refuted)):
            case = winning[cases.strength[winning].argmin()]
            place, multipliers = rows.solve(cases.demanded[case], budget)
            budget.check()
            if not rows.refute(multipliers)[0]:
                point = rows.point(place)
                self.is_stuck = not problem.holds(point)
                return None if self.is_stuck else point
            self._learnt = np.vstack((multipliers, self._learnt[:_MOST_LEARNT]))
            refuted |= cases.borrow(multipliers)
        children = self._children(cases.picked(~refuted))
        firsts = range(0, len(children.start), _BATCH)
        self.waiting[-1:] = [children.picked(slice(first, first + _BATCH)) for first in firsts]
        self._refuted.append(cases.picked(refuted))
        self.is_stuck = sum(len(each.start) for each in self._refuted) > _MOST_CASES
        return None

    def _children(self, cases: _Cases) -> _Cases:
        """Cases that do not yet win need one more literal. Each child names the first."""
        places = np.arange(len(self._gains))
        is_open = ~cases.demanded & (places >= cases.start[:, None])
        gains = is_open * self._gains
        spares = cases.spare[:, None] - (gains.cumsum(axis=1) - gains)
        parents, taken = np.nonzero(is_open & (spares >= 0))
        spare, children = spares[parents, taken], cases.picked(parents)
        forced = (places > taken[:, None]) & (self._gains > spare[:, None])
        demanded = children.demanded | forced | (places == taken[:, None])
        return children._replace(demanded=demanded, start=taken + 1, spare=spare)


class Patterns:
    """The search for another class in one part of a problem after another, a `step` at a time."""

    def __init__(self, whole: Problem) -> None:
        stages, self._part = whole.circuit.stages, whole
        margins = [stages.gate_numbers[u] for u in stages.units if isinstance(u, MarginGate)]
        self._rivals = {margin: _Rival(whole.region, margin) for margin in margins}
        self._open = list[_Rival]()

    @staticmethod
    def fits(stages: Stages) -> bool:
        """Whether there is one narrow hidden layer, of plain weights that floats can hold."""
        block = stages.stages[0].block
        if len(stages.hidden) != 1 or block.scores is not None or block.slopes is None:
            return False
        units, is_held = len(block.units), (stages.slack + stages.reach).max() < 2.0**200
        return bool(is_held and units <= _MOST_UNITS and units * len(stages.axes) <= _MOST_WEIGHTS)

    def turned_to(self, part: Problem, possible: Array) -> "Patterns":
        """Begin on a part with no ball, in which only the `possible` gates can pass."""
        self._part = part
        self._open = [rival for margin, rival in self._rivals.items() if possible[margin]]
        for rival in self._open:
            rival.restart()
        return self

    @property
    def is_empty(self) -> bool:
        return not any(rival.waiting for rival in self._open)

    def step(self, budget: Budget) -> Point | None:
        """A point of the part, if the next few batches of cases give one."""
        for rival in self._open:
            budget.check()
            if rival.waiting and not rival.is_stuck and (point := rival.step(self._part, budget)):
                return point
        return None
