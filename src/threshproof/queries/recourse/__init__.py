"""`recourse`: the smallest allowed change that gives a class."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Unpack, overload

from threshproof.circuit.oracle import Engine
from threshproof.model.axes import Point, Span
from threshproof.model.budget import Budget, Stopped
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.model.rows import ManyRows, OneRow, Row, Rows
from threshproof.queries.common.batches import RowOptions, each_row
from threshproof.queries.common.bisection import last_good
from threshproof.queries.common.changes import Changes, Goal, changed
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import Listing, whole_costs
from threshproof.queries.recourse.moves import (
    CANDIDATES,
    Limits,
    Moves,
    around,
    distance,
    fewest_shares,
    is_graded,
)
from threshproof.results.base import Results
from threshproof.results.recourse import Recourse

_MOST_KEPT = 4


class _Options(RowOptions, total=False):
    label: Any
    frozen: Iterable[str]
    increase_only: Iterable[str]
    decrease_only: Iterable[str]
    costs: Mapping[str, Any] | None


@overload
def recourse(model: Model, rows: OneRow, **options: Unpack[_Options]) -> Recourse: ...  # type: ignore[overload-overlap]
@overload
def recourse(model: Model, rows: ManyRows, **options: Unpack[_Options]) -> Results[Recourse]: ...
@overload
def recourse(
    model: Model, rows: object, **options: Unpack[_Options]
) -> Recourse | Results[Recourse]: ...
@limited
def recourse(
    model: Model,
    rows: Any,
    *,
    label: Any = None,
    frozen: Iterable[str] = (),
    increase_only: Iterable[str] = (),
    decrease_only: Iterable[str] = (),
    costs: Mapping[str, Any] | None = None,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Any:
    """The smallest change that gives each row the class `label`, or a proof that there is none.

    `label` defaults to the second of two classes, and to any other of more. The smallest change
    moves the fewest features, or the cheapest under `costs`, and no further than it must.
    Categories rise in the order in which the model lists them. No value becomes a special one.
    """
    check_engine(engine)
    target = (1 if len(model.classes) == 2 else None) if label is None else model.class_index(label)
    still, rising, falling = (
        frozenset(map(model.index, [names] if isinstance(names, str) else names))
        for names in (frozen, increase_only, decrease_only)
    )
    limits = Limits(still | rising, still | falling)
    answer = partial(_recourse, target, limits, whole_costs(model, costs)[0], engine)
    return each_row(Rows(model, rows), answer, time_limit, jobs)


def _recourse(
    target: int | None,
    limits: Limits,
    costs: Sequence[int] | None,
    engine: Engine,
    row: Row,
    budget: Budget,
) -> Recourse:
    model, point, own = row.model, row.point, row.winner
    fields: dict[str, Any] = {"target": None if target is None else model.classes[target]}
    if own is None or own == target:
        return row.answer(Recourse, outcome="unknown" if own is None else "unneeded", **fields)
    changes = Changes(model, point, Goal(own, target), engine)
    if model.is_one_test and not model.rules and engine == "greedy":
        changes.box, listing = _moves(model, 1 - own, limits).smallest(point, costs, budget)
    else:
        allowed = enumerate(map(limits.allowed, range(len(point)), model.features, point))
        changes.box = {f: domain for f, domain in allowed if domain != model.axes[f].domain}
        listing = _searched(changes, costs, budget)
    fields |= {"box": changes.box, "stopped": listing.stopped}
    if not listing.sets:
        return row.answer(
            Recourse, outcome="impossible" if listing.complete else "unknown", **fields
        )
    moves = model.values(changes.witness(listing.sets[0]), listing.sets[0])
    return row.answer(Recourse, outcome="found", changes=moves, smallest=listing.shortest, **fields)


def _moves(model: Model, target: int, limits: Limits) -> Moves:
    kept: dict[object, Moves] = model.memo("moves", dict)
    if (moves := kept.get((target, limits))) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        moves = kept[target, limits] = Moves(model, target, limits)
    return moves


def _searched(changes: Changes, costs: Sequence[int] | None, budget: Budget) -> Listing:
    """A listing of the one smallest change, if there is any, from the engine's oracle."""
    model, point = changes.model, changes.point
    listing = changes.listing(1, costs, budget.share(1.2))
    if not (candidates := listing.sets):
        return listing
    if not costs and not model.is_binary and model.is_additive and not listing.stopped:
        others = changes.listing(CANDIDATES, None, budget.share(3)).sets
        candidates = [moves for moves in others if len(moves) == len(candidates[0])] or candidates
    witnesses = (_tightened(changes, changes.witness(moves), budget) for moves in candidates)
    found = ({f: witness[f] for f in changed(point, witness)} for witness in witnesses)
    listing.sets = [min(found, key=partial(distance, model, point))]
    return listing


def _tightened(changes: Changes, witness: Point, budget: Budget) -> Point:
    """A witness that moves the same features less: first all in step, then each on its own."""
    point, axes, features = changes.point, changes.model.axes, changes.model.features
    moved = changed(point, witness)
    allowed = {f: changes.box.get(f, axes[f].domain) for f in moved}
    graded = [f for f in moved if is_graded(features[f], point[f])]
    best = witness

    def reaches(limits: dict[int, Span]) -> bool:
        nonlocal best
        box = dict(changes.keeping_all_but(moved))
        for feature, (low, high) in limits.items():
            spans = ((max(a, low), min(b, high)) for a, b in allowed[feature])
            box[feature] = tuple((a, b) for a, b in spans if a <= b)
        found = changes.oracle(budget, surely=True).find({**changes.box, **box}, budget)
        best = found or best
        return found is not None

    def between(feature: int, code: Number) -> Span:
        return min(code, point[feature]), max(code, point[feature])

    with suppress(Stopped):  # the best so far is a real witness
        if graded:
            fewest_shares(lambda n: reaches({f: around(features[f], point[f], n) for f in graded}))
        for feature in graded:
            limits = {f: between(f, best[f]) for f in graded}

            def holds(
                code: Number,
                feature: int = feature,
                limits: dict[int, Span] = limits,
            ) -> bool:
                return reaches(limits | {feature: between(feature, code)})

            last_good(features[feature], best[feature], point[feature], holds)
    return best
