"""A network against a VNN-LIB specification."""

import math
import os
from fractions import Fraction
from functools import cache
from itertools import count
from typing import Any

from threshproof.conditions.trees import Junction
from threshproof.core.axes import LARGEST, Axis, Domain, Dtype, Point
from threshproof.core.budget import Budget, paced
from threshproof.core.errors import InputError, located
from threshproof.core.numbers import Number, exact, to_text
from threshproof.formats.files import PathLike
from threshproof.formats.vnnlib import Edge, Spec, read_spec
from threshproof.importers.onnx_graph.importer import from_onnx
from threshproof.model.binding import InBox
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.model.rounding import about_box
from threshproof.properties.outputs import Unreachable
from threshproof.queries.choose import Choice
from threshproof.queries.verdicts import decide
from threshproof.results.vnnlib import SpecVerdict


def verify_spec(network: Any, path: PathLike, engine: Choice, budget: Budget) -> SpecVerdict:
    """`network` is an ONNX file or ModelProto, or a model that was imported from one."""
    spec = read_spec(path)
    model = network if isinstance(network, Model) else _imported(network, spec, path)
    with located(path):
        claim = _claim(model, spec, os.path.basename(path))
    found = decide(claim, engine, budget)
    values = found.counterexample
    point = tuple(map(cache(exact), values.values())) if values else None
    return SpecVerdict(
        verdict=found.verdict,
        claim=claim,
        engine=found.engine,
        stopped=found.stopped,
        counterexample=values and {f"X_{i}": x for i, x in enumerate(values.values())},
        point=point,
        decimals=point and _decimals(point, model, spec),
    )


def _imported(network: Any, spec: Spec, path: PathLike) -> Model:
    """The network over a range that holds all of the spec's, and 0, as they may hold no float."""
    low, high = min(spec.lows.values())[0], -min(spec.highs.values())[0]
    if max(low, -low, high, -high) > LARGEST["float64"]:
        raise InputError(f"{path}: its bounds are too large for any float")
    domain = float(min(low, high, 0)), float(max(low, high, 0))
    return from_onnx(network, domain=domain, cutoff=0 if len(spec.outputs) == 1 else None)


def _claim(model: Model, spec: Spec, name: str) -> Unreachable:
    if not model.source or not model.source.outputs:
        raise InputError(
            "a spec speaks of an ONNX graph's scores, or of their Softmax in float32 or float64, "
            "and this model's outputs are something else"
        )
    sizes = len(model.features), len(model.layers[-1])
    if sizes != (len(spec.inputs), len(spec.outputs)):
        raise InputError(
            f"it has {len(spec.inputs):,} inputs and {len(spec.outputs):,} outputs, "
            f"and the network has {sizes[0]:,} and {sizes[1]:,}"
        )
    least, box, outside = cache(_least), dict[int, Domain](), dict[int, Any]()
    for place, feature in enumerate(paced(model.features)):
        if not isinstance(feature, Numeric) or feature.dtype == "int":
            raise InputError(
                "its inputs are floats, and the model's are not; "
                "give the ONNX file, or convert it with a range such as 0.0:1.0"
            )
        lows, highs = spec.lows[place], spec.highs[place]
        if lows[0] >= -highs[0] and not _is_decimal_within(lows[0], lows, highs):
            ends = f"{to_text(lows[0])} and {to_text(-highs[0])}"
            raise InputError(f"no decimal lies between the bounds of X_{place}, {ends}")
        low, high = least(feature.dtype, lows), -least(feature.dtype, highs)
        box[place] = ((low, high),)
        if low < feature.low or high > feature.high:
            outside[place] = low, high
    function, scope = model.source.outputs, about_box(model, model.scope.admit(outside), box)
    unsafe = spec.tests[0] if len(spec.tests) == 1 else Junction("and", tuple(spec.tests))
    inputs = InBox(scope, box, None, f"the input is in the box of {name}")
    return Unreachable(model, scope, inputs, unsafe, function)


def _roundings(dtype: Dtype, number: Number) -> set[Number]:
    """The nearest float, and the one that a runtime gets by reading a float64 first."""
    return set(map(Axis((), dtype).nearest, (number, Axis((), "float64").nearest(number))))


def _least(dtype: Dtype, edge: Edge) -> Number:
    """The least float that a number within a lower bound is rounded to."""
    number, is_open = edge
    if is_open:  # a step too small to reach the next midpoint of two floats
        number += Fraction(1, number.denominator * 2**1076)
    return min(_roundings(dtype, number))


def _is_decimal_within(number: Number, low: Edge, high: Edge) -> bool:
    is_decimal = pow(10, number.denominator.bit_length(), number.denominator) == 0
    return is_decimal and (number, False) >= low and (-number, False) >= high


def _decimals(point: Point, model: Model, spec: Spec) -> Point:
    decimal = cache(_decimal)
    return tuple(
        decimal(model.scope.axes[place].dtype, x, spec.lows[place], spec.highs[place])
        for place, x in enumerate(point)
    )


def _decimal(dtype: Dtype, x: Number, low: Edge, high: Edge) -> Number:
    """A decimal within the bounds that is rounded to the float `x`, which may lie just outside."""
    if _is_decimal_within(x, low, high):
        return x
    if (x, False) >= low:
        return -_decimal(dtype, -x, high, low)
    if _is_decimal_within(low[0], low, high):
        return low[0]
    nearer = (Fraction(math.floor(low[0] * 10**places) + 1, 10**places) for places in count())
    return next(n for n in nearer if _is_decimal_within(n, low, high) and x in _roundings(dtype, n))
