"""The report, in a real browser."""

import html
import math
import os
import re
import shutil
from dataclasses import replace
from fractions import Fraction
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from matplotlib.axes import Axes
from playwright.sync_api import sync_playwright
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import threshproof as tp
from tests.support import brute, strategies
from threshproof.core.budget import Limit
from threshproof.display.model_section import about_points
from threshproof.display.page import as_html
from threshproof.display.sections import about_properties, percent
from threshproof.model.source import Source

NAMES = ["<script>alert(1)</script>", "=1+1", "a|b) $x^$", "long" * 30]


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if path is None and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("image", [None, (2, 2)])
def test_the_page_stands_alone_and_fits(browser, tmp_path, width, image):
    model = tp.Neuron(
        [3, 2, -4, 1], 1, names=NAMES, classes=["<b>no</b>", "yes"], name="<img src=x>"
    )
    (tmp_path / "suite.toml").write_text('[[property]]\nname = "<i>"\nignores = "=1+1"\n')
    suite = tp.load_suite(model, tmp_path / "suite.toml")
    written = tp.report(
        model, [[1, 0, 0, 0], [0, 0, 1, 0]], path=tmp_path / "page.html", suite=suite, image=image
    )
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert written.status == 1 and page.locator("h1").inner_text() == "<img src=x>"
    assert page.locator("h2").count() == 9 and page.locator("script, b, i").count() == 0
    assert all(text in page.inner_text("body") for text in [*NAMES, "refuted", "The engines agree"])
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [
        True
    ] * bool(image)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_progress_goes_to_standard_error(capsys, tmp_path):
    with tp.progress():
        tp.report(tp.Neuron([1], 1), path=tmp_path / "page.html")
    out, err = capsys.readouterr()
    assert not out and "[3/4] cross-check" in err


@pytest.mark.parametrize(("shape", "epsilon"), [((2, 4), None), ((2, 4, 3), 9), ((3, 2, 4), 9)])
def test_images_are_drawn_with_a_counterexample(tmp_path, monkeypatch, shape, epsilon):
    drawn, show = [], Axes.imshow
    monkeypatch.setattr(Axes, "imshow", lambda *x, **y: drawn.append(x[1]) or show(*x, **y))
    row, weights = np.arange(math.prod(shape)).reshape(shape) * 10, np.zeros(shape, int)
    weights[(0, 1, 2) if shape[0] == 3 else (1, 2, 0)[: len(shape)]] = 1  # red, or grey
    model = tp.Model(
        [tp.Numeric(f"x{i}", 0, 255, "int") for i in range(row.size)],
        [tp.Layer([weights.ravel()], [-9 - (weights * row).sum()]), tp.Layer([[2]], [-1])],
        source=Source("float32", 1000, shape=shape),
    )
    written = tp.report(model, [row], path=tmp_path / "page.html", epsilon=epsilon)
    before, reason, after, difference = drawn
    assert (reason == before).all(axis=2).any() and (reason != before).any()
    wanted = np.moveaxis(row, 0, -1) if shape[0] == 3 else row.reshape(2, 4, -1)
    assert np.allclose(before * 255, wanted) and difference[1, 2, 0] == 1
    assert np.allclose((after - before) * 255, (difference - 0.5) * 18)
    assert written.status == bool(epsilon) and "Robustness" in (tmp_path / "page.html").read_text()


CARD = [
    ("base", None, 400.5),
    ("years", "[-inf, 3)", -15),
    ("years", "[3, inf)", 10),
    ("years", "Missing", 2),
    ("home", "rent%,%shared", -20),
    ("home", "own", 25),
]


