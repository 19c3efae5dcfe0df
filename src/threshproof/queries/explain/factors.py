"""The features that cost a row the most points, and whether they alone force its class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from threshproof.circuit.gates import Gate
from threshproof.circuit.oracle import Engine
from threshproof.circuit.simplify import intersection
from threshproof.model.axes import Axis, Point, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.decimals import is_endless, typed
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import ordinary
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.model.rows import Row, Rows
from threshproof.model.steps import has_steps, points_gate
from threshproof.queries.common.batches import InBulk, Part
from threshproof.queries.common.changes import Changes, Goal
from threshproof.queries.common.methods import leads, narrowed_axes
from threshproof.queries.explain.weights import weightiest_first
from threshproof.results.explanations import Explanation
from threshproof.results.factors import Factor, Ranked, as_float


@dataclass(frozen=True)
class Ranking:
    """Adds to an explanation the `top` factors that keep its row from the class `wanted`."""

    top: int
    wanted: int
    engine: Engine

    @staticmethod
    def of(model: Model, top: int, wanted: int | None, engine: Engine) -> "Ranking":
        if not (model.is_additive or has_steps(model)):
            raise InputError(
                "top ranks features by their points, and a network's features have none; "
                "leave top out to get its reasons"
            )
        if wanted is None and len(model.classes) > 2:
            raise InputError("with more than two classes, top needs rather_than: the class wanted")
        wanted = 1 if wanted is None else wanted
        if len(model.classes) == 2:  # so that a range with no end stops the work at once
            _best_terms(model, _sides(model, wanted, 1 - wanted)[0])
        return Ranking(top, wanted, engine)

    def of_row(
        self, answer: Callable[[Row, Budget], Explanation], row: Row, budget: Budget
    ) -> Explanation:
        return self._ranked(answer(row, budget.share(1 + bool(row.model.rules))), budget)

    def in_bulk(self, parts: InBulk, rows: Rows, budget: Budget) -> Iterator[Part]:
        """These models have no rules, so a row is ranked when it is read, and with no search."""

        def answer(part: Part, place: int) -> Explanation:
            found: Any = part.answer(place)
            return self._ranked(found, budget)

        return (part._replace(answer=partial(answer, part)) for part in parts(rows, budget))

    def _ranked(self, found: Explanation, budget: Budget) -> Ranked:
        model, point, wanted = found.model, found.point or (), self.wanted
        label = model.classes[wanted]
        has_no_rival = found.label == label and len(model.classes) > 2
        factors, sufficient, stopped = [], None, None if has_no_rival else Limit.ROUNDING
        if found.label is not None and not has_no_rival:
            own = model.classes.index(found.label)
            other, rival = (1 - own, 1 - own) if own == wanted else (own, wanted)
            if (losses := self._losses(model, point, other)) is not None:
                factors = [Factor(model.names[f], as_float(loss)) for f, loss in losses.items()]
                escapes = Changes(model, point, Goal(own, rival, outright=False), self.engine)
                try:
                    sufficient = _forces(escapes, list(losses), budget)
                except Stopped as stop:
                    stopped = stop.limit
        fields: Any = vars(found) | {
            "stopped": found.stopped or (stopped if sufficient is None else None)
        }
        return Ranked(**fields, top=self.top, wanted=label, factors=factors, sufficient=sufficient)

    def _losses(self, model: Model, point: Point, other: int) -> dict[int, Number] | None:
        """The points that the top features lose, most first. None if rounding can alter that."""
        sides = _sides(model, self.wanted, other)
        rankings = []
        for ahead, own in zip(sides, reversed(sides), strict=True):  # the least loss, and the most
            losses = {
                feature: loss
                for feature, best in _best_terms(model, ahead).items()
                if (loss := best - own.term(feature, point[feature])) > 0
            }
            kept = weightiest_first(losses)[: self.top]
            rankings.append([(f, Fraction(losses[f], model.layers[-1].scale)) for f in kept])
        return dict(rankings[0]) if rankings[0] == rankings[-1] else None


def _sides(model: Model, wanted: int, other: int) -> list[Gate]:
    """A lead; or if its terms depend on rounding, the least that they can be and the most."""
    if model.is_additive:
        return [model.beats(wanted, other, surely=True)]
    return [points_gate(model, wanted - other, is_most=is_most) for is_most in (False, True)]


def _best_terms(model: Model, lead: Gate) -> dict[int, Number]:
    """Each feature's largest term in a lead, over the ordinary values that its own rules allow."""

    def build() -> dict[int, Number]:
        axes, best = narrowed_axes(model), {}
        for feature in lead.features:
            axis = axes[feature]
            if domain := intersection(axis.domain, ordinary(model.features[feature])):
                code = lead.extremes(feature, axis, domain)[1]
                if feature in lead.slopes and _is_endless(code, axis):
                    raise InputError(
                        f"feature {quoted(model.names[feature])} gains points without end, "
                        "so it has no best value; state a range for it"
                    )
                best[feature] = lead.term(feature, code)
        return best

    return model.memo(("best terms", lead), build)


def _is_endless(code: Number, axis: Axis) -> bool:
    return axis.dtype != "int" and is_endless(typed(code, axis.dtype))


def _forces(escapes: Changes, kept: list[int], budget: Budget) -> bool | None:
    """Whether no input that shares the features `kept` escapes. None if rounding decides that."""
    model, point, own, [rival] = escapes.model, escapes.point, escapes.goal.own, escapes.rivals
    sides = leads(model, own, rival) if escapes.engine == "greedy" else []
    if sides:  # the worst such input has every other feature at its least term
        gains = (sum(s.gain(f, point[f]) for f in kept if f in s.best) for s in sides)
        passes = {s.gate.passes(s.lower + gain) for s, gain in zip(sides, gains, strict=True)}
        return passes.pop() if len(passes) == 1 else None
    escape = escapes.find(pinned(point, kept), budget, surely=False)
    return True if escape is None else None if escapes.doubted else False
