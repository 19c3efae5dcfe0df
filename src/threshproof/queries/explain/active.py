"""The fewest of a row's inputs to leave on that keep its class."""

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal, replayed
from threshproof.core.axes import changed, pinned
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError
from threshproof.queries.choose import solve
from threshproof.results.explanations import Explanation
from threshproof.solvers.engines import Engine


def fewest_active(engine: Engine, row: Decision, budget: Budget) -> Explanation:
    """The fewest of a row's inputs to leave on: the nearest point of its class to all being off."""
    point, own = row.point, row.winner
    if not row.scope.is_binary:
        raise InputError("active inputs are a question about binary features")
    if own is None:
        return row.answer(Explanation, reasons=[], kind="active")
    off, goal = (0,) * len(point), Goal(own, own)
    box = pinned(off, [feature for feature, code in enumerate(point) if not code])
    found = solve(row.model, row.scope, goal, engine, box).nearest(off, budget)
    on = changed(off, point if found.witness is None else found.witness)
    if found.witness is not None:
        replayed(row.compiled, goal, off, dict.fromkeys(on, 1))
    proved = len(on) == found.lower
    fields = {"minimal": proved, "shortest": proved, "stopped": None if proved else found.stopped}
    return row.answer(Explanation, reasons=[row.scope.values(point, on)], kind="active", **fields)
