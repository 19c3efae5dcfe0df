"""A pipeline that starts with a vectorizer, as the rest of it over the counts of the terms."""

from copy import deepcopy
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from threshproof.core.errors import InputError, located, quoted
from threshproof.formats.tables import read_texts
from threshproof.importers.additive.probing import REJECTIONS, run
from threshproof.importers.scikit.options import (
    checked_role,
    is_vectorizer,
    steps_of,
    unsupported_option,
)
from threshproof.importers.scikit.wrappers import NamedSteps
from threshproof.model.vectorizer import TEXT_COLUMN, Vectorizer
from threshproof.rows.containers import texts_in
from threshproof.rows.texts import counted

_LONG_TYPES = ("int32", "int64", "float32", "float64")


class OverCounts(NamedTuple):
    """An `estimator` that takes the counts of some `terms`, and the `counts` of the data."""

    estimator: Any
    terms: list[str]
    counts: Any
    vectorizer: Vectorizer


def over_counts(
    estimator: Any, steps: NamedSteps, data: Any, column: str | None, *, has_domain: bool
) -> OverCounts | None:
    """What is left of an estimator once its texts are counted, or None if it reads no texts."""
    steps = _flattened(steps)
    if not steps or not is_vectorizer(steps[0][1]):
        if column is not None:
            raise InputError("text= is for a pipeline that starts with a vectorizer; leave it out")
        return None
    (name, first), *later = steps
    if column is None and isinstance(getattr(data, "name", None), str) and np.ndim(data) == 1:
        column = data.name
    with located(f"step {name!r}"):
        vectorizer = _settings(first, column or TEXT_COLUMN)
    if data is None and not (vectorizer.binary or has_domain):
        raise InputError("pass data=texts, so that the ranges of the counts are known")
    terms = list(map(str, first.get_feature_names_out()))
    rest = getattr(first, "_tfidf", None) or FunctionTransformer()
    with located("data"):
        counts = _counts(first, rest, vectorizer, terms, [""] if data is None else data)
    replaced = {id(first): rest}
    weighing = later[0][1] if later and not hasattr(first, "_tfidf") else rest
    if vectorizer.binary and getattr(weighing, "sublinear_tf", False):  # 1 + log(1) is 1
        linear = deepcopy(weighing).set_params(sublinear_tf=False)
        replaced[id(first if weighing is rest else weighing)] = linear
    try:
        return OverCounts(deepcopy(estimator, replaced), terms, counts, vectorizer)
    except TypeError as error:
        raise InputError(f"the estimator cannot be copied: {error}; import its pipeline") from None


def _flattened(steps: NamedSteps) -> NamedSteps:
    """The steps that do something, taken out of any inner pipelines."""
    flat: NamedSteps = []
    for name, step in steps:
        if type(step).__name__ == "Pipeline":
            flat += _flattened(steps_of(step, step.steps))
        elif type(step).__name__ == "FrozenEstimator":
            flat += _flattened([(name, step.estimator)])
        elif step is not None and not isinstance(step, str):
            flat.append((name, step))
    return flat


def _settings(step: Any, column: str) -> Vectorizer:
    checked_role(step, "vectorizer", "vectorizer")
    kind, dtype = type(step).__name__, np.dtype(step.dtype)
    if not hasattr(step, "_tfidf" if kind == "TfidfVectorizer" else "vocabulary_"):
        raise InputError(f"the {kind} is not fitted; call its fit first")
    if not step.binary and dtype.name not in _LONG_TYPES:
        raise InputError(f"{kind} with dtype={dtype} cannot hold every count; use int64")
    if not step.binary and getattr(step, "sublinear_tf", False):
        raise unsupported_option(kind, "sublinear_tf", True)
    by_words = step.analyzer == "word"
    return Vectorizer(
        analyzer=str(step.analyzer),
        token_pattern=str(step.token_pattern) if by_words else "",
        ngram_range=tuple(map(int, step.ngram_range)),
        lowercase=bool(step.lowercase),
        strip_accents=str(step.strip_accents or ""),
        stop_words=tuple(sorted(map(str, step.get_stop_words() or ()))) if by_words else (),
        binary=bool(step.binary),
        encoding=step.encoding,
        decode_error=step.decode_error,
        column=column,
    )


def _counts(step: Any, rest: Any, vectorizer: Vectorizer, terms: list[str], data: Any) -> Any:
    """The data's counts in the step's dtype, checked against what the step makes of the texts.

    Two more rows say that any term can be absent or present, whatever the data holds.
    """
    if isinstance(data, str | PathLike):
        data = read_texts(data, vectorizer.column)
    texts = texts_in(data, vectorizer.column)
    if texts is None:
        raise InputError(
            f"the pipeline reads texts; pass a list of them, or a table with the column "
            f"{quoted(vectorizer.column)}, or name another column with text="
        )
    counts, faults = counted(vectorizer, terms, texts.cells)
    for number, fault in (faults | dict(texts.sheet.faults)).items():
        raise InputError(f"row {number}: {fault}")
    counts = counts.astype(step.dtype)
    try:
        differs = (run(step.transform, list(texts.cells)) != run(rest.transform, counts)).nnz
    except REJECTIONS as error:
        raise InputError(f"the estimator cannot predict it: {error}") from None
    if differs:
        raise InputError(f"the {type(step).__name__} counts in another way than its options say")
    ends = sparse.csr_array(np.repeat([[0], [1]], len(terms), axis=1))
    return sparse.vstack([counts, ends], format="csr", dtype=step.dtype)
