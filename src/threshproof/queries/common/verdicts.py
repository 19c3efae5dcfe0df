"""A property's verdict, from one engine or from each in turn."""

from contextlib import suppress
from typing import Literal

from threshproof.circuit.oracle import Engine
from threshproof.circuit.simplify import Question
from threshproof.conditions.properties import Effect, Property
from threshproof.model.axes import Point
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InternalError
from threshproof.queries.common.engines import Replayed, check_engine
from threshproof.results.verdicts import Verdict

Choice = Engine | Literal["auto"]

# With no engine named, each takes a turn: so many seconds at most, and such a part of what is left.
_TURNS: tuple[tuple[Engine, float, float], ...] = (
    ("greedy", 2, 3),
    ("smt", 4, 3),
    ("greedy", float("inf"), 2),
    ("sat", float("inf"), 2),
    ("smt", float("inf"), 1),
)
_MOST_FOR_A_SOLVER = 2**20
"""With more weights, encoding them would take a solver's whole turn."""


def find(question: Question, engine: Choice, budget: Budget) -> tuple[Point | None, Engine]:
    """A point of the question or None, and the engine that settled it."""
    turns = _TURNS if engine == "auto" else ((engine, float("inf"), 1),)
    limit, (circuit, box, ball) = Limit.TIME, question
    if engine == "auto" and circuit.unspelt > _MOST_FOR_A_SOLVER:
        turns = (("greedy", float("inf"), 1),)
    oracles: dict[Engine, Replayed] = {}
    for name, seconds, parts in turns:
        turn = budget.share(parts).within(seconds)
        try:
            turn.check()
            oracle = oracles.get(name) or Replayed(name, circuit, turn)
            oracles = {name: oracle} if name == "greedy" else oracles  # it can resume
            return oracle.find(box, turn, ball), name
        except Stopped as stop:
            limit = stop.limit
    raise Stopped(budget.spent or limit)


def _clear_breach(claim: Property, engine: Choice, budget: Budget) -> tuple[Point | None, Engine]:
    """A pair of rows that surely breaks the claim, if one is soon found.

    Two values with the same score might round apart, but only at a tie. Ties are hard to find or
    rule out, so they must not hold up the search among the other values.
    """
    if isinstance(claim, Effect) and claim.rounds:
        with suppress(Stopped):
            return find(claim.breaches(surely=True), engine, budget.within(_TURNS[0][1]))
    return None, "greedy"


def decide(claim: Property, engine: Choice, budget: Budget) -> Verdict:
    if engine != "auto":
        check_engine(engine)
    model = claim.model
    try:
        point, used = _clear_breach(claim, engine, budget.share(3))
        if point is None:
            point, used = find(claim.breaches(surely=False), engine, budget)
        if point is None:
            is_real = (cases := claim.cases).is_box or find(cases, engine, budget)[0] is not None
            return Verdict(verdict="proved" if is_real else "vacuous", claim=claim, engine=used)
        if claim.rounds and not claim.is_broken([labels for _, labels in claim.outcomes(point)]):
            point, used = find(claim.breaches(surely=True), engine, budget)
            if point is None:
                raise Stopped(Limit.ROUNDING)
        rows, labels = zip(*claim.outcomes(point), strict=True)
    except Stopped as stop:
        return Verdict(verdict="unknown", claim=claim, stopped=stop.limit)
    if not claim.is_broken(list(labels)):
        raise InternalError(f"the {used} engine's counterexample does not break the property")
    return Verdict(
        verdict="refuted",
        claim=claim,
        engine=used,
        counterexample=model.values(rows[0]),
        other=model.values(rows[1]) if isinstance(claim, Effect) else None,
        labels=[each[0] if len(each) == 1 else None for each in labels],
    )
