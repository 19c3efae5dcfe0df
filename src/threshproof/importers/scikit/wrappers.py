"""The wrappers around a classifier, which come down to its steps and a cut-off on its score.

A linear regressor is a classifier once the user gives it a cut-off. A cut-off on a probability is
followed back through any calibrator, and then through the link.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import RegressorMixin, is_regressor

from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number, exact
from threshproof.importers.additive.cuts import split
from threshproof.importers.rounding import unit_roundoff
from threshproof.importers.scikit.options import CLASSIFIERS, checked_role, steps_of

NamedSteps = list[tuple[str, Any]]

HALF = Fraction(1, 2)
_LOGISTIC = ("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis")
_MARGIN = Fraction(1, 2**40)
_LEAST_MEAN = Fraction(1, 10**30)
_LOG_GUARD = Fraction(1, 10**12)
"""What temperature scaling adds to a probability before it takes the logarithm."""
_LOG_SIZE = 32
"""A bound on the size of that logarithm."""


@dataclass(frozen=True)
class ClassCutoff:
    """The class at position `side` is given when its probability or score is at least `level`.

    If it `is_reversed`, the other class's probability or score is the one that is tested. The real
    test may go either way within `doubt` of the level, plus 16 roundings of `sensitivity`. Among
    more than two classes the largest score wins, and only the sensitivity counts. A cut-off that
    `is_stated` is the user's.
    """

    level: Number
    side: int
    on_probability: bool = False
    sensitivity: Number = 0
    doubt: Number = 0
    is_reversed: bool = False
    is_stated: bool = False


def unwrap(
    estimator: Any, cutoff: ClassCutoff | None
) -> tuple[NamedSteps, Any, ClassCutoff | None]:
    """The named preprocessing steps, the classifier, and the cut-off that is applied to it.

    `cutoff` is what decides the class from outside. With None, the estimator's `predict` does.
    """
    if isinstance(estimator, RegressorMixin) and not hasattr(estimator, "classes_"):
        return [], estimator, _on_amount(estimator, cutoff)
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
        if is_regressor(inner):
            raise InputError(f"this {kind} wraps a regressor; import that by itself, with cutoff=")
        own = (
            ClassCutoff(0, 0) if hasattr(inner, "decision_function") else ClassCutoff(HALF, 0, True)
        )
        return unwrap(inner, cutoff or own)
    return [], estimator, cutoff


def _on_amount(regressor: Any, cutoff: ClassCutoff | None) -> ClassCutoff:
    """A cut-off on what a regressor predicts, as one on its linear score."""
    checked_role(regressor, "regressor", "regressor")
    kind = type(regressor).__name__
    if not hasattr(regressor, "coef_"):
        raise InputError(f"the {kind} is not fitted; call its fit first")
    if np.shape(regressor.coef_)[:-1] not in ((), (1,)):
        raise InputError(f"the {kind} predicts several targets; fit and import one for each")
    if cutoff is None or not cutoff.is_stated:
        raise InputError(
            f"the {kind} predicts an amount; pass cutoff=, the least amount that is class 1"
        )
    link = getattr(getattr(regressor, "_base_loss", None), "link", None)
    if link is None or type(link).__name__ == "IdentityLink":
        return ClassCutoff(cutoff.level, 1)
    if not _LEAST_MEAN <= cutoff.level <= 1 / _LEAST_MEAN:
        raise InputError(
            f"the {kind} predicts amounts above 0, so its cut-off must be from 1e-30 to 1e30, "
            f"not {quoted(float(cutoff.level))}"
        )
    # A relative error in the exponential is an absolute one of that size in the score.
    return ClassCutoff(exact(math.log(cutoff.level)), 1, sensitivity=1)


def score_of(final: Any) -> Any:
    """The method that gives an estimator's linear scores."""
    if is_regressor(final):
        return getattr(final, "_linear_predictor", final.predict)
    return final.predict_joint_log_proba if is_bayes(final) else final.decision_function


