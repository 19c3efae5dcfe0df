"""Quantisers, pools, padding and summed comparisons, held to onnxruntime on every input."""

from itertools import product

import numpy as np
import pytest

import threshproof as tp
from tests.support.onnx_graphs import QONNX, parsed, run
from threshproof.importers.onnx_graph import activations
from threshproof.model.shared_rows import SharedRows

ROWS = list(product((-1, 1), repeat=4))
CONSTANTS = {
    "K": [[[1, -1, 1]]],
    "V": [[2, -1], [1, 1.5]],
    "zero": 0,
    "one": 1,
    "two": 2,
    "z": np.int8(0),
    "pads": np.array([0, 0, 1, 0, 0, 1]),
}
QDQ = "q = QuantizeLinear(x, s, z); d = DequantizeLinear(q, s, z);"
STORED = "w = DequantizeLinear(W, t);"
AGAIN = "r = QuantizeLinear(m, u, z); y = DequantizeLinear(r, u, z)"
GRIDS = {"s": 1, "t": 1, "u": 4, "z": np.uint8(0), "W": np.int8([[1, 0], [0, 1]])}


@pytest.mark.parametrize(
    "body",
    [
        "s = Conv(x, K); q = QuantizeLinear(s, two, z); a = DequantizeLinear(q, two, z)",
        "s = Conv(x, K); g = Sign(s); a = AveragePool<kernel_shape=[2], pads=[0, 1]>(g)",
        "e = Pad(x, pads, one); s = Conv<strides=[2]>(e, K); a = Sign(s)",
        'e = Pad<mode="reflect">(x, pads); s = Conv<strides=[2]>(e, K); a = Sign(s)',
        "s = Conv(x, K); p = Greater(s, one); n = Less(s, one); b = Cast<to=1>(p);"
        "c = Cast<to=1>(n); a = Sub(b, c)",
    ],
)
def test_every_input_has_the_runtimes_class(body):
    proto = parsed(f"{body}; f = Flatten(a); y = MatMul(f, V)", "float[N, 1, 4]", **CONSTANTS)
    wanted = run(proto, np.reshape(ROWS, (-1, 1, 4)))
    assert set(wanted) == {0, 1}
    assert tp.from_onnx(proto, domain="sign").predict(ROWS).tolist() == wanted


def test_a_padded_convolution_stays_a_convolution():
    body = "e = Pad(x, pads, one); s = Conv<strides=[2]>(e, K); a = Sign(s); y = Flatten(a)"
    model = tp.from_onnx(parsed(body, "float[N, 1, 4]", **CONSTANTS), domain="sign")
    assert isinstance(model.layers[0].matrix, tp.Convolution)


@pytest.mark.parametrize(
    ("mode", "wanted"), [("ROUND", [0, 0, 0, 1]), ("HALF_UP", [0, 0, 1, 1]), ("UP", [0, 1, 1, 1])]
)
def test_rounding_modes_with_integer_parameters(mode, wanted):
    body = f'a = {QONNX}.Quant<signed=1, narrow=0, rounding_mode="{mode}">(x, four, z, bits);'
    constants = {"four": np.int64(4), "z": np.int64(0), "bits": np.int64(2)}
    proto = parsed(f"{body} y = Identity(a)", "float[N, 1]", **constants)
    model = tp.from_onnx(proto, domain=(0, 3), cutoff=1)
    assert model.predict([[0], [1], [2], [3]]).tolist() == wanted


@pytest.mark.parametrize(
    "body",
    [
        "p = Greater(x, zero); n = Less(x, one); b = Cast<to=1>(p); c = Cast<to=1>(n);"
        "a = Add(b, c); y = MatMul(a, V)",
        "a = Sign(x); s = MatMul(a, V); y = Add(s, a)",
    ],
)
def test_other_sums_are_refused_as_residual_connections(body):
    with pytest.raises(tp.InputError, match="Residual connections are not supported"):
        tp.from_onnx(parsed(body, **CONSTANTS), domain="sign")


