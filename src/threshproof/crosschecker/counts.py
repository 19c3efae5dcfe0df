"""Second opinions on `bounds`: the inputs that reasons cover, and the cells of a slice.

In a slice a few features vary, and the rest are given as in a row.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.numbers import Number
from threshproof.core.wording import joined, shown, span
from threshproof.crosschecker.record import Answer, AskedRow, used
from threshproof.crosschecker.reference.enumerator import Literals
from threshproof.crosschecker.reference.gates import codes_of
from threshproof.crosschecker.reference.inputs import masses
from threshproof.model.model import Model
from threshproof.queries.bounds import bounds

MOST_COUNTED = 2**26
_MOST_CELLS = 32
_MOST_TRIED = 30

Masses = Mapping[int, Mapping[Number, Fraction]]


def covered_count(model: Model, *lists: Sequence[Literals]) -> int:
    """How many inputs match a reason of every list. Values that are `absent` do not count.

    No feature may be a float.
    """
    absent = [set(codes_of(feature, feature.absent)) for feature in model.features]
    sizes = [
        (axis.size or 0) - len(codes) for axis, codes in zip(model.scope.axes, absent, strict=True)
    ]
    named = sorted({feature for reasons in lists for reason in reasons for feature in reason})
    if math.prod(sizes[feature] for feature in named) > MOST_COUNTED:
        raise Stopped(Limit.SIZE)
    codes = {
        f: [code for code in model.scope.axes[f].codes() if code not in absent[f]] for f in named
    }
    covered: Any = True
    for reasons in lists:
        marked = np.zeros([sizes[feature] for feature in named], bool)
        for reason in reasons:
            if not any(code in absent[feature] for feature, code in reason.items()):
                places = (
                    codes[f].index(int(reason[f])) if f in reason else slice(None) for f in named
                )
                marked[tuple(places)] = True
        covered = covered & marked
    free = math.prod(size for feature, size in enumerate(sizes) if feature not in codes)
    return int(np.count_nonzero(covered)) * free


def check_slice(row: AskedRow, budget: Budget) -> None:
    """The features that the rules read are the first to vary."""
    model, free, room = row.model, {}, _MOST_CELLS
    places = dict.fromkeys([*row.solvers["smt"].inputs.features, *used(model)])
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
    given = model.scope.values(row.point, [f for f in range(len(row.point)) if f not in free])
    try:
        shares = bounds(model, given=given, gap=0, samples=0, time_limit=budget.remaining / 2)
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
