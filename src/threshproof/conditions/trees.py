"""Conditions on features: trees that Python operators or the parser build."""

import json
import keyword
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, TypeAlias

from threshproof.core.axes import LARGEST, Dtype
from threshproof.core.decimals import decimal, typed
from threshproof.core.errors import InputError, quoted
from threshproof.core.labels import Value, plain
from threshproof.core.numbers import Number, exact, to_text

MAX_DEPTH = 50


class Condition(ABC):
    """A statement about features. Combine with `&`, `|`, `~` and `implies`."""

    depth = 1

    @abstractmethod
    def to_json(self) -> list[Any]: ...

    @property
    def mentions(self) -> Iterable["Condition"]:
        """The conditions that this one is made of."""
        return ()

    def implies(self, other: "Condition") -> "Condition":
        return ~self | other

    def __and__(self, other: "Condition") -> "Condition":
        return Junction("and", (self, other))

    def __or__(self, other: "Condition") -> "Condition":
        return Junction("or", (self, other))

    def __invert__(self) -> "Condition":
        return self.part if isinstance(self, Not) else Not(self)

    def __bool__(self) -> bool:
        raise InputError("combine conditions with &, | and ~, with each comparison in brackets")

    def _nest(self, parts: Iterable[object]) -> None:
        depth = 1 + max((part.depth for part in parts if isinstance(part, Condition)), default=0)
        if depth > MAX_DEPTH:
            raise InputError(f"the condition is nested more than {MAX_DEPTH} deep")
        vars(self)["depth"] = depth


@dataclass(frozen=True)
class Junction(Condition):
    """All of the parts, or any of them. With no parts, "and" is true and "or" is false."""

    word: Literal["and", "or"]
    parts: tuple[Condition, ...]

    def __post_init__(self) -> None:
        flat: list[Condition] = []
        for part in self.parts:
            if not isinstance(part, Condition):
                raise InputError(f"{quoted(part)} is not a condition; put comparisons in brackets")
            flat += part.parts if isinstance(part, Junction) and part.word == self.word else [part]
        vars(self)["parts"] = tuple(flat)
        self._nest(flat)

    @property
    def mentions(self) -> Iterable[Condition]:
        return self.parts

    def to_json(self) -> list[Any]:
        return [self.word, *(part.to_json() for part in self.parts)]

    def __str__(self) -> str:
        texts: list[str] = []
        for before, part in pairwise((None, *self.parts)):
            if self.word == "and" and isinstance(part, Compare) and part.closes(before):
                texts[-1] = " == ".join(texts[-1].rsplit(" >= ", 1))
            else:
                texts.append(f"({part})" if isinstance(part, Junction) else str(part))
        return f" {self.word} ".join(texts) or str(self.word == "and")


@dataclass(frozen=True)
class Not(Condition):
    part: Condition

    def __post_init__(self) -> None:
        self._nest([self.part])

    @property
    def mentions(self) -> Iterable[Condition]:
        return [self.part]

    def to_json(self) -> list[Any]:
        return ["not", self.part.to_json()]

    def __str__(self) -> str:
        return f"not ({self.part})"


@dataclass(frozen=True)
class Among(Condition):
    """A feature has one of `values`. Binding turns a numeric feature's numbers into comparisons."""

    name: str
    values: tuple[Any, ...]

    def to_json(self) -> list[Any]:
        return ["in", self.name, list(self.values)]

    def __str__(self) -> str:
        texts = [_literal(value) for value in self.values]
        test = f"== {texts[0]}" if len(texts) == 1 else f"in [{', '.join(texts)}]"
        return f"{identifier(self.name)} {test}"


Operand: TypeAlias = str | Condition
"""A feature's name, which stands for its value, or a condition, which counts as 0 or 1."""


