"""Real models with known answers."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import threshproof as tp
from threshproof.circuit.lowering import compiled, exact_class
from threshproof.experiments import mnist
from threshproof.formats.tables import read_table


@pytest.mark.parametrize("name", ["example", "votes", "tictactoe", "digits-0-1-sparse"])
def test_sparse_neurons(reference, expected, name):
    neuron, known = tp.load(reference / f"neurons/{name}.neuron"), expected["neurons"][name]
    assert (len(neuron.weights), neuron.weights.count(0)) == (
        known["inputs"],
        known["zero_weights"],
    )
    count = known["passing_inputs_over_nonzero_weights"] << known["zero_weights"]
    assert tp.bounds(neuron)[1].count == (count, count) == list(tp.tighten(neuron))[-1][:2]
    assert tp.diagram(neuron).count == count
    results = tp.explain(neuron, k=None)
    for result, side, counted in zip(
        results, ("failing", "passing"), tp.inspect(neuron).reasons, strict=True
    ):
        assert len(result.reasons) == counted == known[f"{side}_reasons"]
        assert len(result.reason) == known[f"shortest_{side}"]
    assert tp.check(neuron, tp.certify(neuron, [*results, *tp.bounds(neuron)]))
    checked = tp.crosscheck(neuron, time_limit=400)
    assert checked.agree and checked.complete


@pytest.mark.parametrize("name", ["digits-0-1-dense", "digits-3-8-dense"])
def test_dense_neurons(reference, expected, name):
    neuron, known = tp.load(reference / f"neurons/{name}.neuron"), expected["neurons"][name]
    assert neuron.weights.count(0) == known["zero_weights"]
    (lower, upper), (low, high) = (
        tp.bounds(neuron, gap=1e-7)[1].probability,
        known["passing_probability_within"],
    )
    assert low <= lower <= upper <= high


def test_truncating_votes(reference):
    votes = tp.load(reference / "neurons/votes.neuron")
    diagram = tp.diagram(votes, decimals=3, truncate=True)
    assert (
        diagram.count == 42_971 and 3 <= diagram.changed.count.lower == diagram.changed.count.upper
    )


@pytest.mark.parametrize("name", ["house-votes-84", "corral", "german", "adult"])
def test_naive_bayes_files(reference, expected, name):
    model = tp.load(reference / f"xlc/{name}.xlc")
    rows = read_table(reference / f"xlc/{name}.csv", model.names)
    for engine in ("greedy", "sat")[: 1 if name == "german" else 2]:
        results = tp.explain(model, rows, k=None, engine=engine, time_limit=400)
        assert [result.label for result in results] == expected["xlc"][name]["classes"]
        assert [len(result.reasons) for result in results] == expected["xlc"][name]["reasons"]


def test_the_scorecard(reference):
    card, stricter = (
        tp.from_scorecard(reference / "tabular/scorecard.csv", cutoff=c) for c in (70, 71)
    )
    assert [result.count for result in tp.bounds(card)] == [(45, 45), (27, 27)]
    assert tp.diff(card, stricter).violations.count == (6, 6)
    applicant, frozen = ["25-39", "low", "one", "rent"], ["age", "late"]
    reasons = tp.explain(card, applicant, k=None).reasons
    assert list(map(set, reasons)) == [{"income", "late"}, {"age", "income", "housing"}]
    assert tp.recourse(card, applicant, frozen=frozen).changes == {"income": "high"}
    everyone = tp.recourse(card, list(product(*(f.values for f in card.features))), frozen=frozen)
    assert [result.outcome for result in everyone].count("impossible") == 12


def test_networks(reference, expected):
    for name, known in expected["networks"].items():
        path = reference / f"networks/{name}.onnx"
        model = tp.from_onnx(path, domain="binary")
        inputs = np.random.default_rng(0).integers(0, 2, (20, len(model.features)))
        network = compiled(model)
        session = onnxruntime.InferenceSession(path.read_bytes())
        feed = {session.get_inputs()[0].name: inputs.astype(np.float32)}
        classes = session.run(None, feed)[0].argmax(axis=1).tolist()
        assert [network.possible(row) for row in inputs.tolist()] == [[own] for own in classes]
        if "rows" not in known:
            assert [result.count for result in tp.bounds(model)] == [
                (n, n) for n in known["class_counts"]
            ]
            continue
        rows = np.loadtxt(reference / "networks" / known["rows"], int, delimiter=",", skiprows=1)
        assert [exact_class(model, model.scope, row) for row in rows.tolist()] == known["classes"]
        counts = [
            result.count for result in tp.bounds(model, around=rows[:3], flips=known["flips"])
        ]
        assert counts == [
            (n, n) for row in known["class_counts_around_first_three_rows"] for n in row
        ]


def test_fewest_flips_on_a_wide_network_are_exact_and_certified(reference):
    model = tp.from_onnx(reference / "networks/mnist-784-100-10.onnx", domain="binary")
    results = tp.robustness(
        model, read_table(reference / "networks/rows-784.csv", model.names), time_limit=400
    )
    assert all(result.lower == result.upper for result in results)
    assert [result.lower > 2 for result in results[:3]] == [True, False, True]
    assert len(tp.check(model, tp.certify(model, results[:2])).claims) == 2


def test_the_shipped_mnist_is_what_the_script_makes(reference):
    made = runpy.run_path(Path(__file__).parents[1] / "scripts/pack_mnist.py")["packed"](
        reference / "mnist"
    )
    for part, size in (("train", 60_000), ("test", 10_000)):
        pixels, labels = mnist.load(part)
        assert len(labels) == size and (labels == made[f"{part}_labels"]).all()
        assert (np.packbits(pixels, axis=1) == made[f"{part}_pixels"]).all()
