"""A shortest reason for each of many rows of any additive model: the largest gains first.

A feature's *gain* is its term in the row less its least term. Against one rival, a shortest reason
is the largest gains until the lead is safe. Against several, a reason must also make any sum of the
leads safe, so the greedy rule on such a sum gives a lower bound. If that many of its largest gains
make each lead safe, they are a shortest reason. If not, the worst lead joins the sum.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from threshproof.model.axes import Point
from threshproof.model.codes import point_of
from threshproof.model.matrices import Array
from threshproof.search.neuron.terms import Terms

_ROUNDS = 8
"""So many whole leads still add up exactly in floats."""
_CELLS = 2**20


class Selection(NamedTuple):
    """For each row: its class, the features of its reason, and whether it surely has no other.

    The class is -1 where this method cannot tell the class or the reason.
    """

    classes: Array
    kept: Array
    alone: Array


def select(terms: Terms, codes: Array, point: Point | None = None) -> Selection:
    """`point` has the exact codes if the one row has widened the model."""
    found = Selection(
        np.full(len(codes), -1), np.zeros(codes.shape, bool), np.zeros(len(codes), bool)
    )
    step = _CELLS // terms.slopes.size + 1
    for start in range(0, len(codes) if np.isfinite(terms.slack) else 0, step):
        scores = terms.at(codes[start : start + step])
        likely = terms.likely(scores)
        for own in np.unique(likely).tolist():
            rows, rivals = np.flatnonzero(likely == own), terms.model.rivals(own)
            least, part = terms.least(own)[rivals], scores[:, rows]
            gains = np.maximum(part[own] - part[rivals] - least[:, None], 0)
            sure, kind = (least.sum(axis=1) + terms.constants(own, surely=s) for s in (True, False))
            is_proved, kept = _shortest(gains, sure, kind, terms.slack)
            rows += start
            alone = ~kept.any(axis=1)
            if len(rivals) == 1:
                last = np.where(kept, gains[0], np.inf).min(axis=1)
                spare = kind[0] + gains[0].sum(axis=1) - last  # another reason skips the last
                alone = spare < -terms.slack
                is_proved &= alone | (spare >= terms.slack)
                near = np.abs(gains[0] - last[:, None]) < terms.slack
                for row in np.flatnonzero(is_proved & (near & ~kept).any(axis=1)).tolist():
                    exact = point or point_of(codes[rows[row]])
                    _break_ties(terms, own, exact, kept[row], np.flatnonzero(near[row]))
            found.classes[rows[is_proved]] = own
            found.kept[rows], found.alone[rows] = kept, alone
    return found


def _shortest(gains: Array, sure: Array, kind: Array, slack: float) -> tuple[Array, Array]:
    """Which rows have a reason that is proved shortest, and those reasons.

    `gains` is by rival, row and feature. With nothing kept, the leads are `sure` under the worst
    rounding and `kind` under the best. The lower bound holds for the best.
    """
    is_proved, reasons = np.zeros(gains.shape[1], bool), np.zeros(gains.shape[1:], bool)
    rows, lower = np.arange(len(reasons)), np.zeros(len(reasons), int)
    mixed, base = np.zeros(reasons.shape), np.zeros(len(reasons))
    leads = sure[:, None] + gains.sum(axis=2)
    for parts in range(1, _ROUNDS + 1 if len(gains) > 1 else 2):
        worst, every = leads.argmin(axis=0), np.arange(len(rows))
        mixed, base = mixed + gains[worst, every], base + kind[worst]
        falling = np.sort(mixed, axis=1)[:, ::-1]
        need = -parts * slack - base
        short = (falling.cumsum(axis=1) < need[:, None]).sum(axis=1) + (need > 0)
        lower = np.maximum(lower, np.minimum(short, mixed.shape[1]))
        last = np.where(lower > 0, falling[every, lower - 1], np.inf)[:, None]
        kept = mixed >= last
        if len(tied := np.flatnonzero(kept.sum(axis=1) > lower)):  # the first of equals stay
            equal = mixed[tied] == last[tied]
            extra = kept[tied].sum(axis=1) - lower[tied]
            kept[tied] &= ~equal | (equal[:, ::-1].cumsum(axis=1)[:, ::-1] > extra[:, None])
        leads = sure[:, None] + (gains * kept).sum(axis=2)
        left = (leads < slack).any(axis=0)
        is_proved[rows[~left]], reasons[rows[~left]] = True, kept[~left]
        if not left.any():
            break
        rows, lower, mixed, base = rows[left], lower[left], mixed[left], base[left]
        gains, leads = gains[:, left], leads[:, left]
    return is_proved, reasons


def _break_ties(terms: Terms, own: int, point: Point, kept: Array, near: Array) -> None:
    """Choose by exact gains among the features that floats cannot tell from a reason's last."""
    gain = partial(terms.exact_gain, own, 1 - own)
    ranked = sorted(near.tolist(), key=lambda feature: -gain(feature, point[feature]))
    kept[ranked] = np.arange(len(ranked)) < kept[near].sum()
