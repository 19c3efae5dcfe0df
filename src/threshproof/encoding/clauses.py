"""Pseudo-Boolean constraints as CNF, at any width of weight: by adders or by a diagram."""

from collections import defaultdict, deque
from itertools import combinations, product

from threshproof.circuit.diagram import reduced_diagram
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.encoding.constraints import Constraint, System

MAX_CLAUSES = 10_000_000


class Clauses:
    """The clauses of a system. Each added variable is a function of the system's, so the number of
    solutions is the same."""

    def __init__(self, system: System, budget: Budget) -> None:
        self.size = system.size
        self.clauses: list[tuple[int, ...]] = []
        self._budget = budget
        for constraint in system.constraints:
            if constraint.degree and constraint.is_clause:
                self.clauses.append(tuple(constraint.weights))
            elif constraint.degree:
                self._at_least(self._sum(constraint), constraint.degree)

    def _sum(self, constraint: Constraint) -> dict[int, int]:
        """The literal of each binary digit of the sum. A digit that is always 0 has none."""
        columns: dict[int, deque[int]] = defaultdict(deque)
        for literal, weight in constraint.weights.items():
            for place, digit in enumerate(reversed(f"{weight:b}")):
                if digit == "1":
                    columns[place].append(literal)
        digits = {}
        while columns:
            place = min(columns)
            column = columns.pop(place)
            while len(column) > 1:
                total, carry = self._adder([column.popleft() for _ in range(min(3, len(column)))])
                column.append(total)
                columns[place + 1].append(carry)
            digits[place] = column[0]
        return digits

    def _adder(self, inputs: list[int]) -> tuple[int, int]:
        """Two new variables: whether an odd number of the inputs is true, and whether two are."""
        self._budget.check()
        if len(self.clauses) > MAX_CLAUSES:
            raise Stopped(Limit.SIZE)
        total, carry = self.size + 1, self.size + 2
        self.size += 2
        for signs in product((1, -1), repeat=len(inputs)):
            unless = (-sign * literal for sign, literal in zip(signs, inputs, strict=True))
            self.clauses.append((*unless, total if signs.count(1) % 2 else -total))
        self.clauses += [(-a, -b, carry) for a, b in combinations(inputs, 2)]
        self.clauses += [(*rest, -carry) for rest in combinations(inputs, len(inputs) - 1)]
        return total, carry

    def _at_least(self, digits: dict[int, int], degree: int) -> None:
        """Where the degree has a 1, so has the sum, or else it has a 1 over a higher 0."""
        above = [x for place, x in digits.items() if place >= degree.bit_length()]
        for place in reversed(range(degree.bit_length())):
            here = [digits[place]] if place in digits else []
            if degree >> place & 1:
                self.clauses.append((*here, *above))
            else:
                above += here


_FALSE, _TRUE, _FIRST_NODE = 0, 1, 2


def diagram_clauses(
    constraint: Constraint, first: int, most: int, budget: Budget
) -> tuple[list[tuple[int, ...]], int] | None:
    """The clauses and how many variables they add from `first` on, or None if over `most`.

    They are those of the reduced decision diagram, on which unit propagation finds every literal
    that the constraint forces (Abío et al. 2012). The constraint must be able both to hold and to
    fail. A node's variable implies that the literals from its depth on make up its need.
    """
    terms = sorted(constraint.weights.items(), key=lambda term: -term[1])
    scores = [(weight, 0) for _, weight in terms]
    try:
        nodes, root = reduced_diagram(scores, constraint.degree, most, budget)
    except Stopped as stop:
        if stop.limit == Limit.SIZE:
            return None
        raise
    shift, clauses = first - _FIRST_NODE, list[tuple[int, ...]]()
    for own, (depth, (on, off)) in enumerate(nodes, first):
        literal = terms[depth][0]
        # Weights are positive, so what is enough without the literal is enough with it.
        if on != _TRUE:
            clauses.append((-own, on + shift))
        clauses.append((-own, literal) if off == _FALSE else (-own, literal, off + shift))
    return [*clauses, (root + shift,)], len(nodes)
