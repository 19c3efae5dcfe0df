"""A feature whose bins are intervals."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from threshproof.formats.scorecard.bins import Bin, Code, Group, Member, Stretch, Variable
from threshproof.formats.scorecard.labels import to_float
from threshproof.model.axes import LARGEST, Axis, Dtype
from threshproof.model.errors import InputError, located
from threshproof.model.features import Numeric
from threshproof.model.intervals import MOST, Interval, as_interval
from threshproof.model.labels import Value
from threshproof.model.numbers import Number, exact


class Column(NamedTuple):
    """What the data holds of a number: its distinct values, and whether its dtype is whole."""

    values: Collection[Any]
    is_whole: bool


class Line:
    """The intervals in order, and the numbers that are special codes, each with its bin."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.spans: list[tuple[Interval, Bin]] = []
        self.codes: dict[float, Bin] = {}
        self.others: dict[Group | None, Bin] = {}
        lone = []
        for bin in variable.bins:
            for member in bin.members:
                if isinstance(member, Interval):
                    self.spans.append((member, bin))
                elif member is None or isinstance(member, Group):
                    _place(self.others, member, bin)
                else:
                    number = to_float(member.value if isinstance(member, Code) else member)
                    _place(self.codes, number, bin)
                    lone += [number] * (not isinstance(member, Code))
        for number in (*sorted(lone), *sorted(lone, reverse=True)):
            if number in self.codes and self._continues(number):
                self.spans.append((Interval(number, number), self.codes.pop(number)))
        self.spans.sort(key=lambda pair: pair[0])
        for span, bin in self.spans:
            if span.first > span.last:
                raise InputError(f"the bin {bin.place} holds no number")
        for (span, bin), (after, other) in pairwise(self.spans):
            if after.first <= span.last:
                raise InputError(
                    f"the bins {bin.place} and {other.place} overlap; "
                    "a number must be in one bin alone, as with [0, 10) and [10, 20)"
                )
        self.gaps = [
            (span.last, after.first)
            for (span, _), (after, _) in pairwise(self.spans)
            if after.first > math.nextafter(span.last, math.inf)
        ]

    def _continues(self, number: float) -> bool:
        """Whether a lone number goes on from an interval, as 0 does from (0, 5] or from [1, 5]."""
        near = [math.nextafter(number, -math.inf), math.nextafter(number, math.inf)]
        near += [number - 1, number + 1] * (number >= 0 and number.is_integer())
        spans = [span for span, _ in self.spans]
        return not any(s.has(number) for s in spans) and any(s.has(x) for s in spans for x in near)

    @property
    def edges(self) -> list[Stretch]:
        """Where each interval but the first starts. Between equal points, that makes no doubt."""
        return [
            bin.start if bin.start and bin.points != before.points else Stretch(start, start)
            for (_, before), ((start, _), bin) in pairwise(self.spans)
        ]

    def overlooked(self, code: float | None) -> list[Number]:
        """The points that a code has if the tool overlooks its bin: its interval's, or none."""
        if not self.variable.overlooks_codes or code not in self.codes:
            return []
        is_printed = self.codes[code].label is not None
        return [0, *(bin.points for span, bin in self.spans if span.has(code))] * is_printed

    @property
    def is_endless(self) -> bool:
        return self.spans[0][0].first == -MOST or self.spans[-1][0].last == MOST

    @property
    def has_holes(self) -> bool:
        """Whether it has gaps, other than those between neighbouring whole numbers."""
        is_whole = all(a.is_integer() and b == a + 1 for a, b in self.gaps)
        is_whole &= all(math.ceil(span.first) <= span.last for span, _ in self.spans)
        return bool(self.gaps) and not (is_whole and all(map(float.is_integer, self.codes)))

    def as_names(self) -> Variable:
        """The intervals as categories in their order. Then no number in a gap is in the scope."""
        bins = [bin._replace(members=[_name(span, bin.label)]) for span, bin in self.spans]
        bins += [bin._replace(members=[Code(_short(code))]) for code, bin in self.codes.items()]
        bins += [bin._replace(members=[member]) for member, bin in self.others.items()]
        return self.variable._replace(bins=bins)

    def points(self, number: Number) -> Number:
        """The points of a number. One beyond the ends, which cannot occur, has those of the end."""
        if number in self.codes:
            return self.codes[float(number)].points
        place = bisect_right(self.spans, number, key=lambda pair: pair[0].first)
        return self.spans[max(place - 1, 0)][1].points


def _name(span: Interval, label: str | None) -> Value:
    if as_interval(label) == span:
        return label
    return _short(span.first) if span.first == span.last else str(span)


def _short(number: float) -> float:
    return int(number) if number.is_integer() else number


def _place(bins: dict[Any, Bin], member: Any, bin: Bin) -> None:
    if member in bins:
        what = "a missing value" if member is None else getattr(member, "name", member)
        raise InputError(f"the bins {bins[member].place} and {bin.place} both hold {what}")
    bins[member] = bin


def numeric(
    name: str, line: Line, ends: tuple[float, float] | None, column: Column | None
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
    absent: list[Any] = [None] * (None not in line.others and blank is not None)
    if column:
        absent = [v for v in [*special, *[None] * (blank is not None)] if v not in column.values]
    feature = Numeric(
        name,
        low,
        high,
        dtype,
        cuts,
        blank is not None,
        special=special,
        absent=absent,
        inferred=bool(held) and not ends,
        wider="float64" if dtype == "int" and not line.gaps else None,
        limits=limits if limits != [None, None] else (),
        unlisted=groups,
        aliases=dict(_aliases(line, Interval(float(low), float(high)), dtype == "int")),
    )
    scores = [stand_ins[cut] if cut in stand_ins else line.points(cut) for cut in cuts]
    return feature, [*([] if blank is None else [blank]), line.spans[0][1].points, *scores]


def _aliases(line: Line, within: Interval, is_whole: bool) -> Iterable[tuple[str, Value]]:
    """A value for each label, for rows that name their bins."""
    for bin in line.variable.bins:
        member: Member = next((m for m in bin.members if isinstance(m, Interval)), bin.members[0])
        if isinstance(member, Interval):
            member = _example(_sure_part(member, line), within, line.codes, is_whole)
        elif isinstance(member, Code | Group):
            member = member[0]
        is_plain = len(bin.members) == 1 and isinstance(bin.members[0], Group | float)
        if bin.label is not None and not is_plain:
            yield bin.label, member


def _sure_part(span: Interval, line: Line) -> Interval:
    """What a bin holds wherever its edges lie, or the bin as printed if that is nothing."""
    first, last = span
    for (after, _), edge in zip(line.spans[1:], line.edges, strict=True):
        if after.first <= span.first:
            first = max(first, edge.most)
        else:
            last = min(last, math.nextafter(edge.least, -math.inf))
    return Interval(first, last) if first <= last else span


def _example(span: Interval, within: Interval, codes: Collection[float], is_whole: bool) -> float:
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
