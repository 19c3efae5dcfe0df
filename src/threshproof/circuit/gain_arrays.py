"""The table of gains for many rows and every class at once, in floats under a proven slack."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from threshproof.circuit.blocks import Block
from threshproof.circuit.network import Network
from threshproof.core.axes import corners
from threshproof.core.budget import paced
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array, Dense, floats


class GainArrays:
    """What each feature adds to each class's score, for a network with no hidden layer.

    A *lead* is one class's score less another's. However its terms are added up, and whichever of
    them are at their least, the result is within `slack` of the truth. With no slack it is exact.
    """

    def __init__(self, network: Network) -> None:
        self.network, sums = network, network.sums[0]
        self._block = block = sums.block()
        classes = np.arange(len(network.classes))
        self.slopes = np.zeros((len(classes), len(network.scope.features)))
        if block.slopes is not None:
            self.slopes[:] = block.slopes.rows(classes)
        self._scores = None if block.scores is None else block.scores.rows(classes)
        self._biases = [0, *sums.biases][-len(classes) :]
        self._least: dict[int, Array] = {}
        self._reach = float(block.reach.max()) if np.isfinite(block.slack).all() else math.inf
        self.slack = self.slack_after(sum(self.slopes.shape))

    def slack_after(self, additions: int, beyond: Mapping[int, Number] | None = None) -> float:
        """The slack of a lead in which no term goes through more than so many additions.

        A row may have some codes `beyond` the ranges and types of their features.
        """
        reach, is_whole = self._reach, bool(self._block.whole.all())
        for feature, code in (beyond or {}).items():
            reach += float(np.abs(self.slopes[:, feature]).max()) * abs(float(code))
            is_whole &= code.denominator == 1
        if is_whole and reach < 2**48:
            return 0.0
        if reach > 2.0**300:  # constants are clipped, and must stay out of reach
            return math.inf
        sizes = Dense(np.full((1, additions), 2 * reach / additions))  # two scores' worth
        return float(Block.of_matrix(sizes, None).slack[0])

    def terms(self, codes: Array) -> Array:
        """The terms by class, row and feature."""
        terms = self.slopes[:, None] * codes
        if self._scores is not None:
            tabled = np.array(list(self._block.cuts))
            terms[:, :, tabled] += self._scores[:, self._block.cells(tabled, codes[:, tabled])]
        return terms

    @cached_property
    def _corners(self) -> tuple[Array, Array]:
        """The terms, by class, at the ends of every cell; and where each feature's begin."""
        cuts = self._block.cuts
        ends = [
            corners(axis.cells(cuts[f])) if f in cuts else (axis.domain[0][0], axis.domain[-1][1])
            for f, axis in enumerate(paced(self.network.scope.axes))
        ]
        owners = np.repeat(np.arange(len(ends)), list(map(len, ends)))
        codes = floats(code for each in ends for code in each)
        terms = self.slopes[:, owners] * codes
        if self._scores is not None:
            terms += self._scores[:, self._block.cells(owners, codes)]
        return terms, np.searchsorted(owners, np.arange(len(ends)))

    def least(self, own: int) -> Array:
        """Each feature's least term in the lead of `own` over each class."""
        if own not in self._least:
            terms, starts = self._corners
            self._least[own] = np.minimum.reduceat(terms[own] - terms, starts, axis=1)
        return self._least[own]

    def constants(self, own: int, errors: Sequence[Fraction], slack: float) -> tuple[Array, Array]:
        """With these added, `own` beats each rival if its lead is 0 or more: surely, and possibly.

        `errors` bound the rounding of the scores.
        """
        scale, unit = self.network.layers[0].scale, self._block.units[0]
        sides: tuple[list[Number], list[Number]] = ([], [])
        for rival in self.network.rivals(own):
            factors, strict, _ = self.network.margin(own, rival)
            error = math.ceil(sum(errors[score] for score, _ in factors) * scale)
            for side, way in zip(sides, (-1, 1), strict=True):
                lead = self._biases[own] - self._biases[rival] + way * error
                side.append(Fraction(lead, unit) if slack else (lead - strict) // unit)
        return floats(sides[0]), floats(sides[1])

    def likely(self, terms: Array) -> Array:
        """Each row's class, unless it is a close thing."""
        best = max(self._biases)
        biases = floats(Fraction(bias - best, self._block.units[0]) for bias in self._biases)
        scores = terms.sum(axis=2) + biases[:, None]
        if self.network.margin(1, 0).strict:  # a tie goes to the first class
            return np.asarray(scores.argmax(axis=0))
        return np.asarray(len(scores) - 1 - scores[::-1].argmax(axis=0))
