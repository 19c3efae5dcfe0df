"""A result on standard output or in a file, within the command's time limit."""

import json
import sys
import time
from argparse import Namespace
from typing import Any

from threshproof.cli.commands import TABULAR
from threshproof.formats.files import write
from threshproof.model.budget import Limit
from threshproof.results.base import BadRow, OnDemand, Result, Results, Status, Unanswered
from threshproof.results.differences import Difference

_MOST_ROW_ERRORS = 20
_LINE_SECONDS = 6e-6
"""What it takes to say that a row was not answered, or to write out one that has been worded."""


def complain(message: str, status: Status) -> Status:
    print(f"threshproof: {message}", file=sys.stderr)
    return status


def show(options: Namespace, result: Any, notes: dict[str, Any], deadline: float) -> Status:
    """Returns the status of what was shown. `deadline` is on the monotonic clock."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    if isinstance(result, str):
        print(json.dumps({"text": result}) if options.json else result.removesuffix("\n"))
        return Status.ANSWERED
    if isinstance(result, Results):
        result = _until(result, deadline - len(result) * _LINE_SECONDS)
    output = options.command in TABULAR and options.output
    if options.json or (output and output.lower().endswith(".json")):
        text = json.dumps(result.to_json() | notes) + "\n"
    elif output:
        from threshproof.display.tables import as_csv

        text = as_csv(result.records())
    else:
        text = f"{result}\n"
    for error in _row_errors(result)[:_MOST_ROW_ERRORS]:
        complain(f"error: {error}", Status.BAD_INPUT)
    if output:
        write(output, text)
    else:
        sys.stdout.write(text)
    return Status(result.status)


def _row_errors(result: Any) -> list[str]:
    if isinstance(result, Results):
        return [item.error for item in result if isinstance(item, BadRow)]
    rows = result.rows if isinstance(result, Difference) else None
    return [row.error for row in rows or () if row.error]


def _until(results: Results[Any], deadline: float) -> Results[Any]:
    """The same results, but a row that is first read after the deadline is left unanswered."""
    read: list[Result] = []

    def item(place: int) -> Result:
        while len(read) <= place:
            is_late = results.is_by_row and time.monotonic() > deadline
            row, id = len(read), results.ids[len(read)] if results.ids else None
            read.append(Unanswered(row=row, id=id, stopped=Limit.TIME) if is_late else results[row])
        return read[place]

    return Results(OnDemand(item, len(results)))
