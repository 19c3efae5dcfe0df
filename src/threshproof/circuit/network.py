"""A model's layers within a scope: the gates for its classes, and the class of a point."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from threshproof.circuit.gates import Gate, all_of, any_of, combined
from threshproof.circuit.layers import Margin, MarginGate, Sums, Unit
from threshproof.circuit.replay import Replay
from threshproof.core.axes import Point
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.model.model import Model
from threshproof.model.rounding import layers_in
from threshproof.model.scope import Scope

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    from threshproof.circuit.scores import Scores
    from threshproof.model.matrices import Array


class Network:
    """Any model is a network, perhaps with no hidden layer. Classes go by their positions.

    With `surely`, a gate passes only if it does under every rounding. Without, it passes if it may
    under some rounding. The two are the same gate for an exact model.

    `base` is the same model within its own scope, whose arrays are shared where they can be.
    """

    def __init__(self, model: Model, scope: Scope, base: Network | None = None) -> None:
        self.scope, self.classes = scope, model.classes
        self.layers = layers_in(model, scope)
        self.rounds = any(any(layer.rounding) for layer in self.layers)
        """Whether the deployed model's arithmetic can differ from the exact one."""
        keeps_to_steps = model.source.two_valued if model.source else not model.worst_error
        self.is_two_valued = keeps_to_steps or not any(any(x.rounding) for x in self.layers[:-1])
        """Whether each hidden unit is on or off in the source too, even where it is in doubt."""
        self._last_wins = model.ties == "last"
        self.sums: list[Sums] = []
        for depth, layer in enumerate(self.layers):
            alike = base.sums[depth] if base else None
            if alike and not depth and (scope.widened or layer.scale != alike.layer.scale):
                alike = None
            below = self.sums[-1] if depth else None
            self.sums.append(Sums(layer, scope, below, depth == len(self.layers) - 1, alike))
        self._gates: dict[tuple[Margin, bool], Gate] = {}
        self._last_replay: Replay | None = None

    @property
    def has_hidden_layers(self) -> bool:
        return len(self.layers) > 1

    def owns(self, gate: Gate) -> bool:
        """Whether a gate is a view of these layers."""
        return isinstance(gate, Unit) and gate.sums.first is self.sums[0]

    # Gates

    def rivals(self, own: int) -> list[int]:
        """The other classes."""
        return [place for place in range(len(self.classes)) if place != own]

    def margin(self, winner: int, loser: int) -> Margin:
        """The test that one class ranks above another."""
        is_cutoff = len(self.layers[-1]) == 1
        factors = ((0, winner - loser),) if is_cutoff else ((winner, 1), (loser, -1))
        return Margin(factors, (winner > loser) != self._last_wins)

    def passing(self, margin: Margin, *, surely: bool) -> Gate:
        """The gate for a test of the scores."""
        key, scores = (margin, surely and self.rounds), self.sums[-1]
        if key not in self._gates:
            if self.has_hidden_layers:
                gate: Gate = MarginGate(scores, margin, surely)
            else:
                total = combined((factor, scores.gate(unit)) for unit, factor in margin.factors)
                bias = margin.bias(scores, surely=surely)
                gate = replace(total, constant=bias, strict=margin.strict)
            self._gates[key] = gate
        return self._gates[key]

    def beats(self, winner: int, loser: int, *, surely: bool) -> Gate:
        """The gate that passes when one class ranks above another."""
        return self.passing(self.margin(winner, loser), surely=surely)

    def gives(self, winner: int, *, surely: bool) -> Gate:
        """The gate that passes when the class is `winner`."""
        return all_of(self.beats(winner, rival, surely=surely) for rival in self.rivals(winner))

    def avoids(self, loser: int, *, surely: bool) -> Gate:
        """The gate that passes when the class is not `loser`."""
        return any_of(self.beats(rival, loser, surely=surely) for rival in self.rivals(loser))

    # Points

    def at(self, point: Sequence[Number]) -> Replay:
        """The exact replay at a point. A witness is asked about several times in a row."""
        replay = self._last_replay
        if replay is None or replay.point is not point or not isinstance(point, tuple):
            replay = self._last_replay = Replay(self.sums, point)
        return replay

    def may_beat(self, winner: int, loser: int, point: Sequence[Number]) -> bool:
        return self.at(point).passes(self.margin(winner, loser), surely=False)

    def possible(self, point: Sequence[Number]) -> list[int]:
        """The classes that the deployed model could give a point: one, unless rounding matters."""
        passes, places = self.at(point).passes, range(len(self.classes))
        return [
            own
            for own in places
            if all(passes(self.margin(own, c), surely=False) for c in places if c != own)
        ]

    @cached_property
    def scores(self) -> Scores:
        """The same on machine arithmetic, for many points or boxes at once."""
        from threshproof.circuit.scores import Scores

        return Scores(self.sums, self.scope, self._last_wins)

    def classify(self, codes: Array, point: Callable[[int], Point], budget: Budget) -> Array:
        """The class of each column of codes, or -1 where rounding decides it.

        `point` gives a column's exact codes, and is asked only about those that floats leave open.
        """
        classes, undecided = self.scores.classify(codes, budget)
        for column in undecided:
            budget.check()
            found = self.possible(point(column))
            classes[column] = found[0] if len(found) == 1 else -1
        return classes
