"""An event that depends on the features only through a few sums."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, Steps
from threshproof.circuit.simplify import inliner
from threshproof.model.matrices import Array

MOST_SUMS = 3
_MOST_TESTS = 8
_MOST_UNITS = 64


class Cutoff(NamedTuple):
    """A sum passes if it is at least `value`, or above it if `strict`."""

    value: Fraction
    strict: bool


class SumTest(NamedTuple):
    """A test of the sum at `place`. It surely passes from `sure`, and may pass from `maybe`."""

    place: int
    sure: Cutoff
    maybe: Cutoff


class Event(NamedTuple):
    """`truth` has an axis of two entries for each test: where it fails, and where it passes."""

    sums: list[Gate]
    tests: list[SumTest]
    truth: Array

    @property
    def features(self) -> list[int]:
        return sorted({feature for gate in self.sums for feature in gate.features})


def event_of(
    gates: Sequence[Gate], doubts: Sequence[int], holds: Callable[[tuple[bool, ...]], bool]
) -> Event | None:
    """The event that `holds` of some gates' values, or None if they have too many sums.

    The gates read only features. Each may also pass when its sum is its doubt short.
    """
    if not 0 < len(gates) <= _MOST_TESTS:
        return None
    places: dict[object, int] = {}
    sums, tests, reversed_tests = list[Gate](), list[SumTest](), list[int]()
    for gate, doubt in zip(gates, doubts, strict=True):
        total, factor = _in_lowest_terms(gate)
        key = frozenset(total.slopes.items()), frozenset(total.tables.items())
        if key not in places:
            places[key] = len(sums)
            sums.append(total)
        strict = gate.strict == (factor > 0)
        maybe, sure = sorted(Fraction(-gate.constant - short, factor) for short in (0, doubt))
        if factor < 0:  # the gate passes where the test of the sum fails
            reversed_tests.append(len(tests))
        tests.append(SumTest(places[key], Cutoff(sure, strict), Cutoff(maybe, strict)))
    if len(sums) > MOST_SUMS:
        return None
    truth = np.array([holds(values) for values in product((False, True), repeat=len(gates))])
    return Event(sums, tests, np.flip(truth.reshape((2,) * len(gates)), tuple(reversed_tests)))


def passing(circuit: Circuit) -> Event | None:
    """The event that a circuit passes, if each gate reads just features or just other gates."""
    layers = circuit.network.layers if circuit.network and circuit.units else ()
    if layers and (len(layers[0]) > _MOST_TESTS or sum(map(len, layers)) > _MOST_UNITS):
        return None
    stack, seen, inlined = [circuit.given], dict[Gate, Gate](), inliner(circuit.axes)
    while stack:
        if (gate := stack.pop()) not in seen:
            as_sum = inlined(gate)  # a count of tests, each of one feature, is a sum too
            seen[gate] = gate if as_sum.links else as_sum
            stack += seen[gate].links
    readers = {gate: own for gate, own in seen.items() if own.slopes or own.tables}
    if any(own.links for own in readers.values()):
        return None
    holds = partial(_output, circuit.given, seen, list(readers))
    return event_of(list(readers.values()), [0] * len(readers), holds)


def _output(
    output: Gate, forms: dict[Gate, Gate], readers: list[Gate], values: tuple[bool, ...]
) -> bool:
    """The output's value, from those of the gates that read features."""
    known = dict(zip(readers, values, strict=True))

    def passes(gate: Gate) -> bool:
        if gate not in known:
            form = forms[gate]
            linked = sum(weight for link, weight in form.links.items() if passes(link))
            known[gate] = form.passes(form.constant + linked)
        return known[gate]

    return passes(output)


def _in_lowest_terms(gate: Gate) -> tuple[Gate, int]:
    """The gate's sum without its constant, over a factor. Multiples of one sum come out alike."""
    weights = [gate.slopes[feature] for feature in sorted(gate.slopes)]
    weights += [score for feature in sorted(gate.tables) for score in gate.tables[feature].scores]
    factor = math.gcd(*weights) or 1
    if next(filter(None, weights), 0) < 0:
        factor = -factor
    slopes = {feature: slope // factor for feature, slope in gate.slopes.items()}
    tables = {
        feature: Steps(table.cuts, tuple(score // factor for score in table.scores))
        for feature, table in gate.tables.items()
    }
    return Gate(slopes, tables), factor
