"""Pseudo-Boolean constraints as CNF, at any width of weight: by adders, diagram or totalizer."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from itertools import combinations, product
from typing import Literal, NoReturn, TypeAlias

from threshproof.circuit.diagram import reduced_diagram
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.encoding.constraints import Constraint, System
from threshproof.encoding.diagram_size import surely_exceeds

CnfEncoding: TypeAlias = Literal["adder", "bdd", "totalizer"]
ENCODINGS: tuple[CnfEncoding, ...] = ("adder", "bdd", "totalizer")

MAX_CLAUSES = 10_000_000
MAX_PROPAGATING_CLAUSES = 2_000_000
"""The limit for diagrams and totalizers, which can grow exponentially and should fail soon."""
_FULL_ADDER_CLAUSES = 14


class Clauses:
    """The clauses of a system. Projected on the system's variables, the solutions are the same."""

    def __init__(self, system: System, budget: Budget, encoding: CnfEncoding = "adder") -> None:
        self.size = system.size
        self.clauses: list[tuple[int, ...]] = []
        self._budget, self._encoding = budget, encoding
        self._limit = MAX_CLAUSES if encoding == "adder" else MAX_PROPAGATING_CLAUSES
        binding = [constraint for constraint in system.constraints if constraint.degree]
        if encoding == "adder":
            self._reserve(_FULL_ADDER_CLAUSES * sum(map(_fewest_full_adders, binding)))
        for constraint in binding:
            if constraint.is_clause:
                self.clauses.append(tuple(constraint.weights))
            elif encoding == "adder":
                self._at_least(self._sum(constraint), constraint.degree)
            elif sum(constraint.weights.values()) < constraint.degree:
                self.clauses.append(())
            elif encoding == "bdd":
                self._diagram(constraint)
            else:
                terms = sorted(constraint.weights.items(), key=lambda term: term[1])
                slack = sum(constraint.weights.values()) - constraint.degree
                self._totalizer(terms, constraint.degree, slack)
        self.keeps_count = encoding == "adder" or self.size == system.size
        """Whether each added variable is sure to be a function of the system's."""

    def _reserve(self, clauses: int) -> None:
        """Raises unless there is time to go on, and room for so many more clauses."""
        self._budget.check()
        if len(self.clauses) + clauses > self._limit:
            self._refuse()

    def _refuse(self) -> NoReturn:
        instead = "opb" if self._encoding == "adder" else "the adder, or opb"
        problem = f"the {self._encoding} encoding would pass its limit of {self._limit:,} clauses"
        raise Stopped(Limit.SIZE, f"{problem}; use {instead}")

    def _diagram(self, constraint: Constraint) -> None:
        most = (self._limit - len(self.clauses)) // 2  # a node has up to two clauses
        if surely_exceeds(constraint, most, self._budget):
            self._refuse()
        diagram = diagram_clauses(constraint, self.size + 1, most, self._budget)
        if diagram is None:
            self._refuse()
        clauses, nodes = diagram
        self.clauses += clauses
        self.size += nodes

    def _totalizer(
        self, terms: list[tuple[int, int]], degree: int, slack: int
    ) -> dict[int, tuple[int, ...]]:
        """A node of a generalised totalizer, which keeps the false literals' weight within `slack`.

        For each weight that these terms may lose, it gives the literals that deny that loss: one,
        or none for a loss of 0. A loss that leaves the degree cannot matter, and may be left out.
        """
        if len(terms) == 1:
            [(literal, weight)] = terms
            return {0: (), weight: (literal,)}
        left = self._totalizer(terms[: len(terms) // 2], degree, slack)
        right = self._totalizer(terms[len(terms) // 2 :], degree, slack)
        least = max(1, sum(weight for _, weight in terms) - degree + 1)
        seconds = sorted(right)
        starts = {first: bisect_left(seconds, least - first) for first in left}
        self._reserve(sum(len(seconds) - start for start in starts.values()))
        losses: dict[int, tuple[int, ...]] = {0: ()}
        for first, start in starts.items():
            self._budget.check()
            for second in seconds[start:]:
                unless, loss = left[first] + right[second], first + second
                if loss > slack:
                    self.clauses.append(unless)
                    continue
                if loss not in losses:
                    self.size += 1
                    losses[loss] = (-self.size,)
                self.clauses.append((*unless, -losses[loss][0]))
        return losses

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
        self._reserve(0)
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


def _fewest_full_adders(constraint: Constraint) -> int:
    """Each turns three bits into two, and only the digits of the sum are left in the end."""
    if constraint.is_clause:
        return 0
    weights = constraint.weights.values()
    return max(0, sum(weight.bit_count() for weight in weights) - sum(weights).bit_length())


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


def diagram_or_adder(
    constraint: Constraint, free: int, most_nodes: int, budget: Budget
) -> tuple[Sequence[Collection[int]], int]:
    """The clauses of a diagram, or of an adder if that is too large, and the variables they add.

    `free` is the first variable that is not in use.
    """
    if diagram := diagram_clauses(constraint, free, most_nodes, budget):
        return diagram
    adder = Clauses(System(free - 1, [constraint]), budget)
    return adder.clauses, adder.size + 1 - free
