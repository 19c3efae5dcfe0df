"""Who answers a question: the engine that is named, or else each in turn, as suits the model.

During a solver's turn, the search goes on beside it.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from threshproof.circuit.circuit import MOST_SPELT, Circuit
from threshproof.circuit.oracle import Engine
from threshproof.circuit.simplify import Question
from threshproof.circuit.units import fan_ins
from threshproof.model.axes import Point
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.model.model import Model
from threshproof.queries.common.engines import Replayed
from threshproof.solvers.oracles import has_cp_sat
from threshproof.solvers.waiting import meanwhile

Choice = Engine | Literal["auto"]

_MOST_FOR_A_SOLVER = 2**20
"""With more weights, encoding them would take a solver's whole turn."""
_FEW_INPUTS = 32
_SMALL_WEIGHT = 8
_FIRST_STEPS = 10


class _Turn(NamedTuple):
    """An engine works for so many seconds at most, and for one of so many parts of what is left."""

    engine: Engine
    seconds: float = math.inf
    parts: float = 1


class _Settled(Exception):
    """The search has its answer, a point or None, while a solver is still at work."""


def find(question: Question, engine: Choice, budget: Budget) -> tuple[Point | None, Engine]:
    """A point of the question or None, and the engine that settled it."""
    circuit, box, ball = question
    turns = _turns(circuit) if engine == "auto" else [_Turn(engine)]
    limit, folding, greedy = Limit.TIME, None, list[Replayed]()

    def search(budget: Budget) -> Point | None:
        greedy[:] = greedy or [Replayed("greedy", circuit, budget, box)]  # it keeps its progress
        return greedy[0].find({}, budget, ball)

    def beside(turn: Budget, is_done: Callable[[], bool]) -> None:
        with suppress(Stopped):
            raise _Settled(search(Budget(turn.remaining, until=is_done)))

    for name, seconds, parts in turns:
        turn, asked = budget.share(parts).within(seconds), question
        try:
            turn.check()
            if name == "greedy":
                return search(turn), name
            if circuit.units:
                from threshproof.queries.common.folding import Folding

                folding = folding or Folding(question, turn)
                if engine == "auto" and not greedy:  # the search has not had a look
                    point = folding.climb(_FIRST_STEPS, turn)
                    if point is not None or folding.is_empty:
                        return point, "greedy"
                asked = folding.rest(_MOST_FOR_A_SOLVER if engine == "auto" else MOST_SPELT, turn)
            with meanwhile(partial(beside, turn) if engine == "auto" else None):
                point = Replayed(name, asked.circuit, turn, asked.box).find({}, turn, asked.ball)
        except _Settled as settled:
            return settled.args[0], "greedy"
        except Stopped as stop:
            limit = stop.limit
            continue
        if point is not None and asked is not question and not circuit.holds(point, box, ball):
            raise InternalError("a witness of the folded network fails its replay")
        return point, name
    raise Stopped(budget.spent or limit)


def clause_learner() -> Engine:
    return "cp-sat" if has_cp_sat() else "sat"


def counts(model: Model) -> bool:
    """Whether the units that read other units have small weights, which suits clause learning."""

    def judge() -> bool:
        rows = [layer.entries(len(layer) // 2).values() for layer in model.layers[1:-1]]
        small = (max(map(abs, row), default=0) <= _SMALL_WEIGHT * math.gcd(*row) for row in rows)
        return bool(rows) and all(small)

    return model.memo("counts", judge)


def _turns(circuit: Circuit) -> list[_Turn]:
    model, learner, first = circuit.model, clause_learner(), _Turn("greedy", 2, 3)
    is_counting = bool(circuit.units and model and counts(model))
    if model and is_counting and _is_sparse(model):
        # A solver starts afresh in each turn, so it gets one long one. If the first layer only
        # cuts the features into bits, counts are all that is left, and it need not wait.
        turns = [_Turn(learner, parts=1.1), _Turn("greedy")]
        return turns if model.is_binary or max(fan_ins(model)) <= 1 else [first, *turns]
    if circuit.unspelt > _MOST_FOR_A_SOLVER:
        return [_Turn("greedy")]
    brief = [] if model and is_counting and model.is_binary else [_Turn("smt", 4, 3)]
    return [first, *brief, _Turn(learner, parts=1.25), _Turn("smt"), _Turn("greedy")]


def _is_sparse(model: Model) -> bool:
    """Whether the units that read other units read a few of many."""
    layers = model.layers[1:-1]
    read = sum(len(layer.entries(len(layer) // 2)) * len(layer) for layer in layers)
    is_wide = any(layer.width > 4 * _FEW_INPUTS for layer in layers)
    return is_wide and read <= _FEW_INPUTS * sum(map(len, layers))
