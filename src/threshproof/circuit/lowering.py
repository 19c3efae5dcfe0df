"""From a model, a scope and a goal to the problem that a solver is asked.

A model is compiled once for each scope, and what comes of that is kept for as long as the model is.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.gains import Gains
from threshproof.circuit.gates import Gate, all_of, any_of, combined
from threshproof.circuit.network import Network
from threshproof.circuit.problem import Bracket, Problem
from threshproof.circuit.simplify import confine, span, tabulated
from threshproof.circuit.steps import CardSteps
from threshproof.core.axes import Point, Span, moved
from threshproof.core.caches import Recent, per_object
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number
from threshproof.model.binding import broken_rule
from threshproof.model.model import Model
from threshproof.model.scope import Scope

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    from threshproof.circuit.gain_arrays import GainArrays

_MOST_SCOPES = 200
"""A table repeats its unseen categories, so its rows share a few wider scopes."""


class Goal(NamedTuple):
    """To leave the class `own`: for any other, for `target`, or just to rank below `target`."""

    own: int
    target: int | None = None
    outright: bool = True

    def gate(self, network: Network, beats: Callable[[int, int], Gate]) -> Gate:
        """The goal, from the gates that say that one class ranks above another."""
        if self.target is None:
            return any_of(beats(rival, self.own) for rival in network.rivals(self.own))
        if self.outright:
            return all_of(beats(self.target, rival) for rival in network.rivals(self.target))
        return beats(self.target, self.own)

    def is_met(self, network: Network, point: Point) -> bool:
        """Whether the model itself surely meets the goal at a point."""
        if self.target is None:
            return self.own not in network.possible(point)
        if self.outright and len(network.classes) > 2:
            return network.possible(point) == [self.target]
        loser = 1 - self.target if self.outright else self.own
        return not network.may_beat(loser, self.target, point)


class Compiled(Network):
    """A model within a scope, with its rules and the problems that have been made of it."""

    def __init__(self, model: Model, scope: Scope, base: Network | None = None) -> None:
        super().__init__(model, scope, base)
        self.steps = CardSteps(self) if model.has_steps else None
        """The steps in a card's points, if some of those are in doubt."""
        self._leads: dict[tuple[int, int, bool], Gate] = {}
        self._problems: dict[tuple[Goal, bool], Bracket[Problem]] = {}
        self._weights: dict[tuple[int, int | None], Gains] = {}

    @cached_property
    def rules(self) -> Gate:
        """The gate that passes when a point meets the rules."""
        return all_of(gate_of(rule, self.scope) for rule in self.scope.conditions)

    @cached_property
    def allowed(self) -> Problem:
        """The inputs that meet the rules. Rules on one feature have become the box."""
        return confine(self.scope.axes, Circuit(self.scope.axes, self.rules).output)

    @cached_property
    def used(self) -> list[int]:
        """The features that some unit or rule reads."""
        return sorted({*self.sums[0].reads, *self.allowed.features, *self.allowed.box})

    def circuit(self, gate: Gate) -> Circuit:
        """A gate and the rules, just as a certificate's checker builds them."""
        ruled = all_of([gate, self.rules]) if self.scope.conditions else gate
        return Circuit(self.scope.axes, ruled, self)

    @cached_property
    def has_terms(self) -> bool:
        """Whether each score has a term for each feature, once units that read one are a table."""
        first, *later = self.layers
        if len(later) != 1:
            return not later
        return bool(self.steps) or (not any(first.rounding) and max(self.sums[0].fan_ins) < 2)

    def beats(self, winner: int, loser: int, *, surely: bool) -> Gate:
        if self.steps:
            return self.steps.added_up(self.margin(winner, loser), surely=surely)
        return super().beats(winner, loser, surely=surely)

    def lead(self, winner: int, loser: int, *, surely: bool) -> Gate:
        """As `beats`, but as one sum over the features if the model `has_terms`."""
        gate = self.beats(winner, loser, surely=surely)
        if not (self.owns(gate) and self.has_terms):
            return gate
        key = winner, loser, surely and self.rounds
        if key not in self._leads:
            self._leads[key] = tabulated(gate, self)
        return self._leads[key]

    def problems(self, goal: Goal, is_ruled: bool) -> Bracket[Problem]:
        def build(surely: bool) -> Problem:
            gate = goal.gate(self, lambda winner, loser: self.lead(winner, loser, surely=surely))
            if not (is_ruled and self.scope.conditions):
                leaves = goal.own if goal.target is None else None
                return Problem(Circuit(self.scope.axes, gate, self), leaves=leaves)
            if not self.allowed.is_box:
                gate = all_of([gate, self.allowed.circuit.output])
            return Problem(Circuit(self.scope.axes, gate, self), self.allowed.box)

        key = goal, is_ruled and bool(self.scope.conditions)
        return self._problems.setdefault(key, Bracket(build, self.rounds))

    @property
    def score_spans(self) -> list[Span]:
        """The least and greatest exact sum of each score, if hidden units could take any values."""
        if not self.has_hidden_layers:
            return [span(unit, self.scope.axes, {}) for unit in self.sums[0].gates]
        last: Any = self.layers[-1]
        return [
            (bias + sum(w for w in row if w < 0), bias + sum(w for w in row if w > 0))
            for row, bias in zip(last.weights, last.biases, strict=True)
        ]

    @cached_property
    def gain_arrays(self) -> "GainArrays":
        """The gains of a model with no hidden layer, in floats."""
        from threshproof.circuit.gain_arrays import GainArrays

        return GainArrays(self)

    def weights(self, own: int, rival: int | None = None) -> Gains:
        """What each feature's value adds to a class's lead over one rival, or to all its leads.

        A network has no such terms, so its features all weigh the same.
        """
        if (own, rival) not in self._weights:
            rivals = self.rivals(own) if rival is None else [rival]
            problem = self.problems(Goal(own, rival, outright=False), True).possible
            if len(problem.tests) == 1:
                [gains] = problem.gains
            else:
                leads = [self.lead(c, own, surely=False) for c in rivals if self.has_terms]
                total = combined((1, lead) for lead in leads)
                gains = Gains(total, self.scope.axes, self.allowed.box)
            self._weights[own, rival] = gains
        return self._weights[own, rival]


