"""The reasons of whole classes, where features are binned, have many values, or meet rules."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.solvers.engines import ENGINES


@pytest.mark.parametrize("engine", ENGINES)
def test_a_bit_that_acts_through_its_bins_is_in_the_reason(engine):
    features = [tp.Numeric(name, 0, 1, "int", bins=[1]) for name in "ab"]
    model = tp.Model(features, [tp.Layer([[tp.Table([0, 2]), tp.Table([3, 0], 1)]], [-5])])
    failing, passing = tp.explain(model, k=None, engine=engine)
    assert passing.reasons == [{"a": 1, "b": 0}] and passing.complete
    assert sorted(failing.reasons, key=list) == [{"a": 0}, {"b": 1}] and failing.complete


def wide(slope=1, others=(150, 150), bias=-250):
    features = [tp.Numeric("a", 0, 256, "int"), tp.Binary("b"), tp.Binary("c")]
    return tp.Model(features, [tp.Layer([[slope, *others]], [bias])])


def test_values_inside_a_range_give_the_shortest_reasons():
    model = wide()
    found = tp.explain(model, k=2)[1]
    assert found.reasons == [{"a": 256}, {"a": 255}] and found.shortest and not found.complete
    assert tp.check(model, tp.certify(model, found)).claims


def test_a_list_of_the_ends_alone_is_not_called_shortest():
    model = wide()
    found = tp.explain(model, k=None)[1]
    assert found.reasons == [{"a": 256}, {"b": 1, "c": 1}] and found.minimal
    assert not found.shortest and not found.complete and found.status == 3
    assert tp.check(model, tp.certify(model, found)).claims


@settings(max_examples=settings.default.max_examples // 4)
@given(
    st.builds(
        wide,
        st.sampled_from([1, -1, 40]),
        st.tuples(*[st.sampled_from([2, -3, 150, 255])] * 2),
        st.sampled_from([-400, -255, -250, 2, 250]),
    ),
    st.sampled_from([1, 2, 3, 9, None]),
    st.sampled_from([None, None, {"a": 3}]),
)
def test_what_is_said_of_a_wide_range_is_true(model, k, costs):
    def price(reason):
        return sum(costs["a"] if costs and feature == 0 else 1 for feature, _ in reason)

    for winner, found in enumerate(tp.explain(model, k=k, costs=costs)):
        truth = brute.class_reasons(model, winner)
        listed = [frozenset(model.scope.codes(reason).items()) for reason in found.reasons]
        assert set(listed) <= truth and (not found.complete or set(listed) == truth)
        assert found.shortest or k is None
        if found.shortest:
            assert list(map(price, listed)) == sorted(map(price, truth))[: len(listed)]
        assert k is None or len(listed) == min(k, len(truth))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_reason_that_breaks_a_rule_is_not_listed(engine):
    model = tp.Neuron([1, 1, 1], 2, names="abc").with_rules("not (a and b)")
    failing, passing = tp.explain(model, k=None, engine=engine)
    assert sorted(passing.reasons, key=list) == [{"a": 1, "c": 1}, {"b": 1, "c": 1}]
    assert failing.reasons == [{"c": 0}, {"a": 0, "b": 0}]
    never = tp.explain(model.with_rules("not c"), k=None, engine=engine)[1]
    assert never.reasons == [] and never.complete


@given(strategies.any_models(rounding=True), st.sampled_from([1, 2, None]), st.data())
def test_a_small_model_lists_its_reasons_cheapest_first(model, k, data):
    costs = {name: data.draw(st.sampled_from([1, 1, 0, 5, 2**70])) for name in model.names[:2]}

    def price(reason):
        return sum(costs.get(model.names[feature], 1) for feature, _ in reason)

    assume(not model.is_one_test and all(axis.size for axis in model.scope.axes))
    for winner, found in enumerate(tp.explain(model, k=k, costs=costs)):
        truth = brute.class_reasons(model, winner)
        listed = [frozenset(model.scope.codes(reason).items()) for reason in found.reasons]
        assert set(listed) <= truth and found.stopped in (None, "rounding")
        assert list(map(price, listed)) == sorted(map(price, truth))[:k]
        assert not found.complete or set(listed) == truth
        if found.minimal:
            assert set(listed) <= brute.class_reasons(brute.unrounded(model), winner)
