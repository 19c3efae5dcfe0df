"""A rule that ranks gains, put to the rows of an additive model block by block.

All the answers are found at once, and each becomes a result when it is read. What is kept for that
is a copy, so the answers do not change if the caller's rows do.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from threshproof.model.budget import Budget
from threshproof.model.codes import BEYOND, point_of
from threshproof.model.errors import InputError
from threshproof.model.matrices import Array
from threshproof.model.rows import Row, Rows
from threshproof.queries.common.batches import Part
from threshproof.results.base import Result
from threshproof.search.neuron.selection import Rule, select
from threshproof.search.neuron.terms import Terms


class Chosen(NamedTuple):
    """What a rule has proved of one row."""

    row: Row
    winner: int
    features: list[int]
    fact: int


def by_gains(
    rule: Rule, result: Callable[[Chosen], Result], rows: Rows, start: int, budget: Budget
) -> Part:
    """The block of rows from `start`. One that widens the model has terms of its own."""
    terms, (codes, marks) = Terms.of(rows.model), rows.codes(start)
    states, beyond = marks.max(axis=1), dict[int, dict[int, Any]]()
    classes, facts = np.full((2, len(codes)), -1)
    chosen, inside = np.zeros(codes.shape, bool), states == 0
    classes[inside], chosen[inside], facts[inside] = select(rule, terms, codes[inside])
    for place in np.flatnonzero(states == BEYOND).tolist():
        if place and budget.spent:
            break
        with suppress(InputError):  # it may overflow, which is reported when it is read again
            beyond[place] = rows.values(start + place, np.flatnonzero(marks[place]).tolist())
            row = rows.holding(start + place, point_of(codes[place]), beyond[place])
            wide = terms.widened(row.model, {f: row.point[f] for f in beyond[place]})
            one = slice(place, place + 1)
            classes[one], chosen[one], facts[one] = select(rule, wide, codes[one], row.point)
    packed, codes_of = np.packbits(chosen, axis=1), _compact(codes)

    def answer(place: int) -> Result:
        row = rows.holding(start + place, point_of(codes_of(place)), beyond.get(place, {}))
        features = np.unpackbits(packed[place]).nonzero()[0].tolist()
        return result(Chosen(row, classes.item(place), features, facts.item(place)))

    return Part(len(codes), np.flatnonzero(classes < 0).tolist(), answer)


def _compact(codes: Array) -> Callable[[int], Array]:
    """The rows by number. Those that are mostly 0 take no room for that."""
    places, width = np.flatnonzero(codes != 0), codes.shape[1]
    if 2 * len(places) > codes.size:
        return codes.__getitem__
    return partial(_filled, places, codes.ravel()[places], width)


def _filled(places: Array, values: Array, width: int, number: int) -> Array:
    own, row = slice(*places.searchsorted([number * width, (number + 1) * width])), np.zeros(width)
    row[places[own] % width] = values[own]
    return row
