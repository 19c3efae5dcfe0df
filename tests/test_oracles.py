"""One conformance suite for the three engines' oracles."""

import brute
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

from threshproof.circuit.circuit import Ball, Circuit
from threshproof.circuit.gates import all_of
from threshproof.circuit.oracle import ENGINES
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.queries.common.engines import Replayed


@st.composite
def boxes(draw, model):
    box = {}
    for feature, axis in enumerate(model.axes):
        if draw(st.integers(0, 2)) == 0:
            codes = draw(st.lists(st.sampled_from(brute.codes(axis)), min_size=1, unique=True))
            box[feature] = tuple((code, code) for code in sorted(codes))
    return box


@pytest.mark.parametrize("engine", ENGINES)
@given(
    st.one_of(
        strategies.models(hidden=(0, 0, 1, 2), rounding=True),
        strategies.networks(max_features=10),
    ),
    st.data(),
)
def test_an_oracle_finds_a_point_exactly_when_there_is_one(engine, model, data):
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    gate = data.draw(st.sampled_from([model.gives, model.avoids]))(winner, surely=True)
    if data.draw(st.booleans()):
        gate = all_of([gate, model.condition(data.draw(strategies.conditions(model))).gate(model)])
    circuit = Circuit(model.axes, gate)
    points = brute.points(model)
    passing = [point for point in points if circuit.holds(point)]
    oracle = Replayed(engine, circuit, Budget())
    for _ in range(4):
        box = data.draw(boxes(model))
        ball = data.draw(st.none() | st.builds(Ball, st.sampled_from(points), st.integers(0, 3)))
        exists = any(circuit.holds(point, box, ball) for point in passing)
        try:
            assert (oracle.find(box, Budget(), ball) is not None) == exists
        except Stopped as stop:
            assert (engine, stop.limit) == ("sat", Limit.METHOD)
            assert any(axis.dtype != "int" for axis in model.axes)
