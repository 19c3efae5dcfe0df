"""`from_statsmodels`: a logit or probit regression, fitted on arrays or with a formula.

A formula's terms are read as patsy or formulaic has kept them. No text is evaluated.
"""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import plain
from threshproof.core.numbers import exact
from threshproof.importers.additive.columns import Column, Route
from threshproof.importers.additive.features import features_of, with_blanks
from threshproof.importers.additive.probing import REJECTIONS, Inputs, inputs_of, run
from threshproof.importers.additive.scores import Head, decision, level_of, magnitude, scores_of
from threshproof.importers.additive.self_check import checked, refuse_replaced
from threshproof.importers.features import Domain, Stated
from threshproof.importers.sample import Sample
from threshproof.model.features import Feature
from threshproof.model.model import Model
from threshproof.model.source import Source, column_type, digest_of

_SUPPORTED = "Logit, Probit, and GLM with a Binomial family and a logit or probit link"

_ADVICE = "compute it as a column of the data, and name that column in the formula"


class DesignTerm(NamedTuple):
    """The `places` in the design matrix that come from one column, or are the constant's."""

    name: str | None
    places: range
    categories: tuple[Any, ...] | None = None


class _Design(NamedTuple):
    """`matrix` takes a table with the columns of `sample` to the design matrix."""

    terms: list[DesignTerm]
    sample: Sample
    matrix: Route


def from_statsmodels(
    results: Any,
    *,
    data: Any = None,
    cutoff: Any = 0.5,
    classes: Iterable[Any] = (0, 1),
    domain: Domain | None = None,
    ranges: Mapping[str, tuple[Any, Any]] | None = None,
    special: Mapping[str, Iterable[Any]] | None = None,
    features: Iterable[Feature] = (),
) -> Model:
    """The model of a fitted Logit, Probit or binomial GLM whose terms are plain columns.

    The second of `classes` is given when `results.predict(row) >= cutoff`. Types, categories and
    ranges come from `data`, which is by default what the model was fitted on. The constant is no
    feature. The other keywords are those of `from_sklearn`.
    """
    level = level_of(cutoff, _link(results))
    stated = Stated(features, ranges or {}, special or {}, domain)
    params = np.asarray(results.params)
    if not np.isfinite(params).all():
        raise InputError("the fit has infinite or NaN coefficients")
    terms, sample, matrix = (_by_formula if hasattr(results.model, "formula") else _by_place)(
        results, data
    )

    def score(table: Any) -> Any:
        design = matrix(table)
        scores = results.predict(design, transform=False, which="linear")
        return np.where(np.isnan(design).any(axis=1), np.nan, scores)  # BLAS may skip NaN * 0

    def predict(table: Any) -> Any:
        return results.predict(matrix(table), transform=False) >= float(exact(cutoff))

    with located("data"):
        sample = _complete(sample, score)
    bias = [params[term.places[0]] for term in terms if term.name is None] or [0]
    terms = [term for term in terms if term.name is not None]
    places = [place for term in terms for place in term.places]
    columns = [Column(i, t.categories is not None) for i, t in enumerate(terms) for _ in t.places]
    if not columns:
        raise InputError("the model has only a constant")
    known = {i: list(map(plain, t.categories)) for i, t in enumerate(terms) if t.categories}
    inputs = inputs_of(sample, score, columns, known, lambda table: matrix(table)[:, places])
    bits = _unlike_bits(inputs, known)
    chosen = features_of(inputs, stated)
    chosen |= with_blanks(inputs, chosen)
    head = Head(columns, params[None, places], bias, abs(params[None, places]))
    [total] = scores_of(head, chosen, inputs, {})
    # A float32 feature reads a float64 cell as its nearest float32, which the source does not.
    is_single = "float32" in {params.dtype.name, *map(sample.floats, chosen)}
    source = Source(
        "float32" if is_single else "float64",
        math.ceil(max(total.size, *map(magnitude, chosen.values()))),
        [column_type(sample.dtypes[index]) for index in chosen if bits],
        [(sample.names[index], 0, 1) for index in bits],
        digest_of(repr([type(results.model).__name__, places, params.tolist()]).encode()),
    )
    if source.overflows:
        raise InputError(f"within its ranges, the model's {source.dtype} may overflow")
    model = decision([*chosen.values()], [total], head, list(classes), level, source)
    # Near a score of 0, either link is computed as a constant plus a multiple of the score, which
    # keeps the order. At other cut-offs, nothing promises that exp and erf do.
    model = model.replace(rounds_monotonically=not level.score)
    return checked(model, inputs, chosen, predict, level)


