"""The element-wise operators, each as one more link of a chain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.formats.onnx_graph import elementwise as each
from threshproof.formats.onnx_graph.activations import staircase
from threshproof.formats.onnx_graph.bounds import limits
from threshproof.formats.onnx_graph.chains import Chain
from threshproof.formats.onnx_graph.graph import Node
from threshproof.formats.onnx_graph.support import (
    ELEMENT_TYPES,
    FLOATS,
    NUMBERS,
    OPERATORS,
    QONNX,
    type_of,
)
from threshproof.formats.onnx_graph.tensors import Tensor
from threshproof.model.errors import InputError, located
from threshproof.model.matrices import Array

_COMPARISONS = {
    "Greater": (1, True),
    "GreaterOrEqual": (1, False),
    "Less": (-1, True),
    "LessOrEqual": (-1, False),
}
_EXACT = {"Sign": np.sign, "Round": np.rint, "Floor": np.floor, "Ceil": np.ceil}
_SWAPPABLE = ("Add", "Sub", "Mul", "Min", "Max", *_COMPARISONS)
_MOST_GROWTH = 16
"""By how much ranges can widen if an unbounded sum is added to an activation and taken away."""


def unsupported() -> InputError:
    return InputError("it is not supported on these inputs")


def spread(constant: Any, shape: tuple[int, ...]) -> Array:
    """A constant's one value, or its value for each entry of a row."""
    try:
        values = np.broadcast_to(constant, (1, *shape))
    except ValueError:
        raise InputError(f"a constant of shape {np.shape(constant)} does not fit {shape}") from None
    return np.ravel(constant if np.size(constant) == 1 else values).astype(float)


def finite(values: Array) -> Array:
    for value in values[~np.isfinite(values)]:
        raise InputError(f"{value} is not a finite number")
    return values


def settled_by(chain: Chain, place: str) -> Chain:
    """The chain, to be read as a staircase, with the node to blame if it is none."""

    def settle() -> Tensor:
        with located(place):
            return staircase(chain)

    return replace(chain, settle=settle, is_affine=False, squashed=None)


def _affine(
    x: Chain, place: str, change: Callable[..., Tensor], link: Any, dtype: str, *constants: Array
) -> Chain:
    """An affine operator. After a sum it is no link, as a runtime may fold it into the weights.

    Elsewhere it is both: a link for any step that follows, and else a change to the tensor.
    """
    constants = tuple(map(finite, constants))
    if x.is_affine:
        y = change(x.tensor, *constants)
        if y.matrix is not None or dtype not in ("float32", "float64"):
            return Chain.of(y)
        return replace(x.then(link, dtype, *constants), settle=lambda: y)

    def settle() -> Tensor:
        tensor = x.tensor
        with located(place):
            return change(tensor, *constants)

    return replace(x.then(link, dtype, *constants), settle=settle, squashed=None)


def blurred(x: Chain, place: str, share: float, amount: float) -> Chain:
    """The chain, off by a further share of its size and an amount."""

    def change(tensor: Tensor, *_: Array) -> Tensor:
        return tensor.bounded(lambda bound: bound.blurred(share, amount))

    return _affine(x, place, change, each.blur, x.dtype, np.array([share]), np.array([amount]))


