"""A chain of element-wise monotone operators after a sum, and the search for its steps.

A chain is run on intervals that hold whatever a runtime computes. Since that is monotone in the
sum, a bound at one float holds for all the floats beyond it, and bisection finds each step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.bounds import adds_exactly
from threshproof.importers.onnx_graph.elementwise import Result, add, compare
from threshproof.importers.onnx_graph.support import check_fits
from threshproof.importers.onnx_graph.tensors import Tensor, by_channel
from threshproof.importers.rounding import FLOAT_TYPES, grains
from threshproof.model.matrices import MOST_UNITS, Array, Convolution

MOST_LEVELS = 256
NO_STAIRCASE = (
    f"it gives more than {MOST_LEVELS} different values, so it is no staircase. ReLU networks are "
    "not supported, only binarized and quantized ones, in which each activation ends in Sign, a "
    "comparison, QuantizeLinear, or one of QONNX's quantisers"
)
_MOST_LINKS = 64
_LARGEST = float(np.finfo(float).max)


class Link(NamedTuple):
    """A function of `elementwise`, the type that it gives, and its constants for each kind."""

    function: Callable[..., Result]
    dtype: str
    constants: tuple[Array, ...]
    is_test: bool = False
    """Whether it has no values but those at 0 and at the two ends."""


class ChainPool(NamedTuple):
    """A max-pool within a chain. It takes the base's largest `way * entry` in each window."""

    windows: Convolution
    ways: Array
    places: Array
    """The window behind each entry of the chain."""

    @property
    def kinds(self) -> Array:
        """Each entry's channel. In a chain with a pool, those are the kinds."""
        return self.places // (len(self.windows) // len(self.ways))

    def by_channel(self, constant: Array) -> Array:
        values = np.full(len(self.ways), constant[0])
        values[self.kinds] = constant
        if (values[self.kinds] != constant).any():
            raise InputError("after a max-pool, a constant must have one value for each channel")
        return values


class Staircase(NamedTuple):
    """A staircase of `way * sum`, by step and kind. It starts at `floor`, and is within `errors`.

    A step is surely taken from `sure` on, and surely not below `maybe`.
    """

    sure: Array
    maybe: Array
    before: Array
    """The float below `sure`, if "above that" is the shorter way to put an exact step; else NaN."""
    jumps: Array
    floor: Array
    errors: Array


