"""Scorecards in their tools' layouts, and tables with decimal commas."""

import math
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

import threshproof as tp
from tests.fuzz import cards as fuzz_cards
from threshproof.circuit.lowering import compiled
from threshproof.core.numbers import exact
from threshproof.formats.tables import read_table
from threshproof.importers.sample import read_frame

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

OPTBINNING = ["Variable", "Bin", "Points"]
TENURE = [("(-inf, 0.20)", 1), ("[0.20, inf)", 2), ("Special", 4), ("Missing", 8)]


def card(bins, columns=("feature", "bin", "points"), base=(), **options):
    """A card of one feature, x, that is deployed as its table."""
    frame = pd.DataFrame([*base, *(("x", *bin) for bin in bins)], columns=list(columns))
    return tp.from_scorecard(frame, **{"cutoff": 0, "exact_edges": True} | options)


def totals(model, cells):
    """Each cell's points, or None if it is refused."""
    found = []
    for result in tp.explain(model, [{"x": cell} for cell in cells]):
        if getattr(result, "error", None):
            found.append(None)
        else:
            own = compiled(result.model, result.scope)
            total = own.sums[0].gate(0).total(result.point)
            found.append(own.layers[0].unscaled(total) + model.cutoff)
    return found


@pytest.mark.parametrize("seed", [*range(1, 19), 703404])
def test_random_cards_in_every_layout(seed):
    fuzz_cards.case(seed)


@pytest.mark.parametrize("seed", [0, 25, 50])
def test_fitted_scorecards_against_their_own_score(seed):
    fuzz_cards.case(seed)


def test_a_fitted_scorecard_has_its_exact_splits_and_a_table_does_not(tmp_path):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    frame = pd.DataFrame({"x": np.arange(100) / 100})
    process = BinningProcess(["x"], binning_fit_params={"x": {"user_splits": [0.504]}})
    scorecard = Scorecard(process, LogisticRegression())
    with pytest.raises(tp.InputError, match="not fitted"):
        tp.from_scorecard(scorecard, cutoff=0)
    scorecard.fit(frame, (frame.x > 0.5) ^ (frame.index % 7 == 0))
    rows = pd.DataFrame({"x": [0.49, 0.502, 0.504]})
    assert (scorecard.score(rows) >= 0).tolist() == [False, False, True]
    assert tp.from_scorecard(scorecard, cutoff=0).predict(rows).tolist() == [0, 0, 1]
    for style in ("summary", "detailed"):
        scorecard.table(style).to_csv(tmp_path / "card.csv")
        for table in (scorecard.table(style), tmp_path / "card.csv"):
            for is_exact, classes in ((False, [0, None, None]), (True, [0, 1, 1])):
                model = tp.from_scorecard(table, cutoff=0, special=[], exact_edges=is_exact)
                assert model.predict(rows).tolist() == classes
    score = scorecard.score
    scorecard.score = lambda rows: score(rows) + (rows.x < 0.504)
    with pytest.raises(tp.InputError, match="not the sum of its points"):
        tp.from_scorecard(scorecard, cutoff=0)


def test_a_fitted_scorecard_may_leave_variables_out():
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    frame = pd.DataFrame({"idle": 1.0, "x": np.arange(100) / 100})
    process = BinningProcess(list(frame), selection_criteria={"iv": {"min": 0.02}})
    scorecard = Scorecard(process, LogisticRegression())
    scorecard.fit(frame, (frame.x > 0.5) ^ (frame.index % 7 == 0))
    model = tp.from_scorecard(scorecard, cutoff=0.01)
    assert model.names == ("x",)
    assert model.predict(frame).tolist() == (scorecard.score(frame) >= 0.01).tolist()


def test_only_a_bin_named_missing_holds_the_missing_value():
    bins = [("none", 1), ("(0, 5)", 2), ("[5, inf)", 3)]
    assert totals(card(bins), ["none", None]) == [1, None]
    model = card([*bins, ("Missing", 4)])
    assert totals(model, ["none", None]) == [1, 4]


