"""Bounds from a network's neurons, with their proofs and estimates, against brute force."""

import math
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.network import tightening
from threshproof.network.chances import ChanceBounds
from threshproof.network.tightening import Tightening
from threshproof.queries.measure import population

FINITE = ("binary", "categorical", "int", "special")


def assert_holds(found, model, masses):
    """Each interval holds its class's share of the weighed points, under every rounding."""
    outcomes = [(brute.possible(model, point), mass) for point, mass in masses.items()]
    total = sum(masses.values())
    for place, (lower, upper) in enumerate(found):
        assert lower * total <= sum(mass for classes, mass in outcomes if classes == [place])
        assert upper * total >= sum(mass for classes, mass in outcomes if place in classes)


def fitted(rows):
    """The mass of each point, if every feature has its frequencies in the rows."""
    columns = [Counter(column) for column in zip(*rows, strict=True)]
    return {p: math.prod(map(Counter.get, columns, p)) for p in product(*columns)}


def after_checks(checks):
    """A budget that ends after so many looks at it."""
    left = iter(range(checks))
    return Budget(until=lambda: next(left, None) is None)


@given(strategies.models((*FINITE, "float"), hidden=(1, 1, 2), rounding=True), st.data())
def test_bounds_hold_however_early_the_splitting_stops(model, data):
    rows = data.draw(st.lists(strategies.points(model), min_size=1, max_size=9))
    table = [model.scope.values(row) for row in rows]
    with suppress(Stopped):
        boxes = Tightening(compiled(model), population(model, model.scope, table)[2], Budget())
        for checks in (0, 4, 10, 200):
            with suppress(Stopped):
                boxes.run(0, after_checks(checks))
            assert_holds(boxes.bounds(), model, fitted(rows))


def test_rare_classes_are_bounded_from_the_neurons_alone():
    """Skewed bits and whole weights, so that ties are common and Chernoff bounds have a say."""
    random, telling = np.random.default_rng(0), 0
    inputs = np.array(list(product((0, 1), repeat=12)))
    for case in range(150):
        widths = [12, *[4] * (1 + case % 2), 3]
        weights = [random.integers(-3, 4, shape) for shape in pairwise(widths)]
        biases = [random.integers(-3, 4, width) for width in widths[1:]]
        twentieths = random.choice([1, 2, 10, 19], 12)
        biases[0] = 3 * biases[0] - twentieths @ weights[0] // 20
        values = inputs
        for matrix, bias in zip(weights, biases, strict=True):
            sums = values @ matrix + bias
            values = sums >= 0
        masses = np.where(inputs, twentieths, 20 - twentieths).prod(axis=1)
        truth = [Fraction(int(masses[sums.argmax(axis=1) == c].sum()), 20**12) for c in range(3)]

        model = tp.from_arrays(weights, biases, activation="step", domain="binary")
        stated = {
            f.name: Fraction(int(n), 20) for f, n in zip(model.features, twentieths, strict=True)
        }
        chances = ChanceBounds(compiled(model), population(model, model.scope, stated).marginals)
        for bound, share in zip(chances.examine({}, Budget()).classes.tolist(), truth, strict=True):
            assert bound >= share
            telling += share > 0 and bound < 0.5
    assert telling > 30


def one_unit(features, weights, bias):
    return tp.Model(features, [tp.Layer([weights], [bias]), tp.Layer([[2]], [-1])])


@pytest.mark.parametrize("top", [1, 2, 9])
def test_the_tail_of_a_sum_of_whole_numbers(top):
    features = [tp.Numeric(f"x{i}", 0, top, dtype="int") for i in range(18)]
    ways = np.ones(1, np.int64)
    for _ in features:
        ways = np.convolve(ways, np.ones(top + 1, np.int64))
    for least in (*range(9 * top, 18 * top + 1, top), 18 * top + 1):
        model = one_unit(features, [1] * 18, -least)
        chances = ChanceBounds(compiled(model), population(model, model.scope).marginals)
        bound = float(chances.examine({}, Budget()).classes[1])
        assert Fraction(int(ways[least:].sum()), (top + 1) ** 18) <= bound
        assert bound < 0.01 or least < 16 * top
    assert bound == 0


@pytest.mark.parametrize("way", [-1, 1])
def test_both_tails_of_a_skewed_sum(way):
    """Rare bits take the sum far above its mean, and only a little below."""
    weights, masses = [1] * 30 + [2, 5, 9], np.ones(1, object)
    for weight in weights:
        masses = np.convolve(masses, np.array([19, *[0] * (weight - 1), 1], object))
    features, sums = [tp.Binary(f"x{i}") for i in range(33)], way * np.arange(len(masses))
    for least in sums.tolist():
        model = one_unit(features, [way * weight for weight in weights], -least)
        inputs = population(model, model.scope, dict.fromkeys(model.names, Fraction(1, 20)))
        off, on = ChanceBounds(compiled(model), inputs.marginals).examine({}, Budget()).classes
        truth = Fraction(masses[sums >= least].sum(), 20**33)
        assert 1 - Fraction(off) <= truth <= Fraction(on)
        assert min(off, on) < 0.01 or abs(least) < 30


