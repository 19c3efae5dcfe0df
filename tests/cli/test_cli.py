"""The commands: their JSON, their exit statuses, and how they end."""

import csv
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import threshproof as tp
from threshproof.circuit.lowering import Goal
from threshproof.cli import main
from threshproof.core import budget

COMMAND = [sys.executable, "-m", "threshproof"]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and devices")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tp.save(tp.Neuron([3, 2, -4], 1), "small.neuron")
    tp.save(tp.Neuron([3, 2, -4], 2), "other.neuron")
    weights = np.random.default_rng(0).normal(size=300)
    tp.save(tp.Neuron(weights, weights.sum() / 2), "dense.neuron")
    (tmp_path / "rows.csv").write_text("x2,x1,x0\n0,0,1\n1,0,1\n")


@pytest.fixture
def ask(capsys):
    def run(line, *extra, status=0):
        assert main([*line.split(), *extra, "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def picked(result, *keys):
    return [tuple(item[key] for key in keys) for item in result["results"]]


def test_explain(ask):
    found = ask("explain small.neuron rows.csv")
    assert picked(found, "class", "reasons", "complete") == [
        (1, [{"x0": 1, "x2": 0}], True),
        (0, [{"x1": 0, "x2": 1}], True),
    ]
    assert [
        len(reasons)
        for (reasons,) in picked(ask("explain small.neuron --all --engine smt"), "reasons")
    ] == [3, 3]
    assert ask("explain small.neuron rows.csv --why-not -k 1")["results"][1]["witnesses"] == [
        {"x2": 0}
    ]
    assert ask("explain small.neuron --relevance rows.csv")["results"][0]["none"] == ["x1"]


def test_bounds(ask):
    half = ({"lower": "4", "upper": "4"}, {"lower": 0.5, "upper": 0.5})
    assert picked(ask("bounds small.neuron"), "count", "probability") == [half, half]
    assert ask("bounds small.neuron --given x2=0")["results"][1]["probability"]["lower"] == 0.75
    around = picked(ask("bounds small.neuron --around rows.csv --flips 1"), "row", "class", "count")
    assert [(row, label, count["lower"]) for row, label, count in around] == [
        (0, 0, "2"),
        (0, 1, "2"),
        (1, 0, "2"),
        (1, 1, "2"),
    ]
    with open("chances.json", "w") as file:
        json.dump({"x2": 0, "x0": {"0": 0.9, "1": 0.1}}, file)
    assert (
        ask("bounds small.neuron --distribution chances.json")["results"][0]["probability"]["upper"]
        == 0.45
    )


def test_robustness_and_recourse(ask):
    assert picked(ask("robustness small.neuron rows.csv"), "flips", "witness")[0] == (
        {"lower": 1, "upper": 1},
        {"x2": 1},
    )
    assert picked(ask("recourse small.neuron rows.csv --frozen x2"), "status", "changes") == [
        ("unneeded", {}),
        ("found", {"x1": 1}),
    ]
    assert (
        ask("recourse small.neuron rows.csv --frozen x2 --decrease-only x1")["results"][1]["status"]
        == "impossible"
    )


def test_verify_and_diff(ask):
    assert ask("verify small.neuron --then 1 --if", "x0 and not x2")["verdict"] == "proved"
    assert ask("verify small.neuron --never 0 --if x0", status=1)["counterexample"] == {
        "x0": 1,
        "x1": 0,
        "x2": 1,
    }
    assert ask("verify small.neuron --then 1 --if x0>1", status=2)["verdict"] == "vacuous"
    assert ask("verify small.neuron --then 1 --time-limit 0", status=3)["verdict"] == "unknown"
    assert ask("diff small.neuron small.neuron")["verdict"] == "proved"
    assert ask("diff small.neuron other.neuron", status=1)["counterexample"] == {
        "x0": 1,
        "x1": 1,
        "x2": 1,
    }
    assert ask("crosscheck small.neuron").items() >= {"agree": True, "complete": True}.items()


def test_a_time_out_in_a_suite_spares_the_others(tmp_path, capsys):
    entries = [
        'name = "slow"\nthen = 1\ntime-limit = 1e-9',
        'name = "safe"\nif = "x0 and not x2"\nthen = 1',
    ]
    (tmp_path / "suite.toml").write_text("".join(f"[[property]]\n{entry}\n" for entry in entries))
    assert main(["verify", "small.neuron", "--suite", "suite.toml"]) == 3
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()] == [
        ["unknown", "slow"],
        ["proved", "safe"],
    ]


def test_certificates(ask, tmp_path):
    assert (
        ask("explain small.neuron rows.csv --certificate proof.json")["certificate"] == "proof.json"
    )
    assert len(ask("check small.neuron proof.json")["claims"]) == 2
    assert "another model" in ask("check other.neuron proof.json", status=1)["objection"]
    assert ask("bounds dense.neuron --certificate none.json")["certificate"] is None
    assert not (tmp_path / "none.json").exists()
    forbid = "import sys; sys.modules.update(dict.fromkeys(['numpy', 'z3', 'pysat', 'psutil'])); "
    program = (
        forbid
        + "from threshproof.cli import main; "
        + "sys.exit(main('check small.neuron proof.json'.split()))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain absent.json", "absent.json: cannot read it"),
        ("explain small.neuron small.neuron", "no header line names the columns"),
        ("explain small.neuron -k 0", "k must be"),
        ("explain small.neuron --why-not", "question about rows"),
        ("explain small.neuron rows.csv --precision 2", "precision"),
        ("bounds small.neuron --gap nan", "gap"),
        ("bounds small.neuron --given y=1", "no feature 'y'"),
        ("bounds small.neuron --time-limit -1", "time limit"),
        ("bounds small.neuron --unit 0:1", "no unit"),
        ("verify small.neuron --then 7", "'7' is not one of 0, 1"),
        ("verify small.neuron", "exactly one"),
        ("verify small.neuron --suite rows.csv", "rows.csv: .*line 1"),
        ("check small.neuron deep.json", "nested too deeply"),
        ("encode small.neuron --to cnf -o no/such/folder.cnf", "cannot write"),
        ("convert model.pkl -o m.json", "skops"),
        ("convert rows.csv -o m.json", "--cutoff"),
        ("study --digits 1 1", "two different"),
    ],
)
def test_bad_input_has_status_2_and_a_message(line, message, capsys, tmp_path):
    (tmp_path / "deep.json").write_text("[" * 200_000)
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert not out and re.search(message, err)


