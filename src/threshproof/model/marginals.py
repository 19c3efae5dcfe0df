"""Independent distributions of the features, under which a bound is a probability."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.simplify import Question, intersection
from threshproof.model.axes import BIT, Axis, Domain
from threshproof.model.bins import Piece, bins_of, weighed_bins, without_edges
from threshproof.model.budget import Limit, Stopped, paced
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Binary, Feature, Numeric, counted
from threshproof.model.labels import Value
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact, to_integers
from threshproof.model.rows import Rows
from threshproof.model.widening import given_values

__all__ = [
    "Interval",
    "Marginal",
    "Measure",
    "Piece",
    "Population",
    "atoms_of",
    "every_code",
    "population",
    "uniform",
]

_MOST_CELLS = 2**24
_MOST_CODES = 2**19


class Interval(NamedTuple):
    """Certain bounds on a probability."""

    lower: Fraction = Fraction(0)
    upper: Fraction = Fraction(1)

    @property
    def gap(self) -> Fraction:
        return self.upper - self.lower

    def __and__(self, other: "Interval") -> "Interval":
        return Interval(max(self.lower, other.lower), min(self.upper, other.upper))

    def complement(self) -> "Interval":
        return Interval(1 - self.upper, 1 - self.lower)


class Marginal(NamedTuple):
    """One feature's distribution: spans of codes, each with its probability spread evenly."""

    pieces: tuple[Piece, ...]

    @staticmethod
    def of(masses: Mapping[Number, Number]) -> "Marginal":
        """The distribution in which each code has a share in proportion to its mass."""
        total = sum(masses.values())
        if min(masses.values(), default=0) < 0 or not total:
            raise InputError("probabilities must not be negative, or all 0")
        return Marginal(tuple((c, c, Fraction(m, total)) for c, m in sorted(masses.items()) if m))

    def first(self) -> "Marginal":
        """A distribution with just the first code, for a feature that does not matter."""
        return Marginal.of({self.pieces[0][0]: 1})

    def recoded(self, old: Feature, new: Feature) -> "Marginal":
        """The same for a feature whose range has been widened, which moves its missing code."""
        if not (isinstance(old, Numeric) and isinstance(new, Numeric) and old.missing):
            return self
        gap = (new.missing_code, new.missing_code)
        return Marginal(tuple((*gap, p[2]) if p[0] == old.missing_code else p for p in self.pieces))

    def has(self, code: Number) -> bool:
        return any(low <= code <= high for low, high, _ in self.pieces)

    def size(self, axis: Axis) -> float:
        """The number of codes that can occur. It is infinite for floats, or past any float."""
        if axis.dtype != "int" and any(low < high for low, high, _ in self.pieces):
            return math.inf
        size = sum(int(high - low) + 1 for low, high, _ in self.pieces)
        return size if size < 2**900 else math.inf

    def atoms(self) -> dict[Number, int]:
        """Each code, of finitely many, with a whole mass in proportion to its probability."""
        if self is _FAIR_BIT:
            return {0: 1, 1: 1}
        shares = {
            low + step: mass / (high - low + 1)
            for low, high, mass in self.pieces
            for step in range(int(high - low) + 1)
        }
        return dict(zip(shares, to_integers(shares.values(), limited=False)[0], strict=True))

    def split(self, axis: Axis, cuts: Iterable[Number]) -> Iterator[Piece]:
        """The pieces, split so that each cut starts a new one."""
        for low, high, mass in self.pieces:
            if low == high:
                yield low, high, mass
                continue
            cells = axis.cells(cuts, ((low, high),))
            end = high + (axis.dtype == "int")
            for (start, stop), (after, _) in zip(cells, (*cells[1:], (end, end)), strict=True):
                if after > start:
                    yield start, stop, mass * (after - start) / (end - low)


_FAIR_BIT = Marginal.of({0: 1, 1: 1})


