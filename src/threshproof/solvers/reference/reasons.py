"""Every reason of a row or of a class, found by a solver.

One threshold test is unate, so `Implicants` lists its reasons. Any other model gets the MARCO
method: a second solver holds a map of the sets of literals that are still to be looked at.
"""

import heapq
from collections.abc import Iterator, Sequence

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.oracle import Engine
from threshproof.encoding.terms import term_at
from threshproof.model.axes import BIT, Axis, Point, corners, pinned
from threshproof.model.budget import Budget
from threshproof.model.numbers import Number, to_integers
from threshproof.solvers.implicants import Implicants
from threshproof.solvers.oracles import oracle_type
from threshproof.solvers.reference.gates import Gates, every, negation
from threshproof.solvers.reference.questions import Literals, Question


class Reasons:
    """What one solver can say about the reasons for a class: at `point`, or else anywhere."""

    def __init__(self, engine: Engine, gates: Gates, own: int, point: Point | None = None) -> None:
        self.engine, self._gates, self._own, self._point = engine, gates, own, point
        self._axes = gates.model.axes
        self.escapes = self.question(gates.avoids(own, surely=False))
        """The allowed inputs that may have another class."""
        self.sure_escapes = (
            self.question(gates.avoids(own, surely=True)) if gates.rounds else self.escapes
        )
        self.inputs = self.question(every())

    def question(self, gate: Gate) -> Question:
        """About the inputs that meet the rules and pass `gate`."""
        return Question(self.engine, self._axes, self._gates.allowed(gate))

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
            implicants = Implicants(passing.solver(budget), self.escapes, helpful, worst)
            return [{f: helpful[f] for f in kept} for kept in implicants.search(None, budget)]
        found = prime_implicants(self.escapes, self._point, budget)
        return [reason for reason in found if self.inputs.admits(reason, budget)]

    def allowing(self, budget: Budget) -> list[Literals]:
        """The minimal sets of literals that make an input meet the rules."""
        breaking = Question(self.engine, self._axes, negation(self.inputs.circuit.output))
        return list(prime_implicants(breaking, None, budget))

    def permitting(self, budget: Budget) -> list[Literals]:
        """The minimal sets of literals with which some rounding always gives the class."""
        return list(prime_implicants(self.sure_escapes, None, budget))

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
        if not Question(self.engine, [BIT] * len(slopes), priced).admits({}, budget):
            return False
        return passing.find({}, budget, Ball(worst, size - 1)) is not None

    def _two_valued(self) -> tuple[Question, Literals, Point]:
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
        return Question(self.engine, axes, gate), helpful, tuple(worst)


def prime_implicants(escapes: Question, point: Point | None, budget: Budget) -> Iterator[Literals]:
    """The minimal sets of the point's literals, or of any, that leave `escapes` no point.

    A set from the map that suffices is shrunk to a minimal one, whose supersets leave the map. For
    one that does not, the sets that agree with the escape leave it. Neither step removes another
    minimal set, so all have been found when the map is empty.
    """
    axes = escapes.circuit.axes
    literals: Sequence[tuple[int, Number]] = [
        (feature, code)
        for feature in escapes.features
        for code in (axes[feature].codes() if point is None else [point[feature]])
    ]
    one_code_each = (
        Gate({p: -1 for p, literal in enumerate(literals) if literal[0] == feature}, constant=1)
        for feature in (escapes.features if point is None else ())
    )
    circuit = Circuit([BIT] * len(literals), every(*one_code_each), reduce=False)
    unexplored = oracle_type(escapes.engine)(circuit, budget)

    def lacking(places: Sequence[int]) -> list[int] | None:
        """The literals that some escape with these ones does not have. None if none escapes."""
        codes = dict(literals[place] for place in places)
        found = escapes.find(pinned(codes, codes), budget)
        if found is None:
            return None
        return [place for place, (feature, code) in enumerate(literals) if found[feature] != code]

    while (seed := unexplored.find({}, budget)) is not None:
        kept = [place for place, is_kept in enumerate(seed) if is_kept]
        if (others := lacking(kept)) is None:
            for place in list(kept):
                rest = [other for other in kept if other != place]
                kept = rest if lacking(rest) is None else kept
            unexplored.block(dict.fromkeys(kept, ((1, 1),)))
            yield dict(literals[place] for place in kept)
            continue
        for place in list(others) if point is not None else ():  # a nearer escape rules out more
            if place in others:
                nearer = lacking([p for p in range(len(literals)) if p == place or p not in others])
                others = others if nearer is None else nearer
        unexplored.block(dict.fromkeys(others, ((0, 0),)))
