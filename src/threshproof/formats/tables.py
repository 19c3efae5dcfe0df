"""Tables in delimited text, as spreadsheets and scripts save them, and numpy's arrays."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from threshproof.formats.files import PathLike, read_bytes, read_text
from threshproof.model.errors import InputError, listed, located
from threshproof.model.labels import loose
from threshproof.model.rows import Sheet

_SEPARATORS = ",;\t|"
_TITLE_LINES = 30


def read_table(path: PathLike, wanted: Collection[str] | None) -> Sheet:
    """The rows under the header that has most of the `wanted` columns.

    Knowing the names settles both the separator and where the header is, so neither is guessed.
    Without them, the header is the first line that has the most cells.
    """
    with located(path):
        text = read_text(path)
        names = set(map(loose, wanted or ()))
        best, separator, header = 0, ",", 0
        for candidate in _SEPARATORS + " " * bool(wanted):
            for line, cells in islice(_records(text, candidate, strict=False), _TITLE_LINES):
                hits = len(names & set(map(loose, cells))) if wanted else sum(map(bool, cells))
                if hits > best:
                    best, separator, header = hits, candidate, line
        if not best:
            raise InputError(f"no header line names the columns {listed(wanted or ())}")
        records = [record for record in _records(text, separator) if record[0] >= header]
    (_, columns), *rows = records
    width = max(place + 1 for place, name in enumerate(columns) if name)
    faults = {
        number: f"it has {len(cells)} cells, and the header has {width}"
        for number, (_, cells) in enumerate(rows)
        if len(cells) < width or any(cells[len(columns) :])
    }
    return Sheet(columns, [cells for _, cells in rows], str(path), [n for n, _ in rows], faults)


def read_array(path: PathLike, width: int) -> Any:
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


def _records(text: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts.

    Strictness catches a quote that is never closed, which would swallow the rows after it.
    """
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line}: check the quotes ({error})") from None
