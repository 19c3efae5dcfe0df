"""What a source computes from each feature before it adds up its score.

Each column is affine in one feature, or constant on that feature's bins or categories.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from threshproof.core.axes import Axis
from threshproof.core.numbers import Number, exact

Route = Callable[[Any], Any]
"""The real steps that take a table of inputs to some place in the estimator."""

SINGLE, DOUBLE = Axis((), "float32"), Axis((), "float64")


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


def point_edge(value: Any) -> Edge:
    """A value that a column is tested for. In float32, its nearest float32 may be instead."""
    place = exact(value)
    error = SINGLE.nearest(place) - place
    return Edge(place, max(error, -error), not error)


class Trace:
    """What a source's steps reveal about the features, by their position."""

    def __init__(self) -> None:
        self.has_steps = False
        self.mixtures: list[Mixture] = []
        self.categories: dict[int, list[Any]] = {}
        """The values that a feature is looked up among."""
        self.measured: set[int] = set()
        """The features whose amounts matter, and not only which category they are."""
        self.closed: set[int] = set()
        """Those that are looked up in a way that the import follows only for listed values."""
        self.edges: dict[int, list[Edge]] = defaultdict(list)
        self.cutters: list[tuple[Route, list[Column]]] = []
        """The steps that cut numbers into bins, each with the columns that it gives."""
        self.markers: dict[int, list[Any]] = defaultdict(list)
        """The values that an imputer replaces, but for the missing one, and special codes."""
        self.fills: dict[int, list[Any]] = defaultdict(list)
        self.invented: dict[int, list[Any]] = defaultdict(list)
        """The values that an imputer puts in, and those that it did not find in the data."""
        self.paths: dict[int, list[Hashable]] = defaultdict(list)
        """All that decides whether a feature's missing or unseen value is rejected."""
        self.factors: dict[int, list[Number]] = defaultdict(list)
        """What a feature is multiplied by in its own dtype."""
        self.peaks: dict[int, tuple[Number, Number]] = {}
        """A slope and an offset that bound all that the steps compute from a feature."""
        self.unsure: set[int] = set()
        """The features whose bins or categories may be scored differently in another dtype."""
        self.unsure_holes: set[int] = set()
        """Those whose imputed values may be."""
        self.dense_only = False
        """Whether a RobustScaler centres, which it silently skips on sparse rows."""
        self.dtypes: set[Any] = set()
        """The types that steps convert to, or keep their own numbers in."""
        self.groups: list[tuple[set[int], bool]] = []
        """Features that get one dtype before a test, and whether that is as steps' outputs."""
