"""Written encodings, read back by solvers, and the small inputs that broke similar tools."""

import json
import random
import re
import shutil
import subprocess
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st
from pysat.formula import CNF
from pysat.solvers import Cadical195

import threshproof as tp
from tests.support import brute, strategies
from threshproof.encoding.coefficients import smallest
from threshproof.formats.opb import read_opb
from threshproof.solvers.engines import ENGINES

FOLDER = Path(__file__).parents[2] / "encodings"


def z3_solutions(solver, variables):
    while solver.check() == z3.sat:
        values = [solver.model().eval(variable, model_completion=True) for variable in variables]
        yield [int(z3.is_true(v)) if z3.is_bool(v) else v.as_long() for v in values]
        solver.add(z3.Or([x != value for x, value in zip(variables, values, strict=True)]))


def decoded(model, text, true):
    """An input, from a solution's true variables and the file's own comments."""
    fixed = re.findall(r'^[c*] fixed: (".*") = (.*)$', text, re.M)
    values = {json.loads(name): json.loads(value) for name, value in fixed}
    for variable, name in re.findall(r"^[c*] x(\d+) is (.*)$", text, re.M):
        values[json.loads(name)] = int(int(variable) in true)
    for negated, variable, name, low in re.findall(
        r'^[c*] (~?)x(\d+): (".*") (?:=|from) (\S+)', text, re.M
    ):
        if (int(variable) in true) != bool(negated):
            values[json.loads(name)] = json.loads(low)
    for first, last, name in re.findall(r'^[c*] x(\d+) to x(\d+): (".*") less', text, re.M):
        digits = enumerate(range(int(first), int(last) + 1))
        if offset := sum(1 << place for place, variable in digits if variable in true):
            values[json.loads(name)] += offset
    return brute.point_of(model, values)


def read_back(model, to, label, **question):
    """The inputs that a solver finds in the file, each as often as it finds it."""
    text = tp.encode(model, to=to, label=label, **question)
    if to == "cnf":
        size = int(re.search(r"^p cnf (\d+)", text, re.M)[1])
        clauses = [*CNF(from_string=text).clauses, *([v, -v] for v in range(1, size + 1))]
        with Cadical195() as solver:
            for clause in clauses:
                solver.add_clause(clause)
            return Counter(decoded(model, text, set(found)) for found in solver.enum_models())
    solver = z3.Solver()
    if to == "smt2":
        solver.from_string(text)
        sorts = re.findall(r"declare-const (x\d+) (\w+)", text)
        return Counter(
            map(tuple, z3_solutions(solver, [getattr(z3, s)(name) for name, s in sorts]))
        )
    variables = z3.BoolVector("x", int(text.split()[2]))
    for line in re.findall(r"^[^*].*", text, re.M):
        terms = [
            z3.If(variables[int(v) - 1], int(w), 0) for w, v in re.findall(r"(\S+) x(\d+)", line)
        ]
        solver.add(z3.Sum([z3.IntVal(0), *terms]) >= int(line.split()[-2]))
    solutions = ({v for v, on in enumerate(s, 1) if on} for s in z3_solutions(solver, variables))
    return Counter(decoded(model, text, true) for true in solutions)


formats = pytest.mark.parametrize("to", ["opb", "cnf", "smt2"])


@formats
@given(strategies.any_models(kinds=("binary", "categorical", "int")))
def test_a_solver_reads_back_the_same_inputs_once_each(to, model):
    expected = [point for point in brute.allowed(model) if brute.decide(model, point) == 1]
    assert read_back(model, to, 1) == Counter(expected)


COLOURS = tp.Model(
    [tp.Categorical("colour", ["red", "green", "blue"])], [tp.Layer([[tp.Table([0, 1, 1])]], [-2])]
)
TRAPS = {
    "negative": (tp.Neuron([-2], -1), [{"x0": 0}]),
    "no inputs, fails": (tp.Neuron([], 1), []),
    "no inputs, passes": (tp.Neuron([], 0), [{}]),
    "a tenth": (tp.Neuron([1], 0.1), [{"x0": 1}]),
    "tiny": (tp.Neuron([1e-6], 0, strict=True), [{"x0": 1}]),
    "beyond floats": (tp.Neuron([2**51, 2**51, 1], 2**52 + 1), [{"x0": 1, "x1": 1, "x2": 1}]),
    "close": (tp.Neuron([0.504], 0.501, strict=True), [{"x0": 1}]),
    "two values of one feature": (COLOURS, []),
    "sum of 2^64": (
        tp.Neuron([2**62, 2**62 + 1, 2**62, 2**62], 1),
        [{f"x{i}": 1} for i in range(4)],
    ),
    "past int32": (tp.Neuron([2**31 + 1, 1], 2**31), [{"x0": 1}]),
    "all zero": (tp.Neuron([0, 0], 0), [{}]),
    "negative bound": (tp.Neuron([1, 2], -5), [{}]),
}