@per_object
def _compilations(model: Model) -> tuple[Compiled, Recent[Scope, Compiled]]:
    return Compiled(model, model.scope), Recent(_MOST_SCOPES)


def compiled(model: Model, scope: Scope | None = None) -> Compiled:
    """The model within a scope, or within its own."""
    own, others = _compilations(model)
    if scope is None or scope.base is None:
        return own
    return others.get(scope, lambda: Compiled(model, scope, own))


def exact_class(model: Model, scope: Scope, point: Point) -> int:
    """The position of a point's class under exact arithmetic."""
    return compiled(model, without_rounding(model, scope)).possible(point)[0]


def without_rounding(model: Model, scope: Scope) -> Scope:
    return scope.varied(is_exact=True) if compiled(model, scope).rounds else scope


def lower(model: Model, scope: Scope, goal: Goal, *, is_ruled: bool = True) -> Bracket[Problem]:
    """The inputs of a scope that meet a goal. Unless it `is_ruled`, the rules are left out."""
    return compiled(model, scope).problems(goal, is_ruled)


def reaches(model: Compiled, goal: Goal, point: Point) -> bool:
    """Whether a point keeps to the rules, and the model itself surely meets the goal there."""
    return broken_rule(model.scope, point) is None and goal.is_met(model, point)


def replayed(model: Compiled, goal: Goal, point: Point, moves: Mapping[int, Number]) -> Point:
    """The point after some moves, which must reach the goal."""
    after = moved(point, moves)
    if not reaches(model, goal, after):
        raise InternalError("a change that was found does not alter the class as it should")
    return after
