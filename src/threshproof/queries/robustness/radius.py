"""Bounds on the least epsilon within which a row's class can be altered, by bisection."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import count
from typing import Any

from threshproof.circuit.circuit import Circuit
from threshproof.conditions.examples import MOST_READ, rounded
from threshproof.conditions.properties import Outcome
from threshproof.model.axes import Axis, Point, corners
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.errors import InputError, no_such
from threshproof.model.features import Binary, Numeric, ordinary
from threshproof.model.model import Model
from threshproof.model.neighbourhood import Near, Neighbourhood, distance, is_amount
from threshproof.model.numbers import Number, exact
from threshproof.model.rows import Row
from threshproof.queries.common.changes import changed
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.results.around import Radius
from threshproof.results.explanations import Values

_CLOSE = Fraction(1, 2**10)
"""Floats are too many to tell apart. Bounds that are this near, as a ratio, are an answer."""
_CLOSER = Fraction(1, 2**30)
"""The same for a model with no hidden layer, where steps cost little."""
_TINY = Fraction(1, 2**100)
"""Or this near, as a part of the widest range: a row can lie on the very edge of its class."""
_ENDLESS = 2**127
_FIRST_SLICE = 0.5
_FURTHEST = 2**20
"""An inferred range has no end. The search gives up at so many times its width."""


def radius_question(
    model: Model, rows: Any, norm: Any, engine: Choice
) -> Callable[[Row, Budget], Radius]:
    if norm not in ("inf", math.inf):
        raise no_such("norm", norm, ("flips", "inf"))
    if rows is None:
        raise InputError("the least epsilon is a question about rows, and there are none")
    Neighbourhood.of(model, 0, None)  # refuses a model that has no numbers
    return partial(_least_epsilon, engine)


def _least_epsilon(engine: Choice, row: Row, budget: Budget) -> Radius:
    if row.winner is None:
        return row.answer(Radius, lower=0)
    search, stopped = _Bisection(row, row.winner, engine), None
    try:
        search.run(budget)
    except Stopped as stop:
        stopped = None if search.is_within(_CLOSE) else stop.limit
    with suppress(Stopped):
        search.tidy()
    model, point, _ = search.near
    ends: dict[str, Any] = {"lower": search.lower, "upper": search.upper, "witness": search.witness}
    label = row.model.classes[row.winner]
    return Radius(label=label, row=row.number, model=model, point=point, stopped=stopped, **ends)


class _Bisection:
    """`near` is the widest neighbourhood that the bounds rest on, so it gives their scope."""

    def __init__(self, row: Row, own: int, engine: Choice) -> None:
        self._row, self._own, self._engine = row, own, engine
        self.near = self._around(0)
        self.lower: Number | None = 0
        self.upper: Number | None = None
        self.witness: Values | None = None
        self._refuted: Number | None = None
        """The least epsilon that is known to hold the witness, which may be at a rounded end."""
        features, axes = row.model.features, row.model.axes
        self._movable = {
            place: Axis((), (feature.inferred and feature.wider) or feature.axis.dtype)
            for place, (feature, code) in enumerate(zip(features, row.point, strict=True))
            if is_amount(feature) and code not in feature.special_codes
        }
        """The type of each number that epsilon can move."""
        widths = [
            distance(features[f], axes[f].domain[0][0], axes[f].domain[-1][1])
            for f in self._movable
        ]
        self._width: Number = max(widths, default=0) or 1
        self._scale: Number = max((w for w in widths if w < _ENDLESS), default=0) or 1
        """The widest range that has ends. A scorecard's may hold every float."""

    def _around(self, epsilon: Number) -> Near:
        return Neighbourhood(epsilon, fractional=True).around(self._row.model, self._row.point)

    def is_within(self, gap: Fraction) -> bool:
        if self.lower is None or self._refuted is None:
            return self.lower is None
        return self._refuted - self.lower <= max(self._refuted * gap, self._scale * _TINY)

    def run(self, budget: Budget) -> None:
        """Sizes near the answer are the hard ones, so both bounds close in by short attempts."""
        gap = _CLOSER if self._row.model.is_additive else _CLOSE
        for turn in count():
            undecided: dict[Number, Limit] = {}
            while (epsilon := self._next(undecided, gap)) is not None:
                budget.check()
                if limit := self._try(epsilon, budget.within(_FIRST_SLICE * 3**turn)):
                    undecided[epsilon] = limit
                low, high = self.lower or 0, self._refuted
                undecided = {e: x for e, x in undecided.items() if low <= e < (high or e + 1)}
            if self.is_within(gap):
                return
            if Limit.TIME not in undecided.values():
                raise Stopped(next(iter(undecided.values()), Limit.METHOD))

    def _next(self, undecided: dict[Number, Limit], gap: Fraction) -> Number | None:
        """The size to try: below those that were left undecided in this turn, or above them."""
        if self.lower is None or self.is_within(gap):
            return None
        if self._refuted is None:
            epsilon = max(self._width, 4 * max([self.lower, *undecided]))
            if epsilon <= self._width * _FURTHEST and len(undecided) < 2:
                return epsilon
        if not undecided:
            return None if self._refuted is None else self._between(self.lower, self._refuted)
        # A size next to one that ran out of time will do so too.
        first, last, is_slow = min(undecided), max(undecided), Limit.TIME in undecided.values()
        least = Fraction(last - first, 4) + last * (Fraction(1, 8) if is_slow else gap / 4)
        for low, high in ((self.lower, first), (last, self._refuted or last)):
            if high - low > least and (epsilon := self._between(low, high)) not in undecided:
                return epsilon
        return None

    def _between(self, low: Number, high: Number) -> Number:
        """A size from `low` to below `high`: about halfway, or lower while `low` is tiny."""
        middle = min(Fraction(low + high, 2 if low * 8 > high else 8), max(self._scale, 8 * low))
        is_whole = all(axis.dtype == "int" for axis in self._movable.values())
        return max(low, Axis((), "int" if is_whole else "float64").floor(middle))

    def _try(self, epsilon: Number, budget: Budget) -> Limit | None:
        model, point, inputs = near = self._around(epsilon)
        found = decide(Outcome(model, inputs, self._own, always=True), self._engine, budget)
        if found.counterexample is not None:
            codes = model.codes(found.counterexample)
            moved = [f for f in self._movable if codes[f] != point[f]]
            self.upper = exact(max(distance(model.features[f], point[f], codes[f]) for f in moved))
            self._refuted = min(self.upper, epsilon)
            self.witness, self.near = model.values(codes, moved), near
        elif not found.stopped:
            self.lower = self._beyond(near, epsilon)
            self.near = near if self.upper is None else self.near
        return found.stopped

    def tidy(self) -> None:
        """Draw each of a few moves back to the row or to a bin's edge, and shorten it."""
        model, point, _ = self.near
        if not self.witness or len(self.witness) > MOST_READ:
            return
        moves, upper = model.codes(self.witness), self.upper or 0
        ruled = Circuit(model.axes, model.allowed)

        def length(f: int, code: Number) -> Number:
            return distance(model.features[f], point[f], code)

        def holds(other: Point) -> bool:
            is_near = all(length(f, other[f]) <= upper for f in moves)
            return is_near and ruled.holds(other) and self._own not in model.possible(other)

        found = tuple(moves.get(f, code) for f, code in enumerate(point))
        for f, code in moves.items():
            feature = model.features[f]
            edges = corners(feature.axis.cells(feature.cuts, ordinary(feature)))
            nearer = [x for x in edges if min(point[f], code) < x < max(point[f], code)]
            codes = [point[f], *sorted(nearer, key=partial(length, f))[:MOST_READ]]
            found = next(filter(holds, ((*found[:f], x, *found[f + 1 :]) for x in codes)), found)
        moved = changed(point, found)
        found = rounded(found, {f: model.features[f] for f in moved}, holds)
        self.upper = exact(max(length(f, found[f]) for f in moved))
        self.witness = model.values(found, changed(point, found))

    def _beyond(self, near: Near, epsilon: Number) -> Number | None:
        """A bound on how near an input outside a neighbourhood can be, or None if there is none."""
        nearest = []
        for place, axis in self._movable.items():
            feature, domain = near.model.features[place], near.inputs.box[place]
            spans = feature.axis.domain[isinstance(feature, Numeric) and feature.missing :]
            if not feature.inferred and domain == spans:
                continue
            if isinstance(feature, Binary) and not feature.inferred:
                nearest.append(distance(feature, 0, 1))
            elif axis.dtype == "int":
                nearest.append(axis.above(epsilon))
            else:  # any larger epsilon might be rounded to the next float
                nearest.append(epsilon)
        return exact(max(epsilon, min(nearest))) if nearest else None
