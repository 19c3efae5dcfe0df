"""Follows each input column through the preprocessing steps.

Most steps make each output column from one input column. So a column is either affine in one
feature, and is tracked exactly, or constant on that feature's categories or bins. Only the places
where it may jump are tracked then: its values are read off the real steps by `probing`. A sum of
columns, as from PCA, is followed like a new feature that must not be cut.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import plain
from threshproof.core.numbers import Number, exact
from threshproof.importers.additive.columns import (
    SINGLE,
    Column,
    Edge,
    Mixture,
    Route,
    Trace,
    dense,
)
from threshproof.importers.features import binning_codes
from threshproof.importers.rounding import unit_roundoff
from threshproof.importers.scikit.options import checked_role, steps_of

_UNIT = unit_roundoff("float32")
_UNDERFLOW = Fraction(1, 2**146)
_LEAST_NORMAL = 2.0**-126
"""A size of which one rounding covers what a product can lose by underflow."""
_SIDE_BY_SIDE = ("ColumnTransformer", "FeatureUnion")


class Tracer(Trace):
    """Fills in a trace by following fitted steps.

    `example` gives what a route makes of the data, for a step that finds its columns by name.
    """

    def __init__(self, example: Route) -> None:
        super().__init__()
        self._example = example
        self._origins: dict[int, set[int]] = {}
        self._pending: list[tuple[set[int], bool]] = []

    def through(self, step: Any, columns: list[Column], route: Route) -> list[Column]:
        """The columns that come out of a fitted step, which `route` leads to."""
        if step is None or (isinstance(step, str) and step == "passthrough"):
            return columns
        if not columns:
            return []
        role = checked_role(step, "preprocessing step", "step", "selector", "container")
        for column in columns:
            self.paths[column.source].append((id(step), column.is_step, column.holes))
        if role != "container" and type(step).__name__ not in _SIDE_BY_SIDE:
            self._convert(columns)
        if type(step).__name__ in ("PCA", "TruncatedSVD"):
            return self._mixed(step, columns, route)
        if "copy" in vars(step):
            if not step.copy and any(column.is_shared for column in columns):
                raise InputError(
                    f"{type(step).__name__} with copy=False may overwrite a column that another "
                    "step reads, so it is not supported; use copy=True"
                )
            columns = [column._replace(is_shared=False) for column in columns]
        if role == "selector":
            return [columns[index] for index in step.get_support(indices=True)]
        match type(step).__name__:
            case "Pipeline":
                return self.chain(steps_of(step, step.steps), columns, route)[0]
            case "FrozenEstimator":
                return self.through(step.estimator, columns, route)
            case "ColumnTransformer" | "FeatureUnion":
                return self._side_by_side(step, columns, route)
            case "FunctionTransformer":
                return columns
            case "SimpleImputer":
                return self._imputed(step, columns)
            case "OneHotEncoder" | "OrdinalEncoder":
                return self._encoded(step, columns)
            case "TargetEncoder":
                width = len(step.classes_) if step.target_type_ == "multiclass" else 1
                made = [self.listed(*pair) for pair in zip(columns, step.categories_, strict=True)]
                return [column for column in made for _ in range(width)]
            case "BinningProcess":
                return self._optimally_binned(step, columns, route)
            case "KBinsDiscretizer":
                return self._binned(step, columns, route)
            case "TfidfTransformer":
                weights = getattr(step, "idf_", np.ones(len(columns)))
                self.dtypes.add(weights.dtype)
                pairs = zip(columns, weights.tolist(), strict=True)
                return [self._scaled(column, exact(weight), 0) for column, weight in pairs]
            case "Binarizer":
                return self.binarized(columns, step.threshold, then(route, step))
        return self._rescaled(step, columns)

    def chain(
        self, steps: Iterable[tuple[str, Any]], columns: list[Column], route: Route
    ) -> tuple[list[Column], Route]:
        """The columns that come out of some named steps in turn, and the route to them."""
        for name, step in steps:
            self.has_steps = True
            with located(f"step {name!r}"):
                columns = self.through(step, columns, route)
            route = route if step is None or isinstance(step, str) else then(route, step)
        return columns, route

    def _convert(self, columns: list[Column], *, is_join: bool = False) -> None:
        """Note that some columns become one array."""
        self._pending.append((self._features(columns), is_join))

    def _features(self, columns: list[Column]) -> set[int]:
        sources = {column.source for column in columns}
        return {index for source in sources for index in self._origins.get(source, [source])}

    def _decide(self, *columns: Column) -> None:
        """Note a test of some columns' values, which any conversion before it can sway."""
        if any(column.source < 0 for column in columns):
            raise InputError(
                "it bins, encodes or tests a component of PCA or TruncatedSVD, so the score is no "
                "sum of one term for each feature; do that before the components are taken, and "
                "follow them only with scalers, selectors and a linear classifier"
            )
        self.groups += self._pending
        self._pending = []

    def listed(self, column: Column, values: Any) -> Column:
        """A column that is looked up among `values`."""
        self._decide(column)
        source, known = column.source, list(map(plain, values))
        if not column.is_step:
            self.categories.setdefault(source, []).extend(known if column.is_raw else ())
        if column.is_raw:
            blanks = frozenset(map(type, values[pd.isna(values)]))
            is_filled = all(fill in known for fill in self.fills.get(source, ()))
            self.paths[source].append((values.dtype.kind, blanks, is_filled))
        else:
            self.paths[source].append(source)
        if column.roundings:
            self.unsure.add(source)
            self.close(column)
        if column.holes and not all(map(_is_single, self.fills.get(source, ()))):
            self.unsure_holes.add(source)
        return Column(source, True, may_wrap=False)

    def close(self, column: Column) -> None:
        """Note a lookup under which the values that are not listed are not all alike."""
        if not column.is_step:
            self.measured.add(column.source)
            self.closed.add(column.source)

    def binarized(self, columns: list[Column], threshold: Any, route: Route) -> list[Column]:
        """Columns that are compared with one threshold, at the end of `route`."""
        self._convert(columns)
        edge = exact(threshold)
        is_kept = SINGLE.floor(edge) == edge  # beside float32, the threshold becomes one
        made = [self._cut(column, [edge], is_kept) for column in columns]
        self.cutters.append((route, made))
        return made

    def _cut(self, column: Column, edges: Iterable[Number], is_kept: bool) -> Column:
        """A column that is compared with `edges`, which are never rounded if `is_kept`."""
        self._decide(column)
        source, slope = column.source, max(column.slope, -column.slope)
        if column.holes:
            (self.unsure if column.is_step else self.unsure_holes).add(source)
        for edge in edges if slope else ():
            # Larger integers are rounded on their way to a float.
            is_exact = is_kept and not column.roundings and -(2**53) < edge < 2**53
            size = 0 if is_exact else (max(edge, -edge) + column.reach) * (column.roundings + 1)
            doubt = 0 if is_exact else (2 * _UNIT * size + _UNDERFLOW * column.gain) / slope
            place = edge if not column.roundings else Fraction(edge - column.offset) / column.slope
            if not column.is_step:
                self.edges[source].append(Edge(place, doubt, not size and _is_single(place)))
            elif size and math.floor(place + doubt) >= place - doubt:
                self.unsure.add(source)
        self.measured.update(() if column.is_step else [source])
        return Column(source, True, may_wrap=column.may_wrap)

    def _binned(self, step: Any, columns: list[Column], route: Route) -> list[Column]:
        self.dtypes.add(np.dtype(step.dtype))
        rounds = int(np.dtype(step.dtype) == np.float32)
        made = []
        for column, edges, count in zip(columns, step.bin_edges_, step.n_bins_, strict=True):
            cast = column._replace(roundings=column.roundings + rounds, may_wrap=False)
            cut = self._cut(cast, map(exact, edges[1:-1]), is_kept=True)
            made += [cut] * (1 if step.encode == "ordinal" else count)
        self.cutters.append((then(route, step), made))
        return made

    def _optimally_binned(self, step: Any, columns: list[Column], route: Route) -> list[Column]:
        variables, made = variables_of(step, self._example(route)), []
        for place, splits, categories, codes in variables:
            column = columns[place]._replace(may_wrap=False)
            # One variable may give an unknown or missing value an output that is not finite.
            is_own = splits is None or step.binning_transform_params
            self.paths[column.source].append(column.source if is_own else None)
            if splits is None:
                made.append(self.listed(column, categories))
            else:
                made.append(self._cut(column, map(exact, splits), is_kept=True))
            if codes and column.roundings and not column.is_step:
                raise InputError(
                    "special codes must be binned before any scaler; remove the scaler"
                )
            if codes and column.is_step:
                self.unsure.add(column.source)
            elif codes:
                self.markers[column.source] += codes
        if cut := {i: v for i, v in enumerate(variables) if v.splits is not None}:
            own = list(cut.values())
            self.cutters.append(
                (lambda rows: bin_numbers(route(rows), own), [made[i] for i in cut])
            )
        return made

    def _mixed(self, step: Any, columns: list[Column], route: Route) -> list[Column]:
        self.dtypes.add(step.components_.dtype)
        sources = range(-len(self._origins) - len(step.components_), -len(self._origins))
        self._origins |= dict.fromkeys(sources, self._features(columns))
        self.mixtures.append(Mixture(route, columns, step.components_.astype(float), sources))
        return [self._scaled(column, factor, 0) for column, factor in centring(step, sources)]

    def _encoded(self, step: Any, columns: list[Column]) -> list[Column]:
        self.dtypes.add(dtype := np.dtype(step.dtype))
        rare = getattr(step, "infrequent_categories_", None) or [None] * len(columns)
        dropped = getattr(step, "drop_idx_", None)
        made = []
        for column, values, merged in zip(columns, step.categories_, rare, strict=True):
            made.append(self.listed(column, values)._replace(may_wrap=dtype.kind != "f"))
            self.paths[column.source].append(merged is None)
        if type(step).__name__ == "OrdinalEncoder":
            return made
        widths = [
            len(values)
            - (0 if merged is None else len(merged) - 1)
            - (dropped is not None and dropped[place] is not None)
            for place, (values, merged) in enumerate(zip(step.categories_, rare, strict=True))
        ]
        return [column for column, width in zip(made, widths, strict=True) for _ in range(width)]

    def _side_by_side(self, step: Any, columns: list[Column], route: Route) -> list[Column]:
        joined: list[Column] = []
        branches = _branches(step, len(columns))
        readers = Counter(place for _, _, picked in branches for place in picked)
        columns = [
            c._replace(is_shared=True) if readers[i] > 1 else c for i, c in enumerate(columns)
        ]
        for name, inner, picked in branches:
            with located(f"step {name!r}"):
                made = self.through(inner, [columns[i] for i in picked], pick(route, picked))
            weight = (step.transformer_weights or {}).get(name)
            joined += made if weight is None else [self._weighted(c, weight) for c in made]
        self._convert(joined, is_join=True)
        return [column._replace(is_shared=False) for column in joined]

    def _weighted(self, column: Column, weight: Any) -> Column:
        self.dtypes.add(np.asarray(weight).dtype)
        may_wrap = column.may_wrap and isinstance(plain(weight), int)
        if may_wrap and weight not in (0, 1):
            if column.is_step:
                self.unsure.add(column.source)
            else:
                self.factors[column.source].append(column.slope * exact(weight))
                self.unsure_holes.update([column.source] if column.holes else ())
        return self._scaled(column, exact(weight), 0)._replace(may_wrap=may_wrap)

    def _imputed(self, step: Any, columns: list[Column]) -> list[Column]:
        marker = plain(step.missing_values)
        marked = step.indicator_.features_ if step.add_indicator else []
        self._decide(*(columns[index] for index in marked))
        keeps_dtype = step.strategy in ("most_frequent", "constant")
        filled = []
        for column, fill in zip(columns, map(plain, step.statistics_), strict=True):
            source = column.source
            if marker is not None and (column.roundings or (column.holes and not column.is_step)):
                raise InputError(
                    "an imputer with a marker must come before any other, or a scaler; put it first"
                )
            if not column.is_step:
                self.markers[source] += [] if marker is None else [marker]
                self.fills[source] += [] if fill is None else [fill]
                self.invented[source] += [] if step.strategy == "most_frequent" else [fill]
            if marker is not None and keeps_dtype and fill not in range(128):
                (self.unsure if column.is_step else self.unsure_holes).add(source)
            if fill is not None or step.keep_empty_features:
                holes, may_wrap = column.holes | {marker}, column.may_wrap and keeps_dtype
                filled.append(column._replace(holes=holes, may_wrap=may_wrap))
        return filled + [Column(columns[i].source, True, may_wrap=keeps_dtype) for i in marked]

    def _rescaled(self, step: Any, columns: list[Column]) -> list[Column]:
        self.dense_only |= bool(getattr(step, "with_centering", False))
        self.dtypes.add(np.asarray(1.0 if step.scale_ is None else step.scale_).dtype)
        return [self._scaled(c, *affine) for c, affine in zip(columns, scaling(step), strict=True)]

    def _scaled(self, column: Column, factor: Number, shift: Number) -> Column:
        scaled = column.scaled(factor, shift)
        # A scaler that subtracts first holds the result over `factor` on the way.
        offset = max(scaled.reach, Fraction(scaled.reach) / (max(factor, -factor) or 1))
        most = self.peaks.get(column.source, (1, 0))
        self.peaks[column.source] = max(most[0], scaled.gain), max(most[1], offset)
        return scaled


