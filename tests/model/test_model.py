from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.conditions import gate_of
from threshproof.circuit.lowering import compiled, exact_class
from threshproof.conditions.parser import parsed
from threshproof.core.axes import Axis
from threshproof.core.numbers import exact, float_above, float_below, to_text
from threshproof.model.binding import bind


def test_numbers_mean_what_they_are():
    neuron = tp.Neuron([0.1, "0.1", Decimal("0.1"), Fraction(1, 3), np.float32(0.1), np.int8(2)], 0)
    tenth = Fraction(1, 10)
    assert neuron.weights == (
        Fraction(0.1),
        tenth,
        tenth,
        Fraction(1, 3),
        float(np.float32(0.1)),
        2,
    )


@pytest.mark.parametrize(
    "bad", [float("nan"), float("inf"), "1e999999999", "1,5", "x", None, "1/0"]
)
def test_bad_numbers_are_refused(bad):
    with pytest.raises(tp.InputError, match="weights"):
        tp.Neuron([1, bad], 0)


@given(st.one_of(strategies.numbers, st.floats(allow_nan=False, allow_infinity=False)))
def test_text_keeps_a_number_and_floats_enclose_it(number):
    value = exact(number)
    assert exact(to_text(value)) == value
    assert float_below(value) <= value <= float_above(value)


@given(st.sampled_from([32, 64]), st.data())
def test_float_axes_step_as_floats_do(width, data):
    kind = np.dtype(f"float{width}").type
    value = kind(data.draw(st.floats(-(2.0**100), 2.0**100, width=width)))
    axis = Axis((), f"float{width}")
    assert axis.above(exact(value)) == exact(np.nextafter(value, kind("inf")))
    assert axis.below(exact(value)) == exact(np.nextafter(value, kind("-inf")))
    third = float(value) / 3
    assert axis.nearest(exact(third)) == exact(kind(third))


def test_setting_inputs_tightens_the_bounds():
    neuron = tp.Neuron([3, 2, -4], threshold=1)
    assert (neuron.lower, neuron.upper) == (-4, 5)
    rest = neuron.set("x2", 1)
    assert (rest.names, rest.threshold, rest.lower, rest.upper) == (("x0", "x1"), 5, 0, 5)
    assert rest.set(0, 0).trivially_false
    assert rest.set(0, 1).set("x1", 1).trivially_true


@given(strategies.neurons())
def test_trivial_neurons_are_the_constant_ones(neuron):
    classes = {brute.decide(neuron, point) for point in brute.points(neuron)}
    assert (neuron.trivially_false, neuron.trivially_true) == (classes == {0}, classes == {1})


@given(strategies.models(hidden=(0, 1, 2), rounding=True))
def test_evaluation_and_gates_agree_with_brute_force(model):
    for winner in range(len(model.classes)):
        gates = [compiled(model).gives(winner, surely=surely) for surely in (True, False)]
        gates += [compiled(model).avoids(winner, surely=surely) for surely in (True, False)]
        sure, maybe, never, perhaps_not = (Circuit(model.scope.axes, gate) for gate in gates)
        for point in brute.points(model)[:40]:
            possible = compiled(model).possible(point)
            assert exact_class(model, model.scope, point) == brute.decide(model, point) in possible
            assert maybe.holds(point) == (winner in possible) != never.holds(point)
            assert sure.holds(point) == (possible == [winner]) != perhaps_not.holds(point)


@given(strategies.models(), st.data())
def test_conditions_keep_their_meaning_as_gates(model, data):
    condition = bind(parsed(data.draw(strategies.conditions(model))), model.scope)
    assert bind(condition, model.scope) == condition
    circuits = [
        Circuit(model.scope.axes, gate_of(c, model.scope))
        for c in (condition, bind(parsed(str(condition)), model.scope))
    ]
    for point in brute.points(model):
        truth = brute.holds(condition, model.scope.values(point))
        assert [circuit.holds(point) for circuit in circuits] == [truth, truth]
