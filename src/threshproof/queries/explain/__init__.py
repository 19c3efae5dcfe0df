"""`explain`: why a row, or a whole class, gets its decision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack, overload

from threshproof.circuit.oracle import Engine
from threshproof.model.budget import Budget
from threshproof.model.errors import InputError
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Neighbourhood
from threshproof.model.rows import ManyRows, OneRow, Row, Rows
from threshproof.queries.common.batches import InBulk, RowOptions, each_row, suits_gains
from threshproof.queries.common.changes import Changes, Goal, switching_on
from threshproof.queries.common.engines import check_engine
from threshproof.queries.common.limits import limited
from threshproof.queries.common.listings import Listing, check_count, whole_costs
from threshproof.queries.explain.inflation import in_values, widened
from threshproof.queries.explain.of_class import class_reasons
from threshproof.queries.explain.of_row import row_reasons
from threshproof.queries.explain.weights import Weights, weightiest_first
from threshproof.results.base import Results
from threshproof.results.explanations import Explanation, Values
from threshproof.results.factors import Ranked
from threshproof.results.witnesses import readable


class _Options(RowOptions, total=False):
    k: int | None
    why_not: bool
    rather_than: Any
    costs: Mapping[str, Any] | None
    widen: bool
    flips: int | None
    epsilon: Any
    precision: Any
    distribution: Any
    active: bool


@overload
def explain(
    model: Model, rows: None = None, **options: Unpack[_Options]
) -> Results[Explanation]: ...
@overload
def explain(model: Model, rows: OneRow, **options: Unpack[_Options]) -> Explanation: ...  # type: ignore[overload-overlap]
@overload
def explain(model: Model, rows: ManyRows, **options: Unpack[_Options]) -> Results[Explanation]: ...
@overload
def explain(model: Model, rows: OneRow, *, top: int, **options: Unpack[_Options]) -> Ranked: ...  # type: ignore[overload-overlap]
@overload
def explain(
    model: Model, rows: ManyRows, *, top: int, **options: Unpack[_Options]
) -> Results[Ranked]: ...
@overload
def explain(
    model: Model, rows: object, *, top: int | None = None, **options: Unpack[_Options]
) -> Explanation | Results[Explanation]: ...
@limited
def explain(
    model: Model,
    rows: Any = None,
    *,
    k: int | None = 1,
    why_not: bool = False,
    rather_than: Any = None,
    costs: Mapping[str, Any] | None = None,
    widen: bool = False,
    flips: int | None = None,
    epsilon: Any = None,
    precision: Any = None,
    distribution: Any = None,
    active: bool = False,
    top: int | None = None,
    engine: Engine = "greedy",
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Any:
    """The `k` shortest reasons that force a class, or all of them if `k` is None.

    One row gives an Explanation. A table gives Results with one for each row, and no rows gives one
    for each class. With `costs` by feature name, the cheapest come first. Answers go by the
    column `id`, or else by a DataFrame's index.

    These ask something else of a row:

    - `why_not`: the sets of features whose change can alter the class.
    - `rather_than`: why the class outranks this one other class.
    - `widen`: also the ranges and sets of categories that still force the class.
    - `flips`: reasons that withstand changes to at most this many other features.
    - `epsilon`: reasons that withstand moves of the other numbers by at most this, as in `verify`.
    - `precision`: a small set that gives the class with at least this probability, certified,
      under `distribution` (as in `bounds`).
    - `active`: the fewest binary inputs to leave on that keep the class with the rest off.
    - `top`: also this many features that cost the row the most points against their best ordinary
      values, and whether they alone force its class. Best is for the class `rather_than`, which is
      by default the second of two.
    """
    check_engine(engine)
    check_count("k", k, 1)
    check_count("flips", flips, 0)
    check_count("top", top, 1)
    asked = {
        "why_not": why_not,
        "widen": widen,
        "active": active,
        "costs": bool(costs),
        "k": k != 1,
    }
    asked |= {"flips": flips is not None, "precision": precision is not None}
    asked |= {"epsilon": epsilon is not None, "top": top is not None}
    asked |= {"rather_than": rather_than is not None, "engine": engine != "greedy"}
    if id is not None and rows is None:
        raise InputError("id names a column of the rows, and there are none")
    _check_options({name for name, is_given in asked.items() if is_given}, rows is not None)
    if distribution is not None and precision is None:
        raise InputError("a distribution is used only with precision")
    rival = None if rather_than is None else model.class_index(rather_than)
    wanted = rival
    if top and len(model.classes) == 2:  # it only says which way is best
        rival, asked["rather_than"] = None, False
    near = None if epsilon is None else Neighbourhood.of(model, epsilon, flips)
    question = _Question(k, why_not, rival, *whole_costs(model, costs), widen, flips, engine, near)
    if rows is None:
        budget, places = Budget(time_limit), range(len(model.classes))
        return Results([question.of_class(model, c, budget.share(len(places) - c)) for c in places])
    batch = Rows(model, rows, id)
    if precision is not None:
        from threshproof.queries.explain.probabilistic import probabilistic_reasons

        return each_row(
            batch, probabilistic_reasons(model, precision, distribution), time_limit, jobs
        )
    if active:
        return each_row(batch, partial(_fewest_active, engine), time_limit, jobs)
    answer: Callable[[Row, Budget], Explanation] = question.of_row
    in_bulk: InBulk | None = None
    if not any(asked[name] for name in asked.keys() - {"top"}) and suits_gains(batch):
        from threshproof.queries.explain.arrays import reasons_in_bulk

        in_bulk = reasons_in_bulk
    if top:
        from threshproof.queries.explain.factors import Ranking

        ranking = Ranking.of(batch.model, top, wanted, engine)
        answer = partial(ranking.of_row, question.of_any_row)
        in_bulk = in_bulk and partial(ranking.in_bulk, in_bulk)
    return each_row(batch, answer, time_limit, jobs, in_bulk)


# For each option that changes the question, the others that it can be combined with.
_COMPATIBLE = {
    "precision": set[str](),
    "active": {"engine"},
    "top": {"k", "costs", "rather_than", "widen", "engine"},
    "widen": {"k", "costs", "rather_than", "top", "engine"},
}


def _check_options(given: set[str], has_rows: bool) -> None:
    if not has_rows and (extra := given - {"k", "costs", "engine"}):
        raise InputError(f"{min(extra)} is a question about rows, and there are none")
    for option in sorted(given & set(_COMPATIBLE)):
        if extra := given - _COMPATIBLE[option] - {option}:
            raise InputError(f"{option} cannot be combined with {min(extra)}")


@dataclass(frozen=True)
class _Question:
    k: int | None
    why_not: bool
    rival: int | None
    costs: Sequence[int] | None
    cost_scale: int
    widen: bool
    flips: int | None
    engine: Engine
    near: Neighbourhood | None

    def _fields(self, listing: Listing) -> dict[str, Any]:
        prices = self.costs
        costs = (
            [sum(prices[f] for f in each) / self.cost_scale for each in listing.sets]
            if prices
            else []
        )
        return {key: value for key, value in vars(listing).items() if key != "sets"} | {
            "costs": costs
        }

    def of_class(self, model: Model, winner: int, budget: Budget) -> Explanation:
        listing = class_reasons(model, winner, self.engine, self.k, self.costs, budget)
        reasons = [model.values(x, Weights.of(model, winner).sorted(x)) for x in listing.sets]
        if any(axis.dtype != "int" for axis in model.axes):
            _shorten(model, reasons)
        return Explanation(
            label=model.classes[winner], model=model, reasons=reasons, **self._fields(listing)
        )

    def of_any_row(self, row: Row, budget: Budget) -> Explanation:
        """A row that has the rival class gets its reason against all the others."""
        return (replace(self, rival=None) if row.winner == self.rival else self).of_row(row, budget)

    def of_row(self, row: Row, budget: Budget) -> Explanation:
        row, box = self.near.boxed(row) if self.near else (row, {})
        model, point, own = row.model, row.point, row.winner
        if own is None:
            return row.answer(Explanation, reasons=[])
        if own == self.rival:
            raise InputError(f"the class is {model.classes[own]}, so it cannot be rather than that")
        changes = Changes(
            model, point, Goal(own, self.rival, outright=False), self.engine, box, self.flips
        )
        extra: dict[str, Any] = {"flips": self.flips, "neighbourhood": self.near}
        if self.why_not:
            listing = changes.listing(self.k, self.costs, budget)
        else:
            listing = row_reasons(changes, self.k, self.costs, budget.share(1 + self.widen))
            if not listing.sets:  # the whole row is always sufficient
                listing = Listing(
                    [{f: point[f] for f in model.used}], False, False, False, listing.stopped
                )
        features = {feature for each in listing.sets for feature in each}
        weights = Weights.of(model, own, self.rival).weigh(point, features)
        places = {feature: place for place, feature in enumerate(weightiest_first(weights))}
        orders = [sorted(each, key=places.__getitem__) for each in listing.sets]
        if self.why_not:
            moves = list(map(model.values, listing.sets, orders))
            witnesses = moves if box else [readable(model, each) for each in moves]
            extra |= {"kind": "why-not", "witnesses": witnesses}
        if self.widen:
            extra["widened"] = [
                in_values(model, widened(changes, each, budget), order)
                for each, order in zip(listing.sets, orders, strict=True)
            ]
            listing.stopped = listing.stopped or budget.spent
        return row.answer(
            Explanation,
            reasons=[model.values(point, order) for order in orders],
            rather_than=None if self.rival is None else model.classes[self.rival],
            **self._fields(listing) | extra,
        )


def _shorten(model: Model, reasons: list[Values]) -> None:
    """Any number of a bin makes a reason as good, but two reasons must not become the same."""
    seen = {frozenset(reason.items()) for reason in reasons}
    for place, short in enumerate([readable(model, reason) for reason in reasons]):
        if (key := frozenset(short.items())) not in seen:
            seen.add(key)
            reasons[place] = short


def _fewest_active(engine: Engine, row: Row, budget: Budget) -> Explanation:
    model, point, own = row.model, row.point, row.winner
    if not model.is_binary:
        raise InputError("active inputs are a question about binary features")
    if own is None:
        return row.answer(Explanation, reasons=[], kind="active")
    found = switching_on(model, point, own, engine).fewest(budget)
    on = [f for f, code in enumerate(point if found.witness is None else found.witness) if code]
    proved = len(on) == found.lower
    fields = {"minimal": proved, "shortest": proved, "stopped": None if proved else found.stopped}
    return row.answer(Explanation, reasons=[model.values(point, on)], kind="active", **fields)