def test_a_float_is_the_one_below_an_even_spread():
    """Each feature is 1 or the next float, so their mean is below the middle of the range."""
    step = Fraction(1, 2**23)
    features = [tp.Numeric(f"x{i}", 1, 1 + 2 * step, dtype="float32") for i in range(100)]
    model = one_unit(features, [-1] * 100, 100 + 50 * step)
    chances = ChanceBounds(compiled(model), population(model, model.scope).marginals)
    assert chances.examine({}, Budget()).classes[1] >= 0.5


def corner():
    """Class 1 is the part of the unit square where x + y >= 1 and y <= x: a quarter of it."""
    features = [tp.Numeric(name, 0, 1, dtype="float64") for name in "xy"]
    first = tp.Layer([[1, 1], [1, -1], [1, 3], [3, 1], [5, 2]], [-1, 0, -1, -1, -2])
    return tp.Model(features, [first, tp.Layer([[2] * 5], [-9])])  # the last three are implied


def test_splitting_floats_reaches_the_gap():
    found = tp.bounds(corner(), gap=0.02)[1]
    assert found.probability.lower <= Fraction(1, 4) <= found.probability.upper
    assert found.probability.gap <= 0.02
    assert (found.method, found.stopped, found.estimate) == ("neurons", None, None)


def test_splitting_goes_on_though_it_gains_nothing_yet():
    random = np.random.default_rng(0)
    weights = [random.choice([-1, 1], shape) for shape in ((60, 20), (20, 3))]
    model = tp.from_arrays(weights, [[0] * 20, [0] * 3], activation="step", domain=(-1.0, 1.0))
    boxes = Tightening(compiled(model), population(model, model.scope).marginals, Budget())
    boxes.run(0.001, Budget(), splits=600)
    assert boxes.splits == 600 and boxes.bounds() == [(0, 1)] * 3
    found = tp.bounds(model, time_limit=0.2)[0]
    assert found.stopped == "time limit" and found.estimate.samples


def test_boxes_that_are_given_up_for_memory_stay_in_the_bounds(monkeypatch):
    model = corner()
    boxes = Tightening(compiled(model), population(model, model.scope).marginals, Budget())
    monkeypatch.setattr(tightening, "_MOST_HELD", 500)
    boxes.run(0, Budget(), splits=200)
    lower, upper = boxes.bounds()[1]
    assert 0 < lower < Fraction(1, 4) < upper < 0.5 and len(boxes._open) < 25
    monkeypatch.setattr(tightening, "_MOST_HELD", 0)
    with pytest.raises(Stopped, match="size limit"):
        boxes.run(0, Budget())


def test_wide_bounds_come_with_an_estimate():
    found = tp.bounds(corner(), time_limit=0)[1]
    assert found.estimate.low < 0.25 < found.estimate.high < 0.5
    assert "Sampled estimate, not a bound" in str(found)
    assert tp.bounds(corner(), time_limit=0, samples=0)[1].estimate is None


def test_estimates_follow_the_distribution():
    features = [tp.Numeric("x", 0, 3, dtype="int"), tp.Numeric("y", 0, 9, dtype="int")]
    stated = {"y": {0: 0.7, 5: 0.2, 9: 0.1}}
    found = tp.bounds(one_unit(features, [1, 1], -8), distribution=stated, samples=20_000)[1]
    assert 0.14 < found.estimate.low < 0.2 / 4 + 0.1 < found.estimate.high < 0.16


@pytest.mark.parametrize("near", [{}, {"around": [0, 1] * 40, "flips": 30}])
@pytest.mark.parametrize("is_ruled", [False, True])
def test_what_verify_proves_is_exact(near, is_ruled):
    """Two units are never on together, or not under the rule. Intervals cannot tell."""
    features = [tp.Binary(f"x{i}") for i in range(80)]
    second = [-1] * 79 + [0] if is_ruled else [-1] * 80
    first = [0, *[1] * 79] if is_ruled else [1] * 80
    others = [[(-1) ** (i // run) for i in range(80)] for run in (1, 2, 4)]  # too many to count
    layers = [tp.Layer([first, second, *others], [-40, 39, 0, 0, 0]), tp.Layer([[2] * 5], [-9])]
    model = tp.Model(features, layers)
    if is_ruled:
        model, near = (
            model.with_rules("x0 == 1 or x79 == 0"),
            near and {"around": [1, 0] * 40, "flips": 30},
        )
    found = tp.bounds(model, **near)
    assert [each.probability for each in found] == [(1, 1), (0, 0)]
    assert (found[1].method, found[1].stopped) == ("proof", None)


@given(strategies.often_ruled(kinds=FINITE, rounding=True), st.data())
def test_bounds_hold_with_no_sweep(model, data):
    def too_many(*_):
        raise Stopped(Limit.SIZE)

    rows = data.draw(st.lists(strategies.points(model), min_size=1, max_size=7))
    allowed = set(brute.allowed(model))
    masses = {point: mass for point, mass in fitted(rows).items() if point in allowed}
    if not masses or not allowed.issuperset(rows):
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("threshproof.network.exhaustive.Sweep", too_many)
        found = tp.bounds(model, distribution=list(map(model.scope.values, rows)), samples=0)
    assert_holds([each.probability for each in found], model, masses)
