"""The feature of each of a card's variables, with its table of points.

A card lists its bins, so its scope is read from them, with or without data. The other additive
importers have no such list, and find theirs by running the source: see additive/features.py.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from threshproof.core.axes import LARGEST, Axis, Dtype
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import MOST, IntervalLabel, Labels, Value, as_interval, is_blank, loose
from threshproof.core.numbers import Number, exact
from threshproof.importers.features import absent_values, as_pair, unseen_value
from threshproof.importers.scorecard.bins import (
    Bin,
    CardVariable,
    Code,
    Member,
    NamedGroup,
    NumberLine,
)
from threshproof.importers.scorecard.groups import regrouped
from threshproof.importers.scorecard.labels import JOIN, to_float
from threshproof.model.features import Categorical, Feature, Numeric

if TYPE_CHECKING:
    from threshproof.importers.sample import Sample


class ObservedNumbers(NamedTuple):
    """What the data holds of a number: its distinct values, and whether its dtype is whole."""

    values: Collection[Any]
    is_whole: bool


def feature_of(
    name: str, variable: CardVariable, ends: Any, sample: "Sample | None"
) -> tuple[Feature, list[Number]]:
    """A variable's feature and its table of points. `ends` is the range that the user states."""
    index = sample.names.index(name) if sample else 0
    values = sample.values(index) if sample else None
    if variable.is_numeric:
        with located(f"feature {quoted(name)}"):
            line = NumberLine(variable)
            stated = None if ends is None else _float_range(ends)
            if names_bins(values or ()):
                values = None
            column = _observed(values, sample.kind(index)) if sample and values else None
        # Whole numbers are counted one by one, which says nothing if they have no end.
        is_uncountable = line.gaps and line.is_endless and not (stated or column)
        if not (line.has_holes or is_uncountable):
            return _numeric(name, line, stated, column)
        variable = line.as_names()
    if ends is not None:
        raise InputError(f"{quoted(name)} has categories, or gaps between its bins, so no range")
    if variable.separator:
        with located(f"feature {quoted(name)}"):
            variable = regrouped(variable, values or ())
    return _categorical(name, variable, values, sample.order(index) if sample else {})


def names_bins(values: Iterable[Any]) -> bool:
    """Whether a column holds intervals, as `pd.cut` makes them. It then shows no numbers."""
    return any(as_interval(str(value)) for value in values if not isinstance(value, int | float))


def _observed(values: list[Any], kind: str) -> ObservedNumbers:
    is_whole = kind in ("i", "b")
    with located("data"):
        numbers = {value if value is None or is_whole else to_float(value) for value in values}
    return ObservedNumbers(numbers, is_whole)


def _float_range(given: Any) -> tuple[float, float]:
    """A stated range as floats. An infinite end stands for the end of the card's bins."""
    low, high = as_pair(given, "its range")
    if low != -math.inf:
        low = to_float(low)
    if high != math.inf:
        high = to_float(high)
    return low, high


def _numeric(
    name: str, line: NumberLine, ends: tuple[float, float] | None, column: ObservedNumbers | None
) -> tuple[Numeric, list[Number]]:
    """The feature and its table of points.

    Its numbers are float64 whatever the data's floats, since the tools compare them as such.
    """
    starts = [start for edge in line.edges for start in edge]
    is_whole = bool(column and column.is_whole) and all(abs(start) < 2**53 for start in starts)
    is_whole &= all(x.is_integer() or math.isinf(x) for x in (*line.codes, *(ends or ())))
    dtype: Dtype = "int" if line.gaps or is_whole else "float64"
    axis, typed = Axis((), "int" if line.gaps else "float64"), Axis((), dtype)
    blank = line.others[None].points if None in line.others else line.variable.blank
    # The lowest floats are the codes of the missing value, and of bins that do not list theirs.
    lowest: Number = -LARGEST["float64"]
    lowest = lowest if blank is None else axis.above(lowest)
    groups = {group.name: bin for group, bin in line.others.items() if group}
    stand_ins = {}
    for bin in groups.values():
        stand_ins[lowest], lowest = bin.points, axis.above(lowest)
    first, last = line.spans[0][0].first, line.spans[-1][0].last
    limits = [
        None if first == -MOST else axis.ceil(exact(first)),
        None if last == MOST else axis.floor(exact(last)),
    ]
    held = [v for v in (column.values if column else ()) if v is not None and v not in line.codes]
    with located("data"):
        low, high = ends or (
            (exact(min(held)), exact(max(held))) if held else (-math.inf, math.inf)
        )
    low = typed.ceil(max(lowest, exact(first if low == -math.inf else low)))
    high = typed.floor(exact(last if high == math.inf else high))
    special = [*stand_ins, *map(exact, line.codes)]
    cuts = sorted({*(axis.ceil(exact(s)) for s in starts), *special, *map(axis.above, special)})
    missing = blank is not None
    if column:
        absent = absent_values(special, column.values, missing=missing)
    else:  # without data, only a missing value that has no bin is taken not to occur
        absent = [None] if missing and None not in line.others else []
    feature = Numeric(
        name,
        low,
        high,
        dtype,
        cuts,
        missing,
        special=special,
        absent=absent,
        inferred=bool(held) and not ends,
        wider="float64" if dtype == "int" and not line.gaps else None,
        limits=limits if limits != [None, None] else (),
        unlisted=groups,
        aliases=dict(_aliases(line, IntervalLabel(float(low), float(high)), dtype == "int")),
    )
    scores = [stand_ins[cut] if cut in stand_ins else line.points(cut) for cut in cuts]
    return feature, [*([] if blank is None else [blank]), line.spans[0][1].points, *scores]


