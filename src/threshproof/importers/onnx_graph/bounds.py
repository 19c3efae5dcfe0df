"""How large a runtime's values can be, and how far from the exact ones, operator by operator.

The import itself computes in float64. That is exact wherever the runtime's arithmetic is, and
elsewhere each of the runtime's roundings is charged with `OWN` as well. The magnitudes that the
import adds up are at most three times the `sizes`: a sign is twice a bit, less 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.support import FLOATS
from threshproof.importers.rounding import FLOAT_TYPES, grains, is_exact, sum_error
from threshproof.model.matrices import Array, Matrix

OWN = 2.0**-50
MOST_STEPS = 2.0**48
"""The most multiples of a step that the import takes to be exact."""
_UP = 1 + 2.0**-24
"""Covers the rounding of the bounds themselves, which are sums of positive terms."""


def common_grain(values: Array) -> float:
    """The largest power of two that divides all the values."""
    sizes = np.abs(values).ravel()
    others = sizes[(sizes != 0) & (sizes != sizes.max())]
    return float(grains(np.append(others, sizes.max())).min(initial=2.0**64))


def are_shifts(factors: Array) -> Array:
    """Whether each is 0 or a power of two, of either sign."""
    return np.asarray(np.abs(np.frexp(factors)[0]) % 0.5 == 0)


def adds_exactly(first: Array, second: Array) -> Array:
    """Whether each sum is exact in floats.

    Taking the larger term from a rounded sum never rounds, so it shows what was lost.
    """
    total = first + second
    return np.asarray((total - first == second) & (total - second == first))


@dataclass(frozen=True)
class Bound:
    """Each entry that the runtime computes is within `errors` of exact, and at most `sizes`.

    Where there is no error, every value is a multiple of `step`, unless that is 0. Integers have
    no error, and float16 is modelled only where it has none.
    """

    dtype: str
    sizes: Array
    errors: Array
    latent: Array
    """How much more the last sum rounds if a runtime folds a later scale into its weights."""
    step: float
    reach: float = 0
    """The largest magnitude on the way here, in any order that a runtime may choose."""
    terms: int = 0
    """The length of the last sum. A runtime may add a later constant anywhere in it."""
    is_double: bool = True
    """Whether all on the way here was float64."""
    nonzero: int | None = None
    """At most so many entries differ from 0, if that is known."""

    @property
    def is_whole(self) -> bool:
        return self.step >= 1 and not self.errors.any()

    def take(self, places: Array) -> "Bound":
        sizes, errors, latent = self.sizes[places], self.errors[places], self.latent[places]
        is_kept = self.nonzero is not None and np.bincount(places).max(initial=0) <= 1
        nonzero = self.nonzero if is_kept else None
        return replace(self, sizes=sizes, errors=errors, latent=latent, nonzero=nonzero)

    def _holds(self, size: float, step: float) -> bool:
        """Whether the type has every multiple of `step` up to `size`, so that no sum rounds."""
        dtype = self.dtype if self.dtype in FLOATS else "float64"
        return is_exact(size, step, dtype) and size <= step * MOST_STEPS

    def _sum_errors(self, sizes: Array, roundings: Any) -> Array:
        """What so many roundings of these sizes can lose, the import's own included."""
        unit, tiny, _ = FLOAT_TYPES[self.dtype]
        longest = max(self.terms, np.max(roundings)) + 2
        if longest * unit >= 1 / 2:
            raise InputError(f"its sums are too long for {self.dtype}")
        return np.asarray(sum_error(sizes, roundings, longest, unit, tiny, OWN))

    def rounded(self, roundings: Any, **changes: Any) -> "Bound":
        """The bound after the `changes`, which round so many times unless they are exact."""
        new = replace(self, **changes)
        size = float(new.sizes.max())
        if new.dtype in FLOATS and not max(size, new.reach) < FLOAT_TYPES[new.dtype].huge:
            raise InputError(f"its values could overflow {new.dtype}")
        if new.errors.any() or not new._holds(size, new.step):
            if new.dtype == "float16":
                raise InputError("float16 is supported only where it does not round")
            if new.dtype not in FLOATS and new.errors.any():
                raise InputError(
                    "rounding can decide one of its steps, however far the sum is from it"
                )
            if new.dtype not in FLOATS:
                raise InputError("integers are supported only up to 2^48")
            errors = (new.errors + new._sum_errors(new.sizes, roundings)) * _UP
            new = replace(new, sizes=new.sizes * _UP + errors, errors=errors, step=0)
        is_double = new.is_double and new.dtype == "float64"
        return replace(new, reach=max(new.reach, float(new.sizes.max())), is_double=is_double)

    def cast(self, dtype: str) -> "Bound":
        are_floats = self.dtype in FLOATS and dtype in FLOATS
        if are_floats and FLOAT_TYPES[dtype].unit <= FLOAT_TYPES[self.dtype].unit:
            return replace(self, dtype=dtype)
        return self.rounded(1, dtype=dtype)

    def plus(self, shifts: Array, scaled: bool = False) -> "Bound":
        """Adding constants, which the runtime first works out as products if they are `scaled`."""
        sizes = self.sizes + abs(shifts)
        roundings: Any = self.terms + 2
        if not self.step:  # the sum's own rounding is counted, and each part may hold the constant
            roundings = 2 + self.terms * abs(shifts) / np.where(sizes, sizes, 1)
        elif self._holds(sizes.max() * 2, self.step):
            roundings = 2  # among exact terms, it rounds only as the sum grows past a power of two
        step = self.step and min(self.step, common_grain(shifts))
        latent = self.latent
        if latent.any():
            latent = latent + self._sum_errors(abs(shifts), self.terms)
        nonzero = None if shifts.any() else self.nonzero
        return self.rounded(
            roundings + scaled, sizes=sizes, step=step, latent=latent, nonzero=nonzero
        )

    def times(self, factors: Array, roundings: int = 1) -> "Bound":
        """Scaling. Factors that take more than one rounding are not exact themselves."""
        scale = abs(factors)
        is_shift = roundings == 1 and are_shifts(scale).all()
        return self.rounded(
            roundings,
            sizes=self.sizes * scale,
            errors=(self.errors if is_shift else self.errors + self.latent) * scale,
            step=self.step * common_grain(factors) if self.step and roundings == 1 else 0,
            latent=self.latent * scale,
        )

    def blurred(self, share: float, amount: Any = 0) -> "Bound":
        """The values may be off by a further share of their size, and an amount."""
        errors = self.errors + self.latent * bool(share) + self.sizes * share + amount
        sizes, nonzero = self.sizes * (1 + share) + amount, None if np.any(amount) else self.nonzero
        return self.rounded(1, sizes=sizes, errors=errors, nonzero=nonzero)

    def product(self, magnitudes: Matrix, step: float, foldable: bool) -> "Bound":
        """The product with weights of these `magnitudes`, which are multiples of `step`.

        However n terms are added, the k-th largest partial sum has at most n + 1 - k of them. If
        it takes q of the largest term to make up the size, that saves about q / 2 roundings.

        A term that is 0 never rounds, in any order and with a fused multiply-add too. So a sum has
        at most `nonzero` terms that count, and they have at most the largest weights.
        """
        sizes, errors = magnitudes.apply(np.stack((self.sizes, self.errors), axis=1)).T
        rows = magnitudes.values.reshape(-1, magnitudes.values.shape[-1])
        terms, largest = (
            np.repeat(each, len(sizes) // len(rows))
            for each in (np.count_nonzero(rows, axis=1), rows.max(axis=1) * self.sizes.max())
        )
        if self.nonzero is not None and self.nonzero < rows.shape[1]:
            heaviest = np.partition(rows, -self.nonzero, axis=1)[:, -self.nonzero :].sum(axis=1)
            most = np.repeat(heaviest * self.sizes.max(), len(sizes) // len(rows))
            sizes, terms = np.minimum(sizes, most), np.minimum(terms, self.nonzero)
        filled = np.minimum(sizes / np.where(largest, largest, 1), terms)
        roundings = terms + 2 - np.maximum(filled - 2, 0) ** 2 / np.maximum(2 * filled, 1)
        new = self.rounded(
            roundings,
            sizes=sizes,
            errors=errors,
            latent=np.zeros(len(sizes)),
            step=self.step * step,
            # A scale that comes before the product may be moved after it.
            reach=self.reach * max(1, float(rows.sum(axis=1).max())),
            terms=int(terms.max()),
            nonzero=None,
        )
        if foldable and new.step and self.dtype in ("float32", "float64"):
            return replace(new, latent=new._sum_errors(sizes, roundings))
        return new

    def normalised(self, scale: Array, roots: Array, shift: Array, mean: Array) -> "Bound":
        """`(x - mean) * scale / roots + shift`, in any order, with roots that are rounded."""
        sizes, inverses = self.sizes + abs(mean), 1 / roots
        largest = (sizes * np.maximum(abs(scale), 1) * np.maximum(inverses, 1)).max()
        moved = replace(self, sizes=sizes, reach=max(self.reach, float(largest)), nonzero=None)
        scaled = moved.times(scale * inverses, 8)
        # A product that is taken first may underflow.
        underflow = (sizes + inverses) * FLOAT_TYPES[self.dtype].tiny
        # Folded into the last sum, the constant joins it.
        joined = self._sum_errors(abs(shift) + abs(mean * scale * inverses), self.terms)
        errors = scaled.errors + underflow + joined
        new = scaled.rounded(3, sizes=scaled.sizes + abs(shift), errors=errors)
        return replace(new, errors=np.where(scale == 0, 0, new.errors))

    def ranked(self, dtype: str, spread: float) -> "Bound":
        """Scores that pass a Softmax held in `dtype`: two that are close can come out equal.

        Only the largest output matters. It is far from underflow, and at most `spread` in size.
        """
        unit, tiny, _ = FLOAT_TYPES[dtype]
        if len(self.sizes) * tiny > 1:
            raise InputError(f"{dtype} is too short for so many probabilities")
        blur = 16 * unit * spread
        return self if self.step > 4 * blur else replace(self, errors=self.errors + blur)

    def squashed(self) -> "Bound":
        """Scores that each pass a Sigmoid, which is good to 16 roundings of 1 and flattens out.

        A blur of at most 1 stays where the slope is at least that at the size plus 1.
        """
        slope = 1 / (2 + 2 * np.cosh(self.sizes.max() + 1))
        blur = float(16 * FLOAT_TYPES[self.dtype].unit / slope * _UP)
        if not blur <= 1:
            raise InputError(
                f"its scores may reach {self.sizes.max():.3g}, where its last Sigmoid gives "
                "different scores the same output; export the graph without the Sigmoid"
            )
        return self if self.step > 4 * blur else replace(self, errors=self.errors + blur)


def joined(bounds: Sequence[Bound]) -> Bound:
    """The bound of several tensors side by side."""
    return Bound(
        bounds[0].dtype,
        np.concatenate([bound.sizes for bound in bounds]),
        np.concatenate([bound.errors for bound in bounds]),
        np.concatenate([bound.latent for bound in bounds]),
        min(bound.step for bound in bounds),
        max(bound.reach for bound in bounds),
        0,  # a sum is over before its result is copied
        all(bound.is_double for bound in bounds),
    )