@dataclass(frozen=True, eq=False)
class Chain:
    """The entries of `base`, after some `links`. Entries of one kind meet the same constants.

    `settle` makes it a Tensor when a sum or the decision reads it. A chain that `is_affine` has
    been just that all along.
    """

    base: Tensor
    settle: Callable[[], Tensor]
    batch: int | None
    shape: tuple[int, ...]
    kinds: Array
    links: tuple[Link, ...] = ()
    pool: ChainPool | None = None
    is_affine: bool = True
    reach: float = 0
    """The largest magnitude that a link gives."""
    squashed: "Chain | None" = None
    """The affine chain of which this one is the Sigmoid, if it is that."""
    inner: int = 0
    """How many links are within its first, which then adds up two other chains."""

    @staticmethod
    def of(x: Tensor) -> "Chain":
        return Chain(x, lambda: x, x.batch, x.shape, np.zeros(len(x), np.intp))

    @cached_property
    def tensor(self) -> Tensor:
        return self.settle()

    @property
    def dtype(self) -> str:
        return self.links[-1].dtype if self.links else self.base.dtype

    @property
    def _floats(self) -> str:
        """A type that holds every value of the base."""
        return "float32" if self.base.dtype in ("float16", "float32") else "float64"

    def run(self, sums: Array, kinds: Any) -> Array:
        """A lower bound, the plainly computed value and an upper bound, for sums of some kinds."""
        values = np.stack([sums] * 3)
        for function, dtype, constants, _ in self.links:
            exact, slop = function(values, dtype, *(each[kinds] for each in constants))
            exact, slop = exact.clip(-_LARGEST, _LARGEST), np.fmin(slop, _LARGEST)
            low, high = exact - slop, exact + slop
            plain = exact[1].astype(dtype if dtype.startswith("float") else float)
            plain = np.where(np.isinf(plain), exact[1], plain)  # `reach` rules out an overflow
            values = np.stack((np.minimum(low[0], low[2]), plain, np.maximum(high[0], high[2])))
            values = values.clip(-_LARGEST, _LARGEST)
        return values

    def ends(self, growth: float = np.inf) -> Array:
        """As `run` for each kind, at both ends of the base's range times `growth`."""
        size = float((self.base.loose or self.base.bound).sizes.max()) or 1
        size, kinds = min(size * growth, float(np.finfo(self._floats).max)), self.kinds.max() + 1
        return self.run(np.repeat([[-size], [size]], kinds, axis=1), np.arange(kinds))

    @cached_property
    def ways(self) -> Array:
        """For each kind, 1 if it rises with the sum, -1 if it falls, and 0 if it does neither."""
        low, high = self.ends()[1]
        return np.asarray(np.sign(high - low))

    def then(
        self, function: Callable[..., Result], dtype: str, *constants: Array, is_test: bool = False
    ) -> "Chain":
        """The chain with one more link. A constant has one value, or one for each entry."""
        if len(self.links) + self.inner >= _MOST_LINKS:
            raise InputError(f"more than {_MOST_LINKS} element-wise operators follow each other")
        new = self
        if self.pool:
            constants = tuple(map(self.pool.by_channel, constants))
        else:
            for constant in (each for each in constants if (each != each[0]).any()):
                values = np.unique(constant, return_inverse=True)[1]
                new = new._with_kinds(new.kinds * len(values) + values)
            examples = new._examples()
            constants = tuple(each[examples % len(each)] for each in constants)
        new = replace(new, links=(*new.links, Link(function, dtype, constants, is_test)))
        if np.isnan(ends := new.ends()).any():
            raise InputError("it can give a value that is not a number")
        if dtype not in ("float32", "float64"):
            check_fits(ends.min(), ends.max(), dtype)
            return new
        if (reach := float(abs(new.ends(1)).max())) >= FLOAT_TYPES[dtype].huge:
            raise InputError(f"its values could overflow {dtype}")
        return replace(new, reach=max(self.reach, reach))

    @property
    def _ends_in_comparisons(self) -> bool:
        tests = [link.function for link in self.links if link.is_test]
        return tests[-1] is compare if tests else self.inner > 0

    def can_add(self, other: "Chain", sign: int) -> bool:
        """Whether both compare one value, so that `self + sign * other` is monotone in it."""
        if self is other or self.base is not other.base or self.pool is not other.pool:
            return False
        types = {link.dtype for link in (*self.links, *other.links)}
        if "float32" in types and "float32" not in (self.base.dtype, self.dtype):
            return False  # the sum would hide that some values must fit float32
        ways = self.ways[self._entry_kinds] * other.ways[other._entry_kinds] * sign
        return self._ends_in_comparisons and other._ends_in_comparisons and bool(ways.min() >= 0)

    def added(self, other: "Chain", sign: int) -> "Chain":
        """`self + sign * other`, as one link. It must be allowed by `can_add`."""

        def total(sums: Array, dtype: str, own: Array, others: Array) -> Result:
            second = other.run(sums, others)[::sign] * sign
            (low, value, high), slop = add(self.run(sums, own), dtype, second)
            return value, np.maximum(value - low, high - value) + np.max(slop)

        inner = sum(len(chain.links) + chain.inner for chain in (self, other))
        start = replace(self, links=(), inner=inner, reach=max(self.reach, other.reach))
        return start.then(total, self.dtype, self._entry_kinds, other._entry_kinds)

    @property
    def _entry_kinds(self) -> Array:
        return self.pool.kinds if self.pool else self.kinds

    def _examples(self) -> Array:
        """An entry of each kind."""
        examples = np.zeros(self.kinds.max() + 1, np.intp)
        examples[self.kinds] = np.arange(len(self.kinds))
        return examples

    def _with_kinds(self, keys: Array, old: Array | None = None) -> "Chain":
        """The chain with a kind for each key. Equal keys must have had the same `old` kind."""
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
        before = (self.kinds if old is None else old)[examples]
        links = [x._replace(constants=tuple(c[before] for c in x.constants)) for x in self.links]
        return replace(self, kinds=kinds, links=tuple(links))

    def take(self, places: Array, batch: int | None) -> "Chain":
        """Some entries, in the shape of `places`."""
        new = replace(self, settle=lambda: self.tensor.take(places, batch))
        new, flat = replace(new, batch=batch, shape=places.shape), places.ravel()
        if self.pool:
            return replace(new, pool=self.pool._replace(places=self.pool.places[flat]))
        base = self.base.take(places, batch)
        if not self.links:
            return Chain.of(base)
        return replace(new._with_kinds(self.kinds[flat], self.kinds[flat]), base=base)

    def pooled(self, windows: Convolution, shape: tuple[int, ...]) -> "Chain":
        """The chain after a max-pool, which commutes with links that treat a whole window alike."""
        channels = windows.image[0]
        if self.pool:
            raise InputError("two max-pools with no sum between them are not supported")
        if by_channel(self.kinds, channels) is None:
            raise InputError("before a max-pool, a constant must have one value for each channel")
        new = self._with_kinds(np.repeat(np.arange(channels), len(self.kinds) // channels))
        return replace(new, pool=ChainPool(windows, new.ways, np.arange(len(windows))), shape=shape)

    def steps(self) -> Staircase:
        top = int(np.finfo(self._floats).max.view(self._floats.replace("float", "int")))
        levels = self._levels(top)
        if (len(levels) - 1) * len(self.base) > MOST_UNITS:
            raise InputError(f"its steps would be more than the limit of {MOST_UNITS:,} units")
        jumps, kinds = np.diff(levels, axis=0), np.arange(levels.shape[1])
        # A kind with fewer steps than others repeats its last one, with no jump.
        last = np.maximum(np.count_nonzero(jumps, axis=0) - 1, 0)
        own = np.minimum(np.arange(len(jumps))[:, None], last)
        start, jump = levels[own, kinds], jumps[own, kinds]
        low, high = (np.full((2, *own.shape), key) for key in (-top - 1, top + 1))

        def sides(keys: Array) -> Array:
            """Whether each step is surely taken at the first keys, and may be at the second."""
            values = self._at(keys, kinds)
            return np.stack((values[0, 0] > start + jump * 0.75, values[2, 1] > start + jump / 4))

        while (high - 1 > low).any():
            middle = np.where(high - 1 > low, _between(low, high), high).clip(-top, top)
            is_past = sides(middle)
            is_open = high - 1 > low
            low = np.where(is_open & ~is_past, middle, low)
            high = np.where(is_open & is_past, middle, high)
        if (np.abs(high) >= top)[:, jump > 0].any():
            raise InputError("rounding can decide one of its steps, however far the sum is from it")
        sure, maybe = np.where(jump > 0, (high[0], high.min(axis=0)), 0)
        if step := self.base.bound.step:
            # The links may be exact at a sum that occurs, though they round on both sides of it.
            keys = self._key(np.ceil(self._float(maybe) / step) * step).clip(maybe, sure)
            is_sure, is_possible = sides(np.stack((keys, keys)))
            maybe = np.where((keys < sure) & ~is_possible, keys + 1, maybe)
            sure = np.where(is_sure, keys, sure)
        # From a step's sure side to the doubt before the next, the value stays near its level.
        # A kind with no step has no known direction, so both of its ends bound it both ways.
        edge, is_step = np.full((1, len(kinds)), top), jumps > 0
        least = self._at(np.vstack((-edge, np.where(jump > 0, sure, top))), kinds)[0]
        most = self._at(
            np.vstack((np.where(is_step, maybe - 1, np.where(jump > 0, top, -top)), edge)), kinds
        )[2]
        errors = np.maximum(levels - least, most - levels).max(axis=0)
        is_exact = adds_exactly(levels[1:], -levels[:-1]).all(axis=0) & (errors == 0)
        # Steps may come to share a unit, so any run of jumps must add up exactly too.
        is_short = abs(levels).max(axis=0) * 2.0**-51 <= grains(levels).min(axis=0)
        is_exact &= is_short | (is_step.sum(axis=0) < 2)
        errors = np.where(is_exact, 0, errors * (1 + 2.0**-24) + abs(levels).max(axis=0) * 2.0**-50)
        sure, maybe, before = map(self._float, (sure, maybe, sure - 1))
        before = np.where((sure == maybe) & (grains(before) > grains(sure)), before, np.nan)
        return Staircase(sure, maybe, before, jumps, levels[0], errors)

    def keeps_to(self, levels: Array, errors: Array) -> bool:
        """Whether it surely has no value between its levels, even where rounding picks the step."""
        for place in (place for place, link in enumerate(self.links) if link.is_test):
            kinds, rest = np.arange(len(errors)), replace(self, links=self.links[place:])
            values = rest.run(np.repeat([[-_LARGEST], [0], [_LARGEST]], len(kinds), axis=1), kinds)
            return bool((abs(values[:, :, None] - levels) <= errors).any(axis=2).all())
        return False

    def _levels(self, top: int) -> Array:
        """The values that each kind takes, in rising order, with the last repeated to fill up."""
        count = len(self.ways)
        kinds, keys = np.arange(count), np.repeat([[-top], [top]], count, axis=1)
        values = self._at(keys, kinds)[1]
        floor = values[0]
        while True:  # halve each interval whose ends differ, until they are neighbours
            differ = values[0] < values[1]
            kinds, keys, values = kinds[differ], keys[:, differ], values[:, differ]
            counts = np.bincount(kinds, minlength=count)
            if counts.max() >= MOST_LEVELS or counts.max() * count > MOST_UNITS:
                raise InputError(NO_STAIRCASE)
            if not (keys[1] - 1 > keys[0]).any():
                break
            middle = _between(*keys)
            value = self._at(middle, kinds)[1].clip(*values)
            keys, values = (
                np.stack((ends[0], half, half, ends[1]), axis=1).reshape(-1, 2).T
                for ends, half in ((keys, middle), (values, value))
            )
            kinds = np.repeat(kinds, 2)
        levels = np.repeat(floor[None], max(counts.max(), 1) + 1, axis=0)
        levels[np.arange(len(kinds)) - np.searchsorted(kinds, kinds) + 1, kinds] = values[1]
        return np.maximum.accumulate(levels)

    def _float(self, keys: Array) -> Array:
        """The float at each of `keys`, which number the floats in order, with 0 for zero."""
        sizes = np.abs(keys).astype(self._floats.replace("float", "int")).view(self._floats)
        return np.asarray(np.sign(keys) * sizes.astype(float))

    def _key(self, values: Array) -> Array:
        sizes = np.abs(values).astype(self._floats).view(self._floats.replace("float", "int"))
        return np.where(values < 0, -sizes, sizes).astype(np.int64)

    def _at(self, keys: Array, kinds: Array) -> Array:
        return self.run(self._float(keys) * np.where(self.ways, self.ways, 1)[kinds], kinds)


def _between(low: Array, high: Array) -> Array:
    return np.asarray((low >> 1) + (high >> 1) + (low & high & 1))
