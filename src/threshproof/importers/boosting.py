"""An explainable boosting machine from interpret: a table of scores for each feature.

A term's table has the missing value's score first and an unseen value's last. A number is converted
to float64, and is in the bin above each cut that it reaches. A category is looked up by its text,
which for a number depends on the versions of interpret and numpy. So the import asks the machine.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from threshproof.core.axes import Axis
from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.numbers import exact
from threshproof.importers.additive.columns import DOUBLE, SINGLE, Column
from threshproof.importers.additive.features import features_of
from threshproof.importers.additive.probing import REJECTIONS, inputs_of, run
from threshproof.importers.additive.scores import Head, Score, decision, level_of, magnitude
from threshproof.importers.additive.self_check import checked, refuse_replaced
from threshproof.importers.features import Domain, Stated, value_in
from threshproof.importers.sample import Sample
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.source import Source, Unsure, column_type, digest_of

_CLASSIFIERS = ("ExplainableBoostingClassifier", "DPExplainableBoostingClassifier")


def is_ebm(estimator: Any) -> bool:
    """Whether it is a boosting machine of any kind. `from_ebm` says why one is not supported."""
    kinds = type(estimator).__mro__
    return any(k.__module__.startswith("interpret.") and "Boosting" in k.__name__ for k in kinds)


def from_ebm(
    estimator: Any,
    *,
    data: Any = None,
    domain: Domain | None = None,
    cutoff: Any = None,
    ranges: Mapping[str, tuple[Any, Any]] | None = None,
    special: Mapping[str, Iterable[Any]] | None = None,
    features: Iterable[Feature] = (),
) -> Model:
    """The model of a fitted machine with no interactions. The keywords are `from_sklearn`'s."""
    tables = _tables(estimator)
    if cutoff is not None and estimator.link_ != "logit":
        raise InputError("a cut-off needs two classes")
    level = None if cutoff is None else level_of(cutoff, "logit")
    stated = Stated(features, ranges or {}, special or {}, domain)
    bins = {index: estimator.bins_[index][0] for index in tables}
    lists = {index: keys for index, keys in bins.items() if isinstance(keys, dict)}
    if data is None:
        if lists or domain is None:
            raise InputError("pass data=X, so that the features' categories and ranges are known")
        data = np.full((1, len(estimator.bins_)), value_in(stated.domain))
    with located("data"):
        sample = _sample(estimator, data, bins.keys() - lists)

    def predict(table: Any) -> Any:
        if cutoff is not None:
            return estimator.predict_proba(table)[:, 1] >= float(exact(cutoff))
        return pd.Index(estimator.classes_).get_indexer(estimator.predict(table))

    columns = [Column(index, is_step=True) for index in tables]
    known = {i: [_value(key, sample.kind(i)) for key in _keys(estimator, i)] for i in lists}
    inputs = inputs_of(sample, estimator.decision_function, columns, known)
    chosen = features_of(inputs, stated)
    biases = np.ravel(estimator.intercept_).tolist()
    scores = [Score([], exact(bias), exact(abs(bias)), [exact(bias)]) for bias in biases]
    unsure: list[Unsure] = []
    for index, feature in chosen.items():
        table = tables.get(index, np.zeros((1, len(scores))))
        if index in lists and isinstance(feature, Categorical):
            chosen[index] = _with_numerals(feature)
            table = table[[_entry(lists[index], value) for value in feature.examples]]
        elif index in bins:
            # Bins with the same scores are one, so that a flat stretch is known to round alike.
            cuts = bins[index][(table[2:-1] != table[1:-2]).any(axis=1)].tolist()
            chosen[index] = feature = _binned(feature, cuts)
            values = np.array(feature.examples, float)
            table = table[
                np.where(values != values, 0, bins[index].searchsorted(values, "right") + 1)
            ]
            unsure += _unsure(feature, cuts)
        for score, entries in zip(scores, table.T.tolist(), strict=True):
            score.weights.append(Table(list(map(exact, entries))) if table.any() else 0)
            score.size += exact(max(map(abs, entries)))
            score.parts += map(exact, entries)
    _check_numerals(estimator, tables, {index: chosen[index] for index in lists})
    reach = max([*(score.size for score in scores), *map(magnitude, chosen.values())])
    source = Source(
        "float64",
        math.ceil(reach),
        [column_type(sample.dtypes[index]) for index in chosen if unsure],
        unsure,
        digest_of(repr([(index, table.tolist()) for index, table in tables.items()]).encode()),
        adds_tables=True,
        scores_text=len(lists) < len(bins),
    )
    head = Head(columns or [Column(0)], None, None, None)
    model = decision([*chosen.values()], scores, head, estimator.classes_, level, source)
    return checked(model, inputs, chosen, predict, level)


