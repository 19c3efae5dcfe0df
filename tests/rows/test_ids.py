"""A row keeps its identity in every answer about it."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

import threshproof as tp
from threshproof.display.tables import as_csv
from threshproof.formats.tables import read_table

MODEL = tp.Neuron([2, 1, 1], 2, names=["a", "b", "c"])
CELLS = {"a": [1, 7, 0], "b": [0, 0, 1], "c": [0, 1, 0]}  # the second row is bad
QUESTIONS = {
    "explain": tp.explain,
    "why not": lambda *given, **options: tp.explain(*given, why_not=True, **options),
    "relevance": tp.relevance,
    "robustness": tp.robustness,
    "bounds": lambda model, rows, **options: tp.bounds(model, around=rows, flips=1, **options),
}


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_every_output_has_the_id_beside_the_position(ask):
    ids = ["A-1", "A-2", "A-3"]
    by_index = ask(MODEL, pd.DataFrame(CELLS, index=ids))
    by_column = ask(MODEL, pd.DataFrame(CELLS | {"Loan No": ids}), id="loan no")
    assert by_index.to_json() == by_column.to_json()
    for result in by_index:
        assert result.id == ids[result.row] and str(result).lower().startswith(
            f"row a-{result.row + 1}:"
        )
        assert list(result.to_json().items())[:2] == [("row", result.row), ("id", result.id)]
    frame = by_index.to_frame()
    assert list(frame["id"]) == [ids[row] for row in frame["row"]]
    assert "id" not in ask(MODEL, pd.DataFrame(CELLS, index=[0, 1, 2])).to_frame()


def test_ids_reach_rows_that_are_answered_in_bulk_elsewhere_or_not_at_all():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 3)), columns=list("abc"))
    frame = frame.sample(frac=1, random_state=0)
    assert [each.id for each in tp.explain(MODEL, frame)] == list(frame.index)
    late = tp.relevance(MODEL, frame, time_limit=1e-9)[-1]
    assert str(late).startswith(f"Row {frame.index[-1]}: not answered")
    from joblib import parallel_config

    with parallel_config(backend="threading"):
        answers = tp.explain(MODEL, pd.DataFrame(CELLS, index=list("xyz")), rather_than=1, jobs=2)
    assert [str(each)[:6] for each in answers] == ["row x:", "row y:", "Row z:"]


@pytest.mark.parametrize(
    ("index", "name", "written"),
    [
        (pd.date_range("2024-05-01", periods=3), "2024-05-01 00:00:00", "2024-05-01 00:00:00"),
        (pd.MultiIndex.from_product([["x"], np.arange(3)]), "(x, 0)", ["x", 0]),
        (pd.Index([np.int64(5), np.str_("b"), 5], object), "5", 5),
        ([17.0, None, 2.5], "17", 17),
        ([2**64 + 1, 1, 1], str(2**64 + 1), 2**64 + 1),
        (["a\nb", "", ""], "'a\\nb'", "a\nb"),
    ],
)
def test_odd_ids_find_their_rows_again(index, name, written):
    frame = pd.DataFrame(CELLS, index=index)
    answers = tp.explain(MODEL, frame)
    assert answers[0].id == frame.index[0] == answers.to_frame()["id"][0]
    assert str(answers).startswith(f"Row {name}: class 1")
    assert json.loads(json.dumps(answers.to_json(), allow_nan=False))["results"][0]["id"] == written
    assert len(list(csv.DictReader(io.StringIO(as_csv(answers.records()))))) == 3


def test_ids_from_a_file_stay_text(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("a,b,c,ref\n1,0,0,007\n1,9,0,=1+1\n0,0,0,\n0,0\n")
    sheet = read_table(path, MODEL.names)
    answers = tp.explain(MODEL, sheet, id="ref")
    assert [each.id for each in answers] == ["007", "=1+1", "", ""]
    assert answers[1].error.startswith(f"row =1+1 ({path}, line 3): column 'b'")
    assert str(answers[2]).startswith("Row with no id (position 2): class 0")
    written = csv.DictReader(io.StringIO(as_csv(answers.records())))
    assert [line["id"] for line in written] == ["007", "'=1+1", "", ""]
    with pytest.raises(tp.InputError, match=r"rows\.csv: id: no column for 'key'"):
        tp.explain(MODEL, sheet, id="key")


def test_other_containers():
    frame = pd.DataFrame(CELLS, index=pd.Index(list("xyz"), name="ref"))
    assert str(tp.explain(MODEL, frame.iloc[0])).startswith("Row x: class 1")
    assert tp.explain(MODEL, pd.DataFrame(CELLS).iloc[2]).id is None
    assert tp.explain(MODEL, frame, id="ref")[2].id == "z"
    assert [each.id for each in tp.explain(MODEL, frame.to_numpy(), id="a")] == CELLS["a"]
    records = frame.reset_index().to_dict("records")
    assert tp.explain(MODEL, records[0], id="ref").to_json()["id"] == "x"
    assert [each.id for each in tp.explain(MODEL, [*records, [0, 0, 0]], id="ref")] == [*"xyz", ""]
    with pytest.raises(tp.InputError, match="no column for 'ref'"):
        tp.explain(MODEL, frame.to_numpy(), id="ref")
