"""What is asked of recourse: the moves that are allowed, what they cost, and the goal."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Compiled, Goal, reaches
from threshproof.core.axes import Domain, Point, Span, contains, intersection, moved
from threshproof.core.budget import Limit, paced
from threshproof.core.caches import Recent, per_object
from threshproof.core.decimals import as_written
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Categorical, Feature
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.queries.options import Amounts
from threshproof.queries.recourse.distance import MOVE_DIGITS, Metric, is_graded
from threshproof.search.listing import Literals
from threshproof.search.sides import rounding_limit
from threshproof.solvers.engines import Engine

By = Literal["count", "distance"]

_MOST_KEPT = 256
_MOST_REQUESTS = 4
_DIGIT = 8
"""A change is the nearest if no other betters it by more than so many times its `allowance`.

Writing it in decimals adds at most two more, and ten are at most 1% of its distance.
"""


@dataclass(frozen=True, eq=False)
class Request:
    """What is the same for every row. `prices` are the costs as whole numbers."""

    target: int | None
    by: By
    k: int
    cannot_fall: frozenset[int]
    cannot_rise: frozenset[int]
    steps: Mapping[int, Number]
    prices: Sequence[int] | None
    metric: Metric
    engine: Engine
    kept: Recent[Hashable, Any] = field(default_factory=lambda: Recent(_MOST_KEPT))
    """What has been worked out for one row and serves for the next."""

    def reach(self, index: int, feature: Feature, code: Number) -> Span | None:
        """The least and the greatest code that a feature may take, if it is limited."""
        no_fall, no_rise = index in self.cannot_fall, index in self.cannot_rise
        if not (no_fall or no_rise or index in self.steps):
            return None
        if code in feature.special_codes:  # it is neither high nor low, nor near any value
            return code, code
        axis = feature.axis
        low, high = axis.domain[0][0], axis.domain[-1][1]
        if (step := self.steps.get(index)) is not None:
            ends = [axis.ceil(max(low, code - step)), axis.floor(min(high, code + step))]
            if axis.dtype != "int":  # 0.7 and 0.1 make 0.8, though their floats fall short of it
                start, step = as_written(code, axis.dtype), as_written(step, "float64")
                for end in (start - step, start + step):
                    near = axis.nearest(min(max(low, end), high))
                    ends += [near] * (as_written(near, axis.dtype) == end)
            low, high = min(ends), max(ends)
        return code if no_fall else low, code if no_rise else high


@per_object
def recent_requests(model: Model) -> Recent[Hashable, Request]:
    """Rows that come one by one share what their request keeps."""
    return Recent(_MOST_REQUESTS)


def sizes_by_index(model: Model, given: Amounts | None, noun: str) -> dict[int, Number]:
    """The steps or scales of some numbers, by feature index."""
    sizes = {}
    for name, value in ({} if given is None else given).items():
        with located(f"the {noun} of {quoted(name)}"):
            feature = model.features[index := model.scope.index(name)]
            if isinstance(feature, Categorical) and feature.values != (0, 1):
                raise InputError("a category has none; freeze it, or give it a cost")
            sizes[index] = exact(value)
            if sizes[index] < 0 or (noun == "scale" and not sizes[index]):
                raise InputError("it is negative" if sizes[index] else "it is 0")
    return sizes


class Found(NamedTuple):
    """The best `moves` that are known, and a `lower` bound on the measure of all that might work.

    That is None if none might. `stopped` is a limit that the search met.
    """

    moves: Literals | None
    lower: Number | None
    stopped: Limit | None = None


class RowProblem(NamedTuple):
    """One row's question, in which the features `held` are frozen too."""

    request: Request
    row: Decision
    model: Compiled
    goal: Goal
    held: frozenset[int] = frozenset()

    @property
    def point(self) -> Point:
        return self.row.point

    @property
    def scope(self) -> Scope:
        return self.row.scope

    def allowed(self, index: int) -> Domain:
        """The codes that a feature may take. The only special one is that which it has."""
        feature, code = self.scope.features[index], self.point[index]
        reach = (code, code) if index in self.held else self.request.reach(index, feature, code)
        domain = feature.ordinary
        if code in feature.special_codes:
            domain = tuple(sorted([(code, code), *domain]))
        return intersection(domain, (reach,)) if reach else domain

    def allows(self, index: int, code: Number) -> bool:
        """Whether a feature may move to a code."""
        return code != self.point[index] and contains(self.allowed(index), code)

    def box(self) -> dict[int, Domain]:
        allowed = enumerate(map(self.allowed, paced(range(len(self.point)))))
        return {f: domain for f, domain in allowed if domain != self.scope.axes[f].domain}

    def meets(self, moves: Literals) -> bool:
        """Whether the moves are allowed, and the model itself surely meets the goal after them."""
        is_allowed = all(map(self.allows, moves, moves.values()))
        return is_allowed and reaches(self.model, self.goal, moved(self.point, moves))

    def distance(self, moves: Literals) -> Number:
        return self.request.metric.distance(self.scope, self.point, moves)

    def last_place(self, index: int, code: Number) -> Number:
        """The power of ten to which a float is written if it moves to a code."""
        feature = self.scope.features[index]
        return self.request.metric.last_place(index, feature, self.point[index], code)

    def allowance(self, moves: Literals) -> Number:
        """The distance of a last digit of each float that moves: a thousandth of all at most."""
        metric, features, point = self.request.metric, self.scope.features, self.point
        coarsest = sum(
            metric.rate(f, features[f], point[f]) * metric.coarsest_place(f)
            for f in moves
            if features[f].axis.dtype != "int" and is_graded(features[f], point[f])
        )
        return min(coarsest, Fraction(self.distance(moves), 10 ** (MOVE_DIGITS - 1)))

    def price(self, moves: Literals | Sequence[int]) -> int:
        prices = self.request.prices
        return sum(prices[index] for index in moves) if prices else len(moves)

    def rank(self, moves: Literals) -> tuple[Number, ...]:
        """The better change has the lower rank, whose first part is the measure."""
        if self.request.by == "distance":
            return self.distance(moves), len(moves)
        return self.price(moves), len(moves), self.distance(moves)

    def doubt(self, found: Found) -> Limit | None:
        """Why the moves are not proved to be the best, or the lack of any to be final."""
        moves, lower, stopped = found
        if lower is None:
            return None
        measure = None
        if moves is not None:
            is_counted = self.request.by == "count"
            measure = self.price(moves) if is_counted else self.distance(moves)
            gap = measure - lower
            if gap <= 0 or (not is_counted and gap <= _DIGIT * self.allowance(moves)):
                return None
        return stopped or (rounding_limit(measure, lower) if self.model.rounds else Limit.METHOD)
