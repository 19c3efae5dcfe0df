"""A model's layers as gates and as arrays. Each is built when it is first read.

A gate for a hidden unit is a view: it reads its weights from the layer on demand, so a network of
millions of weights stays in its arrays.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from operator import add, sub
from typing import TYPE_CHECKING, NamedTuple

from threshproof.circuit.gates import Gate, Steps
from threshproof.core.budget import paced, tick
from threshproof.core.caches import Recent
from threshproof.core.numbers import Number
from threshproof.model.features import Feature, Numeric
from threshproof.model.layers import Layer, Table
from threshproof.model.scope import Scope

if TYPE_CHECKING:  # numpy is imported only by questions that need it
    from threshproof.circuit.blocks import Block, Thresholds
    from threshproof.model.matrices import Array

_UNIT_WORK = 4
"""Making a view takes about as long as handling so many weights."""
_MOST_KEPT_BLOCKS, _MOST_KEPT_WEIGHTS = 64, 2**16
"""The rows of one class ask about the same margins, so small blocks of those are kept."""


class Lookup(NamedTuple):
    """The `units` that read one feature alone, and their `sums` in each span between its `cuts`."""

    feature: int
    cuts: list[Number]
    units: list[int]
    sums: list[list[int]]

    @staticmethod
    def of(feature: int, gates: Mapping[int, Gate]) -> Lookup:
        tables = [(g.constant, g.tables.get(feature, Steps((), (0,)))) for g in gates.values()]
        cuts = sorted({cut for _, table in tables for cut in table.cuts})
        sums = [[constant + table.scores[0] for constant, table in tables]]
        for cut in paced(cuts, len(tables)):
            sums.append([constant + table.at(cut) for constant, table in tables])
        return Lookup(feature, cuts, list(gates), sums)


class Sums:
    """The sums of one layer, over the features of a scope or over the layer `below`.

    `alike` has the same weights on the same inputs, so its arrays serve here too.
    """

    def __init__(
        self, layer: Layer, scope: Scope, below: Sums | None, is_last: bool, alike: Sums | None
    ) -> None:
        self.layer, self.below = layer, below
        self.depth: int = below.depth + 1 if below else 0
        self.first: Sums = below.first if below else self
        self._scope, self._is_last, self._alike = scope, is_last, alike
        self._gates: dict[int, Gate] = {}
        self._blocks: dict[bool, Block] = {}
        self._margin_blocks = Recent[object, "Block"](_MOST_KEPT_BLOCKS)
        self._offsets: dict[bool, tuple[Array, Array]] = {}

    # As gates

    def gate(self, unit: int) -> Gate:
        """A sum of the first layer, over the features' codes and with no rounding."""
        if unit not in self._gates:
            layer = self.layer
            row, bias, strict = layer.entries(unit), layer.biases[unit], layer.strict[unit]
            if layer.matrix and not self._scope.has_missing:
                self._gates[unit] = Gate(row, constant=bias, strict=strict)
            else:
                self._gates[unit] = sum_over(self._scope.features, row, bias, strict)
        return self._gates[unit]

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        return tuple(map(self.gate, range(len(self.layer))))

    @cached_property
    def biases(self) -> Sequence[int]:
        """The constants. The first layer's take in the scores of the features' first values."""
        if self.below or self.layer.matrix:
            return self.layer.biases
        return [gate.constant for gate in self.gates]

    @cached_property
    def entries(self) -> list[dict[int, int]]:
        """Each unit's weights that are not 0."""
        return [self.layer.entries(unit) for unit in range(len(self.layer))]

    @cached_property
    def reads(self) -> list[int]:
        """The features that some unit of the first layer reads."""
        if self.layer.matrix:
            return self.layer.matrix.inputs()
        return sorted({feature for gate in self.gates for feature in gate.features})

    @cached_property
    def fan_ins(self) -> list[int]:
        """How many features each unit of the first layer reads."""
        if self._alike:
            return self._alike.fan_ins
        if self.layer.matrix is None:
            return [len(gate.features) for gate in self.gates]
        import numpy as np

        reads = self.layer.matrix.mapped(lambda values: (values != 0).astype(np.float32))
        return list(reads.apply(np.ones((self.layer.width, 1), np.float32))[:, 0].tolist())

    @cached_property
    def doubtful(self) -> Sequence[int]:
        """The units that rounding, here or in an earlier layer, might switch."""
        if self.below and self.below.doubtful:
            return range(len(self.layer))
        return [unit for unit, error in enumerate(self.layer.rounding) if error]

    @cached_property
    def units(self) -> list[tuple[Gate, Gate]]:
        """For each unit of a hidden layer, the gates "surely on" and "possibly on"."""
        sure = [Unit(self, unit, True) for unit in range(len(self.layer))]
        possible = list(sure)
        for unit in self.doubtful:
            possible[unit] = Unit(self, unit, False)
        return list(zip(sure, possible, strict=True))

    def linked(self, row: Mapping[int, int], surely: bool) -> dict[Gate, int]:
        """Weights on these units. A doubt goes against the sum if `surely`, else for it."""
        units = self.units
        return {units[unit][(w > 0) != surely]: w for unit, w in paced(row.items()) if w}

    @cached_property
    def lookups(self) -> list[Lookup] | None:
        """The first layer by feature, if each unit is a table of just one, as a card's are."""
        if self.below or self.layer.matrix:
            return None
        units: dict[int, dict[int, Gate]] = {}
        for unit in range(len(self.layer)):
            gate = self.gate(unit)
            if gate.slopes or len(gate.tables) > 1:
                return None
            units.setdefault(next(iter(gate.tables), 0), {})[unit] = gate
        return [Lookup.of(feature, gates) for feature, gates in units.items()]

    # As arrays

    def block(self, *, exact: bool = False) -> Block:
        """The sums. Class scores share one unit, and a lone score comes after a row of zeros."""
        if self._alike:
            return self._alike.block(exact=exact)
        if exact not in self._blocks:
            self._blocks[exact] = self._block(exact)
        return self._blocks[exact]

    def _block(self, exact: bool) -> Block:
        import numpy as np

        from threshproof.circuit.blocks import Block
        from threshproof.model.matrices import Dense

        layer, axes = self.layer, self._scope.axes
        matrix, zeros = layer.matrix, int(self._is_last and len(layer) == 1)
        if matrix is not None and (self.below or not self._scope.has_missing):
            if self._is_last:
                rows = np.pad(matrix.rows(np.arange(len(matrix))), ((zeros, 0), (0, 0)))
                matrix = Dense(rows).mapped(np.asarray, matrix.factor)
            return Block.of_matrix(matrix, None if self.below else axes, exact=exact)
        gates = [Gate()] * zeros + ([Gate()] * len(layer) if self.below else list(self.gates))
        links = [dict[int, int]()] * zeros + self.entries if self.below else []
        return Block.of_gates(
            gates, axes, links, layer.width, shared_unit=self._is_last, exact=exact
        )

    def offsets(self, *, exact: bool = False) -> tuple[Array, Array]:
        """A hidden layer's biases as its block takes them: less their rounding bounds, and plus."""
        layer = self.layer
        if self._alike and self._alike.layer is layer:
            return self._alike.offsets(exact=exact)
        if exact not in self._offsets:
            block = self.block(exact=exact)
            least = most = block.offsets(map(sub, self.biases, layer.rounding), layer.strict)
            if any(layer.rounding):
                most = block.offsets(map(add, self.biases, layer.rounding), layer.strict)
            self._offsets[exact] = least, most
        return self._offsets[exact]

    @cached_property
    def thresholds(self) -> Thresholds:
        """What a hidden layer's computed sums must reach."""
        from threshproof.circuit.blocks import Thresholds

        block, (least, most) = self.block(), self.offsets()
        return Thresholds(block, block.slack - least, -block.slack - most)

    def margin_block(self, margins: Sequence[Margin], *, exact: bool = False) -> Block:
        """Some margins of the last layer, as sums over the layer below."""
        build = partial(self._margin_block, margins, exact)
        if len(margins) * self.layer.width > _MOST_KEPT_WEIGHTS:
            return build()
        return self._margin_blocks.get((*margins, exact), build)

    def _margin_block(self, margins: Sequence[Margin], exact: bool) -> Block:
        import numpy as np

        from threshproof.circuit.blocks import Block
        from threshproof.model.matrices import Dense

        matrix, scores = self.layer.matrix, range(len(self.layer))
        factors = [dict(margin.factors) for margin in margins]
        size = max(sum(map(abs, each.values())) for each in factors)
        is_whole = matrix is not None and matrix.values.dtype.kind == "i"
        if matrix and is_whole and size * (int(np.abs(matrix.values).max(initial=0)) + 1) < 2**53:
            mixes = np.array([[each.get(score, 0) for score in scores] for each in factors], float)
            rows = Dense((mixes @ matrix.rows(np.arange(len(scores)))).astype(np.int64))
            return Block.of_matrix(rows.mapped(np.asarray, matrix.factor), None, exact=exact)
        links = [{unit: w for unit, w in margin.weights(self).items() if w} for margin in margins]
        gates = [Gate()] * len(margins)
        return Block.of_gates(gates, self._scope.axes, links, self.layer.width, exact=exact)


