"""Neighbourhoods of a row, against every input of small models."""

import json
import random
import sys
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
import z3
from pysat.formula import CNF
from pysat.solvers import Solver

import threshproof as tp
from threshproof.cli import main
from threshproof.core.budget import Limit
from threshproof.model.source import Source
from threshproof.queries import verify_all
from threshproof.queries.verify import around

FEATURES = [
    tp.Numeric("a", -2, 3, "int"),
    tp.Numeric("b", 0, 3, "int", missing=True),
    tp.Binary("sign", (-1, 1)),
    tp.Categorical("colour", ["red", "green", "blue"]),
]
VALUES = [range(-2, 4), [None, 0, 1, 2, 3], [-1, 1], ["red", "green", "blue"]]
INPUTS = [dict(zip(["a", "b", "sign", "colour"], each, strict=True)) for each in product(*VALUES)]
SIZES = [(1, None), (2, None), ("1.99", None), (None, 1), (1, 1), (2, 2), ({"a": 2, "b": 1}, None)]


def case(seed):
    """A model with few and tied weights, its classes by plain sums, and a row."""
    draw = random.Random(seed)
    pick, units = lambda n: [draw.randint(-2, 2) for _ in range(n)], 3 if seed % 3 else 2
    first, biases, last = [(pick(3), pick(3)) for _ in range(units)], pick(units), []
    layers = [tp.Layer([[*w, tp.Table(scores)] for w, scores in first], biases)]
    if seed % 3:
        last = [pick(units) for _ in range(3)]
        layers.append(tp.Layer(last, [0, 0, 0]))

    def label(x):
        codes = x["a"], x["b"] or 0, x["sign"] > 0
        sums = [
            np.dot(w, codes) + scores[VALUES[3].index(x["colour"])] + bias
            for (w, scores), bias in zip(first, biases, strict=True)
        ]
        return int(np.argmax(np.dot(last, np.array(sums) >= 0) if last else sums))

    return tp.Model(FEATURES, layers), label, draw.choice(INPUTS)


def apart(x, row, name):
    if x[name] == row[name]:
        return 0
    return 99 if None in (x[name], row[name]) or name == "colour" else abs(x[name] - row[name])


def near(row, epsilon, flips):
    found = [x for x in INPUTS if flips is None or sum(x[n] != row[n] for n in row) <= flips]
    for name in row if epsilon is not None else ():
        size = epsilon.get(name, 0) if isinstance(epsilon, dict) else Fraction(epsilon)
        if name != "colour" or flips is None:
            found = [x for x in found if apart(x, row, name) <= size]
    return found


@pytest.mark.parametrize(("epsilon", "flips"), SIZES)
def test_verdicts_are_true_and_certified(epsilon, flips):
    for seed in range(12):
        model, label, row = case(seed)
        engine = ("greedy", "greedy", "sat", "auto")[seed % 4]
        found = tp.verify(model, around=row, epsilon=epsilon, flips=flips, engine=engine)
        others = [x for x in near(row, epsilon, flips) if label(x) != label(row)]
        assert (found.label, found.verdict) == (label(row), "refuted" if others else "proved")
        if others:
            assert found.example == row | found.counterexample and found.example in others
            assert all(row[name] != value for name, value in found.counterexample.items())
        certificate = tp.certify(model, found)
        assert not certificate["uncertified"] and tp.check(model, certificate)


