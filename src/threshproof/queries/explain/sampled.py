"""A short reason for any model: gradients propose it, and counting or fresh samples test it."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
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


class Search:
    """Keeps whole `groups` of features.

    Candidates are chosen on one set of trial draws, which prove nothing. Each is then tested on
    draws of its own. Test k may err with the chance `risk` / (k (k + 1)), which adds up to `risk`.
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
        self._level, self._risk, self._tests = level, risk, count(1)
        self._random = np.random.default_rng(SEED)
        gap, (least, most) = float(1 - level), _EXPECTED_MISSES
        misses = min(max(_TEST_CELLS / inputs.cells * gap, least, 3 * math.log(2 / risk)), most)
        self._samples = math.ceil(min(misses / (gap or 1), _MOST_SAMPLES))
        trials = min(max(self._samples // 5, 200), _MOST_TRIAL_CELLS // len(inputs.row) + 1)
        self._trials = list(inputs.draws(trials, self._random))
        self._spare = 0.8 * self._most_misses(risk / 2) / self._samples
        """The share of trials that a candidate may miss."""

    def run(self, budget: Budget) -> Likely | None:
        """None if no set of features passes but that of them all."""
        order, size = self._propose(budget)
        while size < len(order):
            if found := self._test(self._features(order[:size]), budget):
                return found
            size += 1 + size // 12
        return None

    def _propose(self, budget: Budget) -> tuple[list[int], int]:
        """An order of the groups, and how many of them seem to be enough."""
        total, masks = len(self._groups), self._masks()
        order, low, size = list(range(total)), 0, total // 32 + 1

        def is_enough(size: int) -> bool:
            return self._seems_enough(self._features(order[:size]), budget)

        while size < total:
            order = masks.order(size, budget) if masks else order
            if is_enough(size):
                break
            low, size = size // 2, size + (size + 1) // 2
        return order, bisect_left(range(min(size, total)), True, low, key=is_enough)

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

    def _test(self, kept: list[int], budget: Budget) -> Likely | None:
        if self._inputs.are_few(kept):
            share = self._inputs.count(kept, budget)
            return Likely(kept, share) if share.lower >= self._level else None
        turn = next(self._tests)
        risk = self._risk / (turn * (turn + 1))
        most, misses, seen = self._most_misses(risk), 0, 0
        if most < 0:
            return None
        for draws in self._fresh():
            flags = self._inputs.misses(kept, draws, budget)[: self._samples - seen]
            misses, seen = misses + int(flags.sum()), seen + len(flags)
            if misses > most:
                return None
            if seen == self._samples:
                break
        lower = Fraction(lower_limit(seen - misses, seen, risk))
        return Likely(kept, Interval(lower), seen) if lower >= self._level else None

    def _fresh(self) -> Iterable[Array]:
        for _ in range(_TRIES):
            yield from self._inputs.draws(self._samples, self._random)

    def _most_misses(self, risk: float) -> int:
        """The most with which a test still passes, or -1."""
        samples, level = self._samples, float_above(self._level)

        def fails(misses: int) -> bool:
            return lower_limit(samples - misses, samples, risk) < level

        return bisect_left(range(samples + 1), True, key=fails) - 1
