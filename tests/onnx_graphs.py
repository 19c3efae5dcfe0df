"""Random ONNX graphs over every supported operator, attribute and element type."""

from itertools import takewhile

import numpy as np
import onnx
from onnx import helper

ML = ("Scaler", "LinearClassifier", "ArrayFeatureExtractor")
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
COMPARISONS = ["Greater", "Less", "GreaterOrEqual", "LessOrEqual"]
POOLS = {
    "small": [-2, -1, -1, 0, 1, 1, 2],
    "tenths": [-0.3, -0.1, 0.1, 0.2, 0.7, 1],
    "uneven": [-1, 0, 1, 1, 1, 2.0**-12, 2.0**-30, -(2.0**-30), 1e-4],
}


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype == "string" else dtype))


class RandomGraph:
    """`proto` is the graph, and `cutoff` what a single score must reach.

    An importer must take it if it `is_ordinary`. If it `is_exact`, it never rounds on 0/1 inputs.
    """

    def __init__(self, random):
        self.random, self.nodes, self.constants = random, [], []
        self.opset = self.pick(9, 11, 12, 13, 14, 15, 17, 19, 21)
        self.style = self.pick(*["small", "uneven", "binarised"] * 2, "tenths", "normal")
        self.is_ordinary, self.is_exact, self.cutoff = True, self.style == "small", None
        self.size = self.width = self.pick(1, 2, 2, 3, 4, 4)
        self.input_type = self.dtype = self.pick("float32", "float32", "float64")
        self.batch, self.tensor = self.pick("rows", "rows", "rows", 1, 2), "x"
        self.shape = [self.batch, *self.pick([self.size], [self.size], [self.size, 1])]
        if self.size == 4 and self.chance(0.3):
            self.shape = [self.batch, 2, 2]
        if len(self.shape) == 3:
            self.flatten(channels=self.shape[1])
        for _ in range(self.pick(0, 0, 1, 1, 1, 2)):
            self.affine()
            self.activation()
        self.affine()
        self.pick(*[self.largest] * 4, self.classifier, self.single_score)()
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", number_of(self.input_type), self.shape)],
            [helper.make_tensor_value_info(self.tensor, number_of(self.dtype), None)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        self.proto = helper.make_model(graph, opset_imports=opsets, ir_version=9)

    @property
    def can_cancel(self):
        """Whether an input can reach a first-layer sum by two ways, whose weights may add to 0."""
        operators = (node.op_type for node in self.nodes)
        first = takewhile(lambda name: name not in ("Sign", *COMPARISONS), operators)
        return sum(name in ("MatMul", "Gemm", "LinearClassifier", "Concat") for name in first) > 1

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, **attributes):
        """Each attribute is left to its default half the time."""
        return {name: value for name, value in attributes.items() if self.chance(0.5)}

    def numbers(self, *shape, dtype=None):
        dtype = dtype or self.dtype
        pool = POOLS.get(self.style) or self.random.normal(size=20)
        if dtype in INTEGERS:
            pool = [0, 1, 1] if dtype[0] == "u" else [-1, 0, 1, 1]
            if self.style == "uneven":  # these can wrap around
                pool, self.is_ordinary = [0, 1, *[np.iinfo(dtype).max // 2 + 1] * 2], False
        elif dtype == "float16":
            self.is_ordinary &= self.is_exact
        return np.array(self.random.choice(np.array(pool, dtype), shape))

    def weights(self, units):
        weights = self.numbers(self.width, units)
        if self.style == "binarised" and self.dtype not in INTEGERS:
            weights[:] = self.random.choice([-1, 1], weights.shape)
        if self.style == "uneven" and self.dtype not in INTEGERS and self.chance(0.6):
            weights[:-1], weights[-1] = 1, 0  # sums that differ by less than a short type shows
            weights[-1, -1] = 2.0 ** (-12 if self.dtype == "float16" else -30)
        return weights

    def entries(self, dtype=None):
        """A constant that broadcasts along a row."""
        shape = self.pick((), (1,), (self.width,), (self.width,), (1, self.width))
        return self.numbers(*shape, dtype=dtype)

    def add(self, operator, *arguments, gives=None, **attributes):
        """A node on the current tensor, which comes first unless None marks its place."""
        arguments = arguments if any(a is None for a in arguments) else (None, *arguments)
        names = [self.name(argument) for argument in arguments]
        self.tensor, self.dtype = f"t{len(self.nodes)}", gives or self.dtype
        outputs = [self.tensor, *["scores"] * (operator == "LinearClassifier")]
        domain = "ai.onnx.ml" if operator in ML else None
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))

    def name(self, argument):
        if argument is None or isinstance(argument, str):
            return argument or self.tensor
        name = f"c{len(self.nodes)}_{len(self.constants)}"
        tensor = onnx.numpy_helper.from_array(argument, name)
        if self.chance(0.1):
            self.nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        else:
            self.constants.append(tensor)
        return name

    def cast(self, dtype):
        options = self.some(saturate=1) if self.opset >= 19 else {}
        self.add("Cast", to=number_of(dtype), gives=dtype, **options)

    def flatten(self, channels=None):
        if channels and self.chance(0.3):
            self.normalise(channels)
        if self.chance(0.5):
            axes = [1, -2 if channels else -1] if self.opset >= 11 else [1]
            return self.add("Flatten", **self.some(axis=self.pick(*axes)))
        shapes = [[-1, self.width], [0, -1], [0, self.width]]
        shape = self.pick(*shapes, *[[self.batch, -1]] * (self.batch != "rows"))
        options = self.some(allowzero=int(0 not in shape)) if self.opset >= 14 else {}
        return self.add("Reshape", np.array(shape), **options)

    def affine(self):
        steps = [self.arithmetic] * 3 + [self.normalise, self.scaler, self.reshaped, self.retyped]
        for _ in range(self.pick(0, 0, 1)):
            self.pick(*steps)()
        if self.chance(0.1):
            self.concat()
        for _ in range(self.pick(0, 1, 1, 1, 1, 1, 1, 1, 1, 2)):
            self.product(self.pick(1, 2, 2, 3, 3))
        for _ in range(self.pick(0, 1, 1, 2)):
            self.pick(*steps)()

    def reshaped(self):
        self.pick(self.flatten, lambda: self.add("Identity"))()

    def retyped(self):
        dtype = self.pick(*["float32", "float64"] * 4, "float16", "int32")
        self.is_ordinary &= dtype in ("float32", "float64")
        self.cast(dtype)

    def arithmetic(self):
        operator = self.pick("Add", "Sub", "Mul")
        self.is_ordinary &= not (operator == "Sub" and self.dtype[0] == "u")
        self.add(operator, *self.pick((None, self.entries()), (self.entries(), None)))

    def concat(self):
        start = self.tensor
        self.arithmetic()
        self.add("Concat", start, axis=self.pick(1, -1) if self.opset >= 11 else 1)
        self.width *= 2

    def product(self, units):
        if self.dtype in INTEGERS and int(self.dtype.partition("t")[2]) < 32:
            return  # onnxruntime has no such MatMul
        if self.dtype in INTEGERS or self.chance(0.5):
            self.add("MatMul", self.weights(units))
            self.width = units
            return
        scales = {name: float(self.numbers(dtype="float32")) for name in ("alpha", "beta")}
        options = self.some(transA=0, transB=self.pick(0, 1, 1), **scales)
        weights, self.width = self.weights(units), units
        bias = [self.entries()] * (self.opset < 11 or self.chance(0.7))
        self.add("Gemm", weights.T if options.get("transB") else weights, *bias, **options)

    def normalise(self, channels=None):
        if self.dtype in INTEGERS:
            return
        count, is_square = channels or self.width, self.chance(0.4)
        variances = np.full(count, 4) if is_square else self.random.uniform(0.1, 3, count)
        options = {"epsilon": 0.0} if is_square else self.some(epsilon=0.01, momentum=0.5)
        options |= self.some(training_mode=0) if self.opset >= 14 else {}
        self.is_exact &= is_square
        constants = [*self.numbers(3, count), variances.astype(self.dtype)]
        self.add("BatchNormalization", *constants, **options)

    def scaler(self):
        if self.dtype in ("float32", "float64", "int32", "int64"):
            offset, scale = self.numbers(2, self.pick(1, self.width), dtype="float32").tolist()
            self.add("Scaler", offset=offset, scale=scale, gives="float32")

    def comparison(self):
        operator, limit = self.pick(*COMPARISONS[: 4 if self.opset >= 12 else 2]), self.entries()
        self.add(operator, *self.pick((None, limit), (limit, None)), gives="bool")

    def activation(self):
        dtype = self.pick(*["float32", "float64"] * 3, "float16", self.pick(*INTEGERS), "int32")
        if self.dtype[0] != "u" and self.chance(0.4):
            self.add("Sign")
            if self.chance(0.4):
                self.is_ordinary &= dtype[0] != "u"
                self.cast(dtype)
            return
        self.comparison()
        if self.chance(0.5):
            self.cast(dtype)
        else:
            self.add("Where", self.entries(dtype), self.entries(dtype), gives=dtype)

    def ensure_float(self):
        if self.dtype not in ("float32", "float64"):
            self.cast("float32")

    def largest(self):
        if self.width == 1:
            self.ensure_float()
            self.product(self.pick(2, 3))
        if self.dtype not in INTEGERS and self.chance(0.35):
            self.add("Softmax", **self.some(axis=self.pick(1, -1) if self.opset >= 11 else 1))
            if self.chance(0.4):
                self.cast(self.pick("float16", "float16", "float32", "float64", "int64"))
                self.is_ordinary &= self.dtype != "int64"
            self.is_exact &= self.dtype != "float16"
            if self.chance(0.2):
                self.reshaped()
        if self.chance(0.25):
            return
        options = self.some(select_last_index=self.pick(0, 1, 1)) if self.opset >= 12 else {}
        axis = self.pick(1, -1) if self.opset >= 11 else 1
        self.add("ArgMax", axis=axis, gives="int64", **self.some(keepdims=0), **options)
        self.label(list(range(self.width)))

    def classifier(self):
        if self.dtype not in ("int32", "int64"):
            self.ensure_float()
        rows = self.pick(1, 2, 3)
        labels = self.random.permutation(4)[: max(2, rows)].tolist()
        is_text = self.chance(0.3)
        transform = self.pick("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
        self.add(
            "LinearClassifier",
            coefficients=self.numbers(rows * self.width, dtype="float32").tolist(),
            intercepts=self.numbers(rows, dtype="float32").tolist(),
            gives="string" if is_text else "int64",
            **{"classlabels_strings": ["abcd"[n] for n in labels]} if is_text else {},
            **{} if is_text else {"classlabels_ints": labels},
            **self.some(multi_class=self.pick(0, 1), post_transform=transform),
        )
        if not is_text:
            self.label(labels)

    def label(self, classes):
        if self.chance(0.3):
            dtype = self.pick("int64", "int32", "float32", "string")
            count = max(classes) + self.pick(1, 1, 2)
            table = self.random.choice(np.arange(-3, 30) * 10, count, self.chance(0.2))
            self.is_ordinary &= len(set(table)) == len(table)
            classes = table[classes].tolist()
            table = table.astype(str).astype(object) if dtype == "string" else table.astype(dtype)
            self.add("ArrayFeatureExtractor", table, None, gives=dtype)
        if self.chance(0.3):
            self.add("Reshape", np.array(self.pick([-1], [-1, 1])))
        if self.dtype != "string" and self.chance(0.3):
            dtype = self.pick("bool", "bool", "float16", "float32", self.pick(*INTEGERS))
            self.is_ordinary &= np.array(classes).astype(dtype).tolist() == classes
            self.cast(dtype)

    def single_score(self):
        if self.width > 1:
            self.ensure_float()
            self.product(1)
        if self.chance(0.4):
            self.cutoff = float(self.numbers(dtype="float32"))
        elif self.dtype[0] != "u" and self.chance(0.5):
            self.add("Sign")
        else:
            self.comparison()
            if self.chance(0.5):
                self.cast(self.pick("float32", "int64"))
