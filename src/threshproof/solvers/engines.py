"""A solver library's engine by its name. Each library is imported only when it is asked for."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Literal, TypeAlias

from threshproof.circuit.problem import Problem
from threshproof.core.errors import InputError
from threshproof.solvers.blocking import BlockingSolver, Compact
from threshproof.solvers.program import External

BuiltIn: TypeAlias = Literal["greedy", "sat", "smt", "cp-sat"]
Engine: TypeAlias = BuiltIn | External
ENGINES: tuple[BuiltIn, ...] = ("greedy", "sat", "smt")
"""The engines that every installation has. CP-SAT comes with an extra."""


@cache
def has_cp_sat() -> bool:
    return find_spec("ortools") is not None


def engine_class(engine: Engine) -> Callable[[Problem], BlockingSolver]:
    if isinstance(engine, External):
        from threshproof.solvers.external import ExternalSolver

        return partial(ExternalSolver, engine)
    if engine == "sat":
        from threshproof.solvers.sat import SatSolver

        return SatSolver
    if engine == "cp-sat":
        try:
            from threshproof.solvers.cpsat import CpSatSolver
        except ImportError as error:
            raise InputError(
                f"OR-Tools cannot be loaded: {error}; it clashes with older releases of highspy, "
                "so run: pip install --upgrade highspy ortools"
            ) from None
        return CpSatSolver
    from threshproof.solvers.smt import SmtSolver

    return SmtSolver


def solver(engine: Engine, problem: Problem) -> BlockingSolver:
    """An engine's solver for a problem, just as it is stated."""
    return Compact(problem, str(engine), lambda inner: engine_class(engine)(inner))
