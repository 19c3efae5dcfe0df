"""What importers share in building features: stated domains and ranges, and special values.

The features that data suggests come from `Sample.feature`.
"""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import count
from numbers import Integral
from typing import Any, Literal, TypeAlias

from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.labels import plain
from threshproof.core.numbers import exact
from threshproof.model.features import Binary, Feature, Floats, Numeric
from threshproof.model.numeric import renamed

Domain: TypeAlias = Literal["binary", "sign"] | tuple[float, float]
"""0 or 1 ("binary"), -1 or 1 ("sign"), or a range. One whose ends are ints is of whole numbers."""

_TWO_VALUES = {"binary": None, "sign": (-1, 1)}


def feature_in(domain: Domain, name: str, dtype: Floats) -> Binary | Numeric:
    """The feature with a domain's values. `dtype` is its type if those are floats."""
    if isinstance(domain, str):
        return Binary(name, _TWO_VALUES[domain])
    is_whole = all(isinstance(end, Integral) for end in domain)
    return Numeric(name, *domain, "int" if is_whole else dtype)


def value_in(domain: Domain) -> float:
    """One of a domain's values, for a row that stands in for data."""
    return float(domain == "sign" if isinstance(domain, str) else domain[0])


def stated_features(
    size: int, domain: Domain, names: Iterable[str] | None, dtype: Floats = "float64"
) -> Sequence[Feature]:
    """`size` features that all have the same domain."""
    names = [f"x{index}" for index in range(size)] if names is None else list(names)
    if len(names) != size:
        raise InputError(f"there are {len(names)} names for {size} inputs")
    _check_name(domain)
    if isinstance(domain, str):
        return [feature_in(domain, name, dtype) for name in names]
    if not isinstance(domain, tuple | list) or len(domain) != 2:
        raise InputError(f"a domain is 'binary', 'sign' or (low, high), not {quoted(domain)}")
    with located("domain"):
        first = feature_in(domain, names[0] if names else "x0", dtype)
    assert isinstance(first, Numeric)
    return [renamed(first, name) for name in names]


def _check_name(domain: object) -> None:
    if isinstance(domain, str) and domain not in _TWO_VALUES:
        raise no_such("domain", domain, _TWO_VALUES)


class Stated:
    """What the user says of the features. `domain` is for all numbers that nothing else names."""

    def __init__(
        self,
        features: Iterable[Feature],
        ranges: Mapping[str, Any],
        special: Mapping[str, Any],
        domain: Any,
    ) -> None:
        _check_name(domain)
        for name, codes in special.items():
            if not is_list(codes):
                raise InputError(f"special: {quoted(name)} needs a list, not {quoted(codes)}")
        self.features = {feature.name: feature for feature in features}
        self.ranges = {name: _ends(e, f"the range of {quoted(name)}") for name, e in ranges.items()}
        self.special = {name: list(map(plain, codes)) for name, codes in special.items()}
        self.domain: Any = domain if isinstance(domain, str | None) else _ends(domain, "domain")


def check_names(names: Iterable[str], known: Collection[str], noun: str) -> None:
    """Refuse the first of the user's `names` that is not `known`. The error calls it a `noun`."""
    for name in names:
        if name not in known:
            raise no_such(noun, name, known)


def _ends(given: Any, what: str) -> tuple[Any, Any]:
    low, high = as_pair(given, what)
    with located(what):
        return as_number(low), as_number(high)


def as_number(value: Any) -> int | float:
    """An int if the user wrote a whole number without a point, and otherwise a float."""
    number = exact(value)
    is_whole = isinstance(number, int) and not isinstance(plain(value), float)
    return int(number) if is_whole else float(number)


def is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def as_pair(given: Any, what: str) -> tuple[Any, Any]:
    """The two ends of a range. `what` names it in the error."""
    ends = tuple(given) if is_list(given) else ()
    if len(ends) != 2:
        raise InputError(f"{what} must be a pair (low, high), not {quoted(given)}")
    return ends[0], ends[1]


def absent_values(special: Iterable[Any], held: Container[Any], *, missing: bool) -> list[Any]:
    """The special values that are not among those `held` by the data. Counts leave them out.

    If the feature can be `missing`, None is one of its special values.
    """
    values = [*special, None] if missing else special
    return [value for value in values if value not in held]


def binning_codes(binning: Any) -> list[Any]:
    """The special codes of an optbinning binning, which has a list or a dict of codes and lists."""
    import numpy as np  # a printed scorecard is imported without it

    given = binning.special_codes
    groups = given.values() if isinstance(given, Mapping) else [given]
    codes = []
    for group in groups:
        members = group if isinstance(group, list | np.ndarray) else [group]
        codes += [plain(member) for member in members]
    return [code for code in codes if code is not None]


def unseen_value(known: Container[Any], *, is_number: bool) -> int | str:
    """A whole number or a text that is not `known`, to stand for all the unseen categories."""
    texts = ("<" * size + "unseen" + ">" * size for size in count(1))
    candidates: Iterable[int | str] = count() if is_number else texts
    return next(value for value in candidates if value not in known)
