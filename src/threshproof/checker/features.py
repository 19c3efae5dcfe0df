"""A saved feature: its codes, the values that they stand for, and both in words."""

import math
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any

from .gates import LARGEST, Domain, Number, above, floor, holds, number, require
from .shapes import NUMBER
from .wording import FEW, few, joined, short, span


def position(values: list[Any], value: Any, objection: str) -> int:
    """Where a list of distinct values has `value`. True is not 1."""
    place = values.index(value) if value in values else None
    require(place is not None and (type(values[place]) is bool) == (type(value) is bool), objection)
    return place or 0


def _is_typed(code: Number, kind: str) -> bool:
    return (kind == "int" or max(code, -code) <= LARGEST[kind]) and floor(code, kind) == code


class Feature:
    """A category's code is its position, and a number's is itself. Missing is below them all."""

    def __init__(self, saved: dict[str, Any]) -> None:
        self.saved, self.name, self.is_numeric = saved, saved["name"], "values" not in saved
        self.values: list[Any] = saved.get("values", [])
        self.kind: str = saved["type"] if self.is_numeric else "int"
        self.low: Number = number(saved.get("low", "0"))
        self.high: Number = number(saved["high"]) if self.is_numeric else len(self.values) - 1
        self.bins = [number(start) for start in saved.get("bins", ())]
        special = [number(code) for code in saved.get("special", ())] if self.is_numeric else []
        outside = sorted({code for code in special if not self.low <= code <= self.high})
        self.numbers: Domain = sorted([(self.low, self.high), *((c, c) for c in outside)])
        least = min([self.low, *self.bins, *special])
        self.gap = floor(math.floor(least) - 1, self.kind) if saved.get("missing") else None
        self.domain = self.numbers if self.gap is None else [(self.gap, self.gap), *self.numbers]
        self.cuts = self.bins if self.gap is None else [least, *self.bins]
        self.has_slope = self.is_numeric or "wider" in saved
        if not self.has_slope:
            self.cuts = list(range(1, len(self.values)))
        require(
            self.low <= self.high
            and all(_is_typed(code, self.kind) for code in (self.low, self.high, *special))
            and all(_is_typed(start, saved.get("wider", self.kind)) for start in self.bins)
            and ("wider" not in saved or saved["type"] == "int" or self.values == [0, 1])
            and all(a < b for a, b in pairwise(self.bins))
            and len(set(self.values)) == len(self.values),
            f"{self.name!r} has a wrong range, bins or values",
        )
        least, most = saved.get("limits", (None, None))
        require(
            (least is None or number(least) <= self.low)
            and (most is None or self.high <= number(most)),
            f"the range of {self.name!r} passes its limits",
        )
        self.unlisted: list[Any] = saved.get("unlisted", [])
        self.names = dict(zip(sorted(special), self.unlisted, strict=False))
        missing = [None] * (self.gap is not None or None in self.values)
        unseen = [saved["unseen"]] if "unseen" in saved else []
        marked = [*missing, *unseen, *saved.get("special", ()), *saved.get("blanks", {}).values()]
        self.special = sorted({*map(self.code, marked)})
        self.absent = sorted({*map(self.code, saved.get("absent", ()))})
        require({*self.absent} <= {*self.special}, "only special values can be absent")

    def has(self, code: Number) -> bool:
        return holds(self.numbers, code) and _is_typed(code, self.kind)

    def code(self, value: Any) -> Number:
        objection = f"{self.name!r} cannot be {value!r:.60}"
        if not self.is_numeric:
            return position(self.values, value, objection)
        if value is None and self.gap is not None:
            return self.gap
        require(
            type(value) is str and NUMBER.fullmatch(value) and self.has(number(value)), objection
        )
        return number(value)

    def is_unseen(self, value: Any) -> bool:
        """Whether the model takes an unlisted value as new, and not as missing or as an alias."""
        if type(value) is float and not math.isfinite(value):
            return False
        is_number = type(value) in (float, bool)  # 1.0 and True are spelt as 1 is
        spelling = repr(value + 0.0).removesuffix(".0") if is_number else str(value)
        return spelling not in self.saved.get("aliases", ())

    def cut_to(self, spans: list[Any]) -> Domain:
        """The codes within some spans of values."""
        ends = [(self.code(a), self.code(b)) for a, b in spans]
        require(ends and all(a <= b for a, b in ends), f"{self.name!r} has an empty range")
        parts = ((max(a, low), min(b, high)) for a, b in ends for low, high in self.domain)
        return [(a, b) for a, b in parts if a <= b]

    def amount(self, code: Number) -> Number | None:
        """The number that a code stands for. A category has none, even if a number names it."""
        if self.is_numeric:
            return None if code == self.gap else code
        if self.saved["type"] == "binary" and all(type(v) in (int, float) for v in self.values):
            return Fraction(self.values[int(code)])
        return None

    def nearer_than(self, code: Number, distance: Number | None) -> Domain:
        """The codes less than a positive distance, or any, from a number that is not special."""
        if (own := self.amount(code)) is None or code in self.special:
            return [(code, code)]
        if distance is None:
            return self.numbers
        if not self.is_numeric:
            first, second = map(Fraction, self.values)
            return self.numbers if -distance < first - second < distance else [(code, code)]
        low, high = above(own - distance, self.kind), -above(-own - distance, self.kind)
        spans = ((max(a, low), min(b, high)) for a, b in self.numbers)
        return [(a, b) for a, b in spans if a <= b]

    def word(self, code: Number) -> str:
        if self.is_numeric:
            if code in self.names:
                return repr(self.names[code])
            return "missing" if code == self.gap else short(code, self.kind)
        value = self.values[int(code)]
        if value is None:
            return "missing"
        return "an unlisted value" if value == self.saved.get("unseen") else repr(value)

    def words(self, domain: Domain) -> list[str]:
        if not self.is_numeric:
            return [self.word(c) for a, b in domain for c in range(int(a), int(b) + 1)]
        return [self.word(a) if a == b else span(a, b, self.kind) for a, b in domain]

    def scope(self, listing: Callable[..., str] = few) -> str:
        """What the feature can be, with a `listing` of its special values."""
        if self.is_numeric:
            noun = "a whole number" if self.kind == "int" else f"a {self.kind}"
            text = f"{noun} {span(self.low, self.high, self.kind)}"
        else:
            ordinary = [c for c in range(len(self.values)) if c not in self.special]
            text = few(map(self.word, ordinary), "or")
        special = listing(map(self.word, self.special), "or")
        return f"{text}, or special ({special})" if self.special else text


def scope_of(features: list[Feature], *, in_full: bool = False) -> list[str]:
    """What features can be, with those that are alike together.

    A long scope is summarised, unless it is wanted `in_full`: every name, range and special value.
    """
    listing, groups = joined if in_full else few, dict[str, list[Feature]]()
    for feature in features:
        groups.setdefault(feature.scope(listing), []).append(feature)
    listed, shown = list(groups.items()), len(groups) if in_full else FEW
    parts = [
        f"{listing(repr(f.name) for f in alike)} {'are each' if alike[1:] else 'is'} {text}"
        for text, alike in listed[:shown]
    ]
    if rest := [feature for _, alike in listed[shown:] for feature in alike]:
        kinds = Counter(feature.saved["type"] for feature in rest)
        counts = [f"{count} {kind}" for kind, count in kinds.items()]
        special = sum(bool(feature.special) for feature in rest)
        note = f"; {special} with special values" * bool(special)
        parts.append(f"the other features ({', '.join(counts)}{note}) keep to their own limits")
    if unsure := [repr(feature.name) for feature in features if feature.unlisted]:
        parts.append(f"no other value of {few(unsure, 'or')} is a special bin's unlisted code")
    return parts
