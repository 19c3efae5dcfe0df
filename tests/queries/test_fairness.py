"""Which rows some features alone can change, probabilities given a condition, and `inspect` under
a distribution."""

import json
import math
import sys
from fractions import Fraction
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
from threshproof.cli import main
from threshproof.queries import class_table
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


# A condition that is given


@st.composite
def distributions(draw, model):
    """Whole counts for some features' values, of which some are 0 and some are huge."""
    counts, stated = st.sampled_from([0, 1, 1, 2, 5, 2**40, 3**50]), {}
    for feature in model.features:
        if feature.axis.dtype != "int" or draw(st.booleans()):
            masses = {feature.value(code): draw(counts) for code in brute.codes(feature.axis)}
            stated[feature.name] = masses if any(masses.values()) else dict.fromkeys(masses, 1)
    return stated


def mass_of(model, stated, point, without=None):
    masses = (
        stated[f.name][f.value(code)] if f.name in stated else f.value(code) not in f.absent
        for index, (f, code) in enumerate(zip(model.features, point, strict=True))
        if index != without
    )
    return math.prod(masses)


@given(strategies.often_ruled(kinds=KINDS, rounding=True), st.data())
def test_a_condition_restricts_the_measure(model, data):
    if not model.features:
        return
    condition, stated = data.draw(strategies.conditions(model)), data.draw(distributions(model))
    bound = brute.bound(model, condition)
    met = [p for p in brute.allowed(model) if brute.holds(bound, brute.values(model, p))]
    weighed = [(brute.possible(model, p), mass_of(model, stated, p)) for p in met]
    if not (whole := sum(mass for _, mass in weighed)):
        with pytest.raises(tp.InputError, match="no input meets the condition"):
            tp.bounds(model, given=condition, distribution=stated)
        return
    for own, answer in enumerate(tp.bounds(model, given=condition, distribution=stated)):
        least = sum(mass for classes, mass in weighed if classes == [own])
        most = sum(mass for classes, mass in weighed if own in classes)
        lower, upper = answer.probability
        assert lower <= Fraction(least, whole) <= Fraction(most, whole) <= upper
        assert upper - lower <= 1e-3 or least < most or model.rounds
        assert stated or answer.count == (least, most)
        assert answer.scope.rules == model.scope.rules


@pytest.mark.parametrize(
    "condition", ["years >= 8 and sex == 'female'", "years + (area == 'north') > 8"]
)
def test_an_answer_names_its_condition_and_its_estimate_respects_it(condition):
    answer = tp.bounds(loans(), given=condition, samples=4000)[1]
    meeting = [
        brute.decide(loans(), point)
        for point in brute.points(loans())
        if brute.holds(brute.bound(loans(), condition), brute.values(loans(), point))
    ]
    assert answer.probability == (Fraction(sum(meeting), len(meeting)),) * 2
    assert answer.estimate.low < answer.probability.lower < answer.estimate.high
    text = condition.replace("'", '"')
    assert f"given that [{text}] holds" in str(answer) and "rule" not in str(answer)
    assert answer.to_json()["measure"]["condition"] == text
    certificate = tp.certify(loans(), answer)
    assert certificate["uncertified"][0]["why"] == "a count under a condition has none"


def test_a_condition_on_bits_is_named_too():
    assert "[x0 == 1]" in str(tp.bounds(tp.Neuron([1, 1], 2), given=tp.col("x0") == 1))


def test_a_condition_neither_widens_a_range_nor_makes_it_one_of_floats():
    age = tp.Numeric("age", 20, 29, "int", inferred=True, wider="float64")
    model = tp.Model([age], [tp.Layer([[1]], [-28])])
    assert tp.bounds(model, given="age >= 0")[1].probability == (Fraction(1, 5),) * 2
    assert tp.bounds(model, given="age > 25.5")[1].probability == (Fraction(1, 2),) * 2
    with pytest.raises(tp.InputError, match=r"condition \[age > 40\] within the model's ranges"):
        tp.bounds(model, given="age > 40")
    assert tp.bounds(model, given={"age": 41})[1].probability == (1, 1)


def test_a_condition_takes_its_part_of_a_bin():
    def card(high):
        tenure = tp.Numeric("tenure", 0, high, bins=[10, 20])
        return tp.Model([tenure], [tp.Layer([[tp.Table([0, 0, 10])]], [-5])])

    assert tp.bounds(card(40), given="tenure >= 5")[1].probability == (Fraction(2, 5),) * 2
    with pytest.raises(tp.InputError, match="which has no end"):
        tp.bounds(card(sys.float_info.max), given="tenure < 30")


def test_a_condition_on_floats_that_nothing_meets_is_an_error():
    model = tp.Model([tp.Numeric(name, 0, 1) for name in "ab"], [tp.Layer([[1, 2]], [-1])])
    with pytest.raises(tp.InputError, match="no input meets the condition"):
        tp.bounds(model, given="a > b and b > a")
    with pytest.raises(tp.InputError, match="cannot be combined with given"):
        tp.bounds(model, given=tp.col("a") > 0, around=[0, 0], epsilon=1)


# `inspect` under a distribution


def influence_of(model, stated, index, classes, key=lambda code: code):
    """Over pairs of allowed inputs that differ in one feature's `key` alone."""
    lines = {}
    for point, own in classes.items():
        lines.setdefault((*point[:index], *point[index + 1 :]), []).append((point, own))
    pairs = changes = 0
    for line in lines.values():
        for (first, one), (second, other) in product(line, repeat=2):
            rest = mass_of(model, stated, first, without=index)
            if rest and key(first[index]) != key(second[index]):
                mass = mass_of(model, stated, first) * mass_of(model, stated, second) // rest
                pairs, changes = pairs + mass, changes + mass * (one != other)
    return Fraction(changes, pairs or 1)


