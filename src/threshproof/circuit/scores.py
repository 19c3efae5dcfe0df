"""The classes that many inputs, or boxes, can have: bounds on the scores, in floats."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from threshproof.circuit.blocks import Block, Thresholds
from threshproof.circuit.layers import Sums
from threshproof.core.axes import BIT
from threshproof.core.budget import Budget
from threshproof.model.layers import Layer
from threshproof.model.matrices import Array
from threshproof.model.scope import Scope

_CELLS = 2**20

States = list[tuple[Array, Array]]
"""For each hidden layer, which units are surely on and which may be, by cases."""


class Scores:
    """What it rules out is impossible. It leaves open what rounding, or a slack, might decide.

    `Stages` could tell the same from a gate for each pair of classes. Here each class needs only
    one sum, which is what keeps `predict` quick when classes are many.
    """

    def __init__(self, sums: Sequence[Sums], scope: Scope, last_wins: bool) -> None:
        *hidden, last = sums
        self.layers = [layer.thresholds for layer in hidden]
        self.layers.append(_scores(last.block(), last.layer, last.biases, last_wins))
        classes = len(self.layers[-1].sure)
        widest = max(len(scope.axes), classes**2, *(len(each.layer) for each in sums))
        self.width = widest + sum(len(f.cuts) for f in scope.features if f.axis is not BIT)
        """How many numbers are worked out at once for each input."""

    def classify(self, codes: Array, budget: Budget) -> tuple[Array, list[int]]:
        """The class of each column of codes, and the columns for which floats leave that open."""
        classes, undecided = np.empty(codes.shape[1], np.int32), list[int]()
        batch = _CELLS // self.width + 1
        for first in range(0, len(classes), batch):
            budget.check()
            sums = self.layers[0].block.sums(codes[:, first : first + batch])
            possible = self.possible(sums, sums)[0]
            classes[first : first + batch] = possible.argmax(axis=0)
            undecided += (np.flatnonzero(possible.sum(axis=0) > 1) + first).tolist()
        return classes, undecided

    def possible(self, low: Array, high: Array) -> tuple[Array, States]:
        """Which classes each column can have, given bounds on its first-layer sums."""
        states: States = []
        for (_, sure, maybe), above in zip(self.layers, self.layers[1:], strict=False):
            states.append((low >= sure[:, None], high >= maybe[:, None]))
            low, high = _linked(above.block, *states[-1])
        block, sure, maybe = self.layers[-1]
        leads = high[:, None] - low
        if block.links is not None and low is not high:
            # Bounding each difference of two scores is far tighter than bounding each score.
            on, free = states[-1][0], (states[-1][0] != states[-1][1])
            units, sums = free.any(axis=1), block.links.apply(on)
            weights = block.links.values[:, units]
            leads = sums[:, None] - sums + np.maximum(weights[:, None] - weights, 0) @ free[units]
        return (leads + (maybe[:, None] - sure)[:, :, None] >= 0).all(axis=1), states


def _linked(block: Block, on: Array, maybe: Array) -> tuple[Array, Array]:
    if block.links is None:
        return (sums := np.zeros((len(block.units), on.shape[1]))), sums
    return block.links.bound(on, maybe)


def _scores(block: Block, layer: Layer, biases: Sequence[int], last_wins: bool) -> Thresholds:
    errors, unit = layer.rounding, block.units[0]
    if len(layer) == 1:
        biases, errors = [0, *biases], (0, *errors)
    best = max(bias - error for bias, error in zip(biases, errors, strict=True))
    reach = float(block.reach.max())
    far = math.ceil(4 * reach + 4)  # a class that is further behind or ahead is so in any case
    ends: list[tuple[Any, int]] = [
        (
            min(max(Fraction(bias + way * error - best, unit), -far), far),
            place if last_wins else -place,
        )
        for way in (-1, 1)
        for place, (bias, error) in enumerate(zip(biases, errors, strict=True))
    ]
    steps = 2 ** len(ends).bit_length()
    if block.whole.all() and far * steps < 2**50:
        # Between whole sums, only the order of the fractions and of the ties matters.
        order = {key: place for place, key in enumerate(sorted({(x % 1, tie) for x, tie in ends}))}
        halves = np.array([x // 1 + order[x % 1, tie] / steps for x, tie in ends]).reshape(2, -1)
        return Thresholds(block, halves[0], halves[1])
    halves = np.array([float(x) for x, _ in ends]).reshape(2, -1)
    slack = (
        float(block.slack.max()) + 2.0**-48 * np.abs(halves).max(axis=0) + 2.0**-48 * reach + 1e-300
    )
    return Thresholds(block, halves[0] - slack, halves[1] + slack)
