"""The clauses that Gluecard learns while it refutes some constraints. They are not trusted.

They speak only of the constraints' own variables, because no constraint is encoded: each is a
native cardinality. Large weights are rounded up to small ones, which loses no solution, and a
solution that only the rounding allows is barred by a clause.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pysat.solvers import Gluecard4

from threshproof.core.budget import Budget
from threshproof.encoding.constraints import Constraint
from threshproof.solvers.waiting import watched

_MOST_REPEATS = 8
"""A cardinality has a literal once for each unit of its weight: at most so often on average."""


class Log(NamedTuple):
    """Clauses that lead by unit propagation to a conflict."""

    clauses: list[list[int]]
    dropped: dict[int, list[int]]
    """For a clause's position, those of the clauses that the solver dropped just before it."""


def learnt_clauses(
    constraints: Sequence[Constraint], cases: Sequence[int], budget: Budget
) -> Log | None:
    """A refutation, or None if there is a solution. Each literal of `cases` is refuted first."""
    with Gluecard4(with_proof=True) as solver:
        rounded = []
        for constraint in constraints:
            budget.check()
            if constraint.degree > 0 and not _add(solver, constraint):
                rounded.append(constraint)
        for assumptions in [*([literal] for literal in cases), []]:
            solve = partial(solver.solve_limited, assumptions, expect_interrupt=True)
            while watched(solve, solver.interrupt, budget):
                budget.check()
                true = set(solver.get_model())
                broken = [c for each in rounded if (c := _broken(each, true)) is not None]
                if not broken:
                    return None
                for clause in broken:
                    solver.add_clause(clause)
        return _read(solver.get_proof(), budget)


def _read(lines: list[str], budget: Budget) -> Log:
    """From the DRUP format, in which "d" drops a clause and each line ends in 0."""
    log, places = Log([], {}), dict[frozenset[int], int]()
    for line in lines:
        budget.check()
        clause = list(map(int, line.removeprefix("d").split()[:-1]))
        if line.startswith("d"):
            if (place := places.pop(frozenset(clause), None)) is not None:
                log.dropped.setdefault(len(log.clauses), []).append(place)
        elif clause:
            places[frozenset(clause)] = len(log.clauses)
            log.clauses.append(clause)
    return log


def _add(solver: Gluecard4, constraint: Constraint) -> bool:
    """Add a constraint, or a weaker one. Returns whether it was exact."""
    degree = constraint.degree
    weights = {literal: min(weight, degree) for literal, weight in constraint.weights.items()}
    if sum(weights.values()) < degree:
        solver.add_clause([])
        return True
    unit = -(-sum(weights.values()) // (_MOST_REPEATS * len(weights)))
    weights, degree = {x: -(-weight // unit) for x, weight in weights.items()}, -(-degree // unit)
    slack = sum(weights.values()) - degree
    if min(weights.values()) >= degree:
        solver.add_clause(list(weights))
    elif not slack:
        for literal in weights:
            solver.add_clause([literal])
    else:
        solver.add_atmost([-x for x, weight in weights.items() for _ in range(weight)], slack)
    return unit == 1


def _broken(constraint: Constraint, true: set[int]) -> list[int] | None:
    """A few false literals of which the constraint needs one, or None if it is met."""
    weights = constraint.weights
    slack, clause = sum(weights.values()) - constraint.degree, []
    for literal in sorted(weights.keys() - true, key=weights.__getitem__, reverse=True):
        clause.append(literal)
        if (slack := slack - weights[literal]) < 0:
            return clause
    return None
