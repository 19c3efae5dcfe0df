"""Robustness and recourse against brute force."""

from collections import Counter
from fractions import Fraction

import brute
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from threshproof.circuit.circuit import Ball
from threshproof.circuit.oracle import ENGINES
from threshproof.model.budget import Budget, Stopped
from threshproof.queries.common import changes
from threshproof.search.network.enumeration import counterexample_within


@pytest.mark.parametrize("engine", ENGINES)
@given(strategies.any_models(kinds=("binary", "categorical", "int"), rounding=True), st.data())
def test_fewest_flips(engine, model, data):
    point = data.draw(strategies.points(model))
    result = tp.robustness(model, model.values(point), engine=engine)
    own = brute.possible(model, point)
    if len(own) > 1:
        assert result.stopped == "rounding"
        return
    outcomes = [(brute.distance(p, point), brute.possible(model, p)) for p in brute.allowed(model)]
    lower = min((distance for distance, classes in outcomes if classes != own), default=None)
    upper = min((distance for distance, classes in outcomes if own[0] not in classes), default=None)
    assert (result.lower, result.upper) == (lower, upper)
    assert result.stopped == (None if lower == upper else "rounding")
    if upper:
        assert own[0] not in brute.possible(model, brute.point_of(model, result.witness, point))


@given(strategies.any_models(kinds=("binary", "categorical", "int"), rules=False))
def test_the_distribution_of_fewest_flips(model):
    classes = {point: brute.decide(model, point) for point in brute.points(model)}
    result = tp.robustness(model)
    if len(set(classes.values())) == 1:
        assert (result.shares, result.mean, result.maximum) == ([], None, None)
        return
    flips = Counter(
        min(brute.distance(p, q) for q in classes if classes[q] != c) for p, c in classes.items()
    )
    assert [share.count for share in result.shares] == [
        (flips[k],) * 2 for k in range(1, max(flips) + 1)
    ]
    assert result.mean == (Fraction(sum(flips.elements()), len(classes)),) * 2
    assert result.maximum == (max(flips),) * 2


@given(strategies.any_models(), st.data())
def test_recourse_is_smallest_or_impossible(model, data):
    point = data.draw(strategies.points(model))
    target = data.draw(st.integers(0, len(model.classes) - 1))
    ways = [
        data.draw(st.sampled_from(["free", "free", "frozen", "increase_only", "decrease_only"]))
        for _ in point
    ]
    limits = {
        way: [n for n, own in zip(model.names, ways, strict=True) if own == way]
        for way in set(ways) - {"free"}
    }
    prices = [data.draw(st.integers(1, 4)) for _ in point] if data.draw(st.booleans()) else None
    costs = prices and dict(zip(model.names, prices, strict=True))
    result = tp.recourse(model, model.values(point), label=target, costs=costs, **limits)

    def can_move(feature, way, old, new):
        if old == new or feature.value(new) is None or feature.value(old) is None:
            return old == new or (feature.value(new) is not None and way == "free")
        return way in ("free", "increase_only" if new > old else "decrease_only")

    def cost(other):
        return sum(prices[f] if prices else 1 for f in range(len(point)) if other[f] != point[f])

    reachable = [
        other
        for other in brute.allowed(model)
        if brute.decide(model, other) == target
        and all(map(can_move, model.features, ways, point, other))
    ]
    if not reachable or point in reachable:
        assert result.outcome == ("unneeded" if reachable else "impossible")
        return
    after = brute.point_of(model, result.changes, point)
    assert result.outcome == "found" and result.smallest and after in reachable
    assert cost(after) == min(map(cost, reachable))
    for feature in map(model.index, result.changes):
        if (
            model.axes[feature].dtype == "int"
            and model.features[feature].value(point[feature]) is not None
        ):
            nearer = after[feature] + (1 if point[feature] > after[feature] else -1)
            assert (*after[:feature], nearer, *after[feature + 1 :]) not in reachable


def test_a_float_moves_to_a_round_number_just_past_the_cut_off():
    model = tp.Model([tp.Numeric("income", 0, 90_000)], [tp.Layer([[3]], [-100_000])])
    assert tp.recourse(model, [20_000.5]).changes == {"income": 33_334.0}
    assert str(tp.explain(model, [50_000], widen=True).widened[0]["income"]) == "33334 or more"


@given(strategies.networks(hidden=(2,)), st.data())
def test_fewest_flips_by_sweeping_a_deep_network(model, data):
    point = data.draw(strategies.points(model))
    others = [
        p for p in brute.points(model) if brute.decide(model, p) != brute.decide(model, point)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "_BRIEF_SECONDS", 0)
        result = tp.robustness(model, list(point))
    assert (
        result.lower
        == result.upper
        == min((brute.distance(p, point) for p in others), default=None)
    )


@given(strategies.networks(hidden=(2,), rounding=True), st.integers(0, 3), st.data())
def test_a_sweep_clears_a_ball_only_if_no_rounding_leaves_the_class(model, radius, data):
    point = data.draw(strategies.points(model))
    own = brute.decide(model, point)
    near = [p for p in brute.points(model) if brute.distance(p, point) <= radius]
    try:
        found = counterexample_within(model, Ball(point, radius), own, Budget())
    except Stopped:
        assert model.rounds
    else:
        assert (found is None) == all(brute.possible(model, p) == [own] for p in near)
        assert found is None or (found in near and own not in brute.possible(model, found))


def test_a_sweep_finds_the_one_input_of_another_class():
    layers = [tp.Layer([[1, 1, -1]], [-2]), tp.Layer([[1]], [-1]), tp.Layer([[1]], [-1])]
    model = tp.Model([tp.Binary(name) for name in "abc"], layers)
    found = [
        counterexample_within(model, Ball((0, 0, 0), radius), 0, Budget()) for radius in (1, 2)
    ]
    assert found == [None, (1, 1, 0)]
