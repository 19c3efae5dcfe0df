"""`grouped`: which columns are the dummies of a feature, and which values that feature has."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.labels import Value, plain
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.grouping import Group, with_groups
from threshproof.model.model import Model
from threshproof.rows.containers import as_pandas

OTHER = "<other>"
_WORDS: dict[str, Value] = {"nan": None, "<NA>": None, "NaT": None, "False": False, "True": True}


def grouped(
    model: Model, *groups: str | Mapping[str, Iterable[str] | Mapping[str, Any]], data: Any = None
) -> Model:
    """The model with some 0/1 features as one categorical feature, so that at most one is 1.

    A group is the prefix that `pd.get_dummies` gave, such as "job", or {"job": columns}, where the
    columns are a list or a dict that gives each one's value. All zeros is the special value
    "<other>". `data` may hold the dummies, which are then checked to exclude one another, or the
    raw column, whose values that have no dummy, such as a dropped first level, are then named.
    A prefix needs `data`, since a name such as "job_changed" does not show whose column it is.
    """
    stated = [item for group in groups if isinstance(group, Mapping) for item in group.items()]
    prefixes = [group for group in groups if not isinstance(group, Mapping)]
    names = [*prefixes, *(name for name, _ in stated)]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError('say what to group, as in "job", "sex" or {"job": ["job_a", "job_b"]}')
    for name in (name for name in names if name in model.names or names.count(name) > 1):
        raise InputError(f"there would be two features named {quoted(name)}")
    members = {name: _members(model, name, columns) for name, columns in stated}
    counts = Counter(column for columns in members.values() for column in columns)
    for column in (column for column, count in counts.items() if count > 1):
        raise InputError(f"the column {quoted(column)} is in two groups")
    with located("data"):
        frame = _frame(data, model)
    free = [f.name for f in model.features if f.name not in counts and _may_be_dummy(f)]
    for prefix in sorted(prefixes, key=len, reverse=True):  # "job_type" goes before "job"
        if not (columns := [name for name in free if name.startswith(f"{prefix}_")]):
            raise InputError(
                f"no 0/1 feature starts with {quoted(prefix + '_')}; there are "
                f"{listed(free) or 'none'}. Columns with other names can be listed in a dict"
            )
        with located(f"group {quoted(prefix)}"):
            columns = _own_columns(prefix, columns, frame)
        members[prefix] = _members(model, prefix, columns)
        free = [name for name in free if name not in members[prefix]]
    found = []
    for name, values in members.items():
        with located(f"group {quoted(name)}"):
            found.append(_group(name, values, frame))
    return with_groups(model, found)


def _may_be_dummy(feature: Feature) -> bool:
    """Whether its ordinary values may be just 0 and 1. A float with both in the data is Binary."""
    if isinstance(feature, Numeric):
        has_fractions = feature.inferred and feature.dtype != "int" and feature.low < feature.high
        return {feature.low, feature.high} <= {0, 1} and not has_fractions
    special = feature.special_codes
    return all(value in (0, 1) for code, value in enumerate(feature.values) if code not in special)


def _members(model: Model, name: str, columns: Any) -> dict[str, Value]:
    """The value that each column marks."""
    with located(f"group {quoted(name)}"):
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise InputError(f"it needs a list of columns, not {quoted(columns)}")
        if not (names := [model.names[model.scope.index(column)] for column in columns]):
            raise InputError("it has no columns")
    if isinstance(columns, Mapping):
        return {column: plain(value) for column, value in columns.items()}
    return _values(name, names)


def _values(name: str, names: list[str]) -> dict[str, Value]:
    """The value of each column: what follows the prefix if all have it, or else its name."""
    if not _are_prefixed(name, names):
        return {column: column for column in names}
    texts = {column: column[len(name) + 1 :] for column in names}
    values = {column: _level(text) for column, text in texts.items()}
    if any(isinstance(value, str) for value in values.values()):  # "1" beside "2+" is text too
        return {column: None if values[column] is None else texts[column] for column in names}
    return values


def _are_prefixed(name: str, columns: Iterable[str]) -> bool:
    return all(c.startswith(name) and c[len(name) :][:1] in tuple("_=.:") for c in columns)


def _level(text: str) -> Value:
    """The value that `get_dummies` writes as this text."""
    for read in (int, float):
        with suppress(ValueError, OverflowError):
            if str(number := read(text)) == text and math.isfinite(number):
                return number
    return _WORDS.get(text, text)


def _frame(data: Any, model: Model) -> Any:
    if data is None:
        return None
    from threshproof.importers.sample import Sample, read_frame

    if isinstance(data, str | PathLike):
        return read_frame(data, None)
    if hasattr(data, "columns"):
        return as_pandas(data)
    import pandas as pd

    sample = Sample(data, model.names, len(model.names))
    return pd.DataFrame({name: sample.column(index) for index, name in enumerate(model.names)})


def _own_columns(name: str, columns: list[str], frame: Any) -> list[str]:
    """Those of the columns with a prefix that the data shows to be the dummies of that feature.

    If another feature's column were taken for one, a proof would leave out real rows.
    """
    advice = f"list the feature's own columns, as in {{{quoted(name)}: [...]}}"
    if frame is None:
        raise InputError(
            f"names alone do not show that {listed(columns)} are all its dummies; pass the raw "
            f"column or the dummies as data (--data ROWS), or {advice}"
        )
    if name in frame.columns:
        values = _values(name, columns)
        feature = _feature(name, values)
        held = {_held(feature, cell) for cell in frame[name].drop_duplicates().astype(object)}
        # dummy_na gives a column even if no value is missing.
        others = [c for c in columns if values[c] is not None and values[c] not in held]
        if not held & set(values.values()) - {None}:
            return columns  # `_group` says what the data holds
        beside = [column for column in others if column in frame.columns]
        if not set(columns) <= set(frame.columns):  # raw data has no dummies, so these are not
            columns = [column for column in columns if column not in beside]
        if others := [column for column in others if column in columns]:
            raise InputError(
                f"the data has no value for {listed(others)}, which may be of another feature; "
                f"name that group too, or {advice}"
            )
    elif set(columns) <= set(frame.columns):
        is_blank = {column: _level(column[len(name) + 1 :]) is None for column in columns}
        if idle := [c for c in columns if not is_blank[c] and not frame[c].eq(1).any()]:
            raise InputError(
                f"the data never has a 1 in {listed(idle)}, which may be of another feature; "
                f"pass more rows, or {advice}"
            )
        if frame[columns].dtypes.nunique() > 1:
            raise InputError(
                f"{listed(columns)} have different dtypes, so some may be of another feature; "
                f"pass the raw column as data, or {advice}"
            )
    return columns


def _group(name: str, columns: Mapping[str, Value], frame: Any) -> Group:
    """The group, once the data is seen to fit it."""
    feature = _feature(name, columns)
    if frame is None:
        return Group(feature, columns)
    if name in frame.columns:
        cells = frame[name].drop_duplicates().astype(object)
        held = {_held(feature, cell): None for cell in cells}
        if not held.keys() & set(columns.values()) - {None}:
            raise InputError(
                f"in the data it holds {listed(held)}, and its columns are for "
                f"{listed(columns.values())}"
            )
        more = [value for value in held if value not in feature]
        group = Group(_feature(name, columns, more, is_absent=True), columns)
        if not set(columns) <= set(frame.columns):
            return group
    if absent := [column for column in columns if column not in frame.columns]:
        raise InputError(f"the data has no column {quoted(name)}, and none for {listed(absent)}")
    cells = frame[list(columns)]
    ones = (cells == 1).sum(axis=1).to_numpy()
    for row in ((ones > 1) | ~cells.isin((0, 1)).all(axis=1).to_numpy()).nonzero()[0]:
        raise InputError(
            f"row {row} of the data is not 0 in {listed(cells.columns[cells.iloc[row].ne(0)])}, "
            "so these columns are not the dummies of one feature"
        )
    if name in frame.columns:
        return group
    return Group(_feature(name, columns, is_absent=bool(ones.all())), columns)


def _held(feature: Categorical, cell: Any) -> Value:
    """A raw cell as one of the feature's values, or as a new one."""
    value = plain(cell)
    if value is None or isinstance(value, Value):
        return feature.aliases.get(str(value), value) if value is not None else None
    return _WORDS.get(str(value), str(value))


def _feature(
    name: str, columns: Mapping[str, Value], more: Iterable[Value] = (), is_absent: bool = False
) -> Categorical:
    """The categorical feature of some dummy columns.

    `more` are values with no column. OTHER stands for any others, and `is_absent` says that the
    data has none of those.

    To `get_dummies` a value is its text, and one with no column is all zeros. If columns have names
    of the user's own, nothing says which values they are for, so no other value is taken.
    """
    values = [*more, *columns.values()]
    marks: dict[str, Any] = {"absent": [OTHER] * is_absent}
    if all(column == value for column, value in columns.items()):
        return Categorical(name, [*values, OTHER], special=[OTHER], **marks)
    marks["aliases"] = {"nan" if value is None else str(value): value for value in values}
    if None not in values:
        marks["blanks"] = dict.fromkeys(("None", "NaN", "NA"), OTHER)
    return Categorical(name, [*values, OTHER], unseen=OTHER, **marks)
