"""Classifies the columns of a table of first-layer sums, in the narrowest type that is exact."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.scores import Scores
from threshproof.model.matrices import Array

_BLOCK_BYTES = 2**20
_KEY_BITS = 32


class _Patterns(NamedTuple):
    """Each column's first-layer units as the bits of a key, and how often each key occurs."""

    keys: Array
    distinct: Array
    times: Array


class Batch(NamedTuple):
    """Some columns as cases. Columns that switch on the same first-layer units may be one case."""

    places: Array
    """The columns' positions in the table."""
    marks: Array
    """Classes by cases, with one mark in each case that is certain."""
    merged: _Patterns | None = None

    def columns(self, cases: Array) -> Array:
        """The table's columns that these cases stand for."""
        if self.merged and len(cases):
            cases = np.flatnonzero(np.isin(self.merged.keys, self.merged.distinct[cases]))
        return self.places[cases]

    def example(self, marks: Array) -> int:
        """One column of the first case that is marked."""
        case = marks.argmax()
        if self.merged:
            case = (self.merged.keys == self.merged.distinct[case]).argmax()
        return int(self.places[case])

    def mass(self, marks: Array, masses: Array | None) -> int:
        """What the marked cases weigh, if each column has its mass in `masses`, or else 1."""
        if masses is not None:
            return int(masses[self.columns(np.flatnonzero(marks))].sum())
        return int(self.merged.times @ marks if self.merged else np.count_nonzero(marks))


class Classifier:
    """Classifies inputs whose first-layer sums are `base` plus a column of a table.

    Only the given classes, and the hidden units that `states` leaves undecided, are computed.
    """

    def __init__(
        self,
        bounds: Scores,
        base: Array,
        states: list[tuple[Array, Array]],
        classes: Sequence[int],
    ) -> None:
        scores = bounds.layers[-1]
        size = (scores.block.reach.max() + np.abs(scores[1:]).max() + 1) * 4 * len(scores.sure)
        is_short = size < 2**23 and all(x.block.dtype == np.float32 for x in bounds.layers)
        self._dtype = np.float32 if is_short else np.float64
        live = [*(np.flatnonzero(maybe & ~on) for on, maybe in states), np.array(classes, int)]
        self.rows = live[0]
        """The rows of the table that matter."""
        self._stages = []
        for depth, units in enumerate(bounds.layers):
            weights, fixed = None, base[live[0]]
            if depth:
                links, on = units.block.links, states[depth - 1][0][:, 0]
                rows = links.rows(live[depth]) if links else np.zeros((len(live[depth]), len(on)))
                weights, fixed = rows[:, live[depth - 1]].astype(self._dtype), rows @ on
            sign = 1 if depth == len(states) else -1
            sure, maybe = (x[live[depth]] + sign * fixed for x in (units.sure, units.maybe))
            self._stages.append((weights, sure[:, None], maybe[:, None]))

    def batches(self, table: Array, rows: Array | slice) -> Iterator[tuple[Batch, Array]]:
        """The columns of `table[rows]` in batches, each with its cases that are not certain."""
        *hidden, (last, low, high) = self._stages
        steps = []
        for weights, sure, maybe in hidden:
            weights, unit = _in_bytes(weights)
            kind = table.dtype if weights is None else weights.dtype
            on, doubt = (_like(limits / unit, kind) for limits in (sure, maybe))
            steps.append((weights, on, doubt if (on != doubt).any() else None))
        last, unit = _in_bytes(last)
        biases, spread = (low / unit).astype(self._dtype), self._dtype((high - low).max() / unit)
        # Merging saves about the work of one layer, and needs a first layer that is never in doubt.
        merges = len(steps) > 1 and steps[0][2] is None and len(self.rows) <= _KEY_BITS
        width = _BLOCK_BYTES // max(32, len(self.rows) * table.itemsize) + 1
        width *= 8 if merges else 1
        for first in range(0, table.shape[1], width):
            sums, doubts, merged = table[rows, first : first + width], [], None
            for weights, sure, loose in steps:
                sums = _product(weights, sums)
                on = sums >= sure
                doubts += [] if loose is None else [(on != (sums >= loose)).any(axis=0)]
                if merges and merged is None:
                    on, merged = _merged(on)
                sums = on.view(np.int8)
            sums = _product(last, sums).astype(self._dtype)
            sums += biases
            near = sums >= sums.max(axis=0) - spread
            doubts += [near.sum(axis=0) > 1] if np.count_nonzero(near) > near.shape[1] else []
            unsure = np.flatnonzero(np.any(doubts, axis=0)) if doubts else np.zeros(0, int)
            near[:, unsure] = False
            yield Batch(np.arange(first, min(first + width, table.shape[1])), near, merged), unsure


def _merged(on: Array) -> tuple[Array, _Patterns]:
    """The distinct columns of `on`, and how they stand for all."""
    octets, powers = (
        np.zeros((on.shape[1], _KEY_BITS // 8), np.uint8),
        2 ** np.arange(8, dtype="u1"),
    )
    for row in range(0, len(on), 8):
        bits = on[row : row + 8].view(np.uint8)
        octets[:, row // 8] = np.einsum("i,ic->c", powers[: len(bits)], bits)
    keys = octets.view("<u4")[:, 0]
    distinct, times = np.unique(keys, return_counts=True)
    places = (1 << np.arange(len(on))).astype(np.uint32)
    return (distinct & places[:, None]) != 0, _Patterns(keys, distinct, times)


def _in_bytes(weights: Array | None) -> tuple[Array | None, int]:
    """Weights in bytes if their sums fit, once a power of two is divided out; and that power."""
    if weights is None or (np.abs(weights) > 2**40).any() or (weights % 1).any():
        return weights, 1
    common = int(np.bitwise_or.reduce(np.abs(weights).astype(np.int64), axis=None)) or 1
    unit = common & -common
    if np.abs(weights).sum(axis=1).max(initial=0) >= 127 * unit:
        return weights, 1
    return (weights / unit).astype(np.int8), unit


def _product(weights: Array | None, inputs: Array) -> Array:
    if weights is None:
        return inputs
    if weights.dtype != np.int8:
        return np.asarray(weights @ inputs.astype(weights.dtype))
    return np.asarray(np.einsum("ui,ic->uc", weights, inputs))


def _like(thresholds: Array, kind: np.dtype[Any]) -> Array:
    """Thresholds in the type of the sums, which stay well inside its range."""
    if kind.kind == "i":
        thresholds = np.ceil(thresholds).clip(np.iinfo(kind).min, np.iinfo(kind).max)
    return thresholds.astype(kind)
