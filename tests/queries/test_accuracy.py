"""Labels, a batch's totals and arrays of epsilons, against trying every input."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import threshproof as tp
from threshproof.cli import main
from threshproof.core.budget import Limit
from threshproof.results.robustness import RowVerdicts, Unreached

GRID = np.array(list(product(range(6), repeat=4)))


def case(seed):
    """A network with no ties, its classes by plain arithmetic, and rows with some wrong labels."""
    draw = np.random.default_rng(seed)
    first, last = draw.integers(-2, 3, (4, 4)), draw.integers(-2, 3, (4, 3))
    biases = [0.5 - 3 * first.sum(axis=0), np.array([0, 0.25, 0.5])]
    model = tp.from_arrays([first, last], biases, activation="sign", domain=(0, 5))

    def classes(x):
        return (np.sign(x @ first + biases[0]) @ last + biases[1]).argmax(axis=1)

    rows = draw.integers(0, 6, (12, 4))
    return model, classes, rows, (classes(rows) + (draw.random(12) < 0.3)) % 3


def near(row, epsilon):
    return GRID[(abs(GRID - row) <= epsilon).all(axis=1)]


@pytest.mark.parametrize("seed", range(8))
def test_the_shares_are_those_of_brute_force(seed):
    model, classes, rows, labels = case(seed)
    epsilon = np.random.default_rng(seed).integers(0, 3, 4)
    found = tp.verify(model, around=rows, epsilon=epsilon, labels=labels)
    holds = np.array([len(set(classes(near(row, epsilon)))) == 1 for row in rows])
    correct = classes(rows) == labels
    assert list(map(bool, found)) == holds.tolist()
    assert (found.accuracy, found.certified_accuracy) == (correct.mean(), (correct & holds).mean())
    assert f"12 rows: {holds.sum()} proved, {12 - holds.sum()} refuted, 0 unknown." in repr(found)
    assert str(found).count("That class is wrong") == 12 - correct.sum()


def test_rows_with_no_sure_class_count_against_both():
    from sklearn.linear_model import LogisticRegression

    source = LogisticRegression().fit([[-1.0, 0.5], [1.0, -0.5]], [0, 1])
    source.coef_, source.intercept_ = np.array([[0.1, 0.1]]), np.array([0.0])
    model = tp.from_sklearn(source, data=np.array([[-1.5, -1.5], [1.5, 1.5]]))
    rows = [[1.0, 1.0], [0.3, -0.3], ["what", 1.0], [0.01, 0.0]]
    found = tp.verify(model, around=rows, epsilon=0.1, labels=[1, 0, 1, 1])
    assert found[1].label is None
    assert (found.accuracy, found.certified_accuracy) == (0.5, 0.25)
    assert "4 rows: 1 proved, 1 refuted, 1 unknown, 1 not read." in str(found)
    late = RowVerdicts([found[0], Unreached(row=1, stopped=Limit.TIME)], None, has_labels=True)
    assert (late.accuracy, late.certified_accuracy, late.totals.unknown) == (0.5, 0.5, 1)
    assert tp.verify(model, around=rows, epsilon=0.1).accuracy is None


def test_the_command_agrees_with_the_function(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model, _, rows, labels = case(1)
    frame = pd.DataFrame(rows, columns=model.names).assign(digit=labels)
    found = tp.verify(model, around=frame, epsilon=[1, 0, 0, 2], labels="digit")
    tp.save(model, "m.json")
    frame.to_csv("rows.csv", index=False)
    np.save("y.npy", labels)
    np.save("e.npy", [1, 0, 0, 2])
    line = "verify m.json --around rows.csv --epsilon e.npy --labels"
    main(f"{line} digit".split())
    assert capsys.readouterr().out == f"{found}\n"
    main(f"{line} y.npy --json".split())
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(found.to_json()))
    main(f"{line} y.npy -o out.csv".split())
    assert capsys.readouterr().err == f"{found.totals}\n"
    assert pd.read_csv("out.csv")["label"].tolist() == labels.tolist()
    assert main(f"{line} digit --epsilon 1".split()) == 2
    assert main(["verify", "m.json", "--then", "0", "--labels", "digit"]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0] * 11}, "11 labels for 12 rows"),
        ({"labels": [0] * 11 + [7]}, "the label of row 11: 7 is not one of"),
        ({"labels": np.zeros((12, 3))}, "one class for each row"),
        ({"labels": "y"}, "labels: no column for 'y'"),
        ({"epsilon": [1, 1, 1]}, r"epsilon has shape \(3,\), and the model's input has shape \(4,"),
        ({"epsilon": np.ones((12, 4))}, "epsilon has shape"),
        ({"epsilon": [1, 1, -1, 1]}, "epsilon of 'x2': it must be 0 or more"),
        ({"epsilon": np.array([1, 1, 1, np.nan])}, "epsilon of 'x3'"),
    ],
)
def test_bad_labels_and_arrays_are_refused(options, message):
    model, _, rows, _ = case(0)
    with pytest.raises(tp.InputError, match=message):
        tp.verify(model, around=rows, **{"epsilon": 1} | options)


def test_every_question_takes_an_array(tmp_path):
    model, classes, rows, _ = case(2)
    row, array = rows[0], np.array([[[2, 0], [1, 3]]])
    named = dict(zip(model.names, [2, 0, 1, 3], strict=True))
    counts = np.bincount(classes(near(row, array.ravel())), minlength=3)
    found = tp.bounds(model, around=row, epsilon=array)
    assert [each.count.lower for each in found] == counts.tolist()
    for ask in (
        lambda e: tp.explain(model, row, epsilon=e).to_json(),
        lambda e: tp.encode(model, to="opb", around=row, epsilon=e),
        lambda e: tp.certify(model, tp.verify(model, around=row, epsilon=e)),
    ):
        assert ask(array) == ask(named)
    tp.report(model, rows[:1], epsilon=array, path=tmp_path / "page.html")
    assert "within 2 in x0, 0 in x1" in (tmp_path / "page.html").read_text()
