"""Tables in delimited text, as spreadsheets and scripts save them, and numpy's arrays.

A spreadsheet may write a decimal comma, and marks between thousands. Most such numbers can be read
in only one way. "1,234" and "1.234" can be read in two, and follow the numbers around them.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.labels import is_blank, loose
from threshproof.core.numbers import Figure
from threshproof.formats.files import PathLike, read_bytes, read_text
from threshproof.rows.containers import Sheet

_SEPARATORS = ",;\t|"
_TITLE_LINES = 30
_OTHER_NOTATION = re.compile(r"[,'\u00a0\u202f\u2019\u2212]\d|\d \d{3}|\.\d{3}\.\d")

_SPACES = " \u00a0\u202f'\u2019"
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d+)?"
        rf"|[{mark}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def read_table(
    path: PathLike,
    wanted: Collection[str] | None,
    numeric: Collection[str] = (),
    verbatim: Callable[[str], bool] | None = None,
) -> Sheet:
    """The rows under the header that has most of the `wanted` columns.

    Knowing the names settles both the separator and where the header is, so neither is guessed.
    Without them, the header is the first line that has the most cells. `numeric` names the columns
    that are known to hold numbers, which are the surest sign of the file's decimal mark.
    A cell loses the spaces around it, unless `verbatim` is true of it as it is written.
    """
    with located(path):
        text = read_text(path)
        names = set(map(loose, wanted or ()))
        best, separator, header = 0, ",", 0
        for candidate in _SEPARATORS + " " * bool(wanted):
            for line, cells in islice(_records(text, candidate, strict=False), _TITLE_LINES):
                hits = len(names & set(map(loose, cells))) if wanted else _width(cells)
                if hits > best:
                    best, separator, header = hits, candidate, line
        if not best:
            raise InputError(f"no header line names the columns {listed(wanted or ())}")
        records = [record for record in _records(text, separator) if record[0] >= header]
        if verbatim and separator != " ":
            _restore_spaces(records, text, separator, verbatim)
    (_, columns), *rows = records
    width = _width(columns)
    faults = {
        number: f"it has {len(cells)} cells, and the header has {width}"
        for number, (_, cells) in enumerate(rows)
        if len(cells) < width or any(cells[len(columns) :])
    }
    table = [cells for _, cells in rows]
    if _OTHER_NOTATION.search(text.replace(separator, "\n") if '"' not in text else text):
        sound = [cells for number, cells in enumerate(table) if number not in faults]
        _mark_figures(columns[:width], sound, separator, set(map(loose, numeric)))
    return Sheet(columns, table, str(path), [n for n, _ in rows], faults)


def read_texts(path: PathLike, column: str) -> Sheet:
    """Texts just as they are written: the lines of a .txt file, or a table with their `column`.

    A text may hold any word or separator, so the header is the first line that names the column.
    In a table of just that column, a blank text is a row too.
    """
    with located(path):
        text = read_text(path)
        if Path(path).suffix.lower() == ".txt":
            lines = [[line.removesuffix("\n")] for line in io.StringIO(text, newline=None)]
            return Sheet([column], lines, str(path), range(1, len(lines) + 1))
        naming = [
            (line, separator)
            for separator in _SEPARATORS
            for line, cells in islice(_records(text, separator, strict=False), _TITLE_LINES)
            if loose(column) in map(loose, cells)
        ]
        if not naming:
            raise InputError(
                f"no header line names the column {quoted(column)}, which is where the model "
                "looks for texts; rename the column, or give a .txt file with a text on each line"
            )
        first, separator = min(naming, key=itemgetter(0))
        records = _records(text, separator, verbatim=True)
        (_, header), *rows = (record for record in records if record[0] >= first)
    if header[1:]:
        rows = [(line, cells) for line, cells in rows if "".join(cells).strip()]
    faults = {
        number: f"it has {len(cells)} cells, and the header has {len(header)}"
        for number, (_, cells) in enumerate(rows)
        if len(cells) != len(header)
    }
    columns = [name.strip() for name in header]
    return Sheet(columns, [cells for _, cells in rows], str(path), [n for n, _ in rows], faults)


def _width(cells: list[str]) -> int:
    """The cells up to the last that is not empty. pandas leaves that above its index empty."""
    return max(place + 1 for place, cell in enumerate(cells) if cell)


def _restore_spaces(
    records: list[tuple[int, list[str]]], text: str, separator: str, verbatim: Callable[[str], bool]
) -> None:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    by_line, line = dict(records), 1
    with suppress(csv.Error):  # a quote after a space is no quote to this reader
        for written in reader:
            cells = by_line.get(line, [])
            for place, (cell, whole) in enumerate(zip(cells, written, strict=False)):
                if whole != cell and whole.strip() == cell and verbatim(whole):
                    cells[place] = whole
            line = reader.line_num + 1


def _mark_figures(
    columns: list[str], rows: list[list[str]], separator: str, numeric: set[str]
) -> None:
    """Tell each cell its number. One such as "1,234" follows its column, or else the file."""
    texts = [{row[place] for row in rows} for place in range(len(columns))]
    own = list(map(marks_in, texts))
    sure, likely = set[str](), set[str]()
    for name, cells, marks in zip(columns, texts, own, strict=True):
        if loose(name) in numeric:
            sure |= marks
        elif all(is_blank(cell) or readings(cell) for cell in cells):
            likely |= marks
    for place, cells in enumerate(texts):
        for_comma = own[place] or sure or likely
        # "1.234" is also a number as it stands, so a category such as "1,5" must not alter it.
        for_point = own[place] or (
            set() if separator == "," else sure or (likely and {*likely, "."})
        )
        found = {cell: figure(cell, for_comma if "," in cell else for_point) for cell in cells}
        for row in rows:
            row[place] = found[row[place]]


def read_array(path: PathLike, width: int | None = None) -> Any:
    """The rows in a .npy file, which may hold a lone row of `width` numbers."""
    import numpy as np

    with located(path):
        data = read_bytes(path)
        try:
            array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
        except (ValueError, EOFError, MemoryError) as error:
            raise InputError(f"it is not an array of numbers: {error}") from None
        if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
            raise InputError("it holds no rows of numbers")
    return array[None] if array.size == width and array.shape[0] != 1 else array


def _records(
    text: str, separator: str, strict: bool = True, verbatim: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts.

    Strictness catches a quote that is never closed, which would swallow the rows after it.
    Unless they are wanted `verbatim`, cells lose the spaces around them.
    """
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=not verbatim, strict=strict)
    line = 1
    try:
        for cells in reader:
            if verbatim and cells:
                yield line, cells
            elif any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line}: check the quotes ({error})") from None


def readings(text: str) -> dict[str, str]:
    """The number in plain digits, for each decimal mark under which the text is one."""
    text = text.replace("\u2212", "-")
    return {
        mark: (text.replace(match[1], "") if match[1] else text).replace(",", ".")
        for mark, number in _NUMBERS.items()
        if (match := number.fullmatch(text))
    }


def marks_in(texts: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    return {mark for found in map(readings, texts) if len(found) == 1 for mark in found}


def figure(text: str, marks: set[str]) -> str:
    """The text, which also knows its number if that is written in another way than ours.

    `marks` are those of the numbers around it. With none, a point is a decimal point.
    """
    found = readings(text)
    if len(set(found.values())) > 1:
        usual = marks or {"."}.intersection(text)
        found = {mark: found[mark] for mark in usual} if len(usual) == 1 else {"": ""}
    digits = next(iter(found.values()), text)
    return text if digits == text else Figure.of(text, digits)
