"""The linear programme over a residual. It only ever proposes: a point, which is then replayed, or
multipliers, which `Residual.refutes` checks.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from threshproof.core.budget import Budget
from threshproof.core.errors import InputError
from threshproof.model.matrices import Array
from threshproof.network.residual import Multipliers, Residual

_FEW_ROWS = 8
_MOST_CELLS = 2**21


class Solution(NamedTuple):
    """The linear programme's optimum. A negative `margin` suggests that the region is empty."""

    margin: float
    taken: Array
    outputs: Array
    duals: Array
    """For each of the residual's gates, the multipliers of its "fails" and "passes" rows."""


def solve(residual: Residual, budget: Budget) -> Solution | None:
    """Maximise the least slack of the goals. None if that is too large, or the solver gives up."""
    region, size = residual.region, len(residual.gates)
    sides, rows = np.nonzero(residual.wanted)
    if len(rows) * (len(region.codes) + size) > _MOST_CELLS:
        return None
    signs = 2.0 * sides - 1
    slopes = np.where(sides, residual.low[rows], (residual.high + residual.unit)[rows])
    constants = np.where(
        sides, (residual.offsets - residual.low)[rows], -(residual.offsets + residual.unit)[rows]
    )
    goals = residual.goals[rows]
    constants += slopes * sides * goals
    outputs = signs[:, None] * residual.link_matrix()[rows]
    outputs[np.arange(len(rows)), rows] += slopes * ~goals
    moves = signs[:, None] * residual.moves[rows]
    count, firsts = len(region.codes), region.firsts
    table = np.column_stack((-moves, -outputs, 1.0 * goals))
    table = np.vstack((table, np.append(region.cost, np.zeros(size + 1))))
    places, columns = np.nonzero(table)
    # Under the table come the rows "a feature makes one move at most", for those that have several.
    lengths = np.diff(firsts, append=count)
    shared = np.flatnonzero(np.repeat(lengths > 1, lengths))
    lengths = np.append(np.bincount(places, minlength=len(table)), lengths[lengths > 1])
    limits = np.concatenate((constants, [region.radius], np.ones(len(lengths) - len(table))))
    values = np.append(table[places, columns], np.ones(len(shared)))
    found = maximise_last(
        count + size + 1, lengths, np.append(columns, shared), values, limits, budget
    )
    if found is None:
        return None
    point, prices = found
    duals = np.zeros((2, size))
    duals[sides, rows] = np.maximum(prices[: len(rows)], 0)
    return Solution(float(point[-1]), point[:count], point[count:-1], duals)


def maximise_last(
    width: int, lengths: Array, columns: Array, values: Array, limits: Array, budget: Budget
) -> tuple[Array, Array] | None:
    """The optimum and prices of sparse rows `<= limits`. All variables but one are in [0, 1]."""
    try:
        from highspy import Highs, HighsModelStatus
    except ImportError as error:
        raise InputError(
            f"highspy cannot be loaded: {error}; its older releases clash with OR-Tools, "
            "so run: pip install --upgrade highspy"
        ) from None

    solver: Any = Highs()  # type: ignore[no-untyped-call]
    options = {"output_flag": False, "presolve": "off", "simplex_scale_strategy": 0}
    for name, value in (options | {"time_limit": min(budget.remaining, 0.7) + 0.01}).items():
        solver.setOptionValue(name, value)
    last = 1.0 * (np.arange(width) == width - 1)
    solver.addCols(width, -last, -1e3 * last, np.ones(width), 0, np.zeros(width, np.int32), [], [])
    starts = (np.cumsum(lengths) - lengths).astype(np.int32)
    floors = np.full(len(limits), -np.inf)
    solver.addRows(
        len(limits), floors, limits, len(values), starts, columns.astype(np.int32), values
    )
    solver.run()
    if solver.getModelStatus() != HighsModelStatus.kOptimal:
        return None
    solution = solver.getSolution()
    return np.array(solution.col_value), -np.array(solution.row_dual)


def farkas_multipliers(residual: Residual, duals: Array) -> Iterator[Multipliers]:
    """Whole multipliers near the duals: the nearest, then some under which ties are exact."""
    sides, rows = np.nonzero(duals > 1e-9 * duals.max(initial=0))
    signed = duals[sides, rows] * (2 * sides - 1)
    factors = [
        Fraction(x) / Fraction(width)
        for x, width in zip(signed, residual.widths[rows], strict=True)
    ]
    if not factors:
        return
    least, gates = min(max(f, -f) for f in factors), residual.gates[rows].tolist()
    yield [(gate, round(f / least * 2**32)) for gate, f in zip(gates, factors, strict=True)]
    if len(rows) > _FEW_ROWS or not residual.region.stages.is_exact:
        return
    # Where the duals cancel a move up to float noise, eliminate so that they cancel it exactly.
    moves = residual.moves[rows]
    cancelled = np.abs(signed @ moves) < 1e-9 * (np.abs(signed) @ np.abs(moves))
    basis = dict(enumerate(np.identity(len(rows), int).astype(object)))
    for column in residual.raw_moves[rows][:, cancelled].T.astype(object):
        products = {key: vector @ column for key, vector in basis.items()}
        pivot = max(products, key=lambda key: abs(products[key] * factors[key]))
        if products[pivot] and len(basis) > 1:
            gone = basis.pop(pivot)
            basis = {k: v - gone * Fraction(products[k], products[pivot]) for k, v in basis.items()}
    exact: Any = sum(vector * round(factors[key] / least * 2**32) for key, vector in basis.items())
    common = math.lcm(*(factor.denominator for factor in exact))
    yield [(gate, int(f * common)) for gate, f in zip(gates, exact, strict=True) if f]
