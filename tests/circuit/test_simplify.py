"""A simplified question has just the points of the original, and stays small."""

from fractions import Fraction
from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from tests.support.truth import is_true
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.gates import all_of
from threshproof.circuit.lowering import compiled
from threshproof.circuit.simplify import confine, simplify
from threshproof.core.axes import Ball
from threshproof.greedy.counting import joint
from threshproof.greedy.solver import ThresholdSolver
from threshproof.model.binding import InBox
from threshproof.model.matrices import Convolution
from threshproof.properties.claims import stated_property
from threshproof.properties.outcomes import Outcome
from threshproof.search.solver import Solver

KINDS = ("binary", "categorical", "int", "float", "special")


@st.composite
def regions(draw, model):
    """A box and perhaps a ball round one point."""
    point, box = draw(st.sampled_from(brute.points(model))), {}
    for feature, axis in enumerate(model.scope.axes):
        if draw(st.booleans()):
            codes = {point[feature], *draw(st.lists(st.sampled_from(brute.codes(axis))))}
            box[feature] = tuple((code, code) for code in sorted(codes))
    ball = draw(st.sampled_from([None, Ball(point, 0), Ball(point, 1), Ball(point, 2)]))
    return InBox(model.scope, box, ball, "near")


@st.composite
def questions(draw, **options):
    model = draw(strategies.often_ruled(**options).filter(lambda model: model.features))
    parts = st.one_of(strategies.conditions(model), regions(model))
    condition = draw(parts)
    for _ in range(draw(st.integers(0, 2))):
        other = draw(parts)
        condition = draw(
            st.sampled_from([condition & other, condition & ~other, condition | other])
        )
    return model, condition


@given(questions(kinds=KINDS, rounding=True), st.booleans(), st.booleans())
def test_the_points_stay_the_same(question, surely, with_class):
    model, condition = question[0], brute.bound(*question)
    stated = question[1] if isinstance(question[1], InBox) else condition
    network = compiled(model)
    parts = [network.rules, gate_of(stated, model.scope)]
    parts += [network.gives(0, surely=surely)] * with_class
    found = [simplify(model.scope.axes, all_of(parts), own) for own in (network, None)]
    found.append(confine(model.scope.axes, all_of(parts), network, ball=surely))
    allowed = set(brute.allowed(model))
    for point in brute.points(model):
        classes = brute.possible(model, point)
        passes = point in allowed and brute.holds(condition, brute.values(model, point))
        passes &= not with_class or (classes == [0] if surely else 0 in classes)
        assert [problem.holds(point) for problem in found] == [passes] * 3


def test_tests_of_one_feature_become_a_box_and_a_count_of_changes_a_ball():
    features = [tp.Numeric("a", 0, 9, "int"), tp.Binary("b"), tp.Categorical("c", "xyz")]
    model = tp.Model(features, [tp.Layer([[1, 2, tp.Table([0, 1, 5])]], [-7])])

    def cases(condition):
        return stated_property(model, condition, {"then": 1}).cases

    boxed = cases("(a == 0 or a >= 4) and b and (not b or c != 'y')")
    assert boxed.is_box
    assert boxed.box == {0: ((0, 0), (4, 9)), 1: ((1, 1),), 2: ((0, 0), (2, 2))}
    assert cases("count(a != 3, b != 1, c != 'z') < 2").ball == ((3, 1, 2), 1)
    assert cases("count(a != 3, b != 1) < 2").ball is None


def test_a_large_network_and_its_box_are_not_expanded():
    features = [tp.Numeric(f"x{i}", 0, 255, "float32") for i in range(3 * 16 * 16)]
    first = Convolution(np.ones((4, 3, 3, 3)), (3, 16, 16))
    layers = [tp.Layer(first, [-100] * len(first)), tp.Layer(np.ones((1, len(first))), [-9])]
    model, box = tp.Model(features, layers), dict.fromkeys(range(len(features)), ((7, 9),))
    claim = Outcome(model, model.scope, InBox(model.scope, box, None, "near"), 1, always=True)
    problem = claim.lower().possible
    circuit = problem.circuit
    assert len(circuit.gates) == 1 and problem.box == box
    assert not any("_written" in vars(gate) for gate in claim.premise.links)
    assert not any({"slopes", "links"} & set(vars(unit)) for unit in circuit.units)


