"""The terms of a formula, as patsy or formulaic has kept them. No text is evaluated here."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from threshproof.model.errors import InputError, quoted

_ADVICE = "compute it as a column of the data, and name that column in the formula"


class Term(NamedTuple):
    """The `places` in the design matrix that come from one column, or are the constant's."""

    name: str | None
    places: range
    categories: tuple[Any, ...] | None = None


def terms_of(spec: Any) -> list[Term]:
    """The terms of patsy's DesignInfo or formulaic's ModelSpec, which must all be plain."""
    terms = list(_terms(spec))
    names = [term.name for term in terms]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"the column {quoted(name)} is in two terms of the formula; keep one")
    return terms


def _terms(spec: Any) -> Iterator[Term]:
    is_patsy = hasattr(spec, "factor_infos")
    for term, span in spec.term_slices.items():
        text, places = term.name() if is_patsy else str(term), range(span.start, span.stop)
        if len(term.factors) > 1:
            raise InputError(f"the term {quoted(text)} is an interaction; {_ADVICE}")
        if not term.factors or (not is_patsy and text == "1"):
            yield Term(None, places)
            continue
        [factor] = term.factors
        if is_patsy:
            categories = spec.factor_infos[factor].categories
            name = _column(factor.code, categories is not None)
        else:
            categories = spec.encoder_state.get(factor.expr, (None, {}))[1].get("categories")
            is_name = factor.eval_method.value == "lookup"
            name = factor.expr if is_name else _column(factor.expr, categories is not None)
        if name is None or (categories is None and len(places) != 1):
            raise InputError(f"the term {quoted(text)} is not a column or C(column); {_ADVICE}")
        yield Term(name, places, None if categories is None else tuple(categories))


def _column(code: str, is_categorical: bool) -> str | None:
    """The column that a factor names, as in age, Q("my age"), `my age` or C(job, Sum)."""
    with suppress(SyntaxError):
        node = ast.parse(re.sub("`([^`]*)`", lambda m: f"Q({m[1]!r})", code), mode="eval").body
        match node:
            case ast.Call(func=ast.Name(id="C"), args=[first, *_]) if is_categorical:
                node = first
        match node:
            case ast.Name(id=name):
                return name
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return name
    return None
