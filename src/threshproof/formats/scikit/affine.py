"""A column between two steps, as an exact function of one feature, and the scalers' own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from threshproof.model.axes import Axis
from threshproof.model.numbers import Number, exact

Route = Callable[[Any], Any]
"""The real steps that take a table of inputs to some place in the estimator."""

SINGLE = Axis((), "float32")
_UNDERFLOW = 2.0**-126
"""A size of which one rounding covers what a product can lose by underflow."""


def then(route: Route, step: Any) -> Route:
    return lambda table: step.transform(route(table))


def pick(route: Route, places: list[int]) -> Route:
    return lambda table: _safe_indexing(route(table), places, axis=1)


def joined(routes: Sequence[Route]) -> Route:
    """The columns of several routes. Each gets a copy, since steps may work in place."""
    return lambda table: np.hstack([dense(route(table.copy())) for route in routes])


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


class Column(NamedTuple):
    """`slope * x + offset`, where x is the feature `source`, or its bin's output if `is_step`.

    A negative `source` is no feature, but one component of a `Mixture`.

    `reach` is the offset that would result if no signs cancelled, which bounds the rounding, and
    `gain` is the most that an earlier error has been multiplied by. `holes` are the values, None
    among them, that an imputer has replaced. `may_wrap` says that it may have an integer dtype,
    and `is_shared` that another branch of a ColumnTransformer may read the same memory.
    """

    source: int
    is_step: bool = False
    slope: Number = 1
    offset: Number = 0
    reach: Number = 0
    gain: Number = 1
    roundings: int = 0
    holes: frozenset[Any] = frozenset()
    may_wrap: bool = True
    is_shared: bool = False

    @property
    def is_raw(self) -> bool:
        return not self.is_step and not self.roundings

    @property
    def is_untouched(self) -> bool:
        return not (self.is_step or self.roundings or self.holes)

    def scaled(self, factor: Number, shift: Number) -> "Column":
        """The column times `factor`, plus `shift`."""
        size = max(factor, -factor)
        return self._replace(
            slope=self.slope * factor,
            offset=self.offset * factor + shift,
            reach=self.reach * size + max(shift, -shift),
            gain=max(1, self.gain * size, size),
            roundings=self.roundings + 4,
            may_wrap=False,
        )


class Mixture(NamedTuple):
    """Sums of the `inputs` that `route` leads to: a row of `components` for each of `sources`."""

    route: Route
    inputs: list[Column]
    components: Any
    sources: range


class Edge(NamedTuple):
    """A value at which a column jumps in exact arithmetic. In floats, it does within `doubt`.

    If it `is_sharp`, the value itself is on the same side of the jump in every dtype.
    """

    place: Number
    doubt: Number
    is_sharp: bool


def centring(step: Any, sources: range) -> list[tuple[Column, Number]]:
    """For each component of a PCA or TruncatedSVD, its column and the factor that whitens it.

    PCA subtracts the mean's components from the row's, so the two do not cancel before rounding.
    """
    rows = step.components_.astype(float)
    means, scales = getattr(step, "mean_", np.zeros(rows.shape[1])), np.ones(len(rows))
    if getattr(step, "whiten", False):
        scales = np.sqrt(step.explained_variance_)
        scales = np.maximum(scales, np.finfo(scales.dtype).eps)
    offsets, reaches = map(exact, -rows @ means), map(exact, abs(rows) @ abs(means) + _UNDERFLOW)
    return [
        (Column(source, offset=offset, reach=reach, roundings=len(means) + 2), exact(1 / scale))
        for source, offset, reach, scale in zip(
            sources, offsets, reaches, scales.tolist(), strict=True
        )
    ]


def scaling(step: Any) -> Sequence[tuple[Number, Number]]:
    """For each column of an affine scaler, its factor and shift."""
    centres, divisors = None, step.scale_
    match type(step).__name__:
        case "MinMaxScaler":
            return [(exact(a), exact(b)) for a, b in zip(step.scale_, step.min_, strict=True)]
        case "StandardScaler":
            centres = step.mean_ if step.with_mean else None
            divisors = step.scale_ if step.with_std else None
        case "RobustScaler":
            centres = step.center_ if step.with_centering else None
            divisors = step.scale_ if step.with_scaling else None
    count = step.n_features_in_
    # Exact reciprocals would give a few hundred columns a common denominator that is too long. The
    # estimator takes the same float for sparse rows, and `roundings` allows for it.
    factors = [exact(1 / float(d)) for d in ([1] * count if divisors is None else divisors)]
    shifts = [0] * count if centres is None else map(exact, centres)
    return [(factor, -shift * factor) for factor, shift in zip(factors, shifts, strict=True)]
