"""Sums of features and conditions, from which Python's operators build conditions."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from threshproof.conditions.trees import Among, Compare, Condition, Junction, Operand
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number, exact


class Linear:
    """A weighted sum of features and conditions. Comparing it gives a Condition."""

    def __init__(self, terms: dict[Operand, Number], constant: Number = 0) -> None:
        self.terms, self.constant = terms, constant

    @staticmethod
    def of(value: Any) -> "Linear":
        if isinstance(value, Linear):
            return value
        if isinstance(value, str) or value is None:
            raise InputError(f"{quoted(value)} can only be compared with a feature, by == or in")
        return Linear({value: 1}) if isinstance(value, Condition) else Linear({}, exact(value))

    @property
    def name(self) -> str | None:
        """The feature's name, if the sum is just that feature."""
        if len(self.terms) != 1 or self.constant:
            return None
        [(operand, factor)] = self.terms.items()
        return operand if isinstance(operand, str) and factor == 1 else None

    def isin(self, values: Iterable[Any]) -> Condition:
        if isinstance(values, str):
            raise InputError(f"isin takes a list of values, not {quoted(values)}")
        if self.name is not None:
            return Among(self.name, tuple(values))
        return Junction("or", tuple((self - value).is_zero() for value in values))

    def is_zero(self) -> Condition:
        return (self >= 0) & (self <= 0)

    def __add__(self, other: Any) -> "Linear":
        return count(self, other)

    __radd__ = __add__

    def __mul__(self, other: Any) -> "Linear":
        scaled, factor = (self, Linear.of(other)) if self.terms else (Linear.of(other), self)
        if factor.terms:
            raise InputError("a product of two features is not linear")
        terms = {operand: size * factor.constant for operand, size in scaled.terms.items()}
        return Linear(terms, exact(scaled.constant * factor.constant))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Linear":
        divisor = Linear.of(other)
        if divisor.terms or not divisor.constant:
            raise InputError("a sum can only be divided by a number other than 0")
        return self * (1 / Fraction(divisor.constant))

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: Any) -> "Linear":
        return self + -Linear.of(other)

    def __rsub__(self, other: Any) -> "Linear":
        return count(-self, other)

    def _exceeds(self, other: Any, strict: bool) -> Condition:
        difference = self - other
        return Compare(tuple(difference.terms.items()), -difference.constant, strict)

    def __ge__(self, other: Any) -> Condition:
        return self._exceeds(other, strict=False)

    def __gt__(self, other: Any) -> Condition:
        return self._exceeds(other, strict=True)

    def __le__(self, other: Any) -> Condition:
        return Linear.of(other) >= self

    def __lt__(self, other: Any) -> Condition:
        return Linear.of(other) > self

    def __eq__(self, other: Any) -> Condition:  # type: ignore[override]
        if isinstance(other, Linear | Condition):
            return (self - other).is_zero()
        return self.isin([other])

    def __ne__(self, other: Any) -> Condition:  # type: ignore[override]
        equal: Condition = self == other
        return ~equal


def col(name: str) -> Linear:
    """A feature, for building a condition: `(col("age") >= 40) & col("job").isin(["a", "b"])`."""
    return Linear({name: 1})


def count(*parts: Any) -> Linear:
    """The sum of features and conditions, each true condition counting 1."""
    terms: dict[Operand, Number] = {}
    constant: Number = 0
    for part in map(Linear.of, parts):
        constant += part.constant
        for operand, factor in part.terms.items():
            terms[operand] = terms.get(operand, 0) + factor
    return Linear(terms, constant)