def _unlike_bits(inputs: Inputs, known: Mapping[int, Sequence[Any]]) -> list[int]:
    """The categorical columns in which the source may score True and 1 differently.

    To formulaic, True is an unseen value among 0 and 1, and 1 is among False and True. Columns of
    truth values are marked as closed, since their own dtype has no third value.
    """
    lists = (index for index, values in known.items() if 0 in values or 1 in values)
    found = [index for index in lists if inputs.takes(index, inputs.unlisted(index, known[index]))]
    truths = {index for index in found if inputs.sample.kind(index) == "b"}
    inputs.measured |= truths
    inputs.trace.closed |= truths
    return found


def _link(results: Any) -> str:
    """The name of the link, if all about the fitted model is supported."""
    if not hasattr(results, "model") or not hasattr(results, "params"):
        raise InputError(f"expected what a model's fit() returns, not a {type(results).__name__}")
    model = results.model
    parts = [model, model.family, model.family.link] if type(model).__name__ == "GLM" else [model]
    names = [type(part).__name__ for part in parts]
    is_own = all(type(part).__module__.startswith("statsmodels.") for part in (results, *parts))
    link, is_glm = names[-1].lower(), names[:-1] == ["GLM", "Binomial"]
    links = ("logit", "probit", "cdflink") if is_glm else ("logit", "probit")
    if not is_own or link not in links or not (is_glm or len(names) == 1):
        raise InputError(f"{' with '.join(names)} is not supported; statsmodels' {_SUPPORTED} are")
    for part in parts:
        refuse_replaced(part)
    if any(getattr(model, key, None) is not None for key in ("offset", "exposure")):
        raise InputError(
            "the model has an offset, which is not in its rows; fit it with that as a column"
        )
    return _by_parameters(parts[-1]) if is_glm else link


def _by_parameters(link: Any) -> str:
    """Whether a GLM's link is "logit" or "probit". Its distribution `dbn` decides, not its name."""
    name = type(link).__name__
    known = set() if name.lower() == "logit" else {"dbn"}
    for key in sorted(vars(link).keys() - known):
        raise InputError(f"the link {name} has the parameter {key}, which is not supported")
    if not known:
        return "logit"
    from scipy import stats  # type: ignore[import-untyped,unused-ignore]

    for found, standard in (("probit", stats.norm), ("logit", stats.logistic)):
        if type(link.dbn) is type(standard) and link.dbn.support() == standard.support():
            refuse_replaced(link.dbn)
            return found
    given = getattr(link.dbn, "name", None) or type(link.dbn).__name__
    raise InputError(
        f"the link {name} with dbn={given} is not supported; scipy.stats.norm and "
        "scipy.stats.logistic are, with no loc or scale"
    )