@pytest.mark.parametrize(("epsilon", "flips"), SIZES)
def test_reasons_and_counts(epsilon, flips):
    for seed in range(9):
        model, label, row = case(seed)
        inputs, size = near(row, epsilon, flips), {"epsilon": epsilon, "flips": flips}
        others = [x for x in inputs if label(x) != label(row)]
        sets = [set(kept) for n in range(5) for kept in combinations(row, n)]
        enough = [s for s in sets if not any(all(x[n] == row[n] for n in s) for x in others)]
        minimal = [s for s in enough if not any(other < s for other in enough)]
        found = tp.explain(model, row, k=None, engine=("greedy", "sat")[seed % 2], **size)
        assert sorted(map(sorted, found.reasons)) == sorted(map(sorted, minimal))
        assert len(tp.explain(model, row, **size).reason) == len(minimal[0])
        assert bool(tp.explain(model, row, why_not=True, **size).reasons) == bool(others)
        for share in tp.bounds(model, around=row, **size):
            assert share.count == (sum(label(x) == share.label for x in inputs),) * 2
        script = z3.Solver()
        script.from_string(tp.encode(model, to="smt2", around=row, **size))
        assert script.check() == (z3.sat if others else z3.unsat)
        with Solver(
            bootstrap_with=CNF(from_string=tp.encode(model, to="cnf", around=row, **size))
        ) as sat:
            assert sat.solve() == bool(others)
        if epsilon is not None:
            assert found.to_json()["epsilon"] and tp.certify(model, found)["claims"]


def test_the_share_of_a_box_of_floats():
    _, passing = tp.bounds(line(tp.Numeric("x", 0, 1), "0.625"), around=[0.5], epsilon=0.25)
    assert passing.probability.lower <= 0.25 <= passing.probability.upper < 0.26
    assert passing.count is None and "within 0.25" in str(passing)


def test_rows_may_have_the_shape_of_the_input():
    features = [tp.Numeric(f"x{i}", 0, 9, "int") for i in range(12)]
    source = Source("float32", 1000, shape=(2, 2, 3))
    model = tp.Model(features, [tp.Layer([[0] * 5 + [1] + [0] * 6], [-5])], source=source)
    images = np.zeros((2, 2, 2, 3), int)
    images[1, 0, 1, 2] = 4
    for rows in (images, list(images), images.reshape(2, -1)):
        found = tp.verify(model, around=rows, epsilon=1)
        assert [x.counterexample for x in found] == [None, {"x5": 5}]
    assert tp.verify(model, around=images[1], epsilon=1).counterexample == {"x5": 5}
    with pytest.raises(tp.InputError, match="input has shape"):
        model.predict(images.transpose(0, 3, 1, 2))


def test_the_least_epsilon():
    for seed in range(40):
        model, label, row = case(seed)
        found = tp.robustness(model, row, norm="inf")
        sizes = (max(apart(x, row, n) for n in row) for x in INPUTS if label(x) != label(row))
        least = min((size for size in sizes if size < 99), default=None)
        assert (found.lower, found.upper, found.stopped) == (least, least, None)
        if least:
            moved = row | found.witness
            assert moved in near(row, least, None) and label(moved) != label(row)


def line(feature, threshold):
    return tp.Model([feature], [tp.Layer([[1]], [-Fraction(threshold)])])


def test_epsilon_is_exact():
    model = line(tp.Numeric("x", 0, 1), "0.75")
    assert tp.verify(model, around=[0.5], epsilon=0.25).counterexample == {"x": 0.75}
    assert tp.verify(model, around=[0.5], epsilon=Fraction(1, 4) - Fraction(1, 2**53))
    found = tp.robustness(model, [0.5], norm="inf")
    assert found.upper - 1e-9 < found.lower <= Fraction(1, 4) <= found.upper and not found.stopped
    alone = tp.verify(line(tp.Numeric("x", 0, 9, "int"), 5), around=[4], epsilon=0.9)
    assert alone and "No other input" in str(alone)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("inferred", [False, True])
def test_a_neighbourhood_holds_its_ends_as_they_are_rounded(dtype, inferred):
    for tenths, step, way in product(range(-9, 10), range(1, 10), (-1, 1)):
        row, size = dtype(tenths / 10), step / 10
        ends = [row + way * dtype(size), dtype((tenths + way * step) / 10)]
        end = Fraction(float(max(ends) if way > 0 else min(ends)))
        low, high = (row, row) if inferred else (-2, 2)
        feature = tp.Numeric("x", low, high, dtype.__name__, inferred=inferred)
        model = tp.Model([feature], [tp.Layer([[way]], [-way * end])])
        for epsilon in (size, str(size)):
            assert tp.verify(model, around=[row], epsilon=epsilon).verdict == "refuted"
        assert tp.verify(model, around=[row], epsilon=size - 1e-6).verdict == "proved"