def _branches(step: Any, width: int) -> list[tuple[str, Any, list[int]]]:
    """Each branch's name, its step, and the places of the columns that it reads."""
    if type(step).__name__ == "FeatureUnion":
        every = list(range(width))
        return [(name, inner, every) for name, inner in step.transformer_list if inner != "drop"]
    positions = pd.DataFrame([range(width)], columns=getattr(step, "feature_names_in_", None))
    return [
        (name, inner, np.ravel(_safe_indexing(positions, selection, axis=1)).tolist())
        for name, inner, selection in step.transformers_
        if inner != "drop"
    ]


@lru_cache(maxsize=64)
def _is_single(value: Any) -> bool:
    return isinstance(value, str) or SINGLE.floor(exact(value)) == exact(value)


def then(route: Route, step: Any) -> Route:
    return lambda table: step.transform(route(table))


def pick(route: Route, places: list[int]) -> Route:
    return lambda table: _safe_indexing(route(table), places, axis=1)


def joined(routes: Sequence[Route]) -> Route:
    """The columns of several routes. Each gets a copy, since steps may work in place."""
    return lambda table: np.hstack([dense(route(table.copy())) for route in routes])


def centring(step: Any, sources: range) -> list[tuple[Column, Number]]:
    """For each component of a PCA or TruncatedSVD, its column and the factor that whitens it.

    PCA subtracts the mean's components from the row's, so the two do not cancel before rounding.
    """
    rows = step.components_.astype(float)
    means, scales = getattr(step, "mean_", np.zeros(rows.shape[1])), np.ones(len(rows))
    if getattr(step, "whiten", False):
        scales = np.sqrt(step.explained_variance_)
        scales = np.maximum(scales, np.finfo(scales.dtype).eps)
    offsets, reaches = map(exact, -rows @ means), map(exact, abs(rows) @ abs(means) + _LEAST_NORMAL)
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


