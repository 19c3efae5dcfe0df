"""A bound condition as a gate."""

from fractions import Fraction

from threshproof.circuit.gates import Gate, RegionGate, Steps, all_of, any_of, within
from threshproof.conditions.trees import Among, Compare, Condition, Junction, Not
from threshproof.core.numbers import to_integers
from threshproof.model.binding import InBox, codes_among
from threshproof.model.features import Numeric
from threshproof.model.scope import Scope


def gate_of(condition: Condition, scope: Scope) -> Gate:
    """The gate that passes where a bound condition holds."""
    match condition:
        case Junction(word, parts):
            return (all_of if word == "and" else any_of)(gate_of(part, scope) for part in parts)
        case Not(part):
            return ~gate_of(part, scope)
        case Among(name):
            index, codes = scope.index(name), codes_among(condition, scope)
            return within(index, scope.features[index].axis, tuple((c, c) for c in codes))
        case InBox(_, box, ball):
            return RegionGate(box, ball, lambda: gate_of(condition.written_out(), scope))
    assert isinstance(condition, Compare)
    return _comparison(condition, scope)


def _comparison(compare: Compare, scope: Scope) -> Gate:
    (limit, *factors), _ = to_integers([compare.limit, *(factor for _, factor in compare.terms)])
    slopes, links, present = {}, {}, []
    for (operand, _), factor in zip(compare.terms, factors, strict=True):
        if isinstance(operand, Condition):
            links[gate_of(operand, scope)] = factor
            continue
        index = scope.index(operand)
        feature = scope.features[index]
        if isinstance(feature, Numeric) and feature.missing:
            present.append(within(index, feature.axis, feature.axis.domain[1:]))
        if factor:
            slopes[index] = factor
    gate = Gate(slopes, links=links, constant=-limit, strict=compare.strict)
    if len(slopes) == 1 and not links:  # a lone feature is a step, which is easier to search
        [(index, factor)] = slopes.items()
        axis, edge = scope.features[index].axis, Fraction(limit, factor)
        cut = axis.above(edge) if compare.strict == (factor > 0) else axis.ceil(edge)
        gate = Gate(tables={index: Steps((cut,), (0, 1) if factor > 0 else (1, 0))}, constant=-1)
    return all_of([*present, gate])
