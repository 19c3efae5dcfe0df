"""What a solver is asked, and the two sides of rounding that it comes in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gains import Gains
from threshproof.circuit.gates import Gate, RegionGate
from threshproof.circuit.layers import Unit
from threshproof.core.axes import Axis, Ball, Box, Point, overlap

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    from threshproof.circuit.propagation import GateBounds, Region
    from threshproof.circuit.truth_table import PassingTable

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Problem:
    """Whether the circuit passes anywhere in the box and the ball."""

    circuit: Circuit
    box: Box = field(default_factory=dict)
    ball: Ball | None = None
    leaves: int | None = None
    """The class of the circuit's network that a point must not have, if that is all it asks."""
    whole: Problem | None = None
    """The problem that this one is a part of. Each row's part shares what is known of the whole."""

    def within(self, box: Box, ball: Ball | None = None) -> Problem:
        """The part of the problem in a box and a ball."""
        return self.part(overlap(self.box, box) if box else self.box, ball or self.ball)

    def part(self, box: Box, ball: Ball | None) -> Problem:
        """The same for a box and a ball that lie within the problem's own."""
        if box is self.box and ball == self.ball:
            return self
        return replace(self, box=box, ball=ball, whole=self.whole or self)

    def holds(self, point: Point) -> bool:
        return self.circuit.holds(point, self.box, self.ball)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """The circuit's axes, narrowed to the box."""
        axes = list(self.circuit.axes)
        for feature, domain in self.box.items():
            axes[feature] = Axis(domain, axes[feature].dtype)
        return tuple(axes)

    @cached_property
    def features(self) -> list[int]:
        """The features that the circuit, or any unit of its network, reads."""
        if self.whole:
            return self.whole.features
        network = self.circuit.network
        read = {feature for gate in self.circuit.gates for feature in gate.features}
        return sorted(read.union(network.sums[0].reads if network else ()))

    @property
    def is_box(self) -> bool:
        """Whether every point of the box passes. There then is one."""
        gate = self.circuit.output
        return not (self.ball or gate.features or gate.links) and gate.passes(gate.constant)

    @cached_property
    def tests(self) -> list[Gate]:
        """Gates over features alone, of which any one must pass. Empty if it has no such form."""
        gate = self.circuit.given
        if not all(self.box.values()) or isinstance(gate, Unit | RegionGate):
            return []
        if not gate.links:
            return [gate]
        if gate.slopes or gate.tables or gate.strict or not all(map(_is_plain_sum, gate.links)):
            return []
        weights = list(gate.links.values())
        if gate.constant == 0 and weights == [-1]:
            return [link.opposite() for link in gate.links]
        return list(gate.links) if gate.constant == -1 and set(weights) == {1} else []

    @cached_property
    def gains(self) -> list[Gains]:
        """The table of gains of each of the `tests`."""
        if self.whole and self.box is self.whole.box:
            return self.whole.gains
        return [Gains(test, self.circuit.axes, self.box) for test in self.tests]

    @cached_property
    def truth_table(self) -> PassingTable:
        """Which points of the box pass. It is for a box with few points."""
        from threshproof.circuit.truth_table import PassingTable

        return PassingTable(self.circuit, self.axes)

    @cached_property
    def region(self) -> Region:
        from threshproof.circuit.propagation import Region

        return Region.of(self.circuit.stages, self.box, self.ball)

    @cached_property
    def bounds(self) -> GateBounds | None:
        """Bounds on every gate by interval propagation, or None if they show that none passes."""
        from threshproof.circuit.propagation import propagate

        bounds = propagate(self.region, {})
        return None if bounds is None or bounds.off[self.circuit.stages.output] else bounds


def _is_plain_sum(gate: Gate) -> bool:
    return not isinstance(gate, Unit | RegionGate) and not gate.links


class Bracket(Generic[T]):
    """Something as it is under every rounding, and as it may be under some. Each is built lazily.

    `build` is told whether to make the `sure` side. With no rounding there is just one value.
    """

    def __init__(self, build: Callable[[bool], T], rounds: bool) -> None:
        self._build, self.rounds = build, rounds

    @cached_property
    def possible(self) -> T:
        return self._build(False)

    @cached_property
    def sure(self) -> T:
        return self._build(True) if self.rounds else self.possible

    def side(self, surely: bool) -> T:
        return self.sure if surely else self.possible

    def map(self, change: Callable[[T], U]) -> Bracket[U]:
        return Bracket(lambda surely: change(self.side(surely)), self.rounds)

    def gap(self, size: Callable[[T], int]) -> int:
        """How much larger some size is on the `possible` side than on the `sure` one."""
        return size(self.possible) - size(self.sure)
