"""The SAT engine: MiniCard, with each constraint in the form that suits its shape.

That is a clause, a native cardinality, the clauses of a diagram, or an adder. All are exact at any
size of weight, which python-sat's own encodings are not.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

from pysat.solvers import Minicard

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.encoding.clauses import MAX_CLAUSES, diagram_or_adder
from threshproof.encoding.constraints import Constraint, System
from threshproof.solvers.encoded import Backend, EncodedSolver
from threshproof.solvers.presolve import Presolve
from threshproof.solvers.waiting import watched

MOST_NODES = 50_000
_MOST_REPEATS = 3
"""A cardinality has a literal once for each unit of its weight: at most so often on average."""
_FEW_TERMS = 24
"""A constraint with no more has a diagram of a few thousand nodes at most."""
_BRIEF_PROPAGATIONS = 200_000


class SatSolver(EncodedSolver):
    name = "sat"

    def backend(self, system: System, budget: Budget) -> Backend:
        return _Sat(system)


class _Sat:
    """The clauses are made only when a question is left for them."""

    def __init__(self, system: System) -> None:
        self._size = system.size
        self._waiting = [constraint for constraint in system.constraints if constraint.degree]
        is_long = any(len(c.weights) > _FEW_TERMS and not c.is_clause for c in self._waiting)
        self._presolve = Presolve(self._waiting) if is_long else None
        self._solver, self._clauses = Minicard(), 0
        self._free = system.size + 1
        """The first variable that is not in use."""

    def add_clause(self, literals: list[int]) -> None:
        self._solver.add_clause(literals)
        if self._presolve:
            self._presolve.add(Constraint.of(((literal, 1) for literal in literals), 1))

    def solve(self, assumptions: list[int], budget: Budget) -> Collection[int] | None:
        if self._presolve and (found := self._presolve.run(assumptions)) is not True:
            return None if found is False else found
        while self._waiting:
            budget.check()
            self._add(self._waiting[-1], budget)
            self._waiting.pop()
        if not is_satisfiable(self._solver, assumptions, budget):
            return None
        return set((self._solver.get_model() or ())[: self._size])

    def _add(self, constraint: Constraint, budget: Budget) -> None:
        weights, degree = constraint = constraint.reduced()
        total = sum(weights.values())
        if constraint.is_clause:
            self._solver.add_clause(list(weights))
            return
        if total <= _MOST_REPEATS * len(weights):
            lost = [-literal for literal, weight in weights.items() for _ in range(weight)]
            self._solver.add_atmost(lost, total - degree)
            return
        clauses, added = diagram_or_adder(constraint, self._free, MOST_NODES, budget)
        if self._clauses + len(clauses) > MAX_CLAUSES:
            raise Stopped(Limit.SIZE)
        self._free, self._clauses = self._free + added, self._clauses + len(clauses)
        for place, clause in enumerate(clauses, 1):
            self._solver.add_clause(clause)
            if not place % 50_000:
                budget.check()


def is_satisfiable(solver: Any, assumptions: list[int], budget: Budget) -> bool:
    # Unless it expects an interrupt, python-sat answers Ctrl-C by jumping out of the solver.
    solver.prop_budget(_BRIEF_PROPAGATIONS)  # most calls take less time than starting a thread
    answer: bool | None = solver.solve_limited(assumptions, expect_interrupt=True)
    while answer is None:
        solver.prop_budget(-1)
        solve = partial(solver.solve_limited, assumptions, expect_interrupt=True)
        try:
            answer = watched(solve, solver.interrupt, budget)
        finally:
            solver.clear_interrupt()
    return answer
