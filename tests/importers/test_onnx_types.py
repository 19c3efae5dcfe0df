"""Element types, attributes, inferred inputs and the self-check of ONNX imports."""

from dataclasses import replace

import numpy as np
import pytest

import threshproof as tp
from tests.fuzz import graphs as fuzz_onnx
from tests.support.onnx_graphs import BITS, parsed, run
from threshproof.importers.onnx_graph import activations, operators
from threshproof.importers.onnx_graph.tensors import Tensor

EYE, TINY_LEAD = [[1, 0], [0, 1]], [[1, 1], [0, 2.0**-30]]
LARGEST = "y = ArgMax <axis = 1> (s)"
SCALER = "a = ai.onnx.ml.Scaler <offset = [0.0], scale = [1.0]> (x)"
CLASSIFIER = "k, p = ai.onnx.ml.LinearClassifier <coefficients = [1.0, -1.0], intercepts = [0.0]"
WHERE = "c = Greater(x, z); a = Where(c, on, off); s = MatMul(a, W)"
INT8 = "g = Sign(x); a = Cast <to = 3> (g); b = Mul(a, w); s = Add(b, w)"


def where_in(dtype, weights):
    return {"on": dtype(1), "off": dtype(0), "W": np.array(weights, dtype)}


@pytest.mark.parametrize(
    "proto",
    [
        parsed(f"{SCALER}; s = MatMul(a, W); {LARGEST}", "double[N, 2]", W=TINY_LEAD),
        parsed(
            f"{WHERE}; {LARGEST}",
            "double[N, 2]",
            z=np.float64(0),
            **where_in(np.float32, TINY_LEAD),
        ),
        parsed(
            "s = MatMul(x, W); p = Softmax(s); y = Cast <to = 10> (p)",
            W=[[0, 0], [0, 1e-4]],
        ),
        parsed(
            f"t = MatMul(x, W); s = Cast <to = 1> (t); {LARGEST}",
            "double[N, 2]",
            W=np.array(TINY_LEAD),
        ),
    ],
    ids=["Scaler", "Where", "Cast of probabilities", "Cast of scores"],
)
def test_a_lead_that_a_shorter_type_loses_is_not_proved(proto):
    assert run(proto, [[1, 1]]) == [0]  # in exact arithmetic the class is 1
    verdict = tp.verify(tp.from_onnx(proto, domain="binary"), "x0 and x1", then=1)
    assert (verdict.verdict, verdict.stopped) == ("unknown", "rounding")


@pytest.mark.parametrize(
    "proto",
    [
        parsed(f"{INT8}; {LARGEST}", w=np.int8([1, 63])),
        parsed(f"{WHERE}; {LARGEST}", z=0, **where_in(np.float16, [[1, -1], [0, 3]])),
        parsed("c = Less(x, z); y = Where(c, on, off)", z=1, on=[0.1, 0.3], off=[0.3, 0.1]),
        parsed("s = MatMul(x, W); k = ArgMax <axis = 1> (s); y = Cast <to = 9> (k)", W=EYE),
        parsed(f"{CLASSIFIER}, classlabels_ints = [7, 3]> (x); y = Identity(k)"),
        parsed("y = Reshape(x, shape)", "float[N, 2, 1]", shape=np.array([0, -1])),
        parsed("y = Softmax(x)", opset=9),
        parsed(
            "y = BatchNormalization <epsilon = 0.0> (x, one, z, z, one)",
            opset=9,
            one=[1, 1],
            z=[0, 0],
        ),
    ],
    ids=["int8", "float16", "Where", "bool", "one row", "Reshape", "Softmax", "opset 9"],
)
def test_what_cannot_round_is_imported_exactly(proto):
    model = tp.from_onnx(proto, domain="binary")
    shape = [dim.dim_value or -1 for dim in proto.graph.input[0].type.tensor_type.shape.dim]
    assert not model.rounds
    assert model.predict(BITS).tolist() == run(proto, np.reshape(BITS, shape))


