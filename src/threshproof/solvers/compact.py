"""Keeps from a solver the features that no gate reads, such as most pixels of a sparse neuron."""

from collections.abc import Callable
from dataclasses import replace

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.gates import Gate
from threshproof.model.axes import Box, Point, contains
from threshproof.model.budget import Budget
from threshproof.solvers.implicants import Blocking


class Compact:
    """The oracle of a circuit, by way of a solver that has only the features that are read."""

    def __init__(
        self, make: Callable[[Circuit, Budget], Blocking], circuit: Circuit, budget: Budget
    ) -> None:
        read = sorted({feature for gate in circuit.gates for feature in gate.features})
        self._places = {feature: place for place, feature in enumerate(read)}
        self._first = [axis.domain[0][0] for axis in circuit.axes]
        copies: dict[Gate, Gate] = {}
        for gate in circuit.gates:
            copies[gate] = replace(
                gate,
                slopes={self._places[feature]: slope for feature, slope in gate.slopes.items()},
                tables={self._places[feature]: table for feature, table in gate.tables.items()},
                links={copies[link]: weight for link, weight in gate.links.items()},
            )
        axes = [circuit.axes[feature] for feature in read]
        self._solver = make(Circuit(axes, copies[circuit.output], reduce=False), budget)

    def block(self, box: Box) -> None:
        self._solver.block({self._places[feature]: domain for feature, domain in box.items()})

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        point, moved = list(ball.centre if ball else self._first), 0
        for feature, domain in box.items():
            if feature not in self._places and not contains(domain, point[feature]):
                point[feature], moved = domain[0][0], moved + 1
        if ball and moved > ball.radius:
            return None
        near = ball and Ball(tuple(ball.centre[f] for f in self._places), ball.radius - moved)
        inner = {self._places[f]: domain for f, domain in box.items() if f in self._places}
        if (found := self._solver.find(inner, budget, near)) is None:
            return None
        for feature, code in zip(self._places, found, strict=True):
            point[feature] = code
        return tuple(point)
