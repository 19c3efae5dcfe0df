"""A solver that is given only what is left of a network, once its region has decided what it can.

Intervals are pushed through the layers as arrays. Only the units that stay open, and that the
output still reads, are written out as gates.
"""

from collections.abc import Callable

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.problem import Problem
from threshproof.circuit.propagation import GateBounds
from threshproof.circuit.remainder import remainder
from threshproof.core.axes import Axis, Ball, Box, Point, contains
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.search.solver import Solver


class Folded(Solver):
    """It stops if the open units have over about `most` weights."""

    def __init__(
        self, problem: Problem, name: str, make: Callable[[Problem], Solver], most: int
    ) -> None:
        super().__init__(problem)
        self.name, self._make, self._most = name, make, most
        self._solver: Solver | None = None

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        if (bounds := self.problem.bounds) is None:
            return None
        centre = ball.centre if ball else ()
        if not self._solver or not all(map(Axis.has, self._solver.problem.circuit.axes, centre)):
            self._solver = self._make(Problem(self._rest(bounds, centre, budget)))
        axes = self._solver.problem.circuit.axes
        inner = {f: domain for f, domain in box.items() if domain != axes[f].domain}
        return self._solver.search(inner, budget, ball)

    def _rest(self, bounds: GateBounds, centre: Point, budget: Budget) -> Circuit:
        """A circuit with the same points in the problem's region, and with no network."""
        circuit, box, stages = self.problem.circuit, self.problem.box, self.problem.circuit.stages
        layers = circuit.network.layers if circuit.network else ()
        sizes = (
            int(bounds.open[sure].sum()) * len(layer.entries(len(layer) // 2))
            for (sure, _), layer in zip(stages.hidden, layers, strict=False)
        )
        if sum(sizes) > self._most:
            raise Stopped(Limit.SIZE)
        axes = list(circuit.axes)
        for feature, domain in box.items():
            if not centre or contains(domain, centre[feature]):  # a centre must stay on the axes
                axes[feature] = Axis(domain, axes[feature].dtype)
        return remainder(circuit, axes, box, bounds, budget)
