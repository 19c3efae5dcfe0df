"""A dict of values is a condition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies


@given(strategies.any_models(), st.data())
def test_some_values_of_a_row(model, data):
    point = data.draw(strategies.points(model))
    kept = [f for f in range(len(point)) if data.draw(st.booleans())]
    own = brute.decide(model, point)
    met = [p for p in brute.allowed(model) if all(p[f] == point[f] for f in kept)]
    verdict = tp.verify(model, model.scope.values(point, kept), then=model.classes[own])
    assert bool(verdict) == all(brute.decide(model, p) == own for p in met)


def test_it_reads_as_its_text():
    neuron = tp.Neuron([3, 2, -4], 1)
    verdict = tp.verify(neuron, {"x0": np.int64(1), "x2": False}, then=1)
    assert str(verdict) == "Proved: if x0 == 1 and x2 == 0, the class is always 1."


@pytest.mark.parametrize("values", [{0: 1}, {"x0": [0, 1]}, {"y": 1}, {"x0": 2}])
def test_a_bad_dict(values):
    with pytest.raises(tp.InputError):
        tp.verify(tp.Neuron([3, 2, -4], 1), values, then=1)
