"""A shortest reason for each row of an additive model, on arrays.

All are found at once, and each becomes a dict when it is read. What is kept for that is a copy, so
the answers do not change if the caller's rows do.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from threshproof.model.budget import Budget
from threshproof.model.codes import BEYOND, point_of
from threshproof.model.errors import InputError
from threshproof.model.matrices import Array
from threshproof.model.rows import Row, Rows
from threshproof.queries.common.batches import Part
from threshproof.results.explanations import Explanation
from threshproof.search.neuron.bulk import RowScanner
from threshproof.search.neuron.selection import select
from threshproof.search.neuron.terms import Terms

_BLOCK_CELLS = 2**21


def reasons_in_bulk(rows: Rows, budget: Budget) -> Iterator[Part]:
    if rows.model.is_one_test and rows.bits is not None:
        step = _BLOCK_CELLS // (len(rows.model.features) + 1) + 1
        return (scanned(rows, start, start + step) for start in range(0, len(rows), step))
    return (selected(rows, start, budget) for start in rows.starts)


def scanned(rows: Rows, start: int, stop: int) -> Part:
    model, bits = rows.model, rows.dense_bits(start, stop)
    scanner = model.memo("scanner", lambda: RowScanner(Terms.of(model)))
    found, packed = scanner.scan(bits), np.packbits(bits.ravel())
    width = bits.shape[1]

    def answer(place: int) -> Explanation:
        side, end, alone = found[place].tolist()
        first, skip = divmod(place * width, 8)
        row = np.unpackbits(packed[first:], count=skip + width)[skip:]
        kept = np.sort(scanner.reason(row, side, end))
        names = map(model.names.__getitem__, kept.tolist())
        reason = dict(zip(names, row[kept].tolist(), strict=True))
        own = Row(model, tuple(row.tolist()), None if rows.single else start + place)
        return _explanation(own, side, reason, alone)

    return Part(len(bits), np.flatnonzero(found[:, 0] < 0).tolist(), answer)


def selected(rows: Rows, start: int, budget: Budget) -> Part:
    terms, (codes, marks) = Terms.of(rows.model), rows.codes(start)
    states, beyond = marks.max(axis=1), dict[int, dict[int, Any]]()
    classes, alone = np.full(len(codes), -1), np.zeros(len(codes), bool)
    kept, inside = np.zeros(codes.shape, bool), states == 0
    classes[inside], kept[inside], alone[inside] = select(terms, codes[inside])
    for place in np.flatnonzero(states == BEYOND).tolist():
        if place and budget.spent:
            break
        with suppress(InputError):  # it may overflow, which is reported when it is read again
            beyond[place] = rows.values(start + place, np.flatnonzero(marks[place]).tolist())
            row = rows.holding(start + place, point_of(codes[place]), beyond[place])
            wide = terms.widened(row.model, {f: row.point[f] for f in beyond[place]})
            one = slice(place, place + 1)
            classes[one], kept[one], alone[one] = select(wide, codes[one], row.point)
    packed, codes_of = np.packbits(kept, axis=1), _compact(codes)

    def answer(place: int) -> Explanation:
        row = rows.holding(start + place, point_of(codes_of(place)), beyond.get(place, {}))
        reason = row.model.values(row.point, np.unpackbits(packed[place]).nonzero()[0].tolist())
        return _explanation(row, classes[place], reason, alone[place])

    return Part(len(codes), np.flatnonzero(classes < 0).tolist(), answer)


def _compact(codes: Array) -> Callable[[int], Array]:
    """The rows by number. Those that are mostly 0 take no room for that."""
    places, width = np.flatnonzero(codes != 0), codes.shape[1]
    if 2 * len(places) > codes.size:
        return codes.__getitem__
    return partial(_spread, places, codes.ravel()[places], width)


def _spread(places: Array, values: Array, width: int, number: int) -> Array:
    row, own = (
        np.zeros(width),
        slice(*np.searchsorted(places, np.array([0, width]) + number * width)),
    )
    row[places[own] % width] = values[own]
    return row


def _explanation(row: Row, winner: int, reason: dict[str, Any], alone: bool) -> Explanation:
    return Explanation(
        label=row.model.classes[winner],
        row=row.number,
        model=row.model,
        point=row.point,
        reasons=[reason],
        minimal=True,
        shortest=True,
        complete=bool(alone),
    )
