"""Components, calibrators, rivals, samplers and optimal bins, held to their own `predict`."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn import preprocessing as pp
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import threshproof as tp
from threshproof.cli import main

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(0, 9, (90, 3)).round(2), columns=["a", "b", "c"])
MERIT = (X.a - X.b / 2 + RANDOM.normal(size=90) * 2).to_numpy()
TWO, THREE = (MERIT > 2).astype(int), np.digitize(MERIT, [1, 4])


def agrees(model, estimator, rows):
    assert model.predict(rows).tolist() == estimator.predict(rows).tolist()


def holds_at_the_boundary(model, predict, data):
    """Close in on where `predict` changes along "a". Only the rows next to it are in doubt."""
    low, high, seen = data.a.min(), data.a.max(), []
    rows = data.iloc[[0] * 65].assign(b=data.b.median(), c=data.c.median()).astype(data.dtypes)
    for _ in range(10):
        rows = rows.assign(a=np.linspace(low, high, 65).astype(data.a.dtype))
        truth, ours = predict(rows), model.predict(rows)
        assert all(own in (None, label) for own, label in zip(ours, truth, strict=True))
        seen.append(sum(own is None for own in ours))
        if not (changes := np.flatnonzero(truth != truth[0])).size:
            break
        low, high = rows.a.iloc[changes[0] - 1 :][:2]
    assert len(seen) > 3 and seen[0] <= 1


def by_hand(weights, bias):
    estimator = Perceptron().fit(np.eye(2, len(weights)), [0, 1])
    estimator.coef_, estimator.intercept_ = np.array([weights], float), np.array([bias], float)
    return estimator


# Components


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "steps",
    [
        lambda: [PCA(2, whiten=True)],
        lambda: [pp.StandardScaler(), TruncatedSVD(2), pp.MinMaxScaler(), PCA()],
        lambda: [make_column_transformer((PCA(1), ["a", "b"]), remainder=pp.KBinsDiscretizer(2))],
    ],
)
def test_components_at_the_boundary(steps, dtype):
    data = (X + 100).astype(dtype)
    estimator = make_pipeline(*steps(), LogisticRegression()).fit(data, TWO)
    holds_at_the_boundary(tp.from_sklearn(estimator, data=data), estimator.predict, data)


def test_a_feature_that_cancels_between_components_still_sways_the_rounding():
    data = np.array([[0.0, 0], [1, 2.0**60]])
    svd = TruncatedSVD(2).fit(data)
    svd.components_ = np.array([[1.0, 1], [1, -1]])
    estimator = make_pipeline(svd, by_hand([1, 1], -1))
    assert estimator.predict([[1, 0], [1, 2.0**60]]).tolist() == [1, 0]
    assert tp.verify(tp.from_sklearn(estimator, data=data), ignores="x1").verdict != "proved"


# Calibrators


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize(
    ("inner", "dtype", "cutoff"),
    [
        (LogisticRegression, "float32", None),
        (LinearSVC, "float64", 0.6),
        (ComplementNB, "f8", 0.4),
    ],
)
def test_a_calibrator_at_the_boundary(method, inner, dtype, cutoff):
    data = X.astype(dtype)
    estimator = CalibratedClassifierCV(inner(), method=method, cv=2, ensemble=False).fit(data, TWO)
    judge = FixedThresholdClassifier(FrozenEstimator(estimator), threshold=cutoff or 0.5)
    predict = judge.fit(data, TWO).predict if cutoff else estimator.predict
    holds_at_the_boundary(tp.from_sklearn(estimator, data=data, cutoff=cutoff), predict, data)


@pytest.mark.parametrize("inner", [LogisticRegression, MultinomialNB])
@pytest.mark.parametrize("label", [0, 1])
def test_a_sigmoid_that_reverses_its_classifier(inner, label):
    calibrated = CalibratedClassifierCV(FrozenEstimator(inner().fit(X, 1 - TWO)), cv=2)
    estimator = FixedThresholdClassifier(calibrated, threshold=0.6, pos_label=label).fit(X, TWO)
    holds_at_the_boundary(tp.from_sklearn(estimator, data=X), estimator.predict, X)


def isotonic(scores, labels):
    frozen = FrozenEstimator(by_hand([1], 0))
    return CalibratedClassifierCV(frozen, method="isotonic", cv=2).fit(scores, labels)


def test_a_flat_stretch_at_the_cut_off():
    data = np.arange(8.0).reshape(-1, 1)
    estimator = isotonic(data, [0, 0, 1, 1, 0, 0, 1, 1])
    assert estimator.predict_proba(data)[:, 1].tolist() == [0, 0, 0.5, 0.5, 0.5, 0.5, 1, 1]
    rows = np.array([[1.5], [2.1], [4], [4.9], [5.1]])
    agrees(tp.from_sklearn(estimator, data=data), estimator, rows)
    model = tp.from_sklearn(estimator, data=data, cutoff=0.5)
    assert model.predict(rows).tolist() == [0, 1, 1, 1, 1]
    assert tp.verify(model, increasing="x0").verdict == "proved"


def test_a_ramp_that_overshoots_its_flat_stretch():
    data = np.float32([[0], [1], [50], [60], [70], [80]])
    estimator = isotonic(data, [0, 0, 1, 0, 1, 1])
    calibrator = estimator.calibrated_classifiers_[0].calibrators[0]
    for start in range(2, 60):
        calibrator.fit(np.float32([0, start, 60, 70]), np.float32([0.1, 0.5, 0.5, 1]))
        if estimator.predict([[start]])[0] > estimator.predict([[59.5]])[0]:
            break
    else:
        pytest.skip("this scipy interpolates with no overshoot")
    model = tp.from_sklearn(estimator, data=data)
    assert model.predict([[1], [start], [59.5], [61]]).tolist() == [0, None, None, 1]


def test_a_temperature_keeps_the_winner_of_three():
    estimator = CalibratedClassifierCV(method="temperature", cv=2, ensemble=False)
    estimator.fit(X, np.array(["low", "mid", "top"])[THREE])
    agrees(tp.from_sklearn(estimator, data=X), estimator, X)


# One against the rest


def test_ties_between_rivals():
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    three = OneVsRestClassifier(Perceptron()).fit(bits, ["a", "b", "c", "c"])
    three.estimators_ = [by_hand([0, 0], 0), by_hand([0, 1], 0), by_hand([1, 0], 0)]
    agrees(tp.from_sklearn(three, domain="binary"), three, bits)
    two = OneVsRestClassifier(Perceptron()).fit(bits, ["a", "b", "a", "b"])
    two.estimators_ = [by_hand([1, -1], 0)]
    agrees(tp.from_sklearn(two, domain="binary"), two, bits)


def test_rivals_with_steps_of_their_own():
    own = make_pipeline(pp.TargetEncoder(), PCA(2), SVC(kernel="linear"))
    data = X.round().astype(int)
    estimator = OneVsRestClassifier(own).fit(data, THREE)
    agrees(tp.from_sklearn(estimator, data=data), estimator, pd.concat([data, data + 5]))


# Optimal bins


def binning(**options):
    from optbinning import BinningProcess  # slow to import

    return BinningProcess(max_n_prebins=4, **options)


def test_optimal_bins_with_special_missing_and_unknown_values():
    data = X[["a"]].assign(job=np.where(X.b > 4, "cook", "pilot"), c=X.c)
    data.loc[:9, "a"], data.loc[10:19, "a"] = -9, np.nan
    process = binning(
        variable_names=["c", "job", "a"],
        special_codes={"no record": [-9], "refused": -8},
        selection_criteria={"iv": {"strategy": "highest", "top": 2}},
        binning_fit_params={"job": {"cat_unknown": -7.5}},
        binning_transform_params={"a": {"metric_special": 9, "metric_missing": -9}},
    )
    estimator = make_pipeline(process, LogisticRegression()).fit(data, TWO)
    model = tp.from_sklearn(estimator, data=data)
    a = model.features[model.scope.index("a")]
    assert a.special == (-9, -8) and a.low >= 0 and a.missing
    splits = process.get_binned_variable("a").splits
    values = [*splits, *np.nextafter(splits, 0), -9, -8, -8.5, np.nan, 1e9]
    rows = [(0.5, job, value) for value in values for job in ("cook", "pilot", "new", None)]
    agrees(model, estimator, pd.DataFrame(rows, columns=["c", "job", "a"]))


# Files and refusals


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_sampling_pipeline(SMOTE(random_state=0), PCA(2), LogisticRegression()),
        lambda: CalibratedClassifierCV(OneVsRestClassifier(ComplementNB()), cv=2, ensemble=False),
        lambda: make_pipeline(binning(variable_names=list(X)), LogisticRegression()),
    ],
)
def test_a_skops_file_converts_to_the_same_model(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimator = make().fit(X, TWO)
    skops.io.dump(estimator, "model.skops")
    X.to_csv("data.csv", index=False)
    assert main(["convert", "model.skops", "--data", "data.csv", "-o", "model.json"]) == 0
    assert tp.load("model.json") == tp.from_sklearn(estimator, data=X)
    agrees(tp.load("model.json"), estimator, X)


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        (make_pipeline(PCA(), pp.Binarizer(), Perceptron()), TWO, "do that before the components"),
        (CalibratedClassifierCV(cv=2), TWO, "averages 2 .* ensemble=False"),
        (CalibratedClassifierCV(cv=2, ensemble=False), THREE, 'use method="temperature"'),
        (OneVsRestClassifier(MultinomialNB()), THREE, "use naive Bayes by itself"),
        (OneVsRestClassifier(Perceptron()), np.c_[TWO, THREE > 0], "a classifier for each label"),
        (GaussianNB(), TWO, "use LinearDiscriminantAnalysis"),
    ],
)
def test_a_refusal_says_what_would_work(estimator, labels, message):
    with pytest.raises(tp.InputError, match=message):
        tp.from_sklearn(estimator.fit(X, labels), data=X)


def test_a_cut_off_that_a_calibrator_never_reaches():
    data = np.arange(4).reshape(-1, 1)
    with pytest.raises(tp.InputError, match=r"stays from 0 to 0\.667"):
        tp.from_sklearn(isotonic(data, [0, 1, 1, 0]), data=data, cutoff=0.9)


def test_other_importers_are_named():
    from optbinning import Scorecard
    from statsmodels.discrete.discrete_model import Logit

    with pytest.raises(tp.InputError, match="pass it to from_scorecard"):
        tp.from_sklearn(Scorecard(binning(variable_names=["a"]), LogisticRegression()))
    with pytest.raises(tp.InputError, match="to from_statsmodels"):
        tp.from_sklearn(Logit(TWO, X).fit(disp=False))


def test_a_boosting_machine_is_passed_on():
    from interpret.glassbox import ExplainableBoostingClassifier

    ebm = ExplainableBoostingClassifier(interactions=0, outer_bags=1, n_jobs=1, max_rounds=5)
    agrees(tp.from_sklearn(ebm.fit(X, TWO), data=X), ebm, X)


@pytest.mark.parametrize("dtype", [int, float])
def test_no_range_is_widened_to_where_a_whole_weight_wraps(dtype):
    data = np.array([[0], [10], [60], [80]], dtype)
    step = ColumnTransformer([("p", "passthrough", [0])], transformer_weights={"p": 2})
    estimator = make_pipeline(step, LogisticRegression()).fit(data, [0, 0, 1, 1])
    model = tp.from_sklearn(estimator, data=data)
    assert estimator.predict(np.array([[2**61], [2**62]])).tolist() == [1, 0]
    assert tp.verify(model, f"x0 == {2**61}", then=1).verdict == "proved"
    with pytest.raises(tp.InputError, match="'x0' is so large"):
        tp.verify(model, f"x0 == {2**62}", then=1)
    with pytest.raises(tp.InputError, match="'x0' is so large"):
        model.predict(np.array([[2**62]]))
    with pytest.raises(tp.InputError, match="wrap around; write it as a float"):
        tp.from_sklearn(estimator, data=data, ranges={"x0": (0, 2**62)})
