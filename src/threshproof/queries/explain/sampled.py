"""A short reason for any model: gradients propose it, and counting or fresh samples test it."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple

import numpy as np

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number, float_above
from threshproof.model.matrices import Array, floats
from threshproof.network.masks import Masks
from threshproof.network.smoothed import applies
from threshproof.queries.explain.completions import Completions
from threshproof.rows.distributions import Interval

SEED = 0
_EXPECTED_MISSES = 50, 250
"""The least and most misses that a test would see if the precision were just what was asked."""
_TEST_CELLS = 2**24
_MOST_SAMPLES = 10**6
_MOST_TRIAL_CELLS = 2**24
_TRIES = 20
"""Draws that break the rules are thrown away. This many may be made for each sample."""
_BRIEF_SHARE = 0.1
"""The share of the risk that goes to the brief tests of generous sets."""


class Likely(NamedTuple):
    """Features to keep. Their precision is an estimate if it comes from `samples`."""

    kept: list[int]
    precision: Interval
    samples: int | None = None


def can_test(level: Number, risk: float) -> bool:
    """Whether samples could show such a precision."""
    return (1 - level) * _MOST_SAMPLES > 2 * math.log(2 / risk)


def lower_limit(hits: int, samples: int, risk: float) -> float:
    """Clopper and Pearson's: it is above the true probability with a chance of at most `risk`."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, samples - hits + 1, risk)) * (1 - 1e-9) if hits else 0.0


def _shares_of(risk: float) -> Iterator[float]:
    """A risk for each of any number of tests. Together they are within the given one."""
    return (risk / (turn * (turn + 1)) for turn in count(1))


class Search:
    """Keeps whole `groups` of features. `best` is the smallest set that has passed its test so far.

    Candidates are chosen on one set of trial draws, which prove nothing. Each is then tested on
    draws of its own, and all the tests share the `risk`. Generous sets are tested early and on few
    draws, so that there is an answer if time runs out.
    """

    def __init__(
        self,
        row: Decision,
        inputs: Completions,
        groups: Sequence[Sequence[int]],
        level: Number,
        risk: float,
    ) -> None:
        self._row, self._inputs, self._groups = row, inputs, groups
        self._level, self._fewest = level, len(groups)
        self.best: Likely | None = None
        self._brief_risks = _shares_of(risk * _BRIEF_SHARE)
        self._risks = _shares_of(risk * (1 - _BRIEF_SHARE))
        self._random = np.random.default_rng(SEED)
        gap, (least, most) = float(1 - level), _EXPECTED_MISSES
        misses = min(max(_TEST_CELLS / inputs.cells * gap, least, 3 * math.log(2 / risk)), most)
        self._samples = math.ceil(min(misses / (gap or 1), _MOST_SAMPLES))
        trials = min(max(self._samples // 5, 200), _MOST_TRIAL_CELLS // len(inputs.row) + 1)
        self._trials = list(inputs.draws(trials, self._random))
        self._spare = 0.8 * self._most_misses(self._samples, risk / 2) / self._samples
        """The share of trials that a candidate may miss."""

    def run(self, budget: Budget) -> None:
        """`best` stays None if no set of features passes but that of them all."""
        order, size = self._propose(budget)
        while size < self._fewest:
            self._test(order[:size], self._samples, next(self._risks), budget)
            size += 1 + size // 12

    def _propose(self, budget: Budget) -> tuple[list[int], int]:
        """An order of the groups, and how many of them seem to be enough."""
        total, masks = len(self._groups), self._masks()
        order, low = list(range(total)), 0
        size = first = total // 32 + 1

        def is_enough(size: int) -> bool:
            return self._seems_enough(self._features(order[:size]), budget)

        while size < total:
            order = masks.order(size, budget) if masks else order
            if size == first:
                self._try_generous(order, 4 * size, budget)
            if is_enough(size):
                self._try_generous(order, size + size // 2, budget)
                break
            low, size = size // 2, size + (size + 1) // 2
        return order, bisect_left(range(min(size, total)), True, low, key=is_enough)

    def _try_generous(self, order: list[int], size: int, budget: Budget) -> None:
        """Test ever larger sets on just enough draws to pass if none of them misses."""
        level = min(max(float_above(self._level), 1e-9), 1 - 1e-9)
        while 8 * size < 7 * self._fewest:
            risk = next(self._brief_risks)
            samples = min(math.ceil(math.log(risk, level)) + 1, self._samples)
            self._test(order[:size], samples, risk, budget)
            size = min(2 * size, (size + self._fewest + 1) // 2)

    def _masks(self) -> Masks | None:
        model, winner = self._row.compiled, self._row.winner or 0
        circuit = model.problems(Goal(winner), False).possible.circuit
        if not (circuit.units and self._groups and applies(stages := circuit.stages)):
            return None
        leads = [model.lead(rival, winner, surely=False) for rival in model.rivals(winner)]
        threats = [stages.gate_numbers[lead] for lead in leads if lead in stages.gate_numbers]
        draws = np.hstack(self._trials)
        draws = floats(draws.ravel()).reshape(draws.shape) if draws.dtype == object else draws
        return Masks(stages, threats, self._groups, self._inputs.row, draws) if threats else None

    def _features(self, places: Iterable[int]) -> list[int]:
        return [feature for place in places for feature in self._groups[place]]

    def _seems_enough(self, kept: list[int], budget: Budget) -> bool:
        if self._inputs.are_few(kept):
            return self._inputs.count(kept, budget).lower >= self._level
        most, misses, seen = self._spare * sum(x.shape[1] for x in self._trials), 0, 0
        for draws in self._trials:
            flags = self._inputs.misses(kept, draws, budget)
            misses, seen = misses + int(flags.sum()), seen + len(flags)
            if misses > most:
                return False
        return seen > 0 and misses <= self._spare * seen

    def _test(self, places: list[int], samples: int, risk: float, budget: Budget) -> None:
        """The groups at these places become the `best` if they pass."""
        kept = self._features(places)
        if self._inputs.are_few(kept):
            found = Likely(kept, self._inputs.count(kept, budget))
        else:
            found = self._estimate(kept, samples, risk, budget)
        if found.precision.lower >= self._level:
            self.best, self._fewest = found, len(places)

    def _estimate(self, kept: list[int], samples: int, risk: float, budget: Budget) -> Likely:
        """It gives up, and claims nothing, once there are too many misses to reach the level."""
        most, misses, seen = self._most_misses(samples, risk), 0, 0
        for draws in self._fresh(samples):
            flags = self._inputs.misses(kept, draws, budget)[: samples - seen]
            misses, seen = misses + int(flags.sum()), seen + len(flags)
            if misses > most:
                return Likely(kept, Interval())
            if seen == samples:
                break
        return Likely(kept, Interval(Fraction(lower_limit(seen - misses, seen, risk))), seen)

    def _fresh(self, samples: int) -> Iterable[Array]:
        for _ in range(_TRIES):
            yield from self._inputs.draws(samples, self._random)

    def _most_misses(self, samples: int, risk: float) -> int:
        """The most with which a test still passes, or -1."""
        level = float_above(self._level)

        def fails(misses: int) -> bool:
            return lower_limit(samples - misses, samples, risk) < level

        return bisect_left(range(samples + 1), True, key=fails) - 1
