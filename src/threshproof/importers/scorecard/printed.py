"""A card as a table: optbinning's, scorecardpy's, toad's, skorecard's, or one written by hand.

A tool rounds what it prints, so the real edges and points may differ a little from the table's.
"""

from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.labels import MOST, IntervalLabel, Value, is_blank, loose, plain
from threshproof.core.numbers import Number, exact
from threshproof.formats.files import parse_json, read_text
from threshproof.formats.models import refuse_pmml
from threshproof.formats.tables import marks_in, read_table
from threshproof.importers.features import is_list
from threshproof.importers.scorecard import skorecard, toad
from threshproof.importers.scorecard.bins import (
    Bin,
    Card,
    CardVariable,
    Member,
    NamedGroup,
    Tool,
)
from threshproof.importers.scorecard.labels import (
    JOIN,
    amounts,
    as_list,
    is_printed,
    lower_end,
)
from threshproof.importers.scorecard.misprints import Misprint, misprint_of, stretch_around
from threshproof.rows.containers import Sheet, match_columns

_BY_HAND = ("feature", "bin", "points")
_OPTBINNING = ("variable", "bin", "points")
_SKORECARD = ("feature", "map", "points")
_TOAD = ("name", "value", "score")
_LAYOUTS = (_BY_HAND, _OPTBINNING, _SKORECARD, _TOAD)
_COLUMNS = tuple(dict.fromkeys(name for layout in _LAYOUTS for name in layout))


class _PrintedRow(NamedTuple):
    label: str
    items: list[Value] | None
    """The categories, if the bin is a list of them."""
    points: Number
    number: int


def sheet_of(table: Any) -> Sheet:
    """The cells of a file, of a DataFrame, or of a dict as scorecardpy or toad returns it."""
    if isinstance(table, str | PathLike):
        return _read(table)
    if _is_nested(table):
        return _flattened(table, "the scorecard")
    frames = list(table.values()) if isinstance(table, Mapping) else [table]
    if not frames or not all(hasattr(frame, "notna") and frame.ndim == 2 for frame in frames):
        raise InputError(
            "a scorecard is a file, a DataFrame, a dict of DataFrames or optbinning's Scorecard, "
            f"not {type(table).__name__}; of toad's card pass export(), and of skorecard's "
            "get_scorecard_points()"
        )
    import pandas as pd

    frame = pd.concat(frames, ignore_index=True)
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return Sheet(list(frame.columns), cells, "the scorecard", range(2, len(cells) + 2))


def _is_nested(table: Any) -> bool:
    is_dict = isinstance(table, Mapping) and bool(table)
    return is_dict and all(isinstance(own, Mapping) and own for own in table.values())


def _flattened(card: Mapping[Any, Mapping[Any, Any]], source: str) -> Sheet:
    """toad's points by feature and label, in the rows that its own table has."""
    cells = [[name, *line] for name, own in card.items() for line in own.items()]
    return Sheet(_TOAD, cells, source, range(2, len(cells) + 2))


def _read(path: str | PathLike[str]) -> Sheet:
    """A file's cells. Labels keep their outer spaces, unless the header or points have some too."""
    with located(path):
        refuse_pmml(path)
        if str(path).lower().endswith(".json"):
            if not _is_nested(card := parse_json(read_text(path))):
                raise InputError(
                    "it is not toad's card, which has points by feature and label; "
                    "a saved model takes no cutoff"
                )
            return _flattened(card, str(path))
    sheet = read_table(path, _COLUMNS, ["points"], verbatim=lambda cell: True)
    title = _layout(sheet)[2]
    places = [place for place, name in enumerate(sheet.columns) if loose(name) == title]
    points = (cell for row in sheet.cells for place in places for cell in row[place : place + 1])
    if any(cell != cell.strip() for cell in (*sheet.columns, *points)):
        return read_table(path, _COLUMNS, ["points"])
    return sheet


def _layout(sheet: Sheet) -> tuple[str, str, str]:
    """The columns of the features, bins and points: those that the header has most of."""
    header = set(map(loose, map(str, sheet.columns)))
    return max(_LAYOUTS, key=lambda layout: len(header.intersection(layout)))