def test_a_cards_page_has_its_points_its_hash_and_every_row(browser, tmp_path, monkeypatch):
    monkeypatch.setattr("threshproof.experiments.report._MOST_ROWS", 2)
    card = tp.from_scorecard(pd.DataFrame(CARD, columns=["feature", "bin", "points"]), cutoff=405)
    cells = {"years": [1, 7, "many", 7, None], "home": ["rent", "own", "own", "rent", "rent"]}
    rows = pd.DataFrame(cells | {"ref": ["<b>7", "B", "C", "D", "E"]})
    written = tp.report(card, rows, path=tmp_path / "page.html", id="ref")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())

    assert table(page, "The model's points") == [
        ["base points", "", "400.5"],
        ["years", "below 3", "-15"],
        ["years", "3 or more", "10"],
        ["years", "missing", "2"],
        ["home", "rent; shared", "-20"],
        ["home", "own", "25"],
    ]
    assert table(page, "How the rows were decided") == [
        ["class 0", "3", "75%"],
        ["class 1", "1", "25%"],
        ["could not be read", "1", ""],
    ]
    shares = [["0", "75% (3 of 4)", "75%"], ["1", "25% (1 of 4)", "25%"]]  # 1 takes "own"
    assert [line[:3] for line in table(page, "How often each class is given")] == shares
    first, second = table(page, "Reasons and recourse")
    factors = "home: 45\nyears: 25\n(proved enough to force the class)"
    assert first[:4] == ["<b>7", "0", "365.5", factors] and first[5] == "home from rent to own"
    assert second[:4] == ["B", "1", "435.5", ""] and second[5].startswith("home from own to")
    text, last = page.text_content("body"), page.locator("section").last.inner_text()
    assert tp.certify(card, [])["model"] in last and version("threshproof") in last
    assert text.count("This assumes") == last.count("This assumes") == 1
    assert "a total of 405 or more gives class 1" in text and "the first 2 of 5 rows" in text
    assert "1 of 5 rows, which could not be read" in findings(page)["Not checked"]
    assert "The last 3 of 5 rows" in findings(page)["Not checked"]
    assert "row C: column 'years'" in text and "row C" in written.about and written.status == 2


def table(page, title):
    section = page.locator("section", has=page.get_by_role("heading", name=title))
    lines = section.locator("> table tbody tr").all()
    return [line.locator("td").all_inner_texts() for line in lines]


def findings(page):
    groups = page.locator("#findings .group").all()
    return {group.get_attribute("data-kind"): group.locator("ul").inner_text() for group in groups}


def opened(browser, folder, model, rows=None, **options):
    tp.report(model, rows, path=folder / "page.html", **options)
    page = browser.new_page()
    page.goto((folder / "page.html").as_uri())
    return page


SUITE = """
[[property]]
name = "true"
ignores = "c"
[[property]]
name = "false"
ignores = "a"
[[property]]
name = "empty"
if = "a == 1 and a == 0"
then = 1
"""


def test_the_page_opens_with_findings_that_link_to_their_parts(browser, tmp_path):
    model = tp.Neuron([2, 2, 0], 4, names=["a", "b", "c"])  # a and b
    (tmp_path / "suite.toml").write_text(SUITE)
    suite, rows = tp.load_suite(model, tmp_path / "suite.toml"), [[0, 0, 0], [0, 1, 0], [1, 1, 0]]
    page = opened(browser, tmp_path, model, rows, suite=suite, flips=1, frozen=["a"])
    found = findings(page)
    assert page.locator("h2").first.inner_text() == "Findings"
    for name, kind in {"“true”": "Proved", "“false”": "Refuted", "“empty”": "Left open"}.items():
        assert [each for each, text in found.items() if name in text] == [kind]
    assert "within 1 flip, for 2 of 3 rows.\nRows 1 and 2." in found["Refuted"]
    assert "within 1 flip, for 1 of 3 rows.\nRow 0." in found["Proved"]
    assert "leaves a alone alters the class of 2 of 3 rows.\nRows 0 and 1." in found["Proved"]
    assert "1 of 3 features: c." in found["Proved"] and "2 of 3 rows" in found["Cross-checked"]
    for text, title in {"“false”": "Properties", "the scope": "Scope and hash"}.items():
        target = page.locator("#findings a", has_text=text).get_attribute("href")
        assert page.locator(f"{target} h2").inner_text() == title
    assert page.locator("section:not(:has(.covers))").count() == 0


def test_what_a_limit_left_is_not_proved(browser, tmp_path, monkeypatch):
    def unknown(*given, **options):
        found = tp.verify(*given, **options)
        return replace(found, verdict="unknown", counterexample=None, stopped=Limit.TIME)

    monkeypatch.setattr("threshproof.experiments.report.verify", unknown)
    found = findings(opened(browser, tmp_path, tp.Neuron([1, 1], 2), [[0, 0], [1, 1]], flips=1))
    assert [kind for kind, text in found.items() if "Robustness" in text] == ["Left open"]
    assert "for 2 of 2 rows.\nRows 0 and 1. Stopped at the time limit." in found["Left open"]
    assert "Properties: none were given" in found["Not checked"]


