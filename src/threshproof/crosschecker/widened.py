"""The check of a widened reason, read as it is printed."""

from threshproof.crosschecker.record import Answer
from threshproof.crosschecker.subjects import AskedRow
from threshproof.model.axes import Domain, contains
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.features import Feature, Numeric
from threshproof.queries.explain import explain
from threshproof.results.explanations import Explanation
from threshproof.results.extents import Categories, Range
from threshproof.solvers.reference.gates import codes_of
from threshproof.solvers.reference.reasons import Reasons


def check_widened(row: AskedRow, budget: Budget) -> None:
    asked = "a widened reason forces the class"
    if claim := row.ask(asked, explain, budget.share(3), widen=True):
        for engine, solver in row.solvers.items():
            row.record.ask(engine, asked, _forces, row, solver, claim, budget.share(1.5))


def _forces(row: AskedRow, solver: Reasons, claim: Explanation, budget: Budget) -> Answer:
    if not claim.widened:
        raise Stopped(claim.stopped or Limit.METHOD)
    model, box = row.model, {}
    for name, extent in claim.widened[0].items():
        place = model.index(name)
        box[place] = _codes(model.features[place], extent)
    if not all(contains(domain, row.point[place]) for place, domain in box.items()):
        return f"no: the row does not meet {claim.sentence()}", False
    if solver.escapes.find(box, budget) is not None:
        return f"no: {claim.sentence()} does not", False
    return "yes", True


def _codes(feature: Feature, extent: Range | Categories) -> Domain:
    """An open end takes in every number of the scope on that side, special codes included."""
    if not isinstance(extent, Range):
        codes = [feature.code(value) for value in extent]
        return tuple((code, code) for code in sorted(codes))
    assert isinstance(feature, Numeric)
    missing = codes_of(feature, [None])
    numbers = feature.axis.without([*missing, *feature.special[: len(feature.unlisted)]])
    low = numbers[0][0] if extent.low is None else feature.code(extent.low)
    high = numbers[-1][1] if extent.high is None else feature.code(extent.high)
    spans = [(code, code) for code in missing if extent.missing]
    spans += [(max(low, first), min(high, last)) for first, last in numbers]
    return tuple((first, last) for first, last in spans if first <= last)
