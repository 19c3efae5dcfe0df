"""Records as CSV and as aligned text."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from threshproof.core.wording import in_columns

_NUMBER = re.compile(r"[+-]?[0-9.]+([eE][+-]?[0-9]+)?")


def csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = json.dumps(value, default=str) if isinstance(value, dict | list | tuple) else value
    is_formula = isinstance(text, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text


def as_csv(records: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for record in records for key in record))
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(record.get(key)) for key in columns] for record in records)
    return out.getvalue()


def as_text(records: Sequence[Mapping[str, Any]]) -> str:
    """The records under their keys, which the first one has all of."""
    lines = [list(records[0]), *([str(record[key]) for key in records[0]] for record in records)]
    return "\n".join(in_columns(lines))
