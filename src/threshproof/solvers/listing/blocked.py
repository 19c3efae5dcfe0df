"""The formula as gates, for an engine that can only find a point and block a box."""

from collections.abc import Callable
from functools import partial

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.solvers.blocking import BlockingSolver
from threshproof.solvers.listing.formula import Chosen, Formula, Lister

_BATCH = 50
_MOST_LITERALS = 24
"""Each literal has a sum of its own here, so the formula grows with the square of their number."""


def lister(make: Callable[[Problem], BlockingSolver]) -> Lister:
    return Lister(partial(_extend, make), _BATCH)


def _extend(
    make: Callable[[Problem], BlockingSolver],
    found: list[Chosen],
    formula: Formula,
    count: int,
    budget: Budget,
) -> None:
    if len(formula.weights) > _MOST_LITERALS:
        raise Stopped(Limit.SIZE)
    solver = make(Problem(Circuit([BIT] * len(formula.weights), _gate(formula), reduce=False)))
    for chosen in formula.known:
        solver.block(dict.fromkeys(chosen, ((1, 1),)), budget)
    while len(found) < count and (point := solver.find({}, budget)) is not None:
        found.append(tuple(place for place, code in enumerate(point) if code))
        solver.block(dict.fromkeys(found[-1], ((1, 1),)), budget)


def _gate(formula: Formula) -> Gate:
    weights, need, below = dict(enumerate(formula.weights)), formula.need, formula.below
    negated = {place: -weight for place, weight in weights.items()}
    tests = [
        Gate(weights, constant=-need),
        Gate(negated, constant=below - 1),
        Gate(dict.fromkeys(weights, -1), constant=formula.most),
    ]
    for place, weight in weights.items():
        # Choosing the literal lowers the limit on the sum from `below` to `need + weight`.
        if (drop := below - need - weight) > 0:
            tests.append(Gate(negated | {place: -weight - drop}, constant=below - 1))
    return Gate(links=dict.fromkeys(tests, 1), constant=-len(tests))
