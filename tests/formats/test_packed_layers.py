"""Arrays in model files: they come back as they were, and the checker reads the same weights."""

import json
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import threshproof as tp
from threshproof.checker.claims import Checker, digest
from threshproof.checker.shapes import Malformed
from threshproof.formats.document import read_json, write_json

SAVED = Path(__file__).parents[1] / "saved"
POOLS = [[-1, 1], [-1, 0, 1], range(-7, 8), [0, 0.1, -0.7, 1e18, 2.0**-70], None]


def numbers(random, *shape):
    pool = POOLS[random.integers(len(POOLS))]
    if pool is None:
        return random.normal(size=shape).astype(random.choice(["float32", "float64"]))
    return random.choice(pool, shape)


def convolution(random):
    """A convolution, and its rows from the definition."""
    groups, shape = int(random.integers(1, 3)), (2, 3, 4)
    kernel = numbers(random, 4, 2 // groups, 2, 2)
    stride, dilation = random.integers(1, 3, (2, 2)).tolist()
    pads, inputs = random.integers(0, 2, 4).tolist(), np.arange(24)
    orders = {"CHW": inputs, "HWC": inputs.reshape(3, 4, 2).transpose(2, 0, 1)}
    order = ["CHW", "HWC", random.permutation(24).tolist()][random.integers(3)]
    image = np.reshape(orders[order] if isinstance(order, str) else order, shape)
    corners = [
        range(-pads[axis], shape[1 + axis] + pads[2 + axis] - dilation[axis], stride[axis])
        for axis in (0, 1)
    ]
    rows = []
    for channel, top, left in product(range(4), *corners):
        rows.append(np.zeros(24))
        for (layer, i, j), weight in np.ndenumerate(kernel[channel]):
            y, x = top + i * dilation[0], left + j * dilation[1]
            if 0 <= y < 3 and 0 <= x < 4:
                rows[-1][image[channel // (4 // groups) + layer, y, x]] = weight
    options = {"stride": stride, "padding": pads, "dilation": dilation, "groups": groups}
    return tp.Convolution(kernel, shape, **options, order=order), np.array(rows)


def network(seed):
    random = np.random.default_rng(seed)
    first, rows = convolution(random)
    thin = numbers(random, len(rows), 30) * (random.random((len(rows), 30)) < 0.2)
    last = numbers(random, 30, 15)
    biases = [numbers(random, [4, len(rows)][seed % 2]), numbers(random, 30), numbers(random, 15)]
    kind = ["step", "sign"][seed % 3 == 0]
    model = tp.from_arrays(
        [first, sparse.csr_array(thin), last], biases, activation=kind, domain=(0, 3)
    )
    factor = 1 + (kind == "sign")
    return model, [rows, thin.T * factor, last.T * factor]


@pytest.mark.parametrize("seed", range(30))
def test_arrays_come_back_and_the_checker_reads_them(seed):
    model, matrices = network(seed)
    copy = read_json(text := write_json(model))
    assert copy == model and write_json(copy) == text
    assert [type(x.weights).__name__ for x in copy.layers] == ["Convolution", "Sparse", "Dense"]
    checked = Checker(json.loads(text))._model.layers
    for own, theirs, rows in zip(copy.layers, checked, matrices, strict=True):
        assert len(own) == len(theirs) == len(rows)
        for unit, row in enumerate(rows.tolist()):
            wanted = {place: Fraction(weight) for place, weight in enumerate(row) if weight}
            assert {i: own.unscaled(w) for i, w in own.entries(unit).items()} == wanted
            assert {i: Fraction(w, theirs.scale) for i, w in theirs.row(unit).items()} == wanted
            assert Fraction(theirs.bias(unit), theirs.scale) == own.unscaled(own.biases[unit])


def test_a_certificate_of_version_1_still_fits_a_model_made_from_arrays():
    weights, biases = np.random.default_rng(0).normal(size=(450, 1)).astype(np.float32), [[-1e3]]
    array, rows = (
        tp.from_arrays([given], biases, activation="step", domain="binary")
        for given in (weights, weights.tolist())
    )
    old = tp.certify(rows, tp.explain(rows, [0] * 450))
    old |= {"version": 1, "model": digest(json.loads(write_json(rows)), 1)}
    assert tp.check(array, old).accepted


def test_the_saved_convolution_finds_a_bar_and_has_certificates():
    model = tp.load(SAVED / "convolution-v2.json")
    images = np.array(list(product((0, 9), repeat=9)))[::7].reshape(-1, 3, 3)
    has_bar = ((images[:, :, :-1] > 0) & (images[:, :, 1:] > 0)).any(axis=(1, 2))
    assert model.predict(images.reshape(-1, 9)).tolist() == [
        "bar" if x else "none" for x in has_bar
    ]
    results = [
        tp.verify(model, "x3 >= 8 and x4 >= 8", then="bar", count=False),
        tp.explain(model, [12, 9, 0, 0, 0, 0, 0, 0, 0]),  # beyond the range
    ]
    certificate = tp.certify(model, results)
    assert tp.check(model, certificate).accepted and not certificate["uncertified"]


@pytest.mark.parametrize(
    "change",
    [
        {"padding": [10**5] * 4},
        {"padding": [-1] * 4},
        {"image": [1, 10**9, 10**9]},
        {"image": [1, 3, 4]},
        {"shape": [10**12, 10**12, 1, 1]},
        {"shape": [2, 1, 10**6, 10**6]},
        {"shape": [2, 1, 2]},
        {"stride": [0, 1]},
        {"dilation": [1, 10**30]},
        {"groups": 0},
        {"groups": 2},
        {"order": [0] * 9},
        {"order": "WHC"},
        {"bits": 3},
        {"data": ""},
        {"data": "?"},
        {"values": ["1"]},
        {"factor": "0"},
        {"kind": "banded"},
    ],
    ids=str,
)
def test_hostile_sizes_are_refused(change):
    saved = json.loads((SAVED / "convolution-v2.json").read_text())
    saved["layers"][0]["weights"] |= change
    with pytest.raises(tp.InputError, match="layer"):
        read_json(json.dumps(saved))
    with pytest.raises(Malformed):
        Checker(saved)


@pytest.mark.parametrize("columns", [[0, 0], [1, 0], [0, 2], [-1, 0], [0]])
def test_a_sparse_row_names_each_input_once(columns):
    model = tp.from_arrays([sparse.csr_array([[1], [2]])], [[0]], activation="step", domain=(0, 3))
    saved = json.loads(write_json(model))
    saved["layers"][0]["weights"]["columns"] = columns
    with pytest.raises(tp.InputError, match="columns"):
        read_json(json.dumps(saved))
    with pytest.raises(Malformed):
        Checker(saved)