def uniform(feature: Feature, domain: Domain) -> tuple[Marginal, int | None]:
    """The uniform distribution on some of a feature's codes, and how many inputs it counts as.

    A range of floats has no count. It is even over its length, so a special value has no weight.
    """
    if domain == BIT.domain and feature.axis.dtype == "int":
        return _FAIR_BIT, 2
    if (size := Axis(domain, feature.axis.dtype).size) is not None:
        pieces = ((low, high, Fraction(high - low + 1, size)) for low, high in domain)
        return Marginal(tuple(pieces)), size
    if length := sum(high - low for low, high in domain):
        spans = ((low, high, Fraction(high - low, length)) for low, high in domain if low < high)
        return Marginal(tuple(spans)), None
    return Marginal.of({code: 1 for code, _ in domain}), len(domain)


@dataclass(frozen=True)
class Measure:
    """What a probability is taken over. The features are independent before anything is given."""

    fitted: str = ""
    """The rows whose frequencies each feature follows, such as "500 rows"."""
    stated: tuple[str, ...] = ()
    """The features whose probabilities the user stated."""
    has_uniform: bool = True
    """Whether any feature is left to be uniform."""
    by_bin: tuple[str, ...] = ()
    """The uniform floats whose bins, and not whose values, are equally likely."""
    given: Mapping[str, Value] = field(default_factory=dict, hash=False)
    is_ruled: bool = False
    is_near: bool = False
    """Whether it is given that the input lies in a row's neighbourhood."""
    is_plain: bool = False
    """Whether it is just a count over 0/1 inputs, which needs no words beside that count."""


class Population(NamedTuple):
    """A marginal for each feature. `size` is the number of inputs, if all are equally likely."""

    model: Model
    marginals: list[Marginal]
    size: int | None
    measure: Measure = Measure()


def atoms_of(model: Model, marginals: Sequence[Marginal]) -> list[dict[Number, int]]:
    """Each feature's codes with whole masses, if they are few enough to list."""
    size = sum(marginal.size(axis) for marginal, axis in zip(marginals, model.axes, strict=True))
    if size * len(model.layers[0]) > _MOST_CELLS or size > _MOST_CODES:
        raise Stopped(Limit.SIZE)
    return [marginal.atoms() for marginal in marginals]


def every_code(feature: Feature) -> Domain:
    return feature.axis.domain


