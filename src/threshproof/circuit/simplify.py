"""A problem as the smallest circuit that asks it, in a box and perhaps a ball.

`confine` reads the region off the gates that must pass, and leaves the others as they are, so that
a certificate's checker can follow it. `simplify` also rewrites those others.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.folding import Output, fold
from threshproof.circuit.gates import ALWAYS, NEVER, Gate, RegionGate, Steps, all_of, combined
from threshproof.circuit.layers import Unit
from threshproof.circuit.network import Network
from threshproof.circuit.problem import Problem
from threshproof.core.axes import Axis, Ball, Box, Domain, corners, intersection
from threshproof.core.budget import paced
from threshproof.core.numbers import Number

_MOST_ROUNDS = 4
_FEW_FEATURES = 64
"""A gate that reads more is left for the engines to bound, which they do on arrays."""

Fact = tuple[Gate, bool]
"""A gate, and the value that it must have."""


def simplify(axes: Sequence[Axis], output: Gate, network: Network | None = None) -> Problem:
    """A problem with just the points at which `output` passes. The network's units stay views."""
    work = _Simplifier(axes, network, takes_ball=True)
    facts = work.narrow(output)
    for _ in range(_MOST_ROUNDS):  # a gate that is decided can leave a test of one feature
        before = dict(work.box)
        facts = work.narrow(work.fold(_conjunction(facts)))
        if work.box == before:
            break
    return work.problem(facts)


def confine(
    axes: Sequence[Axis], output: Gate, network: Network | None = None, *, ball: bool = False
) -> Problem:
    """The same, but the gates that are left stay as they are. It has a ball only if asked."""
    work = _Simplifier(axes, network, takes_ball=ball)
    return work.problem(work.narrow(output))


def required(circuit: Circuit) -> list[Fact]:
    """The gates whose conjunction the circuit is."""
    return list(_Simplifier(circuit.axes, circuit.network).required(circuit.output))


def tabulated(gate: Gate, network: Network) -> Gate:
    """The same sum over the features alone, where no unit that it links to reads two."""
    gate = _Simplifier(network.scope.axes, network, solves=True).tabulated(gate)
    on = sum(weight for unit, weight in gate.links.items() if unit.passes(unit.constant))
    return Gate(gate.slopes, gate.tables, {}, gate.constant + on, gate.strict)


def inliner(axes: Sequence[Axis]) -> Callable[[Gate], Gate]:
    """A function that turns a gate's links into tables, where they depend on one feature each."""
    return _Simplifier(axes, None, solves=True).tabulated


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


def span(gate: Gate, axes: Sequence[Axis], box: Box) -> tuple[Number, Number]:
    """Bounds on a gate's sum in a box, whatever the gates that it links to do."""
    low: Number = gate.constant + sum(w for w in gate.links.values() if w < 0)
    high: Number = gate.constant + sum(w for w in gate.links.values() if w > 0)
    for feature in paced(gate.features):
        codes = corners(gate.cells(feature, axes[feature], box.get(feature)))
        terms = gate.terms(feature, codes)
        low, high = low + min(terms), high + max(terms)
    return low, high


def decided(gate: Gate, axes: Sequence[Axis], box: Box) -> Gate | None:
    """ALWAYS or NEVER, if the bounds on a gate's sum in a box decide it."""
    low, high = span(gate, axes, box)
    return ALWAYS if gate.passes(low) else None if gate.passes(high) else NEVER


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
        network: Network | None,
        *,
        solves: bool = False,
        takes_ball: bool = False,
    ) -> None:
        """With `solves`, a test that has a slope on its one feature counts as a step too."""
        self.axes, self.network, self.solves = axes, network, solves
        self.takes_ball = takes_ball
        self.box: dict[int, Domain] = {}
        self.ball: Ball | None = None
        self._steps: dict[Gate, Gate | None] = {}

    def domain(self, feature: int) -> Domain:
        return self.box.get(feature) or self.axes[feature].domain

    def problem(self, facts: list[Fact]) -> Problem:
        if self.takes_ball and (sums := [f for f in facts if self._is_sum(f[0])]):
            domains = enumerate(map(self.domain, range(len(self.axes))))
            free = {feature for feature, domain in domains if domain[0][0] != domain[-1][1]}
            for fact in sums:
                if ball := self._as_ball(*fact, free):
                    self.ball, facts = ball, [other for other in facts if other != fact]
                    break
        return Problem(Circuit(self.axes, _conjunction(facts), self.network), self.box, self.ball)

    def _is_view(self, gate: Gate) -> bool:
        if not isinstance(gate, Unit) or not (self.network and self.network.owns(gate)):
            return False
        return not gate.reads_one_feature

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

        def known(gate: Gate) -> Output | None:
            return (0, 1, gate) if self._is_view(gate) else None

        def rewrite(gate: Gate) -> Gate:
            if not (_needs_all(gate, True) or _needs_all(gate, False)):  # engines branch on those
                gate = self.tabulated(gate)
            gate = self._step(gate) or gate
            if len(gate.slopes) + len(gate.tables) > _FEW_FEATURES:
                return gate
            return decided(gate, self.axes, self.box) or gate

        return fold(output, self.axes, self.box, known, rewrite)
