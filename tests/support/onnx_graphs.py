"""ONNX graphs: random ones over all that is supported, and small ones written as text."""

from itertools import takewhile

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

QONNX = "qonnx.custom_op.general"
ML = ("Scaler", "LinearClassifier", "ArrayFeatureExtractor")
QUANTISERS = ("Quant", "IntQuant", "BipolarQuant", "MultiThreshold")
ROUNDINGS = ["ROUND", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]
MEANS = ("AveragePool", "GlobalAveragePool", "ReduceMean")
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
COMPARISONS = ["Greater", "Less", "GreaterOrEqual", "LessOrEqual"]
HALF = "float16 is supported only where it does not round"
BITS = [[0, 0], [0, 1], [1, 0], [1, 1]]
POOLS = {
    "small": [-2, -1, -1, 0, 1, 1, 2],
    "tenths": [-0.3, -0.1, 0.1, 0.2, 0.7, 1],
    "uneven": [-1, 0, 1, 1, 1, 2.0**-12, 2.0**-30, -(2.0**-30), 1e-4],
}


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype == "string" else dtype))


class RandomGraph:
    """`proto` is the graph, and `cutoff` what a single score must reach.

    An importer may refuse it only in the words of one of its `excuses`. If it `is_exact`, it never
    rounds on 0/1 inputs.
    """

    def __init__(self, random):
        self.random, self.nodes, self.constants = random, [], []
        self.opset = self.pick(9, 11, 12, 13, 14, 15, 17, 19, 21)
        self.style = self.pick(*["small", "uneven", "binarised"] * 2, "tenths", "normal")
        self.excuses, self.is_exact, self.cutoff = set(), self.style == "small", None
        self.limits_widening, self.can_widen, self.image = False, True, None
        self.input_type = self.dtype = self.pick("float32", "float32", "float64")
        self.batch, self.tensor = self.pick("rows", "rows", "rows", 1, 2), "x"
        self.start()
        self.finish()
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", number_of(self.input_type), self.shape)],
            [helper.make_tensor_value_info(self.tensor, number_of(self.dtype), None)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        self.proto = helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def start(self):
        """Sets the input's size and shape, and leads to flat rows."""
        self.size = self.width = self.pick(1, 2, 2, 3, 4, 4)
        self.shape = [self.batch, *self.pick([self.size], [self.size], [self.size, 1])]
        if self.size == 4 and self.chance(0.3):
            self.shape = [self.batch, 2, 2]
        if len(self.shape) == 3:
            self.flatten(channels=self.shape[1])

    def finish(self):
        for _ in range(self.pick(0, 0, 1, 1, 1, 2)):
            self.affine()
            self.activation()
        self.affine()
        self.pick(*[self.largest] * 4, self.classifier, self.single_score, self.logistic)()

    @property
    def can_cancel(self):
        """Whether an input can reach a first-layer sum by two ways, whose weights may add to 0."""
        operators = (node.op_type for node in self.nodes if node.output[0].startswith("t"))
        first = takewhile(lambda name: name not in ("Sign", *COMPARISONS), operators)
        sums = ("MatMul", "Gemm", "LinearClassifier", "Concat", "Conv", "Gather", "Pad", *MEANS)
        return sum(name in sums for name in first) > 1

    @property
    def has_tiny_doubles(self):
        """Whether a few float64 scales, multiplied together, could be too small for a float32."""
        arrays = (abs(numpy_helper.to_array(x)) for x in self.constants if x.data_type == x.DOUBLE)
        return any(((sizes > 0) & (sizes < 1e-8)).any() for sizes in arrays)

    def excuse(self, is_due, *causes):
        self.excuses.update(causes if is_due else ())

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
                pool = [0, 1, *[np.iinfo(dtype).max // 2 + 1] * 2]
                self.excuse(True, f"do not all fit {dtype}", "only up to 2^48")
        elif dtype == "float16":
            self.excuse(not self.is_exact, HALF)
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
        domain = "ai.onnx.ml" if operator in ML else QONNX if operator in QUANTISERS else None
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))

    def name(self, argument):
        if argument is None or isinstance(argument, str):
            return self.tensor if argument is None else argument
        name = f"c{len(self.nodes)}_{len(self.constants)}"
        tensor = onnx.numpy_helper.from_array(argument, name)
        if self.chance(0.1):
            self.nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        else:
            self.constants.append(tensor)
        return name

    def aside(self, operator, *arguments, **attributes):
        """A node that leaves the current tensor as it is. Returns the name of its output."""
        names, output = list(map(self.name, arguments)), f"a{len(self.nodes)}"
        domain = QONNX if "Quant" in operator else None
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def on_axes(self, make, operator, source, axes):
        if self.opset >= 13:
            return make(operator, source, np.array(axes))
        return make(operator, source, axes=axes)

    def computed(self, weights):
        """The weights, or a subgraph that binarises or scales them as `forward` would."""
        if self.dtype not in ("float32", "float64") or self.chance(0.8):
            return weights
        name, one = self.name(weights), np.ones((), self.dtype)
        signs, kind = self.aside("Sign", name), self.pick(*range(6))
        self.is_exact &= kind < 3
        if kind == 1:
            return self.aside("Add", name, self.aside("Sub", signs, name))
        if kind == 2:
            return self.aside("BipolarQuant", name, one / 2)
        if kind == 3:
            return self.aside("Mul", signs, self.aside("ReduceMean", self.aside("Abs", name)))
        if kind == 4:
            return self.aside("Div", name, self.aside("Pow", one * 3, one / 2))
        if kind == 5:
            return self.aside("Mul", name, self.aside("Reciprocal", self.aside("Sqrt", one * 2)))
        shape = self.aside("Shape", name)
        zeros = self.aside(
            "ConstantOfShape", shape, value=onnx.numpy_helper.from_array(0 * one[None])
        )
        return self.aside(
            "Where", self.aside("Equal", signs, zeros), self.aside("Expand", one, shape), signs
        )

    def cast(self, dtype):
        options = self.some(saturate=1) if self.opset >= 19 else {}
        self.add("Cast", to=number_of(dtype), gives=dtype, **options)

    def flatten(self, channels=None, is_image=False):
        if channels and self.chance(0.3):
            self.normalise(channels)
        if self.chance(0.5):
            axes = [1, -2 if channels else -1] if self.opset >= 11 and not is_image else [1]
            return self.add("Flatten", **self.some(axis=self.pick(*axes)))
        if self.chance(0.2):  # x.view(x.size(0), -1)
            count = self.aside("Gather", self.aside("Shape", None), np.array(0))
            count = self.on_axes(self.aside, "Unsqueeze", count, [0])
            return self.add("Reshape", self.aside("Concat", count, np.array([-1]), axis=0))
        shapes = [[-1, self.width], [0, -1], [0, self.width]]
        shape = self.pick(*shapes, *[[self.batch, -1]] * (self.batch != "rows"))
        options = self.some(allowzero=int(0 not in shape)) if self.opset >= 14 else {}
        return self.add("Reshape", np.array(shape), **options)

    def affine(self):
        steps = [self.arithmetic] * 3 + [self.normalise, self.scaler, self.reshaped, self.retyped]
        steps += [self.divide, self.rearranged]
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

    def rearranged(self):
        kind = self.pick("Gather", "Slice", "Squeeze")
        if kind == "Gather":
            places = self.random.integers(-self.width, self.width, self.pick(1, 2, 3))
            self.add("Gather", places, axis=1)
            self.width = len(places)
        elif kind == "Squeeze":
            self.on_axes(self.add, "Unsqueeze", None, [1])
            self.add("Transpose", perm=[0, 2, 1])
            self.on_axes(self.add, "Squeeze", None, [2])
        elif self.opset < 10:
            self.add("Slice", starts=[self.width // 2], ends=[99], axes=[1])
            self.width -= self.width // 2
        else:
            self.add("Slice", *np.array([[-1], [-99], [1], [-1]]))

    def divide(self):
        if self.dtype in ("float32", "float64"):
            divisors = self.entries()
            self.pick(
                lambda: self.add("Div", divisors + (divisors == 0)), lambda: self.add("Neg")
            )()

    def retyped(self):
        dtype = self.pick(*["float32", "float64"] * 4, "float16", "int32")
        self.excuse(dtype == "float16", HALF, "overflow float16")
        self.excuse(dtype == "int32", "only where the values stay whole", "do not all fit int32")
        self.cast(dtype)

    def arithmetic(self):
        operator = self.pick("Add", "Sub", "Mul")
        self.excuse(operator == "Sub" and self.dtype[0] == "u", "do not all fit uint")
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
            self.add("MatMul", self.computed(self.weights(units)))
            self.width = units
            return
        scales = {name: float(self.numbers(dtype="float32")) for name in ("alpha", "beta")}
        options = self.some(transA=0, transB=self.pick(0, 1, 1), **scales)
        weights, self.width = self.weights(units), units
        bias = [self.entries()] * (self.opset < 11 or self.chance(0.7))
        weights = self.computed(weights.T if options.get("transB") else weights)
        self.add("Gemm", weights, *bias, **options)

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

    def clip(self):
        if self.opset >= 11:
            low, high = np.array([-1, 1], self.dtype)
            self.add("Clip", *self.pick((low, high), (low, high), (low,), ("", high)))
        elif self.dtype == "float32":
            self.add("Clip", min=-1.0, max=1.0)

    def bend(self):
        """A monotone operator that is not yet a staircase."""
        kind = self.pick(
            "Clip", "Clip", "Relu", "Min", "Max", "Tanh", "LeakyRelu", "PRelu", "Sigmoid"
        )
        self.is_exact &= kind in ("Clip", "Relu", "Min", "Max")
        if kind == "Clip":
            self.clip()
        elif kind == "Sigmoid":
            self.add(kind)
            self.add("Sub", np.array(self.pick(0.5, 0.3), self.dtype))
        else:
            self.add(kind, *[abs(self.entries())] * (kind in ("Min", "Max", "PRelu")))
        if kind not in ("Tanh", "Sigmoid") and self.chance(0.4):
            self.pick(self.arithmetic, self.normalise, self.divide)()

    def staircase(self):
        """A chain of operators on floats that ends in a few values."""
        if self.chance(0.5):
            self.bend()
        kind, before = self.pick(*range(9)), self.tensor
        scale = np.array(self.pick(1, 0.5, *[0.3, 0.1] * (self.style != "small")), self.dtype)
        if kind == 0:
            self.add("Sign")
            self.add("Add", np.array(self.pick(0.1, -0.1), self.dtype))
            self.add("Sign")
        elif kind == 1:
            self.add("Sign")
            self.add("Sub", before)
            self.add("Add", before, None)
            self.is_exact, self.limits_widening = False, True
        elif kind == 2:
            self.add("BipolarQuant", scale)
        elif kind == 3:
            self.comparison()
            self.add("Not")
            self.cast(self.input_type)
        elif kind == 4:
            self.add(self.pick("Floor", "Ceil", *["Round"] * (self.opset >= 11)))
            self.add("Min", scale * 2)
            self.add("Max", -scale)
        elif kind == 5:
            self.thresholds()
        elif kind == 6:
            self.comparisons()
        else:
            dtype = self.pick(self.dtype, self.dtype, "int64", "int8")
            zero, bits = np.array([self.pick(0, 0, 1), self.pick(1, 2, 2, 3)], dtype)
            options = {key: self.pick(0, 1) for key in ("signed", "narrow")}
            options |= self.some(rounding_mode=self.pick(*ROUNDINGS))
            self.add(
                self.pick("Quant", "IntQuant"), scale, np.array(zero), np.array(bits), **options
            )

    def thresholds(self):
        channels, options = self.width if not self.image else 1, {}
        if self.image and len(self.image) == 3:
            channels, options = self.image[0], {"data_layout": "NCHW"}
        options |= self.some(out_scale=self.pick(2.0, -0.5), out_bias=-1.0, out_dtype="INT4")
        self.add("MultiThreshold", self.numbers(self.pick(1, channels), self.pick(1, 3)), **options)

    def comparisons(self):
        """Two or three comparisons of one value, added up so that all rise with it."""
        value, dtype, total = self.tensor, self.dtype, None
        for _ in range(self.pick(2, 2, 3)):
            self.tensor, self.dtype = value, dtype
            test = self.pick(*COMPARISONS[: 4 if self.opset >= 12 else 2]) if total else "Greater"
            self.add(test, self.entries(), gives="bool")
            self.cast(dtype)
            if total:
                self.add("Add" if test.startswith("Greater") else "Sub", total, None)
            total = self.tensor

    def activation(self):
        if self.dtype in ("float32", "float64") and self.chance(0.5):
            self.staircase()
            return
        dtype = self.pick(*["float32", "float64"] * 3, "float16", self.pick(*INTEGERS), "int32")
        if self.dtype[0] != "u" and self.chance(0.4):
            self.add("Sign")
            if self.chance(0.4):
                self.excuse(dtype[0] == "u", "do not all fit uint")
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
            options = self.some(axis=self.pick(1, -1) if self.opset >= 11 else 1)
            self.add(self.pick("Softmax", "LogSoftmax"), **options)
            if self.chance(0.4):
                self.cast(self.pick("float16", "float16", "float32", "float64", "int64"))
                self.excuse(self.dtype == "int64", "a cast of probabilities to int64")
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
            self.excuse(len(set(table[classes])) < len(classes), "a class appears twice")
            classes = table[classes].tolist()
            table = table.astype(str).astype(object) if dtype == "string" else table.astype(dtype)
            self.add("ArrayFeatureExtractor", table, None, gives=dtype)
        if self.chance(0.3):
            self.add("Reshape", np.array(self.pick([-1], [-1, 1])))
        if self.dtype != "string" and self.chance(0.3):
            dtype = self.pick("bool", "bool", "float16", "float32", self.pick(*INTEGERS))
            is_changed = np.array(classes).astype(dtype).tolist() != classes
            self.excuse(is_changed, "could change the class")
            self.cast(dtype)

    def logistic(self):
        """One probability, against a cut-off or against its complement."""
        self.ensure_float()
        self.product(1)
        self.add("Sigmoid")
        self.is_exact, half = False, np.array(0.5, self.dtype)
        if self.chance(0.3):
            self.cutoff = self.pick(0.5, 0.25, 0.9)
        elif self.chance(0.3):
            self.add("Greater", half, gives="bool")
        else:
            self.add("Concat", self.aside("Sub", half * 2, None), None, axis=1)
            self.add("ArgMax", axis=1, gives="int64")
            self.label([0, 1])

    def single_score(self):
        if self.width > 1:
            self.ensure_float()
            self.product(1)
        if self.chance(0.15):
            self.on_axes(self.add, "Squeeze", None, [1])
            self.cutoff = float(self.numbers(dtype="float32"))
        elif self.chance(0.15):
            self.add("Reshape", np.array([-1]))
            self.add("Greater", self.numbers(), gives="bool")
        elif self.chance(0.4):
            self.cutoff = float(self.numbers(dtype="float32"))
        elif self.dtype[0] != "u" and self.chance(0.5):
            self.add("Sign")
        else:
            self.comparison()
            if self.chance(0.5):
                self.cast(self.pick("float32", "int64"))


class RandomFusedGraph(RandomGraph):
    """A graph that starts with nodes which onnxruntime merges, or runs in another type."""

    def start(self):
        self.size = self.width = self.pick(1, 2, 3)
        self.shape = [self.batch, self.size]
        self.pick(self.half_weights, self.half_weights, self.scaled, self.scaled, self.shuffled)()

    def finish(self):
        """Most end in their scores, which are held to the rounding bound itself."""
        if self.width == 1 or self.chance(0.3):
            super().finish()
        elif self.chance(0.2):
            self.add("Sigmoid")
            self.excuse(True, "export the graph without the Sigmoid")
            self.is_exact, self.can_widen = False, False

    def half_weights(self):
        def halves(*shape):
            return self.random.uniform(0.1, 4, shape).astype("float16")

        units = self.pick(2, 3)
        weights = self.name(halves(self.width, units) * np.float16(self.pick(1, -1)))
        if self.chance(0.3):
            weights = self.name(self.random.uniform(0.1, 4, (self.width, units)).astype("float32"))
            weights = self.aside("Cast", weights, to=number_of("float16"))
        for operator in self.pick(["Mul"], ["Div"], ["Mul", "Div"], ["Abs", "Add"], []):
            others = [halves(*self.pick((), (units,)))] * (operator != "Abs")
            weights = self.aside(operator, weights, *others)
        self.add("MatMul", self.aside("Cast", weights, to=number_of(self.dtype)))
        self.width, self.is_exact = units, False

    def scaled(self):
        self.input_type = self.dtype = "float64"
        self.is_exact = False
        for place in ("before", "after"):
            for _ in range(self.pick(0, 1, 1, 2)):
                self.add(self.pick("Mul", "Div"), np.array(self.pick(0.1, -0.7, 3.0, 4097.0, 0.5)))
                self.idle()
            if place == "before":
                self.add("MatMul", self.computed(self.weights(units := self.pick(2, 3))))
                self.width = units
                self.idle()

    def idle(self):
        """Perhaps a node that does nothing, which a runtime drops before it merges the others."""
        if self.chance(0.3):
            zero, one = np.zeros((), self.dtype), np.ones((), self.dtype)
            self.add(*self.pick(["Identity"], ["Add", zero], ["Mul", one]))

    def shuffled(self):
        sides = self.pick([2, 2], [2, 3], [1, 3])
        self.add("MatMul", self.weights(units := sides[0] * sides[1]))
        self.width, is_flat = units, self.chance(0.7)
        self.add("Reshape", np.array([-1, *sides]))
        self.idle()
        if is_turned := self.chance(0.5):
            self.add("Transpose", perm=[0, 2, 1])
        if not is_flat:
            self.normalise(sides[is_turned])
        self.add("Reshape", np.array([-1, units]))
        if is_flat:
            self.normalise()
        self.excuse(is_flat and is_turned and sides[0] > 1, "a Transpose that reorders")


class RandomImageGraph(RandomGraph):
    """A graph that starts with convolutions and max-pools, over one or two axes."""

    def start(self):
        sides = self.random.integers(2, 6, self.pick(1, 2, 2, 2)).tolist()
        self.image = [self.pick(1, 2, 3), *sides]
        self.size, self.shape = int(np.prod(self.image)), [self.batch, *self.image]
        self.input_type = self.dtype = "float32"  # onnxruntime convolves nothing else
        if self.chance(0.4):
            self.shape = [self.batch, *sides, self.image[0]]
            self.add("Transpose", perm=[0, len(self.image), *range(1, len(self.image))])
        self.pick(*[lambda: None] * 2, self.arithmetic, self.normalise, self.staircase)()
        for _ in range(self.pick(1, 1, 2)):
            if self.chance(0.3):
                self.pad()
            self.convolve()
            if self.chance(0.25):
                self.pick(self.convolve, self.average, self.average, self.pad)()
            steps = [self.arithmetic, self.normalise, self.divide][: self.pick(0, 1, 2, 3)]
            steps = [*(steps[i] for i in self.random.permutation(len(steps))), self.staircase]
            if self.chance(0.6):
                steps.insert(self.pick(*range(len(steps) + 1)), self.pool)
            for step in steps:
                step()
            if self.chance(0.3):
                self.average()
        if self.chance(0.4):
            self.add(
                "Transpose", perm=[0, *(self.random.permutation(len(self.image)) + 1).tolist()]
            )
        self.width, self.image = int(np.prod(self.image)), None
        self.flatten(is_image=True)
        self.product(3)

    def finish(self):
        """Most end in their scores, which show far more of the units than the class does."""
        if self.chance(0.2):
            super().finish()

    def entries(self, dtype=None):
        if not self.image:
            return super().entries(dtype)
        return self.numbers(
            *self.pick((), (self.image[0], *[1] * len(self.image[1:]))), dtype=dtype
        )

    def normalise(self, channels=None):
        super().normalise(self.image[0] if self.image else channels)

    def windows(self, can_dilate, can_ceil=False):
        """The attributes of some windows, after which the image has its new sides."""
        sides = np.array(self.image[1:])
        taps, strides = (
            self.random.integers(1, 4, len(sides)),
            self.random.integers(1, 3, len(sides)),
        )
        if self.chance(0.2):
            self.image[1:] = (-(-sides // (strides := np.minimum(strides, taps)))).tolist()
            options = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
            return options | {"kernel_shape": taps.tolist(), "strides": strides.tolist()}
        taps = np.minimum(taps, sides)
        gaps = np.where((taps * 2 - 1 <= sides) & (can_dilate and self.chance(0.4)), 2, 1)
        pads = self.random.integers(0, 2, (2, len(sides))) * (taps > 1) * self.pick(0, 1)
        room = sides + pads.sum(axis=0) - (taps - 1) * gaps - 1
        options = {"pads": pads.ravel().tolist()} if pads.any() else {}
        if (
            can_ceil
            and self.chance(0.3)
            and (-(-room // strides) * strides < sides + pads[0]).all()
        ):
            room, options = room + strides - 1, options | {"ceil_mode": 1}
        self.image[1:] = (room // strides + 1).tolist()
        options |= {"dilations": gaps.tolist()} if gaps.max() > 1 else {}
        return options | {"kernel_shape": taps.tolist(), "strides": strides.tolist()}

    def convolve(self):
        groups, options = self.pick(1, 1, self.image[0]), self.windows(can_dilate=True)
        channels = groups * self.pick(1, 2) if groups > 1 else self.pick(1, 2, 3)
        kernel = self.numbers(channels, self.image[0] // groups, *options["kernel_shape"])
        if self.style == "binarised":
            kernel[:] = self.random.choice([-1, 1], kernel.shape)
        self.image[0], bias = channels, [self.numbers(channels)] * self.pick(0, 1)
        self.add("Conv", self.computed(kernel), *bias, group=groups, **options)

    def pad(self):
        mode = self.pick("constant", "constant", "constant", "edge", "reflect")
        pads = self.random.integers(0, np.minimum(self.image[1:], 3), (2, len(self.image) - 1))
        self.image[1:] = (self.image[1:] + pads.sum(axis=0)).tolist()
        value = [self.numbers()] * (mode == "constant" and self.chance(0.6))
        full = np.pad(pads, [(0, 0), (2, 0)]).ravel()
        self.excuse(mode == "constant", "a Pad with a constant before a max-pool")
        if self.opset < 11:
            options = {"value": float(value[0])} if value else {}
            self.add("Pad", mode=mode, pads=full.tolist(), **options)
        elif self.opset >= 18 and value:
            self.add("Pad", pads.ravel(), *value, np.arange(-pads.shape[1], 0), mode=mode)
        else:
            self.add("Pad", full, *value, mode=mode)

    def average(self):
        kind, self.is_exact = self.pick("AveragePool", "AveragePool", *MEANS), False
        if kind == "AveragePool":
            if self.chance(0.2):
                self.pad()
            self.add(kind, **self.windows(can_dilate=False), **self.some(count_include_pad=1))
        elif kind == "GlobalAveragePool":
            self.add(kind)
            self.image[1:] = [1] * len(self.image[1:])
        else:
            axes = self.pick([1], [len(self.image)], list(range(2, len(self.image) + 1)))
            self.add(kind, np.array(axes)) if self.opset >= 18 else self.add(kind, axes=axes)
            self.image = [1 if axis in axes else n for axis, n in enumerate(self.image, 1)]

    def pool(self):
        self.add("MaxPool", **self.windows(self.opset >= 10, self.opset >= 10))


def parsed(body, given="float[N, 2]", opset=17, **constants):
    """A graph from `x` to `y` in ONNX's text syntax. Lists are float32 constants."""
    proto = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 1]> g ({given} x) => (float y)'
        f" {{ {body.replace(';', ' ')} }}"
    )
    proto.graph.output[0].ClearField("type")
    for name, value in constants.items():
        array = value if isinstance(value, np.ndarray | np.generic) else np.float32(value)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return proto


def run(proto, rows):
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    dtype = float if session.get_inputs()[0].type == "tensor(double)" else np.float32
    outputs = session.run(None, {"x": np.array(rows, dtype)})[0].reshape(len(rows), -1)
    return (outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0]).tolist()
