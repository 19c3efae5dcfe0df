"""What a card's table cannot show: answers hold whichever way it goes, or the import asks."""

import math
import random
from itertools import product

import numpy as np
import pandas as pd
import pytest

import threshproof as tp
from threshproof.cli import main

COLUMNS = ["Variable", "Bin", "Points"]
SCORECARDPY = ["variable", "bin", "points"]


def lines_of(name, edges, points, special=0, missing=0):
    ends = ["-inf", *(f"{edge:.2f}" for edge in edges), "inf"]
    labels = [f"{'[('[not i]}{ends[i]}, {ends[i + 1]})" for i in range(len(points))]
    pairs = [*zip(labels, points, strict=True), ("Special", special), ("Missing", missing)]
    return [(name, label, size) for label, size in pairs]


def table_of(*features):
    return pd.DataFrame([line for lines in features for line in lines], columns=COLUMNS)


TABLE = table_of(lines_of("u", [0.2, 0.5], [30, 20, 10], 5, 5), lines_of("a", [40], [1, 8], 2, 2))


class Cards:
    """A drawn table, and the points of each cell wherever the table's edges really are."""

    def __init__(self, seed):
        draw = random.Random(seed)
        self.edges = {name: sorted(draw.sample([0.1, 0.11, 0.3, 0.7], 2)) for name in "xyz"}
        self.points = {name: [draw.randint(1, 6) for _ in range(5)] for name in "xyz"}
        self.points["x"][:3] = sorted(self.points["x"][:3])
        self.cutoff = draw.randint(8, 13)
        lines = (lines_of(n, self.edges[n], p[:3], *p[3:]) for n, p in self.points.items())
        self.model = tp.from_scorecard(table_of(*lines), cutoff=self.cutoff, special=[-9])
        self.cells = {
            name: [edges[0] - 1, *edges, sum(edges) / 2 + 0.001, edges[1] + 1, -9, None]
            for name, edges in self.edges.items()
        }
        self.rows = [dict(zip("xyz", row, strict=True)) for row in product(*self.cells.values())]

    def possible(self, name, cell):
        if cell in (-9, None):
            return {self.points[name][3 + (cell is None)]}
        shifts = product((-0.00499999, 0.00499999), repeat=2)
        moved = (np.add(self.edges[name], shift) for shift in shifts)
        return {self.points[name][int((edges <= cell).sum())] for edges in moved}

    def classes(self, row):
        points = product(*(self.possible(name, cell) for name, cell in row.items()))
        return {int(sum(each) >= self.cutoff) for each in points}


@pytest.mark.parametrize("seed", range(8))
def test_answers_hold_wherever_the_edges_lie(seed):
    cards = Cards(seed)
    rows = cards.rows
    model, classes = cards.model, list(map(cards.classes, rows))
    labels = [min(each) if len(each) == 1 else None for each in classes]
    assert model.predict(rows).tolist() == labels
    assert model.predict(rows * 4).tolist() == labels * 4

    def completions(row, kept):
        pairs = zip(rows, classes, strict=True)
        return [each for other, each in pairs if all(other[name] == row[name] for name in kept)]

    for row, label in random.Random(seed).sample(list(zip(rows, labels, strict=True)), 12):
        for engine in ("greedy", "sat"):
            result = tp.explain(model, row, k=3, engine=engine)
            assert result.label == label
            for reason in result.reasons:
                assert all(each == {label} for each in completions(row, reason))
                for less in reason if result.minimal else ():
                    assert {1 - label} in completions(row, set(reason) - {less})
        if label is not None:
            assert tp.check(model, tp.certify(model, tp.explain(model, row)))
        if label == 0 and (found := tp.recourse(model, row)).changes:
            assert cards.classes(row | found.changes) == {1}
            for kept in ("xy", "xz", "yz") if found.smallest and len(found.changes) > 1 else ():
                [free] = set("xyz") - set(kept)
                assert all(cards.classes(row | {free: x}) == {0} for x in cards.cells[free][:5])
    assert tp.verify(model, increasing="x").verdict == "proved"
    for name, way in product("xyz", ("increasing", "decreasing")):
        result = tp.verify(model, **{way: name})
        points = cards.points[name][:3][:: 1 if way == "increasing" else -1]
        others = product(*(cards.points[other] for other in "xyz" if other != name))
        runs = ([sum(rest) + size >= cards.cutoff for size in points] for rest in others)
        if all(run == sorted(run) for run in runs):
            assert result.verdict == "proved" or points != sorted(points)
            assert result.verdict != "refuted"
        else:
            assert result.verdict != "proved"
        if result.verdict != "unknown":
            assert tp.check(model, tp.certify(model, result))


