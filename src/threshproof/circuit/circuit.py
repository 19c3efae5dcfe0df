"""What an engine is asked: whether a circuit of gates passes anywhere in a box and a ball."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from threshproof.circuit.gates import Gate, Steps
from threshproof.circuit.units import Unit
from threshproof.model.axes import Axis, Box, Point, contains
from threshproof.model.budget import Limit, Stopped, paced
from threshproof.model.evaluation import Evaluation
from threshproof.model.numbers import Number

if TYPE_CHECKING:
    from threshproof.model.model import Model

MOST_SPELT = 2**23
"""The most weights that are spelt out for an encoder or a proof."""
_TEST_WORK = 4


class Ball(NamedTuple):
    """The points that differ from `centre` in at most `radius` features."""

    centre: Point
    radius: int

    def holds(self, point: Sequence[Number]) -> bool:
        return sum(a != b for a, b in zip(self.centre, point, strict=True)) <= self.radius


class RegionGate(Gate):
    """The gate "the point is in this box and ball". It is spelt out only if its sum is read."""

    box: Box
    ball: Ball | None
    _build: Callable[[], Gate]

    def __init__(self, box: Box, ball: Ball | None, build: Callable[[], Gate]) -> None:
        vars(self).update(box=box, ball=ball, _build=build)

    @cached_property
    def _spelt(self) -> Gate:
        return self._build()

    slopes = property(lambda self: self._spelt.slopes)
    tables = property(lambda self: self._spelt.tables)
    links = property(lambda self: self._spelt.links)
    constant = property(lambda self: self._spelt.constant)
    strict = property(lambda self: self._spelt.strict)


class Circuit:
    """A question for an engine: is there a point of `axes` at which the `output` gate passes?

    `gates` holds each distinct gate once, after the gates that it reads, and `output` is the last.
    A gate whose sum is always whole is reduced to lowest terms and is never strict. Without
    `reduce`, the gates are kept just as they are given.

    Given a `model`, its hidden units stay in their layers: they are linked to, and listed in
    `units`, but are not among `gates`. `expanded` spells them out, for encoders and proofs.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        output: Gate,
        model: "Model | None" = None,
        *,
        reduce: bool = True,
    ) -> None:
        self.axes, self.model, self._given = tuple(axes), model, output
        self.units: list[Unit] = []
        if isinstance(output, Unit) and model:
            output = Gate(links={output: 1}, constant=-1)
        self._merged: dict[Gate, Gate] = {}
        self._distinct: dict[object, Gate] = {}
        self.output = self._add(output) if reduce else self._keep(output)
        gates = tuple(self._distinct.values())
        self.gates = gates[: gates.index(self.output) + 1]
        self.index = {gate: place for place, gate in enumerate(self.gates)}

    @property
    def expanded(self) -> "Circuit":
        return self._expanded if self.units else self

    @cached_property
    def unspelt(self) -> int:
        """About how many weights the `units` stand for."""
        layers = self.model.layers if self.model and self.units else ()
        return sum(len(layer) * (len(layer.entries(len(layer) // 2)) + 1) for layer in layers)

    @cached_property
    def _expanded(self) -> "Circuit":
        if self.unspelt > MOST_SPELT:
            raise Stopped(Limit.SIZE)
        return Circuit(self.axes, self._given)

    def whole(self, gate: Gate) -> bool:
        """Whether the gate's sum is a whole number at every point."""
        return all(self.axes[feature].dtype == "int" for feature in gate.slopes)

    def cuts(self) -> dict[int, set[Number]]:
        """For each feature with a table, the codes at which some gate's term jumps."""
        cuts: dict[int, set[Number]] = {}
        for gate in self.gates:
            for feature, table in gate.tables.items():
                cuts.setdefault(feature, set()).update(table.cuts)
        return cuts

    def holds(
        self, point: Sequence[Number], box: Box | None = None, ball: Ball | None = None
    ) -> bool:
        """Whether `point` is a real input, lies in the box and the ball, and passes the output."""
        if len(point) != len(self.axes) or not all(map(Axis.has, self.axes, point)):
            return False
        if not all(contains(domain, point[feature]) for feature, domain in (box or {}).items()):
            return False
        passed: dict[Gate, bool] = {}
        if self.model and self.units:
            passed.update(
                zip(self.units, map(Evaluation(self.model, point).output, self.units), strict=True)
            )
        for gate in paced(self.gates, _TEST_WORK):
            linked = sum(weight for link, weight in gate.links.items() if passed[link])
            passed[gate] = gate.passes(gate.total(point) + linked)
        return passed[self.output] and (ball is None or ball.holds(point))

    def _keep(self, gate: Gate) -> Gate:
        if gate not in self._distinct:
            for link in gate.links:
                self._keep(link)
            self._distinct[gate] = gate
        return gate

    def _add(self, gate: Gate) -> Gate:
        if gate not in self._merged and isinstance(gate, Unit) and gate.model is self.model:
            self._merged[gate] = gate
            self.units.append(gate)
        if gate not in self._merged:
            links: dict[Gate, int] = {}
            for link, weight in paced(gate.links.items()):
                merged = self._add(link)
                links[merged] = links.get(merged, 0) + weight
            new = self._reduced(gate, {link: weight for link, weight in links.items() if weight})
            parts = (frozenset(part.items()) for part in (new.slopes, new.tables, new.links))
            self._merged[gate] = self._distinct.setdefault((*parts, new.constant, new.strict), new)
        return self._merged[gate]

    def _reduced(self, gate: Gate, links: dict[Gate, int]) -> Gate:
        """The same test in lowest terms. A certificate's checker does the same to name a gate."""
        scores = (score for table in gate.tables.values() for score in table.scores)
        unit = math.gcd(*gate.slopes.values(), *scores, *links.values())
        if not unit:
            return Gate(constant=gate.passes(gate.constant) - 1)
        is_whole = self.whole(gate)
        unit = unit if is_whole else math.gcd(unit, gate.constant)
        return Gate(
            {feature: weight // unit for feature, weight in paced(gate.slopes.items())},
            {f: Steps(t.cuts, tuple(s // unit for s in t.scores)) for f, t in gate.tables.items()},
            {link: weight // unit for link, weight in links.items()},
            (gate.constant - (gate.strict and is_whole)) // unit,
            gate.strict and not is_whole,
        )
