"""optbinning's fitted Scorecard, with its exact splits."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from threshproof.circuit.lowering import compiled
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import IntervalLabel, plain
from threshproof.core.numbers import exact
from threshproof.importers.probes import probe_values
from threshproof.importers.scorecard.bins import Bin, Card, Code, Member, Variable
from threshproof.model.model import Model
from threshproof.rows.reader import Rows

_UNSEEN = "\0unseen"
_REJECTIONS = (ValueError, TypeError, IndexError, KeyError)


def read_fitted(scorecard: Any) -> Card:
    """The bins come from the binning. Their points are asked for as `score` asks for them.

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
    probes = _frame({name: list(map(_example, own)) for name, own in members.items()}, process)
    _scores(scorecard, probes)
    places = process.transform(
        probes, metric="indices", metric_special="empirical", metric_missing="empirical"
    )
    variables = {}
    for name, own in members.items():
        with located(f"the points of {quoted(name)}"):
            points = map(exact, table.Points[table.Variable == name].to_numpy()[places[name]])
            bins = [Bin([member], size) for member, size in zip(own, points, strict=False)]
        unseen = bins.pop().points if own[-1] == _UNSEEN else None
        variables[str(name)] = Variable(bins, unseen)
    return Card(variables, exact(np.ravel(scorecard.intercept_)[0]), is_float_sum=True)


def _members(binning: Any) -> list[Member]:
    if not hasattr(binning, "dtype"):
        raise InputError(f"{type(binning).__name__} has no table of bins; use OptimalBinning")
    given = binning.special_codes
    lists = given.values() if isinstance(given, Mapping) else [[] if given is None else given]
    flat = (each if isinstance(each, list | np.ndarray) else [each] for each in lists)
    codes = dict.fromkeys(c for each in flat for c in map(plain, each) if c is not None)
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


def _frame(cells: Mapping[Any, Sequence[Any]], process: Any) -> pd.DataFrame:
    """Rows that have each of the cells. A short column goes round again."""
    size = max(map(len, cells.values()))
    return pd.DataFrame(
        {
            name: pd.Series(
                [own[row % len(own)] for row in range(size)],
                dtype=float if process.get_binned_variable(name).dtype == "numerical" else object,
            )
            for name, own in cells.items()
        }
    )


def _scores(scorecard: Any, rows: pd.DataFrame) -> list[float]:
    """`score` asks for every variable, even those that were not selected, which it never reads."""
    rows = rows.reindex(columns=scorecard.binning_process_.variable_names)
    try:
        return list(map(float, scorecard.score(rows)))
    except _REJECTIONS as error:
        raise InputError(f"its own score fails: {error}") from None


def check(scorecard: Any, model: Model) -> None:
    """Refuse a model whose totals are not those of `score`, for each category and at each cut."""
    process = scorecard.binning_process_
    names = process.get_support(names=True)
    cells = dict(zip(names, map(probe_values, model.features), strict=True))
    frame = _frame(cells, process)
    rows = Rows(model, frame.set_axis(model.names, axis=1))
    for row, score in zip(rows, _scores(scorecard, frame), strict=True):
        network = compiled(model, row.scope)
        layer = network.layers[0]
        lead = (exact(score) - (model.cutoff or 0)) * layer.scale
        total = network.sums[0].gate(0).total(row.point)
        if not -layer.rounding[0] <= total - lead <= layer.rounding[0]:
            values = row.scope.values(row.point)
            raise InputError(f"it gives {score} to {values}, which is not the sum of its points")
