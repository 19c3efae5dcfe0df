"""A shortest reason for each row of an additive model, on arrays. Each is built when it is read."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from threshproof.model.budget import Budget
from threshproof.model.rows import Rows
from threshproof.queries.common.batches import Part
from threshproof.queries.common.gains import Chosen, by_gains
from threshproof.results.explanations import Explanation
from threshproof.search.neuron.bulk import RowScanner
from threshproof.search.neuron.selection import shortest_reasons
from threshproof.search.neuron.terms import Terms

_shortest = partial(Explanation, minimal=True, shortest=True)
_BLOCK_CELLS = 2**21


def reasons_in_bulk(rows: Rows, budget: Budget) -> Iterator[Part]:
    if rows.model.is_one_test and rows.bits is not None:
        step = _BLOCK_CELLS // (len(rows.model.features) + 1) + 1
        return (scanned(rows, start, start + step) for start in range(0, len(rows), step))
    return (by_gains(shortest_reasons, _reason, rows, start, budget) for start in rows.starts)


def scanned(rows: Rows, start: int, stop: int) -> Part:
    """Rows of 0s and 1s share one order of the gains, so they need no sorting."""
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
        return _shortest(
            label=model.classes[side],
            row=None if rows.single else start + place,
            model=model,
            point=tuple(row.tolist()),
            reasons=[dict(zip(names, row[kept].tolist(), strict=True))],
            complete=bool(alone),
        )

    return Part(len(bits), np.flatnonzero(found[:, 0] < 0).tolist(), answer)


def _reason(chosen: Chosen) -> Explanation:
    row, winner, kept, alone = chosen
    return _shortest(
        label=row.model.classes[winner],
        row=row.number,
        model=row.model,
        point=row.point,
        reasons=[row.model.values(row.point, kept)],
        complete=bool(alone),
    )
