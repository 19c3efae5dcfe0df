"""A result on standard output or in a file, within the command's time limit.

A batch is worded a block of rows at a time. Rows that are left at the deadline are listed as not
answered, which is many times quicker.
"""

import csv
import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from threshproof.cli.commands import TABULAR, Answer
from threshproof.core.budget import Limit
from threshproof.core.wording import Id, id_json, opening
from threshproof.display.tables import as_csv, csv_cell
from threshproof.formats.files import write
from threshproof.model.scope import Scope
from threshproof.results.base import BadRow, Result, Results, Status, Unanswered, worst
from threshproof.results.differences import Difference
from threshproof.results.robustness import RowVerdicts, Totals, Unreached

_BLOCK_ROWS = 20
_LINE_SECONDS = 2e-6
"""What it takes to say that a row was not answered, or to write out one that has been worded."""
_LEAST_SECONDS = 0.2
"""Work that ends late still has this long to show what it found."""


class _Block(Results[Any]):
    """Some rows of a batch, which leave out the usual scope of the whole."""

    def __init__(self, items: list[Result], usual: Scope | None) -> None:
        super().__init__(items)
        self._usual = usual

    @property
    def scope(self) -> Scope | None:
        return self._usual


class BatchText:
    """Call one of the `as_` methods. Then `status`, `errors` and `totals` are of what it shows.

    `blank` stands for each row that is left at the `deadline`, which is on the monotonic clock.
    """

    def __init__(self, results: Results[Any], blank: Unanswered, deadline: float) -> None:
        self._results, self._blank, self._usual = results, blank, results.scope
        in_time = deadline - len(results) * _LINE_SECONDS
        self._deadline = max(in_time, time.monotonic() + _LEAST_SECONDS)
        self._worded = 0
        self.status = Status.ANSWERED
        self.errors: list[str] = []
        self.totals: Totals | None = None
        if isinstance(results, RowVerdicts):
            self.totals = Totals(len(results), results.has_labels)

    def as_sentences(self) -> str:
        assumed = self._results.assumed
        lines = [assumed.left_in(str(item), item) for block in self._blocks() for item in block]
        words = f"not answered ({self._blank.stopped})."
        lines += [opening(row, words, id) for row, id in self._left()]
        totals = [str(self.totals)] if self.totals else []
        return "\n".join([*lines, *assumed.sentences, *totals]) + "\n"

    def as_json(self, notes: Mapping[str, Any]) -> str:
        entries = [json.dumps(block.to_json()["results"])[1:-1] for block in self._blocks()]
        facts = self._blank.to_json()
        rest = json.dumps({key: facts[key] for key in facts if key != "row"}).removeprefix("{")
        for row, id in self._left():
            name = "" if id is None else f'"id": {json.dumps(id_json(id))}, '
            entries.append(f'{{"row": {row}, {name}{rest}')
        scope = {"scope": self._usual.to_json()} if self._usual else {}
        totals = self.totals.to_json() if self.totals else {}
        whole = json.dumps({"results": [], **scope, **totals, **notes})
        return whole.replace("[]", f"[{', '.join(entries)}]", 1) + "\n"

    def as_csv(self) -> str:
        """A later row may bring a new column, so the lines before it are padded at the end."""
        columns: dict[str, None] = {}
        lines: list[str] = []
        widths: list[int] = []
        writer = csv.writer(SimpleNamespace(write=lines.append))
        for block in self._blocks():
            records = block.records()
            columns.update(dict.fromkeys(key for record in records for key in record))
            writer.writerows([csv_cell(record.get(key)) for key in columns] for record in records)
            widths += [len(columns)] * len(records)
        if self._worded < len(self._results):
            named = self._blank if self._results.ids is None else self._blank.with_id("")
            [record] = named.records()
            columns.update(dict.fromkeys(record))
            writer.writerows(self._blank_cells({key: record.get(key) for key in columns}))
        for place, width in enumerate(widths):
            lines[place] = lines[place].removesuffix("\r\n") + "," * (len(columns) - width) + "\r\n"
        writer.writerow(map(csv_cell, columns))
        header = lines.pop()
        return header + "".join(lines)

    def _blank_cells(self, record: Mapping[str, Any]) -> Iterator[Iterable[Any]]:
        cells = {key: csv_cell(value) for key, value in record.items()}
        for row, id in self._left():
            cells["row"] = row
            if "id" in cells:
                cells["id"] = csv_cell(id)
            yield cells.values()

    def _blocks(self) -> Iterator[_Block]:
        total = len(self._results)
        while self._worded < total and time.monotonic() <= self._deadline:
            rows = range(self._worded, min(self._worded + _BLOCK_ROWS, total))
            block = _Block([self._results[row] for row in rows], self._usual)
            self._worded = rows.stop
            self.status = worst([self.status, block.status])
            self.errors += [item.error for item in block if isinstance(item, BadRow)]
            if self.totals:
                self.totals.add(block)
            yield block
        if self._worded < total:
            self.status = worst([self.status, self._blank.status])

    def _left(self) -> Iterator[tuple[int, Id]]:
        ids = self._results.ids
        for row in range(self._worded, len(self._results)):
            yield row, ids[row] if ids else None


_MOST_ROW_ERRORS = 20


def complain(message: str, status: Status) -> Status:
    print(f"threshproof: {message}", file=sys.stderr)
    return status


def show(options: Namespace, result: Answer, notes: dict[str, Any], deadline: float) -> Status:
    """Print or write a result, and return its status. `deadline` is on the monotonic clock."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    if isinstance(result, str):
        print(json.dumps({"text": result}) if options.json else result.removesuffix("\n"))
        return Status.ANSWERED
    output = options.command in TABULAR and options.output
    is_json = options.json or (output and output.lower().endswith(".json"))
    if isinstance(result, Results) and result.is_by_row:
        blank = (Unreached if options.command == "verify" else Unanswered)(stopped=Limit.TIME)
        batch = BatchText(result, blank, deadline)
        text = (
            batch.as_json(notes) if is_json else batch.as_csv() if output else batch.as_sentences()
        )
        errors, status = batch.errors, batch.status
        if output and batch.totals and batch.totals.has_labels:  # a table has no place for them
            print(batch.totals, file=sys.stderr)
    else:
        if is_json:
            text = json.dumps(result.to_json() | notes) + "\n"
        else:
            text = as_csv(result.records()) if output else f"{result}\n"
        errors, status = _row_errors(result), Status(result.status)
    for error in errors[:_MOST_ROW_ERRORS]:
        complain(f"error: {error}", Status.BAD_INPUT)
    if output:
        write(output, text)
    else:
        sys.stdout.write(text)
    return status


def _row_errors(result: Answer) -> list[str]:
    if isinstance(result, Results):
        return [item.error for item in result if isinstance(item, BadRow)]
    rows = result.rows if isinstance(result, Difference) else None
    return [row.error for row in rows or () if row.error]
