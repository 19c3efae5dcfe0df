"""The counting problem, and how a gate under independent features becomes one."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from threshproof.circuit.gates import Gate
from threshproof.core.axes import Axis
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.rows.distributions import Marginal

_SPELLED_OUT = 256
_FLOAT_SLICES = 2**40
_LONGEST_RUN = 2**300
"""A longer range of whole numbers is sliced as floats are, so that its mass fits a float."""


class Run(NamedTuple):
    """The `length` scores `start`, `start + step`, ..., each with the given mass."""

    start: int
    mass: int
    step: int = 0
    length: int = 1

    @property
    def end(self) -> int:
        return self.start + self.step * (self.length - 1)


@dataclass(frozen=True)
class Term:
    """A random whole number whose least value is 0. Masses are relative."""

    runs: tuple[Run, ...]

    @cached_property
    def top(self) -> int:
        return max(run.end for run in self.runs)

    @cached_property
    def mass(self) -> int:
        return sum(run.mass * run.length for run in self.runs)

    @cached_property
    def size(self) -> int:
        return sum(run.length for run in self.runs)

    def reflected(self) -> "Term":
        if len(self.runs) == 2 and self.runs[0][1:] == self.runs[1][1:]:  # a fair bit, most often
            return self
        return Term(tuple(run._replace(start=self.top - run.end) for run in reversed(self.runs)))


@dataclass(frozen=True)
class Tally:
    """Asks for a lower bound on P(sum <= sure) and an upper bound on P(sum <= maybe).

    The two limits differ by the model's rounding. The terms are in order of falling `top`.
    """

    terms: tuple[Term, ...]
    sure: int
    maybe: int

    @cached_property
    def top(self) -> int:
        return sum(term.top for term in self.terms)

    @cached_property
    def mass(self) -> int:
        return math.prod(mass**times for mass, times in Counter(t.mass for t in self.terms).items())

    @property
    def is_lower_tail(self) -> bool:
        twice_mean = sum(
            sum(run.mass * run.length * (run.start + run.end) for run in term.runs) // term.mass
            for term in self.terms
        )
        return self.sure + self.maybe <= twice_mean + len(self.terms)

    def reflected(self) -> "Tally":
        """The tally of the opposite event."""
        terms = tuple(term.reflected() for term in self.terms)
        return Tally(terms, self.top - self.maybe - 1, self.top - self.sure - 1)


def tally_of(
    sure: Gate, doubt: int, axes: Sequence[Axis], marginals: Sequence[Marginal], budget: Budget
) -> Tally:
    """The tally of a gate over features, which may also pass when its sum is `doubt` short."""
    slack: Number = 0  # what the slices of float ranges leave out
    spreads: list[list[tuple[Number, Fraction, Number, int]]] = []
    for feature in sure.features:
        budget.check()
        axis, slope = axes[feature], sure.slopes.get(feature, 0)
        spread: list[tuple[Number, Fraction, Number, int]] = []
        widest = Fraction(0)
        cuts = sure.tables[feature].cuts if feature in sure.tables else ()
        for low, high, mass in marginals[feature].split(axis, cuts):
            loss = -max(sure.term(feature, low), sure.term(feature, high))
            width = max(slope, -slope) * (high - low)
            if not width:
                spread.append((loss, mass, 0, 1))
            elif axis.dtype == "int" and high - low < _LONGEST_RUN:
                length = int(high - low) + 1
                spread.append((loss, mass / length, abs(slope), length))
            else:
                unit = abs(slope) * (axis.dtype == "int")  # a whole number is a real one's floor
                piece = Fraction(width + unit, _FLOAT_SLICES)
                spread.append((loss - unit, mass / _FLOAT_SLICES, piece, _FLOAT_SLICES))
                widest = max(widest, piece + unit)
        slack += widest
        spreads.append(spread)
    scale = math.lcm(*{x.denominator for s in spreads for r in s for x in (r[0], r[2])})
    limit, terms = sure.constant * scale - sure.strict, []
    for spread in spreads:
        budget.check()
        least = min(loss for loss, *_ in spread)
        limit -= int(least * scale)
        common = math.lcm(*(mass.denominator for _, mass, _, _ in spread))
        masses: Counter[tuple[int, int, int]] = Counter()
        for loss, mass, step, length in spread:
            start, whole = int((loss - least) * scale), mass.numerator * common // mass.denominator
            if length > _SPELLED_OUT:
                masses[start, int(step * scale), length] += whole
            else:
                for place in range(length):
                    masses[start + place * int(step * scale), 0, 1] += whole
        term = Term(tuple(Run(key[0], mass, *key[1:]) for key, mass in sorted(masses.items())))
        if term.top:
            terms.append(term)
    terms.sort(key=lambda term: -term.top)
    return _in_lowest_terms(terms, limit - math.ceil(slack * scale), limit + doubt * scale)


def _in_lowest_terms(terms: list[Term], sure: int, maybe: int) -> Tally:
    unit = math.gcd(*(x for term in terms for run in term.runs for x in (run.start, run.step))) or 1
    if unit > 1:
        terms = [
            Term(tuple(Run(r.start // unit, r.mass, r.step // unit, r.length) for r in term.runs))
            for term in terms
        ]
    return Tally(tuple(terms), sure // unit, maybe // unit)
