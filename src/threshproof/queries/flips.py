"""`robustness` and `recourse`: the smallest change that alters a class."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from threshproof.model.answers.changes import Recourse, Robustness
from threshproof.model.axes import Domain, Point
from threshproof.model.budget import Budget
from threshproof.model.features import ordinary
from threshproof.model.model import Model
from threshproof.model.oracle import Engine
from threshproof.model.rows import Row, Rows
from threshproof.queries.batches import each_row
from threshproof.queries.changes import Changes, Goal, changed
from threshproof.queries.engines import check_engine
from threshproof.queries.extents import tightened
from threshproof.queries.limits import limited
from threshproof.queries.listings import whole_costs

_CANDIDATES = 12


@limited
def robustness(
    model: Model,
    rows: Any = None,
    *,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
) -> Any:
    """The fewest feature changes that alter each row's class, with a witness.

    With no rows: the distribution of that number over all inputs, with its mean and maximum.
    """
    check_engine(engine)
    if rows is None:
        from threshproof.queries.profiles import profile

        return profile(model, Budget(time_limit))
    return each_row(Rows(model, rows), partial(_fewest_flips, engine), time_limit, jobs)


def _fewest_flips(engine: Engine, row: Row, budget: Budget) -> Robustness:
    if row.winner is None:
        return row.answer(Robustness, lower=0)
    lower, witness, stopped = Changes(row.model, row.point, Goal(row.winner), engine).fewest(budget)
    if witness is None:
        return row.answer(Robustness, lower=max(lower, 1) if stopped else None, stopped=stopped)
    moves = row.model.values(witness, changed(row.point, witness))
    return row.answer(
        Robustness, lower=max(lower, 1), upper=len(moves), witness=moves, stopped=stopped
    )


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