def _tables(estimator: Any) -> dict[int, Any]:
    """Each term's scores, by bins and classes, under its feature's place and in the sum's order."""
    kind = type(estimator)
    name = kind.__name__
    if name not in _CLASSIFIERS or not kind.__module__.startswith("interpret."):
        raise InputError(f"{name} is not supported; interpret's own {_CLASSIFIERS[0]} is")
    refuse_replaced(estimator)
    if not hasattr(estimator, "term_scores_"):
        raise InputError(f"the {name} is not fitted")
    terms, names = estimator.term_features_, estimator.term_names_
    if pairs := [text for text, term in zip(names, terms, strict=True) if len(term) != 1]:
        raise InputError(
            f"the {name} has the interaction terms {listed(pairs, 3)}, so its score is not a sum "
            "over single features; fit it with interactions=0"
        )
    if len(estimator.classes_) < 2:
        raise InputError(f"the {name} must choose one of two or more classes")
    tables = {
        int(index): np.reshape(table, (len(table), -1))
        for (index,), table in zip(terms, estimator.term_scores_, strict=True)
    }
    if len(tables) < len(terms):
        raise InputError(f"the {name} has two terms for one feature; add their scores into one")
    if max(tables, default=-1) >= len(estimator.bins_):
        raise InputError(
            f"the {name} has a term for a feature that it lacks, as remove_features can leave it; "
            "use remove_terms"
        )
    if not all(np.isfinite(table).all() for table in (estimator.intercept_, *tables.values())):
        raise InputError(f"the {name} has infinite or NaN scores")
    return tables


def _sample(estimator: Any, data: Any, numbers: Iterable[int]) -> Sample:
    """The data, with those columns of `numbers` that hold text converted as the machine does it."""
    names = list(estimator.feature_names_in_)
    is_unnamed = names == [f"feature_{index:04}" for index in range(len(names))]
    wanted = None if is_unnamed and hasattr(data, "columns") else names
    lists = ((index, levels[0]) for index, levels in enumerate(estimator.bins_) if levels)
    text = [i for i, keys in lists if isinstance(keys, dict) and any("," in key for key in keys)]
    sample = Sample(data, wanted, len(names), text=text)
    try:
        run(estimator.predict, sample.data)
    except REJECTIONS as error:
        raise InputError(f"the estimator cannot predict it: {error}") from None
    for index in (index for index in sorted(numbers) if not sample.kind(index)):
        column = sample.column(index).astype(object)
        try:
            floats = np.where(pd.isna(column), np.nan, column).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"column {quoted(sample.names[index])} must hold numbers, with NaN for the missing "
                f"ones: {error}"
            ) from None
        frame = pd.DataFrame(sample.data).set_axis(sample.names, axis=1).copy()
        frame[sample.names[index]] = floats
        sample = Sample(frame, sample.names, len(names))
    return sample


def _keys(estimator: Any, index: int) -> list[str]:
    """A feature's categories, in the machine's own order if it is an ordinal one."""
    places = estimator.bins_[index][0]
    if estimator.feature_types_in_[index] == "ordinal":
        return sorted(places, key=places.get)
    return sorted(places, key=lambda key: (isinstance(value := _value(key, "f"), str), value))


