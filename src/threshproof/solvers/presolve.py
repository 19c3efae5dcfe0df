"""What propagation settles before any search, on the constraints themselves.

An adder's clauses say nothing until nearly every input is known, so a solver can take minutes to
see that the literals which are left cannot make up a wide sum. Here that takes one pass.
"""

from collections import defaultdict
from collections.abc import Iterable

from threshproof.encoding.constraints import Constraint


class Presolve:
    def __init__(self, constraints: Iterable[Constraint]) -> None:
        self._terms: list[list[tuple[int, int]]] = []
        """Each constraint's literals and weights, heaviest first."""
        self._degrees: list[int] = []
        self._slacks: list[int] = []
        """How much weight each constraint can lose."""
        self._uses: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._sums: list[int] = []
        """The constraints with a weight above 1."""
        self._count: int | None = None
        """The longest one with weights of 1 that is no clause: the ball, if there is one."""
        for constraint in constraints:
            self.add(constraint)

    def add(self, constraint: Constraint) -> None:
        weights, degree = constraint
        if max(weights.values(), default=0) > 1:
            self._sums.append(len(self._terms))
        elif degree > 1 and (self._count is None or len(weights) > len(self._terms[self._count])):
            self._count = len(self._terms)
        for literal, weight in weights.items():
            self._uses[literal].append((len(self._terms), weight))
        self._terms.append(sorted(weights.items(), key=lambda term: -term[1]))
        self._degrees.append(degree)
        self._slacks.append(sum(weights.values()) - degree)

    def run(self, assumptions: list[int]) -> set[int] | bool:
        """The true literals of a solution, False if there is none, or True if there may be one.

        After propagating, it meets each constraint by its heaviest literals, and never goes back.
        """
        true, slacks, seen = set[int](), list(self._slacks), [0] * len(self._slacks)

        def assume(literals: list[int], touched: set[int]) -> bool:
            while literals or touched:
                for literal in literals:
                    if -literal in true:
                        return False
                    if literal not in true:
                        true.add(literal)
                        for row, weight in self._uses.get(-literal, ()):
                            slacks[row] -= weight
                            touched.add(row)
                literals = []
                for row in touched:
                    terms, slack = self._terms[row], slacks[row]
                    if slack < 0:
                        return False
                    while seen[row] < len(terms) and terms[seen[row]][1] > slack:
                        if -(literal := terms[seen[row]][0]) not in true:
                            literals.append(literal)
                        seen[row] += 1
                touched = set()
            return True

        if not assume(assumptions, set(range(len(slacks)))):
            return False
        if self._count is not None and self._falls_short(self._count, true, slacks):
            return False
        for row in dict.fromkeys([*reversed(self._sums), *reversed(range(len(slacks)))]):
            terms, need = self._terms[row], self._degrees[row]
            counted = {literal for literal, _ in terms if literal in true}
            need -= sum(weight for literal, weight in terms if literal in counted)
            for literal, weight in terms:
                if need > 0 and literal not in counted and -literal not in true:
                    if not assume([literal], set()):
                        return True
                    need -= weight
        return true

    def _falls_short(self, count: int, true: set[int], slacks: list[int]) -> bool:
        """Whether some sum needs more of the literals that a count is against than it can spare."""
        against = {-x for x, _ in self._terms[count] if x not in true and -x not in true}
        for row in self._sums:
            weights = [weight for literal, weight in self._terms[row] if literal in against]
            if sum(weights[slacks[count] :]) > slacks[row]:
                return True
        return False
