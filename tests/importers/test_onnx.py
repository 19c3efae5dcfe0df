"""Imported graphs, held to onnxruntime."""

from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skl2onnx import to_onnx
from sklearn import linear_model, pipeline, preprocessing, svm

import threshproof as tp
from tests.support import brute
from threshproof.circuit.lowering import compiled, exact_class


def graph(steps, shape=(4,), output=onnx.TensorProto.FLOAT):
    """A chain of (operator, constants, attributes), in which None marks where the tensor goes."""
    nodes, constants = [], []
    for place, (operator, arguments, attributes) in enumerate(steps):
        names = []
        for argument in arguments if any(a is None for a in arguments) else [None, *arguments]:
            names.append(f"t{place}" if argument is None else f"c{len(constants)}")
            if argument is not None:
                array = np.asarray(argument, np.int64 if operator == "Reshape" else np.float32)
                constants.append(onnx.numpy_helper.from_array(array, names[-1]))
        nodes.append(onnx.helper.make_node(operator, names, [f"t{place + 1}"], **attributes))
    ends = [onnx.helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, ["rows", *shape])]
    ends.append(onnx.helper.make_tensor_value_info(f"t{len(steps)}", output, ["rows", "columns"]))
    body = onnx.helper.make_graph(nodes, "chain", ends[:1], ends[1:], constants)
    return onnx.helper.make_model(
        body, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=9
    )


def run(proto, inputs):
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: np.asarray(inputs, np.float32)})[0]


def inputs_of(model, shape=(4,)):
    return np.reshape(
        [list(model.scope.values(point).values()) for point in brute.points(model)], (-1, *shape)
    )