def _text(value: Any) -> str:
    """The text under which a value is looked up. So 1, 1.0 and True are all "1"."""
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    return str(int(value) if isinstance(value, bool) else value)


def _value(key: str, kind: str) -> Any:
    """The category whose text is `key`: a number of the column's `kind` if any, else the text."""
    for read in {"": (), "f": (float,)}.get(kind, (int, float)):
        with suppress(ValueError, OverflowError):
            if _text(number := read(key)) == key and math.isfinite(number):
                return number
    return key


def _entry(places: Mapping[str, int], value: Any) -> int:
    return 0 if value is None else places.get(_text(value), -1)


def _with_numerals(feature: Categorical) -> Categorical:
    """The feature, with a number and its text as one value, whichever a row holds."""
    texts = {_text(value): value for value in feature.values if value != feature.unseen}
    aliases = {text: value for text, value in texts.items() if _value(text, "f") != text}
    return Categorical(feature.name, feature.values, **feature.options | {"aliases": aliases})


def _check_numerals(estimator: Any, tables: Mapping[int, Any], features: Mapping[int, Any]) -> None:
    """Refuse a machine that scores a number, in some dtype, as another category than we do.

    Before interpret 0.7.7, the cells 1, 1.0 and True are three categories. To a feature they are
    one value, and pandas turns the first into the second as soon as a column has a gap.
    """
    names, terms = list(estimator.feature_names_in_), list(tables)
    for dtype in ("int64", "float64", "float32", "bool") if features else ():
        cells = {index: _numerals(estimator.bins_[index][0], dtype) for index in features}
        height = max(map(len, cells.values()))
        columns = {n: np.resize(cells.get(i, np.nan), height) for i, n in enumerate(names)}
        found = run(estimator.eval_terms, pd.DataFrame(columns))
        for index, feature in features.items():
            for row, cell in enumerate(cells[index].tolist()):
                value = feature.read(cell)
                value = feature.value(feature.code(value)) if value in feature else value
                entry = _entry(estimator.bins_[index][0], value)
                if (found[row, terms.index(index)] != tables[index][entry]).any():
                    raise InputError(
                        f"the category that the machine gives {quoted(cell)} in column "
                        f"{quoted(feature.name)} depends on the column's dtype; name its "
                        "categories with words, or upgrade an interpret before 0.7.7 and fit again"
                    )


def _numerals(keys: Iterable[str], dtype: str) -> Any:
    """An array of 0, 1 and the numbers that some categories spell, as near as `dtype` has them."""
    numbers: list[Any] = [0, 1]
    for key in keys:
        with suppress(ValueError):
            numbers.append(int(key) if key.lstrip("-").isdigit() else float(key))
    limit = {"int64": 2**63, "bool": 2}.get(dtype) or float(np.finfo(dtype).max)
    return np.unique(np.array([number for number in numbers if abs(number) < limit], dtype))


def _binned(feature: Feature, cuts: list[float]) -> Feature:
    """A number with a bin from the first value of its type that reaches each cut."""
    if isinstance(feature, Categorical):  # the user has listed its values
        return feature
    dtype = feature.wider or feature.dtype
    if feature.wider and max(map(abs, cuts), default=0) >= 2**53:
        feature = replace(feature, dtype=dtype, wider=None)  # such whole numbers round when read
    starts = map(Axis((), dtype).ceil, map(exact, cuts))
    return replace(feature, bins=tuple(sorted({*starts, *feature.bins})))


def _unsure(feature: Feature, cuts: list[float]) -> Iterator[Unsure]:
    """The float64 values that a float32 feature may read as being across a cut."""
    if isinstance(feature, Numeric) and "float32" in (feature.dtype, feature.wider):
        for cut in map(exact, cuts):
            low, high = SINGLE.below(cut), SINGLE.ceil(cut)
            yield feature.name, DOUBLE.above(low), DOUBLE.below(high)
