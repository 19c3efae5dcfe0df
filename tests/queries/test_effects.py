"""Several features ignored together, monotonicity on cards, and suites as JUnit XML."""

import sys
from fractions import Fraction
from xml.etree import ElementTree

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.fuzz import pairs as fuzz_pairs
from threshproof.testing import assert_proved, assert_refuted

TIED = tp.Model(map(tp.Binary, "abc"), [tp.Layer([[1, 1, 0]], [-2])], rules=["a == b"])
MOST = sys.float_info.max


def suite_of(model, folder, text):
    (folder / "suite.toml").write_text(text, "utf-8")
    return tp.load_suite(model, folder / "suite.toml")


@settings(max_examples=10)
@given(st.data())
def test_every_engine_and_the_cross_check(data):
    fuzz_pairs.effect_case(data)


def test_features_that_a_rule_ties_matter_only_together(tmp_path):
    assert tp.verify(TIED, ignores=["a", "c"]) and tp.verify(TIED, ignores=("b", "c"))
    found = assert_refuted(TIED, ignores=["c", "b", "a", "a"])
    assert "a, b and c together never change the class" in str(found)
    assert "when a becomes 0 and b becomes 0." in str(found)
    assert tp.crosscheck(TIED, ignores=["a", "b"]).status == 0
    suite = suite_of(TIED, tmp_path, '[[property]]\nignores = ["a", "b"]')
    assert tp.verify_all(suite)[0].verdict == "refuted"
    assert "those features" in str(tp.verify(TIED, "a and c", ignores=["a", "c"]))


@pytest.mark.parametrize(("names", "outcome"), [("ab", z3.sat), ("ac", z3.unsat)])
def test_several_features_are_encoded(names, outcome):
    solver = z3.Solver()
    solver.from_string(tp.encode(TIED, ignores=list(names), to="smt2"))
    assert solver.check() == outcome
    assert f'x5 is "{names[1]}" in the second input' in tp.encode(
        TIED, ignores=list(names), to="cnf"
    )


@pytest.mark.parametrize("claim", [{"ignores": []}, {"ignores": [1]}, {"increasing": ["a"]}])
def test_a_claim_must_name_its_features(claim):
    with pytest.raises(tp.InputError, match="takes a feature's name"):
        tp.verify(TIED, **claim)


@pytest.mark.parametrize(
    "forged",
    [
        {"features": ["a", "b", "c"], "other": [0, 0, 1]},
        {"features": ["c", "c"]},
        {"features": [], "other": []},
        {"other": [0]},
        {"proof": [["cancel"]]},
    ],
)
def test_a_proof_for_some_features_is_none_for_others(forged):
    proof = tp.certify(TIED, tp.verify(TIED, ignores=["a", "c"]))
    assert tp.check(TIED, proof).claims == ["'a' and 'c' together never change the class"]
    proof["claims"][0] |= forged
    assert not tp.check(TIED, proof)


def card(first=(1, 2, 3, 4)):
    """Twelve features with points of 17 digits, whose sum rounds."""
    grade = tp.Categorical("grade", [*"ABCD", None])
    bins, marks = [-998, 0.1, 10.5, 25], {"missing": True, "special": [-999]}
    numbers = [tp.Numeric(f"x{i}", -1e308, MOST, bins=bins, **marks) for i in range(11)]
    tables = [first, *([n * (i + 4) ** 0.5 for n in (1, 2, 3, 4)] for i in range(10))]
    tables = [[9, points[0], *points] for points in tables]
    weights = [*map(tp.Table, tables), tp.Table([0.1, 0.1, 2**0.5, 2**0.5, 0])]
    layer = tp.Layer([weights], [-75], rounding=[Fraction(1, 2**40)])
    return tp.Model([*numbers, grade], [layer], rounds_monotonically=True, cutoff=75)


def test_a_cards_monotonicity_is_proved_from_its_points_with_its_rounding():
    model = card()
    results = [tp.verify(model, "x1 >= 5 and grade != 'B'", increasing=n) for n in model.names]
    proof = tp.certify(model, results)
    assert all(results) and not proof["uncertified"] and tp.check(model, proof)
    assert all(claim["proof"] == [["cancel"]] for claim in proof["claims"])


@pytest.mark.parametrize(
    ("points", "broken"), [([0, 0], {"cutoff": None}), ([0, 5], {"rounds_monotonically": False})]
)
def test_equal_points_round_alike_only_where_the_model_promises_so(points, broken):
    layer = tp.Layer([[tp.Table(points)]], [0], rounding=[1])
    model = tp.Model([tp.Numeric("x", 0, 9, bins=[5])], [layer], rounds_monotonically=True)
    model = model.replace(cutoff=None if points[1] else 0)
    other, proof = model.replace(**broken), tp.certify(model, tp.verify(model, increasing="x"))
    assert tp.check(model, proof) and tp.verify(other, increasing="x").stopped == "rounding"
    assert all(tp.crosscheck(each, increasing="x").agree for each in (model, other))
    proof["model"] = tp.certify(other, [])["model"]
    assert tp.check(other, proof).objection == "the feature's terms can fall"