@st.composite
def chains(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    pool = draw(
        st.sampled_from([[-1, 1], [-2, -1, 0, 1], [-0.3, 0.1, 0.2, 0.7], random.normal(size=30)])
    )

    def numbers(*shape):
        return random.choice(pool, shape)

    steps, width = [draw(st.sampled_from([("Flatten", [], {}), ("Reshape", [[-1, 4]], {})]))], 4
    for is_last in [False] * draw(st.integers(0, 2)) + [True]:
        units = draw(st.integers(2, 4))
        scaled = {"transB": 1, "alpha": float(numbers()) or 1.0, "beta": float(numbers())}
        products = [
            ("MatMul", [numbers(width, units)], {}),
            ("Gemm", [numbers(units, width), numbers(units)], scaled),
        ]
        variances = draw(st.sampled_from([[4] * units, random.uniform(0.1, 3, units)]))
        affine = [
            ("Add", [numbers(units)], {}),
            ("Sub", [numbers(units), None], {}),
            ("Sub", [numbers()], {}),
            ("Mul", [numbers(1, units), None], {}),
            ("BatchNormalization", [*numbers(3, units), variances], {"epsilon": 0.0}),
            ("BatchNormalization", [*numbers(3, units), variances], {}),
        ]
        steps += [
            draw(st.sampled_from(products)),
            *draw(st.lists(st.sampled_from(affine), max_size=2)),
        ]
        comparison = (
            draw(st.sampled_from(["Greater", "GreaterOrEqual", "Less", "LessOrEqual"])),
            [numbers()],
            {},
        )
        activations = [
            [("Sign", [], {})],
            [comparison, ("Cast", [], {"to": 1})],
            [comparison, ("Where", [1, -1], {})],
        ]
        steps += draw(st.sampled_from([[], [("Softmax", [], {})]] if is_last else activations))
        width = units
    ending = ("ArgMax", [], {"axis": 1, "select_last_index": draw(st.integers(0, 1))})
    return graph([*steps, ending], (2, 2), onnx.TensorProto.INT64)


@given(chains(), st.sampled_from(["binary", "sign"]))
def test_the_runtime_always_gives_a_class_that_the_model_allows(proto, domain):
    model = tp.from_onnx(proto, domain=domain)
    for point, label in zip(
        brute.points(model), run(proto, inputs_of(model, (2, 2))).ravel(), strict=True
    ):
        assert label in compiled(model).possible(point)


def test_sign_of_zero_is_zero():
    steps = [("MatMul", [[[1], [1], [1], [1]]], {}), ("Sign", [], {})]
    for proto in (graph(steps), graph([*steps, ("Gemm", [[[-2, 0, 2]], [0, 1, 0]], {})])):
        model = tp.from_onnx(proto, domain="sign")
        outputs = run(proto, inputs_of(model))
        labels = outputs.ravel() if outputs.shape[1] == 1 else outputs.argmax(axis=1)
        assert [
            model.classes[exact_class(model, model.scope, p)] for p in brute.points(model)
        ] == labels.tolist()
        assert not model.rounds and [result.count.lower for result in tp.bounds(model)] == [5, 6, 5]


def test_batch_normalisation_folds_to_exact_tests():
    normalise = ("BatchNormalization", [[0.7, -0.7, 0], [0.1, 0.1, -0.2], [1.2] * 3, [2] * 3], {})
    proto = graph(
        [("Gemm", [np.ones((4, 3))], {}), normalise, ("Sign", [], {}), ("MatMul", [np.eye(3)], {})]
    )
    model = tp.from_onnx(proto, domain="binary")
    assert not model.rounds and model.layers[0].weights == ((1,) * 4, (-1,) * 4, (0,) * 4)
    assert [exact_class(model, model.scope, p) for p in brute.points(model)] == run(
        proto, inputs_of(model)
    ).argmax(axis=1).tolist()


def test_a_single_score_needs_a_cut_off_or_a_step():
    score = [("MatMul", [[[3], [2], [-4], [0]]], {})]
    with pytest.raises(tp.InputError, match="cut-off"):
        tp.from_onnx(graph(score), domain="binary")
    stepped = tp.from_onnx(
        graph([*score, ("Greater", [0], {})], output=onnx.TensorProto.BOOL), domain="binary"
    )
    assert tp.diff(stepped, tp.Neuron([3, 2, -4, 0], 1))
    assert tp.diff(stepped, tp.from_onnx(graph(score), domain="binary", cutoff=1))


CLASSIFIERS = [
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(random_state=0),
    svm.LinearSVC(),
    pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
]


@pytest.mark.parametrize(
    ("estimator", "labels", "is_binary"),
    list(product(CLASSIFIERS, ["ab", [3, 5, 7]], [True, False])),
)
def test_linear_classifiers_from_skl2onnx(estimator, labels, is_binary):
    random = np.random.default_rng(0)
    data = (random.integers(0, 2, (80, 5)) if is_binary else random.normal(size=(80, 5))).astype(
        np.float32
    )
    proto = to_onnx(
        estimator.fit(data, np.array(list(labels))[data[:, : len(labels)].argmax(axis=1)]), data[:1]
    )
    model = tp.from_onnx(proto, **({"domain": "binary"} if is_binary else {"data": data}))
    found = [result.label for result in tp.explain(model, data)]
    assert all(own in (None, theirs) for own, theirs in zip(found, run(proto, data), strict=True))
    assert found.count(None) < 20


@settings(max_examples=settings.default.max_examples * 3)
@given(
    chains(),
    st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, proto, damage):
    data, path = (
        bytearray(proto.SerializeToString()),
        tmp_path_factory.getbasetemp() / "damaged.onnx",
    )
    for place, byte in damage:
        data[place % len(data)] = byte
    path.write_bytes(data)
    try:
        assert tp.from_onnx(path, domain="sign").scope.is_binary
    except tp.InputError as error:
        assert "damaged.onnx" in str(error)


def test_what_cannot_be_imported_is_named(tmp_path):
    with pytest.raises(tp.InputError, match="operator Relu"):
        tp.from_onnx(graph([("Relu", [], {})]), domain="binary")
    with pytest.raises(tp.InputError, match="give a domain"):
        tp.from_onnx(graph([("Sign", [], {})]))
    (tmp_path / "broken.onnx").write_bytes(b"not a graph")
    with pytest.raises(tp.InputError, match=r"broken\.onnx: it is not a valid ONNX file"):
        tp.from_onnx(tmp_path / "broken.onnx", domain="sign")