def test_the_least_epsilon_allows_for_a_rounded_end():
    found = tp.robustness(line(tp.Numeric("x", 0, 1), 0.8), [0.7], norm="inf")
    assert 0.0999 < found.lower <= Fraction("0.1") < Fraction(0.8) - Fraction(0.7) <= found.upper


def test_the_least_epsilon_reaches_a_special_code_beyond_a_stated_range():
    found = tp.robustness(line(tp.Numeric("x", 0, 9, "int", special=[99]), 50), [4], norm="inf")
    assert (found.lower, found.upper, found.stopped) == (95, 95, None)


def test_a_counterexample_uses_a_rounded_end_only_if_it_must():
    found = tp.verify(line(tp.Numeric("x", 0, 1), 0.75), around=[0.7], epsilon=0.1)
    assert 0.75 <= found.counterexample["x"] <= Fraction(0.7) + Fraction(0.1)


def test_a_special_code_at_a_rounded_end_is_not_drawn_out_of_the_scope():
    features = [tp.Numeric("x", 0, 2, "float64", special=[5]), tp.Numeric("y", 0, 9, "float64")]
    for bias in (-4, -7):
        model = tp.Model(features, [tp.Layer([[1, 1]], [bias])])
        x = tp.verify(model, around=[1.9999999999999998, 0], epsilon=3).example["x"]
        assert 0 <= x <= 2 or x == 5


@pytest.mark.parametrize("way", [-1, 1])
def test_a_range_grows_up_to_a_special_code_and_past_it(way):
    low, high = sorted((0, 90 * way))
    years = tp.Numeric("x", low, high, "int", special=[99 * way], inferred=True)
    model = tp.Model([years], [tp.Layer([[way]], [-93])])
    for epsilon in range(15):
        found = tp.verify(model, around=[88 * way], epsilon=epsilon)
        assert found.verdict == ("refuted" if epsilon >= 5 else "proved")
        _, passing = tp.bounds(model, around=[88 * way], epsilon=epsilon)
        assert passing.count == (max(0, epsilon - 4),) * 2


@pytest.mark.parametrize("high", [90, 100])
def test_whole_numbers_become_floats_even_at_their_limits(high):
    options = {"inferred": True, "wider": "float64", "limits": (0, 100)}
    model = line(tp.Numeric("x", 0, high, "int", **options), 50)
    assert tp.verify(model, around=[50], epsilon=0.5).counterexample == {"x": 49.5}
    found = tp.robustness(model, [50], norm="inf")
    assert found.lower <= found.upper < 1e-12


@pytest.mark.parametrize("inferred", [False, True])
def test_only_a_stated_range_or_type_clips(inferred):
    hours = tp.Numeric("x", 0, 40, "int", missing=True, inferred=inferred, wider="float64")
    dark = tp.Binary("x", inferred=inferred, wider="float32")
    for feature, row, epsilon, edge in [
        (hours, 40, 2, 42),
        (hours, 37, 0.5, 37.5),
        (dark, 0, 0.25, 0.25),
    ]:
        model = line(feature, edge)
        found = tp.verify(model, around=[row], epsilon=epsilon)
        assert found.counterexample == ({"x": edge} if inferred else None)
        assert not inferred or found.scope.ranges["x"][1] >= edge
        assert tp.check(model, tp.certify(model, found)).claims
        radius = tp.robustness(model, [row], norm="inf")
        assert not inferred or radius.lower <= epsilon <= radius.upper < epsilon * 1.001
    model = line(hours, 42)
    assert tp.verify(model, around=[20], epsilon=2).scope.ranges == {"x": (0, 40)}
    assert tp.verify(model, around=[None], epsilon=50)


