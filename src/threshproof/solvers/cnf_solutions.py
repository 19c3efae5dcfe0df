"""CaDiCaL on clauses just as they are given, to measure what an encoding costs a solver."""

import time
from collections.abc import Iterable

from pysat.solvers import Cadical195

from threshproof.core.budget import Budget


def timed_count(
    clauses: Iterable[list[int]], projected: int, most: int, budget: Budget
) -> tuple[int, float]:
    """Up to `most` solutions that differ in the first `projected` variables, and the seconds.

    Loading is not timed. A single search cannot be interrupted, so call this in its own process.
    """
    with Cadical195() as solver:
        for clause in clauses:
            solver.add_clause(clause)
        for variable in range(1, projected + 1):  # so that it has a value even if no clause has it
            solver.add_clause([variable, -variable])
        started, found = time.perf_counter(), 0
        while found < most and solver.solve():
            budget.check()
            found += 1
            solver.add_clause([-literal for literal in solver.get_model()[:projected]])
        return found, time.perf_counter() - started
