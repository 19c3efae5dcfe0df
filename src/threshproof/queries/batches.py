"""One question asked of each of some rows."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

from threshproof.circuit.decisions import Decision
from threshproof.core.budget import DEFAULT_ROW_SECONDS, Budget, Limit, Overdue, Stopped, watcher
from threshproof.core.caches import Recent, per_object
from threshproof.core.errors import InputError
from threshproof.model.model import Model
from threshproof.queries.run import Task, Timing, run, run_one
from threshproof.results.base import BadRow, OnDemand, Result, Results, Unanswered
from threshproof.rows.reader import Rows

R = TypeVar("R")
A = TypeVar("A", bound=Result)

_PRINT_SECONDS = 4e-5
"""The time that is set aside for printing each answer, and again for each 40 features."""

_received = Recent[bytes, Model](1)
"""In a worker, the last model that it was sent, by its token."""


@per_object
def _token(model: Model) -> bytes:
    """What tells the copies of a model from those of any other."""
    return os.urandom(16)


class Part(NamedTuple):
    """Some rows in a run that were answered together, but for those at the places `left`."""

    size: int
    left: Sequence[int]
    answer: Callable[[int], Result]


InBulk = Callable[[Rows, Budget], Iterable[Part]]


class RowTasks(Sequence[Task[R | BadRow]]):
    """A task for each of some rows of a batch. A slice holds a copy of just its own rows."""

    def __init__(
        self, rows: Rows, numbers: Sequence[int], answer: Callable[[Decision, Budget], R]
    ) -> None:
        self._rows, self._numbers, self._answer = rows, numbers, answer

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "token": _token(self._rows.model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A worker goes on with the copy of the model that it has compiled already."""
        token, rows = state.pop("token"), state["_rows"]
        rows.model = _received.get(token, lambda: rows.model)
        vars(self).update(state)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, place: Any) -> Any:
        numbers = self._numbers[place]
        if isinstance(place, slice):
            return RowTasks(self._rows.part(numbers), numbers, self._answer)
        return partial(self._do, numbers)

    def __iter__(self) -> Iterator[Task[R | BadRow]]:
        return (partial(self._do, number) for number in self._numbers)

    def _do(self, number: int, budget: Budget) -> R | BadRow:
        try:
            row = self._rows[number]
        except InputError as error:  # it has its place already
            return BadRow(row=number, error=str(error))
        try:
            return self._answer(Decision.of(self._rows.model, row), budget)
        except InputError as error:
            return BadRow(row=number, error=f"{self._rows.place(number)}: {error}")


@overload
def each_row(
    rows: Rows,
    answer: Callable[[Decision, Budget], A],
    time_limit: float | None,
    jobs: int,
    in_bulk: InBulk | None = None,
) -> A | Results[A]: ...
@overload
def each_row(
    rows: Rows, answer: Callable[[Decision, Budget], list[A]], time_limit: float | None, jobs: int
) -> list[A] | Iterable[list[A] | A]: ...
def each_row(
    rows: Rows,
    answer: Callable[[Decision, Budget], object],
    time_limit: float | None,
    jobs: int,
    in_bulk: InBulk | None = None,
) -> Any:
    """The answer for a single row, or the Results of a batch.

    `in_bulk` goes first, and `answer` is asked about the rows that it leaves. Each answer gets
    its row's id here, so neither needs to know of it.
    """
    if rows.single:
        return _named(rows, run_one(partial(_of_one, rows, answer, in_bulk), time_limit), 0)
    whole = Budget(time_limit, default=math.inf)
    parts, starts, left = _in_parts(rows, in_bulk, whole)
    seconds = None
    if time_limit is not None:
        printing = len(rows) * _PRINT_SECONDS * (1 + len(rows.model.features) / 40)
        seconds = max(whole.remaining - printing, whole.remaining * 0.7)
    done, limit = run(
        RowTasks(rows, left, answer),
        Timing(seconds, DEFAULT_ROW_SECONDS),
        jobs,
        lambda done: watcher.get()(len(rows) - len(left) + len(done), len(rows)),
    )
    outcomes, unsettled = dict(zip(left, done, strict=False)), set(left)

    def item(number: int) -> Any:
        if number not in unsettled:
            place = bisect_right(starts, number) - 1
            return parts[place].answer(number - starts[place])
        found = outcomes.get(number, limit)
        return Unanswered(row=number, stopped=found) if isinstance(found, Limit) else found

    items = OnDemand(lambda number: _named(rows, item(number), number), len(rows))
    return Results(items, is_by_row=True, ids=rows.ids)


def _of_one(
    rows: Rows, answer: Callable[[Decision, Budget], object], in_bulk: InBulk | None, budget: Budget
) -> object:
    for part in in_bulk(rows, budget) if in_bulk else ():
        if not part.left:
            return part.answer(0)
    return answer(Decision.of(rows.model, rows[0]), budget)


def _in_parts(
    rows: Rows, in_bulk: InBulk | None, budget: Budget
) -> tuple[list[Part], list[int], list[int]]:
    """The parts that were answered in bulk, the first row of each, and the rows that are left."""
    parts, starts, left = list[Part](), [0], list[int]()
    with suppress(Stopped, Overdue):
        for part in in_bulk(rows, budget) if in_bulk else ():
            left += [starts[-1] + place for place in part.left]
            parts.append(part)
            starts.append(starts[-1] + part.size)
            watcher.get()(starts[-1] - len(left), len(rows))
            if starts[-1] < len(rows):
                budget.check()
    return parts, starts, [*left, *range(starts[-1], len(rows))]


def _named(rows: Rows, found: Any, number: int) -> Any:
    if rows.ids is None:
        return found
    if isinstance(found, list):
        return [each.with_id(rows.ids[number]) for each in found]
    return found.with_id(rows.ids[number])
