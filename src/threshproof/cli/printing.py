"""A result on standard output or in a file, within the command's time limit."""

import json
import sys
from argparse import Namespace
from typing import Any

from threshproof.cli.batch_text import BatchText
from threshproof.cli.commands import TABULAR
from threshproof.display.tables import as_csv
from threshproof.formats.files import write
from threshproof.model.budget import Limit
from threshproof.results.around import Unreached
from threshproof.results.base import BadRow, Results, Status, Unanswered
from threshproof.results.differences import Difference

_MOST_ROW_ERRORS = 20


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
    output = options.command in TABULAR and options.output
    is_json = options.json or (output and output.lower().endswith(".json"))
    if isinstance(result, Results) and result.is_by_row:
        blank = (Unreached if options.command == "verify" else Unanswered)(stopped=Limit.TIME)
        batch = BatchText(result, blank, deadline)
        text = (
            batch.as_json(notes) if is_json else batch.as_csv() if output else batch.as_sentences()
        )
        errors, status = batch.errors, batch.status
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


def _row_errors(result: Any) -> list[str]:
    if isinstance(result, Results):
        return [item.error for item in result if isinstance(item, BadRow)]
    rows = result.rows if isinstance(result, Difference) else None
    return [row.error for row in rows or () if row.error]
