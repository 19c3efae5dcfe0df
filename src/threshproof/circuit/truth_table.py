"""Every input of a small box, as an array with an axis for each feature that has several codes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from threshproof.circuit.circuit import Circuit
from threshproof.core.axes import Axis, Point
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array, floats

_CHUNK_CELLS = 2**19

Function = Callable[[Array, Callable[[int], Point], Budget], Array]
"""It is given codes by features and cases, and a way to get one case's exact codes."""


class TruthTable:
    """A function's value at each point. A point's number has one digit for each feature.

    `width` is how many numbers the function works out for each point.
    """

    def __init__(self, codes: Sequence[Sequence[Number]], function: Function, width: int) -> None:
        self.codes, self._function = codes, function
        self._length = _CHUNK_CELLS // (len(codes) + width) + 1
        self.steps, self.size = list[int](), 1
        for own in codes:
            self.steps.append(self.size)
            self.size *= len(own)
        self._chunks: dict[int, Array] = {}

    def point(self, number: int) -> Point:
        digits = zip(self.codes, self.steps, strict=True)
        return tuple(codes[number // step % len(codes)] for codes, step in digits)

    def values(self, budget: Budget) -> Array:
        """The whole table. After a limit it goes on where it stopped."""
        chunks = range(math.ceil(self.size / self._length))
        digits = list(zip(map(floats, self.codes), self.steps, strict=True))
        for chunk in chunks[len(self._chunks) :]:
            budget.check()
            self._chunks[chunk] = self._chunk(chunk * self._length, digits, budget)
        shape = [len(codes) for codes in self.codes if len(codes) > 1]
        return np.concatenate([self._chunks[c] for c in chunks]).reshape(shape, order="F")

    def _chunk(self, first: int, digits: list[tuple[Array, int]], budget: Budget) -> Array:
        numbers = np.arange(first, min(first + self._length, self.size))
        codes = np.array([own[numbers // step % len(own)] for own, step in digits])
        codes = codes.reshape(len(digits), len(numbers))
        return self._function(codes, lambda column: self.point(first + column), budget)


class PassingTable(TruthTable):
    """Whether a circuit passes. Each feature has some `codes`, or all those of an axis."""

    def __init__(self, circuit: Circuit, codes: Sequence[Axis | Sequence[Number]]) -> None:
        self._circuit = circuit
        listed = [_codes_of(own) if isinstance(own, Axis) else own for own in codes]
        super().__init__(listed, self._passes, len(circuit.stages.constants))
        self._bits: int | None = None

    def _passes(self, codes: Array, point: Callable[[int], Point], budget: Budget) -> Array:
        sure, maybe = self._circuit.stages.outputs(codes)
        for column in np.flatnonzero(maybe & ~sure).tolist():  # floats cannot tell
            budget.check()
            sure[column] = self._circuit.holds(point(column))
        return sure.copy()

    def bits(self, budget: Budget) -> int:
        """The passing points as the bits of one integer, by their numbers."""
        if self._bits is None:
            self._bits = as_bits(self.values(budget).ravel("F"))
        return self._bits


def as_bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _codes_of(axis: Axis) -> list[Number]:
    return [*axis.codes()] if axis.size else [axis.domain[0][0]]
