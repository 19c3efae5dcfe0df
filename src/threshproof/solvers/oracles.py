"""A solver by its name. Each library is imported only when it is asked for."""

from collections.abc import Callable

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.oracle import Engine
from threshproof.model.budget import Budget
from threshproof.solvers.compact import Compact
from threshproof.solvers.implicants import Blocking


def oracle_type(engine: Engine) -> Callable[[Circuit, Budget], Blocking]:
    if engine == "sat":
        from threshproof.solvers.sat import SatOracle

        return SatOracle
    from threshproof.solvers.smt import SmtOracle

    return SmtOracle


def solver(engine: Engine, circuit: Circuit, budget: Budget) -> Blocking:
    """The SAT or SMT engine's oracle for a circuit."""
    return Compact(oracle_type(engine), circuit.expanded, budget)
