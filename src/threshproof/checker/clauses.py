"""A solver's learnt clauses, each confirmed by unit propagation on the gates' own inequalities.

Variables count from 1: the listed gates, and then "the feature is at least this" for each cut.
A literal is a variable or its negative. Every constraint holds at every input in question.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import neg
from typing import Any, NamedTuple

from .gates import Domain, Gates, Number, Sum, floor, holds, number, require
from .regions import Region, cells, corners


class Constraint(NamedTuple):
    """The weights of the true literals add up to at least `degree`. Weights are positive."""

    literals: dict[int, set[int]]  # by weight
    degree: int


def _constraint(weights: dict[int, Number], constant: Number, strict: bool = False) -> Constraint:
    """`constant + weights·variables >= 0`, or `> 0`."""
    scale = math.lcm(constant.denominator, *(w.denominator for w in weights.values()))
    literals, degree = dict[int, set[int]](), strict - int(constant * scale)
    for variable, weight in weights.items():
        whole = int(weight * scale)
        if whole > 0:
            literals.setdefault(whole, set()).add(variable)
        elif whole < 0:  # w·x is w - w·(not x)
            literals.setdefault(-whole, set()).add(-variable)
            degree -= whole
    return Constraint(literals, degree)


def _clause(literals: Iterable[int]) -> Constraint:
    return Constraint({1: set(literals)}, 1)


class System:
    """The constraints on some gates and cuts. `outputs` has the values that each gate can have."""

    def __init__(
        self,
        gates: Gates,
        region: Region,
        outputs: dict[str, list[int]],
        names: list[str],
        cuts: list[Any],
    ) -> None:
        self._gates, self._region, self._outputs = gates, region, outputs
        self._variables = {name: variable for variable, name in enumerate(names, 1)}
        fits = len(self._variables) == len(names) and self._variables.keys() <= outputs.keys()
        require(fits, "the clauses' gates do not fit the model")
        self.size = len(names)
        self._parts = [[list(domain)] for domain in region.domains]  # between a feature's cuts
        self._cuts: dict[int, range] = {}  # their variables
        for feature, texts in cuts:
            self._cut(feature, list(map(number, texts)))

    def _cut(self, feature: int, cuts: list[Number]) -> None:
        require(0 <= feature < len(self._parts) and feature not in self._cuts, "a cut is misplaced")
        kind = self._gates.kinds[feature]
        is_typed = all(floor(cut, kind) == cut for cut in cuts)
        require(is_typed and all(a < b for a, b in pairwise(cuts)), "cuts must be rising codes")
        parts: list[Domain] = [[] for _ in range(len(cuts) + 1)]
        for span in cells(kind, cuts, self._region.domains[feature]):
            parts[bisect_right(cuts, span[0])].append(span)
        require(all(parts), "a cut leaves nothing on one side")
        self._parts[feature] = parts
        self._cuts[feature] = range(self.size + 1, self.size + 1 + len(cuts))
        self.size += len(cuts)

    def constraints(self, tick: Callable[[], None]) -> list[Constraint]:
        """For each gate one if it is off and one if it is on; the order of the cuts; the ball."""
        found = []
        for name in self._variables:
            tick()
            found += [self._implication(name, value) for value in (0, 1)]
        for variables in self._cuts.values():
            found += [_clause([lower, -higher]) for lower, higher in pairwise(variables)]
        if centre := self._region.centre:
            weights: dict[int, Number] = {}
            spare: Number = self._region.radius
            for feature, parts in enumerate(self._parts):
                costs = [0 if holds(part, centre[feature]) else -1 for part in parts]
                spare += self._add_steps(weights, feature, costs)
            found.append(_constraint(weights, spare))
        return found

    def _implication(self, name: str, value: int) -> Constraint:
        """Either the gate has the other value, or its sum is on this value's side of 0."""
        (total, strict), sign = self._gates.known[name], 1 if value else -1
        other = -sign * self._variables[name]
        if value not in self._outputs[name]:
            return _clause([other])
        literals, degree = _constraint(*self._upper_bound(total, sign), strict == bool(value))
        if degree > 0:
            literals.setdefault(degree, set()).add(other)
        return Constraint(literals, degree)

    def _upper_bound(self, total: Sum, sign: int) -> tuple[dict[int, Number], Number]:
        """Weights and a constant whose sum is at least `sign * total` at each input."""
        weights: dict[int, Number] = {}
        constant: Number = sign * total.constant
        for link, weight in total.links.items():
            if link in self._variables:
                weights[self._variables[link]] = sign * weight
            else:
                constant += max(sign * weight * value for value in self._outputs[link])
        for f in {*total.slopes, *total.tables}:
            ends = (corners(self._gates, total, f, part) for part in self._parts[f])
            terms = [max(sign * total.term(f, code) for code in codes) for codes in ends]
            constant += self._add_steps(weights, f, terms)
        return weights, constant

    def _add_steps(self, weights: dict[int, Number], f: int, terms: Sequence[Number]) -> Number:
        """A term for each part of a feature is the first, which is returned, and a step a cut."""
        steps = (after - before for before, after in pairwise(terms))
        weights.update(zip(self._cuts.get(f, ()), steps, strict=True))
        return terms[0]


def check_clauses(system: System, learnt: list[list[str]], tick: Callable[[], None]) -> None:
    """Each clause must follow from the constraints and the earlier ones. The last is empty."""
    known = system.constraints(tick)
    for clause, hints in learnt:
        tick()
        literals, places = set(map(int, clause.split())), list(map(int, hints.split()))
        require(max(places, default=0) < len(known), "a hint names no earlier constraint")
        require(
            _conflicts(set(literals), map(known.__getitem__, places)), "a clause does not follow"
        )
        known.append(_clause(literals))
    require(learnt and not learnt[-1][0], "the clauses do not end in a contradiction")


def _conflicts(false: set[int], hints: Iterable[Constraint]) -> bool:
    """Whether the constraints, in turn, force literals until one of them cannot be met."""
    for literals, degree in hints:
        slack = -degree
        for weight, alike in literals.items():
            slack += weight * len(alike - false)
        if slack < 0:
            return True
        for weight, alike in literals.items():
            if weight > slack:  # these cannot be spared
                false.update(map(neg, alike - false))
    return False
