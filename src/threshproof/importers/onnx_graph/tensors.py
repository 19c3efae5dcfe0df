"""A tensor between two activations: affine in the layer's inputs, with bounds on its rounding."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.bounds import Bound, are_shifts, common_grain, joined
from threshproof.importers.onnx_graph.support import FLOATS, MOST_WEIGHTS, check_fits
from threshproof.model.layers import Layer
from threshproof.model.matrices import Array, Convolution, Dense, Matrix

Subset: TypeAlias = Literal["whole"] | int
"""Inputs whose sums round less: the whole numbers, or those with at most so many entries not 0."""


@dataclass(frozen=True, eq=False)
class Units:
    """A layer in float64, which holds all of its numbers exactly."""

    matrix: Matrix
    biases: Array
    strict: Array
    rounding: Array

    @cached_property
    def layer(self) -> Layer:
        return Layer(self.matrix, self.biases, strict=self.strict.tolist(), rounding=self.rounding)


class Origin(NamedTuple):
    """Bounds on the sums before the first activation. Only they grow with the features' ranges."""

    loose_error: float
    """The first layer's error bound for any floats in the ranges, as in `Tensor.loose`."""
    reach: float
    is_double: bool
    growth: float = math.inf
    """By how much the ranges can grow before a later bound fails."""
    narrower: Mapping[Subset, float] = {}
    """The first layer's rounding on each subset of the inputs."""
    two_valued: bool = True
    """As in `Source`, for all the layers so far."""


class Padding(NamedTuple):
    """An image, and how many constants come before and after it on each axis but the channels."""

    image: "Tensor"
    widths: Array

    def folded_into(self, weights: Convolution) -> Matrix | None:
        """The weights over the image's inputs. The constants only add to the offsets."""
        widths, shape = self.widths, self.image.shape
        if len(shape) == 2:
            widths, shape = np.vstack(([0, 0], widths)), (shape[0], 1, shape[1])
        pads = (widths.T.ravel() + weights.options["padding"]).tolist()
        options: dict[str, Any] = weights.options | {"shape": shape, "padding": pads}
        return self.image.folded_into(Convolution(weights.kernel, **options))


