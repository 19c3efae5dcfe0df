"""Activations: the tests that a tensor's entries pass or fail become a layer of units."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from threshproof.formats.onnx_graph.bounds import Bound
from threshproof.formats.onnx_graph.tensors import Tensor
from threshproof.formats.rounding import FLOAT32, grain
from threshproof.model.errors import InputError
from threshproof.model.layers import Layer
from threshproof.model.numbers import Number


class _Unit(NamedTuple):
    """The test `weights·inputs + bias >= 0`, or `> 0`, with both bounds on the sum's error."""

    weights: tuple[int, ...]
    bias: Number
    strict: bool
    rounding: Number
    drift: Number = 0


def stepped(x: Tensor, kinds: tuple[bool, ...], low: int, high: int, dtype: str) -> Tensor:
    """The activation that climbs from `low` to `high`, in one step for each of `kinds`.

    A step is at "0 or more", or if its kind is True, at "above 0". Sign has both, and they merge
    when no input can tell them apart. Should rounding or a wider type then give a sum of 0, the
    merged unit is in doubt, and later layers allow for every value from `low` to `high`.
    """
    units: list[_Unit] = []
    owners: list[int] = []
    for entry, row in enumerate(x.matrix):
        made = dict.fromkeys(_units(x, entry, row, kinds))
        units += made
        owners += [entry] * len(made)
    drift = max(unit.drift for unit in units)
    weights, biases, strict, rounding, _ = zip(*(_scaled(u, drift) for u in units), strict=True)
    layer = Layer(weights, biases, strict=strict, rounding=rounding)
    check_cancelling(x, layer)
    count = len(x.factors)
    rows = (np.arange(count)[:, None] == owners).astype(int)
    return Tensor(
        x.batch,
        x.shape,
        np.array([Fraction(high - low, int(steps)) for steps in rows.sum(axis=1)], object),
        np.full(count, low, object),
        Bound(dtype, np.ones(count, object), np.zeros(count, object), grain([low, high])),
        rows=rows.astype(object),
        layers=(*x.layers, layer),
        drift=x.drift or drift,
    )


def check_cancelling(x: Tensor, layer: Layer) -> None:
    """A feature with no weight is taken not to matter, so it must not move the rounding either."""
    if x.reads is not None and not x.layers and (x.loose or any(layer.rounding)):
        live = x.factors != 0
        for index in np.flatnonzero(x.reads[live].any(axis=0) & ~(x.rows[live] != 0).any(axis=0)):
            raise InputError(f"the weights of input {index} cancel, so it acts only by rounding")


def _units(x: Tensor, entry: int, row: Any, kinds: tuple[bool, ...]) -> list[_Unit]:
    """An entry's steps, in lowest terms."""
    factor = x.factors[entry]
    common = math.gcd(*row) if factor else 0
    size = abs(factor) * common or 1
    weights = tuple(row // (common if factor > 0 else -common) if common else row * 0)
    bias, error = Fraction(x.offsets[entry]) / size, Fraction(x.bound.errors[entry]) / size
    is_whole, nearest = x.is_whole or not common, round(bias) if common else 0
    gap = abs(bias - nearest)
    if is_whole and gap > error:  # no sum can come near the step
        error = Fraction(0)
    if x.loose and (drift := Fraction(x.loose.errors[entry]) / size):
        kinds = (False,) if is_whole and gap else kinds
        short, slack = _shortened(bias, error or drift) if error or is_whole else (bias, 0)
        rounding = _above(error + slack) if error else 0
        return [_Unit(weights, short, kind, rounding, _above(drift + slack)) for kind in kinds]
    if not error:
        wholes = [math.ceil(bias) - 1 if kind else math.floor(bias) for kind in kinds]
        if x.loose:  # a constant, which must stay clear of the band that widening gives every unit
            return [_Unit(weights, 1 if n >= 0 else -1, False, 0, FLOAT32) for n in wholes]
        return [_Unit(weights, whole, False, 0) for whole in wholes]
    # The band covers the whole sums within reach. It ends between two, so Sign's are equal.
    band = math.floor(error + gap) + Fraction(1, 2)
    if gap:
        return [_Unit(weights, nearest + Fraction(1 if bias > nearest else -1, 4), False, band)]
    return [_Unit(weights, nearest, kind, band) for kind in kinds]


def _shortened(bias: Fraction, error: Fraction) -> tuple[Fraction, Fraction]:
    """A shorter bias that is on the same side of every whole number, and a bound on the move."""
    grid = min(Fraction(1), _power(error) / 64)
    return (bias // grid + Fraction(1, 2)) * grid if bias % grid else bias, grid / 2


def _above(error: Fraction) -> Fraction:
    """A short number that is larger. A sum that is surely at least 0 is then surely above it."""
    grid = _power(error) / 64
    return (error // grid + 1) * grid


def _power(value: Number) -> Fraction:
    """A power of two within a factor of two of the value."""
    return Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length())


def _scaled(unit: _Unit, drift: Number) -> _Unit:
    """A model has one drift for its whole first layer, so each unit is scaled up to about that."""
    factor = 1 << (drift // unit.drift).bit_length() - 1 if unit.drift else 1
    weights = tuple(weight * factor for weight in unit.weights) if factor > 1 else unit.weights
    return unit._replace(weights=weights, bias=unit.bias * factor, rounding=unit.rounding * factor)
