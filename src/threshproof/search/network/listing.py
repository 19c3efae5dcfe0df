"""The greedy engine's oracle for a network with few inputs: it tries them all, once.

Sets of inputs are the bits of one integer, so a later question is a few "and"s.
"""

import math

import numpy as np

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.stages import Stages
from threshproof.model.axes import Axis, Box, Domain, Point, contains
from threshproof.model.budget import Budget
from threshproof.model.matrices import Array
from threshproof.model.numbers import Number

_FEW_POINTS = 2**12
"""Branching is quicker on no more."""
_MOST_CELLS = 2**26
"""Points times the features and gates at each: about half a second."""
_MOST_CODES = 256
_CHUNK_CELLS = 2**19
_MOST_REMEMBERED = 512


def listed(circuit: Circuit, within: Box, budget: Budget) -> "ListedOracle | None":
    """An oracle for the points of a box, if listing suits them. It is kept with the circuit."""
    if not circuit.units:
        return None
    axes, size = [], 1
    for feature, axis in enumerate(circuit.axes):
        axes.append(axis := Axis(within.get(feature, axis.domain), axis.dtype))
        count = axis.size or (1 if axis.domain[0][0] == axis.domain[-1][1] else _MOST_CELLS)
        if count > _MOST_CODES or (size := size * count) > _MOST_CELLS:
            return None
    stages = Stages.of(circuit, budget)
    if size <= _FEW_POINTS or size * (len(axes) + len(stages.constants)) > _MOST_CELLS:
        return None
    oracle: ListedOracle | None = vars(circuit).get("listed")
    if oracle is None or oracle.axes != axes:
        oracle = vars(circuit)["listed"] = ListedOracle(stages, axes)
    return oracle


class ListedOracle:
    """A point's number has one digit for each feature: the place of its code on the axis."""

    def __init__(self, stages: Stages, axes: list[Axis]) -> None:
        self._stages, self.axes = stages, axes
        self._codes: list[list[Number]] = [
            [*a.codes()] if a.size else [a.domain[0][0]] for a in axes
        ]
        self._steps, self._size = list[int](), 1
        for codes in self._codes:
            self._steps.append(self._size)
            self._size *= len(codes)
        self._chunks: list[Array] = []
        self._passing: int | None = None
        self._sides: dict[tuple[int, Domain], int] = {}

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        budget.check()
        if self._passing is None:
            self._passing = _bits(self.table(budget).ravel("F"))
        points = self._passing
        for feature, domain in box.items():
            points &= self._side(feature, domain)
        if ball and points:
            near = [points] * (min(ball.radius, len(self.axes)) + 1)  # within each radius, so far
            for feature, code in enumerate(ball.centre):
                same = self._side(feature, ((code, code),))
                near = [own & same | less for own, less in zip(near, [0, *near], strict=False)]
            points = near[-1] if near else 0
        return self._point(points.bit_length() - 1) if points else None

    def _point(self, number: int) -> Point:
        digits = zip(self._codes, self._steps, strict=True)
        return tuple(codes[number // step % len(codes)] for codes, step in digits)

    def table(self, budget: Budget) -> Array:
        """Which points pass, with an axis for each feature that has several codes.

        After a limit it goes on where it stopped.
        """
        stages = self._stages
        length = _CHUNK_CELLS // (len(self.axes) + len(stages.constants)) + 1
        digits = list(zip(map(stages.numbers, self._codes), self._steps, strict=True))
        for chunk in range(len(self._chunks), math.ceil(self._size / length)):
            budget.check()
            numbers = np.arange(chunk * length, min((chunk + 1) * length, self._size))
            codes = np.array([each[numbers // step % len(each)] for each, step in digits])
            sure, maybe = stages.outputs(codes)
            for place in np.flatnonzero(maybe & ~sure).tolist():  # floats cannot tell
                budget.check()
                sure[place] = stages.circuit.holds(self._point(int(numbers[place])))
            self._chunks.append(sure.copy())
        shape = [len(codes) for codes in self._codes if len(codes) > 1]
        return np.concatenate(self._chunks).reshape(shape, order="F")

    def _side(self, feature: int, domain: Domain) -> int:
        """The points at which a feature is in a domain."""
        if (points := self._sides.get((feature, domain))) is None:
            if len(self._sides) > _MOST_REMEMBERED:
                self._sides.clear()
            flags = [contains(domain, code) for code in self._codes[feature]]
            period = np.repeat(flags, self._steps[feature])
            points = self._sides[feature, domain] = _bits(
                np.tile(period, self._size // len(period))
            )
        return points


def _bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
