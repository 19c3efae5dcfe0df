"""The bins of a card that toad exported, with what its `predict` does beyond them.

It prints edges in full, and matches a category by the text of its cell.
"""

import re

from threshproof.core.errors import InputError
from threshproof.core.labels import IntervalLabel, Value
from threshproof.importers.scorecard.bins import Bin, CardVariable, NumberLine
from threshproof.importers.scorecard.groups import broken_parts
from threshproof.importers.scorecard.labels import is_printed

FIRST_BIN = "[-inf ~ "

_END = r"(-?(?:inf|\d+(?:\.\d+)?(?:e[-+]\d+)?))"
_INTERVAL = re.compile(rf"\[{_END}\s*[~-]\s*{_END}\)")
_FILLED_WITH = -1
"""A missing number with no bin of its own is scored as this one."""


def read_variable(bins: list[Bin], is_exact: bool) -> CardVariable:
    """The variable whose `bins` have their labels and points, but no members yet."""
    if any(_INTERVAL.fullmatch(str(bin.label).strip()) for bin in bins):
        variable = CardVariable(list(map(_interval_bin, bins)))
        return variable._replace(blank=NumberLine(variable).points(_FILLED_WITH))
    groups = [_group_bin(bin) for bin in bins if bin.label != "else"]
    texts = [member for bin in groups for member in bin.members if isinstance(member, str)]
    points = tuple(bin.points for bin in bins)
    rest = [bin.points for bin in bins if bin.label == "else"]
    unseen = rest[-1] if rest else min(points)
    others = () if rest or is_exact else points  # predict takes default="max" too
    has_blank = any(None in bin.members for bin in groups)
    aliases: dict[str, Value] = {_as_number(text): text for text in texts if is_printed(text)}
    aliases |= {text: text for text in texts if is_printed(text)}
    return CardVariable(
        groups,
        unseen,
        blank=unseen,
        aliases=aliases | {"nan": None},
        unseen_others=others,
        blank_others=() if has_blank else others,
        blank_texts={"None": "None", "NA": "<NA>"},
        separator=",",
        suspects=[part for bin in groups for part in broken_parts(str(bin.label).split(","))],
    )


def _interval_bin(bin: Bin) -> Bin:
    label = str(bin.label).strip()
    if label in ("nan", ""):  # pandas reads the label as a missing cell
        return bin._replace(members=[None], label="nan")
    if not (ends := _INTERVAL.fullmatch(label)):
        raise InputError(f"cannot read {bin.place} as an interval")
    return bin._replace(members=[IntervalLabel.of("[", float(ends[1]), float(ends[2]), ")")])


def _group_bin(bin: Bin) -> Bin:
    if not bin.label:
        raise InputError(
            f"line {bin.line}: the bin has no name. pandas drops labels such as 'nan' and 'None', "
            "so pass the file itself, or read it with keep_default_na=False"
        )
    return bin._replace(members=[None if text == "nan" else text for text in bin.label.split(",")])


def _as_number(text: str) -> str:
    """The alias under which a cell that is a float or a truth value is looked up."""
    return {"True": "1", "False": "0"}.get(text, text.removesuffix(".0"))
