"""The scope: what widens it, its special values, and that every output shows it."""

import json
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import threshproof as tp
from tests.support import brute, strategies
from threshproof.formats.document import read_json, write_json
from threshproof.model.source import Source
from threshproof.rows.containers import Sheet

INFERRED = {"inferred": True, "wider": "float64"}
HOURS = tp.Numeric("hours", 10, 60, "int", [37.25], **INFERRED)
CITY = tp.Categorical("city", ["Oslo", "Paris", "<unseen>"], unseen="<unseen>", absent=["<unseen>"])
# Class 1 takes two points: one for 37.25 hours, one for each car, and one for Paris.
MODEL = tp.Model(
    [HOURS, tp.Binary("cars", **INFERRED), CITY],
    [tp.Layer([[tp.Table([0, 1]), 1, tp.Table([0, 1, -1])]], [-2])],
    source=Source("float64", 100),
)


def truth(hours, cars, city):
    return int((hours >= 37.25) + cars + {"Oslo": 0, "Paris": 1}.get(city, -1) >= 2)


@given(
    st.sampled_from([-4, 10, 37, 37.2, 37.25, 37.5, 38, 1e6]),
    st.sampled_from([0, 1, 2, 3, -1, 0.5, True]),
    st.sampled_from(["Oslo", "Paris", "paris", "Paris ", "Lima", 7]),
)
def test_a_row_widens_its_range_type_and_list(hours, cars, city):
    row = {"hours": hours, "cars": cars, "city": city}
    result = tp.explain(MODEL, row)
    assert result.label == truth(**row) == MODEL.predict(pd.DataFrame([row]))[0]
    assert result.reason.items() <= row.items()
    assert ("hours" in result.scope.whole) == (hours % 1 == 0)
    assert ("cars" in result.scope.binary) == (cars in (0, 1))


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("37 < hours <= 37.5 and cars == 1 and city == 'Oslo'", "refuted"),
        ("hours == 37.5 and cars == 1 and city == 'Oslo'", "proved"),
        ("hours > 80 and cars == 1 and city == 'Oslo'", "proved"),
        ("cars >= 0.5 and city == 'Paris'", "refuted"),
        ("cars == 3", "proved"),
        ("cars == 1 and hours >= 38 and city != 'Lima'", "refuted"),
        ("cars == 1 and city == 'paris'", "refuted"),
    ],
)
def test_a_condition_widens_what_was_inferred(condition, verdict):
    result = tp.verify(MODEL, condition, then=1)
    assert result.verdict == verdict
    assert verdict == "proved" or truth(**result.counterexample) == 0


def test_a_rule_keeps_its_meaning_when_a_bit_widens():
    features = [tp.Binary("b", (0.0, 1.0), **INFERRED), tp.Binary("c")]
    model = tp.Model(features, [tp.Layer([[1, 0]], [-2])], rules=["c implies b"])
    assert tp.verify(model, "b <= 2 and c", then=1).counterexample == {"b": 1, "c": 1}


def test_a_stated_range_clips_a_condition_but_not_a_row():
    model = tp.Model([tp.Numeric("age", 18, 90, "int")], [tp.Layer([[1]], [-50])])
    assert tp.verify(model, "age > 95", then=1).verdict == "vacuous"
    assert tp.explain(model, [95]).scope.ranges == {"age": (18, 95)}
    with pytest.raises(tp.InputError, match="not a whole number"):
        tp.explain(model, [20.5])


def test_a_stand_in_does_not_speak_for_numbers_that_are_compared():
    grade = tp.Categorical("grade", [1, 2, 3], unseen=3)
    model = tp.Model([grade], [tp.Layer([[tp.Table([1, 1, -1])]], [0])])
    assert model.predict([[0]]).tolist() == [0]
    assert tp.verify(model, "grade <= 2", then=1).scope.categories == {"grade": [1, 2, 3]}
    with pytest.raises(tp.InputError, match="0 is not one of"):
        model.with_rules("grade >= 1").predict([[0]])


def test_text_from_a_file_is_read_as_pandas_would():
    cells = [["38", "1", " Oslo"], ["38", "TRUE", "oslo"], ["37.5", "2.0", "Oslo"]]
    assert MODEL.predict(Sheet(MODEL.names, cells)).tolist() == [1, 0, 1]


def test_none_and_nan_mean_what_they_mean_to_the_source():
    kind = tp.Categorical(
        "c", ["a", None, "<unseen>"], unseen="<unseen>", blanks={"None": "<unseen>"}
    )
    model = tp.Model([kind], [tp.Layer([[tp.Table([-1, 1, -1])]], [0])])
    assert model.predict(pd.DataFrame({"c": [None, np.nan]}, dtype=object)).tolist() == [0, 1]
    found = tp.verify(model, never=1)
    assert math.isnan(found.counterexample["c"]) and "c is missing" in str(found)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["counterexample"] == {"c": None}
    assert tp.verify(model, "c == None", then=1)


