"""Conditions meet a scope: they widen it, are checked against it, and are tested at its points.

A *bound* condition is in the features' own values. Each name in its sums is that of a numeric
feature, and a test of a number against values has become comparisons.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from threshproof.conditions.trees import Among, Compare, Condition, Junction, Not, Operand, atoms
from threshproof.core.axes import Ball, Box, Span, contains
from threshproof.core.budget import tick
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.labels import MOST, Value, as_interval, plain
from threshproof.core.numbers import Number, exact, to_text
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.scope import Scope, admitting, read_named

_MISSING_BINS = ("Missing", "missing")
_BINDING_WORK, _TEST_WORK = 40, 4
"""Binding a test, and trying one, take about as long as handling so many weights."""


@dataclass(frozen=True, eq=False)
class InBox(Condition):
    """The points of `box` and `ball`, of which there is at least one, in the codes of `scope`.

    It reads as `words`. An engine takes it as it is, and only certificates and encodings need it
    written out, test by test.
    """

    scope: Scope
    box: Box
    ball: Ball | None
    words: str

    def written_out(self) -> Condition:
        features = self.scope.features
        parts: list[Condition] = [
            Junction("or", tuple(_between(features[place], span) for span in domain))
            for place, domain in self.box.items()
        ]
        if self.ball:
            pairs = zip(features, self.ball.centre, strict=True)
            moved = tuple((~_between(feature, (code, code)), -1) for feature, code in pairs)
            parts.append(Compare(moved, -self.ball.radius, strict=False))
        return bind(Junction("and", tuple(parts)), self.scope)

    def to_json(self) -> list[Any]:
        return self.written_out().to_json()

    def __str__(self) -> str:
        return self.words


def _between(feature: Feature, span: Span) -> Condition:
    low, high = span
    if isinstance(feature, Numeric) and feature.value(low) is not None:
        ends = (1, low), (-1, -high)
        return Junction("and", tuple(Compare(((feature.name, w),), end, False) for w, end in ends))
    codes = [low] if low == high else range(int(low), int(high) + 1)
    return Among(feature.name, tuple(map(feature.value, codes)))


# Binding


def bind(condition: Condition, scope: Scope) -> Condition:
    """The same statement, checked against the features and put in their own values."""
    match condition:
        case Junction(word, parts):
            parts = tuple(bind(part, scope) for part in parts)
            return parts[0] if len(parts) == 1 else Junction(word, parts)
        case Not(part):
            return _negated(bind(part, scope), scope)
        case Among():
            return _bind_among(condition, scope)
        case Compare():
            return _bind_compare(condition, scope)
        case InBox():
            return condition.written_out()
    return condition


def _negated(part: Condition, scope: Scope) -> Condition:
    if isinstance(part, Among):
        feature = scope.features[scope.index(part.name)]
        if isinstance(feature, Binary):
            return Among(part.name, tuple(v for v in feature.values if v not in part.values))
    return ~part


def _bind_among(among: Among, scope: Scope) -> Condition:
    tick(_BINDING_WORK)
    feature = scope.features[scope.index(among.name)]
    values: list[Any] = []
    for value in among.values:  # the label of a card's bin names all that it joins
        is_label = isinstance(value, str) and value in feature.aliases
        values += value.split("%,%") if is_label else [value]
    with located(f"feature {quoted(among.name)}"):
        if not isinstance(feature, Numeric):
            texts = (to_text(v) if isinstance(v, Fraction) else v for v in values)
            codes = sorted(set(map(feature.code, texts)))
            return Among(among.name, tuple(map(feature.value, codes)))
        present = [v for v in values if plain(v) is not None and v not in _MISSING_BINS]
        parts = [bind(_holding(feature, value), scope) for value in present]
    if len(present) < len(values):
        parts.append(Among(among.name, (None,)))
    return parts[0] if len(parts) == 1 else Junction("or", tuple(parts))


def _holding(feature: Numeric, value: Any) -> Condition:
    """That a number is some value, or is in the bin that it names. No interval holds a code."""
    label = value if isinstance(value, str) else ""
    span, named = as_interval(label), dict(zip(feature.unlisted, feature.special, strict=False))
    low, high = map(exact, span or [named.get(label, value)] * 2)
    ends = [(s, n) for s, n in ((1, low), (-1, high)) if not span or s * n != -MOST] or [(1, low)]
    tests: list[Condition] = [Compare(((feature.name, s),), s * n, strict=False) for s, n in ends]
    tests += [~Among(feature.name, (c,)) for c in feature.special if span and low <= c <= high]
    return tests[0] if len(tests) == 1 else Junction("and", tuple(tests))


def _bind_compare(compare: Compare, scope: Scope) -> Condition:
    tick(_BINDING_WORK)
    terms: dict[Operand, Number] = {}
    present: list[Condition] = []
    for operand, factor in compare.terms:
        parts: list[tuple[Operand, Number]] = [(operand, 1)]
        if isinstance(operand, Condition):
            parts = [(bind(operand, scope), 1)]
        elif not isinstance(feature := scope.features[scope.index(operand)], Numeric):
            parts = [(Among(operand, (v,)), _amount(operand, v)) for v in feature.values if v]
            if None in feature.values:
                present.append(~Among(operand, (None,)))
        for part, size in parts:
            terms[part] = terms.get(part, 0) + factor * size
    compare = _as_typed(Compare(tuple(terms.items()), compare.limit, compare.strict), scope)
    return Junction("and", (*present, compare)) if present else compare


def _as_typed(compare: Compare, scope: Scope) -> Compare:
    """Round the limit of a lone float feature as its values are, so that 0.1 <= 0.1."""
    match compare.terms:
        case [(str(name), 1 | -1)]:
            axis = scope.features[scope.index(name)].axis
            if axis.dtype != "int":
                limit = axis.nearest(compare.limit)
                return Compare(compare.terms, limit, compare.strict, axis.dtype)
    return compare


def _amount(name: str, value: Value) -> Number:
    """A category's value in a sum. A float counts as the decimal that it prints as."""
    if isinstance(value, str):
        raise InputError(f"feature {quoted(name)} holds text; test it with == or in")
    return exact(repr(value) if isinstance(value, float) else value)