@dataclass(frozen=True, eq=False)
class Tensor:
    """Each entry of a row is its offset plus `factors * (matrix @ inputs)[index]`, over its terms.

    The inputs are the features' codes, or the `width` units of the last of `layers`. No matrix
    stands for the identity. Only then can an entry have several terms: the steps of a staircase.
    """

    batch: int | None
    """The length of the axis of rows: 0 if it may be any, and None if there is no such axis."""
    shape: tuple[int, ...]
    width: int
    index: Array
    factors: Array
    offsets: Array
    bound: Bound
    loose: Bound | None = None
    """Where the inputs are features that can widen: a bound for any floats within their ranges.

    It takes no credit for exact sums, so it grows at most in proportion to the ranges.
    """
    narrower: Mapping[Subset, Bound] = field(default_factory=dict)
    """Where the inputs are features that are floats: a bound for each of some subsets of them."""
    matrix: Matrix | None = None
    reads: Array | None = None
    """Which features enter each entry's sums, where their weights might cancel."""
    layers: tuple[Units, ...] = ()
    start: Origin | None = None
    is_whole: bool = True
    """Whether the inputs are all whole numbers."""
    padding: Padding | None = None
    """What it is made of, if it comes straight from a Pad. A convolution then stays one."""

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def dtype(self) -> str:
        return self.bound.dtype

    @property
    def origin(self) -> Origin:
        bound = self.loose or self.bound
        loose_error = float(bound.errors.max()) if self.loose else 0
        return self.start or Origin(loose_error, bound.reach, bound.is_double)

    def rows(self) -> Array:
        """The weights of each entry, dense."""
        check_cells(len(self), self.width)
        if self.matrix is not None:
            return np.asarray(self.matrix.rows(self.index[0]) * self.factors.T)
        rows = np.zeros((len(self), self.width))
        np.add.at(rows, (np.arange(len(self)), self.index), self.factors)
        return rows

    def pattern(self) -> Array:
        return self.rows() != 0 if self.reads is None else self.reads

    def span(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The least and greatest entries for inputs from `low` to `high`, by cases."""
        if self.matrix is not None:
            low, high = self.matrix.bound(low, high)
        ends = [end[self.index] * self.factors[..., None] for end in (low, high)]
        least, most = np.minimum(*ends).sum(axis=0), np.maximum(*ends).sum(axis=0)
        return least + self.offsets[:, None], most + self.offsets[:, None]

    def bounded(self, change: Callable[[Bound], Bound], **changes: Any) -> "Tensor":
        """This tensor with the same change made to each of its bounds."""
        loose = self.loose and change(self.loose)
        narrower = {subset: change(bound) for subset, bound in self.narrower.items()}
        new = replace(self, bound=change(self.bound), loose=loose, narrower=narrower, **changes)
        new = replace(new, padding=None)
        if new.dtype not in FLOATS:  # integers are exact unless they wrap around
            low, high = new.span(np.zeros((new.width, 1)), np.ones((new.width, 1)))
            check_fits(low.min(), high.max(), new.dtype)
        return new

    def take(self, places: Array, batch: int | None) -> "Tensor":
        """Some entries, in the shape of `places`."""
        flat = places.ravel()
        return self.bounded(
            lambda bound: bound.take(flat),
            batch=batch,
            shape=places.shape,
            index=self.index[:, flat],
            factors=self.factors[:, flat],
            offsets=self.offsets[flat],
            reads=None if self.reads is None else self.reads[flat],
        )

    def plus(self, shifts: Array, scaled: bool = False) -> "Tensor":
        return self.bounded(lambda b: b.plus(shifts, scaled), offsets=self.offsets + shifts)

    def times(self, factors: Array, roundings: int = 1) -> "Tensor":
        scaled = {"factors": self.factors * factors, "offsets": self.offsets * factors}
        return self.bounded(lambda bound: bound.times(factors, roundings), **scaled)

    def over(self, divisors: Array) -> "Tensor":
        return self.times(1 / divisors, 1 if are_shifts(divisors).all() else 3)

    def taken_from(self, values: Array) -> "Tensor":
        return replace(self, factors=-self.factors, offsets=-self.offsets).plus(values)

    def normalised(self, scale: Array, shift: Array, mean: Array, variance: Array) -> "Tensor":
        roots = np.sqrt(variance)
        factors = scale / roots
        if are_shifts(roots).all() and are_shifts(variance).all():
            return self.plus(-mean).times(factors).plus(shift)
        return self.bounded(
            lambda bound: bound.normalised(scale, roots, shift, mean),
            factors=self.factors * factors,
            offsets=(self.offsets - mean) * factors + shift,
        )

    def cast(self, dtype: str) -> "Tensor":
        if dtype not in FLOATS and (self.loose or not self.bound.is_whole):
            raise InputError(f"a cast to {dtype} is supported only where the values stay whole")
        return self.bounded(lambda bound: bound.cast(dtype))

    def product(self, weights: Dense | Convolution, foldable: bool = True) -> "Tensor":
        """The sums that some weights make of the entries."""
        magnitudes = weights.mapped(np.abs)
        step = common_grain(weights.values) if self.narrower.get("whole", self.bound).step else 0
        matrix, reads = self.folded_into(weights), None
        source = self
        if self.padding and isinstance(weights, Convolution):
            source, matrix = self.padding.image, self.padding.folded_into(weights)
        if matrix is None:
            matrix = Dense(_composed(weights, self.rows()))
        if not self.layers and (self.matrix is not None or not source._is_plain):
            reads = _composed(magnitudes, self.pattern()) != 0
        return self._without_idle_bounds(weights).bounded(
            lambda bound: bound.product(magnitudes, step, foldable),
            shape=weights.image if isinstance(weights, Convolution) else (len(weights),),
            index=np.arange(len(weights))[None],
            factors=np.ones((1, len(weights))),
            offsets=weights.apply(self.offsets[:, None])[:, 0],
            matrix=matrix,
            reads=reads,
        )

    def _without_idle_bounds(self, weights: Dense | Convolution) -> "Tensor":
        """Drops each bound for sparse inputs under which the first sums are no shorter."""
        if self.matrix is not None:
            return self
        longest = weights.values.shape[-1]
        narrower = {
            subset: bound
            for subset, bound in self.narrower.items()
            if subset == "whole" or (bound.nonzero is not None and bound.nonzero < longest)
        }
        return replace(self, narrower=narrower)

    @property
    def _is_plain(self) -> bool:
        """Whether no two entries read the same input."""
        return all(np.bincount(step).max() == 1 for step in self.index)

    def folded_into(self, weights: Dense | Convolution) -> Matrix | None:
        """The weights over the inputs, if the order and factors of the entries fit their form."""
        if self.matrix is not None or not self._is_plain:
            return None
        if isinstance(weights, Dense):
            check_cells(len(weights), self.width)
            columns = np.zeros((self.width, len(weights)))
            for places, factors in zip(self.index, self.factors, strict=True):
                columns[places] += weights.values.T * factors[:, None]
            return Dense(columns.T)
        channels, *sides = weights.options["shape"]
        factors = by_channel(self.factors, channels)
        if factors is None or not is_permutation(self.index, self.width):
            return None
        # Each step of each channel becomes a channel of its own.
        kernel, groups = weights.kernel, weights.options["groups"]
        factors = np.repeat(factors.T.reshape(groups, -1, len(factors)), len(kernel) // groups, 0)
        kernel = kernel[:, :, None] * factors[..., None, None]
        options = weights.options | image_of(self.index, (channels, *sides))
        return Convolution(kernel.reshape(len(kernel), -1, *kernel.shape[3:]), **options)


def _composed(weights: Matrix, rows: Array) -> Array:
    """The product of two matrices, in parts, since a convolution copies each of its windows."""
    check_cells(len(weights), rows.shape[1])
    parts = min(weights.cells * rows.shape[1] // MOST_WEIGHTS + 1, rows.shape[1])
    return np.hstack([weights.apply(part) for part in np.array_split(rows, parts, axis=1)])


def by_channel(values: Array, channels: int) -> Array | None:
    """One value for each channel along the last axis, if each channel has only one."""
    values = values.reshape(*values.shape[:-1], channels, -1)
    return values[..., 0] if (values == values[..., :1]).all() else None


def is_permutation(index: Array, size: int) -> bool:
    return index.size == size and bool(np.bincount(index.ravel(), minlength=size).all())


def image_of(index: Array, shape: Sequence[int]) -> dict[str, Any]:
    """A convolution's options for inputs that are at `index`, by step and entry of an image."""
    order = index.reshape(len(index), shape[0], -1).swapaxes(0, 1)
    return {"shape": (shape[0] * len(index), *shape[1:]), "order": order.ravel()}


def check_cells(height: int, width: int) -> None:
    if height * width > MOST_WEIGHTS:
        raise InputError(f"it would take a dense matrix of more than {MOST_WEIGHTS:,} weights")


def concatenated(parts: Sequence[Tensor]) -> Tensor:
    """Tensors over the same inputs, one after another."""
    first = parts[0]
    # Units that are computed twice may round differently, so equal layers must be exact.
    rounds = any(units.rounding.any() for units in first.layers)
    is_exact = not first.origin.loose_error and not rounds
    for x in (x for x in parts if x.layers != first.layers):
        if not is_exact or [u.layer for u in x.layers] != [u.layer for u in first.layers]:
            raise InputError("its inputs must come from the same activation")
    if any(x.matrix is not first.matrix or len(x.index) != len(first.index) for x in parts):
        matrix, count = Dense(np.concatenate([x.rows() for x in parts])), sum(map(len, parts))
        terms: Any = {"index": np.arange(count)[None], "factors": np.ones((1, count))}
        terms["matrix"] = matrix
    else:
        terms = {key: np.hstack([getattr(x, key) for x in parts]) for key in ("index", "factors")}
    is_read = any(x.reads is not None for x in parts)
    return replace(
        first,
        **terms,
        shape=(sum(map(len, parts)),),
        padding=None,
        offsets=np.concatenate([x.offsets for x in parts]),
        bound=joined([x.bound for x in parts]),
        loose=first.loose and joined([x.loose for x in parts if x.loose]),
        narrower={
            subset: joined([x.narrower[subset] for x in parts])
            for subset in first.narrower
            if all(subset in x.narrower for x in parts)
        },
        start=first.start and first.start._replace(growth=min(x.origin.growth for x in parts)),
        reads=np.concatenate([x.pattern() for x in parts]) if is_read else None,
    )
