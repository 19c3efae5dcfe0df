"""Reasons and why-nots: of a row, or of a whole class."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Compiled, Goal, compiled, replayed
from threshproof.core.axes import Point
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError
from threshproof.model.model import Model
from threshproof.properties.examples import readable
from threshproof.queries.choose import choose, solve
from threshproof.queries.explain.inflation import in_values, inflated
from threshproof.queries.options import refuse
from threshproof.results.explanations import Explanation, Values
from threshproof.rows.images import pixels
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.search.listing import Listing, Wanted
from threshproof.search.sides import Sides
from threshproof.search.solver import OfClass
from threshproof.solvers.engines import Engine

# For each option that changes the question, the others that it can be combined with.
_COMPATIBLE = {
    "precision": set[str](),
    "active": {"k", "engine"},
    "top": {"k", "costs", "rather_than", "widen", "engine"},
    "widen": {"k", "costs", "rather_than", "top", "engine"},
}


def check_combination(asked: set[str], has_rows: bool) -> None:
    """Raises unless the options of `explain` that were `asked` for go together."""
    if not has_rows and (extra := asked - {"k", "costs", "engine"}):
        raise InputError(f"{min(extra)} is a question about rows, and there are none")
    for option in sorted(asked & set(_COMPATIBLE)):
        refuse(option, sorted(asked - _COMPATIBLE[option] - {option}))


@dataclass(frozen=True)
class ReasonRequest:
    """What `explain` was asked. `rival` is the one class that the row's must outrank, if any."""

    wanted: Wanted = field(default=Wanted())
    cost_scale: int = 1
    engine: Engine = "greedy"
    why_not: bool = False
    rival: int | None = None
    widen: bool = False
    near: Neighbourhood | None = None

    def of_class(self, model: Model, winner: int, budget: Budget) -> Explanation:
        listing = class_reasons(model, winner, self.engine, self.wanted, budget)
        network = compiled(model)
        orders = (network.weights(winner).largest_first(each, each) for each in listing.sets)
        reasons = list(map(model.scope.values, listing.sets, orders))
        if any(axis.dtype != "int" for axis in model.scope.axes):
            _shorten(network, reasons)
        about: dict[str, Any] = {"model": model, "scope": model.scope, "reasons": reasons}
        return Explanation(label=model.classes[winner], **about, **self._fields(listing))

    def of_any_row(self, row: Decision, budget: Budget) -> Explanation:
        """A row that has the rival class gets its reason against all the others."""
        return (replace(self, rival=None) if row.winner == self.rival else self).of_row(row, budget)

    def of_row(self, row: Decision, budget: Budget) -> Explanation:
        row, box, ball = row.near(self.near)
        model, scope, point, own = row.model, row.scope, row.point, row.winner
        if own is None:
            return row.answer(Explanation, reasons=[])
        if own == self.rival:
            raise InputError(f"the class is {model.classes[own]}, so it cannot be rather than that")
        goal = Goal(own, self.rival, outright=False)
        sides = solve(model, scope, goal, self.engine, box, ball)
        if self.why_not:
            listing = sides.changes(point, self.wanted, budget)
        else:
            wanted = self._by_whole_pixels(model, sides)
            listing = row_reasons(row, sides, wanted, budget.share(1 + self.widen))
        features = {feature for each in listing.sets for feature in each}
        ranked = row.compiled.weights(own, self.rival).largest_first(point, features)
        places = {feature: place for place, feature in enumerate(ranked)}
        orders = [sorted(each, key=places.__getitem__) for each in listing.sets]
        extra: dict[str, Any] = {"needed": None if listing.minimal else listing.needed}
        if self.near:
            extra["flips"] = self.near.flips
            extra["neighbourhood"] = None if self.near.epsilon is None else self.near
        if self.why_not:
            reached = (replayed(row.compiled, goal, point, each) for each in listing.sets)
            moves = list(map(scope.values, reached, orders))
            witnesses = moves if box else [readable(row.compiled, each) for each in moves]
            extra |= {"kind": "why-not", "witnesses": witnesses}
        if self.widen:
            boxes = (inflated(sides, scope, each, budget) for each in listing.sets)
            extra["widened"] = list(map(partial(in_values, scope), boxes, orders))
            listing.stopped = listing.stopped or budget.spent
        return row.answer(
            Explanation,
            reasons=[scope.values(point, order) for order in orders],
            rather_than=None if self.rival is None else model.classes[self.rival],
            **self._fields(listing) | extra,
        )

    def _by_whole_pixels(self, model: Model, sides: Sides) -> Wanted:
        """A colour pixel's channels stay together, unless shortest or cheapest sets are sought."""
        if self.wanted != Wanted() or sides.solvers.possible.finds_shortest:
            return self.wanted
        groups = pixels(model)
        return Wanted(groups=groups) if len(groups) < len(model.features) else self.wanted

    def _fields(self, listing: Listing) -> dict[str, Any]:
        priced = listing.sets if self.wanted.costs else []
        return {
            "minimal": listing.minimal,
            "shortest": listing.shortest,
            "complete": listing.complete,
            "stopped": listing.stopped,
            "costs": [self.wanted.price(each) / self.cost_scale for each in priced],
        }


def row_reasons(row: Decision, sides: Sides, wanted: Wanted, budget: Budget) -> Listing:
    """A row's reasons. If none is found, the whole row is one."""
    listing = sides.reasons(row.point, wanted, budget)
    if listing.sets:
        return listing
    return replace(listing, sets=[{feature: row.point[feature] for feature in row.compiled.used}])


def class_reasons(
    model: Model, winner: int, engine: Engine, wanted: Wanted, budget: Budget
) -> Listing:
    """The prime implicants of a class."""

    def example(budget: Budget) -> Point | None:
        return solve(model, model.scope, Goal(winner, winner), engine).decide({}, budget)

    of_class = OfClass(example, choose(compiled(model).allowed, engine))
    sides = solve(model, model.scope, Goal(winner), engine, lists_all=True)
    return sides.implicants(of_class, wanted, budget)


def _shorten(model: Compiled, reasons: list[Values]) -> None:
    """Any number of a bin makes a reason as good, but two reasons must not become the same."""
    seen = {frozenset(reason.items()) for reason in reasons}
    for place, short in enumerate([readable(model, reason) for reason in reasons]):
        if (key := frozenset(short.items())) not in seen:
            seen.add(key)
            reasons[place] = short
