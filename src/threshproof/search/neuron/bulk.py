"""The greedy rule in numpy: many reasons of one row, and one reason for each of many rows.

Weights are cut to their leading bits, which loses less than 1 from each. Wherever that loss could
change a comparison, the case is done again in Python integers.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from threshproof.model.budget import Budget
from threshproof.search.neuron.threshold import Additive, Threshold

_BLOCK_CELLS = 2**20
_FEW_ROWS = 256


def _shift(test: Threshold) -> int:
    return max(0, test.total.bit_length() - 61)


def _short_needs(test: Threshold, need: int, shift: int) -> tuple[int, int]:
    """The sum of shifted weights below which a set surely fails, and where it surely passes."""
    enough = -(-min(max(need, 0), test.total + 1) >> shift)
    return enough - (len(test.weights) if shift else 0), enough


def minimal_set_blocks(test: Threshold, budget: Budget) -> Iterator[NDArray[np.bool_]]:
    """The sets of `reasons.minimal_sets`, shortest first, as rows that mark positions."""
    size = len(test.weights)
    first = test.fewest(test.need)
    if first is None:
        return
    shift = _shift(test)
    weights = np.array([weight >> shift for weight in test.weights], np.int64)
    doubtful, enough = _short_needs(test, test.need, shift)
    prefix = np.concatenate(([0], np.cumsum(weights)))
    words = size // 64 + 1

    def bit(positions: Any) -> NDArray[np.uint64]:
        bits = np.zeros((len(positions), words), np.uint64)
        bits[np.arange(len(positions)), positions >> 6] = np.uint64(1) << (positions & 63).astype(
            "u8"
        )
        return bits

    def unpacked(masks: Any) -> NDArray[np.bool_]:
        as_bytes = np.ascontiguousarray(masks, "<u8").view(np.uint8)
        return np.unpackbits(as_bytes, axis=1, count=size, bitorder="little").view(np.bool_)

    # A node's columns: skipped weight, stop, last skip, the skip before, then the skips as bits.
    root = np.array([[0, first, -1, -1, *[0] * words]], np.int64)
    waiting: dict[int, list[NDArray[np.int64]]] = {first: [root]}

    def file(nodes: NDArray[np.int64]) -> None:
        masks = nodes[:, 4:].view(np.uint64)
        stops = np.searchsorted(prefix, nodes[:, 0] + enough)
        for row in np.flatnonzero(prefix[stops - 1] >= nodes[:, 0] + doubtful):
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
        moved[:, 0] -= weights[moved[:, 2]]
        moved[:, 4:] ^= bit(moved[:, 2]).view(np.int64)
        moved[:, 2] -= 1
        nodes[:, 3], nodes[:, 2] = nodes[:, 2], nodes[:, 1] - 1
        nodes = np.concatenate((nodes, moved))
        nodes[:, 0] += weights[nodes[:, 2]]
        nodes[:, 4:] ^= bit(nodes[:, 2]).view(np.int64)
        file(nodes)


class RowScanner:
    """Shortest reasons for the rows of a 0/1 matrix, under a two-class model over binary features.

    The order of the weights is the same for every row. A row's shortest reason is its helpful
    literals in that order until they pass, so tables over eight features at a time find its end.
    """

    def __init__(self, lead: Additive, doubt: int) -> None:
        """`lead` surely gives class 1, and a sum that is `doubt` less may give either class."""
        test = lead.whole
        self.order = np.array(test.items, dtype=np.intp)
        self.helpful = np.array([lead.best[item] for item in test.items], dtype=np.uint8)
        shift, padding = _shift(test), 8 - len(self.order) % 8
        needs = (test.dual().need + doubt, test.need)
        self._enough = np.array([_short_needs(test, need, shift)[1] for need in needs])
        self._doubtful = np.array([_short_needs(test, need - doubt, shift)[0] for need in needs])
        weights = np.array([w >> shift for w in test.weights], np.int64)
        self._weights: NDArray[Any] = np.pad(weights, (0, padding)).reshape(-1, 8)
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
        if len(rows) > _FEW_ROWS:
            sums = np.empty(patterns.shape, self._weights.dtype)
            for group, table in enumerate(self._tables):
                table.take(patterns[group], out=sums[group], mode="clip")
                sums[group] += sums[group - 1] if group else 0
        else:
            bits = np.unpackbits(patterns[:, :, None], axis=2)
            sums = np.einsum("grb,gb->gr", bits, self._weights).cumsum(
                axis=0, dtype=self._weights.dtype
            )
        sides = (sums[-1] >= self._enough[1]).astype(np.intp)
        totals = self._weights.sum(axis=1).cumsum().astype(sums.dtype)[:, None]
        sums = np.where(sides == 1, sums, totals - sums)
        enough, every = self._enough[sides].astype(sums.dtype), np.arange(len(rows))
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
