"""Every estimator that is imported, with each of its options.

What is not listed is refused, with advice on what would work.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from threshproof.core.errors import InputError, quoted

Classifier = Literal["linear", "bayes", "search", "threshold", "wrapper", "container"]
Role = Literal[Classifier, "regressor", "vectorizer", "step", "selector", "calibrator", "binning"]
CLASSIFIERS: tuple[Role, ...] = get_args(Classifier)
Test = Callable[[Any], bool]
_SOLVING = "fit_intercept class_weight max_iter tol random_state verbose n_jobs warm_start"
_LOGISTIC = f"{_SOLVING} penalty dual solver intercept_scaling"
_DESCENT = f"""{_SOLVING} penalty alpha l1_ratio shuffle eta0 early_stopping validation_fraction
    n_iter_no_change"""
_PRIORS = "alpha force_alpha fit_prior class_prior"
_SEARCH = "estimator scoring n_jobs refit cv verbose error_score return_train_score"
_HALVING = f"""{_SEARCH} factor resource max_resources min_resources aggressive_elimination
    random_state"""
_RARE = "categories min_frequency max_categories"
_WRAPPED = "estimator importance_getter"
_SVD = "n_components tol n_oversamples power_iteration_normalizer random_state"
_BINS = """max_n_prebins min_prebin_size min_n_bins max_n_bins min_bin_size max_bin_size max_pvalue
    max_pvalue_policy split_digits verbose"""
_BINNING = """name prebinning_method monotonic_trend outlier_detector outlier_params user_splits
    user_splits_fixed time_limit"""

_REGRESSORS = """LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV
    LassoLars LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV
    BayesianRidge ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor SGDRegressor
    LinearSVR PoissonRegressor GammaRegressor"""
_REGRESSION = f"""{_DESCENT} C alphas alpha_1 alpha_2 alpha_init alpha_per_target average
    compute_score copy copy_X criterion cv dual eps epsilon fit_path gcv_mode intercept_scaling
    jitter lambda_1 lambda_2 lambda_init learning_rate loss max_n_alphas max_subpopulation n_alphas
    n_nonzero_coefs n_subsamples noise_variance positive power_t precompute quantile scoring
    selection solver solver_options store_cv_results threshold_lambda"""
_KERNEL = f"{_SOLVING} C degree gamma coef0 shrinking cache_size"
_VOCABULARY = "max_df min_df max_features vocabulary"

_USE_BINS = "bin the columns with KBinsDiscretizer or BinningProcess to follow a curve"
_MAKE_APART = "make those columns first, and fit and import the rest of the pipeline on them"
_ADVICE_BY_ROLE = {
    "classifier": "use a linear classifier such as LogisticRegression or LinearSVC, or naive Bayes "
    "on counts, bits or categories",
    "regressor": "use a linear one, such as LinearRegression, Ridge or PoissonRegressor",
    "vectorizer": "use CountVectorizer, or TfidfVectorizer with norm=None",
    "preprocessing step": f"use the scalers, encoders, SimpleImputer or PCA; or {_MAKE_APART}",
    "binning": "use OptimalBinning, whose output is constant in each bin",
    "calibrator": 'use method="sigmoid", "isotonic" or "temperature"',
}
_ADVICE_BY_KIND = {
    "Scorecard": "pass it to from_scorecard",
    "ExplainableBoostingClassifier DPExplainableBoostingClassifier": (
        "import it by itself, as in from_sklearn(pipeline[-1], data=pipeline[:-1].transform(X)); "
        "or fit it on the raw columns, which need no scaler, imputer or encoder"
    ),
    "GaussianNB": "use LinearDiscriminantAnalysis, whose scores are linear",
    "OneVsOneClassifier": "use OneVsRestClassifier",
    "KNNImputer IterativeImputer": "use SimpleImputer",
    "KernelPCA": "use PCA or TruncatedSVD",
    "PowerTransformer QuantileTransformer SplineTransformer PolynomialFeatures": (
        f"{_USE_BINS}; or {_MAKE_APART}"
    ),
    "CountVectorizer TfidfVectorizer": (
        f"make it the first step of the whole pipeline, and its only vectorizer; or {_MAKE_APART}"
    ),
    "HashingVectorizer": "use CountVectorizer, which keeps the words",
    "Normalizer": _MAKE_APART,
}
_ADVICE_BY_OPTION = {
    "binning_transform_params": "give only metric, metric_special and metric_missing",
    "variable_names": "give each variable a different name, as text",
    "clip": "use clip=False",
    "dtype": "use float32, float64 or an integer type",
    "func": f"{_USE_BINS}; or {_MAKE_APART}",
    "kw_args": "leave it out",
    "kernel": 'use kernel="linear"',
    "norm": "it makes each word's weight depend on the others, so fit with norm=None",
    "sublinear_tf": "its logarithm is a curve, so fit with sublinear_tf=False or binary=True",
    "input": "read the files yourself, and pass their texts",
    **dict.fromkeys(
        ("analyzer", "tokenizer", "preprocessor", "strip_accents"),
        "a model cannot hold a function, so use the built-in options, such as token_pattern, "
        "or apply it to the texts first",
    ),
}


class SupportedOptions(NamedTuple):
    role: Role
    fitting: frozenset[str]
    modelled: dict[str, Test]
    packages: tuple[str, ...] = ("sklearn",)


def _options(role: Role, fitting: str = "", **modelled: Test) -> SupportedOptions:
    return SupportedOptions(role, frozenset(fitting.split()), modelled)


def _optbinning(role: Role, fitting: str, **modelled: Test) -> SupportedOptions:
    options = _options(role, f"{_BINS} {fitting}", **modelled)
    return options._replace(packages=("optbinning",))


def _one_of(*values: Any) -> Test:
    return lambda value: isinstance(value, str | int | None) and value in values


def _either(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


def _number(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) < np.inf


def _blank(value: Any) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and value != value)


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _dtype(value: Any) -> bool:
    return np.dtype(value).kind in "biu" or np.dtype(value).name in ("float32", "float64")


def _weights(value: Any) -> bool:
    return value is None or all(map(_number, value.values()))


def _codes(value: Any) -> bool:
    return value is None or isinstance(value, list | dict | np.ndarray)


def _per_variable(value: Any) -> bool:
    """Whether each variable's transform options keep one output for each bin, code or blank."""
    known = {"metric", "metric_special", "metric_missing"}
    unread = {"show_digits", "check_input"}
    return value is None or all({*known, *unread}.issuperset(own) for own in value.values())


