"""A model's layers as short integers held in floats, to classify many inputs at once.

Integers this short add exactly in any order. A longer weight is cut down, and the thresholds move
apart by all that was cut, so an input is either classified for certain or reported as doubtful.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from threshproof.model.budget import Budget, Limit, Stopped, paced
from threshproof.model.marginals import Marginal
from threshproof.model.model import Model
from threshproof.model.numbers import Number

Array = NDArray[Any]
Codes = tuple[tuple[Number, ...], ...]
"""The codes that each feature can take."""

_MOST_CELLS = 2**20


class Units(NamedTuple):
    """Sums `weights @ inputs`. For hidden units, `sure` and `maybe` are thresholds for being on.

    For class scores they are biases, which make a lower and an upper bound on the score.
    """

    weights: Array
    sure: Array
    maybe: Array


class Batched:
    """The first layer's inputs are one-hot: one for each code of each feature, in order."""

    def __init__(self, model: Model, codes: Codes) -> None:
        self.model = model
        layers = []
        for depth, layer in enumerate(model.layers):
            rows: Sequence[Sequence[Any]] = layer.weights
            biases: Sequence[Number] = layer.biases
            if not depth:
                rows = [
                    [u.term(f, c) for f, each in enumerate(paced(codes)) for c in each]
                    for u in model.sums
                ]
                biases = [unit.constant for unit in model.sums]
            common = math.lcm(*{weight.denominator for row in rows for weight in row})
            whole = [[int(weight * common) for weight in paced(row)] for row in rows]
            errors = [error * common for error in layer.rounding]
            layers.append((whole, [bias * common for bias in biases], errors))
        self.layers = [
            _hidden(*parts, layer.strict)
            for parts, layer in zip(layers[:-1], model.layers, strict=False)
        ]
        self.layers.append(_scores(*layers[-1], last_wins=model.ties == "last"))
        reach = max(np.abs(np.column_stack(units)).sum(axis=1).max() for units in self.layers)
        self.dtype = np.float32 if reach < 2**23 else np.float64

    def possible(self, low: Array, high: Array) -> tuple[Array, list[tuple[Array, Array]]]:
        """Which classes each column can have, given bounds on its first-layer sums.

        Also, for each hidden layer, which units are surely on and which may be.
        """
        states = []
        *hidden, scores = self.layers
        for units, above in zip(hidden, self.layers[1:], strict=True):
            on, maybe = low >= units.sure[:, None], high >= units.maybe[:, None]
            states.append((on, maybe))
            plus, minus = np.maximum(above.weights, 0), np.minimum(above.weights, 0)
            low, high = plus @ on + minus @ maybe, plus @ maybe + minus @ on
        if states:  # bound each difference of two scores, which is far tighter than each score
            rises = scores.weights[:, None] - scores.weights
            leads = np.maximum(rises, 0) @ states[-1][1] + np.minimum(rises, 0) @ states[-1][0]
        else:
            leads = high[:, None] - low
        return (leads + (scores.maybe[:, None] - scores.sure)[:, :, None] >= 0).all(axis=1), states


def _hidden(
    rows: Sequence[Sequence[int]],
    biases: Sequence[Number],
    errors: Sequence[int],
    strict: Sequence[bool],
) -> Units:
    weights, sure, maybe = [], list[int](), list[int]()
    for row, bias, error, is_strict in zip(rows, biases, errors, strict, strict=True):
        size, common = sum(map(abs, row)), math.gcd(*row) or 1
        unit = common << max(0, (size // common).bit_length() - 48)
        weights.append([weight // unit for weight in row])
        loss = len(row) * (unit > common)
        reach = size // unit + 2 * loss + 1
        for thresholds, need, slack in ((sure, error - bias, 0), (maybe, -error - bias, loss)):
            thresholds.append(min(max(-(-(need + is_strict) // unit) - slack, -reach), reach))
    return Units(*(np.array(part, float) for part in (weights, sure, maybe)))


def _scores(
    rows: Sequence[Sequence[int]], biases: Sequence[Number], errors: Sequence[int], last_wins: bool
) -> Units:
    """Scores on one scale, with a fraction added to each that settles ties."""
    if len(rows) == 1:
        rows, biases, errors = [[0] * len(rows[0]), *rows], [0, *biases], [0, *errors]
    common = math.gcd(*(weight for row in rows for weight in row)) or 1
    size = max(
        sum(map(abs, r)) + max(b, -b) + e for r, b, e in zip(rows, biases, errors, strict=True)
    )
    bits = (size // common + 1).bit_length()
    unit = common * Fraction(2) ** (bits - (21 if bits <= 12 else 48))
    loss = len(rows[0]) * (unit > common)
    ranks = [Fraction(c if last_wins else -c, len(rows)) for c in range(len(rows))]
    return Units(
        np.array([[w * unit.denominator // unit.numerator for w in row] for row in rows], float),
        np.array(
            [(b - e + r) // unit for b, e, r in zip(biases, errors, ranks, strict=True)], float
        ),
        np.array(
            [-((-b - e - r) // unit) + loss for b, e, r in zip(biases, errors, ranks, strict=True)],
            float,
        ),
    )


def batched(model: Model, codes: Codes) -> Batched:
    is_plain = all(
        each == (0, 1) for each in codes
    )  # other codes vary too much to be worth keeping
    return (
        model.memo("batched", lambda: Batched(model, codes)) if is_plain else Batched(model, codes)
    )


def atoms_of(model: Model, marginals: Sequence[Marginal]) -> list[dict[Number, int]]:
    """Each feature's codes with whole masses, if they are few enough to list."""
    size = sum(marginal.size(axis) for marginal, axis in zip(marginals, model.axes, strict=True))
    if size * len(model.layers[0]) > _MOST_CELLS:
        raise Stopped(Limit.SIZE)
    return [marginal.atoms() for marginal in marginals]


def classify(model: Model, codes: Codes, picks: Array, budget: Budget) -> Array:
    """The class of each column of `picks`, which index `codes`; -1 where rounding decides it."""
    prepared = batched(model, codes)
    starts = np.cumsum([0, *map(len, codes)])[:-1, None]
    classes = np.empty(picks.shape[1], np.int32)
    step = 2**22 // (len(codes) * len(prepared.layers[0].sure) + len(model.classes) ** 2) + 1
    for first in range(0, picks.shape[1], step):
        budget.check()
        block = picks[:, first : first + step]
        sums = prepared.layers[0].weights.T[block + starts].sum(axis=0).T
        possible = prepared.possible(sums, sums)[0]
        classes[first : first + step] = possible.argmax(axis=0)
        for column in np.flatnonzero(possible.sum(axis=0) > 1):
            budget.check()
            found = model.possible(
                tuple(c[p] for c, p in zip(codes, block[:, column], strict=True))
            )
            classes[first + column] = found[0] if len(found) == 1 else -1
    return classes


def escaping_flips(
    model: Model, point: Sequence[Number], features: Sequence[int], own: int
) -> list[int]:
    """Those of a binary model's `features` whose flip alone makes the class surely not `own`."""
    prepared = batched(model, ((0, 1),) * len(point))
    terms, bits = prepared.layers[0].weights, np.array(point, int)
    here = 2 * np.arange(len(bits)) + bits
    sums = (
        terms[:, here].sum(axis=1)[:, None]
        + terms[:, here[features] ^ 1]
        - terms[:, here[features]]
    )
    return list(compress(features, ~prepared.possible(sums, sums)[0][own]))
