"""Constant folding: the same gate within a box, without the parts that are decided there."""

from collections.abc import Callable, Sequence

from threshproof.circuit.gates import ALWAYS, NEVER, Gate, Steps, combined
from threshproof.core.axes import Axis, Box
from threshproof.core.budget import paced

Output = tuple[int, int, Gate]
"""A gate's output, as `base + sign * gate`. One that is decided has the sign 0."""
OFF: Output = (0, 0, NEVER)
ON: Output = (1, 0, NEVER)


def fold(
    output: Gate,
    axes: Sequence[Axis],
    box: Box,
    known: Callable[[Gate], Output | None],
    rewrite: Callable[[Gate], Gate],
) -> Gate:
    """A gate that is the same as `output` within the box, and reads no feature that is fixed.

    `known` gives the output of a gate that bounds have decided, or that is to stay as it is.
    Each other gate is folded and then given to `rewrite`, which returns an equivalent one.
    """
    outputs: dict[Gate, Output] = {}

    def folded(gate: Gate) -> Output:
        constant, links = gate.constant, dict[Gate, int]()
        for link, weight in paced(gate.links.items()):
            if (own := outputs.get(link)) is None:
                own = outputs[link] = known(link) or folded(link)
            base, sign, other = own
            constant += base * weight
            if sign:
                links[other] = links.get(other, 0) + sign * weight
        links = {link: weight for link, weight in links.items() if weight}
        gate = Gate(gate.slopes, gate.tables, links, constant, gate.strict)
        if gate.slopes or gate.tables:
            gate = restricted(gate, axes, box)
        return _as_literal(gate) or _as_literal(gate := rewrite(gate)) or (0, 1, gate)

    base, sign, gate = known(output) or folded(output)
    if not sign:
        return ALWAYS if base else NEVER
    return gate if sign > 0 else ~gate


def _as_literal(gate: Gate) -> Output | None:
    """The output of a gate that reads nothing, or just one other gate."""
    if gate.slopes or gate.tables or len(gate.links) > 1:
        return None
    off, on = gate.passes(gate.constant), gate.passes(gate.constant + sum(gate.links.values()))
    return int(off), on - off, next(iter(gate.links), NEVER)


def restricted(gate: Gate, axes: Sequence[Axis], box: Box) -> Gate:
    """The same test within a box. Each table that is left has a least score of 0, and a jump."""
    constant, slopes, tables, fixed = gate.constant, {}, {}, []
    for feature, slope in paced(gate.slopes.items()):
        domain = box.get(feature) or axes[feature].domain
        if domain[0][0] == domain[-1][1]:
            fixed.append(slope * domain[0][0])
        else:
            slopes[feature] = slope
    for feature, table in paced(gate.tables.items()):
        cuts, scores = [], list[int]()
        for low, _ in axes[feature].cells(table.cuts, box.get(feature)):
            if [score := table.at(low)] != scores[-1:]:
                cuts.append(low)
                scores.append(score)
        constant += (least := min(scores))
        if len(scores) > 1:
            tables[feature] = Steps(tuple(cuts[1:]), tuple(score - least for score in scores))
    top, bottom = sum(fixed).as_integer_ratio()
    if bottom == 1:
        return Gate(slopes, tables, gate.links, constant + top, gate.strict)
    rest = Gate(slopes, tables, gate.links, constant)
    return combined([(bottom, rest)], constant=top, strict=gate.strict)
