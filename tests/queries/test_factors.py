"""Ranked factors and the order of a reason's features, against brute force."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.solvers.engines import ENGINES

KINDS = ("binary", "categorical", "int", "float", "special")
additive = strategies.models(KINDS, rounding=True)


def lead(model, point, own, rivals, feature=None, code=None):
    """The sum of a class's leads at a point, or with one feature changed."""
    moved = [code if place == feature else value for place, value in enumerate(point)]
    scores = [0, *brute._sums(model, moved)][-len(model.classes) :]
    return Fraction(sum(scores[own] - scores[rival] for rival in rivals), model.layers[0].scale)


def in_bulk(model, row, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("threshproof.rows.reader._FEW_CELLS", 0)
        return tp.explain(model, [row], **options)[0]


@given(additive, st.data(), st.integers(1, 3), st.sampled_from(["greedy", "greedy", "smt"]))
def test_factors_and_whether_they_force_the_class(model, data, top, engine):
    ruled = model.with_rules(data.draw(strategies.conditions(model, 1)))
    model = ruled if data.draw(st.booleans()) and brute.allowed(ruled) else model
    allowed, point = brute.allowed(model), data.draw(strategies.points(model))
    wanted = data.draw(st.integers(0, len(model.classes) - 1))
    own, *others = brute.possible(model, point)
    row, options = model.scope.values(point), {"top": top, "rather_than": wanted, "engine": engine}
    found = tp.explain(model, row, **options)
    assert in_bulk(model, row, **options).to_json() == {"row": 0, **found.to_json()}
    if others:
        assert (found.factors, found.sufficient, found.stopped) == ([], None, "rounding")
        return
    if own == wanted and len(model.classes) > 2:
        assert (found.factors, found.sufficient, found.stopped) == ([], None, None)
        assert str(found) == str(tp.explain(model, row, engine=engine))
        return
    assert ("force" in str(found)) == (own != wanted and bool(found.factors))
    other, rival = (1 - own, 1 - own) if own == wanted else (own, wanted)
    losses = [
        max(
            lead(model, point, wanted, [other], place, code)
            for code in [point[place], *brute.codes(feature.axis)]
            if code == point[place] or code not in feature.special_codes
        )
        - lead(model, point, wanted, [other])
        for place, feature in enumerate(model.features)
    ]
    ranked = sorted((f for f, loss in enumerate(losses) if loss), key=lambda f: -losses[f])[:top]
    if not model.rules:
        assert found.factors == [(model.names[f], float(losses[f])) for f in ranked]
    kept = [model.scope.index(name) for name, _ in found.factors]
    layer, last = model.layers[0], len(model.classes) - 1
    errors = [0, *layer.rounding][-last - 1 :]
    doubt, wins_ties = Fraction(errors[own] + errors[rival], layer.scale), own > rival
    least = min(
        lead(model, each, own, [rival])
        for each in allowed
        if all(each[f] == point[f] for f in kept)
    )
    sure, maybe = (
        x > 0 or (x == 0 and wins_ties == (model.ties == "last"))
        for x in (least - doubt, least + doubt)
    )
    assert found.sufficient is (sure if sure == maybe else None)
    assert found.sufficient is not None or found.stopped


@given(additive, st.data(), st.sampled_from(ENGINES))
def test_reasons_list_the_weightiest_feature_first(model, data, engine):
    point = data.draw(strategies.points(model))
    row = model.scope.values(point)
    results = [
        in_bulk(model, row),
        tp.explain(model, row, k=3, engine=engine),
        tp.explain(model, row, widen=True),
        *tp.explain(model, k=2),
    ]
    for result in results:
        assert [*map(list, result.widened)] in ([], [*map(list, result.reasons)])
        for reason in result.reasons:
            at = brute.point_of(model, reason, point)
            rivals = [c for c in range(len(model.classes)) if c != result.label]
            keys = [
                (min(lead(model, at, result.label, rivals, f, c) for c in brute.codes(axis)), f)
                for f in map(model.scope.index, reason)
                for axis in [model.scope.axes[f]]
            ]
            assert keys == sorted(keys)


def test_the_order_for_rows_of_bits_and_for_a_row_that_widens_the_model():
    neuron = tp.Neuron([1, -3, 2, 3], 6)
    assert list(tp.explain(neuron, np.array([[1, 0, 1, 1]]))[0].reason) == ["x1", "x3", "x2", "x0"]
    model = tp.Model([tp.Numeric(name, 0, 4) for name in "abc"], [tp.Layer([[1, 1, 1]], [-11])])
    assert list(in_bulk(model, [3, 3.5, 4.5]).reason) == ["c", "b", "a"]


def card(**options):
    features = [
        tp.Numeric("age", 18, 90, "int", [30, 50], missing=True),
        tp.Categorical("home", ["rent", "own", "?"], unseen="?"),
        tp.Numeric("debt", 0, 1, bins=[0.5]),
    ]
    tables = [tp.Table([99, 10, 25.5, 41.5]), tp.Table([5, 25, 70]), tp.Table([30, "9.999"])]
    return tp.Model(features, [tp.Layer([tables], [-65])], classes=["no", "yes"], **options)


def test_a_notice():
    model = card(cutoff=65)
    rows = pd.DataFrame({"age": [22, None, 35], "home": ["rent", "own", "own"], "debt": 0.7})
    low, high, close = results = tp.explain(model, rows.set_axis(list("ABC")), top=2)
    assert str(low).splitlines()[:5] == [
        "Row A: class no, with 25 points against a cut-off of 65.",
        "  Points lost against each feature's best value for class yes:",
        "    1. age is 22: 31.5",
        "    2. debt is 0.7: 20",
        "  These 2 factors together do not force class no.",  # an unseen home would pass
    ]
    assert json.loads(json.dumps(high.to_json()))["factors"] == [
        {"feature": "debt", "points_lost": 20.001}
    ]
    assert (close.total, close.to_json()["cutoff"]) == (Fraction("60.499"), 65)
    assert list(results.to_frame()["factor 1"]) == ["age", "debt", "debt"]
    nearly = tp.explain(model, rows.iloc[0], top=3)
    assert "Proved: these 3 factors together force class no" in str(nearly)
    [gap] = tp.certify(card(), tp.explain(card(), rows.iloc[0], top=2))["uncertified"]
    assert gap["partial"] and "factors" in gap["why"]


def test_a_total_is_never_rounded_onto_the_cutoff():
    model = tp.Neuron(["599.9996"], 600).replace(cutoff=600)
    assert "with 599.9996 points against a cut-off of 600." in str(tp.explain(model, [1], top=1))


def test_the_best_value_is_one_that_the_rules_allow():
    found = tp.explain(card().with_rules("age < 50"), [22, "own", 0], top=3)
    assert found.factors == [("age", 15.5)]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (tp.Model([tp.Binary("a")], [tp.Layer([[1]], [0])] * 2), {}, "network"),
        (tp.Model([tp.Binary("a")], [tp.Layer([[1], [2], [3]], [0] * 3)]), {}, "rather_than"),
        (
            tp.Model([tp.Numeric("a", 0, 1.7976931348623157e308)], [tp.Layer([[1]], [0])]),
            {},
            "state a range",
        ),
        (tp.Neuron([1], 1), {"why_not": True}, "cannot be combined"),
        (tp.Neuron([1], 1), {"top": 0}, "1 or more"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.explain(model, [1], **{"top": 1} | options)


def test_a_report_of_three_classes_refuses_factors(tmp_path):
    model = tp.Model([tp.Binary("a")], [tp.Layer([[1], [2], [3]], [0] * 3)])
    with pytest.raises(tp.InputError, match="two classes only"):
        tp.report(model, [[1]], path=tmp_path / "page.html", top=1)
