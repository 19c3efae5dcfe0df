"""Every reason of a row or of a class, found by a solver.

One threshold test is unate, so `Implicants` lists its reasons. Any other model gets the MARCO
method: a second solver holds a map of the sets of literals that are still to be looked at.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.problem import Problem
from threshproof.core.axes import BIT, Axis, Ball, Box, Point, corners, pinned
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number, to_integers
from threshproof.crosschecker.reference.gates import ModelGates, every, negation
from threshproof.encoding.terms import term_at
from threshproof.solvers.blocking import BlockingSolver
from threshproof.solvers.engines import Engine, engine_class, solver
from threshproof.solvers.listing.cubes import Implicants

Literals = Mapping[int, Number]
"""Some features' codes."""


class GateSolver:
    """One engine, asked where a gate passes. The gate is given to it unreduced."""

    def __init__(self, engine: Engine, axes: Sequence[Axis], gate: Gate) -> None:
        self.engine, self.circuit = engine, Circuit(axes, gate, reduce=False)

    @property
    def features(self) -> list[int]:
        """The features that the answer can depend on."""
        return sorted({feature for gate in self.circuit.gates for feature in gate.features})

    @cached_property
    def solver(self) -> BlockingSolver:
        return solver(self.engine, Problem(self.circuit))

    def find(self, box: Box, budget: Budget, ball: Ball | None = None) -> Point | None:
        """A point that passes, and has been replayed, or None if there is none."""
        return self.solver.find(box, budget, ball)

    def admits(self, literals: Literals, budget: Budget, ball: Ball | None = None) -> bool:
        """Whether some point with these codes passes."""
        return self.find(pinned(literals, literals), budget, ball) is not None

    def needless(self, literals: Literals, budget: Budget) -> int | None:
        """A feature without whose code the others still admit no point, if there is one.

        The point that frees one feature often serves for the next, and a replay shows if it does.
        """
        last: Point | None = None
        for feature in literals:
            rest = {other: code for other, code in literals.items() if other != feature}
            if last is not None:
                budget.check()
                near = [rest.get(other, code) for other, code in enumerate(last)]
                ends = corners(self.circuit.axes[feature].domain)
                moved = ((*near[:feature], end, *near[feature + 1 :]) for end in ends)
                if any(map(self.circuit.holds, moved)):
                    continue
            if (last := self.find(pinned(rest, rest), budget)) is None:
                return feature
        return None


