"""An import over floats, on inputs that are whole numbers. Their sums round less, if at all."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from threshproof.model.alike import renamed
from threshproof.model.features import Numeric
from threshproof.model.model import Model


def on_whole_numbers(model: Model) -> Model:
    """The same source over the whole numbers of its range, if that has a smaller rounding bound.

    What it says of an input is true of the deployed model. Like any import over whole numbers, it
    widens for a float, and `drift` then gives the full bound back.
    """

    def build() -> Model:
        source, first, example = model.source, model.layers[0], model.features[0]
        if not (source and source.whole and isinstance(example, Numeric)) or model.rules:
            return model
        # The bound is for all of the source's inputs, within the range that it was imported with.
        (size, bound), low, high = source.whole, math.ceil(example.low), math.floor(example.high)
        is_alike = all(f.axis == example.axis for f in model.features)
        is_same = len(model.features) == math.prod(source.shape) and max(-low, high) <= size
        if not (is_alike and is_same and low <= high) or example.dtype == "int":
            return model
        feature = replace(example, low=low, high=high, dtype="int", wider=example.dtype)
        most = math.ceil(bound * first.scale)
        first = first.varied(rounding=tuple(min(own, most) for own in first.rounding))
        features = tuple(renamed(feature, name) for name in model.names)
        return model.varied(features=features, layers=(first, *model.layers[1:]))

    return model.memo("whole", build)


def for_rows(model: Model, rows: Any) -> Model:
    """The model with the smallest rounding bound that holds for some rows."""
    if not isinstance(rows, np.ndarray | list) and not hasattr(rows, "iloc"):
        return model
    try:
        cells = np.asarray(rows)
    except ValueError:  # the rows are ragged, which is reported when they are read
        return model
    if cells.dtype.kind not in "iuf" or not cells.size or (cells != np.rint(cells)).any():
        return model
    whole = on_whole_numbers(model)
    low, high = whole.axes[0].domain[0][0], whole.axes[0].domain[-1][1]
    return whole if low <= cells.min().item() and cells.max().item() <= high else model
