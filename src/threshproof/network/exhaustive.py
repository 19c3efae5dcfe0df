"""Counts the classes of any model over all inputs, or over those within a few flips of one.

A node has settled the first features and may still change `radius` of the rest. Propagation closes
it if only one class is left. Once its inputs are few enough they are classified in one sweep, from
a table of every way to change the last features, which all such nodes share.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from threshproof.circuit.network import Network
from threshproof.core.axes import Ball, Box, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array
from threshproof.network.classifier import Batch, Classifier
from threshproof.network.sum_tables import Moves
from threshproof.rows.distributions import Interval, Marginal, atoms_of, uniform
from threshproof.search.shares import Shares
from threshproof.search.solver import Solver

QUICK_INPUTS = 2**27
"""About how many inputs are swept in a few seconds."""


class _Node(NamedTuple):
    start: int
    radius: int
    sums: Array
    mass: int
    moved: dict[int, Number]
    classes: Sequence[int]
    """The classes that the parent left possible."""


class Sweep:
    """`bounds` is sound at every moment, and exact once `run` returns, rounding aside."""

    def __init__(
        self, network: Network, marginals: Sequence[Marginal], ball: Ball | None, budget: Budget
    ) -> None:
        atoms = atoms_of(marginals, network.scope.axes, len(network.layers[0]))
        self._network, self._scores = network, network.scores
        self.moves = moves = Moves(network.sums[0].block(), atoms, ball, budget)
        classes = range(len(network.classes))
        self._stack = [_Node(0, moves.radius, moves.base, 1, {}, classes)]
        self.size, self.total = moves.sizes[moves.radius][0], self._mass(self._stack[0])
        self._sure, self._maybe = [0] * len(classes), [0] * len(classes)
        self.examples: dict[int, Point] = {}
        """An input of each class that has surely been met."""
        self.doubtful: dict[tuple[int, ...], Point] = {}
        """Of the inputs that had to be replayed, one for each set of possible classes."""
        states = self._propagate(self._stack[0])[1]
        self._rows = (
            np.flatnonzero(states[0][1] & ~states[0][0]) if states else np.arange(len(classes))
        )
        """The first-layer sums that matter anywhere."""

    @property
    def is_done(self) -> bool:
        return not self._stack

    def _mass(self, node: _Node) -> int:
        return node.mass * self.moves.mass(node.start, node.radius)

    def bounds(self) -> list[Interval]:
        """Bounds on the share of each class."""
        upper = [sure + maybe for sure, maybe in zip(self._sure, self._maybe, strict=True)]
        for node in self._stack:
            for winner in node.classes:
                upper[winner] += self._mass(node)
        pairs = zip(self._sure, upper, strict=True)
        return [
            Interval(Fraction(low, self.total), Fraction(high, self.total)) for low, high in pairs
        ]

    def run(self, budget: Budget) -> Iterator[None]:
        """Work until nothing is left, pausing after each node."""
        while self._stack:
            budget.check()
            node = self._stack[-1]  # it stays on the stack until it is wholly counted
            possible, states = self._propagate(node)
            node, children = node._replace(classes=np.flatnonzero(possible).tolist()), []
            if len(node.classes) == 1:
                self._sure[node.classes[0]] += self._mass(node)
                self._meet(node.classes[0], node, 0)
            elif self.moves.sizes[node.radius][node.start] <= self.moves.most:
                self._sweep(node, Classifier(self._scores, node.sums, states, node.classes), budget)
            else:
                children = self._children(node)
            self._stack[-1:] = children
            yield

    def _meet(self, winner: int, node: _Node, column: int) -> None:
        if winner not in self.examples:
            self.examples[winner] = self.moves.point(node.start, node.radius, column, node.moved)

    def _propagate(self, node: _Node) -> tuple[Array, list[tuple[Array, Array]]]:
        fall, rise = self.moves.swings(node.start, node.radius)
        return self._scores.possible((node.sums - fall)[:, None], (node.sums + rise)[:, None])

    def _children(self, node: _Node) -> list[_Node]:
        moves, start = self.moves, node.start
        feature, masses = moves.order[start], moves.masses[start]
        children = [node._replace(start=start + 1, mass=node.mass * masses[moves.centre[feature]])]
        for code, change in moves.options[start]:
            moved, mass = node.moved | {feature: code}, node.mass * masses[code]
            radius = node.radius - moves.cost
            children.append(_Node(start + 1, radius, node.sums + change, mass, moved, node.classes))
        return children

    def _sweep(self, node: _Node, classifier: Classifier, budget: Budget) -> None:
        moves, masses = self.moves, self.moves.table_masses
        table = moves.table(node.radius, self._rows)[:, : moves.sizes[node.radius][node.start]]
        is_whole = len(classifier.rows) == len(table)
        rows = slice(None) if is_whole else np.searchsorted(self._rows, classifier.rows)
        sure, maybe = np.zeros((2, len(self._sure)), object)

        def count(batch: Batch) -> None:
            for winner, marks in zip(node.classes, batch.marks, strict=True):
                if winner not in self.examples and marks.any():
                    self._meet(winner, node, batch.example(marks))
                sure[winner] += batch.mass(marks, masses)

        for batch, doubtful in classifier.batches(table, rows):
            budget.check()
            count(batch)
            unsure = batch.columns(doubtful)
            if not len(unsure):
                continue
            # Bound the doubtful columns more closely, and replay what is left.
            sums = np.repeat(node.sums[:, None], len(unsure), axis=1)
            sums[self._rows] += table[:, unsure]
            near = self._scores.possible(sums, sums)[0][node.classes]
            is_open = near.sum(axis=0) > 1
            count(Batch(unsure, near & ~is_open))
            for column in unsure[is_open].tolist():
                budget.check()
                point = moves.point(node.start, node.radius, column, node.moved)
                classes = self._network.possible(point)
                self.doubtful.setdefault(tuple(classes), point)
                (sure if len(classes) == 1 else maybe)[classes] += (
                    1 if masses is None else masses[column]
                )
        for winner in node.classes:
            self._sure[winner] += sure[winner] * node.mass
            self._maybe[winner] += maybe[winner] * node.mass


class ExhaustiveSearch(Solver):
    """Classifies every input, for a problem that asks only for another class.

    Deep networks loosen propagation so much that for a few flips this is quicker than branching.
    """

    name = "greedy"
    _last: tuple[Sequence[Marginal], Sweep] | None = None

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        network, own = self.problem.circuit.network, self.problem.leaves
        if network is None or own is None or box or not all(a.size for a in network.scope.axes):
            raise Stopped(Limit.METHOD)
        marginals = [uniform(feature, feature.axis.domain)[0] for feature in network.scope.features]
        sweep = Sweep(network, marginals, ball, budget)
        if sweep.size > QUICK_INPUTS:
            raise Stopped(Limit.SIZE)
        holds = self.problem.circuit.holds
        for _ in sweep.run(budget):
            for winner in sorted(sweep.examples.keys() - {own}):
                if holds(sweep.examples[winner]):
                    return sweep.examples[winner]
        if sweep.bounds()[own].lower == 1:
            return None
        if (point := next(filter(holds, sweep.doubtful.values()), None)) is None:
            raise Stopped(Limit.METHOD)
        return point

    def sweep(self, marginals: Sequence[Marginal], budget: Budget) -> Sweep:
        """The sweep of some inputs, as far as it has come. Raises Stopped if there can be none."""
        if (network := self.problem.circuit.network) is None:
            raise Stopped(Limit.METHOD)
        if self._last is None or self._last[0] is not marginals:
            self._last = marginals, Sweep(network, marginals, self.problem.ball, budget)
        return self._last[1]

    def shares(
        self, marginals: Sequence[Marginal], known: Shares, gap: float, budget: Budget
    ) -> Shares:
        if known.gap <= gap:
            return known
        sweep, stopped = None, None
        try:
            sweep = self.sweep(marginals, budget)
            for turn, _ in enumerate(sweep.run(budget)):
                if gap and turn % 64 == 0 and known.tightened(sweep.bounds(), "").gap <= gap:
                    break
        except Stopped as stop:
            stopped = stop.limit
        return known.tightened(sweep.bounds() if sweep else known.intervals, "sweep", stopped)
