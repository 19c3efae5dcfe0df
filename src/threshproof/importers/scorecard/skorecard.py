"""The bins of the table that skorecard's `ScoreCardPoints` gives.

It prints edges in full, and adds up the whole points that it prints. It leaves out a bucket that
no training row fell in.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from threshproof.core.errors import InputError
from threshproof.core.labels import Value, as_interval
from threshproof.importers.scorecard.bins import Bin, CardVariable, Member, NamedGroup
from threshproof.importers.scorecard.groups import broken_parts
from threshproof.importers.scorecard.labels import as_list

INTERCEPT = "Intercept"

_SPECIAL = "Special: "
_LABEL = re.compile(r"(.*?)((?:^| \| )Other)?((?:^| \| )Missing)?", re.DOTALL)
_ORDINARY_LABEL = re.compile(r"(.*?)( \| Other)?( \| Missing)?", re.DOTALL)
_END = r"(?:-?inf|-?\d+\.\d+|-?[\d.]+e[-+]\d+)"
_INTERVAL = re.compile(rf"\[{_END}, {_END}\)|\({_END}, {_END}\]")
_HALLMARK = re.compile(rf"\[-inf, {_END}\)|\({_END}, inf\]|.* \| (Other|Missing)|{_SPECIAL}.*")


def has_its_labels(features: Collection[list[Bin]]) -> bool:
    """Whether a table with other columns is skorecard's: a card by hand may have an "Other" too."""
    for bins in features:
        groups, others, missing = zip(*map(_parts, bins), strict=True)
        if not (any(missing) and (any(others) or any(map(_INTERVAL.fullmatch, groups)))):
            return False
    return any(_HALLMARK.fullmatch(str(bin.label)) for bins in features for bin in bins)


def check_numbering(features: Iterable[list[Bin]], indices: Collection[str]) -> None:
    """Refuse a table whose points are beside the wrong labels. `indices` is its `bin_index`.

    Its encoder numbers the buckets from 1 as it meets them, and the table takes that for their own
    numbering, which is from 0.
    """
    if any(not bin.label for bins in features for bin in bins) or (indices and "0" not in indices):
        raise InputError(
            "it is skorecard's table, and has rows with no label or has no bucket 0. "
            "ScoreCardPoints does that when it gives buckets each other's points, as in skorecard "
            "1.6.9, so the table is not the fitted model. Build it from the model's "
            "bucket_transform and woe_transform, as the manual's page on scorecards shows"
        )


def read_variable(
    bins: list[Bin], indices: Mapping[int, str], is_exact: bool, is_sorted: bool
) -> CardVariable:
    """The variable whose `bins` have their labels and points, but no members yet.

    `indices` has each line's `bin_index`, which tells a category called "Other" from that bucket.
    With `is_sorted` the labels are as skorecard printed them, with their categories in order.
    """
    parts = [_parts(bin, indices.get(bin.line, "").isdigit()) for bin in bins]
    groups = [group for group, _, _ in parts if group and not group.startswith(_SPECIAL)]
    rest = [bin.points for bin, (_, other, _) in zip(bins, parts, strict=True) if other]
    if rest[1:]:
        raise InputError("two bins are called 'Other'; add the column bin_index to tell them apart")
    is_numeric = bool(groups) and not rest and all(map(_INTERVAL.fullmatch, groups))
    texts = [] if is_numeric else [text for group in groups for text in group.split(", ")]
    numbers = as_list(f"[{', '.join(texts)}]") or []
    typed = dict(zip(texts, numbers, strict=True)) if list(map(str, numbers)) == texts else {}
    filled, suspects = [], []
    for bin, (group, _, missing) in zip(bins, parts, strict=True):
        members: list[Member] = []
        if group.startswith(_SPECIAL):
            members = [NamedGroup(group.removeprefix(_SPECIAL))]
        elif group and is_numeric:
            members = [as_interval(group)]
        elif group:
            own = group.split(", ")
            members = [typed.get(text, text) for text in own]
            is_in_order = not is_sorted or bool(typed) or own == sorted(own)
            suspects += broken_parts(own) if is_in_order else own
        filled.append(bin._replace(members=[*members, *[None] * bool(missing)]))
    aliases: dict[str, Value] = dict(typed)
    variable = CardVariable(
        [bin for bin in filled if bin.members],
        rest[0] if rest else None,
        aliases=aliases,
        separator=", ",
        suspects=suspects,
    )
    # A value whose bucket is left out has no points, or BucketingProcess puts it in another.
    points = tuple(bin.points for bin in bins)
    if not (is_exact or any(missing for _, _, missing in parts)):
        variable = variable._replace(blank=0, blank_others=points)
    # BucketingProcess numbers the bucket that it joins "Missing" to as its first stage does.
    if is_numeric and not is_exact and any(group and missing for group, _, missing in parts):
        variable = variable._replace(blank_others=points)
    if not (is_exact or is_numeric or rest):
        variable = variable._replace(unseen=0, unseen_others=points)
    return variable


def _parts(bin: Bin, is_ordinary: bool = False) -> tuple[str, ...]:
    """What a label lists, then its "Other" and its "Missing". Each may be empty."""
    match = (_ORDINARY_LABEL if is_ordinary else _LABEL).fullmatch(str(bin.label))
    return match.groups("") if match else ()
