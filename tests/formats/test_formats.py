"""Model files, tables and scorecards: what is saved comes back, and what is bad is named."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import threshproof as tp
from tests.support import brute, strategies
from threshproof.formats.document import read_json, write_json
from threshproof.formats.neuron_file import read_neuron, write_neuron
from threshproof.formats.opb import read_opb
from threshproof.formats.tables import read_table
from threshproof.model.derived import as_python

SAVED = Path(__file__).parents[1] / "saved"
CARD = "feature,bin,points\nage,young,0\nage,old,30\nrent,yes,-5.5\nrent,no,10\n"


def truth_table(model):
    return [brute.decide(model, point) for point in brute.points(model)]


@given(strategies.any_models(rounding=True))
def test_json_keeps_everything(model):
    assert read_json(write_json(model)) == model
    namespace = {"tp": tp}
    exec(f"copy = {as_python(model)}", namespace)
    assert truth_table(namespace["copy"]) == truth_table(model)


@given(strategies.neurons())
def test_neuron_and_opb_files_keep_the_function(neuron):
    for copy in (read_neuron(write_neuron(neuron)), read_opb(tp.encode(neuron, to="opb"))):
        assert (copy.names, truth_table(copy)) == (neuron.names, truth_table(neuron))


def test_files_of_format_version_1_still_open():
    model = tp.load(SAVED / "model-v1.json")
    assert model.names == ("job", "age", "income", "owns") and len(model.rules) == 1
    assert tp.explain(model, ["clerk", None, 2.5, True]).label == "yes"
    assert tp.check(model, json.loads((SAVED / "certificate-v1.json").read_text()))


def test_a_format_that_would_lose_something_refuses_and_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.neuron"
    tp.save(tp.Neuron([1], 1), path)
    with pytest.raises(tp.InputError, match="lose this model's feature names"):
        tp.save(tp.Neuron([2], 1, names=["a"]), path)
    assert tp.load(path).weights == (1,) and list(tmp_path.iterdir()) == [path]


def document(**changes):
    return json.dumps(json.loads(write_json(tp.Neuron([1, 2], 1))) | changes)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.neuron", "size: 2\nweights: 1 nan\nthreshold: 1", "line 2: weights: number 2: 'nan'"),
        ("m.neuron", "size: 3\nweights: 1 2\nthreshold: 1", "there are 2, but size is 3"),
        ("m.neuron", "size: 1\nweights: 1", "'threshold' is missing"),
        ("m.neuron", "size: 1\nweights: 1e999999999\nthreshold: 1", "exponent"),
        ("m.neuron", "size: 1\nweights: 0,5\nthreshold: 1", "comma"),
        ("m.neuron", "size: 1\nweigths: 1", "line 2: .*did you mean 'weights'"),
        ("m.xlc", "1\n0\n0\n1\n3 1 2", "line 5: it announces 3 scores"),
        ("m.xlc", "1\n0\n1\n0\n", "line 3: real features"),
        ("m.opb", "+1 x1 >= 1 ;\n+1 x2 >= 1", "line 2: expected a constraint that ends in"),
        ("m.opb", "+1 x1 >= 1\n+1 x2 >= 1 ;", "line 1: expected >=, <= or ="),
        ("m.opb", "+1 x1 x2 >= 1 ;", "line 1: .* no product"),
        ("m.opb", "+1 x1 +2 >= 1 ;", "expected a variable"),
        ("m.opb", "min: +1 x1\n+1 x1 >= 1 ;", "line 1: the objective does not end"),
        ("m.opb", "soft: 3 ;\n[2] +1 x1 >= 1 ;", "soft constraints"),
        ("m.opb", "+1 x99999999999 >= 1 ;", "limit"),
        ("m.json", "[" * 100_000, "nested too deeply"),
        ("m.json", '{"format": 1', "line 1, column 13"),
        ("m.json", document(version=4), "version 4"),
        (
            "m.json",
            document(layers=[{"weights": [[1, float("nan")]], "biases": [0]}]),
            r"layers\[0\].*nan",
        ),
        ("m.json", document(layers=[{"weights": [[1]], "biases": [0]}]), "1 weights for 2 inputs"),
        ("m.json", document(layers=[{"weights": [[1, 2]]}]), "'biases' is missing"),
        ("m.json", document(rules=["x7 > 0"]), "no feature 'x7'"),
        ("m.txt", "", "convert"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_model_file_names_the_place_and_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(tp.InputError, match=f"{name}: .*{message}"):
        tp.load(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "age,rent\nold,no\nyoung,yes\n",
        "\ufeffRENT;Age;note\r\nNo;OLD;a, b\r\n\r\n;;\r\n yes ; young ;\r\n",
        "Applicants, by age\nsep=\t\n\nid\tage\trent\n1\told\tno\n2\tyoung\tyes",
        '"rent", "age"\n"no", "old"\n"yes", "young"\n',
        "rent|age|\rno|old|\ryes|young|\r",
    ],
)
def test_rows_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "card.csv").write_text(CARD)
    model = tp.from_scorecard(tmp_path / "card.csv", cutoff=30)
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(text.encode()))
    results = tp.explain(model, read_table(tmp_path / "rows.csv.gz", model.names))
    assert [result.point for result in results] == [(1, 1), (0, 0)]


def test_a_bad_row_is_named_and_the_others_are_answered(tmp_path):
    (tmp_path / "rows.csv").write_text("x1,x0\n1,0\n\n2,0\n1\n1,1\n")
    neuron = tp.Neuron([1, 1], 2)
    good, wrong, short, last = tp.explain(neuron, read_table(tmp_path / "rows.csv", neuron.names))
    assert (good.label, last.label, last.row) == (0, 1, 3)
    assert (
        "row 1 (" in wrong.error and "line 4): column 'x1': '2' is not one of 0, 1" in wrong.error
    )
    assert "line 5): it has 1 cells" in short.error


def test_every_container_of_rows_gives_the_same():
    neuron = tp.Neuron([3, 2, -4], 1, names="abc")
    frame = pd.DataFrame({"c": [1.0], "extra": ["?"], "a": [True], "b": [0]})
    singles = [[1, 0, 1], (1, 0, 1), np.array([1, 0, 1]), {"b": 0, "a": 1, "c": "1"}, frame.iloc[0]]
    tables = [frame, [[1, 0, 1]], np.array([[1.0, 0, 1]]), frame.to_dict("records")]
    found = [tp.explain(neuron, row) for row in singles] + [
        tp.explain(neuron, t)[0] for t in tables
    ]
    assert [result.reason for result in found] == [{"b": 0, "c": 1}] * 9
    assert tp.explain(neuron, frame).to_frame()["reason"].tolist() == ["c is 1 and b is 0"]
    with pytest.raises(tp.InputError, match="no column for 'b'"):
        tp.explain(neuron, frame.drop(columns="b"))


def test_a_row_outside_a_range_widens_it():
    model = tp.Model([tp.Numeric("a", 0, 1), tp.Numeric("b", 0, 1)], [tp.Layer([[1, 1]], [-3])])
    result = tp.explain(model, {"a": 7, "b": -2})
    assert (result.label, result.reason, result.ranges) == (
        1,
        {"a": 7},
        {"a": (0, 7), "b": (-2, 1)},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CARD + "rent,NO,3\n", "line 6: 'rent' has the bin 'NO' twice"),
        (CARD + "rent,maybe,x\n", "line 6: points: 'x'"),
        (CARD.replace(",", ";").replace("5.5", "5,500"), "line 4: points: '-5,500' could be"),
        (CARD.replace("points", "score"), "no column for 'points'"),
        (CARD + "rent.,maybe,3\n", "'rent.' has one bin; check its spelling"),
        (CARD + "Total,,34.5\n", "'Total' is not a feature"),
        (CARD + 'rent,"open,1\nage,x,2\n', "line 6: check the quotes"),
    ],
)
def test_a_bad_scorecard(tmp_path, text, message):
    (tmp_path / "card.csv").write_text(text)
    with pytest.raises(tp.InputError, match=f"card.csv: .*{message}"):
        tp.from_scorecard(tmp_path / "card.csv", cutoff=1)


def test_a_scorecard_may_have_merged_cells_and_base_points():
    rows = [["base", None, 100], ["age", "young", 0], [None, "old", 30]]
    model = tp.from_scorecard(pd.DataFrame(rows, columns=["Feature", "Bin", "Points"]), cutoff=130)
    assert (model.names, truth_table(model)) == (("age",), [0, 1])


@given(
    strategies.st.integers(0, 2**32),
    strategies.st.sampled_from(["step", "sign"]),
    strategies.st.booleans(),
)
def test_arrays_compute_what_numpy_does(seed, activation, is_sign):
    random = np.random.default_rng(seed)
    weights, biases = (
        [random.integers(-2, 3, s) for s in shapes] for shapes in ([(4, 3), (3, 3)], [3, 3])
    )
    model = tp.from_arrays(
        weights, biases, activation=activation, domain="sign" if is_sign else "binary"
    )
    inputs = np.array([list(model.scope.values(point).values()) for point in brute.points(model)])
    hidden = np.where(inputs @ weights[0] + biases[0] >= 0, 1, -(activation == "sign"))
    assert truth_table(model) == (hidden @ weights[1] + biases[1]).argmax(axis=1).tolist()


def test_a_rule_whose_value_is_a_list_is_refused(tmp_path):
    saved = json.loads((SAVED / "model-v1.json").read_text())
    (tmp_path / "m.json").write_text(json.dumps(saved | {"rules": [["in", "age", [["0"]]]]}))
    with pytest.raises(tp.InputError, match=r"'age'.*is not a number"):
        tp.load(tmp_path / "m.json")
