"""The last step of an estimator, as linear scores over columns.

Components, as from PCA, are folded into the scores that read them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from sklearn import preprocessing

from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number, exact
from threshproof.importers.additive.columns import Column, Mixture, Route, dense
from threshproof.importers.additive.scores import Head
from threshproof.importers.scikit.tracing import Tracer, joined, pick
from threshproof.importers.scikit.wrappers import is_bayes, members_of

_UPWARDS = 1 + 2**-20
"""More than float64 can lose in a sum of magnitudes."""


def head_of(final: Any, columns: list[Column], trace: Tracer, route: Route) -> Head:
    kind = type(final).__name__
    if is_bayes(final):
        with located(kind):
            head = _bayes(final, columns, trace, route)
    elif kind == "OneVsRestClassifier":
        head = _one_vs_rest(final, columns, trace, route)
    elif kind in ("SVC", "SVR"):
        if kind == "SVC" and len(final.classes_) != 2:
            raise InputError(
                "SVC is supported with two classes; for more, wrap it in OneVsRestClassifier "
                "or use LinearSVC"
            )
        # It predicts from its support vectors, whose terms can be far larger than its weights.
        sizes = abs(dense(final.dual_coef_)) @ abs(dense(final.support_vectors_)) * 2
        additions = len(final.support_) + 2
        head = Head(columns, dense(final.coef_), final.intercept_, sizes, "last", additions)
        head = replace(head, route=route)
    else:
        weights = np.atleast_2d(dense(final.coef_))
        biases = np.broadcast_to(final.intercept_, len(weights))
        head = Head(columns, weights, biases, abs(weights), route=route)
    if not (np.isfinite(head.weights).all() and np.isfinite(head.biases).all()):
        raise InputError(
            f"the {kind} has infinite or NaN scores; fit it again, with alpha > 0 for naive Bayes"
        )
    return head


def _one_vs_rest(final: Any, columns: list[Column], trace: Tracer, route: Route) -> Head:
    """A score from each member. One with steps of its own scores only the columns that it makes."""
    members, heads = members_of(final), []
    shared = [column._replace(is_shared=True) for column in columns]
    for label, (steps, member) in zip(final.classes_, members, strict=True):
        with located(f"the estimator of class {quoted(label)}"):
            own, way = trace.chain(steps, shared, route)
            heads.append(head_of(member, own, trace, way))
        trace.dtypes.add(heads[-1].weights.dtype)
    stack: Any = np.vstack
    if any(steps for steps, _ in members):
        columns, route = [c for h in heads for c in h.columns], joined([h.route for h in heads])
        stack = _diagonal
    weights, sizes = stack([h.weights for h in heads]), stack([h.sizes for h in heads])
    biases, additions = np.hstack([h.biases for h in heads]), max(h.additions for h in heads)
    return Head(columns, weights, biases, sizes, additions=additions, route=route)


def _diagonal(blocks: list[Any]) -> Any:
    return block_diag(*blocks)


def _bayes(final: Any, columns: list[Column], trace: Tracer, route: Route) -> Head:
    logs, priors = final.feature_log_prob_, final.class_log_prior_
    if type(final).__name__ == "CategoricalNB":
        counts = [table.shape[1] for table in logs]
        owners = np.repeat(np.arange(len(counts)), counts)
        values = np.concatenate([np.arange(count) for count in counts])
        listed = [trace.listed(c, np.arange(n)) for c, n in zip(columns, counts, strict=True)]
        for column in columns:  # it truncates a number before it looks it up
            trace.close(column)

        def one_hot(table: Any) -> Any:
            return np.asarray(route(table)).astype(int)[:, owners] == values

        weights = np.hstack(logs)
        return Head([listed[o] for o in owners], weights, priors, abs(weights), route=one_hot)
    if type(final).__name__ == "MultinomialNB":
        return Head(columns, logs, priors, abs(logs), route=route)
    if type(final).__name__ == "ComplementNB":  # it ignores its priors
        return Head(columns, logs, np.zeros(len(logs)), abs(logs), route=route)
    with np.errstate(divide="ignore", invalid="ignore"):
        absent = np.log(1 - np.exp(logs))
        weights, biases = logs - absent, priors + absent.sum(axis=1)
    head = Head(columns, weights, biases, abs(weights), additions=8, route=route)
    if final.binarize is None:
        return head

    def binarized(table: Any) -> Any:
        return preprocessing.binarize(route(table), threshold=final.binarize)

    cut = trace.binarized(columns, final.binarize, binarized)
    return replace(head, columns=cut, route=binarized)


def unmixed(head: Head, mixtures: Sequence[Mixture]) -> Head:
    """The same scores over the columns that go into the mixtures, which each have one feature.

    The sizes are what the weights would be if no signs cancelled on the way. Both the estimator's
    sums and the folding here lose at most so many roundings of those.
    """
    for mixture in reversed(mixtures):
        is_mixed = np.array([column.source in mixture.sources for column in head.columns])
        mixed, kept = np.flatnonzero(is_mixed).tolist(), np.flatnonzero(~is_mixed).tolist()
        if not (columns := [head.columns[place] for place in mixed]):
            continue
        slopes, offsets, reaches = np.array(
            [(c.slope, c.offset, c.reach) for c in columns], float
        ).T
        rows = mixture.components[[mixture.sources.index(column.source) for column in columns]]
        rows, weights, sizes = slopes[:, None] * rows, head.weights[:, mixed], head.sizes[:, mixed]
        head = replace(
            head,
            columns=[*(head.columns[place] for place in kept), *mixture.inputs],
            route=joined([*[pick(head.route, kept)] * bool(kept), mixture.route]),
            weights=np.hstack([head.weights[:, kept], weights @ rows]),
            biases=head.biases + weights @ offsets,
            sizes=np.hstack([head.sizes[:, kept], sizes @ abs(rows) * _UPWARDS]),
            reaches=(head.reaches + abs(head.biases) + 2 * (sizes @ reaches)) * _UPWARDS,
            additions=head.additions + 2 * (len(columns) + max(c.roundings for c in columns)),
        )
    return head


def reach_through(
    mixtures: Sequence[Mixture], peaks: Mapping[int, tuple[Number, Number]], reach: Number
) -> Number:
    """A bound on the size of values computed from components. `reach` bounds all earlier ones."""
    for mixture in mixtures:
        totals = map(exact, abs(mixture.components).sum(axis=1) * _UPWARDS)
        pairs = zip(map(peaks.__getitem__, mixture.sources), totals, strict=True)
        reach = max(reach, *(gain * total * reach + offset for (gain, offset), total in pairs))
    return reach
