"""How large a runtime's values can be, and how far from the exact ones, operator by operator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from threshproof.formats.onnx_graph.support import FLOATS
from threshproof.formats.rounding import error_bound, grain
from threshproof.model.errors import InputError
from threshproof.model.numbers import Number, exact, to_integers


@cache
def limits(dtype: str) -> tuple[Fraction, Number, Number]:
    """A float type's unit roundoff, its least normal number, and a size that is safely finite."""
    info = np.finfo(dtype)
    return Fraction(1, 2 ** (int(info.nmant) + 1)), exact(info.tiny), 2 ** (int(info.maxexp) - 1)


def product(matrix: Any, scale: int, values: Any) -> Any:
    """`matrix / scale @ values` for a matrix of integers, with the sums done in integers."""
    numbers, denominator = to_integers(values)
    return (matrix @ np.array(numbers, object)) * Fraction(1, denominator * scale)


@dataclass(frozen=True)
class Bound:
    """Each entry that the runtime computes is within `errors` of exact, and at most `sizes`.

    Where there is no error, every value is a multiple of `step`, if that is known. Integers have
    no error, and float16 is modelled only where it has none.
    """

    dtype: str
    sizes: Any
    errors: Any
    step: Fraction | None
    reach: Number = 0
    """The largest magnitude on the way here, in any order that a runtime may choose."""
    terms: int = 0
    """The length of the last sum. A runtime may add a later constant anywhere in it."""
    latent: Any = 0
    """How much more the last MatMul rounds if a runtime folds a later scale into its weights."""

    @property
    def is_whole(self) -> bool:
        return self.step is not None and self.step >= 1 and not any(self.errors)

    def _holds(self, size: Number, step: Fraction | None) -> bool:
        """Whether the type has every multiple of `step` up to `size`, so that no sum rounds."""
        if self.dtype not in FLOATS:
            return True
        unit, tiny, _ = limits(self.dtype)
        return step is not None and step >= tiny and size * unit <= step

    def _slips(self, sizes: Any, roundings: int) -> Any:
        unit = limits(self.dtype)[0]
        slips = {size: error_bound(size, roundings, unit) for size in set(sizes)}
        return np.array([slips[size] for size in sizes], object)

    def rounded(self, roundings: int, **changes: Any) -> "Bound":
        """The bound after the `changes`, which round so many times unless they are exact."""
        new = replace(self, **changes)
        size = max(new.sizes)
        if new.dtype in FLOATS and max(size, new.reach) >= limits(new.dtype)[2]:
            raise InputError(f"its values could overflow {new.dtype}")
        if any(new.errors) or not new._holds(size, new.step):
            if new.dtype == "float16":
                raise InputError("float16 is supported only where it does not round")
            errors = new.errors + new._slips(new.sizes, roundings)
            new = replace(new, sizes=new.sizes + errors, errors=errors, step=None)
        return replace(new, reach=max(new.reach, *new.sizes))

    def cast(self, dtype: str) -> "Bound":
        if self.dtype in FLOATS and dtype in FLOATS and limits(dtype)[0] <= limits(self.dtype)[0]:
            return replace(self, dtype=dtype)
        return self.rounded(1, dtype=dtype)

    def plus(self, shifts: Any, scaled: bool = False) -> "Bound":
        """Adding constants, which the runtime first works out as products if they are `scaled`."""
        steps = [self.step, grain(shifts)]
        step = None if None in steps else min(filter(None, steps))
        sizes = self.sizes + abs(shifts)
        # Within a sum of exact terms, a constant rounds only as the sum grows past a power of two.
        roundings = 2 if self._holds(max(sizes) * 2, self.step) else self.terms + 2
        return self.rounded(roundings + scaled, sizes=sizes, step=step)

    def times(self, factors: Any, roundings: int = 1) -> "Bound":
        scale, step = abs(factors), grain(factors)
        is_shift = all(grain([factor]) == factor for factor in set(scale) - {0})
        return self.rounded(
            roundings,
            sizes=self.sizes * scale,
            errors=(self.errors if is_shift else self.errors + self.latent) * scale,
            step=step and self.step and step * self.step,
            latent=self.latent * scale,
        )

    def matmul(self, magnitudes: Any, scale: int, step: Fraction | None, foldable: bool) -> "Bound":
        """The product with weights that are multiples of `step`, of sizes `magnitudes / scale`."""
        terms, sizes = magnitudes.shape[1], product(magnitudes, scale, self.sizes)
        new = self.rounded(
            terms + 2,
            sizes=sizes,
            errors=product(magnitudes, scale, self.errors),
            step=step and self.step and step * self.step,
            # A scale that comes before the product may be moved after it.
            reach=self.reach * Fraction(max(scale, int(magnitudes.sum(axis=1).max())), scale),
            terms=terms,
        )
        can_round = foldable and self.dtype in ("float32", "float64")
        return replace(new, latent=self._slips(sizes, terms + 2) if can_round else 0)

    def normalised(self, scale: Any, roots: Any, shift: Any, mean: Any) -> "Bound":
        """`(x - mean) * scale / roots + shift`, in any order, with roots that are rounded."""
        sizes, inverses = self.sizes + abs(mean), 1 / roots
        largest = max(sizes * np.maximum(abs(scale), 1) * np.maximum(inverses, 1))
        moved = replace(self, sizes=sizes, step=None, reach=max(self.reach, largest))
        scaled = moved.times(scale * inverses, 8)
        underflow = (sizes + inverses) * limits(self.dtype)[1]  # of a product that is taken first
        errors = scaled.errors + underflow
        if np.any(self.latent):  # folded into the MatMul, the constant joins its sum
            errors = errors + self._slips(abs(shift) + abs(mean * scale * inverses), self.terms)
        new = scaled.rounded(3, sizes=scaled.sizes + abs(shift), errors=errors)
        return replace(new, errors=np.where(scale == 0, 0, new.errors))

    def blurred(self, dtype: str) -> "Bound":
        """Scores whose Softmax is held in `dtype`: two that are close can come out equal.

        Only the largest probability matters, and that is far from underflow.
        """
        unit = limits(dtype)[0]
        if len(self.sizes) * limits(dtype)[1] > 1:
            raise InputError(f"{dtype} is too short for so many probabilities")
        return (
            self if (self.step or 0) > 64 * unit else replace(self, errors=self.errors + 16 * unit)
        )


def joined(bounds: Sequence[Bound]) -> Bound:
    """The bound of several tensors side by side."""
    steps = [bound.step for bound in bounds]
    return Bound(
        bounds[0].dtype,
        np.concatenate([bound.sizes for bound in bounds]),
        np.concatenate([bound.errors for bound in bounds]),
        None if None in steps else min(filter(None, steps)),
        max(bound.reach for bound in bounds),
        max(bound.terms for bound in bounds),
        np.concatenate([bound.errors * 0 + bound.latent for bound in bounds]),
    )