def read_card(
    sheet: Sheet, groups: Mapping[str, Collection[str]], intercept: Number | None, is_exact: bool
) -> Card:
    """The card in a table.

    `groups` has the labels, by feature, that the user has called special bins.
    With `is_exact` the table is what is deployed. Otherwise its tool is, and may depart from it.
    """
    layout = _layout(sheet)
    places = match_columns(layout, sheet.columns)
    lines = _lines(sheet, places)
    for name, own in lines.items():
        if loose(name) in ("total", "sum") and not own[1:] and is_blank(own[0].label):
            raise InputError(f"the row {quoted(name)} is not a feature; remove it")
    if card := _comma_card(sheet, layout, lines, is_exact):
        return card._replace(base=card.base + (intercept or 0))
    for name, own in lines.items():
        if own[1:] and (nameless := [line.number for line in own if not line.label]):
            number = max(nameless[0], own[1].number)
            raise InputError(f"line {number}: a bin of {quoted(name)} has no name")
    bases = {n: own[0].points for n, own in lines.items() if not own[1:] and is_blank(own[0].label)}
    for name in bases:
        del lines[name]
    if not lines:
        raise InputError("it has no bins")
    tool = _tool(lines.values(), bases) if layout == _OPTBINNING else None
    _refuse_slips(lines if tool is None else {})
    if intercept is not None and bases:
        raise InputError(f"it has base points in {listed(bases)}; leave out the intercept")
    if tool == "optbinning" and intercept is None and not bases:
        _ask_for_intercept(lines.values())
    marks = marks_in(cell for row in sheet.cells if isinstance(cell := row[places[2]], str))
    variables = {}
    for name, own in lines.items():
        with located(f"feature {quoted(name)}"):
            variables[name] = _variable(own, tool, marks, groups.get(name, ()))
        first_bin, *rest = variables[name].bins
        if not (rest or first_bin.members[1:] or first_bin.members == [IntervalLabel(-MOST, MOST)]):
            raise InputError(
                f"{quoted(name)} has one bin; check its spelling, "
                "or for base points leave the bin empty"
            )
    card = Card(variables, sum(bases.values()) + (intercept or 0), tool)
    if is_exact or tool is None:
        return card
    return _as_optbinning(card) if tool == "optbinning" else _as_scorecardpy(card)


def _comma_card(
    sheet: Sheet, layout: tuple[str, ...], lines: Mapping[str, list[_PrintedRow]], is_exact: bool
) -> Card | None:
    """The card, if it is toad's or skorecard's by its columns or by its labels."""
    features = {
        name: [Bin([], line.points, line.label, line.number) for line in own]
        for name, own in lines.items()
    }
    labels = [line.label for own in lines.values() for line in own]
    base: Number = 0
    if layout == _TOAD or any(label.startswith(toad.FIRST_BIN) for label in labels):
        tool: Tool = "toad"
        read = partial(toad.read_variable, is_exact=is_exact)
    else:
        if len(features.get(skorecard.INTERCEPT, ())) == 1:
            base = features.pop(skorecard.INTERCEPT)[0].points
        indices = _bucket_numbers(sheet)
        if layout == _SKORECARD:
            skorecard.check_numbering(features.values(), indices.values())
        elif layout != _BY_HAND or not skorecard.has_its_labels(features.values()):
            return None
        tool = "skorecard"
        read = partial(
            skorecard.read_variable,
            indices=indices,
            is_exact=is_exact,
            is_sorted=layout == _SKORECARD,
        )
    variables = {}
    for name, bins in features.items():
        with located(f"feature {quoted(name)}"):
            if len(bins) == 1 and not bins[0].label:
                base += bins[0].points
            else:
                variables[name] = read(bins)
    if not variables:
        raise InputError("it has no bins")
    card = Card(variables, base, tool)
    misprint = misprint_of([[bin.points for bin in bins] for bins in features.values()])
    if not misprint.error and tool == "toad":  # it exports whole points if it is asked to round so
        misprint = Misprint(Fraction(len(features), 2), is_rounded=True)
    return _misprinted(card, misprint) if misprint.error and not is_exact else card