def _aliases(
    line: NumberLine, within: IntervalLabel, is_whole: bool
) -> Iterable[tuple[str, Value]]:
    """A value for each label, for rows that name their bins, or one of the intervals in a bin."""
    for bin in line.variable.bins:
        for part in map(str.strip, (bin.label or "").split(JOIN)):
            if bin.members[1:] and (span := as_interval(part)) and span in bin.members:
                yield part, _example(span, within, line.codes, is_whole)
        member: Member = next(
            (m for m in bin.members if isinstance(m, IntervalLabel)), bin.members[0]
        )
        if isinstance(member, IntervalLabel):
            member = _example(_sure_part(member, line), within, line.codes, is_whole)
        elif isinstance(member, Code | NamedGroup):
            member = member[0]
        is_plain = len(bin.members) == 1 and isinstance(bin.members[0], NamedGroup | float)
        if bin.label is not None and not is_plain:
            yield bin.label, member


def _sure_part(span: IntervalLabel, line: NumberLine) -> IntervalLabel:
    """What a bin holds wherever its edges lie, or the bin as printed if that is nothing."""
    first, last = span
    for (after, _), edge in zip(line.spans[1:], line.edges, strict=True):
        if after.first <= span.first:
            first = max(first, edge.most)
        else:
            last = min(last, math.nextafter(edge.least, -math.inf))
    return IntervalLabel(first, last) if first <= last else span


def _example(
    span: IntervalLabel, within: IntervalLabel, codes: Collection[float], is_whole: bool
) -> float:
    """A short ordinary number in an interval, and if possible in the feature's range."""
    low, high = max(span.first, within.first), min(span.last, within.last)
    low, high = (low, high) if low <= high else span
    middle = low / 2 + high / 2
    tried = [low, math.ceil(low), math.floor(high), high, math.ceil(low) + 1, math.floor(high) - 1]
    tried += [0, round(middle, 3), middle, span.first, span.last]
    return min(
        (float(number) for number in tried if span.has(number)),
        key=lambda x: (x in codes, is_whole and x % 1 != 0, not low <= x <= high, len(str(x)) > 12),
    )


def _categorical(
    name: str, variable: CardVariable, held: Collection[Any] | None, ranks: Mapping[Any, int]
) -> tuple[Categorical, list[Number]]:
    """The feature and its table of points.

    `held` has the values in the data, and `ranks` their order if the column is ordered.
    """
    bins = _bins_by_value(name, variable)
    members = [member for bin in variable.bins for member in bin.members]
    special = [member[0] for member in members if isinstance(member, Code | NamedGroup)]
    values: list[Any] = [value for value in bins if value is not None and value not in special]
    Labels(values)  # refuses dates and the like
    is_numbers = not any(isinstance(value, str) for value in values)
    if ranks.keys() >= set(values):
        values.sort(key=ranks.__getitem__)
    elif is_numbers:  # a tool lists them by their rates of events
        values.sort()
    points = {value: bins[value].points for value in (*values, *bins)}
    absent: list[Value] = []
    unseen = None
    if variable.blank is not None and None not in points:
        points[None], absent = variable.blank, [None]
    if variable.unseen is not None:
        unseen = unseen_value(points, is_number=is_numbers)
        points[unseen], absent = variable.unseen, [*absent, unseen]
    aliases: dict[str, Value] = {}
    for value, bin in bins.items():
        if bin.label is not None and bin.label not in points and aliases.get(bin.label) is None:
            aliases[bin.label] = value
    aliases |= {text: value for text, value in variable.aliases.items() if value in points}
    if held is not None:
        held = {None if is_blank(value) and value not in points else value for value in held}
        absent = absent_values(special, held, missing=None in points)
        if unseen is not None:
            absent.append(unseen)
    feature = Categorical(
        name,
        points,
        special=special,
        absent=absent,
        unseen=unseen,
        blanks={kind: t if t in points else unseen for kind, t in variable.blank_texts.items()},
        aliases=aliases,
    )
    return feature, list(points.values())


def _bins_by_value(name: str, variable: CardVariable) -> dict[Value, Bin]:
    """The bin of each category. One that is in two bins is refused.

    Names that differ only in case or spacing are one category, unless a tool tells them apart.
    """
    bins: dict[Value, Bin] = {}
    spellings: dict[Any, Bin] = {}
    for bin in variable.bins:
        for member in bin.members:
            value: Any = member[0] if isinstance(member, Code | NamedGroup) else member
            is_forgiven = isinstance(value, str) and variable.unseen is None
            if not isinstance(value, Value):
                raise InputError(f"{quoted(name)} has the category {quoted(value)}; make it text")
            if (key := loose(str(value)) if is_forgiven else value) in spellings:
                shown = "a missing value" if value is None else quoted(value)
                if len(bin.members) == len(spellings[key].members) == 1:
                    raise InputError(f"line {bin.line}: {quoted(name)} has the bin {shown} twice")
                raise InputError(
                    f"feature {quoted(name)}: the bins {spellings[key].place} and {bin.place} "
                    f"overlap: both hold {shown}"
                )
            bins[value] = spellings[key] = bin
    return bins
