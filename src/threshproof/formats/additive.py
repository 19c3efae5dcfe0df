"""What the importers of additive models from other libraries share with scikit-learn's.

Such a source has no steps to trace: it says which columns it looks up in a list. The scope is then
found, and the import checked, by running it on chosen rows.
"""

import math
from collections.abc import Mapping, Sequence
from inspect import isfunction
from statistics import NormalDist
from typing import Any

from threshproof.formats.columns import Sample
from threshproof.formats.scikit.affine import Column, Route
from threshproof.formats.scikit.checking import Check
from threshproof.formats.scikit.inputs import Inputs
from threshproof.formats.scikit.probing import Probe
from threshproof.formats.scikit.tracing import Trace
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Feature
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron
from threshproof.model.numbers import Number, exact

Level = tuple[int, Number, Number]
"""A cut-off as `scores.decision` takes it."""


def refuse_replaced(source: Any) -> None:
    kind = type(source)
    for method in sorted(key for key in vars(source) if isfunction(getattr(kind, key, None))):
        raise InputError(
            f"the {kind.__name__}'s method {method} has been replaced, so it is not supported"
        )


def level_of(cutoff: Any, link: str) -> Level:
    """The score at which a "logit" or "probit" probability reaches `cutoff`.

    The sensitivity is how far that score moves for each unit of error in the probability. The bound
    that `decision` makes of it also covers the few roundings here.
    """
    share = exact(cutoff)
    if not 2**-40 < share < 1 - 2**-40:
        raise InputError(
            f"a probability cut-off must be well between 0 and 1, not {quoted(cutoff)}"
        )
    p = float(share)
    if link == "logit":
        return 1, exact(math.log(p / (1 - p))), exact(1 / (p * (1 - p)))
    score = NormalDist().inv_cdf(p)
    return 1, exact(score), exact(4 / NormalDist().pdf(score))


def inputs_of(
    sample: Sample,
    scores: Route,
    columns: list[Column],
    categories: Mapping[int, Sequence[Any]],
    route: Route = lambda table: table,
) -> Inputs:
    """The inputs of a source that looks some up in `categories`, and measures the others it uses.

    `route` takes a table to `columns`, for an importer that reads them.
    """
    trace = Trace()
    trace.categories = {index: list(values) for index, values in categories.items()}
    trace.measured = {column.source for column in columns} - categories.keys()
    for index in range(len(sample.names)):  # what one column takes says nothing of another
        trace.paths[index].append(index if index in categories else index in trace.measured)
    return Inputs(Probe(sample, scores), trace, route, columns)


def checked(
    model: Model,
    inputs: Inputs,
    features: Mapping[int, Feature],
    predict: Route,
    level: Level | None,
) -> Model:
    """The finished model, once it has been held to its source. `predict` gives classes' places."""
    check = Check(model, list(features), inputs.probe, predict, float(level[1]) if level else 0)
    check.on_made_rows(inputs)
    check.on_data()
    return as_neuron(model.replace(spreads=inputs.sample.spreads(features)))