@given(questions(rounding=True), st.sampled_from(["then", "never", "ignores", "increasing"]))
def test_verdicts_in_a_region_are_certified(question, kind):
    model, condition = question
    about = 0 if kind in ("then", "never") else model.names[0]
    verdict = tp.verify(model, condition, count=False, **{kind: about})
    if verdict.verdict in ("proved", "refuted"):
        [claim] = tp.certify(model, verdict)["claims"]
        assert is_true(model, claim)


def scorecard(seed=0, size=12, rounding=0):
    """Its first feature's points rise, and its last has none."""
    points = np.random.default_rng(0).uniform(0, 40, (size, 5))
    points[0].sort()
    bias = -points.mean(axis=1).sum()
    points += seed * np.random.default_rng(seed).normal(size=points.shape)
    features = [tp.Numeric(f"f{i}", 0, 9, "int", [2, 4, 6, 8]) for i in range(size)]
    layer = tp.Layer([[*map(tp.Table, points), tp.Table([0, 0])]], [bias], rounding=[rounding])
    return tp.Model([*features, tp.Categorical("sex", "fm")], [layer])


@st.composite
def separable(draw, **options):
    """A model with no hidden layer, or with units of one feature each, and rules on one each."""
    model = draw(strategies.models(KINDS[:3], max_features=3, hidden=(0, 1), **options))
    if len(model.layers) == 2:
        first, rows = model.layers[0], []
        for row in first.weights:
            kept = draw(st.integers(0, len(row) - 1))
            rows.append([w if f == kept else 0 for f, w in enumerate(row)])
        layer = tp.Layer(rows, first.biases, strict=first.strict)
        model = model.replace(layers=[layer, model.layers[1]])
    row = brute.values(model, draw(strategies.points(model)))
    for feature in model.features:
        values = [
            row[feature.name],
            feature.value(draw(st.sampled_from(brute.codes(feature.axis)))),
        ]
        model = model.with_rules(*[tp.col(feature.name).isin(values)] * draw(st.booleans()))
    return model


@given(separable(), st.data())
def test_a_separable_model_is_one_sum_to_every_question(model, data):
    point = data.draw(strategies.points(model))
    assert compiled(model).has_terms and compiled(model).allowed.is_box
    row, inputs = model.scope.values(point), brute.counted(model)
    results = [tp.explain(model, row, k=None), tp.robustness(model, row), *tp.bounds(model)]
    reasons, flips, *counts = results
    assert set(brute.positions(model, reasons.reasons)) == set(brute.reasons(model, point))
    assert flips.lower == min(map(len, brute.why_nots(model, point)), default=None)
    classes = [brute.decide(model, each) for each in inputs]
    assert [each.count for each in counts] == [(classes.count(c),) * 2 for c in range(len(counts))]
    for winner, result in enumerate(tp.explain(model, k=None)):
        found = {frozenset(model.scope.codes(reason).items()) for reason in result.reasons}
        assert found == brute.class_reasons(model, winner)
    distances = [min(map(len, brute.why_nots(model, each)), default=0) for each in inputs]
    mean = tp.robustness(model).mean
    assert mean == ((Fraction(sum(distances), len(inputs)),) * 2 if all(distances) else None)
    assert all(is_true(model, claim) for claim in tp.certify(model, results)["claims"])


def test_a_rule_on_one_feature_needs_no_engine_and_no_proof(monkeypatch):
    model, row = scorecard(size=6).with_rules("f5 == 0 or f5 >= 3"), [3] * 6 + ["f"]
    make = Solver.__init__

    def only_greedy(solver, problem):
        assert type(solver) is ThresholdSolver
        make(solver, problem)

    monkeypatch.setattr(Solver, "__init__", only_greedy)
    results = [tp.explain(model, row, k=3), tp.bounds(model, gap=0)[1]]
    claims = tp.certify(model, results)["claims"]
    assert len(claims) == 2 and claims[0]["shortest"] and "proofs" not in claims[0]
    assert tp.robustness(model, row).lower and tp.explain(model, row, precision=0.9).reasons


def forged(model, certificate, **changes):
    claims = [certificate["claims"][0] | changes]
    return tp.check(model, certificate | {"claims": claims}).objection


