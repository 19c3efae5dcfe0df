"""What would work, for the estimators and options that are refused most often."""

from typing import Any

_BINS = "bin the columns with KBinsDiscretizer or BinningProcess to follow a curve"
_APART = "make those columns first, and fit and import the rest of the pipeline on them"
_ROLES = {
    "classifier": "use a linear classifier such as LogisticRegression or LinearSVC, or naive Bayes "
    "on counts, bits or categories",
    "preprocessing step": f"use the scalers, encoders, SimpleImputer or PCA; or {_APART}",
    "binning": "use OptimalBinning, whose output is constant in each bin",
    "calibrator": 'use method="sigmoid", "isotonic" or "temperature"',
}
_KINDS = {
    "Scorecard": "pass it to from_scorecard",
    "ExplainableBoostingClassifier DPExplainableBoostingClassifier": (
        "import it by itself, as in from_sklearn(pipeline[-1], data=pipeline[:-1].transform(X)); "
        "or fit it on the raw columns, which need no scaler, imputer or encoder"
    ),
    "GaussianNB": "use LinearDiscriminantAnalysis, whose scores are linear",
    "OneVsOneClassifier": "use OneVsRestClassifier",
    "FeatureUnion": "use a ColumnTransformer, whose branches may read the same columns",
    "KNNImputer IterativeImputer": "use SimpleImputer",
    "KernelPCA": "use PCA or TruncatedSVD",
    "PowerTransformer QuantileTransformer SplineTransformer PolynomialFeatures": (
        f"{_BINS}; or {_APART}"
    ),
    "CountVectorizer TfidfVectorizer TfidfTransformer HashingVectorizer Normalizer": _APART,
}
_OPTIONS = {
    "binning_transform_params": "give only metric, metric_special and metric_missing",
    "variable_names": "give each variable a different name, as text",
    "clip": "use clip=False",
    "dtype": "use float32, float64 or an integer type",
    "func": f"{_BINS}; or {_APART}",
    "kw_args": "leave it out",
    "kernel": 'use kernel="linear"',
}


def for_kind(estimator: Any, wanted: str) -> str:
    """What to use instead of an estimator that is not a supported `wanted`."""
    kind = type(estimator)
    if kind.__module__.startswith("statsmodels."):
        return "pass the fitted results to from_statsmodels"
    known = (advice for names, advice in _KINDS.items() if kind.__name__ in names.split())
    return next(known, _ROLES[wanted])


def for_option(option: str) -> str:
    return _OPTIONS.get(option, "leave it at its default; if it is new, use an earlier release")