def _bucket_numbers(sheet: Sheet) -> dict[int, str]:
    """Each line's cell in the column `bin_index`, if there is one, but for the intercept's."""
    places = [place for place, name in enumerate(sheet.columns) if name == "bin_index"]
    return {
        line: str(row[place]).strip().removesuffix(".0")
        for line, row in zip(sheet.lines, sheet.cells, strict=True)
        for place in places
        if skorecard.INTERCEPT not in row
    }


def _lines(sheet: Sheet, places: list[int]) -> dict[str, list[_PrintedRow]]:
    """Each feature's rows. An empty feature cell continues the one above, as merged cells do."""
    lines: dict[str, list[_PrintedRow]] = {}
    name = ""
    for row, (number, cells) in enumerate(zip(sheet.lines, sheet.cells, strict=True)):
        with located(f"line {number}"):
            if row in sheet.faults:
                raise InputError(sheet.faults[row])
            feature, cell, points = (cells[place] for place in places)
            name = str(feature) if str(feature).strip() else name
            if not name:
                raise InputError("the feature has no name")
            own, label = lines.setdefault(name, []), str(cell)
            with located(f"a bin of {quoted(name)}"):
                items = list(map(plain, cell)) if is_list(cell) else as_list(label.strip())
            with located("points"):
                own.append(_PrintedRow(label, items, exact(points), number))
    return lines


def _tool(features: Iterable[list[_PrintedRow]], bases: Collection[str]) -> Tool:
    """The tool whose layout a card has, which says how to score the cells that no bin holds."""
    if all(
        any(line.label.strip() == "Missing" for line in own)
        and any(line.items is not None or line.label.strip().startswith("(-inf,") for line in own)
        for own in features
    ):
        return "optbinning"
    return "scorecardpy" if "basepoints" in map(loose, bases) else None


def _refuse_slips(names: Iterable[str]) -> None:
    """Refuse names such as "Age" and "age", which in a card by hand may be one feature or two."""
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(loose(name), name)) != name:
            raise InputError(
                f"the features {quoted(other)} and {quoted(name)} differ only in case or spacing; "
                "spell one feature in one way, or give two features names that differ more"
            )


def _ask_for_intercept(features: Iterable[list[_PrintedRow]]) -> None:
    if all(min(line.points for line in own) == 0 for own in features):
        raise InputError(
            "each feature's lowest points are 0, so it may be intercept_based, and such a table "
            "leaves out the intercept; pass intercept=scorecard.intercept_ (--intercept POINTS), "
            "or 0 if there is none"
        )


def _as_optbinning(card: Card) -> Card:
    """The card with the doubts that optbinning's table leaves.

    It rounds the edges that it prints, and `cat_unknown` may send unseen values to any bin.
    """
    variables, tables = {}, []
    for name, variable in card.variables.items():
        tables.append([bin.points for bin in variable.bins])
        others = () if variable.unseen is None else tuple(tables[-1])
        bins = list(map(_with_start, variable.bins))
        variables[name] = variable._replace(bins=bins, unseen_others=others)
    error, is_rounded = misprint_of(tables)
    error += misprint_of([[card.base]]).error  # it may have been given with other digits
    return _misprinted(card._replace(variables=variables), Misprint(error, is_rounded))


def _misprinted(card: Card, misprint: Misprint) -> Card:
    """The card as one whose tool adds up floats, of which it has printed these points."""
    has_ties = False
    for variable in card.variables.values():
        ordinary = [b.points for b in variable.bins if not all(map(_is_special, b.members))]
        has_ties |= len(set(ordinary)) < len(ordinary)
    hides_falls = misprint.is_rounded and has_ties
    return card._replace(is_float_sum=True, misprint=misprint.error, hides_falls=hides_falls)


def _is_special(member: Member) -> bool:
    return member is None or isinstance(member, NamedGroup)


def _with_start(bin: Bin) -> Bin:
    span = next((member for member in bin.members if isinstance(member, IntervalLabel)), None)
    if span is None or span.first == -MOST:
        return bin
    return bin._replace(start=stretch_around(span.first, lower_end(str(bin.label).strip())))