def test_a_claim_next_to_an_edge_depends_on_rounding():
    model = tp.from_scorecard(TABLE, cutoff=30, special=[])
    verdicts = {"0.195": "proved", "0.2": "unknown", "0.205": "unknown", "0.206": "refuted"}
    for end, verdict in verdicts.items():
        assert tp.verify(model, f"0 <= u < {end}", then=1).verdict == verdict
    exact = tp.from_scorecard(TABLE, cutoff=30, special=[], exact_edges=True)
    assert tp.verify(exact, "0 <= u < 0.2", then=1).verdict == "proved"
    assert model.predict([["(-inf, 0.20)", 0], ["[0.20, 0.50)", 0]]).tolist() == [1, 0]
    assert tp.recourse(model, {"u": 0.3, "a": 0}).changes["u"] < 0.195
    assert tp.bounds(model)[1].count == (3, 3)  # u's first bin, with any of the three of a


def test_the_cross_check_agrees_on_a_card_with_doubts():
    model = tp.from_scorecard(TABLE, cutoff=28, special=[-9])
    assert tp.crosscheck(model, [[0.1, 0], [0.2, 50], [0.3, 50], [0.5, 40], [-9, None]]).agree
    assert tp.crosscheck(model, decreasing="u").agree


def test_two_tables_that_print_alike_may_have_other_edges():
    for is_exact, verdict in ((False, "unknown"), (True, "proved")):
        pair = [tp.from_scorecard(TABLE, cutoff=30, special=[], exact_edges=is_exact) for _ in "ab"]
        assert tp.diff(*pair).verdict == verdict


def test_a_row_outside_the_data_is_in_no_more_doubt():
    data = pd.DataFrame({"u": [0.1, 0.6], "a": [20, 50]})
    model = tp.from_scorecard(TABLE, cutoff=28, special=[], data=data)
    result = tp.explain(model, {"u": 0.3, "a": 10**6})
    assert result.label == 1
    assert tp.check(model, tp.certify(model, result))


def test_factors_and_totals_are_given_where_no_doubt_can_alter_them(tmp_path):
    model = tp.from_scorecard(TABLE, cutoff=35, special=[])
    clear, near = tp.explain(model, [[0.6, 0], [0.6, 40]], top=1)
    assert (clear.total, clear.factors, clear.sufficient) == (11, [("u", 20)], True)
    assert (near.total, near.factors) == (None, [("u", 20)])
    unsure = tp.explain(model, [0.5, 0], top=1)
    assert (unsure.label, unsure.factors, unsure.stopped) == (0, [], "rounding")
    assert "depend on rounding" in str(unsure)
    tp.report(model, [[0.6, 0], [0.5, 0]], path=tmp_path / "page.html")
    assert "20 to 30" in (tmp_path / "page.html").read_text()


def test_points_that_were_rounded_are_in_doubt_too():
    rounded = table_of(lines_of("u", [0.2], [10.25, 20.5], 15.13, 15.13))
    for cutoff, label in (("10.244", 1), ("10.25", None), ("10.254", None), ("10.256", 0)):
        assert tp.from_scorecard(rounded, cutoff=cutoff, special=[]).predict([[0]])[0] == label
    tied = table_of(lines_of("u", [0.2, 0.5], [10.25, 10.25, 20.5], 15.13, 15.13))
    model = tp.from_scorecard(tied, cutoff="10.25", special=[])
    assert tp.verify(model, increasing="u").verdict == "unknown"


def test_an_unseen_category_may_have_the_points_of_any_bin():
    lines = [("job", "['a']", 1), ("job", "['b']", 5), ("job", "Special", 3), ("job", "Missing", 2)]
    for cutoff, label in ((1, 1), (2, None), (5, None), (6, 0)):
        assert tp.from_scorecard(table_of(lines), cutoff=cutoff, special=[]).predict(["c"]) == label


def test_a_code_that_scorecard_ply_may_overlook_is_in_doubt():
    lines = [
        ("basepoints", None, 0),
        ("x", "-9.0", 7),
        ("x", "[-inf,3.0)", 2),
        ("x", "[3.0,inf)", 9),
    ]
    card = pd.DataFrame(lines, columns=SCORECARDPY)
    for cutoff, labels in ((0, [1, 1, 1]), (1, [None, 1, 1]), (7, [None, 0, 1]), (8, [0, 0, 1])):
        assert tp.from_scorecard(card, cutoff=cutoff).predict([[-9], [2.9], [3]]).tolist() == labels
    assert tp.from_scorecard(card, cutoff=7, exact_edges=True).predict([-9]) == 1


