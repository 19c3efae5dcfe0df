"""One reason for a row of any model: free features for as long as the class stays forced."""

from threshproof.model.axes import Point, corners, pinned
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.queries.common.changes import Changes, changed
from threshproof.queries.common.listings import Listing
from threshproof.queries.common.methods import contest, has_sums

FEW_LITERALS = 25
"""With no more than these, a network's reason is made a shortest one without being asked."""
_FIRST_SLICE = 0.08
_PATIENCE = 2
"""After this many features have had to wait, attempts get longer."""
_MOST_PUSHES = 2**26
"""Units times values, about a second's work. A sample of a larger layer orders the features."""


def shrink(escapes: Changes, budget: Budget) -> Listing:
    """What is kept is a sound reason at every moment, and minimal if no limit stops the work."""
    work, stopped = _Shrinking(escapes), None
    try:
        work.run(budget)
    except Stopped as stop:
        stopped = stop.limit
    return Listing(
        [{f: escapes.point[f] for f in sorted(work.kept)}], not stopped, False, False, stopped
    )


class _Shrinking:
    def __init__(self, escapes: Changes) -> None:
        self._escapes, model = escapes, escapes.model
        self._open = list(model.used)
        """The kept features that have not been shown to be needed."""
        self.kept = set(self._open)
        self._is_large = escapes.engine == "greedy" and len(self.kept) > FEW_LITERALS
        self._can_borrow = (
            self._is_large
            and model.is_binary
            and not (model.rules or escapes.box)
            and escapes.goal.target is None
        )

    def run(self, budget: Budget) -> None:
        """Features go in growing groups. Those that are hard wait for a longer attempt."""
        self._open = _least_important_first(self._escapes, budget)
        self._escapes.oracle(budget, surely=False)
        seconds = (
            _FIRST_SLICE
            if self._is_large and not has_sums(self._escapes.model)
            else budget.remaining
        )
        size = len(self._open)
        while self._open:
            waiting: list[int] = []
            while len(waiting) < _PATIENCE and (
                queue := [f for f in self._open if f not in waiting]
            ):
                budget.check()
                size = max(1, min(size, len(queue)))
                try:
                    is_freed = self._try(set(queue[:size]), seconds, budget)
                except Stopped as stop:
                    if stop.limit != Limit.TIME:
                        raise
                    waiting += queue[: size == 1]
                    is_freed = False
                size = size * 2 if is_freed else size // 2
            seconds *= 3

    def _try(self, group: set[int], seconds: float, budget: Budget) -> bool:
        point = self._escapes.point
        box = pinned(point, sorted(self.kept - group))
        found = self._escapes.find(box, budget.within(seconds), surely=False)
        if found is None:
            self.kept -= group
            self._settle(group)
            return True
        blamed = group.intersection(changed(point, found))
        self._settle(blamed if len(blamed) == 1 else set())
        if self._can_borrow:
            self._borrow(
                tuple(point[f] if f in group else code for f, code in enumerate(found)), budget
            )
        return False

    def _settle(self, features: set[int]) -> None:
        self._open = [feature for feature in self._open if feature not in features]

    def _borrow(self, near: Point, budget: Budget) -> None:
        """A witness with its blamed features put back is close to escaping. Any kept feature whose
        flip tips it over is needed too, and one witness often serves for hundreds."""
        import numpy as np

        escapes, features = self._escapes, np.array(self._open, int)
        network, bits = escapes.model.network, np.array(near, float)
        block = network.layers[0].block
        flips = block.changes(
            np.arange(len(block.units)), features, bits[features], 1 - bits[features]
        )
        sums = block.sums(bits[:, None]) + flips
        needed = features[~network.possible(sums, sums)[0][escapes.goal.own]].tolist()
        for feature in needed:
            budget.check()
            escapes.witness(dict(enumerate(near)) | {feature: 1 - near[feature]})
        self._settle(set(needed))


def _least_important_first(escapes: Changes, budget: Budget) -> list[int]:
    """By how far each feature can push the first sums towards their thresholds."""
    model, point = escapes.model, escapes.point
    if escapes.engine != "greedy":
        return list(model.used)
    import numpy as np

    from threshproof.circuit.blocks import Block, floats

    if has_sums(model):
        gates = [contest(model, escapes.goal.own, c)[0] for c in escapes.rivals]
        block = Block.of_gates(gates, model.axes)
        offsets = block.offsets((g.constant for g in gates), (g.strict for g in gates))
    else:
        block = model.network.layers[0].block
        offsets = block.offsets(model.biases(0), model.layers[0].strict)
    ends = [corners(model.axes[f].cells(block.cuts.get(f, ()))) for f in model.used]
    if not ends:
        return []
    owners, here = np.repeat(model.used, list(map(len, ends))), floats(point)
    totals = block.sums(here[:, None]) + offsets[:, None]
    targets, harm = floats(code for each in ends for code in each), np.zeros(len(ends))
    units = np.arange(len(totals))
    if len(units) > (most := _MOST_PUSHES // len(owners) + 1):
        units = np.random.default_rng(0).choice(units, most, replace=False)
    for rows in np.array_split(units, len(units) * len(owners) // 2**21 + 1):
        budget.check()
        pushes = block.changes(rows, owners, here[owners], targets) * np.where(
            totals[rows] < 0, 1, -1
        )
        pushes = np.maximum.reduceat(pushes, np.searchsorted(owners, model.used), axis=1)
        room = abs(totals[rows]) + pushes.max(axis=1, keepdims=True)
        harm += (pushes / np.where(room > 0, room, 1)).sum(axis=0)
    return [model.used[place] for place in np.argsort(harm, kind="stable")]
