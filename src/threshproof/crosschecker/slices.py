"""The check of `bounds` on a slice: a few features vary, and the rest are given as in a row."""

import math
from collections.abc import Mapping
from fractions import Fraction
from itertools import product

from threshproof.crosschecker.record import Answer
from threshproof.crosschecker.subjects import AskedRow
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError
from threshproof.model.numbers import Number
from threshproof.queries.bounds import bounds
from threshproof.results.wording import joined, shown, span
from threshproof.solvers.reference.measure import masses

_MOST_CELLS = 32
_MOST_TRIED = 30

Masses = Mapping[int, Mapping[Number, Fraction]]


def check_slice(row: AskedRow, budget: Budget) -> None:
    """The features that the rules read are the first to vary."""
    model, free, room = row.model, {}, _MOST_CELLS
    places = dict.fromkeys([*row.solvers["smt"].inputs.features, *model.used])
    for place in list(places)[:_MOST_TRIED]:
        if found := masses(row.gates, place, room):
            free[place] = found
            room //= len(found)
    if not free:
        row.record.unchecked.append(
            "probabilities, since no feature has a few plain values or bins"
        )
        return
    asked = f"the probabilities as {joined(shown(model.names[place]) for place in free)} vary"
    row.record.ask("smt", asked, _compared, row, free, budget)


def _compared(row: AskedRow, free: Masses, budget: Budget) -> Answer:
    model, solver = row.model, row.solvers["smt"]
    cells = []
    for chosen in product(*(each.items() for each in free.values())):
        codes = dict(enumerate(row.point)) | dict(zip(free, (c for c, _ in chosen), strict=True))
        if solver.inputs.admits(codes, budget):
            cells.append((codes, math.prod(mass for _, mass in chosen)))
    given = model.values(row.point, [f for f in range(len(row.point)) if f not in free])
    try:
        shares = bounds(model, given=given, gap=0, time_limit=budget.remaining / 2)
    except InputError as error:  # the rules may allow only values that have no weight
        return f"the search has none: {error}", not cells
    total = sum(mass for _, mass in cells)
    for place, share in enumerate(shares):
        if share.stopped not in (None, Limit.ROUNDING):
            raise Stopped(share.stopped)
        ends = []
        for surely in (True, False)[: 1 + row.gates.rounds]:
            gives = solver.question(row.gates.gives(place, surely=surely))
            passed = sum(mass for codes, mass in cells if gives.admits(codes, budget))
            ends.append(Fraction(passed, total or 1))
        if share.probability != (ends[0], ends[-1]):
            ours = f"class {shown(share.label)} has {span(ends[0], ends[-1])}"
            return f"{ours}, but the search has {span(*share.probability)}", False
    return "the same", True
