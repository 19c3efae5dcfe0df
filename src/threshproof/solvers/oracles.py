"""A solver by its name. Each library is imported only when it is asked for."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.oracle import Engine
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError
from threshproof.solvers.compact import Compact
from threshproof.solvers.implicants import Blocking


@cache
def has_cp_sat() -> bool:
    return find_spec("ortools") is not None


def oracle_type(engine: Engine) -> Callable[[Circuit, Budget], Blocking]:
    if engine == "sat":
        from threshproof.solvers.sat import SatOracle

        return SatOracle
    if engine == "cp-sat":
        try:
            from threshproof.solvers.cpsat import CpSatOracle
        except ImportError as error:
            raise InputError(
                f"OR-Tools cannot be loaded: {error}; it clashes with older releases of highspy, "
                "so run: pip install --upgrade highspy ortools"
            ) from None
        return CpSatOracle
    from threshproof.solvers.smt import SmtOracle

    return SmtOracle


def solver(engine: Engine, circuit: Circuit, budget: Budget) -> Blocking:
    """A solver's oracle for a circuit."""
    return Compact(oracle_type(engine), circuit.expanded, budget)