def linked(node: Node, arguments: list[Any]) -> Chain:
    """An element-wise operator on one chain and constants."""
    operator, attributes, place = node.operator, node.attributes, node.place
    is_swapped = operator in _SWAPPABLE and isinstance(arguments[0], np.ndarray)
    x, *given = arguments[::-1] if is_swapped else arguments
    if not isinstance(x, Chain) or not all(isinstance(c, np.ndarray | None) for c in given):
        raise unsupported()
    if operator == "BatchNormalization":
        given = [c.reshape(-1, *[1] * (len(x.shape) - 1)) for c in given]
    if x.batch is None and any(np.ndim(c) > len(x.shape) for c in given):
        x = x.take(np.arange(np.prod(x.shape)).reshape(x.shape), 1)  # it adds the axis of rows
    constants: list[Any] = [c if c is None else spread(c, x.shape) for c in given]

    def affine(change: Any, link: Any, *constants: Any, dtype: str = "") -> Chain:
        return _affine(x, place, change, link, dtype or x.dtype, *map(np.atleast_1d, constants))

    def step(link: Any, *constants: Any, dtype: str = "") -> Chain:
        is_test = operator in ("Sign", "BipolarQuant", *_COMPARISONS)
        arrays = (np.atleast_1d(constant).astype(float) for constant in constants)
        return settled_by(x.then(link, dtype or x.dtype, *arrays, is_test=is_test), place)

    match operator, constants:
        case "Add", [c]:
            return affine(Tensor.plus, each.add, c)
        case "Sub", [c] if is_swapped:
            return affine(Tensor.taken_from, each.take_from, c)
        case "Sub", [c]:
            return affine(Tensor.plus, each.add, -c)
        case "Neg", []:
            return affine(Tensor.times, each.multiply, -1.0)
        case "Mul", [c]:
            return affine(Tensor.times, each.multiply, c)
        case "Div", [c] if c.all():
            return affine(Tensor.over, each.divide, c)
        case "BatchNormalization", [scale, shift, mean, variance] if x.batch is not None:
            total = variance + attributes["epsilon"]
            if total.min() <= 0:
                raise InputError("a variance is not positive")
            return affine(Tensor.normalised, each.normalise, scale, shift, mean, total)
        case "Scaler", [] if len(x.shape) == 1:
            x = affine(lambda y: y.cast("float32"), each.cast, dtype="float32")
            x = affine(Tensor.plus, each.add, -spread(attributes["offset"], x.shape))
            return affine(Tensor.times, each.multiply, spread(attributes["scale"], x.shape))
        case "Cast", []:
            if (dtype := ELEMENT_TYPES[attributes["to"]]) == "string":
                raise InputError("a cast of numbers to string is not supported")
            if x.is_affine or dtype in FLOATS:
                return affine(lambda y: y.cast(dtype), each.cast, dtype=dtype)
            if dtype == "bool" and x.ends().min() < 0:
                raise InputError("a cast of negative numbers to bool is not supported")
            return step(each.cast, dtype=dtype)
        case _, [] if operator in _EXACT:
            return step(lambda values, _: (_EXACT[operator](values), 0))
        case _, [c] if operator in _COMPARISONS:
            way, strict = _COMPARISONS[operator]
            return step(each.compare, finite(c), -way if is_swapped else way, strict, dtype="bool")
        case "Where", [on, off] if type_of(given[0]) in (*NUMBERS, "bool"):
            return step(each.select, finite(on), finite(off), dtype=type_of(given[0]))
        case "Not", []:
            return step(each.select, 0, 1)
        case "Relu", []:
            return step(each.clip, 0, np.inf)
        case "Min", [c]:
            return step(each.clip, -np.inf, c)
        case ("Max", [_]) | ("Clip", _):
            low, high = (*constants, None, None)[:2]
            return step(
                each.clip, -np.inf if low is None else low, np.inf if high is None else high
            )
        case ("LeakyRelu", []) | ("PRelu", [_]):
            if np.min(slope := constants[0] if constants else attributes["alpha"]) < 0:
                raise InputError("a negative slope is not supported")
            return step(each.leak, slope)
        case "Tanh", []:
            return step(each.tanh)
        case "Sigmoid", []:
            return replace(step(each.sigmoid), squashed=x if x.is_affine else None)
        case _, [_, *_] if OPERATORS[operator].domain == QONNX:

            def quantise(values: Array, dtype: str, *rest: Array) -> each.Result:
                typed = (array.astype(dtype) for array in (values, *rest))
                return each.quantised(operator, attributes, *typed).astype(float), 0

            return step(quantise, *map(finite, constants))
    raise unsupported()


@dataclass(frozen=True)
class Mixture:
    """A sum of chains, times whole numbers, that a runtime computes to within `error`.

    Nothing can read it until all but one cancel, as in `x + (sign(x) - x)`.
    """

    terms: dict[Chain, int]
    size: float
    error: float
    growth: float
    dtype: str


def mixed(node: Node, arguments: list[Chain | Mixture]) -> Chain | Mixture:
    """The sum or difference of two computed tensors."""
    first, second = (x if isinstance(x, Mixture) else _mixture(x) for x in arguments)
    terms = dict(first.terms)
    for chain, count in second.terms.items():
        terms[chain] = terms.get(chain, 0) + (count if node.operator == "Add" else -count)
    if len({(x.batch, x.shape) for x in terms}) > 1 or first.dtype not in ("float32", "float64"):
        raise unsupported()
    size, (unit, _, largest) = first.size + second.size, limits(first.dtype)
    if not size < largest:
        raise InputError(f"its values could overflow {first.dtype}")
    error = first.error + second.error + 2 * unit * size
    growth = min(first.growth, second.growth)
    terms = {chain: count for chain, count in terms.items() if count}
    if list(terms.values()) != [1]:
        return Mixture(terms, size + error, error, growth, first.dtype)
    (x,) = terms
    origin = x.base.origin
    base = replace(x.base, start=origin._replace(growth=min(growth, origin.growth)))
    x = replace(x, base=base).then(each.blur, x.dtype, np.zeros(1), np.array([error]))
    return settled_by(x, node.place)


def _mixture(x: Chain) -> Mixture:
    growth = _MOST_GROWTH if x.base.loose else 1
    size = float(abs(x.ends(growth)).max())
    is_bounded = not x.base.loose or abs(x.ends()).max() <= size
    return Mixture({x: 1}, size, 0, np.inf if is_bounded else growth, x.dtype)