def test_a_network_ignores_several_features_only_if_it_ignores_the_last():
    network = tp.Model(TIED.features, [tp.Layer([[0, 0, 1]], [-1]), tp.Layer([[1]], [-1])])
    assert tp.verify(network, ignores=["a", "b"]) and not tp.verify(network, ignores=["a", "c"])


def test_a_dip_is_shown_with_short_numbers_and_a_condition_can_avoid_it():
    model = card(first=(3, 1, 4, 5))
    found = assert_refuted(model, increasing="x0")
    assert (found.counterexample["x0"] < 0.1, 0.1 <= found.other["x0"] < 10.5) == (True, True)
    assert all(len(str(value)) < 8 for value in found.counterexample.values())
    assert model.predict([found.counterexample, found.other]).tolist() == [1, 0]
    assert_proved(model, "x0 >= 0.1", increasing="x0")
    assert_refuted(model, "x0 > 0.09999", increasing="x0")


def test_only_a_proof_passes_in_junit(tmp_path):
    model = tp.Model(TIED.features, [tp.Layer([[4, 2, 0]], [-2], rounding=[1])], name="m\x00")
    text = """property = [
        {name = "<b>&\\u0001\\uFFFF]]>", if = "a", then = 1},
        {name = "twice", never = 1},
        {name = "twice", if = "a and not a", then = 1},
        {if = "b", then = 1}]"""
    tp.verify_all(suite_of(model, tmp_path, text), junit=tmp_path / "out.xml")
    [suite] = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [(case.get("name"), case[0].tag, case[0].get("type")) for case in suite] == [
        (r"<b>&\x01\uffff]]>", "system-out", None),
        ("twice", "failure", "refuted"),
        ("twice (property 3)", "error", "vacuous"),
        ("property 4", "error", "unknown"),
    ]
    assert "Counterexample, with class 1: a is 1" in suite[1][0].text
    assert all(float(case.get("time")) >= 0 for case in suite)


def test_a_run_that_fails_leaves_no_earlier_pass_in_junit(tmp_path):
    suite, path = suite_of(TIED, tmp_path, '[[property]]\nignores = "c"'), tmp_path / "out.xml"
    tp.verify_all(suite, junit=path)
    assert "the rule [" in ElementTree.parse(path).findtext(".//system-out")
    with pytest.raises(tp.InputError):
        tp.verify_all(suite, junit=path, engine="none")
    assert ElementTree.parse(path).getroot().get("errors") == "1"


def test_check_abridges_a_box_and_a_row_of_many_features():
    features = [tp.Numeric(f"x{i}", 0, 255, "int") for i in range(100)]
    model = tp.Model(features, [tp.Layer([[1] * 100], [-650])])
    near = [{"epsilon": 1}, {"epsilon": 4}, {"epsilon": 9, "flips": 2}]
    results = [tp.verify(model, around=[9] * 100, **each) for each in near]
    box, refuted, ball = tp.check(model, tp.certify(model, results)).claims
    assert box.startswith("if 'x0' >= 8 and 'x0' <= 10") and "196 more tests in the" in box
    assert "92 more features in the" in refuted and max(map(len, (box, refuted, ball))) < 400


def test_a_bin_that_a_condition_splits_keeps_its_share():
    x = tp.Numeric("x", -MOST / 2, MOST, bins=[10, 20], missing=True)
    card = tp.Model([x], [tp.Layer([[tp.Table([0, 2, 0, 0])]], [-1])])
    assert tp.bounds(card)[0].probability.lower == Fraction(3, 4)
    for condition, bins in (("x >= 12.5", 1.75), ("x == None or 10 <= x < 15", 1.5)):
        share = tp.verify(card, condition, then=1).violations.probability
        assert list(map(float, share)) == pytest.approx([bins / 4] * 2)
    assert tp.verify(card, "x >= 25", then=1).violations is None


def test_a_counterexample_on_a_slope_has_few_digits():
    features = [tp.Numeric("x", 0, 100), tp.Numeric("y", 0, 100, "float32")]
    model = tp.Model(features, [tp.Layer([[3, 7]], [-226])])
    found = tp.verify(model, "x < 51.5 and y < 10.3", then=0).counterexample
    x, y = (Fraction(str(value)) for value in found.values())
    assert x < 51.5 and y < 10.3 and 3 * x + 7 * y >= 226
    assert (100 * x).denominator == (1000 * y).denominator == 1


def test_the_least_epsilon_moves_only_what_it_must():
    features = [
        tp.Numeric(n, -MOST, MOST, bins=[edge]) for n, edge in {"a": 19.5, "b": 0.2, "c": 3}.items()
    ]
    tables = [tp.Table([0, 2]), tp.Table([2, 0]), tp.Table([0, 1])]
    found = tp.robustness(tp.Model(features, [tp.Layer([tables], [-4])]), [14, 0.28, 1], norm="inf")
    assert (found.witness, found.upper) == ({"a": 19.5, "b": 0.19}, 5.5)


def test_a_condition_with_a_part_that_is_never_true_is_certified():
    layer = tp.Layer([[tp.Table([0, 0, 1, 0])]], [0])
    model = tp.Model([tp.Categorical("x", "abcd")], [layer], ties="first")
    found = tp.verify(model, tp.col("x").isin([]) | ~tp.col("x").isin(["c"]), increasing="x")
    assert found.verdict == "proved" and len(tp.check(model, tp.certify(model, found)).claims) == 1
