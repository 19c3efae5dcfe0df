"""Independent distributions of the features, under which a bound is a probability."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from threshproof.circuit.circuit import Circuit
from threshproof.model.axes import BIT, Axis, Domain
from threshproof.model.budget import Limit, Stopped, paced
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Binary, Feature, Numeric, counted
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact, to_integers
from threshproof.model.rows import Rows
from threshproof.model.widening import given_values

Piece = tuple[Number, Number, Fraction]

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


def uniform(feature: Feature, is_binned: bool, domain: Domain) -> tuple[Marginal, int | None]:
    """The uniform distribution on some of a feature's codes, and how many inputs it counts as.

    A float feature that acts only through its bins counts one for each bin. One with a slope has no
    count: it is even over its range, and has each special value with probability 0.
    """
    if domain == BIT.domain and feature.axis.dtype == "int":
        return _FAIR_BIT, 2
    axis = Axis(domain, feature.axis.dtype)
    if (size := axis.size) is not None:
        pieces = ((low, high, Fraction(high - low + 1, size)) for low, high in domain)
        return Marginal(tuple(pieces)), size
    if not is_binned and (length := sum(high - low for low, high in domain)):
        spans = ((low, high, Fraction(high - low, length)) for low, high in domain if low < high)
        return Marginal(tuple(spans)), None
    cells = axis.cells(feature.cuts)
    return Marginal.of({start: 1 for start, _ in cells}), len(cells)


class Population(NamedTuple):
    """A marginal for each feature. `size` is the number of inputs, if all are equally likely."""

    model: Model
    marginals: list[Marginal]
    size: int | None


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
    apart: Circuit | None = None,
    *,
    domain: Callable[[Feature], Domain] = counted,
) -> Population:
    """The inputs that a bound speaks of. The model's scope is widened to hold their values.

    `distribution` is None for the uniform one, a table of rows whose columns' frequencies are used,
    or a dict from names to {value: probability}; a binary feature may give P(on) alone.
    `apart` is a circuit that may tell apart values of a float feature within one of its bins.
    `domain` gives the codes over which a uniform feature is spread. A proof needs `every_code`.
    The rules are not applied here.
    """
    chosen: dict[int, dict[Any, Number]] = {}
    if isinstance(distribution, Mapping):
        for name, masses in distribution.items():
            index = model.index(name)
            with located(f"the distribution of {quoted(name)}"):
                chosen[index] = _stated(model.features[index], masses)
    elif distribution is not None:
        chosen = _fitted(Rows(model, distribution))
    is_uniform = not chosen
    chosen |= {model.index(name): {value: 1} for name, value in (given or {}).items()}
    model, listed = given_values(model, {model.names[i]: masses for i, masses in chosen.items()})
    marginals, sizes = [], Counter[int | None]()
    matrix = model.layers[0].matrix
    gates = (*(() if matrix else model.sums), *(apart.gates if apart else ()))
    graded = {*(matrix.inputs() if matrix else ()), *(f for gate in gates for f in gate.slopes)}
    for index, cuts in apart.cuts().items() if apart else ():
        axis, own = model.axes[index], model.features[index].cuts
        if len(axis.cells({*own, *cuts})) > len(axis.cells(own)):  # one past an end splits nothing
            graded.add(index)
    for index, feature in enumerate(paced(model.features)):
        if index in chosen:
            codes: dict[Number, Number] = {}
            with located(f"feature {quoted(feature.name)}"):
                for code, mass in zip(listed[index], chosen[index].values(), strict=True):
                    codes[code] = codes.get(code, 0) + mass
                marginals.append(Marginal.of(codes))
        else:
            marginal, size = uniform(feature, index not in graded, domain(feature))
            marginals.append(marginal)
            sizes[size] += 1
    total = 1
    for size, times in sizes.items():
        total *= (size or 0) ** times
    return Population(model, marginals, total if is_uniform and total else None)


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
