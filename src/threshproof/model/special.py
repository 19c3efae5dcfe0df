"""What features of every kind share: their special values, and the aliases of their values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from threshproof.model.axes import Domain
from threshproof.model.errors import InputError, listed
from threshproof.model.labels import squeezed

if TYPE_CHECKING:
    from threshproof.model.features import Feature


def ordinary(feature: Feature) -> Domain:
    """The codes that are not special."""
    return feature.axis.without(feature.special_codes)


def counted(feature: Feature) -> Domain:
    """The codes that have weight in counts."""
    if not feature.absent:
        return feature.axis.domain
    return feature.axis.without(map(feature.code, feature.absent))


def by_spelling(feature: Feature) -> dict[str, Any]:
    """A feature's aliases under their forgiven spellings. It is kept with the feature."""
    if "_spelt" not in vars(feature):
        named = zip(map(str, feature.unlisted), feature.special, strict=False)
        pairs = (*(named if hasattr(feature, "low") else ()), *feature.aliases.items())
        vars(feature)["_spelt"] = {squeezed(text): value for text, value in pairs}
    spelt: dict[str, Any] = vars(feature)["_spelt"]
    return spelt


def check_absent(feature: Feature) -> None:
    if not feature.absent:
        return
    if odd := [v for v in feature.absent if feature.code(v) not in feature.special_codes]:
        raise InputError(f"only special values can be absent, not {listed(odd)}")
    if not counted(feature):
        raise InputError("all of its values are absent")
