"""Many weighted sums at once, on machine arithmetic, under a proven slack.

This is the one place where wide weights are cut down. Each sum is divided by a unit of its own and
held in floats. If it is then a small whole number, floats add it exactly in any order, and its
slack is 0. Otherwise its slack bounds all that cutting and adding can lose, and a sum that comes
within the slack of its threshold is worked out again in Python integers. An `exact` block is the
same arrays in Python numbers, so the code that uses a block is written once for both.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.gates import Gate
from threshproof.core.axes import BIT, Axis
from threshproof.core.budget import paced, tick
from threshproof.core.numbers import Number
from threshproof.model.matrices import HUGE, Array, Dense, Matrix, Sparse, floats

_ROUNDOFF = 2.0**-49
"""16 roundings for each term, which covers a sum that is built from differences of terms."""
_UNDERFLOW = 2.0**-600
_FEW_CELLS = 2**14


class Block:
    """The sums `slopes @ codes + scores @ cells + links @ outputs`, each over its own of `units`.

    The cells are one-hot: one for each entry of each feature's table. `reach` bounds each sum's
    magnitude, and `slack` how far a computed one can be from the truth. Where `whole`, the sum is
    a whole number and is computed exactly.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        units: Sequence[int],
        *,
        slopes: Matrix | None = None,
        scores: Matrix | None = None,
        cuts: Mapping[int, Sequence[Number]] | None = None,
        links: Matrix | None = None,
        integral: Array | bool,
        exact: bool = False,
    ) -> None:
        """`integral` marks the rows whose weights are whole numbers, and were not cut."""
        self.units, self.cuts, self.exact = units, cuts or {}, exact
        self._cells = [(f, cut) for f, each in self.cuts.items() for cut in (-(HUGE**30), *each)]
        self.whole = np.broadcast_to(integral, len(units)).copy()
        self.reach, self.slack = np.zeros((2, len(units)), object if exact else float)
        if slopes is not None and (real := [axis.dtype != "int" for axis in axes]).count(True):
            reads = slopes.mapped(lambda values: (values != 0).astype(np.float32))
            self.whole &= reads.apply(np.array(real, np.float32)[:, None])[:, 0] == 0
        self.dtype: Any = object if exact else self._measure(axes, slopes, scores, links)
        self.slopes, self.scores, self.links = (
            None if part is None else part.mapped(self._cast) for part in (slopes, scores, links)
        )

    def _cast(self, values: Array) -> Array:
        if values.dtype == np.float64:
            values = values.clip(-float(HUGE), float(HUGE))
        if not self.exact:
            return values.astype(self.dtype, copy=False)
        return values.astype(object)

    def _measure(self, axes: Sequence[Axis], *parts: Matrix | None) -> Any:
        """Sets the reach and the slack, and returns the shortest float type that they allow."""
        slopes, terms, is_held, is_short = parts[0], 16, True, True
        for part in parts:
            if part is None:
                continue
            sizes = np.ones(part.shape[1])
            if part is slopes:
                sizes = floats(1 if axis is BIT else _size(axis) for axis in paced(axes))
            largest = float(np.abs(part.values).max(initial=0))
            is_held &= max(largest, sizes.max(initial=0)) < HUGE
            is_short &= sizes.max(initial=0) < 2**100
            clipped = part.mapped(lambda v: np.minimum(np.abs(v, dtype=float), float(HUGE)))
            self.reach += clipped.apply(sizes[:, None])[:, 0]
            terms += part.shape[1]
        # A float cannot tell which cell a longer whole number is in.
        is_held &= all(
            _size(axes[f]) < (2**53 if axes[f].dtype == "int" else HUGE) for f in self.cuts
        )
        self.whole &= (self.reach < 2**48) & is_held
        slack = terms * (_ROUNDOFF * self.reach + _UNDERFLOW) if is_held else math.inf
        self.slack = np.where(self.whole, 0, slack)
        return np.float32 if is_short and self.whole.all() and self.reach.max() < 2**21 else float

    @staticmethod
    def of_matrix(matrix: Matrix, axes: Sequence[Axis] | None, *, exact: bool = False) -> "Block":
        """A layer's array, over features with these `axes` or else over another layer's outputs."""
        integral, common = matrix.values.dtype.kind != "f", 1
        if integral:
            common = int(np.gcd.reduce(matrix.values, axis=None)) or 1
            matrix = matrix.mapped(lambda values: values // common) if common > 1 else matrix
        elif exact:
            ratios = np.frompyfunc(float.as_integer_ratio, 1, 2)(matrix.values.astype(object))
            matrix = matrix.mapped(lambda _, f=matrix.factor: ratios[0] * f // ratios[1], 1)  # type: ignore[misc]
        part: Any = {"links" if axes is None else "slopes": matrix}
        units = [matrix.factor * common] * len(matrix)
        return Block(axes or (), units, **part, integral=integral or exact, exact=exact)

    @staticmethod
    def of_gates(
        gates: Sequence[Gate],
        axes: Sequence[Axis],
        links: Sequence[Mapping[int, int]] = (),
        width: int = 0,
        *,
        shared_unit: bool = False,
        exact: bool = False,
    ) -> "Block":
        """Some gates' sums, less their constants. `links` has their weights on `width` outputs."""
        cuts: dict[int, Any] = {}
        for gate in gates:
            for feature, table in gate.tables.items():
                cuts.setdefault(feature, set()).update(table.cuts)
        cuts, first, cells = {f: sorted(cuts[f]) for f in sorted(cuts)}, {}, 0
        for feature, each in cuts.items():
            first[feature], cells = cells, cells + len(each) + 1
        scores = [
            {
                first[feature] + cell: score
                for feature, table in gate.tables.items()
                for cell, score in enumerate((table.scores[0], *map(table.at, cuts[feature])))
            }
            for gate in gates
        ]
        slopes, links = [gate.slopes for gate in gates], links or [{}] * len(gates)
        rows = [
            [w for part in row for w in part.values()]
            for row in zip(slopes, scores, links, strict=True)
        ]
        tick(sum(map(len, rows)))
        pools = [[w for row in rows for w in row]] if shared_unit else rows
        commons = [math.gcd(*pool) or 1 for pool in pools]
        shifts = [
            0 if exact else max(0, (max(map(abs, pool), default=0) // common).bit_length() - 52)
            for pool, common in zip(pools, commons, strict=True)
        ]
        units = [c << shift for c, shift in zip(commons, shifts, strict=True)]
        units *= len(gates) // len(units)
        parts: dict[str, tuple[Sequence[Mapping[int, int]], int]] = {
            "slopes": (slopes, len(axes)),
            "scores": (scores, cells + 1),
            "links": (links, width),
        }
        built: Any = {
            name: _stacked(entries, size, units, exact)
            for name, (entries, size) in parts.items()
            if any(entries)
        }
        return Block(axes, units, **built, cuts=cuts, integral=np.equal(shifts, 0), exact=exact)

    def offsets(self, constants: Iterable[int], strict: Iterable[bool]) -> Array:
        """Constants in the rows' units. A whole sum's takes in the strictness of its test.

        One that the sum could never make up for is clipped, which decides the same.
        """

        @cache  # a convolution's units share their channel's
        def offset(unit: int, is_whole: bool, constant: int, is_strict: bool) -> Any:
            if not is_whole and self.exact:
                return Fraction(constant, unit)
            if not is_whole:
                return min(max(constant, -unit << 900), unit << 900) / unit
            whole = (constant - is_strict) // unit
            return whole if self.exact else float(min(max(whole, -(2**900)), 2**900))

        offsets = list(map(offset, self.units, self.whole.tolist(), constants, strict))
        if self.exact:
            return np.array(offsets, object)
        most = 2 * self.reach + np.minimum(4 * self.slack, 1e300) + self.whole
        return np.array(offsets).clip(-most, most)

    @cached_property
    def _keys(self) -> Array:
        """The cells as complex numbers, which numpy sorts by feature and then by first code."""
        features, starts = zip(*self._cells, strict=True)
        return np.asarray(np.array(features) + 1j * floats(starts))

    def cells(self, features: Array, codes: Array) -> Array:
        """The column of `scores` for each feature's code. The last is for those with no table."""
        if self.exact:
            pairs = zip(
                *(x.ravel().tolist() for x in np.broadcast_arrays(features, codes)), strict=True
            )
            after = np.array([bisect_right(self._cells, pair) for pair in pairs], int).reshape(
                codes.shape
            )
        else:
            after = np.searchsorted(self._keys, features + 1j * codes, "right")
        return np.where(self._keys.real[after - 1] == features, after - 1, len(self._cells))

    def changes(self, rows: Array, features: Array, old: Array, new: Array) -> Array:
        """What some rows gain as each of some features goes from an old code to a new one."""
        if self.slopes is None:
            changes = np.zeros((len(rows), len(features)), self.dtype)
        else:
            changes = self.slopes.rows(rows).take(features, axis=1)
            changes *= (new - old).astype(self.dtype)
        if self.scores is not None:
            scores = self.scores.rows(rows)
            changes += scores.take(self.cells(features, new), axis=1)
            changes -= scores.take(self.cells(features, old), axis=1)
        return changes

    def sums(self, codes: Array) -> Array:
        """The sums, less their links, for codes of features by cases."""
        sums = np.zeros((len(self.units), codes.shape[1]), self.dtype)
        if self.slopes is not None:
            sums += self.slopes.apply(codes)
        if self.scores is not None:
            tabled = np.array(list(self.cuts))
            marks = np.zeros((self.scores.shape[1], codes.shape[1]), self.dtype)
            marks[self.cells(tabled[:, None], codes[tabled]), np.arange(codes.shape[1])] = 1
            sums += self.scores.apply(marks)
        return sums


def _size(axis: Axis) -> Number:
    return max(-axis.domain[0][0], axis.domain[-1][1])


def _stacked(
    rows: Sequence[Mapping[int, int]], width: int, units: Sequence[int], exact: bool
) -> Matrix:
    pairs = zip(rows, units, strict=True)
    weights = [w // unit if exact else w / unit for row, unit in pairs for w in row.values()]
    matrix = Sparse(
        np.array(weights, object if exact else float),
        np.array([place for row in rows for place in row], np.intp),
        np.cumsum([0, *map(len, rows)]),
        width,
    )
    is_dense = len(rows) * width <= max(_FEW_CELLS, 8 * len(weights))
    return Dense(matrix.rows(np.arange(len(rows)))) if is_dense else matrix


class Thresholds(NamedTuple):
    """A hidden unit is surely on when its computed sum reaches `sure`, and may be at `maybe`.

    For class scores these are biases instead, which make a lower and an upper bound on the score.
    """

    block: Block
    sure: Array
    maybe: Array