def _as_scorecardpy(card: Card) -> Card:
    """The card with the doubts that scorecardpy's table leaves.

    `scorecard_ply` overlooks special codes in a column of floats, or beside a missing bin.
    """
    variables = {n: own._replace(overlooks_codes=True) for n, own in card.variables.items()}
    return card._replace(variables=variables)


def _variable(
    lines: list[_PrintedRow], tool: Tool, marks: set[str], groups: Collection[str]
) -> CardVariable:
    blank: Number | None = 0 if tool == "scorecardpy" else None  # its sum skips what has no points
    texts = [text for line in lines for text in _parts(line)]
    lists = [line for line in lines if line.items is not None]
    # "[1, 2]" is a list beside other lists, and an interval beside other intervals.
    unlisted = [text for line in lines if line.items is None for text in _parts(line)]
    are_pairs = all(len(line.items or ()) == 2 and "," in line.label for line in lists)
    is_listed = lists and not amounts(unlisted, marks) and (tool == "optbinning" or not are_pairs)
    read = {} if is_listed else amounts(texts, marks)
    if read and (bins := _numeric_bins(lines, read, tool, groups)):
        return CardVariable(bins, blank=blank)
    bins = [_listed_bin(line, tool, groups, "Missing" in texts) for line in lines]
    if tool == "scorecardpy":
        # To it, "Missing" is a category. A card that imitates it may mean the missing value.
        words = [member for bin in bins for member in bin.members if isinstance(member, str)]
        aliases: dict[str, Value] = {word: word for word in words if is_printed(word)}
        aliases |= {"": None, "missing": None}
        return CardVariable(bins, 0, None if "missing" in map(loose, texts) else 0, aliases)
    # optbinning gives an unknown category the last bin, Missing. But if the lists could all be
    # closed intervals, only their ends score the same either way, and nothing else is taken.
    could_be_intervals = all(_is_rising_pair(line.label, line.items) for line in lists)
    if tool == "optbinning" and not could_be_intervals:
        return CardVariable(
            bins, next(line.points for line in lines if line.label.strip() == "Missing")
        )
    return CardVariable(bins)


def _parts(line: _PrintedRow) -> list[str]:
    return [line.label] if line.items is not None else [p.strip() for p in line.label.split(JOIN)]


def _is_rising_pair(label: str, items: Any) -> bool:
    is_pair = len(items) == 2 and {*map(type, items)} <= {int, float}
    return is_pair and label == str(sorted(items))


def _numeric_bins(
    lines: list[_PrintedRow],
    read: Mapping[str, IntervalLabel | float],
    tool: Tool,
    groups: Collection[str],
) -> list[Bin] | None:
    """The bins as numbers, or None if some are names, such as "40+", for the rest of the line."""
    spans = [span for span in read.values() if isinstance(span, IntervalLabel)]
    is_endless = min(spans).first == -MOST and max(spans).last == MOST
    bins = []
    for line in lines:
        members: list[Member] = []
        for text in _parts(line):
            if text in read:
                members.append(read[text])
            elif line.items and {*map(type, line.items)} <= {int, float}:
                members += line.items
            elif loose(text) == "missing":
                members.append(None)
            elif is_endless or text in groups or not any(map(str.isdigit, text)):
                members.append(NamedGroup(text))
            elif tool == "optbinning":
                raise InputError(f"line {line.number}: cannot read {quoted(text)} as an interval")
            else:
                return None
        bins.append(Bin(members, line.points, line.label, line.number))
    return bins


def _listed_bin(line: _PrintedRow, tool: Tool, groups: Collection[str], has_missing: bool) -> Bin:
    def member(text: str) -> Member:
        if tool == "scorecardpy":
            return None if text == "missing" else text
        text = " ".join(text.split())
        if text == "Missing" if tool else loose(text) == "missing":
            return None
        if tool == "optbinning" and text.startswith("["):
            raise InputError(f"line {line.number}: cannot read {quoted(text)} as a list")
        is_group = tool == "optbinning" or text in groups or (text == "Special" and has_missing)
        return NamedGroup(text) if is_group else text

    members = map(member, line.label.split(JOIN)) if line.items is None else line.items
    return Bin(list(members), line.points, line.label, line.number)
