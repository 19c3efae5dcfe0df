"""The uniform measure on a float that a model reads only through its bins.

The model alone fixes it: every bin is equally likely, and its share is even over its width. A rule
or a condition then takes the part of that share which it covers.
"""

from collections.abc import Sequence
from fractions import Fraction

from threshproof.circuit.gates import Gate
from threshproof.circuit.lowering import Compiled
from threshproof.core.axes import Axis, Domain, intersection
from threshproof.core.budget import paced
from threshproof.core.decimals import between, is_endless, typed
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number
from threshproof.model.features import Feature
from threshproof.rows.distributions import Piece

_BIN_WORK = 100
"""Weighing a bin takes about as long as handling so many weights."""


class EndlessBinError(InputError):
    """A probability would need a share of a bin that has no end, and so no width."""


def bins_of(models: Sequence[Compiled], index: int) -> list[Domain]:
    """A feature's bins. The two sides of a special code are one bin if they score alike."""
    feature = models[0].scope.features[index]
    bins: list[Domain] = []
    for low, high in feature.axis.cells(feature.cuts):
        before = feature.axis.below(low)
        if len(bins) > 1 and bins[-1] == ((before, before),) and before in feature.special_codes:
            end = bins[-2][-1][1]
            gates = (gate for model in models for gate in model.sums[0].gates)
            is_alike = all(gate.term(index, end) == gate.term(index, low) for gate in gates)
            if is_alike and not {end, low} & set(feature.special_codes):
                bins[-2] += ((low, high),)
                continue
        bins.append(((low, high),))
    return bins


def is_in_doubt(model: Compiled, index: int, code: Number) -> bool:
    """Whether a card leaves open what a feature's code scores."""
    return model.steps is not None and model.steps.is_in_doubt(index, code)


def without_edges(models: Sequence[Compiled], index: int, bins: Sequence[Domain]) -> list[Domain]:
    """The bins less the slivers in which a card's rounded edges lie, which are no bins of its own.

    Two slivers that touch may hold a whole bin, so they stay.
    """
    special = models[0].scope.features[index].special_codes
    is_sliver = [
        low not in special and any(is_in_doubt(model, index, low) for model in models)
        for (low, _), *_ in bins
    ]
    return [
        spans
        for place, spans in enumerate(bins)
        if not is_sliver[place] or sum(is_sliver[max(place - 1, 0) : place + 2]) > 1
    ]


def weighed_bins(
    feature: Feature,
    index: int,
    bins: Sequence[Domain],
    allowed: Domain,
    tests: Sequence[Gate],
    *,
    by_width: bool,
) -> list[Piece]:
    """Pieces of the `allowed` part of each bin, in masses of a whole bin, or else `by_width`.

    Values of one bin that none of the `tests` can tell apart are one piece, at the first of them.
    """
    axis, top = feature.axis, max(high for spans in bins for _, high in spans)
    tests = [gate for gate in tests if index in gate.slopes or index in gate.tables]
    cuts = {cut for gate in tests if index in gate.tables for cut in gate.tables[index].cuts}
    is_sloped = any(index in gate.slopes for gate in tests)
    pieces: list[Piece] = []
    for whole in paced(bins, _BIN_WORK):
        if not (left := intersection(whole, allowed)):
            continue
        parts = _parts(axis.cells(cuts, left), index, tests)
        is_split = len(parts) > 1 or (is_sloped and left[0][0] < left[-1][1])
        if is_split and _is_endless(axis, left):
            ends = (typed(end, axis.dtype) for end in (left[0][0], left[-1][1]))
            raise EndlessBinError(
                f"feature {quoted(feature.name)}: a condition, or a rule on several features, "
                f"splits its bin {between(*ends)}, which has no end, so the parts have no share; "
                "state a range for the feature, or give a distribution"
            )
        # A bin with no end has no width to share out, so what is left of it keeps all of its share.
        unit = 1 if by_width else _width(axis, left if _is_endless(axis, whole) else whole, top)
        for part in parts:
            if is_sloped:
                pieces += [(*cell, _width(axis, (cell,), top) / unit) for cell in part]
            else:
                pieces.append((part[0][0], part[0][0], _width(axis, part, top) / unit))
    return sorted(pieces)


def _parts(cells: Domain, index: int, tests: Sequence[Gate]) -> list[Domain]:
    parts: dict[tuple[Number, ...], Domain] = {}
    for cell in cells:
        terms = tuple(gate.term(index, cell[0]) for gate in tests)
        parts[terms] = (*parts.get(terms, ()), cell)
    return list(parts.values())


def _width(axis: Axis, spans: Domain, top: Number) -> Fraction:
    """Each float reaches to the next one, so that [0, 5) is exactly half of [0, 10)."""
    width = sum((axis.above(high) if high < top else high) - low for low, high in spans)
    return Fraction(width or axis.spacing(top))


def _is_endless(axis: Axis, spans: Domain) -> bool:
    low, high = spans[0][0], spans[-1][1]
    return low < high and is_endless(typed(max(-low, high), axis.dtype))
