"""Dummy columns as one feature, held to the source's `predict` and to the ungrouped model."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import threshproof as tp
from threshproof.cli import main

RANDOM = np.random.default_rng(0)
RAW = pd.DataFrame(
    {
        "job": RANDOM.choice(np.array(["cook", "pilot", "vet", np.nan], object), 90),
        "grade": RANDOM.integers(1, 4, 90),
        "age": RANDOM.integers(20, 60, 90),
    }
)
Y = (RAW.job == "cook") * 20 - RAW.job.isna() * 15 + RAW.grade * 8 + RAW.age > 58


def fitted(raw=RAW, **options):
    dummies = pd.get_dummies(raw, columns=[c for c in raw if c != "age"], **options)
    source = LogisticRegression(C=30, max_iter=500).fit(dummies, Y)
    return tp.from_sklearn(source, data=dummies), source, dummies


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize(("drop_first", "dummy_na"), list(product([False, True], repeat=2)))
def test_raw_rows_get_the_class_of_their_dummies(drop_first, dummy_na, is_raw, tmp_path):
    model, source, dummies = fitted(drop_first=drop_first, dummy_na=dummy_na)
    model = tp.grouped(model, "job", "grade", data=RAW if is_raw else dummies)
    assert model.names == ("age", "job", "grade")
    assert (model.predict(RAW) == source.predict(dummies)).all()
    half = dummies.filter(regex="age|job").assign(grade=RAW.grade)
    for rows in (dummies, dummies.to_numpy(int), dummies.to_dict("records"), half):
        assert (model.predict(rows) == source.predict(dummies)).all()
    zeros = dummies.assign(**{column: False for column in dummies if column.startswith("job")})
    assert (model.predict(RAW.assign(job="judge")) == source.predict(zeros)).all()
    tp.save(model, tmp_path / "model.json")
    assert tp.load(tmp_path / "model.json") == model
    results = tp.recourse(model, RAW[:6])
    assert all("<other>" not in result.changes.values() for result in results)


def test_all_zeros_is_in_the_scope_and_weighs_nothing_only_if_the_data_lacks_it():
    model = tp.Neuron([1, 1], 1, names=["job_cook", "job_vet"])
    full = pd.DataFrame({"job_cook": [1, 0], "job_vet": [0, 1]})
    some = pd.concat([full, full * 0])
    listed = {"job": list(full)}
    for group, data, absent in [
        (listed, None, ()),
        ("job", some, ()),
        ("job", full.to_numpy(), ("<other>",)),
    ]:
        one = tp.grouped(model, group, data=data)
        assert one.features[0].absent == absent
        assert tp.verify(one, then=1).counterexample == {"job": "<other>"}
    model = tp.Neuron([-1, -1], 0, names=model.names)
    assert tp.recourse(tp.grouped(model, listed), {"job": "vet"}).changes == {}
    named = tp.grouped(model, listed, data=pd.DataFrame({"job": ["vet", "actor"]}))
    assert tp.recourse(named, {"job": "vet"}).changes == {"job": "actor"}


def test_a_value_is_known_by_its_text_as_it_is_to_get_dummies():
    raw = RAW.assign(job=pd.cut(RAW.age, 3), grade=RAW.grade.astype(object).replace(3, "3+"))
    model, source, dummies = fitted(raw.astype({"grade": str}))
    for data in (dummies, raw):
        one = tp.grouped(model, "job", "grade", data=data)
        assert (one.predict(raw) == source.predict(dummies)).all()
    with pytest.raises(tp.InputError, match="in the data it holds"):
        tp.grouped(model, "job", data=RAW)


def test_a_prefix_does_not_take_the_columns_of_another_feature():
    model, _, dummies = fitted(raw := RAW.rename(columns={"grade": "job_grade"}))
    both = tp.grouped(model, "job", "job_grade", data=raw)
    assert [len(feature.values) for feature in both.features[1:]] == [5, 4]
    with pytest.raises(tp.InputError, match="no value for 'job_grade_1'"):
        tp.grouped(model, "job", data=raw)
    with pytest.raises(tp.InputError, match="not the dummies of one feature"):
        tp.grouped(model, "job", data=dummies)


def test_a_prefix_does_not_take_a_flag_beside_the_dummies():
    raw = pd.DataFrame({"job": ["clerk", "cook", "vet"] * 8, "job_changed": [0, 1] * 12})
    dummies = pd.get_dummies(raw)
    source = LogisticRegression(C=100).fit(dummies, (raw.job == "cook") & (raw.job_changed == 1))
    model = tp.from_sklearn(source, data=dummies)
    one = tp.grouped(model, "job", data=raw)
    assert one.names == ("job_changed", "job")
    assert tp.verify(one, never=True).counterexample == {"job_changed": 1, "job": "cook"}
    assert (one.predict(raw) == source.predict(dummies)).all()
    apart = dummies.assign(job_changed=dummies.job_vet * 1, job_vet=False)
    apart.loc[0, ["job_clerk", "job_vet"]] = False, True
    for data, words in [
        (None, "names alone do not show"),
        (raw[["job"]], "no value for 'job_changed'"),
        (dummies.assign(job=raw.job), "no value for 'job_changed'"),
        (dummies.astype(int), "not the dummies of one feature"),
        (dummies[raw.job_changed == 0], "never has a 1 in 'job_changed'"),
        (apart, "different dtypes"),
    ]:
        with pytest.raises(tp.InputError, match=words):
            tp.grouped(model, "job", data=data)


@pytest.mark.parametrize("seed", range(12))
def test_a_network_with_rules_is_the_same_on_rows_with_at_most_one_dummy(seed):
    random = np.random.default_rng(seed)
    features = [tp.Binary("g_a"), tp.Binary("x"), tp.Numeric("g_b", 0, 1, "int", missing=True)]
    features.append(tp.Categorical("g_c", [1, None, 0]))
    weights = random.integers(-3, 4, (3, 6)).tolist()
    rows = [[*row[:3], tp.Table(row[3:])] for row in weights]
    layers = [
        tp.Layer(rows, random.integers(-2, 3, 3), rounding=[seed % 2, 0, 0]),
        tp.Layer(random.integers(-3, 4, (3, 3)), random.integers(-1, 2, 3)),
    ]
    rule = ["g_a implies x", "g_b + x <= 1", "g_c == 0 or x", "g_a + 2 * g_c + g_b >= x"][seed % 4]
    model = tp.Model(features, layers, rules=[rule])
    one = tp.grouped(model, {"g": ["g_c", "g_a", "g_b"]})

    def outcome(model, row):
        try:
            return model.predict([row])[0]
        except tp.InputError as error:
            return "rule" in str(error) and "ruled out"

    for value, x in product(["a", "b", "c", "<other>", "new"], (0, 1)):
        bits = {f"g_{level}": int(level == value) for level in "abc"}
        assert outcome(one, {"g": value, "x": x}) == outcome(model, bits | {"x": x})


def test_columns_with_names_of_their_own_take_no_other_value():
    model = tp.Neuron([2, -1, 1], 2, names=["is_cook", "is_vet", "x"])
    listed = tp.grouped(model, {"job": ["is_cook", "is_vet"]})
    assert listed.predict([["is_cook", 0], ["<other>", 1]]).tolist() == [1, 0]
    with pytest.raises(tp.InputError, match="'cook' is not one of"):
        listed.predict({"job": "cook", "x": 0})
    named = tp.grouped(model, {"job": {"is_cook": "cook", "is_vet": "vet"}})
    assert named.predict([["cook", 0], ["vet", 1]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ((), "say what to group"),
        (("jobs",), "no 0/1 feature starts with 'jobs_'"),
        (("x",), "two features named 'x'"),
        (({"job": "job_a"},), "needs a list of columns"),
        (({"job": ["job_c"]},), "no feature 'job_c'"),
        (({"job": ["job_a"], "work": ["job_a"]},), "in two groups"),
    ],
)
def test_a_bad_group_is_refused(groups, words):
    with pytest.raises(tp.InputError, match=words):
        tp.grouped(tp.Neuron([1, 2, 3], 2, names=["job_a", "job_b", "x"]), *groups)


def test_the_command_groups_a_saved_model(tmp_path):
    model, _, _ = fitted()
    paths = [str(tmp_path / name) for name in ("dummies.json", "grouped.json")]
    tp.save(model, paths[0])
    RAW.to_csv(rows := tmp_path / "rows.csv")
    assert main(["convert", paths[0], "--group", "job", "--data", str(rows), "-o", paths[1]]) == 0
    assert tp.load(paths[1]) == tp.grouped(model, "job", data=RAW)


def test_a_bad_row_of_dummies_does_not_stop_the_others(tmp_path, capsys):
    model = tp.Neuron([2, -1, 1, 1], 2, names=["job_cook", "sex_m", "job_vet", "x"])
    model = tp.grouped(tp.grouped(model, {"sex": ["sex_m"]}), {"job": ["job_cook", "job_vet"]})
    assert model.predict([[1, 0, 0, 0], [0, 0, 1, 1], [0, 1, 1, 1]]).tolist() == [1, 1, 0]
    tp.save(model, tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text(
        "who,job_cook,job_vet,sex_m,x\nann,True,False,0,0\nbob,1,1,0,0\ncy,0,2,0,0\ndi,0\n"
    )
    main(["explain", str(tmp_path / "model.json"), str(tmp_path / "rows.csv"), "--id", "who"])
    printed = "".join(capsys.readouterr())
    for words in ("job is cook", "'job_cook', 'job_vet' are all 1", "'2' is not one of", "2 cells"):
        assert words in printed
    with pytest.raises(tp.InputError, match="lack its dummies 'job_vet'"):
        model.predict({"job_cook": 1, "sex": "m", "x": 0})


def test_dummies_in_float32_get_the_rounding_bound_of_float32():
    dummies = pd.get_dummies(RAW[["job"]])
    source = make_pipeline(StandardScaler(), LogisticRegression()).fit(dummies, Y)
    source[-1].intercept_ -= source.decision_function(dummies[:1]) - 1e-9
    model = tp.grouped(tp.from_sklearn(source, data=dummies), "job", data=RAW)
    assert model.predict(dummies[:1]).tolist() == [True]
    assert model.predict(dummies[:1].astype("float32")).tolist() == [None]


def test_a_grouped_model_is_not_compared_with_loose_dummies():
    model, _, _ = fitted()
    with pytest.raises(tp.InputError, match="group it in both"):
        tp.diff(model, tp.grouped(model, "job", data=RAW))