# Testing a bound condition


def codes_among(among: Among, scope: Scope) -> list[Number]:
    """The codes that a bound test accepts."""
    feature, values = scope.features[scope.index(among.name)], among.values
    if isinstance(feature, Numeric):
        values = tuple(
            v for v in values if (feature.missing if v is None else feature.has(exact(v)))
        )
    return list(map(feature.code, values))


def meets(condition: Condition, scope: Scope, point: Sequence[Number]) -> bool:
    """Whether a bound condition holds at a point."""
    tick(_TEST_WORK)
    match condition:
        case Junction(word, parts):
            return (all if word == "and" else any)(meets(part, scope, point) for part in parts)
        case Not(part):
            return not meets(part, scope, point)
        case Among(name):
            return point[scope.index(name)] in codes_among(condition, scope)
        case InBox(_, box, ball):
            is_inside = all(contains(domain, point[f]) for f, domain in box.items())
            return is_inside and (ball is None or ball.holds(point))
    assert isinstance(condition, Compare)
    total: Number = 0
    for operand, factor in condition.terms:
        if isinstance(operand, Condition):
            total += factor * meets(operand, scope, point)
            continue
        feature, code = scope.features[index := scope.index(operand)], point[index]
        if isinstance(feature, Numeric) and feature.missing and code == feature.missing_code:
            return False
        total += factor * code
    return total > condition.limit if condition.strict else total >= condition.limit


def broken_rule(scope: Scope, point: Sequence[Number]) -> Condition | None:
    """The first of the scope's rules that a point breaks, if it breaks any."""
    return next((rule for rule in scope.conditions if not meets(rule, scope, point)), None)


# Widening


def widened_for(scope: Scope, condition: Condition) -> Scope:
    """The scope with its inferred ranges and types, and its open lists, widened for a condition."""
    named: dict[int, list[Any]] = {}
    for name, values in _mentions(scope, condition):
        feature = scope.features[index := scope.index(name)]
        if feature.inferred or getattr(feature, "unseen", None) is not None:
            for value in values:
                with suppress(InputError):  # binding the condition says what is wrong, if anything
                    named.setdefault(index, []).append(read_named(feature, value))
    return closed_for(scope.admit(named), condition)


def closed_for(scope: Scope, condition: Condition) -> Scope:
    """The scope without the stand-ins of the lists whose numbers a condition compares.

    One stand-in cannot speak for unseen numbers on both sides of a limit.
    """
    terms = (term for atom in atoms(condition) if isinstance(atom, Compare) for term in atom.terms)
    closed: dict[int, Feature] = {}
    for index in sorted({scope.index(name) for name, _ in terms if isinstance(name, str)}):
        if isinstance(old := scope.features[index], Categorical) and old.unseen is not None:
            options: Any = old.options | {"unseen": None, "special": (*old.special, old.unseen)}
            closed[index] = Categorical(old.name, old.values, **options)
    return scope.with_features(closed)


def _mentions(scope: Scope, condition: Condition) -> Iterator[tuple[str, Iterable[Any]]]:
    """The values that tests of one feature name. `x > 9` beyond the range names the next too."""
    for atom in atoms(condition):
        if isinstance(atom, Among):
            yield atom.name, atom.values
            continue
        match atom.terms:
            case [(str(name), factor)] if factor:
                feature, limit = scope.features[scope.index(name)], Fraction(atom.limit, factor)
                if not feature.inferred:
                    continue
                number = feature.numeric if isinstance(feature, Binary) else feature
                with suppress(InputError):
                    edge: Any = number.read(limit)
                    yield name, [edge]
                    axis, ends = admitting(number, [edge]).axis, number.axis.domain
                    if atom.strict and (edge > ends[-1][1] if factor > 0 else edge < ends[0][0]):
                        yield name, [axis.above(edge) if factor > 0 else axis.below(edge)]
