"""The classes that a model allows under rounding, against the brute-force twin and real errors."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.lowering import compiled
from threshproof.model.source import Source

SAVED = Path(__file__).parents[1] / "saved"

rounding_models = strategies.models(
    kinds=("binary", "categorical", "int", "float", "special"),
    hidden=(0, 0, 1, 2),
    max_features=3,
    rounding=True,
)


@given(rounding_models)
def test_the_possible_classes_are_those_of_the_twin(model):
    for point in brute.points(model):
        assert compiled(model).possible(point) == brute.possible(model, point)


@given(rounding_models, st.data())
def test_no_errors_within_the_bounds_give_another_class(model, data):
    errors = [
        [data.draw(st.sampled_from([-bound, bound, 0])) for bound in layer.rounding]
        for layer in model.layers
    ]
    for point in brute.points(model):
        assert brute.decide(model, point, errors) in compiled(model).possible(point)


def test_a_sum_at_the_edge_of_its_bound_follows_the_rule_for_ties():
    layer = tp.Layer([[1]], [0], rounding=[2])
    for ties, doubtful in [("last", range(-2, 2)), ("first", range(-1, 3))]:
        model = tp.Model([tp.Numeric("x", -3, 3, "int")], [layer], ties=ties)
        for x in range(-3, 4):
            expected = [0, 1] if x in doubtful else [int(x > 0)]
            assert compiled(model).possible((x,)) == brute.possible(model, (x,)) == expected


def mostly_zero():
    """Four inputs and one unit, `sum >= 1`. It is off by 1/2, or by 1/16 if one input is not 0."""
    features = [tp.Numeric(name, 0, 2, "float32", inferred=True) for name in "abcd"]
    layers = [tp.Layer([[1, 1, 1, 1]], [-1], rounding=[0.5 + 1 / 16]), tp.Layer([[2]], [-1])]
    source = Source("float32", 8, shape=[4], sparse=[(1, "1/16")])
    return tp.Model(features, layers, source=source, worst_error=0.5)


@pytest.mark.parametrize(
    ("row", "label"),
    [
        ([1.25, 0, 0, 0], 1),
        ([0, 0, 0.75, 0], 0),
        ([1.03125, 0, 0, 0], None),
        ([1, 0.25, 0, 0], None),
        ([2.5, -1.25, 0, 0], None),
    ],
)
def test_every_question_gives_a_row_the_class_that_its_own_rounding_allows(row, label):
    model = mostly_zero()
    assert model.predict([row])[0] == model.predict([row] * 300)[-1] == label
    questions = tp.explain, tp.robustness, tp.relevance, tp.recourse
    results = [ask(model, row, time_limit=1) for ask in questions]
    results += [tp.verify(model, around=row, **near) for near in ({"flips": 1}, {"epsilon": 0})]
    assert {result.label for result in results if not hasattr(result, "outcome")} == {label}
    assert results[-1].verdict == ("unknown" if label is None else "proved")
    certificate = tp.certify(model, results)
    assert {gap["result"] for gap in certificate["uncertified"]} >= {0, 1, 5}


def test_a_row_beyond_the_ranges_does_not_get_the_bound_for_sparse_inputs():
    features = [tp.Numeric(name, 0, 1, "float32", inferred=True) for name in "abcd"]
    model = mostly_zero().replace(features=features)
    assert model.predict([[0.75, 0, 0, 0], [1.25, 0, 0, 0]]).tolist() == [0, None]


def test_a_box_has_the_smaller_bound_only_if_all_its_inputs_do():
    model, row = mostly_zero(), [1.25, 0, 0, 0]
    assert tp.verify(model, around=row, epsilon={"a": 0.125}).verdict == "proved"
    assert tp.verify(model, around=row, epsilon={"b": 0.125}).stopped == "rounding"
    clear = tp.verify(model, around=[1.875, 0, 0, 0], epsilon={"a": 0.125})
    assert tp.check(model, tp.certify(model, clear)).accepted


def test_the_bound_for_sparse_inputs_is_saved(tmp_path):
    tp.save(mostly_zero(), tmp_path / "model.json")
    assert tp.load(tmp_path / "model.json") == mostly_zero() == tp.load(SAVED / "sparse-v3.json")
