"""The CP-SAT engine: OR-Tools' clause learning over linear constraints, in integers alone.

Its presolve and its linear relaxation are off. They use floats, and on threshold networks they
cost more than they save. A sum that is too wide for its integers is split into digits, exactly.
"""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from ortools.sat.python import cp_model

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.encoding.constraints import Constraint, System
from threshproof.solvers.encoded import Backend, EncodedSolver
from threshproof.solvers.waiting import watched

DIGIT_BITS = 30
"""A larger weight is written in digits of this size, so that no sum overflows."""
_PARAMETERS = {
    "num_workers": 1,
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
    "linearization_level": 0,
    "catch_sigint_signal": False,
}


def new_solver(**parameters: object) -> Any:
    """A solver that uses no floats and leaves Ctrl-C alone, with some further parameters."""
    solver = cp_model.CpSolver()
    for name, value in (_PARAMETERS | parameters).items():
        setattr(solver.parameters, name, value)
    return solver


class CpSatSolver(EncodedSolver):
    name = "cp-sat"

    def backend(self, system: System, budget: Budget) -> Backend:
        return _CpSat(system, budget)


class _CpSat:
    """The variable `v` has the index `v` here too, and its negation is `-v - 1`."""

    def __init__(self, system: System, budget: Budget) -> None:
        self._model, self._size = cp_model.CpModel(), system.size
        self._proto: Any = self._model.proto
        self._variable(0, 0)
        add = self._proto.variables.add
        for _ in range(system.size):
            add().domain.extend((0, 1))
        self._constraint = self._proto.constraints.add
        for constraint in system.constraints:
            budget.check()
            if constraint.degree:
                self._add(constraint)

    def _variable(self, low: int, high: int) -> int:
        self._proto.variables.add().domain.extend((low, high))
        return len(self._proto.variables) - 1

    def add_clause(self, literals: list[int]) -> None:
        self._constraint().bool_or.literals.extend(_indices(literals) or [0])

    def _add(self, constraint: Constraint) -> None:
        """With a base B, `B high + low >= 0` just when some carry c has `low >= B c` and
        `high + c >= 0`. So each digit of the weights has a constraint, from the lowest up.
        """
        terms, degree = constraint
        sizes = terms.values()
        if not (1 in sizes and max(sizes) <= degree <= sum(sizes)):  # as most units are already
            terms, degree = constraint.reduced()
        if min(terms.values(), default=degree) >= degree:
            self.add_clause(list(terms))
            return
        carry: dict[int, int] = {}
        while (excess := max(terms.values()).bit_length() - DIGIT_BITS) > 0:
            base = 1 << ((excess - 1) % DIGIT_BITS + 1)
            # The largest carry that `low` allows is in this range, and none is better than that.
            out = self._variable(-1, len(terms))
            low = {x: weight % base for x, weight in terms.items()}
            self._add_linear(low | carry | {out: -base}, degree % base)
            terms = {x: weight // base for x, weight in terms.items()}
            degree, carry = degree // base, {out: 1}
        self._add_linear({**terms, **carry} if carry else terms, degree)

    def _add_linear(self, terms: Mapping[int, int], degree: int) -> None:
        variables, weights = [], []
        for literal, weight in terms.items():
            if literal < 0:
                literal, weight, degree = -literal, -weight, degree - weight
            if weight:
                variables.append(literal)
                weights.append(weight)
        linear = self._constraint().linear
        linear.vars.extend(variables)
        linear.coeffs.extend(weights)
        linear.domain.extend((degree, cp_model.INT_MAX))

    def solve(self, assumptions: list[int], budget: Budget) -> Collection[int] | None:
        model: Any = self._model
        if assumptions:
            model = model.clone()
            model.proto.constraints.add().bool_and.literals.extend(_indices(assumptions))
        solver = new_solver(use_sat_inprocessing=False)
        status = watched(partial(solver.solve, model), solver.stop_search, budget)
        if status == cp_model.INFEASIBLE:
            return None
        if status == cp_model.MODEL_INVALID:
            raise InternalError(f"CP-SAT refused its model: {model.validate()}")
        if status == cp_model.UNKNOWN:
            raise Stopped(Limit.MEMORY)
        values = list(solver.response_proto.solution)
        return {variable for variable in range(1, self._size + 1) if values[variable]}


def _indices(literals: list[int]) -> list[int]:
    return [x if x > 0 else x - 1 for x in literals]
