"""A circuit as blocks in order, with its gates numbered."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.blocks import Block
from threshproof.circuit.gates import Gate
from threshproof.circuit.layers import MarginGate, Unit
from threshproof.circuit.network import Network
from threshproof.circuit.scores import States
from threshproof.core.axes import BIT, Axis, Domain, contains, corners
from threshproof.core.budget import Limit, Stopped, tick
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array, floats

_MOST_EXACT_WEIGHTS = 2**24
_MOST_REMEMBERED = 2**16


class Stage(NamedTuple):
    """The `gates` that are some `rows` of a block.

    Its links with positive weights read the gates `plus`, and the others read `minus`. Those differ
    where the layer before has a gate "surely on" and a gate "possibly on" for one unit.
    """

    gates: slice
    block: Block
    rows: Array
    plus: Array
    minus: Array

    @property
    def reads(self) -> bool:
        return self.block.slopes is not None or self.block.scores is not None

    def picked(self, sums: Array) -> Array:
        return sums if len(self.rows) == len(sums) else sums[self.rows]

    def linked(self, on: Array, maybe: Array) -> tuple[Array, Array]:
        """Bounds on what the links add, from the gates that are surely on and that may be."""
        links: Any = self.block.links
        if self.plus is self.minus:
            low, high = links.bound(on[self.plus], maybe[self.plus])
        else:
            plus, minus = links.signed
            low = plus.apply(on[self.plus]) + minus.apply(maybe[self.minus])
            high = plus.apply(maybe[self.plus]) + minus.apply(on[self.minus])
        return self.picked(low), self.picked(high)

    def weights(self, gates: Array) -> Iterator[tuple[Array, Array]]:
        """The gates that some of this stage's read, and their weights on them, in two parts."""
        if self.block.links is not None:
            weights = self.block.links.rows(self.rows[gates - self.gates.start])
            if self.plus is self.minus:
                yield self.plus, weights
            else:
                yield from (
                    (self.plus, np.maximum(weights, 0)),
                    (self.minus, np.minimum(weights, 0)),
                )


class Choices(NamedTuple):
    """A feature's codes that matter within a domain, the one to start from first."""

    codes: list[Number]
    numbers: list[Any]
    """The same as the blocks take them."""