def test_a_proof_by_cancelling_holds_only_where_the_terms_do_not_fall():
    model = scorecard()
    for claim in ({"increasing": "f0"}, {"ignores": "sex"}):
        assert tp.certify(model, tp.verify(model, **claim))["claims"][0]["proof"] == [["cancel"]]
    proof = tp.certify(model, tp.verify(model, increasing="f0"))
    assert "can fall" in forged(model, proof, feature="f1")
    assert "can fall" in forged(model, proof, claim="ignores")
    rounds = scorecard(rounding=50)
    assert "can fall" in forged(rounds, tp.certify(rounds, []) | {"claims": proof["claims"]})
    layers = [tp.Layer([[1, 1, 0]], [-1]), tp.Layer([[-1]], [0])]
    network = tp.Model([tp.Binary(name) for name in "abc"], layers)
    proof = tp.certify(network, tp.verify(network, increasing="c"))
    example = {"a": 0, "b": 0, "c": 0}
    assert "do not cancel" in forged(network, proof, feature="a", example=example, other=1)


def test_terms_that_differ_by_more_than_the_rounding_cancel_too():
    features = [tp.Categorical("size", "SML"), tp.Numeric("x", 0, 1), tp.Binary("idle")]

    def model(points):
        return tp.Model(features, [tp.Layer([[tp.Table(points), 9, 0]], [-5], rounding=[1])])

    for claim in ({"increasing": "size"}, {"ignores": "idle"}):
        verdict = tp.verify(model([0, 2, 4]), **claim)
        assert tp.certify(model([0, 2, 4]), verdict)["claims"][0]["proof"] == [["cancel"]]
    assert tp.verify(model([0, 2, 3]), increasing="size").stopped == "rounding"


def test_bins_whose_steps_clear_the_rounding_need_no_search():
    feature, other = tp.Numeric("a", 0, 9, "int", [5]), tp.Numeric("x", 0, 9, "int")
    for points, promise, verdict in [
        (3, True, "proved"),
        (3, False, "unknown"),
        (1, True, "unknown"),
    ]:
        layer = tp.Layer([[tp.Table([0, points]), 1]], [-5], rounding=[1])
        model = tp.Model([feature, other], [layer], rounds_monotonically=promise)
        assert tp.verify(model, increasing="a").verdict == verdict
        assert tp.crosscheck(model, increasing="a").agree


def test_a_proof_narrows_only_as_far_as_the_condition_does():
    model = tp.Neuron([1, 2, 3, 4], 6)
    near = tp.count(*(tp.col(name) != 1 for name in model.names))
    proof = tp.certify(model, tp.verify(model, near <= 1, then=1))
    [(_, kept, centre, radius), *steps] = proof["claims"][0]["proof"]
    assert (centre, radius) == (["1"] * 4, 1) and tp.check(model, proof)
    assert "leaves out" in forged(model, proof, condition=brute.bound(model, near <= 2).to_json())
    for opening, objection in [
        ([kept, centre, 0], "leaves out"),
        ([kept, ["0", "1", "1", "1"], 1], "leaves out"),
        ([kept, centre[1:], 1], "does not fit"),
        ([kept, centre, -1], "does not fit"),
        ([kept, centre, 2], "step fails"),
        ([[[kept[0][0], not kept[0][1]]], centre, 1], "does not follow"),
    ]:
        assert objection in forged(model, proof, proof=[["narrow", *opening], *steps])
    proof = tp.certify(model, tp.verify(model, "x2 and x3", then=1))
    wider = ["or", *proof["claims"][0]["condition"][1:]]
    assert proof["claims"][0]["proof"][0][0] == "narrow" and forged(model, proof, condition=wider)


def test_a_diff_narrows_its_share_or_says_what_stopped_it(monkeypatch):
    first, second = scorecard(size=6), scorecard(1, size=6)
    rows = [[*row, "f"] for row in product(range(0, 10, 2), repeat=6)]
    differing = int((first.predict(rows) != second.predict(rows)).sum()) * 2**7
    found = tp.diff(first, second)
    assert found.violations.count == (differing, differing) and not found.stopped
    monkeypatch.setattr(joint, "_SIZES", (16, 32))
    monkeypatch.setattr(joint, "_CHEAP_ADDITIONS", 0)
    monkeypatch.setattr(joint, "_MOST_ADDITIONS", 0)
    monkeypatch.setattr(joint, "_ADDITIONS_FOR_A_RECTANGLE", 0)
    monkeypatch.setattr("threshproof.queries.violations._MOST_BOXES", 1)
    found = tp.diff(first, second)
    assert found.violations.count.lower <= differing <= found.violations.count.upper
    assert found.stopped == "size limit" and found.status == 1