def members_of(rivals: Any) -> list[tuple[NamedSteps, Any]]:
    """The steps and the linear classifier that score each class of a OneVsRestClassifier."""
    if not all(hasattr(member, "decision_function") for member in rivals.estimators_):
        raise InputError(
            "with over two classes, this OneVsRestClassifier compares probabilities, which tie "
            "when they round to 0 or 1; wrap a linear classifier, or use naive Bayes by itself"
        )
    return [unwrap(member, ClassCutoff(0, 1))[:2] for member in rivals.estimators_]


def inputs_of(estimator: Any) -> tuple[int, Any] | None:
    """The number of columns that an estimator or step takes, with their names or None."""
    match type(estimator).__name__:
        case "Pipeline":
            inner = [step for _, step in steps_of(estimator, estimator.steps)]
            return next(filter(None, map(inputs_of, inner)), None)
        case "FeatureUnion":
            branches = (inputs_of(step) for _, step in estimator.transformer_list)
            return next(filter(None, branches), None)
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


def _threshold(wrapper: Any, inner: Any) -> ClassCutoff:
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
    return ClassCutoff(exact(level), side, on_probability)


def _is_multilabel(final: Any) -> bool:
    binarizer = getattr(final, "_label_binarizer", getattr(final, "label_binarizer_", None))
    return str(getattr(binarizer, "y_type_", "")).startswith("multilabel")


def is_bayes(final: Any) -> bool:
    return hasattr(final, "predict_joint_log_proba")


def on_score(final: Any, cutoff: ClassCutoff) -> ClassCutoff:
    """The same cut-off on a classifier's score, or on the difference of its two scores."""
    if not cutoff.on_probability:
        return cutoff
    kind, doubt = type(final).__name__, cutoff.doubt
    loss = final.loss if kind == "SGDClassifier" else None
    if kind not in _LOGISTIC and not is_bayes(final) and loss not in ("log_loss", "modified_huber"):
        raise InputError(
            f"the probabilities of this {kind} are not a function of its score; put the threshold "
            "on its decision_function, or wrap it in CalibratedClassifierCV(ensemble=False)"
        )
    if is_bayes(final):  # the only kind whose probabilities a calibrator reads, in its own dtype
        is_double = final.feature_log_prob_[0].dtype == np.float64
        unit = unit_roundoff("float64" if is_double else "float32")
        doubt += 32 * unit * cutoff.sensitivity
    (low, first), (high, second) = _logit(cutoff.level - doubt), _logit(cutoff.level + doubt)
    if loss == "modified_huber":
        return ClassCutoff(2 * cutoff.level - 1, cutoff.side, sensitivity=2)
    level, doubt = (low + high) * HALF, (high - low) * HALF
    return ClassCutoff(level, cutoff.side, False, max(first, second), doubt, cutoff.is_reversed)


def _logit(level: Number) -> tuple[Number, Number]:
    """The log-odds of a probability, and how far they move for each unit of error in it."""
    if not _MARGIN < level < 1 - _MARGIN:
        raise InputError(
            f"a probability cut-off must be well between 0 and 1, not {quoted(float(level))}; "
            "choose one from 1e-12 to 1 - 1e-12, before any calibration"
        )
    context, odds = Context(prec=40), Fraction(level) / (1 - level)
    log_odds = context.ln(context.divide(Decimal(odds.numerator), Decimal(odds.denominator)))
    return exact(log_odds), 1 / (Fraction(level) * (1 - level))