class Unit(Gate):
    """The gate "this hidden unit is surely on", or "possibly on"."""

    sums: Sums
    depth: int
    place: int
    surely: bool

    def __init__(self, sums: Sums, place: int, surely: bool) -> None:
        tick(_UNIT_WORK)
        strict = sums.layer.strict[place]
        vars(self).update(sums=sums, depth=sums.depth, place=place, surely=surely, strict=strict)

    @property
    def reads_one_feature(self) -> bool:
        """Whether it is in the first layer and has one weight, or none."""
        return not self.depth and self.sums.fan_ins[self.place] <= 1

    @cached_property
    def constant(self) -> int:
        error = self.sums.layer.rounding[self.place]
        return self.sums.biases[self.place] + (-error if self.surely else error)

    @cached_property
    def slopes(self) -> Mapping[int, int]:
        return {} if self.depth else self.sums.gate(self.place).slopes

    @cached_property
    def tables(self) -> Mapping[int, Steps]:
        return {} if self.depth else self.sums.gate(self.place).tables

    @cached_property
    def links(self) -> Mapping[Gate, int]:
        below = self.sums.below
        return below.linked(self.sums.layer.entries(self.place), self.surely) if below else {}


class Margin(NamedTuple):
    """The test `constant + factors·scores >= 0`, or `> 0` if strict, in the last layer's scale."""

    factors: tuple[tuple[int, int], ...]
    """Scores by position, each with its factor."""
    strict: bool
    constant: int = 0

    def bias(self, scores: Sums, *, surely: bool) -> int:
        """The constant and the scores' biases, with their rounding against the test or for it."""
        error = sum(abs(factor) * scores.layer.rounding[unit] for unit, factor in self.factors)
        exact = self.constant + sum(factor * scores.biases[unit] for unit, factor in self.factors)
        return exact - error if surely else exact + error

    def weights(self, scores: Sums) -> Mapping[int, int]:
        """Its weights on the last hidden layer."""
        row = Counter[int]()
        for unit, factor in self.factors:
            row.update({place: factor * w for place, w in scores.layer.entries(unit).items()})
        return row


