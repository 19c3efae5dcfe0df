"""Active sets of rows of counts, against every subset of the row."""

import math
from itertools import compress, product

import numpy as np
import pytest
from scipy import sparse

import threshproof as tp
from tests.support import brute

WEIGHTS = [-3, -1, 0, 1, 1, 2, 5, 2**70, -(2**70)]


def counting_model(random):
    """Two or three classes over five counts, perhaps with a hidden layer or a rule."""

    def layer(units, width):
        rows = [[WEIGHTS[i] for i in row] for row in random.integers(9, size=(units, width))]
        return tp.Layer(rows, random.integers(-6, 3, units).tolist())

    features = [tp.Numeric(name, 0, 3, "int") for name in "abcd"] + [tp.Binary("e")]
    hidden = [layer(3, 5)] * (random.random() < 0.3)
    last = layer(random.choice([1, 1, 3]), 3 if hidden else 5)
    rules = ["a == 0 or b > 0"] * (random.random() < 0.2)
    return tp.Model(features, [*hidden, last], rules=rules)


@pytest.mark.parametrize("engine", ["greedy", "sat"])
def test_all_the_minimal_sets_of_counts_come_shortest_first(engine):
    for seed in range(60 if engine == "greedy" else 12):
        random = np.random.default_rng(seed)
        model = counting_model(random)
        row = random.integers([0, 1, 0, 0, 0], [4, 4, 4, 4, 2])
        own, enough = brute.decide(model, tuple(row.tolist())), set()
        for mask in product((0, 1), repeat=5):
            point = tuple((row * mask).tolist())
            if brute.decide(model, point) == own and not (model.rules and point[0] > 0 == point[1]):
                enough.add(frozenset(compress(zip(model.names, point, strict=True), point)))
        minimal = {kept for kept in enough if not any(other < kept for other in enough)}
        answers = [tp.explain(model, row, active=True, k=None, engine=engine)]
        if engine == "greedy" and model.is_additive and not model.rules:
            rows = sparse.csr_array([row, *[[math.nan] * 5] * 200])  # the rest are only for size
            answers.append(tp.explain(model, rows, active=True, k=None)[0])
        for answer in answers:
            assert {frozenset(kept.items()) for kept in answer.reasons} == minimal
            assert list(map(len, answer.reasons)) == sorted(map(len, minimal))
            assert answer.minimal and answer.shortest and answer.complete


def test_a_set_that_needs_a_lucky_rounding_is_not_given():
    features = [tp.Numeric(name, 0, 2, "int") for name in "ab"]
    model = tp.Model(features, [tp.Layer([[5, 3]], [-10], rounding=[1])])
    for answer in tp.explain(model, sparse.csr_array([[2, 1]] + [[0, 0]] * 500), active=True)[:1]:
        assert answer.reason == {"a": 2, "b": 1} and answer.stopped == "rounding"
        assert not answer.shortest
    assert tp.explain(model, [2, 1], active=True).reason == {"a": 2, "b": 1}


def test_a_feature_that_cannot_be_0_is_named():
    model = tp.Model([tp.Numeric("age", 18, 90)], [tp.Layer([[1]], [-30])])
    with pytest.raises(tp.InputError, match="'age' is neither binary nor"):
        tp.explain(model, [40], active=True)
