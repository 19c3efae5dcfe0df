"""A question as the smallest circuit that asks it, in a box and perhaps a ball.

`confine` reads the region off the gates that must pass, and leaves the others as they are, so that
a certificate's checker can follow it. `simplify` also rewrites those others.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from threshproof.circuit.circuit import Ball, Circuit, RegionGate
from threshproof.circuit.gates import Gate, Steps, all_of, combined
from threshproof.circuit.units import Unit
from threshproof.model.axes import Axis, Box, Domain, corners
from threshproof.model.budget import paced
from threshproof.model.numbers import Number

if TYPE_CHECKING:
    from threshproof.model.model import Model

ALWAYS, NEVER = Gate(), Gate(constant=-1)

_MOST_ROUNDS = 4
_FEW_FEATURES = 64
"""A gate that reads more is left for the engines to bound, which they do on arrays."""

Fact = tuple[Gate, bool]
"""A gate, and the value that it must have."""


class Question(NamedTuple):
    """Whether the circuit passes anywhere in the box and the ball."""

    circuit: Circuit
    box: Box
    ball: Ball | None = None

    @property
    def is_box(self) -> bool:
        """Whether every point of the box passes. There then is one."""
        gate = self.circuit.output
        return not (self.ball or gate.features or gate.links) and gate.passes(gate.constant)


def simplify(axes: Sequence[Axis], output: Gate, model: "Model | None" = None) -> Question:
    """A question with just the points at which `output` passes. The model's units stay views."""
    work = _Simplifier(axes, model, takes_ball=True)
    facts = work.narrow(output)
    for _ in range(_MOST_ROUNDS):  # a gate that is decided can leave a test of one feature
        before = dict(work.box)
        facts = work.narrow(work.fold(_conjunction(facts)))
        if work.box == before:
            break
    return work.question(facts)


def confine(
    axes: Sequence[Axis], output: Gate, model: "Model | None" = None, *, ball: bool = False
) -> Question:
    """The same, but the gates that are left stay as they are. It has a ball only if asked."""
    work = _Simplifier(axes, model, takes_ball=ball)
    return work.question(work.narrow(output))


def required(circuit: Circuit) -> list[Fact]:
    """The gates whose conjunction the circuit is."""
    return list(_Simplifier(circuit.axes, circuit.model).required(circuit.output))


def tabulated(gate: Gate, model: "Model") -> Gate:
    """The same sum over the features alone, where no unit that it links to reads two."""
    gate = _Simplifier(model.axes, model, solves=True).tabulated(gate)
    on = sum(weight for unit, weight in gate.links.items() if unit.passes(unit.constant))
    return Gate(gate.slopes, gate.tables, {}, gate.constant + on, gate.strict)


def as_step(gate: Gate, axes: Sequence[Axis]) -> Gate | None:
    """The gate as one table of 0s and 1s, if it depends on one feature."""
    return _Simplifier(axes, None, solves=True)._step(gate)


def cancelled(first: Gate, second: Gate, factors: tuple[int, int] = (1, 1)) -> Gate:
    """A gate that passes wherever two do: their sum, without the terms that cancel."""
    parts = zip(factors, (first, second), strict=True)
    return combined(parts, strict=first.strict or second.strict)


def can_pass_in_order(gate: Gate, lower: int, upper: int, axis: Axis, domain: Domain) -> bool:
    """Whether a gate on two features with one domain may pass, when `lower` is below `upper`."""
    cells = axis.cells([cut for table in gate.tables.values() for cut in table.cuts], domain)
    step, best = int(axis.dtype == "int"), list[Number]()
    for low, high in cells:
        # Within a cell the sum follows the distance between the two, which floats can make tiny.
        sums = [
            gate.term(lower, low) + gate.term(upper, b) for b in (low + step, high) if low < high
        ]
        sums += [term + gate.term(upper, end) for term in best for end in (low, high)]
        if any(gate.passes(gate.constant + total) for total in sums):
            return True
        best = [max(*best, gate.term(lower, low), gate.term(lower, high))]
    return False


