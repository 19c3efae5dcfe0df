"""`recourse`: the smallest allowed change that gives a class."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

from threshproof.circuit.oracle import Engine
from threshproof.model.axes import Domain, Point
from threshproof.model.budget import Budget, Stopped
from threshproof.model.features import ordinary
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.model.rows import Row, Rows
from threshproof.queries.common.batches import each_row
from threshproof.queries.common.bisection import last_good, width
from threshproof.queries.common.changes import Changes, Goal, changed
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import whole_costs
from threshproof.results.changes import Recourse

_CANDIDATES = 12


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
        {model.index(name) for name in ([names] if isinstance(names, str) else names)}
        for names in (frozen, increase_only, decrease_only)
    )
    answer = partial(
        _recourse, target, still | rising, still | falling, whole_costs(model, costs)[0], engine
    )
    return each_row(Rows(model, rows), answer, time_limit, jobs)


def _allowed(row: Row, cannot_fall: set[int], cannot_rise: set[int]) -> dict[int, Domain]:
    box = {}
    for index, (feature, code) in enumerate(zip(row.model.features, row.point, strict=True)):
        spans = list(ordinary(feature))
        if code in feature.special_codes:  # it is neither high nor low
            is_held = index in cannot_fall or index in cannot_rise
            spans = sorted([(code, code), *([] if is_held else spans)])
        else:
            spans = [
                (
                    max(a, code) if index in cannot_fall else a,
                    min(b, code) if index in cannot_rise else b,
                )
                for a, b in spans
            ]
        domain = tuple((low, high) for low, high in spans if low <= high)
        if domain != feature.axis.domain:
            box[index] = domain
    return box


def _recourse(
    target: int | None,
    cannot_fall: set[int],
    cannot_rise: set[int],
    costs: Sequence[int] | None,
    engine: Engine,
    row: Row,
    budget: Budget,
) -> Recourse:
    model, point, own = row.model, row.point, row.winner
    fields: dict[str, Any] = {"target": None if target is None else model.classes[target]}
    if own is None or own == target:
        return row.answer(Recourse, outcome="unknown" if own is None else "unneeded", **fields)
    box = _allowed(row, cannot_fall, cannot_rise)
    changes = Changes(model, point, Goal(own, target), engine, box)
    listing = changes.listing(1, costs, budget.share(1.2))
    fields |= {"box": box, "stopped": listing.stopped}
    if not listing.sets:
        return row.answer(
            Recourse, outcome="impossible" if listing.complete else "unknown", **fields
        )
    candidates = listing.sets
    if not costs and not model.is_binary and model.is_additive and not listing.stopped:
        others = changes.listing(_CANDIDATES, None, budget.share(3)).sets
        candidates = [moves for moves in others if len(moves) == len(candidates[0])] or candidates
    witnesses = (tightened(changes, changes.witness(moves), budget) for moves in candidates)
    best = changes.witness(dict(enumerate(min(witnesses, key=partial(_distance, model, point)))))
    moves = model.values(best, changed(point, best))
    return row.answer(Recourse, outcome="found", changes=moves, smallest=listing.shortest, **fields)


def _distance(model: Model, point: Point, other: Point) -> Fraction:
    """The sum of the moves, each as a share of its feature's range."""
    total = Fraction(0)
    for feature in changed(point, other):
        domain = model.axes[feature].domain
        total += abs(Fraction(other[feature] - point[feature], domain[-1][1] - domain[0][0]))
    return total


def tightened(changes: Changes, witness: Point, budget: Budget) -> Point:
    """A witness that moves the same features less: first all in step, then each on its own."""
    point, axes = changes.point, changes.model.axes
    moved = changed(point, witness)
    allowed = {f: changes.box.get(f, axes[f].domain) for f in moved}
    graded = [
        f
        for f in moved
        if axes[f].size != 2 and point[f] not in changes.model.features[f].special_codes
    ]
    best = witness

    def reaches(limits: dict[int, tuple[Number, Number]]) -> bool:
        nonlocal best
        box = dict(changes.keeping_all_but(moved))
        for feature, (low, high) in limits.items():
            spans = ((max(a, low), min(b, high)) for a, b in allowed[feature])
            box[feature] = tuple((a, b) for a, b in spans if a <= b)
        found = changes.oracle(budget, surely=True).find({**changes.box, **box}, budget)
        best = found or best
        return found is not None

    def around(feature: int, share: Fraction) -> tuple[Number, Number]:
        axis = axes[feature]
        reach = share * width(changes.model.features[feature])
        return axis.ceil(point[feature] - reach), axis.floor(point[feature] + reach)

    def between(feature: int, code: Number) -> tuple[Number, Number]:
        return min(code, point[feature]), max(code, point[feature])

    with suppress(Stopped):  # the best so far is a real witness
        low, high = Fraction(0), Fraction(1)
        for _ in range(10 if graded else 0):
            middle = (low + high) / 2
            low, high = (
                (low, middle) if reaches({f: around(f, middle) for f in graded}) else (middle, high)
            )
        for feature in graded:
            limits = {f: between(f, best[f]) for f in graded}

            def holds(
                code: Number,
                feature: int = feature,
                limits: dict[int, tuple[Number, Number]] = limits,
            ) -> bool:
                return reaches(limits | {feature: between(feature, code)})

            last_good(changes.model.features[feature], best[feature], point[feature], holds)
    return best
