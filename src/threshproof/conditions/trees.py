"""Conditions on features: trees that Python operators or the parser build, and their gates."""

import json
import keyword
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, Protocol, TypeAlias

from threshproof.circuit.gates import Gate, Steps, all_of, any_of, within
from threshproof.model.axes import LARGEST, Dtype
from threshproof.model.budget import tick
from threshproof.model.decimals import decimal, typed
from threshproof.model.errors import InputError, located, quoted
from threshproof.model.features import Binary, Feature, Numeric
from threshproof.model.intervals import MOST, as_interval
from threshproof.model.labels import Value, plain
from threshproof.model.numbers import Number, exact, to_integers, to_text

MAX_DEPTH = 50
_TEST_WORK = 40
"""Binding a test takes about as long as handling so many weights."""
_MISSING_BINS = ("Missing", "missing")


class Space(Protocol):
    """The features that a condition speaks of."""

    @property
    def features(self) -> tuple[Feature, ...]: ...
    def index(self, name: str) -> int: ...


class Condition(ABC):
    """A statement about features. Combine with `&`, `|`, `~` and `implies`."""

    depth = 1

    @abstractmethod
    def bound(self, space: Space) -> "Condition":
        """The same statement, checked against the features and put in their own values."""

    @abstractmethod
    def gate(self, space: Space) -> Gate:
        """The gate that passes where a bound condition holds."""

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

    def bound(self, space: Space) -> Condition:
        parts = tuple(part.bound(space) for part in self.parts)
        return parts[0] if len(parts) == 1 else Junction(self.word, parts)

    def gate(self, space: Space) -> Gate:
        return (all_of if self.word == "and" else any_of)(part.gate(space) for part in self.parts)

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

    def bound(self, space: Space) -> Condition:
        part = self.part.bound(space)
        if isinstance(part, Among) and isinstance(
            bit := space.features[space.index(part.name)], Binary
        ):
            return Among(
                part.name, tuple(value for value in bit.values if value not in part.values)
            )
        return ~part

    def gate(self, space: Space) -> Gate:
        return ~self.part.gate(space)

    def to_json(self) -> list[Any]:
        return ["not", self.part.to_json()]

    def __str__(self) -> str:
        return f"not ({self.part})"


