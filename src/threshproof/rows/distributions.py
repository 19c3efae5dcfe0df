"""Independent distributions of the features, under which a bound is a probability."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from threshproof.core.axes import BIT, Axis, Domain
from threshproof.core.budget import Limit, Stopped
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.core.numbers import Number, exact, to_integers
from threshproof.core.wording import abridged, as_json, joined, plural, shown, stated
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.rows.reader import ManyRows, Rows

_MOST_CELLS = 2**24
_MOST_CODES = 2**19
_FEW_NAMES = 4

Probability: TypeAlias = float | Fraction | Decimal
Distribution: TypeAlias = "ManyRows | Mapping[str, Probability | Mapping[Any, Probability]]"
"""Rows to take frequencies from, or for some features a probability for each value, or of "on"."""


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


Excess: TypeAlias = Callable[[Interval], float]
"""How many times too wide an interval is for the caller. At 1 or less, the work stops."""


def within_gap(gap: float, ratio: float | None = None) -> Excess:
    """Content with a width of `gap`, and with a `ratio` between the bounds of the rarer outcome."""

    def excess(found: Interval) -> float:
        allowed = Fraction(gap)
        if ratio is not None:
            allowed = min(allowed, min(found.lower, 1 - found.upper) * Fraction(ratio - 1))
        if found.gap <= allowed:
            return 0
        return float(min(found.gap / allowed, Fraction(10**9))) + 1e-9 if allowed else 30.0

    return excess


class Bounded(NamedTuple):
    """The tightest bounds that were reached, and by which method."""

    interval: Interval
    method: str = "none"
    stopped: Limit | None = None


Piece = tuple[Number, Number, Fraction]
"""A span of codes, and the mass that is spread evenly over it."""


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


def normalized(pieces: Sequence[Piece]) -> tuple[Fraction, Marginal]:
    """The total mass of some pieces, and the distribution over them alone."""
    total = sum((mass for _, _, mass in pieces), Fraction())
    return total, Marginal(tuple((low, high, mass / total) for low, high, mass in pieces))


def uniform(feature: Feature, domain: Domain) -> tuple[Marginal, int | None]:
    """The uniform distribution on some of a feature's codes, and how many inputs it counts as.

    A float is uniform over its range, which has no count. A special value then has no weight.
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
    condition: str = ""
    """The condition that is given, as it prints."""
    is_ruled: bool = False
    is_near: bool = False
    """Whether it is given that the input lies in a row's neighbourhood."""
    is_plain: bool = False
    """Whether it is just a count over 0/1 inputs, which needs no words beside that count."""

    @property
    def words(self) -> str:
        """What follows "taking", such as "the features as independent and uniform"."""
        if self.fitted:
            parts = [f"the features as independent, each with its frequencies in {self.fitted}"]
        elif self.stated:
            names = _names(self.stated) + " and the others uniform" * self.has_uniform
            parts = [f"the features as independent, with the stated probabilities for {names}"]
        else:
            parts = ["the features as independent and uniform"]
        if self.by_bin:
            parts.append(f"with equally likely bins for {_names(self.by_bin)}")
        conditions = [stated(self.given)] if self.given else []
        conditions += [f"[{abridged(shown(self.condition))}] holds"] * bool(self.condition)
        conditions += ["the input is that near the row"] * self.is_near
        conditions += ["the rules hold"] * self.is_ruled
        if conditions:
            parts.append(f"given that {' and that '.join(conditions)}")
        return ", ".join(parts)

    @property
    def sentence(self) -> str:
        warning = " They are not rates among those rows." * bool(self.fitted)
        return f"Probabilities take {self.words}.{warning}"

    def to_json(self) -> dict[str, Any]:
        kind = "fitted" if self.fitted else "stated" if self.stated else "uniform"
        optional = {
            "fitted_to": self.fitted,
            "stated": list(self.stated),
            "by_bin": list(self.by_bin),
            "given": as_json(self.given),
            "condition": self.condition,
            "within_neighbourhood": self.is_near,
            "within_rules": self.is_ruled,
        }
        given = {key: value for key, value in optional.items() if value}
        return {"distribution": kind, "independent": True, **given}


def _names(names: Sequence[str]) -> str:
    return joined(map(shown, names)) if len(names) <= _FEW_NAMES else plural(len(names), "feature")


def atoms_of(
    marginals: Sequence[Marginal], axes: Sequence[Axis], units: int
) -> list[dict[Number, int]]:
    """Each feature's codes with whole masses, if they are few enough to list for so many units."""
    size = sum(marginal.size(axis) for marginal, axis in zip(marginals, axes, strict=True))
    if size * units > _MOST_CELLS or size > _MOST_CODES:
        raise Stopped(Limit.SIZE)
    return [marginal.atoms() for marginal in marginals]


def stated_masses(feature: Feature, masses: Any) -> dict[Any, Number]:
    """The mass of each value of a feature, from what the user wrote for it."""
    if hasattr(masses, "items"):
        by_value = {value: exact(mass) for value, mass in masses.items()}
        if min(by_value.values(), default=0) < 0:
            raise InputError("a probability is negative")
        total = sum(by_value.values())
        are_counts = all(isinstance(mass, int) for mass in by_value.values())
        if not are_counts and not 0.999 < total < 1.001:
            raise InputError("the probabilities do not add up to 1; whole counts would do too")
        return by_value
    is_bit = isinstance(feature, Binary) or (
        isinstance(feature, Numeric) and (feature.low, feature.high, feature.dtype) == (0, 1, "int")
    )
    if is_bit and 0 <= exact(masses) <= 1:
        return {feature.value(0): 1 - exact(masses), feature.value(1): exact(masses)}
    raise InputError("give {value: probability}, or for a binary feature a probability")


def fitted_masses(rows: Rows) -> dict[int, dict[Any, Number]]:
    """For each feature, how many of the rows have each value."""
    if not len(rows):
        raise InputError("a distribution cannot be fitted to no rows")
    if (bits := rows.bits) is not None:
        ones = bits.sum(axis=0).reshape(1, -1).tolist()[0]
        return {index: {0: len(rows) - on, 1: on} for index, on in enumerate(ones)}
    values = ([f.value(c) for f, c in zip(r.scope.features, r.point, strict=True)] for r in rows)
    return {index: dict(Counter(column)) for index, column in enumerate(zip(*values, strict=True))}
