"""Random graphs in QuantizeLinear and DequantizeLinear, which onnxruntime runs in integers."""

import numpy as np

from tests.support.onnx_graphs import RandomImageGraph


class RandomQuantisedGraph(RandomImageGraph):
    """Some of its layers are ones that onnxruntime would change, and those may be refused."""

    def start(self):
        self.opset, self.is_exact = self.pick(13, 13, 17, 19, 21), False
        self.input_type = self.dtype = "float32"
        self.scales = self.pick([0.25, 0.5, 1], [0.3, 0.11, 0.7], [0.02, 0.013, 0.05])
        self.image = [self.pick(1, 2), 3, 3] if self.chance(0.4) else None
        self.size = self.width = int(np.prod(self.image or self.pick(1, 2, 4, 16)))
        self.shape = [self.batch, *(self.image or [self.size])]
        self.quantise()
        if self.image:
            self.layer()
            if self.chance(0.3):
                self.pool()
            elif self.chance(0.3):
                self.average()
                self.quantise()
            self.width, self.image = int(np.prod(self.image)), None
            self.add("Flatten")
            self.quantise(*self.grid)
        for _ in range(self.pick(0, 1, 1)):
            self.layer()
        self.summed()

    def finish(self):
        if self.chance(0.3):
            self.quantise()

    def quantise(self, *grid):
        zero = self.pick(np.uint8(0), np.uint8(3), np.uint8(128), np.int8(0), np.int8(-5))
        self.grid = grid or (np.array(self.pick(*self.scales), "float32"), np.array(zero))
        zero = self.grid[1]
        self.add("QuantizeLinear", *self.grid, gives=str(zero.dtype))
        if not grid and self.chance(0.7):
            ends = max(int(zero) - 2, np.iinfo(zero.dtype).min), int(zero) + 5
            self.add("Clip", *(np.array(end, zero.dtype) for end in ends))
        self.add("DequantizeLinear", *self.grid, gives="float32")

    def layer(self):
        self.summed()
        kind = self.pick("Relu", "Relu", "Identity", "normalise", "Sigmoid", "LeakyRelu", "twice")
        if kind in ("Sigmoid", "LeakyRelu"):
            self.quantise()
        if kind == "normalise":
            self.normalise()
        elif kind != "twice":
            self.add(kind)
        elif self.chance(0.3):
            self.quantise()
            self.excuse(True, "may replace both with a third")
        self.quantise()

    def stored(self, shape, axis):
        """Weights, and their scales. Most are integers behind a DequantizeLinear."""
        if self.chance(0.05):
            self.excuse(True, "float weights between")
            return self.random.normal(size=shape).astype("float32"), np.float32(1)
        most, zero = self.pick(1, 7, 7, 63), self.pick(np.int8(0), np.int8(0), np.uint8(100))
        if self.chance(0.05):
            most, zero = 127, np.int8(0)
            self.excuse(True, "can saturate")
        codes = (self.random.integers(-most, most + 1, shape) + int(zero)).astype(zero.dtype)
        scales = np.array(self.random.choice(self.scales, self.pick((), shape[axis])), "float32")
        grid = scales, np.full(scales.shape, zero)
        if self.chance(0.2):
            floats = self.random.normal(size=shape) * min(self.scales) * most / 8
            codes = self.aside("QuantizeLinear", floats.astype("float32"), *grid, axis=axis)
        return self.aside("DequantizeLinear", codes, *grid, axis=axis), scales

    def bias(self, count, scales):
        if self.chance(0.6):
            return self.random.normal(size=count).astype("float32")
        codes = self.random.integers(-20, 20, count).astype("int32")
        units = np.array(self.grid[0] * scales * self.pick(1, 1, 1, 2), "float32")
        return self.aside("DequantizeLinear", codes, units, axis=0)

    def summed(self):
        units, kind = self.pick(2, 3), self.pick("MatMul", "turned", "Gemm", "transB")
        if self.image:
            if self.chance(0.2):
                self.pad()
            options = self.windows(can_dilate=True)
            weights, scales = self.stored((units, self.image[0], *options["kernel_shape"]), 0)
            self.image[0] = units
            biases = [self.bias(units, scales)] if self.chance(0.6) else []
            self.add("Conv", weights, *biases, **options)
            return
        if self.chance(0.05):
            self.add("Relu")
            self.excuse(True, "may round that input to 8 bits")
        is_turned = kind in ("turned", "transB")
        shape = (units, self.width) if is_turned else (self.width, units)
        (weights, scales), self.width = self.stored(shape, int(not is_turned)), units
        has_bias = self.chance(0.7)
        if kind in ("Gemm", "transB"):
            biases = [self.bias(units, scales)] if has_bias else []
            self.add("Gemm", weights, *biases, transB=int(is_turned))
            return
        self.add("MatMul", self.aside("Transpose", weights, perm=[1, 0]) if is_turned else weights)
        if has_bias and self.chance(0.4):  # as quantize_static writes a MatMul and an Add
            self.quantise()
            zero = self.grid[1]
            codes = (self.random.integers(0, 9, units) + int(zero) - 4).clip(
                np.iinfo(zero.dtype).min
            )
            grid = np.array(self.pick(*self.scales), "float32"), zero
            self.add("Add", self.aside("DequantizeLinear", codes.astype(zero.dtype), *grid))
        elif has_bias:
            self.add("Add", self.bias(units, scales))
