"""Imported estimators, held to their own `predict`."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import naive_bayes as nb
from sklearn import preprocessing as pp
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import threshproof as tp
from threshproof.circuit.lowering import compiled
from threshproof.cli import main
from threshproof.core.axes import corners

pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS, WORDS = ["age", "income", "owns"], ["job", "town"]


def people(classes=2, holes=False):
    random, size = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, size),
            "income": random.gamma(2, 1.3, size).round(3),
            "owns": random.integers(0, 2, size),
            "job": random.choice(
                ["clerk", "cook", "nurse", "pilot"], size, p=[0.5, 0.3, 0.18, 0.02]
            ),
            "town": random.choice(["east", "west"], size),
        }
    )
    merit = (
        frame.age / 20
        + frame.income
        + frame.owns
        + 2 * (frame.job == "cook")
        + random.normal(size=size)
    )
    labels = np.array(["low", "mid", "top"])[pd.qcut(merit, classes, labels=False)]
    if holes:
        frame = frame.mask(random.random(frame.shape) < 0.05)
    return frame, labels


def mixed(numbers=None, words=None, **options):
    numbers = pp.StandardScaler() if numbers is None else numbers
    words = pp.OneHotEncoder() if words is None else words
    return make_column_transformer((numbers, NUMBERS), (words, WORDS), **options)


def hold_to_predict(model, predict, frame, rows=12):
    """`predict` keeps the class on random and worst completions, and changes on each recourse."""
    random = np.random.default_rng(1)
    options = [[f.value(code) for code in corners(f.axis.cells(f.cuts))] for f in model.features]
    sample, cases, labels = frame.iloc[:rows], [], []
    found = tp.explain(model, sample)
    assert [result.label for result in found] == list(predict(sample))
    for result in found:
        own, values = model.class_index(result.label), model.scope.values(result.point)
        completions = [
            {n: o[random.integers(len(o))] for n, o in zip(model.names, options, strict=True)}
            for _ in range(10)
        ]
        for rival in set(range(len(model.classes))) - {own}:
            gate = compiled(model).beats(own, rival, surely=True)
            completions.append(
                model.scope.values(
                    [gate.extremes(f, axis)[0] for f, axis in enumerate(model.scope.axes)]
                )
            )
            change = tp.recourse(model, values, label=model.classes[rival])
            if change.outcome == "found":
                cases.append(values | change.changes)
                labels.append(model.classes[rival])
        cases += [completion | result.reason for completion in completions]
        labels += [result.label] * len(completions)
    table = pd.DataFrame(cases).fillna(np.nan).astype(frame.dtypes[list(model.names)].to_dict())
    assert list(predict(table)) == labels and len(set(labels)) > 1


LOGISTIC = lm.LogisticRegression()
CLASSIFIERS = {
    "logistic": LOGISTIC,
    "logistic CV": lm.LogisticRegressionCV(Cs=2, cv=2),
    "no intercept": lm.LogisticRegression(fit_intercept=False),
    "linear SVC": LinearSVC(),
    "SGD": lm.SGDClassifier(random_state=0),
    "perceptron": lm.Perceptron(),
    "ridge": lm.RidgeClassifier(),
    "ridge, no intercept": lm.RidgeClassifier(fit_intercept=False),
    "LDA": LinearDiscriminantAnalysis(),
    "Bernoulli": nb.BernoulliNB(binarize=0.3),
    "search": GridSearchCV(LOGISTIC, {"C": [0.1, 1]}, cv=2),
}
bins = pp.KBinsDiscretizer(4, encode="ordinal")
PIPELINES = {
    name: make_pipeline(mixed(), classifier) for name, classifier in CLASSIFIERS.items()
} | {
    "categorical": make_pipeline(mixed(bins, pp.OrdinalEncoder()), nb.CategoricalNB()),
    "multinomial": make_pipeline(mixed("passthrough", sparse_threshold=1), nb.MultinomialNB()),
    "scaled bins": make_pipeline(
        mixed(make_pipeline(pp.RobustScaler(), pp.KBinsDiscretizer(3))), LOGISTIC
    ),
    "binarizer": make_pipeline(
        mixed(make_pipeline(pp.MinMaxScaler(), pp.Binarizer(threshold=0.3))), LOGISTIC
    ),
    "dropped and rare": make_pipeline(
        mixed(
            pp.MaxAbsScaler(),
            pp.OneHotEncoder(drop="first", min_frequency=60, handle_unknown="ignore"),
        ),
        LOGISTIC,
    ),
    "selected": make_pipeline(
        mixed().set_params(transformer_weights={"standardscaler": 0.3}),
        VarianceThreshold(0.03),
        SelectKBest(k=5),
        LOGISTIC,
    ),
    "both linear and binned": make_pipeline(
        make_column_transformer(
            (bins, ["age", "income"]),
            (pp.StandardScaler(), make_column_selector(dtype_include="number")),
        ),
        LOGISTIC,
    ),
}
FITTED = make_pipeline(mixed(), LOGISTIC)
BINARY = {
    "SVC": make_pipeline(mixed(), SVC(kernel="linear")),
    "sparse SVC": make_pipeline(mixed(pp.MaxAbsScaler(), sparse_threshold=1), SVC(kernel="linear")),
    "fixed": FixedThresholdClassifier(FITTED, threshold=0.8),
    "fixed, first class": FixedThresholdClassifier(FITTED, threshold=0.8, pos_label="low"),
    "fixed score": make_pipeline(
        mixed(), FixedThresholdClassifier(LinearSVC(), threshold=0.7, pos_label="low")
    ),
    "fixed Bayes": FixedThresholdClassifier(PIPELINES["Bernoulli"], threshold=0.3),
    "fixed Huber": make_pipeline(
        mixed(),
        FixedThresholdClassifier(lm.SGDClassifier("modified_huber", random_state=0), threshold=0.9),
    ),
    "tuned": TunedThresholdClassifierCV(PIPELINES["dropped and rare"], cv=2),
}


@pytest.mark.parametrize(("name", "classes"), [*product(PIPELINES, (2, 3)), *product(BINARY, (2,))])
def test_reasons_and_recourse_hold_for_predict(name, classes):
    frame, labels = people(classes)
    estimator = clone((PIPELINES | BINARY)[name]).fit(frame, labels)
    model = tp.from_sklearn(estimator, data=frame)
    hold_to_predict(model, estimator.predict, frame)
    assert tp.crosscheck(model, frame.iloc[:1]).status == 0


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_missing_values_and_single_precision(dtype):
    frame, labels = people(holes=True)
    frame = frame.astype(dict.fromkeys(NUMBERS, dtype))
    numbers = make_pipeline(SimpleImputer(add_indicator=True), pp.StandardScaler())
    words = make_pipeline(SimpleImputer(strategy="constant"), pp.OneHotEncoder(dtype=dtype))
    estimator = make_pipeline(mixed(numbers, words), clone(LOGISTIC)).fit(frame, labels)
    model = tp.from_sklearn(estimator, data=frame)
    job = model.features[3]
    assert job.values == ("clerk", "cook", "missing_value", "nurse", "pilot", None)
    assert job.special == job.absent == ("missing_value",)
    assert [feature.dtype for feature in model.features[:3]] == [dtype, dtype, "int"]
    hold_to_predict(model, estimator.predict, frame.sort_values("age", na_position="first"), 30)


def test_an_imputer_with_a_marker():
    frame = pd.DataFrame({"days": [-1, 0, 1, 2, 30, 40, -1, 50]})
    estimator = make_pipeline(
        SimpleImputer(missing_values=-1, strategy="constant", fill_value=99), clone(LOGISTIC)
    )
    model = tp.from_sklearn(estimator.fit(frame, [1, 0, 0, 0, 1, 1, 1, 1]), data=frame)
    every = pd.DataFrame({"days": range(-3, 60)})
    assert [result.label for result in tp.explain(model, every)] == estimator.predict(
        every
    ).tolist()


def test_features_come_from_the_data_unless_given():
    frame, labels = people()
    frame["note"] = [f"text {n}" for n in range(len(frame))]
    estimator = clone(FITTED).fit(frame, labels)
    age, income, owns, job, _ = tp.from_sklearn(estimator, data=frame[frame.columns[::-1]]).features
    assert (age.dtype, age.low, income.dtype, owns, job.values[0]) == (
        "int",
        18,
        "float64",
        tp.Binary("owns", inferred=True, wider="float64"),
        "clerk",
    )
    assert tp.from_sklearn(estimator, data=frame, ranges={"age": (0, 120)}).features[0].high == 120


def test_the_same_weights_in_another_order_may_round_apart():
    def imported(order):
        steps = make_column_transformer(("passthrough", order)).fit(inputs)
        estimator = make_pipeline(steps, by_hand(np.array([0.1, 0.2, 0.3])[order], -0.6))
        return tp.from_sklearn(estimator, data=inputs)

    inputs = np.array(list(product((0, 1), repeat=3)))
    assert tp.diff(imported([0, 1, 2]), imported([0, 1, 2])).verdict == "proved"
    assert tp.diff(imported([0, 1, 2]), imported([2, 1, 0])).stopped == "rounding"


def test_a_probability_cut_off():
    frame, labels = people()
    estimator = clone(FITTED).fit(frame, labels)
    model = tp.from_sklearn(estimator, data=frame, cutoff=0.9)
    hold_to_predict(
        model,
        lambda rows: estimator.classes_[1 * (estimator.predict_proba(rows)[:, 1] >= 0.9)],
        frame,
    )


def by_hand(weights, bias, dtype=float, kind=lm.LogisticRegression):
    estimator = kind()
    estimator.coef_, estimator.intercept_ = np.array([weights], dtype), np.array([bias], dtype)
    estimator.classes_ = np.array([0, 1])
    return estimator


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_weights_in_tenths_never_get_a_claim_that_predict_breaks(dtype):
    estimator = by_hand([0.1, 0.2, -0.3, 0.7, -0.1, 0.4, -0.6, 0.3], -0.3, dtype)
    inputs = np.array(list(product((0, 1), repeat=8)))
    model = tp.from_sklearn(estimator, data=inputs)
    layouts = [
        inputs.astype(bool),
        inputs.astype(dtype),
        np.asfortranarray(inputs, float),
        sparse.csr_array(inputs.astype(dtype)),
    ]
    predicted = np.array(
        [*map(estimator.predict, layouts), [estimator.predict([row])[0] for row in inputs]]
    )
    results = tp.explain(model, inputs)
    assert any(result.label is None and result.stopped == "rounding" for result in results)
    for result in (*results, *tp.explain(model, k=None)):
        for codes in map(model.scope.codes, result.reasons):
            assert (
                predicted[:, (inputs[:, list(codes)] == list(codes.values())).all(axis=1)]
                == result.label
            ).all()
    lower, upper = tp.bounds(model)[1].count
    assert lower <= predicted.sum(axis=1).min() and predicted.sum(axis=1).max() <= upper
    assert (
        tp.verify(model, "x0 and x1 and count(x2, x3, x4, x5, x6, x7) == 0", then=0).verdict
        == "unknown"
    )


def test_exact_sums_have_no_rounding_and_ties_go_as_in_scikit_learn():
    neuron = tp.from_sklearn(by_hand([1, 0.5, -1], -0.5), domain="binary")
    assert isinstance(neuron, tp.Neuron) and neuron.strict and not neuron.rounds
    assert tp.explain(neuron, [0, 1, 0]).label == 0


def test_sparse_data_and_sparse_weights():
    data = sparse.random_array(
        (200, 30), density=0.2, rng=0, data_sampler=lambda size: np.ones(size)
    ).tocsr()
    estimator = lm.LogisticRegression().fit(data, data[:, :9].sum(axis=1) > 1).sparsify()
    results = tp.explain(tp.from_sklearn(estimator, data=data), data)
    assert [result.label for result in results] == estimator.predict(data).tolist()


def test_an_unused_column_is_ignored_and_a_scaled_float_is_monotone():
    frame, labels = people()
    estimator = make_pipeline(
        make_column_transformer((pp.StandardScaler(), NUMBERS)), clone(LOGISTIC)
    )
    model = tp.from_sklearn(estimator.fit(frame, labels), data=frame)
    assert tp.verify(model, ignores="town") and tp.verify(model, increasing="income")
    assert not tp.verify(model, decreasing="income")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([mixed(KernelPCA(2)), LOGISTIC], "step 'kernelpca': KernelPCA is not .*; use PCA"),
        ([mixed(pp.MinMaxScaler(clip=True)), LOGISTIC], "clip=True"),
        ([mixed(pp.FunctionTransformer(np.log1p)), LOGISTIC], "FunctionTransformer"),
        ([mixed(), DecisionTreeClassifier()], "DecisionTreeClassifier"),
        ([mixed(), SVC()], "SVC with kernel='rbf'"),
        ([mixed(), nb.BernoulliNB(alpha=0, binarize=50)], "alpha > 0"),
    ],
)
def test_anything_else_is_refused_by_name(steps, message):
    frame, labels = people()
    with pytest.raises(tp.InputError, match=message):
        tp.from_sklearn(clone(make_pipeline(*steps)).fit(frame, labels), data=frame)


def test_the_import_checks_itself_against_predict(monkeypatch):
    estimator = by_hand([1, -2], 0.5)
    monkeypatch.setattr(type(estimator), "predict", lambda _, rows: np.zeros(len(rows), int))
    with pytest.raises(
        tp.InputError, match="differs from the estimator when 'x1' goes from 1 to 0"
    ):
        tp.from_sklearn(estimator, data=[[0, 1], [1, 0]])


@pytest.mark.parametrize("name", ["selected", "search", "both linear and binned", "tuned"])
def test_a_skops_file_converts_to_the_same_model(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, labels = people()
    estimator = clone((PIPELINES | BINARY)[name]).fit(frame, labels)
    skops.io.dump(estimator, "model.skops")
    frame.to_csv("data.csv", sep=";")
    assert main(["convert", "model.skops", "--data", "data.csv", "-o", "model.json"]) == 0
    assert tp.load("model.json") == tp.from_sklearn(estimator, data=frame)


@pytest.mark.parametrize("kind", ["category", "nullable", "bool", "object array", "numbered"])
def test_other_kinds_of_column(kind):
    frame, labels = people(holes=kind == "nullable")
    words = make_pipeline(
        SimpleImputer(missing_values=pd.NA, strategy="most_frequent"), pp.OneHotEncoder()
    )
    data, columns = {
        "category": lambda: (frame.astype({"job": "category"}), mixed()),
        "nullable": lambda: (
            frame.convert_dtypes(),
            mixed(make_pipeline(SimpleImputer(), pp.StandardScaler()), words),
        ),
        "bool": lambda: (frame.astype({"owns": bool}).assign(town=frame.town == "east"), mixed()),
        "object array": lambda: (
            frame.to_numpy(),
            make_column_transformer((pp.OneHotEncoder(), [3, 4]), remainder=pp.StandardScaler()),
        ),
        "numbered": lambda: (
            frame.set_axis(range(5), axis=1),
            make_column_transformer((pp.OneHotEncoder(), slice(2, 5)), remainder="passthrough"),
        ),
    }[kind]()
    estimator = make_pipeline(columns, clone(LOGISTIC)).fit(data, labels)
    results = tp.explain(tp.from_sklearn(estimator, data=data), data)
    assert [result.label for result in results] == estimator.predict(data).tolist()
