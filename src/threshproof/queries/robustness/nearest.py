"""How near a row the nearest input of another class is: in flips, or by bisection on epsilon."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal, compiled, reaches, replayed
from threshproof.core.axes import Axis, Point, changed, corners
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Binary, Numeric
from threshproof.properties.examples import MOST_READ, readable, rounded
from threshproof.properties.outcomes import Outcome
from threshproof.queries.choose import CLOSE, Choice, choose_closeness, solve
from threshproof.queries.verdicts import decide
from threshproof.results.explanations import Values
from threshproof.results.robustness import Radius, Robustness
from threshproof.rows.neighbourhoods import Near, Neighbourhood, distance, is_amount
from threshproof.search.bisection import Bisection

_TINY = Fraction(1, 2**100)
"""Bounds this near, as a part of the widest range, are an answer: a row can lie on an edge."""
_ENDLESS = 2**127
_FURTHEST = 2**20
"""An inferred range has no end. The search gives up at so many times its width."""


def fewest_flips(engine: Choice, row: Decision, budget: Budget) -> Robustness:
    if row.winner is None:
        return row.answer(Robustness, lower=0)
    goal = Goal(row.winner)
    lower, witness, stopped = solve(row.model, row.scope, goal, engine).nearest(row.point, budget)
    lower = max(lower, 1)  # the row itself has its class
    if witness is None:
        return row.answer(Robustness, lower=lower if stopped else None, stopped=stopped)
    moves = {feature: witness[feature] for feature in changed(row.point, witness)}
    values = row.scope.values(replayed(row.compiled, goal, row.point, moves), moves)
    return row.answer(
        Robustness,
        lower=lower,
        upper=len(moves),
        witness=readable(row.compiled, values),
        stopped=stopped if lower < len(moves) else None,
    )


def least_epsilon(engine: Choice, row: Decision, budget: Budget) -> Radius:
    if row.winner is None:
        return row.answer(Radius, lower=0)
    search, stopped = _LeastEpsilon(row, row.winner, engine), None
    try:
        search.run(budget)
    except Stopped as stop:
        stopped = None if search.is_within(CLOSE) else stop.limit
    with suppress(Stopped):
        search.tidy()
    scope, point, _ = search.near
    ends: dict[str, Any] = {"lower": search.lower, "upper": search.upper, "witness": search.witness}
    return replace(row, scope=scope, point=point).answer(Radius, stopped=stopped, **ends)


class _LeastEpsilon(Bisection[Number]):
    """`near` is the widest neighbourhood that the bounds rest on, so it gives their scope."""

    def __init__(self, row: Decision, own: int, engine: Choice) -> None:
        self._row, self._own, self._engine = row, own, engine
        self.near = self._around(0)
        self.lower: Number | None = 0
        self.upper: Number | None = None
        self.witness: Values | None = None
        self._refuted: Number | None = None
        """The least epsilon that is known to hold the witness, which may be at a rounded end."""
        features, axes = row.scope.features, row.scope.axes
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
        row = self._row
        return Neighbourhood(epsilon, fractional=True).around(row.model, row.scope, row.point)

    def is_within(self, gap: Fraction) -> bool:
        if self.lower is None or self._refuted is None:
            return self.lower is None
        return self._refuted - self.lower <= max(self._refuted * gap, self._scale * _TINY)

    @property
    def _gap(self) -> Fraction:
        return choose_closeness(self._row.model)

    @property
    def is_settled(self) -> bool:
        return self.is_within(self._gap)

    def is_open(self, size: Number) -> bool:
        return (self.lower or 0) <= size and (self._refuted is None or size < self._refuted)

    def next_size(self, undecided: dict[Number, Limit]) -> Number | None:
        """The size to try: below those that were left undecided in this turn, or above them."""
        if self.lower is None or self.is_settled:
            return None
        if self._refuted is None:
            epsilon = max(self._width, 4 * max([self.lower, *undecided]))
            if epsilon <= self._width * _FURTHEST and len(undecided) < 2:
                return epsilon
        if not undecided:
            return None if self._refuted is None else self._between(self.lower, self._refuted)
        # A size next to one that ran out of time will do so too.
        first, last, is_slow = min(undecided), max(undecided), Limit.TIME in undecided.values()
        least = Fraction(last - first, 4) + last * (Fraction(1, 8) if is_slow else self._gap / 4)
        for low, high in ((self.lower, first), (last, self._refuted or last)):
            if high - low > least and (epsilon := self._between(low, high)) not in undecided:
                return epsilon
        return None

    def _between(self, low: Number, high: Number) -> Number:
        """A size from `low` to below `high`: about halfway, or lower while `low` is tiny."""
        middle = min(Fraction(low + high, 2 if low * 8 > high else 8), max(self._scale, 8 * low))
        is_whole = all(axis.dtype == "int" for axis in self._movable.values())
        return max(low, Axis((), "int" if is_whole else "float64").floor(middle))

    def attempt(self, size: Number, budget: Budget) -> None:
        scope, point, inputs = near = self._around(size)
        claim = Outcome(self._row.model, scope, inputs, self._own, always=True)
        found = decide(claim, self._engine, budget)
        if found.stopped:
            raise Stopped(found.stopped)
        if found.counterexample is None:
            self.lower = self._beyond(near, size)
            self.near = near if self.upper is None else self.near
            return
        codes = scope.codes(found.counterexample)
        moves = [f for f in self._movable if codes[f] != point[f]]
        self.upper = exact(max(distance(scope.features[f], point[f], codes[f]) for f in moves))
        self._refuted = min(self.upper, size)
        self.witness, self.near = scope.values(codes, moves), near

    def tidy(self) -> None:
        """Draw each of a few moves back to the row or to a bin's edge, and shorten it."""
        scope, point, _ = self.near
        if not self.witness or len(self.witness) > MOST_READ:
            return
        moves, upper = scope.codes(self.witness), self.upper or 0
        model = compiled(self._row.model, scope)

        def length(f: int, code: Number) -> Number:
            return distance(scope.features[f], point[f], code)

        def holds(other: Point) -> bool:
            is_near = all(length(f, other[f]) <= upper for f in moves)
            return is_near and reaches(model, Goal(self._own), other)

        found = tuple(moves.get(f, code) for f, code in enumerate(point))
        for f, code in moves.items():
            feature = scope.features[f]
            edges = corners(feature.axis.cells(feature.cuts, feature.ordinary))
            nearer = [x for x in edges if min(point[f], code) < x < max(point[f], code)]
            codes = [point[f], *sorted(nearer, key=partial(length, f))[:MOST_READ]]
            found = next(filter(holds, ((*found[:f], x, *found[f + 1 :]) for x in codes)), found)
        differing = changed(point, found)
        found = rounded(found, {f: scope.features[f] for f in differing}, holds)
        self.upper = exact(max(length(f, found[f]) for f in differing))
        self.witness = scope.values(found, changed(point, found))

    def _beyond(self, near: Near, epsilon: Number) -> Number | None:
        """A bound on how near an input outside a neighbourhood can be, or None if there is none."""
        nearest = []
        for place, axis in self._movable.items():
            feature, domain = near.scope.features[place], near.inputs.box[place]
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
