"""The SAT and CP-SAT back ends, on bare pseudo-Boolean constraints and at their limits."""

import signal
import threading
from itertools import product
from random import Random

import pytest

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT
from threshproof.core.budget import Budget, Stopped
from threshproof.encoding.constraints import Constraint, System
from threshproof.solvers import sat
from threshproof.solvers.engines import engine_class, has_cp_sat, solver

CP_SAT = pytest.param("cp-sat", marks=pytest.mark.skipif(not has_cp_sat(), reason="no OR-Tools"))
FORMS = {
    "diagrams": {"_MOST_REPEATS": 0},
    "cardinalities": {"_MOST_REPEATS": 9},
    "adders": {"MOST_NODES": 0, "_MOST_REPEATS": 0},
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
    library = engine_class(engine)(Problem(Circuit([], Gate())))
    for random in map(Random, seeds):
        system = random_system(random, size)
        left = [each for each in everything if holds(system.constraints, each)]
        backend = library.backend(system, Budget())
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
    monkeypatch.setattr(sat, "MOST_NODES", 0)
    hard = solver(engine, Problem(market_split()))
    with pytest.raises(Stopped, match="time limit"):
        hard.find({}, Budget(0.3))
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        hard.find({}, Budget(30))
    assert hard.find(dict.fromkeys(range(60), ((0, 0),)), Budget()) is None
