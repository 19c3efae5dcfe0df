"""Every estimator that is imported, with each of its options. What is not listed is refused.

An option is either *modelled*, with a test of the values that the import can follow, or it only
affects *fitting*, so that the fitted attributes say all that it does to a prediction.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from threshproof.model.errors import InputError, quoted

Role = Literal["step", "selector", "linear", "bayes", "search", "threshold", "container"]
Test = Callable[[Any], bool]


class Options(NamedTuple):
    role: Role
    fitting: frozenset[str]
    modelled: dict[str, Test]


def _options(role: Role, fitting: str = "", **modelled: Test) -> Options:
    return Options(role, frozenset(fitting.split()), modelled)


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


def _nested(_: Any) -> bool:
    """Estimators inside another are checked when the import reaches them."""
    return True


_FLAG, _OFF, _NONE = _one_of(False, True), _one_of(False), _one_of(None)
_RESPONSE = _one_of("auto", "predict_proba", "decision_function")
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

SUPPORTED: dict[str, Options] = {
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
        f"{_SOLVING} C degree gamma coef0 shrinking probability cache_size",
        kernel=_one_of("linear"),
        decision_function_shape=_one_of("ovo", "ovr"),
        break_ties=_FLAG,
    ),
    "BernoulliNB": _options("bayes", _PRIORS, binarize=_either(_NONE, _number)),
    "CategoricalNB": _options("bayes", f"{_PRIORS} min_categories"),
    "MultinomialNB": _options("bayes", _PRIORS),
    "Pipeline": _options("container", "transform_input memory verbose", steps=_nested),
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
        "sparse_threshold n_jobs verbose verbose_feature_names_out",
        transformers=_nested,
        remainder=_nested,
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
    name, is_own = kind.__name__, kind.__module__.startswith("sklearn.")
    options = SUPPORTED.get(name) if is_own else None
    if options is None or options.role not in roles:
        parents = [p.__name__ for p in kind.__mro__[1:] if p.__name__ in SUPPORTED]
        why = f": a subclass of {parents[0]} may compute anything" if parents and not is_own else ""
        raise InputError(f"{name} is not a supported {wanted}{why}")
    for method in sorted(key for key in vars(estimator) if callable(getattr(kind, key, None))):
        raise InputError(f"the {name}'s method {method} has been replaced, so it is not supported")
    for option, given in estimator.get_params(deep=False).items():
        value = given.item() if isinstance(given, np.generic) else given
        test = options.modelled.get(option)
        if option not in options.fitting and not (test and test(value)):
            shown = getattr(value, "__name__", None) or quoted(value)
            raise InputError(f"{name} with {option}={shown} is not supported")
    return options.role
