"""Records as the HTML table that a notebook shows."""

from collections.abc import Sequence
from html import escape
from typing import Any

from threshproof.core.wording import abridged, cut, shown
from threshproof.results.fields import Record

_WHOLE = "to_frame()"
_LEFT = 'style="text-align: left"'
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'
"""Without these classes, Jupyter typesets what stands between two dollar signs."""


def html_table(lines: Sequence[Record | str], notes: Sequence[str]) -> str:
    """A line that is text says what is left out there. A column with nothing in it is dropped."""
    records = [line for line in lines if not isinstance(line, str)]
    keys = dict.fromkeys(key for record in records for key in record)
    columns = [key for key in keys if any(_text(record.get(key)) for record in records)]
    rows = []
    for line in lines:
        if isinstance(line, str):
            words = escape(f"{line} in {_WHOLE}")
            rows.append(f'<td colspan="{len(columns)}" {_LEFT}><i>{words}</i></td>')
        else:
            cells = (escape(_text(line.get(key))) for key in columns)
            rows.append("".join(f"<td {_LEFT}>{cell}</td>" for cell in cells))
    head = "".join(f"<th {_LEFT}>{escape(key)}</th>" for key in columns)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" * bool(rows)
    return f"<div {_NO_MATHS}>{table}<p>{'<br>'.join(map(escape, notes))}</p></div>"


def _text(cell: Any) -> str:
    if cell is None or (isinstance(cell, str) and not cell):
        return ""
    if isinstance(cell, list):
        return ", ".join(cut(map(shown, cell), where=_WHOLE))
    return abridged(shown(cell), _WHOLE)
