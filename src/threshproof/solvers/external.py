"""The engine for an `External` program: each question is a file, and each solution is checked."""

import warnings
from collections.abc import Collection, Iterable

from threshproof.circuit.problem import Problem
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import quoted
from threshproof.core.numbers import to_text
from threshproof.encoding.clauses import MAX_CLAUSES, diagram_or_adder
from threshproof.encoding.constraints import Constraint, System
from threshproof.solvers.encoded import Backend, EncodedSolver
from threshproof.solvers.program import External, SolverError

_MOST_NODES = 20_000


class ExternalSolver(EncodedSolver):
    def __init__(self, program: External, problem: Problem) -> None:
        super().__init__(problem)
        self.name, self._program = str(program), program

    def backend(self, system: System, budget: Budget) -> Backend:
        return _File(self._program, system, budget)


class _File:
    """The lines of a system's file. Each question adds its assumptions as unit clauses."""

    def __init__(self, program: External, system: System, budget: Budget) -> None:
        self._program = program
        self._constraints = [each.reduced() for each in system.constraints if each.degree]
        # Solvers refuse a file with no variable or no constraint, so one variable is always true.
        self._true = self._size = system.size + 1
        self._lines = [self._clause([self._true])]
        for constraint in self._constraints:
            budget.check()
            self._lines += self._stated(constraint, budget)
            if len(self._lines) > MAX_CLAUSES:
                raise Stopped(Limit.SIZE)

    def add_clause(self, literals: list[int]) -> None:
        self._constraints.append(_as_constraint(literals))
        self._lines.append(self._clause(literals))

    def solve(self, assumptions: list[int], budget: Budget) -> Collection[int] | None:
        lines = [*self._lines, *(self._clause([literal]) for literal in assumptions)]
        header = f"p cnf {self._size} {len(lines)}"
        if self._program.reads == "opb":
            header = f"* #variable= {self._size} #constraint= {len(lines)}"
        needed = [*self._constraints, *(_as_constraint([literal]) for literal in assumptions)]
        try:
            true = self._program.run("\n".join([header, *lines, ""]), budget)
            if true is not None and not all(_holds(each, true) for each in needed):
                raise SolverError("gave a solution that breaks a constraint")
        except SolverError as error:
            message = f"the solver {quoted(self._program.command)} {error}"
            warnings.warn(message, stacklevel=1)
            raise Stopped(Limit.SOLVER, message) from None
        return true

    def _stated(self, constraint: Constraint, budget: Budget) -> Iterable[str]:
        if constraint.is_clause:
            return [self._clause(constraint.weights)]
        largest = sum(constraint.weights.values()) + constraint.degree
        if self._program.reads == "opb" and largest.bit_length() < self._program.bits:
            return [_inequality(constraint)]
        clauses, added = diagram_or_adder(constraint, self._size + 1, _MOST_NODES, budget)
        self._size += added
        return map(self._clause, clauses)

    def _clause(self, literals: Collection[int]) -> str:
        literals = literals or [-self._true]
        if self._program.reads == "cnf":
            return " ".join(map(str, (*literals, 0)))
        return _inequality(_as_constraint(literals))


def _as_constraint(clause: Iterable[int]) -> Constraint:
    return Constraint(dict.fromkeys(clause, 1), 1)


def _inequality(constraint: Constraint) -> str:
    degree = constraint.degree - sum(w for x, w in constraint.weights.items() if x < 0)
    terms = [f"{'+-'[x < 0]}{to_text(w)} x{abs(x)}" for x, w in constraint.weights.items()]
    return " ".join([*terms, ">=", to_text(degree), ";"])


def _holds(constraint: Constraint, true: Collection[int]) -> bool:
    weights, degree = constraint
    return sum(w for x, w in weights.items() if (abs(x) in true) == (x > 0)) >= degree
