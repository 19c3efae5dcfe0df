"""The three engines behind one door, with every witness replayed on the way out."""

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.oracle import ENGINES, Engine, Oracle
from threshproof.circuit.simplify import overlap
from threshproof.model.axes import Box, Point
from threshproof.model.budget import Budget
from threshproof.model.errors import InternalError, no_such
from threshproof.solvers.oracles import solver


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise no_such("engine", engine, ENGINES)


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

            self._oracle = GreedyOracle(circuit, budget)
        else:
            self._oracle = solver(engine, circuit, budget)

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        if self.within and not all((box := overlap(box, self.within)).values()):
            return None
        point = self._oracle.find(box, budget, ball)
        if point is not None and not self.circuit.holds(point, box, ball):
            raise InternalError(f"the {self.engine} engine gave a witness that fails its replay")
        return point
