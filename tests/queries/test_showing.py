"""How answers are shown: in a notebook, in pictures, and when they are large."""

import re
from fractions import Fraction
from html.parser import HTMLParser
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest

import threshproof as tp
from threshproof.cli import main
from threshproof.pictures import png
from threshproof.results.base import OnDemand, Results

NEURON = tp.Neuron([3, 2, -4], 1)
MATHS = r"$\nonsense{$ <b>"
LOAN = tp.Model(
    [tp.Numeric("age", 18, 90, "int", inferred=True), tp.Categorical(MATHS, ["a", MATHS, "c"])],
    [tp.Layer([[1, tp.Table([0, 5, 40])]], [-60])],
    classes=["no", MATHS],
)
PEOPLE = pd.DataFrame({"age": range(20, 80), MATHS: [MATHS, "a", "c"] * 20})


class Page(HTMLParser):
    """The cells of a table's lines, and all the text and tags."""

    def __init__(self, batch):
        super().__init__()
        self.lines, self.text, self.tags = [], "", []
        self.feed(batch._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.lines += [[]] * (tag == "tr")
        if tag in ("td", "th"):
            self.lines[-1].append("")

    def handle_data(self, data):
        self.text += data
        if self.tags[-1] in ("td", "th", "i"):
            self.lines[-1][-1] += data


def words(figure):
    assert png(figure).startswith(b"\x89PNG")  # text that is read as maths would raise
    texts = figure.findobj(lambda artist: hasattr(artist, "get_text"))
    return " ".join(" ".join(text.get_text() for text in texts).split())


def test_a_batch_is_a_table_of_its_ends_and_builds_no_other_row():
    answers, built = tp.explain(LOAN, PEOPLE), set()
    page = Page(Results(OnDemand(lambda row: built.add(row) or answers[row], 60)))
    assert built == {*range(10), *range(55, 60)}
    assert [line[0] for line in page.lines] == [
        "row",
        *map(str, range(10)),
        "... 45 more answers in to_frame()",
        *map(str, range(55, 60)),
    ]
    assert page.lines[2][:3] == ["1", "no", f"age is 21 and {MATHS} is a"]
    assert "b" not in page.tags and page.text.count("This assumes") == 1


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (lambda rows: tp.explain(NEURON, rows, flips=1), "force the class within 1 flip"),
        (lambda rows: tp.explain(NEURON, rows, why_not=True), "can alter the class"),
        (lambda rows: tp.explain(NEURON, rows, precision=0.7), "(certified)"),
        (lambda rows: tp.explain(NEURON, rows, top=2), "x0 is 0: 3"),
        (lambda rows: tp.recourse(NEURON, rows, label=1), "give class 1"),
        (lambda rows: tp.bounds(NEURON, around=rows, flips=1), "within 1 flip of the row"),
        (lambda rows: tp.verify(NEURON, around=rows, flips=1), "2 rows: 0 proved, 2 refuted"),
        (lambda rows: tp.robustness(tp.Neuron([1] * 3, 9), rows), "cannot be changed"),
        (lambda rows: tp.relevance(NEURON, rows), "x0, x2"),
    ],
)
def test_a_table_says_what_its_lines_claim(ask, said):
    assert said in Page(ask([[1, 0, 0], [0, 0, 0]])).text


def test_a_widened_row_says_only_what_differs():
    features = [tp.Numeric(name, 0, 9, "int", inferred=True) for name in ("p", "q", "r")]
    answers = tp.explain(
        tp.Model(features, [tp.Layer([[1, 1, 1]], [-9])]), [[1] * 3] * 2 + [[12] * 2 + [1]]
    )
    for text in (str(answers), repr(answers), Page(answers).text):
        assert text.count("r from 0 to 9") == 1 and text.count("q from 0 to 12") == 1


def test_the_command_gives_a_batch_its_measure_once(tmp_path, capsys):
    tp.save(LOAN, model := tmp_path / "model.json")
    PEOPLE.to_csv(rows := tmp_path / "rows.csv", index=False)
    assert main(["explain", str(model), str(rows), "--precision", "0.9"]) == 0
    out = capsys.readouterr().out
    assert out.count("Probabilities take") == out.count("This assumes") == 1


@pytest.mark.parametrize(
    ("neuron", "text"),
    [
        (NEURON, "3*x0 + 2*x1 - 4*x2 >= 1"),
        (tp.Neuron([-1, 0, 0.5], 0, strict=True, names=["a b", "c", "d"]), "-`a b` + 0.5*d > 0"),
        (tp.Neuron([], 1), "0 >= 1"),
        (tp.Neuron([0.1, 0.7], 0.8), "0.1*x0 + 0.7*x1 >= 0.8  (each number is a float64)"),
        (tp.Neuron([Fraction(1, 3)], "0.1"), "1/3*x0 >= 0.1"),
        (tp.Neuron([1], 1, classes="ny"), "x0 >= 1  (class y if so, otherwise n)"),
    ],
)
def test_a_neuron_prints_as_its_inequality(neuron, text):
    assert repr(neuron) == str(neuron) == text


def test_a_printed_inequality_decides_as_the_neuron_does(tmp_path):
    random = Random(0)
    for _ in range(40):
        values = random.choice([(0, 1), (-1, 1), (1, 0)])
        weights = [random.choice([0, 1, -1, 3, -(2**70)]) for _ in range(3)]
        layer = tp.Layer([weights], [random.randint(-2, 2)])
        ties = random.choice(["first", "last"])
        model = tp.Model([tp.Binary(name, values) for name in "abc"], [layer], ties=ties)
        tp.save(model, tmp_path / "model.json")
        text = str(tp.load(tmp_path / "model.json"))
        for row in product(values, repeat=3):
            assert eval(text, dict(zip("abc", row, strict=True))) == model.predict([row])[0]


