"""What is left of a circuit once intervals have decided what they can, as gates with no network."""

import math
from collections.abc import Sequence
from itertools import pairwise
from operator import neg

import numpy as np

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.folding import OFF, ON, Folding, Output, added_up, restricted
from threshproof.circuit.gates import Gate
from threshproof.circuit.layers import Unit
from threshproof.circuit.propagation import GateBounds
from threshproof.circuit.simplify import as_step
from threshproof.circuit.stages import Stage, Stages
from threshproof.core.axes import Axis, Box
from threshproof.core.budget import Budget
from threshproof.core.errors import InternalError
from threshproof.model.matrices import Array

_CHUNK = 2**20

_Row = tuple[list[int], list[int], int]
"""The open gates that a gate reads, by number, its weights on them, and the rest of its sum."""


def remainder(
    circuit: Circuit, axes: Sequence[Axis], box: Box, bounds: GateBounds, budget: Budget
) -> Circuit:
    """A circuit over `axes` that is the same in the region of `bounds`, which assume nothing.

    The region lies in the box.
    """
    folding = _Remainder(circuit.stages, axes, box, bounds, budget).folding
    return Circuit(axes, folding.gate(circuit.output), reduce=False)


class _Remainder:
    """A gate that only adds up other gates, exactly, is read straight from its stage's arrays.

    Any other is folded from its own weights.
    """

    def __init__(
        self, stages: Stages, axes: Sequence[Axis], box: Box, bounds: GateBounds, budget: Budget
    ) -> None:
        self._stages, self._axes, self._box = stages, axes, box
        self._bounds, self._budget = bounds, budget
        self._open = ~(bounds.on | bounds.off)
        self._named = {number: gate for gate, number in stages.gate_numbers.items()}
        self.folding = Folding(axes, box, self._known, self._rewritten)
        self._outputs: dict[int, Output] = {}
        self._distinct: dict[tuple[int, ...], tuple[Gate, bool]] = {}
        self._steps: dict[object, Gate] = {}
        self._rows: dict[int, _Row] = {}
        needed = np.zeros_like(self._open)
        needed[stages.output] = True
        for stage in reversed(stages.stages):
            self._read(stage, needed)

    def _read(self, stage: Stage, needed: Array) -> None:
        """Keep the rows of a stage's open gates that are `needed`, and mark what those read."""
        gates = np.flatnonzero((needed & self._open)[stage.gates]) + stage.gates.start
        if stage.block.links is None or not len(gates):
            return
        is_sum = self._stages.whole[gates] & (not stage.reads)
        if not is_sum.all():
            needed[stage.plus] = needed[stage.minus] = True
        gates, step = gates[is_sum], _CHUNK // (len(stage.plus) + 1) + 1
        for first in range(0, len(gates), step):
            self._budget.check()
            some = gates[first : first + step]
            parts = [(x[self._open[x]], w[:, self._open[x]]) for x, w in stage.weights(some)]
            inputs, weights = map(np.hstack, zip(*parts, strict=True))
            lines, places = weights.nonzero()
            read, values = inputs[places], weights[lines, places].astype(np.int64)
            needed[read] = True
            # The least sum has the open gates with negative weights on, and the others off.
            rests = self._bounds.low[some] - np.bincount(lines, values.clip(max=0), len(some))
            ends = np.searchsorted(lines, np.arange(len(some) + 1)).tolist()
            numbers, sizes = read.tolist(), values.tolist()
            rows = zip(some.tolist(), pairwise(ends), rests.tolist(), strict=True)
            for gate, (start, end), rest in rows:
                self._rows[gate] = numbers[start:end], sizes[start:end], int(rest)

    def _known(self, gate: Gate) -> Output | None:
        if type(gate) is Unit:
            number = int(self._stages.hidden[gate.depth][not gate.surely][gate.place])
        else:
            number = self._stages.gate_numbers[gate]
        if not self._open[number]:
            return ON if self._bounds.on[number] else OFF
        return self._output(number) if number in self._rows else None

    def _output(self, number: int) -> Output:
        """That of an open gate."""
        outputs = self._outputs
        if number in outputs:
            return outputs[number]
        if number in self._rows:
            numbers, weights, rest = self._rows[number]
            inputs = []
            for each in numbers:
                inputs.append(outputs.get(each) or self._output(each))
            outputs[number] = self._test(*added_up(inputs, weights, rest))
        else:
            outputs[number] = self.folding.output(self._named.get(number) or self._unit(number))
        return outputs[number]

    def _unit(self, number: int) -> Gate:
        stages = self._stages
        assert stages.network
        for sums, (sure, maybe) in zip(stages.network.sums, stages.hidden, strict=False):
            if 0 <= (place := number - int(sure[0])) < len(sure):
                return sums.units[place][0]
            if number in maybe:
                place = int(np.argmax(maybe == number))
                return sums.units[place][1]
        raise InternalError(f"no gate has the number {number}")

    def _test(self, links: dict[Gate, int], constant: int) -> Output:
        """Whether a sum of links is 0 or more. Tests that are equal or opposite share a gate."""
        weights = links.values()
        total, size = sum(weights), sum(map(abs, weights))
        if constant + (total - size) // 2 >= 0:
            return ON
        if constant + (total + size) // 2 < 0:
            return OFF
        if len(links) == 1:
            [link] = links
            return (0, 1, link) if total > 0 else (1, -1, link)
        if size > len(links) and (unit := math.gcd(*weights)) > 1:
            links, constant = {x: w // unit for x, w in links.items()}, constant // unit
        order = sorted(links, key=id)
        weights_in_order = [links[link] for link in order]
        is_flipped = weights_in_order[0] < 0
        if is_flipped:
            key = (*map(id, order), *map(neg, weights_in_order), -constant - 1)
        else:
            key = (*map(id, order), *weights_in_order, constant)
        if (twin := self._distinct.get(key)) is None:
            twin = self._distinct[key] = Gate(links=links, constant=constant), is_flipped
        return (0, 1, twin[0]) if twin[1] == is_flipped else (1, -1, twin[0])

    def _rewritten(self, gate: Gate) -> Gate:
        """A gate on one feature becomes a table with a cut only where its output changes."""
        self._budget.check()
        if gate.links or not (step := as_step(gate, self._axes)):
            return gate
        step = restricted(step, self._axes, self._box)
        return self._steps.setdefault((*step.tables.items(), step.constant), step)
