"""Counterexamples that can be read. Engines give the ends of bins, such as 1.8e308 or 10.49999."""

import math
from collections.abc import Sequence
from fractions import Fraction

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate
from threshproof.model.axes import Axis, Point
from threshproof.model.features import Numeric, ordinary
from threshproof.model.model import Model
from threshproof.model.numbers import Number

_MOST_DIGITS = 6
_MOST_PLACES = 17


def shortened(row: Point, models: Sequence[Model], premise: Gate) -> Point:
    """A row with shorter numbers, which neither the models nor the premise tell from `row`."""
    if any(model.layers[0].matrix for model in models):  # its inputs have slopes, and are many
        return row
    model, short = models[0], list(row)
    sums = [gate for each in models for gate in each.sums]
    conditions = Circuit(model.axes, premise)
    sloped = {f for gate in (*sums, *conditions.gates) for f in gate.slopes}
    cuts = conditions.cuts()
    for f, (feature, code) in enumerate(zip(model.features, row, strict=True)):
        if isinstance(feature, Numeric) and f not in sloped and not _is_short(code, feature.axis):
            for low, high in feature.axis.cells(
                [*feature.cuts, *cuts.get(f, ())], ordinary(feature)
            ):
                if low <= code <= high:
                    short[f] = _shortest(low, high, feature.axis, code)
    return tuple(short)


def _is_short(code: Number, axis: Axis) -> bool:
    is_small = max(code, -code) < 10 ** (2 * _MOST_DIGITS)
    return is_small and axis.nearest(Fraction(f"{float(code):.{_MOST_DIGITS}g}")) == code


def _shortest(low: Number, high: Number, axis: Axis, otherwise: Number) -> Number:
    """A number with few decimal places, at the smaller end of a span, or 0 if both are huge."""
    end, inward = (low, math.ceil) if low + high >= 0 else (high, math.floor)
    if low <= 0 <= high and max(end, -end) >= 10 ** (2 * _MOST_DIGITS):
        return 0
    if _is_short(end, axis):
        return end
    for places in range(_MOST_PLACES):
        if low <= (near := axis.nearest(Fraction(inward(end * 10**places), 10**places))) <= high:
            return near
    return otherwise
