"""Binarized networks as their frameworks export them."""

import gzip
import re
from fractions import Fraction
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn import compose, linear_model, multiclass, pipeline, preprocessing

import threshproof as tp
from tests.support.onnx_graphs import parsed, run
from tests.support.quantisers import spelled_out
from threshproof.cli import main

EXPORTS = ["TFC_1W1A", "TFC_2W2A", "binarised-input", "brevitas", "dynamic-batch"]
EXPORTS += ["external-data", "straight-through", "global-pool-reduce-mean", "qcdq-2bit"]
DIGITS = {f"exports/{name}.onnx": (0.0, 1.0) for name in EXPORTS}
DIGITS |= {
    "exports/autograd-function.onnx": (0, 255),
    "networks/mnist-conv-sparse.onnx.gz": (0, 255),
}


def check_agreement(path, domain, rows, most_doubts):
    model = tp.from_onnx(path, domain=domain)
    is_zipped = path.suffix == ".gz"
    proto = (
        onnx.load_from_string(gzip.decompress(path.read_bytes())) if is_zipped else onnx.load(path)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(spelled_out(proto).SerializeToString(), options)
    name, inputs = session.get_inputs()[0].name, rows.reshape(-1, 1, *model.source.shape)
    wanted = [session.run(None, {name: row})[0].argmax() for row in inputs.astype(np.float32)]
    found = model.predict(rows).tolist()
    assert all(own in (None, theirs) for own, theirs in zip(found, wanted, strict=True))
    assert found.count(None) <= most_doubts
    return model


@pytest.mark.parametrize("name", DIGITS)
def test_exports_agree_with_the_runtime(reference, name):
    pixels = gzip.decompress(next((reference / "mnist").glob("t10k-images*")).read_bytes())
    rows = np.frombuffer(pixels, np.uint8, 784 * 1000, 16).reshape(-1, 784)
    rows = rows if DIGITS[name][1] == 255 else (rows / 255).astype(np.float32)
    most_doubts = 40 if "qcdq-2bit" in name else 6  # its few score levels often tie
    check_agreement(reference / name, DIGITS[name], rows, most_doubts)


@pytest.mark.parametrize("side", [30, 48, 64])
def test_traffic_signs_agree_with_the_runtime(reference, side, tmp_path):
    folder, random = reference / "traffic-signs", np.random.default_rng(0)
    spec = gzip.decompress(min(folder.glob(f"vnnlib/model_{side}_*")).read_bytes()).decode()
    image = np.array(re.findall(r"<= X_\d+ ([\d.]+)", spec), float)
    rows = (image + random.integers(-30, 30, (60, len(image)))).clip(0, 255)
    model = check_agreement(next(folder.glob(f"onnx/3_{side}_*")), (0.0, 255.0), rows, 5)
    assert (model.source.shape, model.source.outputs) == ((side, side, 3), "Softmax")
    tp.save(model, tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 2_000_000
    assert tp.load(tmp_path / "model.json") == model
    if side == 30:
        bounds = [Fraction(max(layer.rounding), layer.scale) for layer in model.layers]
        assert bounds[0] < 0.01 and bounds[1:] == [0, 0]


@pytest.mark.parametrize(
    "estimator",
    [
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        linear_model.SGDClassifier(loss="log_loss", random_state=0),
        pipeline.make_pipeline(
            compose.make_column_transformer((preprocessing.StandardScaler(), ["b", "a"])),
            linear_model.LogisticRegression(),
        ),
    ],
)
def test_probabilities_and_columns_from_skl2onnx(estimator):
    rows = np.random.default_rng(0).normal(size=(80, 2)).astype(np.float32)
    data = pd.DataFrame(rows, columns=["a", "b"]) if hasattr(estimator, "steps") else rows
    estimator.fit(data, np.where(rows @ [1, -2] > 0.3, 7, 3))
    model = tp.from_onnx(to_onnx(estimator, data[:1], target_opset={"": 17}), data=data)
    assert model.predict(data).tolist() == estimator.predict(data).tolist()


SCORES = "y = MatMul(a, V)"
SMALL = {"W": [[1, 1], [1, -1]], "V": [[1, -1], [0.5, 2]]}
GRID = list(product(range(-3, 4), repeat=2))


def test_a_relu_network_is_told_what_is_supported():
    with pytest.raises(tp.InputError, match=r"model: operator Relu: .*ReLU networks.*Sign.*Quant"):
        tp.from_onnx(parsed(f"s = MatMul(x, W); a = Relu(s); {SCORES}", **SMALL), domain=(0, 1))


@pytest.mark.parametrize(
    ("activation", "units"),
    [
        ("p = Sign(s); q = Add(p, tenth); a = Sign(q)", 2),
        ("p = Relu(s); a = Sign(p)", 2),
        ("p = Tanh(s); a = Sign(p)", 4),
        ("p = Clip(s, less, one); a = Round(p)", 4),
        ("p = Clip(s, less, one); q = Sign(p); r = Sub(q, p); a = Add(p, r)", 4),
    ],
)
def test_a_staircase_has_a_unit_for_each_step(activation, units):
    proto = parsed(f"s = MatMul(x, W); {activation}; {SCORES}", **SMALL, tenth=0.1, less=-1, one=1)
    model = tp.from_onnx(proto, domain=(-3, 3))
    assert len(model.layers[0]) == units and not any(model.layers[0].rounding)
    found = model.predict(GRID).tolist()
    assert all(own in (None, theirs) for own, theirs in zip(found, run(proto, GRID), strict=True))
    assert found.count(None) <= 1  # where all the scores are 0


def test_binarising_the_input_costs_no_rounding():
    proto = parsed(
        f"p = Mul(x, two); q = Sub(p, one); a = Sign(q); {SCORES}", **SMALL, two=2, one=1
    )
    model, half = tp.from_onnx(proto, domain=(0.0, 1.0)), np.float32(0.5)
    rows = list(product([half, *np.nextafter(half, np.float32([0, 1]))], repeat=2))
    assert not model.rounds and model.predict(rows).tolist() == run(proto, rows)


def test_a_straight_through_sum_limits_how_far_a_range_widens():
    steps = "s = MatMul(x, W); p = Sign(s); q = Sub(p, s); r = Add(s, q); a = Relu(r)"
    model = tp.from_onnx(parsed(f"{steps}; {SCORES}", **SMALL), domain=(0, 1))
    assert model.predict([[8, 3]]).tolist() == [0]
    with pytest.raises(tp.InputError, match="so large"):  # s + (1 - s) is then 0
        model.predict([[2**25, 0]])


def test_a_pool_is_an_or_and_under_a_negative_scale_an_and():
    proto = parsed(
        "s = Conv(x, K); p = MaxPool <kernel_shape = [2]> (s);"
        "q = BatchNormalization(p, scale, zero, mean, one); c = Greater(q, z);"
        "a = Cast <to = 1> (c); y = Flatten(a)",
        "float[N, 1, 2]",
        K=[[[1]], [[1]]],
        scale=[0.7, -0.7],
        mean=[0.5, 0.5],
        zero=[0, 0],
        one=[1, 1],
        z=0,
    )
    model = tp.from_onnx(proto, domain="binary")
    assert not model.rounds and model.layers[1].biases == (-1, -2)
    assert model.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [1, 0, 0, 0]


def test_only_a_sum_at_the_threshold_of_a_normalisation_is_in_doubt():
    proto = parsed(
        "s = MatMul(x, W); t = BatchNormalization(s, c, z, mean, c); y = Sign(t)",
        W=[[1], [1]],
        c=[0.3],
        z=[0],
        mean=[2],
    )
    labels = tp.from_onnx(proto, domain=(-3, 3)).predict(GRID).tolist()
    assert labels == [None if a + b == 2 else np.sign(a + b - 2) for a, b in GRID]


def test_whole_numbers_among_floats_keep_their_exact_sums():
    steps = "s = MatMul(x, W); p = Sign(s); q = Add(p, tenth); a = Sign(q)"
    proto = parsed(f"{steps}; {SCORES}", **SMALL, tenth=0.1)
    model = tp.from_onnx(proto, domain=(-3.0, 3.0))
    assert model.predict(GRID).tolist() == run(proto, GRID)
    assert model.predict([[0.1, -0.1]]).tolist() == [None]
    # The smaller bound of the whole numbers must not carry over to a float beside them.
    assert model.predict([*GRID, [0.1, -0.1]]).tolist()[-1] is None
    # A plain Sign gives a third value at 0, for which the model over floats has no unit.
    plain = parsed(f"s = MatMul(x, W); a = Sign(s); {SCORES}", **SMALL)
    found = tp.from_onnx(plain, domain=(-3.0, 3.0)).predict(GRID).tolist()
    assert all(own in (None, theirs) for own, theirs in zip(found, run(plain, GRID), strict=True))


@pytest.mark.parametrize("ending", ["Identity", "Softmax", "LogSoftmax", "Sigmoid"])
def test_the_source_says_what_the_outputs_are(ending):
    model = tp.from_onnx(parsed(f"s = MatMul(x, W); y = {ending}(s)", W=SMALL["W"]), domain=(-3, 3))
    assert (model.source.shape, model.source.outputs) == (
        (2,),
        ending.replace("Identity", "scores"),
    )
    assert model.predict([[1, 1], [1, -1]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("cause", "body"),
    [
        ("ArgMax: a Sigmoid", "p = Sigmoid(x); y = ArgMax <axis = 1> (p)"),
        ("MatMul: .* Residual connections", f"p = Sign(x); a = Add(p, x); {SCORES}"),
        ("Abs: it is supported only on constants", "y = Abs(x)"),
        ("Transpose: it does not keep the rows apart", "y = Transpose(x)"),
        ("Div: it depends on the number", "n = Shape(x); c = Cast <to = 1> (n); y = Div(x, c)"),
        ("ConstantOfShape: it makes more than", "c = ConstantOfShape(vast); y = Add(x, c)"),
        ("Greater: its constant comes from", "c = Pow(one, one); y = Greater(x, c)"),
    ],
)
def test_more_that_is_refused_by_name(cause, body):
    with pytest.raises(tp.InputError, match=cause):
        tp.from_onnx(parsed(body, **SMALL, one=1, vast=np.array([10**6] * 2)), domain="binary")


def test_weights_are_read_from_beside_the_graph_and_nowhere_else(tmp_path):
    (folder := tmp_path / "graph").mkdir()
    data = np.float32(SMALL["W"]).tobytes()
    for path in (tmp_path / "outside", folder / "beside"):
        path.write_bytes(data)
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "short").write_bytes(data[:-1])

    def imported(location):
        proto = parsed("y = MatMul(x, W)", W=SMALL["W"])
        onnx.external_data_helper.set_external_data(proto.graph.initializer[0], location)
        proto.graph.initializer[0].ClearField("raw_data")
        (folder / "net.onnx.gz").write_bytes(gzip.compress(proto.SerializeToString()))
        return tp.from_onnx(folder / "net.onnx.gz", domain="binary")

    assert imported("beside").layers[0].weights == ((1, 1), (1, -1))
    for location in ("../outside", str(tmp_path / "outside"), "link", "short", "absent", ".."):
        with pytest.raises(tp.InputError, match="constant 'W': its file"):
            imported(location)


def test_a_zipped_file_has_a_limit(tmp_path):
    (tmp_path / "vast.onnx.gz").write_bytes(gzip.compress(bytes(2**20)) * 257)
    with pytest.raises(tp.InputError, match="limit of 256 MB"):
        tp.from_onnx(tmp_path / "vast.onnx.gz", domain="binary")


def test_the_command_converts_a_zipped_graph(tmp_path):
    proto = parsed(f"s = MatMul(x, W); a = Sign(s); {SCORES}", **SMALL)
    source, saved = tmp_path / "net.ONNX.gz", tmp_path / "net.json"
    source.write_bytes(gzip.compress(proto.SerializeToString()))
    assert main(["convert", str(source), "--domain", "0:3", "-o", str(saved)]) == 0
    assert tp.load(saved) == tp.from_onnx(proto, domain=(0, 3))
