"""Bounds on a network's margins from tables over the few open units that neighbouring units share.

Intervals let each unit of the last hidden layer take its best value. But units that read the same
few open units cannot all do so at once. Listing the patterns of those gives a table of what such
units add together, and the tables' maxima add up to a bound. Tables that share an open unit then
pass score to one another until they agree about it (max-sum diffusion). The total at any point
stays the same, so the bound is sound whatever was passed.

An open unit has one value in all the tables, even where rounding decides which. So the model must
be `two_valued`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from threshproof.circuit.blocks import Thresholds
from threshproof.circuit.layers import Margin, MarginGate
from threshproof.circuit.network import Network
from threshproof.circuit.propagation import GateBounds, Region, propagate
from threshproof.circuit.scores import States
from threshproof.core.budget import Budget
from threshproof.model.matrices import Array
from threshproof.network.conflicts import Conflict, conflicts

MOST_INPUTS = 12
"""The most open units that one table lists."""
_MOST_CELLS = 2**24
MOST_SWEEPS = 200
_CHUNK = 2**21


class UnitGroup(NamedTuple):
    """Open `units` of the last hidden layer that read no open units but `inputs`."""

    inputs: list[int]
    units: list[int]
    on: Array
    maybe: Array
    """For each unit and each pattern of the inputs, the first of which is the highest bit."""
    barred: Array | bool = False
    """The patterns that cannot occur."""


class MarginTables:
    """An upper bound on each of some margins, in the units of its row of `block`."""

    def __init__(
        self,
        network: Network,
        states: States,
        groups: Sequence[UnitGroup],
        margins: Sequence[Margin],
    ) -> None:
        self.block = block = network.sums[-1].margin_block(margins)
        (on, maybe), rows = states[-1], np.arange(len(margins))
        gains = np.zeros((len(margins), len(on))) if block.links is None else block.links.rows(rows)
        gains, is_loose = gains.astype(float), maybe & ~on
        self.tables: list[Array] = []
        self.shared: dict[int, list[tuple[int, int]]] = {}
        for number, group in enumerate(groups):
            own, is_loose[group.units] = gains[:, group.units], False
            table = np.maximum(own, 0) @ group.maybe + np.minimum(own, 0) @ group.on
            self.tables.append(table - 2 * block.reach[:, None] * group.barred)
            for place, unit in enumerate(group.inputs):
                self.shared.setdefault(unit, []).append((number, place))
        biases = [margin.bias(network.sums[-1], surely=False) for margin in margins]
        self._rest = block.offsets(biases, [margin.strict for margin in margins]) + block.slack
        self._rest += gains @ on + np.maximum(gains, 0) @ is_loose
        self.shifts = [np.zeros((len(margins), len(group.inputs))) for group in groups]
        self._grain = 2.0 ** np.floor(np.log2(np.abs(gains).max(axis=1) + 1e-200) - 10)
        """Shifts are multiples of this, so that those of an input add up to exactly 0."""
        self._size = 8 * block.reach
        """A bound on the magnitudes that have been added, for the rounding of the floats."""
        self._roundoff = 2.0**-50 * (len(on) + MOST_SWEEPS * MOST_INPUTS)

    def bounds(self) -> Array:
        most = sum(table.max(axis=1) for table in self.tables)
        return np.asarray(self._rest + most + self._roundoff * self._size)

    def sweep(self) -> None:
        """For each input, make its tables agree on how much better it is on than off."""
        for places in (places for places in self.shared.values() if places[1:]):
            views = [self.tables[t].reshape(len(self._rest), 2**p, 2, -1) for t, p in places]
            gains = np.diff([view.max(axis=(1, 3)) for view in views])[:, :, 0]
            shifts = ((gains.mean(axis=0) - gains) / self._grain).round() * self._grain
            shifts[0] -= shifts.sum(axis=0)
            self._size += np.abs(shifts).sum(axis=0)
            for (table, place), view, shift in zip(places, views, shifts, strict=True):
                view[:, :, 1] += shift[:, None, None]
                self.shifts[table][:, place] += shift


def groups_of(
    layer: Thresholds, below: tuple[Array, Array], own: tuple[Array, Array]
) -> Iterator[UnitGroup]:
    """The open units that read few open units, by those. The smallest tables come first."""
    if (links := layer.block.links) is None:
        return
    is_open = below[1] & ~below[0]
    counts = links.mapped(lambda values: (values != 0).astype(np.float32)).apply(is_open[:, None])
    few = np.flatnonzero(own[1] & ~own[0] & (counts[:, 0] > 0) & (counts[:, 0] <= MOST_INPUTS))
    places, rows = np.flatnonzero(is_open), dict[tuple[int, ...], dict[int, Array]]()
    for chunk in np.array_split(few, len(few) * len(is_open) // _CHUNK + 1):
        for unit, weights in zip(chunk.tolist(), links.rows(chunk)[:, places], strict=True):
            [kept] = weights.nonzero()
            rows.setdefault(tuple(places[kept].tolist()), {})[unit] = weights[kept]
    bases, cells = links.apply(below[0][:, None]).astype(float), 0
    for inputs, parts in reversed(_nested(list(rows)).items()):
        units = [unit for part in parts for unit in rows[part]]
        if (cells := cells + (len(units) + 16 << len(inputs))) > _MOST_CELLS:
            return
        patterns = _patterns(len(inputs))
        sums = bases[units] + np.vstack(
            [
                np.array(list(rows[part].values()), float) @ patterns[np.searchsorted(inputs, part)]
                for part in parts
            ]
        )
        yield UnitGroup(
            list(inputs), units, sums >= layer.sure[units, None], sums >= layer.maybe[units, None]
        )


def barring(groups: Sequence[UnitGroup], conflicts: Sequence[Conflict]) -> list[UnitGroup]:
    """The groups, and one for each conflict that none holds, without the patterns that conflict."""
    by_first: dict[int, list[Conflict]] = {}
    for conflict in conflicts:
        by_first.setdefault(conflict[0][0], []).append(conflict)
    own = [tuple(group.inputs) for group in groups]
    hosts = _nested([*own, *dict.fromkeys(tuple(dict(each)) for each in conflicts)])
    extra = [
        UnitGroup(list(inputs), [], *np.zeros((2, 0, 2 ** len(inputs)), bool))
        for inputs in sorted(hosts.keys() - set(own))
    ]

    def barred(inputs: list[int]) -> Array:
        rows = dict(zip(inputs, _patterns(len(inputs)), strict=True))
        marks = np.zeros(2 ** len(inputs), bool)
        for conflict in (each for unit in inputs for each in by_first.get(unit, ())):
            if all(unit in rows for unit, _ in conflict):
                marks |= np.all([rows[unit] == value for unit, value in conflict], axis=0)
        return marks

    return [group._replace(barred=barred(group.inputs)) for group in (*groups, *extra)]


def _patterns(size: int) -> Array:
    return np.asarray(np.arange(2**size) >> np.arange(size)[::-1, None] & 1)


def _nested(sets: list[tuple[int, ...]]) -> dict[tuple[int, ...], list[tuple[int, ...]]]:
    """The sets that no other holds, largest first, each with some that it holds."""
    holding: dict[int, list[tuple[int, ...]]] = {}
    nested: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for each in sorted(sets, key=len, reverse=True):
        host = next((other for other in holding.get(each[0], ()) if set(each) <= set(other)), each)
        nested.setdefault(host, []).append(each)
        for member in each if host is each else ():
            holding.setdefault(member, []).append(each)
    return nested


_HORIZON = 30
"""Sweeps go on while this many more, at the pace of the last, would be enough."""


class Refutation(NamedTuple):
    """A margin that never passes. Each table gains its `shifts` where those inputs are on."""

    groups: list[UnitGroup]
    conflicts: list[Conflict]
    shifts: list[list[float]]
    unit: int
    """What a shift of 1 is in the last layer's scale."""


