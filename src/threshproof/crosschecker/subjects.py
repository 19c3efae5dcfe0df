"""A row under check, with the way to ask each side about it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from threshproof.circuit.oracle import Engine
from threshproof.crosschecker.record import Record
from threshproof.model.axes import Point
from threshproof.model.model import Model
from threshproof.solvers.reference.gates import Gates
from threshproof.solvers.reference.reasons import Reasons


class AskedRow(NamedTuple):
    """`own` is the position of the row's class.

    `ask(asked, function, budget, **options)` is a public function's answer for the row, or None.
    """

    record: Record
    gates: Gates
    point: Point
    own: int
    solvers: Mapping[Engine, Reasons]
    ask: Callable[..., Any]

    @property
    def model(self) -> Model:
        return self.gates.model