def calibrated(wrapper: Any, cutoff: ClassCutoff | None) -> tuple[Any, ClassCutoff]:
    """The estimator in a CalibratedClassifierCV, and the cut-off on what its calibrator reads."""
    pair, *others = wrapper.calibrated_classifiers_
    if others:
        raise InputError(
            f"this CalibratedClassifierCV averages {len(others) + 1} calibrated classifiers, which "
            "is no threshold on one score; fit it with ensemble=False"
        )
    if cutoff and (cutoff.sensitivity or cutoff.doubt or not cutoff.on_probability):
        raise InputError("a CalibratedClassifierCV is supported as the only one; calibrate once")
    inner, (calibrator, *others) = pair.estimator, pair.calibrators
    for part in (pair, calibrator):
        checked_role(part, "calibrator", "calibrator")
    if len(inner.classes_) != len(wrapper.classes_):
        raise InputError("the calibrator has other classes than its estimator; fit both on all")
    if others:
        raise InputError(
            "with over two classes, a calibrator for each one bends the boundaries between them; "
            'use method="temperature", or import the estimator before calibration'
        )
    if len(wrapper.classes_) > 2:  # a softmax keeps the order of scores, but can round two alike
        return inner, ClassCutoff(
            0, 0, sensitivity=1 / Fraction(float(calibrator.beta_)) + _LOG_SIZE
        )
    # `predict` gives the first class on a tie.
    cutoff, on_probability = cutoff or ClassCutoff(HALF, 0), not hasattr(inner, "decision_function")
    if type(calibrator).__name__ == "IsotonicRegression":
        return inner, replace(_isotonic(calibrator, cutoff), on_probability=on_probability)
    if type(calibrator).__name__ == "_SigmoidCalibration":
        found = _sigmoid(-exact(calibrator.a_), -exact(calibrator.b_), cutoff)
        if on_probability:  # the first class's probability is 1 less the second's, not minus it
            level = found.level + (found.side == found.is_reversed)
            found = replace(found, level=level, sensitivity=found.sensitivity + 2)
        return inner, replace(found, on_probability=on_probability)
    # Temperature scaling takes the softmax of -s and s for a score, or else of log-probabilities.
    found = _sigmoid(exact(float(calibrator.beta_)) * (1 if on_probability else 2), 0, cutoff)
    if on_probability:
        level, sensitivity = exact(expit(float(found.level))), found.sensitivity + _LOG_SIZE
        found = ClassCutoff(level, found.side, True, sensitivity, 2 * _LOG_GUARD)
    return inner, found


def _sigmoid(slope: Number, offset: Number, cutoff: ClassCutoff) -> ClassCutoff:
    """The cut-off on s, where the second class has the log-odds `slope * s + offset`."""
    if not slope:
        raise _constant(*[expit(float(offset))] * 2)
    (log_odds, sensitivity), size = _logit(cutoff.level), Fraction(max(slope, -slope))
    level = exact(float((log_odds - (offset if cutoff.side else -offset)) / size))
    sensitivity = (sensitivity + max(log_odds, -log_odds) + max(offset, -offset)) / size
    return ClassCutoff(level, cutoff.side, sensitivity=sensitivity, is_reversed=slope < 0)


def _isotonic(calibrator: Any, cutoff: ClassCutoff) -> ClassCutoff:
    """The cut-off on what an isotonic calibrator reads, found by running it.

    Between two knots, each operation keeps the order of its inputs. So the class changes at most
    once there, and the knots with their neighbours show every change. A ramp can overshoot the flat
    stretch after it by a rounding. If the cut-off is at that height, all the stretch is in doubt.
    """
    knots, level = calibrator.X_thresholds_, float(cutoff.level)

    def is_second(scores: Any) -> Any:
        second = calibrator.predict(np.array(scores)).astype(float)
        return np.minimum(second, 1) >= level if cutoff.side else 1 - second < level

    beside = [np.nextafter(knots, knots.dtype.type(way)) for way in (-np.inf, np.inf)]
    scores = np.unique([knots, *beside]).tolist()
    classes = is_second(scores)
    if classes[0] or not classes[-1]:
        raise _constant(*calibrator.y_thresholds_[[0, -1]])
    rises = np.flatnonzero(classes[1:] > classes[:-1])
    low, high = (_first(is_second, *scores[rise : rise + 2]) for rise in rises[[0, -1]])
    return ClassCutoff((low + high) * HALF, 1, doubt=(high - low) * HALF)


def _first(test: Callable[[Any], Any], low: float, high: float) -> Number:
    """The least float that passes a monotone test, which `low` fails and `high` passes."""
    while len(values := split("float64", low, high)) > 2:
        place = int(np.argmax(test(values)))
        low, high = values[place - 1 : place + 1]
    return exact(high)


def _constant(least: float, most: float) -> InputError:
    return InputError(
        f"the calibrated probability of the second class stays from {least:.3g} to {most:.3g}, so "
        "every row gets one class; choose a cut-off between those, or calibrate on more rows"
    )
