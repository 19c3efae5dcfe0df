"""Recourse by count and by distance against brute force, and how it reads."""

import json
import math
import random
import sys
from fractions import Fraction
from itertools import count, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.fuzz.recourse import SHAPES, balanced, case, compare, judge, question
from tests.support import brute, strategies
from threshproof.core.budget import Budget, Limit, Stopped
from threshproof.core.caches import Recent
from threshproof.greedy.knapsack import NOTHING, Item, Segment, cheapest_packing

HUGE = sys.float_info.max
CARD = tp.Model(
    [
        tp.Numeric("tenure", -HUGE, HUGE, bins=[6.5, 19.5], missing=True),
        tp.Numeric("usage", -HUGE, HUGE, bins=[0.2, 0.7], special=[-9]),
        tp.Categorical("home", ["rents", "owns", None]),
    ],
    [tp.Layer([[tp.Table([99, 0, 10, 30]), tp.Table([30, 10, 0]), tp.Table([0, 20, 99])]], [-40])],
    classes=["deny", "approve"],
)
APPLICANT = {"tenure": 14, "usage": 0.28, "home": "rents"}


def lines(result):
    return [line.strip() for line in str(result).split("\n") if "This assumes" not in line]


@settings(max_examples=settings.default.max_examples // 5)
@given(st.data())
def test_any_model_on_any_engine(data):
    case(data)


@given(strategies.any_models(), st.data())
def test_recourse_is_smallest_or_impossible(model, data):
    point = data.draw(strategies.points(model))
    target = data.draw(st.integers(0, len(model.classes) - 1))
    ways = [
        data.draw(st.sampled_from(["free", "free", "frozen", "increase_only", "decrease_only"]))
        for _ in point
    ]
    limits = {
        way: [n for n, own in zip(model.names, ways, strict=True) if own == way]
        for way in set(ways) - {"free"}
    }
    prices = [data.draw(st.integers(1, 4)) for _ in point] if data.draw(st.booleans()) else None
    costs = prices and dict(zip(model.names, prices, strict=True))
    result = tp.recourse(model, model.scope.values(point), label=target, costs=costs, **limits)

    def can_move(feature, way, old, new):
        if old == new or feature.value(new) is None or feature.value(old) is None:
            return old == new or (feature.value(new) is not None and way == "free")
        return way in ("free", "increase_only" if new > old else "decrease_only")

    def cost(other):
        return sum(prices[f] if prices else 1 for f in range(len(point)) if other[f] != point[f])

    reachable = [
        other
        for other in brute.allowed(model)
        if brute.decide(model, other) == target
        and all(map(can_move, model.features, ways, point, other))
    ]
    if not reachable or point in reachable:
        assert result.outcome == ("unneeded" if reachable else "impossible")
        return
    after = brute.point_of(model, result.changes, point)
    assert result.outcome == "found" and result.smallest and after in reachable
    assert cost(after) == min(map(cost, reachable))
    for feature in map(model.scope.index, result.changes):
        if (
            model.scope.axes[feature].dtype == "int"
            and model.features[feature].value(point[feature]) is not None
        ):
            nearer = after[feature] + (1 if point[feature] > after[feature] else -1)
            assert (*after[:feature], nearer, *after[feature + 1 :]) not in reachable


def test_a_float_moves_to_a_round_number_just_past_the_cut_off():
    model = tp.Model([tp.Numeric("income", 0, 90_000)], [tp.Layer([[3]], [-100_000])])
    assert tp.recourse(model, [20_000.5]).changes == {"income": 33_334.0}
    assert str(tp.explain(model, [50_000], widen=True).widened[0]["income"]) == "33334 or more"


@pytest.mark.parametrize("shape", SHAPES)
def test_every_option(shape):
    chances = map(random.Random, range(70 if shape == "sum" else 20))
    results = [judge(chance, balanced(chance, shape)) for chance in chances]
    assert {"found", "impossible"} <= {result.outcome for result in results}
    assert any(len(result.alternatives) > 1 for result in results)


@pytest.mark.parametrize("shape", ["sum", "classes", "network"])
def test_a_limit_makes_no_claim_stronger(shape, monkeypatch):
    def check(budget):
        if next(calls) >= last:
            raise Stopped(Limit.TIME)

    monkeypatch.setattr(Budget, "check", check)
    stops = 0
    for chance in map(random.Random, range(60 if shape == "sum" else 12)):
        model = balanced(chance, shape)
        point = chance.choice(brute.allowed(model))
        options, calls, last = question(chance, model, point), count(), 2 ** chance.randrange(7) - 1
        result = tp.recourse(model, model.scope.values(point), **options)
        compare(model, point, options, result, excuse="time limit")
        stops += result.stopped == "time limit"
    assert stops


def test_the_knapsack_is_that_of_brute_force():
    def run(chance):
        cost, gain, slope, rate = (chance.randint(1, most) for most in (4, 12, 9, 4))
        slope, rate = chance.choice([(slope, rate), (gain, cost), (0, 0)])
        return Segment(cost, gain, gain + slope * chance.randint(0, 3), slope, rate)

    def options(item):
        for cost, gain, top, slope, rate, *_ in item.runs:
            gains = range(gain, top + 1, slope or 1)
            yield from ((each, cost + n * rate) for n, each in enumerate(gains))

    for chance in map(random.Random, range(400)):
        items = {
            key: Item([NOTHING, *(run(chance) for _ in range(chance.choice([1, 1, 3])))])
            for key in range(chance.randint(1, 6))
        }
        costs = {0: 0}  # the least for each total gain
        for item in items.values():
            sums = product(costs.items(), options(item))
            costs = dict(sorted(((g + h, c + d) for (g, c), (h, d) in sums), reverse=True))
        need = chance.randint(0, max(costs))
        least = min(cost for gain, cost in costs.items() if gain >= need)
        for patience in (math.inf, 1):
            gains, cost, lower, stopped = cheapest_packing(items, need, 6, Budget(), patience)
            paid = (min(c for g, c in options(items[key]) if g == gains[key]) for key in gains)
            assert sum(gains.values()) >= need and lower <= least <= sum(paid) <= cost
            assert lower == cost or (stopped and patience == 1)


@pytest.mark.parametrize(("engine", "seeds"), [("greedy", 25), ("smt", 4)])
def test_floats_come_within_a_last_digit_of_the_real_optimum(engine, seeds):
    """At some optimum, all features but one stand still or at an edge."""
    for chance in map(random.Random, range(seeds)):
        tables = [
            tp.Table([0, chance.randint(-4, 4)], chance.choice([0, 1, -1, 2, -3])) for _ in "abc"
        ]
        row, need = [chance.randint(0, 79) / 10 for _ in "abc"], Fraction(chance.randint(1, 99), 7)

        def term(f, x, tables=tables):
            return tables[f].slope * x + tables[f].scores[x >= 4]

        start = list(map(Fraction, row))
        need += sum(map(term, range(3), start))
        least, below = math.inf, Fraction(math.nextafter(4, 0))
        for point, f, score in product(
            product(*([x, 0, below, 4, 8] for x in start)), range(3), (0, 1)
        ):
            rest = need - sum(term(g, point[g]) for g in range(3) if g != f)
            slope = tables[f].slope
            x = (rest - tables[f].scores[score]) / slope if slope else point[f]
            for end in (x, point[f]):
                if 0 <= end <= 8 and term(f, end) >= rest:
                    moved = (*point[:f], end, *point[f + 1 :])
                    least = min(
                        least, sum(abs(a - b) for a, b in zip(moved, start, strict=True)) / 8
                    )
        features = [tp.Numeric(name, 0, 8, bins=[4]) for name in "abc"]
        model = tp.Model(features, [tp.Layer([tables], [-need])])
        result = tp.recourse(model, row, by="distance", engine=engine)
        if least == math.inf:
            assert result.outcome == "impossible"
            continue
        assert result.smallest and result.lower <= least + Fraction(1, 10**15)
        assert least <= result.distance <= result.lower + Fraction(30, 8 * 10**4)
        written = result.changes | result.alternatives[0].open_ends
        for name, value in written.items():  # four digits of the move, or five of the range
            move = abs(value - row["abc".index(name)])
            assert not move or round(value, max(4, 3 - math.floor(math.log10(move)))) == value


@pytest.mark.parametrize(("engine", "seeds"), [("greedy", 60), ("smt", 6)])
@pytest.mark.parametrize("by", ["distance", "count"])
def test_a_small_move_in_a_wide_range_is_true_to_its_own_digits(engine, seeds, by):
    """Under one sum with room to move, the nearest change moves only the best slope."""
    for chance in map(random.Random, range(seeds)):
        slopes = chance.sample([1, -2, 3, -5, 7], 2)
        row = [chance.randint(1, 10**5) * 1.0 for _ in slopes]
        need = Fraction(chance.randint(1, 999), 7 * 10 ** chance.randint(0, 5))
        bias = -need - sum(slope * Fraction(x) for slope, x in zip(slopes, row, strict=True))
        features = [tp.Numeric(name, -5e6, 5e6) for name in "ab"]
        model = tp.Model(features, [tp.Layer([slopes], [bias])])
        result = tp.recourse(model, row, by=by, scales={"a": 10**6, "b": 10**6}, engine=engine)
        moves = [
            Fraction(result.changes.get(n, x)) - int(x) for n, x in zip("ab", row, strict=True)
        ]
        assert sum(slope * move for slope, move in zip(slopes, moves, strict=True)) >= need
        least = need / max(map(abs, slopes))
        assert result.smallest and sum(map(abs, moves)) <= least * Fraction(101, 100)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("engine", ["greedy", "smt"])
def test_smallest_is_that_of_brute_force_over_the_next_floats(dtype, engine):
    """A wide range, and a row a few floats from the threshold, where no decimal is short."""
    kind, proved = getattr(np, dtype), 0
    for chance in map(random.Random, range(12)):
        start = kind(chance.choice([0.3, 1024, 50_000]))
        floats = [start]
        while len(floats) < 8:
            floats.append(np.nextafter(floats[-1], kind(np.inf)))
        moves = [Fraction(float(x)) - Fraction(float(start)) for x in floats]
        need = moves[1] * Fraction(chance.randint(1, 12), 4)
        features = [tp.Numeric("x", 0, 5e6, dtype), tp.Numeric("n", 0, 9, "int")]
        model = tp.Model(features, [tp.Layer([[1, need]], [-need - Fraction(float(start))])])
        price = moves[1] * Fraction(chance.randint(1, 12), 4)
        options = {"scales": {"x": 1, "n": 1 / price}, "engine": engine}
        result = tp.recourse(model, [float(start), 0], by="distance", **options)
        least = min(price, *(move for move in moves if move >= need))
        assert result.lower <= least <= result.distance
        assert not result.smallest or result.distance <= least * Fraction(101, 100)
        assert result.smallest or need > moves[1]
        proved += result.smallest
    assert proved >= 6


def test_threads_may_share_a_model_whose_caches_they_clear(monkeypatch):
    class ClearedAtOnce(dict):
        """As if another thread cleared it right after each write."""

        def __setitem__(self, key, value):
            pass

    def start(cache, most):
        cache._most, cache._values = most, ClearedAtOnce()

    monkeypatch.setattr(Recent, "__init__", start)
    assert tp.recourse(tp.Neuron([3, 2, 1], 3), [0, 0, 0]).changes == {"x0": 1}


def test_alternatives_read_as_advice():
    result = tp.recourse(CARD, APPLICANT, by="distance", k=4)
    assert lines(result) == [
        "Class deny. For class approve, change usage from 0.28 to just below 0.2 (distance about 0.16).",  # noqa: E501
        "Or change tenure from 14 to 19.5 (distance about 0.4231).",
        "Or change home from rents to owns (distance 1).",
        "Any other change moves all the features of one of these (proved).",
        "No change has a distance below 0.16.",
        "One unit of distance is 0.5 of usage and 13 of tenure.",
    ]
    written = json.loads(json.dumps(result.to_json()))
    assert written["changes"] == {"usage": 0.19999} and written["open_ends"] == {"usage": 0.2}
    assert written["units"] == {"usage": 0.5, "tenure": 13} and written["smallest"]
    assert written["alternatives"][2] == {"changes": {"home": "owns"}, "distance": 1}


def test_a_remainder_that_rounding_makes_dearer_is_no_alternative():
    features = [tp.Numeric("years", 0, 10**6, "int"), tp.Numeric("x", 0, 10, "float32")]
    model = tp.Model(features, [tp.Layer([[1, 1]], [Fraction("-5.50001")])])
    prices = {"scales": {"years": 1, "x": 1}, "costs": {"years": "0.50005"}}
    result = tp.recourse(model, [0, 0], by="distance", k=2, **prices)
    assert [list(each.changes) for each in result.alternatives] == [["years"], ["x"]]
    assert "x from 0 to 5.5001 " in str(result)


def test_a_table_has_a_line_for_each_alternative():
    people = pd.DataFrame([APPLICANT, APPLICANT | {"home": "owns"}]).assign(name=["Ann", "Bo"])
    table = tp.recourse(CARD, people, k=2, id="name").to_frame()
    assert list(table["id"]) == ["Ann", "Ann", "Bo"] and list(table["alternative"][:2]) == [1, 2]
    assert list(table["changes"][1:]) == ["tenure from 14 to 19.5", ""]


def test_units_are_the_scales_then_the_spreads_then_the_range():
    features = [tp.Numeric(name, 0, 200, "int") for name in "abc"]
    model = tp.Model(features, [tp.Layer([[1, 1, 1]], [-600])], spreads={"a": 7, "b": 12.345})
    result = tp.recourse(model, [0, 77, 0], by="distance", scales={"a": 50}, costs={"c": 3})
    assert result.units == {"a": 50, "b": Fraction("12.3"), "c": 200}
    assert result.distance == result.lower == 4 + 10 + 3


def test_a_special_value_may_be_left_for_one_unit():
    model = CARD.replace(
        layers=[tp.Layer([[tp.Table([0, 0, 40, 50]), 0, tp.Table([0] * 3)]], [-40])]
    )
    for engine in ("greedy", "smt"):
        result = tp.recourse(model, [None, 0, "owns"], by="distance", engine=engine)
        assert (result.changes, result.distance, result.smallest) == ({"tenure": 13}, 1, True)


def test_impossible_is_proved_within_the_steps():
    result = tp.recourse(CARD, APPLICANT, frozen="home", steps={"tenure": 5, "usage": 0.05})
    assert lines(result) == [
        "Class deny. No allowed change that moves tenure by at most 5 and usage by at most 0.05 "
        "gives class approve (proved)."
    ]
    assert "'tenure' is from 9" in str(tp.check(CARD, tp.certify(CARD, result)))
    assert tp.recourse(CARD, APPLICANT, frozen=["home", "usage"], steps={"tenure": 5.5}).changes


def test_a_certificate_says_what_it_leaves_out():
    checked = tp.check(CARD, tp.certify(CARD, tp.recourse(CARD, APPLICANT, by="distance", k=2)))
    assert all(word in str(checked) for word in ("smallest", "distance", "alternatives"))


def test_many_alike_features_are_not_searched_in_every_order():
    features = [*(tp.Numeric(f"x{i}", 0, 9, "int") for i in range(60)), tp.Numeric("y", 0, 7)]
    model = tp.Model(features, [tp.Layer([[100] * 60 + [1]], [-25_050])])
    result = tp.recourse(model, [0] * 61, by="distance", time_limit=5)
    assert (result.distance, result.smallest) == (Fraction(251, 9), True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "distant"}, "distance"),
        ({"k": 0}, "k must be a whole number, 1 or more"),
        ({"scales": {"usage": 0}}, "the scale of 'usage': it is 0"),
        ({"steps": {"usage": -1}}, "the step of 'usage': it is negative"),
        ({"steps": {"home": 1}}, "a category has none"),
        ({"scales": {"age": 1}}, "age"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(tp.InputError, match=cause):
        tp.recourse(CARD, APPLICANT, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("step", [0.1, "0.1"])
def test_a_step_adds_as_its_decimals_do(dtype, step):
    for tenths in range(20):
        edge = (tenths + 1) / 10
        feature = tp.Numeric("x", 0, 3, dtype, [edge])
        model = tp.Model([feature], [tp.Layer([[tp.Table([0, 2])]], [-1])])
        assert str(tp.recourse(model, [tenths / 10], steps={"x": step}).changes["x"]) == str(edge)
        assert tp.recourse(model, [tenths / 10], steps={"x": 0.0999}).outcome == "impossible"


def test_a_step_is_not_rounded_up_to_the_next_float():
    feature = tp.Numeric("x", 0, 2**24, "float32", [10**7 + 1])
    model = tp.Model([feature], [tp.Layer([[tp.Table([0, 2])]], [-1])])
    assert tp.recourse(model, [10**7], steps={"x": 0.6}).outcome == "impossible"