def test_a_half_line_holds_its_numbers_in_rows_and_conditions():
    model = card([("<= 18", 1), ("(18, 25]", 2), ("> 25", 3)], cutoff=2)
    assert tp.verify(model, 'x == "<= 18"', then=0).verdict == "proved"
    assert tp.verify(model, 'x != "<= 18"', then=1).verdict == "proved"
    names = card([("<0", 1), ("0", 2), ("1", 3), ("\u2265 2", 4)])
    assert totals(names, [-0.5, 0, 2, 7, 1.5]) == [1, 2, 4, 4, None]
    assert totals(card([("< 1.500", 1), (">= 1.500", 2)]), [2, "< 1.500"]) == [None, 1]


def test_a_lone_number_beside_a_gap_is_named_by_itself():
    model = card([("0", 1), ("1", 2), ("[2, inf)", 3)])
    assert model.features[0].values == (0, 1, "[2, inf)")
    assert totals(model, [0, "1", 1.0, 7, 0.5]) == [1, 2, 2, 3, None]


def test_a_fitted_scorecard_rounds_no_more_for_a_row_far_outside_its_data():
    scorecard, frame = fuzz_cards.fit(25)
    scores = scorecard.score(far := frame[:20].assign(rate=1e300))
    model = tp.from_scorecard(scorecard, cutoff=(cutoff := scores.mean()), data=frame)
    assert model.rounds
    assert model.predict(far).tolist() == (scores >= cutoff).tolist()


def test_the_reference_card_gives_its_recorded_scores(reference):
    card, path = (reference / f"tabular/optbinning-{name}.csv" for name in ("card", "rows"))
    rows = pd.read_csv(path)
    # The splits that it prints as 0.20 and 0.53 were a little higher when these rows were scored.
    is_near, doubts = rows.usage.isin([0.2, 0.53]), 0
    for cutoff, data in product(range(305, 850, 15), (None, path)):
        model = tp.from_scorecard(card, cutoff=cutoff, data=data, special=[])
        labels = model.predict(read_table(path, model.names))
        is_unsure = pd.isna(labels)
        assert ((labels == (rows.score >= cutoff)) | (is_unsure & is_near)).all()
        doubts += is_unsure.sum()
    assert 0 < doubts < 74 * is_near.sum() / 4


@pytest.mark.parametrize(
    "label",
    [
        "['a' 'b c']",
        "['a'\r\n 'b c']",
        "['a', \"b c\"]",
        "[np.str_('a'), np.str_('b c')]",
        "array(['a', 'b c'], dtype=object)",
        "<StringArray>\n['a', 'b c']\nLength: 2, dtype: str",
        "<ArrowStringArray>\n[  'a',\n 'b c']\nLength: 2, dtype: string",
        "['a', 'b c']\nCategories (12, object): ['a', 'b c', ..., 'z']",
    ],
)
def test_every_spelling_of_a_group(label):
    model = card(
        [(label, 1), ("['d']", 2), ("Special", 4), ("Missing", 8)], OPTBINNING, special=["z"]
    )
    cells = ["a", "b c", "d", "z", None, "A", label]
    assert totals(model, cells) == [1, 1, 2, 4, 8, 8, 1]


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        (["[0, 10]", "[10, 20]"], r"'\[0, 10\]' \(line 2\) and '\[10, 20\]' \(line 3\) overlap"),
        (["(-inf, 5)", "[7, 8)", "[4, 7)"], "overlap"),
        (["[0, 1)%,%missing", "[1, 2)", "Missing"], "both hold a missing value"),
        (["a%,%b", "b%,%c"], "overlap: both hold 'b'"),
        (["[0, 1)", "[3, 1)"], "holds no number"),
        (["[0, 1)", "[1, 1e999)"], "too large"),
        ([str(np.arange(2000)), "[-1]"], "line 2: .* cut short .* pass the fitted Scorecard"),
        ([str(pd.array(list(map(str, range(200))))), "['a']"], "cut short"),
        ([str(pd.Categorical(list("abcdefghijklm"))), "['z']"], "cut short"),
        ([str(pd.Categorical(["x" * 80, "y"])), "['z']"], "cannot be read back"),
        ([str(np.array([1 / 3, 1])), "[2.]"], "cannot be read back"),
        (["[1,5,3)", "[7,8)"], "needs a semicolon"),
        (["[0, 1,500)", "[1,500, inf)"], "could be 1500 or 1.500"),
    ],
)
def test_bad_bins(bins, message):
    with pytest.raises(tp.InputError, match=message):
        card([(label, 1) for label in bins])


