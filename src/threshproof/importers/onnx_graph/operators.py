"""What each supported ONNX operator does to a computed value.

An element-wise operator becomes one more link of a chain.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.core.errors import InputError, located
from threshproof.importers.onnx_graph import elementwise as each
from threshproof.importers.onnx_graph.activations import staircase
from threshproof.importers.onnx_graph.chains import MOST_LEVELS, Chain
from threshproof.importers.onnx_graph.decisions import (
    Label,
    Pair,
    Probabilities,
    classified,
    on_label,
)
from threshproof.importers.onnx_graph.graph import Node, runner
from threshproof.importers.onnx_graph.images import average_pooled, mean, padded
from threshproof.importers.onnx_graph.rewrites import MEANS, MOVES
from threshproof.importers.onnx_graph.support import (
    BYTES,
    ELEMENT_TYPES,
    FLOATS,
    INTEGERS,
    LINEAR_QUANTISERS,
    NUMBERS,
    OPERATORS,
    QONNX,
    convolution,
    pool_windows,
    type_of,
)
from threshproof.importers.onnx_graph.tensors import Tensor, check_cells, concatenated
from threshproof.importers.rounding import FLOAT_TYPES
from threshproof.model.matrices import Array, Dense

_SUMS = ("MatMul", "Gemm", "Conv")
_READERS = (*_SUMS, *MEANS, "Pad", "Concat", "Softmax", "LogSoftmax", "ArgMax", "LinearClassifier")
"""These need their inputs to be affine in some layer."""

_COMPARISONS = {
    "Greater": (1, True),
    "GreaterOrEqual": (1, False),
    "Less": (-1, True),
    "LessOrEqual": (-1, False),
}
_EXACT = {"Sign": np.sign, "Round": np.rint, "Floor": np.floor, "Ceil": np.ceil}
_SIGNS = {"Add": 1, "Sub": -1}
_SWAPPABLE = ("Add", "Sub", "Mul", "Min", "Max", *_COMPARISONS)
_MOST_GROWTH = 16
"""By how much ranges can widen if an unbounded sum is added to an activation and taken away."""
RESIDUAL = (
    "it needs a sum of computed tensors. Residual connections are not supported, only sums in "
    "which all but one cancel, as in x + (sign(x) - x), and sums of comparisons of one value that "
    "all go the same way, as in (x > 0) - (x < 0)"
)


@dataclass(frozen=True)
class ChainSum:
    """A sum of chains, times whole numbers, that a runtime computes to within `error`.

    Nothing can read it until all but one cancel, as in `x + (sign(x) - x)`.
    """

    terms: dict[Chain, int]
    size: float
    error: float
    growth: float
    dtype: str


def apply(node: Node, arguments: list[Any], slack: float) -> Any:
    """A node's first output. Each argument is a constant or an earlier node's output.

    The constants may be off by the share `slack`.
    """
    with located(node.place):
        _check_inputs(node.operator, arguments)
        if (result := _unsettled(node, arguments)) is not None:
            return result
    if node.operator in _READERS:  # an activation that is no staircase is the node to blame
        arguments = [x.tensor if isinstance(x, Chain) else x for x in arguments]
    with located(node.place):
        result = _applied(node, arguments)
        if not slack:
            return result
        if node.operator in ("Add", "Sub"):
            constant = next(c for c in arguments if isinstance(c, np.ndarray))
            return blurred(result, node.place, 0, slack * float(abs(constant).max()))
        if node.operator not in ("Mul", "Div", *_SUMS):
            raise InputError("its constant comes from operators on which runtimes differ")
        return blurred(result, node.place, 2 * slack, 0)


def _check_inputs(operator: str, arguments: list[Any]) -> None:
    for value in (x for x in arguments if not isinstance(x, np.ndarray | None)):
        if not OPERATORS[operator].types:
            raise InputError("it is supported only on constants")
        if value.dtype not in OPERATORS[operator].types:
            raise InputError(f"the element type {value.dtype} is not supported")
        if isinstance(value, ChainSum) and operator not in ("Add", "Sub", "Identity"):
            raise InputError(RESIDUAL)
    if operator not in (*MOVES, *LINEAR_QUANTISERS, "ArrayFeatureExtractor", "Pad", "ReduceMean"):
        alike = [x for x in arguments[operator == "Where" :] if x is not None]
        if OPERATORS[operator].domain == QONNX:
            alike = [x for x in alike if type_of(x) not in INTEGERS]
        if len(types := dict.fromkeys(map(type_of, alike))) > 1:
            raise InputError(f"its inputs have different element types: {', '.join(types)}")


def _unsettled(node: Node, arguments: list[Any]) -> Any:
    """The result, if the node can pass on a chain that need not be a staircase."""
    match node.operator, arguments:
        case "Identity" | "Concat", [value]:
            return value
        case "Concat", [Chain(shape=(1,)) as a, Chain(shape=(1,)) as b] if a.base is b.base:
            if _is_probability(b) and a.ways[0] * b.ways[0] < 0:
                _check_axis(a, node.attributes["axis"])
                return None if a.pool else Pair(a, b)
        case "ArgMax", [Pair() as pair]:
            _check_axis(pair.first, node.attributes["axis"])
            return pair.label(bool(node.attributes["select_last_index"]))
        case "ArgMax", [Chain(squashed=Chain())]:
            raise InputError(
                "a Sigmoid gives large scores equal outputs, and the first of those then wins; "
                "export the graph without it"
            )
    return None


def _is_probability(x: Chain) -> bool:
    """Whether a chain ends in a Sigmoid and arithmetic, and so not in steps."""
    arithmetic = (each.add, each.take_from, each.multiply, each.divide, each.cast, each.blur)
    others = [link.function for link in x.links if link.function not in arithmetic]
    return others[-1:] == [each.sigmoid]


def _applied(node: Node, arguments: list[Any]) -> Any:
    operator, attributes = node.operator, node.attributes
    are_constant = all(isinstance(c, np.ndarray | None) for c in arguments[1:])
    match operator, arguments:
        case _, [Label(), *_] | [_, Label()]:
            return on_label(operator, arguments, attributes)
        case "Cast", [Probabilities() as x]:
            if (dtype := ELEMENT_TYPES[attributes["to"]]) not in FLOATS:
                raise InputError(f"a cast of probabilities to {dtype} is not supported")
            return x.held_in(dtype)
        case "QuantizeLinear", [Probabilities(), *_]:
            raise InputError(
                "it gives different probabilities the same code, and the first of those then wins; "
                "export the graph without its Softmax, or quantize it with that in nodes_to_exclude"
            )
        case "Flatten" | "Reshape", [Probabilities(scores) as x, *rest] if are_constant:
            return replace(x, scores=scores.take(*_moved(node, scores, rest)))
        case "ArgMax", [(Tensor() as x) | Probabilities(x)]:
            _check_axis(x, attributes["axis"])
            return Label(x, range(len(x)), "int64", bool(attributes["select_last_index"]))
        case "Softmax" | "LogSoftmax", [Tensor() as x]:
            _check_axis(x, attributes["axis"])
            return Probabilities(x, x.dtype, operator).held_in(x.dtype)
        case "LinearClassifier", [Tensor() as x]:
            return classified(x, attributes)
        case "Concat", _ if all(isinstance(value, Tensor) for value in arguments):
            for value in arguments:
                _check_axis(value, attributes["axis"])
            check_cells(10, sum(map(len, arguments)))
            return Chain.of(concatenated(arguments))
        case _, [Tensor() as x, weights, *biases] if operator in _SUMS and are_constant:
            return Chain.of(_summed(node, x, finite(weights).astype(float), biases))
        case "AveragePool", [Tensor() as x] if x.batch is not None:
            return Chain.of(average_pooled(x, attributes))
        case "GlobalAveragePool", [Tensor() as x] if x.batch is not None:
            return Chain.of(mean(x, np.arange(2, len(x.shape) + 1), keepdims=True))
        case "ReduceMean", [Tensor() as x, np.ndarray() as axes] if x.batch is not None:
            return Chain.of(mean(x, axes, keepdims=bool(attributes["keepdims"])))
        case "Pad", [Tensor() as x, *rest] if x.batch is not None and are_constant:
            return Chain.of(padded(x, attributes["mode"], *rest))
        case "MaxPool", [Chain() as x] if x.batch is not None:
            pool = pool_windows(x.shape, attributes)
            shape = (x.shape[0], *pool.image[4 - len(x.shape) :])
            return settled_by(x.pooled(pool, shape), node.place)
        case _, [Chain() as x, *rest] if operator in MOVES and are_constant:
            moved = x.take(*_moved(node, x, rest))
            return replace(moved, squashed=x.squashed and _applied(node, [x.squashed, *rest]))
        case "Add" | "Sub", [Chain() as a, Chain() as b] if a.can_add(b, _SIGNS[operator]):
            return settled_by(a.added(b, _SIGNS[operator]), node.place)
        case "Add" | "Sub", [Chain() | ChainSum(), Chain() | ChainSum()]:
            return mixed(node, arguments)
    return linked(node, arguments)


def _check_axis(x: Tensor | Chain, axis: int) -> None:
    if len(x.shape) != 1 or axis not in (-1, int(x.batch is not None)):
        raise InputError(f"axis={axis} is not supported here, only the last axis of flat rows")


def _summed(node: Node, x: Tensor, weights: Array, biases: list[Array]) -> Tensor:
    attributes = node.attributes
    if node.operator == "Conv" and x.batch is not None:
        y = x.product(convolution(weights, x.shape, attributes))
        y = replace(y, shape=(y.shape[0], *y.shape[4 - len(x.shape) :]))
        shifts = [spread(c.reshape(-1, *[1] * (len(y.shape) - 1)), y.shape) for c in biases]
        return y.plus(finite(shifts[0])) if shifts else y
    if node.operator != "MatMul" and x.batch is None:
        raise unsupported()
    rows = weights if attributes.get("transB") else weights.T
    if len(x.shape) != 1 or rows.shape[1:] != x.shape or not rows.size:
        raise InputError(f"a matrix of shape {rows.T.shape} does not fit {x.shape}")
    alpha, beta = finite(np.array([[attributes.get(key, 1.0)] for key in ("alpha", "beta")]))
    y = x.product(Dense(rows), foldable=node.operator == "MatMul" or alpha[0] != 1)
    y = y if alpha == 1 else y.times(alpha)
    if biases:
        return y.plus(finite(spread(biases[0], y.shape)) * beta, scaled=abs(beta[0]) != 1)
    return y


def _moved(node: Node, x: Tensor | Chain, constants: list[Any]) -> tuple[Array, int | None]:
    """Where an operator on shapes takes each entry of a row from, and the new `batch`.

    A free number of rows is 1 to Reshape, whose constant may say so, and otherwise several.
    """
    is_reshape = node.operator in ("Flatten", "Reshape")
    height, size = x.batch or (1 if is_reshape or x.batch is None else 3), math.prod(x.shape)
    entries = np.arange(height * size).reshape(x.shape if x.batch is None else (height, *x.shape))
    cause = f"axis={node.attributes['axis']}" if node.operator == "Flatten" else "it"
    if node.operator == "Reshape":
        cause = f"the shape {constants[0].tolist()}"
    if node.operator == "Gather":
        check_cells(entries.size // entries.shape[node.attributes["axis"]], constants[0].size)
    try:
        moved = runner(node)([entries, *constants])[0]
    except InputError:
        raise InputError(f"{cause} does not fit rows of the shape {x.shape}") from None
    moved = np.atleast_1d(moved)  # a squeezed score is a row with no axes
    is_apart = len(moved) == height and moved.size and moved[0].max() < size
    if not is_apart or any((row != moved[0] + i * size).any() for i, row in enumerate(moved)):
        raise InputError(f"{cause} does not keep the rows apart")
    return moved[0], 1 if x.batch is None else x.batch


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


def blurred(x: Chain, place: str, share: float, amount: float | Array) -> Chain:
    """The chain, off by a further share of its size, and an amount that may go by channel."""
    amounts = spread(np.reshape(amount, (-1, *[1] * (len(x.shape) - 1))), x.shape)

    def change(tensor: Tensor, *_: Array) -> Tensor:
        return tensor.bounded(lambda bound: bound.blurred(share, amounts))

    return _affine(x, place, change, each.blur, x.dtype, np.array([share]), amounts)


def linked(node: Node, arguments: list[Any]) -> Chain:
    """An element-wise operator on one chain and constants."""
    operator, attributes, place = node.operator, node.attributes, node.place
    is_swapped = operator in _SWAPPABLE and isinstance(arguments[0], np.ndarray)
    x, *given = arguments[::-1] if is_swapped else arguments
    if not isinstance(x, Chain) or not all(isinstance(c, np.ndarray | None) for c in given):
        raise unsupported()
    if operator == "BatchNormalization":
        given = [c.reshape(-1, *[1] * (len(x.shape) - 1)) for c in given]
    if operator in LINEAR_QUANTISERS:
        scale, zero = each.linear_grid(*given)
        # A runtime drops a Clip whose limits are within 2^-23 of the quantiser's own.
        if scale.size > 1 or scale.min() < 2.0**-20 or type_of(zero) not in BYTES:
            raise InputError("an activation needs one scale of 2^-20 or more, and 8-bit codes")
        given = [scale.reshape(()), zero.reshape(())]
    if operator == "MultiThreshold" and len(given) == 1:
        rank = len(x.shape) + (x.batch is not None)
        given = each.threshold_columns(given[0], rank, attributes["data_layout"])
        if len(given) >= MOST_LEVELS:
            raise InputError(f"it has more than the limit of {MOST_LEVELS - 1} thresholds")
    elif operator == "MultiThreshold":
        raise unsupported()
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
        case "BatchNormalization", [scale, shift, centre, variance] if x.batch is not None:
            total = variance + attributes["epsilon"]
            if total.min() <= 0:
                raise InputError("a variance is not positive")
            return affine(Tensor.normalised, each.normalise, scale, shift, centre, total)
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
        case "QuantizeLinear", [scale, zero]:
            x = step(each.divide, scale)
            return step(each.to_byte, zero, dtype=type_of(given[1]))
        case "DequantizeLinear", [scale, zero]:
            x = affine(lambda y: y.cast("float32"), each.cast, dtype="float32")
            x = affine(Tensor.plus, each.add, -zero)
            return affine(Tensor.times, each.multiply, scale)
        case "MultiThreshold", _:
            x = step(each.count_reached, *map(finite, constants))
            x = affine(Tensor.times, each.multiply, float(attributes["out_scale"]))
            return affine(Tensor.plus, each.add, float(attributes["out_bias"]))
        case _, [_, *_] if OPERATORS[operator].domain == QONNX:

            def quantise(values: Array, dtype: str, *rest: Array) -> each.Result:
                typed = (values.astype(dtype), *rest)
                result = each.quantised(operator, attributes, *typed).astype(float)
                if not each.may_promote(dtype, given):
                    return result, 0
                return result, each.promotion_error(operator, attributes, *typed)

            return step(quantise, *map(finite, constants))
    raise unsupported()


def mixed(node: Node, arguments: list[Chain | ChainSum]) -> Chain | ChainSum:
    """The sum or difference of two computed tensors."""
    first, second = (x if isinstance(x, ChainSum) else _as_sum(x) for x in arguments)
    terms = dict(first.terms)
    for chain, count in second.terms.items():
        terms[chain] = terms.get(chain, 0) + count * _SIGNS[node.operator]
    if len({(x.batch, x.shape) for x in terms}) > 1 or first.dtype not in ("float32", "float64"):
        raise InputError(RESIDUAL)
    size, (unit, _, largest) = first.size + second.size, FLOAT_TYPES[first.dtype]
    if not size < largest:
        raise InputError(f"its values could overflow {first.dtype}")
    error = first.error + second.error + 2 * unit * size
    growth = min(first.growth, second.growth)
    terms = {chain: count for chain, count in terms.items() if count}
    if list(terms.values()) != [1]:
        return ChainSum(terms, size + error, error, growth, first.dtype)
    (x,) = terms
    origin = x.base.origin
    base = replace(x.base, start=origin._replace(growth=min(growth, origin.growth)))
    x = replace(x, base=base).then(each.blur, x.dtype, np.zeros(1), np.array([error]))
    return settled_by(x, node.place)


def _as_sum(x: Chain) -> ChainSum:
    growth = _MOST_GROWTH if x.base.loose else 1
    size = float(abs(x.ends(growth)).max())
    is_bounded = not x.base.loose or abs(x.ends()).max() <= size
    return ChainSum({x: 1}, size, 0, np.inf if is_bounded else growth, x.dtype)
