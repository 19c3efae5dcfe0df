"""The merged graph: nodes of the tree with one depth and one remaining limit are the same test."""

from collections import defaultdict
from fractions import Fraction

from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.greedy.counting.tally import Tally
from threshproof.greedy.threshold import Threshold
from threshproof.rows.distributions import Interval


def walk(tally: Tally, limit: int, steps: int, budget: Budget) -> Interval:
    """P(sum <= limit): exact, or what had been decided when `steps` edges had been followed."""
    if not 0 <= limit < tally.top:
        return Interval(Fraction(limit >= 0), Fraction(limit >= 0))
    level = {limit: 1}
    inside, mass, left = 0, 1, tally.top
    for term in tally.terms:
        steps -= len(level) * term.size
        if steps < 0 or not level:
            break
        left -= term.top
        inside, mass = inside * term.mass, mass * term.mass
        below: dict[int, int] = defaultdict(int)
        for run in term.runs:
            for score in range(run.start, run.end + 1, run.step or 1):
                for place, (room, ways) in enumerate(level.items()):
                    if not place & 0xFFFF:
                        budget.check()
                    if room - score >= left:
                        inside += ways * run.mass
                    elif room >= score:
                        below[room - score] += ways * run.mass
        level = below
    return Interval(Fraction(inside, mass), Fraction(inside + sum(level.values()), mass))


def count_minimal_sets(test: Threshold, steps: int, budget: Budget) -> int:
    """The number of minimal passing sets, which is that of the tree's passing leaves."""
    if test.need <= 0:
        return 1
    level, found = {test.need: 1}, 0
    for position, weight in enumerate(test.weights):
        steps -= 2 * len(level)
        if steps < 0:
            raise Stopped(Limit.SIZE)
        budget.check()
        left = test.total - test.prefix[position + 1]
        below: dict[int, int] = defaultdict(int)
        for need, ways in level.items():
            if need <= weight:
                found += ways
            elif need - weight <= left:
                below[need - weight] += ways
            if need <= left:
                below[need] += ways
        level = below
    return found
