"""A probability names its measure, and a rule or a condition only restricts that measure."""

import json
import math
import re
from fractions import Fraction
from itertools import pairwise, product
from random import Random

import pandas as pd
import pytest

import threshproof as tp
from threshproof.core.budget import Budget
from threshproof.queries.inspect import influences

# The twin. A feature is a list of bins, each with its points and its spans; a lone value is a span
# with equal ends. The rules and conditions cut only at whole numbers from -20 to 40.
INF = math.inf
X_BINS = [
    (0, [(-INF, -999), (-999, 10)]),
    (3, [(10, 20)]),
    (7, [(20, 24)]),
    (9, [(24, INF)]),
    (5, [(None, None)]),
    (1, [(-999, -999)]),
]
Y_BINS = [(0, [(0, 4)]), (2, [(4, 5)]), (6, [(5, 30)])]
CUTOFF = 8
ON_X = {
    "": lambda x: True,
    "x == None or x >= 0": lambda x: x is None or x >= 0,
    "x >= 12": lambda x: x is not None and x >= 12,
    "x >= -5 and x < 30": lambda x: x is not None and -5 <= x < 30,
    "x < 13 or x >= 22": lambda x: x is not None and not 13 <= x < 22,
    "x == None or x < 11 or x >= 17": lambda x: x is None or not 11 <= x < 17,
}
ON_BOTH = {
    "": lambda x, y: True,
    "y >= 2": lambda x, y: y >= 2,
    "y < 1 or y >= 9": lambda x, y: not 1 <= y < 9,
    "y < 3 implies x >= 15": lambda x, y: y >= 3 or (x is not None and x >= 15),
}


def binned_card(classes=2):
    """The model of X_BINS and Y_BINS. With three classes, the last needs 4 more points."""
    most = 1.7976931348623157e308
    edges = [-999, math.nextafter(-999, 0), 10, 20, 24]
    x = tp.Numeric("x", -most, most, bins=edges, missing=True, special=[-999])
    y = tp.Numeric("y", 0, 30, bins=[4, 5])
    points = [[5, 0, 1, 0, 3, 7, 9], [0, 2, 6]]
    if classes == 2:
        return tp.Model([x, y], [tp.Layer([list(map(tp.Table, points))], [0.5 - CUTOFF])])
    rows = [[tp.Table([k * p for p in each]) for each in points] for k in range(3)]
    return tp.Model([x, y], [tp.Layer(rows, [0, 0.5 - CUTOFF, 1 - 2 * CUTOFF - 4])])


def weighed_values(bins, allowed):
    """(value, points, weight) by the manual: each bin weighs 1, evenly over its width."""
    found = []
    for points, spans in bins:
        if spans[0][0] == spans[0][1]:
            found += [(spans[0][0], points, Fraction(1))] * allowed(spans[0][0])
            continue
        cells = []
        for low, high in spans:
            ends = [low, *(k for k in range(-20, 41) if low < k < high), high]
            for a, b in pairwise(ends):
                middle = b - 0.5 if b < INF else a + 0.5
                cells.append((middle, Fraction(10**300 if b - a == INF else b - a)))
        left = [cell for cell in cells if allowed(cell[0])]
        is_endless = spans[-1][1] - spans[0][0] == INF
        whole = sum(width for _, width in (left if is_endless else cells))
        found += [(value, points, width / whole) for value, width in left]
    return found


def chance(on_x, on_both, event):
    pairs = product(weighed_values(X_BINS, on_x), weighed_values(Y_BINS, lambda y: True))
    inputs = [(x, y, p + q, v * w) for (x, p, v), (y, q, w) in pairs if on_both(x, y)]
    return sum(w for *at, w in inputs if event(*at)) / sum(w for *_, w in inputs)


def holds(interval, truth):
    slack = Fraction(1, 10**12)  # the twin's floats are real numbers
    return interval.lower - slack <= truth <= interval.upper + slack and interval.gap <= 1e-3


def ruled(model, *rules):
    return model.with_rules(*filter(None, rules))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("one", "both"), list(product(ON_X, ON_BOTH)))
