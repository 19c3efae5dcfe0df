"""The adder, the diagram and the totalizer: their solutions, limits and propagation."""

import random
import re
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from pysat.formula import CNF
from pysat.solvers import Cadical195

import threshproof as tp
from tests.encoding.test_encodings import decoded
from tests.support import brute, strategies
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.encoding import clauses
from threshproof.encoding.clauses import ENCODINGS, Clauses
from threshproof.encoding.constraints import Constraint, System
from threshproof.encoding.diagram_size import fewest_nodes

README = Path(__file__).parents[2] / "encodings/README.md"
encodings = pytest.mark.parametrize("encoding", ENCODINGS)


def projected(cnf, size):
    """The solutions, as the values of the first `size` variables."""
    found = []
    with Cadical195() as solver:
        for clause in [*cnf, *([v, -v] for v in range(1, size + 1))]:
            solver.add_clause(list(clause))
        while solver.solve():
            found.append(tuple(solver.get_model()[:size]))
            solver.add_clause([-literal for literal in found[-1]])
    return found


def drawn_constraint(rng, size):
    unit = rng.choice([1, 1, 2**62, 3**80])
    terms = [(v, rng.randint(-6, 6) * unit + rng.randint(-1, 1)) for v in range(1, size + 1)]
    return terms, sum(weight for _, weight in terms if rng.random() < 0.6) + rng.randint(-1, 1)


def passing(terms, degree):
    points = product(*((v, -v) for v, _ in terms))
    return [point for point in points if sum(w for v, w in terms if v in point) >= degree]


def propagated(cnf, literals):
    """The literals that unit propagation makes true, or None at a conflict."""
    true, before = set(literals), -1
    while len(true) > before:
        before = len(true)
        for clause in filter(true.isdisjoint, cnf):
            left = [literal for literal in clause if -literal not in true]
            if not left:
                return None
            if len(left) == 1:
                true.add(left[0])
    return true


def propagation(cnf, solutions, size):
    """Over all partial inputs: dead ends seen, dead ends, forced values found, forced values."""
    seen = dead = found = forced = 0
    solutions = list(map(set, solutions))
    for signs in product((0, 1, -1), repeat=size):
        part = {sign * v for v, sign in enumerate(signs, 1) if sign}
        left, true = [each for each in solutions if part <= each], propagated(cnf, part)
        if left:
            implied = set.intersection(*left) - part
            found, forced = found + len(implied & true), forced + len(implied)
        else:
            seen, dead = seen + (true is None), dead + 1
    return seen, dead, found, forced


@encodings
def test_a_constraint_keeps_just_its_solutions(encoding):
    rng = random.Random(0)
    for _ in range(200):
        size = rng.randint(1, 7)
        terms, degree = drawn_constraint(rng, size)
        cnf = Clauses(System(size, [Constraint.of(terms, degree)]), Budget(), encoding)
        assert sorted(projected(cnf.clauses, size)) == sorted(passing(terms, degree))


@pytest.mark.parametrize("encoding", ["bdd", "totalizer"])
def test_propagation_misses_nothing(encoding):
    rng = random.Random(1)
    for _ in range(40):
        terms, degree = drawn_constraint(rng, 5)
        cnf = Clauses(System(5, [Constraint.of(terms, degree)]), Budget(), encoding)
        seen, dead, found, forced = propagation(cnf.clauses, passing(terms, degree), 5)
        assert (seen, found) == (dead, forced)


