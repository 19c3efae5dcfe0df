"""A circuit of threshold gates, with one output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from threshproof.circuit.gates import Gate, Steps
from threshproof.circuit.layers import Unit
from threshproof.circuit.network import Network
from threshproof.core.axes import Axis, Ball, Box, contains
from threshproof.core.budget import Limit, Stopped, paced
from threshproof.core.numbers import Number

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    from threshproof.circuit.stages import Stages

MOST_EXPANDED = 2**23
"""The most weights that are written out as gates, for an encoder or a proof."""
_TEST_WORK = 4


class Circuit:
    """The gate that is `given` and all that it reads, over features with some `axes`.

    `gates` holds each distinct gate once, after the gates that it reads, and `output` is the last.
    A gate whose sum is always whole is reduced to lowest terms and is never strict. Without
    `reduce`, the gates are kept just as they are given.

    The hidden units of a `network` stay in their layers: they are linked to, and listed in `units`,
    but are not among `gates`. `expanded` writes them out, for encoders and proofs.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        given: Gate,
        network: Network | None = None,
        *,
        reduce: bool = True,
    ) -> None:
        self.axes, self.given, self.network = tuple(axes), given, network
        self._reduce = reduce

    @cached_property
    def _listed(self) -> _GateList:
        return _GateList(self, self._reduce)

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self._listed.gates

    @property
    def output(self) -> Gate:
        return self.gates[-1]

    @property
    def units(self) -> list[Unit]:
        has_units = self.network is not None and self.network.has_hidden_layers
        return self._listed.units if has_units else []

    @cached_property
    def stages(self) -> Stages:
        """The same circuit as arrays."""
        from threshproof.circuit.stages import Stages

        return Stages(self.axes, self.gates, self.units, self.network)

    @property
    def expanded(self) -> Circuit:
        return self._expanded if self.units else self

    @cached_property
    def hidden_weights(self) -> int:
        """About how many weights the `units` stand for."""
        layers = self.network.layers if self.network and self.units else ()
        return sum(len(layer) * (len(layer.entries(len(layer) // 2)) + 1) for layer in layers)

    @cached_property
    def _expanded(self) -> Circuit:
        if self.hidden_weights > MOST_EXPANDED:
            raise Stopped(Limit.SIZE)
        return Circuit(self.axes, self.given)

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
        if self.network and self.units:
            replay = self.network.at(point)
            passed.update((unit, replay.output(unit)) for unit in self.units)
        for gate in paced(self.gates, _TEST_WORK):
            linked = sum(weight for link, weight in gate.links.items() if passed[link])
            passed[gate] = gate.passes(gate.total(point) + linked)
        return passed[self.output] and (ball is None or ball.holds(point))


class _GateList:
    """Collects a circuit's distinct gates, in order."""

    def __init__(self, circuit: Circuit, reduce: bool) -> None:
        self._circuit, self._network = circuit, circuit.network
        self.units: list[Unit] = []
        self._merged: dict[Gate, Gate] = {}
        self._distinct: dict[object, Gate] = {}
        output = circuit.given
        if isinstance(output, Unit) and self._network:
            output = Gate(links={output: 1}, constant=-1)
        output = self._add(output) if reduce else self._keep(output)
        gates = tuple(self._distinct.values())
        self.gates = gates[: gates.index(output) + 1]

    def _keep(self, gate: Gate) -> Gate:
        if gate not in self._distinct:
            for link in gate.links:
                if link not in self._distinct:
                    self._keep(link)
            self._distinct[gate] = gate
        return gate

    def _add(self, gate: Gate) -> Gate:
        if gate in self._merged:
            return self._merged[gate]
        if isinstance(gate, Unit) and self._network and self._network.owns(gate):
            self._merged[gate] = gate
            self.units.append(gate)
            return gate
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
        is_whole = self._circuit.whole(gate)
        unit = unit if is_whole else math.gcd(unit, gate.constant)
        return Gate(
            {feature: weight // unit for feature, weight in paced(gate.slopes.items())},
            {f: Steps(t.cuts, tuple(s // unit for s in t.scores)) for f, t in gate.tables.items()},
            {link: weight // unit for link, weight in links.items()},
            (gate.constant - (gate.strict and is_whole)) // unit,
            gate.strict and not is_whole,
        )
