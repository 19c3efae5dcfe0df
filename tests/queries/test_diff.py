"""`diff` with rows, with a distribution, and between models whose features differ."""

import json
from fractions import Fraction
from itertools import product
from math import prod

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.fuzz import pairs as fuzz_pairs
from tests.support import brute
from threshproof.cli import main

AGE = tp.Numeric("age", 18, 70, "int", [30], missing=True)
OLD = tp.Model(
    [AGE, tp.Categorical("job", ["cook", "clerk", "pilot"])],
    [tp.Layer([[tp.Table([0, 0, 4]), tp.Table([0, 2, 6])]], [-5])],
    classes=["no", "yes"],
)
NEW = tp.Model(
    [
        tp.Binary("owns"),
        tp.Categorical("job", ["clerk", "cook"]),
        tp.Numeric("age", 21, 99, bins=[39.5]),
    ],
    [tp.Layer([[2, tp.Table([2, 0]), tp.Table([0, 4])]], [-4], rounding=[0.5])],
    classes=["no", "yes"],
)
ROWS = pd.DataFrame(
    [
        (35, "clerk", 0),
        (45, "cook", 1),
        (45, "clerk", 0),
        (25, "clerk", 1),
        (None, "cook", 0),
        (40, "nurse", 0),
    ],
    index=list("ABCDEF"),
    columns=["age", "job", "owns"],
)


def one_feature(feature, scores, **options):
    return tp.Model([feature], [tp.Layer([[tp.Table(scores)]], [-1])], **options)


@settings(max_examples=80)
@given(st.data())
def test_models_whose_features_differ(data):
    fuzz_pairs.diff_case(data, ["auto"])


def test_the_scope_says_what_is_left_out():
    found = tp.diff(OLD, NEW)
    assert found.scope.ranges == {"age": (21, 70)}
    assert found.to_json()["scope"]["left_out"] == {
        "age": ["below 21", "above 70", "fractions", "missing"],
        "job": ["pilot"],
    }
    assert "for job, pilot." in str(found) and "for job, pilot." in found.records()[0]["scope"]
    with pytest.raises(tp.InputError, match="'job': no value suits both"):
        tp.diff(OLD, one_feature(tp.Numeric("job", 0, 1), [0], classes=OLD.classes))


@pytest.mark.parametrize("copies", [1, 100])
def test_each_row_is_accounted_for(copies):
    found = tp.diff(OLD, NEW, pd.concat([ROWS] * copies))
    outcomes = ["changed", "changed", "same", "undecided", "bad", "bad"]
    assert list(found.to_frame().outcome) == outcomes * copies and found.status == 2
    assert found.swaps == dict.fromkeys([("no", "yes"), ("yes", "no"), ("yes", "yes")], copies)
    rows = json.loads(json.dumps(found.to_json()))["rows"]
    assert [(r["id"], r["from"], r["to"]) for r in rows["changed"][:2]] == [
        ("A", "yes", "no"),
        ("B", "no", "yes"),
    ]
    assert rows["bad"][0]["error"].startswith("row E: column 'age'")
    assert ["second model" in row["error"] for row in rows["bad"][:2]] == [True, False]
    if copies == 1:
        lines = ["yes to no: 1 (row A)", "decided by rounding: 1 (row D)", "2 (rows E and F)"]
        assert all(line in str(found) for line in lines)


def test_rows_need_names_where_positions_would_mislead():
    named = ROWS[:2].reset_index(names="who").to_dict("records")
    assert [row.id for row in tp.diff(OLD, NEW, iter(named), id="who").changed] == ["A", "B"]
    assert tp.diff(OLD, OLD, [[35, "cook"]]).swaps == {("no", "no"): 1}
    for rows in ([[35, "cook"]], np.zeros((1, 2)), pd.DataFrame([[35, "cook"]])):
        with pytest.raises(tp.InputError, match="need named columns"):
            tp.diff(OLD, NEW, rows)


def test_a_row_beyond_the_scope_still_refutes():
    first, second = (one_feature(tp.Numeric("x", 0, 9, bins=[at]), [0, 1]) for at in (10, 20))
    assert tp.diff(first, second)
    found = tp.diff(first, second, [{"x": 3}, {"x": 15}])
    assert not found and found.counterexample == {"x": 15} and found.status == 1
    assert tp.diff(first, second, distribution=[[3], [15]]).violations.probability[0] > 0.49


