"""Whether a few features alone can change a row's class, by trying their values on many rows.

It works on arrays, a block of rows at a time. A row that floats or rounding leave open, or that
widens the scope, is left to a solver.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Compiled, compiled
from threshproof.core.axes import corners
from threshproof.core.budget import Budget
from threshproof.core.numbers import Number
from threshproof.model.matrices import Array
from threshproof.queries.batches import Part
from threshproof.queries.choose import choose_kernel
from threshproof.queries.measure import sloped_features
from threshproof.results.base import Result
from threshproof.rows.codes import point_of
from threshproof.rows.reader import Rows

_MOST_CHANGES = 1024
_FEW_CODES = 16
_HUGE = 2**120
"""A sum of floats might overflow on a code that is larger."""
_KEPT, _ALONE, _OPEN = -1, -2, -3
"""What a row's outcome is if it is not the position of a change that alters its class."""

Change = dict[int, Number]
"""New codes for some features."""
Answer = Callable[[Decision, Change | None, bool], Result]
"""It is given a row, a change that alters its class if any does, and whether it is alone."""


def by_trying(free: Sequence[str], answer: Answer, rows: Rows, budget: Budget) -> Iterator[Part]:
    """The parts of a batch, or none if the `free` features have too many values together."""
    network = compiled(rows.model, rows.scope)
    rules, is_linear = Circuit(rows.scope.axes, network.rules), choose_kernel(rows) is not None
    choices = {f: _telling_codes(network, rules, f, is_linear) for f in map(rows.scope.index, free)}
    if not all(choices.values()) or math.prod(len(c) + 1 for c in choices.values()) > _MOST_CHANGES:
        return
    changes = _plainest_first(network, choices)
    has_all = all(len(codes) == rows.scope.axes[f].size for f, codes in choices.items())

    def part(start: int) -> Part:
        codes, marks = rows.codes(start)
        inside = ~marks.any(axis=1)
        winners, outcomes = np.full((2, len(codes)), _OPEN)
        winners[inside], outcomes[inside] = _tried(network, rules, codes[inside].T, changes, budget)
        if not has_all:  # a value that was not tried may be allowed
            outcomes[outcomes == _ALONE] = _OPEN

        def of_row(place: int) -> Result:
            row = rows.holding(start + place, point_of(codes[place]), {})
            decision = Decision(rows.model, row.scope, row.point, row.number, winners.item(place))
            outcome = outcomes.item(place)
            return answer(decision, changes[outcome] if outcome >= 0 else None, outcome == _ALONE)

        return Part(len(codes), np.flatnonzero(outcomes == _OPEN).tolist(), of_row)

    yield from map(part, rows.starts)


def _telling_codes(network: Compiled, rules: Circuit, index: int, is_linear: bool) -> list[Number]:
    """Codes of a feature that alter a row's class if any of its codes do. Empty if too many.

    With no slope, one code speaks for its bin. If the scores are linear in each bin and there are
    no rules, a class that holds at the corners of some bins holds between them.
    """
    feature = network.scope.features[index]
    axis, size = feature.axis, feature.axis.size or math.inf
    cells = axis.cells([*feature.cuts, *rules.cuts().get(index, ())], feature.ordinary)
    codes: list[Number] = []
    if size <= _FEW_CODES:
        codes += axis.codes()
    elif index not in sloped_features(network, rules):
        codes += [low if low + high >= 0 else high for low, high in cells]  # the smaller end
        codes += feature.special_codes
    elif is_linear:
        codes += [*corners(cells), *feature.special_codes]
    elif size <= _MOST_CHANGES:
        codes += axis.codes()
    return codes if all(-_HUGE < code < _HUGE and float(code) == code for code in codes) else []


def _plainest_first(network: Compiled, choices: dict[int, list[Number]]) -> list[Change]:
    """Every change: those to ordinary values first, and among them those of fewest features."""

    def cost(change: Change) -> tuple[bool, int]:
        features = network.scope.features
        return any(code in features[f].special_codes for f, code in change.items()), len(change)

    picks = product(*([None, *codes] for codes in choices.values()))
    pairs = (zip(choices, pick, strict=True) for pick in picks)
    changes = ({f: code for f, code in each if code is not None} for each in pairs)
    return sorted(filter(None, changes), key=cost)


def _tried(
    network: Compiled, rules: Circuit, codes: Array, changes: Sequence[Change], budget: Budget
) -> tuple[Array, Array]:
    """The class and the outcome of each column of codes."""

    def judged(inputs: Array) -> tuple[Array, Array, Array]:
        """Each input's class, whether it surely has it and is allowed, and whether it may be."""
        classes, undecided = network.scores.classify(inputs, budget)
        is_sure = may_exist = np.ones(len(classes), bool)
        if network.scope.conditions and len(classes):
            is_sure, may_exist = rules.stages.outputs(inputs)
        is_sure = is_sure.copy()
        is_sure[undecided] = False
        return classes, is_sure, may_exist

    winners, is_clear, _ = judged(codes)
    outcomes, pending = np.where(is_clear, _ALONE, _OPEN), np.flatnonzero(is_clear)
    for place, change in enumerate(changes):
        inputs, differs = codes[:, pending], np.zeros(len(pending), bool)
        for feature, code in change.items():
            differs |= inputs[feature] != float(code)
            inputs[feature] = float(code)
        classes, is_sure, may_exist = judged(inputs)
        is_altered = is_sure & (classes != winners[pending])
        outcomes[pending[is_sure & differs & (outcomes[pending] == _ALONE)]] = _KEPT
        outcomes[pending[may_exist & ~is_sure]] = _OPEN
        outcomes[pending[is_altered]] = place
        pending = pending[~is_altered]
    return winners, outcomes
