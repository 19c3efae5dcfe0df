"""Refutes a circuit in a region by showing, with tables, that enough of its leads never pass."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from threshproof.circuit.contests import Contest, Lead
from threshproof.circuit.regions import Region
from threshproof.model.budget import Budget
from threshproof.model.model import Model
from threshproof.model.network import States
from threshproof.search.network.conflicts import Conflict, conflicts
from threshproof.search.network.propagation import Bounds, propagate
from threshproof.search.network.tables import MOST_SWEEPS, Group, Tables, barring, groups_of

_HORIZON = 30
"""Sweeps go on while this many more, at the pace of the last, would be enough."""


class Refutation(NamedTuple):
    """A lead that never passes. Each table gains its `shifts` where those inputs are on."""

    groups: list[Group]
    conflicts: list[Conflict]
    shifts: list[list[float]]
    unit: int
    """What a shift of 1 is in the last layer's scale."""


def refute(region: Region, intervals: Bounds, budget: Budget) -> dict[Lead, Refutation] | None:
    """Leads that fail throughout a region, if with them the circuit does too."""
    stages, model = region.stages, region.stages.circuit.model
    contests = [unit for unit in stages.circuit.units if isinstance(unit, Contest)]
    if not (model and contests):
        return None
    states, found = stages.states(intervals.on, intervals.off), dict[Lead, Refutation]()

    def is_enough(*more: Lead) -> bool:
        failing = [stages.gate_numbers[c] for c in contests if c.lead in found or c.lead in more]
        return propagate(region, {stages.output: True}, failing) is None

    for groups, barred in ever_tighter(model, region, states, budget):
        leads = list(dict.fromkeys(c.lead for c in contests if c.lead not in found))
        tables, last = Tables(model, states, groups, leads), np.full(len(leads), np.inf)
        for _ in range(MOST_SWEEPS):
            bounds = tables.bounds()
            for row in np.flatnonzero(bounds < 0).tolist():
                if leads[row] not in found:
                    shifts = [each[row].tolist() for each in tables.shifts]
                    found[leads[row]] = Refutation(groups, barred, shifts, tables.block.units[row])
            if is_enough():
                return found
            hopeful = np.flatnonzero(bounds < (last - bounds) * _HORIZON)
            if not groups or not is_enough(*(leads[row] for row in hopeful)):
                break
            budget.check()
            last = bounds
            tables.sweep()
    return None


def ever_tighter(
    model: Model, region: Region, states: States, budget: Budget
) -> Iterator[tuple[list[Group], list[Conflict]]]:
    """No tables; then tables; then, over the first layer, tables that know its conflicts."""
    yield [], []
    if not model.is_two_valued:
        return
    if states[1:] and (groups := list(groups_of(model.network.layers[-2], *states[-2:]))):
        yield groups, []
        units = sorted({unit for group in groups for unit in group.inputs})
        if not states[2:] and (found := conflicts(model.network.layers[0], region, units, budget)):
            yield barring(groups, found), found
