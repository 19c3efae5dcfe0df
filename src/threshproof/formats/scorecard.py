"""A scorecard: a table of feature, bin and points, with a cut-off."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from threshproof.formats.tables import read_table
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Categorical
from threshproof.model.labels import loose
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron
from threshproof.model.numbers import Number, exact
from threshproof.model.rows import Sheet, match_columns

_COLUMNS = ("feature", "bin", "points")


def from_scorecard(table: Any, *, cutoff: Any, classes: Sequence[Any] = (0, 1)) -> Model:
    """The model that gives the second class to a total of `cutoff` points or more.

    `table` is a file or a DataFrame. Each bin is one value of its feature. An empty feature cell
    continues the feature above, as merged cells do, and a feature with one empty bin is base
    points.
    """
    if isinstance(table, str | PathLike):
        sheet = read_table(table, _COLUMNS)
    else:
        cells = table.astype(object).where(table.notna(), "").to_numpy().tolist()
        sheet = Sheet(list(table.columns), cells, "the scorecard", range(2, len(cells) + 2))
    with located("cutoff"):
        bias = -exact(cutoff)
    cards: dict[str, dict[str, Number]] = {}
    spellings: dict[str, str] = {}
    name = ""
    with located(sheet.source):
        places = match_columns(_COLUMNS, sheet.columns)
        for number, (line, cells) in enumerate(zip(sheet.lines, sheet.cells, strict=True)):
            with located(f"line {line}"):
                if number in sheet.faults:
                    raise InputError(sheet.faults[number])
                feature, label, points = (cells[place] for place in places)
                name = spellings.setdefault(loose(str(feature)), str(feature)) or name
                if not name:
                    raise InputError("the feature has no name")
                card = cards.setdefault(name, {})
                if loose(str(label)) in map(loose, card):
                    raise InputError(f"{quoted(name)} has the bin {quoted(label)} twice")
                if card and (label == "" or "" in card):
                    raise InputError(f"a bin of {quoted(name)} has no name")
                with located("points"):
                    card[" ".join(str(label).split())] = exact(points)
        for name in [name for name, card in cards.items() if "" in card]:
            if loose(name) in ("total", "sum"):
                raise InputError(f"the row {quoted(name)} is not a feature; remove it")
            bias += cards.pop(name)[""]
        for name in (name for name, card in cards.items() if len(card) == 1):
            raise InputError(
                f"{quoted(name)} has one bin; check its spelling, "
                "or for base points leave the bin empty"
            )
        if not cards:
            raise InputError("it has no bins")
    features = [Categorical(name, card) for name, card in cards.items()]
    tables = [Table(list(card.values())) for card in cards.values()]
    return as_neuron(Model(features, [Layer([tables], [bias])], classes=classes))
