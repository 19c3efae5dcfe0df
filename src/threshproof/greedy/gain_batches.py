"""Shortest reasons and fewest flips for many rows of any additive model: the largest gains first.

A row's *margin* over a rival class is its own score less the rival's. A feature's *gain* is its
term in that margin, less its least term there. The fewest flips give up the largest gains until
some margin is lost. Against one rival, a shortest reason keeps the largest gains until the margin
is safe. Against several, a reason must also make any sum of the margins safe, so the same rule on
such a sum gives a lower bound. If that many of its largest gains make each margin safe, they are a
shortest reason. If not, the worst margin joins the sum.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from threshproof.circuit.lowering import Compiled
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array
from threshproof.rows.codes import point_of

_ROUNDS = 8
"""So many whole margins still add up exactly in floats."""
_CELLS = 2**20


class Margins(NamedTuple):
    """Rows of one class, with their `gains` by rival, row and feature.

    With no gain, the margins are `sure` under the worst rounding and `possible` under the best.
    """

    gains: Array
    sure: Array
    possible: Array
    slack: float


Rule = Callable[[Margins], tuple[Array, Array, Array]]
"""For each row: whether its answer is proved, the features that are chosen, and one more fact."""


def select(
    rule: Rule,
    model: Compiled,
    codes: Array,
    errors: Sequence[Fraction],
    beyond: Mapping[int, Number] | None = None,
) -> tuple[Array, Array, Array]:
    """Each row's class, or -1 if the rule proves nothing of it; and the rule's other two results.

    `errors` bound the rounding of the scores. A lone row may have some codes `beyond` their ranges,
    if each only lengthens the last stretch on which its feature's terms are linear.
    """
    arrays = model.gain_arrays
    slack = arrays.slack_after(sum(arrays.slopes.shape), beyond) if beyond else arrays.slack
    classes, facts = np.full((2, len(codes)), -1)
    features, step = np.zeros(codes.shape, bool), _CELLS // arrays.slopes.size + 1
    for start in range(0, len(codes) if np.isfinite(slack) else 0, step):
        terms = arrays.terms(codes[start : start + step])
        likely = arrays.likely(terms)
        for own in np.unique(likely).tolist():
            rows, rivals = np.flatnonzero(likely == own), model.rivals(own)
            least, part = arrays.least(own)[rivals], terms[:, rows]
            margins = part[own] - part[rivals]
            if beyond:
                least = np.minimum(least, margins[:, 0])
            gains = np.maximum(margins - least[:, None], 0)
            sure, possible = (least.sum(axis=1) + x for x in arrays.constants(own, errors, slack))
            is_proved, chosen, fact = rule(Margins(gains, sure, possible, slack))
            rows += start
            if len(rivals) == 1:  # choose as a single row does, by the exact gains
                near = np.abs(gains[0] - _last(gains[0], chosen)[:, None]) < slack
                for row in np.flatnonzero(is_proved & (near & ~chosen).any(axis=1)).tolist():
                    point, tied = point_of(codes[rows[row]]), np.flatnonzero(near[row]).tolist()
                    ranked = model.weights(own).largest_first(point, tied)
                    chosen[row, ranked] = np.arange(len(ranked)) < chosen[row, tied].sum()
            classes[rows[is_proved]] = own
            features[rows], facts[rows] = chosen, fact
    return classes, features, facts


def shortest_reasons(margins: Margins) -> tuple[Array, Array, Array]:
    """The features to keep, and whether the row surely has no other reason."""
    gains, sure, possible, slack = margins
    is_proved, reasons = np.zeros(gains.shape[1], bool), np.zeros(gains.shape[1:], bool)
    rows, lower = np.arange(len(reasons)), np.zeros(len(reasons), int)
    mixed, base = np.zeros(reasons.shape), np.zeros(len(reasons))
    totals = sure[:, None] + gains.sum(axis=2)
    for parts in range(1, _ROUNDS + 1 if len(gains) > 1 else 2):
        worst = totals.argmin(axis=0)
        mixed, base = mixed + gains[worst, np.arange(len(rows))], base + possible[worst]
        falling, need = np.sort(mixed)[:, ::-1], -parts * slack - base
        short = (falling.cumsum(axis=1) < need[:, None]).sum(axis=1) + (need > 0)
        lower = np.maximum(lower, np.minimum(short, mixed.shape[1]))
        kept = _largest(mixed, falling, lower)
        totals = sure[:, None] + (gains * kept).sum(axis=2)
        left = (totals < slack).any(axis=0)
        is_proved[rows[~left]], reasons[rows[~left]] = True, kept[~left]
        if not left.any():
            break
        rows, lower, mixed, base = rows[left], lower[left], mixed[left], base[left]
        gains, totals = gains[:, left], totals[:, left]
    if len(gains) > 1:
        return is_proved, reasons, reasons.sum(axis=1) == 0
    [gains] = margins.gains
    spare = possible[0] + gains.sum(axis=1) - _last(gains, reasons)  # another reason skips the last
    return is_proved & ((spare < -slack) | (spare >= slack)), reasons, spare < -slack


def fewest_flips(margins: Margins) -> tuple[Array, Array, Array]:
    """The features to change, and the place among the rivals of one that then surely wins."""
    gains, sure, possible, slack = margins
    falling, every = np.sort(gains)[:, :, ::-1], np.arange(gains.shape[1])
    left = gains.sum(axis=2, keepdims=True) - np.pad(
        falling.cumsum(axis=2), ((0, 0), (0, 0), (1, 0))
    )
    safe = (left + sure[:, None, None] >= slack).sum(axis=2).min(axis=0)
    counts = (left + possible[:, None, None] >= -slack).sum(axis=2)
    rival, count = counts.argmin(axis=0), counts.min(axis=0)
    is_proved = (count == safe) & (count > 0) & (count <= gains.shape[2])
    flipped = _largest(gains[rival, every], falling[rival, every], count * is_proved)
    return is_proved, flipped, rival


def _largest(gains: Array, falling: Array, counts: Array) -> Array:
    """Marks so many of each row's largest gains, which are `falling`. Of equals, the first."""
    last = np.where(counts > 0, falling[np.arange(len(gains)), counts - 1], np.inf)[:, None]
    chosen = gains >= last
    extra = chosen.sum(axis=1) - counts
    if len(tied := np.flatnonzero(extra)):
        equal = gains[tied] == last[tied]
        chosen[tied] &= ~equal | (equal[:, ::-1].cumsum(axis=1)[:, ::-1] > extra[tied, None])
    return chosen


def _last(gains: Array, chosen: Array) -> Array:
    """Each row's least gain among those chosen."""
    return np.asarray(np.where(chosen, gains, np.inf).min(axis=1))
