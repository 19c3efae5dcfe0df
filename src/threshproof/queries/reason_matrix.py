"""`reason_matrix`: very many of a row's reasons, as an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from threshproof.model.budget import Budget, Limit, Stopped, cut_off_after
from threshproof.model.errors import InputError
from threshproof.model.model import Model
from threshproof.model.rows import Row, Rows
from threshproof.queries.common.changes import Changes, Goal
from threshproof.queries.common.listings import check_count
from threshproof.queries.explain.of_row import single_tests
from threshproof.search.neuron.bulk import minimal_set_blocks
from threshproof.search.neuron.threshold import Threshold

MAX_MATRIX_CELLS = 2**30


def reason_matrix(
    model: Model, row: Any, *, k: int | None = None, time_limit: float | None = None
) -> tuple[NDArray[np.bool_], bool]:
    """A row's `k` shortest reasons, or all, as a boolean array of reasons by features.

    This is the fast way to list millions, for two classes and no hidden layer or rule on two
    features. The second result says whether the list is complete; it falls short of `k` at a limit
    of time or memory.
    """
    check_count("k", k, 1)
    rows, budget = Rows(model, row), Budget(time_limit)
    if len(rows) != 1:
        raise InputError(f"reason_matrix takes one row, not {len(rows)}")
    try:
        with cut_off_after(time_limit):
            return _of_row(rows[0], k, budget)
    except Stopped:
        return np.zeros((0, len(model.features)), bool), False


def _of_row(row: Row, k: int | None, budget: Budget) -> tuple[NDArray[np.bool_], bool]:
    model = row.model
    if row.winner is None:
        raise InputError("the row's class depends on how the deployed model rounds")
    tests = single_tests(Changes(model, row.point, Goal(row.winner)))
    if not tests:
        raise InputError(
            "reason_matrix needs two classes, and no hidden layer or rule on two features"
        )
    most = min(k or MAX_MATRIX_CELLS, MAX_MATRIX_CELLS // max(len(model.features), 1))
    matrix, complete = _matrix(tests[0], len(model.features), most, budget)
    for kinder in tests[1:] if complete else ():
        other, complete = _matrix(kinder, len(model.features), most, budget)
        complete &= np.array_equal(matrix, other)
    return matrix, complete


def _matrix(test: Threshold, width: int, most: int, budget: Budget) -> tuple[Any, bool]:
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
