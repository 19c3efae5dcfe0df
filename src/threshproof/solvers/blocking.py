"""Solvers that can be told to rule out boxes for good, as the listing of solutions needs."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import renumbering
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Ball, Box, Point, contains
from threshproof.core.budget import Budget
from threshproof.search.solver import Solver


class BlockingSolver(Solver):
    @abstractmethod
    def block(self, box: Box, budget: Budget) -> None:
        """Rule out the points of a box in every later answer."""


class Compact(BlockingSolver):
    """Hides from a solver the features that no gate reads, as most pixels of a sparse neuron."""

    def __init__(
        self, problem: Problem, name: str, make: Callable[[Problem], BlockingSolver]
    ) -> None:
        super().__init__(problem)
        self.name, self._make = name, make

    @cached_property
    def _places(self) -> dict[int, int]:
        gates = self.problem.circuit.expanded.gates
        read = sorted({feature for gate in gates for feature in gate.features})
        return {feature: place for place, feature in enumerate(read)}

    @cached_property
    def _solver(self) -> BlockingSolver:
        circuit, copy = self.problem.circuit.expanded, renumbering(self._places)
        for gate in circuit.gates:  # in order, so that a deep circuit needs no deep recursion
            copy(gate)
        axes = [circuit.axes[feature] for feature in self._places]
        return self._make(Problem(Circuit(axes, copy(circuit.output), reduce=False)))

    def block(self, box: Box, budget: Budget) -> None:
        self._solver.block({self._places[f]: domain for f, domain in box.items()}, budget)

    def search(self, box: Box, budget: Budget, ball: Ball | None) -> Point | None:
        axes, places, moved = self.problem.circuit.axes, self._places, 0
        point = list(ball.centre) if ball else [axis.domain[0][0] for axis in axes]
        for feature, domain in box.items():
            if feature not in places and not contains(domain, point[feature]):
                point[feature], moved = domain[0][0], moved + 1
        if ball and moved > ball.radius:
            return None
        near = ball and Ball(tuple(ball.centre[f] for f in places), ball.radius - moved)
        inner = {places[f]: domain for f, domain in box.items() if f in places}
        if (found := self._solver.search(inner, budget, near)) is None:
            return None
        for feature, code in zip(places, found, strict=True):
            point[feature] = code
        return tuple(point)
