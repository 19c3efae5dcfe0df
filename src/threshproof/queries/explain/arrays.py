"""A shortest reason for each row of an additive model, on arrays. Each is built when it is read."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from threshproof.model.budget import Budget
from threshproof.model.model import Model
from threshproof.model.rows import Rows
from threshproof.queries.common.batches import Part
from threshproof.queries.common.gains import Chosen, by_gains
from threshproof.queries.explain.weights import Weights, weightiest_first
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
    reason = partial(_reason, rows.model)
    return (by_gains(shortest_reasons, reason, rows, start, budget) for start in rows.starts)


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
        kept = scanner.reason(row, side, end)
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


def _reason(model: Model, chosen: Chosen) -> Explanation:
    """A row that has widened the model shares the weights of all the features that it has not."""
    row, winner, kept, alone = chosen
    scales, features = Weights.of(model, winner), row.model.features
    weights = scales.weigh(row.point, (f for f in kept if features[f] is model.features[f]))
    for f in (f for f in kept if f not in weights):
        leads = (Terms.of(model).lead(row.model, winner, c, f).gate for c in model.rivals(winner))
        weights[f] = scales.weigh_wider(leads, features[f].axis, row.point[f])
    return _shortest(
        label=row.model.classes[winner],
        row=row.number,
        model=row.model,
        point=row.point,
        reasons=[row.model.values(row.point, weightiest_first(weights))],
        complete=bool(alone),
    )
