"""Constant folding: the same gate within a box, without the parts that are decided there."""

from collections.abc import Callable, Iterable, Sequence

from threshproof.circuit.gates import ALWAYS, NEVER, Gate, Steps, combined
from threshproof.core.axes import Axis, Box
from threshproof.core.budget import paced

Output = tuple[int, int, Gate]
"""A gate's output, as `base + sign * gate`. One that is decided has the sign 0."""
OFF: Output = (0, 0, NEVER)
ON: Output = (1, 0, NEVER)


class Folding:
    """Gates that are the same as others within a box, and read no feature that is fixed.

    `known` gives the output of a gate that bounds have decided, or that is to stay as it is.
    Each other gate is folded and then given to `rewrite`, which returns an equivalent one.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        box: Box,
        known: Callable[[Gate], Output | None],
        rewrite: Callable[[Gate], Gate],
    ) -> None:
        self._axes, self._box, self._known, self._rewrite = axes, box, known, rewrite
        self._outputs: dict[Gate, Output] = {}

    def gate(self, gate: Gate) -> Gate:
        base, sign, gate = self.output(gate)
        if not sign:
            return ALWAYS if base else NEVER
        return gate if sign > 0 else ~gate

    def output(self, gate: Gate) -> Output:
        if (own := self._outputs.get(gate)) is None:
            own = self._outputs[gate] = self._known(gate) or self._folded(gate)
        return own

    def _folded(self, gate: Gate) -> Output:
        inputs = []
        for link in paced(gate.links):  # with no comprehension, a deep circuit needs fewer frames
            if (own := self._outputs.get(link)) is None:
                own = self._outputs[link] = self._known(link) or self._folded(link)
            inputs.append(own)
        links, constant = added_up(inputs, gate.links.values(), gate.constant)
        gate = Gate(gate.slopes, gate.tables, links, constant, gate.strict)
        if gate.slopes or gate.tables:
            gate = restricted(gate, self._axes, self._box)
        return _as_literal(gate) or _as_literal(gate := self._rewrite(gate)) or (0, 1, gate)


def fold(
    output: Gate,
    axes: Sequence[Axis],
    box: Box,
    known: Callable[[Gate], Output | None],
    rewrite: Callable[[Gate], Gate],
) -> Gate:
    """The `Folding` of one gate."""
    return Folding(axes, box, known, rewrite).gate(output)


def added_up(
    outputs: Iterable[Output], weights: Iterable[int], constant: int
) -> tuple[dict[Gate, int], int]:
    """A constant plus a weighted sum of outputs, as links and another constant."""
    links: dict[Gate, int] = {}
    for (base, sign, gate), weight in zip(outputs, weights, strict=True):
        if base:
            constant += weight
        if sign:
            links[gate] = links.get(gate, 0) + sign * weight
    if 0 in links.values():
        links = {link: weight for link, weight in links.items() if weight}
    return links, constant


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
