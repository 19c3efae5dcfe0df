"""Inputs drawn from independent marginals, as arrays."""

from collections.abc import Sequence
from fractions import Fraction
from random import Random
from typing import Any

import numpy as np

from threshproof.core.axes import Axis
from threshproof.model.matrices import Array
from threshproof.rows.distributions import Marginal

_MOST_WHOLE = 2**52
_MOST_FLOAT = 2**120


class Sampler:
    """Its codes are exact: floats, or Python's numbers if a float could not hold them all."""

    def __init__(self, marginals: Sequence[Marginal], axes: Sequence[Axis]) -> None:
        self._size = len(marginals)
        alike: dict[tuple[Marginal, str], list[int]] = {}
        for feature, (marginal, axis) in enumerate(zip(marginals, axes, strict=True)):
            alike.setdefault((marginal, axis.dtype), []).append(feature)
        self._groups = [
            _Group(each, axes[places[0]], places) for (each, _), places in alike.items()
        ]
        self.dtype: Any = float if all(group.fits for group in self._groups) else object

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """Codes of features by cases."""
        codes = np.empty((self._size, count), self.dtype)
        for group in self._groups:
            draw = group.floats if self.dtype is float else group.numbers
            codes[group.features] = draw((len(group.features), count), random)
        return codes


class _Group:
    """Some features that have the same marginal."""

    def __init__(self, marginal: Marginal, axis: Axis, features: list[int]) -> None:
        self.features, self._axis, self._pieces = features, axis, marginal.pieces
        self._ends = np.cumsum([float(mass) for _, _, mass in self._pieces])[:-1]
        spans = [(low, high) for low, high, _ in self._pieces]
        most = _MOST_WHOLE if axis.dtype == "int" else _MOST_FLOAT
        self.fits = all(-most < end < most and float(end) == end for span in spans for end in span)
        if self.fits:
            self._lows, self._highs = np.array(spans, float).T

    def _places(self, shape: tuple[int, int], random: np.random.Generator) -> Array:
        """A piece for each code."""
        if not len(self._ends):
            return np.zeros((1, 1), int)
        return np.searchsorted(self._ends, random.random(shape), "right")

    def floats(self, shape: tuple[int, int], random: np.random.Generator) -> Array:
        places = self._places(shape, random)
        lows = self._lows[places]
        if (self._lows == self._highs).all():
            return np.asarray(lows)
        highs = self._highs[places]
        if self._axis.dtype == "int":
            return random.integers(lows.astype(np.int64), highs.astype(np.int64) + 1, shape)
        codes = np.minimum(lows + (highs - lows) * random.random(shape), highs)
        if self._axis.dtype == "float32":  # downwards, since a cut belongs to the codes above it
            short = codes.astype(np.float32)
            codes = np.where(short > codes, np.nextafter(short, np.float32("-inf")), short)
        return np.asarray(codes)

    def numbers(self, shape: tuple[int, int], random: np.random.Generator) -> Array:
        exact, codes = Random(int(random.integers(2**62))), np.empty(shape, object)
        for cell, place in np.ndenumerate(np.broadcast_to(self._places(shape, random), shape)):
            low, high, _ = self._pieces[place]
            if low == high:
                codes[cell] = low
            elif self._axis.dtype == "int":
                codes[cell] = exact.randint(int(low), int(high))
            else:
                codes[cell] = self._axis.floor(low + (high - low) * Fraction(exact.random()))
        return codes
