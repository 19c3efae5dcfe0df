"""What optbinning's BinningProcess does with each variable. The scores of its bins are probed."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from threshproof.formats.scikit.options import checked_role
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.labels import plain


class Variable(NamedTuple):
    """A selected variable: its column, its `splits` or else its `categories`, and special codes."""

    place: int
    splits: Any
    categories: Any
    codes: list[Any]


def variables_of(process: Any, table: Any) -> list[Variable]:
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
        found.append(Variable(names.index(name), splits, categories, _codes(binning.special_codes)))
    return found


def _codes(given: Any) -> list[Any]:
    """Special codes, from a list or from a dict of codes and lists. No cell is infinite."""
    if isinstance(given, dict):
        groups = (own if isinstance(own, list | np.ndarray) else [own] for own in given.values())
        given = [code for group in groups for code in group]
    codes = map(plain, () if given is None else given)
    return [code for code in codes if code not in (None, math.inf, -math.inf)]


def bin_numbers(table: Any, variables: Sequence[Variable]) -> Any:
    """Which bin each number is in. The process's own output can be equal for two bins."""
    columns = (np.asarray(_safe_indexing(table, v.place, axis=1)) for v in variables)
    numbers = (np.where(pd.isna(cells), 0, cells).astype(float) for cells in columns)
    return np.column_stack(list(map(np.digitize, numbers, (v.splits for v in variables))))
