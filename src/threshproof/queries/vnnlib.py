"""A network against a VNN-LIB specification."""

import os
from functools import cache
from typing import Any

from threshproof.conditions.boxes import InBox
from threshproof.conditions.outputs import Unreachable
from threshproof.conditions.trees import Junction
from threshproof.formats.files import PathLike
from threshproof.formats.onnx_graph.importer import from_onnx
from threshproof.formats.vnnlib import Edge, Spec, read_spec
from threshproof.model.axes import LARGEST, Axis, Domain, Dtype
from threshproof.model.budget import Budget, paced
from threshproof.model.errors import InputError, located
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.model.numbers import Number, exact, to_text
from threshproof.model.widening import widened
from threshproof.queries.common.verdicts import Choice, decide
from threshproof.results.specs import SpecVerdict


def verify_spec(network: Any, path: PathLike, engine: Choice, budget: Budget) -> SpecVerdict:
    """`network` is an ONNX file or ModelProto, or a model that was imported from one."""
    spec = read_spec(path)
    model = network if isinstance(network, Model) else _imported(network, spec, path)
    with located(path):
        claim = _claim(model, spec, os.path.basename(path))
    found = decide(claim, engine, budget)
    values = found.counterexample
    return SpecVerdict(
        verdict=found.verdict,
        claim=claim,
        engine=found.engine,
        stopped=found.stopped,
        counterexample=values and {f"X_{i}": x for i, x in enumerate(values.values())},
        point=values and tuple(map(cache(exact), values.values())),  # type: ignore[arg-type]
    )


def _imported(network: Any, spec: Spec, path: PathLike) -> Model:
    """The network over the least range that holds all of the spec's."""
    low, high = min(spec.lows.values())[0], -min(spec.highs.values())[0]
    if max(low, -low, high, -high) > LARGEST["float64"]:
        raise InputError(f"{path}: its bounds are too large for any float")
    domain = float(min(low, high)), float(max(low, high))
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
    inward, box, outside = cache(_inward), dict[int, Domain](), dict[int, Any]()
    for place, feature in enumerate(paced(model.features)):
        if not isinstance(feature, Numeric) or feature.dtype == "int":
            raise InputError(
                "its inputs are floats, and the model's are not; "
                "give the ONNX file, or convert it with a range such as 0.0:1.0"
            )
        lows, highs = spec.lows[place], spec.highs[place]
        low, high = inward(feature.dtype, lows), -inward(feature.dtype, highs)
        if low > high:
            ends = f"{to_text(lows[0])} and {to_text(-highs[0])}"
            raise InputError(f"no {feature.dtype} lies between the bounds of X_{place}, {ends}")
        box[place] = ((low, high),)
        if low < feature.low or high > feature.high:
            outside[place] = low, high
    function, model = model.source.outputs, widened(model, outside)
    unsafe = spec.tests[0] if len(spec.tests) == 1 else Junction("and", tuple(spec.tests))
    inputs = InBox(model, box, None, f"the input is in the box of {name}")
    return Unreachable(model, inputs, unsafe, function)


def _inward(dtype: Dtype, edge: Edge) -> Number:
    """The least float that a lower bound allows."""
    return (Axis((), dtype).above if edge[1] else Axis((), dtype).ceil)(edge[0])