WIDE = tp.Neuron(range(1, 601), 600 * 601 // 4)
ONES = [1] * 600


@pytest.mark.parametrize(
    "ask",
    [
        lambda: tp.explain(WIDE, ONES),
        lambda: tp.explain(WIDE, ONES, why_not=True),
        lambda: tp.explain(WIDE, ONES, widen=True),
        lambda: tp.robustness(WIDE, ONES),
        lambda: tp.recourse(WIDE, ONES, label=0),
        lambda: tp.coverage(WIDE, [ONES]),
        lambda: tp.relevance(tp.Neuron(ONES, 600), ONES),
        lambda: tp.verify(tp.Neuron(ONES, 600), then=0),
        lambda: tp.verify(WIDE, dict.fromkeys(WIDE.names, 1), then=1),
        lambda: tp.verify(tp.Neuron([0] * 600, 1), ignores=list(WIDE.names)),
    ],
)
def test_a_long_sentence_says_that_it_is_cut_and_the_table_is_whole(ask):
    answer = ask()
    assert len(str(answer)) < 1000 and "in the JSON" in str(answer)
    printed = len(set(re.findall(r"x\d+", str(answer))))
    for whole in (str(answer.to_json()), str(answer.records())):
        assert "in the JSON" not in whole and len(set(re.findall(r"x\d+", whole))) > 150 > printed


def test_what_is_cut_is_counted():
    why = tp.explain(WIDE, ONES)
    [more] = re.findall(r"(\d+) more in the JSON", str(why))
    assert str(why).count("=1") + int(more) == len(why.reason)
    [more] = re.findall(r"\+ \.\.\. \[(\d+) more in \.weights\] >= 90150$", str(WIDE))
    assert str(WIDE).count("x") + int(more) == 600


def test_a_list_of_all_reasons_is_printed_whole():
    why = tp.explain(tp.Neuron([1] * 150, 149), [1] * 150, k=None)
    assert str(why).count("=1") == 150 * 149
    assert repr(why).count("\n") == 35 and "117 more lines" in repr(why)


def test_steps_are_an_iterator_that_a_picture_does_not_use_up():
    steps = tp.tighten(NEURON)
    first = next(steps)
    upper, lower = steps.plot().axes[0].lines
    every = [first, *steps]
    assert iter(steps) is steps and every == list(tp.tighten(NEURON))
    assert list(lower.get_ydata()) == [step.lower / 8 for step in every]
    assert list(upper.get_ydata()) == [step.upper / 8 for step in every]
    assert lower.get_ydata()[-1] == upper.get_ydata()[-1] == 0.5
    assert MATHS in words(tp.tighten(tp.Neuron([1], 1, classes=[0, MATHS])).plot())


def test_an_estimate_is_drawn_clear_of_the_bounds():
    found = tp.bounds(NEURON, tree="best-first", steps=1, samples=100)
    [axes] = found.plot().axes
    ends = [float(end) for each in found for end in reversed(each.probability)]
    assert [bar.get_width() for bar in axes.patches] == ends
    for line, each in zip(axes.lines, found, strict=True):
        assert tuple(line.get_xdata()) == each.estimate[:2]
        height = line.get_ydata()[0]
        assert not any(0 <= height - bar.get_y() <= bar.get_height() for bar in axes.patches)


def test_factors_influences_and_reasons_are_drawn_with_their_scope():
    row = {"age": 30, MATHS: MATHS}
    factors = tp.explain(LOAN, row, top=2).plot()
    assert [bar.get_width() for bar in factors.axes[0].patches[::2]] == [60, 35]
    influences = tp.inspect(NEURON).plot().axes[0]
    assert [bar.get_width() for bar in influences.patches[::2]] == [0.5] * 3
    reason = tp.explain(LOAN, row, widen=True).plot()
    assert "54 or less" in words(reason)
    for figure in (factors, reason, tp.inspect(LOAN).plot(), tp.bounds(LOAN).plot()):
        assert "This assumes age from 18 to 90" in words(figure) and MATHS in words(figure)
        assert figure.canvas.manager is None and figure._repr_png_().startswith(b"\x89PNG")
    assert "6 of the 60 answers" in words(tp.explain(LOAN, PEOPLE).plot())


@pytest.mark.parametrize(
    "command", ["explain", "explain ROWS --image 3x1", "bounds", "bounds --tree input", "inspect"]
)
def test_the_command_draws(command, tmp_path, capsys):
    tp.save(NEURON, model := tmp_path / "model.json")
    np.save(rows := tmp_path / "rows.npy", np.eye(2, 3, dtype=int))
    name, *options = (str(rows) if word == "ROWS" else word for word in command.split())
    assert main([name, str(model), *options, "-o", str(picture := tmp_path / "a.png")]) == 0
    assert picture.read_bytes().startswith(b"\x89PNG") and "lass" in capsys.readouterr().out


def test_a_command_with_no_picture_says_so(tmp_path, capsys):
    tp.save(NEURON, model := tmp_path / "model.json")
    assert main(["robustness", str(model), "-o", str(tmp_path / "a.png")]) == 2
    assert "draws no picture" in capsys.readouterr().err and not (tmp_path / "a.png").exists()


def test_check_counts_the_reasons_that_it_does_not_print():
    neuron = tp.Neuron([1] * 10, 5)
    checked = tp.check(neuron, tp.certify(neuron, tp.explain(neuron, k=None)[1]))
    assert checked and len(str(checked)) < 600
    assert "and 248 more in the certificate" in str(checked)  # 4 of the 252 are printed