def test_a_bias_that_an_integer_kernel_rounds_is_in_doubt():
    """In floats 2.3 / 4 rounds to 1. The kernel makes the bias 0, and 2 / 4 rounds to 0."""
    proto = parsed(f"{QDQ} {STORED} m = Gemm(d, w, b); {AGAIN}", b=[0, 0.3], **GRIDS)
    rows = [[0, 1], [0, 2], [0, 4]]
    assert tp.from_onnx(proto, domain=(0, 4)).predict(rows).tolist() == [0, None, 1]


@pytest.mark.parametrize(
    ("cause", "body", "changes"),
    [
        ("round that input to 8 bits", f"{STORED} y = MatMul(x, w)", {}),
        ("float weights between", f"{QDQ} m = Gemm(d, W); {AGAIN}", {"W": [[1, 2], [3, 4]]}),
        ("replace both with a third", f"{QDQ} m = Identity(d); {AGAIN}", {}),
        ("can saturate", f"{QDQ} {STORED} y = MatMul(d, w)", {"W": np.int8([[99, 0], [99, 1]])}),
        ("each output channel", f"{QDQ} {STORED} y = Gemm<transB=1>(d, w)", {"t": [1, 2]}),
        ("must be a sum's weights", f"{QDQ} {STORED} y = Mul(d, w)", {"W": np.int8([1, 2])}),
        ("nodes_to_exclude", f"m = Softmax(x); {AGAIN}", {}),
        ("an activation needs one scale", f"{QDQ} y = Identity(d)", {"s": 1e-9}),
    ],
)
def test_what_the_runtime_would_change_is_refused(cause, body, changes):
    with pytest.raises(tp.InputError, match=cause):
        tp.from_onnx(parsed(body, **GRIDS | changes), domain=(0, 4))


@pytest.mark.parametrize(
    "weights", [[[127, -128], [-128, 127]], [[127, 0], [1, 127]], [[64, 65], [64, 63]]]
)
def test_full_range_weights_are_read_if_no_two_products_can_saturate(weights):
    proto = parsed(f"{QDQ} {STORED} y = MatMul(d, w)", **GRIDS | {"W": np.int8(weights)})
    rows = [[0, 255], [255, 0], [255, 254], [1, 255]]
    assert tp.from_onnx(proto, domain=(0, 255)).predict(rows).tolist() == run(proto, rows)


@pytest.mark.parametrize("weights", [[[127, 0], [2, 0]], [[0, -65], [0, -64]]])
def test_the_least_weights_that_can_saturate_are_refused(weights):
    proto = parsed(f"{QDQ} {STORED} y = MatMul(d, w)", **GRIDS | {"W": np.int8(weights)})
    with pytest.raises(tp.InputError, match="reduce_range=True"):
        tp.from_onnx(proto, domain=(0, 255))


def test_a_tie_in_a_quantised_add_is_in_doubt():
    """QLinearAdd adds the zero point before it rounds, so 2 / 4 may become 1 as well as 0."""
    body = f"{QDQ} b = DequantizeLinear(B, t, z); m = Add(d, b); {AGAIN}"
    model = tp.from_onnx(parsed(body, B=np.uint8([0, 1]), **GRIDS), domain=(0, 4))
    assert model.predict([[0, 0], [0, 1], [0, 2]]).tolist() == [0, None, 1]


def test_the_steps_of_one_sum_share_its_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(activations, "MOST_WEIGHTS", 0)
    body = "s = MatMul(x, W); r = Floor(s); a = Clip(r, zero, two); y = MatMul(a, V)"
    proto = parsed(body, "float[N, 4]", W=[[1, 2], [-1, 1], [0.5, 0], [1, -1.5]], **CONSTANTS)
    tp.save(tp.from_onnx(proto, domain="sign"), tmp_path / "net.json")
    model, wanted = tp.load(tmp_path / "net.json"), run(proto, ROWS)
    matrix = model.layers[0].matrix
    assert isinstance(matrix, SharedRows) and (matrix.shape, matrix.cells) == ((4, 4), 8)
    pulls = np.arange(8.0).reshape(4, 2)
    assert np.array_equal(matrix.back(pulls), matrix.rows(np.arange(4)).T @ pulls)
    assert model.predict(ROWS).tolist() == wanted
    assert [each.count.lower for each in tp.bounds(model)] == np.bincount(wanted).tolist()
    assert tp.check(model, tp.certify(model, tp.explain(model, ROWS)))