@pytest.mark.parametrize(
    ("labels", "cells", "places"),
    [
        (["[-inf,1,5)", "[1,5,3)", "[3,inf)"], [1.4, 1.5, 2, 3], [0, 1, 1, 2]),
        (["[0; 1.000,5[", "[1.000,5; 2.000]"], [2, 1000.5, 2000, 2001], [0, 1, 1, None]),
        (["<25", "[25, 40]", "> 40"], [24.5, 25, 40, 40.5], [0, 1, 1, 2]),
        (["0", "(0, 5]", "(5, inf)"], [-1, 0, 1e-9, 5, 5.5], [None, 0, 1, 1, 2]),
        (["0", "1", "[2, inf)"], [0, 1, 1.5, 2], [0, 1, None, 2]),
        (["[18, 24]", "[25, 39]"], [17, 18, 24.5, 25, 40], [None, 0, None, 1, None]),
        (["[0, 1)", "[2, 3)", "-9"], [0.5, 1, 1.5, 2, -9, "[2, 3)"], [0, None, None, 1, 2, 1]),
        (["under 25", "[25, 40)", "40+"], ["40+", "[25, 40)", 30, 50], [2, 1, 1, None]),
        (["25-39", "40+", "none"], ["25-39", 30, "NONE", None], [0, None, 2, None]),
    ],
)
def test_cells_fall_in_their_bins_or_in_none(labels, cells, places):
    assert totals(card([(label, place) for place, label in enumerate(labels)]), cells) == places


def test_whole_numbers_without_end_count_by_their_bins_until_they_have_a_range():
    bins = [("[25, inf)", 1), ("[18, 24]", 0)]
    assert [each.count for each in tp.bounds(card(bins, cutoff=1))] == [(1, 1), (1, 1)]
    assert tp.verify(card(bins, cutoff=1), increasing="x")
    bounded = card(bins, cutoff=1, ranges={"x": (20, 30)})
    assert [each.count for each in tp.bounds(bounded)] == [(5, 5), (6, 6)]


def test_no_answer_speaks_of_a_number_that_has_no_bin():
    bins = [("[0, 10)", 0), ("[10, 20]", 1)]
    model = card(bins, cutoff=1, data=pd.DataFrame({"x": [5, 12]}))
    assert tp.verify(model, "x >= 15", then=1).scope.ranges == {"x": (5, 15)}
    assert tp.verify(model, "x > 20", then=1).verdict == "vacuous"
    with pytest.raises(tp.InputError, match="21 is above the highest bin"):
        model.predict(np.full((1001, 1), 21))
    [near] = tp.verify(model, around=[[19]], epsilon=5)
    assert (near.verdict, near.scope.ranges) == ("proved", {"x": (0, 20)})
    with pytest.raises(tp.InputError, match="'x': 30 is above the highest bin"):
        card(bins, ranges={"x": (0, 30)})