@pytest.mark.parametrize("special", [None, {"u": [-9]}, {"u": [], "a": {}}])
def test_the_import_asks_for_special_codes(special):
    with pytest.raises(tp.InputError, match=r"special bins of .*'a' hold.* special=\[\]"):
        tp.from_scorecard(TABLE, cutoff=30, special=special)


def test_the_import_asks_for_an_intercept():
    table = table_of(lines_of("u", [0.2], [0, 20], 5, 5))
    with pytest.raises(tp.InputError, match=r"pass intercept=scorecard\.intercept_"):
        tp.from_scorecard(table, cutoff=310, special=[])
    model = tp.from_scorecard(table, cutoff=310, special=[], intercept=np.array([300.0]))
    assert model.predict([[0], [1]]).tolist() == [0, 1]
    based = table_of([("base", None, 300)], table.to_numpy().tolist())
    assert tp.from_scorecard(based, cutoff=310, special=[]) == model
    with pytest.raises(tp.InputError, match="leave out the intercept"):
        tp.from_scorecard(based, cutoff=310, special=[], intercept=300)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--special none --exact-edges", {"special": [], "exact_edges": True}),
        ("--special -9 --special=-8 --intercept 5", {"special": [-9, -8], "intercept": 5}),
        ("--special u=-9 --special none", {"special": {"u": [-9], "a": []}}),
        ("--special u= --special -9", {"special": {"u": [], "a": [-9]}}),
    ],
)
def test_the_command_takes_the_same_answers(tmp_path, words, options):
    card, saved = str(tmp_path / "card.csv"), str(tmp_path / "card.json")
    TABLE.to_csv(card)
    assert main(["convert", card, "--cutoff", "30", "-o", saved, *words.split()]) == 0
    assert tp.load(saved) == tp.from_scorecard(TABLE, cutoff=30, **options)


def test_names_that_differ_in_case_are_two_features_or_an_error():
    lines = [("Grade", "A", 10), ("Grade", "B", -10), ("grade", "x", 5), ("grade", "y", -5)]
    card = pd.DataFrame([("basepoints", None, 0), *lines], columns=SCORECARDPY)
    found = tp.verify(tp.from_scorecard(card, cutoff=12), then=0)
    assert found.counterexample == {"Grade": "A", "grade": "x"}
    with pytest.raises(tp.InputError, match="'Grade' and 'grade' differ only in case"):
        tp.from_scorecard(pd.DataFrame(lines, columns=["feature", "bin", "points"]), cutoff=12)


@pytest.mark.parametrize("times", [1, 400])
def test_labels_keep_their_spaces_in_files(tmp_path, times):
    lines = [("basepoints", None, 500), (" job", " a", 100), (" job", "a%,% b,c %,% ?", -90)]
    lines += [("job", "x", 0), ("job", "y ", -200)]
    card, saved, rows, out = (str(tmp_path / n) for n in ("c.csv", "m.json", "r.csv", "o.csv"))
    (frame := pd.DataFrame(lines, columns=SCORECARDPY)).to_csv(card, index=False)
    cells = {" job": [" a", "a", " b,c ", " ?", " a", math.nan], "job": [*"xxxx", "y ", "x"]}
    pd.concat([pd.DataFrame(cells)] * times).to_csv(rows, index=False)
    assert main(["convert", card, "--cutoff", "450", "-o", saved]) == 0
    assert tp.load(saved) == tp.from_scorecard(frame, cutoff=450)
    assert main(["explain", saved, rows, "-o", out]) == 0
    assert pd.read_csv(out)["class"].tolist() == [1, 0, 0, 0, 0, 1] * times


def test_a_file_that_pads_every_cell_pads_its_labels_too(tmp_path):
    text = "variable, bin, points\nbasepoints, , 0\njob, a, 1\njob, b, -1\n"
    (tmp_path / "card.csv").write_text(text)
    assert tp.from_scorecard(tmp_path / "card.csv", cutoff=1).predict([["a"]]) == 1


def test_stray_spaces_do_not_hide_that_a_table_is_optbinnings(tmp_path):
    TABLE.assign(Bin=" " + TABLE.Bin + " ").to_csv(tmp_path / "card.csv")
    model = tp.from_scorecard(tmp_path / "card.csv", cutoff=30, special=[])
    assert model.predict([[0.1, 0], [0.2, 0]]).tolist() == [1, None]
