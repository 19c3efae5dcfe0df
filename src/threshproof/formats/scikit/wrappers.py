"""The wrappers around a classifier, which come down to its steps and a cut-off on its score."""

from typing import Any

import numpy as np

from threshproof.formats.scikit.cutoffs import HALF, Cutoff, calibrated
from threshproof.formats.scikit.options import CLASSIFIERS, checked_role, steps_of
from threshproof.model.errors import InputError
from threshproof.model.numbers import exact

Steps = list[tuple[str, Any]]


def unwrap(estimator: Any, cutoff: Cutoff | None) -> tuple[Steps, Any, Cutoff | None]:
    """The named preprocessing steps, the classifier, and the cut-off that is applied to it.

    `cutoff` is what decides the class from outside. With None, the estimator's `predict` does.
    """
    role, kind = checked_role(estimator, "classifier", *CLASSIFIERS), type(estimator).__name__
    if kind == "Pipeline":
        steps, final, cutoff = unwrap(estimator.steps[-1][1], cutoff)
        return [*steps_of(estimator, estimator.steps[:-1]), *steps], final, cutoff
    if kind == "FrozenEstimator":
        return unwrap(estimator.estimator, cutoff)
    if not hasattr(estimator, "best_estimator_" if role == "search" else "classes_"):
        how = " with refit=True" * (role == "search")
        raise InputError(f"the {kind} is not fitted; call its fit{how} first")
    if role == "search":
        return unwrap(estimator.best_estimator_, cutoff)
    classes = estimator.classes_
    if np.ndim(classes) != 1 or len(classes) < 2 or _is_multilabel(estimator):
        raise InputError(
            f"the {kind} must choose one of two or more classes; "
            "with several labels to a row, fit and import a classifier for each label"
        )
    if len(classes) > 2 and (role == "threshold" or (cutoff and cutoff.is_stated)):
        raise InputError("a cut-off needs two classes; without one, the largest score wins")
    if role == "threshold":
        if cutoff and cutoff.is_stated:
            raise InputError("the estimator already has a cut-off of its own; leave out cutoff=")
        # Its probabilities and scores are the inner estimator's, so an outer cut-off skips its own.
        inner = getattr(estimator, "estimator_", estimator.estimator)
        return unwrap(inner, cutoff or _threshold(estimator, inner))
    if kind == "CalibratedClassifierCV":
        return unwrap(*calibrated(estimator, cutoff))
    if kind == "OneVsRestClassifier" and len(classes) == 2:
        # The second class needs a score above 0, or else a probability above a half.
        (inner,) = estimator.estimators_
        own = Cutoff(0, 0) if hasattr(inner, "decision_function") else Cutoff(HALF, 0, True)
        return unwrap(inner, cutoff or own)
    return [], estimator, cutoff


def members_of(rivals: Any) -> list[tuple[Steps, Any]]:
    """The steps and the linear classifier that score each class of a OneVsRestClassifier."""
    if not all(hasattr(member, "decision_function") for member in rivals.estimators_):
        raise InputError(
            "with over two classes, this OneVsRestClassifier compares probabilities, which tie "
            "when they round to 0 or 1; wrap a linear classifier, or use naive Bayes by itself"
        )
    return [unwrap(member, Cutoff(0, 1))[:2] for member in rivals.estimators_]


def inputs_of(estimator: Any) -> tuple[int, Any] | None:
    """The number of columns that an estimator or step takes, with their names or None."""
    match type(estimator).__name__:
        case "Pipeline":
            inner = [step for _, step in steps_of(estimator, estimator.steps)]
            return next(filter(None, map(inputs_of, inner)), None)
        case "FrozenEstimator":
            return inputs_of(estimator.estimator)
        case "OneVsRestClassifier":
            steps, final = members_of(estimator)[0]
            return next(filter(None, map(inputs_of, [*(step for _, step in steps), final])), None)
        case "BinningProcess":
            return len(estimator.variable_names), estimator.variable_names
    if hasattr(estimator, "n_features_in_"):
        return estimator.n_features_in_, getattr(estimator, "feature_names_in_", None)
    return (np.shape(estimator.coef_)[-1], None) if hasattr(estimator, "coef_") else None


def _threshold(wrapper: Any, inner: Any) -> Cutoff:
    kind, method = type(wrapper).__name__, wrapper.response_method
    on_probability = method == "predict_proba" or (
        method == "auto" and hasattr(inner, "predict_proba")
    )
    if kind == "FixedThresholdClassifier":
        level, label = wrapper.threshold, wrapper.pos_label
        level = on_probability / 2 if isinstance(level, str) else level
    else:
        level, label = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    if not np.isfinite(float(level)):
        raise InputError(f"the {kind} has the threshold {level}; it needs a finite one")
    side = 1 if label is None else list(inner.classes_).index(label)
    return Cutoff(exact(level), side, on_probability)


def _is_multilabel(final: Any) -> bool:
    binarizer = getattr(final, "_label_binarizer", getattr(final, "label_binarizer_", None))
    return str(getattr(binarizer, "y_type_", "")).startswith("multilabel")
