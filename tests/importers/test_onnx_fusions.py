"""Graphs that onnxruntime computes in another type or order than they are written in."""

from fractions import Fraction

import numpy as np
import pytest

import threshproof as tp
from tests.support.onnx_graphs import BITS, parsed, run

TIMES = "m = MatMul(x, W); p = Mul(m, s)"
DOUBLES = {"W": np.ones((2, 1)), "zero": np.float64(0)}


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("h = Mul(a, b)", {"a": np.float16([[3], [14]]), "b": np.float16(0.1)}),
        ("h = Div(a, b)", {"a": np.float16([[1], [5]]), "b": np.float16(3)}),
        ("h = Add(a, b)", {"a": np.float16([[1], [2]]), "b": np.float16(0.0004)}),
    ],
)
def test_float16_weights_may_be_rounded_or_not(body, constants):
    operator = {"Mul": np.multiply, "Div": np.divide, "Add": np.add}[body[4:7]]
    sums = [operator(*constants.values(), dtype=kind).sum(dtype=float) for kind in ("f2", "f4")]
    graph = f"{body}; w = Cast <to = 1> (h); m = MatMul(x, w); y = Greater(m, t)"
    proto = parsed(graph, t=np.float32(np.mean(sums)), **constants)
    assert run(proto, [[1, 1]]) == [sums[1] > sums[0]]
    assert tp.from_onnx(proto, domain="binary").predict(BITS).tolist() == [0, 0, 0, None]


def test_float16_constants_that_do_not_round_stay_exact():
    body = "h = Mul(a, b); w = Cast <to = 1> (h); y = MatMul(x, w)"
    proto = parsed(body, a=np.float16([[3, 1], [1, 3]]), b=np.float16(0.75))
    assert tp.from_onnx(proto, domain="binary").predict(BITS).tolist() == run(proto, BITS)


@pytest.mark.parametrize(
    ("body", "scale", "cause"),
    [
        ("y = Greater(x, c)", 0.1, "Greater: its constant comes from operators on which"),
        ("y = Mul(x, c)", 1e-7, "Mul: runtimes may differ too much"),
    ],
)
def test_a_float16_constant_that_no_bound_covers_is_refused(body, scale, cause):
    constants = {"a": np.float16([0.3, 0.7]), "b": np.float16(scale)}
    proto = parsed(f"h = Mul(a, b); c = Cast <to = 1> (h); {body}", **constants)
    with pytest.raises(tp.InputError, match=cause):
        tp.from_onnx(proto, domain="binary")


@pytest.mark.parametrize(
    ("body", "scale", "exact", "fused"),
    [
        (TIMES, 0.1, 0.1, np.float32(0.1)),
        ("a = Mul(s, x); b = Identity(a); p = MatMul(b, W)", 0.1, 0.1, np.float32(0.1)),
        ("v = Mul(W, s); p = MatMul(x, v)", 0.1, 0.1, np.float32(0.1)),
        ("m = MatMul(x, W); a = Add(m, zero); p = Div(a, s)", 3, 1 / 3, np.float32(1 / 3)),
        ("a = Mul(x, s); m = MatMul(a, W); p = Mul(m, s)", 4097, 4097**2, np.float32(4097**2)),
    ],
)
def test_a_float64_scale_beside_a_product_may_be_a_float32(body, scale, exact, fused):
    """Only some versions of the runtime do this, so the threshold lies between the two sums."""
    between = np.float64(Fraction(exact) + Fraction(float(fused)))
    constants = DOUBLES | {"s": np.float64(scale), "t": between}
    proto = parsed(f"{body}; y = Greater(p, t)", "double[N, 2]", **constants)
    assert tp.from_onnx(proto, domain="binary").predict(BITS).tolist() == [0, 0, 0, None]


@pytest.mark.parametrize(
    ("body", "scale"),
    [(TIMES, 3), (TIMES, 0.5), ("m = Gemm(x, W); p = Mul(m, s)", 0.1)],
)
def test_a_float64_scale_that_no_runtime_shortens_keeps_its_digits(body, scale):
    constants = DOUBLES | {"s": np.float64(scale), "t": np.float64(2 * scale - 1e-12)}
    proto = parsed(f"{body}; y = Greater(p, t)", "double[N, 2]", **constants)
    assert tp.from_onnx(proto, domain="binary").predict(BITS).tolist() == run(proto, BITS)


def test_a_float64_scale_that_float32_cannot_hold_is_refused():
    proto = parsed(f"{TIMES}; y = Sign(p)", "double[N, 2]", s=np.float64(2.0**-200), **DOUBLES)
    with pytest.raises(tp.InputError, match=r"Mul: .* could overflow or vanish"):
        tp.from_onnx(proto, domain="binary")


def shuffled(product, turn):
    body = (
        f"m = {product}(x, W); a = Reshape(m, square); {turn}; c = Reshape(b, flat);"
        "y = BatchNormalization <epsilon = 0.0> (c, scale, shift, zeros, ones)"
    )
    shapes = {"square": np.array([-1, 2, 2]), "flat": np.array([-1, 4])}
    constants = {"scale": [1, -1, 1, 1], "shift": [0.5, 0, 0, 0], "zeros": [0] * 4, "ones": [1] * 4}
    return parsed(body, W=[[0, 1, 0, 0], [0, 0, 0, 2]], **shapes, **constants)


TURN = "Transpose <perm = [0, 2, 1]> (a)"


@pytest.mark.parametrize("turn", [f"b = {TURN}", f"t = {TURN}; b = Identity(t)"])
def test_a_transpose_between_a_product_and_a_normalisation_is_refused(turn):
    with pytest.raises(tp.InputError, match="BatchNormalization: a MatMul, then a Transpose"):
        tp.from_onnx(shuffled("MatMul", turn), domain="binary")


@pytest.mark.parametrize(
    "proto",
    [
        shuffled("Gemm", f"b = {TURN}"),
        shuffled("MatMul", "b = Identity(a)"),
        shuffled("MatMul", f"t = {TURN}; b = Transpose <perm = [0, 2, 1]> (t)"),
    ],
    ids=["Gemm", "no Transpose", "the same order"],
)
def test_a_normalisation_that_is_folded_rightly_is_imported(proto):
    assert tp.from_onnx(proto, domain="binary").predict(BITS).tolist() == run(proto, BITS)


def test_scores_that_a_last_sigmoid_merges_are_not_told_apart():
    def sigmoids(first, second):
        return parsed("s = MatMul(x, W); y = Sigmoid(s)", W=[[first, second], [0, 1]])

    close, large = sigmoids(9, 9.0001), sigmoids(30, 40)
    assert run(close, [[1, 0]]) == run(large, [[1, 0]]) == [0]  # the second score is the larger
    assert tp.from_onnx(close, domain="binary").predict([[1, 0], [0, 1]]).tolist() == [None, 1]
    with pytest.raises(tp.InputError, match="export the graph without the Sigmoid"):
        tp.from_onnx(large, domain="binary")
    with pytest.raises(tp.InputError, match="so large"):
        tp.from_onnx(sigmoids(3, 4), data=BITS).predict([[10, 0]])
