"""Which rows some features alone can change, probabilities given a condition, and `inspect` under
a distribution."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import threshproof as tp
from tests.support import brute, strategies
from tests.support.truth import is_true
from threshproof.queries.verify import alternatives
from threshproof.rows import reader

KINDS = ("binary", "categorical", "int", "float", "special")


def differing(point, other):
    return {f for f, code in enumerate(other) if code != point[f]}


def is_plain(model, point, other):
    return not any(other[f] in model.features[f].special_codes for f in differing(point, other))


@pytest.mark.parametrize("route", ["every value", "bins and corners", "solver"])
@given(strategies.often_ruled(kinds=KINDS, rounding=True), st.data())
def test_which_rows_some_features_alone_can_change(route, model, data):
    if not model.features:
        return
    free = data.draw(st.sets(st.sampled_from(range(len(model.features))), min_size=1, max_size=3))
    points = data.draw(st.lists(strategies.points(model), min_size=1, max_size=5))
    with pytest.MonkeyPatch.context() as patch:
        if route == "bins and corners":
            patch.setattr(alternatives, "_FEW_CODES", 0)
            patch.setattr(reader, "_FEW_CELLS", 0)
        if route == "solver":
            patch.setattr(alternatives, "_MOST_CHANGES", 0)
        rows = [model.scope.values(point) for point in points]
        answers = tp.verify(model, ignores=[model.names[f] for f in free], around=rows)
    outcomes = {point: brute.possible(model, point) for point in brute.allowed(model)}
    for point, answer in zip(points, answers, strict=True):
        own, *doubt = outcomes[point]
        near = [p for p in outcomes if p != point and differing(point, p) <= free]
        altering = [p for p in near if own not in outcomes[p]]
        if doubt or (not altering and any(outcomes[p] != [own] for p in near)):
            assert (answer.verdict, answer.stopped) == ("unknown", "rounding")
            continue
        assert answer.verdict == ("refuted" if altering else "proved" if near else "vacuous")
        if altering:
            witness = brute.point_of(model, answer.counterexample, point)
            assert witness in altering
            assert len(answer.counterexample) == len(differing(point, witness))
            if not model.rounds and any(is_plain(model, point, p) for p in altering):
                assert is_plain(model, point, witness)
    certificate = tp.certify(model, answers[0])
    assert len(certificate["claims"]) == (answers[0].verdict in ("proved", "refuted"))
    assert all(is_true(model, claim) for claim in certificate["claims"])


def loans():
    """Class 1 from 10 points: a year is one, being male two, and the north one."""
    features = [
        tp.Numeric("years", 0, 20, "int"),
        tp.Categorical("sex", ["female", "male"]),
        tp.Categorical("area", ["north", "south"]),
    ]
    weights = [1, tp.Table([0, 2]), tp.Table([1, 0])]
    return tp.Model(features, [tp.Layer([weights], [-10])])


APPLICANTS = pd.DataFrame(
    {
        "name": ["Ann", "Bo", "Cy"],
        "years": [8, 15, 8],
        "sex": ["female", "female", "male"],
        "area": ["south", "north", "north"],
        "repaid": [0, 1, 0],
    }
)


@pytest.mark.parametrize("options", [{}, {"engine": "sat"}, {"time_limit": 60}])
def test_the_answers_name_the_features_and_the_rows(options):
    answers = tp.verify(
        loans(), ignores=["area", "sex"], around=APPLICANTS, id="name", labels="repaid", **options
    )
    assert [x.counterexample for x in answers] == [{"sex": "male"}, None, {"sex": "female"}]
    assert (answers.totals.refuted, answers.certified_accuracy) == (2, 1 / 3)
    assert "class 1 holds when only sex and area change" in str(answers[1])
    first = json.loads(json.dumps(answers.to_json()))["results"][0]
    assert (first["id"], first["ignores"], first["classes"]) == ("Ann", ["sex", "area"], [1])
    assert tp.check(loans(), tp.certify(loans(), answers))


def test_a_row_that_breaks_a_rule_is_bad_and_one_that_a_rule_holds_still_is_vacuous():
    model = loans().with_rules("area == 'north' implies sex == 'male'")
    refuted, bad, vacuous = tp.verify(model, ignores="sex", around=APPLICANTS)
    assert (refuted.verdict, vacuous.verdict) == ("refuted", "vacuous")
    assert "breaks the model's rule" in bad.error


def test_a_free_float_changes_to_a_short_number():
    age = tp.Numeric("age", -1e308, 1e308, bins=[30.25])
    card = tp.Model([age], [tp.Layer([[tp.Table([-1, 1])]], [0])])
    for engine in ("auto", "smt"):
        answers = tp.verify(card, ignores="age", around=[[20.5], [44.5]], engine=engine)
        older, younger = (answer.counterexample["age"] for answer in answers)
        assert younger < 30.25 <= older and len(f"{younger}{older}") < 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignores": "sex", "flips": 1}, "ignores cannot be combined with epsilon or flips"),
        ({"ignores": "sex", "then": 1}, "around cannot be combined with then"),
        ({"ignores": "gender"}, "no feature 'gender'"),
        ({"ignores": []}, "ignores takes a feature's name or a list"),
    ],
)
def test_what_ignores_refuses_around_rows(options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.verify(loans(), around=APPLICANTS, **options)


def test_an_encoding_has_a_solution_just_if_the_features_can_change_the_class():
    import z3

    for number, outcome in enumerate([z3.sat, z3.unsat, z3.sat]):
        solver = z3.Solver()
        row = APPLICANTS.iloc[number]
        solver.from_string(tp.encode(loans(), to="smt2", ignores="sex", around=row))
        assert solver.check() == outcome


def test_a_pipeline_changes_its_mind_on_just_the_refuted_rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": random.integers(18, 70, 600),
            "pay": random.normal(size=600),
            "sex": random.choice(["f", "m"], 600),
            "race": random.choice(list("abc"), 600),
        }
    )
    truth = rows.pay + rows.age / 40 + (rows.sex == "m") + (rows.race == "c") / 2 > 2
    columns = make_column_transformer(
        (StandardScaler(), ["age", "pay"]), (OneHotEncoder(), ["sex", "race"])
    )
    pipeline = make_pipeline(columns, LogisticRegression()).fit(rows, truth)
    model = tp.from_sklearn(pipeline, data=rows[:100])  # so that some rows widen the scope
    own = pipeline.predict(rows)
    others = [pipeline.predict(rows.assign(sex=s, race=r)) for s, r in product("fm", "abc")]
    expected = np.where((others != own).any(axis=0), "refuted", "proved").tolist()
    answers = tp.verify(model, ignores=["sex", "race"], around=rows)
    assert [answer.verdict for answer in answers] == expected and "refuted" in expected
    assert any(answer.scope.widened for answer in answers)