def test_rows_in_other_dtypes_get_no_class_that_those_could_change():
    source = Source("float64", 10, columns=[""], unsure=[("a", 0.1, np.float32(0.1))])
    layer = tp.Layer([[tp.Table([-1, 1], "1e-9")]], [0])
    model = tp.Model(
        [tp.Numeric("a", 0, 1, bins=[0.1])], [layer], worst_error=2**-50, source=source
    )
    assert model.predict(np.float32([[0.1], [0.2]])).tolist() == [None, 1]
    assert model.predict(np.float64([[0.1], [0.09]])).tolist() == [1, 0]
    close = model.replace(layers=[tp.Layer([[tp.Table([0, 0], 1)]], [2**-30 - 0.5])])
    assert [close.predict(np.array([[0.5]], t))[0] for t in ("f8", "f4")] == [1, None]
    with pytest.raises(tp.InputError, match="may overflow"):
        model.predict([[1e308]])


def test_masked_cells_and_matrices():
    neuron = tp.Neuron([2**80, 2**80 + 1, 1], 2**80 + 1)
    masked = tp.explain(neuron, np.ma.array([[1, 1, 0], [0, 1, 0]], mask=[[1, 0, 0], [0, 0, 0]]))
    assert "'x0': the cell is masked" in masked[0].error and masked[1].label == 1
    matrix = sparse.csr_matrix([[1, 1, 0], [1, 0, 0], [1, 0, 1]]).todense()
    assert [result.label for result in tp.explain(neuron, matrix)] == [1, 0, 1]


@given(strategies.any_models(kinds=("special", "categorical"), rounding=True))
def test_predict_and_saving(model):
    points = brute.allowed(model)
    outcomes = (brute.possible(model, point) for point in points)
    classes = [each[0] if len(each) == 1 else None for each in outcomes]
    assert model.predict([model.scope.values(point) for point in points]).tolist() == classes
    assert read_json(write_json(model)) == model


@given(strategies.any_models(kinds=("special",)), st.data())
def test_recourse_never_proposes_a_special_value(model, data):
    point = data.draw(strategies.points(model))

    def is_advice(other):
        moved = (f for f, a, b in zip(model.features, point, other, strict=True) if a != b)
        values = model.scope.values(other)
        return all(values[f.name] not in (None, "<unseen>", *f.special) for f in moved)

    goals = [p for p in brute.allowed(model) if brute.decide(model, p) == 1 and is_advice(p)]
    result = tp.recourse(model, model.scope.values(point), label=1)
    assert (result.outcome == "impossible") == (not goals)
    if goals:
        assert brute.point_of(model, result.changes, point) in goals
        assert len(result.changes) == min(brute.distance(point, p) for p in goals)


def test_a_code_for_unknown_is_covered_but_has_no_order():
    age = tp.Numeric("age", 19, 75, "int", [-998, 26], special=[-999])
    model = tp.Model([age], [tp.Layer([[tp.Table([10, 0, 5])]], [-10])])
    assert tp.recourse(model, [22]).outcome == "impossible"
    assert tp.verify(model, never=1).counterexample == {"age": -999}
    assert "leaves out -999" in str(proved := tp.verify(model, increasing="age")) and proved


def test_an_absent_value_is_covered_by_proofs_and_has_no_weight():
    model = tp.Model([CITY], [tp.Layer([[tp.Table([1, 1, -1])]], [0])])
    assert [result.count for result in tp.bounds(model)] == [(0, 0), (2, 2)]
    assert tp.diagram(model).count == 2 and tp.robustness(model).mean == (1, 1)
    refuted = tp.verify(model, then=1)
    assert refuted.counterexample == {"city": "<unseen>"} and refuted.violations.count == (0, 0)


def test_a_missing_value_does_not_cost_a_monotonicity_proof():
    features = [tp.Numeric(name, 0, 1, missing=True, absent=[None]) for name in "ab"]
    layer = tp.Layer([[tp.Table([0.5, 0], 1)] * 2], [-1], rounding=[2**-50])
    model = tp.Model(features, [layer], rounds_monotonically=True)
    assert tp.verify(model, increasing="a") and not tp.verify(model, decreasing="a")


def test_a_reason_that_no_allowed_input_meets_is_vacuous():
    model = tp.Neuron([1, 1], 2).with_rules("not (x0 and x1)")
    result = tp.coverage(model, [[0, 0]], reason={"x0": 1, "x1": 1})
    assert (result.vacuous, result.labels, result.status) == (True, [None], 2)
    assert tp.coverage(model, [[0, 0]], reason={"x0": 1}).labels == [0]


