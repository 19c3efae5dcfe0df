"""Holds an import to its source's own scores and classes, on rows that are made to break it.

A score is a sum over the features, so an error in one of them shows whatever the others are, even
on rows where it would not change the class.
"""

import math
from collections.abc import Mapping, Sequence
from inspect import isfunction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from threshproof.core.errors import InputError, located, quoted
from threshproof.importers.additive.columns import Route
from threshproof.importers.additive.probing import (
    BLANKS,
    REJECTIONS,
    Cells,
    Inputs,
    Probe,
    rejection,
    run,
)
from threshproof.importers.additive.scores import Level, is_number
from threshproof.importers.probes import can_grow, probe_values, size_of
from threshproof.importers.sample import Sample, numpy_type
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron

_FAR = 1024
_MOST_CELLS = 20_000
"""With more features than the root of this, several change in each row."""
_UNSUPPORTED = (
    "so something in this estimator is not supported; apply that step to the data first, "
    "and fit and import the rest"
)


def refuse_replaced(source: Any) -> None:
    kind = type(source)
    for method in sorted(key for key in vars(source) if isfunction(getattr(kind, key, None))):
        raise InputError(
            f"the {kind.__name__}'s method {method} has been replaced, so it is not supported"
        )


def checked(
    model: Model,
    inputs: Inputs,
    features: Mapping[int, Feature],
    predict: Route,
    level: Level | None,
    classes: Any = None,
) -> Model:
    """The finished model, once it has been held to its source.

    `predict` gives the positions of classes. `classes` are those of the data, if already known.
    """
    shift = float(level.score if level.side else -level.score) if level else 0
    check = _SelfCheck(model, list(features), inputs.probe, predict, shift)
    check.on_made_rows(inputs)
    check.on_data(classes)
    spreads = inputs.sample.spreads(features)
    return as_neuron(model.replace(spreads=spreads) if spreads else model)


class _Comparison(NamedTuple):
    """For each row: how far our scores are off, how far they may be, and if the class is wrong."""

    errors: Any
    allowed: Any
    is_wrong: Any

    @property
    def fails(self) -> Any:
        return ~(abs(self.errors) <= self.allowed[:, None]).all(axis=1) | self.is_wrong


