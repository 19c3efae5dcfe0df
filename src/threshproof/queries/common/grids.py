"""Every input of a small model, as arrays with an axis for each feature that it uses."""

import math
from itertools import product
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from threshproof.circuit.blocks import floats
from threshproof.model.axes import Point
from threshproof.model.bins import EndlessBinError
from threshproof.model.budget import Budget
from threshproof.model.marginals import atoms_of, every_code, population
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.queries.common.methods import rules

MAX_GRID = 2**22
_MOST_RULED = 2**16


class Grid(NamedTuple):
    codes: list[tuple[Number, ...]]
    """The codes along each axis. A float that acts only through bins has one for each."""
    classes: Any
    """The position of each input's class, or -1 where rounding decides it."""
    allowed: Any
    """Whether it meets the rules."""
    counted: Any
    """Whether it also has weight, as one with an absent value does not."""


def class_grid(model: Model, budget: Budget) -> Grid | None:
    """None if the inputs are too many, or are not equally likely."""
    used = model.used
    if len(used) > 60:
        return None
    try:
        _, marginals, size, _ = population(model, rules=rules(model), domain=every_code)
    except EndlessBinError:
        return None
    if size is None:
        return None
    sizes = {f: min(marginals[f].size(model.axes[f]), MAX_GRID + 1) for f in used}
    ruled = {feature for gate in model.ruled.gates for feature in gate.features}
    if math.prod(sizes.values()) > MAX_GRID or math.prod(sizes[f] for f in ruled) > _MOST_RULED:
        return None
    atoms = atoms_of(model, [m if f in sizes else m.first() for f, m in enumerate(marginals)])
    codes, shape = tuple(map(tuple, atoms)), [len(atoms[feature]) for feature in used]
    classes = np.empty(total := math.prod(shape), np.int32)
    numbers = [floats(each) for each in codes]
    for first in range(0, total, step := model.network.batch):
        places = np.arange(first, min(total, first + step))
        picks = np.zeros((len(atoms), len(places)), int)
        picks[used] = np.unravel_index(places, shape) if shape else 0
        inputs = np.array(list(map(getitem, numbers, picks))).reshape(picks.shape)

        def exactly(column: int, picks: Any = picks) -> Point:
            return tuple(map(getitem, codes, picks[:, column].tolist()))

        classes[places] = model.network.classify(inputs, exactly, budget)
    meets = []
    for point in product(*(each if f in ruled else each[:1] for f, each in enumerate(codes))):
        budget.check()
        meets.append(model.ruled.holds(point))
    allowed = np.broadcast_to(
        np.reshape(meets, [len(codes[f]) if f in ruled else 1 for f in used]), shape
    )
    counted, weighed = allowed.copy(), population(model, rules=rules(model)).marginals
    for axis, feature in enumerate(used):
        gone = [not weighed[feature].has(code) for code in codes[feature]]
        np.moveaxis(counted, axis, 0)[gone] = False
    return Grid([codes[feature] for feature in used], classes.reshape(shape), allowed, counted)
