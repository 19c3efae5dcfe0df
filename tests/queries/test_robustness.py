"""The fewest flips against brute force."""

from collections import Counter
from fractions import Fraction
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.lowering import Goal, compiled, lower
from threshproof.core.axes import Ball
from threshproof.core.budget import Budget, Stopped
from threshproof.network import flip_by_flip
from threshproof.network.exhaustive import ExhaustiveSearch
from threshproof.search.sides import Sides
from threshproof.solvers.engines import ENGINES


@pytest.mark.parametrize("engine", ENGINES)
@given(strategies.any_models(kinds=("binary", "categorical", "int"), rounding=True), st.data())
def test_fewest_flips(engine, model, data):
    point = data.draw(strategies.points(model))
    result = tp.robustness(model, model.scope.values(point), engine=engine)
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


@given(strategies.networks(hidden=(2,)), st.data())
def test_fewest_flips_by_sweeping_a_deep_network(model, data):
    point = data.draw(strategies.points(model))
    others = [
        p for p in brute.points(model) if brute.decide(model, p) != brute.decide(model, point)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flip_by_flip, "_BRIEF_SECONDS", 0)
        result = tp.robustness(model, list(point))
    assert (
        result.lower
        == result.upper
        == min((brute.distance(p, point) for p in others), default=None)
    )


def counterexample_within(model, ball, own, budget):
    """What the two sides of rounding make of a ball, when each tries every input."""
    solvers = lower(model, model.scope, Goal(own)).map(lambda whole: whole.within({}, ball))
    is_sure = partial(Goal(own).is_met, compiled(model))
    return Sides(solvers.map(ExhaustiveSearch), is_sure).decide({}, budget)


@given(strategies.networks(hidden=(2,), rounding=True), st.integers(0, 3), st.data())
def test_a_sweep_clears_a_ball_only_if_no_rounding_leaves_the_class(model, radius, data):
    point = data.draw(strategies.points(model))
    own = brute.decide(model, point)
    near = [p for p in brute.points(model) if brute.distance(p, point) <= radius]
    try:
        found = counterexample_within(model, Ball(point, radius), own, Budget())
    except Stopped:
        assert compiled(model).rounds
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