def intersection(first: Domain, second: Domain) -> Domain:
    many = paced(first, len(second)) if len(second) > 1 else first
    spans = ((max(a, c), min(b, d)) for a, b in many for c, d in second)
    return tuple((low, high) for low, high in spans if low <= high)


def overlap(first: Box, second: Box) -> dict[int, Domain]:
    """The box that two share. If they share nothing, one of its domains is empty."""
    both = {f: intersection(first[f], second[f]) for f in first.keys() & second.keys()}
    return {**first, **second, **both}


def span(gate: Gate, axes: Sequence[Axis], box: Box) -> tuple[Number, Number]:
    """Bounds on a gate's sum in a box, whatever the gates that it links to do."""
    low: Number = gate.constant + sum(w for w in gate.links.values() if w < 0)
    high: Number = gate.constant + sum(w for w in gate.links.values() if w > 0)
    for feature in paced(gate.features):
        codes = corners(gate.cells(feature, axes[feature], box.get(feature)))
        terms = gate.terms(feature, codes)
        low, high = low + min(terms), high + max(terms)
    return low, high


def _conjunction(facts: Sequence[Fact]) -> Gate:
    return all_of(gate if value else ~gate for gate, value in facts)


def _needs_all(gate: Gate, value: bool) -> bool:
    """Whether a gate has this value just when each of its links does its best for that."""
    if gate.slopes or gate.tables:
        return False
    sign, weights = 1 if value else -1, gate.links.values()
    best = gate.constant + sum(w for w in weights if sign * w > 0)
    return gate.passes(best) == value and all(
        gate.passes(best - sign * abs(w)) != value for w in weights
    )


