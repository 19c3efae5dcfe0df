"""Reasons in bulk, as arrays: one for each of many 0/1 rows, or very many for one row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from threshproof.model.answers.explanations import Explanation
from threshproof.model.budget import Budget, Limit, Stopped, watcher
from threshproof.model.errors import InputError
from threshproof.model.model import Model
from threshproof.model.results import OnDemand, Result, Results, Unanswered
from threshproof.model.rows import Row, Rows
from threshproof.queries.changes import Changes, Goal
from threshproof.queries.forcing import single_tests
from threshproof.queries.listings import check_count
from threshproof.search.bulk import RowScanner, minimal_set_blocks
from threshproof.search.threshold import Additive, Threshold

_BLOCK_CELLS = 2**21
MAX_MATRIX_CELLS = 2**30


def scanned(rows: Rows, exactly: Callable[[Row, Budget], Result], time_limit: float | None) -> Any:
    """A shortest reason for each row. All are found now; each becomes a dict when it is read."""
    model, budget = rows.model, Budget(time_limit, default=float("inf"))
    found = np.full((len(rows), 3), -1)
    others: dict[int, Result] = {}
    step, done, limit = _BLOCK_CELLS // (len(model.features) + 1) + 1, 0, None
    try:
        scanner = model.memo("scanner", lambda: _scanner(model))
        while done < len(rows):
            if done:
                budget.check()
            block = found[done : done + step] = scanner.scan(rows.dense_bits(done, done + step))
            for number in (np.flatnonzero(block[:, 0] < 0) + done).tolist():
                if number:
                    budget.check()
                others[number] = exactly(rows[number], budget)
            done += len(block)
            watcher.get()(done, len(rows))
    except Stopped as stop:
        limit = stop.limit
    bits = rows.bits.copy()  # the answers must not change if the caller's array does

    def answer(number: int) -> Result:
        side, stop, alone = found[number].tolist()
        if side < 0:
            return others.get(number) or Unanswered(row=number, stopped=limit)
        row = bits[number] if isinstance(bits, np.ndarray) else bits[[number]].toarray().ravel()
        kept = np.sort(scanner.reason(row, side, stop))
        names = map(model.names.__getitem__, kept.tolist())
        return Explanation(
            label=model.classes[side],
            row=None if rows.single else number,
            model=model,
            point=tuple(row.tolist()),
            reasons=[dict(zip(names, row[kept].tolist(), strict=True))],
            minimal=True,
            shortest=True,
            complete=bool(alone),
        )

    return answer(0) if rows.single else Results(OnDemand(answer, len(rows)), is_by_row=True)


def _scanner(model: Model) -> RowScanner:
    return RowScanner(Additive.lead(model, 1, 0, surely=True), 2 * sum(model.layers[0].rounding))


def reason_matrix(
    model: Model, row: Any, *, k: int | None = None, time_limit: float | None = None
) -> tuple[Any, bool]:
    """A row's `k` shortest reasons, or all, as a boolean array of reasons by features.

    This is the fast way to list millions, for two classes and no hidden layer or rule. The second
    result says whether the list is complete; it falls short of `k` at a limit of time or memory.
    """
    check_count("k", k, 1)
    rows, budget = Rows(model, row), Budget(time_limit)
    if len(rows) != 1:
        raise InputError(f"reason_matrix takes one row, not {len(rows)}")
    first = rows[0]
    if first.winner is None:
        raise InputError("the row's class depends on how the deployed model rounds")
    tests = single_tests(Changes(first.model, first.point, Goal(first.winner)))
    if not tests:
        raise InputError("reason_matrix needs two classes, and no hidden layer or rule")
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
