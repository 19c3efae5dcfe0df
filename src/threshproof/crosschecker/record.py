"""The record of what each engine was asked in a cross-check, and what it answered."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from threshproof.circuit.lowering import compiled
from threshproof.core.axes import Point
from threshproof.core.budget import Limit, Stopped
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number
from threshproof.crosschecker.reference.enumerator import Reasons
from threshproof.crosschecker.reference.gates import ModelGates
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.results.verdicts import Check
from threshproof.solvers.engines import Engine

SOLVERS: tuple[Engine, ...] = ("sat", "smt")
_FEW_FOR_SAT = 30
"""Clause learning is poor at counting, so with more features only SMT is asked about sizes."""
_FEW_UNITS = 64

T = TypeVar("T")
Answer = tuple[str, bool]
"""What an engine found, in words, and whether that agrees with the search."""


def used(model: Model) -> list[int]:
    """The features that the search reads. This only sizes the questions; no answer rests on it."""
    return compiled(model).used


def is_small(model: Model) -> bool:
    """Whether a model is worth the questions that are hard for solvers."""
    return len(used(model)) <= _FEW_FOR_SAT and sum(map(len, model.layers)) <= _FEW_UNITS


def read_back(scope: Scope, cells: Mapping[str, Any]) -> dict[int, Number]:
    """The codes of the values in an answer, read as the cells of a row are."""
    features = {name: scope.features[scope.index(name)] for name in cells}
    return {scope.index(name): f.code(f.read(cells[name])) for name, f in features.items()}


class Record:
    def __init__(self) -> None:
        self.checks: list[Check] = []
        self.unchecked: list[str] = []
        self.complete = True
        self.stopped: Limit | None = None
        self.subjects, self.covered, self.total = "", 0, 0
        """As in CrossCheck."""
        self.subject = ""
        """What the next questions are about."""
        self.kind = ""
        """The kind of question that they are, as the headline names it."""
        self.compared: list[str] = []
        """The kind of each question that a solver answered."""

    @property
    def disagrees(self) -> bool:
        return any(check.agrees is False for check in self.checks)

    def ask(
        self, engine: Engine, asked: str, answer: Callable[..., Answer], *arguments: Any
    ) -> bool | None:
        """Add a check. A limit leaves it open, and a witness that fails its replay is wrong."""
        started = time.perf_counter()
        agrees: bool | None
        try:
            found, agrees = answer(*arguments)
        except (Stopped, InternalError) as error:
            found, agrees = self._failure(error)
        self._add(str(engine), asked, found, agrees, started)
        if engine != "greedy" and agrees is not None:
            self.compared.append(self.kind)
        return agrees

    def search(self, asked: str, call: Callable[[], T]) -> T | None:
        """What a public function returns. If it raises, that is added as a check."""
        started = time.perf_counter()
        try:
            return call()
        except (Stopped, InternalError) as error:
            self._add("greedy", asked, *self._failure(error), started)
            return None

    def counters(self, model: Model, asked: str) -> Sequence[Engine]:
        """The solvers to ask a question about sizes."""
        if len(used(model)) <= _FEW_FOR_SAT:
            return SOLVERS
        self.unchecked.append(f"{asked}, by SAT, which is poor at counting")
        return ("smt",)

    def _failure(self, error: Stopped | InternalError) -> tuple[str, bool | None]:
        if isinstance(error, InternalError):
            return str(error), False
        self.stopped = error.limit
        return f"no answer ({error.limit})", None

    def _add(self, engine: str, asked: str, found: str, ok: bool | None, started: float) -> None:
        seconds = time.perf_counter() - started
        self.checks.append(Check(self.subject, engine, asked, found, ok, seconds))


class AskedRow(NamedTuple):
    """`own` is the position of the row's class.

    `ask(asked, function, budget, **options)` is a public function's answer for the row, or None.
    """

    record: Record
    gates: ModelGates
    point: Point
    own: int
    solvers: Mapping[Engine, Reasons]
    ask: Callable[..., Any]

    @property
    def model(self) -> Model:
        return self.gates.model

    @property
    def scope(self) -> Scope:
        return self.gates.model.scope
