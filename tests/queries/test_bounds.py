"""Every counting method against brute force, and the inexact ones against exact counts."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget
from threshproof.greedy.counting import contour, graph, grid, halves
from threshproof.greedy.counting.tally import tally_of
from threshproof.greedy.tree import ORDERS
from threshproof.network import classifier, sum_tables
from threshproof.network.exhaustive import Sweep
from threshproof.queries.measure import population

FINITE = ("binary", "categorical", "int")
SPECIAL = (*FINITE, "special")


def tally(model, distribution=None):
    marginals = population(model, model.scope, distribution).marginals
    lead = compiled(model).beats(1, 0, surely=True)
    return tally_of(lead, 0, model.scope.axes, marginals, Budget())


def weighing(model, points, row=()):
    """The points with no absent value, other than those of a row that is asked about."""
    features = list(enumerate(model.features))
    return [
        p
        for p in points
        if all(f.value(p[i]) not in f.absent or (i, p[i]) in enumerate(row) for i, f in features)
    ]


@given(strategies.often_ruled(kinds=SPECIAL, rounding=True), st.data())
def test_counts_are_exact_up_to_rounding(model, data):
    point = data.draw(strategies.points(model))
    fixed = [feature for feature in range(len(point)) if data.draw(st.integers(0, 3)) == 0]
    inputs = [p for p in brute.allowed(model) if all(p[f] == point[f] for f in fixed)]
    given = [code if feature in fixed else None for feature, code in enumerate(point)]
    outcomes = [brute.possible(model, p) for p in weighing(model, inputs, given)]
    if not outcomes:
        with pytest.raises(tp.InputError, match="no input meets"):
            tp.bounds(model, given=model.scope.values(point, fixed))
        return
    for place, result in enumerate(tp.bounds(model, given=model.scope.values(point, fixed))):
        assert result.count == (outcomes.count([place]), sum(place in each for each in outcomes))
        assert result.probability.lower == Fraction(result.count.lower, len(outcomes))


@pytest.mark.parametrize("table_bytes", [0, 40, 2**26])
@given(strategies.often_ruled(kinds=SPECIAL), st.integers(0, 4), st.data())
def test_counts_around_a_row(table_bytes, model, flips, data):
    point = data.draw(strategies.points(model))
    inputs = weighing(model, brute.allowed(model), point)
    near = Counter(brute.decide(model, p) for p in inputs if brute.distance(p, point) <= flips)
    with pytest.MonkeyPatch.context() as patch:  # small tables make the sweep branch
        patch.setattr(sum_tables, "_TABLE_BYTES", table_bytes)
        results = tp.bounds(model, around=model.scope.values(point), flips=flips)
    assert [result.count for result in results] == [(near[c], near[c]) for c in range(len(results))]
    assert results[0].probability.lower == Fraction(near[0], near.total())


@pytest.mark.parametrize("table_bytes", [0, 2**26])
@given(strategies.often_ruled(kinds=(*SPECIAL, "float")), st.data())
def test_probabilities_under_a_fitted_distribution(table_bytes, model, data):
    rows = data.draw(st.lists(strategies.points(model), min_size=1, max_size=7))
    truth = Counter()
    for point in brute.allowed(model):
        shares = (
            Fraction(sum(row[f] == code for row in rows), len(rows)) for f, code in enumerate(point)
        )
        truth[brute.decide(model, point)] += math.prod(shares)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sum_tables, "_TABLE_BYTES", table_bytes)
        results = tp.bounds(model, distribution=[model.scope.values(row) for row in rows])
    assert [result.probability for result in results] == [
        (Fraction(truth[c], truth.total()),) * 2 for c in range(len(results))
    ]


def test_a_rule_over_floats_is_followed_to_the_gap():
    features = [tp.Numeric("a", 0, 1), tp.Numeric("b", 0, 1)]
    model = tp.Model(features, [tp.Layer([[1, 0]], [-0.5])], rules=["a >= b"])
    result = tp.bounds(model, gap=0.05)[1]
    assert result.probability.lower <= Fraction(3, 4) <= result.probability.upper
    assert result.probability.gap <= 0.05 and not result.stopped


def test_the_tree_refuses_a_rule_that_it_would_ignore():
    with pytest.raises(tp.InputError, match="no rule"):
        tp.bounds(tp.Neuron([1, 1], 2).with_rules("not (x0 and x1)"), tree="input")


@pytest.mark.parametrize("width", [5, 8, 9, 24, 32, 33, 40])
@pytest.mark.parametrize("error", [0, 1])
@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_deep_sweep_merges_inputs_with_the_same_first_layer(width, error, is_fitted, monkeypatch):
    monkeypatch.setattr(classifier, "_BLOCK_BYTES", 400)  # several blocks
    random = np.random.default_rng(width)
    first, second, last = (random.integers(-2, 3, x) for x in ((width, 8), (6, width), (3, 6)))
    layers = [
        tp.Layer(first, -(first.sum(axis=1) // 2)),
        tp.Layer(second, -(second.sum(axis=1) // 2), rounding=[error, 0, 0, 0, 0, 0]),
        tp.Layer(last, -(last.sum(axis=1) // 2)),
    ]
    model = tp.Model([tp.Binary(f"x{i}") for i in range(8)], layers)
    rows = [[0] * 8, [1] * 8, *random.integers(0, 2, (3 * is_fitted, 8)).tolist()]
    ones, sure, maybe = np.sum(rows, axis=0).tolist(), Counter(), Counter()
    for point in brute.points(model):
        mass = math.prod(n if bit else len(rows) - n for n, bit in zip(ones, point, strict=True))
        classes = brute.possible(model, point)
        for place in classes:
            (sure if len(classes) == 1 else maybe)[place] += Fraction(mass, len(rows) ** 8)
    marginals = population(model, model.scope, rows if is_fitted else None).marginals
    sweep = Sweep(compiled(model), marginals, None, Budget())
    list(sweep.run(Budget()))
    assert sweep.bounds() == [(sure[c], sure[c] + maybe[c]) for c in range(3)]
    assert len(sweep.examples) > 1
    for place, point in sweep.examples.items():
        assert brute.possible(model, point) == [place]


@given(strategies.neurons(10) | strategies.models(kinds=FINITE, scores=(1,)), st.integers(1, 200))
def test_each_method_alone(model, cells):
    problem, budget = tally(model), Budget()
    points = brute.points(model)
    truth = Fraction(sum(brute.decide(model, point) for point in points), len(points))
    assert graph.walk(problem, problem.sure, 10**6, budget) == (truth, truth)
    assert halves.meet(halves.split(problem), problem, budget) == ((truth, truth), True)
    partial = graph.walk(problem, problem.sure, cells // 10, budget)
    rough = grid.convolve(problem, max(problem.maybe, 0) // cells + 1, budget)
    assert partial.lower <= truth <= partial.upper and rough.lower <= truth <= rough.upper
    if problem.maybe < 10**4:
        assert grid.convolve(problem, 1, budget, exact=True) == (truth, truth)


@given(
    st.integers(257, 3000),
    st.integers(257, 600),
    strategies.small,
    st.integers(-5000, 5000),
    st.integers(1, 50),
)
def test_long_integer_ranges_are_convolved_by_doubling(first, second, slope, bias, cell):
    features = [tp.Numeric("a", 0, first, "int"), tp.Numeric("b", -second, 0, "int")]
    model = tp.Model(features, [tp.Layer([[slope, 7]], [bias])])
    passing = np.add.outer(slope * np.arange(first + 1), -7 * np.arange(second + 1)) + bias >= 0
    assert tp.bounds(model)[1].count == (passing.sum(), passing.sum())
    rough = grid.convolve(tally(model), cell, Budget())
    assert rough.lower <= Fraction(int(passing.sum()), passing.size) <= rough.upper


def test_a_float_with_a_slope_is_even_over_its_range():
    features = [tp.Numeric("a", 0, 1), tp.Numeric("b", 0, 1)]
    result = tp.bounds(tp.Model(features, [tp.Layer([[1, 1]], [-1.5])]), gap=1e-4)[1]
    assert result.count is None and result.probability.gap <= 1e-4
    assert result.probability.lower <= Fraction(1, 8) <= result.probability.upper


@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.integers(0, 2**32),
    st.sampled_from([3, 40, 1000]),
    st.floats(0.02, 0.5),
    st.sampled_from([3e-2, 1e-3, 2e-5]),
    st.booleans(),
)
def test_the_contour_encloses_the_exact_probability(seed, size, position, blur, is_biased):
    random = np.random.default_rng(seed)
    weights = random.integers(1, size + 1, random.integers(32, 120)).tolist()
    neuron = tp.Neuron([-weight for weight in weights], -int(sum(weights) * position))
    chances = {name: Fraction(int(random.integers(1, 10)), 10) for name in neuron.names}
    problem = tally(neuron, chances if is_biased else None)
    truth = grid.convolve(problem, 1, Budget(), exact=True).lower
    found = contour.Contour(problem).bounds(blur, 2**27, Budget())
    assert found is None or found.lower <= truth <= found.upper
    assert found is not None or blur < 1e-2


@pytest.mark.parametrize("deviations", [0, 3, 9])
def test_dense_bounds_are_tight_and_agree_between_methods(deviations):
    weights = np.random.default_rng(deviations).normal(size=500)
    neuron = tp.Neuron(weights, weights.sum() / 2 + deviations * np.linalg.norm(weights) / 2)
    found = tp.bounds(neuron, gap=1e-6, ratio=1.001)[1].probability
    assert found.gap <= 1e-6 and found.upper <= found.lower * Fraction(1.001)
    problem = tally(neuron)
    other = grid.convolve(problem, problem.maybe // 2**17, Budget())
    assert other.upper < other.lower * 1.5 and (found & other).gap >= 0


def test_a_probability_below_the_smallest_float_keeps_its_ratio():
    weights = np.random.default_rng(0).uniform(1, 2, 3000)
    result = tp.bounds(tp.Neuron(weights, weights.sum() * 0.9))[1]
    assert 0 < result.probability.upper < Fraction(1, 10**400)
    assert result.count.upper <= result.count.lower * Fraction(101, 100)
    assert result.to_json()["probability"] == {"lower": 0.0, "upper": 5e-324}


@pytest.mark.parametrize("order", ORDERS)
@given(strategies.neurons())
def test_the_tree_tightens_to_the_count(order, neuron):
    points = brute.points(neuron)
    count = sum(brute.decide(neuron, point) for point in points)
    steps, seen = list(tp.tighten(neuron, order=order)), []
    for step in steps:
        matching = [p for p in points if step.explanation.items() <= neuron.scope.values(p).items()]
        assert {brute.decide(neuron, point) for point in matching} == {step.label}
        assert step.lower <= count <= step.upper
        seen += matching
    assert sorted(seen) == points and steps[-1][:2] == (count, count)
    if order != "input":
        found = sorted((s.label, sorted(neuron.scope.codes(s.reason).items())) for s in steps)
        assert found == sorted(
            (c, sorted(r)) for c in (0, 1) for r in brute.class_reasons(neuron, c)
        )
    if order == "best-first":
        depths = [len(step.explanation) for step in steps]
        assert depths == sorted(depths)


def test_wide_bounds_come_with_an_estimate_that_is_labelled():
    random = np.random.default_rng(0)
    weights = random.normal(size=(60, 5))
    network = tp.from_arrays([weights, [[1]] * 5], [[0] * 5, [0]], activation="sign", domain="sign")
    result = tp.bounds(network, samples=200, time_limit=0.2)[1]
    assert result.stopped and result.probability.lower <= 0.5 <= result.probability.upper
    assert result.estimate.low < 0.5 < result.estimate.high
    assert "not a bound" in str(result)
