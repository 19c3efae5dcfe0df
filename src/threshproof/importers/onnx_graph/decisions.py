"""How a graph ends: in scores, in their Softmax, in a class, or in a last step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.core.errors import InputError, listed, quoted
from threshproof.core.numbers import Number, exact, float_above
from threshproof.importers.onnx_graph import elementwise
from threshproof.importers.onnx_graph.activations import as_scores, staircase
from threshproof.importers.onnx_graph.bounds import Bound
from threshproof.importers.onnx_graph.chains import Chain
from threshproof.importers.onnx_graph.support import ELEMENT_TYPES, FLOATS, type_of, whole_range
from threshproof.importers.onnx_graph.tensors import Tensor
from threshproof.model.matrices import Array, Dense


@dataclass(frozen=True)
class Probabilities:
    """The Softmax or LogSoftmax of `scores`. Only the place of the largest is modelled."""

    scores: Tensor
    dtype: str
    operator: str
    is_coarse: bool = False
    """Whether it has been held in a type shorter than float32."""

    def held_in(self, dtype: str) -> "Probabilities":
        spread = 1 + math.log(len(self.scores)) * (self.operator == "LogSoftmax")
        scores = self.scores.bounded(lambda bound: bound.ranked(dtype, spread))
        is_coarse = self.is_coarse or dtype not in ("float32", "float64")
        return replace(self, scores=scores, dtype=dtype, is_coarse=is_coarse)


@dataclass(frozen=True)
class Pair:
    """Two chains of one sum that go opposite ways, such as 1 - p and p."""

    first: Chain
    second: Chain

    @property
    def dtype(self) -> str:
        return self.first.dtype

    def label(self, last: bool) -> "Label":
        """The label that says which of the two chains is larger, as a step of their common sum."""

        def lead(sums: Array, dtype: str) -> elementwise.Result:
            first, second = self.first.run(sums, 0), self.second.run(sums, 0)
            return second[1] - first[1], 2 * (first[2] - first[0] + second[2] - second[0])

        chain = Chain.of(self.first.base).then(lead, "float64")
        return replace(_reaching(chain, 0, strict=not last), dtype="int64")


@dataclass(frozen=True)
class Label:
    """The one of `classes` with the largest of `scores`. A single one competes against `cutoff`."""

    scores: Tensor
    classes: Sequence[Any]
    dtype: str
    last: bool = False
    cutoff: Number = 0
    outputs: str = ""
    """As in Source."""

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            raise InputError("the largest of a single score is not a decision")
        if len(set(self.classes)) < len(self.classes):
            raise InputError(f"a class appears twice among {listed(self.classes)}")


def decision(output: Any, cutoff: Any) -> Label:
    """The class that a graph's first output stands for."""
    is_single = isinstance(output, Chain) and math.prod(output.shape) == 1
    if cutoff is not None and not is_single:
        raise InputError("a cut-off applies only to a graph that ends in a single score")
    match output:
        case Label():
            return output
        case Pair():
            return output.label(last=False)
        case Probabilities(x, _, operator, is_coarse):
            return Label(x, range(len(x)), "int64", outputs="" if is_coarse else operator)
        case Chain(is_affine=True) if cutoff is not None:
            outputs = "" if exact(cutoff) else "scores"
            return Label(output.tensor, (0, 1), "int64", True, exact(cutoff), outputs)
        case Chain() if cutoff is not None:
            return _reaching(output, float_above(exact(cutoff)), strict=False)
        case Chain(is_affine=False, squashed=None) if is_single:
            return _ending_in_a_step(output)
        case Chain() if is_single:
            raise InputError(_SINGLE)
        case Chain(squashed=Chain(tensor=x)):
            x = x.bounded(Bound.squashed)
            if not x.layers:  # the blur grows faster than the ranges, so they cannot widen
                x = replace(x, start=x.origin._replace(growth=1))
            return Label(x, range(len(x)), "int64", outputs="Sigmoid")
        case Chain(tensor=x):
            return Label(x, range(len(x)), "int64", outputs="scores")
    raise InputError("its first output must be scores or a class")


_SINGLE = "it ends in a single score; give the cut-off that class 1 must reach"


def _reaching(chain: Chain, limit: float, *, strict: bool) -> Label:
    test = (np.array([value], float) for value in (limit, 1, strict))
    return _ending_in_a_step(chain.then(elementwise.compare, "bool", *test))


def _ending_in_a_step(chain: Chain) -> Label:
    """The classes are the values of the last activation: two, or three where Sign can give 0."""
    x = staircase(chain)
    jumps, units = x.factors[:, 0], x.layers[-1]
    if not (len(units.biases) == len(jumps) <= 2 and x.bound.is_whole and x.bound.sizes[0] <= 1):
        raise InputError(_SINGLE)
    classes = [int(value) for value in x.offsets[0] + np.cumsum([0, *jumps])]
    if len(jumps) == 2:
        scores = replace(x.take(np.zeros(3, int), x.batch), offsets=np.array([0.0, -1, -4]))
        bound = replace(scores.bound, dtype="float64")
        scores = replace(scores, factors=np.array([[0.0, 2, 4]] * 2), bound=bound)
        return Label(scores, classes, x.dtype)
    if not jumps[0]:  # the one unit is always on, so the other class never wins
        classes[0] = int(not classes[1])
    return Label(as_scores(x), classes, x.dtype, last=not units.strict[0])


def classified(x: Tensor, attributes: dict[str, Any]) -> Label:
    """The label of a LinearClassifier."""
    texts = [text.decode() for text in attributes.get("classlabels_strings", [])]
    numbers = attributes.get("classlabels_ints", [])
    weights, biases = np.array(attributes["coefficients"]), attributes.get("intercepts", [])
    if not biases or len(x.shape) != 1 or len(weights) != len(biases) * len(x):
        raise InputError("its coefficients and intercepts do not fit its input")
    if (texts and numbers) or len(texts or numbers) != max(2, len(biases)):
        raise InputError("its class labels do not fit its intercepts")
    y = x.cast("float32").product(Dense(weights.reshape(len(biases), -1)), foldable=False)
    return Label(y.plus(np.array(biases)), texts or numbers, "string" if texts else "int64")


def on_label(operator: str, arguments: list[Any], attributes: dict[str, Any]) -> Label:
    match operator, arguments:
        case "Flatten" | "Reshape" | "Squeeze" | "Unsqueeze", [Label() as label, *_]:
            return label  # one label for each row, in the same order whatever the shape
        case "Cast", [Label() as label]:
            dtype = ELEMENT_TYPES[attributes["to"]]
            classes = [_recast(value, label.dtype, dtype) for value in label.classes]
            return replace(label, classes=classes, dtype=dtype)
        case "ArrayFeatureExtractor", [np.ndarray(ndim=1) as table, Label() as label]:
            if not all(0 <= place < len(table) for place in label.classes):
                raise InputError(f"its {len(table)} classes are too few")
            return replace(label, classes=table[list(label.classes)].tolist(), dtype=type_of(table))
    raise InputError("it is not supported on a class")


def _recast(value: Any, old: str, new: str) -> Any:
    """A class under a cast, which must not change what it is."""
    if old == new:
        return value
    if new == "string" and type(value) is int:
        return str(value)
    if "string" not in (old, new):
        low, high = whole_range(new)
        if value % 1 == 0 and low <= value <= high:
            return value if new in FLOATS else int(value)
        if new in FLOATS and abs(value) <= high and np.array(value).astype(new).item() == value:
            return value
    raise InputError(f"a cast from {old} to {new} could change the class {quoted(value)}")