@dataclass(frozen=True)
class Compare(Condition):
    """The sum of `terms` is at least `limit`, or above it if `strict`.

    As in pandas, it is false when a feature in the sum is missing. Once bound, each name is that
    of a numeric feature.
    """

    terms: tuple[tuple[Operand, Number], ...]
    limit: Number
    strict: bool
    dtype: Dtype = field(default="int", compare=False, repr=False)
    """The type of a lone float feature, once the limit is one of its values."""

    def __post_init__(self) -> None:
        self._nest(self.mentions)

    @property
    def mentions(self) -> Iterable[Condition]:
        return (operand for operand, _ in self.terms if isinstance(operand, Condition))

    def to_json(self) -> list[Any]:
        terms = [[o if isinstance(o, str) else o.to_json(), to_text(f)] for o, f in self.terms]
        return [">" if self.strict else ">=", terms, to_text(self.limit)]

    def closes(self, other: Condition | None) -> bool:
        """Whether this reads `sum <= limit`, and the other `sum >= limit`."""
        opposite = tuple((operand, -factor) for operand, factor in self.terms)
        is_at_most = bool(self.terms) and self.terms[0][1] < 0 and not self.strict
        return is_at_most and other == Compare(opposite, -self.limit, strict=False)

    def __str__(self) -> str:
        sign = -1 if self.terms and self.terms[0][1] < 0 else 1
        text = ""
        for operand, factor in self.terms:
            size = "" if abs(factor) == 1 else f"{_literal(abs(factor))} * "
            item = identifier(operand) if isinstance(operand, str) else f"({operand})"
            text += f" {'-' if sign * factor < 0 else '+'} {size}{item}"
        relation = (">" if sign > 0 else "<") + ("" if self.strict else "=")
        limit = sign * self.limit
        is_float = max(limit, -limit) <= LARGEST.get(self.dtype, -1)
        number = decimal(typed(limit, self.dtype)) if is_float else _literal(limit)
        return f"{text[3:] or 0} {relation} {number}"


Stated: TypeAlias = Condition | str | Mapping[str, Any]
"""A condition as a user gives it: a tree, a text, or some features' values such as a reason."""


def with_values(values: Mapping[str, Any]) -> Condition:
    """The condition that each named feature has its value."""
    parts = []
    for name, value in values.items():
        if not isinstance(name, str):
            raise InputError(f"a condition's keys are the names of features, not {quoted(name)}")
        if not isinstance(plain(value), Value | Fraction | Decimal):
            raise InputError(f"the feature {quoted(name)} needs one value, not {quoted(value)}")
        parts.append(Among(name, (plain(value),)))
    return parts[0] if len(parts) == 1 else Junction("and", tuple(parts))


def atoms(condition: Condition) -> Iterator[Among | Compare]:
    """Every test in a condition, those inside counts included."""
    if isinstance(condition, Among | Compare):
        yield condition
    for part in condition.mentions:
        yield from atoms(part)


def from_json(tree: Any, depth: int = 0) -> Condition:
    """The condition that `Condition.to_json` wrote."""
    if depth > MAX_DEPTH:
        raise InputError(f"the condition is nested more than {MAX_DEPTH} deep")

    def term(pair: Any) -> tuple[Operand, Number]:
        match pair:
            case [str(name), factor]:
                return name, exact(factor)
            case [part, factor]:
                return from_json(part, depth + 1), exact(factor)
        raise InputError(f"{quoted(pair)} is not a term of a sum")

    match tree:
        case [("and" | "or") as word, *parts]:
            return Junction(word, tuple(from_json(part, depth + 1) for part in parts))
        case ["not", part]:
            return Not(from_json(part, depth + 1))
        case ["in", str(name), list(values)]:
            return Among(name, tuple(float(v) if isinstance(v, Decimal) else v for v in values))
        case [(">" | ">=") as relation, list(terms), limit]:
            return Compare(tuple(map(term, terms)), exact(limit), relation == ">")
    raise InputError(f"{quoted(tree)} is not a condition")


def identifier(name: str) -> str:
    """A feature's name as a condition writes it."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and name != "implies"
    return name if is_plain else "`" + name.replace("`", "``") + "`"


def _literal(value: Any) -> str:
    if isinstance(value, Fraction):
        text = to_text(value)
        is_float = len(text) > 17 and abs(value) < 2**1000 and float(value) == value
        return repr(float(value)) if is_float else text
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
