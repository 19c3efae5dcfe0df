"""The verifiers that can be compared, and the questions as they travel to a run's process."""

import hashlib
import json
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, get_args

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import exact_class
from threshproof.circuit.problem import Bracket
from threshproof.circuit.simplify import span
from threshproof.core.axes import Ball, Box, Point
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import located
from threshproof.core.numbers import to_text
from threshproof.encoding.coefficients import written_out
from threshproof.experiments.comparison.runs import Method
from threshproof.formats.document import read_json, write_json
from threshproof.formats.files import PathLike, read_bytes
from threshproof.formats.vnnlib import read_instances
from threshproof.model.model import Model
from threshproof.properties.outcomes import Outcome, Property
from threshproof.queries.choose import Choice
from threshproof.queries.verdicts import decide
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import Rows
from threshproof.search.sides import Sides
from threshproof.search.solver import Solver
from threshproof.solvers.engines import BuiltIn

_MOST = 2**61
_ROW_SECONDS = 10.0
_LIBRARIES = {
    "sat": ("threshproof.solvers.sat", "python-sat"),
    "smt": ("threshproof.solvers.smt", "z3-solver"),
    "cp-sat": ("ortools.sat.python.cp_model", "ortools"),
}
_SEARCH = ("threshproof.network.branch_and_bound", "numpy")


def plain_verdict(claim: Property, budget: Budget) -> str:
    """Plain CP-SAT: what a careful user of OR-Tools would write for a step network.

    Fixed inputs and decided units are folded away, and each other unit is two enforced
    inequalities. It has one worker and no presolve, probing, symmetry or linear relaxation, which
    only slow it here. The verdict holds under every rounding. At a limit this raises Stopped.
    """
    solvers: Bracket[Solver] = claim.lower().map(_PlainCpSat)
    found = Sides(solvers, claim.is_broken_at).decide({}, budget)
    return "proved" if found is None else "refuted"


class _PlainCpSat(Solver):
    name = "plain-cp-sat"

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        return _solved(written_out(self.problem.part(box, ball), budget), box, budget)


def _solved(circuit: Circuit, box: Box, budget: Budget) -> Point | None:
    """A point of the box at which a folded circuit passes, or None if there is none."""
    cp_model = import_module("ortools.sat.python.cp_model")
    problem, cuts = cp_model.CpModel(), circuit.cuts()
    sloped = {feature for gate in circuit.gates for feature in gate.slopes}
    cells = [axis.cells(cuts.get(f, ()), box.get(f)) for f, axis in enumerate(circuit.axes)]
    numbers = {}
    for feature in sloped:
        low, high = cells[feature][0][0], cells[feature][-1][1]
        if circuit.axes[feature].dtype != "int" or max(-low, high) > _MOST:
            raise Stopped(Limit.METHOD)
        numbers[feature] = problem.new_int_var(int(low), int(high), "")

    @cache
    def selectors(feature: int) -> list[Any]:
        if len(cells[feature]) == 2:
            chosen = [~(second := problem.new_bool_var("")), second]
        else:
            problem.add_exactly_one(chosen := [problem.new_bool_var("") for _ in cells[feature]])
        for literal, ends in zip(chosen, cells[feature], strict=True) if feature in sloped else ():
            inside = problem.add_linear_constraint(numbers[feature], *map(int, ends))
            inside.only_enforce_if(literal)
        return chosen

    flags: dict[Gate, Any] = {}
    for gate in circuit.gates:
        budget.check()
        if not all(-_MOST < x < _MOST for x in (gate.constant, *span(gate, circuit.axes, box))):
            raise Stopped(Limit.METHOD)
        terms = [(flags[link], weight) for link, weight in gate.links.items()]
        terms += [(numbers[feature], slope) for feature, slope in gate.slopes.items()]
        for feature, table in gate.tables.items():
            scores = (table.at(low) for low, _ in cells[feature])
            terms += zip(selectors(feature), scores, strict=True)
        total = cp_model.LinearExpr.weighted_sum([x for x, _ in terms], [w for _, w in terms])
        flags[gate] = flag = problem.new_bool_var("")
        problem.add(total >= -gate.constant).only_enforce_if(flag)
        problem.add(total < -gate.constant).only_enforce_if(~flag)
    problem.add_bool_or([flags[circuit.output]])
    chosen = {f: selectors(f) for f in sorted({*cuts, *sloped}) if len(cells[f]) > 1}
    solver = cp_model.CpSolver()
    settings = solver.parameters
    settings.num_workers, settings.max_time_in_seconds = 1, budget.remaining
    settings.cp_model_presolve = False
    settings.cp_model_probing_level = settings.symmetry_level = settings.linearization_level = 0
    status = solver.solve(problem)
    if status == cp_model.INFEASIBLE:
        return None
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        raise Stopped(Limit.TIME if status == cp_model.UNKNOWN else Limit.METHOD)
    point = [each[0][0] for each in cells]
    for feature, literals in chosen.items():
        point[feature] = cells[feature][list(map(solver.boolean_value, literals)).index(True)][0]
    for feature, number in numbers.items():
        point[feature] = solver.value(number)
    return tuple(point)


def _ours(engine: Choice, claim: Property, budget: Budget) -> str:
    found = decide(claim, engine, budget)
    if found.stopped:
        raise Stopped(found.stopped)
    return found.verdict


VERIFIERS = {
    "default": Method(partial(_ours, "auto"), *_SEARCH),
    **{x: Method(partial(_ours, x), *_LIBRARIES.get(x, _SEARCH)) for x in get_args(BuiltIn)},
    "plain-cp-sat": Method(plain_verdict, *_LIBRARIES["cp-sat"]),
}


class Challenge(NamedTuple):
    """A question in JSON, with the text of its model unless it names files."""

    name: str
    model: str
    question: str
    seconds: float


def from_instances(path: PathLike) -> Iterator[Challenge]:
    @cache
    def digest(file: Path) -> str:  # so that a run is not resumed once its files have changed
        with located(file):
            return hashlib.sha256(read_bytes(file)).hexdigest()

    for instance in read_instances(path):
        files = [file.resolve() for file in instance.paths]
        question = {"files": list(map(str, files)), "digests": list(map(digest, files))}
        name = f"{instance.network} {instance.spec}"
        yield Challenge(name, "", json.dumps(question), instance.seconds)


def from_rows(model: Model, rows: object, epsilon: Any, flips: int | None) -> Iterator[Challenge]:
    near, text = Neighbourhood.of(model, epsilon, flips), write_json(model)
    if isinstance(near.epsilon, tuple):
        epsilon = {name: to_text(size) for name, size in near.epsilon}
    elif near.epsilon is not None:
        epsilon = to_text(near.epsilon)
    for number, row in enumerate(Rows(model, rows)):
        question = {"row": row.scope.values(row.point), "epsilon": epsilon, "flips": near.flips}
        yield Challenge(f"row {number}", text, json.dumps(question), _ROW_SECONDS)


def claim_of(model_text: str, question_text: str) -> Property:
    """What a Challenge claims."""
    question = json.loads(question_text)
    if "files" in question:
        from threshproof.queries.verify.vnnlib import verify_spec

        network, spec = question["files"]
        return verify_spec(network, spec, "greedy", Budget(0)).claim  # with no time, it only reads
    model = read_json(model_text)
    row = Rows(model, question["row"])[0]
    near = Neighbourhood.of(model, question["epsilon"], question["flips"]).around(
        model, row.scope, row.point
    )
    own = exact_class(model, row.scope, row.point)
    return Outcome(model, near.scope, near.inputs, own, always=True)
