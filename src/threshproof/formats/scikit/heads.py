"""The last step of an estimator: linear scores over columns, and how they become a class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn import preprocessing

from threshproof.formats.scikit.affine import Column, Route
from threshproof.formats.scikit.options import checked_role
from threshproof.formats.scikit.tracing import Trace
from threshproof.model.errors import InputError, quoted
from threshproof.model.numbers import Number, exact

_LOGISTIC = ("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis")


@dataclass(frozen=True)
class Cutoff:
    """The class at position `side` is given when its probability or score is at least `level`."""

    level: Number
    side: int
    on_probability: bool


@dataclass(frozen=True)
class Head:
    """`weights @ finish(columns) + biases`, in the floats that the estimator itself uses.

    `sizes` bounds the magnitudes that its arithmetic adds up for each weight, in `additions` more
    operations than there are columns.
    """

    columns: list[Column]
    weights: Any
    biases: Any
    sizes: Any
    ties: Literal["first", "last"] = "first"
    additions: int = 0
    finish: Callable[[Any], Any] = lambda matrix: matrix


def unwrap(estimator: Any) -> tuple[list[tuple[str, Any]], Any, Cutoff | None]:
    """The named preprocessing steps, the classifier, and the cut-off that a wrapper applies."""
    role = checked_role(
        estimator, "classifier", "linear", "bayes", "search", "threshold", "container"
    )
    kind = type(estimator).__name__
    if kind == "Pipeline":
        steps, final, cutoff = unwrap(estimator.steps[-1][1])
        return [*estimator.steps[:-1], *steps], final, cutoff
    if kind == "FrozenEstimator":
        return unwrap(estimator.estimator)
    if not hasattr(estimator, "best_estimator_" if role == "search" else "classes_"):
        raise InputError(f"the {kind} is not fitted")
    if role == "search":
        return unwrap(estimator.best_estimator_)
    if role == "threshold":
        inner = getattr(estimator, "estimator_", estimator.estimator)
        steps, final, _ = unwrap(inner)
        method = estimator.response_method
        on_probability = method == "predict_proba" or (
            method == "auto" and hasattr(inner, "predict_proba")
        )
        if kind == "FixedThresholdClassifier":
            level, label = estimator.threshold, estimator.pos_label
            level = on_probability / 2 if isinstance(level, str) else level
        else:
            level, label = estimator.best_threshold_, estimator._curve_scorer._get_pos_label()
        if not np.isfinite(float(level)):
            raise InputError(f"the {kind} has the threshold {level}")
        side = 1 if label is None else list(inner.classes_).index(label)
        return steps, final, Cutoff(exact(level), side, on_probability)
    return [], estimator, None


def head_of(final: Any, columns: list[Column], trace: Trace, route: Route) -> Head:
    kind = type(final).__name__
    if np.ndim(final.classes_) != 1 or len(final.classes_) < 2 or _is_multilabel(final):
        raise InputError(f"the {kind} must choose one of two or more classes")
    if is_bayes(final):
        head = _bayes(final, columns, trace, route)
    elif kind == "SVC":
        if len(final.classes_) != 2:
            raise InputError("SVC is supported with two classes")
        # It predicts from its support vectors, whose terms can be far larger than its weights.
        sizes = abs(_dense(final.dual_coef_)) @ abs(_dense(final.support_vectors_)) * 2
        additions = len(final.support_) + 2
        head = Head(columns, _dense(final.coef_), final.intercept_, sizes, "last", additions)
    else:
        weights = np.atleast_2d(_dense(final.coef_))
        head = Head(columns, weights, np.broadcast_to(final.intercept_, len(weights)), abs(weights))
    if not (np.isfinite(head.weights).all() and np.isfinite(head.biases).all()):
        raise InputError(f"the {kind} has infinite or NaN scores; for naive Bayes, use alpha > 0")
    return head


def is_bayes(final: Any) -> bool:
    return hasattr(final, "predict_joint_log_proba")


def _is_multilabel(final: Any) -> bool:
    return str(getattr(getattr(final, "_label_binarizer", None), "y_type_", "")).startswith(
        "multilabel"
    )


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def _bayes(final: Any, columns: list[Column], trace: Trace, route: Route) -> Head:
    logs, priors = final.feature_log_prob_, final.class_log_prior_
    if type(final).__name__ == "CategoricalNB":
        counts = [table.shape[1] for table in logs]
        owners = np.repeat(np.arange(len(counts)), counts)
        values = np.concatenate([np.arange(count) for count in counts])
        listed = [trace.listed(c, np.arange(n)) for c, n in zip(columns, counts, strict=True)]
        for column in columns:  # it truncates a number before it looks it up
            trace.close(column)

        def one_hot(matrix: Any) -> Any:
            return np.asarray(matrix).astype(int)[:, owners] == values

        weights = np.hstack(logs)
        return Head(
            [listed[owner] for owner in owners], weights, priors, abs(weights), finish=one_hot
        )
    if type(final).__name__ == "MultinomialNB":
        return Head(columns, logs, priors, abs(logs))
    with np.errstate(divide="ignore", invalid="ignore"):
        absent = np.log(1 - np.exp(logs))
        head = Head(
            columns, logs - absent, priors + absent.sum(axis=1), abs(logs - absent), additions=8
        )
    if final.binarize is None:
        return head

    def binarized(matrix: Any) -> Any:
        return preprocessing.binarize(matrix, threshold=final.binarize)

    cut = trace.binarized(columns, final.binarize, lambda table: binarized(route(table)))
    return replace(head, columns=cut, finish=binarized)


def score_level(final: Any, cutoff: Cutoff) -> tuple[Number, Number]:
    """The score of the cut-off's own class at which it is met, and that score's sensitivity.

    The sensitivity is how far the score moves for each unit of error in the probability.
    """
    kind, level = type(final).__name__, cutoff.level
    if len(final.classes_) != 2:
        raise InputError("a cut-off needs two classes")
    if not cutoff.on_probability:
        return level, 0
    if not Fraction(1, 2**40) < level < 1 - Fraction(1, 2**40):
        raise InputError(
            f"a probability cut-off must be well between 0 and 1, not {quoted(float(level))}"
        )
    loss = final.loss if kind == "SGDClassifier" else None
    if loss == "modified_huber":
        return 2 * level - 1, 2
    if kind not in _LOGISTIC and not is_bayes(final) and loss != "log_loss":
        raise InputError(f"the probabilities of this {kind} are not a function of its score")
    context, odds = Context(prec=40), Fraction(level) / (1 - level)
    log_odds = context.ln(context.divide(Decimal(odds.numerator), Decimal(odds.denominator)))
    return exact(log_odds), 1 / (Fraction(level) * (1 - level))
