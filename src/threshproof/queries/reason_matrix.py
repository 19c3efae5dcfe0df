"""`reason_matrix`: very many of a row's reasons, as an array."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from threshproof.circuit.decisions import Decision
from threshproof.circuit.lowering import Goal
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.greedy.bit_batches import minimal_set_blocks
from threshproof.greedy.threshold import Threshold
from threshproof.model.model import Model
from threshproof.queries.choose import solve
from threshproof.queries.options import check_count
from threshproof.queries.run import run_one
from threshproof.rows.reader import ManyRows, OneRow, Rows
from threshproof.search.sides import rounding_limit

MAX_MATRIX_CELLS = 2**30


def reason_matrix(
    model: Model, row: OneRow | ManyRows, *, k: int | None = None, time_limit: float | None = None
) -> tuple[NDArray[np.bool_], bool]:
    """A row's `k` shortest reasons, or all, as a boolean array of reasons by features.

    This is the fast way to list millions, for two classes and no hidden layer or rule on two
    features. The second result says whether the list is complete; it falls short of `k` at a limit
    of time or memory.
    """
    check_count("k", k, 1)
    rows = Rows(model, row)
    if len(rows) != 1:
        raise InputError(f"reason_matrix takes one row, not {len(rows)}")
    try:
        return run_one(lambda budget: _of_row(Decision.of(model, rows[0]), k, budget), time_limit)
    except Stopped:
        return np.zeros((0, len(model.features)), bool), False


def _of_row(row: Decision, k: int | None, budget: Budget) -> tuple[NDArray[np.bool_], bool]:
    model = row.model
    if row.winner is None:
        raise InputError("the row's class depends on how the deployed model rounds")
    gains = solve(model, row.scope, Goal(row.winner)).one_test
    if not gains:
        raise InputError(
            "reason_matrix needs two classes, and no hidden layer or rule on two features"
        )
    width = len(model.features)
    most = min(k or MAX_MATRIX_CELLS, MAX_MATRIX_CELLS // max(width, 1))
    found = gains.map(lambda each: _matrix(Threshold.keeping(each, row.point), width, most, budget))
    matrix, complete = found.possible
    if complete and found.rounds:
        sure, is_whole = found.sure
        complete = is_whole and not rounding_limit(sure.tobytes(), matrix.tobytes())
    return matrix, complete


def _matrix(
    test: Threshold, width: int, most: int, budget: Budget
) -> tuple[NDArray[np.bool_], bool]:
    columns = np.full(width, len(test.items))
    columns[list(test.items)] = np.arange(len(test.items))
    blocks, total = [np.zeros((0, width), bool)], 0
    try:
        for block in minimal_set_blocks(test, budget):
            blocks.append(np.pad(block[: most - total], ((0, 0), (0, 1))).take(columns, axis=1))
            if (total := total + len(block)) > most:
                raise Stopped(Limit.SIZE)
    except Stopped:
        return np.concatenate(blocks), False
    return np.concatenate(blocks), True
