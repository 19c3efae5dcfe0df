"""The uniform measure on one feature, as cells that no gate can tell apart."""

from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.model.axes import Domain, Span
from threshproof.model.decimals import is_endless, typed
from threshproof.model.features import Numeric
from threshproof.model.layers import Table
from threshproof.model.numbers import Number
from threshproof.solvers.reference.gates import Gates, codes_of, every


def masses(gates: Gates, place: int, most: int) -> dict[Number, Fraction] | None:
    """A code for each cell, with its mass before the rules are applied.

    None if there are over `most` cells, or if the feature is a float that is not worked out here.
    """
    feature = gates.model.features[place]
    domain = feature.axis.without(codes_of(feature, feature.absent))
    found: dict[Number, Fraction] | None = None
    if isinstance(feature, Numeric) and feature.dtype != "int":
        found = _by_bin(gates, place, feature, domain)
    elif (feature.axis.size or 0) <= most:
        codes = (code for low, high in domain for code in range(int(low), int(high) + 1))
        found = dict.fromkeys(codes, Fraction(1))
    return found if found and len(found) <= most else None


def _by_bin(
    gates: Gates, place: int, feature: Numeric, domain: Domain
) -> dict[Number, Fraction] | None:
    """Each bin has mass 1, evenly over its width. What rules leave of an endless bin has it all."""
    model, axis = gates.model, feature.axis
    weights = [row[place] for row in model.layers[0].weights]
    rules = [Circuit(model.axes, gates.meets(rule), reduce=False) for rule in model.rules]
    rules = [rule for rule in rules if place in _features(rule)]
    if (
        any(weight.slope if isinstance(weight, Table) else weight for weight in weights)
        or any(place in gate.slopes for rule in rules for gate in rule.gates)
        or any(feature.low <= code <= feature.high for code in feature.special)
        or (len(model.layers) > 1 and model.cutoff is not None)  # a rounded edge is no bin
    ):
        return None
    cuts = {cut for rule in rules for cut in rule.cuts().get(place, ())}
    is_alone = all(_features(rule) == {place} for rule in rules)
    ruled = Circuit(model.axes, every(*(rule.output for rule in rules)), reduce=False)
    anywhere = [each.domain[0][0] for each in model.axes]

    def is_allowed(code: Number) -> bool:
        return ruled.holds([*anywhere[:place], code, *anywhere[place + 1 :]])

    def width(span: Span) -> Number:
        return axis.above(span[1]) - span[0]

    found = {}
    for whole in axis.cells(feature.cuts, domain):
        cells = axis.cells(cuts, (whole,))
        has_no_end = is_endless(typed(max(-whole[0], whole[1]), feature.dtype))
        if len(cells) == 1:
            found[whole[0]] = Fraction(1)
        elif has_no_end and is_alone:
            left = [low for low, _ in cells if is_allowed(low)]
            found |= dict.fromkeys(left[:1], Fraction(1))
        elif has_no_end or whole[1] == feature.high:  # the last float of a range has no width
            return None
        else:
            found |= {cell[0]: Fraction(width(cell), width(whole)) for cell in cells}
    return found


def _features(circuit: Circuit) -> set[int]:
    return {feature for gate in circuit.gates for feature in gate.features}
