"""`External`: Debian's solvers against brute force, and small programs that misbehave."""

import json
import os
import shlex
import shutil
import signal
import threading
import time

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.cli import main
from threshproof.solvers import external, program

NEURON = tp.Neuron([3, 2, -4, 1, 5], 2)
TRUE_CLAIM = {"condition": {"x0": 1, "x2": 0}, "then": 1}
PAIR = tp.Neuron([3, 2, 2], 4)


def installed(command, **options):
    mark = pytest.mark.skipif(not shutil.which(command.split()[0]), reason="it is not installed")
    return pytest.param(tp.External(command, **options), marks=mark, id=f"{command} {options}")


CLASP, CADICAL = installed("clasp {}"), installed("cadical {}", reads="cnf")


def fake(tmp_path, script, **options):
    path = tmp_path / "a solver.sh"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return tp.External(f"{shlex.quote(str(path))} {{}}", **options)


@pytest.mark.parametrize("engine", [CLASP, CADICAL])
@settings(max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_verdicts_and_reasons_match_brute_force(engine, data):
    model = data.draw(strategies.any_models(kinds=("binary", "categorical", "int")))
    point = data.draw(strategies.points(model))
    row, own = brute.values(model, point), brute.decide(model, point)
    kept = {name: value for name, value in row.items() if data.draw(st.booleans())}
    matching = [p for p in brute.allowed(model) if kept.items() <= brute.values(model, p).items()]
    holds = all(brute.decide(model, p) == own for p in matching)
    verdict = tp.verify(model, kept, then=model.classes[own], engine=engine)
    assert (bool(verdict), verdict.rests_on) == (holds, engine.command if holds else None)
    found = tp.explain(model, row, k=None, engine=engine)
    assert set(brute.positions(model, found.reasons)) == set(brute.reasons(model, point))


@pytest.mark.parametrize("engine", [CLASP, CADICAL, installed("clasp {}", reads="cnf")])
@pytest.mark.parametrize("bits", [29, 31, 63, 200])
@pytest.mark.parametrize("nodes", [0, 1000], ids=["adder", "diagram"])
def test_weights_that_would_overflow(engine, bits, nodes, monkeypatch):
    monkeypatch.setattr(external, "_MOST_NODES", nodes)
    big = 2**bits
    neuron = tp.Neuron([big, big - 1, big - 2, big - 3, 1], 2 * big - 3)
    assert tp.verify(neuron, "x0 and x3", then=1, engine=engine)
    refuted = tp.verify(neuron, "x1 and x3", then=1, engine=engine)
    assert refuted.counterexample == {"x0": 0, "x1": 1, "x2": 0, "x3": 1, "x4": 0}


@pytest.mark.parametrize(("bits", "is_written"), [(32, False), (64, True)])
def test_a_large_weight_reaches_only_a_solver_that_can_hold_it(tmp_path, bits, is_written):
    copy = tmp_path / "copy.opb"
    engine = fake(tmp_path, f'cp "$1" {copy}; echo s UNSATISFIABLE', bits=bits)
    tp.verify(tp.Neuron([2**40 + w for w in (1, 4, 9, 17)], 2**41 + 12), then=1, engine=engine)
    numbers = [int(word) for word in copy.read_text().split() if word[0] in "+-"]
    assert (max(map(abs, numbers)) >= 2**31) == is_written


@pytest.mark.parametrize("engine", [CLASP])
def test_every_proof_names_its_solver(engine, tmp_path):
    rows = [[1, 1, 0, 1, 1], [0, 1, 0, 1, 1]]
    suite = tmp_path / "suite.toml"
    suite.write_text('[[property]]\nname = "a"\nif = "x0 and x4"\nthen = 1\n')
    for result in [
        tp.verify(NEURON, **TRUE_CLAIM, engine=engine),
        tp.verify(NEURON, around=rows, flips=1, engine=engine)[0],
        tp.verify_all(tp.load_suite(NEURON, suite), engine=engine)[0],
        tp.diff(NEURON, tp.Neuron([6, 4, -8, 2, 10], 3), engine=engine),
        *tp.explain(NEURON, engine=engine),
        *tp.explain(NEURON, rows, why_not=True, engine=engine),
        *tp.robustness(NEURON, rows, engine=engine),
        tp.relevance(NEURON, rows[0], engine=engine),
        tp.recourse(NEURON, rows[0], label=0, engine=engine),
    ]:
        assert not result.stopped and "rests on the solver `clasp {}`" in str(result)
        assert result.to_json()["rests_on"] == result.records()[0]["rests_on"] == "clasp {}"
    assert "rests_on" not in tp.verify(NEURON, **TRUE_CLAIM).to_json()


FAULTS = {
    "kill -SEGV $$": "signal 11",
    "echo s UNSATISFIABLE; kill -KILL $$": "signal 9",
    "echo s UNSATISFIABLE; echo no memory >&2; exit 1": "status 1: 'no memory'",
    "echo s UNSATISFIABLE; exit 10": "but exited with status 10",
    "echo s SATISFIABLE; echo v x1; exit 20": "but exited with status 20",
    "exit 20": "no s lines",
    "echo c s UNSATISFIABLE": "no s lines",
    "echo s UNKNOWN": "answered 'UNKNOWN'",
    "echo s UNSATISFIABLE perhaps": "answered 'UNSATISFIABLE perhaps'",
    "echo s SATISFIABLE; echo s UNSATISFIABLE": "2 s lines",
    "echo cannot parse; echo s UNSATISFIABLE": "not a c, s or v line",
    r"printf '\377\376\n'": "not a c, s or v line",
    "echo s UNSATISFIABLE; echo v x1": "with a v line",
    "echo s SATISFIABLE": "with no v line",
    "echo s SATISFIABLE; echo v x1 maybe": "not a literal",
    "echo s SATISFIABLE; echo v x1 x2 x3": "breaks a constraint",
    "exec yes c": "printed over",
}


@pytest.mark.parametrize("script", FAULTS)
def test_a_failure_proves_nothing(tmp_path, script, monkeypatch):
    monkeypatch.setattr(program, "_MOST_OUTPUT", 2**20)
    engine = fake(tmp_path, script)
    with pytest.warns(UserWarning, match=FAULTS[script]):
        verdict = tp.verify(PAIR, then=1, engine=engine)
        reasons = tp.explain(PAIR, [1, 1, 1], engine=engine)
        flips = tp.robustness(PAIR, [1, 1, 1], engine=engine)
    assert (verdict.verdict, verdict.rests_on) == ("unknown", None)
    assert {verdict.stopped, reasons.stopped, flips.stopped} == {"solver failure"}
    assert not reasons.minimal and (flips.lower, flips.upper) == (1, None)


def test_an_inexact_encoding_proves_nothing(tmp_path):
    model = tp.Model(
        [tp.Numeric(name, 0, 1, "float64") for name in "ab"], [tp.Layer([[1, -1]], [0])]
    )
    engine = fake(tmp_path, "echo s UNSATISFIABLE; exit 20")
    verdict = tp.verify(model, "a + b > 0.5 and a + b < 0.6", then=1, engine=engine)
    assert (verdict.verdict, verdict.stopped) == ("unknown", "method limit")


@pytest.mark.parametrize("ending", ["time limit", "Ctrl-C"])
def test_the_program_and_its_children_are_ended(tmp_path, ending):
    pids = tmp_path / "pids"
    script = (
        f"echo s UNSATISFIABLE; sleep 100 & echo $$ $! > {pids}.new; mv {pids}.new {pids}; wait"
    )
    engine = fake(tmp_path, script)

    def interrupt():
        while not pids.exists():
            time.sleep(0.01)
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    if ending == "Ctrl-C":
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            tp.verify(PAIR, then=1, engine=engine)
    else:
        verdict = tp.verify(PAIR, then=1, engine=engine, time_limit=1)
        assert (verdict.verdict, verdict.stopped) == ("unknown", "time limit")
    for pid in map(int, pids.read_text().split()):
        assert has_ended(pid)


def test_a_child_that_outlives_its_script_is_ended(tmp_path):
    pid = tmp_path / "pid"
    engine = fake(tmp_path, f"sleep 100 & echo $! > {pid}; sleep 1; exit 1")
    with pytest.warns(UserWarning, match="status 1"):
        tp.verify(PAIR, then=1, engine=engine)
    assert has_ended(int(pid.read_text()))


def has_ended(pid):
    try:
        for _ in range(500):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        return True
    return False


def test_no_shell_reads_the_command(tmp_path):
    copy, words = tmp_path / "arguments", ["$HOME", ";", "*", "|"]
    engine = fake(tmp_path, f'shift; echo "$@" > {copy}; echo s UNSATISFIABLE')
    tp.verify(PAIR, then=1, engine=tp.External(" ".join([engine.command, *words])))
    assert copy.read_text().split() == words


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("clasp", {}, "needs {} for its file"),
        ("", {}, "needs {} for its file"),
        ("clasp '{}", {}, "no closing quotation"),
        (["clasp", "{}"], {}, "a line of text"),
        ("clasp {}", {"reads": "smt2"}, "no solver format"),
        ("clasp {}", {"bits": 8}, "32 or more"),
        ("./no-such-solver {}", {}, "not a program that can be run"),
    ],
)
def test_a_bad_command(command, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.verify(PAIR, then=1, engine=tp.External(command, **options))


@pytest.mark.parametrize("engine", [CLASP, CADICAL])
def test_the_command(engine, tmp_path, capsys):
    tp.save(NEURON, path := str(tmp_path / "a.neuron"))
    claim = ["verify", path, "--if", "x0 and x4", "--then", "1", "--json"]
    solver = ["--solver", engine.command, "--reads", engine.reads]
    assert main([*claim, *solver]) == 0
    assert json.loads(capsys.readouterr().out)["rests_on"] == engine.command
    assert main([*claim, *solver, "--engine", "sat"]) == main([*claim, "--reads", "cnf"]) == 2
    assert main(["verify", path, "--then", "1", "--solver", "false {}"]) == 3
    assert "exited with status 1" in capsys.readouterr().err
