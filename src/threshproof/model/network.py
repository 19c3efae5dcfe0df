"""A model's layers as blocks: the classes that a batch of inputs, or of boxes, can have."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import add, sub
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from threshproof.circuit.blocks import Block
from threshproof.circuit.contests import Lead
from threshproof.circuit.gates import Gate
from threshproof.model.axes import BIT, Point
from threshproof.model.budget import Budget
from threshproof.model.layers import Layer
from threshproof.model.matrices import Array, Dense, Matrix

if TYPE_CHECKING:
    from threshproof.model.model import Model

_CELLS = 2**20

States = list[tuple[Array, Array]]
"""For each hidden layer, which units are surely on and which may be, by cases."""


def layer_block(model: "Model", depth: int, *, exact: bool = False) -> Block:
    """A layer's sums. Class scores share one unit, and a lone score comes after a row of zeros."""

    def build() -> Block:
        layer, is_last = model.layers[depth], depth == len(model.layers) - 1
        weights, extra = layer.weights, int(is_last and len(layer) == 1)
        if isinstance(weights, Matrix) and (depth or not model.has_missing):
            if is_last:
                rows = np.pad(weights.rows(np.arange(len(weights))), ((extra, 0), (0, 0)))
                weights = Dense(rows).mapped(np.asarray, weights.factor)
            return Block.of_matrix(weights, None if depth else model.axes, exact=exact)
        gates = [Gate()] * extra + ([Gate()] * len(layer) if depth else list(model.sums))
        links: Any = [{}] * extra + list(map(layer.entries, range(len(layer)))) if depth else []
        return Block.of_gates(
            gates,
            model.axes,
            links,
            layer.width,
            shared_unit=is_last,
            exact=exact,
        )

    return model.memo(("block", depth, exact), build)


def layer_offsets(model: "Model", depth: int, *, exact: bool = False) -> tuple[Array, Array]:
    """A hidden layer's biases as its block takes them: less their rounding bounds, and plus."""

    def build() -> tuple[Array, Array]:
        layer, block = model.layers[depth], layer_block(model, depth, exact=exact)
        least = block.offsets(map(sub, model.biases(depth), layer.rounding), layer.strict)
        if not any(layer.rounding):
            return least, least
        return least, block.offsets(map(add, model.biases(depth), layer.rounding), layer.strict)

    return model.memo(("offsets", depth, exact), build)


def lead_block(model: "Model", leads: Sequence[Lead], *, exact: bool = False) -> Block:
    """Some leads' sums over the last hidden layer."""
    last = model.layers[-1]
    factors = [dict(lead.factors) for lead in leads]
    size = max(sum(map(abs, each.values())) for each in factors)
    is_whole = last.matrix and last.matrix.values.dtype.kind == "i"
    if (
        last.matrix
        and is_whole
        and size * (int(np.abs(last.matrix.values).max(initial=0)) + 1) < 2**53
    ):
        mixes = np.array([[each.get(u, 0) for u in range(len(last))] for each in factors], float)
        rows = Dense((mixes @ last.matrix.rows(np.arange(len(last)))).astype(np.int64))
        return Block.of_matrix(rows.mapped(np.asarray, last.matrix.factor), None, exact=exact)
    links = [{unit: w for unit, w in lead.weights(model).items() if w} for lead in leads]
    return Block.of_gates([Gate()] * len(leads), model.axes, links, last.width, exact=exact)


class Thresholds(NamedTuple):
    """A hidden unit is surely on when its computed sum reaches `sure`, and may be at `maybe`.

    For class scores these are biases instead, which make a lower and an upper bound on the score.
    """

    block: Block
    sure: Array
    maybe: Array


class Network:
    """What it rules out is impossible. It leaves open what rounding, or a slack, might decide."""

    def __init__(self, model: "Model") -> None:
        self.model, self.layers = model, list[Thresholds]()
        widest = max(len(model.axes), len(model.classes) ** 2, *map(len, model.layers))
        self.batch = (
            _CELLS // (widest + sum(len(f.cuts) for f in model.features if f.axis is not BIT)) + 1
        )
        """How many inputs to take at a time."""
        for depth, layer in enumerate(model.layers):
            block, biases = layer_block(model, depth), model.biases(depth)
            if depth == len(model.layers) - 1:
                self.layers.append(_scores(block, layer, biases, model.ties == "last"))
                break
            sure, maybe = layer_offsets(model, depth)
            self.layers.append(Thresholds(block, block.slack - sure, -block.slack - maybe))

    def classify(self, codes: Array, point: Callable[[int], Point], budget: Budget) -> Array:
        """The class of each column of codes, or -1 where rounding decides it.

        `point` gives a column's exact codes, and is asked only about those that floats leave open.
        """
        classes = np.empty(codes.shape[1], np.int32)
        for first in range(0, len(classes), self.batch):
            budget.check()
            sums = self.layers[0].block.sums(codes[:, first : first + self.batch])
            possible = self.possible(sums, sums)[0]
            classes[first : first + self.batch] = possible.argmax(axis=0)
            for column in (np.flatnonzero(possible.sum(axis=0) > 1) + first).tolist():
                budget.check()
                found = self.model.possible(point(column))
                classes[column] = found[0] if len(found) == 1 else -1
        return classes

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
