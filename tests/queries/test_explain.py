"""Reasons and why-nots, from every engine, against brute force."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import threshproof as tp
from tests.support import brute, strategies
from threshproof.results.explanations import Range
from threshproof.solvers.engines import ENGINES

engines = pytest.mark.parametrize("engine", ENGINES)


def gave_up(result, engine, model):
    """The SAT engine may decline sums of floats. Nothing else may stop on a small model."""
    if result.stopped == "method limit":
        assert engine == "sat" and any(axis.dtype != "int" for axis in model.scope.axes)
    return result.stopped == "method limit"


@engines
@given(strategies.neurons(), st.none() | st.integers(1, 4))
def test_reasons_of_a_neuron(engine, neuron, k):
    for winner, result in enumerate(tp.explain(neuron, k=k, engine=engine)):
        truth = brute.class_reasons(neuron, winner)
        found = [frozenset(neuron.scope.codes(reason).items()) for reason in result.reasons]
        assert set(found) <= truth and len(set(found)) == len(found)
        assert list(map(len, found)) == sorted(map(len, truth))[:k]
        assert result.minimal and result.shortest and not result.stopped
        assert result.complete <= (len(found) == len(truth))
        assert result.complete or k is not None


@engines
@given(strategies.any_models(kinds=("binary", "categorical", "int")))
def test_reasons_of_a_class_of_any_model(engine, model):
    for winner, result in enumerate(tp.explain(model, k=None, engine=engine)):
        found = [frozenset(model.scope.codes(reason).items()) for reason in result.reasons]
        assert set(found) == brute.class_reasons(model, winner)
        assert list(map(len, found)) == sorted(map(len, set(found)))
        assert result.complete


@engines
@pytest.mark.parametrize("why_not", [False, True])
@given(strategies.any_models(), st.sampled_from([None, None, 1, 1, 2]), st.data())
def test_reasons_and_why_nots_of_a_row(engine, why_not, model, k, data):
    point = data.draw(strategies.points(model))
    flips = data.draw(st.sampled_from([None, None, 0, 1, 2]))
    result = tp.explain(
        model, model.scope.values(point), k=k, why_not=why_not, flips=flips, engine=engine
    )
    if gave_up(result, engine, model):
        return
    truth = (brute.why_nots if why_not else brute.reasons)(model, point, flips)
    found = brute.positions(model, result.reasons)
    assert result.label == model.classes[brute.decide(model, point)]
    assert set(found) <= set(truth) and len(set(found)) == len(found)
    assert list(map(len, found)) == list(map(len, truth))[:k]
    assert result.minimal and result.shortest and not result.stopped
    assert result.complete <= (len(found) == len(truth))
    assert result.complete or k is not None
    for witness in result.witnesses:
        assert brute.decide(model, brute.point_of(model, witness, point)) != brute.decide(
            model, point
        )


@engines
@given(strategies.any_models(rounding=True), st.sampled_from([None, 1, 2]), st.data())
def test_reasons_clear_the_rounding_and_flags_do_not_lean_on_it(engine, model, k, data):
    point = data.draw(strategies.points(model))
    result = tp.explain(model, model.scope.values(point), k=k, engine=engine)
    if len(brute.possible(model, point)) > 1:
        assert (result.label, result.reasons, result.stopped) == (None, [], "rounding")
        return
    if gave_up(result, engine, model):
        return
    found = brute.positions(model, result.reasons)
    assert found and set(found) <= set(brute.reasons(model, point))
    own = brute.decide(model, point)
    changes = [
        {f for f in range(len(point)) if other[f] != point[f]}
        for other in brute.allowed(model)
        if own not in brute.possible(model, other)
    ]
    kindest = brute.minimal_sets(len(point), lambda kept: all(kept & change for change in changes))
    assert result.minimal <= (set(found) <= set(kindest))
    assert result.shortest <= (len(found[0]) == len(kindest[0]))
    assert result.complete <= (set(found) == set(kindest))


@pytest.mark.parametrize("why_not", [False, True])
@given(strategies.any_models(), st.sampled_from([1, 1, 3]), st.data())
def test_cheapest_sets_come_first(why_not, model, k, data):
    point = data.draw(strategies.points(model))
    prices = [data.draw(st.sampled_from([0, 1, 2, 5, Fraction(1, 3)])) for _ in point]
    costs = dict(zip(model.names, prices, strict=True))
    result = tp.explain(model, model.scope.values(point), k=k, costs=costs, why_not=why_not)
    truth = (brute.why_nots if why_not else brute.reasons)(model, point)
    found = brute.positions(model, result.reasons)
    assert set(found) <= set(truth)
    assert [sum(prices[f] for f in s) for s in found] == sorted(
        sum(prices[f] for f in s) for s in truth
    )[:k]


@given(strategies.models(scores=(3,)), st.data())
def test_why_one_class_rather_than_another(model, data):
    point = data.draw(strategies.points(model))
    own = brute.decide(model, point)
    pair = sorted([own, data.draw(st.sampled_from([c for c in range(3) if c != own]))])
    layer = model.layers[0]
    duel = tp.Layer([layer.weights[c] for c in pair], [layer.biases[c] for c in pair])
    truth = brute.reasons(tp.Model(model.features, [duel], ties=model.ties), point)
    result = tp.explain(model, model.scope.values(point), k=None, rather_than=sum(pair) - own)
    assert set(brute.positions(model, result.reasons)) == set(truth)


@given(strategies.any_models(), st.data())
def test_relevance(model, data):
    point = data.draw(strategies.points(model))
    truth = brute.reasons(model, point)
    result = tp.relevance(model, model.scope.values(point))
    every, any_ = frozenset.intersection(*truth), frozenset.union(*truth)
    assert brute.positions(model, [result.every, result.some]) == [every, any_ - every]
    assert set(map(model.scope.index, result.none)) == set(range(len(point))) - any_


def inside(extent, value):
    if not isinstance(extent, Range):
        return value in extent
    if value is None:
        return extent.missing
    return (extent.low is None or extent.low <= value) and (
        extent.high is None or value <= extent.high
    )


@given(strategies.any_models(kinds=("categorical", "int"), rules=False), st.data())
def test_a_widened_reason_forces_the_class_and_can_grow_no_more(model, data):
    point = data.draw(strategies.points(model))
    [extents] = tp.explain(model, model.scope.values(point), widen=True).widened
    own = brute.decide(model, point)
    others = [model.scope.values(p) for p in brute.points(model) if brute.decide(model, p) != own]
    strays = [[n for n, extent in extents.items() if not inside(extent, o[n])] for o in others]
    assert all(strays)
    for name, extent in extents.items():
        feature = model.features[model.scope.index(name)]
        beyond = set(map(feature.value, brute.codes(feature.axis)))
        if isinstance(extent, Range):
            beyond &= {
                end + step for end, step in zip(extent, (-1, 1), strict=False) if end is not None
            }
        elif isinstance(feature, tp.Numeric):
            continue
        blocked = {o[name] for o, stray in zip(others, strays, strict=True) if stray == [name]}
        assert {value for value in beyond if not inside(extent, value)} <= blocked


@pytest.mark.parametrize(
    ("code", "age", "words"),
    [(-999, 22, "from 18 to 29"), (999, 22, "29 or less"), (999, 40, "from 30 to 90")],
)
def test_a_widened_reason_does_not_read_as_taking_in_a_special_code(code, age, words):
    feature = tp.Numeric("age", 18, 90, "int", bins=[0, 30, 100], special=[code])
    model = tp.Model([feature], [tp.Layer([[tp.Table([1, -1, 1, -1])]], [0])])
    assert tp.explain(model, [age], widen=True).sentence() == f"age is {words}"


@engines
def test_a_widened_reason_clears_the_rounding_and_passes_what_the_rules_forbid(engine):
    features = [tp.Numeric("x", 0, 20, "int"), tp.Categorical("c", "pqrs")]
    layer = tp.Layer([[1, tp.Table([0, 1, -50, -50])]], [-10], rounding=[2])
    model = tp.Model(features, [layer], rules=["c != 'r'"])
    [extents] = tp.explain(model, [15, "p"], widen=True, engine=engine).widened
    assert extents == {"x": Range(12, None), "c": ["p", "q", "r"]}


@engines
@given(strategies.neurons() | strategies.networks(), st.data())
def test_fewest_active_inputs(engine, model, data):
    point = data.draw(strategies.points(model))
    own = brute.decide(model, point)
    below = [
        p for p in product(*(range(code + 1) for code in point)) if brute.decide(model, p) == own
    ]
    result = tp.explain(model, list(point), active=True, engine=engine)
    assert brute.point_of(model, result.reason, [0] * len(point)) in below
    assert len(result.reason) == min(map(sum, below)) and result.shortest


@given(
    strategies.models(kinds=("binary", "categorical", "int")),
    st.sampled_from([0.5, 0.9, 1]),
    st.data(),
)
def test_a_likely_reason_has_its_precision(model, precision, data):
    point = data.draw(strategies.points(model))
    result = tp.explain(model, model.scope.values(point), precision=precision)
    [kept] = brute.positions(model, result.reasons)
    matching = [p for p in brute.points(model) if all(p[f] == point[f] for f in kept)]
    share = Fraction(
        sum(brute.decide(model, p) == brute.decide(model, point) for p in matching), len(matching)
    )
    assert precision <= result.precision.lower <= share <= result.precision.upper


@given(
    strategies.neurons(11),
    st.sampled_from([0, 0, Fraction(1, 2**30)]),
    st.sampled_from([np.uint8, float, sparse.csr_array]),
)
def test_a_matrix_of_rows_gives_what_single_rows_do(neuron, rounding, kind):
    neuron = neuron.replace(
        layers=[tp.Layer([neuron.weights], [-neuron.threshold], rounding=[rounding])]
    )
    bits = np.random.default_rng(0).integers(0, 2, (300, len(neuron.features)))
    results = tp.explain(neuron, kind(bits) if kind is sparse.csr_array else bits.astype(kind))
    for number in range(0, 300, 15):
        alone = tp.explain(neuron, neuron.scope.values(bits[number].tolist()))
        assert results[number].to_json() == {"row": number, **alone.to_json()}


@given(strategies.neurons(10) | strategies.models(scores=(1, 2)), st.data())
def test_the_reason_matrix_holds_every_reason_shortest_first(model, data):
    point = data.draw(strategies.points(model))
    matrix, complete = tp.reason_matrix(model, model.scope.values(point))
    truth = brute.reasons(model, point)
    assert complete and matrix.sum(axis=1).tolist() == list(map(len, truth))
    assert {frozenset(np.flatnonzero(row).tolist()) for row in matrix} == set(truth)


def test_the_reason_matrix_is_not_complete_if_rounding_could_add_a_reason():
    layer = tp.Layer([[20, 10]], [-10], rounding=[1])
    matrix, complete = tp.reason_matrix(tp.Model([tp.Binary("a"), tp.Binary("b")], [layer]), [1, 1])
    assert matrix.tolist() == [[True, False]] and not complete


def test_the_reason_matrix_spans_several_words():
    neuron = tp.Neuron([2**70 + i for i in range(130)], 128 * 2**70)
    matrix, complete = tp.reason_matrix(neuron, [1] * 130)
    assert complete and len(np.unique(matrix, axis=0)) == len(matrix) == 130 * 129 // 2
    assert set(matrix.sum(axis=1)) == {128}


@given(strategies.any_models(), st.data())
def test_coverage_counts_the_rows_that_match(model, data):
    rows = [
        model.scope.values(p) for p in data.draw(st.lists(strategies.points(model), min_size=1))
    ]
    result = tp.coverage(model, rows, k=3)
    covered = set()
    for reason, label, count, together in zip(
        result.reasons, result.labels, result.covered, result.together, strict=True
    ):
        extents = result.widened.pop(0) if result.widened else {n: [v] for n, v in reason.items()}
        matching = {
            n for n, row in enumerate(rows) if all(inside(x, row[f]) for f, x in extents.items())
        }
        covered |= matching
        assert (count, together) == (len(matching), len(covered))
        assert {brute.decide(model, brute.point_of(model, rows[n])) for n in matching} == {label}
        alone = tp.coverage(model, rows, reason=reason)
        assert alone.covered == [sum(reason.items() <= row.items() for row in rows)]
        assert alone.labels == [label]
