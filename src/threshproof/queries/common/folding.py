"""What is left of a question about a network, once its region has decided what it can.

Intervals are pushed through the layers as arrays. Only the units that stay open, and that the
output still reads, are spelt out as gates.
"""

from itertools import islice

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.circuit.regions import Region
from threshproof.circuit.simplify import NEVER, Question, as_step
from threshproof.circuit.stages import Stages
from threshproof.circuit.units import Unit
from threshproof.model.axes import Axis, Point, contains
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.search.network import gradient
from threshproof.search.network.propagation import propagate

_Value = tuple[int, int, Gate]
"""A gate's output, as `base + sign * gate`. One that is decided has the sign 0."""
_OFF, _ON = (0, 0, NEVER), (1, 0, NEVER)


class Folding:
    def __init__(self, question: Question, budget: Budget) -> None:
        self._question, self._stages = question, Stages.of(question.circuit, budget)
        self._region = Region.of(self._stages, question.box, question.ball)
        bounds = propagate(self._region, {})
        self._bounds = None if bounds is None or bounds.off[self._stages.output] else bounds
        self._rest: Question | None = None

    @property
    def is_empty(self) -> bool:
        """Whether the intervals show that no point passes."""
        return self._bounds is None

    def climb(self, steps: int, budget: Budget) -> Point | None:
        """A point of a box, if the gradient search finds one in so many steps."""
        circuit, box, ball = self._question
        if self._bounds and not ball and self._stages.reach.max() < 2**50:
            for point in islice(gradient.climb(self._region, self._bounds), steps):
                if point is not None and circuit.holds(point, box):
                    return point
                budget.check()
        return None

    def rest(self, most: int, budget: Budget) -> Question:
        """A question with the same points and no model. It stops at about `most` weights."""
        self._rest = self._rest or self._spelt(most, budget)
        return self._rest

    def _spelt(self, most: int, budget: Budget) -> Question:
        (circuit, box, ball), stages, bounds = self._question, self._stages, self._bounds
        if bounds is None:
            return Question(Circuit(circuit.axes, NEVER), {})
        states = [
            (_OFF, _ON, None)[i] for i in (bounds.on + 2 * ~(bounds.on | bounds.off)).tolist()
        ]
        values = {gate: states[number] for gate, number in stages.gate_numbers.items()}
        rails = [[[states[n] for n in rail.tolist()] for rail in pair] for pair in stages.rails]
        if model := circuit.model:
            sizes = (
                int(bounds.open[sure].sum()) * len(layer.entries(len(layer) // 2))
                for (sure, _), layer in zip(stages.rails, model.layers, strict=False)
            )
            if sum(sizes) > most:
                raise Stopped(Limit.SIZE)
        # A ball's centre must stay on the axes, so a domain that leaves it out stays in the box.
        kept = {f: d for f, d in box.items() if ball and not contains(d, ball.centre[f])}
        axes = [
            Axis(box[f], axis.dtype) if f in box and f not in kept else axis
            for f, axis in enumerate(circuit.axes)
        ]
        fixed = {f: domain[0][0] for f, domain in box.items() if domain[0][0] == domain[-1][1]}

        def value(gate: Gate) -> _Value:
            budget.check()
            constant, links = gate.constant, dict[Gate, int]()
            for link, weight in gate.links.items():
                known = values.get(link)
                if known is None and type(link) is Unit and link.model is model:
                    known = rails[link.depth][not link.surely][link.place]
                if known is None:
                    known = values[link] = value(link)
                base, sign, other = known
                constant += base * weight
                if sign:
                    links[other] = links.get(other, 0) + sign * weight
            if len(links) < 2 and not (gate.slopes or gate.tables):
                low, high = gate.passes(constant), gate.passes(constant + sum(links.values()))
                return int(low), high - low, next(iter(links), NEVER)
            slopes, tables = dict(gate.slopes), dict(gate.tables)
            for feature in fixed.keys() & gate.features:
                if (term := gate.term(feature, fixed[feature])).denominator == 1:
                    constant += int(term)
                    slopes.pop(feature, None)
                    tables.pop(feature, None)
            rest = Gate(slopes, tables, links, constant, gate.strict)
            return 0, 1, rest if links else as_step(rest, axes) or rest

        base, sign, gate = values[circuit.output] or value(circuit.output)
        output = gate if sign > 0 else ~gate if sign else Gate(constant=base - 1)
        return Question(Circuit(axes, output), kept, ball)
