"""A model's decision diagram, composed unit by unit as in Shi, Shih, Darwiche and Choi (2020).

Each gate is compiled as a neuron over its own inputs, and their diagrams are then put in their
places with OxiDD. A feature is a few bits, and each class is a variable below all the features.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from operator import or_

from oxidd.bdd import BDDFunction, BDDManager

from threshproof.circuit.diagram import Node, reduced_diagram
from threshproof.circuit.gates import Gate
from threshproof.circuit.layers import MarginGate
from threshproof.circuit.lowering import Compiled
from threshproof.core.budget import Budget, Limit, Stopped

_LEAST_ROOM, _MOST_ROOM = 2**16, 2**24


class Composer:
    """The diagrams of a model's gates. Together they may have about `most` nodes.

    Past that it raises Stopped, or a MemoryError if one step takes twice the room.
    """

    def __init__(self, model: Compiled, order: Sequence[int], most: int, budget: Budget) -> None:
        self._model, self._order, self._most, self._budget = model, order, most, budget
        self._room = min(max(most, _LEAST_ROOM), _MOST_ROOM)
        self._codes, self._tidy_at = [list(axis.codes()) for axis in model.scope.axes], self._room
        cache = min(2 * self._room, 16 * math.prod(map(len, self._codes[:24])) + 1024)
        self._manager = manager = BDDManager(2 * self._room, cache, 1)
        self._bits = {f: manager.add_vars((len(self._codes[f]) - 1).bit_length()) for f in order}
        self._depths = [depth for depth, feature in enumerate(order) for _ in self._bits[feature]]
        self._leaves = manager.add_vars(len(model.classes))
        self._ends = [manager.false(), manager.true()]
        self._built: dict[Gate, BDDFunction] = {}

    def passing(self, gate: Gate) -> BDDFunction:
        """Where a gate passes."""
        if gate in self._built:
            return self._built[gate]
        if isinstance(gate, MarginGate) and gate.margin.strict:
            # It is the opposite margin, negated.
            factors = tuple((unit, -factor) for unit, factor in reversed(gate.margin.factors))
            reverse = gate.margin._replace(
                factors=factors, strict=False, constant=-gate.margin.constant
            )
            return ~self.passing(self._model.passing(reverse, surely=not gate.surely))
        links = sorted(gate.links, key=lambda link: -abs(gate.links[link]))
        features = sorted(gate.features, key=lambda feature: self._bits[feature].start)
        scores = [[0, gate.links[link]] for link in links]
        scores += [[int(gate.term(f, code)) for code in self._codes[f]] for f in features]
        inputs = [[self.passing(link)] for link in links]
        inputs += [list(map(self._manager.var, self._bits[feature])) for feature in features]
        nodes, root = reduced_diagram(scores, gate.strict - gate.constant, self._room, self._budget)
        built = list(self._ends)
        for depth, children in nodes:
            self._check()
            built.append(_chosen(inputs[depth], [built[child] for child in children]))
        self._built[gate] = built[root]
        return built[root]

    def _check(self) -> None:
        self._budget.check()
        if self._manager.approx_num_inner_nodes() > self._tidy_at:
            self._manager.gc()
            if (live := self._manager.num_inner_nodes()) > self._room:
                raise Stopped(Limit.SIZE)
            self._tidy_at = max(self._room, live + self._room // 2)

    def counter(self, counted: Sequence[Collection[int]]) -> Callable[[Gate], int]:
        """How many inputs meet the rules and pass a gate, with each feature's code `counted`."""
        inputs = self._ends[1]
        for feature in reversed(self._order):
            bits = list(map(self._manager.var, self._bits[feature]))
            cases = [
                inputs if c in counted[feature] else self._ends[0] for c in self._codes[feature]
            ]
            inputs = _chosen(bits, cases + self._ends[:1] * (2 ** len(bits) - len(cases)))
        inputs &= self.passing(self._model.rules)
        variables = self._leaves.stop
        return lambda gate: (inputs & self.passing(gate)).sat_count(variables) >> len(self._leaves)

    def covers(self, gates: Sequence[Gate]) -> bool:
        """Whether one of the gates passes at every input."""
        return reduce(or_, map(self.passing, gates)).valid()

    def diagram(self, leaves: Sequence[Gate | None]) -> tuple[list[Node], int]:
        """The nodes and the root, where leaf i is the inputs that pass gate i and no other.

        The leaf without a gate takes the inputs that are left.
        """
        whole, numbers = self._ends[0], {}
        for number, gate in enumerate(leaves):
            leaf = self._ends[0] if gate is None else self._manager.var(self._leaves[number])
            numbers[leaf] = number
            if gate is not None:
                whole = self.passing(gate).ite(leaf, whole)
        nodes, stack = list[Node](), [whole]
        while stack:
            self._budget.check()
            if (function := stack.pop()) in numbers:
                continue
            depth = self._depths[function.node_level() or 0]
            feature = self._order[depth]
            children = _cofactors(function, self._bits[feature])[: len(self._codes[feature])]
            if waiting := [child for child in children if child not in numbers]:
                stack += [function, *reversed(waiting)]
                continue
            numbers[function] = len(numbers)
            nodes.append((depth, tuple(numbers[child] for child in children)))
            if len(nodes) > self._most:
                raise Stopped(Limit.SIZE)
        return nodes, numbers[whole]


def _chosen(bits: Sequence[BDDFunction], cases: list[BDDFunction]) -> BDDFunction:
    """The case that the bits number, highest bit first.

    Numbers past the last case repeat it, so functions that agree on real values are one node.
    """
    cases = cases + cases[-1:] * (2 ** len(bits) - len(cases))
    for bit in reversed(bits):
        cases = list(map(bit.ite, cases[1::2], cases[::2]))
    return cases[0]


def _cofactors(function: BDDFunction, bits: range) -> list[BDDFunction]:
    """What is left of a function for each number that its first variables can spell."""
    cases = [function]
    for bit in bits:
        pairs = ((f.node_level() == bit and f.cofactors()) or (f, f) for f in cases)
        cases = [case for high, low in pairs for case in (low, high)]
    return cases
