"""One conformance suite for every Solver, judged by brute force.

`Toy` shows all that a new engine has to write. Its reasons, nearest points and counts are the base
class's.
"""

import inspect
import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit import truth_table
from threshproof.circuit.circuit import MOST_EXPANDED, Circuit
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.gates import all_of
from threshproof.circuit.lowering import Goal, compiled, lower
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, contains
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.greedy.solver import ThresholdSolver
from threshproof.network.attack import BriefAttack
from threshproof.network.branch_and_bound import BranchAndBound
from threshproof.network.exhaustive import ExhaustiveSearch
from threshproof.network.flip_by_flip import FlipByFlip
from threshproof.network.several_tests import SeveralTests
from threshproof.network.splitting import IntervalSplitting
from threshproof.network.table_lookup import TableLookup
from threshproof.network.tightening import ByNeurons
from threshproof.queries.choose import choose
from threshproof.rows.distributions import Marginal, within_gap
from threshproof.search.listing import Wanted
from threshproof.search.sides import Sides
from threshproof.search.solver import OfClass, Solver
from threshproof.solvers.engines import has_cp_sat, solver
from threshproof.solvers.enumerator import Enumerator
from threshproof.solvers.folded import Folded
from threshproof.solvers.portfolio import Portfolio, Turn


class Toy(Solver):
    """Tries every point."""

    name = "toy"

    def search(self, box, budget, ball):
        circuit = self.problem.circuit
        points = product(*map(brute.codes, circuit.axes))
        return next((point for point in points if circuit.holds(point, box, ball)), None)


def portfolio(problem):
    greedy = BranchAndBound(problem)
    return Portfolio(problem, greedy, [Turn(ExhaustiveSearch(problem)), Turn(greedy)])


class Entry(NamedTuple):
    """How to make a solver, and the models whose problems it is made for."""

    make: Callable
    models: Callable
    may_stop: Callable = lambda model: False
    """Whether it may stop at the limit of its method."""


def any_model(**options):
    wide = strategies.networks(max_features=options.pop("max_bits", 5))
    return strategies.models(hidden=(0, 0, 1, 2), **options) | wide


def networks(**options):
    wide = strategies.networks(max_features=options.pop("max_bits", 5))
    return strategies.models(hidden=(1, 2), **options) | wide


def additive(scores, max_bits=None, **options):
    return strategies.models(scores=scores, **options)


def with_no_floats(max_bits=5, **options):
    return networks(max_bits=max_bits, **options | {"kinds": FINITE})


def has_floats(model):
    return any(axis.dtype != "int" for axis in model.scope.axes)


