"""The races of enumerators and of encodings."""

import json
import sys
import threading
import time
from itertools import product

import pytest

import threshproof as tp
from tests.support import brute
from threshproof.experiments.comparison.enumerator_race import _faults

NEURON = tp.Neuron([3, 2, -4], 1, names=["a", "b", "c"])
REASONS = {
    0: [{"a": 0, "b": 0}, {"a": 0, "c": 1}, {"b": 0, "c": 1}],
    1: [{"a": 1, "b": 1}, {"a": 1, "c": 0}, {"b": 1, "c": 0}],
}


def ends(race):
    return {run["method"]: run["end"] for run in race.facts["results"]}


def test_enumerators_agree_and_only_ours_resume(tmp_path):
    def mine(model, label):
        print("noise")
        assert list(model.weights) == [3, 2, -4]
        for reason in reversed(REASONS[label]):
            yield {name: bool(value) for name, value in reversed(reason.items())}

    race = tp.compare(tmp_path, {"n": NEURON}, task="reasons", methods=["greedy", "sat", mine])
    assert [(run["end"], run["reasons"]) for run in race.facts["results"]] == [("done", 6)] * 3
    assert race.status == 0 and (tmp_path / "reasons-time.png").stat().st_size > 1000

    methods = [lambda _, label: REASONS[label][label:], "greedy"]
    race = tp.compare(tmp_path, {"n": NEURON}, task="reasons", methods=methods)
    assert (race.status, race.facts["resumed"], race.facts["consistent"]) == (1, 1, False)
    assert "lambda lacks {'a': 1, 'b': 1} for class 1; greedy lists it" in str(race)
    assert len(list(tmp_path.glob("runs/*"))) == 2


def test_a_repeated_or_extra_reason_is_named():
    lists = {"ours": [["0=0"], ["0=1"]], "f": [["0=0", "0=0"], ["0=1", "1=1 2=0"]]}
    assert list(_faults(NEURON, lists)) == [
        "f repeats {'a': 0} for class 0",
        "f lists {'b': 1, 'c': 0} for class 1; ours does not",
    ]


def test_a_function_that_goes_wrong_is_recorded(tmp_path):
    methods = [lambda *_: 1 / 0, lambda *_: sys.exit(0), lambda *_: [{"z": 1}]]
    race = tp.compare(tmp_path, {"n": NEURON}, task="reasons", methods=methods)
    found = ends(race)
    assert found["lambda"] == "error: ZeroDivisionError: division by zero"
    assert found["lambda 2"] == "error: SystemExit: 0"
    assert found["lambda 3"].startswith("error: class 0, reason 1") and "z" in found["lambda 3"]
    assert race.status == 2 and "no lists were compared" in str(race)

    methods = [lambda *_: time.sleep(600)]
    race = tp.compare(tmp_path, {"n": NEURON}, task="reasons", methods=methods, run_seconds=0.1)
    assert ends(race) == {"lambda": "time limit"}


def test_encodings_race_and_a_wrong_count_is_caught(tmp_path):
    neuron = tp.Neuron([5, 4, -3, 3, 2, 0], 5)
    count = sum(brute.decide(neuron, point) == 1 for point in product((0, 1), repeat=6))
    race = tp.compare(tmp_path, {"n": neuron}, task="encodings")
    assert race.status == 0 and list(ends(race)) == ["adder", "bdd", "totalizer"]
    for run in race.facts["results"]:
        header = f"p cnf {run['variables']} {run['clauses']}\n"
        assert header in tp.encode(neuron, to="cnf", encoding=run["method"])
        assert run["solutions"] == count
    stored = next(tmp_path.glob("runs/*"))
    run = json.loads(stored.read_text())
    run["answer"]["solutions"] += 1
    stored.write_text(json.dumps(run))
    assert tp.compare(tmp_path, {"n": neuron}, task="encodings").status == 1


def test_encodings_race_around_rows(tmp_path):
    options = {"around": [[1, 1, 1, 1], [1, 1, 0, 0]], "flips": 1, "methods": ["totalizer"]}
    race = tp.compare(tmp_path, {"n": tp.Neuron([1] * 4, 2)}, task="encodings", **options)
    assert [run["solutions"] for run in race.facts["results"]] == [0, 1]


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"task": "reason"}, "reasons"),
        ({"methods": [len]}, 'only with task="reasons"'),
        ({"task": "reasons", "methods": "sat"}, "must be a list"),
        ({"task": "reasons", "methods": ["bdd"]}, "greedy"),
        ({"task": "reasons", "methods": [lambda *_: LOCK]}, "cannot be sent"),
        ({"task": "reasons", "around": [0, 0, 0], "flips": 1}, "takes no rows"),
        ({"task": "verdicts"}, "rows to look around"),
    ],
)
def test_bad_options(tmp_path, options, words):
    with pytest.raises(tp.InputError, match=words):
        tp.compare(tmp_path, {"n": NEURON}, **options)