NORMALISE, ONES = "BatchNormalization", {"c": [1, 1]}
LABEL = "k = ArgMax <axis = 1> (x)"
REFUSED = {
    "Add: its values, from 0 to 200, do not all fit int8": parsed(
        f"{INT8}; {LARGEST}", w=np.int8([0, 100])
    ),
    "MatMul: float16 is supported only": parsed(
        f"{WHERE}; {LARGEST}", z=0, **where_in(np.float16, [[1, 1], [0, 2.0**-12]])
    ),
    "Cast: a cast of probabilities to int64": parsed("p = Softmax(x); y = Cast <to = 7> (p)"),
    "Cast: a cast from int64 to bool could change the class 2": parsed(
        f"{LABEL}; y = Cast <to = 9> (k)", "float[N, 3]"
    ),
    "Cast: a cast to int32": parsed("s = Mul(x, c); y = Cast <to = 6> (s)", c=0.5),
    "Cast: the element type bfloat16": parsed("y = Cast <to = 16> (x)"),
    "its input: the element type int64": parsed("y = Sign(x)", "int64[N, 2]"),
    "Add: its inputs have different element types": parsed("y = Add(x, c)", c=np.float64(1)),
    "Concat: its inputs have different element types": parsed(
        "d = Cast <to = 11> (x); y = Concat <axis = 1> (x, d)"
    ),
    "Concat: axis=0": parsed("y = Concat <axis = 0> (x, x)"),
    "Concat: its inputs must come from the same activation": parsed(
        "a = Sign(x); y = Concat <axis = 1> (x, a)"
    ),
    "Mul: its values could overflow float32": parsed("s = Mul(x, c); y = Mul(s, c)", c=2.0**100),
    "Add: opset 6": parsed("y = Add(x, c)", opset=6, **ONES),
    "Sign: opset 99": parsed("y = Sign(x)", opset=99),
    "Sign: the attribute 'zero'": parsed("y = Sign <zero = 1> (x)"),
    "Sign: it is not supported in the domain": parsed("y = ai.onnx.ml.Sign(x)"),
    "Gemm: transA=1": parsed("y = Gemm <transA = 1> (x, W)", W=EYE),
    f"{NORMALISE}: training_mode=1": parsed(
        f"y = {NORMALISE} <training_mode = 1> (x, c, c, c, c)", **ONES
    ),
    f"{NORMALISE}: an output other than its first": parsed(
        f"y, a, b, d, e = {NORMALISE} (x, c, c, c, c)", opset=9, **ONES
    ),
    "LinearClassifier: an output other than its first": parsed(
        f"{CLASSIFIER}, classlabels_ints = [0, 1]> (x); y = Identity(p)"
    ),
    "LinearClassifier: its class labels": parsed(
        f"{CLASSIFIER}, classlabels_ints = [4]> (x); y = Identity(k)"
    ),
    "ArgMax: axis=0": parsed("y = ArgMax(x)"),
    "Softmax: axis=0": parsed("y = Softmax <axis = 0> (x)"),
    "ArgMax: axis=1": parsed(
        f"p = Softmax(x); s = Reshape(p, c); {LARGEST}", c=np.array([-1, 1, 2])
    ),
    r"Reshape: the shape \[1, -1\]": parsed(
        "y = Reshape(x, c)", "float[2, 2]", c=np.array([1, -1])
    ),
    r"Reshape: the shape \[2, -1\]": parsed("y = Reshape(x, c)", c=np.array([2, -1])),
    r"Reshape: the shape \[0, 2\]": parsed(
        "y = Reshape <allowzero = 1> (x, c)", c=np.array([0, 2])
    ),
    "Flatten: axis=1": parsed("y = Flatten(x)", "float[2]"),
    "ArrayFeatureExtractor: a class appears twice": parsed(
        f"{LABEL}; y = ai.onnx.ml.ArrayFeatureExtractor(c, k)", c=np.array([5, 5])
    ),
    "the weights of input 0 cancel": parsed(
        "s = MatMul(x, V); y = MatMul(s, W)", V=[[1e8, 1e8], [1, 0]], W=[[1, 0], [-1, 0]]
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_modelled_is_refused_by_name(cause):
    with pytest.raises(tp.InputError, match=cause):
        tp.from_onnx(REFUSED[cause], domain="binary")


def test_an_input_with_no_axis_of_rows():
    proto = parsed("s = MatMul(x, W); y = ArgMax(s)", "float[2]", W=[[0, 1], [2, 0]])
    assert tp.from_onnx(proto, domain="binary").predict(BITS).tolist() == [0, 0, 1, 0]


NETWORK = parsed(
    "z = Gemm(x, W, b); a = Sign(z); y = MatMul(a, V)",
    "float[N, 3]",
    W=[[1, 0], [1, 0], [0, 1]],
    b=[-0.15, -0.2],
    V=[[-1, 1], [0.5, 0]],
)
DARK = np.float32([[0, 0, 0], [0, 0, 0.5], [0, 0, 1]])


def test_a_condition_widens_pixels_that_the_data_left_dark():
    near = "0 <= x0 <= 0.1 and 0 <= x1 <= 0.1 and 0.4 <= x2 <= 0.6"
    verdict = tp.verify(tp.from_onnx(NETWORK, data=DARK), near, then=0, count=False)
    assert verdict.verdict == "refuted"
    assert run(NETWORK, [list(verdict.counterexample.values())]) == [1]


def test_inferred_bits_are_exact_until_a_row_widens_them():
    model = tp.from_onnx(NETWORK, data=np.eye(3, dtype=int))
    assert model.scope.is_binary and not model.rounds and len(model.layers[0]) == 2
    rows = [[0.1, 0, 1], [0.1, 0.1, 1], [-3, 2, 1], [300, 0, 0.1]]
    assert model.predict(rows).tolist() == run(NETWORK, rows) == [0, 1, 0, 1]
    # The first sum is 0.85 in exact arithmetic, and float32 loses the 1 that makes it so.
    assert model.predict([[2**24 + 1, -(2**24), 1]]).tolist() == [None]
    with pytest.raises(tp.InputError, match="overflow"):
        tp.explain(model, [3e38, 3e38, 0])


def test_units_of_unlike_scales_all_stay_decided_when_widened():
    proto = parsed("z = Gemm(x, W, b); y = Sign(z)", W=[[1, 0.1], [1, 1e-6]], b=[-0.5, -0.5])
    rows = [[0.25, 0], [0.25, 0.5], [7, -8]]
    assert tp.from_onnx(proto, data=BITS).predict(rows).tolist() == run(proto, rows)


def test_a_stated_range_has_the_type_of_its_ends():
    whole, floats = (tp.from_onnx(NETWORK, domain=ends) for ends in [(0, 255), (0, 1.0)])
    assert whole.features[0] == tp.Numeric("x0", 0, 255, "int") and not whole.rounds
    assert floats.features[0] == tp.Numeric("x0", 0, 1, "float32")
    claim = {"condition": "x0 <= 0.1 and x1 <= 0.1", "never": 1, "count": False}
    assert [tp.verify(model, **claim).verdict for model in (whole, floats)] == ["proved", "refuted"]
    for domain in [(1, 0), (0, 1, 2), (0, float("inf")), "bits"]:
        with pytest.raises(tp.InputError, match="domain"):
            tp.from_onnx(NETWORK, domain=domain)


def test_arrays_take_a_range_too():
    model = tp.from_arrays([[[1], [-2]]], [[0]], activation="step", domain=(0, 9))
    assert model.predict([[4, 2], [3, 2]]).tolist() == [1, 0]


def test_float_columns_take_the_type_of_the_input():
    model = tp.from_onnx(NETWORK, data=np.array([[0.1, 0.2, 0.3], [1.5, 2.5, 3.5]]))
    assert (model.features[0].dtype, model.features[0].low) == ("float32", float(np.float32(0.1)))
    assert model.source.dtype == "float32"


def changing(owner, name, change):
    """A fault that applies `change` to what a function of the importer returns."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments, **options: change(original(*arguments, **options))


def first_unit(field, change):
    def changed(tests):
        values = getattr(tests, field).copy()
        values[0] = change(values[0])
        return tests._replace(**{field: values})

    return changing(activations, "_tests", changed)


FAULTS = {
    "a sum": changing(Tensor, "product", lambda x: replace(x, offsets=x.offsets + np.arange(2))),
    "a threshold": first_unit("bias", lambda bias: bias + 1),
    "a tie": first_unit("strict", np.logical_not),
    "a threshold between whole numbers": first_unit("bias", lambda bias: bias // 1),
    "a type": changing(
        Tensor, "cast", lambda x: replace(x, bound=replace(x.bound, dtype="float32"))
    ),
    "the class": changing(operators, "on_label", lambda label: replace(label, classes=(1, 0))),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_self_check_finds_a_fault_that_the_class_may_hide(fault, monkeypatch):
    proto = parsed(
        "z = Gemm(x, W, b); c = Greater(z, zero); a = Cast <to = 1> (c); t = MatMul(a, V);"
        "s = Cast <to = 11> (t); k = ArgMax <axis = 1> (s); y = Cast <to = 6> (k)",
        W=[[1, 2], [1, -2]],
        b=[-1, 1.5],
        zero=0,
        V=[[0, 0], [0, 0]],
    )
    tp.from_onnx(proto, data=BITS)
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(tp.InputError, match="the onnx package and the import disagree"):
        tp.from_onnx(proto, data=BITS)


@pytest.mark.parametrize("domain", [(0.0, 1.0), (0, 255)])
@pytest.mark.parametrize(
    ("first", "shape", "weights"),
    [("Gemm<transB=1>", "N, 100", (20, 100)), ("Conv", "N, 3, 16, 16", (20, 3, 3, 3))],
)
def test_the_self_check_finds_a_small_error_in_any_first_threshold(
    first, shape, weights, domain, monkeypatch
):
    random = np.random.default_rng(0)
    weights = random.normal(size=weights)
    proto = parsed(
        f"z = {first}(x, W, b); a = Sign(z); y = Flatten(a)",
        f"float[{shape}]",
        W=weights.tolist(),
        b=(-weights.reshape(20, -1).sum(axis=1) * domain[1] / 2).tolist(),
    )
    tp.from_onnx(proto, domain=domain)
    real = activations._units
    for channel in range(0, 20, 5):

        def shifted(*arguments, channel=channel, **options):
            units, *rest = real(*arguments, **options)
            biases, bands = (x.reshape(20, -1).copy() for x in (units.biases, units.rounding))
            # Past the rounding bound and, for whole pixels, past the largest step of the sum.
            step = abs(units.matrix.values).max() * isinstance(domain[1], int)
            biases[channel] += (-1) ** channel * (3 * bands[channel] + step)
            return replace(units, biases=biases.ravel()), *rest

        monkeypatch.setattr(activations, "_units", shifted)
        with pytest.raises(tp.InputError, match="the onnx package and the import disagree"):
            tp.from_onnx(proto, domain=domain)


def test_random_graphs():
    # A staircase after a Sigmoid, merged steps of 0.1, a step lost in noise, a tie after a cast,
    # and an exact tie after a max-pool and a BatchNormalization.
    fuzz_onnx.run([*range(120), 3004661, 3008657, 3012742, 3014329, 7001475])