def test_widening_adds_only_a_little_rounding():
    layers = [tp.Layer(np.array([[1.0]]), [-0.5]), tp.Layer([[2]], [-1])]
    model = tp.Model([tp.Numeric("x", 0, 1, inferred=True)], layers, worst_error=1e-7)
    for epsilon, verdict in [(0.499, "proved"), (0.49999995, "unknown"), (0.501, "refuted")]:
        found = tp.verify(model, around=[0], epsilon=epsilon)
        assert found.verdict == verdict
        assert len(tp.check(model, tp.certify(model, found)).claims) == (verdict != "unknown")


def test_rules_hold_in_a_neighbourhood():
    model = line(tp.Numeric("x", 0, 9, "int"), 5)
    assert not tp.verify(model, around=[4], epsilon=1)
    assert tp.verify(model.with_rules("x != 5"), around=[4], epsilon=1)
    assert tp.robustness(model.with_rules("x != 5"), [4], norm="inf").upper == 2


def test_time_that_rows_leave_goes_to_the_undecided(monkeypatch):
    decide, given = around.decide, []

    def slow(claim, engine, budget):
        """The first row needs more than an even share."""
        if claim.winner == 0 and (given.append(budget.remaining) or budget.remaining < 500):
            return around.Verdict(verdict="unknown", claim=claim, stopped=Limit.TIME)
        return decide(claim, engine, budget)

    monkeypatch.setattr(around, "decide", slow)
    monkeypatch.setattr(verify_all, "decide", slow)
    model, rows = line(tp.Numeric("x", 0, 9, "int"), 5), [[0], [5], [9], ["?"]]
    found = tp.verify(model, around=rows, epsilon=1, time_limit=1000)
    assert [x.verdict for x in found[:3]] == ["proved", "refuted", "proved"] and len(given) == 2
    assert "missing" in found[3].error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "epsilon, flips or both"),
        ({"epsilon": -1}, "0 or more"),
        ({"epsilon": float("nan")}, "not a finite number"),
        ({"epsilon": {"colour": 1}}, "no number"),
        ({"epsilon": {"c": 1}}, "no feature 'c'"),
        ({"flips": 1.5}, "whole number"),
        ({"flips": 1, "then": 0}, "cannot be combined with then"),
    ],
)
def test_bad_neighbourhoods_are_refused(options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.verify(case(0)[0], around=INPUTS[0], **options)


def test_the_commands(tmp_path, monkeypatch, capsys):
    def ask(line, status):
        assert main([*line.split(), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    features = [tp.Numeric(f"x{i}", 0, 255, "int") for i in range(4)]
    tp.save(tp.Model(features, [tp.Layer([[1, 0, 0, 2]], [-300])]), "m.json")
    np.save("rows.npy", np.array([[99, 0, 0, 99], [0, 0, 0, 0]], np.uint8))
    found = ask(
        "verify m.json --around rows.npy --epsilon 1 --epsilon x1=0 --certificate c.json", 1
    )
    assert [(x["row"], x["class"], x["verdict"]) for x in found["results"]] == [
        (0, 0, "refuted"),
        (1, 0, "proved"),
    ]
    assert found["results"][0]["counterexample"] == {"x0": 100, "x3": 100} and found["scope"]
    assert len(ask("check m.json c.json", 0)["claims"]) == 2
    assert ask("verify m.json --around rows.npy --epsilon x3=1", 0)
    found = ask("robustness m.json rows.npy --norm inf", 0)["results"]
    assert [x["epsilon"] for x in found] == [{"lower": e, "upper": e} for e in (1, 100)]


def test_the_least_epsilon_is_found_in_a_range_of_every_float():
    feature = tp.Numeric("x", -sys.float_info.max, sys.float_info.max, bins=[10.5, 1e9])
    model = tp.Model([feature], [tp.Layer([[tp.Table([-1, -1, 1])]], [0])])
    for value, least in ((14, 1e9 - 14), (1e9 + 0.25, 0.25)):
        found = tp.robustness(model, [value], norm="inf")
        assert least * 0.999 < found.lower and least <= found.upper < least * 1.001