def test_a_condition_may_name_a_bin():
    model = card([("[-inf,3.0)%,%missing", 0), ("[3.0,inf)", 1)], cutoff=1)
    assert tp.verify(model, "x == '[3.0,inf)'", then=1)
    assert tp.verify(model, "x != '[-inf,3.0)%,%missing'", then=1)
    assert tp.verify(card([("a%,%b", 0), ("c", 1)], cutoff=1), "x != 'a%,%b'", then=1)


def test_a_certificate_cannot_widen_a_card_past_its_bins():
    model = card([("[0, 10)", 0), ("[10, 20]", 1)], cutoff=1, ranges={"x": (5, 12)})
    certificate = tp.certify(model, tp.explain(model, {"x": 20}))
    assert tp.check(model, certificate)
    certificate["claims"][0]["scope"]["ranges"]["x"][1] = "21"
    assert "passes its limits" in tp.check(model, certificate).objection


def test_a_named_bin_of_a_card_by_hand_is_in_the_scope_by_its_name():
    model = card([*TENURE[:2], ("no file", 4), TENURE[3]], cutoff=3)
    assert totals(model, [0.2, np.float32(0.2), 0.19, -999, "no file"]) == [2, 2, 1, 1, 4]
    result = tp.verify(model, "x != None", never=1)
    assert result.counterexample == {"x": "no file"}
    assert result.scope.special == {"x": [None, "no file"]}
    assert result.scope.to_json()["unlisted"] == {"x": ["no file"]}
    assert tp.recourse(model, {"x": 0}).outcome == "impossible"
    assert totals(card(TENURE, OPTBINNING, special={"x": ["-999"]}), [-999, -998]) == [4, 1]
    assert tp.verify(card(TENURE, OPTBINNING, cutoff=3, special=[]), "x != None", never=1)


def test_special_codes_by_group_and_with_no_special_bin():
    groups = [*TENURE[:2], ("no file", 4), ("refused", 16), TENURE[3]]
    model = card(groups, OPTBINNING, special={"x": {"no file": -9, "refused": [-8, 7]}})
    assert totals(model, [-9, -8, 7, 7.5, -8.5]) == [4, 16, 16, 2, 1]
    with pytest.raises(tp.InputError, match="give a dict of their codes"):
        card(groups, OPTBINNING, special={"x": [-9]})
    marked = card([("late", 0), ("unknown", 5)], cutoff=5, special={"x": ["Unknown"]})
    assert tp.recourse(marked, {"x": "late"}).outcome == "impossible"
    assert card(TENURE[:2], special={"x": [99]}).features[0].special == (99,)


def test_pairs_that_could_be_lists_or_intervals_take_only_their_ends():
    bins = [("[1, 3]", 1), ("[4, 7]", 2), *TENURE[2:]]
    assert totals(card(bins, OPTBINNING, special=[]), [1, 2, 7]) == [1, None, 2]
    assert totals(card(bins, special=[]), [1, 2, 7]) == [1, 1, 2]
    assert totals(card([("[3, 1]", 1), *bins[1:]], OPTBINNING, special=[]), [1, 2, 7]) == [1, 8, 2]


def test_scorecardpy_gives_no_points_to_what_no_bin_holds():
    layout = {"columns": ["variable", "bin", "points"], "base": [("basepoints", math.nan, 400)]}
    model = card([("1%,%a", 5), ("b%,%missing", -3)], **layout)
    assert totals(model, ["a", 1, "1", "A", None, ""]) == [405, 405, 405, 400, 397, 397]
    assert totals(card([("[-inf,3.0)", 5), ("[3.0,inf)", 7)], **layout), [3, None]) == [407, 400]


