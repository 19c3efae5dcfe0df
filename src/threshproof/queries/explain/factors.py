"""The features that cost a row the most points, and whether they alone force its class."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from threshproof.circuit.decisions import Decision
from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import Compiled, Goal, compiled
from threshproof.circuit.problem import Bracket
from threshproof.core.axes import Axis, Point, intersection, pinned
from threshproof.core.budget import Budget, Stopped
from threshproof.core.caches import per_object
from threshproof.core.decimals import is_endless, typed
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number
from threshproof.model.model import Model
from threshproof.queries.batches import InBulk, Part
from threshproof.queries.choose import solve
from threshproof.results.explanations import Explanation
from threshproof.results.factors import Factor, Ranked, as_float
from threshproof.rows.reader import Rows
from threshproof.search.sides import Sides, rounding_limit
from threshproof.solvers.engines import Engine


@dataclass(frozen=True)
class Ranking:
    """Adds to an explanation the `top` factors that keep its row from the class `wanted`."""

    top: int
    wanted: int
    engine: Engine

    @staticmethod
    def of(model: Model, top: int, wanted: int | None, engine: Engine) -> "Ranking":
        if not (model.is_additive or compiled(model).steps):
            raise InputError(
                "top ranks features by their points, and a network's features have none; "
                "leave top out to get its reasons"
            )
        if wanted is None and len(model.classes) > 2:
            raise InputError("with more than two classes, top needs rather_than: the class wanted")
        wanted = 1 if wanted is None else wanted
        if len(model.classes) == 2:  # so that a range with no end stops the work at once
            _leads(compiled(model), wanted, 1 - wanted)
        return Ranking(top, wanted, engine)

    def of_row(
        self, answer: Callable[[Decision, Budget], Explanation], row: Decision, budget: Budget
    ) -> Explanation:
        return self._ranked(answer(row, budget.share(1 + bool(row.model.rules))), budget)

    def in_bulk(self, parts: InBulk, rows: Rows, budget: Budget) -> Iterator[Part]:
        """These models have no rules, so a row is ranked when it is read, and with no search."""

        def answer(part: Part, place: int) -> Explanation:
            found: Any = part.answer(place)
            return self._ranked(found, budget)

        return (part._replace(answer=partial(answer, part)) for part in parts(rows, budget))

    def _ranked(self, found: Explanation, budget: Budget) -> Ranked:
        model, scope, point, wanted = found.model, found.scope, found.point or (), self.wanted
        label = model.classes[wanted]
        has_no_rival = found.label == label and len(model.classes) > 2
        factors, sufficient, stopped = [], None, None
        if found.label is not None and not has_no_rival:
            own = model.classes.index(found.label)
            other, rival = (1 - own, 1 - own) if own == wanted else (own, wanted)
            rankings = _leads(compiled(model, scope), wanted, other).map(partial(self._top, point))
            if not (stopped := rounding_limit(rankings.sure, rankings.possible)):
                losses = dict(rankings.sure)
                factors = [Factor(scope.names[f], as_float(loss)) for f, loss in losses.items()]
                sides = solve(model, scope, Goal(own, rival, outright=False), self.engine)
                try:
                    sufficient = sides.decide(pinned(point, losses), _enough(sides, budget)) is None
                except Stopped as stop:
                    stopped = stop.limit
        fields: Any = vars(found) | {"stopped": found.stopped or stopped}
        return Ranked(**fields, top=self.top, wanted=label, factors=factors, sufficient=sufficient)

    def _top(self, point: Point, lead: "_Lead") -> list[tuple[int, Number]]:
        """The points that the top features lose, most first."""
        losses = {f: best - lead.gate.term(f, point[f]) for f, best in lead.best.items()}
        kept = sorted((f for f in losses if losses[f] > 0), key=losses.__getitem__, reverse=True)
        return [(f, Fraction(losses[f], lead.scale)) for f in kept[: self.top]]


def _enough(sides: Sides, budget: Budget) -> Budget:
    """A row that was answered in bulk is ranked when it is read, and one test needs no search."""
    return Budget(math.inf, watch_memory=False) if sides.one_test else budget


class _Lead(NamedTuple):
    """A row loses the `best` term of each feature, less its own term in the `gate`."""

    best: dict[int, Number]
    gate: Gate
    scale: int


@per_object
def _known_leads(model: Compiled) -> dict[tuple[int, int], Bracket[_Lead]]:
    return {}


def _leads(model: Compiled, wanted: int, other: int) -> Bracket[_Lead]:
    """What a row surely loses against each feature's best, and what it may."""
    known, scale = _known_leads(model), model.layers[-1].scale
    if (wanted, other) not in known:
        least = most = model.beats(wanted, other, surely=True)
        if model.steps:
            least, most = (model.steps.gate(wanted - other, is_most=x) for x in (False, True))
        sides = {
            surely: _Lead(_best_terms(model, ahead), own, scale)
            for surely, ahead, own in ((True, least, most), (False, most, least))
        }
        known[wanted, other] = Bracket(sides.__getitem__, least is not most)
    return known[wanted, other]


def _best_terms(model: Compiled, lead: Gate) -> dict[int, Number]:
    """Each feature's largest term in a lead, over the ordinary values that its own rules allow."""
    best = {}
    for feature in lead.features:
        axis = model.allowed.axes[feature]
        if domain := intersection(axis.domain, model.scope.features[feature].ordinary):
            code = lead.extremes(feature, axis, domain)[1]
            if feature in lead.slopes and _is_endless(code, axis):
                raise InputError(
                    f"feature {quoted(model.scope.names[feature])} gains points without end, "
                    "so it has no best value; state a range for it"
                )
            best[feature] = lead.term(feature, code)
    return best


def _is_endless(code: Number, axis: Axis) -> bool:
    return axis.dtype != "int" and is_endless(typed(code, axis.dtype))