class MarginGate(Unit):
    """The gate "a margin of a network's scores surely passes", or "may pass"."""

    margin: Margin

    def __init__(self, scores: Sums, margin: Margin, surely: bool) -> None:
        vars(self).update(sums=scores, depth=scores.depth, margin=margin, surely=surely)
        vars(self).update(strict=margin.strict, constant=margin.bias(scores, surely=surely))

    @cached_property
    def links(self) -> Mapping[Gate, int]:
        assert self.sums.below
        return self.sums.below.linked(self.margin.weights(self.sums), self.surely)

    @property
    def reads_one_feature(self) -> bool:
        """Whether some unit that it links to does, so that it is worth expanding."""
        return self.depth == 1 and min(self.sums.first.fan_ins) <= 1


def sum_over(
    features: Sequence[Feature], row: Mapping[int, int | Table], bias: int, strict: bool
) -> Gate:
    """A unit of the first layer, from its weights that are not 0."""
    slopes, tables = {}, {}
    for index, weight in paced(row.items()):
        feature = features[index]
        slope, scores = (
            (weight.slope, list(weight.scores)) if isinstance(weight, Table) else (weight, [])
        )
        if isinstance(feature, Numeric):
            if feature.missing:  # the slope must not act on the code that stands for "missing"
                scores = scores or [0] * (len(feature.cuts) + 1)
                scores[0] -= slope * int(feature.missing_code)
        elif feature.wider and scores:  # the bins that 0 and 1 fall in
            off, on = map(Steps(feature.cuts, tuple(scores)).at, (0, 1))
            bias, slope, scores = bias + off, slope + on - off, []
        elif len(scores) == 2:  # two categories are one bit
            bias, slope, scores = bias + scores[0], scores[1] - scores[0], []
        if slope:
            slopes[index] = slope
        cuts = feature.cuts if scores else ()
        if cuts[1:] and cuts[0] == cuts[1]:  # only the missing value is below the first bin
            cuts, scores = cuts[1:], [scores[0], *scores[2:]]
        if any(scores):
            tables[index] = Steps(cuts, tuple(scores))
    return Gate(slopes, tables, constant=bias, strict=strict)
