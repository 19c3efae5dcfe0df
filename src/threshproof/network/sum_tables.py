"""A set of inputs as a centre and ways to move from it, with tables of what the moves add up to."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from operator import mul

import numpy as np

from threshproof.circuit.blocks import Block
from threshproof.core.axes import Ball, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array, floats

_TABLE_BYTES = 2**26
_SIZE_BITS = 2**32
"""About how much room the sizes of all the sets may take."""


class Moves:
    """The features are in order of falling sway, and `start` is a position in that order.

    A (start, radius) stands for every way to change at most `radius` features from `start` on. With
    no ball, any number may change, and the radius is always 0.
    """

    def __init__(
        self, block: Block, atoms: Sequence[Mapping[Number, int]], ball: Ball | None, budget: Budget
    ) -> None:
        """`block` is the first layer, and `atoms` has each feature's codes with their masses."""
        self.centre: Point = ball.centre if ball else tuple(next(iter(each)) for each in atoms)
        self.cost = int(ball is not None and ball.radius < len(atoms))
        """What one move takes from the radius."""
        self.radius = ball.radius * self.cost if ball else 0
        counts = [len(each) for each in atoms]
        firsts = np.cumsum([0, *counts])[:-1]
        owners, home = np.repeat(np.arange(len(atoms)), counts), floats(self.centre)
        codes = floats(code for each in atoms for code in each)
        changes = block.changes(np.arange(len(block.units)), owners, home[owners], codes).T
        swings = [np.maximum.reduceat(sign * changes, firsts) for sign in (-1, 1)]
        self.order: list[int] = np.argsort(
            -(swings[0] + swings[1]).sum(axis=1), kind="stable"
        ).tolist()
        self._swings = [swing[self.order] for swing in swings]
        self.base: Array = block.sums(home[:, None])[:, 0]
        self.masses = [atoms[feature] for feature in self.order]
        self.options = [
            [
                (code, change)
                for code, change in zip(atoms[f], changes[firsts[f] :], strict=False)
                if code != self.centre[f]
            ]
            for f in self.order
        ]
        """At each position, the other codes and what each adds to the first layer's sums."""
        self.sizes = self._sizes(budget)
        self._rest = list(accumulate((sum(m.values()) for m in self.masses[::-1]), mul, initial=1))[
            ::-1
        ]
        reach = max(swing.max() for swing in self.swings(0, self.radius))
        short = (t for t in ("i1", "i2") if block.whole.all() and reach < np.iinfo(t).max)
        self._dtype = next(short, "f8")
        columns = _TABLE_BYTES // len(self.base) // np.dtype(self._dtype).itemsize
        self.most = max(1, min(2**19 if self.cost else 2**16, columns))
        """The most columns that a table has."""
        self._tables: dict[int, Array] = {}

    def _sizes(self, budget: Budget) -> list[list[int]]:
        sizes: list[list[int]] = []
        for radius in range(self.radius + 1):
            budget.check()
            if sizes and sizes[-1][0].bit_length() * len(self.options) * radius > _SIZE_BITS:
                raise Stopped(Limit.SIZE)
            row = [1] * (len(self.options) + 1)
            below = row if not self.cost else sizes[-1] if radius else [0] * len(row)
            for start in reversed(range(len(self.options))):
                row[start] = row[start + 1] + len(self.options[start]) * below[start + 1]
            sizes.append(row)
        return sizes

    def mass(self, start: int, radius: int) -> int:
        return (self.sizes[radius] if self.cost else self._rest)[start]

    def swings(self, start: int, radius: int) -> list[Array]:
        """How far each first-layer sum can fall, and how far it can rise."""
        swings = [swing[start:] for swing in self._swings]
        if self.cost and (spare := len(swings[0]) - radius) > 0:
            swings = [np.partition(swing, spare - 1, axis=0)[spare:] for swing in swings]
        return [swing.sum(axis=0) for swing in swings]

    def _tabled(self, radius: int) -> range:
        """The positions that a table covers, last first."""
        first = next(start for start, size in enumerate(self.sizes[radius]) if size <= self.most)
        return range(first, len(self.options) if radius >= self.cost else first)[::-1]

    def table(self, radius: int, rows: Array) -> Array:
        """What each way to move adds to some `rows` of the sums; `rows` is the same in every call.

        The columns of each start come first among those of the starts before it.
        """
        if radius not in self._tables:
            starts, sizes, below = (
                self._tabled(radius),
                self.sizes[radius],
                self.sizes[max(radius - 1, 0)],
            )
            table = np.empty((len(rows), sizes[min(starts, default=-1)]), self._dtype)
            table[:, 0] = 0
            source = self.table(radius - 1, rows) if radius else table
            for start in starts:
                width, end = below[start + 1], sizes[start + 1]
                for _, change in self.options[start]:
                    step = change[rows, None].astype(self._dtype)
                    np.add(source[:, :width], step, out=table[:, end : end + width])
                    end += width
            self._tables[radius] = table
        return self._tables[radius]

    @cached_property
    def table_masses(self) -> Array | None:
        """The mass of each column of the table, or None if all are 1."""
        if all(mass == 1 for each in self.masses for mass in each.values()):
            return None
        masses = np.ones(1, object)
        for start in self._tabled(0):
            codes = [self.centre[self.order[start]], *(code for code, _ in self.options[start])]
            masses = np.concatenate([masses * self.masses[start][code] for code in codes])
        return masses

    def point(self, start: int, radius: int, column: int, moved: Mapping[int, Number]) -> Point:
        """The input that a column stands for, after the moves that were made before `start`."""
        point = [moved.get(feature, code) for feature, code in enumerate(self.centre)]
        for place in range(start, len(self.options)):
            if column >= (unchanged := self.sizes[radius][place + 1]):
                radius -= self.cost
                move, column = divmod(column - unchanged, self.sizes[radius][place + 1])
                point[self.order[place]] = self.options[place][move][0]
        return tuple(point)
