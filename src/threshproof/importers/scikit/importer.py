"""`from_sklearn`: features from the data, weights from the steps, and a check of the two."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor

from threshproof.core.axes import LARGEST
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number, exact
from threshproof.importers.additive.columns import Column, Route, Trace, point_edge
from threshproof.importers.additive.cuts import unsure_spans, wrapping_spans
from threshproof.importers.additive.features import features_of, points_of, with_bins, with_blanks
from threshproof.importers.additive.probing import REJECTIONS, Inputs, Probe, run
from threshproof.importers.additive.scores import Level, decision, is_number, magnitude, scores_of
from threshproof.importers.additive.self_check import checked
from threshproof.importers.boosting import from_ebm, is_ebm
from threshproof.importers.features import Domain, Stated, value_in
from threshproof.importers.sample import Sample, numpy_type
from threshproof.importers.scikit.heads import head_of, reach_through, unmixed
from threshproof.importers.scikit.options import checked_role
from threshproof.importers.scikit.text import over_counts
from threshproof.importers.scikit.tracing import Tracer
from threshproof.importers.scikit.wrappers import ClassCutoff, inputs_of, on_score, score_of, unwrap
from threshproof.model.features import Feature, Floats
from threshproof.model.model import Model
from threshproof.model.source import Source, Unsure, column_type, digest_of

_WRAPS = 2**63 - 1


def from_sklearn(
    estimator: Any,
    *,
    data: Any = None,
    domain: Domain | None = None,
    cutoff: Any = None,
    ranges: Mapping[str, tuple[Any, Any]] | None = None,
    special: Mapping[str, Iterable[Any]] | None = None,
    features: Iterable[Feature] = (),
    text: str | None = None,
) -> Model:
    """The model of a fitted linear or naive Bayes classifier, with its preprocessing.

    An explainable boosting machine with no interactions is taken too. So is a linear regressor,
    with a `cutoff`: its class is 1 where it predicts at least that, and otherwise 0.

    A pipeline may start with a CountVectorizer, or a TfidfVectorizer with `norm=None`. Then `data`
    and rows are strings, and the features are the counts of words. `text` names the column in which
    tables hold the strings: by default the name of `data` if that is a Series, or else "text".

    Names, types, categories and ranges come from `data`. `domain` states the values of every
    number, and `ranges` and `features` those of some. `special` lists codes, such as -999, that
    are no amounts. Missing and unseen values are in the scope wherever the estimator takes them.
    With `cutoff`, the second class is given when its probability is at least that. The result
    carries a bound on the estimator's own rounding.
    """
    if is_ebm(machine := getattr(estimator, "best_estimator_", estimator)):
        if machine is not estimator:
            checked_role(estimator, "classifier", "search")
        if text is not None:
            raise InputError("text= is for a pipeline that starts with a vectorizer; leave it out")
        given: Any = {"ranges": ranges, "special": special, "features": features}
        return from_ebm(machine, data=data, domain=domain, cutoff=cutoff, **given)
    asked = None if cutoff is None else ClassCutoff(exact(cutoff), 1, True, is_stated=True)
    steps, final, applied = unwrap(estimator, asked)
    if words := over_counts(estimator, steps, data, text, has_domain=domain is not None):
        estimator, data = words.estimator, words.counts
        steps, final, applied = unwrap(estimator, asked)
    applied = applied and on_score(final, applied)
    width, names = next(filter(None, map(inputs_of, [*(step for _, step in steps), final])))
    if words:
        width, names = len(words.terms), words.terms
    stated = Stated(features, ranges or {}, special or {}, domain)

    @cache
    def sampled(text: tuple[int, ...] = ()) -> Sample:
        """The data. It is read late, so that an estimator that is not supported is named first."""
        rows = _row_of(stated.domain, width, names) if data is None else data
        with located("data"):
            known = None if names is None else list(names)
            return Sample(rows, known, width, text=text, is_counts=bool(words))

    trace: Tracer = Tracer(lambda way: _tried(way, sampled()))
    columns, route = trace.chain(steps, list(map(Column, range(width))), lambda table: table)
    head = head_of(final, columns, trace, route)
    if data is None and trace.has_steps and (domain is None or trace.categories):
        raise InputError("pass data=X, so that the features' categories and ranges are known")
    named = (i for i, known in trace.categories.items() if any(isinstance(v, str) for v in known))
    sample, score = sampled(tuple(named)), score_of(final)
    classes: Any = (0, 1) if is_regressor(final) else estimator.classes_
    sign = -1 if applied and applied.is_reversed else 1

    def predict(table: Any) -> Any:
        if is_regressor(final):
            return np.ravel(estimator.predict(table)) >= float(exact(cutoff))
        if cutoff is not None:
            return estimator.predict_proba(table)[:, 1] >= float(exact(cutoff))
        return pd.Index(classes).get_indexer(estimator.predict(table))

    with located("data"):
        dtypes = [*map(numpy_type, set(sample.dtypes)), head.weights.dtype, *trace.dtypes]
        _shortest(dtypes)
        _refuse_wrapping(sample, trace)
    expected = _tried(predict, sample)
    head = unmixed(head, trace.mixtures)
    if sign < 0:
        head = replace(head, weights=-head.weights, biases=-head.biases)
    probe = Probe(sample, lambda table: sign * score(route(table)))
    inputs = Inputs(probe, trace, head.route, head.columns)
    chosen = features_of(inputs, stated)
    points = points_of(inputs, chosen)
    chosen |= with_blanks(inputs, chosen) | with_bins(inputs, chosen, points)
    scores = scores_of(head, chosen, inputs, points)
    recipe = repr([type(final).__name__, *((c.source, c.roundings) for c in head.columns)]).encode()
    for array in (head.weights, *(mixture.components for mixture in trace.mixtures)):
        recipe += np.ascontiguousarray(array).tobytes()
    dtype, reach = _reach(trace, chosen, _shortest([*dtypes, *probe.dtypes]))
    reach = math.ceil(max(reach, *(s.size for s in scores)))
    dense_only = trace.dense_only and not sample.is_sparse
    source = Source(dtype, reach, digest=digest_of(recipe), dense_only=dense_only)
    source = replace(source, vectorizer=words.vectorizer) if words else source
    if source.overflows:
        raise InputError(
            f"within its ranges, the estimator's {source.dtype} may overflow; "
            "state smaller ones with ranges="
        )
    unsure = tuple(_unsure(sample, trace, chosen, points))
    if trace.has_steps or unsure or head.weights.dtype != np.float64:
        types = {dtype: column_type(dtype) for dtype in set(sample.dtypes)}
        if _follows_container(probe, trace):  # then no rows are surely computed as the data was
            types = dict.fromkeys(types, "any")
        source = replace(
            source, columns=tuple(types[sample.dtypes[i]] for i in chosen), unsure=unsure
        )
    level = Level(applied.side, applied.level, applied.sensitivity) if applied else None
    doubt = applied.doubt if applied else 0
    model = decision(list(chosen.values()), scores, head, classes, level, source, doubt)
    return checked(model, inputs, chosen, predict, level, expected)


def _tried(route: Route, sample: Sample) -> Any:
    try:
        return run(route, sample.data)
    except REJECTIONS as error:
        raise InputError(
            f"data: the estimator cannot predict it: {error}; pass rows that its predict takes"
        ) from None


def _reach(trace: Trace, features: Mapping[int, Feature], dtype: Floats) -> tuple[Floats, Number]:
    """The type to allow for, and a bound on all that the steps compute, within the ranges.

    A range is never widened so far that the bound leaves the type. So a product of whole numbers,
    which wraps at 2^63, counts as that share of the largest float32: the one limit that holds for
    rows of every dtype.
    """
    peaks = (a * magnitude(features[i]) + b for i, (a, b) in trace.peaks.items() if i in features)
    reach = max([*peaks, *map(magnitude, features.values())])
    reach = reach_through(trace.mixtures, trace.peaks, reach)
    for index in sorted(trace.factors.keys() & features.keys()):
        product = max(max(f, -f) for f in trace.factors[index]) * magnitude(features[index])
        if product >= _WRAPS:
            raise _wraps("int64", features[index].name)
        dtype, reach = "float32", max(reach, Fraction(product * LARGEST["float32"], 2 * _WRAPS))
    return dtype, reach


def _row_of(domain: Any, width: int, names: Any) -> Any:
    """A row that stands in for data, of which only the dtype and the names matter."""
    if domain is None:
        raise InputError(
            'say what the inputs can be: pass data=X, or domain="binary", "sign" or (low, high)'
        )
    row = np.full((1, width), value_in(domain))
    return row if names is None else pd.DataFrame(row, columns=names)


def _shortest(dtypes: Iterable[Any]) -> Floats:
    floats = {dtype.name for dtype in dtypes if dtype.kind in "fc"}
    for name in sorted(floats - {"float32", "float64"}):
        raise InputError(f"{name} arithmetic is not supported; use float32 or float64")
    return "float32" if "float32" in floats else "float64"


def _refuse_wrapping(sample: Sample, trace: Trace) -> None:
    for index, factors in trace.factors.items():
        dtype = numpy_type(sample.dtypes[index])
        if dtype.kind in "iu" and (dtype.itemsize < 8 or (dtype.kind == "u" and min(factors) < 0)):
            raise _wraps(dtype, sample.names[index])


def _wraps(dtype: Any, name: str) -> InputError:
    return InputError(
        f"a whole number in transformer_weights can make the {dtype} column {quoted(name)} "
        "wrap around; write it as a float, as in 2.0"
    )


def _follows_container(probe: Probe, trace: Trace) -> bool:
    """Whether a cut can move between dense rows, which a scaler divides, and sparse ones.

    Those it multiplies by the reciprocal: 3 / 10 is not above 0.3, but 3 * 0.1 is.
    """
    if trace.peaks.keys().isdisjoint(trace.edges):
        return False
    try:
        row = np.array([probe.usual], float)
        run(probe.scores, row if probe.sample.is_sparse else sparse.csr_array(row))
    except REJECTIONS:
        return False
    return True


def _unsure(
    sample: Sample, trace: Trace, features: Mapping[int, Feature], points: Mapping[int, Any]
) -> Iterator[Unsure]:
    """The values that the estimator may treat differently in columns of other dtypes."""
    for index in sorted({*trace.paths, *trace.edges, *trace.unsure}.intersection(features)):
        name = features[index].name
        if index in trace.unsure:
            yield name, "*", "*"
            continue
        markers = [m for m in trace.markers.get(index, ()) if not isinstance(m, str)]
        edges = [*trace.edges.get(index, ()), *map(point_edge, [*markers, *points.get(index, ())])]
        is_single = is_number(features[index]) and sample.floats(index) == "float32"
        spans: list[tuple[Any, Any]] = [*unsure_spans(tuple(edges), is_single)]
        for factor in trace.factors.get(index, ()):
            spans += wrapping_spans(factor)
        if index in trace.unsure_holes:
            spans += [(None, None), *((marker, marker) for marker in markers)]
        yield from ((name, low, high) for low, high in spans)
