"""Folding a network down to what a region leaves open, and the default's choice of engine."""

from itertools import product
from random import Random
from threading import Event

import brute
import numpy as np
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from test_oracles import CP_SAT, boxes

import threshproof as tp
from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.gates import all_of
from threshproof.circuit.simplify import Question
from threshproof.model.budget import Budget, Limit
from threshproof.queries.common import changes, engines, portfolio
from threshproof.queries.common.folding import Folding
from threshproof.search.network.branching import GreedyOracle
from threshproof.solvers import sat, waiting


@settings(max_examples=settings.default.max_examples // 2)
@given(
    strategies.models(hidden=(1, 2), rounding=True) | strategies.networks(max_features=6), st.data()
)
def test_folding_keeps_just_the_points_of_a_question(model, data):
    winner, surely = data.draw(st.integers(0, len(model.classes) - 1)), data.draw(st.booleans())
    gate = model.gives(winner, surely=surely)
    if data.draw(st.booleans()):
        gate = all_of([gate, model.condition(data.draw(strategies.conditions(model))).gate(model)])
    points, box = brute.points(model), data.draw(boxes(model))
    ball = data.draw(st.none() | st.builds(Ball, st.sampled_from(points), st.integers(0, 3)))
    question = Question(Circuit(model.axes, gate, model), box, ball)
    rest, spelt = Folding(question, Budget()).rest(10**6, Budget()), Circuit(model.axes, gate)
    assert not rest.circuit.units
    for point in points:
        assert rest.circuit.holds(point, rest.box, rest.ball) == spelt.holds(point, box, ball)


def sparse_network(seed):
    """Twelve pixels cut at 128, two sparse layers of counts and three classes, with its twin."""
    random = np.random.default_rng(seed)
    shapes = [((140, 12), 0.3), ((12, 140), 0.1), ((3, 12), 0.9)]
    weights = [random.choice([-1, 1], shape) * (random.random(shape) < p) for shape, p in shapes]
    weights = [np.identity(12, int), *weights]
    biases = [np.full(12, -128), *(-(w.sum(axis=1) // 2) - 1 for w in weights[1:])]

    def classes(rows):
        for w, b in zip(weights[:-1], biases, strict=False):
            rows = (rows @ w.T + b >= 0).astype(int)
        return (rows @ weights[-1].T + biases[-1]).argmax(axis=1)

    layers = [tp.Layer(w, b.tolist()) for w, b in zip(weights, biases, strict=True)]
    return tp.Model([tp.Numeric(f"x{i}", 0, 255, "int") for i in range(12)], layers), classes


@pytest.mark.parametrize("learner", ["sat", CP_SAT])
def test_by_default_a_sparse_network_goes_to_clause_learning(learner, monkeypatch):
    monkeypatch.setattr(portfolio, "has_cp_sat", lambda: learner == "cp-sat")
    seen, signs = set(), np.array(np.meshgrid(*[[-1, 1]] * 12)).reshape(12, -1).T
    for seed in range(3):
        (model, classes), random = sparse_network(seed), Random(seed)
        for epsilon in (5, 15, 25, 25, 35, 35, 60):
            row = np.array([random.randrange(256) for _ in range(12)])
            holds = len(set(classes((row + epsilon * signs).clip(0, 255)))) == 1
            result = tp.verify(model, around=row, epsilon=epsilon)
            assert result.verdict == ("proved" if holds else "refuted")
            seen.add((result.engine, result.verdict))
    assert {(learner, "proved"), ("greedy", "proved"), ("greedy", "refuted")} <= seen


@pytest.mark.parametrize("winner", ["greedy", "sat"])
def test_the_search_goes_on_beside_a_solver_and_the_first_answer_counts(winner, monkeypatch):
    solve, started = sat._Sat.solve, Event()

    def slow_solver(self, assumptions, budget):
        started.clear()
        waiting.watched(started.wait, started.set, budget)
        return solve(self, assumptions, budget)

    def endless_search(self, box, budget, ball=None):
        started.set()
        while True:
            budget.share(1).within(100).check()

    monkeypatch.setattr(waiting, "_POLLS_ALONE", 1)
    monkeypatch.setattr(portfolio, "_turns", lambda _: [portfolio._Turn("sat")])
    monkeypatch.setattr(sat._Sat, "solve", slow_solver)
    if winner == "sat":
        monkeypatch.setattr(GreedyOracle, "find", endless_search)
    model, classes = deep_network(1)
    circuits = [Circuit(model.axes, model.gives(c, surely=True)) for c in range(3)]
    for label, fixed in product(range(3), [(), (0, 0, 0, 0), (1, 0, 1, 1, 0, 1, 1)]):
        box = {feature: ((bit, bit),) for feature, bit in enumerate(fixed)}
        budget = Budget()
        point, used = portfolio.find(Question(circuits[label], box), "auto", budget)
        points = [p for p in classes if p[: len(fixed)] == fixed and classes[p] == label]
        assert used == winner and not budget.spent
        assert point in points if points else point is None


def test_cp_sat_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(engines, "has_cp_sat", lambda: False)
    with pytest.raises(tp.InputError, match=r"threshproof\[cp-sat\]"):
        tp.verify(sparse_network(0)[0], then=0, engine="cp-sat")


def deep_network(seed):
    random = np.random.default_rng(seed)
    weights = [random.choice([-1, 1], shape) for shape in ((7, 9), (5, 7), (3, 5))]
    layers = [tp.Layer(w, (-(w.sum(axis=1) // 2) - 1).tolist()) for w in weights]
    model = tp.Model([tp.Binary(f"x{i}") for i in range(9)], layers)
    return model, {point: brute.decide(model, point) for point in brute.points(model)}


@pytest.mark.parametrize("seed", range(6))
def test_a_few_flips_of_a_deep_network_are_all_tried(seed, monkeypatch):
    model, classes = deep_network(seed)
    monkeypatch.setattr("threshproof.conditions.properties.Outcome.breaches", None)
    for flips, point in enumerate(Random(seed).sample(sorted(classes), 4)):
        near = {classes[other] for other in classes if brute.distance(point, other) <= flips}
        result = tp.verify(model, around=list(point), flips=flips)
        assert result.verdict == ("proved" if len(near) == 1 else "refuted")


@pytest.mark.parametrize("seed", range(6))
def test_a_solver_that_helps_with_the_fewest_flips_leaves_them_exact(seed, monkeypatch):
    model, classes = deep_network(seed)
    monkeypatch.setattr(changes, "nearest", lambda *_: changes.Nearest(0, None, Limit.TIME))
    monkeypatch.setattr("threshproof.search.network.enumeration.QUICK_INPUTS", 0)
    for point in Random(seed).sample(sorted(classes), 3):
        own = classes[point]
        ways = changes.Changes(model, point, changes.Goal(own), helped=True)
        found = ways._by_sweeps(Budget())
        distances = [brute.distance(point, other) for other in classes if classes[other] != own]
        assert found.lower == min([*distances, 9])
        assert found.witness is None or classes[found.witness] != own