def population(
    model: Model,
    distribution: Any = None,
    given: Mapping[str, Any] | None = None,
    *,
    rules: Question | None = None,
    condition: Circuit | None = None,
    other: Model | None = None,
    domain: Callable[[Feature], Domain] = counted,
    is_near: bool = False,
) -> Population:
    """The inputs that a bound speaks of. The model's scope is widened to hold their values.

    `distribution` is None for the uniform one, a table of rows whose columns' frequencies are used,
    or a dict from names to {value: probability}; a binary feature may give P(on) alone.
    `domain` gives the codes over which a uniform feature is spread. A proof needs `every_code`.
    If that `is_near` a row, every float is even over it, whatever its bins.

    A float is counted by bins if neither the model nor the `other` one gives it a slope. Its bins
    are narrowed to the box of the `rules`, and are split where the other rules or the `condition`
    tell their values apart. The caller must still apply the rules.
    """
    chosen: dict[int, dict[Any, Number]] = {}
    fitted, stated = "", tuple[str, ...]()
    if isinstance(distribution, Mapping):
        for name, masses in distribution.items():
            index = model.index(name)
            with located(f"the distribution of {quoted(name)}"):
                chosen[index] = _stated(model.features[index], masses)
        stated = tuple(model.names[index] for index in chosen)
    elif distribution is not None:
        rows = Rows(model, distribution)
        chosen, fitted = _fitted(rows), f"{len(rows):,} row{'s' * (len(rows) != 1)}"
    is_uniform = not chosen
    fixed = [model.index(name) for name in given or {}]
    chosen |= {model.index(name): {value: 1} for name, value in (given or {}).items()}
    models = [model] if other is None else [model, other]
    model, listed = given_values(model, {model.names[i]: masses for i, masses in chosen.items()})
    sloped = {index for each in models for index in _sloped(each)}
    tests = [gate for each in (rules and rules.circuit, condition) if each for gate in each.gates]
    marginals, sizes, by_bin = [], Counter[int | None](), []
    for index, feature in enumerate(paced(model.features)):
        if index in chosen:
            codes: dict[Number, Number] = {}
            with located(f"feature {quoted(feature.name)}"):
                for code, mass in zip(listed[index], chosen[index].values(), strict=True):
                    codes[code] = codes.get(code, 0) + mass
                marginals.append(Marginal.of(codes))
            continue
        own, pieces = domain(feature), []
        if feature.axis.dtype != "int" and index not in sloped:
            bins = [part for each in bins_of(models, index) if (part := intersection(each, own))]
            if domain is counted:
                bins = without_edges(models, index, bins)
            allowed = rules.box.get(index, own) if rules else own
            pieces = weighed_bins(feature, index, bins, allowed, tests, by_width=is_near)
            by_bin += [feature.name] * (len(bins) > 1 and not is_near)
        marginal, size = uniform(feature, own)
        if pieces:
            marginal, size = _of_bins(pieces, size, is_near)
        marginals.append(marginal)
        sizes[size] += 1
    total = 1
    for size, times in sizes.items():
        total *= (size or 0) ** times
    measure = Measure(
        fitted=fitted,
        stated=stated,
        has_uniform=bool(sizes),
        by_bin=tuple(by_bin),
        given={model.names[i]: model.features[i].value(listed[i][0]) for i in fixed},
        is_ruled=bool(model.rules),
        is_near=is_near,
        is_plain=model.is_binary and not chosen and not model.rules,
    )
    return Population(model, marginals, total if is_uniform and total else None, measure)


def _sloped(model: Model) -> Iterable[int]:
    if matrix := model.layers[0].matrix:
        return matrix.inputs()
    return (index for gate in model.sums for index in gate.slopes)


def _of_bins(pieces: list[Piece], size: int | None, is_near: bool) -> tuple[Marginal, int | None]:
    """Bins have a count while each is whole. `size` is that of the values, for a neighbourhood."""
    total = sum(mass for _, _, mass in pieces)
    marginal = Marginal(tuple((low, high, mass / total) for low, high, mass in pieces))
    if is_near:
        return marginal, size and len(pieces)
    is_whole = all(low == high and mass == 1 for low, high, mass in pieces)
    return marginal, len(pieces) if is_whole else None


def _stated(feature: Feature, masses: Any) -> dict[Any, Number]:
    if hasattr(masses, "items"):
        stated = {value: exact(mass) for value, mass in masses.items()}
        if min(stated.values(), default=0) < 0:
            raise InputError("a probability is negative")
        total = sum(stated.values())
        if not all(isinstance(mass, int) for mass in stated.values()) and not 0.999 < total < 1.001:
            raise InputError("the probabilities do not add up to 1; whole counts would do too")
        return stated
    is_bit = isinstance(feature, Binary) or (
        isinstance(feature, Numeric) and (feature.low, feature.high, feature.dtype) == (0, 1, "int")
    )
    if is_bit and 0 <= exact(masses) <= 1:
        return {feature.value(0): 1 - exact(masses), feature.value(1): exact(masses)}
    raise InputError("give {value: probability}, or for a binary feature a probability")


def _fitted(rows: Rows) -> dict[int, dict[Any, Number]]:
    if not len(rows):
        raise InputError("a distribution cannot be fitted to no rows")
    if (bits := rows.bits) is not None:
        ones = bits.sum(axis=0).reshape(1, -1).tolist()[0]
        return {index: {0: len(rows) - on, 1: on} for index, on in enumerate(ones)}
    values = ([f.value(c) for f, c in zip(r.model.features, r.point, strict=True)] for r in rows)
    return {index: dict(Counter(column)) for index, column in enumerate(zip(*values, strict=True))}
