"""A feature whose bins are categories, or groups of them."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import Any

from threshproof.formats.scorecard.bins import Bin, Code, Group, Variable
from threshproof.model.errors import InputError, quoted
from threshproof.model.features import Categorical
from threshproof.model.labels import Labels, Value, is_blank, loose
from threshproof.model.numbers import Number


def categorical(
    name: str, variable: Variable, held: Collection[Any] | None, ranks: Mapping[Any, int]
) -> tuple[Categorical, list[Number]]:
    """The feature and its table of points. The data `held` some values, and `ranks` orders some."""
    is_open = variable.unseen is not None
    bins = _bins_by_value(name, variable)
    members = [member for bin in variable.bins for member in bin.members]
    special = [member[0] for member in members if isinstance(member, Code | Group)]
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
        texts = ("<" * size + "unseen" + ">" * size for size in count(1))
        unseen = next(v for v in (count() if is_numbers else texts) if v not in points)
        points[unseen], absent = variable.unseen, [*absent, unseen]
    aliases: dict[str, Value] = {}
    for value, bin in bins.items():
        if bin.label is not None and bin.label not in points and aliases.get(bin.label) is None:
            aliases[bin.label] = value
    if variable.by_text:
        aliases |= {value: value for value in values if _is_printed(value)}
        aliases |= dict.fromkeys(("", "missing") if None in points else ())
    if held is not None:
        held = {None if is_blank(value) and value not in points else value for value in held}
        absent = [v for v in points if (v is None or v in (*special, unseen)) and v not in held]
        absent += [unseen] * (is_open and unseen not in absent)
    feature = Categorical(
        name,
        points,
        special=special,
        absent=absent,
        unseen=unseen,
        aliases=aliases,
    )
    return feature, list(points.values())


def _bins_by_value(name: str, variable: Variable) -> dict[Value, Bin]:
    """Names that differ only in case or spacing are a slip, unless a tool tells them apart."""
    bins: dict[Value, Bin] = {}
    spellings: dict[Any, Bin] = {}
    for bin in variable.bins:
        for member in bin.members:
            value: Any = member[0] if isinstance(member, Code | Group) else member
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


def _is_printed(text: str) -> bool:
    """Whether a cell that is not text may print as this."""
    return text in ("True", "False") or text.lstrip("-")[:1].isdigit()
