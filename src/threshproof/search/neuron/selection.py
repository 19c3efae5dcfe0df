"""Shortest reasons and fewest flips for many rows of any additive model: the largest gains first.

A feature's *gain* over a rival class is its term in the row's lead, less its least term there. The
fewest flips give up the largest gains until some lead is lost. Against one rival, a shortest reason
keeps the largest gains until the lead is safe. Against several, a reason must also make any sum of
the leads safe, so the same rule on such a sum gives a lower bound. If that many of its largest
gains make each lead safe, they are a shortest reason. If not, the worst lead joins the sum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from threshproof.model.axes import Point
from threshproof.model.codes import point_of
from threshproof.model.matrices import Array
from threshproof.search.neuron.terms import Terms

_ROUNDS = 8
"""So many whole leads still add up exactly in floats."""
_CELLS = 2**20


class Leads(NamedTuple):
    """Rows of one class, with their `gains` by rival, row and feature.

    With no gain at all, the leads are `sure` under the worst rounding and `kind` under the best.
    """

    gains: Array
    sure: Array
    kind: Array
    slack: float


Rule = Callable[[Leads], tuple[Array, Array, Array]]
"""For each row: whether its answer is proved, the features that are chosen, and one more fact."""


def select(
    rule: Rule, terms: Terms, codes: Array, point: Point | None = None
) -> tuple[Array, Array, Array]:
    """Each row's class, or -1 if the rule proves nothing of it; and the rule's other two results.

    `point` has the exact codes if the one row has widened the model.
    """
    classes, facts = np.full((2, len(codes)), -1)
    features, step = np.zeros(codes.shape, bool), _CELLS // terms.slopes.size + 1
    for start in range(0, len(codes) if np.isfinite(terms.slack) else 0, step):
        scores = terms.at(codes[start : start + step])
        likely = terms.likely(scores)
        for own in np.unique(likely).tolist():
            rows, rivals = np.flatnonzero(likely == own), terms.model.rivals(own)
            least, part = terms.least(own)[rivals], scores[:, rows]
            gains = np.maximum(part[own] - part[rivals] - least[:, None], 0)
            sure, kind = (least.sum(axis=1) + terms.constants(own, surely=s) for s in (True, False))
            is_proved, chosen, fact = rule(Leads(gains, sure, kind, terms.slack))
            rows += start
            if len(rivals) == 1:  # choose as a single row does, by the exact gains
                near = np.abs(gains[0] - _last(gains[0], chosen)[:, None]) < terms.slack
                for row in np.flatnonzero(is_proved & (near & ~chosen).any(axis=1)).tolist():
                    exact, tied = point or point_of(codes[rows[row]]), np.flatnonzero(near[row])
                    ranked = sorted(
                        (-terms.gain(own, 1 - own, f, exact[f]), f) for f in tied.tolist()
                    )
                    count = chosen[row, tied].sum()
                    chosen[row, [f for _, f in ranked]] = np.arange(len(ranked)) < count
            classes[rows[is_proved]] = own
            features[rows], facts[rows] = chosen, fact
    return classes, features, facts


def shortest_reasons(leads: Leads) -> tuple[Array, Array, Array]:
    """The features to keep, and whether the row surely has no other reason."""
    gains, sure, kind, slack = leads
    is_proved, reasons = np.zeros(gains.shape[1], bool), np.zeros(gains.shape[1:], bool)
    rows, lower = np.arange(len(reasons)), np.zeros(len(reasons), int)
    mixed, base = np.zeros(reasons.shape), np.zeros(len(reasons))
    margins = sure[:, None] + gains.sum(axis=2)
    for parts in range(1, _ROUNDS + 1 if len(gains) > 1 else 2):
        worst = margins.argmin(axis=0)
        mixed, base = mixed + gains[worst, np.arange(len(rows))], base + kind[worst]
        falling, need = np.sort(mixed)[:, ::-1], -parts * slack - base
        short = (falling.cumsum(axis=1) < need[:, None]).sum(axis=1) + (need > 0)
        lower = np.maximum(lower, np.minimum(short, mixed.shape[1]))
        kept = _largest(mixed, falling, lower)
        margins = sure[:, None] + (gains * kept).sum(axis=2)
        left = (margins < slack).any(axis=0)
        is_proved[rows[~left]], reasons[rows[~left]] = True, kept[~left]
        if not left.any():
            break
        rows, lower, mixed, base = rows[left], lower[left], mixed[left], base[left]
        gains, margins = gains[:, left], margins[:, left]
    if len(gains) > 1:
        return is_proved, reasons, reasons.sum(axis=1) == 0
    [gains] = leads.gains
    spare = kind[0] + gains.sum(axis=1) - _last(gains, reasons)  # another reason skips the last
    return is_proved & ((spare < -slack) | (spare >= slack)), reasons, spare < -slack


def fewest_flips(leads: Leads) -> tuple[Array, Array, Array]:
    """The features to change, and the place among the rivals of one that then surely leads."""
    gains, sure, kind, slack = leads
    falling, every = np.sort(gains)[:, :, ::-1], np.arange(gains.shape[1])
    left = gains.sum(axis=2, keepdims=True) - np.pad(
        falling.cumsum(axis=2), ((0, 0), (0, 0), (1, 0))
    )
    safe = (left + sure[:, None, None] >= slack).sum(axis=2).min(axis=0)
    counts = (left + kind[:, None, None] >= -slack).sum(axis=2)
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
