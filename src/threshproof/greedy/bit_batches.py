"""The greedy rule in numpy: many reasons of one row, and one reason for each of many rows.

The sums are in floats. Wherever their slack could change a comparison, the case is done again in
Python integers.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from threshproof.circuit.blocks import Block
from threshproof.circuit.gain_arrays import GainArrays
from threshproof.circuit.gates import Gate
from threshproof.core.axes import BIT
from threshproof.core.budget import Budget
from threshproof.greedy.threshold import Threshold

_BLOCK_CELLS = 2**20
_FEW_ROWS = 256
_RUN = 1024
"""Groups are added up in runs of this many, so that roundings do not pile up over a long row."""


def minimal_set_blocks(test: Threshold, budget: Budget) -> Iterator[NDArray[np.bool_]]:
    """The sets of `prime_implicants.minimal_sets`, shortest first, as rows that mark positions."""
    size = len(test.weights)
    first = test.fewest(test.need)
    if first is None:
        return
    sums = Block.of_gates([Gate(dict(enumerate(test.weights)))], [BIT] * size)
    weights = np.zeros(size + 1)  # the last is that of no skip at all
    if sums.slopes is not None:
        weights[:-1] = sums.slopes.rows(np.array([0]))[0]
    need, slack = -sums.offsets([-test.need], [False])[0], sums.slack[0]
    prefix = np.concatenate(([0], np.cumsum(weights[:-1])))
    words = size // 64 + 1

    def bit(positions: NDArray[np.int64]) -> NDArray[np.uint64]:
        bits = np.zeros((len(positions), words), np.uint64)
        shifts = (positions & 63).astype("u8")
        bits[np.arange(len(positions)), positions >> 6] = np.uint64(1) << shifts
        return bits

    def unpacked(masks: NDArray[np.uint64]) -> NDArray[np.bool_]:
        as_bytes = np.ascontiguousarray(masks, "<u8").view(np.uint8)
        return np.unpackbits(as_bytes, axis=1, count=size, bitorder="little").view(np.bool_)

    # A node's columns: the weight of all skips but the last, as a float; its stop; its last skip;
    # the skip before; then the skips as bits. Weights are only ever added, as the slack assumes.
    root = np.array([[0, first, -1, -1, *[0] * words]], np.int64)
    waiting: dict[int, list[NDArray[np.int64]]] = {first: [root]}

    def file(nodes: NDArray[np.int64]) -> None:
        masks = nodes[:, 4:].view(np.uint64)
        needs = nodes[:, 0].view(float) + weights[nodes[:, 2]] + need
        stops = np.searchsorted(prefix, needs + slack)
        for row in np.flatnonzero(prefix[stops - 1] >= needs - slack):
            budget.check()
            skipped = np.flatnonzero(unpacked(masks[row : row + 1])).tolist()
            stop = test.fewest(test.need + sum(test.weights[place] for place in skipped))
            stops[row] = size + 1 if stop is None else stop
        nodes[:, 1] = stops
        lengths = np.where(stops <= size, stops - np.bitwise_count(masks).sum(axis=1, dtype=int), 0)
        for length in np.flatnonzero(np.bincount(lengths)[1:]) + 1:
            waiting.setdefault(int(length), []).append(nodes[lengths == length])

    block = max(1, _BLOCK_CELLS // max(size, 64))
    while waiting:
        budget.check()
        length = min(waiting)
        stack, taken, rows = waiting[length], [], 0
        while stack and rows < block:
            taken.append(stack.pop())
            rows += len(taken[-1])
        if not stack:
            del waiting[length]
        nodes = np.concatenate(taken)
        yield (np.arange(size) < nodes[:, 1:2]) & ~unpacked(nodes[:, 4:].view(np.uint64))
        if not length:
            return
        moved = nodes[nodes[:, 2] - 1 > nodes[:, 3]]
        moved[:, 4:] ^= bit(moved[:, 2]).view(np.int64)
        moved[:, 2] -= 1
        nodes.view(float)[:, 0] += weights[nodes[:, 2]]
        nodes[:, 3], nodes[:, 2] = nodes[:, 2], nodes[:, 1] - 1
        nodes = np.concatenate((nodes, moved))
        nodes[:, 4:] ^= bit(nodes[:, 2]).view(np.int64)
        file(nodes)


def _running(sums: NDArray[Any]) -> NDArray[Any]:
    """The running totals down the groups, in place."""
    for start in range(0, len(sums), _RUN):
        run = sums[start : start + _RUN]
        run[:] = run.cumsum(axis=0) + (sums[start - 1] if start else 0)
    return sums


class RowScanner:
    """Shortest reasons for the rows of a 0/1 matrix, under a two-class model over binary features.

    The order of the weights is the same for every row. A row's shortest reason is its helpful
    literals in that order until they pass, so tables over eight features at a time find its end.
    """

    def __init__(self, arrays: GainArrays) -> None:
        network = arrays.network
        exact = network.beats(1, 0, surely=True).slopes
        slopes, layer = arrays.slopes[1] - arrays.slopes[0], network.layers[0]
        order = sorted(sorted(exact), key=lambda feature: abs(exact[feature]), reverse=True)
        self.order = np.array(order, dtype=np.intp)
        self.helpful = np.array([exact[feature] > 0 for feature in order], dtype=np.uint8)
        least = -math.fsum(slopes[slopes > 0].tolist()), math.fsum(slopes[slopes < 0].tolist())
        errors = [Fraction(error, layer.scale) for error in layer.rounding]
        constants = np.array([arrays.constants(own, errors, arrays.slack) for own in (0, 1)])
        sure, possible = -np.array(least) - constants[:, :, 0].T
        groups = len(order) // 8 + 1
        slack = arrays.slack_after(min(groups, _RUN) + groups // _RUN + 16)
        self._enough, self._doubtful = sure + slack, possible - slack
        weights, padding = np.abs(slopes[self.order]), 8 - len(order) % 8
        self._weights: NDArray[Any] = np.pad(weights, (0, padding)).reshape(-1, 8)
        self._totals = _running(self._weights.sum(axis=1, keepdims=True))
        self._columns = np.pad(self.order, (0, padding))
        self._harmful = np.packbits(np.pad(1 - self.helpful, (0, padding)))[:, None]

    @cached_property
    def _tables(self) -> NDArray[Any]:
        """For each group of eight, the weight of each pattern of helpful literals."""
        patterns = np.unpackbits(np.arange(256, dtype=np.uint8)[None, :], axis=0)
        return np.asarray(self._weights @ patterns)

    def scan(self, rows: NDArray[np.uint8]) -> NDArray[np.intp]:
        """For each row: its class, how far along `order` its reason runs, and 1 if it has no other.

        The class is -1 where only exact arithmetic can tell the class or the reason.
        """
        picked = rows.take(self._columns, axis=1, mode="clip")
        patterns = np.packbits(picked.ravel()).reshape(len(rows), -1).T.copy() ^ self._harmful
        if len(rows) > _FEW_ROWS and len(patterns) <= _RUN:
            sums = np.empty(patterns.shape, self._weights.dtype)
            for group, table in enumerate(self._tables):
                table.take(patterns[group], out=sums[group], mode="clip")
                sums[group] += sums[group - 1] if group else 0
        else:
            bits = np.unpackbits(patterns[:, :, None], axis=2)
            sums = _running(np.einsum("grb,gb->gr", bits, self._weights))
        sides = (sums[-1] >= self._enough[1]).astype(np.intp)
        sums = np.where(sides == 1, sums, self._totals - sums)
        enough, every = self._enough[sides], np.arange(len(rows))
        group = np.minimum((sums < enough).sum(axis=0, dtype=np.int32), len(sums) - 1)
        start = np.where(group > 0, sums[group - 1, every], 0)
        agree = np.unpackbits(patterns[group, every][:, None], axis=1) == sides[:, None]
        gains = agree * self._weights[group]
        running = np.cumsum(np.column_stack((start, gains)), axis=1)
        step = (running >= enough[:, None]).argmax(axis=1)
        clear = (step > 0) & (running[every, step - 1] < self._doubtful[sides])
        spare = sums[-1] - gains[every, step - 1]  # another reason skips this one's last weight
        alone = spare < self._doubtful[sides]
        clear &= alone | (spare >= enough)
        return np.column_stack((np.where(clear, sides, -1), group * 8 + step, alone))

    def reason(self, row: NDArray[np.uint8], side: int, stop: int) -> NDArray[np.intp]:
        """The features of the reason that `scan` found for a row."""
        order = self.order[:stop]
        return order.compress((row[order] == self.helpful[:stop]) == side)
