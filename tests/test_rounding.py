"""The classes that a model allows under rounding, against the brute-force twin and real errors."""

import brute
import strategies
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp

rounding_models = strategies.models(
    kinds=("binary", "categorical", "int", "float", "special"),
    hidden=(0, 0, 1, 2),
    max_features=3,
    rounding=True,
)


@given(rounding_models)
def test_the_possible_classes_are_those_of_the_twin(model):
    for point in brute.points(model):
        assert model.possible(point) == brute.possible(model, point)


@given(rounding_models, st.data())
def test_no_errors_within_the_bounds_give_another_class(model, data):
    errors = [
        [data.draw(st.sampled_from([-bound, bound, 0])) for bound in layer.rounding]
        for layer in model.layers
    ]
    for point in brute.points(model):
        assert brute.decide(model, point, errors) in model.possible(point)


def test_a_sum_at_the_edge_of_its_bound_follows_the_rule_for_ties():
    layer = tp.Layer([[1]], [0], rounding=[2])
    for ties, doubtful in [("last", range(-2, 2)), ("first", range(-1, 3))]:
        model = tp.Model([tp.Numeric("x", -3, 3, "int")], [layer], ties=ties)
        for x in range(-3, 4):
            expected = [0, 1] if x in doubtful else [int(x > 0)]
            assert model.possible((x,)) == brute.possible(model, (x,)) == expected
