"""The class of every input of a small model, as arrays with an axis for each feature it uses."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from threshproof.circuit.bins import EndlessBinError
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.lowering import compiled
from threshproof.circuit.truth_table import PassingTable, TruthTable
from threshproof.core.budget import Budget, Limit
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array
from threshproof.model.model import Model
from threshproof.queries.measure import every_code, population
from threshproof.rows.distributions import atoms_of
from threshproof.search.sides import rounding_limit

MAX_INPUTS = 2**22
_MOST_FEATURES = 60


class ClassTable(NamedTuple):
    codes: list[list[Number]]
    """The codes along each axis. A float that acts only through bins has one for each."""
    classes: Array
    """The position of each input's class, or -1 where rounding decides it."""
    allowed: Array
    """Whether it meets the rules."""
    counted: Array
    """Whether it also has weight, as one with an absent value does not."""

    @property
    def limit(self) -> Limit | None:
        """What keeps some input that meets the rules from having a class, if anything does."""
        return rounding_limit(self.allowed[self.classes >= 0].sum(), self.allowed.sum())


def total_mass(cells: Array, masses: Sequence[Sequence[int]]) -> int:
    """The exact sum of some whole numbers, each times a mass along each of its axes."""
    for own in reversed(masses):
        fits = cells.dtype != object and int(cells.max(initial=1)) * sum(own) < 2**63
        dtype = np.int64 if fits else object
        cells = np.asarray(cells @ np.array(own, dtype), dtype)
    return int(cells)


def class_table(model: Model, budget: Budget) -> ClassTable | None:
    """None if the inputs are too many, or are not equally likely."""
    network, axes = compiled(model), model.scope.axes
    used = network.used
    if len(used) > _MOST_FEATURES:
        return None
    try:
        every = population(model, model.scope, domain=every_code)
    except EndlessBinError:
        return None
    sizes = {f: min(every.marginals[f].size(axes[f]), MAX_INPUTS + 1) for f in used}
    if every.size is None or math.prod(sizes.values()) > MAX_INPUTS:
        return None
    marginals = [own if f in sizes else own.first() for f, own in enumerate(every.marginals)]
    codes = list(map(list, atoms_of(marginals, axes, len(model.layers[0]))))
    shape = [len(codes[feature]) for feature in used]
    classes = TruthTable(codes, network.classify, network.scores.width).values(budget)
    allowed = np.ones(shape, bool)
    if model.rules:
        allowed = PassingTable(Circuit(axes, network.rules), codes).values(budget).reshape(shape)
    counted, weighed = allowed.copy(), population(model, model.scope).marginals
    for axis, feature in enumerate(used):
        gone = [not weighed[feature].has(code) for code in codes[feature]]
        np.moveaxis(counted, axis, 0)[gone] = False
    return ClassTable([codes[f] for f in used], classes.reshape(shape), allowed, counted)