def test_rounded_points_are_marked_and_stay_on_their_side_of_the_cutoff(browser, tmp_path):
    lines = [("x", "[-inf, 0.123456789)", "99.9999876"), ("x", "[0.123456789, inf)", "133.3333333")]
    frame = pd.DataFrame(lines, columns=["feature", "bin", "points"])
    card = tp.from_scorecard(frame, cutoff=100, exact_edges=True)
    page = opened(browser, tmp_path, card, [[0]] + [[1]] * 9)
    assert table(page, "The model's points")[1:] == [
        ["x", "below 0.123456789", "≈100"],
        ["x", "0.123456789 or more", "≈133.33"],
    ]
    in_view = table(page, "Reasons and recourse")
    assert [line[2] for line in in_view[:2]] == ["≈99.99999", "≈133.33"] and len(in_view) == 8
    assert all(text in page.text_content("body") for text in ["99.9999876", "2 of its 10 lines"])


def test_a_long_counterexample_is_folded_but_whole(browser, tmp_path):
    model = tp.Neuron([1] * 150, 150, names=[f"input{i}" for i in range(150)])
    (tmp_path / "suite.toml").write_text("[[property]]\nthen = 0\n")
    suite = tp.load_suite(model, tmp_path / "suite.toml")
    page = browser.new_page()
    page.set_content(as_html("", "", [about_properties(model, tp.verify_all(suite))]))
    cell = page.locator('[data-label="Evidence"]')
    assert "input149" not in cell.inner_text() and "[cut;" in cell.inner_text()
    assert all(f"input{i}=1" in cell.text_content() for i in range(150))


SHARES = st.fractions(0, 1) | st.integers(1, 30).flatmap(
    lambda power: st.sampled_from([Fraction(1, 3**power), 1 - Fraction(1, 3**power)])
)


@given(SHARES, SHARES)
def test_a_percentage_is_true_as_printed(one, other):
    for lower, upper in [(one, one), sorted([one, other])]:
        text = percent(lower, upper)
        ends = [Fraction(end.strip("≈%")) / 100 for end in text.split(" to ")]
        if text.startswith("≈"):
            assert lower == upper and 0 < ends[0] < 1 and abs(ends[0] - lower) <= lower / 200
        else:
            assert ends[0] <= lower and upper <= ends[-1]


@given(strategies.models(kinds=("binary", "categorical", "int", "special")), st.data())
def test_the_points_of_a_page_give_the_class(model, data):
    assume(model.is_additive and len(model.layers[0]) == 1)
    section = about_points(model.replace(cutoff=3))
    lines = section.details[1] or section.table
    point, total = data.draw(strategies.points(model)), Fraction(lines[0]["Points"])
    for name, value in model.scope.values(point).items():
        [cell] = [x["Points"] for x in lines if x["Feature"] == name and holds(x["Value"], value)]
        for part in cell.split(" + "):
            total += Fraction(part.removesuffix(" per unit")) * (value if "per" in part else 1)
    assert (total >= 3 if model.ties == "last" else total > 3) == brute.decide(model, point)


def holds(bins, value):
    spans = re.findall(r"from (\S+) to ([^;]+)", bins)
    is_inside = isinstance(value, int) and any(int(a) <= value <= int(b) for a, b in spans)
    return is_inside or ("missing" if value is None else str(value)) in bins.split("; ")


def test_a_report_on_texts_gives_their_own_words_and_says_what_that_proves(tmp_path):
    texts, labels = ["win a prize", "lunch after class"], ["spam", "ham"]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels)
    assert pipeline.predict(["prize", ""]).tolist() == ["spam", "ham"]
    tp.report(
        tp.from_sklearn(pipeline, data=texts), ["prize prize lunch"], path=tmp_path / "r.html"
    )
    page = html.unescape((tmp_path / "r.html").read_text())
    assert "'prize' (2 times)" in page
    assert "keeps the class when the other words are removed" in page
    assert "forces the class whatever" not in page
