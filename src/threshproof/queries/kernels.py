"""Shortest reasons and fewest flips for the rows of an additive model, on arrays, block by block.

All the answers are found at once, and each becomes a result when it is read. What is kept for that
is a copy, so the answers do not change if the caller's rows do.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Compiled, Goal, compiled, replayed
from threshproof.core.axes import Point
from threshproof.core.budget import Budget
from threshproof.core.caches import per_object
from threshproof.core.errors import InputError
from threshproof.greedy.bit_batches import RowScanner
from threshproof.greedy.gain_batches import Rule, fewest_flips, select, shortest_reasons
from threshproof.model.features import Feature
from threshproof.model.matrices import Array
from threshproof.model.numeric import Numeric
from threshproof.model.rounding import error_bounds
from threshproof.properties.examples import readable
from threshproof.queries.batches import Part
from threshproof.queries.choose import Kernel
from threshproof.results.base import Result
from threshproof.results.explanations import Explanation
from threshproof.results.robustness import Robustness
from threshproof.rows.codes import OUT_OF_SCOPE, point_of
from threshproof.rows.reader import Rows

_BLOCK_CELLS = 2**21
_shortest = partial(Explanation, minimal=True, shortest=True)
_scanner = per_object(RowScanner)


class Chosen(NamedTuple):
    """What a rule has proved of one row. `codes` are the row's in the batch's own scope."""

    row: Decision
    codes: Point
    features: list[int]
    fact: int


def by_gains(
    rule: Rule, result: Callable[[Chosen], Result], rows: Rows, start: int, budget: Budget
) -> Part:
    """The block of rows from `start`. A row that widens the scope has its own rounding bound."""
    model, own, (codes, marks) = rows.model, compiled(rows.model, rows.scope), rows.codes(start)
    states, beyond = marks.max(axis=1), dict[int, dict[int, Any]]()
    classes, facts = np.full((2, len(codes)), -1)
    chosen, inside = np.zeros(codes.shape, bool), states == 0
    errors = error_bounds(model, rows.scope)
    classes[inside], chosen[inside], facts[inside] = select(rule, own, codes[inside], errors)
    for place in np.flatnonzero(states == OUT_OF_SCOPE).tolist():
        if place and budget.spent:
            break
        with suppress(InputError):  # it may overflow, which is reported when it is read again
            beyond[place] = rows.values(start + place, np.flatnonzero(marks[place]).tolist())
            row = rows.holding(start + place, point_of(codes[place]), beyond[place])
            if all(_is_linear(own, f, row.scope.features[f]) for f in row.scope.widened):
                one, outside = slice(place, place + 1), {f: row.point[f] for f in row.scope.widened}
                found = select(rule, own, codes[one], error_bounds(model, row.scope), outside)
                classes[one], chosen[one], facts[one] = found
    packed, codes_of = np.packbits(chosen, axis=1), _compact(codes)

    def answer(place: int) -> Result:
        point = point_of(codes_of(place))
        row = rows.holding(start + place, point, beyond.get(place, {}))
        decision = Decision(model, row.scope, row.point, row.number, classes.item(place))
        features = np.unpackbits(packed[place]).nonzero()[0].tolist()
        return result(Chosen(decision, point, features, facts.item(place)))

    return Part(len(codes), np.flatnonzero(classes < 0).tolist(), answer)


def _is_linear(model: Compiled, index: int, wider: Feature) -> bool:
    """Whether a widened feature's terms just go on as they do at the ends of its own range.

    A new category is no different from the stand-in for unseen ones.
    """
    old = model.scope.features[index]
    if not isinstance(wider, Numeric):
        return True
    if isinstance(old, Numeric) and old.missing and wider.low < old.low:
        return False  # the code of the missing value has moved
    if not wider.bins:
        return True
    if not isinstance(old, Numeric) or old.special:
        return False
    if old.dtype != wider.dtype and model.gain_arrays.slopes[:, index].any():
        return False
    return len(old.axis.cells(old.bins)) == len(wider.axis.cells(wider.bins))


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


# Shortest reasons


def reasons_in_bulk(kernel: Kernel, rows: Rows, budget: Budget) -> Iterator[Part]:
    if kernel == "bits":
        step = _BLOCK_CELLS // (len(rows.model.features) + 1) + 1
        return (scanned(rows, start, start + step) for start in range(0, len(rows), step))
    reason = partial(_reason, compiled(rows.model, rows.scope))
    return (by_gains(shortest_reasons, reason, rows, start, budget) for start in rows.starts)


def scanned(rows: Rows, start: int, stop: int) -> Part:
    """Rows of 0s and 1s share one order of the gains, so they need no sorting."""
    model, bits = rows.model, rows.dense_bits(start, stop)
    scanner = _scanner(compiled(model, rows.scope).gain_arrays)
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
            scope=rows.scope,
            point=tuple(row.tolist()),
            reasons=[dict(zip(names, row[kept].tolist(), strict=True))],
            complete=bool(alone),
        )

    return Part(len(bits), np.flatnonzero(found[:, 0] < 0).tolist(), answer)


def _reason(model: Compiled, chosen: Chosen) -> Explanation:
    row, codes, kept, is_alone = chosen
    order = model.weights(row.winner or 0).largest_first(codes, kept)
    return row.answer(
        _shortest, reasons=[row.scope.values(row.point, order)], complete=bool(is_alone)
    )


# Fewest flips


def flips_in_bulk(rows: Rows, budget: Budget) -> Iterator[Part]:
    result = partial(_replayed, compiled(rows.model, rows.scope))
    return (by_gains(fewest_flips, result, rows, start, budget) for start in rows.starts)


def _replayed(model: Compiled, chosen: Chosen) -> Robustness:
    row, _, features, place = chosen
    own = row.winner or 0
    best = model.weights(own, model.rivals(own)[place]).best
    moves = {feature: best[feature] for feature in features}
    witness = replayed(row.compiled, Goal(own), row.point, moves)
    values = readable(row.compiled, row.scope.values(witness, moves))
    return row.answer(Robustness, lower=len(moves), upper=len(moves), witness=values)
