"""A question spelt out for another solver, without all that its box decides."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from threshproof.circuit.circuit import MOST_SPELT, Circuit
from threshproof.circuit.gates import Gate, Steps, all_of, combined, within
from threshproof.circuit.simplify import ALWAYS, NEVER, Question, span, tabulated
from threshproof.encoding.coefficients import smallest
from threshproof.model.axes import Domain
from threshproof.model.budget import Budget, Limit, Stopped, paced

if TYPE_CHECKING:
    from threshproof.model.model import Model


def folded(question: Question, model: "Model", budget: Budget) -> Circuit:
    """A circuit that passes at just the question's points, among those of its box.

    It holds the ball, reads no fixed feature, has no gate that its own bounds decide, and has the
    smallest weights that were found.
    """
    circuit, box, ball = question
    if circuit.unspelt > MOST_SPELT:
        raise Stopped(Limit.SIZE)
    axes, output = circuit.axes, circuit.output
    domains = [box.get(feature, axis.domain) for feature, axis in enumerate(axes)]
    if ball:
        same = (within(f, axes[f], ((code, code),)).tables[f] for f, code in enumerate(ball.centre))
        near = Gate(tables=dict(enumerate(same)), constant=ball.radius - len(ball.centre))
        output = all_of([output, near])

    def test(gate: Gate) -> Gate:
        budget.check()
        own = Gate(gate.slopes, gate.tables, constant=gate.constant)
        parts = [(weight, value(link)) for link, weight in gate.links.items()]
        gate = _restricted(combined([(1, own), *parts], strict=gate.strict), circuit, domains)
        low, high = span(gate, axes, box)
        if gate.passes(low) or not gate.passes(high):
            return ALWAYS if gate.passes(low) else NEVER
        return _shrunk(gate, domains) if circuit.whole(gate) else gate

    @cache
    def value(gate: Gate) -> Gate:
        """A gate whose sum is 1 where this one passes, and 0 elsewhere."""
        gate = test(gate)
        if not gate.features and len(gate.links) <= 1:
            off = gate.passes(gate.constant)
            return Gate(links=dict.fromkeys(gate.links, -1 if off else 1), constant=int(off))
        linked = Gate(links={gate: 1})
        if not gate.links and len(gate.features) == 1 and gate.features[0] < len(model.axes):
            return _restricted(tabulated(linked, model), circuit, domains)
        return linked

    output = test(output)
    if not output.features and len(output.links) == 1:
        [(link, weight)] = output.links.items()
        output = link if weight > 0 else link.opposite()
    return Circuit(axes, output)


def _restricted(gate: Gate, circuit: Circuit, domains: list[Domain]) -> Gate:
    """The same test on the domains. Each table that is left has a least score of 0, and a jump."""
    constant, slopes, tables = gate.constant, {}, {}
    fixed = []
    for feature, slope in paced(gate.slopes.items()):
        if (code := domains[feature][0][0]) == domains[feature][-1][1]:
            fixed.append(slope * code)
        else:
            slopes[feature] = slope
    for feature, table in paced(gate.tables.items()):
        cuts, scores = [], list[int]()
        for low, _ in circuit.axes[feature].cells(table.cuts, domains[feature]):
            if [score := table.at(low)] != scores[-1:]:
                cuts.append(low)
                scores.append(score)
        constant += (least := min(scores))
        if len(scores) > 1:
            tables[feature] = Steps(tuple(cuts[1:]), tuple(score - least for score in scores))
    top, bottom = sum(fixed).as_integer_ratio()
    rest = Gate(slopes, tables, gate.links, constant, gate.strict)
    if top:
        return combined([(bottom, rest)], constant=top, strict=gate.strict)
    return rest


def _shrunk(gate: Gate, domains: list[Domain]) -> Gate:
    """The same test with smaller weights. The sum is whole, and each table's least score is 0.

    A score is the sum of its table's rises up to it, and those count as independent terms. That
    only adds points to agree on.
    """

    def least(slopes: Mapping[int, int], links: Mapping[Gate, int]) -> int:
        ends = (
            w * int(domains[f][0][0] if w > 0 else domains[f][-1][1]) for f, w in slopes.items()
        )
        return sum(ends) + sum(weight for weight in links.values() if weight < 0)

    terms = Counter(map(abs, gate.links.values()))
    levels = {feature: sorted(set(table.scores)) for feature, table in gate.tables.items()}
    terms.update(high - low for each in levels.values() for low, high in pairwise(each))
    for feature, slope in gate.slopes.items():
        terms[abs(slope)] += int(domains[feature][-1][1] - domains[feature][0][0])
    degree = gate.strict - gate.constant - least(gate.slopes, gate.links)
    sizes, degree = smallest(terms, degree)

    def new(weight: int) -> int:
        return sizes[weight] if weight > 0 else -sizes[-weight]

    slopes = {feature: new(w) for feature, w in gate.slopes.items() if new(w)}
    links = {link: new(w) for link, w in gate.links.items() if new(w)}
    tables = {}
    for feature, (cuts, scores) in gate.tables.items():
        rises = (sizes[high - low] for low, high in pairwise(levels[feature]))
        heights = dict(zip(levels[feature], accumulate(rises, initial=0), strict=True))
        if any(heights.values()):
            tables[feature] = Steps(cuts, tuple(heights[score] for score in scores))
    return Gate(slopes, tables, links, -degree - least(slopes, links))
