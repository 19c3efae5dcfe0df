"""optbinning's fitted Scorecard, with its exact splits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from threshproof.circuit.lowering import compiled
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import IntervalLabel, plain
from threshproof.core.numbers import exact
from threshproof.importers.additive.columns import Column
from threshproof.importers.additive.probing import REJECTIONS, Cells, Probe, run
from threshproof.importers.features import binning_codes
from threshproof.importers.probes import probe_values
from threshproof.importers.sample import Sample
from threshproof.importers.scorecard.bins import Bin, Card, CardVariable, Code, Member
from threshproof.model.model import Model
from threshproof.rows.reader import Rows

_UNSEEN = "\0unseen"


def read_fitted(scorecard: Any) -> Card:
    """The card with the binning's own bins. Their points are looked up just as `score` does it.

    That is not always what the table suggests: an unknown category has the points of Missing, and a
    whole `metric_special` among a variable's own parameters is taken for the position of a bin.
    """
    process = scorecard.binning_process_
    if process is None:
        raise InputError("it is not fitted")
    table = scorecard.table(style="summary")
    members = {
        name: _members(process.get_binned_variable(name))
        for name in process.get_support(names=True)
    }
    places = _places(scorecard, members)
    variables = {}
    for name, own in members.items():
        with located(f"the points of {quoted(name)}"):
            points = map(exact, table.Points[table.Variable == name].to_numpy()[places[name]])
            bins = [Bin([member], size) for member, size in zip(own, points, strict=True)]
        unseen = bins.pop().points if own[-1] == _UNSEEN else None
        variables[str(name)] = CardVariable(bins, unseen)
    return Card(variables, exact(np.ravel(scorecard.intercept_)[0]), is_float_sum=True)


def _members(binning: Any) -> list[Member]:
    if not hasattr(binning, "dtype"):
        raise InputError(f"{type(binning).__name__} has no table of bins; use OptimalBinning")
    codes = dict.fromkeys(binning_codes(binning))
    if binning.dtype == "numerical":
        edges = [
            -math.inf,
            *sorted({*map(float, binning.splits)} - {math.inf, -math.inf}),
            math.inf,
        ]
        spans = map(IntervalLabel.of, "[" * len(edges), edges, edges[1:], ")" * len(edges))
        return [*spans, *(Code(c) for c in codes if isinstance(c, Real) and math.isfinite(c)), None]  # type: ignore[arg-type]
    values = dict.fromkeys(plain(value) for group in binning.splits for value in group)
    return [*(v for v in values if v not in (None, *codes)), *map(Code, codes), None, _UNSEEN]


def _example(member: Member) -> Any:
    """A cell in a bin. An interval's is one that no special code is likely to be."""
    if isinstance(member, IntervalLabel):
        return member.last
    return member.value if isinstance(member, Code) else member


def _places(scorecard: Any, members: Mapping[Any, list[Member]]) -> dict[Any, Any]:
    """For each variable, the row of its table of points that each of its members is given."""
    names = list(members)

    def bin_indices(rows: pd.DataFrame) -> pd.DataFrame:
        indices: pd.DataFrame = scorecard.binning_process_.transform(
            rows, metric="indices", metric_special="empirical", metric_missing="empirical"
        )
        return indices[names]

    probe, cells = _probe(scorecard, [map(_example, own) for own in members.values()])
    for table, _ in probe.trials([cells]):
        probe.scores(table)  # refuses a Scorecard that cannot score these rows
    found = probe.read(bin_indices, [Column(index, is_step=True) for index in cells], cells)
    return {name: found[index].ravel().astype(int) for index, name in enumerate(names)}


def _probe(scorecard: Any, values: Sequence[Iterable[Any]]) -> tuple[Probe, Cells]:
    """A probe of the Scorecard, and each selected variable's `values` as cells to try.

    There may be no data, so the first cells stand in for it: floats for numbers, else objects.
    """
    process = scorecard.binning_process_
    cells: dict[int, list[Any]] = {}
    first_row = {}
    for index, name in enumerate(process.get_support(names=True)):
        is_number = process.get_binned_variable(name).dtype == "numerical"
        column = pd.Series(list(values[index]), dtype=float if is_number else object)
        cells[index] = column.tolist()
        first_row[name] = column.iloc[:1]
    sample = Sample(pd.DataFrame(first_row), None, len(cells))
    return Probe(sample, partial(_scores, scorecard)), cells


def _scores(scorecard: Any, rows: pd.DataFrame) -> list[float]:
    """The Scorecard's own totals. It needs a column even for a variable that was not selected."""
    rows = rows.reindex(columns=scorecard.binning_process_.variable_names)
    try:
        return list(map(float, run(scorecard.score, rows)))
    except (*REJECTIONS, KeyError) as error:
        raise InputError(f"its own score fails: {error}") from None


def check(scorecard: Any, model: Model) -> None:
    """Refuse a model whose totals are not those of `score`, for each category and at each cut.

    A card's rounding does not grow with its inputs, so the totals are compared exactly, within
    that bound alone. additive/self_check.py compares in floats, and must allow more.
    """
    probe, cells = _probe(scorecard, [probe_values(feature) for feature in model.features])
    for table, _ in probe.trials([cells]):
        rows = Rows(model, table.set_axis(model.names, axis=1))
        for row, score in zip(rows, probe.scores(table), strict=True):
            network = compiled(model, row.scope)
            layer = network.layers[0]
            theirs = (exact(score) - (model.cutoff or 0)) * layer.scale
            ours = network.sums[0].gate(0).total(row.point)
            if not -layer.rounding[0] <= ours - theirs <= layer.rounding[0]:
                values = row.scope.values(row.point)
                raise InputError(
                    f"it gives {score} to {values}, which is not the sum of its points"
                )
