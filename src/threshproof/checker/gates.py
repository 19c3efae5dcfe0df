"""Exact numbers, and threshold gates over the features' codes."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

Number = int | Fraction
Domain = list[tuple[Number, Number]]
Steps = tuple[tuple[Number, ...], tuple[int, ...]]  # cuts, and a score before and after each
TINY = Fraction(1, 2**1080)  # less than the gap between any two floats
LARGEST = {"float32": 2**128 - 2**104, "float64": 2**1024 - 2**971}


class Rejected(Exception):
    """The certificate does not establish what it claims."""


def require(condition: object, objection: str) -> None:
    if not condition:
        raise Rejected(objection)


def number(text: str) -> Number:
    value = int(text) if text.isdigit() else Fraction(text)
    return value.numerator if value.denominator == 1 else value


@cache
def _power_of_two(exponent: int) -> Fraction:
    return Fraction(2) ** exponent


def _spacing(value: Number, kind: str) -> Number:
    if kind == "int":
        return 1
    bits, least = (24, -149) if kind == "float32" else (53, -1074)
    top, bottom = max(value.numerator, -value.numerator), value.denominator
    twos = top.bit_length() - bottom.bit_length()
    twos += bottom << max(twos, 0) <= top << max(-twos, 0)
    return _power_of_two(max(twos - bits, least))


def floor(value: Number, kind: str) -> Number:
    """The largest integer or float of that kind that is at most `value`."""
    step = _spacing(value, kind)
    return value // step * step


def nearest(value: Number, kind: str) -> Number:
    step = _spacing(value, kind)
    return round(Fraction(value) / step) * step


def above(value: Number, kind: str) -> Number:
    return -floor(-floor(value, kind) - TINY, kind)


def holds(domain: Domain, code: Number) -> bool:
    return any(low <= code <= high for low, high in domain)


class Sum(NamedTuple):
    """constant + slopes·codes + tables(codes) + links·gates, where a gate is known by its name."""

    slopes: dict[int, int]
    tables: dict[int, Steps]
    links: dict[str, int]
    constant: int

    def term(self, feature: int, code: Number) -> Number:
        cuts, scores = self.tables.get(feature, ((), (0,)))
        return self.slopes.get(feature, 0) * code + scores[bisect_right(cuts, code)]


def add(parts: Iterable[tuple[int, Sum]], constant: int = 0) -> Sum:
    """`constant` plus multiples of sums."""
    total = Sum({}, {}, {}, 0)
    for factor, part in parts:
        constant += factor * part.constant
        for feature, slope in part.slopes.items():
            total.slopes[feature] = total.slopes.get(feature, 0) + factor * slope
        for name, weight in part.links.items():
            total.links[name] = total.links.get(name, 0) + factor * weight
        for feature, new in part.tables.items():
            old = total.tables.get(feature, ((), (0,)))
            cuts = tuple(sorted({*old[0], *new[0]}))
            a, b = ([s[0], *(s[bisect_right(c, cut)] for cut in cuts)] for c, s in (old, new))
            total.tables[feature] = cuts, tuple(x + factor * y for x, y in zip(a, b, strict=True))
    slopes = {feature: slope for feature, slope in total.slopes.items() if slope}
    tables = {feature: table for feature, table in total.tables.items() if any(table[1])}
    return Sum(slopes, tables, {name: w for name, w in total.links.items() if w}, constant)


def over(links: Iterable[tuple[str, int]], constant: int) -> Sum:
    weights: dict[str, int] = {}
    for name, weight in links:
        weights[name] = weights.get(name, 0) + weight
    return Sum({}, {}, {name: weight for name, weight in weights.items() if weight}, constant)


class Gates:
    """Gates by name, each after those that it reads. A name is a digest of the gate's content."""

    def __init__(self, kinds: list[str], domains: list[Domain]) -> None:
        self.kinds, self.domains = kinds, domains
        self.known: dict[str, tuple[Sum, bool]] = {}

    def is_whole(self, total: Sum) -> bool:
        return all(self.kinds[feature] == "int" for feature in total.slopes)

    def gate(self, total: Sum, strict: bool = False) -> str:
        """The gate `total >= 0`, or `> 0`, in lowest terms."""
        slopes, tables, links, constant = total
        unit = math.gcd(
            *slopes.values(), *links.values(), *(s for t in tables.values() for s in t[1])
        )
        if not unit:
            constant, unit, strict = -(constant < strict), 1, False
        elif self.is_whole(total):
            constant, strict = constant - strict, False
        else:
            unit = math.gcd(unit, constant)
        slopes = {feature: slope // unit for feature, slope in slopes.items()}
        tables = {
            f: (cuts, tuple(s // unit for s in scores)) for f, (cuts, scores) in tables.items()
        }
        total = Sum(
            slopes, tables, {name: w // unit for name, w in links.items()}, constant // unit
        )
        words = [f"s{f}:{slope:x}" for f, slope in slopes.items()]
        words += [f"l{name}:{weight:x}" for name, weight in total.links.items()]
        for feature, (cuts, scores) in tables.items():
            words.append(f"t{feature}:" + ",".join([*map(str, cuts), *(f"{s:x}" for s in scores)]))
        text = " ".join([*sorted(words), f"{total.constant:x}", str(int(strict))])
        name = hashlib.sha256(text.encode()).hexdigest()[:32]
        require(self.known.setdefault(name, (total, strict)) == (total, strict), "two gates clash")
        return name

    def at_least(self, names: Iterable[str], least: int | None = None) -> str:
        """That many of the gates pass, or all of them."""
        links = [(name, 1) for name in names]
        return links[0][0] if len(links) == 1 else self.gate(over(links, -(least or len(links))))

    def negation(self, name: str) -> str:
        return self.gate(over([(name, -1)], 0))

    def within(self, feature: int, domain: Domain) -> str:
        ends = (end for low, high in domain for end in (low, above(high, self.kinds[feature])))
        cuts = tuple(sorted(set(ends)))
        scores = (0, *(int(holds(domain, cut)) for cut in cuts))
        return self.gate(add([(1, Sum({}, {feature: (cuts, scores)}, {}, -1))]))
