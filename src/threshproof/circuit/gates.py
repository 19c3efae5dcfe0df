"""Threshold gates. A class, a condition and a whole query are each one gate over other gates."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import mul
from typing import NamedTuple

from threshproof.core.axes import Axis, Ball, Box, Domain, Point, contains, corners
from threshproof.core.budget import paced, tick
from threshproof.core.numbers import Number

_GATE_WORK = 20
"""Making a gate takes about as long as handling so many weights. Rules make thousands."""
_TERM_WORK = 20


class Steps(NamedTuple):
    """A step function: `scores[0]` below `cuts[0]`, and `scores[i + 1]` from `cuts[i]`."""

    cuts: tuple[Number, ...]
    scores: tuple[int, ...]

    def at(self, code: Number) -> int:
        return self.scores[bisect_right(self.cuts, code)]


@dataclass(frozen=True, eq=False, repr=False)
class Gate:
    """The test `constant + slopes·codes + tables(codes) + links·gates >= 0`, or `> 0` if strict."""

    slopes: Mapping[int, int] = field(default_factory=dict)
    tables: Mapping[int, Steps] = field(default_factory=dict)
    links: Mapping["Gate", int] = field(default_factory=dict)
    constant: int = 0
    strict: bool = False

    def __post_init__(self) -> None:
        tick(_GATE_WORK)

    @property
    def features(self) -> list[int]:
        """The features that the gate reads directly, in rising order."""
        return sorted({*self.slopes, *self.tables})

    def term(self, feature: int, code: Number) -> Number:
        """What one feature adds to the sum."""
        table = self.tables.get(feature)
        return self.slopes.get(feature, 0) * code + (table.at(code) if table else 0)

    def cells(self, feature: int, axis: Axis, domain: Domain | None = None) -> Domain:
        """The spans of a feature on each of which its term is linear."""
        table = self.tables.get(feature)
        return axis.cells(table.cuts if table else (), domain)

    def terms(self, feature: int, codes: Sequence[Number]) -> list[Number]:
        """What one feature adds at each of some codes, which may be those of thousands of bins."""
        many = paced(codes, _TERM_WORK) if feature in self.tables else codes
        return [self.term(feature, code) for code in many]

    def extremes(self, feature: int, axis: Axis, domain: Domain | None = None) -> Point:
        """The codes at which a feature's term is least and greatest."""
        if domain and domain[0][0] == domain[-1][1]:  # as when a reason pins it
            return domain[0]
        codes = corners(self.cells(feature, axis, domain))
        terms = self.terms(feature, codes)
        return codes[terms.index(min(terms))], codes[terms.index(max(terms))]

    def total(self, point: Sequence[Number]) -> Number:
        """The sum at a point, without the links."""
        sloped = sum(map(mul, self.slopes.values(), map(point.__getitem__, self.slopes)))
        return self.constant + sloped + sum(t.at(point[f]) for f, t in self.tables.items())

    def passes(self, total: Number) -> bool:
        return total > 0 if self.strict else total >= 0

    def opposite(self) -> "Gate":
        """The gate that passes exactly when this one fails, over the same inputs."""
        return combined([(-1, self)], strict=not self.strict)

    def __invert__(self) -> "Gate":
        return Gate(links={self: -1})


def combined(parts: Iterable[tuple[int, Gate]], *, constant: int = 0, strict: bool = False) -> Gate:
    """The gate whose sum is `constant` plus the given multiples of other gates' sums."""
    slopes: dict[int, int] = {}
    links: dict[Gate, int] = {}
    tables: dict[int, list[tuple[int, Steps]]] = {}
    for factor, gate in parts:
        constant += factor * gate.constant
        for feature, weight in paced(gate.slopes.items()):
            slopes[feature] = slopes.get(feature, 0) + factor * weight
        for link, weight in gate.links.items():
            links[link] = links.get(link, 0) + factor * weight
        for feature, table in gate.tables.items():
            tables.setdefault(feature, []).append((factor, table))
    summed = {feature: _sum_of(multiples) for feature, multiples in tables.items()}
    return Gate(
        {feature: weight for feature, weight in slopes.items() if weight},
        {feature: table for feature, table in summed.items() if any(table.scores)},
        {link: weight for link, weight in links.items() if weight},
        constant,
        strict,
    )


def _sum_of(multiples: list[tuple[int, Steps]]) -> Steps:
    cuts = tuple(sorted({cut for _, table in multiples for cut in table.cuts}))
    first = sum(factor * table.scores[0] for factor, table in multiples)
    many = paced(cuts, _TERM_WORK * len(multiples))
    rest = (sum(factor * table.at(cut) for factor, table in multiples) for cut in many)
    return Steps(cuts, (first, *rest))


def all_of(gates: Iterable[Gate]) -> Gate:
    links = dict.fromkeys(gates, 1)
    return next(iter(links)) if len(links) == 1 else Gate(links=links, constant=-len(links))


def any_of(gates: Iterable[Gate]) -> Gate:
    links = dict.fromkeys(gates, 1)
    return next(iter(links)) if len(links) == 1 else Gate(links=links, constant=-1)


def within(feature: int, axis: Axis, domain: Domain) -> Gate:
    """The gate that passes when a feature's code is in `domain`."""
    cuts = tuple(sorted({end for low, high in domain for end in (low, axis.above(high))}))
    scores = (0, *(int(contains(domain, cut)) for cut in cuts))
    return Gate(tables={feature: Steps(cuts, scores)}, constant=-1)


def renumbering(numbers: Mapping[int, int]) -> Callable[[Gate], Gate]:
    """A function that copies gates with some features renumbered. Shared gates stay shared."""

    @cache
    def copy(gate: Gate) -> Gate:
        slopes = {numbers.get(f, f): slope for f, slope in paced(gate.slopes.items())}
        tables = {numbers.get(f, f): table for f, table in gate.tables.items()}
        links = {copy(link): weight for link, weight in gate.links.items()}
        return Gate(slopes, tables, links, gate.constant, gate.strict)

    return copy


ALWAYS, NEVER = Gate(), Gate(constant=-1)


class RegionGate(Gate):
    """The gate "the point is in this box and ball". It is written out only if its sum is read."""

    box: Box
    ball: Ball | None
    _build: Callable[[], Gate]

    def __init__(self, box: Box, ball: Ball | None, build: Callable[[], Gate]) -> None:
        vars(self).update(box=box, ball=ball, _build=build)

    @cached_property
    def _written(self) -> Gate:
        return self._build()

    slopes = property(lambda self: self._written.slopes)
    tables = property(lambda self: self._written.tables)
    links = property(lambda self: self._written.links)
    constant = property(lambda self: self._written.constant)
    strict = property(lambda self: self._written.strict)
