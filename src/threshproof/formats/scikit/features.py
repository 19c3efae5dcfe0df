"""The features of an import: what the user states or the data suggests, and all else that the
estimator takes."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from threshproof.formats.columns import Sample
from threshproof.formats.scikit.categorical import categorical
from threshproof.formats.scikit.inputs import Inputs
from threshproof.formats.scikit.numeric import numeric
from threshproof.model.errors import InputError, located, no_such, quoted
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.labels import plain
from threshproof.model.numbers import exact

_MOST_UNUSED_CATEGORIES = 200
_DOMAINS = {"binary": None, "sign": (-1, 1)}


class Stated:
    """What the user says of the features. `domain` is for all numbers that nothing else names."""

    def __init__(
        self,
        features: Iterable[Feature],
        ranges: Mapping[str, Any],
        special: Mapping[str, Any],
        domain: Any,
    ) -> None:
        if isinstance(domain, str) and domain not in _DOMAINS:
            raise no_such("domain", domain, _DOMAINS)
        for name, codes in special.items():
            if isinstance(codes, str) or not isinstance(codes, Iterable):
                raise InputError(f"special: {quoted(name)} needs a list, not {quoted(codes)}")
        self.features = {feature.name: feature for feature in features}
        self.ranges = {name: _ends(e, f"the range of {quoted(name)}") for name, e in ranges.items()}
        self.special = {name: list(map(plain, codes)) for name, codes in special.items()}
        self.domain: Any = domain if isinstance(domain, str | None) else _ends(domain, "domain")


def _ends(given: Any, what: str) -> tuple[Any, Any]:
    ends = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else ()
    if len(ends) != 2:
        raise InputError(f"{what} must be a pair (low, high), not {quoted(given)}")
    with located(what):
        return _number(ends[0]), _number(ends[1])


def _number(value: Any) -> int | float:
    number = exact(value)
    is_whole = isinstance(number, int) and not isinstance(plain(value), float)
    return int(number) if is_whole else float(number)


def features_of(inputs: Inputs, stated: Stated) -> dict[int, Feature]:
    """The features by column. An unused column of free text or dates is left out."""
    names = inputs.sample.names
    named = {*stated.features, *stated.ranges, *stated.special}
    for name in sorted(named.difference(names), key=str):
        raise no_such("column", name, names)
    return {
        index: _feature(inputs, index, name, stated)
        for index, name in enumerate(names)
        if index in inputs.used or name in named or _is_modest(inputs.sample, index)
    }


def _is_modest(sample: Sample, index: int) -> bool:
    if sample.kind(index):
        return True
    words = pd.Series(sample.column(index), dtype=object).dropna()
    is_text = pd.api.types.infer_dtype(words) in ("string", "empty")
    return is_text and words.nunique() <= _MOST_UNUSED_CATEGORIES


def _feature(inputs: Inputs, index: int, name: str, stated: Stated) -> Feature:
    given, ends = stated.features.get(name), stated.ranges.get(name)
    is_number, codes = _is_number(inputs, index), stated.special.get(name, [])
    if is_number and not given and not ends and stated.domain:
        if isinstance(stated.domain, str):
            given = Binary(name, _DOMAINS[stated.domain])
        else:
            low, high = stated.domain
            is_whole = isinstance(low, int) and isinstance(high, int)
            given = Numeric(name, low, high, "int" if is_whole else inputs.sample.floats(index))
    if codes:
        with located(f"special: {quoted(name)}"):
            codes = [inputs.held(index, _number(code) if is_number else code) for code in codes]
    is_other = isinstance(given, Binary) and given.values != (0, 1)
    if is_number and isinstance(given, Numeric | Binary | None) and not is_other:
        return numeric(inputs, index, given, ends, codes)
    if isinstance(given, Numeric) or ends:
        raise InputError(
            f"{quoted(name)} is categorical, so it has no range; list its values with Categorical"
        )
    return categorical(inputs, index, given, codes)


def _is_number(inputs: Inputs, index: int) -> bool:
    """Whether a column holds numbers that are more than labels.

    One that is both encoded and measured is a number unless the encoder rejects unseen values,
    since those would not be all alike.
    """
    known = inputs.trace.categories.get(index)
    if known is None or not inputs.sample.kind(index):
        return bool(inputs.sample.kind(index))
    is_open = index in inputs.measured and index not in inputs.trace.closed
    return is_open and inputs.takes(index, inputs.unlisted(index, known))
