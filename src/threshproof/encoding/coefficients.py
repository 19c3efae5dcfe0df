"""Coefficient reduction: the same problem, written with the smallest weights that are found."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate, pairwise

from threshproof.circuit.circuit import MOST_EXPANDED, Circuit
from threshproof.circuit.folding import fold, restricted
from threshproof.circuit.gates import Gate, Steps, all_of, within
from threshproof.circuit.problem import Problem
from threshproof.circuit.simplify import decided, inliner
from threshproof.core.axes import Domain
from threshproof.core.budget import Budget, Limit, Stopped


def written_out(problem: Problem, budget: Budget) -> Circuit:
    """A circuit with no network that passes at just the problem's points, among those of its box.

    It holds the ball, reads no fixed feature, and has no gate that its own bounds decide.
    """
    circuit, box, ball = problem.circuit, problem.box, problem.ball
    if circuit.hidden_weights > MOST_EXPANDED:
        raise Stopped(Limit.SIZE)
    axes, output = circuit.axes, circuit.output
    domains, inline = [axis.domain for axis in problem.axes], inliner(axes)
    if ball:
        same = (within(f, axes[f], ((code, code),)).tables[f] for f, code in enumerate(ball.centre))
        near = Gate(tables=dict(enumerate(same)), constant=ball.radius - len(ball.centre))
        output = all_of([output, near])

    def rewrite(gate: Gate) -> Gate:
        budget.check()
        gate = restricted(inline(gate), axes, box)
        return decided(gate, axes, box) or (_shrunk(gate, domains) if circuit.whole(gate) else gate)

    output = fold(output, axes, box, lambda gate: None, rewrite)
    if not output.features and list(output.links.values()) == [-1]:
        output = next(iter(output.links)).opposite()
    return Circuit(axes, output)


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


_MOST_SUMS = 2**15


def smallest(terms: Mapping[int, int], degree: int) -> tuple[Mapping[int, int], int]:
    """The new weight for each old one, and the new degree, of the test "the sum reaches `degree`".

    `terms` says how many times each positive weight can be taken. Some sums pass, and some fail.
    """
    return _smallest(tuple(sorted(terms.items())), degree)


@lru_cache(1024)
def _smallest(terms: tuple[tuple[int, int], ...], degree: int) -> tuple[Mapping[int, int], int]:
    # A weight that passes alone need be no more than the degree. Nor need one that cannot be
    # spared be more than what can.
    weights = {old: min(old, degree) for old, _ in terms}
    spare = sum(weights[old] * times for old, times in terms) - degree
    clipped = Counter[int]()
    for old, times in terms:
        excess = max(0, weights[old] - spare - 1)
        weights[old] -= excess
        degree -= excess * times
        clipped[weights[old]] += times
    scaled, degree = _scaled(clipped, degree)
    return {old: scaled[weight] for old, weight in weights.items()}, degree


def _scaled(terms: Mapping[int, int], degree: int) -> tuple[dict[int, int], int]:
    """The weights rounded to the coarsest scale tried that keeps failing and passing sums apart."""
    unit, largest, top = math.gcd(*terms), max(terms), 1
    below, above = _nearest_sums(terms, degree)
    while top < largest // unit:
        new = {w: (2 * w * top + largest) // (2 * largest) for w in terms}
        # largest * (new sum) is top * (old sum), plus some part of each of these errors.
        errors = [(new[w] * largest - w * top) * times for w, times in terms.items()]
        most_failing = (top * below + sum(e for e in errors if e > 0)) // largest
        if most_failing * largest < top * above + sum(e for e in errors if e < 0):
            return new, most_failing + 1
        top += 1 + top * len(terms) // (64 + len(terms))
    return {w: w // unit for w in terms}, -(-degree // unit)


def _nearest_sums(terms: Mapping[int, int], degree: int) -> tuple[int, int]:
    """Two numbers with no sum between them: one below the degree, and one that reaches it.

    They are sums themselves if few enough exist to meet in the middle. So it is after a batch
    normalisation, where the weights are long and few of them differ.
    """
    halves = [{0}, {0}]
    for weight, times in terms.items():
        halves.sort(key=len)
        if len(halves[0]) * (times + 1) > _MOST_SUMS:
            return degree - 1, degree
        halves[0] = {total + weight * n for total in halves[0] for n in range(times + 1)}
    below, above, others = 0, sum(map(max, halves)), sorted(halves[1])
    for total in halves[0]:
        place = bisect_left(others, degree - total)
        if place:
            below = max(below, total + others[place - 1])
        if place < len(others):
            above = min(above, total + others[place])
    return below, above