@pytest.mark.parametrize("name", TRAPS)
def test_traps(name, tmp_path):
    model, reasons = TRAPS[name]
    tp.save(model, tmp_path / "model.json")
    for engine in ENGINES:
        found = tp.explain(tp.load(tmp_path / "model.json"), k=None, engine=engine)[1]
        assert found.complete and sorted(found.reasons, key=str) == reasons
    passing = [
        p
        for p in brute.points(model)
        if any(r.items() <= model.scope.values(p).items() for r in reasons)
    ]
    assert tp.bounds(model)[1].count == (len(passing), len(passing))
    assert all(read_back(model, to, 1) == Counter(passing) for to in ("opb", "cnf", "smt2"))


@pytest.mark.parametrize("engine", ENGINES)
def test_many_ties(engine):
    neuron = tp.Neuron([3] * 70 + [4] * 10, 136)
    result = tp.explain(neuron, [1] * 80, engine=engine, time_limit=3)
    assert sum(neuron.weights[neuron.scope.index(name)] for name in result.reason) >= 136
    assert len(result.reason) == 42 if result.shortest else result.stopped and engine != "greedy"


def test_floats_are_refused_where_a_format_cannot_hold_them():
    model = tp.Model([tp.Numeric("income", 0, 1)], [tp.Layer([[2]], [-1])])
    for to in ("opb", "cnf"):
        with pytest.raises(tp.InputError, match="'income' exactly; use smt2"):
            tp.encode(model, to=to)
    solver = z3.Solver()
    solver.from_string(tp.encode(model, to="smt2"))
    assert [solver.check(z3.Real("x0") == x) for x in (0.25, 0.5)] == [z3.unsat, z3.sat]


@formats
def test_names_stay_text(to):
    names = ["a|b)", "x\n(assert false)\n1 0\n+1 x1 >= 2 ;", '"']
    neuron = tp.Neuron([1, 1, 1], 3, names=names, classes=["no", "yes\n0"])
    assert read_back(neuron, to, "yes\n0") == {(1, 1, 1): 1}


@formats
@pytest.mark.parametrize("name", ["neuron", "scorecard", "network"])
def test_the_worked_files_are_current(name, to):
    model = tp.load(
        next(path for path in FOLDER.glob(f"{name}.*") if path.suffix in (".neuron", ".json"))
    )
    assert (FOLDER / f"{name}.{to}").read_text() == tp.encode(model, to=to)


