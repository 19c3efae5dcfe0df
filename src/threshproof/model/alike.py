"""Features that differ only in name, as the thousands of an image do."""

from threshproof.model.features import Numeric


def renamed(feature: Numeric, name: str) -> Numeric:
    """A copy under another name. It shares the other's axis, which is costly to work out."""
    copy = object.__new__(Numeric)
    vars(copy).update(vars(feature), name=name, axis=feature.axis)
    return copy
