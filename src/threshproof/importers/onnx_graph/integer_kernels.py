"""What onnxruntime makes of the nodes around QuantizeLinear and DequantizeLinear.

By default it replaces them with integer kernels. Some of those only round in other places, which a
bound covers. Others compute a different network, and a graph that could get one is refused.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.graph import Node
from threshproof.importers.onnx_graph.rewrites import MEANS, Fusions
from threshproof.importers.rounding import FLOAT_TYPES
from threshproof.model.matrices import Array

_QUANTISE, _DEQUANTISE = "QuantizeLinear", "DequantizeLinear"
_SUMS = ("MatMul", "Gemm", "Conv")
_PASSED = ("MaxPool", "Pad", "Relu", "Clip", "Min", "Max")
"""A runtime may move a quantiser across these, or merge them into a neighbour."""
_FOLDED = ("Add", "Sub", "Mul", "Div", "BatchNormalization")
_OWN_KERNELS = (*MEANS, "Sigmoid", "LeakyRelu", "Concat")
_UNIT = FLOAT_TYPES["float32"].unit
_MOST_TERMS = 2**14
_MOST_BIAS = 2**30
"""With at most so many terms, and a bias of so many units, a sum fits int32."""


class IntegerKernels:
    """`constants` and `known` are the import's own, which fill up as it follows the graph."""

    def __init__(
        self, fusions: Fusions, constants: Mapping[str, Array], known: Mapping[str, Any]
    ) -> None:
        self._fusions, self._constants, self._known = fusions, constants, known

    def error(self, node: Node) -> Array | None:
        """How much further than in floats the node's output may be off, if at all.

        It has one value, or one for each channel.
        """
        if node.operator in _SUMS:
            return self._of_sum(node)
        if node.operator == "Add":
            for data, bias in (node.inputs, node.inputs[::-1]):
                for product in self._sources(data, ("MatMul",)) if bias in self._constants else ():
                    return self._of_bias(product, bias, node)  # the two may become a Gemm
                if (stored := self._stored(bias)) and self._sources(data, (_DEQUANTISE,)):
                    return self._of_quantised_add(node, data, stored)
        if any(map(self._stored, node.inputs)):
            raise InputError("a constant from DequantizeLinear must be a sum's weights or bias")
        if node.operator == _QUANTISE:
            self._check_requantised(node)
        if node.operator in _OWN_KERNELS and (quantisers := self._quantisers(node)):
            inputs = [q for name in node.inputs for q in self._sources(name, (_DEQUANTISE,))]
            if inputs:  # it adds the zero points before it rounds, so a tie can go either way
                return np.array([4096 * _UNIT * max(map(self._scale, inputs + quantisers))])
        return None

    def check_constant(self, node: Node) -> None:
        """Refuse to fold a node that reads a dequantized constant, since a runtime does not."""
        if node.operator not in ("Transpose", "Identity") and any(map(self._stored, node.inputs)):
            raise InputError("it is not supported on a constant from DequantizeLinear")

    def _of_sum(self, node: Node) -> Array | None:
        data, weights, *biases = node.inputs
        inputs, stored = self._sources(data, (_DEQUANTISE,)), self._stored(weights)
        if stored is None:
            if inputs and self._quantisers(node, _FOLDED):
                raise InputError(
                    "it has float weights between a DequantizeLinear and a QuantizeLinear, which "
                    "onnxruntime may round to 8 bits; quantize the weights in the file"
                )
            return None
        maker = self._fusions.makers.get(data)
        is_turned = node.attributes.get("transB") and weights == stored.output
        if not (node.operator == "Conv" or is_turned or (maker and maker.operator == _DEQUANTISE)):
            raise InputError(
                "its weights are quantized and its input does not come straight from a "
                "DequantizeLinear, so onnxruntime may round that input to 8 bits"
            )
        if not inputs:
            return None
        self._check_kernel(node, stored, inputs)
        return self._of_bias(node, biases[0], node) if biases else None

    def _check_kernel(self, node: Node, stored: Node, inputs: list[Node]) -> None:
        codes, scales = (self._constants[name] for name in stored.inputs[:2])
        axis = self._channel_axis(node)
        if scales.size > 1 and stored.attributes["axis"] % codes.ndim != axis:
            raise InputError("its weights must have one scale, or one for each output channel")
        if node.attributes.get("alpha", 1) != 1 or node.attributes.get("beta", 1) != 1:
            raise InputError("with quantized weights and inputs, alpha and beta must be 1")
        if codes.dtype.itemsize > 1 or codes.size > _MOST_TERMS * codes.shape[axis]:
            raise InputError("its sums could overflow the int32 of an integer kernel")
        if codes.dtype == np.int8 and _can_saturate(
            codes, axis, max(map(self._largest_byte, inputs))
        ):
            raise InputError(
                "its int8 weights can saturate onnxruntime's 16-bit sums on x86 processors without "
                "VNNI, so its outputs depend on the processor. Quantize it again with "
                "reduce_range=True, or with QUInt8 as both weight_type and activation_type"
            )

    def _of_quantised_add(self, node: Node, data: str, stored: Node) -> Array:
        """The error of QLinearAdd, which adds codes in float32 or with multipliers of 22 bits."""
        codes, scales = (self._constants[name] for name in stored.inputs[:2])
        if codes.dtype.itemsize > 1 or scales.size > 1:
            raise InputError("a quantized constant that it adds needs one scale, and 8-bit codes")
        given = sum(map(self._scale, [stored, *self._sources(data, (_DEQUANTISE,))]))
        results = list(map(self._scale, self._quantisers(node)))
        if any(given > 2**16 * scale for scale in results):
            raise InputError("its sums could overflow the int32 of an integer kernel")
        return np.array([4096 * _UNIT * (given + sum(results))])

    def _of_bias(self, product: Node, name: str, last: Node) -> Array | None:
        """The error in a bias that an integer kernel rounds, if one may.

        The kernel counts the bias in units of the input's scale times the weights' scale.
        """
        inputs = self._sources(product.inputs[0], (_DEQUANTISE,))
        weights, stored = self._stored(product.inputs[1]), self._stored(name)
        if not inputs or weights is None or not (stored or self._quantisers(last)):
            return None
        bias = self._constants[name].astype(float).ravel()
        scales = self._constants[weights.inputs[1]].astype(float).ravel()
        errors = np.zeros(1)
        for units in (self._scale(each) * scales for each in inputs):
            counts = self._constants[stored.inputs[0]].ravel() if stored else np.rint(bias / units)
            if abs(counts.astype(float)).max() > _MOST_BIAS:
                raise InputError("its bias could overflow the int32 of an integer kernel")
            lost = abs(counts * units - bias)
            errors = np.maximum(errors, np.where(lost, lost + 8 * _UNIT * (abs(bias) + lost), 0))
        return errors if errors.any() else None

    def _check_requantised(self, node: Node) -> None:
        for earlier in self._sources(node.inputs[0], (_DEQUANTISE,)):
            if self._grid(earlier) != self._grid(node):
                raise InputError(
                    "it follows a DequantizeLinear with another scale or zero point, and "
                    "onnxruntime may replace both with a third"
                )

    def _channel_axis(self, product: Node) -> int:
        """The axis of the stored weights that has the sum's outputs."""
        axis = int(product.operator != "Conv" and not product.attributes.get("transB"))
        maker = self._fusions.makers[product.inputs[1]]
        while maker.operator != _DEQUANTISE:
            if maker.operator == "Transpose":
                rank = self._constants[maker.output].ndim
                axis = maker.attributes.get("perm", range(rank)[::-1])[axis]
            maker = self._fusions.makers[maker.inputs[0]]
        return axis

    def _largest_byte(self, node: Node) -> float:
        """The largest code that a DequantizeLinear reads or pads with, as an unsigned byte."""
        codes = self._known[node.inputs[0]]
        return float(max(codes.ends().max(), self._grid(node)[1]) + 128 * (codes.dtype == "int8"))

    def _scale(self, node: Node) -> float:
        """A node's largest scale. A computed scale is not known yet, so it is refused."""
        if node.inputs[1] not in self._constants:
            raise InputError("the scale of the next QuantizeLinear must be a stored constant")
        return float(self._constants[node.inputs[1]].max())

    def _grid(self, node: Node) -> tuple[float, int, str]:
        zero = self._constants[node.inputs[2]] if node.inputs[2:] else np.zeros((), np.uint8)
        return self._scale(node), int(zero.max()), str(zero.dtype)

    def _stored(self, name: str) -> Node | None:
        """The DequantizeLinear that a constant comes from, if any."""
        maker = self._fusions.makers.get(name) if name in self._constants else None
        while maker and maker.operator in ("Transpose", "Identity"):
            maker = self._fusions.makers.get(maker.inputs[0])
        return maker if maker and maker.operator == _DEQUANTISE else None

    def _sources(self, name: str, operators: tuple[str, ...]) -> list[Node]:
        """The nodes of these kinds whose output may become this computed tensor."""
        if name not in self._known or not (maker := self._fusions.makers.get(name)):
            return []
        run = []
        if maker.operator in _PASSED or self._fusions.may_vanish(maker):
            run = [maker, *self._fusions.reached(maker, _PASSED)]
        names = [name, *(given for node in run for given in node.inputs if given in self._known)]
        makers = (self._fusions.makers.get(given) for given in names)
        return [node for node in makers if node and node.operator in operators]

    def _quantisers(self, node: Node, others: tuple[str, ...] = ()) -> list[Node]:
        """The QuantizeLinear nodes that may come to read a node's output."""
        run = [node, *self._fusions.reached(node, _PASSED + others, onward=True)]
        readers = (reader for each in run for reader in self._fusions.readers.get(each.output, []))
        return [reader for reader in readers if reader.operator == _QUANTISE]


def _can_saturate(codes: Array, axis: int, largest: float) -> bool:
    """Whether two products for one output can leave 16 bits, in which x86 without VNNI adds them.

    Which two meet depends on the kernel. The other factors are bytes from 0 to `largest`.
    """
    rows = np.moveaxis(codes.astype(int), axis, 0).reshape(codes.shape[axis], -1)
    rows = np.sort(np.pad(rows, [(0, 0), (0, 1)]))  # a weight may also meet a zero
    least, most = rows[:, :2].sum(axis=1).min(), rows[:, -2:].sum(axis=1).max()
    return bool(least * largest < -(2**15) or most * largest >= 2**15)
