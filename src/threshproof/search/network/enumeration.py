"""Counts the classes of any model over all inputs, or over those within a few flips of one.

A node has settled the first features and may still change `radius` of the rest. Propagation closes
it if only one class is left. Once its inputs are few enough they are classified in one sweep, from
a table of every way to change the last features, which all such nodes share.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from threshproof.circuit.circuit import Ball
from threshproof.model.axes import Point
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.marginals import Interval, Marginal, atoms_of, every_code, population
from threshproof.model.matrices import Array
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.search.network.classifier import Block, Classifier
from threshproof.search.network.sum_tables import Moves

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
        self, model: Model, marginals: Sequence[Marginal], ball: Ball | None, budget: Budget
    ) -> None:
        atoms = atoms_of(model, marginals)
        self._model, self._network = model, model.network
        self.moves = moves = Moves(model.network.layers[0].block, atoms, ball, budget)
        classes = range(len(model.classes))
        self._stack = [_Node(0, moves.radius, moves.base, 1, {}, classes)]
        self.size, self.total = moves.sizes[moves.radius][0], self._mass(self._stack[0])
        self._sure, self._maybe = [0] * len(classes), [0] * len(classes)
        self.examples: dict[int, Point] = {}
        """An input of each class that has surely been met."""
        states = self._propagate(self._stack[0])[1]
        self._rows = (
            np.flatnonzero(states[0][1] & ~states[0][0]) if states else np.arange(len(classes))
        )
        """The first-layer sums that matter anywhere."""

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
                self._sweep(
                    node, Classifier(self._network, node.sums, states, node.classes), budget
                )
            else:
                children = self._children(node)
            self._stack[-1:] = children
            yield

    def _meet(self, winner: int, node: _Node, column: int) -> None:
        if winner not in self.examples:
            self.examples[winner] = self.moves.point(node.start, node.radius, column, node.moved)

    def _propagate(self, node: _Node) -> tuple[Array, list[tuple[Array, Array]]]:
        fall, rise = self.moves.swings(node.start, node.radius)
        return self._network.possible((node.sums - fall)[:, None], (node.sums + rise)[:, None])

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

        def count(block: Block) -> None:
            for winner, marks in zip(node.classes, block.marks, strict=True):
                if winner not in self.examples and marks.any():
                    self._meet(winner, node, block.example(marks))
                sure[winner] += block.mass(marks, masses)

        for block, doubtful in classifier.blocks(table, rows):
            budget.check()
            count(block)
            unsure = block.columns(doubtful)
            if not len(unsure):
                continue
            # Bound the doubtful columns more closely, and replay what is left.
            sums = np.repeat(node.sums[:, None], len(unsure), axis=1)
            sums[self._rows] += table[:, unsure]
            near = self._network.possible(sums, sums)[0][node.classes]
            is_open = near.sum(axis=0) > 1
            count(Block(unsure, near & ~is_open))
            for column in unsure[is_open].tolist():
                budget.check()
                point = moves.point(node.start, node.radius, column, node.moved)
                classes = self._model.possible(point)
                (sure if len(classes) == 1 else maybe)[classes] += (
                    1 if masses is None else masses[column]
                )
        for winner in node.classes:
            self._sure[winner] += sure[winner] * node.mass
            self._maybe[winner] += maybe[winner] * node.mass


def counterexample_within(model: Model, ball: Ball, own: int, budget: Budget) -> Point | None:
    """An input of the ball with another class, or None if all surely have the class `own`.

    Deep networks loosen propagation so much that for a few flips it is quicker to try them all.
    """
    if not all(axis.size for axis in model.axes):
        raise Stopped(Limit.SIZE)
    sweep = Sweep(model, population(model, domain=every_code).marginals, ball, budget)
    if sweep.size > QUICK_INPUTS:
        raise Stopped(Limit.SIZE)
    for _ in sweep.run(budget):
        for winner in sorted(sweep.examples.keys() - {own}):
            return sweep.examples[winner]
    if sweep.bounds()[own].lower < 1:
        raise Stopped(Limit.ROUNDING)
    return None
