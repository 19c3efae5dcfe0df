"""The engines behind one door, with every witness replayed on the way out."""

from typing import get_args

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.oracle import Engine, Oracle
from threshproof.circuit.simplify import overlap
from threshproof.model.axes import Box, Point
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError, InternalError, no_such
from threshproof.solvers.oracles import has_cp_sat, solver


def check_engine(engine: str) -> None:
    if engine not in get_args(Engine):
        raise no_such("engine", engine, get_args(Engine))
    if engine == "cp-sat" and not has_cp_sat():
        raise InputError('the cp-sat engine needs OR-Tools: pip install "threshproof[cp-sat]"')


class Replayed:
    """An engine's oracle for a circuit, which looks only `within` a box.

    A point that does not pass the circuit never gets out.
    """

    def __init__(
        self, engine: Engine, circuit: Circuit, budget: Budget, within: Box | None = None
    ) -> None:
        self.engine, self.circuit, self.within = engine, circuit, within or {}
        self._oracle: Oracle
        if engine == "greedy":
            from threshproof.search.network.branching import GreedyOracle
            from threshproof.search.network.listing import listed

            self._oracle = listed(circuit, self.within, budget) or GreedyOracle(circuit, budget)
        else:
            self._oracle = solver(engine, circuit, budget)

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        if self.within and not all((box := overlap(box, self.within)).values()):
            return None
        point = self._oracle.find(box, budget, ball)
        if point is not None and not self.circuit.holds(point, box, ball):
            raise InternalError(f"the {self.engine} engine gave a witness that fails its replay")
        return point