def test_a_failed_replay_is_an_internal_error(monkeypatch, capsys):
    monkeypatch.setattr(Goal, "is_met", lambda *_: False)
    assert main(["robustness", "small.neuron", "rows.csv"]) == 70
    assert not capsys.readouterr().out


def test_a_batch_to_csv_keeps_names_as_text_and_reports_bad_rows(tmp_path, capsys):
    tp.save(tp.Neuron([1, 1], 1, names=["=1+1", 'a"\\'], classes=["@no", -1]), "odd.json")
    (tmp_path / "odd.csv").write_text('=1+1,"a""\\"\n1,0\n0,0\n0,x\n')
    assert main(["explain", "odd.json", "odd.csv", "-o", "out.csv"]) == 2
    assert "row 2 (odd.csv, line 4)" in capsys.readouterr().err
    with open("out.csv", newline="") as file:
        first, second, third = csv.DictReader(file)
    assert (first["reason"], first["class"], second["class"]) == (
        "'=1+1 is 1",
        "-1",
        "'@no",
    ) and third["error"]
    assert '[label="a\\"\\\\"]' in tp.diagram(tp.load("odd.json")).to_dot()


def test_listing_everything_on_a_dense_neuron_ends_with_a_sound_part(ask):
    for result in ask("explain dense.neuron --all", status=3)["results"]:
        assert result["stopped"] == "size limit" and result["reasons"] and not result["complete"]


def test_growth_of_memory_ends_in_a_partial_result(ask, monkeypatch):
    monkeypatch.setattr(budget, "MAX_MEMORY_GROWTH", -1)
    [result, _] = ask("bounds dense.neuron --gap 0", status=3)["results"]
    assert (
        result["stopped"] == "memory limit"
        and result["probability"]["lower"] <= 0.5 <= result["probability"]["upper"]
    )


@posix
@pytest.mark.parametrize("engine", ["sat", "smt"])
def test_ctrl_c_prints_the_sound_part(engine):
    """The signal comes as soon as the first reason has been found."""
    program = """if True:
        import signal, sys
        from threshproof.cli import main
        from threshproof.solvers.listing.cubes import Implicants
        from threshproof.cli import running
        running._GRACE_SECONDS = 600
        real = Implicants.search
        def search(self, *arguments):
            Implicants.search = real
            found = real(self, *arguments)
            yield next(found)
            signal.raise_signal(signal.SIGINT)
            yield from found
        Implicants.search = search
        sys.exit(main(sys.argv[1:]))"""
    arguments = ["explain", "dense.neuron", "--engine", engine, "--json", "--time-limit", "60"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    first = json.loads(done.stdout)["results"][0]
    assert (done.returncode, first["stopped"], first["minimal"], first["shortest"]) == (
        3,
        "interrupted",
        True,
        False,
    )


@posix
def test_work_that_never_checks_the_clock_is_abandoned(ask, monkeypatch):
    def forever(path):
        while signal.getsignal(signal.SIGINT):
            pass

    monkeypatch.setattr("threshproof.formats.models.load", forever)
    assert ask("verify small.neuron --then 1 --time-limit 0.1", status=3)["verdict"] == "unknown"


@posix
def test_a_closed_pipe_or_a_full_disk_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    closed = subprocess.run(
        [*COMMAND, "explain", "small.neuron"], stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    with open("/dev/full", "w") as full:
        filled = subprocess.run(
            [*COMMAND, "explain", "small.neuron"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (closed.returncode, closed.stderr) == (141, "")
    assert (
        filled.returncode == 2
        and "No space left" in filled.stderr
        and "Traceback" not in filled.stderr
    )


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    before = sorted(tmp_path.iterdir())
    assert main(["convert", "other.neuron", "-o", "small.neuron"]) == 2
    assert tp.load("small.neuron").threshold == 1 and sorted(tmp_path.iterdir()) == before
