"""What an import says of values that its data does not hold, held to the estimator's `predict`."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing as pp
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

import threshproof as tp
from tests.fuzz import scikit as fuzz_sklearn
from tests.support.excuses import Tally
from threshproof.importers.sample import Sample
from threshproof.importers.scikit.options import SUPPORTED

pytestmark = pytest.mark.filterwarnings("ignore")


def fitted(data, labels, *steps):
    return make_pipeline(*steps, LogisticRegression(C=10)).fit(data.copy(), labels)


def on(name, step):
    return make_column_transformer((step, [name]), remainder="passthrough")


def agrees(model, estimator, rows):
    assert model.predict(rows).tolist() == estimator.predict(rows.copy()).tolist()


def is_refuted(model, estimator, data, condition, label):
    """Whether "if `condition` then `label`" is refuted by a row that `predict` confirms."""
    row = tp.verify(model, condition, then=label).counterexample
    row = {name: np.nan if cell is None else cell for name, cell in row.items()}
    return estimator.predict(pd.DataFrame([row]).astype(data.dtypes))[0] != label


def test_random_estimators_agree_with_their_imports_and_few_are_refused():
    tally = Tally()
    for seed in (*range(30), 704330):
        tally.add(fuzz_sklearn.case(seed))
    tally.check()


# Options


def test_every_option_of_every_supported_estimator_is_listed():
    import optbinning

    kinds = dict(all_estimators()) | vars(optbinning)
    for name, options in SUPPORTED.items():
        names = () if name.startswith("_") else kinds[name]._get_param_names()
        assert set(names) <= {*options.fitting, *options.modelled}, name


class Doubler(pp.StandardScaler):
    pass


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (pp.MinMaxScaler(clip=np.True_), "MinMaxScaler with clip=True is not"),
        (pp.MaxAbsScaler(clip=np.True_), "MaxAbsScaler with clip=True is not"),
        (pp.OrdinalEncoder(dtype=np.float16), "dtype=float16"),
        (Doubler(), "Doubler is not .* a subclass of StandardScaler"),
        (
            ColumnTransformer([("p", "passthrough", [0])], transformer_weights={"p": 2}),
            "uint8 column 'x0' wrap around; write it as a float, as in 2.0",
        ),
        (
            make_column_transformer((pp.Binarizer(copy=False), [0]), ("passthrough", [0])),
            "Binarizer with copy=False may overwrite",
        ),
    ],
)
def test_what_is_not_modelled_is_refused(step, message):
    data = np.uint8([[0], [10], [60], [80]])
    with pytest.raises(tp.InputError, match=message):
        tp.from_sklearn(fitted(data, [0, 0, 1, 1], step), data=data)


def test_an_unknown_option_and_a_replaced_method_are_refused(monkeypatch):
    estimator = LogisticRegression().fit([[0], [1]], [0, 1])
    with monkeypatch.context() as patch:
        patch.setattr(LogisticRegression, "get_params", lambda *_, **__: {"squash": 3})
        with pytest.raises(tp.InputError, match="LogisticRegression with squash=3"):
            tp.from_sklearn(estimator, domain="binary")
    estimator.decision_function = np.negative
    with pytest.raises(tp.InputError, match="method decision_function has been replaced"):
        tp.from_sklearn(estimator, domain="binary")


def test_a_frozen_step_that_works_in_place_leaves_the_data_alone():
    data = np.array([[10.5], [20.5], [30.5], [40.5]])
    estimator = fitted(data, [0, 0, 1, 1], FrozenEstimator(pp.StandardScaler(copy=False).fit(data)))
    agrees(tp.from_sklearn(estimator, data=data), estimator, data)
    assert data.ravel().tolist() == [10.5, 20.5, 30.5, 40.5]


def test_a_scaler_of_many_columns():
    data = np.random.default_rng(0).normal(size=(20, 300))
    estimator = fitted(data, data[:, 0] > 0, pp.StandardScaler())
    agrees(tp.from_sklearn(estimator, data=data), estimator, data)


def test_the_self_check_sees_an_error_that_changes_no_class(monkeypatch):
    data = pd.DataFrame({"a": [0.5, 1, 2, 3], "b": [0, 1, 0, 1]})
    estimator = fitted(data, [0, 1, 0, 1], on("a", pp.MaxAbsScaler()))
    real = pp.MaxAbsScaler.transform
    monkeypatch.setattr(pp.MaxAbsScaler, "transform", lambda *given: real(*given).clip(max=900))
    with pytest.raises(tp.InputError, match=r"when 'a' goes from 0\.5 to 3072\.0"):
        tp.from_sklearn(estimator, data=data)


# Cuts and dtypes


@pytest.mark.parametrize(
    "steps",
    [
        [pp.KBinsDiscretizer(4, strategy="uniform", dtype=np.float32)],
        [pp.MinMaxScaler(), pp.Binarizer()],
        [pp.StandardScaler(with_mean=False), pp.Binarizer()],
        [pp.RobustScaler(), pp.KBinsDiscretizer(3, encode="ordinal")],
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_each_cut_is_the_first_float_of_its_bin(steps, dtype):
    data = np.array([[0], [0], [3], [7], [10], [21]], dtype)
    estimator = fitted(data, [0, 0, 1, 0, 1, 1], *steps)
    cuts = np.array(tp.from_sklearn(estimator, data=data).features[0].bins, "float64")
    cuts = cuts.astype(dtype.replace("int", "float"))
    at, before = (estimator.decision_function(c[:, None]) for c in (cuts, np.nextafter(cuts, -99)))
    assert len(cuts) == getattr(steps[-1], "n_bins", 2) - 1
    assert (at != before).all()


def test_a_bin_between_two_that_look_alike():
    data = np.float32([[0], [1], [2], [3]]) / 8 + 2**20
    middle = make_column_transformer(("passthrough", [1]))
    bins = pp.KBinsDiscretizer(3, strategy="uniform", encode="onehot-dense")
    estimator = fitted(data, [0, 1, 0, 0], bins, middle)
    assert len(tp.from_sklearn(estimator, data=data).features[0].bins) == 2


def test_integers_that_no_float_holds_and_bits_whose_other_bins_are_rejected():
    times = np.arange(1, 5)[:, None] * 10**17
    estimator = fitted(times, [0, 0, 1, 1], pp.KBinsDiscretizer(2))
    rows = 25 * 10**16 + np.arange(-40, 40)[:, None]
    agrees(tp.from_sklearn(estimator, data=times), estimator, rows)
    bits, bins = np.array([[0], [1]]), pp.KBinsDiscretizer(4, strategy="uniform", encode="ordinal")
    estimator = fitted(bits, [0, 1], bins, pp.OneHotEncoder())
    assert tp.from_sklearn(estimator, data=bits).features == (tp.Binary("x0"),)


def test_a_float32_marker_is_special():
    data = pd.DataFrame({"t": np.float32([-99.9, 1.5, 2.5, 3.5, 10.5, 11.5, 12.5, 13.5, 14.5])})
    estimator = fitted(data, [1, 0, 0, 0, 1, 1, 1, 1, 1], SimpleImputer(missing_values=-99.9))
    model = tp.from_sklearn(estimator, data=data[1:], ranges={"t": (-100, 20)})
    assert is_refuted(model, estimator, data, "t <= 0", 0)
    feature = tp.from_sklearn(estimator, data=data).features[0]
    assert (feature.low, feature.special, feature.absent) == (1.5, (float(data.t[0]),), ())


def test_rows_in_another_dtype_are_undecided_only_beside_a_cut():
    data = np.array([[0, 0], [0.05, 0], [0.2, 1], [0.3, 1]])
    estimator = fitted(data, [0, 0, 1, 1], on(0, pp.Binarizer(threshold=0.1)))
    rows = np.float32([[0.1, 0], [0.0999, 0], [0.1001, 1]])
    assert tp.from_sklearn(estimator, data=data).predict(rows).tolist() == [None, 0, 1]
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]])
    bayes = BernoulliNB().fit(bits, bits[:, 0])
    for dtype in (bool, np.uint8, np.float32):
        agrees(tp.from_sklearn(bayes, data=bits), bayes, bits.astype(dtype))


def test_sparse_and_dense_rows_differ_at_a_scaled_cut():
    data = np.array([[0.0], [1], [8], [10]])
    estimator = fitted(data, [0, 0, 1, 1], pp.MaxAbsScaler(), pp.Binarizer(threshold=0.3))
    rows = np.array([[2.0], [3], [4]])
    assert estimator.predict(rows)[1] != estimator.predict(sparse.csr_array(rows))[1]
    for own, other in permutations((np.array, sparse.csr_array)):
        model = tp.from_sklearn(estimator, data=own(data))
        assert model.predict(other(rows)).tolist() == [0, None, 1]


def test_a_whole_weight_is_undecided_where_a_short_integer_would_wrap():
    data = np.array([[0], [10], [60], [80]])
    step = ColumnTransformer([("p", "passthrough", [0])], transformer_weights={"p": 2})
    model = tp.from_sklearn(fitted(data, [0, 0, 1, 1], step), data=data)
    assert model.predict(np.uint8([[60], [130]])).tolist() == [1, None]
    assert model.predict(np.array([[130]])).tolist() == [1]


def test_short_integers_beside_float32():
    data = pd.DataFrame({"rate": np.float32([0, 0.05, 0.2, 0.3]), "n": np.int8([2, 3, 4, 5])})
    estimator = fitted(data, [0, 0, 1, 1], pp.Binarizer(threshold=0.1))
    model = tp.from_sklearn(estimator, data=data)
    assert is_refuted(model, estimator, data, "rate >= 0.1", 1)
    assert model.features[1].wider is None
    with pytest.raises(tp.InputError, match="floats in 'n' would change"):
        tp.from_sklearn(estimator, data=data, ranges={"n": (0.0, 9.0)})
    apart = fitted(data, [0, 0, 1, 1], on("rate", pp.Binarizer(threshold=0.1)), pp.MaxAbsScaler())
    assert tp.from_sklearn(apart, data=data).features[1].wider == "float64"
    far = fitted(data, [0, 0, 1, 1], pp.Binarizer(threshold=300.1))
    assert tp.from_sklearn(far, data=data).features[1].bins == (301,)


def test_columns_that_cancel_can_still_round_against_the_slope():
    data = np.array([[0.0], [1], [2], [3]])
    cut = pp.Binarizer(threshold=1.5)
    steps = make_column_transformer((cut, [0]), (cut, [0]), ("passthrough", [0]))
    estimator = fitted(data, [0, 0, 1, 1], steps)
    for weights, is_monotone in ([0.3, -0.3, 0.1], False), ([0, 0, 0.1], True):
        estimator[-1].coef_ = np.array([weights])
        assert tp.from_sklearn(estimator, data=data).rounds_monotonically == is_monotone


# Types and ranges


def test_types_come_from_dtypes(tmp_path):
    columns = {"n": [2, 5], "dose": [2.0, 5.0], "bit": [0.0, 1.0], "dark": [0, 0], "on": [True] * 2}
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    inferred = {"inferred": True, "wider": "float64"}
    for data in frame, tmp_path / "rows.csv":
        assert list(map(Sample(data, None, 5).feature, range(5))) == [
            tp.Numeric("n", 2, 5, "int", **inferred),
            tp.Numeric("dose", 2, 5, inferred=True),
            tp.Binary("bit", **inferred),
            tp.Numeric("dark", 0, 0, "int", **inferred),
            tp.Binary("on", **inferred),
        ]
    single = Sample(frame, None, 5, wider="float32")
    assert (single.feature(0).wider, single.feature(1).dtype) == ("float32", "float32")


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_a_constant_column_in_a_table_of_bits_is_a_bit(container):
    data = container(np.array([[0.0, 0, 1], [1, 0, 1]]))
    assert isinstance(tp.from_sklearn(LogisticRegression().fit(data, [0, 1]), data=data), tp.Neuron)


def test_a_classifier_with_no_data_needs_a_domain():
    estimator = LogisticRegression().fit([[10], [40], [60], [90]], [0, 0, 1, 1])
    with pytest.raises(tp.InputError, match="domain="):
        tp.from_sklearn(estimator)
    with pytest.raises(tp.InputError, match="domain must be a pair"):
        tp.from_sklearn(estimator, domain=5)
    domains = "binary", "sign", (0, 100), (0, 100.0)
    models = [tp.from_sklearn(estimator, domain=domain) for domain in domains]
    assert [model.features[0] for model in models] == [
        tp.Binary("x0", wider="float64"),
        tp.Binary("x0", (-1, 1)),
        tp.Numeric("x0", 0, 100, "int", wider="float64"),
        tp.Numeric("x0", 0, 100),
    ]
    assert [bool(tp.verify(model, never=1)) for model in models] == [True, True, False, False]
    assert models[0].source.columns == ()


@pytest.mark.parametrize("step", [pp.StandardScaler(), pp.Binarizer(threshold=5)])
def test_a_float_range_on_a_nullable_integer(step):
    data = pd.DataFrame({"a": pd.array([1, 2, 8, 9], dtype="Int64")})
    estimator = fitted(data, [0, 0, 1, 1], step)
    model = tp.from_sklearn(estimator, data=data, ranges={"a": (0.5, 10.0)})
    agrees(model, estimator, pd.DataFrame({"a": [0.5, 4.5, 5.25, 10]}))


def test_a_code_is_covered_but_is_not_in_the_range_and_is_never_advice():
    data = pd.DataFrame({"age": [-999, 20, 30, 70]})
    model = tp.from_sklearn(fitted(data, [1, 0, 0, 0]), data=data, special={"age": [-999]})
    assert (model.features[0].low, model.features[0].special) == (20, (-999,))
    assert tp.verify(model, never=1).counterexample == {"age": -999}
    assert tp.recourse(model, {"age": 30}).outcome == "impossible"


# Missing and unseen values


def test_every_row_that_predict_takes_is_answered():
    data = pd.DataFrame({"hours": [10, 20, 40, 60], "kids": [0, 1, 0, 1], "job": list("abab")})
    data["day"], data["spare"] = pd.date_range("2020-01-01", periods=4), list("wxyz")
    steps = make_column_transformer(
        (SimpleImputer(), ["hours", "kids"]), (pp.OneHotEncoder(handle_unknown="ignore"), ["job"])
    )
    estimator = fitted(data, [0, 0, 1, 1], steps)
    model = tp.from_sklearn(estimator, data=data)
    rows = data.assign(hours=[27.5, np.nan, 40, 5], kids=[0, 0, 2, np.nan], job=list("aaAc"))
    agrees(model, estimator, rows.assign(spare=["new", None, "w", "x"]))
    bit = tp.Numeric("kids", 0, 1, "int", (), True, absent=[None], inferred=True, wider="float64")
    assert model.features[1] == bit


def test_a_proof_covers_a_missing_value_that_the_data_lacks():
    data = pd.DataFrame({"age": [40.0, 50, 80, 90] * 2, "smokes": [0] * 4 + [1] * 4})
    estimator = fitted(
        data, [0, 0, 1, 1, 1, 1, 1, 1], on("age", SimpleImputer(strategy="constant"))
    )
    for stated in {}, {"ranges": {"age": (40, 99)}}, {"features": [tp.Numeric("age", 40, 99)]}:
        model = tp.from_sklearn(estimator, data=data, **stated)
        assert is_refuted(model, estimator, data, "smokes == 1", 1)


def test_a_proof_covers_an_unseen_category():
    data = pd.DataFrame({"grade": list("abc") * 8, "late": [0] * 12 + [1] * 12})
    encoder = pp.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-3)
    estimator = fitted(data, 1 * ((data.grade == "c") | (data.late == 0)), on("grade", encoder))
    assert is_refuted(tp.from_sklearn(estimator, data=data), estimator, data, "late == 0", 1)


@pytest.mark.parametrize("features", [[], [tp.Categorical("city", ["Rome", "Oslo"])]])
def test_a_respelt_category_is_unseen(features):
    data = pd.DataFrame({"city": ["Paris"] * 2 + ["Rome", "Oslo"] * 4})
    estimator = fitted(data, data.city == "Paris", pp.OneHotEncoder(handle_unknown="ignore"))
    model = tp.from_sklearn(estimator, data=data, features=features)
    agrees(model, estimator, pd.DataFrame({"city": ["Paris", "paris", "Paris ", "Lima"]}))


def test_a_number_that_is_both_encoded_and_measured():
    data = pd.DataFrame({"n": [1, 2, 3, 4] * 3})
    steps = make_column_transformer(
        (pp.OneHotEncoder(handle_unknown="ignore"), ["n"]), ("passthrough", ["n"])
    )
    estimator = fitted(data, [0, 1, 0, 1] * 3, steps)
    rows = pd.DataFrame({"n": [-50, 1, 2, 2.5, 3, 50]})
    agrees(tp.from_sklearn(estimator, data=data), estimator, rows)


def test_one_category_and_its_stand_in_are_not_a_bit():
    data = np.array([[0, 0], [0, 1]])
    estimator = fitted(
        data,
        [0, 1],
        pp.FunctionTransformer(validate=True),
        pp.OneHotEncoder(handle_unknown="ignore"),
    )
    model = tp.from_sklearn(estimator, data=data)
    assert model.features[0].unseen == 1


def test_an_imputers_fill_is_a_category_too():
    data = pd.DataFrame({"c": ["other", "a", "b"] * 2})
    imputer = SimpleImputer(strategy="constant", fill_value="other")
    estimator = fitted(data, [1, 0, 0] * 2, imputer, pp.OneHotEncoder())
    assert is_refuted(tp.from_sklearn(estimator, data=data[1:3]), estimator, data, None, 0)


@pytest.mark.parametrize("gaps", [[np.nan, np.nan], [None, None], [np.nan, None]])
@pytest.mark.parametrize("imputes", [True, False])
def test_each_kind_of_blank_means_what_it_does_to_the_estimator(gaps, imputes):
    data = pd.DataFrame({"c": [*"aaaabbcc", *gaps] * 2}, dtype=object)
    steps = [SimpleImputer(strategy="constant", fill_value="a")] * imputes
    labels = [1, 1, 1, 1, 0, 0, 0, 0, 1, 2] * 2
    estimator = fitted(data, labels, *steps, pp.OneHotEncoder(handle_unknown="ignore"))
    rows = pd.DataFrame({"c": [None, np.nan, "a", "z", *[pd.NA] * (not imputes)]}, dtype=object)
    agrees(tp.from_sklearn(estimator, data=data), estimator, rows)


@pytest.mark.parametrize("unknown", ["ignore", "error"])
@pytest.mark.parametrize(("dtype", "values"), [("boolean", [True, False]), ("category", "ab")])
def test_a_gap_in_one_of_pandas_own_dtypes(unknown, dtype, values):
    rows = [(None, 0)] * 8 + [(value, bit) for value in values for bit in (0, 0, 1, 1)]
    data = pd.DataFrame(rows, columns=["c", "b"]).astype({"c": dtype})
    labels = [0] * 8 + [0, 1, 1, 1] * 2
    estimator = fitted(data, labels, on("c", pp.OneHotEncoder(handle_unknown=unknown)))
    agrees(tp.from_sklearn(estimator, data=data), estimator, data.assign(b=1))


def test_an_ordered_categorical_keeps_its_order():
    levels = ["low", "medium", "high"]
    data = pd.DataFrame({"income": pd.Categorical(levels * 4, levels, ordered=True)})
    model = tp.from_sklearn(fitted(data, [1, 1, 0] * 4, pp.OneHotEncoder()), data=data)
    assert model.features[0].values == tuple(levels)
    assert tp.verify(model, decreasing="income") and not tp.verify(model, increasing="income")


def test_sparse_rows_are_refused_where_a_scaler_would_skip_its_centring(tmp_path):
    rows = np.array([[10.0], [11], [13], [14]])
    pipeline = make_pipeline(pp.RobustScaler(), LogisticRegression()).fit(rows, [0, 0, 1, 1])
    assert list(pipeline.predict(sparse.csr_array(rows))) != list(pipeline.predict(rows))
    tp.save(tp.from_sklearn(pipeline, data=rows), tmp_path / "model.json")
    model = tp.load(tmp_path / "model.json")
    assert list(model.predict(rows)) == [0, 0, 1, 1]
    with pytest.raises(tp.InputError, match="pass dense ones"):
        model.predict(sparse.csr_array(rows))


@pytest.mark.parametrize("copies", [1, 400])
def test_whole_weights_keep_a_tight_bound_when_a_row_widens_them(copies):
    data = np.array([[0, 0], [1, 2], [3, 0], [4, 2]])
    source = Perceptron().fit(data, [0, 0, 1, 1])
    source.coef_[:], source.intercept_[:] = [1, -1], -2
    model, rows = (
        tp.from_sklearn(source, data=data),
        [[1.5, 0], [2.1, 0], [4.5, 2], [9, 8]] * copies,
    )
    results = tp.explain(model, np.array(rows))
    assert [each.label for each in results] == source.predict(rows).tolist()
    assert [list(each.reason) for each in results[:4]] == [["x0"], ["x0", "x1"], ["x0"], ["x1"]]
    assert len(tp.check(model, tp.certify(model, results[:4])).claims) == 4


@pytest.mark.parametrize(("own", "other"), [("float32", "float64"), ("float64", "float32")])
def test_a_marker_in_the_other_float_type_is_answered_in_a_closed_list(own, other):
    data = np.array([[1], [2], [-99.9], [3]], own)
    imputer = SimpleImputer(missing_values=-99.9, strategy="constant", fill_value=7)
    estimator = fitted(data, [0, 0, 1, 0], imputer, pp.OneHotEncoder())
    model, rows = tp.from_sklearn(estimator, data=data), np.array([[2], [-99.9]], other)
    assert estimator.predict(rows).tolist() == [0, 1]
    assert model.predict(rows).tolist() in ([0, 1], [0, None])
    agrees(model, estimator, data)
    with pytest.raises(tp.InputError, match="is not one of"):
        model.predict(np.array([[-99.8]], other))