def _nested(_: Any) -> bool:
    """Estimators inside another are checked when the import reaches them."""
    return True


_FLAG, _OFF, _NONE = _one_of(False, True), _one_of(False), _one_of(None)
_RESPONSE = _one_of("auto", "predict_proba", "decision_function")
_ANY_VARIABLE: dict[str, Test] = {
    "special_codes": _codes,
    "dtype": _one_of("numerical", "categorical"),
    "cat_unknown": _either(_blank, _number, _text),
}
_ANY_VECTORIZER: dict[str, Test] = {
    "input": _one_of("content"),
    "encoding": _text,
    "decode_error": _text,
    "strip_accents": _either(_NONE, _OFF, _text),
    "lowercase": _FLAG,
    "preprocessor": _NONE,
    "tokenizer": _NONE,
    "analyzer": _text,
    "stop_words": lambda words: not callable(words),
    "token_pattern": _either(_NONE, _text),
    "ngram_range": lambda sizes: len(sizes) == 2,
    "binary": _FLAG,
    "dtype": _dtype,
}

SUPPORTED: dict[str, SupportedOptions] = {
    **dict.fromkeys(_REGRESSORS.split(), _options("regressor", _REGRESSION)),
    "TweedieRegressor": _options(
        "regressor", f"{_REGRESSION} power", link=_one_of("auto", "identity", "log")
    ),
    "SVR": _options("regressor", f"{_KERNEL} epsilon", kernel=_one_of("linear")),
    "CountVectorizer": _options("vectorizer", _VOCABULARY, **_ANY_VECTORIZER),
    "TfidfVectorizer": _options(
        "vectorizer",
        f"{_VOCABULARY} use_idf smooth_idf",
        norm=_NONE,
        sublinear_tf=_FLAG,
        **_ANY_VECTORIZER,
    ),
    "TfidfTransformer": _options("step", "use_idf smooth_idf", norm=_NONE, sublinear_tf=_OFF),
    "LogisticRegression": _options("linear", f"{_LOGISTIC} C l1_ratio"),
    "LogisticRegressionCV": _options(
        "linear", f"{_LOGISTIC} Cs l1_ratios cv scoring refit use_legacy_attributes"
    ),
    "LinearDiscriminantAnalysis": _options(
        "linear", "solver shrinkage priors n_components store_covariance tol covariance_estimator"
    ),
    "Perceptron": _options("linear", _DESCENT),
    "SGDClassifier": _options(
        "linear", f"{_DESCENT} epsilon learning_rate power_t average", loss=_text
    ),
    "RidgeClassifier": _options("linear", f"{_SOLVING} alpha copy_X solver positive"),
    "RidgeClassifierCV": _options("linear", f"{_SOLVING} alphas scoring cv store_cv_results"),
    "LinearSVC": _options(
        "linear", f"{_SOLVING} penalty loss dual C multi_class intercept_scaling"
    ),
    "SVC": _options(
        "linear",
        f"{_KERNEL} probability",
        kernel=_one_of("linear"),
        decision_function_shape=_one_of("ovo", "ovr"),
        break_ties=_FLAG,
    ),
    "BernoulliNB": _options("bayes", _PRIORS, binarize=_either(_NONE, _number)),
    "CategoricalNB": _options("bayes", f"{_PRIORS} min_categories"),
    "MultinomialNB": _options("bayes", _PRIORS),
    "ComplementNB": _options("bayes", f"{_PRIORS} norm"),
    "OneVsRestClassifier": _options("wrapper", "estimator n_jobs verbose"),
    "CalibratedClassifierCV": _options("wrapper", "estimator method cv n_jobs ensemble"),
    "_CalibratedClassifier": _options("calibrator"),
    "_SigmoidCalibration": _options("calibrator"),
    "_TemperatureScaling": _options("calibrator"),
    "IsotonicRegression": _options(
        "calibrator", "y_min y_max", increasing=_one_of(True), out_of_bounds=_one_of("clip")
    ),
    "Pipeline": _options("container", "transform_input memory verbose", steps=_nested)._replace(
        packages=("sklearn", "imblearn")
    ),
    "FrozenEstimator": _options("container", estimator=_nested),
    "GridSearchCV": _options("search", f"{_SEARCH} param_grid pre_dispatch"),
    "RandomizedSearchCV": _options(
        "search", f"{_SEARCH} param_distributions n_iter pre_dispatch random_state"
    ),
    "HalvingGridSearchCV": _options("search", f"{_HALVING} param_grid"),
    "HalvingRandomSearchCV": _options("search", f"{_HALVING} param_distributions n_candidates"),
    "FixedThresholdClassifier": _options(
        "threshold",
        estimator=_nested,
        threshold=_either(_one_of("auto"), _number),
        pos_label=_either(_NONE, _text, _number),
        response_method=_RESPONSE,
    ),
    "TunedThresholdClassifierCV": _options(
        "threshold",
        "estimator scoring thresholds cv refit n_jobs random_state store_cv_results",
        response_method=_RESPONSE,
    ),
    "ColumnTransformer": _options(
        "step",
        "sparse_threshold n_jobs verbose verbose_feature_names_out force_int_remainder_cols",
        transformers=_nested,
        remainder=_nested,
        transformer_weights=_weights,
    ),
    "FeatureUnion": _options(
        "step",
        "n_jobs verbose verbose_feature_names_out",
        transformer_list=_nested,
        transformer_weights=_weights,
    ),
    "FunctionTransformer": _options(
        "step",
        "inverse_func inv_kw_args check_inverse feature_names_out",
        func=_NONE,
        kw_args=lambda value: not value,
        validate=_FLAG,
        accept_sparse=_FLAG,
    ),
    "SimpleImputer": _options(
        "step",
        "fill_value",
        missing_values=_either(_blank, _number, _text),
        strategy=_either(_one_of("mean", "median", "most_frequent", "constant"), callable),
        add_indicator=_FLAG,
        keep_empty_features=_FLAG,
        copy=_FLAG,
    ),
    "OneHotEncoder": _options(
        "step",
        f"{_RARE} drop feature_name_combiner",
        handle_unknown=_one_of("error", "ignore", "infrequent_if_exist", "warn"),
        dtype=_dtype,
        sparse_output=_FLAG,
    ),
    "OrdinalEncoder": _options(
        "step",
        _RARE,
        handle_unknown=_one_of("error", "use_encoded_value"),
        unknown_value=_either(_blank, _number),
        encoded_missing_value=_either(_blank, _number),
        dtype=_dtype,
    ),
    "TargetEncoder": _options("step", "categories target_type smooth cv shuffle random_state"),
    "PCA": _options("step", f"{_SVD} copy svd_solver iterated_power", whiten=_FLAG),
    "TruncatedSVD": _options("step", f"{_SVD} algorithm n_iter"),
    "BinningProcess": _optbinning(
        "step",
        """selection_criteria fixed_variables categorical_variables special_codes
        binning_fit_params n_jobs""",
        variable_names=lambda names: all(map(_text, names)) and len(set(names)) == len(names),
        binning_transform_params=_per_variable,
    ),
    "OptimalBinning": _optbinning(
        "binning",
        f"""{_BINNING} solver mip_solver divergence min_bin_n_nonevent max_bin_n_nonevent gamma
        min_bin_n_event max_bin_n_event min_event_rate_diff class_weight cat_cutoff""",
        **_ANY_VARIABLE,
    ),
    "ContinuousOptimalBinning": _optbinning(
        "binning", f"{_BINNING} min_mean_diff gamma cat_cutoff", **_ANY_VARIABLE
    ),
    "MulticlassOptimalBinning": _optbinning(
        "binning", f"{_BINNING} solver mip_solver min_event_rate_diff", special_codes=_codes
    ),
    "KBinsDiscretizer": _options(
        "step",
        "n_bins strategy quantile_method subsample random_state",
        encode=_one_of("onehot", "onehot-dense", "ordinal"),
        dtype=_dtype,
    ),
    "Binarizer": _options("step", threshold=_number, copy=_FLAG),
    "StandardScaler": _options("step", with_mean=_FLAG, with_std=_FLAG, copy=_FLAG),
    "RobustScaler": _options(
        "step", "quantile_range unit_variance", with_centering=_FLAG, with_scaling=_FLAG, copy=_FLAG
    ),
    "MinMaxScaler": _options("step", "feature_range", clip=_OFF, copy=_FLAG),
    "MaxAbsScaler": _options("step", clip=_OFF, copy=_FLAG),
    "VarianceThreshold": _options("selector", "threshold"),
    "SelectKBest": _options("selector", "score_func k"),
    "SelectPercentile": _options("selector", "score_func percentile"),
    "SelectFpr": _options("selector", "score_func alpha"),
    "SelectFdr": _options("selector", "score_func alpha"),
    "SelectFwe": _options("selector", "score_func alpha"),
    "GenericUnivariateSelect": _options("selector", "score_func mode param"),
    "SelectFromModel": _options("selector", f"{_WRAPPED} threshold prefit norm_order max_features"),
    "RFE": _options("selector", f"{_WRAPPED} n_features_to_select step verbose"),
    "RFECV": _options(
        "selector", f"{_WRAPPED} step min_features_to_select cv scoring verbose n_jobs"
    ),
    "SequentialFeatureSelector": _options(
        "selector", "estimator n_features_to_select tol direction scoring cv n_jobs"
    ),
}


