"""How often a row keeps its class when some of its features are kept and the others are drawn."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from threshproof.core.axes import Point
from threshproof.core.budget import Budget
from threshproof.core.numbers import exact
from threshproof.model.matrices import Array, floats
from threshproof.queries.measure import Population
from threshproof.rows.distributions import Interval
from threshproof.rows.sampling import Sampler

_BATCH_CELLS = 2**20
_MOST_COUNTED, _MOST_COUNTED_CELLS = 2**16, 2**24
_MOST_REPLAYED = 500
"""A larger model that rounds is not replayed where floats leave a draw open: that is a miss."""


class Completions:
    """The inputs that agree with a row on the features that are `kept`, and meet the rules."""

    def __init__(self, inputs: Population, sampler: Sampler, point: Point, winner: int) -> None:
        self._inputs, self._model, self._sampler = inputs, inputs.compiled, sampler
        self._point, self._winner = point, winner
        self.row = floats(point)
        is_held = sampler.dtype is float and self.row.tolist() == list(point)
        self._codes = self.row if is_held else np.array(point, object)
        self.cells = len(point) + sum(map(len, self._model.layers))
        """About how many numbers it takes to classify an input."""
        self._batch = min(_BATCH_CELLS // self.cells + 1, 500)
        axes = inputs.scope.axes
        self._sizes = {f: inputs.marginals[f].size(axes[f]) for f in self._model.used}

    def are_few(self, kept: Sequence[int]) -> bool:
        """Whether they can all be listed."""
        most = min(_MOST_COUNTED, _MOST_COUNTED_CELLS // self.cells)
        free = self._sizes.keys() - set(kept)
        return sum(math.log2(self._sizes[feature]) for feature in free) <= math.log2(max(most, 1))

    def count(self, kept: Sequence[int], budget: Budget) -> Interval:
        """Certain bounds on the class's probability, if they `are_few`."""
        free = sorted(self._sizes.keys() - set(kept))
        atoms = [self._inputs.marginals[feature].atoms() for feature in free]
        codes, masses = self._codes[:, None], np.ones(1, object)
        if self._sampler.dtype is object:
            codes = codes.astype(object)
        for feature, each in zip(free, atoms, strict=True):
            codes = np.repeat(codes, len(each), axis=1)
            codes[feature] = np.tile(np.array(list(each), codes.dtype), len(masses))
            masses = np.outer(masses, np.array(list(each.values()), object)).ravel()
        is_allowed = self._allowed(codes, budget)
        codes, masses = codes[:, is_allowed], masses[is_allowed]
        if not (total := masses.sum()):
            return Interval()
        classes = self._model.classify(_floats(codes), lambda c: _point(codes[:, c]), budget)
        sure, doubtful = (int(masses[classes == c].sum()) for c in (self._winner, -1))
        return Interval(Fraction(sure, total), Fraction(sure + doubtful, total))

    def draws(self, count: int, random: np.random.Generator) -> Iterator[Array]:
        """Batches of inputs, before any feature is kept or any rule is applied."""
        for first in range(0, count, self._batch):
            yield self._sampler.draw(min(self._batch, count - first), random)

    def misses(self, kept: Sequence[int], draws: Array, budget: Budget) -> Array:
        """For each draw that the rules allow, whether it fails to have the class for certain."""
        codes = draws.astype(self._codes.dtype)
        codes[list(kept)] = self._codes[list(kept), None]
        if not self._model.allowed.is_box:
            codes = codes[:, self._allowed(codes, budget)]
        if self._model.rounds and self.cells > _MOST_REPLAYED:
            classes, undecided = self._model.scores.classify(_floats(codes), budget)
            classes[undecided] = -1
        else:
            classes = self._model.classify(_floats(codes), lambda c: _point(codes[:, c]), budget)
        return np.asarray(classes != self._winner)

    def _allowed(self, codes: Array, budget: Budget) -> Array:
        rules, flags = self._model.allowed, np.ones(codes.shape[1], bool)
        for column in range(0 if rules.is_box else len(flags)):
            budget.check()
            flags[column] = rules.holds(_point(codes[:, column]))
        return flags


def _floats(codes: Array) -> Array:
    return floats(codes.ravel()).reshape(codes.shape) if codes.dtype == object else codes


def _point(codes: Array) -> Point:
    return tuple(map(exact, codes.tolist()))
