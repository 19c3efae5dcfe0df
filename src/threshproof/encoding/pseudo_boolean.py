"""A circuit as pseudo-Boolean constraints. encodings/README.md explains each step."""

from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.core.axes import BIT, Ball, Box, Domain, Point, contains, corners
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.encoding.constraints import Constraint, System
from threshproof.encoding.terms import term_at


class Variables(NamedTuple):
    """One feature: a literal for each cell, and the binary digits of its offset within the cell."""

    cells: Domain
    literals: list[int]
    digits: list[int]


class Encoding:
    """The constraints whose solutions are the points at which a circuit passes.

    For a file (`cuts` is None) there is one solution for each such point. For a solver, the cells
    are also split at `cuts`, a cell shrinks to its two ends where that decides the same, and each
    many-valued term gets a ladder. `inexact` lists the float features whose ends may not suffice:
    with any of those, a solution is real but the lack of one proves nothing.
    """

    def __init__(
        self, circuit: Circuit, budget: Budget, cuts: Mapping[int, Collection[Number]] | None = None
    ) -> None:
        self.circuit, self.system, self._solving = circuit, System(), cuts is not None
        self.inexact: list[int] = []
        self.variables: list[Variables] = []
        starts = circuit.cuts()
        sloped = {feature for gate in circuit.gates for feature in gate.slopes}
        for feature, axis in enumerate(circuit.axes):
            budget.check()
            cells = axis.cells([*starts.get(feature, ()), *(cuts or {}).get(feature, ())])
            widest = max(high - low for low, high in cells)
            is_int = axis.dtype == "int"
            if is_int and widest <= 1:
                needs_ends, widest = True, 0
            elif feature in sloped and widest:
                enough = self._solving and _ends_decide(circuit, feature)
                needs_ends = enough or not is_int
                self.inexact += [feature] * (needs_ends and not enough)
            else:
                needs_ends, widest = False, widest * (is_int and not self._solving)
            if needs_ends:
                cells, widest = tuple((code, code) for code in corners(cells)), 0
            first = self.system.variable() if len(cells) == 2 else 0
            literals = [-first, first] if first else [self.system.variable() for _ in cells]
            digits = [self.system.variable() for _ in range(int(widest).bit_length())]
            self.variables.append(Variables(cells, literals, digits))
        for variables in self.variables:
            self._restrict(variables)
        self._flags: dict[Gate, int] = {}
        self._spare = set(range(1, self.system.size + 1)) if self._solving else set()
        """The features' variables that are not yet the flag of a gate."""
        self._outside: dict[tuple[int, Domain], list[int]] = {}
        needed = _needed_values(circuit) if self._solving else None
        for gate in circuit.gates[:-1]:
            budget.check()
            constraint = self._constraint(gate)
            values = [x for x in (True, False) if needed is None or gate in needed[x]]
            self._flags[gate] = self._copied(constraint) or self.system.define(constraint, values)
        self.system.constraints.append(self._constraint(circuit.output))

    def _restrict(self, variables: Variables) -> None:
        """Exactly one cell holds, and the offset stays inside it."""
        cells, literals, digits = variables
        if len(cells) != 2:
            self.system.clause(literals)
            self.system.constraints.append(Constraint.of(((x, -1) for x in literals), -1))
        if digits:
            room = [(x, high - low) for x, (low, high) in zip(literals, cells, strict=True)]
            offset = [(digit, -(1 << place)) for place, digit in enumerate(digits)]
            self.system.constraints.append(Constraint.of([*room, *offset], 0))

    def _copied(self, constraint: Constraint) -> int | None:
        """The literal of a feature that can serve as the flag, as it holds just when this does."""
        if len(constraint.weights) == 1:
            [(literal, weight)] = constraint.weights.items()
            if 0 < constraint.degree <= weight and abs(literal) in self._spare:
                self._spare.remove(abs(literal))
                return literal
        return None

    def _constraint(self, gate: Gate) -> Constraint:
        if not (gate.slopes or gate.tables):
            return self._over_flags(gate)
        terms: list[tuple[int, Number]] = [(self._flags[g], w) for g, w in gate.links.items()]
        constant: Number = gate.constant
        for feature in gate.features:
            cells, literals, digits = self.variables[feature]
            scores = [term_at(gate, feature, low) for low, _ in cells]
            if self._solving and len(cells) > 2:
                constant += min(scores)
                terms += self._ladder(literals, scores)
            else:
                terms += zip(literals, scores, strict=True)
            terms += [(x, gate.slopes.get(feature, 0) << place) for place, x in enumerate(digits)]
        return Constraint.of(terms, -constant, gate.strict)

    def _over_flags(self, gate: Gate) -> Constraint:
        """For a gate that reads only gates. Their flags all differ, so no terms need adding up."""
        flags, weights, degree = self._flags, {}, gate.strict - gate.constant
        for link, weight in gate.links.items():
            if weight > 0:
                weights[flags[link]] = weight
            elif weight:
                weights[-flags[link]] = -weight
                degree -= weight
        return Constraint(weights, max(degree, 0))

    def _ladder(self, literals: list[int], scores: list[Number]) -> Iterator[tuple[int, Number]]:
        """A term as rises over variables "the score is at least this", one for each score.

        Propagation on a plain sum cannot see that only one cell holds. On rises it need not.
        """
        higher: list[int] = []
        for score, lower in pairwise(sorted(set(scores), reverse=True)):
            here = [x for x, own in zip(literals, scores, strict=True) if own == score]
            rung = self.system.variable()
            self.system.clause([-rung, *here, *higher])
            for literal in (*here, *higher):
                self.system.clause([-literal, rung])
            for literal, own in zip(literals, scores, strict=True):
                if own == lower:
                    self.system.clause([-literal, -rung])
            higher = [rung]
            yield rung, score - lower

    def outside(self, box: Box) -> list[int]:
        """The literals of the cells that a box excludes. Its ends must be among the cuts."""
        literals: list[int] = []
        for side in box.items():
            if (known := self._outside.get(side)) is None:
                cells = zip(*self.variables[side[0]][:2], strict=True)
                known = self._outside[side] = [x for c, x in cells if not contains(side[1], c[0])]
            literals += known
        return literals

    def near(self, ball: Ball) -> Constraint:
        """The constraint of a ball, whose centre's codes must be cells of their own."""
        centre = zip(self.variables, ball.centre, strict=True)
        same = [v.literals[v.cells.index((code, code))] for v, code in centre]
        return Constraint.of(((literal, 1) for literal in same), len(same) - ball.radius)

    def point(self, true: Collection[int]) -> Point:
        """The point that a solution stands for, given its true variables."""
        codes = []
        for cells, literals, digits in self.variables:
            if len(cells) == 2:
                code = cells[literals[1] in true][0]
            else:
                code = next(low for (low, _), x in zip(cells, literals, strict=True) if x in true)
            if digits:
                code += sum(1 << place for place, digit in enumerate(digits) if digit in true)
            codes.append(code)
        return tuple(codes)


