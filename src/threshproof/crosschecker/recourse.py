"""The checks of recourse: the fewest changes, and the nearest when each number moves one way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from threshproof.core.axes import Ball, contains
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.crosschecker.record import Answer, AskedRow, is_small, read_back
from threshproof.crosschecker.reference.enumerator import Reasons
from threshproof.crosschecker.reference.gates import every
from threshproof.crosschecker.reference.inputs import allowed_moves, nearer_than
from threshproof.model.features import Numeric
from threshproof.queries.recourse import recourse
from threshproof.results.recourse import Recourse
from threshproof.solvers.engines import Engine


def check_recourse(row: AskedRow, counters: Sequence[Engine], budget: Budget) -> None:
    """Only the `counters` are asked whether there is a smaller change."""
    model, record = row.model, row.record
    label = model.classes[1 - row.own] if len(model.classes) == 2 else None
    asked, share = "the fewest changes for another class", budget.share(1.5)
    if not (fewest := row.ask(asked, recourse, share.share(3), label=label)):
        return
    for engine, solver in row.solvers.items():
        claim = fewest if engine in counters else replace(fewest, smallest=False)
        record.ask(engine, asked, _judged, row, solver, claim, {}, share.share(1.5))
    if not counters:
        record.unchecked.append("that recourse changes the fewest features")
    numbers = [place for place, each in enumerate(model.features) if isinstance(each, Numeric)]
    if not numbers:
        return
    asked = "the nearest change for another class"
    if len(model.layers) > 1 or not is_small(model):
        record.unchecked.append(f"{asked}, since the model is large or has hidden layers")
        return
    moved = read_back(model.scope, fewest.changes)
    ways = {f: -1 if f in moved and moved[f] < row.point[f] else 1 for f in numbers}
    options = {
        "increase_only": [model.names[f] for f in numbers if ways[f] == 1],
        "decrease_only": [model.names[f] for f in numbers if ways[f] == -1],
        "scales": {model.names[f]: 1 for f in numbers},
    }
    if nearest := row.ask(asked, recourse, budget.share(3), label=label, by="distance", **options):
        # Clauses cannot hold a sum of floats that is bounded on both sides.
        record.ask("smt", asked, _judged, row, row.solvers["smt"], nearest, ways, budget)


def _judged(
    row: AskedRow, solver: Reasons, claim: Recourse, ways: Mapping[int, int], budget: Budget
) -> Answer:
    box = allowed_moves(row.model, row.point, ways)
    if claim.outcome == "impossible":
        is_possible = solver.counterexamples.find(box, budget) is not None
        return "there is a way" if is_possible else "there is no way", not is_possible
    if claim.outcome == "unknown":
        if claim.stopped != Limit.ROUNDING:
            raise Stopped(claim.stopped or Limit.METHOD)
        return "no claim, since rounding decides", True
    codes = dict(enumerate(row.point)) | read_back(row.scope, claim.changes)
    if not all(contains(box[place], code) for place, code in codes.items()):
        return f"{claim.changes} is not allowed", False
    if not solver.sure_counterexamples.admits(codes, budget):
        return f"{claim.changes} does not alter the class", False
    if claim.by == "distance":
        return _none_nearer(row, solver, claim, ways, budget)
    size = len(claim.changes)
    if not claim.smallest:
        return f"{size} suffice", True
    if solver.counterexamples.find(box, budget, Ball(row.point, size - 1)) is not None:
        return f"fewer than {size}", False
    return f"none below {size}", True


def _none_nearer(
    row: AskedRow, solver: Reasons, claim: Recourse, ways: Mapping[int, int], budget: Budget
) -> Answer:
    model, lower = row.model, Fraction(claim.lower or 0)
    moves = read_back(model.scope, claim.changes).items()
    distance = sum(ways[f] * (code - row.point[f]) if f in ways else 1 for f, code in moves)
    if distance != claim.distance:
        return f"{claim.changes} is not at the distance that the search gives", False
    if claim.smallest and lower < distance and all(axis.size for axis in model.scope.axes):
        lower = Fraction(distance)
    nearer = nearer_than(model, row.point, ways, lower)
    question = solver.question(every(row.gates.avoids(row.own, surely=False), nearer))
    if question.find(allowed_moves(model, row.point, ways), budget) is not None:
        return "one is nearer than the search's lower bound", False
    return "none is nearer than the search's lower bound", True