def test_data_gives_ranges_types_and_spreads():
    data = pd.DataFrame({"x": [2, 4, -9, 6]})
    model = card(TENURE, OPTBINNING, cutoff=2, special=[-9, -8], data=data)
    [x] = model.features
    assert (x.low, x.high, x.dtype, x.absent) == (2, 6, "int", (None, -8))
    assert float(model.spreads["x"]) == pytest.approx((2 + 0 + 2) / 3, abs=0.005)
    assert totals(model, [0.2, 0.1, -8, -7.5]) == [2, 1, 4, 1]
    stated = card(TENURE, OPTBINNING, special=[], ranges={"x": (0, math.inf)})
    assert tp.verify(stated, "-5 < x < 0", then=0).verdict == "vacuous"


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("x;y\n1,5;a\n1,234;b\n1.234;c\n", ["1.5", "1.234", "1234"]),
        ("x;y\n1,234;0,25\n", ["1.234"]),
        ("x;y\n1.234;0,25\n", ["1234"]),
        ("x;y\n-1.234.567,5;a\n1 234,5e-1;b\n", ["-1234567.5", "123.45"]),
        ('x,y\n"1,234",0.25\n"1,234.5",1\n', ["1234", "1234.5"]),
        ('x,y\n1.234,"1,5"\n', ["1.234"]),
        ("x;y\n1.234;a\n", ["1.234"]),
        ("x;y\n1,234;a\n", None),
        ("x;y;id\n1.234;a;1,5\n", None),
        ("x;y\n1,234;a\n1,5;b\n2.5;c\n", None),
    ],
)
def test_a_number_follows_the_notation_of_its_table(tmp_path, text, numbers):
    (path := tmp_path / "rows.csv").write_text(text)
    cells = [row[0] for row in pickle.loads(pickle.dumps(read_table(path, "xy", "xy"))).cells]
    if numbers is None:
        for read in (lambda: exact(cells[0]), lambda: read_frame(path, ["x"])):
            with pytest.raises(tp.InputError, match=r"could be 1234 or 1\.234"):
                read()
    else:
        assert list(map(exact, cells)) == list(map(exact, numbers))
        assert read_frame(path, "xy").x.tolist() == list(map(float, numbers))


def test_an_encoders_categories_stay_text_in_a_file_of_data(tmp_path):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    frame = pd.DataFrame({"x": ["1,5", "2,5"], "y": ["a", "b"]})
    frame.to_csv(tmp_path / "rows.csv", sep=";", index=False)
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(frame, [0, 1])
    model = tp.from_sklearn(pipeline, data=tmp_path / "rows.csv")
    assert model.features[0].values == ("1,5", "2,5")


def test_a_category_or_an_id_that_looks_like_a_number_stays_text(tmp_path):
    (tmp_path / "card.csv").write_text("feature;bin;points\nx;1,5;0,5\nx;1,50+;1,5\n")
    (rows := tmp_path / "rows.csv").write_text("id;x\n1,50;1,5\n")
    model = tp.from_scorecard(tmp_path / "card.csv", cutoff=1, data=rows)
    [result] = tp.explain(model, read_table(rows, model.names), id="id")
    assert (result.id, result.reason) == ("1,50", {"x": "1,5"})


def test_a_rule_that_splits_no_bin_leaves_the_bins_as_the_inputs():
    bins = [("(-inf, 25)", -1), ("[25, 30)", -1), ("[30, inf)", 1)]
    model = card(bins, ranges={"x": (0, 100)})
    assert "Class 1: 1 input, probability 0.5" in str(tp.bounds(model.with_rules("x >= 25")))
    assert "Class 1: probability about 0.4545455" in str(tp.bounds(model.with_rules("x >= 20")))


@pytest.mark.parametrize("label", ["unknown", "-999"])
def test_a_condition_tells_a_special_bin_from_the_interval_around_its_code(label):
    model = card([("(-inf, 25)", -1), ("[25, inf)", 1), (label, -5)])
    assert tp.verify(model, f'x == "{label}"', then=0).verdict == "proved"
    assert tp.verify(model, 'x != "(-inf, 25)"', then=1).verdict == "refuted"
    assert tp.verify(model, f'x not in ["(-inf, 25)", "{label}"]', then=1).verdict == "proved"