class Reasons:
    """What one solver can say about the reasons for a class: at `point`, or else anywhere."""

    def __init__(
        self, engine: Engine, gates: ModelGates, own: int, point: Point | None = None
    ) -> None:
        self.engine, self._gates, self._own, self._point = engine, gates, own, point
        self._axes = gates.model.scope.axes
        self.counterexamples = self.question(gates.avoids(own, surely=False))
        """The allowed inputs that may have another class."""
        self.sure_counterexamples = (
            self.question(gates.avoids(own, surely=True)) if gates.rounds else self.counterexamples
        )
        self.inputs = self.question(every())

    def question(self, gate: Gate) -> GateSolver:
        """About the inputs that meet the rules and pass `gate`."""
        return GateSolver(self.engine, self._axes, self._gates.allowed(gate))

    @property
    def is_unate(self) -> bool:
        """Whether one test decides, and a reason can give each feature only one code."""
        model = self._gates.model
        is_one_test = len(model.layers) == 1 and len(model.classes) == 2 and not model.rules
        return is_one_test and (self._point is not None or all(a == BIT for a in self._axes))

    def listed(self, budget: Budget) -> list[Literals]:
        """All of them. With no row, the features that are read must have few values."""
        if self.is_unate:
            passing, helpful, worst = self._two_valued()
            make = partial(solver, self.engine)
            implicants = Implicants(make, passing.circuit.output, helpful, worst)
            return [{f: helpful[f] for f in kept} for kept in implicants.search(None, budget)]
        found = prime_implicants(self.counterexamples, self._point, budget)
        return [reason for reason in found if self.inputs.admits(reason, budget)]

    def allowing(self, budget: Budget) -> list[Literals]:
        """The minimal sets of literals that make an input meet the rules."""
        breaking = GateSolver(self.engine, self._axes, negation(self.inputs.circuit.output))
        return list(prime_implicants(breaking, None, budget))

    def permitting(self, budget: Budget) -> list[Literals]:
        """The minimal sets of literals with which some rounding always gives the class."""
        return list(prime_implicants(self.sure_counterexamples, None, budget))

    def has_shorter(self, size: int, budget: Budget) -> bool:
        """For a unate test: a short reason, with all else at its worst, is a passing input.

        Solvers are poor at counting, so they first get one test that such an input would pass: the
        sum, plus a price for each literal under `size` - 1. That is sound at any price from 0 up.
        """
        if size < 1:
            return False
        passing, helpful, worst = self._two_valued()
        gate = passing.circuit.output
        gains = [term_at(gate, f, c) - term_at(gate, f, worst[f]) for f, c in helpful.items()]
        price = max(0, min(heapq.nlargest(size, gains), default=0))
        least = gate.constant + sum(term_at(gate, f, worst[f]) for f in gate.features)
        terms = [least + price * (size - 1), *(gain - price for gain in gains)]
        (constant, *slopes), _ = to_integers(terms, limited=False)
        priced = Gate({p: w for p, w in enumerate(slopes) if w}, {}, {}, constant, gate.strict)
        if not GateSolver(self.engine, [BIT] * len(slopes), priced).admits({}, budget):
            return False
        return passing.find({}, budget, Ball(worst, size - 1)) is not None

    def _two_valued(self) -> tuple[GateSolver, Literals, Point]:
        """The test with each feature as in the row or at its worst, and those two sets of codes."""
        gate = self._gates.gives(self._own, surely=True)
        axes, worst = list(self._axes), list(self._point or [0] * len(self._axes))
        helpful = {}
        for feature in gate.features:
            cuts = gate.tables[feature].cuts if feature in gate.tables else ()
            terms = {c: term_at(gate, feature, c) for c in corners(axes[feature].cells(cuts))}
            worst[feature] = min(terms, key=terms.__getitem__)
            code = self._point[feature] if self._point else 1 - worst[feature]
            if code != worst[feature]:
                helpful[feature] = code
            if code == worst[feature] or axes[feature] is not BIT:
                spans = tuple((c, c) for c in sorted({code, worst[feature]}))
                axes[feature] = Axis(spans, axes[feature].dtype)
        return GateSolver(self.engine, axes, gate), helpful, tuple(worst)


def prime_implicants(
    counterexamples: GateSolver, point: Point | None, budget: Budget
) -> Iterator[Literals]:
    """The minimal sets of the point's literals, or of any, that leave `counterexamples` no point.

    A set from the map that suffices is shrunk to a minimal one, whose supersets leave the map. For
    one that does not, the sets that agree with the escape leave it. Neither step removes another
    minimal set, so all have been found when the map is empty.
    """
    axes = counterexamples.circuit.axes
    literals: Sequence[tuple[int, Number]] = [
        (feature, code)
        for feature in counterexamples.features
        for code in (axes[feature].codes() if point is None else [point[feature]])
    ]
    one_code_each = (
        Gate({p: -1 for p, literal in enumerate(literals) if literal[0] == feature}, constant=1)
        for feature in (counterexamples.features if point is None else ())
    )
    circuit = Circuit([BIT] * len(literals), every(*one_code_each), reduce=False)
    unexplored = engine_class(counterexamples.engine)(Problem(circuit))

    def lacking(places: Sequence[int]) -> list[int] | None:
        """The literals that some counterexample with these ones lacks. None if there is none."""
        codes = dict(literals[place] for place in places)
        found = counterexamples.find(pinned(codes, codes), budget)
        if found is None:
            return None
        return [place for place, (feature, code) in enumerate(literals) if found[feature] != code]

    while (seed := unexplored.find({}, budget)) is not None:
        kept = [place for place, is_kept in enumerate(seed) if is_kept]
        if (others := lacking(kept)) is None:
            for place in list(kept):
                rest = [other for other in kept if other != place]
                kept = rest if lacking(rest) is None else kept
            unexplored.block(dict.fromkeys(kept, ((1, 1),)), budget)
            yield dict(literals[place] for place in kept)
            continue
        for place in list(others) if point is not None else ():  # a nearer escape rules out more
            if place in others:
                nearer = lacking([p for p in range(len(literals)) if p == place or p not in others])
                others = others if nearer is None else nearer
        unexplored.block(dict.fromkeys(others, ((0, 0),)), budget)
