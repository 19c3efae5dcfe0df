"""Strings as rows of counts. scikit-learn's own analyzer reads them, as it does in the source."""

import warnings
from collections.abc import Sequence
from typing import Any

from threshproof.core.errors import InputError, quoted
from threshproof.core.labels import plain
from threshproof.model.vectorizer import Vectorizer


def is_text(cell: object) -> bool:
    return isinstance(cell, str | bytes)


def counted(
    vectorizer: Vectorizer, terms: Sequence[str], cells: Sequence[Any]
) -> tuple[Any, dict[int, str]]:
    """A sparse matrix of the terms' counts, and why each cell that is no text cannot be used."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter, texts, faults = CountVectorizer(**vectorizer.settings), [], {}
    counter.vocabulary_ = {term: place for place, term in enumerate(terms)}
    for number, cell in enumerate(cells):
        try:
            texts.append(_decoded(counter, cell))
        except InputError as error:
            texts.append("")
            faults[number] = str(error)
    with warnings.catch_warnings(action="ignore"):  # about the stop words, which are as fitted
        return counter.transform(texts), faults


def _decoded(counter: Any, cell: Any) -> str:
    if not is_text(cell):
        is_missing = plain(cell) is None
        raise InputError("the text is missing" if is_missing else f"{quoted(cell)} is not text")
    try:
        return str(counter.decode(cell))
    except (ValueError, LookupError) as error:
        raise InputError(f"its bytes cannot be read: {error}") from None