def checked_role(estimator: Any, wanted: str, *roles: Role) -> Role:
    """The estimator's role, if that is one of `roles` and all about it is modelled."""
    kind = type(estimator)
    name, options = kind.__name__, _listed(kind)
    if options is None or options.role not in roles:
        why = f"; {_instead_of_kind(estimator, wanted)}"
        parents = [parent.__name__ for parent in kind.__mro__[1:] if _listed(parent)]
        if parents and not kind.__module__.startswith(("sklearn.", "optbinning.")):
            why = f": a subclass of {parents[0]} may compute anything; use {parents[0]} itself"
        raise InputError(f"{name} is not a supported {wanted}{why}")
    for method in sorted(key for key in vars(estimator) if callable(getattr(kind, key, None))):
        raise InputError(
            f"the {name}'s method {method} has been replaced, so it is not supported; "
            "delete the replacement"
        )
    chosen = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    for option, given in chosen.items():
        value = given.item() if isinstance(given, np.generic) else given
        test = options.modelled.get(option)
        if option not in options.fitting and not (test and test(value)):
            raise unsupported_option(name, option, value)
    return options.role


def unsupported_option(kind: str, option: str, value: Any) -> InputError:
    shown = getattr(value, "__name__", None) or quoted(value)
    return InputError(
        f"{kind} with {option}={shown} is not supported; {_instead_of_option(option)}"
    )