def test_rules_restrict_the_measure_of_bins(one, both, classes):
    found = tp.bounds(ruled(binned_card(classes), one, both), samples=1500)
    edges = [-INF, CUTOFF, CUTOFF + 4][:classes]
    for answer, (low, high) in zip(found, pairwise([*edges, INF]), strict=True):
        truth = chance(ON_X[one], ON_BOTH[both], lambda x, y, s, a=low, b=high: a <= s < b)
        assert holds(answer.probability, truth)
        assert answer.estimate.samples == 1500
        assert answer.estimate.low - 0.02 <= truth <= answer.estimate.high + 0.02
        if answer.count:
            assert Fraction(answer.count.lower, sum(x.count.lower for x in found)) == truth


@pytest.mark.parametrize(("one", "both"), list(product(ON_X, ON_BOTH)))
def test_a_condition_restricts_the_same_measure(one, both):
    model = ruled(binned_card(), one, both)
    verdict = tp.verify(model, "x >= 16 and y < 20", never=1)
    truth = chance(
        ON_X[one], ON_BOTH[both], lambda x, y, s: (x or 0) >= 16 and y < 20 and s >= CUTOFF
    )
    assert holds(verdict.violations.probability, truth)


def test_two_models_differ_under_the_measure_of_bins():
    first = ruled(binned_card(), "x >= 12")
    points = [tp.Table([5, 0, 1, 0, 3, 7, 9]), tp.Table([0, 2, 6])]
    second = tp.Model(first.features, [tp.Layer([points], [-9.5])])
    truth = chance(ON_X["x >= 12"], ON_BOTH[""], lambda x, y, s: CUTOFF <= s < 10)
    assert holds(tp.diff(first, second).violations.probability, truth)


def test_inspect_weighs_a_bin_that_a_rule_cuts_by_what_is_left():
    xs = [(3, Fraction(8, 10)), (7, 1), (9, 1)]
    ys = [(0, Fraction(1, 2)), (2, 1), (6, 1)]
    facts = tp.inspect(ruled(binned_card(), "x >= 12", "y >= 2")).features[0]
    shares = [sum(w for q, w in ys if p + q >= CUTOFF) / Fraction(5, 2) for p, _ in xs]
    assert all(holds(p, t) for (_, p), t in zip(facts.marginals, shares, strict=True))
    pairs = [(i, j, xs[i][1] * xs[j][1]) for i, j in product(range(3), repeat=2) if i != j]
    moved = sum(w * abs(shares[i] - shares[j]) for i, j, w in pairs)
    assert holds(facts.influence, moved / sum(w for *_, w in pairs))


def test_parts_of_an_endless_bin_have_no_share(tmp_path):
    model = binned_card().with_rules("y < 3 implies x >= 50")
    with pytest.raises(tp.InputError, match=r"feature 'x'.*no end.*state a range"):
        tp.bounds(model)
    assert tp.verify(binned_card(), "x >= 50", never=1).violations is None
    assert all(facts.influence is None for facts in tp.inspect(model).features)
    rows = pd.DataFrame({"x": [60.0, 12.0], "y": [1.0, 4.5]})
    assert tp.bounds(model, distribution=rows)[1].probability.lower == Fraction(2, 3)
    tp.report(model, rows, path=tmp_path / "report.html", time_limit=10)
    assert "All inputs were not counted" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_neighbourhood_of_floats_is_even_and_has_no_count(classes):
    found = tp.bounds(binned_card(classes), around={"x": 19, "y": 4.5}, epsilon={"x": 2})
    assert [answer.count for answer in found] == [None] * classes
    assert holds(found[1].probability, Fraction(1, 4))


def dependent_rows():
    return pd.DataFrame({"a": [0, 1, 2] * 10, "b": [0, 1, 2] * 10})


def two_grades():
    grades = [tp.Categorical(name, [0, 1, 2]) for name in "ab"]
    return tp.Model(grades, [tp.Layer([[tp.Table([0, 1, 2])] * 2], [-3.5])])


