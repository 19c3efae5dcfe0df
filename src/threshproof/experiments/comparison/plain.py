"""Plain CP-SAT as a verifier: what a careful user of OR-Tools would write for a step network.

Fixed inputs and decided units are folded away, and each other unit is two enforced inequalities.
It has one worker and no presolve, probing, symmetry or linear relaxation, which only slow it here.
"""

from functools import cache
from importlib import import_module
from typing import Any

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.simplify import span
from threshproof.conditions.properties import Property
from threshproof.encoding.folding import folded
from threshproof.model.axes import Box, Point
from threshproof.model.budget import Budget, Limit, Stopped

_MOST = 2**61


def plain_verdict(claim: Property, budget: Budget) -> str:
    """Either "proved" or "refuted", under every rounding. At a limit this raises Stopped."""
    for surely in reversed(claim.model.sides):
        question = claim.breaches(surely=surely)
        point = solve(folded(question, claim.model, budget), question.box, budget)
        if point is None and surely == claim.model.sides[-1]:
            return "proved"
        if point is not None and claim.is_broken([labels for _, labels in claim.outcomes(point)]):
            return "refuted"
    raise Stopped(Limit.ROUNDING)


def solve(circuit: Circuit, box: Box, budget: Budget) -> Point | None:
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