@formats
@settings(max_examples=settings().max_examples // 2)
@given(strategies.any_models(kinds=("binary", "categorical", "int")), st.data())
def test_a_question_keeps_just_its_counterexamples(to, model, data):
    inputs, row = brute.allowed(model), data.draw(strategies.points(model))
    own = brute.decide(model, row)
    others = [point for point in inputs if brute.decide(model, point) != own]
    flips = data.draw(st.integers(0, 2))
    near = [point for point in others if brute.distance(point, row) <= flips]
    assert read_back(model, to, None, around=model.scope.values(row), flips=flips) == Counter(near)
    if not model.features:
        return
    condition = data.draw(strategies.conditions(model))
    try:
        bound = brute.bound(model, condition)
    except tp.InputError:
        return
    if (
        tp.verify(model, condition, then=own, count=False).scope == model.scope
    ):  # it was not widened
        met = [point for point in others if brute.holds(bound, brute.values(model, point))]
        assert read_back(model, to, None, condition=condition, then=own) == Counter(met)


def solutions(text):
    """How many there are of a DIMACS file."""
    size = int(re.search(r"^p cnf (\d+)", text, re.M)[1])
    with Cadical195() as solver:
        for clause in [*CNF(from_string=text).clauses, *([v, -v] for v in range(1, size + 1))]:
            solver.add_clause(clause)
        return sum(1 for _ in solver.enum_models())


@given(strategies.any_models(kinds=("binary", "categorical", "int")), st.data())
def test_a_property_of_pairs_has_a_solution_for_each_pair(model, data):
    if not model.features:
        return
    place = data.draw(st.integers(0, len(model.features) - 1))
    classes = {point: brute.decide(model, point) for point in brute.allowed(model)}
    falls = [
        code - point[place]
        for point, code in product(classes, brute.codes(model.scope.axes[place]))
        if classes[point] > classes.get((*point[:place], code, *point[place + 1 :]), 99)
    ]
    name = model.names[place]
    assert solutions(tp.encode(model, to="cnf", ignores=name)) == len(falls)
    assert solutions(tp.encode(model, to="cnf", increasing=name)) == sum(x > 0 for x in falls)


def test_floats_that_are_fixed_or_cut_by_a_unit_can_be_written():
    features = [tp.Numeric(name, 0, 1) for name in "ab"]
    model = tp.Model(features, [tp.Layer([[2, 0], [3, 1]], [-1, -1]), tp.Layer([[1, 1]], [-2])])
    text = tp.encode(model, to="opb", around=[0.375, 0.25], epsilon={"a": 0.25})
    assert '* fixed: "b" = 0.25' in text and '* x3: "a" from 0.5 to 0.625' in text
    assert solutions(tp.encode(model, to="cnf", around=[0.375, 0.25], epsilon={"a": 0.25})) == 1


def test_smaller_coefficients_keep_every_solution():
    draw = random.Random(0)
    for _ in range(600):
        units = [draw.getrandbits(draw.choice([2, 5, 70])) + 1 for _ in range(2)]
        terms = {
            draw.randint(0, 3) * units[0] + draw.randint(1, 3) * draw.choice([1, units[1]]): times
            for times in draw.choices([1, 1, 2, 4], k=draw.randint(1, 5))
        }
        points = list(product(*(range(times + 1) for times in terms.values())))
        sums = [sum(w * n for w, n in zip(terms, point, strict=True)) for point in points]
        degree = min(max(1, draw.choice(sums) + draw.randint(-1, 1)), max(sums))
        weights, least = smallest(terms, degree)
        assert all(weights[w] <= w for w in terms)
        for point, total in zip(points, sums, strict=True):
            new = sum(weights[w] * n for w, n in zip(terms, point, strict=True))
            assert (new >= least) == (total >= degree)


def normalised_network(seed):
    """Signs for weights, and scores that a batch normalisation has scaled by long numbers."""
    draw = random.Random(seed)
    hidden = [draw.choices([-1, 0, 1], k=8) for _ in range(60)]
    scales = [draw.getrandbits(130) + 2**130 for _ in range(3)]
    scores = [[scale * sign for sign in draw.choices([-1, 1], k=60)] for scale in scales]
    biases = [draw.getrandbits(130) - sum(row) // 2 for row in scores]
    layers = [tp.Layer(hidden, [-sum(row) // 2 for row in hidden]), tp.Layer(scores, biases)]
    return tp.Model([tp.Binary(f"p{place}") for place in range(8)], layers)


@pytest.mark.skipif(not shutil.which("clasp"), reason="clasp is not installed")
@pytest.mark.parametrize(("to", "seed"), [("opb", 0), ("opb", 1), ("opb", 2), ("cnf", 3)])
def test_an_outside_solver_with_32_bits_lists_the_same_inputs(to, seed):
    model, row = normalised_network(seed), (0, 1) * 4
    others = [p for p in brute.points(model) if brute.decide(model, p) != brute.decide(model, row)]
    command = ["clasp", "--models=0", "--quiet=0"]
    for flips in (0, 2, 8) if to == "opb" else (1,):
        text = tp.encode(model, to=to, around=row, flips=flips)
        told = subprocess.run(command, input=text, capture_output=True, text=True).stdout
        assert re.search("^s (UN)?SATISFIABLE", told, re.M)
        found = Counter(
            decoded(model, text, set(map(int, re.findall(r" x?(\d+)", answer))))
            for answer in re.findall(r"^c Answer.*\n((?:v.*\n)+)", told, re.M)
        )
        assert found == Counter(p for p in others if brute.distance(p, row) <= flips)


RELATIONS = {">=": int.__ge__, "<=": int.__le__, "=": int.__eq__, ">": int.__gt__}


@pytest.mark.parametrize("unit", [1, 2**70 + 1])
def test_opb_is_read_as_all_of_its_constraints(unit):
    draw = random.Random(0)
    for _ in range(60):
        lines, holding = ["* #variable= 4"], set(product((0, 1), repeat=4))
        for relation in draw.choices(list(RELATIONS), k=draw.randint(1, 3)):
            terms = [
                (draw.randint(-3, 3) * unit, draw.random() < 0.3, draw.randrange(4))
                for _ in range(draw.randint(1, 5))
            ]
            limit = draw.randint(-2, 2) * unit
            words = (f"{w:+} {'~' * negated}x{x + 1}" for w, negated, x in terms)
            lines.append(f"{' '.join(words)} {relation} {limit};")
            totals = {p: sum(w * (p[x] != negated) for w, negated, x in terms) for p in holding}
            holding = {p for p, total in totals.items() if RELATIONS[relation](total, limit)}
        model = read_opb("\n".join(lines))
        assert {p for p in brute.points(model) if brute.decide(model, p)} == holding
        assert tp.bounds(model)[1].count == (len(holding), len(holding))