UNIFORM, FITTED = "independent and uniform", "independent, each with its frequencies in 30 rows"
ANSWERS = {
    "bounds": (lambda m: tp.bounds(m), UNIFORM),
    "given": (
        lambda m: tp.bounds(m, distribution=dependent_rows(), given={"a": 2}),
        f"{FITTED}, given that a is 2",
    ),
    "stated": (
        lambda m: tp.bounds(m, distribution={"a": {0: 1, 2: 3}}),
        "independent, with the stated probabilities for a and the others uniform",
    ),
    "rules": (lambda m: tp.bounds(m.with_rules("a >= b")), f"{UNIFORM}, given that the rules hold"),
    "around": (lambda m: tp.bounds(m, around=[[2, 2]], flips=1), "that near the row"),
    "violations": (lambda m: tp.verify(m, "a == 2", never=1), UNIFORM),
    "diff": (
        lambda m: tp.diff(
            m,
            tp.Model(m.features, [tp.Layer([[tp.Table([0, 1, 2])] * 2], [-2.5])]),
            distribution=dependent_rows(),
        ),
        FITTED,
    ),
    "inspect": (tp.inspect, UNIFORM),
    "flips": (tp.robustness, UNIFORM),
    "precision": (
        lambda m: tp.explain(m, {"a": 0, "b": 0}, precision=0.8, distribution=dependent_rows()),
        FITTED,
    ),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_probability_names_its_measure_once(kind):
    ask, words = ANSWERS[kind]
    answer = ask(two_grades())
    assert str(answer).count(words) == 1
    assert '"independent": true' in json.dumps(answer.to_json())


def test_json_and_tables_say_what_is_given():
    answer = tp.bounds(two_grades(), distribution=dependent_rows(), given={"a": 2})[1]
    assert answer.to_json()["measure"] == {
        "distribution": "fitted",
        "independent": True,
        "fitted_to": "30 rows",
        "given": {"a": 2},
    }
    assert "given that a is 2" in answer.records()[0]["measure"]


def test_only_a_plain_count_over_bits_goes_without_the_sentence():
    neuron = tp.Neuron([2, 1, 1], 2)
    assert "independent" not in str(tp.bounds(neuron))
    assert tp.bounds(neuron)[0].to_json()["measure"]["distribution"] == "uniform"
    assert "given that x0 is 1" in str(tp.bounds(neuron, given={"x0": 1}))
    assert UNIFORM in str(tp.inspect(neuron))


WEIGHTS = [5, -4, 3, 3, 2, -1, 1]


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (None, {}),
        (None, {"tree": "best-first", "steps": 1}),
        (None, {"around": [1, 1, 0, 1, 0, 0, 0], "flips": 2}),
        ("x0 implies x1", {}),
        ("x0 implies x1", {"around": [1, 1, 0, 1, 0, 0, 0], "flips": 3}),
    ],
)
def test_samples_that_are_asked_for_give_an_estimate(rule, options):
    centre, flips = options.get("around", [0] * 7), options.get("flips", 7)
    passes = [
        sum(w * x for w, x in zip(WEIGHTS, bits, strict=True)) >= 4
        for bits in product((0, 1), repeat=7)
        if (not rule or bits[1] or not bits[0])
        and sum(a != b for a, b in zip(bits, centre, strict=True)) <= flips
    ]
    answer = tp.bounds(ruled(tp.Neuron(WEIGHTS, 4), rule), samples=20_000, **options)[1]
    low, high, samples, _ = answer.estimate
    assert samples == 20_000 and low <= sum(passes) / len(passes) <= high < low + 0.02
    assert "Sampled estimate, not a bound" in str(answer)
    assert answer.records()[0]["sampled estimate samples"] == 20_000


def test_fewer_samples_than_were_asked_for_are_flagged(monkeypatch):
    monkeypatch.setattr("threshproof.queries.run.Budget", lambda _: Budget(0))
    answer = tp.bounds(tp.Neuron(WEIGHTS, 4), samples=5000)[1]
    assert 0 < answer.estimate.samples < 5000 and answer.stopped == "time limit"


def test_rules_that_no_sample_meets_are_reported():
    chain = " and ".join(f"x{i} + x{i + 1} == 1" for i in range(29))
    answer = tp.bounds(tp.Neuron([1] * 30, 15).with_rules(chain), samples=10)[1]
    assert answer.estimate[:3] == (0, 1, 0) and answer.stopped
    assert "No sampled estimate" in str(answer)


@pytest.fixture
def weakest_cut_short(monkeypatch):
    """A model too large to list, whose last and weakest feature is counted with no time left."""
    random, counted = Random(0), influences.class_share
    features = [tp.Categorical(f"f{i}", range(8)) for i in range(9)]
    points = [[random.randint(0, 40 * (9 - i)) for _ in range(8)] for i in range(8)]
    points.append([0, 1] * 4)
    middle = sum(map(sum, points)) // 8

    def share(inputs, winner, excess, budget):
        last = inputs.marginals[-1]
        is_last = len(last.pieces) == 1 and last.size(inputs.scope.axes[-1]) == 1
        return counted(inputs, winner, excess, Budget(0) if is_last else budget)

    monkeypatch.setattr(influences, "class_share", share)
    return tp.Model(features, [tp.Layer([list(map(tp.Table, points))], [-middle])])