@pytest.mark.parametrize("most_inputs", [0, 2**22], ids=["by sums", "by enumeration"])
@given(strategies.often_ruled(kinds=("binary", "categorical", "int", "special")), st.data())
def test_inspect_weighs_by_a_distribution(most_inputs, model, data):
    stated = data.draw(distributions(model))
    classes = {point: brute.decide(model, point) for point in brute.allowed(model)}
    if not any(mass_of(model, stated, point) for point in classes):
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(class_table, "MAX_INPUTS", most_inputs)
        result = tp.inspect(model, distribution=stated)
    for index, (facts, even) in enumerate(
        zip(result.features, tp.inspect(model).features, strict=True)
    ):
        assert facts[:3] == even[:3]
        is_counted = most_inputs or (model.is_additive and not model.rules)
        assert facts.influence or not is_counted or facts.direction == "vacuous"
        if facts.influence:
            lower, upper = facts.influence
            assert lower <= influence_of(model, stated, index, classes) <= upper
            assert lower == upper if most_inputs else upper - lower <= 0.01 or facts.stopped
        for value, (lower, upper) in facts.marginals or ():
            code = model.features[index].code(value)
            own = [(c, mass_of(model, stated, p)) for p, c in classes.items() if p[index] == code]
            last = sum(mass for c, mass in own if c == len(model.classes) - 1)
            assert lower <= Fraction(last, sum(mass for _, mass in own)) <= upper <= lower + 1e-3


@pytest.mark.parametrize("most_inputs", [0, 2**22])
@pytest.mark.parametrize(("dtype", "slope"), list(product(["int", "float64"], [0, -1])))
def test_inspect_fits_rows_with_many_values(monkeypatch, most_inputs, dtype, slope):
    monkeypatch.setattr(class_table, "MAX_INPUTS", most_inputs)
    features = [tp.Numeric("a", 0, 299, dtype, [100, 200]), tp.Numeric("b", 0, 9, "int")]
    model = tp.Model(features, [tp.Layer([[tp.Table([0, 150, 90], slope), 20]], [-160])])
    random = np.random.default_rng(1)
    a = random.integers(0, 300, 400) * random.integers(0, 2, 400)
    rows = pd.DataFrame({"a": a, "b": random.integers(0, 7, 400)})
    stated = {name: rows[name].value_counts().to_dict() for name in rows}
    classes = {point: brute.decide(model, point) for point in product(*stated.values())}
    is_binned = dtype != "int" and not slope
    truth = influence_of(model, stated, 0, classes, lambda a: a // 100 if is_binned else a)
    result = tp.inspect(model, distribution=rows)
    lower, upper = result.features[0].influence
    assert lower <= truth <= upper <= lower + 0.01 and truth > 0
    assert len(result.features[0].marginals or ()) == 3 * is_binned
    assert "frequencies in 400 rows" in str(result)


def test_inspect_proves_over_a_scope_that_holds_the_distribution():
    age = tp.Numeric("age", 20, 29, "int", inferred=True)
    model = tp.Model([age, tp.Binary("b")], [tp.Layer([[1, 1]], [-40])])
    assert tp.inspect(model).never_matter == ["age", "b"]
    result = tp.inspect(model, distribution={"age": {20: 3, 39: 1}})
    assert (result.never_matter, result.scope.ranges) == ([], {"age": (20, 39)})
    assert result.features[1].influence == (Fraction(1, 4),) * 2
    for rule in ("age > 25", "age + b > 25"):
        with pytest.raises(tp.InputError, match="none that has any weight"):
            tp.inspect(model.with_rules(rule), distribution={"age": {20: 1}})


def test_the_command_takes_all_three(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tp.save(loans(), "loans.json")
    APPLICANTS.to_csv("rows.csv", index=False)

    def ask(command, *options, status=0):
        assert main([command, "loans.json", *options, "--json"]) == status
        return json.loads(capsys.readouterr().out)

    found = ask("verify", "--ignores", "sex", "--around", "rows.csv", status=1)
    assert [each["verdict"] for each in found["results"]] == ["refuted", "proved", "refuted"]
    assert ask("inspect", "--distribution", "rows.csv")["measure"]["fitted_to"] == "3 rows"
    assert ask("bounds", "--given", "sex=male")["results"][1]["measure"]["given"] == {"sex": "male"}
    for options in (
        ["--given", "sex == 'male' and years <= 7"],
        ["--given", "sex='male' and years<=7"],
        ["--given", "sex=male", "--given", "years<=7"],
        ["--given", "sex=='male'", "--given", "years < 8"],
    ):
        assert ask("bounds", *options)["results"][1]["probability"]["lower"] == 1 / 16


def test_a_missing_value_alone_can_change_a_row_whose_number_has_a_slope():
    age = tp.Numeric("age", 0, 1000, "int", missing=True)
    model = tp.Model([age, tp.Binary("b")], [tp.Layer([[tp.Table([-5, 0], 1), 10]], [0])])
    verdicts = tp.verify(model, ignores="age", around=np.tile([[7, 0], [7, 1]], (1000, 1)))
    assert [each.verdict for each in verdicts[:2]] == ["refuted", "proved"]
    assert verdicts[0].counterexample == {"age": None}
