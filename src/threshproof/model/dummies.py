"""The dummy columns behind a grouped feature, which users' rows may still hold."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from threshproof.core.errors import InputError, listed, quoted
from threshproof.core.labels import Value
from threshproof.model.features import Categorical, Feature


class Dummy(NamedTuple):
    """A column at some `place` among the source's, which is 1 where `feature` has `value`.

    `dtype` is its entry in `Source.columns` before it was grouped.
    """

    place: int
    column: str
    feature: str
    value: Value
    dtype: str = ""


def checked_dummies(
    dummies: Iterable[Sequence[object]], features: Sequence[Feature]
) -> tuple[Dummy, ...]:
    """The dummies of those features that a model has, in the source's order."""
    found = sorted(map(Dummy._make, dummies), key=lambda dummy: dummy.place)
    lists = {f.name: f for f in features if isinstance(f, Categorical)} if found else {}
    for dummy in (d for d in found if d.feature in lists and d.value not in lists[d.feature]):
        raise InputError(f"the dummy {quoted(dummy.column)} is for no value of its feature")
    return tuple(dummy for dummy in found if dummy.feature in lists)


def source_columns(names: Sequence[str], dummies: Sequence[Dummy]) -> list[str]:
    """The features' names as they were before any were grouped."""
    groups = {dummy.feature for dummy in dummies}
    columns = [name for name in names if name not in groups]
    for dummy in dummies:
        columns.insert(dummy.place, dummy.column)
    return columns


def value_of(feature: Categorical, dummies: Sequence[Dummy], bits: Sequence[int]) -> Value:
    """The value that a feature's dummies mark.

    All zeros is the one value with no column that the data held, if there is one such.
    """
    marked = [dummy for dummy, bit in zip(dummies, bits, strict=True) if bit]
    if len(marked) > 1:
        columns = listed(dummy.column for dummy in marked)
        raise InputError(f"{columns} are all 1, and {quoted(feature.name)} has one value")
    if marked:
        return marked[0].value
    own = {dummy.value for dummy in dummies}
    if not (rest := [value for value in feature.values if value not in own]):
        raise InputError(f"all the dummies of {quoted(feature.name)} are 0")
    held = [value for value in rest if value not in feature.absent]
    return held[0] if len(held) == 1 else feature.unseen or rest[-1]
