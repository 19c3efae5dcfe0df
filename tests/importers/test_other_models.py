"""Boosting machines and statsmodels' regressions, each held to its own `predict`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import threshproof as tp
from tests.fuzz import additive as fuzz_additive
from tests.fuzz.additive import QUICK, formulas_by
from threshproof.model.source import Source

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "debt": RANDOM.integers(0, 10, 80) / 10,
        "kids": RANDOM.integers(0, 4, 80),
        "job": RANDOM.choice(["cook", "pilot", "clerk"], 80),
    }
)
Y = 1 * (X.debt + (X.job == "cook") / 3 + RANDOM.normal(size=80) / 4 > 0.6)
NUMBERS = X[["debt", "kids"]]


def machine(data=X, labels=Y, **options):
    return ExplainableBoostingClassifier(**QUICK | options).fit(data, labels)


@pytest.mark.parametrize("seed", [*range(16), 3227, 3263, 402000163])
def test_a_random_source_agrees_with_its_import(seed):
    fuzz_additive.case(seed)


def test_a_machine_gives_a_tie_to_its_first_class_and_a_cut_to_the_bin_above():
    ebm = machine(X[["debt"]], feature_types=[[0.5]])
    ebm.intercept_[:], ebm.term_scores_[0][:] = 0, [-1, 0, 1, 0]
    rows = pd.DataFrame({"debt": [np.nan, np.nextafter(0.5, 0), 0.5]})
    model = tp.from_sklearn(ebm, data=X)
    assert model.predict(rows).tolist() == ebm.predict(rows).tolist() == [0, 0, 1]
    assert tp.from_sklearn(ebm, data=X, cutoff=0.5).predict(rows).tolist() == [0, 1, 1]


def test_a_float64_between_two_float32_has_no_class_at_a_cut():
    singles = X[["debt"]].astype("float32")
    ebm = machine(singles, feature_types=[[0.7]])
    rows = pd.DataFrame({"debt": [0.6, 0.7, 0.8]})
    assert ebm.predict(rows).tolist() == [0, 1, 1]
    assert ebm.predict(rows.astype("float32")).tolist() == [0, 0, 1]
    model = tp.from_sklearn(ebm, data=singles)
    assert model.predict(rows).tolist() == [0, None, 1]
    assert model.predict(rows.astype("float32")).tolist() == [0, 0, 1]


def test_whole_numbers_too_long_for_a_float_are_rounded_as_the_machine_does():
    times = pd.DataFrame({"time": 2**60 + (Y * 2 - 1) * 2**20})
    ebm = machine(times, feature_types=[[2.0**60]])
    rows = pd.DataFrame({"time": [2**60 - 200, 2**60 - 1]})
    assert (
        tp.from_sklearn(ebm, data=times).predict(rows).tolist()
        == ebm.predict(rows).tolist()
        == [0, 1]
    )


def test_numbers_held_as_text_are_numbers_to_a_machine():
    texts = X.astype({"debt": str})
    ebm = machine(texts)
    model = tp.from_sklearn(ebm, data=texts)
    assert isinstance(model.features[0], tp.Numeric)
    assert (model.predict(texts) == ebm.predict(texts)).all()
    with pytest.raises(tp.InputError, match="'debt' must hold numbers"):
        tp.from_sklearn(ebm, data=texts.assign(debt="?"))


@pytest.mark.parametrize(("fitted", "asked"), [(int, str), (str, int), (int, float)])
def test_a_category_is_the_same_as_a_number_and_as_text(fitted, asked):
    data, rows = X[["kids"]].astype(fitted), X[["kids"]].astype(asked)
    ebm = machine(data, X.kids == 2, feature_types=["nominal"])
    assert (tp.from_sklearn(ebm, data=data).predict(rows) == ebm.predict(rows)).all()


def test_a_monotonized_machine_is_proved_monotone():
    ebm = machine()
    ebm.term_scores_[0][-2] = -3
    assert tp.verify(tp.from_sklearn(ebm, data=X), increasing="debt").verdict == "refuted"
    ebm.monotonize("debt", increasing=True)
    assert tp.verify(tp.from_sklearn(ebm, data=X), increasing="debt").verdict == "proved"


@pytest.mark.parametrize(("step", "verdict"), [(1e-18, "proved"), (-1e-18, "unknown")])
def test_a_step_below_the_rounding_is_still_in_order(step, verdict):
    """`monotonize` leaves such steps."""
    ebm = machine(NUMBERS, feature_types=[[0.3, 0.6], [2.0]])
    ebm.intercept_[:], ebm.term_scores_[1][:] = 0, [0, 0, 0.1, 0]
    ebm.term_scores_[0][:] = [0, 0, step, 0.7, 0]
    model = tp.from_sklearn(ebm, data=NUMBERS)
    assert tp.verify(model, increasing="debt").verdict == verdict
    assert tp.crosscheck(model, increasing="debt")


def test_a_machine_needs_only_a_domain_if_it_has_no_categories():
    ebm = machine(NUMBERS.to_numpy(), Y + (X.kids == 3))
    model = tp.from_sklearn(ebm, domain=(0.0, 5.0))
    assert (model.predict(NUMBERS.to_numpy()) == ebm.predict(NUMBERS.to_numpy())).all()
    assert tp.from_sklearn(ebm, data=NUMBERS).names == ("debt", "kids")
    with pytest.raises(tp.InputError, match="a cut-off needs two classes"):
        tp.from_sklearn(ebm, data=NUMBERS, cutoff=0.3)


def test_other_machines_are_refused():
    for estimator, words in [
        (machine(interactions=[(0, 1)]), "'debt & kids'.*interactions=0"),
        (machine().remove_features(["debt"]), "use remove_terms"),
        (ExplainableBoostingClassifier(), "not fitted"),
        (ExplainableBoostingRegressor(), "ExplainableBoostingRegressor is not supported"),
    ]:
        with pytest.raises(tp.InputError, match=words):
            tp.from_sklearn(estimator, data=X)


def test_the_constant_is_no_feature_wherever_the_data_has_it():
    spector = sm.datasets.spector.load_pandas()
    design = sm.add_constant(spector.exog, prepend=False)
    for rows, names in [(design, ("GPA", "TUCE", "PSI")), (design.to_numpy(), ("x1", "x2", "x3"))]:
        results = sm.Logit(spector.endog, rows).fit(disp=0)
        plain = np.asarray(rows)[:, :3]
        for data in (None, rows, plain):
            model = tp.from_statsmodels(results, data=data, cutoff=0.3)
            assert model.names == names
            assert (model.predict(plain) == (results.predict(rows) >= 0.3)).all()
    results.remove_data()
    with pytest.raises(tp.InputError, match="no longer hold their data"):
        tp.from_statsmodels(results)
    assert tp.from_statsmodels(results, data=rows, cutoff=0.3) == model


def test_a_probability_at_the_cut_off_gives_the_second_class():
    results = sm.Logit(Y, X[["kids"]]).fit(disp=0)
    results._results.params[:] = -1
    assert results.predict([0]) == 0.5
    model = tp.from_statsmodels(results, classes=["no", "yes"])
    assert model.predict([[0], [1]]).tolist() == ["yes", "no"]
    assert tp.from_statsmodels(results, cutoff=results.predict([2])[0]).predict([[2]]) == [None]


def test_a_float64_row_that_a_float32_feature_would_move_across_has_no_class():
    results = sm.Logit(Y, sm.add_constant(X[["debt"]].astype("float32"))).fit(disp=0)
    results._results.params[:] = -0.69999999, 1
    assert results.predict([1, 0.7]) > 0.5 > results.predict([1, np.float32(0.7)])
    assert tp.from_statsmodels(results).predict(np.array([[0.7], [0.8]])).tolist() == [None, 1]


@pytest.mark.parametrize(("engine", "unseen"), [("patsy", None), ("formulaic", "<unseen>")])
def test_a_formula_gives_features_of_its_own_columns(engine, unseen):
    frame = X.assign(y=Y, notes="").rename(columns={"debt": "my debt"})
    frame.loc[0, "my debt"] = np.nan
    with formulas_by(engine):
        results = smf.logit("y ~ Q('my debt') + job", frame).fit(disp=0)
        model = tp.from_statsmodels(results)
        assert (model.predict(frame[1:]) == (results.predict(frame[1:]) >= 0.5)).all()
    assert model.names == ("job", "my debt")
    assert model.features[0].unseen == unseen
    assert not model.features[1].missing
    assert tp.verify(model, increasing="my debt").verdict == "proved"


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("debt * job", "'debt:job' is an interaction; compute it as a column"),
        ("np.abs(debt)", r"'np.abs\(debt\)' is not a column"),
        ("C(kids > 1)", "is not a column"),
        ("kids + C(kids)", "'kids' is in two terms"),
    ],
)
def test_a_term_that_is_not_plain_is_refused_by_name(engine, terms, words):
    with formulas_by(engine):
        results = smf.logit(f"y ~ {terms}", X.assign(y=Y)).fit(method="bfgs", maxiter=2, disp=0)
        with pytest.raises(tp.InputError, match=words):
            tp.from_statsmodels(results)


@pytest.mark.parametrize("name", ["Probit", "CDFLink"])
@pytest.mark.parametrize("dbn", [stats.norm, stats.logistic])
def test_a_link_is_read_from_its_distribution(name, dbn):
    family = sm.families.Binomial(getattr(sm.families.links, name)(dbn=dbn))
    rows = pd.DataFrame({"x": np.linspace(-4, 4, 401)})
    labels = rows.x + np.random.default_rng(0).logistic(size=401) > 0
    results = pickle.loads(pickle.dumps(sm.GLM(labels * 1, rows, family=family).fit()))
    model = tp.from_statsmodels(results, data=rows[::400], cutoff=0.6)
    assert (model.predict(rows) == (results.predict(rows) >= 0.6)).all()


def test_a_link_with_other_parameters_is_refused():
    links = sm.families.links
    shifted = links.Logit()
    shifted.shift = 1
    for link, words in [
        (links.Probit(dbn=stats.norm(0, 2)), "Probit with dbn=rv_continuous_frozen"),
        (links.CDFLink(dbn=stats.laplace), "CDFLink with dbn=laplace"),
        (shifted, "has the parameter shift"),
    ]:
        results = sm.GLM(Y, NUMBERS, family=sm.families.Binomial(link)).fit()
        with pytest.raises(tp.InputError, match=words):
            tp.from_statsmodels(results)


def test_other_regressions_are_refused():
    odd = sm.families.Binomial(sm.families.links.CLogLog())
    for results, words in [
        (sm.Logit(Y, NUMBERS), r"what a model's fit\(\) returns"),
        (sm.Logit(Y, NUMBERS, offset=X.debt).fit(disp=0), "offset"),
        (sm.OLS(Y, NUMBERS).fit(), "OLS is not supported"),
        (sm.GLM(Y, NUMBERS, family=odd).fit(), "CLogLog is not supported"),
    ]:
        with pytest.raises(tp.InputError, match=words):
            tp.from_statsmodels(results)


def test_no_cell_is_read_otherwise_than_the_machine_reads_it():
    data = pd.DataFrame({"n": [np.nan, 0.5, 1.5, 2.5] * 10, "c": ["1", "2", "x", "1", "2"] * 8})
    source = machine(data, data.c == "1", feature_types=["continuous", "nominal"])
    source.intercept_[:], source.term_scores_[0][:], source.term_scores_[1][-1] = 0, 0, -9
    source.term_scores_[0][-1] = -99
    model = tp.from_sklearn(source, data=data)
    for cell in (1.0, 1, True, "1", 2.0, 1.5):
        row = pd.DataFrame({"n": [1.0], "c": pd.Series([cell], dtype=object)})
        assert model.predict(row).tolist() == source.predict(row).tolist()
    rows = pd.DataFrame({"n": ["?", np.nan] * 300, "c": "1"})
    assert source.predict(rows[:2]).tolist() == [False, True]
    for some in (rows, rows[:2], rows[:2].to_dict("records")):
        text, blank = tp.explain(model, some)[:2]
        assert "write NaN" in text.error and blank.label is True


def test_a_machine_does_not_read_true_as_one_when_it_is_text():
    data = pd.DataFrame({"n": [0.0, 1.0] * 20})
    source = machine(data, 1 * (data.n > 0), feature_types=["continuous"])
    source.intercept_[:], source.term_scores_[0][:] = -1, [0, 0, 2, 0]
    rows = pd.DataFrame({"n": ["True", "1"]})
    assert source.predict(rows).tolist() == [0, 1]
    word, number = tp.explain(tp.from_sklearn(source, data=data), rows)
    assert "a score of its own" in word.error and number.label == 1


def test_a_machine_may_be_in_a_search_but_not_in_a_pipeline():
    search = GridSearchCV(ExplainableBoostingClassifier(**QUICK), {"max_bins": [8]}, cv=2).fit(X, Y)
    assert tp.from_sklearn(search, data=X).predict(X).tolist() == search.predict(X).tolist()
    with pytest.raises(tp.InputError, match=r"from_sklearn\(pipeline\[-1\]"):
        tp.from_sklearn(make_pipeline(search.best_estimator_), data=X)
    search.predict = np.negative
    with pytest.raises(tp.InputError, match="predict has been replaced"):
        tp.from_sklearn(search, data=X)


def test_unsure_spans_may_overlap_and_come_in_any_order():
    spans = [(7, 7), (0, 5), (1, 2), (-3, -2)]
    unsure = [*(("a", *span) for span in spans), ("b", None, None), ("c", "*", "*")]
    source = Source("float64", 1, unsure=unsure)
    for cell in np.arange(-4, 9, 0.5):
        assert source.is_unsure("a", cell) == any(low <= cell <= high for low, high in spans)
    for cell, names in [(np.nan, "bc"), ("?", "bc"), ("text", "c"), (1, "ac")]:
        assert [name for name in "abcd" if source.is_unsure(name, cell)] == list(names)
