"""The smoothed circuit, against a network's own arithmetic."""

import numpy as np
import pytest

import threshproof as tp
from threshproof.circuit.lowering import Goal, compiled, lower
from threshproof.circuit.propagation import Region, propagate
from threshproof.core.budget import Budget
from threshproof.model.matrices import Dense, Sparse
from threshproof.network.attack import Root
from threshproof.network.smoothed import Smoothed


def pooled_network(seed):
    """A convolution, a pool of "or"s and "and"s, and a dense layer; and a box that decides some."""
    random = np.random.default_rng(seed)
    sizes = [-1, 1] if seed % 2 else [-3, -1, 0, 2]
    first = tp.Convolution(random.choice(sizes, (2, 1, 2, 2)), (1, 4, 4), padding=[1, 1, 0, 0])
    pool = tp.Convolution(np.ones((2, 1, 2, 2), int), first.image, stride=2, groups=2)
    matrices = [first, pool, Dense(random.choice(sizes, (5, len(pool))))]
    weights = [matrix.rows(np.arange(len(matrix))) for matrix in matrices]
    biases = [-4 * weights[0].sum(axis=1), np.repeat([-1, -4], 4), random.integers(-1, 2, 5)]
    layers = [
        tp.Layer(*pair, strict=[False] * len(pair[1]))
        for pair in zip(matrices, biases, strict=True)
    ]
    features = [tp.Numeric(f"x{i}", 0, 9, "int") for i in range(16)]
    network = compiled(tp.Model(features, [*layers, tp.Layer(np.eye(3, 5, dtype=int), [0] * 3)]))
    box = {f: ((low, low + 1),) for f, low in enumerate(random.integers(1, 8, 16).tolist())}
    region = Region.of(network.circuit(network.avoids(0, surely=False)).stages, box, None)
    return region, weights, biases


@pytest.mark.parametrize("seed", range(12))
def test_open_units_have_their_true_outputs_though_the_others_are_skipped(seed):
    region, weights, biases = pooled_network(seed)
    bounds, random = propagate(region, {}), np.random.default_rng(seed)
    smooth = Smoothed(region, bounds)
    assert 0 < bounds.open[:32].sum() < 32
    for shares in random.integers(0, 2, (10, len(region.owners))):
        outputs = region.origin + np.bincount(region.owners, shares * smooth.lengths, 16)
        real = smooth.real(outputs)
        for (gates, _), matrix, bias in zip(region.stages.hidden, weights, biases, strict=True):
            outputs, is_open = matrix @ outputs + bias >= 0, bounds.open[gates]
            assert ((real[gates] >= 0) == outputs)[is_open].all()


@pytest.mark.parametrize("seed", range(12))
def test_the_first_layer_has_its_true_variance_and_a_pool_its_true_slope(seed):
    region, weights, _ = pooled_network(seed)
    smooth = Smoothed(region)
    shares = np.random.default_rng(seed).random(len(region.owners))
    sums, deviations = smooth.forward(shares, 2)
    (first, _), (pool, _), _ = region.stages.hidden
    units = np.array([region.stages.unit(gate) for gate in first])
    variances = 4 * (weights[0] ** 2).sum(axis=1) / units**2
    assert deviations[first] ** 2 == pytest.approx(variances, abs=0.01)
    pulls = np.zeros(len(sums))
    pulls[pool] = 1
    nudged = (smooth.forward(shares + nudge, 2)[0] for nudge in 0.002 * np.eye(len(shares)))
    slopes = [pulls @ (after - sums) / 0.002 for after in nudged]
    assert smooth.backward(pulls, sums, deviations) == pytest.approx(slopes, abs=0.02)


def test_some_rows_of_any_matrix_make_a_sparse_one():
    values = np.array([[0, 2, -1], [0, 0, 0], [5, 0, 7]])
    sparse = Sparse(np.array([2, -1, 5, 7]), np.array([1, 2, 0, 2]), np.array([0, 2, 2, 4]), 3)
    sliding = tp.Convolution([[[[3, 0, 4]]]], (1, 1, 3), padding=[0, 1])
    slid = np.array([[0, 4, 0], [3, 0, 4], [0, 3, 0]])
    for matrix, truth in ((Dense(values), values), (sparse, values), (sliding, slid)):
        for units in (np.array([2, 1, 0, 2]), np.zeros(0, int)):
            assert np.array_equal(matrix.sparse(units).apply(np.eye(3, dtype=int)), truth[units])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("top", "scales"),
    [(1, (1, 1)), (1, (1, 2.0**60)), (1, (2.0**-90, 2.0**-70)), (2.0**100, (2.0**200, 2.0**300))],
)
def test_the_attack_finds_a_rare_class_at_any_scale(top, scales):
    """Class 1 needs all of twelve units, each of which is on for about 1 input in 1,000."""
    random = np.random.default_rng(0)
    first = random.normal(size=(12, 60)) + random.choice([-1, 1], 60)
    cuts = first.sum(axis=1) / 2 + 0.9 * np.linalg.norm(first, axis=1)
    last = random.uniform(1, 1.5, (1, 12))
    layers = [
        tp.Layer(first * scales[0], -cuts * scales[0] * top),
        tp.Layer(last * scales[1], [(0.5 - last.sum()) * scales[1]]),
    ]
    model = tp.Model([tp.Numeric(f"x{i}", 0, top, "float64") for i in range(60)], layers)
    root = Root(lower(model, model.scope, Goal(0)).possible, Budget())
    assert (first @ np.array(root.point, float) / top >= cuts).all()
