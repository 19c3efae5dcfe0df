"""Folding a network down to what a region leaves open, and the default's choice of engine."""

from itertools import product
from random import Random
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.gates import all_of
from threshproof.circuit.lowering import Goal, compiled, lower
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball
from threshproof.core.budget import Budget, Limit
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.queries import choose, options
from threshproof.search.bisection import Nearest
from threshproof.solvers import sat, waiting
from threshproof.solvers.engines import has_cp_sat
from threshproof.solvers.folded import Folded
from threshproof.solvers.portfolio import Portfolio, Turn

CP_SAT = pytest.param("cp-sat", marks=pytest.mark.skipif(not has_cp_sat(), reason="no OR-Tools"))


@settings(max_examples=settings.default.max_examples // 2)
@given(
    strategies.models(hidden=(1, 2), rounding=True) | strategies.networks(max_features=6), st.data()
)
def test_folding_keeps_just_the_points_of_a_question(model, data):
    winner, surely = data.draw(st.integers(0, len(model.classes) - 1)), data.draw(st.booleans())
    network, axes = compiled(model), model.scope.axes
    gate = network.gives(winner, surely=surely)
    if data.draw(st.booleans()):
        condition = brute.bound(model, data.draw(strategies.conditions(model)))
        gate = all_of([gate, gate_of(condition, model.scope)])
    points, box = brute.points(model), data.draw(strategies.boxes(model))
    ball = data.draw(st.none() | st.builds(Ball, st.sampled_from(points), st.integers(0, 3)))
    problem, given = Problem(Circuit(axes, gate, network), box, ball), []

    def idle_solver(rest):
        given.append(rest.circuit)
        return SimpleNamespace(problem=rest, search=lambda *_: None)

    Folded(problem, "idle", idle_solver, 10**6).find({}, Budget())
    assert len(given) == (problem.bounds is not None) and not any(rest.units for rest in given)
    written_out = Circuit(axes, gate)
    for point in points:
        is_kept = any(rest.holds(point, box, ball) for rest in given)
        assert is_kept == written_out.holds(point, box, ball)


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
    monkeypatch.setattr(choose, "has_cp_sat", lambda: learner == "cp-sat")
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
    monkeypatch.setattr(sat._Sat, "solve", slow_solver)
    if winner == "sat":
        monkeypatch.setattr(BranchAndBound, "search", endless_search)
    model, classes = deep_network(1)
    gates = [compiled(model).gives(c, surely=True) for c in range(3)]
    circuits = [Circuit(model.scope.axes, gate) for gate in gates]
    for label, fixed in product(range(3), [(), (0, 0, 0, 0), (1, 0, 1, 1, 0, 1, 1)]):
        box = {feature: ((bit, bit),) for feature, bit in enumerate(fixed)}
        budget, problem = Budget(), Problem(circuits[label], box)
        both = Portfolio(problem, BranchAndBound(problem), [Turn(choose.choose(problem, "sat"))])
        point = both.find({}, budget)
        points = [p for p in classes if p[: len(fixed)] == fixed and classes[p] == label]
        assert both.name == winner and not budget.spent
        assert point in points if points else point is None


def test_cp_sat_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(options, "has_cp_sat", lambda: False)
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
    monkeypatch.setattr(BranchAndBound, "search", None)
    monkeypatch.setattr(Folded, "search", None)
    for flips, point in enumerate(Random(seed).sample(sorted(classes), 4)):
        near = {classes[other] for other in classes if brute.distance(point, other) <= flips}
        result = tp.verify(model, around=list(point), flips=flips)
        assert result.verdict == ("proved" if len(near) == 1 else "refuted")


@pytest.mark.parametrize("seed", range(6))
def test_a_solver_that_helps_with_the_fewest_flips_leaves_them_exact(seed, monkeypatch):
    def out_of_time(solver, centre, budget, known=None):
        return (known or Nearest())._replace(stopped=Limit.TIME)

    model, classes = deep_network(seed)
    monkeypatch.setattr(BranchAndBound, "nearest", out_of_time)
    monkeypatch.setattr("threshproof.network.exhaustive.QUICK_INPUTS", 0)
    for point in Random(seed).sample(sorted(classes), 3):
        own = classes[point]
        problem = lower(model, model.scope, Goal(own)).possible
        found = choose.choose(problem, "auto").nearest(point, Budget())
        distances = [brute.distance(point, other) for other in classes if classes[other] != own]
        assert found.lower == min([*distances, 9])
        assert found.witness is None or classes[found.witness] != own
