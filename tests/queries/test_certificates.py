"""Every kind of result is certified, and what a certificate leaves out is listed."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, special_models, strategies
from tests.support.truth import is_true
from threshproof.circuit.lowering import compiled
from threshproof.model.source import Source

SAVED = Path(__file__).parents[1] / "saved"


def certified(model, result):
    certificate = tp.certify(model, result)
    assert all(gap.get("partial") for gap in certificate["uncertified"])
    assert tp.check(model, certificate)
    assert all(is_true(model, claim) for claim in certificate["claims"])
    return certificate


@given(strategies.any_models(rounding=True), st.sampled_from([1, 2, None]), st.data())
def test_answers_about_a_row_are_certified(model, k, data):
    point = data.draw(strategies.points(model))
    row, flips = model.scope.values(point), data.draw(st.sampled_from([None, None, 1]))
    if len(compiled(model).possible(point)) > 1:
        assert tp.certify(model, tp.explain(model, row))["uncertified"]
        return
    result = tp.explain(model, row, k=k, flips=flips)
    [claim] = certified(model, result)["claims"]
    assert all(claim[flag] == getattr(result, flag) for flag in ("minimal", "shortest", "complete"))
    certified(model, [tp.robustness(model, row), tp.explain(model, row, widen=True)])
    recourse = tp.recourse(model, row, frozen=model.names[::2], increase_only=model.names[1:2])
    if recourse.outcome in ("found", "impossible"):
        certified(model, recourse)


@given(strategies.any_models(kinds=("binary", "categorical", "int")), st.sampled_from([1, None]))
def test_answers_about_classes_are_certified(model, k):
    certified(model, [result for result in tp.explain(model, k=k) if result.reasons])
    if model.is_one_test and not model.rules:
        certified(model, tp.bounds(model))
    if isinstance(model, tp.Neuron) and not model.rules:
        certified(model, tp.bounds(model, tree="best-first", steps=3))


@given(strategies.any_models(rounding=True), st.data())
def test_verdicts_are_certified(model, data):
    if model.features:
        condition, name = (
            data.draw(strategies.conditions(model)),
            data.draw(st.sampled_from(model.names)),
        )
        claims = [
            {"then": 0},
            {"never": 1},
            {"ignores": name},
            {"increasing": name},
            {"decreasing": name},
        ]
        verdict = tp.verify(model, condition, count=False, **data.draw(st.sampled_from(claims)))
        if verdict.verdict in ("proved", "refuted"):
            certified(model, verdict)


def test_large_models_and_widened_ranges_are_certified():
    generator = np.random.default_rng(0)
    many = tp.Model(
        tp.Neuron([0] * 40, 0).features, [tp.Layer(generator.normal(size=(4, 40)), [0] * 4)]
    )
    shortest = tp.explain(many, generator.integers(0, 2, 40))
    assert "shortest" in tp.check(many, tp.certify(many, shortest)).claims[0]
    layer = tp.Layer([[2, -1]], [-3], rounding=["1e-9"])
    ranged = tp.Model([tp.Numeric("a", 0, 4), tp.Numeric("b", 0, 2, missing=True)], [layer])
    certificate = tp.certify(ranged, tp.explain(ranged, {"a": 40.5, "b": -7}))
    assert "'a' is a float64 from 0 to 40.5" in tp.check(ranged, certificate).claims[0]
    certificate["claims"][0]["scope"]["rounding"] = ["0.000000001"]
    assert not tp.check(ranged, certificate)


def test_a_result_with_no_certificate_says_so():
    dense = tp.Neuron(np.random.default_rng(0).normal(size=100), 0)
    certificate = tp.certify(dense, tp.bounds(dense))
    assert not certificate["claims"] and "only tree bounds" in certificate["uncertified"][0]["why"]
    assert not tp.check(dense, certificate)


@pytest.mark.parametrize("seed", range(12))
def test_special_values_and_widened_scopes_are_certified(seed):
    chance = random.Random(seed)
    model, widens = special_models.special_model(chance), seed % 3 > 0
    row, name = special_models.row(model, chance, widens), chance.choice(model.names)
    condition = special_models.condition(model, chance, widens)
    results = [tp.explain(model, row, k=None), tp.robustness(model, row), *tp.explain(model)]
    results += [tp.verify(model, condition, then=c, count=False) for c in (0, 1)]
    results += [tp.verify(model, **{kind: name}) for kind in ("ignores", "increasing")]
    results += [tp.explain(model, row, widen=True), tp.recourse(model, row, frozen=[name])]
    results += tp.bounds(model, given={name: row[name]})
    certificate = tp.certify(model, results)
    assert tp.check(model, certificate)
    assert all(is_true(model, claim) for claim in certificate["claims"])


def test_widened_reasons_are_certified():
    model = tp.Model([tp.Numeric("x", 0, 10, "int")], [tp.Layer([[1]], [-5])])
    certificate = certified(model, tp.explain(model, [8], widen=True))
    assert "when widened to ('x' is from 5 to 10)" in tp.check(model, certificate).claims[0]
    for span, objection in ((["4", "10"], "a proof step fails"), (["9", "10"], "do not hold")):
        certificate["claims"][0]["widened"][0]["box"]["x"] = [span]
        assert objection in tp.check(model, certificate).objection


def test_absent_values_are_not_counted():
    age = tp.Numeric("age", 0, 3, "int", missing=True, special=[9, -9], absent=[None, 9])
    model = tp.Model([age], [tp.Layer([[1]], [-2])])
    assert tp.check(model, certified(model, tp.bounds(model)[1])).claims == [
        "exactly 2 of the 5 inputs have class 1, leaving out those where 'age' is missing or "
        "'age' is 9"
    ]


def test_values_that_the_source_spells_otherwise_are_certified():
    job = tp.Categorical("job", ["a", "blank", "?!"], unseen="?!", blanks={"NaN": "blank"})
    model = tp.Model([job], [tp.Layer([[tp.Table([-1, 1, -1])]], [0])])
    results = [tp.explain(model, [np.nan]), tp.verify(model, then=0, count=False)]
    reason, refuted = certified(model, results)["claims"]
    assert reason["reasons"] == [refuted["counterexample"]] == [{"job": "blank"}]


def test_rows_in_float32_are_certified_with_their_larger_rounding():
    layers = [tp.Layer([[1]], [-1], rounding=["1e-15"])]
    model = tp.Model([tp.Numeric("a", 0, 4)], layers, source=Source("float64", 5, [""]))
    [claim] = tp.certify(model, tp.explain(model, np.array([2], "float32")))["claims"]
    assert float(claim["scope"]["rounding"][0]) > 1e-7


def test_a_counterexample_needs_only_the_order_of_its_classes():
    layer = tp.Layer([[0], [-20], [-20]], [0, 10, 10], rounding=[1, 1, 1])
    model = tp.Model([tp.Binary("a")], [layer])
    assert model.predict([[0], [1]]).tolist() == [None, 0]  # rounding picks class 1 or 2
    assert (
        "refutes" in tp.check(model, certified(model, tp.verify(model, increasing="a"))).claims[0]
    )


def test_what_is_left_out_is_listed():
    model = tp.Neuron([3, 2, -4], 1)
    rounded = model.replace(layers=[tp.Layer([[3, 2, 0]], ["-0.5"], rounding=["0.1"])])
    ruled = model.with_rules("x0 or x1")
    for own, result, note in [
        (model, tp.explain(model, [1, 1, 0], costs={"x0": 5}), "are the cheapest"),
        (model, tp.recourse(model, [0, 0, 0]), "is the smallest"),
        (model, tp.verify(model, "x0", then=1), "how many inputs break"),
        (rounded, tp.verify(rounded, ignores="x2"), "rounding cannot break"),
        (ruled, tp.explain(ruled, k=None)[1], "no other reasons"),
    ]:
        whole = tp.explain(own, [1, 1, 0], why_not=True)
        checked = tp.check(own, tp.certify(own, [result, whole]))
        *_, part, last = checked.uncertified
        assert checked and part.startswith("part of result 0;") and note in part
        assert last == "result 1; the writer's unverified note is 'only plain reasons have one'"
        assert f"Not certified: {last}." in str(checked)
        assert checked.to_json()["uncertified"] == checked.uncertified
    assert not tp.certify(ruled, tp.bounds(ruled))["claims"]


@pytest.mark.parametrize(
    "change",
    [
        {"layers": [tp.Layer([[1, 1]], [-2])]},
        {"layers": [tp.Layer([[1, 2]], [-1])]},
        {"layers": [tp.Layer([[1, 1]], [-1], rounding=["0.5"])]},
        {"ties": "first"},
        {"rules": ["x0"]},
        {"classes": ["no", "yes"]},
        {"classes": [False, True]},
        {"features": [tp.Binary("x0"), tp.Binary("y")]},
        {"features": [tp.Binary("x0"), tp.Binary("x1", (False, True))]},
        {"features": [tp.Binary("x0"), tp.Numeric("x1", 0, 2, "int")]},
    ],
)
def test_a_result_about_another_model_is_bad_input(change):
    model = tp.Neuron([1, 1], 1)
    other = model.replace(**change)
    for result in (
        tp.explain(model, [1, 0]),
        tp.explain(model, [1, 0], why_not=True),
        tp.verify(model, "x0", then=1),
    ):
        with pytest.raises(tp.InputError, match="result 0 is about another model"):
            tp.certify(other, result)
        assert tp.certify(model.replace(name="renamed"), result)


def saved(name, version):
    certificate = json.loads((SAVED / f"{name}certificate-v{version}.json").read_text())
    return tp.load(SAVED / f"{name}model-v{version}.json"), certificate


@pytest.mark.parametrize(("name", "version"), [("", 1), ("neuron-", 1), ("ruled-", 1), ("", 2)])
def test_saved_certificates_still_check(name, version):
    model, certificate = saved(name, version)
    checked = tp.check(model, certificate)
    assert checked and len(checked.claims) == len(certificate["claims"])


def test_an_old_claim_says_what_it_lacks_and_a_new_one_may_not_lack_it():
    model, old = saved("ruled-", 1)
    lacks = ["no pair of rows", "no pair of rows", "no input is shown", "the rules"]
    for claim, text, lack in zip(old["claims"], tp.check(model, old).claims, lacks, strict=False):
        assert lack in text and ("perhaps vacuously" in text or "counted too" in text)
        assert not tp.check(model, tp.certify(model, []) | {"claims": [claim]})


def test_a_network_is_certified_where_a_bin_starts_below_the_range():
    features = [tp.Numeric("x", 0, 2, "int", bins=[-1, 1], missing=True), tp.Binary("y")]
    hidden = tp.Layer([[tp.Table([4, 7, 2, -2]), 2], [tp.Table([-4, 7, -2, 2]), -2]], [-1, 0])
    model = tp.Model(features, [hidden, tp.Layer([[1, 1]], [-1])])
    assert {brute.decide(model, point) for point in brute.points(model)} == {1}
    assert len(tp.check(model, tp.certify(model, tp.verify(model, then=1))).claims) == 1


def test_a_network_is_certified_under_a_condition_with_a_part_that_nothing_meets():
    hidden = tp.Layer([[tp.Table([-1, 1, 1, -1])]], [0])
    model = tp.Model([tp.Categorical("x", "abcd")], [hidden, tp.Layer([[2]], [-1])])
    found = tp.verify(model, "x in [] or x in ['b', 'c']", then=1)
    assert len(tp.check(model, tp.certify(model, found)).claims) == 1


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_verdict_within_no_flips_or_all_has_a_certificate(size, depth):
    for seed in range(10):
        random, widths = np.random.default_rng(seed), [size, *[3] * (depth - 1), 2]
        weights = [random.integers(-2, 3, widths[i : i + 2]) for i in range(depth)]
        biases = [random.integers(-2, 3, width) for width in widths[1:]]
        model = tp.from_arrays(weights, biases, activation="step", domain="binary")
        row = random.integers(0, 2, size).tolist()
        results = [tp.verify(model, around=row, flips=flips) for flips in (0, 1, size, size + 1)]
        checked = tp.check(model, tp.certify(model, results))
        assert results[0].verdict == "proved" and checked.accepted and len(checked.claims) == 4
