"""Which of a row's values to keep so that its class is likely, by gradient on soft masks.

A feature with the mask m has the row's value with probability m, and is otherwise drawn. The
smoothed network takes that mixture's mean and variance. What it proposes must still be tested.
"""

from collections.abc import Sequence

import numpy as np

from threshproof.circuit.propagation import Region
from threshproof.circuit.stages import Stages
from threshproof.core.budget import Budget
from threshproof.model.matrices import Array
from threshproof.network.smoothed import Smoothed

_STEPS = 30
_STRIDE = 0.2
_TABLE_DRAWS = 32
_OVERLAP = 4.0
"""Units that read the same inputs move together, so their sum varies this much more than if they
were independent. Without it, reasons for a network of four hidden layers are nine times as long."""


class Masks:
    """One mask for each of the `groups` of features. `threats` are the gates of the rivals' leads.

    `row` has the row's codes, and `draws` those of some drawn inputs, as features by cases.
    """

    def __init__(
        self,
        stages: Stages,
        threats: Sequence[int],
        groups: Sequence[Sequence[int]],
        row: Array,
        draws: Array,
    ) -> None:
        self._threats, self._row = list(threats), row
        means, deviations = draws.mean(axis=1), draws.std(axis=1)
        moves = [
            (place, feature, code, chance)
            for place, group in enumerate(groups)
            for feature in group
            for code, chance in (
                _common(draws[feature])
                if feature in stages.cuts
                else [(means[feature] + way * deviations[feature], 0.5) for way in (-1, 1)]
            )
        ]
        moves.sort(key=lambda move: move[1])
        self._groups, owners, targets, self._chances = map(np.array, zip(*moves, strict=True))
        offsets = (means - row) ** 2
        self._bias = (offsets / (offsets + deviations**2 + 1e-300))[owners]
        """The share of a feature's mean square distance from the row that is not variance."""
        start = Region(stages, {}, None, 0, {}, row, owners, [], targets, owners < 0)
        self._smooth = Smoothed(start)
        for part in self._smooth.parts:
            if squares := part.squares.get("links"):
                squares.matrix = squares.matrix.mapped(lambda values: values * _OVERLAP)
        self._count = len(groups)

    def order(self, size: int, budget: Budget) -> list[int]:
        """The groups, best first, for keeping about `size`."""
        wishes, speed, power = np.zeros((3, self._count))
        masks = _with_total(wishes, size)
        for step in range(1, _STEPS + 1):
            budget.check()
            gradient = self._gradient(masks)
            gradient /= np.abs(gradient).max() + 1e-300
            speed += 0.3 * (gradient - speed)
            power += (np.mean(gradient**2) - power) / step
            wishes = masks + _STRIDE * speed / (np.sqrt(power) + 1e-9)
            masks = _with_total(wishes, size)
        return list(np.argsort(-wishes, kind="stable").tolist())

    def _gradient(self, masks: Array) -> Array:
        """How the masks lower the rivals' leads, with most weight on the nearest rival."""
        drawn = 1 - masks[self._groups]
        shares = drawn * self._chances
        spreads = np.sqrt(shares * (1 - drawn * self._bias))
        sums, deviations = self._smooth.forward(shares, spreads)
        z_scores, pulls = (sums / deviations)[self._threats], np.zeros(len(sums))
        pulls[self._threats] = np.exp(2 * (z_scores - z_scores.max())) / deviations[self._threats]
        gradient = self._smooth.backward(pulls, sums, deviations)
        return np.nan_to_num(np.bincount(self._groups, gradient * self._chances, len(masks)))


def _common(codes: Array) -> list[tuple[float, float]]:
    """The first few codes that were drawn, each with its share of them."""
    distinct, times = np.unique(codes[:_TABLE_DRAWS], return_counts=True)
    return list(zip(distinct.tolist(), (times / times.sum()).tolist(), strict=True))


def _with_total(masks: Array, total: int) -> Array:
    """The nearest masks from 0 to 1 that add up to `total`."""
    low, high = masks.min() - 1, masks.max()
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if (masks - middle).clip(0, 1).sum() > total else (low, middle)
    return np.asarray((masks - high).clip(0, 1))
