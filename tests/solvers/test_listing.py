"""Each library lists just the prime implicants, however the formula is split."""

import random
from functools import partial
from itertools import combinations

import pytest

import threshproof as tp
from threshproof.circuit.gates import Gate
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.solvers.engines import has_cp_sat, solver
from threshproof.solvers.listing import blocked, cubes
from threshproof.solvers.listing.cubes import Implicants
from threshproof.solvers.listing.formula import Lister

CP_SAT = pytest.param("cp-sat", marks=pytest.mark.skipif(not has_cp_sat(), reason="no OR-Tools"))
LIBRARIES = ["sat", "smt", CP_SAT]
own_lister = cubes._lister


def primes(weights, need):
    places = range(len(weights))
    subsets = (each for size in range(len(weights) + 1) for each in combinations(places, size))
    passing = {each for each in subsets if sum(weights[place] for place in each) >= need}
    return sorted(
        list(each)
        for each in passing
        if not any(each[:gap] + each[gap + 1 :] in passing for gap in range(len(each)))
    )


def drawn(seed):
    """The need is at or beside a subset's sum, so the lowest digits of huge weights decide."""
    draw = random.Random(seed)
    unit = draw.choice([1, 2**29, 2**30, 2**60, 2**64 - 1, 3**130])
    weights = [
        max(0, draw.randint(0, 4) * unit + draw.randint(-2, 2)) for _ in range(draw.randint(0, 8))
    ]
    return weights, sum(w for w in weights if draw.random() < 0.5) + draw.randint(-1, 1)


def listing(engine, weights, need):
    gate = Gate(dict(enumerate(weights)), constant=-need)
    helpful = dict.fromkeys(range(len(weights)), 1)
    return Implicants(partial(solver, engine), gate, helpful, [0] * len(weights))


@pytest.mark.parametrize("batch", [1, 3, 100])
@pytest.mark.parametrize("engine", [*LIBRARIES, "any other"])
def test_the_solutions_are_the_prime_implicants(engine, batch, monkeypatch):
    lister = own_lister(engine) or blocked.lister(partial(solver, engine := "sat"))
    monkeypatch.setattr(cubes, "_lister", lambda name: lister._replace(batch=batch))
    for seed in range(batch * 100, batch * 100 + 25):
        weights, need = drawn(seed)
        truth, whole, some = primes(weights, need), *(listing(engine, weights, need) for _ in "ab")
        assert sorted(whole.search(None, Budget())) == truth and whole.are_all
        count = 1 + seed % 4
        found = list(some.search(count, Budget()))
        assert all(each in truth for each in found) and len(set(map(tuple, found))) == len(found)
        assert sorted(map(len, found))[:count] == sorted(map(len, truth))[:count]
        assert not some.are_all or sorted(found) == truth


def test_a_formula_that_is_too_large_is_split(monkeypatch):
    def extend(found, formula, count, budget):
        if len(formula.weights) > 3:
            raise Stopped(Limit.SIZE)
        own_lister("sat").extend(found, formula, count, budget)

    monkeypatch.setattr(cubes, "_lister", lambda name: Lister(extend, 100))
    monkeypatch.setattr(cubes, "_FEW_LITERALS", 3)
    for seed in range(60):
        truth = primes(*drawn(seed))
        assert sorted(listing("sat", *drawn(seed)).search(None, Budget())) == truth
        sizes = sorted(map(len, listing("sat", *drawn(seed)).search(2, Budget())))
        assert sizes[:2] == sorted(map(len, truth))[:2]


@pytest.mark.parametrize("answer", [[(0,)], [(0, 1, 2)], [(0, 1), (0, 1)]])
def test_a_wrong_solution_never_gets_out(answer, monkeypatch):
    lister = Lister(lambda found, *_: found.extend(answer), 100)
    monkeypatch.setattr(cubes, "_lister", lambda name: lister)
    with pytest.raises(InternalError, match="prime implicant"):
        next(listing("sat", [1, 1, 1], 2).search(None, Budget()))


@pytest.mark.parametrize("engine", LIBRARIES)
def test_a_limit_within_a_cube_keeps_what_was_found(engine, monkeypatch):
    real, seen = own_lister(engine).extend, []

    def extend(found, formula, count, budget):
        seen.append(found)
        real(found, formula, count, Budget(until=lambda: len(found) > 2))

    monkeypatch.setattr(cubes, "_lister", lambda name: Lister(extend, 10**9))
    result = tp.explain(tp.Neuron([1] * 30, 15), [1] * 30, k=None, engine=engine)
    assert result.stopped == Limit.TIME and not result.complete and not result.shortest
    assert len(result.reasons) == len(seen[0]) > 2
    assert {len(reason) for reason in result.reasons} == {15}