def test_coverage_says_when_rounding_decides():
    model = tp.Model([tp.Binary("a"), tp.Binary("b")], [tp.Layer([[2, 2]], [-2], rounding=[1])])
    assert tp.coverage(model, [[0, 0]], reason={"a": 1}).stopped == "rounding"
    assert tp.coverage(model, [[0, 0]], reason={}).stopped is None


def test_diff_covers_what_both_models_take():
    city = tp.Categorical("city", ["Lima", "Paris", "<unseen>"], unseen="<unseen>")
    cars = tp.Numeric("cars", 0, 2, "int", missing=True, absent=[None], **INFERRED)
    layer = tp.Layer([[tp.Table([-1, 1, -1]), 1, tp.Table([0, 1])]], [-2])
    found = tp.diff(
        MODEL, tp.Model([city, cars, tp.Numeric("hours", 10, 60, bins=[37.25])], [layer])
    )
    assert found.counterexample["city"] == "Oslo"
    assert found.scope.ranges == {"hours": (10.0, 60.0), "cars": (0, 2)}
    assert found.violations.probability == (Fraction(2, 24),) * 2


ROW = {"hours": 40, "cars": 1, "city": "Oslo"}
QUESTIONS = {
    "explain": lambda model: tp.explain(model, ROW),
    "a batch": lambda model: tp.explain(model, [ROW, ROW]),
    "classes": tp.explain,
    "relevance": lambda model: tp.relevance(model, ROW),
    "robustness": lambda model: tp.robustness(model, ROW),
    "recourse": lambda model: tp.recourse(model, ROW, label=0),
    "coverage": lambda model: tp.coverage(model, [ROW]),
    "bounds": tp.bounds,
    "inspect": tp.inspect,
    "proved": lambda model: tp.verify(model, increasing="hours"),
    "refuted": lambda model: tp.verify(model, then=1),
    "diff": lambda model: tp.diff(model, model),
    "crosscheck": lambda model: tp.crosscheck(model, ROW),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_output_shows_the_scope(name):
    result = QUESTIONS[name](MODEL.with_rules("hours >= 12"))
    sentence = (
        "This assumes hours from 10 to 60 (whole numbers), cars in {0, 1}, "
        "city in {Oslo, Paris} or unseen and the rule [hours >= 12]."
    )
    assert str(result).count(sentence) == 1
    assert {record["scope"] for record in result.records()} == {sentence}
    assert result.to_json()["scope"] == {
        "ranges": {"hours": (10, 60)},
        "whole": ["hours"],
        "binary": ["cars"],
        "unseen": {"city": "<unseen>"},
        "special": {"city": ["<unseen>"]},
        "rules": ["hours >= 12"],
    }


def test_a_widened_row_shows_its_own_scope():
    results = tp.explain(MODEL, [ROW, ROW | {"hours": 70.5}, ROW])
    entries = results.to_json()["results"]
    assert ["scope" in entry for entry in entries] == [False, True, False]
    assert "hours from 10 to 70.5," in str(results) and "from 10 to 60" in str(results)


def test_suites_and_reports_show_the_scope_and_the_order(tmp_path):
    (tmp_path / "suite.toml").write_text('[[property]]\nincreasing = "city"\n')
    suite = tp.load_suite(MODEL, tmp_path / "suite.toml")
    assert "the order Oslo < Paris for city" in str(tp.verify_all(suite))
    tp.report(MODEL, [ROW | {"cars": 2}], suite=suite, path=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("cars in {0, 1}", "cars from 0 to 2", "Oslo &lt; Paris"))


def test_a_long_scope_is_summarised():
    features = [tp.Numeric(f"x{i}", 0, 255, "int") for i in range(50)]
    layer = tp.Layer([[1] * 50], [0])
    same = tp.verify(tp.Model(features, [layer]), then=1).scope
    assert str(same) == "This assumes 50 features from 0 to 255 (whole numbers)."
    varied = tp.Model([tp.Numeric(f"x{i}", 0, i) for i in range(50)], [layer])
    assert "ranges of 50 numeric features" in str(tp.verify(varied, then=1))


def test_a_counterexample_has_no_special_value_if_it_can_do_without():
    features = [tp.Numeric(name, 0, 9, "int", missing=True) for name in "ab"]
    model = tp.Model(features, [tp.Layer([[tp.Table([50, 0], 1)] * 2], [-17])])
    assert min(tp.verify(model, never=1).counterexample.values()) >= 8
    assert None not in tp.verify(model, ignores="a").other.values()
    assert tp.verify(model, "b == 0", never=1).counterexample == {"a": None, "b": 0}
