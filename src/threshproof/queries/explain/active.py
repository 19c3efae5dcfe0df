"""The fewest of a row's features to leave as they are that keep its class, with the rest at 0.

Such a set is a change from the empty row into the class, by the row's own values alone.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import cast

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal, replayed
from threshproof.core.axes import BIT
from threshproof.core.budget import DEFAULT_ROW_SECONDS, Budget
from threshproof.core.caches import per_object
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number
from threshproof.model.derived import score_of
from threshproof.model.features import Feature, Numeric, unnamed
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model
from threshproof.model.rounding import error_bounds
from threshproof.model.scope import Scope
from threshproof.queries.batches import Part
from threshproof.queries.choose import solve
from threshproof.results.active import ActiveCounts, OwnValues
from threshproof.results.explanations import Explanation
from threshproof.rows.reader import Row, Rows
from threshproof.search.listing import Listing, Wanted
from threshproof.solvers.engines import Engine

_LEAST_SECONDS = 0.05


def check_can_be_off(model: Model) -> None:
    for feature in model.features:
        if not (feature.has(0) if isinstance(feature, Numeric) else feature.axis == BIT):
            raise InputError(
                "active inputs are a question about binary features and counts, and "
                f"{quoted(feature.name)} is neither binary nor a number whose range holds 0"
            )


@dataclass(frozen=True)
class ActiveRequest:
    wanted: Wanted
    engine: Engine

    def of_row(self, row: Decision, budget: Budget) -> Explanation:
        return _answer(row, None if row.winner is None else self._sets(row, row.winner, budget))

    def _sets(self, row: Decision, own: int, budget: Budget) -> Listing:
        """The minimal sets, each with its weightiest feature first. The whole row is always one."""
        point, axes, goal = row.point, row.scope.axes, Goal(own, own)
        off = (0,) * len(point)
        box = {
            feature: tuple((end, end) for end in sorted({0, code}))
            for feature, code in enumerate(point)
            if not code or axes[feature] != BIT
        }
        sides = solve(row.model, row.scope, goal, self.engine, box)
        listing = sides.changes(off, self.wanted, budget)
        for kept in listing.sets:
            replayed(row.compiled, goal, off, kept)
        if not listing.sets:
            whole = {feature: code for feature, code in enumerate(point) if code}
            listing = Listing([whole]).unproved(listing.stopped)
        term = row.compiled.weights(own).gate.term

        def place(feature: int) -> tuple[Number, int]:
            return term(feature, point[feature]) - term(feature, 0), feature

        sets = [{f: point[f] for f in sorted(kept, key=place)} for kept in listing.sets]
        is_only = not sets[0] and listing.minimal
        return replace(listing, sets=list(sets), complete=listing.complete or is_only)

    def in_bulk(self, rows: Rows, budget: Budget) -> Iterator[Part]:
        """Sparse rows of a model with no hidden layer, at a cost that follows their own sizes."""
        for number in range(len(rows)):
            seconds = max(budget.remaining / (len(rows) - number), _LEAST_SECONDS)
            if seconds == math.inf:
                seconds = DEFAULT_ROW_SECONDS
            answer = None
            with suppress(InputError):  # it is reported when the row is read again
                answer = self._of_sparse(rows, number, budget.within(seconds))
            yield Part(1, [] if answer else [0], cast(Callable[[int], Explanation], answer))

    def _of_sparse(
        self, rows: Rows, number: int, budget: Budget
    ) -> Callable[[int], Explanation] | None:
        """What makes a row's answer when that is read, or None if the row needs the long way."""
        values = rows.nonzero(number)
        if None in values.values():
            return None
        small = _restricted(rows.model, rows.scope_for(values), values)
        part = Decision.of(small, Row(small.scope, (1,) * len(values)))
        if part.winner is None:
            return None
        listing, own = self._sets(part, part.winner, budget), list(values)
        sets = [{own[place]: values[own[place]] for place in kept} for kept in listing.sets]
        return partial(_in_full, rows, number, values, part.winner, replace(listing, sets=[*sets]))


def _in_full(
    rows: Rows, number: int, values: Mapping[int, Number], own: int, listing: Listing, _: int
) -> Explanation:
    """The answer for a sparse row, with a code for every feature."""
    row = rows.holding(number, (0,) * len(rows.model.features), values)
    decision = Decision(rows.model, row.scope, row.point, row.number, own)
    return _answer(decision, listing, len(values))


def _answer(row: Decision, listing: Listing | None, on: int | None = None) -> Explanation:
    """`on` is the number of the row's features that are not 0, if that is known."""
    kind: Callable[..., Explanation] = Explanation
    source = row.model.source
    if not row.model.scope.is_binary or row.scope.widened or (source and source.vectorizer):
        kind = partial(ActiveCounts, on=len(row.point) - row.point.count(0) if on is None else on)
        row = replace(row, scope=OwnValues.of(row.scope))
    if listing is None:
        return row.answer(kind, reasons=[], kind="active")
    return row.answer(
        kind,
        reasons=[row.scope.values(row.point, kept) for kept in listing.sets],
        kind="active",
        minimal=listing.minimal,
        shortest=listing.shortest,
        complete=listing.complete,
        stopped=listing.stopped,
    )


def _restricted(model: Model, scope: Scope, values: Mapping[int, Number]) -> Model:
    """The model with a bit for each of some values, which is 0 without it, as all others are.

    Its numbers are in the first layer's scale, and it rounds as the model does within `scope`.
    """
    rows, biases = _at_zero(model)
    weights = [[_rise(model.features[f], row[f], x) for f, x in values.items()] for row in rows]
    rounding = [bound * model.layers[0].scale for bound in error_bounds(model, scope)]
    layer = Layer(weights, biases, rounding=rounding)
    return Model(unnamed(len(values)), [layer], classes=model.classes, ties=model.ties)


def _rise(feature: Feature, weight: int | Table, value: Number) -> Number:
    if not isinstance(weight, Table):
        return weight * value
    return Fraction(score_of(feature, weight, value) - score_of(feature, weight, 0))


@per_object
def _at_zero(model: Model) -> tuple[list[tuple[int | Table, ...]], list[Number]]:
    """Each score's weights, and its value where every feature is 0."""
    rows, totals = list(model.layers[0].weights), list[Number]()
    for row, bias in zip(rows, model.layers[0].biases, strict=True):
        pairs = zip(model.features, row, strict=True)
        totals.append(bias + sum(score_of(f, w, 0) for f, w in pairs if isinstance(w, Table)))
    return rows, totals
