"""One conformance suite for the engines' oracles."""

import signal
import threading
from itertools import product
from random import Random

import brute
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.oracle import ENGINES
from threshproof.encoding.constraints import Constraint, System
from threshproof.model.axes import BIT
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.queries.common.engines import Replayed
from threshproof.search.network import listing
from threshproof.solvers import sat
from threshproof.solvers.oracles import has_cp_sat, oracle_type

CP_SAT = pytest.param("cp-sat", marks=pytest.mark.skipif(not has_cp_sat(), reason="no OR-Tools"))


@st.composite
def boxes(draw, model):
    box = {}
    for feature, axis in enumerate(model.axes):
        if draw(st.integers(0, 2)) == 0:
            codes = draw(st.lists(st.sampled_from(brute.codes(axis)), min_size=1, unique=True))
            box[feature] = tuple((code, code) for code in sorted(codes))
    return box


@pytest.mark.parametrize("engine", [*ENGINES, CP_SAT])
@given(
    st.one_of(
        strategies.models(hidden=(0, 0, 1, 2), rounding=True),
        strategies.networks(max_features=10),
    ),
    st.data(),
)
def test_an_oracle_finds_a_point_exactly_when_there_is_one(engine, model, data):
    conforms(engine, model, data)


@settings(max_examples=settings.default.max_examples // 2)
@given(strategies.models(hidden=(1, 2), rounding=True) | strategies.networks(), st.data())
def test_so_does_the_list_of_a_small_network(model, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "_FEW_POINTS", 0)
        patch.setattr(listing, "_CHUNK_CELLS", 200)
        conforms("greedy", model, data, as_views=True)


def conforms(engine, model, data, as_views=False):
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    gate = data.draw(st.sampled_from([model.gives, model.avoids]))(winner, surely=True)
    if data.draw(st.booleans()):
        gate = all_of([gate, model.condition(data.draw(strategies.conditions(model))).gate(model)])
    circuit = Circuit(model.axes, gate)
    points = brute.points(model)
    passing = [point for point in points if circuit.holds(point)]
    oracle = Replayed(engine, Circuit(model.axes, gate, model) if as_views else circuit, Budget())
    for _ in range(4):
        box = data.draw(boxes(model))
        ball = data.draw(st.none() | st.builds(Ball, st.sampled_from(points), st.integers(0, 3)))
        exists = any(circuit.holds(point, box, ball) for point in passing)
        try:
            assert (oracle.find(box, Budget(), ball) is not None) == exists
        except Stopped as stop:
            assert engine in ("sat", "cp-sat") and stop.limit == Limit.METHOD
            assert any(axis.dtype != "int" for axis in model.axes)


FORMS = {
    "diagrams": {"_MOST_REPEATS": 0},
    "cardinalities": {"_MOST_REPEATS": 9},
    "adders": {"_MOST_NODES": 0, "_MOST_REPEATS": 0},
    "presolve": {"_FEW_TERMS": 0},
}


def random_system(random, size):
    """Counts, and sums whose ties are broken far below their leading digits."""
    system = System(size)
    for _ in range(random.randint(1, 5)):
        variables = random.sample(range(1, size + 1), random.randint(2, size))
        unit, noise = random.choice([(1, 0), (1, 0), (2**30, 1), (2**61, 2**31), (3**90, 2)])
        most = random.choice([1, 1, 3])
        terms = [
            (random.choice([v, -v]), random.randint(1, most) * unit + random.randint(-noise, noise))
            for v in variables
        ]
        degree = sum(w for _, w in terms[1:] if random.random() < 0.55) + random.randint(0, 1)
        constraint = Constraint.of(terms[1:], degree)
        guarded = random.random() < 0.7
        system.constraints.append(constraint.guarded(terms[0][0]) if guarded else constraint)
    if random.random() < 0.5:
        ball = [(random.choice([v, -v]), 1) for v in range(1, size + 1)]
        system.constraints.append(Constraint.of(ball, random.randint(2, size - 1)))
    return system


def solve_systems(engine, seeds, size=7):
    def holds(constraints, true):
        return all(sum(w for x, w in ws.items() if x in true) >= d for ws, d in constraints)

    everything = list(map(set, product(*((v, -v) for v in range(1, size + 1)))))
    oracle = oracle_type(engine)(Circuit([], Gate()), Budget())
    for random in map(Random, seeds):
        system = random_system(random, size)
        left = [each for each in everything if holds(system.constraints, each)]
        backend = oracle.backend(system, Budget())
        for _ in range(8):
            assumed = random.sample(sorted(random.choice(everything)), random.randint(0, size))
            true = backend.solve(list(assumed), Budget())
            assert (true is not None) == any(each.issuperset(assumed) for each in left)
            if true is not None:
                found = {v if v in true else -v for v in range(1, size + 1)}
                assert found in left and found.issuperset(assumed)
                clause = [-x for x in random.sample(sorted(found), 4)]
                backend.add_clause(clause)
                left = [each for each in left if each.intersection(clause)]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_constraint_has_just_its_solutions(form, monkeypatch):
    for name, value in FORMS[form].items():
        monkeypatch.setattr(sat, name, value)
    solve_systems("sat", range(200))


@pytest.mark.parametrize("engine", [CP_SAT])
def test_a_sum_that_is_split_into_digits_has_just_its_solutions(engine):
    solve_systems(engine, range(40))


def market_split():
    """Six equations over 60 bits, which no solver decides in minutes."""
    random, gates = Random(0), []
    for _ in range(6):
        wide = {feature: random.randrange(1, 1000) for feature in range(60)}
        gate = Gate(wide, constant=-sum(wide.values()) // 2)
        gates += [gate, Gate({f: -w for f, w in wide.items()}, constant=-gate.constant)]
    return Circuit([BIT] * 60, all_of(gates))


@pytest.mark.parametrize("engine", ["sat", CP_SAT])
def test_a_solver_stops_at_a_limit_and_at_ctrl_c_and_then_answers_again(engine, monkeypatch):
    monkeypatch.setattr(sat, "_MOST_NODES", 0)
    oracle = Replayed(engine, market_split(), Budget())
    with pytest.raises(Stopped, match="time limit"):
        oracle.find({}, Budget(0.3))
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        oracle.find({}, Budget(30))
    assert oracle.find(dict.fromkeys(range(60), ((0, 0),)), Budget()) is None
