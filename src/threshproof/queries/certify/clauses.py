"""The proof step that holds a solver's learnt clauses, over the checker's own constraints."""

from collections import Counter
from fractions import Fraction
from typing import Any

from threshproof.checker.clauses import System
from threshproof.checker.gates import Domain, Gates, Number, Sum, above, floor
from threshproof.checker.proofs import inputs_of, intervals
from threshproof.checker.regions import Region, cells
from threshproof.core.budget import Budget
from threshproof.core.numbers import to_text
from threshproof.encoding.constraints import Constraint
from threshproof.queries.certify.trimming import trimmed

_MOST_VALUES = 256
"""A whole number with a slope gets a cut at each value, if it has no more than this."""
_MOST_TERMS = 2**20
_SOLVER_SHARE = 5
"""Trimming takes several times as long as solving, so a later refutation would be of no use."""


def proof_by_clauses(gates: Gates, output: str, region: Region, budget: Budget) -> Any:
    """One step that shows `output` to pass nowhere in a region, or None if none is found.

    Slopes on floats are only bounded, so None does not show that the output can pass.
    """
    try:
        from threshproof.solvers.learning import learnt_clauses
    except ImportError:  # python-sat is optional
        return None
    names = inputs_of(gates, output)
    if (found := intervals(gates, names, region, {output: True}, {}, budget.check)) is None:
        return ["bounds"]
    outputs, needed = found[0], {output}
    for name in reversed(names):
        if name in needed:
            needed.update(link for link in gates.known[name][0].links if outputs[link][1:])
    names = [name for name in names if name in needed]
    sums = [gates.known[name][0] for name in names]
    if sum(len(s.links) + len(s.slopes) + len(s.tables) for s in sums) > _MOST_TERMS:
        return None
    cuts = _cuts(gates, names, region, budget)
    system = System(gates, region, outputs, names, cuts)
    constraints = [
        Constraint({x: weight for weight, alike in literals.items() for x in sorted(alike)}, degree)
        for literals, degree in system.constraints(budget.check)
    ]
    # A class's rivals are refuted one at a time, which takes about half as many conflicts.
    last = gates.known[output][0]
    is_choice = last.constant == -1 and set(last.links.values()) == {1}
    cases = [v for v, name in enumerate(names, 1) if is_choice and name in last.links]
    if (log := learnt_clauses(constraints, cases, budget.share(_SOLVER_SHARE))) is None:
        return None
    if (kept := trimmed(system.size, constraints, *log, budget)) is None:
        return None
    learnt = [[" ".join(map(str, numbers)) for numbers in hinted] for hinted in kept]
    return ["clauses", names, cuts, learnt]


def _cuts(gates: Gates, names: list[str], region: Region, budget: Budget) -> list[Any]:
    """For each feature, the codes at which some gate or the ball can tell it from the one below."""
    found, readers, alone = dict[int, set[Number]](), Counter[int](), set[int]()
    for name in names:
        budget.check()
        total, strict = gates.known[name]
        features = {*total.slopes, *total.tables}
        is_alone = len(features) == 1 and not total.links
        alone.update(features if is_alone and name != names[-1] else ())
        readers.update(features)
        for f in features:
            cuts, kind, domain = found.setdefault(f, set()), gates.kinds[f], region.domains[f]
            cuts.update(total.tables[f][0] if f in total.tables else ())
            if f in total.slopes and is_alone:
                cuts.update(_crossings(total, strict, f, kind))
            elif f in total.slopes and kind == "int" and _size(domain) <= _MOST_VALUES:
                cuts.update(x for a, b in domain for x in range(int(a), int(b) + 1))
    listed = []
    for f, cuts in sorted(found.items()):
        kind, domain = gates.kinds[f], sorted(region.domains[f])
        if region.centre:
            cuts |= {region.centre[f], above(region.centre[f], kind)}
        elif readers[f] == 1 and f in alone:  # its one gate stands for it
            continue
        typed = sorted({-floor(-cut, kind) for cut in cuts})
        if starts := [to_text(low) for low, _ in cells(kind, typed, domain)[1:]]:
            listed.append([f, starts])
    return listed


def _size(domain: Domain) -> Number:
    return sum(high - low + 1 for low, high in domain)


def _crossings(total: Sum, strict: bool, feature: int, kind: str) -> list[Number]:
    """The codes at which a gate over one feature may switch, within each of its bins."""
    slope, scores = total.slopes[feature], total.tables.get(feature, ((), (0,)))[1]
    edges = (Fraction(-total.constant - score, slope) for score in scores)
    return [above(edge, kind) if strict == (slope > 0) else edge for edge in edges]
