"""A table with the mass of each value of a few sums, built up one feature at a time.

With small whole weights each value has a cell of its own, and the count is exact. Otherwise each
term is rounded to a cell, and the cutoffs move by all that was rounded.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from threshproof.core.budget import Budget
from threshproof.core.numbers import to_integers
from threshproof.greedy.counting.terms import Chances, Cloud, Terms
from threshproof.model.matrices import Array

_MOST_CELLS = 2**24
_PYTHON_INTEGER_WORK = 16
"""Adding two of Python's integers takes about as long as adding so many of the machine's."""
_STEP_WORK = 2**11
_CACHED_CELLS = 2**15
_UNKNOWN = 1
"""The state of a test, between 0 where it fails and 2 where it passes."""


class SumTable:
    """The plan of a table of some terms, whose cells are the cases for a `last` term.

    Each sum has about `side` cells over its whole range, or one for each value if that is fewer.
    """

    def __init__(self, terms: Terms, clouds: list[Cloud], last: Cloud, side: int) -> None:
        self._terms, self._last = terms, last
        self._clouds = sorted(clouds, key=lambda cloud: int(np.ptp(cloud.low, axis=1).sum()))
        every = [*self._clouds, last]
        starts = [cloud.low - cloud.low.min(axis=1, keepdims=True) for cloud in every]
        unit = np.maximum(np.gcd.reduce(np.hstack(starts), axis=1), 1)
        reach = np.sum([start.max(axis=1) for start in starts], axis=0)
        self._cell = unit * (reach // unit // side + 1)
        cell = self._cell[:, None]
        self._moves = [(start + cell // 2) // cell for start in starts]
        pairs = list(zip(every, self._moves, strict=True))
        # A sum in the cell i is from i * cell + least to i * cell + most.
        self._least = np.sum([(c.low - moves * cell).min(axis=1) for c, moves in pairs], axis=0)
        self._most = np.sum([(c.high - moves * cell).max(axis=1) for c, moves in pairs], axis=0)
        self.is_exact = bool((self._least == self._most).all())
        self._masses = [to_integers(cloud.mass, limited=False)[0] for cloud in every]
        self._total = math.prod(map(sum, self._masses[:-1]))
        self._windows = list(self._kept())

    def _kept(self) -> Iterator[tuple[Array, Array]]:
        """The first and last cell after each term. Past them, the tests do as they do there."""
        terms, sums = self._terms, len(self._cell)
        all_fail, all_pass = np.full(sums, 2**62), np.full(sums, -(2**62))
        for (s, *_), sure, maybe in zip(terms.event.tests, terms.sure, terms.maybe, strict=True):
            all_fail[s] = min(all_fail[s], (maybe - 1 - self._most[s]) // self._cell[s])
            all_pass[s] = max(all_pass[s], -((self._least[s] - sure) // self._cell[s]))
        first = last = np.zeros(sums, np.int64)
        to_come = np.sum([moves.max(axis=1) for moves in self._moves], axis=0)
        yield first, last
        for moves in self._moves[:-1]:
            to_come, end = to_come - moves.max(axis=1), last + moves.max(axis=1)
            first = np.clip(all_fail - to_come, first, end)
            last = np.clip(all_pass, first, end)
            yield first, last

    def work(self, *, exact: bool) -> float:
        """About how many additions the table takes. It is infinite if it would not fit."""
        each = _PYTHON_INTEGER_WORK if exact and self._total >= 2**63 else 1
        work = 0
        for moves, (first, last) in zip(self._moves[:-1], self._windows, strict=False):
            grown = math.prod((last - first + 1 + moves.max(axis=1)).tolist()) * each
            if grown > _MOST_CELLS:
                return math.inf
            work += 2 * grown
            work += moves.shape[1] * (math.prod((last - first + 1).tolist()) * each + _STEP_WORK)
        first, last = self._windows[-1]
        values = len(self._last.mass)
        cases = math.prod(np.minimum(last - first + 1, 4 * values).tolist())
        return work + values * (cases * _PYTHON_INTEGER_WORK + _STEP_WORK)

    def chances(self, budget: Budget, *, exact: bool) -> Chances:
        """With `exact` the masses are whole numbers, and otherwise floats."""
        table, (first, last) = self._table(budget, exact), self._windows[-1]
        states: dict[int, Array] = {}
        for s in range(
            table.ndim
        ):  # neighbouring cells in which the tests do the same are one case
            cells = np.arange(first[s], last[s] + 1)[None, :] + self._moves[-1][s][:, None]
            own = self._states(s, cells)
            differs = np.any([np.diff(state).any(axis=0) for state in own.values()], axis=0)
            starts = np.append(0, np.flatnonzero(differs) + 1)
            table = np.add.reduceat(table, starts, axis=s)
            shape = [len(cells), *(-1 if other == s else 1 for other in range(table.ndim))]
            states |= {test: state[:, starts].reshape(shape) for test, state in own.items()}
        surely, possibly = _three_valued(self._terms.event.truth)
        kind = object if exact else float
        lower, upper = np.zeros(table.shape, kind), np.zeros(table.shape, kind)
        for value, mass in enumerate(self._masses[-1] if exact else self._last.mass.astype(float)):
            budget.check()
            here = tuple(states[test][value] for test in sorted(states))
            lower[surely[here]] += mass
            upper[possibly[here]] += mass
        cases = table.ravel().astype(kind), lower.ravel(), upper.ravel()
        if exact:
            return Chances(*cases, self._total, sum(self._masses[-1]))
        # Nothing is subtracted and no mass is above 1, so each rounding costs at most 2^-53.
        sides = sum(int(moves.max(axis=1).sum()) + table.ndim for moves in self._moves)
        roundings = sum(moves.shape[1] + 2 + 2 * sides for moves in self._moves) + table.size
        return Chances(*cases, error=Fraction(roundings + 100, 2**51))

    def _table(self, budget: Budget, exact: bool) -> Array:
        kind = float if not exact else np.int64 if self._total < 2**63 else object
        table: Array = np.ones((1,) * len(self._cell), kind)
        for done, cloud in enumerate(self._clouds):
            moves, (first, last) = self._moves[done], self._windows[done + 1]
            grown: Array = np.zeros(table.shape + moves.max(axis=1), kind)
            masses = self._masses[done] if exact else cloud.mass.astype(float)
            _add_moved(grown, table, moves.T.tolist(), list(masses), budget)
            before = self._windows[done][0]
            table = _folded(grown, first - before, last - before)
        return table

    def _states(self, place: int, cells: Array) -> dict[int, Array]:
        """What each test of one sum does in some cells."""
        terms, sums = self._terms, cells * self._cell[place]
        may_pass, passes = sums + self._most[place], sums + self._least[place]
        return {
            number: (may_pass >= terms.maybe[number]).astype(int) + (passes >= terms.sure[number])
            for number, test in enumerate(terms.event.tests)
            if test.place == place
        }


def _add_moved(
    target: Array, table: Array, moves: list[list[int]], masses: list[Any], budget: Budget
) -> None:
    """Add the table at each move, times its mass. A few rows at a time stay in the cache."""
    rows = max(1, _CACHED_CELLS * len(table) // table.size)
    for top in range(0, len(table), rows):
        block = np.ascontiguousarray(table[top : top + rows])
        for move, mass in zip(moves, masses, strict=True):
            budget.check()
            part = tuple(slice(m, m + size) for m, size in zip(move, block.shape, strict=True))
            target[top:][part] += block if mass == 1 else block * mass


def _folded(table: Array, first: Array, last: Array) -> Array:
    """The table from `first` to `last`. What lies outside is added to the nearest cell."""
    for axis, (low, high) in enumerate(zip(first, last, strict=True)):
        rows = np.moveaxis(table, axis, 0)
        rows[low] += rows[:low].sum(axis=0)
        rows[high] += rows[high + 1 :].sum(axis=0)
        table = np.moveaxis(rows[low : high + 1], 0, axis)
    return table


def _three_valued(truth: Array) -> tuple[Array, Array]:
    """Where an event surely holds, and where it may, if each test fails, is unknown or passes."""
    surely = possibly = truth
    for axis in range(truth.ndim):
        surely = np.insert(surely, _UNKNOWN, surely.all(axis=axis), axis=axis)
        possibly = np.insert(possibly, _UNKNOWN, possibly.any(axis=axis), axis=axis)
    return surely, possibly
