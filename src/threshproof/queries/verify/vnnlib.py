"""A network against a VNN-LIB specification."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import count
from typing import Any

from threshproof.conditions.trees import Junction
from threshproof.core.axes import LARGEST, Axis, Box, Domain, Dtype, Point
from threshproof.core.budget import Budget, Limit, Stopped, paced
from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.numbers import Number, exact, to_text
from threshproof.formats.files import PathLike, read_bytes
from threshproof.formats.vnnlib import Edge, Spec, UnsafeCase, read_spec
from threshproof.importers.onnx_graph.importer import from_onnx
from threshproof.model.binding import InBox
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.model.rounding import about_box
from threshproof.model.scope import Scope
from threshproof.properties.outputs import Unreachable, UnreachableInAll
from threshproof.queries.choose import Choice
from threshproof.queries.verdicts import decide
from threshproof.results.vnnlib import SpecVerdict

_USEFUL_SECONDS = 0.25


def verify_spec(network: Any, path: PathLike, engine: Choice, budget: Budget) -> SpecVerdict:
    """`network` is an ONNX file or ModelProto, or a model that was imported from one."""
    spec = read_spec(path)
    model = network if isinstance(network, Model) else _imported(network, spec, path)
    with located(path):
        _check_fit(model, spec)
        _check_nodes(network, spec)
        claims, whole = _claims(model, spec, os.path.basename(path))

    def answer(place: int, turn: Budget) -> SpecVerdict:
        return _verdict(claims[place], spec, spec.cases[place], engine, turn)

    return answer(0, budget) if len(claims) == 1 else _of_union(whole, claims, answer, budget)


def _verdict(
    claim: Unreachable, spec: Spec, case: UnsafeCase, engine: Choice, budget: Budget
) -> SpecVerdict:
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
        decimals=point and _decimals(point, claim.model, case),
        headings=tuple(
            f"{each.name} {each.type} [{','.join(map(str, each.shape))}]" for each in spec.variables
        ),
    )


def _of_union(
    whole: Unreachable,
    claims: list[Unreachable],
    answer: Callable[[int, Budget], SpecVerdict],
    budget: Budget,
) -> SpecVerdict:
    """The boxes share the time, and those that run out then share what the others left."""
    boxes = [SpecVerdict(verdict="unknown", claim=x, stopped=Limit.TIME) for x in claims]
    late, stopped = list(range(len(boxes))), None
    try:
        while late:
            for done, place in enumerate(late):
                budget.check()
                seconds = max(budget.remaining / (len(late) - done), _USEFUL_SECONDS)
                boxes[place] = answer(place, budget.within(seconds))
                if boxes[place].verdict == "refuted":
                    return boxes[place]
            left = [place for place in late if boxes[place].stopped == Limit.TIME]
            late = left if len(left) < len(late) else []
    except Stopped as stop:
        stopped = stop.limit
    limits = [box.stopped for box in boxes if box.verdict == "unknown"]
    if limits:
        stopped = stopped or (Limit.TIME if Limit.TIME in limits else limits[0])
        return SpecVerdict(verdict="unknown", claim=whole, stopped=stopped, boxes=tuple(boxes))
    proved = next((box for box in boxes if box.verdict == "proved"), boxes[0])
    return replace(proved, claim=whole, boxes=tuple(boxes))


def _imported(network: Any, spec: Spec, path: PathLike) -> Model:
    """The network over a range that holds all of the spec's, and 0, as they may hold no float."""
    low = min(min(case.lows.values()) for case in spec.cases)[0]
    high = -min(min(case.highs.values()) for case in spec.cases)[0]
    if max(low, -low, high, -high) > LARGEST["float64"]:
        raise InputError(f"{path}: its bounds are too large for any float")
    domain = float(min(low, high, 0)), float(max(low, high, 0))
    return from_onnx(network, domain=domain, cutoff=0 if len(spec.outputs) == 1 else None)


def _check_fit(model: Model, spec: Spec) -> None:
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
    if not all(isinstance(x, Numeric) and x.dtype != "int" for x in model.features):
        raise InputError(
            "its inputs are floats, and the model's are not; "
            "give the ONNX file, or convert it with a range such as 0.0:1.0"
        )
    for given in spec.variables[:1]:
        if given.dtype and (others := {axis.dtype for axis in model.scope.axes} - {given.dtype}):
            raise InputError(f"its input is {given.dtype}, and the network's is {min(others)}")
        stated, own = ([n for n in shape if n != 1] for shape in (given.shape, model.source.shape))
        if len(stated) > 1 and len(own) > 1 and stated != own:
            raise InputError(f"its input has shape {stated}, and the network's has shape {own}")


def _check_nodes(network: Any, spec: Spec) -> None:
    """A spec that names a node must mean the one that was imported."""
    if not any(each.node for each in spec.variables):
        return
    if isinstance(network, Model):
        raise InputError("it names nodes of the ONNX file; give that file, not a converted model")
    import onnx

    is_proto = isinstance(network, onnx.ModelProto)
    graph = (network if is_proto else onnx.load_model_from_string(read_bytes(network))).graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [entry.name for entry in graph.input if entry.name not in stored]
    for each, own in zip(spec.variables, (inputs, [graph.output[0].name]), strict=True):
        if each.node and [each.node] != own:
            raise InputError(
                f"{each.name} is the node {quoted(each.node)}, and only {listed(own)} is read"
            )


def _claims(model: Model, spec: Spec, name: str) -> tuple[list[Unreachable], Unreachable]:
    """The claim about each box, and the claim about them all."""
    boxes, total = [_box(model, case) for case in spec.cases], len(spec.cases)
    hull, outside = dict[int, Domain](), dict[int, Any]()
    for place, feature in enumerate(paced(model.features)):
        low, high = min(x[place][0][0] for x in boxes), max(x[place][0][1] for x in boxes)
        hull[place] = ((low, high),)
        if isinstance(feature, Numeric) and (low < feature.low or high > feature.high):
            outside[place] = low, high
    assert model.source
    wide, function = model.scope.admit(outside), model.source.outputs

    def inputs(box: Box, where: str) -> tuple[Scope, InBox]:
        scope = about_box(model, wide, box)
        return scope, InBox(scope, box, None, f"the input is in {where} of {name}")

    claims = [
        Unreachable(model, *inputs(box, f"box {n}" if total > 1 else "the box"), x.unsafe, function)
        for n, (box, x) in enumerate(zip(boxes, spec.cases, strict=True), 1)
    ]
    if total == 1:
        return claims, claims[0]
    unsafe = Junction("or", tuple(claim.unsafe for claim in claims))
    union = inputs(hull, f"any of the {total:,} boxes")
    return claims, UnreachableInAll(model, *union, unsafe, function, tuple(claims))


def _box(model: Model, case: UnsafeCase) -> Box:
    """The floats that the numbers within a case's bounds are rounded to."""
    least, box = cache(_least), dict[int, Domain]()
    for place, axis in enumerate(paced(model.scope.axes)):
        lows, highs = case.lows[place], case.highs[place]
        if lows[0] >= -highs[0] and not _is_decimal_within(lows[0], lows, highs):
            ends = f"{to_text(lows[0])} and {to_text(-highs[0])}"
            raise InputError(f"no decimal lies between the bounds of X_{place}, {ends}")
        box[place] = ((least(axis.dtype, lows), -least(axis.dtype, highs)),)
    return box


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


def _decimals(point: Point, model: Model, case: UnsafeCase) -> Point:
    decimal = cache(_decimal)
    return tuple(
        decimal(model.scope.axes[place].dtype, x, case.lows[place], case.highs[place])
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
