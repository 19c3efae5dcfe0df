"""A tensor between two activations: affine in the layer's inputs, with bounds on its rounding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from threshproof.formats.onnx_graph.bounds import Bound, joined, product
from threshproof.formats.onnx_graph.support import FLOATS, whole_range
from threshproof.formats.rounding import grain
from threshproof.model.errors import InputError
from threshproof.model.layers import Layer
from threshproof.model.numbers import Number, exact, to_integers


def exactly(array: Any) -> Any:
    """A numpy array of the same shape that holds Python numbers."""
    return np.frompyfunc(exact, 1, 1)(np.asarray(array).astype(object))


@dataclass(frozen=True)
class Tensor:
    """For each entry of a row, `factors * (rows @ inputs) + offsets`, in exact arithmetic.

    The inputs are the features' codes, or the units of the last of `layers`. `rows` holds
    integers, and None stands for the identity.
    """

    batch: int | None
    """The length of the axis of rows: 0 if it may be any, and None if there is no such axis."""
    shape: tuple[int, ...]
    factors: Any
    offsets: Any
    bound: Bound
    loose: Bound | None = None
    """Where the inputs are features that can widen: a bound for any floats within their ranges.

    It takes no credit for exact sums, so it grows at most in proportion to the ranges.
    """
    rows: Any = None
    reads: Any = None
    """Which inputs enter each entry's sums, even with weights that cancel; shaped like `rows`."""
    layers: tuple[Layer, ...] = ()
    drift: Number = 0
    """The loose bound of the first of `layers`."""
    is_whole: bool = True
    """Whether the inputs are all whole numbers."""

    @property
    def dtype(self) -> str:
        return self.bound.dtype

    @property
    def rank(self) -> int:
        return len(self.shape) + (self.batch is not None)

    @property
    def matrix(self) -> Any:
        return np.eye(len(self.factors), dtype=object) if self.rows is None else self.rows

    @property
    def pattern(self) -> Any:
        return self.matrix != 0 if self.reads is None else self.reads

    def bounded(self, change: Callable[[Bound], Bound], **changes: Any) -> "Tensor":
        """This tensor with the same change made to each of its bounds."""
        loose = self.loose and change(self.loose)
        return replace(self, bound=change(self.bound), loose=loose, **changes)

    def spread(self, constant: Any) -> Any:
        """A constant's value for each entry."""
        try:
            values = np.broadcast_to(constant, (1, *self.shape))
        except ValueError:
            raise InputError(
                f"a constant of shape {np.shape(constant)} does not fit {self.shape}"
            ) from None
        return exactly(values).ravel()

    def plus(self, shifts: Any, scaled: bool = False) -> "Tensor":
        return self.bounded(lambda b: b.plus(shifts, scaled), offsets=self.offsets + shifts)

    def times(self, factors: Any) -> "Tensor":
        return self.mapped(factors, 0).bounded(lambda bound: bound.times(factors))

    def mapped(self, factors: Any, shifts: Any) -> "Tensor":
        """`factors * self + shifts` in exact arithmetic, with the bounds as they were."""
        return replace(
            self, factors=self.factors * factors, offsets=self.offsets * factors + shifts
        )

    def matmul(self, matrix: Any, foldable: bool) -> "Tensor":
        """The product with a matrix of inputs by outputs."""
        if len(self.shape) != 1 or matrix.shape[:-1] != self.shape or not matrix.size:
            raise InputError(f"a matrix of shape {matrix.shape} does not fit {self.shape}")
        whole, scale = to_integers(matrix.T.ravel().tolist())
        weights = np.array(whole, object).reshape(matrix.T.shape)
        factors, common = to_integers(self.factors)
        rows = weights * np.array(factors, object)
        magnitudes, step = abs(weights), grain([Fraction(math.gcd(*whole) or 1, scale)])
        return self.bounded(
            lambda bound: bound.matmul(magnitudes, scale, step, foldable),
            shape=(len(rows),),
            rows=rows if self.rows is None else rows @ self.rows,
            reads=None if self.rows is None or self.layers else (rows != 0) @ self.pattern,
            factors=np.full(len(rows), Fraction(1, scale * common), object),
            offsets=product(weights, scale, self.offsets),
        )

    def normalised(self, scale: Any, shift: Any, mean: Any, variance: Any) -> "Tensor":
        """Batch normalisation. An irrational root is taken to 128 bits, far inside the rounding."""
        if min(variance) <= 0:
            raise InputError("a variance is not positive")
        roots = 1 / np.array([_inverse_root(v) for v in variance], object)
        factors = scale / roots
        if all(root**2 == v == grain([v]) for root, v in zip(roots, variance, strict=True)):
            return self.plus(-mean).times(factors).plus(shift)
        return self.mapped(factors, shift - mean * factors).bounded(
            lambda bound: bound.normalised(scale, roots, shift, mean)
        )

    def cast(self, dtype: str) -> "Tensor":
        if dtype == "string":
            raise InputError("a cast of numbers to string is not supported")
        if dtype not in FLOATS and (self.loose or not self.bound.is_whole):
            raise InputError(f"a cast to {dtype} is supported only where the values stay whole")
        return self.bounded(lambda bound: bound.cast(dtype))

    def span(self) -> tuple[Number, Number]:
        """Bounds on every exact value, if the inputs are 0 or 1."""
        slopes = self.factors[:, None] * (1 if self.rows is None else self.rows)
        low, high = (
            self.offsets + side(slopes, 0).sum(axis=1) for side in (np.minimum, np.maximum)
        )
        return min(low), max(high)

    def check_fits(self) -> None:
        """Integers are exact unless they leave their type, where they wrap around."""
        if self.dtype not in FLOATS:
            (low, high), (least, most) = self.span(), whole_range(self.dtype)
            if low < least or high > most:
                raise InputError(f"its values, from {low} to {high}, do not all fit {self.dtype}")


def concatenated(parts: Sequence[Tensor]) -> Tensor:
    """Flat tensors over the same inputs, side by side."""
    first = parts[0]
    # Units that are computed twice may round differently, so equal layers must be exact.
    is_exact = not first.drift and not any(any(layer.rounding) for layer in first.layers)
    if not all(x.layers is first.layers or (is_exact and x.layers == first.layers) for x in parts):
        raise InputError("its inputs must come from the same activation")
    return replace(
        first,
        shape=(sum(len(x.factors) for x in parts),),
        factors=np.concatenate([x.factors for x in parts]),
        offsets=np.concatenate([x.offsets for x in parts]),
        bound=joined([x.bound for x in parts]),
        loose=first.loose and joined([x.loose for x in parts if x.loose]),
        rows=np.concatenate([x.matrix for x in parts]),
        reads=np.concatenate([x.pattern for x in parts]),
        drift=max(x.drift for x in parts),
    )


def _inverse_root(value: Number) -> Fraction:
    """1 / sqrt(value) to 128 bits, over a power of two."""
    top, bottom = value.numerator, value.denominator
    bits = 128 + max(0, top.bit_length() - bottom.bit_length())
    return Fraction(math.isqrt((bottom << 2 * bits) // top), 1 << bits)