def _by_formula(results: Any, data: Any) -> _Design:
    kept = results.model.data
    terms = terms_of(getattr(kept, "model_spec", None) or kept.design_info)
    names = [term.name for term in terms if term.name is not None]
    data = getattr(kept, "frame", None) if data is None else data
    if data is None:
        raise InputError("the results no longer hold their data; pass data=X")
    with located("data"):
        if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
            data = pd.DataFrame(data)
        sample = Sample(data, names, len(names))
        if not sample.is_frame:
            raise InputError("a formula needs a DataFrame, or another table with named columns")

    def matrix(table: Any) -> Any:
        try:  # this is how `predict` makes it, with NaN in the rows that it leaves out
            made = results._transform_predict_exog(table.reset_index(drop=True))[0]
        except Exception as error:  # each formula library has errors of its own
            raise ValueError(str(error.__cause__ or error)) from None
        return np.asarray(made, float)

    return _Design(terms, sample, matrix)


def _by_place(results: Any, data: Any) -> _Design:
    model = results.model
    names = list(map(str, model.data.xnames))
    if model.exog is None and data is None:
        raise InputError("the results no longer hold their data; pass data=X, with its constant")
    with located("data"):
        fitted = _positional(data if model.exog is None else model.data.orig_exog, names)
        ones = [i for i in range(len(names)) if np.all(fitted.column(i) == 1)]
        # A column that is 1 by chance is a feature, if there is a constant beside it.
        constant = sorted(ones, key=lambda i: names[i].lower() not in ("const", "intercept"))[:1]
        kept = [index for index in range(len(names)) if index not in constant]
        data = fitted.data if data is None else data
        if np.shape(data)[1:] == (len(names),) and not _has(data, [names[i] for i in kept]):
            whole = _positional(data, names)
            data = whole.data.iloc[:, kept] if whole.is_frame else whole.data[:, kept]
        sample = _positional(data, [names[index] for index in kept])
        for index in (index for index in range(len(kept)) if not sample.kind(index)):
            raise InputError(f"column {quoted(sample.names[index])} must hold numbers")
    terms = [
        DesignTerm(None if i in constant else name, range(i, i + 1)) for i, name in enumerate(names)
    ]

    def matrix(table: Any) -> Any:
        return np.insert(np.asarray(table, float), constant or slice(0), 1, axis=1)

    return _Design(terms, sample, matrix)


def _has(data: Any, names: Sequence[str]) -> bool:
    return set(names) <= set(map(str, getattr(data, "columns", ())))


def _positional(data: Any, names: list[str]) -> Sample:
    """A table's columns by name. If statsmodels made the names up, a frame may have its own."""
    is_made_up = all(re.fullmatch(r"x\d+|const", name) for name in names)
    if is_made_up and hasattr(data, "columns") and not _has(data, names):
        return Sample(data, None, len(names))
    if not isinstance(data, str | PathLike) and np.ndim(data) == 1:
        data = np.asarray(data)[:, None]
    return Sample(data, names, len(names))


def _complete(sample: Sample, score: Route) -> Sample:
    """The rows that have a prediction. One with a missing value gets NaN, which is no class."""
    try:
        is_scored = ~np.isnan(run(score, sample.data))
    except REJECTIONS as error:
        raise InputError(f"the model cannot predict it: {error}") from None
    if not is_scored.any():
        raise InputError("every row has a missing value")
    return Sample(sample.data[is_scored], sample.names, len(sample.names))


def terms_of(spec: Any) -> list[DesignTerm]:
    """The terms of patsy's DesignInfo or formulaic's ModelSpec, which must all be plain."""
    terms = list(_terms(spec))
    names = [term.name for term in terms]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"the column {quoted(name)} is in two terms of the formula; keep one")
    return terms


def _terms(spec: Any) -> Iterator[DesignTerm]:
    is_patsy = hasattr(spec, "factor_infos")
    for term, span in spec.term_slices.items():
        text, places = term.name() if is_patsy else str(term), range(span.start, span.stop)
        if len(term.factors) > 1:
            raise InputError(f"the term {quoted(text)} is an interaction; {_ADVICE}")
        if not term.factors or (not is_patsy and text == "1"):
            yield DesignTerm(None, places)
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
        yield DesignTerm(name, places, None if categories is None else tuple(categories))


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