def refute(
    region: Region, intervals: GateBounds, budget: Budget
) -> dict[Margin, Refutation] | None:
    """Margins that fail throughout a region, if with them the circuit does too."""
    stages, network = region.stages, region.stages.network
    gates = [unit for unit in stages.units if isinstance(unit, MarginGate)]
    if not (network and gates):
        return None
    states, found = stages.states(intervals.on, intervals.off), dict[Margin, Refutation]()

    def is_enough(*more: Margin) -> bool:
        failing = [stages.gate_numbers[c] for c in gates if c.margin in found or c.margin in more]
        return propagate(region, {stages.output: True}, failing) is None

    for groups, barred in ever_tighter(network, region, states, budget):
        margins = list(dict.fromkeys(c.margin for c in gates if c.margin not in found))
        tables, last = MarginTables(network, states, groups, margins), np.full(len(margins), np.inf)
        for _ in range(MOST_SWEEPS):
            bounds = tables.bounds()
            for row in np.flatnonzero(bounds < 0).tolist():
                if margins[row] not in found:
                    shifts = [each[row].tolist() for each in tables.shifts]
                    found[margins[row]] = Refutation(
                        groups, barred, shifts, tables.block.units[row]
                    )
            if is_enough():
                return found
            hopeful = np.flatnonzero(bounds < (last - bounds) * _HORIZON)
            if not groups or not is_enough(*(margins[row] for row in hopeful)):
                break
            budget.check()
            last = bounds
            tables.sweep()
    return None


def ever_tighter(
    network: Network, region: Region, states: States, budget: Budget
) -> Iterator[tuple[list[UnitGroup], list[Conflict]]]:
    """No tables; then tables; then, over the first layer, tables that know its conflicts."""
    yield [], []
    if not network.is_two_valued:
        return
    if states[1:] and (groups := list(groups_of(network.sums[-2].thresholds, *states[-2:]))):
        yield groups, []
        units = sorted({unit for group in groups for unit in group.inputs})
        if not states[2:] and (
            found := conflicts(network.sums[0].thresholds, region, units, budget)
        ):
            yield barring(groups, found), found
