"""Rows in bulk against brute force, and against the same rows one at a time."""

import math
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.decisions import predict
from threshproof.greedy import bit_batches
from threshproof.model.rounding import restated
from threshproof.model.source import Source
from threshproof.rows.containers import Sheet
from threshproof.rows.reader import Rows

KINDS = ("binary", "categorical", "int", "float", "special")
ODD_CELLS = [
    *(None, math.nan, pd.NA, "", "?", "new", "A", " b", "1", "0.5", "true", "a\0", [1], True),
    *(-0.0, 0.1, 1.5, -1, 2, 5, -3, 7.0, 2**24 + 1, 2**53 + 1, 10**400, 1e30, 1e300, math.inf),
    *(1 + 2**-30, Decimal(1), Fraction(1, 2), np.float32(0.1), np.int64(1)),
]
few = settings(max_examples=settings.default.max_examples // 2)


def in_bulk(is_large, ask, *arguments, **options):
    """An answer with every table taken as large, in several blocks, or with none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("threshproof.rows.reader._FEW_CELLS", 0 if is_large else math.inf)
        patch.setattr("threshproof.rows.reader._BLOCK_CELLS", 30)
        try:
            return ask(*arguments, **options)
        except tp.InputError as error:
            return str(error)


def random_model(chance, classes=2, hidden=False):
    """Every kind of feature, with ties, a rounding bound, and now and then huge weights."""
    scale, worst_error = chance.choice([1, 1, 0.1, 2**70 + 1]), chance.choice([0, 0, 2**-40, 0.25])
    features = [
        tp.Binary("bit"),
        tp.Binary("sign", (-1, 1)),
        tp.Binary("flag", inferred=True, wider="float32", bins=[0.5, 3]),
        tp.Categorical("shut", ["a", "b", None]),
        tp.Categorical("open", ["a", 1, None, "?!"], unseen="?!", blanks={"None": "?!"}),
        tp.Numeric("count", 0, 3, "int", [2], True, special=[-3], wider="float64"),
        tp.Numeric("age", 0, 2, "int", missing=True, wider="float32"),
        tp.Numeric("whole", 0, 2, "int"),
        tp.Numeric("single", 0, 1, "float32"),
        tp.Numeric("double", 0, 2, "float64", [1.5]),
    ]
    features = chance.sample(features, chance.randint(1, 5))

    def weight(feature):
        slope, *scores = (chance.randint(-3, 3) * scale for _ in range(len(feature.cuts) + 2))
        return tp.Table(scores, slope * bool(isinstance(feature, tp.Numeric) or feature.wider))

    width = 3 if hidden or classes > 2 else 1
    weights = [list(map(weight, features)) for _ in range(width)]
    biases = [chance.randint(-2, 2) * scale for _ in range(width)]
    layers = [tp.Layer(weights, biases, rounding=[worst_error * scale] * width)]
    layers += [tp.Layer([[1, 1, -1]], [-1])] * hidden
    source = Source("float64", 100, ["int8"] * len(features), [(features[0].name, 1, 1.5)])
    options = {"worst_error": worst_error * scale, "source": chance.choice([None, source])}
    return tp.Model(features, layers, ties=chance.choice(["first", "last"]), **options)


def random_tables(chance, model):
    """The same cells in every container that can hold them."""

    def cell(feature):
        usual = [0, 1, 1, 2] if isinstance(feature, tp.Numeric) else feature.values
        return chance.choice(ODD_CELLS if chance.random() < 0.15 else usual)

    lines = [list(map(cell, model.features)) for _ in range(12)]
    frame = pd.DataFrame(lines, columns=model.names, dtype=object)
    numbers = np.array(
        [[x if isinstance(x, int | float) and abs(x) < 1e31 else 1 for x in row] for row in lines]
    )
    texts = [list(map(str, line)) for line in lines]
    return [
        [*lines, [], "text"],
        [dict(zip(model.names, line, strict=True)) for line in lines],
        frame,
        frame.to_numpy(),
        Sheet(model.names, [*texts, []], "rows.csv", range(2, 15), {12: "it is empty"}),
        numbers,
        numbers.astype(np.float32),
        np.nan_to_num(numbers).clip(-5, 2**60).astype(np.int64),
        np.ma.masked_equal(numbers, 2),
        sparse.coo_array(numbers),
        pd.DataFrame(numbers, columns=model.names).astype("Float64"),
    ]


def read(model, table):
    rows = Rows(model, table)
    return [in_bulk(rows.is_large, rows.__getitem__, number) for number in range(len(rows))]


@pytest.mark.parametrize("seed", range(25))
def test_a_table_is_read_as_its_rows_are(seed):
    chance = random.Random(seed)
    model = random_model(chance, chance.choice([2, 3]), hidden=seed % 3 == 0)
    for table in random_tables(chance, model):
        rows = in_bulk(False, read, model, table)
        assert in_bulk(True, read, model, table) == rows
        if errors := [row for row in rows if isinstance(row, str)]:
            assert in_bulk(True, model.predict, table) == errors[0]
        good = [number for number, row in enumerate(rows) if not isinstance(row, str)]
        if isinstance(table, np.ndarray):
            classes = [brute.possible(restated(model, rows[n].scope), rows[n].point) for n in good]
            truth = [
                own[0] if len(own) == 1 and not rows[n].is_unsure else None
                for n, own in zip(good, classes, strict=True)
            ]
            assert in_bulk(True, model.predict, table[good]).tolist() == truth


@pytest.mark.parametrize("ask", [tp.explain, tp.robustness])
@pytest.mark.parametrize("seed", range(20))
def test_answers_in_bulk_are_those_of_single_rows(seed, ask):
    chance = random.Random(seed)
    model = random_model(chance, 2 if seed % 5 else 3)
    for table in chance.sample(random_tables(chance, model), 4):
        together, apart = (in_bulk(flag, ask, model, table) for flag in (True, False))
        assert list(together) == list(apart) and together.to_json() == apart.to_json()


@few
@given(strategies.models(KINDS, scores=(1, 2, 3, 4), hidden=(0, 0, 1), rounding=True), st.data())
def test_classes_and_reasons_in_bulk_are_true(model, data):
    points = [data.draw(strategies.points(model)) for _ in range(4)]
    table = list(map(model.scope.values, points))
    classes = [brute.possible(model, point) for point in points]
    labels = [own[0] if len(own) == 1 else None for own in classes]
    assert in_bulk(True, model.predict, table).tolist() == labels
    results = in_bulk(True, tp.explain, model, table)
    assert [result.label for result in results] == labels
    for point, result in zip(points, results, strict=True):
        assert result.reasons == tp.explain(model, model.scope.values(point)).reasons
        if result.shortest:
            reasons = [set(each) for each in brute.reasons(model, point)]
            assert set(map(model.scope.index, result.reason)) in reasons
            assert len(result.reason) == min(map(len, reasons))
            assert len(reasons) == 1 or not result.complete


@few
@given(strategies.models(KINDS, scores=(1, 2, 3, 4), rounding=True), st.data())
def test_fewest_flips_in_bulk_are_true(model, data):
    points = [data.draw(strategies.points(model)) for _ in range(4)]
    classes = {point: brute.possible(model, point) for point in brute.points(model)}
    results = in_bulk(True, tp.robustness, model, list(map(model.scope.values, points)))
    for point, result in zip(points, results, strict=True):
        own, *others = classes[point]
        if others:
            assert result.label is None
            continue
        flips = {other: brute.distance(point, other) for other in classes}
        lower = min((flips[p] for p in classes if classes[p] != [own]), default=None)
        upper = min((flips[p] for p in classes if own not in classes[p]), default=None)
        assert (result.label, result.lower, result.upper) == (own, lower, upper)
        assert not upper or own not in classes[brute.point_of(model, result.witness, point)]


def test_gains_that_floats_cannot_tell_apart_are_ranked_exactly():
    features = [tp.Numeric(name, 0, 2, "int") for name in "abcd"]
    weights = [2**80, 2**80 + 2, 2**80 + 1, 2**80 + 2]
    model = tp.Model(features, [tp.Layer([weights], [-(2**79)])])
    results = in_bulk(True, tp.explain, model, [[1, 1, 1, 1], [1, 0, 1, 0], [3, 0, 3, 0]])
    assert [result.reason for result in results] == [{"b": 1}, {"c": 1}, {"c": 3}]


def test_a_far_row_does_not_put_the_class_of_another_in_doubt():
    layer = tp.Layer([[1]], [-2], rounding=[0.01])
    model = tp.Model([tp.Numeric("x", 0, 1)], [layer], worst_error=0.01)
    rows = np.array([[2.1], [1e6], [2.01], [0.5]])
    assert in_bulk(True, model.predict, rows).tolist() == [1, 1, None, 0]


def test_a_row_that_breaks_a_rule_is_bad_in_bulk():
    model = tp.Neuron([1, 1], 1).with_rules("x0 or x1")
    assert "row 1: it breaks" in in_bulk(True, model.predict, np.array([[1, 0], [0, 0]]))


@pytest.mark.parametrize("is_large", [False, True])
def test_a_bad_row_that_is_only_noted_has_no_class(is_large):
    model, errors = tp.Neuron([1, 1], 1).with_rules("x0 or x1"), {}
    rows = in_bulk(is_large, Rows, model, np.array([[1, 0], [0, 0], [1, 7]]))
    assert predict(rows, errors).tolist() == [1, None, None]
    assert list(errors) == [1, 2] and "it breaks" in errors[1] and "'x1'" in errors[2]


def test_a_workers_part_keeps_the_numbers_ids_and_errors_of_its_rows():
    model = tp.grouped(tp.Neuron([1, 2], 2, names=["c_a", "c_b"]), {"c": ["c_a", "c_b"]})
    marks = [(1, 0), (1, 1), (0, 1)]
    table = [{"c_a": a, "c_b": b, "ref": f"r{a}{b}"} for a, b in marks]
    part = pickle.loads(pickle.dumps(Rows(model, table, "ref").part([1, 2])))
    assert (part[2].number, part[2].scope.values(part[2].point)) == (2, {"c": "b"})
    with pytest.raises(tp.InputError, match="row r11: 'c_a', 'c_b' are all 1"):
        part[1]


@pytest.mark.parametrize("value", [1, 2])
def test_answers_do_not_follow_the_callers_array(value):
    model = tp.Model([tp.Binary("a", wider="float64"), tp.Binary("b")], [tp.Layer([[3, 1]], [-2])])
    rows = np.array([[value, 1], [0, 0]])
    results = in_bulk(True, tp.explain, model, rows)
    rows[:] = 0
    assert results[0].reason == {"a": value}


def test_a_long_row_of_bits_is_added_up_in_runs(monkeypatch):
    monkeypatch.setattr(bit_batches, "_RUN", 2)
    chance = np.random.default_rng(0)
    model, rows = tp.Neuron(chance.normal(size=70), 0), chance.integers(0, 2, (20, 70))
    assert [r.reason for r in tp.explain(model, rows)] == [
        tp.explain(model, row).reason for row in rows.tolist()
    ]


@pytest.mark.parametrize("seed", range(20))
def test_recourse_by_one_sum_is_that_of_the_search(seed):
    chance = random.Random(seed)
    model = random_model(chance)
    table, held = random_tables(chance, model)[0][:6], chance.choice(model.names)
    options = {"label": seed % 2, chance.choice(["frozen", "increase_only", "decrease_only"]): held}
    together = in_bulk(True, tp.recourse, model, table, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tp.Model, "is_one_test", False)
        searched = in_bulk(False, tp.recourse, model, table, **options)
    assert list(together) == list(searched)
