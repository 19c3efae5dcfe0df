"""The refusals that a fuzzed import may rightly meet, each only in the case that needs it.

That case is read off the fitted source and its data, and never off threshproof's own findings.
"""

import numpy as np
import pandas as pd

SHORT = ("int8", "uint8", "int16", "int32")


def parts(estimator):
    """An estimator, and all those inside it."""
    if hasattr(estimator, "get_params") or hasattr(estimator, "calibrators"):
        return [estimator, *parts(vars(estimator))]
    estimator = list(estimator.values()) if isinstance(estimator, dict) else estimator
    inner = estimator if isinstance(estimator, list | tuple) else ()
    return [part for each in inner for part in parts(each)]


def named(estimator, ending):
    """The parts whose classes have a name with this ending."""
    return [part for part in parts(estimator) if type(part).__name__.endswith(ending)]


def of_range(trial, index, is_float):
    """Words from each right refusal of a range that is stated for a column."""
    column, name = trial.columns[index], trial.names[index]
    if column.is_text or column.is_listed or trial.truncates:
        yield f"{name!r} is categorical, so it has no range"
    if is_float and trial.is_fixed[index] and "float" not in str(column.dtype).lower():
        yield f"floats in {name!r} would change"


def of_estimator(drawn):
    """Words from each right refusal of a scikit-learn estimator."""
    yield from _of_steps(drawn)
    yield from _of_bayes(drawn)
    yield from _of_wrappers(drawn)


def _of_steps(drawn):
    estimator = drawn.estimator
    for step in parts(estimator):
        kind = type(step).__name__
        if vars(step).get("clip"):
            yield f"{kind} with clip=True"
        if not vars(step).get("copy", True) and (drawn.overwrites or _rivals(estimator)):
            yield f"{kind} with copy=False may overwrite a column"
    for step in named(estimator, "ColumnTransformer"):
        for branch, _, columns in step.transformers:
            if isinstance((step.transformer_weights or {}).get(branch), int):
                yield from _of_whole_weight(drawn, columns)
    for step in named(estimator, "FeatureUnion"):
        if any(isinstance(weight, int) for weight in (step.transformer_weights or {}).values()):
            yield from _of_whole_weight(drawn, drawn.names)
    has_codes = any(step.special_codes for step in named(estimator, "BinningProcess"))
    if has_codes and named(estimator, "Scaler"):
        yield "special codes must be binned before any scaler"


def _of_whole_weight(drawn, weighted):
    for index, name in enumerate(drawn.names):
        dtype = drawn.data.dtypes[name] if drawn.form == "frame" else drawn.data.dtype
        if (name in weighted or index in weighted) and str(dtype).lower() in SHORT:
            yield f"column {name!r} wrap around"


def _of_bayes(drawn):
    for bayes in named(drawn.estimator, "NB"):
        kind = type(bayes).__name__
        is_cut = kind == "CategoricalNB" or getattr(bayes, "binarize", None) is not None
        if is_cut and drawn.is_mixed:
            yield "a component of PCA"
        if kind == "CategoricalNB":  # it takes only the whole numbers that it has counted
            yield "Negative values in data passed to CategoricalNB"
            yield "is out of bounds for axis 1"
        elif hasattr(bayes, "feature_log_prob_"):
            logs = bayes.feature_log_prob_
            if not np.isfinite(logs).all() or (kind == "BernoulliNB" and (logs >= 0).any()):
                yield f"the {kind} has infinite or NaN scores"


def _of_wrappers(drawn):
    estimator = drawn.estimator
    thresholds = named(estimator, ("ThresholdClassifier", "ThresholdClassifierCV"))
    if thresholds and drawn.cutoff is not None:
        yield "a cut-off of its own"
    for level in (vars(wrapper).get("best_threshold_", 0.5) for wrapper in thresholds):
        if np.isnan(level):
            yield "has the threshold nan"
        elif not 1e-12 < level < 1 - 1e-12:
            yield "well between 0 and 1"
    for wrapper in _rivals(estimator):
        if not hasattr(wrapper.estimators_[0], "decision_function"):
            yield "compares probabilities"
    for wrapper in named(estimator, "CalibratedClassifierCV"):
        if named(wrapper.estimator, "CalibratedClassifierCV"):
            yield "calibrate once"
        if any(_has_a_knot_at_certainty(each) for each in named(wrapper, "IsotonicRegression")):
            yield "well between 0 and 1"
        if pd.unique(drawn.predict(drawn.data)).size == 1:
            yield "so every row gets one class"
            yield "well between 0 and 1"  # a nearly flat calibrator puts the cut-off out of reach


def _has_a_knot_at_certainty(isotonic):
    """Whether it tells apart probabilities that are within rounding of 0 or of 1."""
    knots = isotonic.X_thresholds_
    is_of_probabilities = knots.min() >= 0 and knots.max() <= 1
    return is_of_probabilities and not 1e-12 < knots.min() <= knots.max() < 1 - 1e-12


def _rivals(estimator):
    """The fitted OneVsRestClassifiers with over two classes, whose members read the same rows."""
    wrappers = named(estimator, "OneVsRestClassifier")
    return [wrapper for wrapper in wrappers if len(getattr(wrapper, "estimators_", ())) > 1]
