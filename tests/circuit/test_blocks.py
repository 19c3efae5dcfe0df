"""Layers as arrays, and sums on machine arithmetic, against Python's exact numbers."""

import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit import replay
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Budget
from threshproof.formats.document import read_json, write_json
from threshproof.model.matrices import Dense, floats

any_models = strategies.models(hidden=(0, 1, 2), rounding=True) | strategies.networks(rounding=True)


def convolved(kernel, image, stride, padding, dilation, groups):
    """The definition, tap by tap."""
    top, left, bottom, right = padding
    image = np.pad(image, ((0, 0), (top, bottom), (left, right)))
    outs, ins, *taps = kernel.shape
    places = (
        range(0, n - (k - 1) * dilation, stride) for n, k in zip(image.shape[1:], taps, strict=True)
    )
    return [
        sum(
            Fraction(float(kernel[out, c, i, j]))
            * int(image[out * groups // outs * ins + c, y + i * dilation, x + j * dilation])
            for c, i, j in product(range(ins), *map(range, taps))
        )
        for out, y, x in product(range(outs), *places)
    ]


@st.composite
def convolutions(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    groups, stride, dilation = random.integers(1, 3, 3).tolist()
    pool = draw(st.sampled_from([[-1, 1], [-2, 0, 0, 3], [0.1, -0.7, 1e18, 0]]))
    kernel = random.choice(pool, (2 * groups, 1, *random.integers(1, 3, 2)))
    shape, padding = (groups, 3, 3 if groups == 1 else 2), [*random.integers(0, 2, 3).tolist(), 1]
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return kernel, shape, options, random


@given(convolutions())
def test_a_convolution_is_its_definition(drawn):
    kernel, shape, options, random = drawn
    matrix, image = tp.Convolution(kernel, shape, **options), random.integers(-3, 4, shape)
    layer, truth = tp.Layer(matrix, [0] * len(matrix)), convolved(kernel, image, **options)
    sums = [
        Fraction(np.dot(np.array(row, object), image.ravel().tolist()), layer.scale)
        for row in layer.weights
    ]
    assert sums == truth
    assert layer.weights.totals() == convolved(kernel, np.ones(shape), **options)
    small = matrix.mapped(np.sign)
    rows, inputs, outputs = (
        small.rows(np.arange(len(small))),
        *(random.integers(-3, 4, (n, 2)) for n in small.shape[::-1]),
    )
    assert (small.apply(inputs) == rows @ inputs).all() and (
        small.back(outputs) == rows.T @ outputs
    ).all()


@given(convolutions(), st.sampled_from(["step", "sign"]))
def test_a_convolutional_network_answers_as_its_dense_twin(drawn, activation):
    kernel, shape, options, random = drawn
    matrix = tp.Convolution(kernel, shape, **options)
    weights, biases = (
        random.integers(-2, 3, (len(matrix), 3)),
        [random.integers(-1, 2, len(kernel)), [0] * 3],
    )
    model = tp.from_arrays([matrix, weights], biases, activation=activation, domain="sign")
    row = random.choice([-1, 1], shape)
    sums = np.array(convolved(kernel, row, **options)) + np.repeat(
        biases[0], len(matrix) // len(kernel)
    )
    label = (np.where(sums >= 0, 1, -(activation == "sign")) @ weights).argmax()
    twin = read_json(write_json(model))
    assert twin == model == pickle.loads(pickle.dumps(model))
    ours, theirs = tp.robustness(model, row.ravel()), tp.robustness(twin, row.ravel(), engine="smt")
    assert (ours.label, ours.lower, ours.upper) == (label, theirs.lower, theirs.upper)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_an_array_of_floats_is_exact(values):
    layer = tp.Layer(np.array([values]), [0])
    assert layer == tp.Layer([values], [0])
    assert Dense(np.array([values])).totals() == [sum(map(Fraction, values))]


def test_a_layer_keeps_its_own_copy_and_refuses_what_is_no_number():
    weights = np.array([[0.5, 2.0]])
    layer, weights[0, 0] = tp.Layer(weights, [0]), np.nan
    assert layer.weights[0] == (1, 4)
    with pytest.raises(tp.InputError, match="nan is not a finite number"):
        tp.Layer(weights, [0])


@given(any_models)
def test_each_sum_is_within_its_slack(model):
    points, first = brute.points(model), compiled(model).sums[0]
    exact = first.block(exact=True)
    block, extra = first.block(), len(exact.units) - len(model.layers[0])
    sums = block.sums(np.array(list(map(floats, points))).T)[extra:]
    for point, computed, again in zip(
        points, sums.T, exact.sums(np.array(points, object).T)[extra:].T, strict=True
    ):
        for unit, (total, bias) in enumerate(
            zip(brute._sums(model, point), first.biases, strict=True)
        ):
            truth = Fraction(total - bias, block.units[unit + extra])
            assert abs(Fraction(float(computed[unit])) - truth) <= block.slack[unit + extra]
            assert again[unit] * exact.units[unit + extra] == total - bias


@given(any_models)
def test_a_batch_and_a_point_get_the_exact_classes(model):
    points = brute.points(model)
    truth = [brute.possible(model, point) for point in points]
    codes = np.array(list(map(floats, points))).T
    found = compiled(model).classify(codes, points.__getitem__, Budget())
    assert found.tolist() == [each[0] if len(each) == 1 else -1 for each in truth]
    with pytest.MonkeyPatch.context() as patch:  # as in a large layer, floats go first
        patch.setattr(replay, "_FEW_WEIGHTS", 0)
        assert list(map(compiled(model).possible, points)) == truth


def test_a_sum_that_floats_round_to_the_wrong_side():
    hidden = tp.Layer(np.array([[1.0, 2.0**-60, -1.0]] * 200), [-(2.0**-60)] * 200)
    model = tp.Model(tp.Neuron([0] * 3, 0).features, [hidden, tp.Layer([[1] * 200], [-200])])
    assert model.predict([[1, 1, 1], [1, 0, 1]]).tolist() == [1, 0]
    assert tp.verify(model, "x0 and x1", then=1, engine="greedy")
    assert [result.count.lower for result in tp.bounds(model)] == [4, 4]
