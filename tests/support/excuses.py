"""The ways in which a fuzz case may pass and show less than it might, and how often each may.

A case returns the set of its excuses. A run fails if one of them is common.
"""

from collections import Counter

import threshproof as tp
from threshproof.conditions.trees import Compare, atoms

MOST = {
    "gave up on floats": 0.05,
    "no certificate": 0.2,
    "nothing to compare": 0.3,
    "either verdict": 0.05,
    "not imported": 0.25,
    "refused": 0.25,
    "all in doubt": 0.3,
    "out of time": 0.03,
}
"""The largest share of a run's cases that may have each excuse."""
_BY_CHANCE = 3


class Tally:
    def __init__(self):
        self.cases, self.excuses = 0, Counter()

    def add(self, excuses):
        self.cases += 1
        self.excuses.update(excuses or ())

    def check(self):
        for excuse, count in self.excuses.items():
            is_rare = count <= MOST[excuse] * self.cases + _BY_CHANCE
            assert is_rare, f"a common excuse, {excuse!r}: {self}"

    def __str__(self):
        counts = ", ".join(f"{name} {count:,}" for name, count in sorted(self.excuses.items()))
        return f"{self.cases:,} cases passed (excuses: {counts or 'none'})"


def gave_up(engine, result, *conditions, sums=None):
    """The excuses of an engine's answer: none, unless it stopped at the limit of its method.

    Clauses hold a float by the ends of its range, so SAT and CP-SAT may stop only if two tests
    pull on one float. `sums` has the number of tests that pull on each feature, by name, where
    those are not the model's own.
    """
    if result.stopped != "method limit":
        return set()
    model, scope = result.model, result.scope
    sums = Counter(slopes(model) if sums is None else sums)
    for condition in (*scope.conditions, *conditions):
        for atom in (atom for atom in atoms(condition) if isinstance(atom, Compare)):
            sums.update(name for name, _ in atom.terms if isinstance(name, str))
    floats = [f.name for f in scope.features if f.axis.dtype != "int" and f.low < f.high]
    is_pulled_twice = any(sums[name] > 1 for name in floats)
    assert engine in ("sat", "cp-sat") and is_pulled_twice, f"{engine} gave up for no reason"
    return {"gave up on floats"}


def slopes(model):
    """For each feature's name, how many tests have a slope in it."""
    found = Counter()
    for row in model.layers[0].weights:
        for name, weight in zip(model.names, row, strict=True):
            found[name] += bool(weight.slope if isinstance(weight, tp.Table) else weight)
    paths = len(model.classes) > 2 or len(model.layers) > 1  # a sum is then read more than once
    return found + found if paths else found
