"""A simplified question has just the points of the original, and stays small."""

import brute
import numpy as np
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import all_of
from threshproof.circuit.simplify import confine, simplify
from threshproof.conditions.properties import stated_property
from threshproof.conditions.regions import Within
from threshproof.model.matrices import Convolution

KINDS = ("binary", "categorical", "int", "float", "special")


@st.composite
def regions(draw, model):
    """A box, a ball or both, as one condition or in comparisons."""
    ranges = {}
    for feature in model.features:
        if isinstance(feature, tp.Numeric | tp.Binary) and draw(st.booleans()):
            codes = brute.codes(feature.axis)
            ends = st.sampled_from([*codes, *map(float, codes), float(codes[0]) + 1e-9, 0.5, 9])
            ranges[feature.name] = tuple(sorted([draw(ends), draw(ends)]))
    row = brute.values(model, draw(st.sampled_from(brute.points(model))))
    region = Within(ranges, draw(st.sampled_from([None, row])), draw(st.integers(0, 2)))
    return region if draw(st.booleans()) else tp.count(*region.parts) >= len(region.parts)


@st.composite
def questions(draw, **options):
    model = draw(strategies.often_ruled(**options).filter(lambda model: model.features))
    parts = st.one_of(strategies.conditions(model), regions(model))
    condition = draw(parts)
    for _ in range(draw(st.integers(0, 2))):
        other = draw(parts)
        condition = draw(
            st.sampled_from([condition & other, condition & ~other, condition | other])
        )
    return model, condition


@given(questions(kinds=KINDS, rounding=True), st.booleans(), st.booleans())
def test_the_points_stay_the_same(question, surely, with_class):
    model, condition = question[0], question[0].condition(question[1])
    parts = [model.allowed, condition.gate(model), *[model.gives(0, surely=surely)] * with_class]
    found = [simplify(model.axes, all_of(parts), own) for own in (model, None)]
    found.append(confine(Circuit(model.axes, all_of(parts), model)))
    allowed = set(brute.allowed(model))
    for point in brute.points(model):
        classes = brute.possible(model, point)
        passes = point in allowed and brute.holds(condition, brute.values(model, point))
        passes &= not with_class or (classes == [0] if surely else 0 in classes)
        assert [each.holds(point, box, ball) for each, box, ball in found] == [passes] * 3


def test_tests_of_one_feature_become_a_box_and_a_count_of_changes_a_ball():
    features = [tp.Numeric("a", 0, 9, "int"), tp.Binary("b"), tp.Categorical("c", "xyz")]
    model = tp.Model(features, [tp.Layer([[1, 2, tp.Table([0, 1, 5])]], [-7])])

    def cases(condition):
        return stated_property(model, condition, {"then": 1}).cases

    boxed = cases("(a == 0 or a >= 4) and b and (not b or c != 'y')")
    assert boxed.is_box
    assert boxed.box == {0: ((0, 0), (4, 9)), 1: ((1, 1),), 2: ((0, 0), (2, 2))}
    assert cases("count(a != 3, b != 1, c != 'z') < 2").ball == ((3, 1, 2), 1)
    assert cases("count(a != 3, b != 1) < 2").ball is None


def test_a_large_network_and_its_box_are_not_spelt_out():
    features = [tp.Numeric(f"x{i}", 0, 255, "float32") for i in range(3 * 16 * 16)]
    first = Convolution(np.ones((4, 3, 3, 3)), (3, 16, 16))
    layers = [tp.Layer(first, [-100] * len(first)), tp.Layer(np.ones((1, len(first))), [-9])]
    model, region = tp.Model(features, layers), Within({f.name: (7.1, 9.0) for f in features})
    verdict = tp.verify(model, region, then=1)
    assert verdict and "768 ranges" in str(verdict)
    circuit, box, _ = verdict.claim.breaches(surely=False)
    assert len(circuit.gates) == 1 and box[5] == ((float(np.float32(7.1)), 9),)
    assert "parts" not in vars(verdict.claim.condition)
    assert not any("slopes" in vars(unit) for unit in circuit.units)


@pytest.mark.parametrize(
    ("region", "message"),
    [(Within({"c": (0, 1)}), "'c' has categories"), (Within(row={"c": "x"}), "no value for 'b'")],
)
def test_a_bad_region_is_refused(region, message):
    model = tp.Model([tp.Binary("b"), tp.Categorical("c", "xy")], [tp.Layer([[1, 0]], [0])])
    with pytest.raises(tp.InputError, match=message):
        tp.verify(model, region, then=1)
