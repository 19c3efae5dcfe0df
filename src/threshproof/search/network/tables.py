"""Bounds on a network's leads from tables over the few open units that neighbouring units share.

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

from threshproof.circuit.contests import Lead
from threshproof.model.matrices import Array
from threshproof.model.model import Model
from threshproof.model.network import States, Thresholds, lead_block
from threshproof.search.network.conflicts import Conflict

MOST_INPUTS = 12
"""The most open units that one table lists."""
_MOST_CELLS = 2**24
MOST_SWEEPS = 200
_CHUNK = 2**21


class Group(NamedTuple):
    """Open `units` of the last hidden layer that read no open units but `inputs`."""

    inputs: list[int]
    units: list[int]
    on: Array
    maybe: Array
    """For each unit and each pattern of the inputs, the first of which is the highest bit."""
    barred: Array | bool = False
    """The patterns that cannot occur."""


class Tables:
    """An upper bound on each of some leads, in the units of its row of `block`."""

    def __init__(
        self, model: Model, states: States, groups: Sequence[Group], leads: Sequence[Lead]
    ) -> None:
        self.block = block = lead_block(model, leads)
        (on, maybe), rows = states[-1], np.arange(len(leads))
        gains = np.zeros((len(leads), len(on))) if block.links is None else block.links.rows(rows)
        gains, is_loose = gains.astype(float), maybe & ~on
        self.tables: list[Array] = []
        self.shared: dict[int, list[tuple[int, int]]] = {}
        for number, group in enumerate(groups):
            own, is_loose[group.units] = gains[:, group.units], False
            table = np.maximum(own, 0) @ group.maybe + np.minimum(own, 0) @ group.on
            self.tables.append(table - 2 * block.reach[:, None] * group.barred)
            for place, unit in enumerate(group.inputs):
                self.shared.setdefault(unit, []).append((number, place))
        biases = [lead.bias(model, surely=False) for lead in leads]
        self._rest = block.offsets(biases, [lead.strict for lead in leads]) + block.slack
        self._rest += gains @ on + np.maximum(gains, 0) @ is_loose
        self.shifts = [np.zeros((len(leads), len(group.inputs))) for group in groups]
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
) -> Iterator[Group]:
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
        yield Group(
            list(inputs), units, sums >= layer.sure[units, None], sums >= layer.maybe[units, None]
        )


def barring(groups: Sequence[Group], conflicts: Sequence[Conflict]) -> list[Group]:
    """The groups, and one for each conflict that none holds, without the patterns that conflict."""
    by_first: dict[int, list[Conflict]] = {}
    for conflict in conflicts:
        by_first.setdefault(conflict[0][0], []).append(conflict)
    own = [tuple(group.inputs) for group in groups]
    hosts = _nested([*own, *dict.fromkeys(tuple(dict(each)) for each in conflicts)])
    extra = [
        Group(list(inputs), [], *np.zeros((2, 0, 2 ** len(inputs)), bool))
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