FINITE = ("binary", "categorical", "int")
ONE_TEST = partial(additive, (1, 2))
SAT = partial(solver, "sat")
GENERAL = {
    "toy": Entry(Toy, any_model),
    "branch and bound": Entry(BranchAndBound, any_model),
    "by neurons": Entry(ByNeurons, networks),
    "interval splitting": Entry(partial(IntervalSplitting, boxes=10**6), any_model),
    "table look-up": Entry(TableLookup, with_no_floats),
    "portfolio": Entry(portfolio, any_model),
    "sat": Entry(SAT, any_model, has_floats),
    "smt": Entry(partial(solver, "smt"), any_model),
    "cp-sat": Entry(partial(solver, "cp-sat"), any_model, has_floats),
    "chosen for greedy": Entry(partial(choose, engine="greedy"), any_model),
    "chosen for sat": Entry(partial(choose, engine="sat"), any_model, has_floats),
    "chosen for smt": Entry(partial(choose, engine="smt"), any_model),
}
"""These take any circuit."""
SPECIAL = {
    "one test": Entry(ThresholdSolver, ONE_TEST),
    "enumerator": Entry(partial(Enumerator, make=SAT), ONE_TEST, has_floats),
    "several tests": Entry(SeveralTests, partial(additive, (3,))),
    "flip by flip": Entry(partial(FlipByFlip, helpers=[SAT]), networks),
    "folded": Entry(
        partial(Folded, name="sat", make=SAT, most=MOST_EXPANDED), networks, has_floats
    ),
}
"""These are asked only to leave a class."""
INCOMPLETE = {
    "exhaustive": Entry(ExhaustiveSearch, networks, lambda model: True),
    "brief attack": Entry(BriefAttack, networks, lambda model: True),
}
"""These may stop, and leave a question to another solver."""
SOLVERS = GENERAL | SPECIAL | INCOMPLETE
fewer = settings(max_examples=settings.default.max_examples // 3)


def each_of(entries):
    skip = pytest.mark.skipif(not has_cp_sat(), reason="no OR-Tools")
    cases = [
        pytest.param(entry, id=name, marks=[skip] * (name == "cp-sat"))
        for name, entry in entries.items()
    ]
    return pytest.mark.parametrize("entry", cases)


@pytest.fixture(autouse=True)
def truth_tables_in_many_chunks(monkeypatch):
    monkeypatch.setattr(truth_table, "_CHUNK_CELLS", 200)


def test_the_suite_has_every_solver():
    def concrete(kind):
        below = {each for child in kind.__subclasses__() for each in concrete(child)}
        return below if inspect.isabstract(kind) else below | {kind}

    model = tp.Neuron([1, 2], 2)
    problem = lower(model, model.scope, Goal(1)).sure
    made = {type(entry.make(problem)) for entry in SOLVERS.values()}
    engines = tuple(f"threshproof.{name}" for name in ("search", "greedy", "network", "solvers"))
    untested = {kind for kind in concrete(Solver) - made if kind.__module__.startswith(engines)}
    # Each library's solver is made by the Compact that wraps it.
    # So is that of an external program, which test_external.py holds to brute force.
    wrapped = {"SatSolver", "SmtSolver", "CpSatSolver", "ExternalSolver"}
    assert {kind.__name__ for kind in untested} <= wrapped
    assert Solver.__abstractmethods__ == {"search"}


# Points


def finds_just_the_passing_points(entry, problem, model, passing, data):
    """One solver is asked several times, since it may learn as it goes."""
    asked = entry.make(problem)
    balls = st.builds(Ball, st.sampled_from(brute.points(model)), st.integers(0, 3))
    for _ in range(4):
        box, ball = data.draw(strategies.boxes(model)), data.draw(st.none() | balls)
        inside = [
            point
            for point in passing
            if all(contains(domain, point[feature]) for feature, domain in box.items())
            and (not ball or brute.distance(point, ball.centre) <= ball.radius)
        ]
        try:
            found = asked.find(box, Budget(), ball)
        except Stopped as stop:
            is_doubt = (
                stop.limit == Limit.ROUNDING and entry.make is ExhaustiveSearch and model.rounds
            )
            assert entry.may_stop(model) and (stop.limit == Limit.METHOD or is_doubt)
        else:
            assert found in inside if inside else found is None


@each_of(GENERAL)
@given(data=st.data())
def test_a_point_of_any_circuit_is_found_exactly_when_there_is_one(entry, data):
    model = data.draw(entry.models(rounding=True, max_bits=10))
    network, winner = compiled(model), data.draw(st.integers(0, len(model.classes) - 1))
    gate = data.draw(st.sampled_from([network.gives, network.avoids]))(winner, surely=True)
    if data.draw(st.booleans()):
        condition = brute.bound(model, data.draw(strategies.conditions(model)))
        gate = all_of([gate, gate_of(condition, model.scope)])
    expanded = Circuit(model.scope.axes, gate)
    passing = [point for point in brute.points(model) if expanded.holds(point)]
    circuit = data.draw(st.sampled_from([expanded, Circuit(model.scope.axes, gate, network)]))
    finds_just_the_passing_points(entry, Problem(circuit), model, passing, data)


@each_of(SOLVERS)
@fewer
@given(data=st.data())
def test_a_point_of_another_class_is_found_exactly_when_there_is_one(entry, data):
    model = data.draw(entry.models(rounding=True))
    own = data.draw(st.integers(0, len(model.classes) - 1))
    passing = [point for point in brute.points(model) if own not in brute.possible(model, point)]
    problem = lower(model, model.scope, Goal(own)).sure
    finds_just_the_passing_points(entry, problem, model, passing, data)


def test_a_witness_that_fails_its_replay_never_gets_out():
    class Liar(Toy):
        def search(self, box, budget, ball):
            return (1, 1)

    model = tp.Neuron([1, 2], 2)
    with pytest.raises(InternalError, match="fails its replay"):
        Liar(lower(model, model.scope, Goal(1)).sure).find({}, Budget())


# What follows from finding points


def question(entry, data):
    """An exact model with no floats, an input, and solvers for the inputs of other classes."""
    model = data.draw(entry.models(kinds=FINITE, max_features=3))
    point = data.draw(strategies.points(model))
    goal = Goal(brute.decide(model, point))
    solvers = lower(model, model.scope, goal).map(entry.make)
    return model, point, Sides(solvers, partial(goal.is_met, compiled(model)))


def is_in_order(listing):
    sizes = list(map(len, listing.sets))
    return listing.minimal and listing.shortest and not listing.stopped and sizes == sorted(sizes)


@each_of(GENERAL | SPECIAL)
@fewer
@given(data=st.data())
def test_the_reasons_and_changes_of_a_point(entry, data):
    model, point, sides = question(entry, data)
    for ask, twin in ((sides.reasons, brute.reasons), (sides.changes, brute.why_nots)):
        truth, every = twin(model, point), ask(point, Wanted(k=None), Budget())
        assert is_in_order(every) and every.complete and len(every.sets) == len(truth)
        assert set(map(frozenset, every.sets)) == set(truth)
        first = ask(point, Wanted(), Budget())
        assert is_in_order(first) and all(frozenset(each) in truth for each in first.sets)
        assert list(map(len, first.sets)) == list(map(len, truth[:1]))


@each_of(GENERAL | SPECIAL)
@fewer
@given(data=st.data())
def test_the_prime_implicants_of_a_class(entry, data):
    model, point, sides = question(entry, data)
    of_class = OfClass(lambda budget: point, Toy(compiled(model).allowed))
    found = sides.implicants(of_class, Wanted(k=None), Budget())
    truth = brute.class_reasons(model, brute.decide(model, point))
    assert is_in_order(found) and found.complete and len(found.sets) == len(truth)
    assert {frozenset(each.items()) for each in found.sets} == truth


@each_of(GENERAL | SPECIAL)
@fewer
@given(data=st.data())
def test_the_nearest_point(entry, data):
    model, point, sides = question(entry, data)
    others = [
        p for p in brute.points(model) if brute.decide(model, p) != brute.decide(model, point)
    ]
    lower, witness, stopped = sides.nearest(point, Budget())
    assert not stopped and (witness in others if others else witness is None)
    if others:
        assert lower == brute.distance(point, witness)
        assert lower == min(brute.distance(point, other) for other in others)


@each_of(GENERAL | SPECIAL)
@fewer
@given(data=st.data())
def test_the_count_of_points(entry, data):
    model, point, sides = question(entry, data)
    masses = [
        {code: data.draw(st.integers(1, 3)) for code in brute.codes(axis)}
        for axis in model.scope.axes
    ]
    weights = {
        p: math.prod(own[code] for own, code in zip(masses, p, strict=True))
        for p in brute.points(model)
    }
    own = brute.decide(model, point)
    passing = sum(weight for p, weight in weights.items() if brute.decide(model, p) != own)
    truth = Fraction(passing, sum(weights.values()))
    found = sides.mass(list(map(Marginal.of, masses)), within_gap(0), Budget())
    assert found.interval.lower <= truth <= found.interval.upper
    # An "or" of tests is bounded by each test's own share, which is quick but not exact.
    assert found.interval.gap == 0 or len(sides.tests) > 1


def test_a_count_that_is_cut_short_is_still_sound():
    model = tp.Neuron([1] * 6, 3)
    toy, fair = Toy(lower(model, model.scope, Goal(0)).sure), [Marginal.of({0: 1, 1: 1})] * 6
    (low, high), _, stopped = toy.mass(fair, [], within_gap(0.5), Budget())
    assert low <= Fraction(42, 64) <= high and 0 < high - low <= 0.5 and not stopped
    (low, high), _, stopped = toy.mass(fair, [], within_gap(0), Budget(0))
    assert (low, high, stopped) == (0, 1, Limit.TIME)
