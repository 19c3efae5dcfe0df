"""The report, in a real browser."""

import math
import os
import shutil

import numpy as np
import pytest
from matplotlib.axes import Axes
from playwright.sync_api import sync_playwright

import threshproof as tp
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
    before, after, difference = drawn
    wanted = np.moveaxis(row, 0, -1) if shape[0] == 3 else row.reshape(2, 4, -1)
    assert np.allclose(before * 255, wanted) and difference[1, 2, 0] == 1
    assert np.allclose((after - before) * 255, (difference - 0.5) * 18)
    assert written.status == bool(epsilon) and "Robustness" in (tmp_path / "page.html").read_text()