def _needed_values(circuit: Circuit) -> dict[bool, set[Gate]]:
    """For each value, the gates that can help the output with it. Only those need to earn it."""
    on, off = {circuit.output}, set[Gate]()
    for gate in reversed(circuit.gates):
        if gate in on and gate in off:
            on.update(gate.links)
            off.update(gate.links)
        elif gate in on or gate in off:
            same, opposite = (on, off) if gate in on else (off, on)
            for link, weight in gate.links.items():
                (same if weight > 0 else opposite).add(link)
    return {True: on, False: off}


def box_cuts(circuit: Circuit, box: Box) -> Iterator[tuple[int, Number]]:
    """The cuts that make every cell lie wholly inside or outside a box."""
    for feature, domain in box.items():
        axis = circuit.axes[feature]
        if axis is not BIT:
            yield from ((feature, cut) for low, high in domain for cut in (low, axis.above(high)))


def _ends_decide(circuit: Circuit, feature: int) -> bool:
    """Whether a passing point stays one when the feature moves to one end or other of its cell.

    It does if the gates that must hold together all pull the feature the same way.
    """
    pulls: dict[Gate, set[int]] = {}
    sound: dict[tuple[Gate, bool], bool] = {}
    for gate in circuit.gates:
        parts = [{way if w > 0 else -way for way in pulls[link]} for link, w in gate.links.items()]
        slope = gate.slopes.get(feature, 0)
        parts.append({1 if slope > 0 else -1} if slope else set())
        pulls[gate] = set().union(*parts)
        agreed = len(pulls[gate]) < 2 or sum(map(bool, parts)) < 2
        for passes in (True, False):
            below = all(sound[link, (w > 0) == passes] for link, w in gate.links.items())
            sound[gate, passes] = below and (agreed or _is_choice(gate, passes))
    return sound[circuit.output, True]


def _is_choice(gate: Gate, passes: bool) -> bool:
    """Whether any one link is enough to give the gate that value."""
    sign = 1 if passes else -1
    worst = gate.constant + sum(w for w in gate.links.values() if w * sign < 0)
    return not gate.features and all(
        gate.passes(worst + sign * abs(w)) == passes for w in gate.links.values()
    )
