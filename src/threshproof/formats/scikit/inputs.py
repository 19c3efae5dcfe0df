"""What an estimator does with each input column, and which odd cells it takes there."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from threshproof.formats.columns import numpy_type
from threshproof.formats.scikit.affine import Column, Route
from threshproof.formats.scikit.cuts import fragile_columns
from threshproof.formats.scikit.probing import Cells, Probe
from threshproof.formats.scikit.tracing import Trace
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Categorical, Feature

BLANKS = {"NaN": math.nan, "None": None, "NA": pd.NA}


class Inputs:
    """`route` leads to the classifier's `columns`."""

    def __init__(self, probe: Probe, trace: Trace, route: Route, columns: list[Column]) -> None:
        self.probe, self.sample, self.trace = probe, probe.sample, trace
        self._route, self._columns = route, columns
        self.used = {column.source for column in columns}
        self.measured = trace.measured | {c.source for c in columns if not c.is_step}
        self.fragile = fragile_columns(probe.sample, trace)
        self.blank: dict[int, Any] = {}
        """The cell that is the missing value, for each column that can have one."""
        self._ends: dict[int, set[Hashable]] = defaultdict(set)
        for column in columns if trace.paths else ():
            self._ends[column.source].add((column.is_step, column.holes))
        self._taken: dict[tuple[Any, ...], bool] = {}

    def read(self, cells: Cells) -> dict[int, Any]:
        """What the classifier gets from each of some cells."""
        return self.probe.read(self._route, self._columns, cells)

    def cells(self, index: int, values: Sequence[Any], feature: Feature) -> list[Any]:
        """Some of a feature's values as the estimator must be given them."""
        named: dict[Any, Any] = {None: self.blank.get(index)}
        if isinstance(feature, Categorical):
            named |= {v: BLANKS[kind] for kind, v in feature.blanks.items() if v != feature.unseen}
        return [named.get(value, value) for value in values]

    def takes(self, index: int, value: Any) -> bool:
        """Whether the estimator takes a blank or an unlisted value. Like columns are asked once."""
        path, sample = self.trace.paths.get(index), self.sample
        way = (*path, frozenset(self._ends[index]), sample.kind(index)) if path else ()
        key = way, sample.dtypes[index], type(value)
        if key not in self._taken:
            self._taken[key] = self.probe.accepts({index: [value]})
        return self._taken[key]

    def held_blanks(self, index: int) -> list[str]:
        """The kinds of blank in a column. To scikit-learn, one among numbers is NaN."""
        column = self.sample.column(index)
        types = set(map(type, column[pd.isna(column)]))
        if numpy_type(self.sample.dtypes[index]).kind in "biuf":
            return ["NaN"] * bool(types)
        kinds = {{type(None): "None", type(pd.NA): "NA"}.get(kind, "NaN") for kind in types}
        return [kind for kind in BLANKS if kind in kinds]

    def can_miss(self, index: int, *, is_number: bool, must: bool) -> bool:
        """Whether the estimator takes a blank. The data's own kind is then the missing value."""
        if is_number and self.sample.dtypes[index].kind in "biuf":
            kinds = ["NaN"]
        else:
            natural = (kind for kind, cell in BLANKS.items() if self.probe.holds[index](cell))
            kinds = [*self.held_blanks(index), *natural, *BLANKS]
        for kind in kinds:
            if self.takes(index, BLANKS[kind]):
                self.blank[index] = BLANKS[kind]
                return True
        if must:
            name = self.sample.names[index]
            raise InputError(
                f"the estimator rejects a missing value of {quoted(name)}; "
                "state the feature without one, or add a SimpleImputer"
            )
        return False

    def markers(self, index: int) -> list[Any]:
        """The values that an imputer replaces, as the column would hold them."""
        return [self.held(index, marker) for marker in self.trace.markers.get(index, ())]

    def held(self, index: int, value: Any) -> Any:
        """A value as a column would hold it."""
        if isinstance(value, float) and self.sample.floats(index) == "float32":
            return float(np.float32(value))
        return self.spelt(index, value)

    def spelt(self, index: int, value: Any) -> Any:
        """The same value in the column's own type, where that has it."""
        kind = self.sample.kind(index)
        if kind in ("b", "i") and isinstance(value, int | float) and value % 1 == 0:
            return bool(value) if kind == "b" and value in (0, 1) else int(value)
        return value

    def unlisted(self, index: int, values: Sequence[Any]) -> Any:
        """A whole number or a text, to suit the column, that is not among `values`."""
        known, texts = set(values), ("<" * n + "unseen" + ">" * n for n in count(1))
        return next(v for v in (count() if self.sample.kind(index) else texts) if v not in known)
