"""What every engine offers. Queries are written against this and nothing more."""

from typing import Literal, Protocol, TypeAlias

from threshproof.circuit.circuit import Ball
from threshproof.model.axes import Box, Point
from threshproof.model.budget import Budget

Engine: TypeAlias = Literal["greedy", "sat", "smt", "cp-sat"]
ENGINES: tuple[Engine, ...] = ("greedy", "sat", "smt")
"""The engines that every installation has. CP-SAT comes with an extra."""


class Oracle(Protocol):
    """One circuit, prepared for many questions. It is made as `Oracle(circuit, budget)`."""

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        """A point of the box and the ball at which the circuit passes.

        None is a proof that there is no such point. At a limit this raises Stopped.
        """
