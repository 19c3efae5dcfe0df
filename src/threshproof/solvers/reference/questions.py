"""Questions for one solver, each a gate that is given to it unreduced."""

from collections.abc import Mapping, Sequence

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.oracle import Engine
from threshproof.model.axes import Axis, Box, Point, corners, pinned
from threshproof.model.budget import Budget
from threshproof.model.errors import InternalError
from threshproof.model.numbers import Number
from threshproof.solvers.implicants import Blocking
from threshproof.solvers.oracles import solver

Literals = Mapping[int, Number]
"""Some features' codes."""


class Question:
    """An oracle for a gate. The solver is made when it is first needed."""

    def __init__(self, engine: Engine, axes: Sequence[Axis], gate: Gate) -> None:
        self.engine, self.circuit = engine, Circuit(axes, gate, reduce=False)
        self._solver: Blocking | None = None

    @property
    def features(self) -> list[int]:
        """The features that the answer can depend on."""
        return sorted({feature for gate in self.circuit.gates for feature in gate.features})

    def solver(self, budget: Budget) -> Blocking:
        self._solver = self._solver or solver(self.engine, self.circuit, budget)
        return self._solver

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        point = self.solver(budget).find(box, budget, ball)
        if point is not None and not self.circuit.holds(point, box, ball):
            raise InternalError(f"the {self.engine} engine gave a witness that fails its replay")
        return point

    def admits(self, literals: Literals, budget: Budget, ball: Ball | None = None) -> bool:
        """Whether some point with these codes passes."""
        return self.find(pinned(literals, literals), budget, ball) is not None

    def needless(self, literals: Literals, budget: Budget) -> int | None:
        """A feature without whose code the others still admit no point, if there is one.

        The point that frees one feature often serves for the next, and a replay shows if it does.
        """
        last: Point | None = None
        for feature in literals:
            rest = {other: code for other, code in literals.items() if other != feature}
            if last is not None:
                budget.check()
                near = [rest.get(other, code) for other, code in enumerate(last)]
                ends = corners(self.circuit.axes[feature].domain)
                moved = ((*near[:feature], end, *near[feature + 1 :]) for end in ends)
                if any(map(self.circuit.holds, moved)):
                    continue
            if (last := self.find(pinned(rest, rest), budget)) is None:
                return feature
        return None