class _SelfCheck:
    """Compares a model's scores and classes with its source's.

    `columns` are the features' places in the data. A cut-off has moved the score by `shift`.
    """

    def __init__(
        self, model: Model, columns: Sequence[int], probe: Probe, predict: Route, shift: float
    ) -> None:
        self._model, self._probe, self._predict, self._shift = model, probe, predict, shift
        self._features = dict(zip(columns, model.features, strict=True))
        layer = model.layers[0]
        self._tables: dict[int, Any] = {}
        direct, slopes = [], []
        for index, weights in zip(columns, zip(*layer.weights, strict=True), strict=True):
            feature = self._features[index]
            if Table in map(type, weights) or (any(weights) and getattr(feature, "missing", False)):
                self._tables[index] = weights
            elif any(weights):
                direct.append(index)
                slopes += [weight / layer.scale for weight in weights]
        self._direct, self._slopes = direct, np.reshape(slopes, (-1, len(layer)))
        self._sizes = np.array([size_of(self._features[index]) for index in direct], float)

    def on_made_rows(self, inputs: Inputs) -> None:
        far = _FAR if can_grow(self._model, 2 * _FAR) else 1
        cells, dtypes = {}, self._probe.sample.dtypes
        bits = [0, 1, far + 0.5, -far]
        for index, feature in self._features.items():
            if isinstance(feature, Numeric) or feature.cuts or not feature.wider:
                values = inputs.cells(index, probe_values(feature, far), feature)
                values += [BLANKS[kind] for kind in getattr(feature, "blanks", ())]
            else:
                values = bits
            if index in inputs.fragile or dtypes[index] == "float32":
                values = list(filter(self._probe.holds[index], values))
            cells[index] = values
        columns = list(cells)
        count = min(len(columns), _MOST_CELLS // len(dtypes) or 1)
        self._try([{index: cells[index] for index in columns[i::count]} for i in range(count)])

    def on_data(self, classes: Any = None) -> None:
        """Check each row of the data. `classes` are what `predict` gives it, if already known."""
        sample = self._probe.sample
        with located("data"):
            fails = self._compare(sample, sample.data, classes).fails
        for number in np.flatnonzero(fails):
            raise InputError(
                f"the import differs from the estimator on row {number} of the data, {_UNSUPPORTED}"
            )

    def _try(self, groups: Sequence[Cells]) -> None:
        probe, names = self._probe, self._probe.sample.names
        for table, rows in probe.trials(groups):
            comparison = self._compare(Sample(table, None, len(names)), table)
            if not comparison.fails.any():
                continue
            # The fault is in a feature whose change moves the error, if there is one.
            moved = abs(comparison.errors - comparison.errors[0]).max(axis=1) > comparison.allowed
            row = int(np.argmax(2 * moved + comparison.fails))
            asked = {index: values for group in groups for index, values in group.items()}
            changed = [(i, [asked[i][own[row]]]) for i, own in rows.items() if row in own]
            if len(changed) > 1:
                for half in (changed[::2], changed[1::2]):
                    self._try([dict(half)])
            for index, (value,) in changed:
                raise InputError(
                    f"the import differs from the estimator when {quoted(names[index])} goes from "
                    f"{quoted(probe.usual[index])} to {quoted(value)}, {_UNSUPPORTED}"
                )
            raise InputError(f"the import differs from the estimator's own scores, {_UNSUPPORTED}")

    def _compare(self, sample: Sample, table: Any, classes: Any = None) -> _Comparison:
        model = self._model
        try:
            theirs = run(self._probe.scores, table)
            classes = run(self._predict, table) if classes is None else classes
        except REJECTIONS as error:
            raise rejection(error) from None
        theirs = np.asarray(theirs, float).reshape(len(sample), -1)
        if theirs.shape[1] == 2:
            theirs = np.diff(theirs)
        ours, growth, is_whole = self._totals(sample)
        # The estimator's rounding, and as much again twice for ours in adding up the same terms.
        allowed = 3 * float(model.worst_error) * growth
        ranked = np.hstack([np.zeros_like(ours), ours]) if ours.shape[1] == 1 else ours
        last = ranked.shape[1] - 1 - ranked[:, ::-1].argmax(axis=1)
        winners = ranked.argmax(axis=1) if model.ties == "first" else last
        is_clear = np.diff(np.sort(ranked)[:, -2:])[:, 0] > 2 * allowed
        is_clear |= is_whole & (growth == 1) & (not model.rounds)
        return _Comparison(ours + self._shift - theirs, allowed, is_clear & (winners != classes))

    def _totals(self, sample: Sample) -> tuple[Any, Any, Any]:
        """Each row's scores in floats, how far it is beyond the ranges, and if it is all whole."""
        layer, data = self._model.layers[0], sample.data
        block = data.iloc[:, self._direct] if sample.is_frame else data[:, self._direct]
        numbers = sparse.csr_array(
            block.astype(float) if sample.is_sparse else np.asarray(block, float)
        )
        totals = numbers @ self._slopes + [bias / layer.scale for bias in layer.biases]
        rows = np.repeat(np.arange(len(sample)), np.diff(numbers.indptr))
        growth, is_whole = np.ones(len(sample)), np.ones(len(sample), bool)
        np.maximum.at(growth, rows, abs(numbers.data) / self._sizes[numbers.indices])
        is_whole[rows[numbers.data % 1 != 0]] = False
        for index, weights in self._tables.items():
            feature = self._features[index]
            with located(f"column {quoted(feature.name)}"):
                entries, amounts = _entries(feature, sample.column(index), sample.dtypes[index])
            growth = np.maximum(growth, abs(amounts) / size_of(feature))
            is_whole &= amounts % 1 == 0
            for unit, weight in enumerate(weights):
                scores, slope = weight if isinstance(weight, Table) else ((), weight)
                totals[:, unit] += amounts * (slope / layer.scale)
                if scores:
                    totals[:, unit] += np.array([s / layer.scale for s in scores])[entries]
        return totals, growth, is_whole


def _entries(feature: Feature, column: Any, dtype: Any) -> tuple[Any, Any]:
    """For each cell, its entry in a feature's table, and the number that a slope multiplies."""
    blank = pd.isna(column)
    if is_number(feature):
        cells = np.where(blank, 0, column)
        is_exact = isinstance(feature, Numeric) and feature.dtype == "int" and not feature.wider
        kind = object if is_exact else float
        bins = np.array(getattr(feature, "bins", ()), kind)
        entries = np.searchsorted(bins, cells.astype(kind), "right") + getattr(
            feature, "missing", 0
        )
        return np.where(blank, 0, entries), cells.astype(float)
    assert isinstance(feature, Categorical)

    def code(cell: Any) -> int:
        value = feature.read(cell)
        return feature.code(value if value in feature.values else feature.unseen)

    places, values = pd.factorize(column)
    entries = np.array([*map(code, values), 0])[places]
    is_numbers = numpy_type(dtype).kind in "biuf"
    entries[blank] = [code(math.nan if is_numbers else cell) for cell in column[blank]]
    return entries, np.zeros(len(column))