def is_vectorizer(step: Any) -> bool:
    """Whether a step turns texts into counts, in a way that is supported or not."""
    return any(kind.__name__ == "_VectorizerMixin" for kind in type(step).__mro__)


def _listed(kind: type) -> SupportedOptions | None:
    options = SUPPORTED.get(kind.__name__)
    return options if options and kind.__module__.partition(".")[0] in options.packages else None


def steps_of(pipeline: Any, steps: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Those of a pipeline's `steps` that it runs to predict. imbalanced-learn's skips samplers."""
    skips = type(pipeline).__module__.startswith("imblearn.")
    return [(name, step) for name, step in steps if not (skips and hasattr(step, "fit_resample"))]


def _instead_of_kind(estimator: Any, wanted: str) -> str:
    """What to use instead of an estimator that is not a supported `wanted`."""
    kind = type(estimator)
    if kind.__module__.startswith("statsmodels."):
        return "pass the fitted results to from_statsmodels"
    known = (advice for names, advice in _ADVICE_BY_KIND.items() if kind.__name__ in names.split())
    return next(known, _ADVICE_BY_ROLE[wanted])


def _instead_of_option(option: str) -> str:
    return _ADVICE_BY_OPTION.get(
        option, "leave it at its default; if it is new, use an earlier release"
    )