class Stages:
    """Each gate passes when its sum, with its entry of `constants`, is 0 or more; or if `strict`,
    above 0. A computed sum may be off by its `slack`. The output is the last gate.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        gates: Sequence[Gate],
        units: Sequence[Unit],
        network: Network | None,
        *,
        exact: bool = False,
    ) -> None:
        """`gates` and `units` are a circuit's."""
        self.axes, self.gates, self.units, self.network = axes, gates, units, network
        self.is_exact = exact
        self.dtype: Any = object if exact else float
        self.stages: list[Stage] = []
        self.loose: dict[int, Gate] = {}
        """The gates that are not a model's hidden units, by number."""
        self.hidden: list[tuple[Array, Array]] = []
        """For each hidden layer, the numbers of the gates "surely on" and "possibly on"."""
        self._parts: list[tuple[Array, ...]] = []
        numbers = self._add_layers(network) if network and units else {}
        depths: dict[Gate, int] = {}
        levels: dict[int, list[Gate]] = {}
        for gate in gates:
            depths[gate] = 1 + max((depths.get(link, 0) for link in gate.links), default=0)
            levels.setdefault(depths[gate], []).append(gate)
        for _, level in sorted(levels.items()):
            self._add_gates(level, numbers)
        self.gate_numbers, self.output = numbers, numbers[gates[-1]]
        columns = map(np.concatenate, zip(*self._parts, strict=True))
        self.constants, self.strict, self.whole, self.slack, self.reach = columns
        self.cuts: dict[int, set[Number]] = {}
        read: set[int] = set()
        for block in {stage.block: None for stage in self.stages}:
            read.update(block.cuts, () if block.slopes is None else block.slopes.inputs())
            for feature, cuts in block.cuts.items():
                self.cuts.setdefault(feature, set()).update(cuts)
        self.features = sorted(read)
        self._choices: dict[tuple[int, Domain, Number | None], Choices] = {}
        self._rows: dict[int, tuple[Array, Array]] = {}

    def _add(self, stage: tuple[Block, Array, Array, Array], offsets: Array, strict: Any) -> Array:
        block, rows, first = *stage[:2], self.stages[-1].gates.stop if self.stages else 0
        self.stages.append(Stage(slice(first, first + len(rows)), *stage))
        whole = block.whole[rows]
        is_strict = np.array(strict, bool)[rows] & ~whole if self.is_exact else whole & False
        self._parts.append((offsets, is_strict, whole, block.slack[rows], block.reach[rows]))
        return np.arange(first, first + len(rows))

    def _add_layers(self, network: Network) -> dict[Gate, int]:
        units, last = self.units, len(network.layers) - 1
        sure = maybe = np.zeros(0, int)
        for depth in range(min(last, max((unit.depth + 1 for unit in units), default=0))):
            sums, layer = network.sums[depth], network.layers[depth]
            tick(len(layer))
            if self.is_exact and len(layer) * layer.width > _MOST_EXACT_WEIGHTS:
                raise Stopped(Limit.SIZE)
            block, inputs = sums.block(exact=self.is_exact), (sure, maybe)
            least, most = sums.offsets(exact=self.is_exact)
            sure = maybe = self._add((block, np.arange(len(layer)), *inputs), least, layer.strict)
            if len(rows := np.array(sums.doubtful)):
                maybe = sure.copy()
                maybe[rows] = self._add((block, rows, *inputs[::-1]), most[rows], layer.strict)
            self.hidden.append((sure, maybe))
        numbers: dict[Gate, int] = {
            u: int(self.hidden[u.depth][not u.surely][u.place]) for u in units if u.depth < last
        }
        for surely, inputs in ((True, (sure, maybe)), (False, (maybe, sure))):
            if gates := [u for u in units if isinstance(u, MarginGate) and u.surely == surely]:
                margins = [gate.margin for gate in gates]
                block = network.sums[-1].margin_block(margins, exact=self.is_exact)
                numbers.update(self._add_block(gates, block, *inputs))
        return numbers

    def _add_block(
        self, gates: Sequence[Gate], block: Block, plus: Array, minus: Array
    ) -> Iterator[tuple[Gate, int]]:
        strict = [gate.strict for gate in gates]
        offsets = block.offsets([gate.constant for gate in gates], strict)
        own = self._add((block, np.arange(len(gates)), plus, minus), offsets, strict)
        return zip(gates, own.tolist(), strict=True)

    def _add_gates(self, gates: list[Gate], numbers: dict[Gate, int]) -> None:
        inputs = sorted({numbers[link] for gate in gates for link in gate.links})
        places = {number: place for place, number in enumerate(inputs)}
        links = [{places[numbers[link]]: w for link, w in gate.links.items()} for gate in gates]
        block = Block.of_gates(gates, self.axes, links, len(inputs), exact=self.is_exact)
        for gate, number in self._add_block(gates, block, (read := np.array(inputs, int)), read):
            numbers[gate], self.loose[number] = number, gate

    @cached_property
    def exact(self) -> "Stages":
        """The same gates, by the same numbers, in Python numbers and with no slack."""
        if self.is_exact:
            return self
        return Stages(self.axes, self.gates, self.units, self.network, exact=True)

    def states(self, on: Array, off: Array) -> States:
        """The hidden units' states, from the gates that are surely on and surely off."""
        return [(on[sure], ~off[maybe]) for sure, maybe in self.hidden]

    def stage_of(self, gate: int) -> Stage:
        return next(stage for stage in self.stages if gate < stage.gates.stop)

    def unit(self, gate: int) -> int:
        """What the gate's own sum was divided by."""
        stage = self.stage_of(gate)
        return stage.block.units[int(stage.rows[gate - stage.gates.start])]

    def row(self, gate: int) -> tuple[Array, Array]:
        """The gates that one gate reads, and its weights on them."""
        if gate not in self._rows:
            parts = [(np.zeros(0, int), np.zeros(0, self.dtype))]
            for inputs, [weights] in self.stage_of(gate).weights(np.array([gate])):
                parts.append((inputs[weights != 0], weights[weights != 0]))
            inputs, weights = map(np.concatenate, zip(*parts, strict=True))
            self._rows[gate] = inputs, weights
        return self._rows[gate]

    def passes(self, sums: Array, gates: Any) -> Array:
        return (
            np.where(self.strict[gates], sums.T > 0, sums.T >= 0).T if self.is_exact else sums >= 0
        )

    def forward(self, low: Array, high: Array, on: Array, maybe: Array) -> Array:
        """Bound every gate in turn, for each column, and return those that stay undecided.

        `low` and `high` bound the sums without their links, and gain those. `on` and `maybe` hold
        the outputs that are assumed, and gain those that follow.
        """
        undecided = np.empty_like(on)
        for stage in self.stages:
            gates = stage.gates
            if stage.block.links is not None:
                least, most = stage.linked(on, maybe)
                low[gates] += least
                high[gates] += most
            must, can = self.passes(low[gates], gates), self.passes(high[gates], gates)
            on[gates] |= must
            maybe[gates] &= can
            undecided[gates] = can & ~must
        return undecided

    def outputs(self, codes: Array) -> tuple[Array, Array]:
        """For each column of codes, whether the circuit surely passes, and whether it may."""
        sums = np.repeat(self.constants[:, None], codes.shape[1], axis=1)
        for stage in (stage for stage in self.stages if stage.reads):
            sums[stage.gates] += stage.picked(stage.block.sums(codes))
        on, maybe = np.zeros(sums.shape, bool), np.ones(sums.shape, bool)
        self.forward(sums - self.slack[:, None], sums + self.slack[:, None], on, maybe)
        return on[self.output], maybe[self.output]

    def numbers(self, codes: list[Number]) -> Array:
        """Codes as the blocks take them."""
        return np.array(codes, object) if self.is_exact else floats(codes)

    def cells(self, feature: int, domain: Domain) -> Domain:
        """The spans of a domain on each of which every gate's term is linear."""
        axis = self.axes[feature]
        return (
            axis.cells(self.cuts[feature], domain)
            if axis is not BIT and feature in self.cuts
            else domain
        )

    def choices(self, feature: int, domain: Domain, centre: Number | None) -> Choices:
        """The corners of the cells, starting from `centre` if the domain holds it."""
        key = (feature if feature in self.cuts else -1, domain, centre)  # most pixels are alike
        if (found := self._choices.get(key)) is None:
            if len(self._choices) > _MOST_REMEMBERED + 3 * len(self.features):
                self._choices.clear()
            codes = corners(self.cells(feature, domain))
            if centre is not None and contains(domain, centre):
                codes = [centre, *(code for code in codes if code != centre)]
            found = self._choices[key] = Choices(codes, self.numbers(codes).tolist())
        return found