def test_inspect_flags_an_unfinished_influence_and_does_not_rank_it(weakest_cut_short):
    found = tp.inspect(weakest_cut_short)
    assert found.features[-1].influence.upper > found.ranked[0].influence.upper
    assert found.ranked[-1].name == "f8" and found.unfinished == ["f8"]
    assert found.stopped == "time limit" and found.status == 3
    assert [line["stopped"] for line in found.to_json()["features"]] == [None] * 8 + ["time limit"]
    assert found.records()[-1]["stopped"] == "time limit"
    assert re.search(r"\nf8 .*\(unfinished\)", str(found)) and "not ranked" in str(found)


def text_of(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page.read_text()).split())


def test_the_report_flags_an_unfinished_influence(weakest_cut_short, tmp_path, monkeypatch):
    monkeypatch.setattr("threshproof.experiments.report._DEFAULT_SECONDS", 600)
    quick = tp.crosscheck(tp.Neuron([1], 1))
    monkeypatch.setattr("threshproof.experiments.report.crosscheck", lambda *_, **__: quick)
    written = tp.report(weakest_cut_short, path=tmp_path / "report.html")
    text = text_of(tmp_path / "report.html")
    assert written.stopped == "time limit" and "not ranked" in str(written)
    assert "perhaps the most influential: f8" in text and "(unfinished)" in text
    assert "The most influential features" not in text


def test_the_report_tells_the_rows_share_from_a_probability(tmp_path):
    tp.report(two_grades(), dependent_rows(), path=tmp_path / "report.html")
    text = text_of(tmp_path / "report.html")
    assert "Share of the rows Probability if features were independent" in text
    assert "1 ≈33.3% (10 of 30) ≈11.1%" in text
    assert "2 of 30 rows" in text


def test_inspect_does_not_round_a_probability_to_certainty():
    line = str(tp.inspect(tp.Neuron([1] * 14, 1))).splitlines()[5]
    assert line.endswith("0: 0.999..1, 1: 1")


def test_a_precision_is_over_the_range_that_it_prints():
    """The row widens x, and the new values mostly give the other class."""
    features = [tp.Numeric("x", 0, 10, "int", inferred=True), tp.Numeric("y", 0, 100, "int")]
    model = tp.Model(features, [tp.Layer([[1, -1]], [-5.5])])
    found = tp.explain(model, {"x": 99, "y": 100}, precision=0.9)
    (low, high), kept = found.scope.ranges["x"], found.reason
    xs = [kept["x"]] if "x" in kept else range(low, high + 1)
    ys = [kept["y"]] if "y" in kept else range(101)
    same = [x - y < 5.5 for x, y in product(xs, ys)]
    assert found.label == 0 and found.precision.lower <= Fraction(sum(same), len(same))


def test_a_printed_card_counts_its_own_bins_and_not_the_doubt_at_their_edges():
    names = ["(-inf, 10.25)", "[10.25, 20.50)", "[20.50, inf)", "Special", "Missing"]
    points = {"x": [1, 4, 9, 2, 3], "y": [8, 5, 1, 6, 2]}
    lines = [(f, *line) for f, own in points.items() for line in zip(names, own, strict=True)]
    table = pd.DataFrame(lines, columns=["Variable", "Bin", "Points"])
    card = tp.from_scorecard(table, cutoff=9.5, special=[-999])
    passes = [[p + q >= 9.5 for q in points["y"]] for p in points["x"]]
    assert tp.bounds(card)[1].count == (sum(map(sum, passes)),) * 2
    moved = sum(a != b for u, v in product(passes, repeat=2) for a, b in zip(u, v, strict=True))
    found = tp.inspect(card)
    assert holds(found.features[0].influence, Fraction(moved, 5 * 4 * 5))
    assert "below -999" not in str(found)
    needs_one = sum(
        any(passes[i][j] != other for other in (*passes[i], *(line[j] for line in passes)))
        for i, j in product(range(5), repeat=2)
    )
    assert tp.robustness(card).shares[0].count == (needs_one, needs_one)