@pytest.mark.parametrize("encoding", ["bdd", "totalizer"])
@settings(max_examples=settings().max_examples // 2)
@given(strategies.any_models(kinds=("binary", "categorical", "int")))
def test_a_file_counted_as_it_says_has_each_input_once(encoding, model):
    text = tp.encode(model, to="cnf", label=1, encoding=encoding)
    size = int(re.search(r"^p cnf (\d+)", text, re.M)[1])
    if show := re.search(r"^c p show (.*) 0$", text, re.M):
        size = len(show[1].split())
    assert (f"project on x1 to x{size}." if show else "A plain model count is right.") in text
    found = projected(CNF(from_string=text).clauses, size)
    expected = [point for point in brute.allowed(model) if brute.decide(model, point) == 1]
    assert Counter(decoded(model, text, set(each)) for each in found) == Counter(expected)


def test_the_lower_bound_on_a_diagram_is_sound():
    rng, bounds = random.Random(2), 0
    for _ in range(150):
        constraint = Constraint.of(*drawn_constraint(rng, 7))
        weights, nodes = sorted(constraint.weights.values(), reverse=True), 0
        for depth in range(len(weights)):
            earlier, later = (
                {sum(each) for each in product(*((0, weight) for weight in part))}
                for part in (weights[:depth], weights[depth:])
            )
            tables = {tuple(a + b >= constraint.degree for b in later) for a in earlier}
            nodes += sum(len(set(table)) == 2 for table in tables)
        bound = fewest_nodes(constraint, rng.choice([2, 8, 200]), Budget())
        assert bound <= nodes
        bounds += bound
    assert bounds > 100


@pytest.mark.parametrize("encoding", ["bdd", "totalizer"])
def test_a_wide_float_neuron_is_refused_before_a_diagram_is_built(encoding, monkeypatch):
    monkeypatch.delattr(clauses, "reduced_diagram")
    rng = random.Random(3)
    neuron = tp.Neuron([rng.gauss(0, 1) for _ in range(100)], 0)
    with pytest.raises(Stopped, match=f"{encoding} .* 2,000,000 clauses; use the adder") as stop:
        tp.encode(neuron, to="cnf", encoding=encoding)
    assert stop.value.limit == Limit.SIZE


@encodings
def test_the_limit_is_on_the_whole_file(encoding, monkeypatch):
    constraint = Constraint({1: 5, 2: 4, 3: 3, 4: 3, 5: 2, 6: 1}, 9)
    limit = 3 * len(Clauses(System(6, [constraint]), Budget(), encoding).clauses)
    monkeypatch.setattr(clauses, "MAX_CLAUSES", limit)
    monkeypatch.setattr(clauses, "MAX_PROPAGATING_CLAUSES", limit)
    Clauses(System(6, [constraint] * 2), Budget(), encoding)
    with pytest.raises(Stopped, match="would pass its limit"):
        Clauses(System(6, [constraint] * 4), Budget(), encoding)


def test_the_option():
    neuron = tp.Neuron([3, 2, 2, 1], 4)
    assert tp.encode(neuron, to="cnf", encoding="adder") == tp.encode(neuron, to="cnf")
    with pytest.raises(tp.InputError, match="totalizer"):
        tp.encode(neuron, to="cnf", encoding="totaliser")
    with pytest.raises(tp.InputError, match="is for cnf"):
        tp.encode(neuron, to="opb", encoding="bdd")


def readme_rows(encoding):
    weights = [13, 11, -8, 7, 5, -3, 2]
    cnf = CNF(from_string=tp.encode(tp.Neuron(weights, 14), to="cnf", encoding=encoding))
    seen, dead, found, forced = propagation(
        cnf.clauses, passing(list(enumerate(weights, 1)), 14), 7
    )
    shares = f"{seen} of {dead} | {found:,} of {forced:,}"
    yield f"| `{encoding}` | {cnf.nv} | {len(cnf.clauses)} | {shares} |"
    sizes = []
    for wider in (
        [1] * 64,
        range(1, 65),
        [k**5 for k in range(1, 17)],
        [k**7 for k in range(1, 65)],
    ):
        try:
            text = tp.encode(tp.Neuron(list(wider), sum(wider) // 2), to="cnf", encoding=encoding)
            sizes.append(f"{int(re.search(r'(?m)^p cnf .* (.*)', text)[1]):,}")
        except Stopped:
            sizes.append("refused")
    yield f"| `{encoding}` | {' | '.join(sizes)} |"


@encodings
def test_the_figures_in_the_readme(encoding):
    for row in readme_rows(encoding):
        assert row in README.read_text("utf-8")