class _Simplifier:
    def __init__(
        self,
        axes: Sequence[Axis],
        model: "Model | None",
        *,
        solves: bool = False,
        takes_ball: bool = False,
    ) -> None:
        """With `solves`, a test that has a slope on its one feature counts as a step too."""
        self.axes, self.model, self.solves = axes, model, solves
        self.takes_ball = takes_ball
        self.box: dict[int, Domain] = {}
        self.ball: Ball | None = None
        self._steps: dict[Gate, Gate | None] = {}

    def domain(self, feature: int) -> Domain:
        return self.box.get(feature) or self.axes[feature].domain

    def question(self, facts: list[Fact]) -> Question:
        if self.takes_ball and (sums := [f for f in facts if self._is_sum(f[0])]):
            domains = enumerate(map(self.domain, range(len(self.axes))))
            free = {feature for feature, domain in domains if domain[0][0] != domain[-1][1]}
            for fact in sums:
                if ball := self._as_ball(*fact, free):
                    self.ball, facts = ball, [other for other in facts if other != fact]
                    break
        return Question(Circuit(self.axes, _conjunction(facts), self.model), self.box, self.ball)

    def _is_view(self, gate: Gate) -> bool:
        return isinstance(gate, Unit) and gate.model is self.model and not gate.reads_one_feature

    def _is_sum(self, gate: Gate) -> bool:
        """Whether a gate's sum has one term for each feature that it depends on."""
        return not self._is_view(gate) and all(map(self._step, gate.links))

    # The region

    def narrow(self, output: Gate) -> list[Fact]:
        """What must hold for the output to pass, but for what the region now says."""
        facts = []
        for gate, value in self.required(output):
            if value and isinstance(gate, RegionGate) and (self.takes_ball or not gate.ball):
                box, self.ball = gate.box, self.ball or gate.ball
                self.takes_ball &= not self.ball
            elif step := self._step(gate):
                [(feature, table)] = step.tables.items()
                cells = self.axes[feature].cells(table.cuts, self.domain(feature))
                box = {feature: tuple(cell for cell in cells if table.at(cell[0]) == value)}
            else:
                facts.append((gate, value))
                continue
            for feature, domain in paced(box.items()):
                if feature in self.box:
                    domain = intersection(self.box[feature], domain)
                if not domain:
                    return [(NEVER, True)]
                self.box[feature] = domain
        return facts

    def required(self, output: Gate) -> Iterator[Fact]:
        stack, seen = [(output, True)], set[Fact]()
        while stack:
            gate, value = fact = stack.pop()
            if fact in seen:
                continue
            seen.add(fact)
            if self._is_view(gate) or isinstance(gate, RegionGate) or not _needs_all(gate, value):
                yield fact
            else:
                stack += [(link, (w > 0) == value) for link, w in gate.links.items()][::-1]

    def _as_ball(self, gate: Gate, value: bool, free: set[int]) -> Ball | None:
        """The ball that a gate stands for, if any change to any free feature costs it the same."""
        gate = self.tabulated(gate)
        if not free <= {*gate.slopes, *gate.tables}:
            return None
        gate, centre, costs = gate if value else gate.opposite(), [], set[Number]()
        for feature, axis in enumerate(paced(self.axes)):
            cells = gate.cells(feature, axis, self.domain(feature))
            terms = {code: gate.term(feature, code) for code in corners(cells)}
            centre.append(best := max(terms, key=terms.__getitem__))
            costs.update(terms[best] - term for code, term in terms.items() if code != best)
            is_flat = feature not in gate.slopes or Axis(cells, axis.dtype).size == len(terms)
            if len(costs) > 1 or 0 in costs or not is_flat:
                return None
        room = gate.total(centre)
        if not costs or not gate.passes(room):
            return None
        radius, spare = divmod(room, costs.pop())
        return Ball(tuple(centre), radius - (gate.strict and not spare))

    # Tests of one feature

    def _step(self, gate: Gate) -> Gate | None:
        """The gate as one table of 0s and 1s, if it depends on one feature."""
        if gate not in self._steps:
            self._steps[gate] = self._as_step(gate) if self._is_sum(gate) else None
        return self._steps[gate]

    def _as_step(self, gate: Gate) -> Gate | None:
        if len(gate.slopes) > self.solves:
            return None
        gate = self.tabulated(gate)
        if len(gate.features) != 1:
            return None
        [feature] = gate.features
        cuts, scores = gate.tables.get(feature, Steps((), (0,)))
        terms: Sequence[Number] = scores
        if slope := gate.slopes.get(feature):  # the test can also turn where the sum crosses 0
            axis, edges = self.axes[feature], [Fraction(-gate.constant - s, slope) for s in scores]
            starts = [low for low, _ in axis.cells([*cuts, *edges, *map(axis.above, edges)])]
            cuts, terms = tuple(starts[1:]), [gate.term(feature, code) for code in starts]
        table = Steps(cuts, tuple(int(gate.passes(gate.constant + term)) for term in terms))
        return Gate(tables={feature: table}, constant=-1)

    def tabulated(self, gate: Gate) -> Gate:
        steps = {link: step for link in paced(gate.links) if (step := self._step(link))}
        if not steps:
            return gate
        links = {link: weight for link, weight in gate.links.items() if link not in steps}
        parts = [(gate.links[link], Gate(tables=step.tables)) for link, step in steps.items()]
        rest = Gate(gate.slopes, gate.tables, links, gate.constant)
        return combined([(1, rest), *parts], strict=gate.strict)

    # Gates that the region decides

    def fold(self, output: Gate) -> Gate:
        """A gate that is the same within the box, and has no part that the box decides."""
        if not self.solves:
            self.solves, self._steps = True, {}

        @cache
        def folded(gate: Gate) -> Gate:
            if self._is_view(gate):
                return gate
            links: dict[Gate, int] = {}
            for link, weight in paced(gate.links.items()):
                new = folded(link)
                links[new] = links.get(new, 0) + weight
            constant = gate.constant + links.pop(ALWAYS, 0)
            links = {link: w for link, w in links.items() if w and link is not NEVER}
            gate = Gate(gate.slopes, gate.tables, links, constant, gate.strict)
            if not (_needs_all(gate, True) or _needs_all(gate, False)):  # engines branch on those
                gate = self.tabulated(gate)
            gate = self._step(gate) or gate
            if len(gate.slopes) + len(gate.tables) > _FEW_FEATURES:
                return gate
            low, high = span(gate, self.axes, self.box)
            return ALWAYS if gate.passes(low) else gate if gate.passes(high) else NEVER

        return folded(output)
