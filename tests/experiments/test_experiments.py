"""The study, the comparison, and work that is spread over processes."""

import csv
import json
import os
import signal
import threading
import time

import numpy as np
import onnx
import pytest
from distributed import LocalCluster
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, onnx_graphs, strategies
from threshproof.cli import main
from threshproof.core.budget import Budget, Stopped
from threshproof.experiments import mnist, network_study, order_study, pair_study
from threshproof.experiments.comparison import race, runs
from threshproof.experiments.comparison.verifiers import plain_verdict
from threshproof.queries.workers import on_cluster


def test_the_study(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pair_study, "_CHECK_SECONDS", {"sparse": 3, "dense": 3})
    monkeypatch.setattr(pair_study, "_SAMPLE", 2)
    assert main(["study", "--out", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    for kind in ("sparse", "dense"):
        assert found[kind]["accuracy"] > 0.98 and found[kind]["crosscheck"]["agree"]
        assert [len(result["reasons"]) for result in found[kind]["reasons"]] == [3, 3]
    assert found["sparse"]["weights"] < 50 < found["median_sizes"]["certain"]
    assert all(os.path.getsize(path) > 1000 for path in found["files"]) and len(found["files"]) == 7


def test_the_other_studies(tmp_path, monkeypatch):
    monkeypatch.setattr(order_study, "combinations", lambda *_: [(0, 1)])
    assert order_study.study(tmp_path).facts["wins"] == {
        "best-first": 1,
        "depth-first": 0,
        "input": 0,
    }
    train = mnist.network
    monkeypatch.setattr(mnist, "network", lambda: train(hidden=6, epochs=1))
    monkeypatch.setattr(network_study, "_DIGITS", [1])
    monkeypatch.setattr(network_study, "_BOXES", [1, 20])
    monkeypatch.setattr(network_study, "_REASON_SECONDS", 2)
    facts = network_study.study(tmp_path).facts
    [row], [noisy] = facts["rows"], facts["tightening"]
    assert len(row["likely"]["reasons"][0]) < len(row["reason"]["reasons"][0])
    assert noisy["bounds"][0]["lower"] <= noisy["estimate"]["high"]
    assert 0 < row["robustness"]["flips"]["lower"] <= len(row["reason"]["reasons"][0]) < 784


def test_compare_checks_resumes_and_catches_a_wrong_count(tmp_path):
    methods = ["default", "best-first", "sat", "smt", "enumeration", "dd"]
    options = {"families": ["ties"], "sizes": [7], "methods": methods, "run_seconds": 60, "gap": 0}
    first = race.compare(tmp_path, **options)
    with open(tmp_path / "results.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert first.status == 0 and [(row["method"], row["end"]) for row in rows] == [
        (m, "done") for m in methods
    ]
    assert (
        len({(row["lower"], row["upper"]) for row in rows}) == 1
        and "z3-solver" in rows[3]["versions"]
    )
    assert first.facts["quality"][0]["our reason"] == "0.0%"
    stored = sorted((tmp_path / "runs").iterdir())
    stored[0].unlink()
    stored[1].write_text(
        json.dumps(json.loads(stored[1].read_text()) | {"trace": [[0.1, "0x1", "0x1"]]})
    )
    second = race.compare(tmp_path, **options)
    assert (second.facts["resumed"], second.status) == (5, 1)


def test_verifiers_race_on_rows_and_a_conflict_is_caught(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tp.save(
        tp.Model([tp.Numeric(x, 0, 9, "int") for x in "ab"], [tp.Layer([[1, 1]], [-9])]), "m.json"
    )
    (tmp_path / "rows.csv").write_text("a,b\n1,1\n4,4\n")
    words = "compare m.json --around rows.csv --epsilon a=1 --method default --method sat --json"
    assert main(words.split()) == 0
    found = json.loads(capsys.readouterr().out)
    assert [run["end"] for run in found["results"]] == ["proved"] * 2 + ["refuted"] * 2
    assert os.path.getsize("comparison/cactus.png") > 1000
    stored = next(x for x in tmp_path.glob("comparison/runs/*") if "refuted" in x.read_text())
    stored.write_text(stored.read_text().replace("refuted", "proved"))
    assert main(words.split()[:-1]) == 1
    assert "INCONSISTENT answers on: row 1." in capsys.readouterr().out


def test_verifiers_race_on_instances(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = "h = MatMul(x, W); a = Add(h, b); s = Sign(a); l = Add(s, lift); t = Sign(l);"
    constants = {
        "W": [[1, 0, 1], [0, 1, -1]],
        "b": [-0.375] * 3,
        "lift": 0.1,
        "V": np.eye(3).tolist(),
    }
    onnx.save(onnx_graphs.parsed(f"{body} y = MatMul(t, V)", **constants), "net.onnx")
    lines = [f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1", "Y_2")]
    lines += [f"(assert (<= X_{i} 2)) (assert (>= X_{i} -2))" for i in range(2)]
    (tmp_path / "spec.vnnlib").write_text("\n".join([*lines, "(assert (>= Y_0 5))"]))
    (tmp_path / "bad.vnnlib").write_text("(assert")
    (tmp_path / "list.csv").write_text("net.onnx,spec.vnnlib,60\nnet.onnx,bad.vnnlib,60\n")
    found = tp.compare("out", instances="list.csv", methods=["greedy"])
    assert [run["end"][:6] for run in found.facts["results"]] == ["proved", "error:"]
    assert found.status == 2 and "bad.vnnlib" in str(found)


@settings(max_examples=settings().max_examples // 2)
@given(strategies.any_models(kinds=("binary", "categorical", "int"), rounding=True), st.data())
def test_plain_cp_sat_is_right(model, data):
    pytest.importorskip("ortools")
    row, flips = data.draw(strategies.points(model)), data.draw(st.integers(0, 3))
    claim = tp.verify(model, around=model.scope.values(row), flips=flips).claim
    near = [
        brute.possible(model, p) for p in brute.allowed(model) if brute.distance(p, row) <= flips
    ]
    own = brute.decide(model, row)
    truth = "proved" if all(each == [own] for each in near) else "rounding"
    try:
        found = plain_verdict(claim, Budget())
    except Stopped as stop:
        found = stop.limit
    assume(found != "method limit")  # its sums are past 64 bits
    assert found == ("refuted" if any(own not in each for each in near) else truth)


def test_a_run_is_held_to_its_limits():
    model = race.write_json(tp.Neuron(np.random.default_rng(0).normal(size=200), 0))
    assert runs.run_task(runs.Task(model, "depth-first", 0, 0.2, 2000, ""))["end"] == "time limit"
    assert runs.run_task(runs.Task(model, "best-first", 0, 60, 10, ""))["end"] == "memory limit"


def batch():
    random = np.random.default_rng(0)
    layers = [random.integers(-3, 4, shape) for shape in ((8, 4), (4, 3))]
    model = tp.from_arrays(layers, [[0] * 4, [0] * 3], activation="sign", domain="binary")
    rows = random.integers(0, 2, (64, 8))
    rows[5, 0] = 9
    return model, rows


def test_jobs_give_what_one_process_does():
    model, rows = batch()
    assert tp.explain(model, rows, jobs=2).to_json() == tp.explain(model, rows).to_json()


def test_a_cluster_that_loses_a_worker_gives_what_one_process_does(tmp_path, capsys):
    model, rows = batch()
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(
        **settings, local_directory=str(tmp_path), worker_dashboard_address="127.0.0.1:0"
    ) as cluster:
        victim, finished, killed = cluster.workers[0], threading.Event(), []

        def kill_midway():
            while not finished.is_set():
                state = cluster.scheduler.workers.get(victim.worker_address)
                if state and state.processing:
                    killed.append(victim.pid)
                    return os.kill(victim.pid, signal.SIGTERM)
                time.sleep(0.005)
            return None

        threading.Thread(target=kill_midway).start()
        with on_cluster(cluster.scheduler_address):
            spread = tp.explain(model, rows, k=None, jobs=-1)
        finished.set()
        assert killed and spread.to_json() == tp.explain(model, rows, k=None).to_json()
        tp.save(model, tmp_path / "model.json")
        (tmp_path / "suite.toml").write_text(
            "".join(f'[[property]]\nignores = "x{i}"\n' for i in range(4))
        )
        suite = ["verify", str(tmp_path / "model.json"), "--suite", str(tmp_path / "suite.toml")]
        remote = ["--cluster", cluster.scheduler_address]
        outputs = [(main(suite + extra), capsys.readouterr().out) for extra in ([], remote)]
        assert outputs[0] == outputs[1]
        race_ = [
            "compare",
            "--family",
            "ties",
            "--sizes",
            "5",
            "--method",
            "graph",
            "--out",
            str(tmp_path),
        ]
        assert main(race_ + remote) == 0


@pytest.mark.parametrize("part", ["train", "test"])
def test_mnist_ships_whole(part):
    pixels, labels = mnist.load(part)
    assert pixels.shape == ({"train": 60_000, "test": 10_000}[part], 784) and set(labels) == set(
        range(10)
    )
