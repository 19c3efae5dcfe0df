"""An additive model's scores, feature by feature, in floats under a proven slack."""

import math
from copy import copy
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.blocks import Block, floats
from threshproof.circuit.gates import Gate, combined
from threshproof.circuit.units import first_unit
from threshproof.model.axes import corners
from threshproof.model.budget import paced
from threshproof.model.layers import rescaled
from threshproof.model.matrices import Array, Dense
from threshproof.model.model import Model
from threshproof.model.network import layer_block
from threshproof.model.numbers import Number


class Term(NamedTuple):
    """One feature's exact part of a lead, as a gate over feature 0, and where that is least."""

    gate: Gate
    worst: Number


class Terms:
    """What each feature adds to each class's score, in the unit of the model's block.

    A *lead* is one class's score less another's. However its terms are added up, and whichever of
    them are at their least, the result is within `slack` of the truth. With no slack it is exact.
    """

    def __init__(self, model: Model) -> None:
        self.model = self._base = model
        self._block = block = layer_block(model, 0)
        classes = np.arange(len(model.classes))
        self.slopes = np.zeros((len(classes), len(model.features)))
        if block.slopes is not None:
            self.slopes[:] = block.slopes.rows(classes)
        self._scores = None if block.scores is None else block.scores.rows(classes)
        self._biases = [0, *model.biases(0)][-len(classes) :]
        self._least: dict[int, Array] = {}
        self._leads: dict[tuple[int, int, int], Term] = {}
        self._wider: dict[int, Array] = {}
        """For each feature that a row has widened: its terms in that row, then at its corners."""
        self._reach = float(block.reach.max()) if np.isfinite(block.slack).all() else math.inf
        self._is_whole = bool(block.whole.all())
        self.slack = self.slack_after(sum(self.slopes.shape))

    @staticmethod
    def of(model: Model) -> "Terms":
        return model.memo("terms", lambda: Terms(model))

    def slack_after(self, additions: int) -> float:
        """The slack of a lead in which no term goes through more than so many additions."""
        if self._is_whole and self._reach < 2**48:
            return 0.0
        if self._reach > 2.0**300:  # constants are clipped, and must stay out of reach
            return math.inf
        sizes = Dense(np.full((1, additions), 2 * self._reach / additions))  # two scores' worth
        return float(Block.of_matrix(sizes, None).slack[0])

    def widened(self, model: Model, codes: dict[int, Number]) -> "Terms":
        """The same for one row's own `model`, which is wider in the features that have `codes`."""
        other = copy(self)
        vars(other).update(model=model, _wider={})
        for feature, code in codes.items():
            old, new = self._gates(self._base, feature), self._gates(model, feature)
            cells = model.features[feature].axis.cells(model.features[feature].cuts)
            terms = [
                Fraction(after.term(0, end) + after.constant - before.constant, self._unit)
                for before, after in zip(old, new, strict=True)
                for end in (code, *corners(cells))
            ]
            other._is_whole &= all(term.denominator == 1 for term in terms)
            other._wider[feature] = floats(terms).reshape(len(new), -1)
            other._reach += float(np.abs(other._wider[feature]).max())
        other.slack = other.slack_after(sum(self.slopes.shape))
        return other

    @property
    def _unit(self) -> int:
        return self._block.units[0]

    def _gates(self, model: Model, feature: int) -> list[Gate]:
        """Each class's exact score over this one feature, whose number is then 0."""
        layer, own = model.layers[0], model.features[feature : feature + 1]
        weights: list[Any] = (
            [
                rescaled(row[feature], layer.scale, self._base.layers[0].scale)
                for row in layer.weights
            ]
            if layer.matrix is None
            else [gate.slopes.get(feature, 0) for gate in self._base.sums]
        )
        gates = [first_unit(own, {0: weight} if weight else {}, 0, False) for weight in weights]
        return [Gate(), *gates][-len(self._biases) :]

    def lead(self, model: Model, own: int, rival: int, feature: int) -> Term:
        """A feature's term in this model, or in a row's wider one."""
        kept = self._leads if model.features[feature] is self._base.features[feature] else {}
        if (key := (own, rival, feature)) not in kept:
            gates = self._gates(model, feature)
            gate = combined([(1, gates[own]), (-1, gates[rival])])
            kept[key] = Term(gate, gate.extremes(0, model.features[feature].axis)[0])
        return kept[key]

    def gain(self, own: int, rival: int, feature: int, code: Number) -> Number:
        """A feature's exact term in a lead, less its least one."""
        gate, worst = self.lead(self.model, own, rival, feature)
        return gate.term(0, code) - gate.term(0, worst)

    def at(self, codes: Array) -> Array:
        """The terms by class, row and feature."""
        terms = self.slopes[:, None] * codes
        if self._scores is not None:
            tabled = np.array(list(self._block.cuts))
            terms[:, :, tabled] += self._scores[:, self._block.cells(tabled, codes[:, tabled])]
        for feature, wider in self._wider.items():
            terms[:, :, feature] = wider[:, :1]
        return terms

    @cached_property
    def _corners(self) -> tuple[Array, Array]:
        """The terms, by class, at the ends of every cell; and where each feature's begin."""
        cuts = self._block.cuts
        ends = [
            corners(axis.cells(cuts[f])) if f in cuts else (axis.domain[0][0], axis.domain[-1][1])
            for f, axis in enumerate(paced(self._base.axes))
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
            terms, starts = Terms.of(self._base)._corners
            self._least[own] = np.minimum.reduceat(terms[own] - terms, starts, axis=1)
        least = self._least[own].copy()
        for feature, wider in self._wider.items():
            least[:, feature] = (wider[own] - wider).min(axis=1)
        return least

    def constants(self, own: int, *, surely: bool) -> Array:
        """With these added, `own` beats each rival if its lead is 0 or more."""
        constants: list[Number] = []
        for rival in self.model.rivals(own):
            contest, errors = self.model.contest(own, rival), self.model.layers[0].rounding
            error, strict = sum(errors[unit] for unit, _ in contest.factors), contest.strict
            error = -(-error * self._base.layers[0].scale // self.model.layers[0].scale)
            lead = self._biases[own] - self._biases[rival] + (-error if surely else error)
            constants.append(
                Fraction(lead, self._unit) if self.slack else (lead - strict) // self._unit
            )
        return floats(constants)

    def likely(self, terms: Array) -> Array:
        """Each row's class, unless it is a close thing."""
        best = max(self._biases)
        biases = floats(Fraction(bias - best, self._unit) for bias in self._biases)
        scores = terms.sum(axis=2) + biases[:, None]
        if self.model.ties == "first":
            return np.asarray(scores.argmax(axis=0))
        return np.asarray(len(scores) - 1 - scores[::-1].argmax(axis=0))
