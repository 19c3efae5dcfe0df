"""The report, in a real browser."""

import math
import os
import re
import shutil
from fractions import Fraction
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from matplotlib.axes import Axes
from playwright.sync_api import sync_playwright

import threshproof as tp
from tests.support import brute, strategies
from threshproof.display.model_section import about_model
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
    assert page.locator("h2").count() == 6 and page.locator("script, b, i").count() == 0
    assert all(text in page.inner_text("body") for text in [*NAMES, "refuted", "The engines agree"])
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * (
        2 if image else 1
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_notebook_shows_text_as_text():
    results = tp.explain(tp.Neuron([1], 1, names=NAMES[:1]), [[1]] * 12)
    assert "&lt;script&gt;" in results._repr_html_() and "2 more" in results._repr_html_()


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

    def table(section):
        lines = page.locator(f"#s{section} > table tbody tr").all()
        return [line.locator("td").all_inner_texts() for line in lines]

    assert table(1) == [
        ["base points", "", "400.5"],
        ["years", "below 3", "-15"],
        ["years", "3 or more", "10"],
        ["years", "missing", "2"],
        ["home", "rent; shared", "-20"],
        ["home", "own", "25"],
    ]
    shares = [["0", "75.0% (3 of 4)", "0.75"], ["1", "25.0% (1 of 4)", "0.25"]]  # 1 takes "own"
    assert [line[:3] for line in table(2)] == shares
    factors = "home: 45\nyears: 25\n(proved enough to force the class)"
    assert [line[:4] for line in table(4)] == [
        ["<b>7", "0", "365.5", factors],
        ["B", "1", "435.5", ""],
    ]
    text = page.text_content("body")
    assert tp.certify(card, [])["model"] in text and version("threshproof") in text
    assert "a total of 405 or more gives class 1" in text and "the first 2" in text
    assert "5 rows: 3 with class 0, 1 with class 1 and 1 that could not be read" in text
    assert "row C: column 'years'" in text and "row C" in written.about and written.status == 2


@given(strategies.models(kinds=("binary", "categorical", "int", "special")), st.data())
def test_the_points_of_a_page_give_the_class(model, data):
    assume(model.is_additive and len(model.layers[0]) == 1)
    lines = about_model(model.replace(cutoff=3), "").table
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
