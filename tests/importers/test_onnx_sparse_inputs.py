"""The smaller rounding bounds of ONNX imports, for inputs with few entries that are not 0."""

import gzip
from fractions import Fraction

import numpy as np
import onnxruntime
import pytest

import threshproof as tp
from tests.support.onnx_graphs import parsed, run

WIDTH = 128
STEP = "c = Greater(z, zero); a = Cast <to = 1> (c); y = MatMul(a, V)"
HALF_ULP = 2.0**-24


def network(sums, weights, **constants):
    """A graph whose class is 1 where its first sum is above 0."""
    scores = np.zeros((weights.shape[1], 2), np.float32)
    scores[0, 1] = 1
    given = f"float[N, {WIDTH}]"
    return parsed(f"{sums}; {STEP}", given, W=weights, V=scores, zero=0, **constants)


def sparse_rows(random, count, height):
    rows = np.zeros((height, WIDTH), np.float32)
    for row in rows:
        row[random.permutation(WIDTH)[:count]] = random.uniform(0.5, 1, count)
    return rows


def error(model, weights, row, computed):
    """How far a computed first sum is from the model's, in the model's own units."""
    layer = model.layers[0]
    own = [Fraction(weight, layer.scale) for weight in layer.weights[0]]
    total = sum(w * Fraction(x) for w, x in zip(own, row.tolist(), strict=True))
    total += Fraction(layer.biases[0], layer.scale)
    return abs(own[0] / Fraction(float(weights[0, 0])) * Fraction(float(computed)) - total)


def added_in_order(terms):
    return np.cumsum(terms, dtype=np.float32)[-1]


def test_a_sum_in_which_every_addition_is_a_tie_nearly_reaches_its_bound():
    weights = np.array([[1]] + [[HALF_ULP]] * (WIDTH - 1), np.float32)
    model = tp.from_onnx(network("z = MatMul(x, W)", weights), domain=(0.0, 1.0))
    assert [count for count, _ in model.source.sparse] == [42, 32, 21, 16]
    for count, bound in model.source.sparse:
        row = (np.arange(WIDTH) < count).astype(np.float32)
        assert 0.8 * bound < error(model, weights, row, added_in_order(row * weights.T)) <= bound


@pytest.mark.parametrize("seed", range(8))
def test_each_bound_holds_in_onnxruntime_and_in_the_worst_orders(seed):
    random = np.random.default_rng(seed)
    sizes = 2.0 ** random.integers(-12 * (seed % 2), 1, (WIDTH, 1))
    weights = (random.uniform(-(seed % 4 < 2), 1, (WIDTH, 1)) * sizes).astype(np.float32)
    bias = np.float32([random.normal()])
    model = tp.from_onnx(network("z = Gemm(x, W, b)", weights, b=bias), domain=(0.0, 1.0))
    sums = parsed("y = Gemm(x, W, b)", f"float[N, {WIDTH}]", W=weights, b=bias)
    assert model.source.sparse
    for count, bound in model.source.sparse:
        rows = sparse_rows(random, count, 10)
        rows[0] = np.isin(np.arange(WIDTH), np.argsort(-abs(weights[:, 0]))[:count])
        for row, theirs in zip(rows, run(sums, rows), strict=True):
            terms = np.append(row * weights[:, 0], bias)
            orders = np.argsort(-abs(terms)), np.argsort(terms), np.argsort(-terms)
            for computed in (theirs, *(added_in_order(terms[order]) for order in orders)):
                assert error(model, weights, row, computed) <= bound


@pytest.mark.parametrize("seed", range(4))
def test_sparse_rows_beside_a_threshold_get_onnxruntimes_class_or_none(seed):
    random = np.random.default_rng(seed)
    weights = random.normal(size=(WIDTH, 1)).astype(np.float32)
    proto = network("s = Mul(x, k); z = MatMul(s, W)", weights, k=0.3)
    model = tp.from_onnx(proto, domain=(-1.0, 1.0))
    rows = sparse_rows(random, 15, 300) / 16
    heaviest = abs(weights).argmax()
    rows[:, heaviest] = 0
    gaps = random.choice([-1, 1], 300) * 10 ** random.uniform(-8, -2, 300)
    rows[:, heaviest] = (gaps - rows @ weights[:, 0]) / weights[heaviest, 0]
    labels = model.predict(rows).tolist()
    assert {0, 1, None} == set(labels)
    assert all(own in (None, theirs) for own, theirs in zip(labels, run(proto, rows), strict=True))


ONES = np.ones(WIDTH, np.float32)


@pytest.mark.parametrize(
    ("before", "constants"),
    [
        ("s = Add(x, k)", {"k": 0.1}),
        ("s = Sub(k, x)", {"k": 1}),
        ("s = BatchNormalization(x, k, k, k, k)", {"k": 0.3 * ONES}),
        ("s = Gather <axis = 1> (x, k)", {"k": np.zeros(WIDTH, np.int64)}),
        ("h = Gather <axis = 1> (x, k); s = Concat <axis = 1> (h, h)", {"k": np.arange(64)}),
    ],
)
def test_there_is_no_such_bound_once_more_entries_may_differ_from_zero(before, constants):
    weights = np.random.default_rng(0).uniform(0.5, 1, (WIDTH, 1)).astype(np.float32)
    proto = network(f"{before}; z = MatMul(s, W)", weights, **constants)
    assert tp.from_onnx(proto, domain=(0.0, 1.0)).source.sparse == ()


def test_the_bounds_are_saved(tmp_path):
    weights = np.random.default_rng(0).normal(size=(WIDTH, 2)).astype(np.float32)
    model = tp.from_onnx(network("z = MatMul(x, W)", weights), domain=(0.0, 1.0))
    tp.save(model, tmp_path / "model.json")
    assert tp.load(tmp_path / "model.json").source.sparse == model.source.sparse != ()


def test_nearly_every_test_digit_has_a_class(reference):
    path = reference / "exports/hardtanh-straight-through.onnx"
    raw = gzip.decompress((reference / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    images = (np.frombuffer(raw, np.uint8, offset=16) / 255).astype("f4").reshape(-1, 1, 28, 28)
    labels = tp.from_onnx(path, domain=(0.0, 1.0)).predict(images).tolist()
    assert labels.count(None) <= 10
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    for own, image in zip(labels, images, strict=True):
        assert own in (None, session.run(None, {name: image[None]})[0].argmax())