def test_float32_meets_float64_on_its_own_values():
    """The float32 nearest to 0.7 is below it, and the one nearest to 0.1 is above."""
    for edge, is_equal in ((0.7, False), (0.1, True)):
        types = ("float32", "float64")
        pair = [one_feature(tp.Numeric("x", 0, 1, dtype, [edge]), [0, 1]) for dtype in types]
        assert bool(tp.diff(*pair)) == is_equal
    ruled = one_feature(tp.Numeric("x", 0, 1), [1], rules=["x > 0.1"])
    above = one_feature(tp.Numeric("x", 0, 1, "float32", [0.10000001]), [0, 1])
    assert tp.diff(ruled, above).counterexample == {"x": float(np.float32(0.1))}


def test_a_blank_that_the_models_read_differently_is_compared():
    values = ["a", None, "rest"]
    features = [
        tp.Categorical("x", values, unseen="rest", blanks=b) for b in ({}, {"None": "rest"})
    ]
    found = tp.diff(*(one_feature(feature, [0, 0, 1]) for feature in features))
    assert found.counterexample == {"x": None} and list(found.labels) == [0, 1]


def test_a_rule_about_unseen_categories_covers_those_of_the_other_model():
    short = tp.Categorical("x", ["a", "rest"], unseen="rest")
    first = one_feature(short, [0, 0], rules=["x == 'rest'"])
    found = tp.diff(first, one_feature(tp.Categorical("x", "ab"), [1, 1]))
    assert found.counterexample == {"x": "b"}


def test_sources_that_add_in_another_order_may_round_apart():
    layer = tp.Layer([[2, 2]], [-2], rounding=[1])
    first, second = (tp.Model(map(tp.Binary, names), [layer]) for names in ("ab", "ba"))
    assert tp.diff(first, first) and tp.diff(first, second).stopped == "rounding"


@pytest.mark.parametrize("rules", [[], ["job == 'cook' or owns"]])
def test_the_share_under_a_distribution(rules):
    new = brute.unrounded(NEW).with_rules(*rules)
    masses = {"age": {25: 1, 35: 2, 45: 4}, "job": {"cook": 2, "clerk": 1}, "owns": {0: 3, 1: 1}}
    differing = total = 0
    for values in product(*masses.values()):
        row = dict(zip(masses, values, strict=True))
        if all(brute.holds(rule, row) for rule in new.rules):
            mass = prod(masses[name][value] for name, value in row.items())
            one, other = (fuzz_pairs.classes_of(model, row) for model in (OLD, new))
            differing, total = differing + mass * (one != other), total + mass
    lower, upper = tp.diff(OLD, new, distribution=masses).violations.probability
    assert lower <= Fraction(differing, total) <= upper < lower + 1e-6


def test_a_table_gives_the_distribution_of_the_rows_that_both_take():
    found = tp.diff(OLD, NEW, distribution=ROWS)
    masses = {name: ROWS[name][:4].value_counts().to_dict() for name in ROWS}
    stated = tp.diff(OLD, NEW, distribution=masses)
    assert found.violations.probability == stated.violations.probability
    assert "in 4 rows (without 2 more, such as row E" in str(found)


def test_a_bad_row_is_named_though_the_answer_goes_to_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tp.save(OLD, "old.json")
    (tmp_path / "rows.csv").write_text("ref,age,job\nA,35,cook\nB,40,nurse\n", "utf-8")
    assert main(["diff", "old.json", "old.json", "rows.csv", "--id", "ref", "-o", "out.csv"]) == 2
    assert "row B (rows.csv, line 3)" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:the scorecard")
@pytest.mark.parametrize("ranges", [{}, {"x": (0, 9)}, {"x": (0.0, 9.0)}])
@pytest.mark.parametrize("way", [1, -1])
def test_special_bins_match_by_name_though_only_one_card_takes_a_blank(ranges, way):
    def card(*lines):
        lines = [("x", *line) for line in (("(-inf, 5)", 1), ("[5, inf)", 3), *lines)]
        table = pd.DataFrame(lines, columns=["feature", "bin", "points"])
        return tp.from_scorecard(table, cutoff=2, ranges=ranges)

    for old, new in product((0, 4), repeat=2):
        pair = card(("no record", old)), card(("no record", new), ("Missing", 4 - new))
        found = tp.diff(*pair[::way])
        assert found.counterexample == (None if old == new else {"x": "no record"})
        assert found.scope.left_out == {"x": ["missing"]}


def test_models_that_are_each_in_doubt_differ_if_they_share_no_class():
    def tied(biases):
        return tp.Model([tp.Binary("x")], [tp.Layer([[0]] * 4, biases, rounding=[1] * 4)])

    assert tp.diff(tied([9, 9, 0, 0]), tied([0, 0, 9, 9])).verdict == "refuted"
    assert tp.diff(tied([9, 9, 0, 0]), tied([0, 9, 9, 0])).verdict == "unknown"
