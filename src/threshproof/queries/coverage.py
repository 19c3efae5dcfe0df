"""`coverage`: how much of a data set some reasons account for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal, compiled
from threshproof.core.axes import Box, Domain, pinned
from threshproof.core.budget import Budget, Stopped
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.model.matrices import Array
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.queries.choose import choose, solve
from threshproof.queries.explain.inflation import in_values, inflated
from threshproof.queries.explain.reasons import row_reasons
from threshproof.queries.options import Label, check_count
from threshproof.queries.run import limited, run_one
from threshproof.results.explanations import Coverage
from threshproof.rows.reader import ManyRows, Rows
from threshproof.search.listing import Literals, Wanted


class _Candidate(NamedTuple):
    label: Value
    codes: Literals
    box: Box


@limited
def coverage(
    model: Model,
    data: ManyRows,
    *,
    reason: Mapping[str, Label] | None = None,
    k: int = 10,
    time_limit: float | None = None,
) -> Coverage:
    """The share of the rows of `data` that `reason` covers.

    With no reason: up to `k` reasons that together cover as many rows as a greedy choice can, taken
    from the shortest reasons of a seeded sample of the rows. Where there are numeric features, they
    are widened, and the result's `widened` is what the rows are matched against.
    """
    check_count("k", k, 1)
    return run_one(partial(_coverage, model, data, reason, k), time_limit)


def _coverage(
    model: Model, data: ManyRows, reason: Mapping[str, Label] | None, k: int, budget: Budget
) -> Coverage:
    rows = Rows(model, data)
    if not len(rows):
        raise InputError("there are no rows to cover")
    scope, named = rows.scope.admit_named({name: [value] for name, value in (reason or {}).items()})
    vacuous, stopped = False, None
    matches, widen = _Matches(rows, scope, budget), reason is None and bool(scope.ranges)
    if reason is None:
        candidates = list(_candidates(rows, widen, budget))
    else:
        codes = {feature: code for feature, [code] in named.items()}
        box, label = pinned(codes, codes), None
        try:
            vacuous = choose(compiled(model, scope).allowed, "greedy").find(box, budget) is None
            label = None if vacuous else _forced_label(model, scope, box, budget)
        except Stopped as stop:
            stopped = stop.limit
        candidates = [_Candidate(label, codes, box)]
    covers = {place: matches.of(candidate.box) for place, candidate in enumerate(candidates)}
    chosen, covered, together, union = list[_Candidate](), [], [], 0
    while covers and len(chosen) < k:
        best = max(covers, key=lambda p: ((covers[p] | union).bit_count(), -len(candidates[p].box)))
        if chosen and covers[best] | union == union:
            break
        union |= covers[best]
        chosen.append(candidates[best])
        covered.append(covers.pop(best).bit_count())
        together.append(union.bit_count())
    return Coverage(
        reasons=[scope.values(each.codes, each.codes) for each in chosen],
        widened=[in_values(scope, each.box, each.codes) for each in chosen if widen],
        labels=[each.label for each in chosen],
        covered=covered,
        together=together,
        rows=len(rows),
        model=model,
        scope=scope,
        vacuous=vacuous,
        stopped=stopped or budget.spent,
    )


def _candidates(rows: Rows, widen: bool, budget: Budget) -> Iterator[_Candidate]:
    model, scope, seen = rows.model, rows.scope, set[object]()
    for number in Random(0).sample(range(len(rows)), min(len(rows), 100 if widen else 400)):
        row = Decision.of(model, rows[number])
        if row.winner is None or row.scope is not scope or budget.spent:
            continue
        sides = solve(model, scope, Goal(row.winner))
        wanted = Wanted(3 if sides.one_test and not widen else 1)
        for codes in row_reasons(row, sides, wanted, budget.share(4)).sets:
            if (key := tuple(codes.items())) not in seen:
                seen.add(key)
                box = pinned(codes, codes)
                if widen:
                    box = inflated(sides, scope, codes, budget.share(4))
                order = row.compiled.weights(row.winner).largest_first(codes, codes)
                yield _Candidate(model.classes[row.winner], {f: codes[f] for f in order}, box)


def _forced_label(model: Model, scope: Scope, box: Box, budget: Budget) -> Value:
    """The class of every input in a box, or None if two inputs surely differ."""
    doubt = None
    for winner, label in enumerate(model.classes):
        try:
            if solve(model, scope, Goal(winner)).decide(box, budget) is None:
                return label
        except Stopped as stop:
            doubt = stop
    if doubt:
        raise doubt
    return None


class _Matches:
    """The rows inside a box, as the bits of an integer. A row outside the scope has none."""

    def __init__(self, rows: Rows, scope: Scope, budget: Budget) -> None:
        self._known: dict[tuple[int, Domain], int] = {}
        if rows.bits is not None:
            self._cells, inside = rows.dense_bits(0, len(rows)), np.ones(len(rows), bool)
        else:
            points, flags = [], []
            for row in rows.within(scope):
                budget.check()
                points.append(row.point)
                flags.append(row.scope is scope and not row.is_unsure)
            self._cells, inside = np.array(points, object), np.array(flags)
        self._inside = _packed(inside)

    def of(self, box: Box) -> int:
        rows = self._inside
        for feature, domain in box.items():
            if (feature, domain) not in self._known:
                column = self._cells[:, feature]
                inside = np.any(
                    [(low <= column) & (column <= high) for low, high in domain], axis=0
                )
                self._known[feature, domain] = _packed(inside)
            rows &= self._known[feature, domain]
        return rows


def _packed(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags).tobytes())
