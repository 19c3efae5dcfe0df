"""`coverage`: how much of a data set some reasons account for."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

import numpy as np

from threshproof.model.axes import Box, Domain, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError
from threshproof.model.labels import Value
from threshproof.model.model import Model
from threshproof.model.rows import Rows
from threshproof.model.widening import given_values
from threshproof.queries.common.changes import Changes, Goal
from threshproof.queries.common.engines import Replayed
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import Literals, check_count
from threshproof.queries.explain.inflation import in_values, widened
from threshproof.queries.explain.of_row import row_reasons, single_tests
from threshproof.queries.explain.weights import Weights
from threshproof.results.explanations import Coverage
from threshproof.results.scope import Scope


class _Candidate(NamedTuple):
    label: Value
    codes: Literals
    box: Box


@limited
def coverage(
    model: Model,
    data: Any,
    *,
    reason: Mapping[str, Any] | None = None,
    k: int = 10,
    time_limit: float | None = None,
) -> Coverage:
    """The share of the rows of `data` that `reason` covers.

    With no reason: up to `k` reasons that together cover as many rows as a greedy choice can, taken
    from the shortest reasons of a seeded sample of the rows. Where there are numeric features, they
    are widened, and the result's `widened` is what the rows are matched against.
    """
    check_count("k", k, 1)
    budget = Budget(time_limit)
    model, given = given_values(model, {name: [value] for name, value in (reason or {}).items()})
    rows = Rows(model, data)
    if not len(rows):
        raise InputError("there are no rows to cover")
    model, vacuous, stopped = rows.model, False, None
    matches, widen = _Matches(rows, budget), reason is None and bool(Scope.of(model).ranges)
    if reason is None:
        candidates = list(_candidates(rows, widen, budget))
    else:
        codes = {feature: code for feature, [code] in given.items()}
        box, label = pinned(codes, codes), None
        try:
            vacuous = Replayed("greedy", model.ruled, budget).find(box, budget) is None
            label = None if vacuous else _forced_label(model, box, budget)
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
        reasons=[model.values(each.codes, each.codes) for each in chosen],
        widened=[in_values(model, each.box, each.codes) for each in chosen if widen],
        labels=[each.label for each in chosen],
        covered=covered,
        together=together,
        rows=len(rows),
        model=model,
        vacuous=vacuous,
        stopped=stopped or budget.spent,
    )


def _candidates(rows: Rows, widen: bool, budget: Budget) -> Iterator[_Candidate]:
    model, seen = rows.model, set[object]()
    for number in Random(0).sample(range(len(rows)), min(len(rows), 100 if widen else 400)):
        row = rows[number]
        if row.winner is None or row.model is not model or budget.spent:
            continue
        escapes = Changes(model, row.point, Goal(row.winner))
        k = 3 if single_tests(escapes) and not widen else 1
        for codes in row_reasons(escapes, k, None, budget.share(4)).sets:
            if (key := tuple(codes.items())) not in seen:
                seen.add(key)
                box = widened(escapes, codes, budget.share(4)) if widen else pinned(codes, codes)
                ordered = {f: codes[f] for f in Weights.of(model, row.winner).sorted(codes)}
                yield _Candidate(model.classes[row.winner], ordered, box)


def _forced_label(model: Model, box: Box, budget: Budget) -> Value:
    """The class of every input in a box, or None if two inputs surely differ."""
    for surely in model.sides[::-1]:
        for winner, label in enumerate(model.classes):
            escapes = model.circuit(model.avoids(winner, surely=surely and model.rounds))
            if Replayed("greedy", escapes, budget).find(box, budget) is None:
                if surely and model.rounds:
                    raise Stopped(Limit.ROUNDING)
                return label
    return None


class _Matches:
    """The rows inside a box, as the bits of an integer. A row out of range has none."""

    def __init__(self, rows: Rows, budget: Budget) -> None:
        self._known: dict[tuple[int, Domain], int] = {}
        if rows.bits is not None:
            self._cells, inside = rows.dense_bits(0, len(rows)), np.ones(len(rows), bool)
        else:
            points, flags = [], []
            for row in rows:
                budget.check()
                points.append(row.point)
                flags.append(row.model is rows.model and not row.is_unsure)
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


def _packed(flags: Any) -> int:
    return int.from_bytes(np.packbits(flags).tobytes())
