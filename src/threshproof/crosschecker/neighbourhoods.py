"""The checks of a row's neighbourhoods: the verdicts of `verify`, and the least epsilon."""

from fractions import Fraction
from typing import Any

from threshproof.core.axes import Ball, Box, contains
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.numbers import Number, exact
from threshproof.core.wording import plural, span
from threshproof.crosschecker.record import SOLVERS, Answer, AskedRow, is_small, read_back
from threshproof.crosschecker.reference.enumerator import Reasons
from threshproof.crosschecker.reference.gates import ModelGates
from threshproof.crosschecker.reference.inputs import is_number, within
from threshproof.crosschecker.reference.scopes import model_in
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.queries.robustness import robustness
from threshproof.queries.verify import verify
from threshproof.results.robustness import Radius, Robustness, RowVerdict
from threshproof.solvers.engines import Engine

_JUST_BELOW = Fraction(255, 256)
_SPARE_FLOATS = 4
"""A counterexample may lie so far past an end, since the search also adds the printed decimals."""


def check_flips(row: AskedRow, fewest: Robustness | None, budget: Budget) -> None:
    """Ask on both sides of the `fewest` flips, where a verdict is most easily wrong."""
    radii = {1}
    if fewest and fewest.lower:
        radii = {fewest.lower - 1, fewest.upper or 1} - {0} or radii
    for done, flips in enumerate(sorted(radii)):
        asked, share = (
            f"the verdict within {plural(flips, 'flip')}",
            budget.share(len(radii) - done),
        )
        if (claim := row.ask(asked, _verify, share.share(3), flips=flips)) is not None:
            for engine, solver in row.solvers.items():
                row.record.ask(
                    engine, asked, _by_flips, row, solver, claim, flips, share.share(1.5)
                )


def check_epsilons(row: AskedRow, budget: Budget) -> None:
    """Ask on both sides of the least epsilon, and at one that just reaches a special code."""
    numbers = [feature for feature in row.scope.features if is_number(feature)]
    if not any(isinstance(feature, Numeric) or feature.inferred for feature in numbers):
        return
    radius = None
    if len(row.model.layers) == 1 and is_small(row.model):
        options = {"norm": "inf", "engine": "greedy"}
        radius = row.ask("the least epsilon", robustness, budget.share(3), **options)
    epsilons = _telling_epsilons(row, radius)
    for done, epsilon in enumerate(epsilons):
        asked = f"the verdict within an epsilon of {span(epsilon, epsilon, 4)}"
        share = budget.share(len(epsilons) - done)
        try:
            claim = row.ask(asked, _verify, share.share(3), epsilon=epsilon)
        except InputError as error:  # the source's arithmetic may overflow so far out
            row.record.unchecked.append(f"{asked}: {error}")
            continue
        for engine in () if claim is None else SOLVERS:
            arguments = row, engine, claim, epsilon, radius, share.share(1.5)
            row.record.ask(engine, asked, _by_epsilon, *arguments)


def _verify(model: Model, rows: Any, **options: Any) -> Any:
    return verify(model, around=rows, engine="greedy", **options)


def _telling_epsilons(row: AskedRow, radius: Radius | None) -> list[Number]:
    numbers = [feature for feature in row.scope.features if isinstance(feature, Numeric)]
    found = [(radius.lower or 0) * _JUST_BELOW, radius.upper or 0] if radius else []
    if not any(found):  # one step of a whole number, or a small part of a range of floats
        steps = (1 if f.dtype == "int" else Fraction(f.high - f.low, 256) for f in numbers)
        found = [min([1, *filter(None, steps)])]
    gaps = [
        max(code - feature.high, feature.low - code)
        for feature in numbers
        for code in feature.special[len(feature.unlisted) :]
        if feature.inferred and not feature.low <= code <= feature.high
    ]
    return sorted({*found, min(gaps, default=0)} - {0})


def _by_flips(
    row: AskedRow, solver: Reasons, claim: RowVerdict, flips: int, budget: Budget
) -> Answer:
    ball = Ball(row.point, flips)
    if claim.counterexample is None:
        return _without_example(solver, claim, {}, ball, budget)
    codes = dict(enumerate(row.point)) | read_back(row.scope, claim.counterexample)
    return _with_example(solver.sure_counterexamples.admits(codes, budget, ball))


def _by_epsilon(
    row: AskedRow,
    engine: Engine,
    claim: RowVerdict,
    epsilon: Number,
    radius: Radius | None,
    budget: Budget,
) -> Answer:
    """The search's wider scope lends its rounding bounds. The ranges and types are made anew."""
    capped = None if claim.scope.error_cap is None else within(row.model, row.point, epsilon)[1]
    model = row.model.varied(layers=model_in(claim.model, claim.scope, capped).layers)
    spare = 0 if claim.counterexample is None else _SPARE_FLOATS
    model, box = within(model, row.point, epsilon, spare)
    solver = Reasons(engine, ModelGates(model), row.own)
    if claim.counterexample is None:
        return _without_example(solver, claim, box, None, budget)
    try:
        codes = read_back(model.scope, row.scope.values(row.point) | claim.counterexample)
    except InputError:  # a value is outside the range that the neighbourhood needs
        return _with_example(False)
    is_near = all(contains(box[place], code) for place, code in codes.items())
    if not (is_near and solver.sure_counterexamples.admits(codes, budget)):
        return _with_example(False)
    if radius and (radius.lower is None or _longest_move(row, claim) < radius.lower):
        return "refuted, nearer than the search's least epsilon", False
    return _with_example(True)


def _longest_move(row: AskedRow, claim: RowVerdict) -> Number:
    before = row.scope.values(row.point)
    moves = [exact(new) - exact(before[name]) for name, new in (claim.counterexample or {}).items()]
    return max((max(move, -move) for move in moves), default=0)


def _with_example(is_real: bool) -> Answer:
    return "refuted" if is_real else "the search's counterexample is not one", is_real


def _without_example(
    solver: Reasons, claim: RowVerdict, box: Box, ball: Ball | None, budget: Budget
) -> Answer:
    if claim.verdict == "proved":
        if solver.counterexamples.find(box, budget, ball) is not None:
            return "the class may change, but the search proves that it holds", False
        return "proved", True
    if claim.stopped != Limit.ROUNDING:
        raise Stopped(claim.stopped or Limit.METHOD)
    if solver.sure_counterexamples.find(box, budget, ball) is not None:
        return "refuted, but the search leaves it to rounding", False
    return "not refuted", True
