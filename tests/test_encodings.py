"""Written encodings, read back by solvers, and the small inputs that broke similar tools."""

import json
import re
from collections import Counter
from pathlib import Path

import brute
import pytest
import strategies
import z3
from hypothesis import given
from pysat.formula import CNF
from pysat.solvers import Cadical195

import threshproof as tp
from threshproof.circuit.oracle import ENGINES

FOLDER = Path(__file__).parents[1] / "encodings"


def z3_solutions(solver, variables):
    while solver.check() == z3.sat:
        values = [solver.model().eval(variable, model_completion=True) for variable in variables]
        yield [int(z3.is_true(v)) if z3.is_bool(v) else v.as_long() for v in values]
        solver.add(z3.Or([x != value for x, value in zip(variables, values, strict=True)]))


def decoded(model, text, true):
    """An input, from a solution's true variables and the file's own comments."""
    values = {}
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


def read_back(model, to, label):
    """The inputs that a solver finds in the file, each as often as it finds it."""
    text = tp.encode(model, to=to, label=label)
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
        p for p in brute.points(model) if any(r.items() <= model.values(p).items() for r in reasons)
    ]
    assert tp.bounds(model)[1].count == (len(passing), len(passing))
    assert all(read_back(model, to, 1) == Counter(passing) for to in ("opb", "cnf", "smt2"))


@pytest.mark.parametrize("engine", ENGINES)
def test_many_ties(engine):
    neuron = tp.Neuron([3] * 70 + [4] * 10, 136)
    result = tp.explain(neuron, [1] * 80, engine=engine, time_limit=3)
    assert sum(neuron.weights[neuron.index(name)] for name in result.reason) >= 136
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