class BinnedVariable(NamedTuple):
    """A selected variable: its column, its `splits` or else its `categories`, and special codes."""

    place: int
    splits: Any
    categories: Any
    codes: list[Any]


def variables_of(process: Any, table: Any) -> list[BinnedVariable]:
    """The variables in the order of the output. In a `table` that is a frame, they go by name."""
    names = list(table.columns if isinstance(table, pd.DataFrame) else process.variable_names)
    found = []
    for name in process.get_support(names=True).tolist():
        with located(f"variable {quoted(name)}"):
            if name not in names:
                raise InputError("no column has that name; pass the data that it was fitted on")
            binning = process._binned_variables[name]
            checked_role(binning, "binning", "binning")
        splits, categories = binning.splits, None
        if getattr(binning, "dtype", "numerical") == "categorical":
            known = (plain(value) for group in splits for value in group)
            ranked = sorted(set(known) - {None}, key=lambda value: (isinstance(value, str), value))
            splits, categories = None, np.array(ranked, object)
        # No cell is infinite, so an infinite code never matches.
        codes = [code for code in binning_codes(binning) if code not in (math.inf, -math.inf)]
        found.append(BinnedVariable(names.index(name), splits, categories, codes))
    return found


def bin_numbers(table: Any, variables: Sequence[BinnedVariable]) -> Any:
    """Which bin each number is in. The process's own output can be equal for two bins."""
    columns = (np.asarray(_safe_indexing(table, v.place, axis=1)) for v in variables)
    numbers = (np.where(pd.isna(cells), 0, cells).astype(float) for cells in columns)
    return np.column_stack(list(map(np.digitize, numbers, (v.splits for v in variables))))
