"""The formula as linear constraints for CP-SAT, which lists solutions by itself.

The surplus `s - need` is written in digits, so weights of any size are exact. Every added variable
is a function of the literals, so no solution comes twice.
"""

from functools import partial
from itertools import pairwise
from typing import Any

from ortools.sat.python import cp_model

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.solvers.cpsat import DIGIT_BITS, new_solver
from threshproof.solvers.listing.formula import Chosen, Formula, Lister
from threshproof.solvers.waiting import watched


class _Collector(cp_model.CpSolverSolutionCallback):
    def __init__(self, found: list[Chosen], size: int, count: int) -> None:
        super().__init__()
        self._found, self._places, self._count = found, range(size), count

    def on_solution_callback(self) -> None:
        self._found.append(tuple(filter(self.SolutionBooleanValue, self._places)))
        if len(self._found) >= self._count:
            self.stop_search()


def _extend(found: list[Chosen], formula: Formula, count: int, budget: Budget) -> None:
    model = _model(formula, budget)
    solver = new_solver(enumerate_all_solutions=True, search_branching=cp_model.FIXED_SEARCH)
    collector = _Collector(found, len(formula.weights), count)
    status = watched(partial(solver.solve, model, collector), solver.stop_search, budget)
    if status == cp_model.MODEL_INVALID:
        raise InternalError(f"CP-SAT refused its model: {model.validate()}")
    if status not in (cp_model.OPTIMAL, cp_model.INFEASIBLE) and len(found) < count:
        raise Stopped(Limit.MEMORY)


def _model(formula: Formula, budget: Budget) -> Any:
    weights, need = formula.weights, formula.need
    model: Any = cp_model.CpModel()
    literals = [model.new_bool_var("") for _ in weights]
    model.add_decision_strategy(literals, cp_model.CHOOSE_FIRST, cp_model.SELECT_MAX_VALUE)
    bits = max(abs(need), formula.below - need, *weights).bit_length()
    # The highest digit is a full one, since it decides nearly every comparison.
    shifts = [0, *reversed(range(bits - DIGIT_BITS, 0, -DIGIT_BITS))]
    bases = [1 << high - low for low, high in pairwise(shifts)]

    def digits(number: int) -> list[int]:
        lower = [(number >> shift) % base for shift, base in zip(shifts, bases, strict=False)]
        return [*lower, number >> shifts[-1]]

    surplus = [model.new_int_var(0, base - 1, "") for base in (*bases, 1 << DIGIT_BITS)]
    rows, carry = [digits(weight) for weight in weights], 0
    for place, needed in enumerate(digits(need)):
        budget.check()
        column = cp_model.LinearExpr.weighted_sum(literals, [row[place] for row in rows])
        rest = column + carry - needed - surplus[place]
        if place < len(bases):
            carry = model.new_int_var(-2, len(weights), "")
            rest -= bases[place] * carry
        model.add(rest == 0)

    def surplus_is_under(limit: int) -> Any:
        """Subtracting the surplus from `limit - 1` borrows nothing at the highest digit."""
        budget.check()
        *lower, highest = digits(limit - 1)
        borrowed = 0
        for digit, own, base in zip(lower, surplus, bases, strict=False):
            borrows = model.new_bool_var("")
            model.add_linear_constraint(digit - own - borrowed + base * borrows, 0, base - 1)
            borrowed = borrows
        return model.add(surplus[-1] + borrowed <= highest)

    surplus_is_under(formula.below - need)
    for literal, weight in zip(literals, weights, strict=True):
        surplus_is_under(weight).only_enforce_if(literal)
    if formula.most < len(weights):
        model.add(cp_model.LinearExpr.sum(literals) <= formula.most)
    for chosen in formula.known:
        model.proto.constraints.add().bool_or.literals.extend([-1 - place for place in chosen])
    return model


LISTER = Lister(_extend, 5000)
