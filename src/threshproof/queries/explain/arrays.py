"""A shortest reason for each of many 0/1 rows at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from threshproof.model.budget import Budget, Stopped, watcher
from threshproof.model.model import Model
from threshproof.model.rows import Row, Rows
from threshproof.results.base import OnDemand, Result, Results, Unanswered
from threshproof.results.explanations import Explanation
from threshproof.search.neuron.bulk import RowScanner
from threshproof.search.neuron.threshold import Additive

_BLOCK_CELLS = 2**21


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
