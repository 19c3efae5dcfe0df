"""A model within a wider scope, as the solver side reads it.

The wider layers come from `restated`, which shares its arithmetic with the search. So they are
audited here against the model's own, and a fault in that arithmetic is still a disagreement.
"""

import math
from fractions import Fraction

from threshproof.core.axes import Box
from threshproof.core.errors import InternalError
from threshproof.core.numbers import Number
from threshproof.core.wording import shown
from threshproof.crosschecker.reference.gates import amount
from threshproof.model.features import Categorical, Feature, Numeric
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.rounding import restated
from threshproof.model.scope import Scope

_AUDITED_UNITS = 16
"""Every unit's weights are widened in the same way, and a convolution has very many."""
_FLOAT32_OVER_FLOAT64 = 2**29


def model_in(model: Model, scope: Scope, box: Box | None = None) -> Model:
    """The model whose own features and rounding bounds are those of a scope.

    A source may round less on whole numbers, or on sparse inputs. That counts within a `box`.
    """
    if scope.base is not None:
        wider = restated(model, scope.varied(error_cap=None))
        _audit_terms(model, wider)
        _audit_rounding(model, wider, scope.in_float32)
    else:
        wider = model
    if box is None or scope.in_float32 or (bound := _bound_within(model, wider, box)) is None:
        return wider
    first, *later = wider.layers
    scale = model.layers[0].scale
    cap = math.ceil(bound * scale) * first.scale // scale
    capped = first.varied(rounding=tuple(min(error, cap) for error in first.rounding))
    return wider.varied(layers=(capped, *later))


def _bound_within(model: Model, wider: Model, box: Box) -> Number | None:
    """The least of the source's bounds for special inputs that holds throughout a box."""
    source = model.source
    if not source or len(model.features) != math.prod(source.shape):
        return None
    domains = [(axis, box.get(place, axis.domain)) for place, axis in enumerate(wider.scope.axes)]
    bounds: list[Number] = []
    if not _widened(model, wider):
        nonzero = sum(any(low or high for low, high in domain) for _, domain in domains)
        bounds += [bound for most, bound in source.sparse if nonzero <= most]
    if source.whole:
        most, bound = source.whole
        spans = [(axis.dtype, *span) for axis, domain in domains for span in domain]
        is_whole = all(kind == "int" or low == high == int(low) for kind, low, high in spans)
        if is_whole and all(-most <= low and high <= most for _, low, high in spans):
            bounds.append(bound)
    return min(bounds, default=None)


def _widened(model: Model, wider: Model) -> list[tuple[int, Feature, Feature]]:
    pairs = enumerate(zip(model.features, wider.features, strict=True))
    return [(place, old, new) for place, (old, new) in pairs if old is not new]


def _audit_terms(model: Model, wider: Model) -> None:
    """Old values score as they did, and a new category as the stand-in for unseen ones does."""
    before, after = model.layers[0], wider.layers[0]
    times = Fraction(after.scale, before.scale)
    if [bias * times for bias in before.biases] != list(after.biases):
        raise InternalError("a wider scope changes the model's biases")
    widened = _widened(model, wider)
    for unit in range(min(len(before), _AUDITED_UNITS)):
        old_row, new_row = before.weights[unit], after.weights[unit]
        for place, old, new in widened:
            for was, now in _matching_codes(old, new):
                if amount(old, old_row[place], was) * times != amount(new, new_row[place], now):
                    raise InternalError(f"a wider scope changes the score of {shown(old.name)}")


def _matching_codes(old: Feature, new: Feature) -> list[tuple[Number, Number]]:
    """Codes of a feature, each with a code of the wider one that must score the same."""
    if isinstance(old, Numeric):
        return [(old.low, old.low), (old.high, old.high)]
    if isinstance(old, Categorical) and isinstance(new, Categorical):
        stand_ins = (value if value in old.values else old.unseen for value in new.values)
        return [(old.values.index(value), code) for code, value in enumerate(stand_ins)]
    return [(0, 0), (1, 1)]


def _audit_rounding(model: Model, wider: Model, in_float32: bool) -> None:
    """The first layer's error grows with the largest magnitude of any number that it multiplies."""
    before, after = model.layers[0], wider.layers[0]
    growths: list[Number] = [
        Fraction(_magnitude(new), _magnitude(old))
        for place, old, new in _widened(model, wider)
        if isinstance(new, Numeric)
        and (old.axis.dtype, _magnitude(old)) != (new.dtype, _magnitude(new))
        and (model.source or model.worst_error or _has_slope(model, place))
    ]
    growth = max(growths, default=1) * (_FLOAT32_OVER_FLOAT64 if in_float32 else 1)
    worst_error = model.worst_error if growths or in_float32 else 0
    for old_error, new_error in set(zip(before.rounding, after.rounding, strict=True)):
        if (
            Fraction(new_error, after.scale)
            < max(Fraction(old_error, before.scale), worst_error) * growth
        ):
            raise InternalError("a wider scope allows for too little rounding")


def _magnitude(feature: Feature) -> Number:
    return max(1, -feature.low, feature.high) if isinstance(feature, Numeric) else 1


def _has_slope(model: Model, place: int) -> bool:
    weights = (row[place] for row in model.layers[0].weights)
    return any(weight.slope if isinstance(weight, Table) else weight for weight in weights)
