"""The property that a network's outputs never meet a condition, as tests of its scores.

Plain outputs are the scores, so each comparison is one test. A Softmax or LogSoftmax keeps the
order of the scores, but in floats it can merge two that are very close, or two that are both far
below the largest. Outside those cases different scores give different outputs, as long as the
runtime's exponential is right to 1 part in 2^16; a float32 one is right to about 1 in 2^23.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from threshproof.circuit.gates import Gate, all_of, any_of
from threshproof.circuit.layers import Margin
from threshproof.circuit.lowering import compiled, without_rounding
from threshproof.circuit.problem import Problem
from threshproof.circuit.simplify import simplify
from threshproof.conditions.trees import Compare, Condition, Junction, atoms
from threshproof.core.axes import Axis, Point
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number, to_integers
from threshproof.model.binding import InBox, meets
from threshproof.model.scope import Scope
from threshproof.properties.outcomes import Outcome, Property

T = TypeVar("T")

_APART = Fraction(1, 2**13)
"""Scores that differ by this much give outputs in the same order, unless both underflow."""
_FAR = 64
"""A score that trails the largest by no more than this has an output with full precision."""


@dataclass(frozen=True)
class _Clause:
    needs_all: bool
    parts: tuple["_Formula", ...]


_Formula: TypeAlias = Margin | _Clause


def _joined(needs_all: bool, parts: Iterable[_Formula]) -> _Formula:
    """Of several tests of one sum, an "and" needs just the hardest, and an "or" the easiest."""
    kept: dict[object, Any] = {}
    for part in parts:
        is_alike = isinstance(part, _Clause) and part.needs_all == needs_all
        for each in part.parts if isinstance(part, _Clause) and is_alike else [part]:
            key = each.factors if isinstance(each, Margin) else each
            if isinstance(each, Margin) and key in kept:
                choose = min if needs_all else max
                each = choose(
                    each, kept[key], key=lambda margin: (margin.constant, not margin.strict)
                )
            kept[key] = each
    return next(iter(kept.values())) if len(kept) == 1 else _Clause(needs_all, (*kept.values(),))


def _negated(formula: _Formula) -> _Formula:
    if isinstance(formula, _Clause):
        return _Clause(not formula.needs_all, tuple(map(_negated, formula.parts)))
    factors = tuple((place, -factor) for place, factor in formula.factors)
    return Margin(factors, not formula.strict, -formula.constant)


def _folded(formula: _Formula, test: Callable[[Margin], T], ways: Mapping[bool, Any]) -> T:
    if isinstance(formula, Margin):
        return test(formula)
    whole: T = ways[formula.needs_all](_folded(part, test, ways) for part in formula.parts)
    return whole


@dataclass(frozen=True)
class Unreachable(Property):
    """No input in a box gives outputs that meet `unsafe`, whose sums are of Y_0, Y_1, ...

    The outputs are the "scores", or the `function` of them that is named.
    """

    condition: InBox
    unsafe: Condition
    function: str

    def __post_init__(self) -> None:
        for atom in atoms(self.unsafe) if self.function != "scores" else ():
            if self.function == "Sigmoid":
                raise InputError(
                    f"{quoted(str(atom))} compares outputs of a Sigmoid, which saturates in "
                    "floats; state it of the scores before the Sigmoid"
                )
            if _pair(atom) is None:
                raise InputError(
                    f"{quoted(str(atom))} depends on the values of a {self.function}, and only "
                    "their order is modelled; compare one output with another"
                )

    @property
    def rounds(self) -> bool:
        return self.compiled.rounds or self.function != "scores"

    @cached_property
    def assumed(self) -> Scope:
        """The box gives the ranges."""
        features = list(map(copy, self.scope.features))
        for place, domain in self.condition.box.items():
            [(low, high)], dtype = domain, features[place].axis.dtype
            vars(features[place]).update(low=low, high=high, axis=Axis(domain, dtype))
        return Scope(tuple(features), self.scope.conditions, self.scope.source)

    def breach(self, *, surely: bool) -> Gate:
        def test(margin: Margin) -> Gate:
            return self.compiled.passing(margin, surely=surely)

        met = _folded(self._formula(self.unsafe, surely), test, {True: all_of, False: any_of})
        return all_of([self.premise, met])

    def _breaches(self, surely: bool) -> Problem:
        return simplify(self.axes, self.breach(surely=surely), self.compiled)

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        """In place of classes: whether the outputs are unsafe, for each way that they may round."""
        passes = self.compiled.at(point).passes

        def is_unsafe(surely: bool) -> bool:
            formula = self._formula(self.unsafe, surely)
            return _folded(formula, lambda x: passes(x, surely=surely), {True: all, False: any})

        return [(point, [True] if is_unsafe(True) else sorted({False, is_unsafe(False)}))]

    def is_broken(self, outcomes: list[list[Any]]) -> bool:
        return outcomes[0] == [True]

    def outputs(self, point: Point) -> list[float]:
        """The outputs in exact arithmetic, to the precision of a float."""
        scores = self.compiled.at(point).scores
        exact = compiled(self.model, without_rounding(self.model, self.scope))
        scores = scores or exact.at(point).scores or []
        if self.function == "scores":
            return list(map(float, scores))
        leads = [float(score - max(scores)) for score in scores]
        total = math.log(math.fsum(map(math.exp, leads)))
        return [math.exp(x - total) if self.function == "Softmax" else x - total for x in leads]

    @property
    def implied(self) -> Outcome | None:
        """The claim "the class is always this", if the unsafe outputs are any other reaching it."""
        is_list = isinstance(self.unsafe, Junction) and self.unsafe.word == "or"
        tests = self.unsafe.parts if is_list else [self.unsafe]  # type: ignore[attr-defined]
        pairs = {None if getattr(test, "strict", True) else _pair(test) for test in tests}
        for own in range(len(self.model.classes)):
            if pairs == {(rival, own) for rival in self.compiled.rivals(own)}:
                return Outcome(self.model, self.scope, self.condition, own, always=True)
        return None

    def __str__(self) -> str:
        text = str(self.unsafe)
        unsafe = f"give {text}" if len(text) < 80 else "meet the spec's condition"
        return self._saying(f"the outputs never {unsafe}")

    def _formula(self, test: Condition, surely: bool) -> _Formula:
        """Tests that imply the condition if `surely`, and otherwise that follow from it."""
        if isinstance(test, Junction):
            return _joined(test.word == "and", (self._formula(part, surely) for part in test.parts))
        assert isinstance(test, Compare)
        if self.function == "scores" or not (pair := _pair(test)):
            factors = {int(str(name)[2:]): factor for name, factor in test.terms}
            return self._margin(factors, test.limit, strict=test.strict)
        high, low = pair
        if test.strict:
            return _negated(self._reaches(low, high, not surely))
        return self._reaches(high, low, surely)

    def _reaches(self, high: int, low: int, surely: bool) -> _Formula:
        """One output of a Softmax is at least another."""
        last, margin = self.compiled.layers[-1], {high: 1, low: -1}
        if surely:  # scores that are exact and whole are equal or far apart
            is_coarse = not self.model.is_additive and last.scale * _APART <= 1
            is_exact = is_coarse and not (last.rounding[high] or last.rounding[low])
            return self._margin(margin, 0 if is_exact else _APART)
        if low not in self._underflows:
            tops = self.compiled.rivals(low)
            self._underflows[low] = [self._margin({top: 1, low: -1}, _FAR) for top in tops]
        return _joined(False, [self._margin(margin, -_APART), *self._underflows[low]])

    @cached_property
    def _underflows(self) -> dict[int, list[_Formula]]:
        """For each output, the tests that some other score is far above its own."""
        return {}

    def _margin(
        self, factors: Mapping[int, Number], limit: Number, *, strict: bool = False
    ) -> _Formula:
        """The test that a sum of scores reaches a limit."""
        if not factors:
            return _Clause(limit < 0 if strict else limit <= 0, ())
        constant = -limit * self.compiled.layers[-1].scale
        extra = [constant] * self.model.is_additive
        whole, scale = to_integers([*factors.values(), *extra], limited=False)
        constant *= scale
        if not self.model.is_additive:  # the sum is whole
            constant, strict = math.ceil(constant) - 1 if strict else math.floor(constant), False
        return Margin(tuple(zip(factors, whole, strict=False)), strict, int(constant))


@dataclass(frozen=True)
class UnreachableInAll(Unreachable):
    """Each of several `boxes` never gives its own unsafe outputs. `condition` is their hull."""

    boxes: tuple[Unreachable, ...]

    @cached_property
    def _in_one_scope(self) -> list[Unreachable]:
        return [replace(box, scope=self.scope) for box in self.boxes]

    def breach(self, *, surely: bool) -> Gate:
        return any_of(box.breach(surely=surely) for box in self._in_one_scope)

    def outcomes(self, point: Point) -> list[tuple[Point, list[Any]]]:
        around = (box for box in self._in_one_scope if meets(box.condition, self.scope, point))
        # Surely safe, in doubt and surely unsafe are in that order as lists, too.
        return [(point, max((box.outcomes(point)[0][1] for box in around), default=[False]))]

    @property
    def implied(self) -> None:
        return None

    def __str__(self) -> str:
        return self._saying("the outputs never meet that box's condition")


def _pair(test: Condition) -> tuple[int, int] | None:
    """The two outputs of a comparison that says only that the first is above the second."""
    if not isinstance(test, Compare) or test.limit or len(test.terms) != 2:
        return None
    (low, minus), (high, plus) = sorted(test.terms, key=lambda term: term[1])
    return (int(str(high)[2:]), int(str(low)[2:])) if plus == -minus else None
