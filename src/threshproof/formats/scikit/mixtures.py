"""Components, as from PCA, folded into the scores that read them. A sum of sums is a sum."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from threshproof.formats.scikit.affine import Mixture, joined, pick
from threshproof.formats.scikit.heads import Head
from threshproof.model.numbers import Number, exact

_UPWARDS = 1 + 2**-20
"""More than float64 can lose in a sum of magnitudes."""


def unmixed(head: Head, mixtures: Sequence[Mixture]) -> Head:
    """The same scores over the columns that go into the mixtures, which each have one feature.

    The sizes are what the weights would be if no signs cancelled on the way. Both the estimator's
    sums and the folding here lose at most so many roundings of those.
    """
    for mixture in reversed(mixtures):
        is_mixed = np.array([column.source in mixture.sources for column in head.columns])
        mixed, kept = np.flatnonzero(is_mixed).tolist(), np.flatnonzero(~is_mixed).tolist()
        if not (columns := [head.columns[place] for place in mixed]):
            continue
        slopes, offsets, reaches = np.array(
            [(c.slope, c.offset, c.reach) for c in columns], float
        ).T
        rows = mixture.components[[mixture.sources.index(column.source) for column in columns]]
        rows, weights, sizes = slopes[:, None] * rows, head.weights[:, mixed], head.sizes[:, mixed]
        head = replace(
            head,
            columns=[*(head.columns[place] for place in kept), *mixture.inputs],
            route=joined([*[pick(head.route, kept)] * bool(kept), mixture.route]),
            weights=np.hstack([head.weights[:, kept], weights @ rows]),
            biases=head.biases + weights @ offsets,
            sizes=np.hstack([head.sizes[:, kept], sizes @ abs(rows) * _UPWARDS]),
            reaches=(head.reaches + abs(head.biases) + 2 * (sizes @ reaches)) * _UPWARDS,
            additions=head.additions + 2 * (len(columns) + max(c.roundings for c in columns)),
        )
    return head


def reach_through(
    mixtures: Sequence[Mixture], peaks: Mapping[int, tuple[Number, Number]], reach: Number
) -> Number:
    """A bound on all that is computed from components, where `reach` is one on all before them."""
    for mixture in mixtures:
        totals = map(exact, abs(mixture.components).sum(axis=1) * _UPWARDS)
        pairs = zip(map(peaks.__getitem__, mixture.sources), totals, strict=True)
        reach = max(reach, *(gain * total * reach + offset for (gain, offset), total in pairs))
    return reach