@dataclass(frozen=True)
class Among(Condition):
    """A feature has one of `values`. Binding turns a numeric feature's numbers into comparisons."""

    name: str
    values: tuple[Any, ...]

    def bound(self, space: Space) -> Condition:
        tick(_TEST_WORK)
        feature = space.features[space.index(self.name)]
        # The label of a card's bin names all that it joins.
        values = [
            x for v in self.values for x in (v.split("%,%") if _is_label(feature, v) else [v])
        ]
        with located(f"feature {quoted(self.name)}"):
            if not isinstance(feature, Numeric):
                texts = (to_text(v) if isinstance(v, Fraction) else v for v in values)
                codes = sorted(set(map(feature.code, texts)))
                return Among(self.name, tuple(map(feature.value, codes)))
            present = [v for v in values if plain(v) is not None and v not in _MISSING_BINS]
            parts = [_holding(feature, value).bound(space) for value in present]
        if len(present) < len(values):
            parts.append(Among(self.name, (None,)))
        return parts[0] if len(parts) == 1 else Junction("or", tuple(parts))

    def gate(self, space: Space) -> Gate:
        index = space.index(self.name)
        feature, values = space.features[index], self.values
        if isinstance(feature, Numeric):
            values = tuple(
                v for v in values if (feature.missing if v is None else feature.has(exact(v)))
            )
        return within(index, feature.axis, tuple((c, c) for c in map(feature.code, values)))

    def to_json(self) -> list[Any]:
        return ["in", self.name, list(self.values)]

    def __str__(self) -> str:
        texts = [_literal(value) for value in self.values]
        test = f"== {texts[0]}" if len(texts) == 1 else f"in [{', '.join(texts)}]"
        return f"{_identifier(self.name)} {test}"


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

    def bound(self, space: Space) -> Condition:
        tick(_TEST_WORK)
        terms: dict[Operand, Number] = {}
        present: list[Condition] = []
        for operand, factor in self.terms:
            parts: list[tuple[Operand, Number]] = [(operand, 1)]
            if isinstance(operand, Condition):
                parts = [(operand.bound(space), 1)]
            elif not isinstance(feature := space.features[space.index(operand)], Numeric):
                parts = [(Among(operand, (v,)), _amount(operand, v)) for v in feature.values if v]
                present += [~Among(operand, (None,))] * (None in feature.values)
            for part, size in parts:
                terms[part] = terms.get(part, 0) + factor * size
        compare = Compare(tuple(terms.items()), self.limit, self.strict)._as_typed(space)
        return Junction("and", (*present, compare)) if present else compare

    def _as_typed(self, space: Space) -> "Compare":
        """Round the limit of a lone float feature as its values are, so that 0.1 <= 0.1."""
        if len(self.terms) == 1 and isinstance(name := self.terms[0][0], str):
            axis, factor = space.features[space.index(name)].axis, self.terms[0][1]
            if axis.dtype != "int" and abs(factor) == 1:
                return Compare(self.terms, axis.nearest(self.limit), self.strict, axis.dtype)
        return self

    def gate(self, space: Space) -> Gate:
        (limit, *factors), _ = to_integers([self.limit, *(factor for _, factor in self.terms)])
        slopes, links, present = {}, {}, []
        for (operand, _), factor in zip(self.terms, factors, strict=True):
            if isinstance(operand, Condition):
                links[operand.gate(space)] = factor
                continue
            index = space.index(operand)
            feature = space.features[index]
            if isinstance(feature, Numeric) and feature.missing:
                present.append(within(index, feature.axis, feature.axis.domain[1:]))
            if factor:
                slopes[index] = factor
        gate = Gate(slopes, links=links, constant=-limit, strict=self.strict)
        if len(slopes) == 1 and not links:  # a lone feature is a step, which is easier to search
            [(index, factor)] = slopes.items()
            axis, edge = space.features[index].axis, Fraction(limit, factor)
            cut = axis.above(edge) if self.strict == (factor > 0) else axis.ceil(edge)
            gate = Gate(
                tables={index: Steps((cut,), (0, 1) if factor > 0 else (1, 0))}, constant=-1
            )
        return all_of([*present, gate])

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
            item = _identifier(operand) if isinstance(operand, str) else f"({operand})"
            text += f" {'-' if sign * factor < 0 else '+'} {size}{item}"
        relation = (">" if sign > 0 else "<") + ("" if self.strict else "=")
        limit = sign * self.limit
        is_float = max(limit, -limit) <= LARGEST.get(self.dtype, -1)
        number = decimal(typed(limit, self.dtype)) if is_float else _literal(limit)
        return f"{text[3:] or 0} {relation} {number}"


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


def _holding(feature: Numeric, value: Any) -> Condition:
    """That a number is some value, or is in the bin that it names. No interval holds a code."""
    label = value if isinstance(value, str) else ""
    span, named = as_interval(label), dict(zip(feature.unlisted, feature.special, strict=False))
    low, high = map(exact, span or [named.get(label, value)] * 2)
    ends = [(s, n) for s, n in ((1, low), (-1, high)) if not span or s * n != -MOST] or [(1, low)]
    tests: list[Condition] = [Compare(((feature.name, s),), s * n, strict=False) for s, n in ends]
    tests += [~Among(feature.name, (c,)) for c in feature.special if span and low <= c <= high]
    return tests[0] if len(tests) == 1 else Junction("and", tuple(tests))


def _is_label(feature: Feature, value: Any) -> bool:
    return isinstance(value, str) and value in feature.aliases


def _amount(name: str, value: Value) -> Number:
    """A category's value in a sum. A float counts as the decimal that it prints as."""
    if isinstance(value, str):
        raise InputError(f"feature {quoted(name)} holds text; test it with == or in")
    return exact(repr(value) if isinstance(value, float) else value)


def _identifier(name: str) -> str:
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and name != "implies"
    return name if is_plain else "`" + name.replace("`", "``") + "`"


def _literal(value: Any) -> str:
    if isinstance(value, Fraction):
        text = to_text(value)
        is_float = len(text) > 17 and abs(value) < 2**1000 and float(value) == value
        return repr(float(value)) if is_float else text
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
